"""A series' level and scale as they stood at the end of each patch."""

import torch
from torch import Tensor

from symtime_hf.models.constants import remembered
from symtime_hf.models.features.scaling import TINY, Rows, differences, masked_mean

MEMORIES = (0.6, 0.97, 0.8, 0.85, 0.93, 0.95, 1.0)
"""What a patch may weigh, as a share of the next. The slopes have the first two."""


@remembered
def _grid(length: int, patch_length: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """The steps of a patch, each patch's end (patches, 1), and its weight (patches, memories)."""
    ends = torch.arange(patch_length, length + 1, patch_length, device=device)[:, None]
    behind = ((length - ends) // patch_length).double()
    return torch.arange(patch_length, device=device), ends, behind.new_tensor(MEMORIES) ** behind


class Levels:
    """Running statistics of `rows`, each from the steps up to a patch's end. All are (rows, patches, steps or 1).

    Attributes:
        anchor: The patch's own mean.
        local: The mean of the last few patches.
        scale: The usual distance from `local`.
        step: The usual change from one step to the next.
        age: Steps since the first observed value.
    """

    def __init__(self, rows: Rows, patch_length: int) -> None:
        self.filled = rows.values.gather(1, rows.before)  # (rows, time): a gap repeats the value before it
        self.within, self.ends, self._fading = _grid(self.filled.shape[1], patch_length, self.filled.device)
        self.age = (self.ends - rows.start[:, None]).clamp_min(0)
        self.values, self.changes = self.patches(self.filled), self.patches(differences(self.filled))
        self.seen = self.patches(rows.observed).double()
        self.count = self.seen.sum(-1, keepdim=True)
        weight = (self.count * self._fading).cumsum(1)
        self._weight = torch.where(weight > 0, weight, 1.0)

        self.anchor = torch.where(self.count > 0, masked_mean(self.values, self.seen), self.values[..., -1:])
        self.local = self.recent(self.values, 0.85)
        distance = (self.values - self.local).abs()
        self.scale = 0.9 * self.recent(distance, 0.93) + 0.1 * self.recent(distance, 1.0) + TINY
        self.step = self.recent(self.changes.abs(), 0.8) + 0.02 * self.scale

    def patches(self, x: Tensor) -> Tensor:
        return x.reshape(x.shape[0], -1, self.within.shape[0])

    def recent(self, x: Tensor, keep: float) -> Tensor:
        """The mean of the observed steps so far, each patch weighing `keep` times the next."""
        fading, weight = (each.narrow(-1, MEMORIES.index(keep), 1) for each in (self._fading, self._weight))
        return ((x * self.seen).sum(-1, keepdim=True) * fading).cumsum(1) / weight

    def slopes(self) -> Tensor:
        """(rows, patches, 2): of lines fitted with the weights of `recent`, with a short memory and a long one."""
        time = (self.age + (self.within - len(self.within))).double()
        sums = (torch.stack([time, self.values, time * self.values, time * time]) * self.seen).sum(-1, keepdim=True)
        centre, level, product, square = (sums * self._fading[:, :2]).cumsum(2) / self._weight[..., :2]
        return (product - centre * level) / (square - centre * centre + 0.1)

    def lowest(self) -> Tensor:
        """The lowest value so far. ONNX has no cumulative minimum, so the reach doubles in turns."""
        lowest, reach = self.values.amin(-1, keepdim=True), 1
        while reach < len(self.ends):
            lowest = torch.cat([lowest[:, :reach], torch.minimum(lowest[:, reach:], lowest[:, :-reach])], 1)
            reach *= 2
        return lowest
