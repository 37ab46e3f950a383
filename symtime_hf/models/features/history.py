"""The causal view of a series: each patch is described by the steps up to its end alone."""

import math
from bisect import bisect_right
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.features.scaling import TINY, Rows, differences, masked_mean, moving_sum, running_total, squash
from symtime_hf.models.features.seasonality import NUM_CYCLES, NUM_PERIODS, NUM_PROFILES, find_periods, fold, pick
from symtime_hf.models.layers.heads import Hints

_OFFSET_SCALES = (0.5, 1, 2, 4, 8, 16, 32, 64)


class History:
    """Features of every patch of `series` (rows, time), and hints about the patches that follow.

    A patch's values are taken from its own mean, in units of the series' recent scale.
    """

    num_levels = 8
    num_trends = 4

    @staticmethod
    def num_features(patch_length: int) -> int:
        return (3 + NUM_PERIODS) * patch_length + 13 + 3 * NUM_PROFILES + 2 * NUM_PERIODS

    @staticmethod
    def num_future_features(patch_length: int) -> int:
        return NUM_PERIODS * patch_length + len(_OFFSET_SCALES) + 2 + NUM_PROFILES + 2 * NUM_PERIODS

    def __init__(self, series: Tensor, patch_length: int) -> None:
        self.rows = rows = Rows.of(series, patch_length)
        self.filled = filled = rows.values.gather(1, rows.before)
        self.within = torch.arange(patch_length, device=series.device)
        self.ends = torch.arange(patch_length, filled.shape[1] + 1, patch_length, device=series.device)[:, None]
        self.age = (self.ends - rows.start[:, None]).clamp_min(0)  # (rows, patches, 1) steps since the start
        self.started = self.age[..., 0] > 0

        def patches(x: Tensor) -> Tensor:
            return x.unflatten(1, (-1, patch_length))

        x, seen, change = patches(filled), patches(rows.observed).double(), patches(differences(filled))
        count = seen.sum(-1, keepdim=True)
        lag = (self.ends - self.ends.T) / patch_length
        apart = lag.double().abs()

        @cache
        def memory(keep: float) -> tuple[Tensor, Tensor]:
            fading = (apart * math.log(keep)).exp().triu()
            weight = count[..., 0] @ fading
            return fading, torch.where(weight > 0, weight, 1.0)

        def recent(values: Tensor, keep: float) -> Tensor:
            """The mean of the observed steps so far, each patch weighing `keep` times the next."""
            fading, weight = memory(keep)
            return ((values * seen).sum(-1) @ fading / weight)[..., None]

        def slope(keep: float) -> Tensor:
            time = (self.age - patch_length + self.within).double()
            centre = recent(time, keep)
            return (recent(time * x, keep) - centre * recent(x, keep)) / (recent(time**2, keep) - centre**2 + 0.1)

        anchor = torch.where(count > 0, masked_mean(x, seen), x[..., -1:])
        local = recent(x, 0.85)
        scale = 0.9 * recent((x - local).abs(), 0.93) + 0.1 * recent((x - local).abs(), 1.0) + TINY
        step = recent(change.abs(), 0.8) + 0.02 * scale
        self.anchor, self.scale, self.step = anchor, scale, (step / scale).float()

        swings = patches(filled - moving_sum(filled, 31, 0) / 32)
        signals = [change / (recent(change.abs(), 0.95) + TINY), swings / (recent(swings.abs(), 0.95) + TINY)]
        stacked = torch.stack(signals, 1).flatten(2).float().clamp(-5, 5)
        # The search is the costly part, so older patches take their periods from every fourth one.
        behind = range(len(self.ends) - 1, -1, -1)
        searched = [i for i, distance in enumerate(behind) if distance < 12 or distance % 4 == 0]
        latest_search = [bisect_right(searched, i) for i in range(len(behind))]
        periods, strengths = find_periods(stacked, rows.start, patch_length, searched)
        self.periods = F.pad(periods, (0, 0, 1, 0), value=1)[:, latest_search]
        strengths = F.pad(strengths, (0, 0, 1, 0))[:, latest_search]

        # The patch as earlier cycles would have predicted it. What is left shows its level and its noise.
        self.cycles = -torch.arange(1, NUM_CYCLES + 1, device=series.device)
        steps = (self.ends - patch_length + self.within)[:, None]
        fitted = fold(rows, filled, self.periods, steps, self.cycles, self.ends[..., None, None])
        values = self._standard(x)
        left = values[:, :, None] - fitted.shapes / scale.float()[..., None]  # (rows, patches, profiles, steps)
        weight = seen.float()[:, :, None] * (fitted.known + 1e-3)
        patch_level = masked_mean(left, weight)
        residual = (left - patch_level) * weight
        patch_levels = [masked_mean(left, weight * keep ** self.within.flip(0)) for keep in (0.1, 0.7)]

        latest, previous, longest = self._cycle_means()
        covered = self.periods > 1
        cycle_trend = (latest - previous) * (self.age >= 2 * self.periods) * covered
        lowest = torch.where(lag >= 0, x.amin(-1)[:, None], torch.inf).amin(-1, keepdim=True)
        shared_levels = self._standard(torch.cat([local, recent(x, 1.0), lowest], -1))
        self.floor, resting = shared_levels[..., -1:], (x == lowest).double()
        shared_trends = (torch.cat([slope(0.6), slope(0.97)], -1) / scale).float()
        centred = self.within - masked_mean(self.within, weight)
        patch_trend = (residual * centred).sum(-1, keepdim=True) / ((weight * centred**2).sum(-1, keepdim=True) + 0.1)

        def per_profile(per_period: Tensor) -> Tensor:
            return F.pad(torch.cat([per_period, per_period], -1), (1, 0))[..., None]

        def shared(x: Tensor) -> Tensor:
            return x[:, :, None].expand(-1, -1, NUM_PROFILES, -1)

        # A patch with nothing observed leaves only the last cycle to stand on.
        near = torch.where(count[..., None] > 0, torch.cat([*patch_levels, patch_level], -1), per_profile(latest))
        levels = [near, per_profile(latest), per_profile(longest), shared(shared_levels)]
        trends = [patch_trend, per_profile(cycle_trend / self.periods), shared(shared_trends)]
        self.options = torch.cat(levels + trends, -1)

        def moved(x: Tensor) -> Tensor:
            return differences(x[..., 0])[..., None] * (self.age > patch_length)

        misfit = masked_mean(residual.abs(), weight)[..., 0] / self.step
        summary = [
            shared_levels,
            shared_trends * patch_length / self.step,
            (moved(anchor) / scale).float(),
            (moved(anchor) / step).float(),
            moved(scale.log()).float() * 3,
            moved(step.log()).float() * 3,
            near[..., 0] / self.step,
            patch_level[..., 0] / self.step,
        ]
        features = [
            squash(values) * seen.float() * 1.5,
            squash((change / step).float()),
            seen.float() - 1,
            squash(residual[:, :, -NUM_PERIODS:].flatten(2) / self.step),
            squash(torch.cat(summary, -1)),
            masked_mean(resting, seen).float() * 2,
            recent(resting, 0.95).float() * 2,
            self.step.log() + 1,
            self.age.float().log1p() / 2 - 2,
            (misfit + 0.03).log(),
            strengths,
            self.periods.float().log() / 2 - 1.5,
        ]
        self.features = torch.cat(features, -1)

    def _standard(self, x: Tensor) -> Tensor:
        return ((x - self.anchor) / self.scale).float()

    def _cycle_means(self) -> tuple[Tensor, Tensor, Tensor]:
        """For each period, the mean of the latest cycle, of the one before, and of the last few whole ones."""
        total, period = running_total(self.filled), self.periods
        whole = (self.age // period).clamp(1, NUM_CYCLES) * period
        ends = self.ends.expand_as(period)
        now, one, two, many = (pick(total, (ends - back).clamp_min(0)) for back in (0, period, 2 * period, whole))
        means = (now - one) / period, (one - two) / period, (now - many) / whole
        return self._standard(means[0]), self._standard(means[1]), self._standard(means[2])

    def future(self, offsets: Tensor) -> tuple[Tensor, Hints]:
        """Features and hints of future patches. Offset 0 is the patch just after.

        `offsets` (rows or 1, n, offsets) belongs to the last n patches.
        """
        last, patch_length = slice(-offsets.shape[1], None), len(self.within)
        ends, periods, scale, step = self.ends[last], self.periods[:, last], self.scale[:, last], self.step[:, last]
        ahead = offsets[..., None] * patch_length + self.within  # (rows, n, offsets, steps)
        steps = ends[..., None] + ahead.flatten(2)[:, :, None] % periods[..., None]
        profiles = fold(self.rows, self.filled, periods, steps, self.cycles, ends[..., None, None])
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
