"""How far each stretch of a channel lies from the stretches of a reference."""

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.features.scaling import pick, running_total

PARTS = 16  # of a reference; a fault in one of them hardly moves the distance to the typical part
FAR = 1e12  # the squared distance to a window that does not count
_FLAT = 0.05  # in the channel's units; added to a window's spread before it is standardised
_BLOCK = 2**18  # distances at once, which fit in a core's cache


class Stretches:
    """The windows of `values` (rows, time), in which a missing step repeats the one before it."""

    def __init__(self, values: Tensor, observed: Tensor) -> None:
        self.total, self.seen = running_total(values), running_total(observed.double())
        self.length = values.shape[1]
        self.start = (self.seen[:, 1:] == 0).sum(1, keepdim=True)

    def ending_at(self, steps: Tensor, width: Tensor, bins: int) -> tuple[Tensor, Tensor]:
        """The means (rows, n, bins) of equal pieces of each window, and whether most of it was observed."""
        back = width[..., None] * torch.arange(bins, -1, -1, device=steps.device) // bins
        edges = (steps[..., None] + 1 - back).clamp(0, self.total.shape[1] - 1)
        means = pick(self.total, edges).diff() / (back[..., :-1] - back[..., 1:]).clamp_min(1)
        seen = pick(self.seen, edges[..., -1]) - pick(self.seen, edges[..., 0])
        return means, (steps + 1 - width >= self.start) & (steps < self.length) & (2 * seen > width) & (width >= bins)


def in_form(windows: Tensor, form: str) -> Tensor:
    """As they are, without their level, or without their level and size."""
    if form == "raw":
        return windows
    windows = windows - windows.mean(-1, keepdim=True)
    return windows if form == "centred" else windows / (windows.square().mean(-1, keepdim=True).sqrt() + _FLAT)


def spread_evenly(first: Tensor, length: int, most: int) -> Tensor:
    """(rows, slots, PARTS) of the steps from `first` (rows, 1) to `length`: all, with repeats, or `most` of them."""
    slots, device = -(-min(length, most) // PARTS), first.device
    edges = (first + (length - first).clamp_min(1) * torch.arange(PARTS + 1, device=device) // PARTS)[:, None]
    size, slot = edges.diff().clamp_min(1), torch.arange(slots * PARTS, device=device).view(slots, PARTS)
    thinned = _thinned(slot // PARTS, slot, size, slots)
    return edges[..., :-1] + torch.where(size > slots, thinned, torch.minimum(slot // PARTS, size - 1))


def sample_of(series: Tensor, most: int) -> Tensor:
    """At most about that many values of each row, or NaN; the padding on its left changes nothing."""
    if series.shape[1] <= most:
        return series
    length, slot = series.shape[1], torch.arange(most, device=series.device)
    span = (length - (~series.isnan()).to(torch.uint8).argmax(1, keepdim=True)).clamp_min(most)
    return series.gather(1, length - span + _thinned(slot, slot, span, most))


def _thinned(slot: Tensor, seed: Tensor, size: Tensor, slots: int) -> Tensor:
    """One of `size` steps for each slot. A fixed stride could share a factor with the period, and miss whole phases."""
    return (slot * 1009 + seed.square() * 7919 % 1009) * size // (slots * 1009)


class Neighbours:
    """Points of a reference, part by part, to measure distances from.

    Args:
        points: (rows, slots, PARTS, size).
        valid: (rows, slots, PARTS).
        steps: (rows, slots, PARTS), where in the reference each lies.
    """

    def __init__(self, points: Tensor, valid: Tensor, steps: Tensor) -> None:
        points = points * valid[..., None] * points.shape[-1] ** -0.5
        norms = points.square().sum(-1, keepdim=True) + FAR * (~valid[..., None]).to(points.dtype)
        self.known = torch.cat([-2 * points, norms], -1).flatten(1, 2)
        self.first, self.last = steps.amin(1)[..., None], steps.amax(1)[..., None]

    def distances(self, points: Tensor, steps: Tensor, apart: Tensor | None) -> Tensor:
        """(rows, 2, n): the root mean square distance of `points` from the nearest part and from the typical one.

        If the points are the reference's own, the parts within `apart` (rows, 1) of their `steps` are left out.
        """
        points = points.to(self.known.dtype) * points.shape[-1] ** -0.5
        squares = self._least_by_part(F.pad(points, (0, 1), value=1.0).mT)
        counts = squares < FAR / 2
        if apart is not None:
            steps, apart = steps[:, None], apart[..., None]
            counts = counts & ((steps <= self.first - apart) | (steps >= self.last + apart))
        logs = (squares + points.square().sum(-1)[:, None]).clamp_min(1e-5).log() / 2
        weight = counts.to(logs.dtype)
        typical = (logs * weight).sum(1) / weight.sum(1)
        nearest = torch.where(counts, logs, torch.inf).amin(1)
        return torch.stack([torch.where(typical.isnan(), typical, nearest), typical], 1).exp()

    def _least_by_part(self, queries: Tensor) -> Tensor:
        """(rows, PARTS, n): each query's least squared distance, less its own squared length."""

        def least(known: Tensor, block: Tensor) -> Tensor:
            return (known @ block).unflatten(1, (-1, PARTS)).amin(1)

        if torch.compiler.is_exporting():
            return least(self.known, queries)
        steps = min(queries.shape[2], max(64, _BLOCK // self.known.shape[1]))
        rows = max(1, _BLOCK // (steps * self.known.shape[1]))
        groups = zip(self.known.expand(len(queries), -1, -1).split(rows), queries.split(rows), strict=True)
        return torch.cat([torch.cat([least(known, x) for x in some.split(steps, 2)], 2) for known, some in groups])
