"""Finding the few covariates, of any number, that deserve a long lag or a curve.

Both searches take `errors` (rows, 1, past): what straight lines leave of the series, whitened.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.features.covariates.filters import fading_mean, steps_of
from symtime_hf.models.features.covariates.whitening import Whitening

MAX_LAG = 192
MAX_CURVED = 6
_LAGS = 4
_NEIGHBOURS = (-1, 1, 2, 3, 4, 5, 6)
_HURDLE = 10  # beyond the best t-squared that chance would give
_LEAST_SHARE = 0.02  # of the errors' variance, that a lag must explain besides


def find_lags(x: Tensor, errors: Tensor, whiten: Whitening) -> tuple[Tensor, Tensor, Tensor]:
    """The columns of `x` (rows, found) that lead the series; by how many steps, and if clearly (rows, found, 1)."""
    # Whitening leaves a little of any trend, and outliers coincide by luck, so both go first.
    steps = whiten.steps
    quick = [(values - fading_mean(F.pad(values, (1, 0)), 2.0)[..., 1:]) * steps.seen for values in (whiten(x), errors)]
    inputs, errors = ((values / (steps.spread(values) + 1e-6)).clamp(-3, 3) for values in quick)
    count, later = steps.seen.sum(2, keepdim=True), F.pad(errors[:, 0], (0, MAX_LAG)).unfold(1, MAX_LAG + 1, 1)
    evidence = -count * (1 - (inputs @ later / count.clamp_min(1)).square()).clamp_min(1e-3).log() / 1.2
    # A column that moves with the series seems to lead it by a step or two as well.
    evidence = evidence[..., 1:] - evidence[..., :1] / (steps_of(evidence[..., 1:]) + 1)
    evidence, places = evidence.flatten(1).topk(_LAGS)
    # An effect that is spread over several steps shows most at its first, so the best lag's neighbours come too.
    near = torch.tensor(_NEIGHBOURS, device=x.device)
    order = torch.cat([torch.arange(_LAGS, device=x.device), torch.zeros_like(near)])
    places, hurdle = places[:, order], 2 * math.log(MAX_LAG * x.shape[1]) + _HURDLE + _LEAST_SHARE * count[:, 0]
    lags = (places % MAX_LAG + 1 + F.pad(near, (_LAGS, 0))).clamp_min(1)
    return places // MAX_LAG, lags[..., None], (evidence > hurdle)[:, order, None]


def most_promising(x: Tensor, slopes: Tensor, errors: Tensor, whiten: Whitening) -> tuple[Tensor, Tensor]:
    """The columns of `x` (rows, chosen) that explain most by `slopes`, a bend or their past, and their t-squared."""
    promise = slopes.square() * whiten(x).square().sum(2)
    for feature in map(whiten, (x.abs(), fading_mean(x, 4.0))):
        promise = promise + (feature @ errors.mT)[..., 0].square() / (feature.square().sum(2) + 1e-6)
    evidence, columns = promise.topk(min(MAX_CURVED, x.shape[1]))
    return columns, evidence


def chance_of_effect(evidence: Tensor, columns: int) -> Tensor:
    """Near 1 for a t-squared that stands far out of the noise, and near 0 for one that so many columns give by luck."""
    return 1 - 1 / (1 + (evidence / (6 + 4 * math.log(columns))) ** 3)
