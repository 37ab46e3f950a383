"""Finding the few covariates, of any number, that deserve a long lag or a curve.

Both searches take `errors` (rows, 1, past): what straight lines leave of the series, whitened.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.features.covariates.filters import fading_mean
from symtime_hf.models.features.covariates.whitening import Whitening
from symtime_hf.models.features.scaling import differences

MAX_LAG = 192
MAX_CURVED = 6
_LAGS, _LAGS_OF_A_COLUMN = 6, 3
_HURDLE = 10  # beyond the best t-squared that chance would give
_LEAST_SHARE = 0.02


def find_lags(x: Tensor, errors: Tensor, whiten: Whitening) -> tuple[Tensor, Tensor, Tensor]:
    """The columns of `x` (rows, found) that lead the series; by how many steps, and if clearly (rows, found, 1)."""
    # Changes are compared, as whitening leaves a little of any trend. That adds half to a correlation's variance.
    inputs, errors = (differences(values) * whiten.steps.seen for values in (whiten(x), errors))
    later = F.pad(errors[:, 0, 1:], (0, MAX_LAG)).unfold(1, MAX_LAG, 1)
    evidence = (inputs @ later).square() / (1.5 * inputs.square() @ later.square() + 1e-6)
    evidence, lags = evidence.topk(_LAGS_OF_A_COLUMN)
    evidence, places = evidence.flatten(1).topk(min(_LAGS, _LAGS_OF_A_COLUMN * x.shape[1]))
    hurdle = 2 * math.log(MAX_LAG * x.shape[1]) + _HURDLE + _LEAST_SHARE * whiten.steps.seen.sum(2)
    return places // _LAGS_OF_A_COLUMN, lags.flatten(1).gather(1, places)[..., None] + 1, (evidence > hurdle)[..., None]


def most_promising(x: Tensor, slopes: Tensor, errors: Tensor, whiten: Whitening) -> Tensor:
    """The columns of `x` (rows, chosen) that explain the most through their `slopes`, a bend or their recent past."""
    if x.shape[1] <= MAX_CURVED:
        return torch.arange(x.shape[1], device=x.device).expand(x.shape[0], -1)
    promise = slopes.square() * whiten(x).square().sum(2)
    for feature in map(whiten, (x.abs(), fading_mean(x, 4.0))):
        promise = promise + (feature @ errors.mT)[..., 0].square() / (feature.square().sum(2) + 1e-6)
    return promise.topk(MAX_CURVED).indices
