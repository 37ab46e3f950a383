"""Bayesian linear regression that learns a prior variance for each group of features, so that useless ones stay out.

Groups start outside the fit. An update lets in those that raise the evidence by more than chance would (Tipping and
Faul, 2003), and shrinks those that others have made redundant (MacKay, 1992).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.features.linalg import invert

_JITTER = 1e-4  # of each feature's own energy; it keeps near copies apart, whatever the rounding
_OUTSIDE = 1e-3  # the share of its least-squares weight that a group outside the fit keeps
_UNSEEN = 0.05  # the variance of a weight that the data says nothing of, if it has an effect at all
_GROWTH = 10  # the most that an update raises the variance of a group that is surely in


@dataclass(frozen=True)
class Posterior:
    weights: Tensor  # (rows, features, 1)
    covariance: Tensor  # (rows, features, features)
    variances: Tensor  # (rows, groups), the prior that was learnt

    def variance(self, features: Tensor) -> Tensor:
        """(rows, time): the variance of the fit at `features` (rows, features, time)."""
        return (self.covariance @ features * features).sum(1).clamp_min(0)


def regress(
    features: Tensor, target: Tensor, sizes: Sequence[int], odds: Tensor, variances: Tensor, held: Tensor
) -> Posterior:
    """Fit `target` (rows, 1, time), whose noise is white with unit variance, to `features` (rows, features, time).

    Args:
        sizes: the number of features in each group, in order.
        odds: (rows, groups), the log odds against a group's having an effect.
        variances: like `odds`, the prior variance of a group's weights before the update; 0 is outside.
        held: like `odds`; true where a variance is known, and stays.
    """
    gram, moments, variances = (x.double() for x in (features @ features.mT, features @ target.mT, variances))
    identity = torch.eye(gram.shape[1], dtype=gram.dtype, device=gram.device)
    gram = gram * (1 + _JITTER * identity)
    owners = torch.tensor([group for group, size in enumerate(sizes) for _ in range(size)], device=gram.device)
    members = F.one_hot(owners, len(sizes)).to(gram.dtype)
    together = members @ members.T
    least = 1 / ((gram * identity).sum(2) @ members / _OUTSIDE + members.sum(0) * (1 + odds.exp()) / _UNSEEN)

    def solve(variances: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """In units of the prior's spread, which comes last: the weights and their covariance."""
        spread = variances[:, owners, None].sqrt()
        inverse = invert(gram * spread * spread.mT + identity)
        return inverse @ (spread * moments), inverse, spread

    variances = torch.maximum(variances, least)
    weights, inverse, _ = solve(variances)
    learnt = (identity - inverse) * together  # how far the data, and not the prior, has set each group
    count, squares = ((x.sum(2) @ members).clamp_min(1e-12) for x in (learnt * identity, learnt.square()))
    share = (squares / count).clamp(1e-6, 1 - 1e-4)
    ratio = weights[..., 0].square() @ members / count.clamp_min(1e-6)
    # Left out of the fit, a group would explain `strength` times what chance does, in `count / share` directions.
    strength = (ratio / (1 - share)).clamp_min(1)
    chance = (count / share * (strength - 1 - strength.log()) / 2 - odds).sigmoid()
    kept = chance * (1 - 1 / strength)  # the share of its least-squares weights that it should keep
    wanted = kept / (1 - kept).clamp_min(1e-6) * (1 - share) / share
    updated = variances * torch.maximum(wanted, torch.minimum(ratio, 1 + _GROWTH * chance.square()))
    variances = torch.where(held, variances, torch.maximum(updated, least))
    weights, inverse, spread = solve(variances)
    return Posterior((weights * spread).float(), (inverse * spread * spread.mT).float(), variances.float())
