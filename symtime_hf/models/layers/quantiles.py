"""Any quantile, and the mean, from the levels that the heads predict."""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor

from symtime_hf.models.configuration import QUANTILE_LEVELS


@cache
def _weights(levels: tuple[float, ...]) -> list[list[float]]:
    """(levels, known levels): straight lines between the known levels' normal scores, and on past the last."""
    known, wanted = (torch.special.ndtri(torch.tensor(x, dtype=torch.float64)) for x in (QUANTILE_LEVELS, levels))
    above = torch.searchsorted(known, wanted).clamp(1, len(known) - 1)
    share = ((wanted - known[above - 1]) / (known[above] - known[above - 1]))[:, None]
    rungs = torch.eye(len(known), dtype=torch.float64)
    return (rungs[above - 1] * (1 - share) + rungs[above] * share).tolist()


_MEAN_WEIGHTS = (
    torch.tensor(_weights(tuple((i + 0.5) / 1000 for i in range(1000))), dtype=torch.float64).mean(0).tolist()
)


def _blend(quantiles: Tensor, weights: list[list[float]]) -> Tensor:
    lowest = quantiles[..., :1]  # taken out first, so that a band of no width stays exactly where it is
    return lowest + (quantiles - lowest) @ quantiles.new_tensor(weights).T


def at_levels(quantiles: Tensor, levels: Sequence[float]) -> Tensor:
    """(..., model's levels) to (..., levels)."""
    low, high = QUANTILE_LEVELS[0], QUANTILE_LEVELS[-1]
    if outside := [level for level in levels if not low <= level <= high]:
        raise ValueError(f"Quantile levels must lie from {low} to {high}, not {outside[0]}.")
    return _blend(quantiles, _weights(tuple(levels))) if len(levels) else quantiles[..., :0]


def mean_of(quantiles: Tensor) -> Tensor:
    """The distribution's mean: the integral of its quantile function, tails included."""
    return _blend(quantiles, [_MEAN_WEIGHTS])[..., 0]


def band_width(quantiles: Tensor) -> Tensor:
    """The width of the 80% band."""
    return quantiles[..., QUANTILE_LEVELS.index(0.9)] - quantiles[..., QUANTILE_LEVELS.index(0.1)]


def trust(width: Tensor, other_width: Tensor) -> Tensor:
    """The weight of one prediction in a blend with another: the narrower band counts for much more."""
    return (1 / (1 + (width / other_width) ** 4)).nan_to_num()
