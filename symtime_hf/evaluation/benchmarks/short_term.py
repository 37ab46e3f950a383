"""Short-term forecasting (appendix A.2): the M4 competition's SMAPE, MASE and OWA."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from symtime_hf.data.windows import ForecastWindows
from symtime_hf.evaluation import metrics
from symtime_hf.evaluation.benchmarks import paper
from symtime_hf.evaluation.benchmarks.files import read_m4
from symtime_hf.evaluation.benchmarks.protocol import Benchmark, Row, Run, beside
from symtime_hf.inference.pipeline import SymTimePipeline

SEASONS = {"Yearly": 1, "Quarterly": 4, "Monthly": 12, "Weekly": 1, "Daily": 1, "Hourly": 24}
CONTEXTS = {"Yearly": 64, "Quarterly": 128, "Monthly": 256, "Weekly": 512, "Daily": 512, "Hourly": 1024}


def tuning(case: Row) -> dict[str, Any]:
    context = CONTEXTS[case["dataset"]]
    # A long window teaches from many origins at once, so fewer of them make a batch.
    batch = {
        "context_length": context,
        "history_length": context,
        "training_origins": max(1, context // 64),
        "batch_size": max(8, 4096 // context),
    }
    return batch | {"loss": "smape", "steps": 150, "learning_rate": 1e-4, "validation_examples": 2**17 // context}


def score(run: Run, data: tuple[list[np.ndarray], np.ndarray]) -> Iterator[Row]:
    histories, futures = data
    horizon, season = futures.shape[1], SEASONS[run.dataset]

    def parts() -> tuple[Any, ...]:
        """The last horizon of each history is for validation."""
        context = (run.settings or {})["context_length"]
        return ForecastWindows(histories, context, horizon, by_channel=True).split(horizon)

    model = run.tuned("forecast", parts, prediction_length=horizon)
    forecasts = SymTimePipeline(model).forecast(histories, quantiles=[0.5]).median
    ours = {
        "smape": metrics.smape(futures, forecasts),
        "mase": metrics.mase(futures, forecasts, histories, season),
        "owa": metrics.owa(futures, forecasts, histories, season),
    }
    yield beside(ours, paper.SHORT_TERM.get(run.dataset)) | {"series": len(histories)}


BENCHMARK = Benchmark(SEASONS, read_m4, score, tuning)
