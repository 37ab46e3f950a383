"""Lags and means along the last axis of (rows, columns, time). Before its start, a row holds its first value."""

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.features.scaling import running_total


def take(x: Tensor, index: Tensor) -> Tensor:
    """`x` at `index` (rows, 1 or columns, steps)."""
    return x.gather(2, index.expand(-1, x.shape[1], -1))


def pick_columns(x: Tensor, columns: Tensor) -> Tensor:
    """Each row's `columns` (rows, chosen)."""
    return x.gather(1, columns[..., None].expand(-1, -1, x.shape[2]))


def steps_of(x: Tensor) -> Tensor:
    return torch.arange(x.shape[-1], device=x.device)


def lag(x: Tensor, steps: int) -> Tensor:
    return torch.cat([x[..., :1].expand(*x.shape[:-1], steps), x], -1)[..., : x.shape[-1]]


def lead(x: Tensor, steps: int) -> Tensor:
    return torch.cat([x, x[..., -1:].expand(*x.shape[:-1], steps)], -1)[..., steps:]


def delay(x: Tensor, steps: Tensor) -> Tensor:
    """`lag` by `steps` (rows, 1 or columns, 1)."""
    return take(x, (steps_of(x) - steps).clamp_min(0))


def latest_known(known: Tensor) -> Tensor:
    """For each step, the index of the last one up to it that is `known`, else of the first."""
    rank = known.long().cumsum(-1)
    places = torch.zeros_like(torch.cat([rank, rank[..., :1]], -1))
    return places.scatter(-1, rank * known, steps_of(known).expand_as(rank)).gather(-1, rank.clamp_min(1))


def fading_mean(x: Tensor, half_life: Tensor | float) -> Tensor:
    """The exponential moving average, built by doubling the span that it covers up to 256 steps."""
    for span in (2**power for power in range(8)):
        older = 0.5 ** (span / half_life)
        x = x + (lag(x, span) - x) * (older / (1 + older))
    return x


def lag_window(x: Tensor, steps: int) -> Tensor:
    """(rows, columns, time, steps): the values before each step, oldest first."""
    return torch.cat([x[..., :1].expand(-1, -1, steps), x[..., :-1]], 2).unfold(2, steps, 1)


def convolve(x: Tensor, taps: Tensor) -> Tensor:
    """Each step and those before it, weighted by its row's `taps` (rows, n), of which the last is the step's own.

    Time is cut into blocks, which makes this two matrix products.
    """
    size, length = taps.shape[1] - 1, x.shape[2]
    padding = size + -length % size
    blocks = torch.cat([x[..., :1].expand(-1, -1, padding), x], 2).flatten(1).unflatten(1, (-1, size))
    within = torch.arange(size, device=x.device)
    places = torch.arange(size, 3 * size, device=x.device)[:, None] - within
    earlier, own = F.pad(taps, (size, size))[:, places].split(size, 1)
    filtered = F.pad(torch.baddbmm(blocks[:, 1:] @ own, blocks[:, :-1], earlier).flatten(1), (size, 0))
    return filtered.unflatten(1, (-1, padding + length))[..., padding:]


def mean_by_phase(x: Tensor, weight: Tensor, phase: Tensor, at: slice = slice(None)) -> Tensor:
    """At the steps `at` of `phase` (rows, 1, steps), the weighted mean of `x` over the steps of the same phase.

    `x` and `weight` may stop before `phase` does. Phases are below the number of steps.
    """

    def totals(values: Tensor) -> Tensor:
        index = phase[..., : values.shape[2]].expand_as(values)
        return values.new_zeros(values.shape[0], values.shape[1], phase.shape[2]).scatter_add(2, index, values)

    share = weight / take(totals(weight), phase[..., : x.shape[2]]).clamp_min(1e-6)
    return take(totals(x * share), phase[..., at])


def centred_mean(x: Tensor, weight: Tensor, first: Tensor, width: Tensor) -> Tensor:
    """The weighted mean of `width` steps around each. Near an end, the window stays between `first` and that end."""
    length = x.shape[2]
    start = torch.maximum(torch.minimum(steps_of(x) - width // 2, length - width), first)
    stop = (start + width).clamp_max(length)
    sums, counts = (take(total, stop) - take(total, start) for total in map(running_total, (x * weight, weight)))
    return sums / counts.clamp_min(1e-4)
