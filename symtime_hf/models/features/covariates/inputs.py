"""Covariates in standard units, with an expected value wherever one is missing."""

from dataclasses import dataclass

import torch
from torch import Tensor

from symtime_hf.models.chunks import maybe
from symtime_hf.models.features.covariates.filters import fading_mean, lag, latest_known, mean_by_phase, steps_of, take
from symtime_hf.models.features.covariates.steps import Steps
from symtime_hf.models.features.outliers import hide_outliers
from symtime_hf.models.features.scaling import differences, masked_mean, mean_and_spread, squash

_FAR = 4.0


@dataclass(frozen=True)
class Inputs:
    """A column of two values is a flag: it is 0 at its commoner value. Any other is 0 at its mean."""

    values: Tensor  # (rows, columns, past + horizon)
    unknown: Tensor  # like values; 0 where a value was given, and up to 1 as its stand-in grows uncertain
    unit: Tensor  # (rows, columns, 1) a standard unit in the column's own
    numeric: Tensor  # (rows, columns, 1) false for a flag

    @classmethod
    def of(cls, covariates: Tensor, steps: Steps) -> "Inputs":
        """`covariates` is (rows, columns, past + horizon), with NaN where missing."""
        covariates = hide_outliers(covariates.flatten(0, 1)).view_as(covariates)
        known = covariates.isfinite()
        latest = latest_known(known)
        held = torch.where(known.any(2, keepdim=True), take(covariates, latest), 0.0)
        low, high = held.amin(2, keepdim=True), held.amax(2, keepdim=True)
        width = torch.where(high > low, high - low, 1.0)
        x, given = ((held - low) / width).float(), known.float()

        numeric = ((x > 0) & (x < 1)).any(2, keepdim=True)
        past = given * (steps_of(x) < steps.past)
        mean, spread = mean_and_spread(x, past)
        # A column that has not moved yet is measured like a flag, by the move to come.
        spread = torch.where(numeric & (spread > 1e-6), spread, 0.5)
        x = (x - torch.where(numeric, mean, (mean > 0.5).float())) / spread
        near = x.clamp(-_FAR, _FAR)
        x = near + squash(x - near)  # a downpour has a limited say

        return cls(*_fill(x, given, latest, steps), spread * width, numeric)


def _fill(x: Tensor, given: Tensor, latest: Tensor, steps: Steps) -> tuple[Tensor, Tensor]:
    """A missing value is the seasonal mean, what is left of the last deviation from it, and any steady drift."""
    gap = (steps_of(x) - latest).clamp_min(0)
    if not maybe(given == 0):
        return x, torch.zeros_like(x)
    mean = masked_mean(x, given)
    usual = mean + mean_by_phase(x - mean, given, steps.phase)
    # A trend alone makes the phases' means differ, so they count only if they foretell the changes.
    seasonal = _slope(differences(x), differences(usual), given * (steps_of(x) > latest[..., :1]))
    usual = mean + (usual - mean) * (seasonal > 0.5)
    deviation = take(x - usual, latest)
    change = differences(deviation)
    unrest = masked_mean(change.square(), given) / (2 * masked_mean(deviation.square(), given) + 1e-9)
    persistence = (1 - unrest).clamp_min(1e-3)
    left, drift = (persistence.log() * gap).exp(), fading_mean(change, 12.0)
    drift = take(drift, latest) * _slope(change, lag(drift, 1), given)
    return torch.where(gap > 0, usual + left * (deviation + gap * drift), x), torch.where(
        steps_of(x) < latest, 1.0, 1 - left.square()
    )


def _slope(y: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    return (masked_mean(x * y, weight) / (masked_mean(x.square(), weight) + 1e-12)).clamp(0, 1)
