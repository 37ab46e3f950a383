"""Steady growth or decline. Where a reference shows it, a new level is no news."""

from functools import partial

import torch
from torch import Tensor

from symtime_hf.models.chunks import maybe
from symtime_hf.models.features.scaling import differences, trailing_mean

SPAN = 512  # steps over which the level is followed
PARTS, FEWEST_VALUES = 8, 32
# The correlation of the parts' means with time. One step in level gives 0.88, but no later series goes on with it.
STEADY, STEADY_IF_CONTINUED = 0.92, 0.8
LEAST_PACE = 0.3  # of the reference's, at which a series still goes on with its trend


def part_means(x: Tensor, seen: Tensor) -> Tensor:
    """(..., PARTS): the means of `x` (..., time) over equal shares of the `seen` steps."""
    rank = seen.long().cumsum(-1)
    part = torch.where(seen, (rank - 1) * PARTS // rank[..., -1:].clamp_min(1), PARTS)
    empty = x.new_zeros(*x.shape[:-1], PARTS + 1)
    total, count = (empty.scatter_add(-1, part, each)[..., :PARTS] for each in (x.nan_to_num(), torch.ones_like(x)))
    return total / count.clamp_min(1)


class Trend:
    """Of each channel of `reference` (batch, channels, time), on its own scale or, if its noise grows too, in logs.

    If the later `series` is known, a trend counts only where most of that series lies well along it.
    """

    def __init__(self, reference: Tensor, series: Tensor | None = None) -> None:
        seen = ~reference.isnan()
        by_part = partial(part_means, seen=seen)

        def unevenness(x: Tensor) -> Tensor:
            earlier, later = (half.sum(2, keepdim=True) for half in by_part(differences(x).abs()).chunk(2, 2))
            return (later / earlier).log().abs()

        self.lowest = reference.nan_to_num(torch.inf).amin(2, keepdim=True)
        self.in_logs = (self.lowest > 0) & (unevenness(reference.log()) < unevenness(reference))
        time, level = (by_part(x) for x in (_steps(reference).expand_as(reference), self._scaled(reference)))
        middle, centre = (x.mean(2, keepdim=True) for x in (time, level))
        time, level = time - middle, level - centre
        self.slope = (time * level).sum(2, keepdim=True) / time.square().sum(2, keepdim=True)
        explained = (self.slope * time).square().sum(2, keepdim=True) / level.square().sum(2, keepdim=True)
        moves = self.lowest < reference.nan_to_num(-torch.inf).amax(2, keepdim=True)
        least = STEADY if series is None else STEADY_IF_CONTINUED
        self.steady = (explained > least**2) & (seen.sum(2, keepdim=True) >= FEWEST_VALUES) & moves
        if series is not None:
            present = ~series.isnan()
            due = present.sum(2, keepdim=True) / 2 - middle  # steps from the middle of one to that of the other
            along = (self._scaled(series) - centre) / self.slope > LEAST_PACE * due
            self.steady = self.steady & (2 * along.sum(2, keepdim=True) > present.sum(2, keepdim=True))
        self.in_logs = self.in_logs & self.steady

    def _scaled(self, series: Tensor) -> Tensor:
        return torch.where(self.in_logs, torch.maximum(series, self.lowest / 1000).log(), series)

    def remove(self, series: Tensor, causal: bool = False) -> tuple[Tensor, Tensor]:
        """The steady channels of `series` less their level, and that level.

        It follows the past. Unless `causal`, the first steps, which have too little of that, share the first span's.
        """
        if not maybe(self.steady):
            return series, series.new_zeros(()).expand_as(series)
        line, scaled = self.slope * _steps(series), self._scaled(series)
        offset, time = trailing_mean(scaled - line, SPAN), torch.arange(series.shape[2], device=series.device)
        if not causal:
            settled = (~series.isnan()).to(torch.uint8).argmax(2, keepdim=True) + SPAN - 1
            offset = offset.gather(2, torch.maximum(time, settled.clamp_max(series.shape[2] - 1)))
        level = torch.where(self.steady, line + offset, 0.0)
        return scaled - level, level

    def restore(self, rest: Tensor, level: Tensor, chosen: slice) -> Tensor:
        """`rest` (batch, chosen channels, time, ...) in the series' units again."""
        scaled, in_logs = rest + level[:, chosen, :, None], self.in_logs[:, chosen, :, None]
        return torch.where(in_logs, (scaled * in_logs).exp(), scaled)


def _steps(series: Tensor) -> Tensor:
    return torch.arange(1 - series.shape[2], 1, device=series.device).to(series.dtype)
