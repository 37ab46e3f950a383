"""Series of any length and unit as standardised windows of one length."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from symtime_hf.models.devices import without_autocast
from symtime_hf.models.features.scaling import interpolate_gaps, masked_mean, resample, squash

LAGS = (1, 2, 4, 8, 16)
_FURTHEST = 1e6  # in units of a channel's spread


class Framing(nn.Module):
    """
    Args:
        length: steps in a window.
        stride: steps of a series that are averaged into one, so that its time scale is kept. A longer series then
            gives several windows, and a shorter one repeats. `None` stretches every series to one window instead.
    """

    log_unit: Tensor
    centre: Tensor

    def __init__(self, channels: int, length: int, stride: int | None) -> None:
        super().__init__()
        self.length, self.stride = length, stride
        # A logarithm, and a sum of two terms, give float32 the range and the digits that users' units may need.
        self.register_buffer("log_unit", torch.zeros(channels, 1))
        self.register_buffer("centre", torch.zeros(2, channels, 1))
        self.num_statistics = channels * (2 + len(LAGS)) + 1

    def fit(self, values: Tensor) -> None:
        """Take each channel's centre and unit from `values` (channels, steps), float64 with NaN where missing."""
        centre = values.nanmean(1, keepdim=True).nan_to_num()
        spread = (values - centre).abs().nanmean(1, keepdim=True)
        log_unit = torch.where(spread > 0, spread, 1.0).log().float()
        centre = centre / log_unit.double().exp()
        self.log_unit.copy_(log_unit)
        self.centre.copy_(torch.stack([centre, centre - centre.float()]).float())

    @without_autocast
    def forward(self, series: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Cut `series` (batch, channels, time), float64 and padded on the left with NaN.

        Returns:
            Windows (batch, windows, channels, length), each one's share of its series (batch, windows), and
            statistics (batch, features) of what cutting hides.
        """
        log_unit, centre = self.log_unit.double(), self.centre.double()
        standard = (series / log_unit.exp() - centre[0] - centre[1]).clamp(-_FURTHEST, _FURTHEST)
        filled = _or_zero(interpolate_gaps(standard.flatten(0, 1))).unflatten(0, (-1, series.shape[1]))
        started = (~series.isnan()).any(1, keepdim=True).long().cumsum(2) > 0
        if self.stride is None:
            stretched = _or_zero(resample(torch.where(started, filled, torch.nan).flatten(0, 1), self.length))
            windows = stretched.float().unflatten(0, (-1, 1, series.shape[1]))
            shares = torch.ones_like(windows[:, :, 0, 0])
        else:
            windows, shares = self._cut(filled.float(), started.sum(2), self.stride)
        return windows, shares, _statistics(filled.float(), started.float())

    def _cut(self, filled: Tensor, steps: Tensor, stride: int) -> tuple[Tensor, Tensor]:
        """Windows spread evenly over the last `steps` (batch, 1) of each series."""
        coarse = F.pad(filled, (-filled.shape[2] % stride, 0)).unflatten(2, (-1, stride)).mean(3)
        steps, width = (steps // stride).clamp_min(1), coarse.shape[2]
        number = torch.arange(-(-width // self.length), device=filled.device)
        count = (steps + self.length - 1) // self.length
        starts = number * (steps - self.length).clamp_min(0) // (count - 1).clamp_min(1)
        within = (starts[..., None] + torch.arange(self.length, device=filled.device)) % steps[..., None]
        index = (width - steps + within.flatten(1))[:, None].expand(-1, coarse.shape[1], -1)
        return coarse.gather(2, index).unflatten(2, (-1, self.length)).transpose(1, 2), (number < count) / count


def _or_zero(values: Tensor) -> Tensor:
    """A channel with no values reads as its training mean."""
    return torch.where(values.isnan(), 0.0, values)


def _statistics(filled: Tensor, started: Tensor) -> Tensor:
    """Each channel's level, spread and roughness at the series' own rate, and the series' length."""

    def earlier(x: Tensor, lag: int) -> Tensor:
        return F.pad(x, (lag, 0))[..., :-lag]

    level = masked_mean(filled, started)
    spreads = [masked_mean((filled - level).abs(), started)]
    spreads += [masked_mean((filled - earlier(filled, lag)).abs(), earlier(started, lag)) for lag in LAGS]
    return torch.cat([squash(level[..., 0]), (torch.cat(spreads, 1)[..., 0] + 1e-3).log(), started.sum(2).log1p()], 1)
