"""Any quantile, and the mean, from the levels that the heads predict."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist, fmean

import torch
from torch import Tensor

from symtime_hf.models.configuration import MEDIAN, QUANTILE_LEVELS
from symtime_hf.models.constants import constant
from symtime_hf.models.features.scaling import quantiles_of


def normal_scores(levels: Sequence[float]) -> tuple[float, ...]:
    return tuple(map(NormalDist().inv_cdf, levels))


NORMAL_SCORES = normal_scores(QUANTILE_LEVELS)


@cache
def _weights(levels: tuple[float, ...]) -> tuple[tuple[float, ...], ...]:
    """(levels, known levels): straight lines between the known levels' normal scores, and on past the last."""
    known, wanted = NORMAL_SCORES, normal_scores(levels)
    weights = [[0.0] * len(known) for _ in wanted]
    for row, score in zip(weights, wanted, strict=True):
        above = bisect_left(known, score, 1, len(known) - 1)
        row[above] = (score - known[above - 1]) / (known[above] - known[above - 1])
        row[above - 1] = 1 - row[above]
    return tuple(map(tuple, weights))


_MEAN_WEIGHTS = tuple(map(fmean, zip(*_weights(tuple((i + 0.5) / 1000 for i in range(1000))), strict=True)))


def _blend(quantiles: Tensor, weights: tuple[tuple[float, ...], ...]) -> Tensor:
    lowest = quantiles[..., :1]  # taken out first, so that a band of no width stays exactly where it is
    return lowest + (quantiles - lowest) @ constant(weights, quantiles).T


def at_levels(quantiles: Tensor, levels: Sequence[float]) -> Tensor:
    """(..., model's levels) to (..., levels)."""
    low, high = QUANTILE_LEVELS[0], QUANTILE_LEVELS[-1]
    if outside := [level for level in levels if not low <= level <= high]:
        raise ValueError(f"Quantile levels must lie from {low} to {high}, not {outside[0]}.")
    return _blend(quantiles, _weights(tuple(levels))) if len(levels) else quantiles[..., :0]


def mean_of(quantiles: Tensor) -> Tensor:
    """The distribution's mean: the integral of its quantile function, tails included."""
    return _blend(quantiles, (_MEAN_WEIGHTS,))[..., 0]


def band_width(quantiles: Tensor) -> Tensor:
    """The width of the 80% band."""
    return quantiles[..., QUANTILE_LEVELS.index(0.9)] - quantiles[..., QUANTILE_LEVELS.index(0.1)]


def mean_deviation(quantiles: Tensor) -> Tensor:
    """The quantiles' mean distance from the median: a width that a floor under most of them does not bring to zero."""
    return (quantiles - quantiles[..., MEDIAN, None]).abs().mean(-1)


def widen(quantiles: Tensor, doubt: Tensor) -> Tensor:
    """`quantiles` (..., levels) with a further, independent normal error of size `doubt` (...)."""
    median = quantiles[..., MEDIAN, None]
    added = constant(NORMAL_SCORES, quantiles) * doubt[..., None]
    unit = torch.where(added != 0, added, 1.0)
    return torch.where(added != 0, median + unit * (((quantiles - median) / unit).square() + 1).sqrt(), quantiles)


def trust(width: Tensor, other_width: Tensor) -> Tensor:
    """The weight of one prediction in a blend with another: the narrower band counts for much more."""
    return (1 / (1 + (width / other_width) ** 4)).nan_to_num()


def stop_at_zero(quantiles: Tensor, series: Tensor | None = None) -> Tensor:
    """`quantiles` (rows, time, levels), raised to zero in each row whose `series` never went below it, or in all.

    The gradient passes, so that training can bring back a quantile that has sunk too far.
    """
    below = quantiles.detach().clamp_max(0)
    return quantiles - (below if series is None else below.masked_fill((series < 0).any(1)[:, None, None], 0.0))


def spread_of_latest(series: Tensor, count: int) -> Tensor:
    """The quantiles (rows, levels) of the last `count` observed values in each row."""
    seen = ~series.isnan()
    rank = seen.long().cumsum(1)
    kept = seen & (rank > rank[:, -1:] - count)
    return quantiles_of(series.masked_fill(~kept, torch.nan), QUANTILE_LEVELS)
