"""Random dilated convolutions, after Dempster et al.'s ROCKET and HYDRA.

They give the classifier what patches cannot: shapes wherever they lie, and across channels.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

KERNELS, TAPS, DILATIONS, THRESHOLDS = 96, 9, 12, 4
MOST_CHANNELS = 9  # in one kernel
RIVALS = 8  # kernels that compete at each step
_BLOCK_STEPS = 2**12


class RandomKernels:
    """Kernels, and thresholds taken from their responses to the training `cases` (cases, channels, time)."""

    def __init__(self, cases: np.ndarray) -> None:
        generator = torch.Generator().manual_seed(0)
        _, channels, length = cases.shape
        self.centre = cases.mean((0, 2), keepdims=True)
        spread = np.abs(cases - self.centre).mean((0, 2), keepdims=True)
        self.unit = np.where(spread > 0, spread, 1)

        def uniform(*shape: int) -> Tensor:
            return torch.rand(shape, generator=generator)

        self.banks: list[tuple[int, Tensor, Tensor]] = []
        for dilation in np.geomspace(1, max(1, (length - 1) / (TAPS - 1)), DILATIONS).round().astype(int).tolist():
            taps = torch.randn(KERNELS, 1, TAPS, generator=generator)
            counts = ((min(channels, MOST_CHANNELS) + 1) ** uniform(KERNELS, 1, 1)).floor()
            mix = (uniform(KERNELS, channels, 1) - 0.5).sign() * (uniform(KERNELS, channels, 1).argsort(1) < counts)
            weight = (taps - taps.mean(-1, keepdim=True)) * mix
            # Each kernel's thresholds are its response to one case, at a few random steps.
            examples = self._standard(cases[(uniform(KERNELS) * len(cases)).long().numpy()]).flatten(0, 1)
            response = F.conv1d(examples, weight, padding="same", dilation=dilation, groups=KERNELS)
            self.banks.append((dilation, weight, response.gather(1, (uniform(KERNELS, THRESHOLDS) * length).long())))

    def _standard(self, cases: np.ndarray) -> Tensor:
        return torch.from_numpy(((cases - self.centre) / self.unit).clip(-1e6, 1e6)).float()

    def __call__(self, cases: np.ndarray) -> list[np.ndarray]:
        """Two blocks of (cases, features).

        For each kernel alone: its peak, its mean size, and how often it passes each threshold. Among its rivals: its
        response where that is the highest, and how often it is the lowest.
        """
        blocks = []
        for block in self._standard(cases).split(max(1, _BLOCK_STEPS // cases.shape[2])):
            features, wins = [], []
            for dilation, weight, thresholds in self.banks:
                response = F.conv1d(block, weight, padding="same", dilation=dilation)
                features += [(response - threshold[:, None]).sign_().mean(-1) for threshold in thresholds.T]
                rivals = response.unflatten(1, (-1, RIVALS))
                highest = (rivals - rivals.amax(2, keepdim=True)).sign_().add_(1)
                above_lowest = (rivals - rivals.amin(2, keepdim=True)).sign_()
                wins += [highest.mul_(rivals).mean(-1).abs().sqrt(), (1 - above_lowest.mean(-1)).sqrt()]
                features += [response.amax(-1), response.abs_().mean(-1)]
            blocks.append((torch.cat(features, 1), torch.cat(wins, 1).flatten(1)))
        return [torch.cat(parts).numpy() for parts in zip(*blocks, strict=True)]
