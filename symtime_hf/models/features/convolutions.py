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
_CACHED_STEPS = 2**12  # their responses fit in a processor's cache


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
        whole = torch.compiler.is_exporting() or not windows.is_cpu
        parts = [windows] if whole else windows.split(max(1, _CACHED_STEPS // windows.shape[2]))
        return [torch.cat(blocks) for blocks in zip(*map(self._pool, parts), strict=True)]

    def _pool(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        length = windows.shape[2]
        time = (torch.arange(length, device=windows.device) + 0.5) / length
        cosines = (torch.pi * torch.arange(3, device=windows.device)[:, None] * time).cos() / length
        passes, wins = [], []
        for dilation, weight, thresholds in zip(self.dilations, self.weight.float(), self.thresholds, strict=True):
            padded = F.pad(windows.transpose(0, 1), (dilation * (TAPS // 2),) * 2)
            taps = torch.stack([padded[..., tap * dilation : tap * dilation + length] for tap in range(TAPS)], 1)
            response = (weight.flatten(1) @ taps.flatten(0, 1).flatten(1)).view(KERNELS, -1, length)
            passes += [(response - threshold[:, None, None]).clamp_(-0.5, 0.5).sum(-1) for threshold in thresholds]
            rivals = response.unflatten(0, (RIVALS, -1))
            for lead in (rivals - (rivals.amax(0) - 1), (rivals.amin(0) + 1) - rivals):
                wins.append(F.linear(lead.relu_(), cosines).flatten(0, 1))
        won = torch.cat(wins).transpose(0, 1)
        return torch.cat([torch.cat(passes).T / length, (won[..., 0] + 1e-3).sqrt()], 1), won[..., 1:].flatten(1)
