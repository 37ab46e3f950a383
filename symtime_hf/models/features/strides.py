"""Strided views, which bring a period that is too long for the features within their reach."""

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.features.scaling import Rows, masked_mean, running_total
from symtime_hf.models.features.seasonality import CALENDAR, LONGEST_FREE_PERIOD, lag_mismatch, mean_so_far

SHORTEST_HISTORY, LONGEST_HISTORY = 2**11, 2**15  # steps searched for a long period
FEWEST_CYCLES = 2.2


def _repetition(rows: Rows) -> tuple[Tensor, Tensor]:
    """All the lags, and for each (rows, lags) its mismatch over that of the shorter ones; 9 if it is too long."""
    length = rows.values.shape[1]
    lags = torch.arange(1, max(1, int(length / FEWEST_CYCLES)) + 1, device=rows.values.device)
    signal, end = _detrended(rows), lags.new_full((1, 1), length)
    products = _autocovariance(signal, len(lags))[:, None, None]
    mismatch = lag_mismatch(running_total(signal.square())[:, None], products, rows.start, end, lags)[0][:, 0, 0]
    ratio = (mismatch + 1e-12) / mean_so_far(mismatch + 1e-12)
    return lags, ratio.masked_fill(lags * FEWEST_CYCLES > length - rows.start, 9.0)


def _shortest_good_lag(lags: Tensor, ratio: Tensor, allowed: Tensor) -> Tensor:
    """The period, and not a multiple of it."""
    kept = ratio.masked_fill(~allowed, 9.0)
    first = (kept <= 1.25 * kept.amin(1, keepdim=True) + 0.02).long().argmax(1, keepdim=True)
    return ratio.masked_fill((lags <= first) | (lags > first + first // 4 + 1), 9.0).argmin(1, keepdim=True) + 1


def main_period(series: Tensor, longest: int) -> Tensor:
    """(rows, 1): the period that repeats each row best, or 0 if none does much."""
    lags, ratio = _repetition(Rows.of(series[:, -LONGEST_HISTORY:], 1))
    period = _shortest_good_lag(lags, ratio, lags <= longest)
    return torch.where(ratio.gather(1, period - 1) < 0.7, period.clamp_max(longest), 0)


def find_stride(series: Tensor) -> Tensor:
    """(rows, 1): the stride at which each row's best period is one that the features find; 1 if they do already."""
    rows = Rows.of(series[:, -LONGEST_HISTORY:], 1)
    (lags, ratio), count, device = _repetition(rows), rows.values.shape[1] - rows.start, series.device
    reachable = (lags <= LONGEST_FREE_PERIOD) | (lags[:, None] == lags.new_tensor(CALENDAR)).any(1)
    near, far = (ratio.masked_fill(other, 9.0).amin(1, keepdim=True) for other in (~reachable, reachable))
    better, period = far <= (0.7 * near - 0.02).clamp_max(0.5), _shortest_good_lag(lags, ratio, ~reachable)

    # The least stride that divides the period, unless that is twice what is needed.
    least = (period + LONGEST_FREE_PERIOD - 1) // LONGEST_FREE_PERIOD
    candidates = least + torch.arange(len(lags) // LONGEST_FREE_PERIOD + 1, device=device)
    stride = least + ((period % candidates == 0) & (candidates < 2 * least)).long().argmax(1, keepdim=True)
    enough = (count > SHORTEST_HISTORY) & (2 * rows.observed.sum(1, keepdim=True) >= count)
    return torch.where(better & enough, stride, 1)


def _detrended(rows: Rows) -> Tensor:
    time = torch.arange(rows.values.shape[1], device=rows.values.device)
    started = (time >= rows.start).double()
    time, values = ((x - masked_mean(x, started)) * started for x in (time, rows.bridged()))
    return values - time * masked_mean(time * values, started) / masked_mean(time.square(), started).clamp_min(1)


def _autocovariance(signal: Tensor, lags: int) -> Tensor:
    """Sums of products at lags from 1 on. The power spectrum is even, so a forward transform inverts it."""
    size = 1 << (signal.shape[1] + lags).bit_length()
    power = torch.view_as_real(torch.fft.rfft(F.pad(signal, (0, size - signal.shape[1])))).square().sum(-1)
    whole = torch.cat([power, power[:, 1:-1].flip(1)], 1)
    return torch.view_as_real(torch.fft.rfft(whole))[:, 1 : lags + 1, 0] / size


class StridedViews:
    """Each row of `series` (rows, time) as every `stride`-th value. View k goes on with step k after the end.

    Attributes:
        series: (views, steps), of at most `length` steps.
        horizon: The steps to forecast of each, so that together they cover the `horizon` that was given.
    """

    def __init__(self, series: Tensor, stride: Tensor, length: int, horizon: int) -> None:
        total, device = series.shape[1], series.device
        least = 2 if torch.compiler.is_exporting() else int(stride[stride > 1].min())
        self.stride, self.count = stride, stride.clamp_max(horizon)
        self.steps, self.horizon = torch.arange(horizon, device=device), -(-horizon // least)
        row, phase = (self.steps < self.count).nonzero().unbind(1)
        torch._check(row.shape[0] > 0)
        back = torch.arange(min(length, -(-total // least)), 0, -1, device=device)
        index = total + phase[:, None] - stride[row] * back
        self.series = series[row[:, None], index.clamp_min(0)].masked_fill(index < 0, torch.nan)
        self.useful = stride[row, 0] > 1

    def interleave(self, forecasts: Tensor) -> Tensor:
        """The views' forecasts (views, steps, ...) as the rows' own, (rows, horizon, ...)."""
        view = self.count.cumsum(0) - self.count + self.steps % self.stride
        return forecasts[view, (self.steps // self.stride).clamp_max(self.horizon - 1)]
