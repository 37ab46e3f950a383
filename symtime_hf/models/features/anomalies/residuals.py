"""What two linear models of a reference leave unexplained: a channel's own past, and the other channels."""

import torch
from torch import Tensor

from symtime_hf.models.features.linalg import invert, solve
from symtime_hf.models.features.scaling import masked_mean

LAGS = 12
FITTED_STEPS = 8192  # the latest of a reference
STEPS_A_CHANNEL = 12  # of the reference; with fewer, no relation can be told from chance
MOST_UNEXPLAINED = 0.4  # of a channel's variance, for it to count as following the others
_RIDGE = 2.0  # as many steps' worth of doubt


class Autoregression:
    """Predicts each step of `values` (rows, time) from the last ones, as offsets from their mean."""

    def __init__(self, values: Tensor, observed: Tensor) -> None:
        past, now = self._lagged(values[:, -FITTED_STEPS:])
        weight = observed[:, -FITTED_STEPS:].double()
        # A step with an outlier among its lags must not set the fit.
        size = torch.maximum(past.abs().amax(-1), now.abs())
        weight = weight / (size / (2 * masked_mean(size.sqrt(), weight).square() + 1e-9)).clamp_min(1).square()
        gram = (past * weight[..., None]).mT @ past
        ridge = _RIDGE * masked_mean(past.square().mean(-1), weight)[..., None] + 1e-9
        self.weights = solve(gram + ridge * torch.eye(LAGS).to(gram), ((now * weight)[:, None] @ past)[:, 0])

    @staticmethod
    def _lagged(values: Tensor) -> tuple[Tensor, Tensor]:
        past = torch.cat([values[:, :1].expand(-1, LAGS), values[:, :-1]], 1).unfold(1, LAGS, 1)
        level = past.mean(-1)
        return past - level[..., None], values - level

    def misses(self, values: Tensor) -> Tensor:
        """The same weights serve a series that is read backwards."""
        past, now = self._lagged(values)
        return (now - (past @ self.weights[..., None])[..., 0]).abs()


class Relations:
    """Predicts each channel of `values` (batch, channels, time) from the others, where that holds in both halves."""

    def __init__(self, values: Tensor, observed: Tensor) -> None:
        values, observed = values[..., -FITTED_STEPS:], observed[..., -FITTED_STEPS:]
        rank = observed.any(1, keepdim=True).long().cumsum(2)
        self.centre = masked_mean(values, observed.double())
        values = (values - self.centre) * observed
        later = 2 * rank > rank[..., -1:]
        halves = [values * ~later, values * later]
        self.follows = rank[..., -1:] >= STEPS_A_CHANNEL * max(values.shape[1], 5)
        for own, other in (halves, halves[::-1]):
            left = (_to_residuals(other) @ own).abs().sum(2, keepdim=True)
            self.follows = self.follows & (left.square() < MOST_UNEXPLAINED * own.abs().sum(2, keepdim=True).square())
        self.weights = _to_residuals(values)

    def misses(self, values: Tensor, observed: Tensor) -> Tensor:
        """NaN for a channel that follows no other, and while one that it follows is missing."""
        known = self.follows & (self.weights.abs() @ (~observed).double() < 0.2)
        return torch.where(known, (self.weights @ ((values - self.centre) * observed)).abs(), torch.nan)


def _to_residuals(values: Tensor) -> Tensor:
    """The matrix (batch, channels, channels) that takes the channels at one step to each one's residual."""
    values = values / (values.abs().amax(1, keepdim=True) / 4).clamp_min(1)  # outliers must not set the fit
    gram, eye = values @ values.mT, torch.eye(values.shape[1]).to(values)
    gram = gram + eye * (0.003 * gram + 1e-3)
    precision = invert(gram)
    return precision / (precision * eye).sum(2, keepdim=True)
