"""Short-term forecasting (appendix A.2): the M4 competition's SMAPE, MASE and OWA."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from symtime_hf.data.windows import ForecastWindows
from symtime_hf.evaluation import metrics
from symtime_hf.inference.pipeline import SymTimePipeline

from . import paper
from .files import read_m4
from .protocol import Benchmark, Row, Run, beside

SEASONS = {"Yearly": 1, "Quarterly": 4, "Monthly": 12, "Weekly": 1, "Daily": 1, "Hourly": 24}


def tuning(_: Row) -> dict[str, Any]:
    return {
        "loss": "smape",
        "context_length": 1024,
        "training_origins": 32,
        "steps": 100,
        "batch_size": 16,
        "learning_rate": 5e-5,
        "validation_examples": 256,
    }


def score(run: Run, data: tuple[list[np.ndarray], np.ndarray]) -> Iterator[Row]:
    histories, futures = data
    horizon, season = futures.shape[1], SEASONS[run.dataset]

    def parts() -> tuple[Any, ...]:
        """The last horizon of each history is for validation."""
        return ForecastWindows(histories, run.model.config.context_length, horizon, by_channel=True).split(horizon)

    model = run.tuned("forecast", parts, prediction_length=horizon)
    forecasts = SymTimePipeline(model).forecast(histories, quantiles=[0.5]).median
    ours = {
        "smape": metrics.smape(futures, forecasts),
        "mase": metrics.mase(futures, forecasts, histories, season),
        "owa": metrics.owa(futures, forecasts, histories, season),
    }
    yield beside(ours, paper.SHORT_TERM.get(run.dataset)) | {"series": len(histories)}


BENCHMARK = Benchmark(SEASONS, read_m4, score, tuning)
