"""From `SymTimeForForecasting`'s arguments, which have an axis of channels, to an `Adjustment` of rows."""

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.chunks import maybe
from symtime_hf.models.features.covariates.adjustment import Adjustment
from symtime_hf.models.features.covariates.calendar import needs_calendar

COVARIATE_HISTORY = 10_000
"""The latest steps that a forecast with covariates reads: over a year of hours."""

MAX_COLUMNS = 1_000


def adjust(
    series: Tensor,
    channels: int,
    horizon: int,
    future_covariates: Tensor | None,
    past_covariates: Tensor | None,
    periods: Tensor | None,
    shared_slopes: Tensor | None,
    shared_season: Tensor | None,
) -> Adjustment | None:
    """`series` is (batch * channels, time). None if there is nothing to adjust for."""
    batch, past = series.shape[0] // channels, series.shape[1]
    known = 0 if future_covariates is None else future_covariates.shape[-1]
    _check("future_covariates", future_covariates, (batch, past + horizon, None), "(batch, time + horizon, columns)")
    _check("past_covariates", past_covariates, (batch, past, None), "(batch, time, columns)")
    _check("periods", periods, (batch, None), "(batch, periods)")
    _check("shared_slopes", shared_slopes, (batch, channels, known, 2), "(batch, channels, future_covariates, 2)")
    _check("shared_season", shared_season, (batch, past + horizon, channels), "(batch, time + horizon, channels)")

    blocks = [] if future_covariates is None else [future_covariates.double()]
    blocks += [] if past_covariates is None else [F.pad(past_covariates.double(), (0, 0, 0, horizon), value=torch.nan)]
    if periods is None:
        periods = series.new_ones(batch, 1)
    periods = periods.nan_to_num(1, 1, 1).repeat_interleave(channels, 0)
    season = None if shared_season is None else shared_season.double().mT.flatten(0, 1)
    if not blocks:
        recurs = maybe(needs_calendar(series, periods) & (periods.amax(1, keepdim=True) < past + horizon))
        return Adjustment.of(series, horizon, periods, shared_season=season) if recurs or season is not None else None

    covariates = torch.cat(blocks, 2)
    if covariates.shape[2] > MAX_COLUMNS:
        raise ValueError(f"There are {covariates.shape[2]:,} covariates, and the limit is {MAX_COLUMNS:,}.")
    recent = slice(max(0, past - COVARIATE_HISTORY), None)
    return Adjustment.of(
        series[:, recent],
        horizon,
        periods,
        covariates[:, recent].mT.contiguous().repeat_interleave(channels, 0),
        known,
        None if shared_slopes is None else shared_slopes.double().flatten(0, 1),
        None if season is None else season[:, recent],
    )


def _check(name: str, tensor: Tensor | None, shape: tuple[int | None, ...], axes: str) -> None:
    """None in `shape` is any size but zero."""
    if tensor is None:
        return
    if tensor.ndim != len(shape) or any(
        size != (size or 1 if wanted is None else wanted) for size, wanted in zip(tensor.shape, shape, strict=True)
    ):
        sizes = ", ".join("any" if size is None else str(size) for size in shape)
        raise ValueError(f"{name} must be {axes}, here ({sizes}), not {tuple(tensor.shape)}.")
