"""The calendar's longest season, where the history holds too few cycles for the network to find it.

Each step recalls the same step of earlier cycles, as far as those have agreed with each other. Slow swings, quick ones
and peaks are judged apart. A peak that has had no chance to return is expected to, as Christmas does, unless it is a
lone value or one of many.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.features.covariates.filters import centred_mean, delay, mean_by_phase, steps_of
from symtime_hf.models.features.covariates.steps import Steps, has_profile
from symtime_hf.models.features.scaling import masked_mean

_SHORT = 24  # the network finds a period up to this in two cycles
_PEAK = 5.0  # mean absolute deviations
_PEAK_RETURNS = 0.9  # the chance of that, before any evidence
_HURDLE = 6.0  # the z-squared from which two cycles are taken to agree


def needs_calendar(series: Tensor, periods: Tensor) -> Tensor:
    """(rows, 1): whether the network would miss the longest of `periods` (rows, any) in `series` (rows, past)."""
    period, count = periods.amax(1, keepdim=True), series.isfinite().sum(1, keepdim=True)
    return (period > 1) & ~has_profile(period, count) & ((period > _SHORT) | (count < 2 * period))


class LongSeason:
    """The longest of `periods` (rows, any), for values (rows, 1, past) of which some were `observed`."""

    def __init__(self, observed: Tensor, horizon: int, periods: Tensor) -> None:
        longest = periods.amax(1, keepdim=True)
        self.steps = steps = Steps.of(observed, horizon, torch.where(periods < longest, periods, 1.0))
        period = longest.float()[..., None].clamp_min(1)
        self.length = period.round().long()
        time = steps_of(steps.phase) - steps.past
        # Counted from the first step, a phase is always below the number of steps.
        place = (time * self.length / period).round().long()
        self.phase = (place - place[..., :1]) % self.length
        self.first = steps.latest[..., :1]

    def _mean(self, x: Tensor, share: float, weight: Tensor | float = 1.0) -> Tensor:
        """The mean over that share of a cycle."""
        width = (self.length * share).long().clamp_min(3)
        return centred_mean(x.double(), (self.steps.seen * weight).double(), self.first, width).float()

    def swings(self, values: Tensor) -> Tensor:
        """`values` without their trend and their shorter seasons."""
        steps, seen = self.steps, self.steps.seen
        values = values - steps.profile(values)[..., : steps.past]
        paired = seen * delay(seen, self.length) * (steps_of(seen) >= self.length)
        drift = masked_mean(values - delay(values, self.length), paired) / self.length
        values = values - drift * (steps_of(seen) - steps.past)
        return (values - self._mean(values, 1.0)) * seen

    def recall(self, values: Tensor, lone_peaks: bool = False) -> tuple[Tensor, Tensor]:
        """The season over the past and the horizon, and the variance of its error.

        `lone_peaks` says that a peak of one step is no mistake, as several series had it.
        """
        swings = self.swings(values)
        peaks = self._peaks(swings)
        slow = self._mean(swings - peaks, 1 / 8) * self.steps.seen
        found = [
            self._recall_band(slow),
            self._recall_band(swings - peaks - slow),
            self._recall_peaks(peaks, lone_peaks),
        ]
        season, variance = (sum(parts[1:], parts[0]) for parts in zip(*found, strict=True))
        return season, variance

    def _peaks(self, swings: Tensor) -> Tensor:
        """What lies far from a running median, which reweighted means stand in for."""
        rest = swings - self._mean(swings, 1 / 3)
        scale = self.steps.mean(rest.abs()) + 1e-4
        for _ in range(4):
            rest = swings - self._mean(swings, 1 / 3, scale / torch.maximum(rest.abs(), scale / 2))
            scale = self.steps.mean(torch.minimum(rest.abs(), 3 * scale)) + 1e-4
        return rest * (rest.abs() > _PEAK * scale) * self.steps.seen

    def _by_phase(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Each step's mean over the cycles, and their number; the products of two cycles, and their most if equal."""
        seen, past = self.steps.seen, self.steps.past
        mean = mean_by_phase(x, seen, self.phase)
        cycles = torch.zeros_like(mean).scatter_add(2, self.phase[..., :past], seen).gather(2, self.phase)
        others = (mean * cycles)[..., :past] - x
        return (
            mean,
            cycles,
            (x * others).sum(2, keepdim=True),
            (x.square() * (cycles[..., :past] - 1)).sum(2, keepdim=True),
        )

    def _recall_band(self, band: Tensor) -> tuple[Tensor, Tensor]:
        mean, cycles, agreed, most = self._by_phase(band)
        agreement, power = (agreed / (most + 1e-9)).clamp(0.0, 0.995), self.steps.mean(band.square())
        # Neighbouring steps that move together count as one piece of evidence.
        carry = (self.steps.mean(band * _before(band)) / (power + 1e-9)).square().clamp_max(0.999)
        run = torch.minimum((1 + carry) / (1 - carry), (self.length / 4).clamp_min(1))
        pairs = ((cycles[..., : self.steps.past] - 1) * self.steps.seen).sum(2, keepdim=True) / 2
        evidence = (((1 + agreement) / (1 - agreement)).log() / 2).square() * (pairs / run - 1).clamp_min(0)
        agreement = agreement * (1 - _HURDLE / evidence.clamp_min(_HURDLE))
        trust = _trust(agreement, cycles)
        # The error counts twice: it is added to the future, and was fitted out of the past.
        return trust * mean, 2 * agreement * power * (1 - trust)

    def _recall_peaks(self, peaks: Tensor, lone: bool) -> tuple[Tensor, Tensor]:
        signs, seen = peaks.sign(), self.steps.seen
        unanimity = mean_by_phase(signs, seen, self.phase).abs()
        _, cycles, agreed, most = self._by_phase(peaks / (peaks.abs().amax(2, keepdim=True) + 1e-9))
        crowding = 1 + (self.steps.mean(signs.abs()) / 0.15) ** 4
        returns = ((agreed + _PEAK_RETURNS / crowding) / (most + 1)).clamp(0, 1)
        beside = (signs * _before(signs) > 0) | (signs * F.pad(signs[..., 1:], (0, 1)) > 0)
        # A leap day moves a lone day's peak, so only coarser steps expect one back.
        backed = (mean_by_phase(beside.float(), seen, self.phase) > 0) | (cycles > 1) | ((self.length < 100) & lone)
        # A week's place in the year drifts, so a clear majority of the cycles is enough.
        height = mean_by_phase(peaks, seen, self.phase) / unanimity.clamp_min(0.5)
        trust = _trust(returns, cycles) * (3 * unanimity - 1.25).clamp(0, 1) * backed
        return trust * height, trust * (1 - trust) * height.square()


def _before(x: Tensor) -> Tensor:
    return F.pad(x[..., :-1], (1, 0))


def _trust(agreement: Tensor, cycles: Tensor) -> Tensor:
    """The weight of a mean over `cycles`, any two of which correlate by `agreement` (Spearman and Brown)."""
    return cycles * agreement / (1 + (cycles - 1).clamp_min(0) * agreement)
