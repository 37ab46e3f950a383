"""Fits of one series to blocks of features, which take turns with fits of the noise that they leave."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.features.covariates.basis import Block
from symtime_hf.models.features.covariates.filters import mean_by_phase
from symtime_hf.models.features.covariates.regression import Posterior, regress
from symtime_hf.models.features.covariates.steps import Steps
from symtime_hf.models.features.covariates.whitening import Whitening
from symtime_hf.models.features.scaling import masked_mean

_START = 0.08  # of the variance of a new block's weights
_RECENT = 8


@dataclass(frozen=True)
class Fit:
    features: Tensor  # (rows, features, past + horizon)
    posterior: Posterior
    parts: list[Tensor]  # the effects of the lines and then of each block, (rows, groups, past + horizon)

    @property
    def total(self) -> Tensor:
        return self.posterior.weights.mT @ self.features

    def doubt(self, steps: Steps) -> Tensor:
        """(rows, horizon): the variance of the total. The network carries on any error in its season or level."""
        past, start = steps.past, max(0, steps.past - _RECENT)
        usual = mean_by_phase(self.features[..., :past], steps.seen, steps.phase, slice(start, None))
        recent, coming = (self.features[..., start:] - usual).tensor_split([past - start], 2)
        return self.posterior.variance(coming - masked_mean(recent, steps.seen[..., start:]))


@dataclass(frozen=True)
class Problem:
    """`target` (rows, 1, past), as straight lines in `x` (rows, columns, past + horizon) and whatever else is offered.

    Attributes:
        prior: (rows, columns, 2), a mean and a variance for each slope, or NaN to learn its relevance.
    """

    target: Tensor
    x: Tensor
    steps: Steps
    prior: Tensor

    def whitening(self, fit: Fit | None = None) -> Whitening:
        """Of what `fit` leaves, or else the prior."""
        effect = self.prior[:, None, :, 0].nan_to_num() @ self.x if fit is None else fit.total
        return Whitening(self.steps, self.target - effect[..., : self.steps.past])

    def fit(self, blocks: list[Block], whiten: Whitening, earlier: Fit | None = None) -> Fit:
        """An `earlier` fit, of the first of these blocks, passes on the relevances that it learnt."""
        columns, groups = self.x.shape[1], [self.x[:, :, None], *(block.features for block in blocks)]
        features = torch.cat([group.flatten(1, 2) for group in groups], 1)
        sizes = [group.shape[2] for group in groups for _ in range(group.shape[1])]
        line_odds = torch.full_like(self.x[..., 0], 1 + 1.3 * math.log(columns))
        odds = torch.cat([line_odds, *(block.odds for block in blocks)], 1)
        # Real effects are spread over many features, so a likely block starts inside the fit, and may drop out.
        fresh = _START * (-odds).sigmoid().square() * odds.new_tensor(sizes).rsqrt()
        learnt = self.prior[..., 1].nan_to_num() if earlier is None else earlier.posterior.variances
        variances = torch.cat([learnt, fresh[:, learnt.shape[1] :]], 1)
        held = F.pad(self.prior[..., 1].isfinite(), (0, len(sizes) - columns))
        means = F.pad(self.prior[..., :1].nan_to_num(), (0, 0, 0, features.shape[1] - columns))

        whitened = whiten(features)
        posterior = regress(whitened, whiten(self.target) - means.mT @ whitened, sizes, odds, variances, held)
        posterior = replace(posterior, weights=posterior.weights + means)
        weights = posterior.weights.split([group.shape[1] * group.shape[2] for group in groups], 1)
        parts = [(x * w.unflatten(1, x.shape[1:3])).sum(2) for x, w in zip(groups, weights, strict=True)]
        return Fit(features, posterior, parts)
