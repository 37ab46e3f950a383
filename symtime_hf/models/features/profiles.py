"""Seasonal profiles: what other cycles say of each step.

This is the paper's split into trend and periodic parts, made an input of the network. It has no weights.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.constants import constant
from symtime_hf.models.features.scaling import TINY, Rows, masked_mean, pick, running_total
from symtime_hf.models.features.seasonality import NUM_PERIODS

NUM_CYCLES = 8
NUM_PROFILES = 1 + 2 * NUM_PERIODS  # none, then a quick and a steady one for each period
EARLIER = tuple(range(-1, -NUM_CYCLES - 1, -1))
AROUND = (*EARLIER[: NUM_CYCLES // 2], *range(1, NUM_CYCLES // 2 + 1))


@dataclass
class Profiles:
    shapes: Tensor  # (rows, patches, NUM_PROFILES, steps) the seasonal part of each step
    known: Tensor  # (rows, patches, NUM_PERIODS, steps) 1 where some cycle had that step
    scatter: Tensor  # (rows, patches, NUM_PERIODS, steps) how far the cycles disagree


class Cycles:
    """The `cycles` before or after any step of `rows`, whose values with the gaps filled are `filled` (rows, time)."""

    def __init__(self, rows: Rows, filled: Tensor, cycles: tuple[int, ...]) -> None:
        self.start, self.total = rows.start[..., None], running_total(filled)
        self.present, self.values = (F.pad(x.float(), (1, 1)) for x in (rows.observed, filled))
        self.cycles = constant(tuple((cycle,) for cycle in cycles), rows.start)
        self.fading = [constant(tuple((keep ** abs(cycle),) for cycle in cycles), self.values) for keep in (0.4, 0.92)]

    def fold(self, periods: Tensor, steps: Tensor, ends: Tensor | int) -> Profiles:
        """Average the values some whole cycles from `steps`, each less the mean of the cycle around it.

        Args:
            periods: (rows, patches, NUM_PERIODS, 1).
            steps: (rows, patches, NUM_PERIODS, steps), or what broadcasts to it.
            ends: (patches, 1, 1), the step before which each patch's cycles must lie.
        """
        shape = (*periods.shape[:3], steps.shape[-1])
        # These are the largest tensors of a forecast. As (rows, cycles, the rest) every loop over them is a long one.
        period, half, latest, place = (
            x.expand(shape).reshape(shape[0], 1, -1)
            for x in (periods, periods // 2 + 1, (ends - periods).clamp_min(0), steps + 1)
        )
        source = (self.cycles * period).add_(place)
        first = (source - half).clamp_(self.start, latest)
        source = source.clamp_(0, self.values.shape[1] - 1)
        present, values, total = pick(self.present, source), pick(self.values, source), self.total.float()
        seasonal = pick(total, first).sub_(pick(total, first + period)).div_(period.float()).add_(values)

        quick, weight = masked_mean(seasonal, present * self.fading[0], 1), present * self.fading[1]
        mass = weight.sum(1, keepdim=True).clamp_min(1e-20)
        # One reweighting toward the median, so that a holiday or a spike does not return every cycle.
        miss = (seasonal - (seasonal * weight).sum(1, keepdim=True) / mass).abs()
        scatter = (miss * weight).sum(1, keepdim=True) / mass
        steady = masked_mean(seasonal, weight / (miss + (scatter / 2 + TINY)), 1)

        quick, steady, scatter = (
            (torch.cat([quick, steady, scatter], 1) * (period > 1)).unflatten(2, shape[1:]).unbind(1)
        )
        shapes = torch.cat([torch.zeros_like(quick[:, :, :1]), quick, steady], 2)
        return Profiles(shapes, (mass > 1e-10).float().view(shape), scatter)


def per_profile(per_period: Tensor, none: float = 0.0) -> Tensor:
    """(..., NUM_PERIODS, steps) to (..., NUM_PROFILES, steps)."""
    return torch.cat([torch.full_like(per_period[..., :1, :], none), per_period, per_period], -2)
