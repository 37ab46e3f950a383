"""A model of what a series does by itself, whose inverse turns that into white noise.

Least squares on raw series credits a covariate with every trend and season that the two happen to share. Passing both
through the same filter leaves the evidence that is really there (generalised least squares; Cochrane and Orcutt, 1949).
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.features.covariates.filters import convolve, lag_window
from symtime_hf.models.features.covariates.steps import Steps
from symtime_hf.models.features.linalg import invert
from symtime_hf.models.features.scaling import masked_mean

_ORDER = 24
# What predicts a step, as weights on those before it: the last one, the one before, and two means.
_KERNELS = [
    [(near <= back <= far) / (far - near + 1) for back in range(_ORDER, 0, -1)]
    for near, far in ((1, 1), (2, 2), (1, 6), (1, _ORDER))
]
# Noise added, as a share of the variance. Trusting a smooth series' tiny errors would fit its ripples, not its swings.
_DOUBT = 0.04
_LEAST_NOISE = 1e-4
_HUBER = 2.5  # mean absolute errors, past which a step counts for less


class Whitening:
    """The filter that whitens `residual` (rows, 1, past): its seasonal mean goes, and then its autoregression.

    Attributes:
        gain: (rows, 1, past), one over each step's noise; zero where the series is missing.
    """

    def __init__(self, steps: Steps, residual: Tensor) -> None:
        self.steps = steps
        values, kernels = steps.deviations(residual), residual.new_tensor(_KERNELS)
        earlier = kernels @ lag_window(values, _ORDER)[:, 0].mT
        identity = torch.eye(len(_KERNELS), device=values.device)
        doubt = _DOUBT * steps.mean(values.square())
        errors, weights = values, steps.seen
        for _ in range(2):
            ridge = 3 * masked_mean(errors.square(), weights) + doubt * weights.sum(2, keepdim=True) + 1e-9
            weighted = earlier * weights
            gram = weighted @ earlier.mT * (1 + 1e-3 * identity) + ridge * identity
            coefficients = (invert(gram.double()).float() @ (weighted @ values.mT)).mT
            errors = values - coefficients @ earlier
            limit = _HUBER * steps.mean(errors.abs()) + 1e-6
            weights = steps.seen * limit / torch.maximum(errors.abs(), limit)
        self.taps = F.pad(-(coefficients @ kernels)[:, 0], (0, 1), value=1.0)
        self.gain = (weights / (steps.mean(errors.square() * weights) + doubt + _LEAST_NOISE)).sqrt()

    def errors(self, x: Tensor) -> Tensor:
        """(rows, columns, past): the part of each step of `x` that the filter does not foresee."""
        return convolve(self.steps.deviations(x), self.taps)

    def __call__(self, x: Tensor) -> Tensor:
        """`errors`, in units of the residual's noise."""
        return self.errors(x) * self.gain
