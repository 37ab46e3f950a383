"""The causal view of a series: each patch is described by the steps up to its end alone."""

from bisect import bisect_right
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.features.hints import Hints
from symtime_hf.models.features.levels import Levels
from symtime_hf.models.features.scaling import (
    TINY,
    Rows,
    differences,
    masked_mean,
    moving_sum,
    pick,
    running_total,
    squash,
)
from symtime_hf.models.features.seasonality import NUM_CYCLES, NUM_PERIODS, NUM_PROFILES, find_periods, fold

_OFFSET_SCALES = (0.5, 1, 2, 4, 8, 16, 32, 64)
# The search for periods is the costly part, so all but the latest patches take theirs from every fourth one.
_ALWAYS_SEARCHED, _SEARCH_STRIDE = 12, 4


@dataclass
class _Remainder:
    """What each seasonal profile leaves of a patch. All are (rows, patches, profiles, ...)."""

    levels: Tensor  # (..., 3) at the patch's last step, at its last few, and over all of it
    trend: Tensor  # (..., 1)
    noise: Tensor  # (..., steps)
    misfit: Tensor  # the noise's mean size


class History:
    """Features of the last `num_patches` patches of `series` (rows, time), and hints about those that follow.

    The features reach back over the whole series. A patch's values are taken from its own mean, in units of the
    series' recent scale.
    """

    num_levels = 8
    num_trends = 4

    @staticmethod
    def num_features(patch_length: int) -> int:
        return (3 + NUM_PERIODS) * patch_length + 13 + 3 * NUM_PROFILES + 2 * NUM_PERIODS

    @staticmethod
    def num_future_features(patch_length: int) -> int:
        return NUM_PERIODS * patch_length + len(_OFFSET_SCALES) + 2 + NUM_PROFILES + 2 * NUM_PERIODS

    def __init__(self, series: Tensor, patch_length: int, num_patches: int | None = None) -> None:
        self.rows = Rows.of(series, patch_length)
        self.levels = levels = Levels(self.rows, patch_length)
        self.kept = kept = slice(-num_patches if num_patches else 0, None)
        self.within, self.ends, self.age = levels.within, levels.ends[kept], levels.age[:, kept]
        self.anchor, self.scale = levels.anchor[:, kept], levels.scale[:, kept]
        self.step = (levels.step[:, kept] / self.scale).float()
        self.started = self.age[..., 0] > 0
        self.cycles = -torch.arange(1, NUM_CYCLES + 1, device=series.device)

        self.periods, strengths = self._find_periods()
        lowest = levels.lowest()
        means = self._standard(torch.cat([levels.local, levels.recent(levels.values, 1.0), lowest], -1)[:, kept])
        slopes = (torch.cat([levels.slope(0.6), levels.slope(0.97)], -1)[:, kept] / self.scale).float()
        self.floor = means[..., -1:]
        remainder = self._remainder()
        self.options = self._options(remainder, means, slopes)
        sizes = [means, slopes * patch_length / self.step, self._movement()]
        sizes += [self.options[..., 0] / self.step, remainder.levels[..., -1] / self.step]
        features = [
            self._course(remainder),
            squash(torch.cat(sizes, -1)),
            self._time_at(lowest),
            self.step.log() + 1,
            self.age.float().log1p() / 2 - 2,
            (remainder.misfit / self.step + 0.03).log(),
            strengths,
            self.periods.float().log() / 2 - 1.5,
        ]
        self.features = torch.cat(features, -1)

    def _standard(self, x: Tensor) -> Tensor:
        return ((x - self.anchor) / self.scale).float()

    def _find_periods(self) -> tuple[Tensor, Tensor]:
        """Each patch's periods and their strengths."""
        levels, count = self.levels, len(self.levels.ends)
        swings = levels.patches(levels.filled - moving_sum(levels.filled, 31, 0) / 32)
        signals = [x / (levels.recent(x.abs(), 0.95) + TINY) for x in (levels.changes, swings)]
        stacked = torch.stack(signals, 1).flatten(2).float().clamp(-5, 5)
        described = range(count)[self.kept]
        searched = [
            patch
            for patch in range(max(0, described[0] - _SEARCH_STRIDE + 1), count)
            if count - patch <= _ALWAYS_SEARCHED or (count - 1 - patch) % _SEARCH_STRIDE == 0
        ]
        latest = [bisect_right(searched, patch) for patch in described]
        periods, strengths = find_periods(stacked, self.rows.start, len(self.within), searched)
        return F.pad(periods, (0, 0, 1, 0), value=1)[:, latest], F.pad(strengths, (0, 0, 1, 0))[:, latest]

    def _remainder(self) -> _Remainder:
        """Each patch, less what earlier cycles would have predicted for it."""
        levels, within = self.levels, self.within
        steps = (self.ends - len(within) + within)[:, None]
        fitted = fold(self.rows, levels.filled, self.periods, steps, self.cycles, self.ends[..., None, None])
        left = self._standard(levels.values[:, self.kept])[:, :, None] - fitted.shapes / self.scale.float()[..., None]
        weight = levels.seen[:, self.kept, None].float() * (fitted.known + 1e-3)
        level = masked_mean(left, weight)
        latest = [masked_mean(left, weight * keep ** within.flip(0)) for keep in (0.1, 0.7)]
        noise, centred = (left - level) * weight, within - masked_mean(within, weight)
        trend = (noise * centred).sum(-1, keepdim=True) / ((weight * centred**2).sum(-1, keepdim=True) + 0.1)
        return _Remainder(torch.cat([*latest, level], -1), trend, noise, masked_mean(noise.abs(), weight)[..., 0])

    def _options(self, remainder: _Remainder, means: Tensor, slopes: Tensor) -> Tensor:
        """(rows, patches, profiles, levels + trends): what each profile may stand on, and what it may add."""

        def per_profile(per_period: Tensor) -> Tensor:
            return F.pad(torch.cat([per_period, per_period], -1), (1, 0))[..., None]

        def shared(x: Tensor) -> Tensor:
            return x[:, :, None].expand(-1, -1, NUM_PROFILES, -1)

        latest, previous, longest = self._cycle_means()
        cycle_trend = (latest - previous) * (self.age >= 2 * self.periods) * (self.periods > 1) / self.periods
        # A patch with nothing observed leaves only the last cycle to stand on.
        near = torch.where(self.levels.count[:, self.kept, None] > 0, remainder.levels, per_profile(latest))
        levels = [near, per_profile(latest), per_profile(longest), shared(means)]
        return torch.cat([*levels, remainder.trend, per_profile(cycle_trend), shared(slopes)], -1)

    def _cycle_means(self) -> tuple[Tensor, Tensor, Tensor]:
        """For each period, the mean of the latest cycle, of the one before, and of the last few whole ones."""
        total, period = running_total(self.levels.filled), self.periods
        whole = (self.age // period).clamp(1, NUM_CYCLES) * period
        ends = self.ends.expand_as(period)
        now, one, two, many = (pick(total, (ends - back).clamp_min(0)) for back in (0, period, 2 * period, whole))
        means = (now - one) / period, (one - two) / period, (now - many) / whole
        return self._standard(means[0]), self._standard(means[1]), self._standard(means[2])

    def _course(self, remainder: _Remainder) -> Tensor:
        """Step by step: the values, their changes, the gaps, and the noise under each steady profile."""
        values, changes, seen, step = (
            x[:, self.kept] for x in (self.levels.values, self.levels.changes, self.levels.seen, self.levels.step)
        )
        parts = [
            squash(self._standard(values)) * seen.float() * 1.5,
            squash((changes / step).float()),
            seen.float() - 1,
            squash(remainder.noise[:, :, -NUM_PERIODS:].flatten(2) / self.step),
        ]
        return torch.cat(parts, -1)

    def _movement(self) -> Tensor:
        """How the level, the scale and the size of a step differ from the patch before."""
        levels = self.levels
        moved = differences(torch.cat([levels.anchor, levels.scale.log(), levels.step.log()], -1).mT).mT
        level, sizes = (moved * (levels.age > len(self.within))).split([1, 2], -1)
        return torch.cat([level / levels.scale, level / levels.step, 3 * sizes], -1)[:, self.kept].float()

    def _time_at(self, lowest: Tensor) -> Tensor:
        """The share of its steps that the series spent at its lowest value, in the patch and lately."""
        levels = self.levels
        resting = (levels.values == lowest).double()
        return (
            torch.cat([masked_mean(resting, levels.seen), levels.recent(resting, 0.95)], -1)[:, self.kept].float() * 2
        )

    def future(self, offsets: Tensor) -> tuple[Tensor, Hints]:
        """Features and hints of future patches. Offset 0 is the patch just after.

        `offsets` (rows or 1, n, offsets) belongs to the last n patches.
        """
        last, patch_length = slice(-offsets.shape[1], None), len(self.within)
        ends, periods, scale, step = self.ends[last], self.periods[:, last], self.scale[:, last], self.step[:, last]
        ahead = offsets[..., None] * patch_length + self.within  # (rows, n, offsets, steps)
        steps = ends[..., None] + ahead.flatten(2)[:, :, None] % periods[..., None]
        profiles = fold(self.rows, self.levels.filled, periods, steps, self.cycles, ends[..., None, None])
        shapes, scatter = (
            (x / scale.float()[..., None]).unflatten(-1, (-1, patch_length)).transpose(2, 3)
            for x in (profiles.shapes, profiles.scatter)
        )

        distance = ahead[..., None, :] + 1.0
        spans = distance.new_tensor([patch_length, 12 * patch_length, 4 * patch_length, 1e5])[:, None]
        curves = [
            torch.ones_like(distance),
            0.65 ** (distance - 1),
            (self.within / patch_length - 0.5).expand_as(distance),
        ]
        hints = Hints(
            shapes=shapes,
            scatter=F.pad(torch.cat([scatter, scatter], -2), (0, 0, 1, 0)),
            options=self.options[:, last, None, :, :, None],
            reach=distance / (1 + distance / spans),
            curves=torch.cat(curves, -2),
            floor=self.floor[:, last, None],
            unit=step[..., None] ** 0.5 * (1 + offsets[..., None]) ** 0.15,
            loc=(self.rows.origin[..., None] + self.rows.unit[..., None] * self.anchor[:, last])[..., None],
            scale=(self.rows.unit[..., None] * scale)[..., None],
        )

        offset = offsets[..., None].float().expand(*shapes.shape[:3], 1)
        turn = 2 * torch.pi * (ahead[..., :1] % periods[:, :, None]) / periods[:, :, None]
        features = [
            squash(shapes[..., -NUM_PERIODS:, :]).flatten(-2),
            (-offset / offset.new_tensor(_OFFSET_SCALES)).exp() * 2 - 1,
            offset.log1p() - 1,
            (offset * patch_length / (self.age[:, last, None] + 1)).log1p(),
            (shapes.abs().mean(-1) + 0.1).log() + 1,
            (scatter.mean(-1) / step[..., None] + 0.1).log(),
            turn.cos(),
        ]
        return torch.cat(features, -1), hints

    @property
    def varied(self) -> Tensor:
        """(rows, patches): whether a series has moved yet. Until it has, there is no scale to forecast in."""
        return self.scale[..., 0] > 10 * TINY
