"""A series' level and scale as they stood at the end of each patch."""

import torch
from torch import Tensor

from symtime_hf.models.features.scaling import TINY, Rows, differences, masked_mean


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
        self.within = torch.arange(patch_length, device=rows.values.device)
        self.ends = torch.arange(patch_length, self.filled.shape[1] + 1, patch_length).to(self.within)[:, None]
        self.age = (self.ends - rows.start[:, None]).clamp_min(0)
        self.values, self.changes = self.patches(self.filled), self.patches(differences(self.filled))
        self.seen = self.patches(rows.observed).double()
        self.count = self.seen.sum(-1, keepdim=True)
        self._behind = ((self.ends[-1] - self.ends) // patch_length).double()
        self._memories: dict[float, tuple[Tensor, Tensor]] = {}

        self.anchor = torch.where(self.count > 0, masked_mean(self.values, self.seen), self.values[..., -1:])
        self.local = self.recent(self.values, 0.85)
        distance = (self.values - self.local).abs()
        self.scale = 0.9 * self.recent(distance, 0.93) + 0.1 * self.recent(distance, 1.0) + TINY
        self.step = self.recent(self.changes.abs(), 0.8) + 0.02 * self.scale

    def patches(self, x: Tensor) -> Tensor:
        return x.unflatten(1, (-1, len(self.within)))

    def recent(self, x: Tensor, keep: float) -> Tensor:
        """The mean of the observed steps so far, each patch weighing `keep` times the next."""
        if keep not in self._memories:
            fading = keep**self._behind
            weight = (self.count * fading).cumsum(1)
            self._memories[keep] = fading, torch.where(weight > 0, weight, 1.0)
        fading, weight = self._memories[keep]
        return ((x * self.seen).sum(-1, keepdim=True) * fading).cumsum(1) / weight

    def slope(self, keep: float) -> Tensor:
        """Of a line fitted with the weights of `recent`."""
        time = (self.age - len(self.within) + self.within).double()
        centre = self.recent(time, keep)
        covariance = self.recent(time * self.values, keep) - centre * self.recent(self.values, keep)
        return covariance / (self.recent(time**2, keep) - centre**2 + 0.1)

    def lowest(self) -> Tensor:
        """The lowest value so far. ONNX has no cumulative minimum, so the reach doubles in turns."""
        lowest, reach = self.values.amin(-1, keepdim=True), 1
        while reach < len(self.ends):
            lowest = torch.cat([lowest[:, :reach], torch.minimum(lowest[:, reach:], lowest[:, :-reach])], 1)
            reach *= 2
        return lowest
