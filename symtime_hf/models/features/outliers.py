"""Values so far from all the others that they can only be mistakes."""

import torch
from torch import Tensor

from symtime_hf.models.chunks import maybe

MOST = 3  # on each side; more than that is a pattern
FEWEST_VALUES = 4 * MOST
LIMIT = 30  # times the range of all the other values


def hide_outliers(series: Tensor) -> Tensor:
    """`series` (rows, time) with NaN for a few wild values, which would otherwise set the scale of everything.

    Nothing is hidden in a series that ends on one, as that may be its new level, nor where the rest is constant.
    """
    if series.shape[1] < FEWEST_VALUES:
        return series
    seen = ~series.isnan()
    high, low = (sign * torch.where(seen, sign * series, -torch.inf).topk(MOST + 1).values[:, -1:] for sign in (1, -1))
    wild = torch.maximum(series - high, low - series) > LIMIT * (high - low)
    if not maybe(wild):
        return series
    count = seen.long().cumsum(1)
    ends_wild = (wild & (count == count[:, -1:])).any(1, keepdim=True)
    return series.masked_fill(wild & ~ends_wild & (high > low) & (count[:, -1:] >= FEWEST_VALUES), torch.nan)
