"""Long-term forecasting (appendix A.1): MSE and MAE over every test window, in standardised units."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.data.windows import ForecastWindows
from symtime_hf.inference.batching import rows_at_once
from symtime_hf.models.heads import MEDIAN
from symtime_hf.models.history import History

from . import paper
from .files import TABLES, Table, read_split
from .protocol import Benchmark, Options, Row, Run, beside

LONGEST_EXACT = 512  # the paper's longest context
# The pre-trained head builds on cycles that it has seen repeat, which a short context does not hold.
SHORT_CONTEXT = {
    "head": "decomposition",
    "loss": "mae",
    "steps": 400,
    "batch_size": 64,
    "learning_rate": 6e-4,
    "validation_examples": 640,
}
LONG_CONTEXT = {
    "training_origins": 16,
    "steps": 150,
    "batch_size": 8,
    "learning_rate": 2e-4,
    "validation_examples": 128,
}


def runs(options: Options) -> list[list[Row]]:
    """One model for each context, tuned on the longest horizon, serves the shorter ones too."""
    longest = max(options.horizons)
    return [
        [{"context": context, "horizon": horizon, "longest_horizon": longest} for horizon in options.horizons]
        for context in options.contexts
    ]


def tuning(case: Row) -> dict[str, Any]:
    return SHORT_CONTEXT if case["context"] < 192 else LONG_CONTEXT


def score(run: Run, table: Table) -> Iterator[Row]:
    context, longest = run.cases[0]["context"], run.cases[0]["longest_horizon"]
    if longest > min(table.held_out, len(table.values) - table.test):
        raise ValueError(f"{run.dataset}'s held-out parts are shorter than a horizon of {longest}")

    def parts() -> tuple[Any, ...]:
        return ForecastWindows(table.values[: table.test], context, longest, by_channel=True).split(table.held_out)

    model = run.tuned("forecast", parts, context_length=context, prediction_length=longest)
    horizons = [case["horizon"] for case in run.cases]
    end = len(table.values)
    totals = np.zeros((len(horizons), 3))
    for channel in run.tensor(table.values).T:
        futures = F.pad(channel, (0, longest)).unfold(0, longest, 1)
        for origins, forecasts in _forecasts(model, channel, range(table.test, end - min(horizons) + 1)):
            misses = forecasts - futures[origins]
            for total, horizon in zip(totals, horizons, strict=True):
                scored = misses[origins + horizon <= end, :horizon]
                total += scored.square().sum().item(), scored.abs().sum().item(), scored.numel()
    theirs = dict(zip(paper.HORIZONS, paper.LONG_TERM.get((run.dataset, context), ()), strict=False))
    for (squares, sizes, count), horizon in zip(totals, horizons, strict=True):
        windows = round(count / horizon / table.values.shape[1])
        yield beside({"mse": squares / count, "mae": sizes / count}, theirs.get(horizon)) | {"windows": windows}


@torch.inference_mode()
def _forecasts(model: Any, series: Tensor, wanted: range) -> Iterator[tuple[Tensor, Tensor]]:
    """Some origins, and the median (origins, horizon) forecast from the steps before each.

    Past the paper's contexts, origins that lie whole patches apart share one causal pass, in which each sees at
    least three quarters of the context.
    """
    context, horizon, size = model.config.context_length, model.config.prediction_length, model.config.patch_length
    shared = context // size // 4 if context > LONGEST_EXACT and not model.new_head else 1
    origins = torch.tensor(wanted, device=series.device)
    latest = origins[(wanted[-1] - origins) // size % shared == 0]
    pasts = F.pad(series, (context, 0), value=torch.nan).unfold(0, context, 1)
    for ends in latest.split(rows_at_once(series.device, context + shared * horizon // 2)):
        if shared == 1:
            yield ends, model(pasts[ends][..., None]).prediction_outputs[..., 0]
        else:
            backbone = model.predictor("forecast")
            quantiles, _ = backbone.forecast_from_patches(History(pasts[ends], size), shared, horizon)
            each = ends[:, None] - size * torch.arange(shared - 1, -1, -1, device=series.device)
            yield each[each >= wanted[0]], quantiles[..., MEDIAN][each >= wanted[0]]


BENCHMARK = Benchmark(TABLES, read_split, score, tuning, runs)
