"""How a channel with gaps moves with the other channels."""

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.chunks import map_rows
from symtime_hf.models.features.linalg import solve
from symtime_hf.models.features.scaling import masked_mean

NEIGHBOURS = 8  # other channels that may help each one
MOST_STEPS = 4096  # that a fit reads, spread over the series
LONGEST_SPAN = 24
RIDGE = 0.01


class Neighbours:
    """A ridge regression of each channel on a few others.

    It is fitted to bends: a value less the mean of two beside it, about half a gap away. Levels and trends cancel
    there, so two unrelated walks do not look related, and what is left is what a fill has to guess.

    Args:
        filled: (batch, channels, time), with a first guess in each gap.
        missing: Where those gaps are.

    Attributes:
        index, weights: (batch * channels, neighbours): rows of the flattened batch, and their weights.
    """

    def __init__(self, filled: Tensor, missing: Tensor) -> None:
        _, channels, length = filled.shape
        started = (~missing).any(1, keepdim=True).long().cumsum(2) > 0
        gaps = missing & started
        # In each channel's own range, so that a product of two neither overflows nor loses its digits.
        centred = (filled - filled[..., -1:]) * started
        unit = centred.abs().amax(2, keepdim=True)
        unit = torch.where(unit > 0, unit, 1.0)
        self._scaled, self._seen = (centred / unit).flatten(0, 1), ~missing.flatten(0, 1)
        stride = (started.sum(2, keepdim=True) - 1) // MOST_STEPS + 1
        steps = length - 1 - stride * torch.arange(min(length, MOST_STEPS), device=filled.device)
        self._steps, self._stride = (x.expand(-1, channels, -1).flatten(0, 1) for x in (steps, stride))

        runs = (gaps & ~F.pad(gaps, (1, 0))[..., :-1]).sum(2, keepdim=True)
        span = torch.minimum(
            gaps.sum(2, keepdim=True) // (2 * runs).clamp_min(1), (~missing).sum(2, keepdim=True) // 12
        )
        span = span.clamp(1, LONGEST_SPAN)
        common = masked_mean(span.double(), (runs > 0).double(), 1).long().clamp_min(1).expand_as(span)
        self._span, rows = span.flatten(0, 1), torch.arange(self._seen.shape[0], device=filled.device)[:, None]
        self.index, self._useful = self._choose(rows, common.flatten(0, 1), gaps, missing)
        wanted = gaps.flatten(0, 1).any(1) | (rows[:, 0] == 0)
        weights = map_rows(self._fit, rows, wanted, steps.shape[2])
        self.weights = weights * unit.flatten()[:, None] / unit.flatten()[self.index]

    def combine(self, values: Tensor, squared: bool = False) -> Tensor:
        """Each row's weighted sum of its neighbours' `values` (rows, time), or the root of the sum of squares."""
        total = torch.zeros_like(values)
        for index, weight in zip(self.index.unbind(1), self.weights.unbind(1), strict=True):
            term = weight[:, None] * values[index]
            total = total + (term.square() if squared else term)
        return total.sqrt() if squared else total

    def _bends(self, own: Tensor, rows: Tensor, span: Tensor) -> tuple[Tensor, Tensor]:
        """The bends (n, k, steps) of `rows` (n, k), where the row `own` (n,) has all three values; and that mask."""
        places = [self._steps[own] + shift for shift in (-span, 0, span)]
        length = self._seen.shape[1]
        known = (places[0] >= 0) & (places[2] < length)
        places = [place.clamp(0, length - 1) for place in places]
        for place in places:
            known = known & self._seen[own[:, None], place]
        before, at, after = (self._scaled[rows[..., None], place[:, None]] for place in places)
        return at - (before + after) / 2, known[:, None].double()

    def _choose(self, rows: Tensor, span: Tensor, gaps: Tensor, missing: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's likeliest neighbours, and whether they have anything to lend."""
        channels = gaps.shape[1]
        bends, known = (x[:, 0].unflatten(0, (-1, channels)) for x in self._bends(rows[:, 0], rows, span))
        bends = (bends / (masked_mean(bends.abs(), known) + 1e-12)).clamp(-4, 4)
        sizes = (bends.square() * known).sum(2, keepdim=True) * (known @ bends.square().mT)
        likeness = ((bends * known) @ bends.mT).square() / (sizes + 1e-12)
        lends = gaps.float() @ (~missing).float().mT > 0.1 * gaps.sum(2, keepdim=True)
        likeness, nearest = torch.where(lends, likeness, -1.0).flatten(0, 1).topk(min(NEIGHBOURS, channels - 1))
        return rows // channels * channels + nearest, likeness > 0

    def _fit(self, rows: Tensor) -> Tensor:
        own = rows[:, 0]
        bends, known = self._bends(own, torch.cat([rows, self.index[own]], 1), self._span[own])
        size = masked_mean(bends.abs(), known) + 1e-12
        bends = bends / size * known
        bends = bends * (bends.abs().amax(1, keepdim=True) / 4).clamp_min(1).rsqrt()  # outliers must not set the fit
        gram, squares = bends @ bends.mT, bends.square().sum(2) + 1e-12

        # A neighbour counts if chance would hardly give its correlation. A perfect twin needs only a few steps.
        freedom = known.sum(2) * (self._stride[own].double() / self._span[own]).clamp_max(1) - 2
        shared = gram[:, 0, 1:].square() / (squares[:, :1] * squares[:, 1:])
        clear = shared * freedom > (1 - shared) * (16 + 100 / freedom.clamp_min(1))
        rank = torch.arange(shared.shape[1], device=own.device)
        used = (self._useful[own] & clear & (shared > 0.01) & (4 * rank + 1 < freedom)).double()
        ridge = (rank == rank[:, None]) * (RIDGE * squares[:, 1:] + 1 - used)[:, None]
        weights = solve(gram[:, 1:, 1:] * used[:, None] * used[..., None] + ridge, gram[:, 0, 1:] * used)
        return weights * size[:, :1, 0] / size[:, 1:, 0]
