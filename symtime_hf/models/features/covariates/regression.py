"""Bayesian linear regression that learns a prior variance for each group of features, so that useless ones drop out.

This is automatic relevance determination (MacKay, 1992), with a few fixed-point updates of the evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

_JITTER = 1e-4  # of each feature's own energy; it keeps near copies solvable in float32
_HYPERPRIOR = 0.05  # the degrees of freedom that the starting variances count for


@dataclass(frozen=True)
class Posterior:
    weights: Tensor  # (rows, features, 1)
    covariance: Tensor  # (rows, features, features)
    variances: Tensor  # (rows, groups), the prior that was learnt

    def variance(self, features: Tensor) -> Tensor:
        """(rows, time): the variance of the fit at `features` (rows, features, time)."""
        return (self.covariance @ features * features).sum(1).clamp_min(0)


def regress(
    features: Tensor, target: Tensor, sizes: Sequence[int], variances: Tensor, updates: int, held: Tensor | None = None
) -> Posterior:
    """Fit `target` (rows, 1, time), whose noise is white with unit variance, to `features` (rows, features, time).

    Args:
        sizes: the number of features in each group, in order.
        variances: (rows, groups), the prior variance of a group's weights before the updates.
        held: like `variances`; true where one is known, and stays.
    """
    gram, moments = features @ features.mT, features @ target.mT
    identity = torch.eye(gram.shape[1], dtype=gram.dtype, device=gram.device)
    gram = gram * (1 + _JITTER * identity)
    groups = torch.tensor([group for group, size in enumerate(sizes) for _ in range(size)], device=gram.device)
    members = F.one_hot(groups, len(sizes)).to(gram.dtype)
    # A group has to explain this many times what chance would, and a small one does that more often by luck.
    hurdle = 1 + 0.7 * members.sum(0).rsqrt()
    start = variances
    for update in range(updates + 1):
        spread = variances[:, groups, None].sqrt()
        inverse = torch.linalg.inv_ex(gram * spread * spread.mT + identity).inverse
        weights = spread * (inverse @ (spread * moments))
        if update < updates:
            determined = (1 - (inverse * identity).sum(2)).clamp_min(0) @ members
            energy = weights[..., 0].square() @ members
            learnt = (energy + 0.1 * _HYPERPRIOR * start) / (hurdle * determined + _HYPERPRIOR)
            variances = learnt if held is None else torch.where(held, start, learnt)
    return Posterior(weights, inverse * spread * spread.mT, variances)
