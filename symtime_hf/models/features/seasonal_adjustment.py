"""Seasonal adjustment: a series less the cycles that its history clearly shows."""

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.features.history import History
from symtime_hf.models.features.scaling import Rows, masked_mean, running_total

_PATCH = 16  # the search for periods works on whole patches
_SURPRISE = 7  # minus the logarithm of the chance that noise passes for a season


def remove_seasons(series: Tensor) -> tuple[Tensor, Tensor]:
    """`series` (rows, time) less its seasonal profiles, and each row's longest period (rows, 1); 1 if it has none."""
    rows = Rows.of(series, 1)
    values, seen = rows.bridged(), rows.observed.double()
    count, longest = seen.sum(1, keepdim=True), torch.ones_like(rows.start)
    for period in History(series, _PATCH, 1).periods[:, -1].sort(1).values.split(1, 1):
        swings, profile = _profile(values, seen, period, rows.start)
        real = (count >= 2 * period) & _beats_chance(swings, profile, seen, period)
        values, longest = values - profile * real, torch.where(real, period, longest)
    return torch.where(rows.observed, rows.origin + rows.unit * values, torch.nan), longest


def forecast_level(past: Tensor, forecast: Tensor, periods: Tensor | None = None) -> Tensor:
    """The part of `forecast` (rows, horizon) that is not seasonal: its moving average over one cycle.

    The cycle is the longest that `past` shows, or one of the calendar's `periods` (rows, any) that the horizon covers.
    """
    horizon, period = forecast.shape[1], remove_seasons(past)[1]
    if periods is not None:
        periods, longest = periods.round().long(), periods.amax(1, keepdim=True)
        period = torch.where((longest > 1) & (period > longest + 1), 1, period)
        period = torch.maximum(period, periods.masked_fill(periods > horizon, 1).amax(1, keepdim=True))
    rows = Rows.of(torch.cat([past, forecast], 1), 1)
    values, length = rows.bridged(), past.shape[1] + horizon
    # Near either end no window is centred, so the average goes on along a slope: that from cycle to cycle.
    first = torch.maximum(length - (2 * period).clamp_min(horizon), rows.start)
    means = _cycle_means(values, period, first)[0]
    slope = (means[:, -1:] - means.gather(1, first)) / (length - period - first).clamp_min(1)
    # With under two cycles ahead that reaches into the past, so the forecast's own slope has a say: the part of it
    # that the seasonal profile cannot account for.
    seen = F.pad(rows.observed[:, :-horizon].double(), (0, horizon))
    time = torch.arange(horizon, device=past.device, dtype=values.dtype) - (horizon - 1) / 2
    profile = _profile(values, seen, period, rows.start)[1][:, -horizon:]
    profile = F.normalize(profile - profile.mean(1, keepdim=True))
    apart = time - profile * (profile * time).sum(1, keepdim=True)
    unexplained = (apart * (values[:, -horizon:] - slope * time)).sum(1, keepdim=True)
    correction = unexplained / (apart.square().sum(1, keepdim=True) + 0.02 * time.square().sum() + 1e-9)
    slope = slope + correction * ((period <= horizon) & (horizon < 2 * period))
    means, offset = _cycle_means(values, period, length - period.clamp_min(horizon))
    level = rows.origin + rows.unit * (means + slope * offset)[:, -horizon:]
    return torch.where(period > 1, level, forecast)


def _profile(values: Tensor, seen: Tensor, period: Tensor, start: Tensor) -> tuple[Tensor, Tensor]:
    """Each step's distance from the mean of its cycle, and the mean of those at the same phase."""
    phase = torch.arange(values.shape[1], device=values.device) % period
    swings = values - _cycle_means(values, period, start)[0]
    sums, counts = (torch.zeros_like(values).scatter_add(1, phase, x) for x in (swings * seen, seen))
    return swings, (sums / counts.clamp_min(1)).gather(1, phase)


def _cycle_means(values: Tensor, period: Tensor, start: Tensor) -> tuple[Tensor, Tensor]:
    """The mean of the cycle nearest to each step, of those from `start` on, and the step's distance from its centre."""
    steps, total = torch.arange(values.shape[1], device=values.device), running_total(values)
    first = torch.minimum(torch.maximum(steps - period // 2, start), values.shape[1] - period).clamp_min(0)
    last = (first + period).clamp_max(values.shape[1])
    return (total.gather(1, last) - total.gather(1, first)) / period, steps - first - (period - 1) / 2


def _beats_chance(swings: Tensor, profile: Tensor, seen: Tensor, period: Tensor) -> Tensor:
    """An F-test of `profile`, on what each step adds to the one before: smooth swings seem to fit any profile."""
    left = (swings - profile) * seen
    carry = (left * F.pad(left, (1, -1))).sum(1, keepdim=True) / left.square().sum(1, keepdim=True).clamp_min(1e-30)
    weight = seen * F.pad(seen, (1, -1), value=0.0).clamp_min(1e-3)
    before, after = (masked_mean((x - carry * F.pad(x, (1, -1))).square(), weight) for x in (swings * seen, left))
    ratio = (before - after) / (period - 1) / (after / (seen.sum(1, keepdim=True) - period))
    margin = _SURPRISE / (period - 1)
    return ratio > 1 + 2 * margin.sqrt() + 2 * margin  # a bound on the tail of chi-squared
