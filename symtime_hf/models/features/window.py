"""The two-sided view of a series: each patch is described with the whole window in sight."""

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.devices import without_autocast
from symtime_hf.models.features.hints import Hints
from symtime_hf.models.features.profiles import AROUND, NUM_PROFILES, Cycles, per_profile
from symtime_hf.models.features.scaling import TINY, Rows, differences, masked_mean, mean_and_spread, moving_sum, squash
from symtime_hf.models.features.seasonality import NUM_PERIODS, find_periods

_SMOOTHING = (3, 12)  # steps on each side


class Window:
    """Features of every patch of `series` (rows, time), and hints about its missing values.

    The window is standardised as a whole (the paper's instance normalisation) and gaps are bridged by straight
    lines (its pre-interpolation). Patches start every `stride` steps, and the last one ends with the series.
    """

    num_levels = 3 + len(_SMOOTHING)
    num_trends = 3

    @staticmethod
    def num_features(patch_length: int) -> int:
        return (3 + NUM_PERIODS) * patch_length + 7 + NUM_PROFILES + 2 * NUM_PERIODS

    @without_autocast
    def __init__(self, series: Tensor, patch_length: int, stride: int | None = None) -> None:
        self.rows = rows = Rows.of(series, patch_length, stride)
        self.patch_length, self.stride = patch_length, stride or patch_length
        seen, length = rows.observed.double(), rows.values.shape[1]
        mean, deviation = mean_and_spread(rows.values, seen)
        deviation = deviation + TINY
        self.loc, self.scale = rows.origin + rows.unit * mean, rows.unit * deviation  # (rows, 1)

        filled = rows.bridged() / deviation  # 0 before the start
        self.seen = seen.float()
        change, swings = differences(filled), filled - moving_sum(filled, 31, 0) / 32
        step = masked_mean(change.abs(), seen) + TINY
        signals = torch.stack([change / step, swings / (masked_mean(swings.abs(), seen) + TINY)], 1)
        signals = F.pad(signals.float().clamp(-5, 5), (-length % patch_length, 0))
        periods, strengths = find_periods(signals, rows.start + -length % patch_length, patch_length, at=(-1,))

        self.time = torch.arange(length, device=series.device)
        profiles = Cycles(rows, filled, AROUND).fold(periods[..., None], self.time, length)
        self.shapes, self.scatter = profiles.shapes[:, 0], profiles.scatter[:, 0]
        values = (filled - mean / deviation).float()
        self.floor = values.amin(-1)[:, None, None]
        self.left = rows.interpolate(values[:, None] - self.shapes)  # (rows, profiles, time)

        self.step = step.float()[..., None] + 0.02  # (rows, 1, 1)
        mask, x, left = self.patches(self.seen), self.patches(values), self.patches(self.left)
        self.present = mask.amax(-1) > 0
        level = x.mean(-1, keepdim=True)
        spread = (x - level).abs().mean(-1, keepdim=True)
        residual = left[:, :, -NUM_PERIODS:] - left[:, :, -NUM_PERIODS:].mean(-1, keepdim=True)
        misfit = masked_mean(differences(self.left).abs(), self.seen[:, None]).transpose(1, 2) / self.step
        whole = [self.step.log() + 1, self.seen.sum(-1).log1p()[:, None, None] / 2 - 2]
        whole += [masked_mean((values == self.floor[:, 0]).float(), self.seen)[..., None] * 2]
        whole += [(misfit + 0.03).log(), strengths, periods.float().log() / 2 - 1.5]
        features = [
            squash(x) * 1.5,
            squash(self.patches(change.float()) / self.step),
            mask - 0.5,
            squash(residual.flatten(2) / self.step),
            squash(level),
            (spread + 0.01).log() / 2 + 0.5,
            self.patches((rows.after - rows.before).clamp_min(0).float()).amax(-1, keepdim=True).log1p() / 2,
            mask.mean(-1, keepdim=True),
            torch.cat(whole, -1).expand(-1, x.shape[1], -1),
        ]
        self.features = torch.cat(features, -1)

    def patches(self, x: Tensor) -> Tensor:
        """(rows, ..., time) to (rows, patches, ..., steps)."""
        return x.unfold(-1, self.patch_length, self.stride).movedim(-2, 1)

    def hints(self) -> Hints:
        rows, left, seen = self.rows, self.left, self.seen[:, None]

        def at(index: Tensor) -> Tensor:
            return left.gather(2, index.clamp(0, len(self.time) - 1)[:, None].expand_as(left))

        edges = at(rows.before), at(rows.after)
        smoothed = [(moving_sum(left * seen, n, n) + 0.1 * left) / (moving_sum(seen, n, n) + 0.1) for n in _SMOOTHING]
        whole = masked_mean(left, seen).expand_as(left)
        # The slopes on both sides of a gap bend the line across it, as in a cubic spline.
        chord = (edges[1] - edges[0]) / (rows.after - rows.before).clamp_min(1)[:, None]
        bends = [edges[0] - at(rows.before - 1) - chord, chord - at(rows.after + 1) + edges[1], edges[1] - edges[0]]
        share = rows.gap_share()
        since, until = (self.time - rows.before).abs().float(), (rows.after - self.time).abs().float()
        reach = [
            since * (1 - share) ** 2 / (1 + since / 8),
            until * share**2 / (1 + until / 8),
            share * (1 - share) * (2 * share - 1) * 4,
        ]
        nearest = torch.minimum(since, until)
        curves = [torch.ones_like(share), 0.5 ** (nearest - 1).clamp_min(0), nearest.log1p() / 2]
        return Hints(
            shapes=self.patches(self.shapes),
            scatter=self.patches(per_profile(self.scatter)),
            options=self.patches(torch.stack([left, *smoothed, whole, self.floor.expand_as(left), *bends], 2)),
            reach=self.patches(torch.stack(reach, 1)),
            curves=self.patches(torch.stack(curves, 1)),
            floor=self.floor,
            unit=self.step**0.75,
            loc=self.loc[..., None],
            scale=self.scale[..., None],
        )
