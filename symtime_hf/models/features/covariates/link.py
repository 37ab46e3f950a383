"""The scale on which effects add up: the series' own, its logarithm, or one between."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from symtime_hf.models.features.covariates.filters import steps_of
from symtime_hf.models.features.scaling import masked_mean

MIXED, PROPORTIONAL, ADDITIVE = 0.3, 0.01, 1e3
"""Shifts of the logarithm, in units of the series' level."""


@dataclass(frozen=True)
class Link:
    """log(series + shift), scaled to a slope of one per `spread` at the series' level. Each field is (rows, 1, 1)."""

    centre: Tensor
    level: Tensor  # the usual size of the recent values that are not zero
    spread: Tensor
    bend: Tensor  # spread / (centre + shift)
    signed: Tensor  # whether the series has gone below zero, which leaves only its own scale

    @classmethod
    def of(cls, series: Tensor) -> "Link":
        """The `MIXED` link of `series` (rows, 1, time), which has NaN where missing."""
        seen, values = series.isfinite().to(series.dtype), series.nan_to_num()
        count = seen.sum(2, keepdim=True)
        recent = seen * (values != 0) / (1 + ((series.shape[2] - steps_of(series)) / (count / 4 + 1)) ** 4)
        level = masked_mean(values.abs(), recent)
        for _ in range(3):  # so that a mistyped value does not set it
            level = masked_mean(torch.minimum(values.abs(), 10 * level), recent)
        level = torch.where(level > 0, level, 1.0)
        signed = (values < 0).any(2, keepdim=True)
        centre = torch.where(signed, masked_mean(values, seen), level)
        distance = (values - centre).abs()
        spread = 1.25 * masked_mean(torch.minimum(distance, 30 * level), seen)
        spread = torch.where(spread > 0, spread, level)
        return cls(centre, level, spread, spread, signed).shifted(MIXED)

    def shifted(self, shift: Tensor | float) -> "Link":
        bend = self.spread / (self.level * (1 + shift))
        return replace(self, bend=torch.where(self.signed, 0.0, bend).clamp_min(1e-4))

    def __call__(self, series: Tensor) -> Tensor:
        """Zero where missing."""
        standard = ((series - self.centre) / self.spread).nan_to_num().clamp(-1e3, 1e3)
        return ((standard * self.bend).log1p() / self.bend).float()

    def of_change(self, change: Tensor) -> Tensor:
        """The effect that moves the series from its centre by `change` times its level."""
        return (((change * self.level / self.spread) * self.bend).clamp_min(-0.99).log1p() / self.bend).float()

    def change_of(self, effect: Tensor) -> Tensor:
        """The inverse of `of_change`."""
        return ((effect * self.bend).exp() - 1) / self.bend * self.spread / self.level

    def slope(self, linked: Tensor) -> Tensor:
        """The change of the series, in spreads, for a unit change of `linked`."""
        return (linked * self.bend.float()).exp()

    def affine(self, effect: Tensor) -> tuple[Tensor, Tensor]:
        """The factor and the offset that add `effect`, which is on this scale, to a series."""
        growth = (effect * self.bend).clamp(-7, 7).exp() - 1
        return 1 + growth, growth * (self.spread / self.bend - self.centre)
