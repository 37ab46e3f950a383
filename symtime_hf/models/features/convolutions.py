"""Random dilated convolutions, after Dempster et al.'s MiniRocket and HYDRA and Tan et al.'s MultiRocket.

They give the classifier what patches cannot: shapes wherever they lie, and across channels.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

KERNELS, TAPS, THRESHOLDS = 64, 9, 4  # for each dilation
RIVALS = 8  # kernels that compete at each step
MOST_CHANNELS = 9  # in one kernel
GAIN = 30  # a typical response. Comparisons are ramps of width 1, so that rounding cannot flip a tie.
_CPU_STEPS, _GPU_STEPS = 2**12, 2**18  # at a time; the former's responses fit in a processor's cache


class RandomKernels(nn.Module):
    """Kernels at `count` dilations, the widest of which spans a window of `length` steps."""

    weight: Tensor
    thresholds: Tensor

    def __init__(self, channels: int, length: int, count: int) -> None:
        super().__init__()
        self.dilations = np.geomspace(1, max(1, (length - 1) / (TAPS - 1)), count).round().astype(int).tolist()
        self.register_buffer("weight", torch.zeros(count, KERNELS, channels, TAPS))
        self.register_buffer("thresholds", torch.zeros(count, THRESHOLDS, KERNELS))
        self.widths = [count * KERNELS * each for each in (THRESHOLDS + 2, 4)]

    def fit(self, windows: Tensor, generator: torch.Generator) -> None:
        """Draw the kernels, and take their thresholds from their responses to `windows` (n, channels, time)."""
        count, channels, length = windows.shape

        def uniform(*shape: int) -> Tensor:
            return torch.rand(shape, generator=generator)

        for bank, dilation in enumerate(self.dilations):
            taps = torch.randn(KERNELS, 1, TAPS, generator=generator)
            sizes = ((min(channels, MOST_CHANNELS) + 1) ** uniform(KERNELS, 1, 1)).floor()
            mix = (uniform(KERNELS, channels, 1) - 0.5).sign() * (uniform(KERNELS, channels, 1).argsort(1) < sizes)
            weight = (taps - taps.mean(-1, keepdim=True)) * mix
            # Each kernel's thresholds are its response to one window, at a few random steps.
            examples = windows[(uniform(KERNELS) * count).long()].flatten(0, 1).cpu()
            response = F.conv1d(examples, weight, padding="same", dilation=dilation, groups=KERNELS)
            gain = GAIN / response.abs().mean(1).median().clamp_min(1e-3)
            self.weight[bank] = gain * weight
            self.thresholds[bank] = gain * response.gather(1, (uniform(KERNELS, THRESHOLDS) * length).long()).T

    def forward(self, windows: Tensor) -> list[Tensor]:
        """Two blocks of (n, features): what each kernel finds, and when.

        What: how often it passes each threshold, and how often it is the highest and the lowest of its rivals.
        When: the first two cosine coefficients of those wins over time.
        """
        if torch.compiler.is_exporting():  # an exported loop is unrolled, and slow to trace
            pooled = self._pool(windows, slice(None))
        else:
            parts = windows.split(max(1, (_CPU_STEPS if windows.is_cpu else _GPU_STEPS) // windows.shape[2]))
            banks = [slice(bank, bank + 1) for bank in range(len(self.dilations))]
            pooled = torch.cat([torch.cat([self._pool(part, bank) for bank in banks], 1) for part in parts])
        passes, wins, timing = pooled.split([THRESHOLDS, 2, 4], -1)
        return [torch.cat([passes, (wins + 1e-3).sqrt()], -1).flatten(1), timing.flatten(1)]

    def _pool(self, windows: Tensor, banks: slice) -> Tensor:
        """(n, dilations, kernels, features). Time stays the innermost axis, along which processors vectorise."""
        length, dilations = windows.shape[2], self.dilations[banks]
        time, taps = (torch.arange(count, device=windows.device) for count in (length, TAPS))
        cosines = (torch.pi * taps[:3, None] * (time + 0.5) / length).cos() / length
        margin = max(dilations) * (TAPS // 2)
        steps = margin + time + time.new_tensor(dilations)[:, None, None] * (taps[:, None] - TAPS // 2)
        inputs = F.pad(windows, (margin, margin))[..., steps].transpose(1, 2).flatten(2, 3)
        response = self.weight[banks].float().flatten(2) @ inputs  # (n, dilations, kernels, time)
        thresholds = self.thresholds[banks, ..., None].unbind(1)
        passes = [(response - threshold).clamp_(-0.5, 0.5).sum(-1, keepdim=True) / length for threshold in thresholds]
        rivals = response.unflatten(2, (RIVALS, -1))
        highest = F.linear((rivals - (rivals.amax(2, keepdim=True) - 1)).relu_(), cosines)
        lowest = F.linear(((rivals.amin(2, keepdim=True) + 1) - rivals).relu_(), cosines)
        return torch.cat([*passes, torch.stack([highest, lowest], -1).flatten(-2).flatten(2, 3)], -1)
