"""Long-term forecasting (appendix A.1): MSE and MAE over every test window, in standardised units."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.data.windows import ForecastWindows
from symtime_hf.evaluation.benchmarks import paper
from symtime_hf.evaluation.benchmarks.files import TABLES, Table, read_split
from symtime_hf.evaluation.benchmarks.protocol import Benchmark, Options, Row, Run, beside
from symtime_hf.hub.conversion import convert
from symtime_hf.models.chunks import rows_at_once
from symtime_hf.models.configuration import MEDIAN
from symtime_hf.models.tasks.decomposition import TREND_REACH
from symtime_hf.models.tasks.forecasting import SymTimeForForecasting

LONGEST_EXACT = 512  # the paper's longest context
# The pre-trained head builds on cycles that it has seen repeat, which a short context does not hold.
SHORT_CONTEXT = {
    "head": "decomposition",
    "cycle_length": "day",
    "num_hidden_layers": 2,
    "loss": "mae",
    "steps": 600,
    "batch_size": 168,
    "learning_rate": 1e-3,
    "validation_examples": 1680,
}
LONG_CONTEXT = {
    "training_origins": 16,
    "steps": 200,
    "batch_size": 8,
    "learning_rate": 1e-4,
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
    model = _tuned(run, table, context, longest)
    horizons = [case["horizon"] for case in run.cases]
    end = len(table.values)
    totals = np.zeros((len(horizons), 3))
    for channels in run.tensor(table.values).T.split(table.values.shape[1] if model.config.cycle_length else 1):
        futures = F.pad(channels, (0, longest)).unfold(1, longest, 1).transpose(0, 1)
        for origins, forecasts in _forecasts(model, channels, range(table.test, end - min(horizons) + 1)):
            misses = forecasts - futures[origins]
            for total, horizon in zip(totals, horizons, strict=True):
                scored = misses[origins + horizon <= end, :, :horizon]
                total += scored.square().sum().item(), scored.abs().sum().item(), scored.numel()
    theirs = dict(zip(paper.HORIZONS, paper.LONG_TERM.get((run.dataset, context), ()), strict=False))
    for (squares, sizes, count), horizon in zip(totals, horizons, strict=True):
        windows = round(count / horizon / table.values.shape[1])
        yield beside({"mse": squares / count, "mae": sizes / count}, theirs.get(horizon)) | {"windows": windows}


def _tuned(run: Run, table: Table, context: int, horizon: int) -> Any:
    """The model of `run`, after fitting the run's settings to the table."""
    # The table is standardised, so a window that stays above zero is no sign of a floor there.
    fixed = {"context_length": context, "history_length": context, "prediction_length": horizon, "refine": False}
    settings = run.settings or {}
    cycle, head = settings.pop("cycle_length", None), settings.get("head", "quantile")
    # The paper's moving average parts the trend from a daily cycle only if it spans a day.
    settings.setdefault("split_trend", table.rows_a_day <= 2 * TREND_REACH + 1)
    if cycle == "day":
        cycle = table.rows_a_day if table.rows_a_day > 1 and head == "decomposition" else None
    if cycle:
        channels = table.values.shape[1]
        shape = {"head": head, "cycle_length": cycle, "num_input_channels": channels}
        torch.manual_seed(run.seed)  # for the new head
        run.model = convert(run.model, SymTimeForForecasting, run.model.dtype, **shape, **fixed)
        run.model.fit_cycle(table.values[: table.validation])
        # The settings count single channels, and an example now holds them all.
        settings |= {name: -(-settings[name] // channels) for name in ("batch_size", "validation_examples")}

    def parts() -> tuple[Any, ...]:
        # Validation windows may run past their part's end, where nothing is known, so that a short part gives many.
        overhang = horizon - min(horizon, paper.HORIZONS[0])
        values = np.pad(table.values[: table.test], ((0, overhang), (0, 0)), constant_values=np.nan)
        windows = ForecastWindows(values, context, horizon, by_channel=not run.model.config.cycle_length)
        return windows.split(table.held_out + overhang)

    return run.tuned("forecast", parts, **fixed)


@torch.inference_mode()
def _forecasts(model: Any, series: Tensor, wanted: range) -> Iterator[tuple[Tensor, Tensor]]:
    """Some origins, and the median (origins, channels, horizon) forecast from the steps of `series` before each.

    Past the paper's contexts, origins that lie whole patches apart share one causal pass, in which each sees at
    least three quarters of the context.
    """
    context, horizon, size = model.config.context_length, model.config.prediction_length, model.config.patch_length
    shared = context // size // 4 if context > LONGEST_EXACT and not model.new_head else 1
    origins = torch.tensor(wanted, device=series.device)
    latest = origins[(wanted[-1] - origins) // size % shared == 0]
    pasts = F.pad(series, (context, 0), value=torch.nan).unfold(1, context, 1).transpose(0, 1)
    for ends in latest.split(rows_at_once(series.device, len(series) * (context + shared * horizon // 2))):
        if shared == 1:
            yield ends, model(pasts[ends].mT).prediction_outputs.mT
        else:
            quantiles, _ = model.model.forecast_from_patches(model.model.history(pasts[ends, 0]), shared, horizon)
            each = ends[:, None] - size * torch.arange(shared - 1, -1, -1, device=series.device)
            yield each[each >= wanted[0]], quantiles[:, :, None, :, MEDIAN][each >= wanted[0]]


BENCHMARK = Benchmark(TABLES, read_split, score, tuning, runs)
