"""Ridge regression on classes, with every setting chosen by leave-one-out. It is solved on the CPU."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

PENALTIES = torch.logspace(-3, 1, 9).tolist()  # for features whose variances add up to 1
_CHUNK = 1024  # rows in float64 at a time


@dataclass
class Solution:
    coefficients: Tensor  # (directions, classes)
    held_out: Tensor  # (series, classes): each series' scores from a fit to the others
    error: float  # their mean squared error


def _solve(projections: Tensor, variances: Tensor, targets: Tensor) -> Solution:
    """`projections` (series, directions) are centred and orthogonal, with `variances` as their sums of squares."""
    centred = targets.double() - targets.double().mean(0)
    parts = list(zip(projections.split(_CHUNK), centred.split(_CHUNK), strict=True))
    moments = torch.stack([x.double().T @ y for x, y in parts]).sum(0)

    def at(penalty: float) -> Solution:
        inverse = 1 / (variances + penalty)
        coefficients, misses = inverse[:, None] * moments, []
        for x, y in parts:
            leverage = x.double().square() @ inverse + 1 / len(targets)
            misses.append((y - x.double() @ coefficients) / (1 - leverage).clamp_min(1e-9)[:, None])
        return Solution(coefficients, targets - torch.cat(misses), torch.cat(misses).square().mean().item())

    return min(map(at, PENALTIES), key=lambda solution: solution.error)


def _principal(features: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvalues and eigenvectors of the centred Gram matrix, without those that are only rounding."""
    gram = (features @ features.T).double()
    values, vectors = torch.linalg.eigh(gram - gram.mean(0) - gram.mean(1, keepdim=True) + gram.mean())
    kept = values > 1e-6 * values[-1].clamp_min(1e-3)
    return values[kept], vectors[:, kept]


def leave_one_out(features: Tensor, targets: Tensor) -> Solution:
    """The best fit from `features` (series, features) to one-hot `targets`."""
    values, vectors = _principal(features)
    return _solve(vectors * values.sqrt(), values, targets)


def fit_ridge(basis: Tensor, others: Iterable[Tensor], targets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The weight and bias of a linear layer from features to scores, and the series' held-out scores.

    Args:
        basis: (series, features), centred. The weight lies in their span, so the fit is exact without `others`.
        others: batches of the features of any further series. Only their projections on that span are kept.
        targets: one-hot, for `basis` and then for `others`.
    """
    values, vectors = _principal(basis)
    projections, onto = vectors * values.sqrt(), vectors / values.sqrt()
    mean = torch.zeros_like(values)
    if len(targets) > len(basis):
        known, projections = projections, torch.empty(len(targets), len(values))
        projections[: len(basis)], done, onto32 = known, len(basis), onto.float()
        for batch in others:
            projections[done : done + len(batch)] = batch @ basis.T @ onto32
            done += len(batch)
        mean = projections.mean(0)
        parts = projections.sub_(mean).split(_CHUNK)
        values, turn = torch.linalg.eigh(sum((part.T @ part).double() for part in parts))
        for part in parts:
            part.copy_(part @ turn.float())
        onto, mean = onto @ turn, mean.double() @ turn
    solution = _solve(projections, values, targets)
    bias = targets.mean(0) - mean @ solution.coefficients
    return (onto @ solution.coefficients).T.float() @ basis, bias.float(), solution.held_out


def sharpness(scores: Tensor, targets: Tensor) -> float:
    """The factor that makes held-out scores the likeliest logits. Some doubt keeps it finite when all are right."""
    doubt = 1 / (len(targets) + 2)
    smoothed = targets * (1 - doubt) + doubt / targets.shape[1]
    factors = torch.logspace(-1, 1.7, 55).tolist()
    return max(factors, key=lambda factor: (smoothed * (factor * scores).log_softmax(1)).sum().item())
