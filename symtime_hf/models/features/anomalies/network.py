"""The evidence that the pre-trained network gives: its forecasts' misses, and how unusual its states are."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.configuration import QUANTILE_LEVELS
from symtime_hf.models.features.anomalies.distances import Neighbours, spread_evenly
from symtime_hf.models.features.anomalies.views import SURPRISE_SPANS
from symtime_hf.models.features.scaling import trailing_mean

BAND = [QUANTILE_LEVELS.index(level) for level in (0.05, 0.5, 0.95)]
MOST_STATES = 1024
_APART = 4  # patches; closer states have read much the same


@dataclass
class Reading:
    """What the network makes of (rows, time). Both tensors have NaN where it makes nothing."""

    quantiles: Tensor  # (rows, time, levels) expected at each step
    states: Tensor  # (rows, patches, hidden); the last patch ends with the series
    patch_length: int


def surprise(values: Tensor, reading: Reading) -> Tensor:
    """(rows, spans, time): how far `values` lie from their forecasts, over the 90% interval's reach on that side."""
    low, median, high = (reading.quantiles[..., level] for level in BAND)
    misses = (values - median).abs() / (torch.where(values > median, high - median, median - low) + 0.03)
    squares = misses.clamp_max(1e3).square()
    return torch.stack([trailing_mean(squares, span, span // 2) for span in SURPRISE_SPANS], 1).clamp_min(0).sqrt()


class States:
    """The encoder's states along a reference."""

    def __init__(self, reading: Reading) -> None:
        states = reading.states.detach().float()
        valid, count = ~states[..., 0].isnan(), states.shape[1]
        patches = spread_evenly((valid.long().cumsum(1) == 0).sum(1, keepdim=True), count, MOST_STATES)
        rows, index = torch.arange(states.shape[0], device=states.device)[:, None, None], patches.clamp_max(count - 1)
        self.neighbours = Neighbours(states.nan_to_num()[rows, index], valid[rows, index], patches)

    def distances(self, reading: Reading, own: bool) -> Tensor:
        """(rows, 1, time): from the nearest of them, at the last step of each patch."""
        states = reading.states.float()
        patches = torch.arange(states.shape[1], device=states.device)[None]
        apart = patches.new_full((1, 1), _APART) if own else None
        nearest = self.neighbours.distances(states.nan_to_num(), patches, apart)[:, :1]
        nearest = nearest.masked_fill(states[:, None, :, 0].isnan(), torch.nan)
        steps = F.pad(nearest[..., None], (reading.patch_length - 1, 0), value=torch.nan).flatten(2)
        return steps[..., -reading.quantiles.shape[1] :]
