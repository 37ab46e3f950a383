"""The pre-training losses. Each returns a `Total`, so that batches and processes can be averaged exactly."""

from dataclasses import dataclass

import torch
from torch import Tensor, distributed
from torch.nn import functional as F

from symtime_hf.models.configuration import QUANTILE_LEVELS
from symtime_hf.models.constants import constant
from symtime_hf.models.devices import without_autocast
from symtime_hf.models.features.hints import Hints
from symtime_hf.models.features.scaling import masked_mean
from symtime_hf.models.layers.quantiles import mean_deviation

IGNORED = -100  # the label of a symbol that is not predicted
CROP_TEMPERATURE = 0.1


@dataclass
class Total:
    """A sum of losses, and how many there were."""

    sum: Tensor
    count: Tensor

    def __add__(self, other: "Total") -> "Total":
        return Total(self.sum + other.sum, self.count + other.count)

    def mean(self, across_processes: bool = False) -> Tensor:
        """Across processes, the average of their results is the mean over their joined batch."""
        count = self.count.detach().float().clone()
        if across_processes and distributed.is_initialized():
            distributed.all_reduce(count)
            count /= distributed.get_world_size()
        return self.sum / count.clamp_min(1e-6)


def pinball(quantiles: Tensor, targets: Tensor, balanced: bool = False) -> Tensor:
    """The quantile loss of each target, averaged over the last dimension of `quantiles`: the model's levels.

    `balanced` gives every level's gradient the same variance, without which the tails are learned last.
    """
    miss, levels = targets[..., None] - quantiles, constant(QUANTILE_LEVELS, quantiles)
    loss = miss * (levels - (miss < 0).to(miss.dtype))
    return (loss * 0.3 * (levels * (1 - levels)).rsqrt() if balanced else loss).mean(-1)


def quantile_loss(quantiles: Tensor, hints: Hints, targets: Tensor) -> Total:
    """Quantile loss over the patches' known `targets` (..., steps), in units of each patch's predicted spread.

    Without that unit, the series that nothing can predict would drown out those that reward precision.
    It depends on the inputs alone, so the true quantiles still minimise the loss.
    """
    standard = (targets - hints.loc) / hints.scale
    known = standard.isfinite().float()
    spread = mean_deviation(quantiles.detach())
    loss = pinball(quantiles, standard.nan_to_num().clamp(-100, 100).float(), balanced=True)
    loss = loss / (masked_mean(spread, known) + 0.03)
    return Total((loss * known).sum(), known.sum())


def covariate_loss(quantiles: Tensor, targets: Tensor, plain: Tensor) -> Total:
    """Each row's quantile loss (rows, horizon), in units of the spread of this forecast and of a `plain` one."""
    unit = (mean_deviation(quantiles.detach()).mean(1) * mean_deviation(plain).mean(1)).sqrt()
    known = unit > 0
    loss = pinball(quantiles, targets, balanced=True) / torch.where(known, unit, torch.inf)[:, None]
    return Total(loss.clamp_max(100).mean(1).sum().float(), known.sum())


def masked_patch_loss(predicted: Tensor, targets: Tensor) -> Total:
    """Equation 2, as a mean over steps. `targets` is NaN outside the masked patches and on padding."""
    known = targets.isfinite()
    return Total(((predicted.float() - targets.nan_to_num().float()).square() * known).sum(), known.sum())


def masked_symbol_loss(logits: Tensor, labels: Tensor) -> Total:
    """Equation 3."""
    loss = F.cross_entropy(logits.flatten(0, -2).float(), labels.flatten(), ignore_index=IGNORED, reduction="sum")
    return Total(loss, (labels != IGNORED).sum())


def contrast_loss(logits: Tensor, matches: Tensor) -> Total:
    """One direction of equation 5: `logits` (queries, keys), and the index of each query's own key."""
    return Total(F.cross_entropy(logits, matches, reduction="sum"), constant((len(logits),), logits)[0])


@without_autocast
def crop_loss(features: Tensor) -> Total:
    """Each of `features` (2 * series, width) must pick out the other crop of its series, half the batch away."""
    unit, index = F.normalize(features.float()), torch.arange(len(features), device=features.device)
    logits = (unit @ unit.T / CROP_TEMPERATURE).masked_fill(index == index[:, None], -torch.inf)
    return contrast_loss(logits, index.roll(len(index) // 2))


def distillation_loss(logits: Tensor, momentum_logits: Tensor) -> Total:
    """One direction of equation 6: KL(momentum encoders || encoders)."""
    targets = momentum_logits.detach().log_softmax(-1)
    loss = F.kl_div(logits.log_softmax(-1), targets, reduction="sum", log_target=True)
    return Total(loss, constant((len(logits),), logits)[0])
