"""The causal view of a series: each patch is described by the steps up to its end alone."""

from bisect import bisect_right
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.constants import constant, remembered
from symtime_hf.models.devices import without_autocast
from symtime_hf.models.features.hints import Hints
from symtime_hf.models.features.levels import Levels
from symtime_hf.models.features.profiles import EARLIER, NUM_CYCLES, NUM_PROFILES, Cycles, per_profile
from symtime_hf.models.features.scaling import (
    TINY,
    Rows,
    differences,
    masked_mean,
    moving_sum,
    pick,
    squash,
)
from symtime_hf.models.features.seasonality import NUM_PERIODS, find_periods

_OFFSET_SCALES = (0.5, 1, 2, 4, 8, 16, 32, 64)
# The search for periods is the costly part, so all but the latest patches take theirs from every fourth one.
_ALWAYS_SEARCHED, _SEARCH_STRIDE = 12, 4


@remembered
def _searches(count: int, kept: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The patches at which to search, and for each of the last `kept` the latest of those searches."""
    first = count - kept
    searched = tuple(
        patch
        for patch in range(max(0, first - _SEARCH_STRIDE + 1), count)
        if count - patch <= _ALWAYS_SEARCHED or (count - 1 - patch) % _SEARCH_STRIDE == 0
    )
    return searched, tuple(bisect_right(searched, patch) for patch in range(first, count))


@remembered
def _step_weights(patch_length: int, device: torch.device) -> Tensor:
    """(steps, 5): the last step, the last few, all of them, their places about the middle, and the squares of those."""
    back = torch.arange(patch_length - 1, -1, -1, dtype=torch.float32, device=device)
    place = back.mean() - back
    return torch.stack([0.1**back, 0.7**back, torch.ones_like(back), place, place.square()], 1)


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

    @without_autocast
    def __init__(self, series: Tensor, patch_length: int, num_patches: int | None = None) -> None:
        self.rows = Rows.of(series, patch_length)
        self.levels = levels = Levels(self.rows, patch_length)
        self.kept = kept = slice(-num_patches if num_patches else 0, None)
        self.within, self.ends, self.age = levels.within, levels.ends[kept], levels.age[:, kept]
        self.anchor, self.scale = levels.anchor[:, kept], levels.scale[:, kept]
        self.step = (levels.step[:, kept] / self.scale).float()
        self.started = self.age[..., 0] > 0
        self.standard, self.seen = self._standard(levels.values[:, kept]), levels.seen[:, kept].float()
        self.cycles = Cycles(self.rows, levels.filled, EARLIER)

        self.periods, strengths = self._find_periods()
        lowest = levels.lowest()
        means = self._standard(torch.cat([levels.local, levels.recent(levels.values, 1.0), lowest], -1)[:, kept])
        slopes = (levels.slopes()[:, kept] / self.scale).float()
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
        searched, latest = _searches(count, len(self.ends))
        periods, strengths = find_periods(stacked, self.rows.start, len(self.within), searched)
        index = constant(latest, periods)
        return F.pad(periods, (0, 0, 1, 0), value=1)[:, index], F.pad(strengths, (0, 0, 1, 0))[:, index]

    def _remainder(self) -> _Remainder:
        """Each patch, less what earlier cycles would have predicted for it."""
        size, ends = len(self.within), self.ends[..., None]
        fitted = self.cycles.fold(self.periods[..., None], ends + (self.within - size), ends)
        left = self.standard[:, :, None] - fitted.shapes / self.scale.float()[..., None]
        weight = self.seen[:, :, None] * per_profile(fitted.known + 1e-3, 1 + 1e-3)
        sums, masses = (x @ _step_weights(size, left.device) for x in (left * weight, weight))
        means = sums[..., :3] / masses[..., :3].clamp_min(1e-20)
        level, (mass, place, square) = means[..., 2:], masses[..., 2:].split(1, -1)
        trend = (sums[..., 3:4] - level * place) / (square - place * place / mass.clamp_min(1e-20) + 0.1)
        noise = (left - level) * weight
        return _Remainder(means, trend, noise, masked_mean(noise.abs(), weight)[..., 0])

    def _options(self, remainder: _Remainder, means: Tensor, slopes: Tensor) -> Tensor:
        """(rows, patches, profiles, levels + trends): what each profile may stand on, and what it may add."""
        cycle_means, cycle_trend = per_profile(self._cycle_means()).split([2, 1], -1)
        # A patch with nothing observed leaves only the last cycle to stand on.
        near = torch.where(self.levels.count[:, self.kept, None] > 0, remainder.levels, cycle_means[..., :1])
        means, slopes = (x[:, :, None].expand(-1, -1, NUM_PROFILES, -1) for x in (means, slopes))
        return torch.cat([near, cycle_means, means, remainder.trend, cycle_trend, slopes], -1)

    def _cycle_means(self) -> Tensor:
        """(rows, patches, periods, 3): the latest cycle's mean, that of the last few, and the slope between two."""
        period = self.periods
        whole = (self.age // period).clamp(1, NUM_CYCLES) * period
        backs = torch.stack([torch.zeros_like(period), period, 2 * period, whole], -1)
        now, one, two, many = pick(self.cycles.total, (self.ends[..., None] - backs).clamp_min(0)).unbind(-1)
        latest, previous, longest = self._standard(
            torch.stack([(now - one) / period, (one - two) / period, (now - many) / whole])
        )
        slope = (latest - previous) * ((self.age >= 2 * period) & (period > 1)) / period
        return torch.stack([latest, longest, slope], -1)

    def _course(self, remainder: _Remainder) -> Tensor:
        """Step by step: the values, their changes, the gaps, and the noise under each steady profile."""
        changes = (self.levels.changes / self.levels.step)[:, self.kept].float()
        noise = remainder.noise[:, :, -NUM_PERIODS:].flatten(2) / self.step
        return torch.cat([squash(self.standard) * self.seen * 1.5, squash(changes), self.seen - 1, squash(noise)], -1)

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
        profiles = self.cycles.fold(periods[..., None], steps, ends[..., None])
        shapes, scatter = (
            (x / scale.float()[..., None]).unflatten(-1, (-1, patch_length)).transpose(2, 3)
            for x in (profiles.shapes, profiles.scatter)
        )

        distance = ahead[..., None, :] + 1.0
        spans = constant((patch_length, 12 * patch_length, 4 * patch_length, 1e5), distance)[:, None]
        curves = [
            torch.ones_like(distance),
            0.65 ** (distance - 1),
            (self.within / patch_length - 0.5).expand_as(distance),
        ]
        hints = Hints(
            shapes=shapes,
            scatter=per_profile(scatter),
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
            (-offset / constant(_OFFSET_SCALES, offset)).exp() * 2 - 1,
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
