"""From a user's numbers to patches that a network can read: padding, gaps and scale.

Magnitudes are handled in float64, so that a wave of size 1 on a level of 1e12 survives.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.constants import constant

TINY = 1e-7  # the smallest scale, as a share of a series' range


@dataclass
class Rows:
    """Single-channel series, padded on the left to whole patches: input = origin + unit * values."""

    values: Tensor  # (rows, time) float64 in [-1, 1]; 0 where missing
    observed: Tensor  # (rows, time) bool
    origin: Tensor  # (rows, 1) the first observed value
    unit: Tensor  # (rows, 1) the furthest distance from it; 0 for a constant series
    start: Tensor  # (rows, 1) index of the first observed value
    before: Tensor  # (rows, time) index of the nearest observed value at or before each step, else the first
    places: Tensor  # (rows, time + 1) the index of the n-th observed value, from n = 1
    rank: Tensor  # (rows, time) the number of observed values up to each step

    @classmethod
    def of(cls, series: Tensor, patch_length: int, stride: int | None = None) -> "Rows":
        """`series` is (rows, time), with NaN where a value is missing."""
        length = series.shape[1]
        padding = max(patch_length - length, (patch_length - length) % (stride or patch_length))
        series = F.pad(series.double(), (padding, 0), value=torch.nan)
        observed = ~series.isnan()
        rank = observed.long().cumsum(1)
        time = torch.arange(series.shape[1], device=series.device).expand_as(rank)
        places = torch.zeros_like(F.pad(rank, (1, 0))).scatter(1, rank * observed, time)
        before, start = places.gather(1, rank.clamp_min(1)), places[:, 1:2]
        origin = series.gather(1, start)
        values = torch.where(observed, series - origin, 0.0)
        unit = values.abs().amax(1, keepdim=True)
        return cls(values / torch.where(unit > 0, unit, 1.0), observed, origin, unit, start, before, places, rank)

    @cached_property
    def after(self) -> Tensor:
        """Like `before`, at or after each step, else the last."""
        return self.places.gather(1, torch.minimum(self.rank + ~self.observed, self.rank[:, -1:]))

    def interpolate(self, values: Tensor) -> Tensor:
        """Straight lines between the observed steps of `values` (rows, k, time), level past the ends."""
        left, right = (values.gather(2, index[:, None].expand_as(values)) for index in (self.before, self.after))
        return left + (right - left) * self.gap_share()[:, None].to(values.dtype)

    def bridged(self) -> Tensor:
        """`values`, with straight lines across the gaps."""
        return self.interpolate(self.values[:, None])[:, 0]

    def gap_share(self) -> Tensor:
        """How far through its gap each step lies, from 0 to 1."""
        time = torch.arange(self.values.shape[1], device=self.values.device)
        return ((time - self.before) / (self.after - self.before).clamp_min(1)).clamp(0, 1)


def interpolate_gaps(series: Tensor) -> Tensor:
    """`series` (rows, time) with straight lines across its gaps, level past its ends."""
    rows = Rows.of(series, 1)
    return rows.origin + rows.unit * rows.bridged()


def moments(series: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and standard deviation (rows, 1) of each row's observed values; a constant row's is exactly 0."""
    seen = ~series.isnan()
    top = torch.where(seen, series, -torch.inf).amax(1, keepdim=True)
    mean, spread = mean_and_spread(torch.where(seen, series - top, 0.0), seen.double())
    return top + mean, spread


def mean_and_spread(values: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    mean = masked_mean(values, weight)
    return mean, masked_mean((values - mean).square(), weight).sqrt()


def flatten_channels(past_values: Tensor, past_observed_mask: Tensor | None = None) -> Tensor:
    """(batch, time, channels) and its mask to (batch * channels, time), with NaN where missing."""
    if past_values.ndim != 3 or past_values.shape[1] == 0:
        raise ValueError(f"past_values must be (batch, time, channels), not {tuple(past_values.shape)}.")
    usable = past_values.isfinite()
    if past_observed_mask is not None:
        if past_observed_mask.shape != past_values.shape:
            raise ValueError(f"past_observed_mask must be {tuple(past_values.shape)}, like past_values.")
        usable = usable & past_observed_mask.bool()
    return torch.where(usable, past_values.double(), torch.nan).transpose(1, 2).flatten(0, 1)


def check_channels(found: int, expected: int) -> None:
    if found != expected:
        raise ValueError(f"The series have {found} channels, and num_input_channels is {expected}.")


def unflatten_channels(rows: Tensor, channels: int) -> Tensor:
    """(batch * channels, time, ...) to (batch, time, channels, ...)."""
    return rows.unflatten(0, (-1, channels)).transpose(1, 2)


def squash(x: Tensor) -> Tensor:
    """Linear near zero and logarithmic far from it, like arcsinh but several times faster on a CPU."""
    return x.sign() * x.abs().log1p()


def masked_mean(x: Tensor, weight: Tensor, dim: int = -1) -> Tensor:
    """The weighted mean along `dim`, which is kept; 0 where nothing has weight."""
    return (x * weight).sum(dim, keepdim=True) / weight.sum(dim, keepdim=True).clamp_min(1e-20)


def differences(x: Tensor) -> Tensor:
    return F.pad(x[..., 1:] - x[..., :-1], (1, 0))


def running_total(x: Tensor) -> Tensor:
    """total[..., n] is the sum of the first n values."""
    return F.pad(x.cumsum(-1), (1, 0))


def pick(table: Tensor, index: Tensor) -> Tensor:
    """Each row's entries of `table` (rows, time) at `index` (rows, ...)."""
    return table.gather(1, index.flatten(1)).view_as(index)


def moving_sum(x: Tensor, back: int, ahead: int) -> Tensor:
    """The sum from `back` steps before each step to `ahead` steps after it."""
    total = F.pad(x, (back + 1, ahead)).cumsum(-1)
    return total[..., back + ahead + 1 :] - total[..., : x.shape[-1]]


def trailing_mean(x: Tensor, span: int, fewest: int = 0) -> Tensor:
    """The mean of the values among the last `span` steps that are not NaN, where there are more than `fewest`."""
    count = moving_sum((~x.isnan()).to(x.dtype), span - 1, 0)
    return moving_sum(x.nan_to_num(), span - 1, 0) / count.masked_fill(count <= fewest, torch.nan)


def quantiles_of(series: Tensor, levels: Sequence[float]) -> Tensor:
    """(rows, levels), of the values in each row that are not NaN."""
    count = (~series.isnan()).sum(1, keepdim=True)
    place = (count - 1).clamp_min(0) * constant(tuple(levels), series)
    ordered = torch.where(series.isnan(), torch.inf, series).sort(1).values
    below, above = (ordered.gather(1, index.long()) for index in (place.floor(), place.ceil()))
    return below + (above - below) * (place - place.floor())


def resample(series: Tensor, length: int) -> Tensor:
    """Stretch or shrink each row, from its first observed value on, to `length` steps. Shrinking averages."""
    rows, steps = Rows.of(series, 1), series.shape[1]
    total, start = running_total(rows.bridged()), rows.start.double()
    half = ((steps - start) / length).clamp_min(1) / 2
    centres = (
        start + half + (steps - start - 2 * half) * torch.arange(length, device=series.device) / max(length - 1, 1)
    )

    def area(until: Tensor) -> Tensor:
        whole = until.floor().clamp(0, steps - 1)
        before, after = total.gather(1, whole.long()), total.gather(1, whole.long() + 1)
        return before + (after - before) * (until - whole)

    return rows.origin + rows.unit * (area(centres + half) - area(centres - half)) / (2 * half)
