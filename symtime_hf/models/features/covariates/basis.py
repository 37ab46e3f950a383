"""The features through which covariates act: curves, lags, moving averages and products. All are zero at rest."""

import math
from itertools import combinations
from typing import NamedTuple

import torch
from torch import Tensor

from symtime_hf.models.features.covariates.filters import fading_mean, lag, lead
from symtime_hf.models.features.covariates.steps import Steps

_HALF_LIVES = (1.5, 6.0, 24.0)  # in steps, or in hours if steps are shorter
_HARMONICS = 3
_RAMPS = 5
_IDLE_ODDS = 7.0  # the log odds against a feature of a column that has shown no effect; they are even if it has
_PRODUCT_ODDS = 3.0  # and further, against a product


class Block(NamedTuple):
    """Groups of features of one kind."""

    features: Tensor  # (rows, groups, size, past + horizon)
    odds: Tensor  # (rows, groups) the log odds against each having an effect


class Basis:
    """The features of `x` (rows, columns, past + horizon), for a series whose seasonal mean is `profile`.

    The more columns they were `picked_from`, the more they have to show.
    """

    def __init__(self, x: Tensor, numeric: Tensor, steps: Steps, profile: Tensor, picked_from: int) -> None:
        self.idle_odds = _IDLE_ODDS + math.log(picked_from)
        self.x, self.numeric, self.steps = x, numeric[..., None], steps
        self.profile = ((profile - steps.mean(profile)) / (steps.spread(profile) + 0.05))[:, None]
        harmonics = torch.arange(1, _HARMONICS + 1, device=x.device)[:, None]
        angles = 2 * math.pi * harmonics * (steps.phase % steps.period) / steps.period
        resolved = 2 * harmonics <= steps.period
        self.waves = torch.cat([angles.sin() * resolved, angles.cos() * resolved], 1)[:, None]
        half_lives = x.new_tensor(_HALF_LIVES)[:, None] * (steps.period[:, None] / 24).clamp(1, 4)
        self.memory = fading_mean(lag(x, 1)[:, :, None], half_lives)
        # (pairs, columns); a lone column is paired with itself.
        pairs = list(combinations(range(x.shape[1]), 2)) or [(0, 0)]
        self.first, self.second = torch.eye(x.shape[1], device=x.device)[torch.tensor(pairs, device=x.device).T]

    def separate(self, active: Tensor) -> list[Block]:
        """What each column does by itself: a curve, its recent and older past, its next steps, and by season.

        `active` (rows, columns) is the chance that it has any effect.
        """
        x, memory = self.x, self.memory
        kinds = [
            _ramps(x, _RAMPS) * self.numeric,
            torch.stack([lag(x, 1), memory[:, :, 0]], 2),
            memory[:, :, 1:],
            torch.stack([lead(x, 1), (lead(x, 2) + lead(x, 3)) / 2], 2),
            x[:, :, None] * self.waves,
            x[:, :, None] * self.profile,
        ]
        return [Block(features, self._odds(active)) for features in kinds]

    def joint(self, active: Tensor, effects: Tensor) -> list[Block]:
        """Products of two columns, then how the sum of the separate `effects` bends and changes with the season."""
        total = effects.sum(1, keepdim=True)
        total = total / (self.steps.spread(total) + 0.02)
        products, both = ((self.first @ x) * (self.second @ x) for x in (self.x, active[..., None]))
        kinds = [
            _ramps(total, 7),
            total[:, None] * self.waves,
            torch.cat([total[:, None], _ramps(total, 3)], 2) * self.profile,
        ]
        odds = self._odds(active.amax(1, keepdim=True))
        return [
            Block(products[:, :, None], self._odds(both[..., 0]) + _PRODUCT_ODDS),
            *(Block(features, odds) for features in kinds),
        ]

    def _odds(self, active: Tensor) -> Tensor:
        return self.idle_odds * (1 - active)

    def share_out(self, joint: list[Tensor], effects: Tensor) -> Tensor:
        """The effects of the `joint` blocks, by column: half of a product, and of the rest as much as it drives."""
        products, *others = joint
        size = effects.abs() + 1e-9
        return (self.first + self.second).T @ products / 2 + sum(others) * size / size.sum(1, keepdim=True)


def _ramps(x: Tensor, count: int) -> Tensor:
    """(rows, columns, count, time): smooth steps at even places from -2 to 2."""
    places, slope = torch.linspace(-2, 2, count, device=x.device)[:, None], 0.75 * (count - 1)
    return 2 * (((x[:, :, None] - places) * slope).sigmoid() - (-places * slope).sigmoid())
