"""The head that turns hidden states into quantiles, for forecasts and for gaps."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from symtime_hf.models.configuration import MEDIAN, SymTimeConfig
from symtime_hf.models.constants import constant
from symtime_hf.models.devices import without_autocast
from symtime_hf.models.features.hints import Hints
from symtime_hf.models.features.profiles import NUM_PROFILES
from symtime_hf.models.features.scaling import squash
from symtime_hf.models.layers.quantiles import NORMAL_SCORES

NUM_CURVES = 3
_NORMAL_GAPS = tuple((above - below,) for below, above in pairwise(NORMAL_SCORES))


class QuantileHead(nn.Module):
    """Weighs the hints, corrects their blend freely, and puts quantiles around it that cannot cross.

    Blending makes the output as precise as the input, which a 16-bit network could not be alone, and spares
    the network from learning to copy.
    """

    def __init__(self, config: SymTimeConfig, num_levels: int, num_trends: int) -> None:
        super().__init__()
        self.num_options = [num_levels, num_trends]
        # Gates that vary along the curves: levels, trends, spread. Then gaps between quantiles, profiles and steps.
        self.num_gates = [num_levels, num_trends, 1]
        self.widths = [
            sum(self.num_gates) * NUM_CURVES,
            len(_NORMAL_GAPS) * (NUM_CURVES + 2),
            NUM_PROFILES,
            NUM_PROFILES,
            config.patch_length,
            config.patch_length,
            1,
        ]
        self.output = nn.Linear(config.hidden_size, sum(self.widths))

    def forward(self, hidden: Tensor, hints: Hints) -> Tensor:
        """(..., hidden) to (..., steps, quantile levels) float32, in the hints' units."""
        return self._blend(self.output(F.layer_norm(hidden, hidden.shape[-1:])).float(), hints)

    @without_autocast
    def _blend(self, raw: Tensor, hints: Hints) -> Tensor:
        # Small steps in the weights must not move the output by whole errors.
        gates, gaps, choice, gain, shift, widen, firm = (raw * 0.25).split(self.widths, -1)
        level_gate, trend_gate, spread = (gates.unflatten(-1, (-1, NUM_CURVES)) @ hints.curves).split(
            self.num_gates, -2
        )
        choice = (3 * choice).softmax(-1)[..., None]
        levels, trends = (choice[..., None] * hints.options).sum(-3).split(self.num_options, -2)
        season = ((choice + 0.2 * gain[..., None]) * hints.shapes).sum(-2, keepdim=True)
        level = ((3 * level_gate).softmax(-2) * levels).sum(-2, keepdim=True)
        trend = (0.5 * trend_gate * trends * hints.reach).sum(-2, keepdim=True)
        unit = hints.unit[..., None] * (2 * spread + widen[..., None, :]).clamp(-8, 8).exp()
        median = season + level + trend + unit * shift[..., None, :]

        scatter = (choice * hints.scatter).sum(-2, keepdim=True) / hints.unit[..., None]
        curves = torch.cat([hints.curves.expand(*season.shape[:-2], -1, -1), squash(season), scatter.log1p()], -2)
        gaps = (gaps.unflatten(-1, (-1, NUM_CURVES + 2)) @ curves).clamp(-8, 8).exp()
        rungs = F.pad((gaps * constant(_NORMAL_GAPS, gaps)).cumsum(-2), (0, 0, 1, 0))
        quantiles = median + unit * (rungs - rungs[..., MEDIAN : MEDIAN + 1, :])
        # Counts, rain and sunshine rest on a floor. Where it is judged firm, what falls below is put on it.
        below = F.relu(hints.floor[..., None] - quantiles)
        # Written so that each step keeps the quantiles' order, rounding included.
        lifted = torch.maximum(quantiles, hints.floor[..., None])
        return (lifted - (2 - 6 * firm[..., None]).sigmoid() * below).transpose(-1, -2)


class HorizonMixer(nn.Module):
    """Makes a patch's hidden state specific to one future patch, so that one pass reaches any horizon."""

    def __init__(self, config: SymTimeConfig, num_features: int) -> None:
        super().__init__()
        width = config.hidden_size
        self.state = nn.Linear(width, width)
        self.future = nn.Linear(num_features, 2 * width)
        self.up = nn.Linear(width, width)
        self.down = nn.Linear(width, width)

    def forward(self, hidden: Tensor, features: Tensor) -> Tensor:
        """(rows, patches, hidden) and (rows, patches, offsets, features) to (rows, patches, offsets, hidden)."""
        gain, shift = self.future(features.to(hidden.dtype)).chunk(2, -1)
        mixed = hidden[:, :, None] + torch.addcmul(shift, gain, self.state(hidden)[:, :, None])
        return mixed + self.down(F.gelu(self.up(mixed)))
