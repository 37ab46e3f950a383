"""From the detection head's logits to scores, of which those above 1 are flagged by default.

Synthetic faults teach the head to prefer sharp evidence more than real faults bear out. So the plain distance from the
reference has a say of its own, in shares that were chosen on real labelled series.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.features.scaling import moving_sum

MOST_DISTANCE, USUAL_DISTANCE = 3.0, 2.7  # the most that adds to a logit, and that which leaves a score as it is
BAR, STREAMING_BAR = 2.2, 1.8
MOST_RAISED = 2.0  # a series' strongest logit raises its bar, so that lesser peaks do not bury an incident in alarms
NEARBY, NEARBY_SPANS = 0.5, (128, 64)  # the most that a step scores for lying near an incident, and how near


def any_channel(logits: Tensor) -> Tensor:
    """(batch, channels, time) to the logit (batch, 1, time) of a fault in any of them."""
    return logits.logsumexp(1, keepdim=True) - math.log(logits.shape[1]) / 2


def scores_of(logits: Tensor, distance: Tensor, started: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Scores (batch, time) and (batch, time, channels), from logits and plain distances (batch, channels, time).

    With `started` (batch, 1, time), these are whole series. Without it each step is scored alone, as in a stream.
    """
    logits = torch.cat([any_channel(logits), logits], 1)
    distance = torch.cat([(distance.exp().mean(1, keepdim=True)).log(), distance], 1).detach()
    logits = logits + distance.clamp_max(MOST_DISTANCE) - (STREAMING_BAR if started is None else BAR)
    if started is not None:
        logits = logits.masked_fill(~started, -torch.inf)
        logits = logits - (logits[:, :1].detach().amax(2, keepdim=True) / 2 - 0.75).clamp(0.0, MOST_RAISED)
    odds = F.softplus(logits) / math.log(2)
    scores = odds**1.5 * (distance - USUAL_DISTANCE).clamp_max(1.3).exp()
    if started is not None:
        nearby, present = odds.double(), started.double()
        for span in NEARBY_SPANS:
            nearby = (
                moving_sum(nearby, span, span).clamp_min(0) / moving_sum(present, span, span).clamp_min(1) * present
            )
        nearby = (nearby + 0.01 * present).to(scores.dtype) * (1.5 * distance).exp()
        scores = scores + NEARBY * nearby / (1 + nearby)
    return scores[:, 0], scores[:, 1:].mT
