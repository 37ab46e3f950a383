"""Random dilated convolutions and shapelets. They find what patches cannot: shapes anywhere, and across channels."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

MOST_CHANNELS = 9  # in one kernel or shapelet
KERNELS, KERNEL_TAPS, THRESHOLDS = 64, 9, 4  # for each dilation
RIVALS = 8  # kernels that compete at each step
GAIN = 30  # a typical response. Comparisons are ramps of width 1, so that rounding cannot flip a tie.
SHAPELETS, SHAPELET_TAPS = 96, 11
MATCHES = 4  # a shapelet is a mean over this many windows, so that none is a copy of the training data
_CPU_STEPS, _GPU_STEPS = 2**12, 2**18  # at a time; the former's responses fit in a processor's cache


class Dilated(nn.Module):
    """Filters of `taps` steps at `count` dilations, the widest of which spans a window of `length` steps."""

    def __init__(self, length: int, count: int, taps: int) -> None:
        super().__init__()
        self.dilations = np.geomspace(1, max(1, (length - 1) / (taps - 1)), count).round().astype(int).tolist()
        self.taps = taps

    def pool(self, windows: Tensor, banks: slice) -> Tensor:
        """(n, dilations, filters, features) for those dilations."""
        raise NotImplementedError

    def pooled(self, windows: Tensor) -> Tensor:
        if torch.compiler.is_exporting():  # an exported loop is unrolled, and slow to trace
            return self.pool(windows, slice(None))
        parts = windows.split(max(1, (_CPU_STEPS if windows.is_cpu else _GPU_STEPS) // windows.shape[2]))
        banks = [slice(bank, bank + 1) for bank in range(len(self.dilations))]
        return torch.cat([torch.cat([self.pool(part, bank) for bank in banks], 1) for part in parts])

    def unfold(self, windows: Tensor, banks: slice) -> Tensor:
        """(n, dilations, channels, taps, time). Time stays the innermost axis, along which processors vectorise."""
        dilations, half = self.dilations[banks], self.taps // 2
        time, taps = (torch.arange(count, device=windows.device) for count in (windows.shape[2], self.taps))
        margin = max(dilations) * half
        steps = margin + time + time.new_tensor(dilations)[:, None, None] * (taps[:, None] - half)
        return F.pad(windows, (margin, margin))[..., steps].transpose(1, 2)


def _some_channels(count: int, channels: int, generator: torch.Generator) -> Tensor:
    """(count, channels, 1): a random few for each filter."""
    sizes = ((min(channels, MOST_CHANNELS) + 1) ** torch.rand(count, 1, 1, generator=generator)).floor()
    return torch.rand(count, channels, 1, generator=generator).argsort(1) < sizes


class RandomKernels(Dilated):
    """After Dempster et al.'s MiniRocket and HYDRA, and Tan et al.'s MultiRocket."""

    weight: Tensor
    thresholds: Tensor

    def __init__(self, channels: int, length: int, count: int) -> None:
        super().__init__(length, count, KERNEL_TAPS)
        self.register_buffer("weight", torch.zeros(count, KERNELS, channels, KERNEL_TAPS))
        self.register_buffer("thresholds", torch.zeros(count, THRESHOLDS, KERNELS))
        self.widths = [count * KERNELS * each for each in (THRESHOLDS + 2, 4, 3)]

    def fit(self, windows: Tensor, generator: torch.Generator) -> None:
        """Draw the kernels, and take their thresholds from their responses to `windows` (n, channels, time)."""
        count, channels, length = windows.shape
        for bank, dilation in enumerate(self.dilations):
            taps = torch.randn(KERNELS, 1, KERNEL_TAPS, generator=generator)
            signs = torch.randn(KERNELS, channels, 1, generator=generator).sign()
            weight = (taps - taps.mean(-1, keepdim=True)) * signs * _some_channels(KERNELS, channels, generator)
            # Each kernel's thresholds are its response to one window, at a few random steps.
            examples = windows[torch.randint(count, (KERNELS,), generator=generator)].flatten(0, 1)
            response = F.conv1d(examples, weight, padding="same", dilation=dilation, groups=KERNELS)
            steps = torch.randint(length, (KERNELS, THRESHOLDS), generator=generator)
            gain = GAIN / response.abs().mean(1).median().clamp_min(1e-3)
            self.weight[bank], self.thresholds[bank] = gain * weight, gain * response.gather(1, steps).T

    def forward(self, windows: Tensor) -> list[Tensor]:
        """Three blocks of (n, features), which say of each kernel's response how often, when and how much.

        How often: the share of steps at which it passes each threshold, and is the highest and the lowest of its
        rivals. When: two cosine coefficients of those wins over time. How much: its extremes, and its mean excess
        over one threshold.
        """
        passes, wins, timing, sizes = self.pooled(windows).split([THRESHOLDS, 2, 4, 3], -1)
        return [torch.cat([passes, (wins + 1e-3).sqrt()], -1).flatten(1), timing.flatten(1), sizes.flatten(1) / GAIN]

    def pool(self, windows: Tensor, banks: slice) -> Tensor:
        length = windows.shape[2]
        time, turns = (torch.arange(count, device=windows.device) for count in (length, 3))
        cosines = (torch.pi * turns[:, None] * (time + 0.5) / length).cos() / length
        response = self.weight[banks].float().flatten(2) @ self.unfold(windows, banks).flatten(2, 3)
        thresholds = self.thresholds[banks, ..., None].unbind(1)
        passes = [(response - threshold).clamp_(-0.5, 0.5).sum(-1) / length for threshold in thresholds]
        excess = (response - thresholds[0]).relu_().sum(-1) / ((passes[0] + 0.5) * length + 1)
        rivals = response.unflatten(2, (RIVALS, -1))
        highest = F.linear((rivals - (rivals.amax(2, keepdim=True) - 1)).relu_(), cosines)
        lowest = F.linear(((rivals.amin(2, keepdim=True) + 1) - rivals).relu_(), cosines)
        wins = torch.stack([highest, lowest], -1).flatten(-2).flatten(2, 3)
        sizes = torch.stack([response.amax(-1), response.amin(-1), excess], -1)
        return torch.cat([torch.stack(passes, -1), wins, sizes], -1)


class RandomShapelets(Dilated):
    """The distance from short shapes to their nearest match in a window, after Guillaume et al.'s dilated shapelets.

    With `standardised`, each stretch is compared without its level and spread.
    """

    weight: Tensor
    offset: Tensor

    def __init__(self, channels: int, length: int, count: int, standardised: bool) -> None:
        super().__init__(length, count, SHAPELET_TAPS)
        self.standardised, self.width = standardised, count * SHAPELETS
        # |x - s|² is a product of (x, |x|²) with (-2s, 1), plus |s|².
        self.register_buffer("weight", torch.zeros(count, SHAPELETS, channels, SHAPELET_TAPS + 1))
        self.register_buffer("offset", torch.zeros(count, SHAPELETS))

    def fit(self, windows: Tensor, generator: torch.Generator) -> None:
        """Draw stretches of `windows` (n, channels, time), and average each with its best matches in others."""
        count, channels, length = windows.shape
        each = torch.arange(SHAPELETS)
        for bank in range(len(self.dilations)):
            read, banks = _some_channels(SHAPELETS, channels, generator), slice(bank, bank + 1)
            drawn = torch.randint(count, (MATCHES, SHAPELETS), generator=generator)
            steps = torch.randint(length, (SHAPELETS,), generator=generator)
            found = [self._stretches(windows[drawn[0]], banks)[each, 0, :, :-1, steps]]
            for others in drawn[1:]:
                stretches = self._stretches(windows[others], banks)[:, 0, :, :-1]
                nearest = ((stretches - found[0][..., None]).square().sum(2) * read).sum(1).argmin(1)
                found.append(stretches[each, :, :, nearest])
            shapes = torch.stack(found).mean(0) * read
            self.weight[bank], self.offset[bank] = torch.cat([-2 * shapes, read], -1), shapes.square().sum((1, 2))

    def forward(self, windows: Tensor) -> Tensor:
        return ((self.pooled(windows)[..., 0] + self.offset).relu() + 1e-2).sqrt().flatten(1)

    def pool(self, windows: Tensor, banks: slice) -> Tensor:
        products = self.weight[banks].float().flatten(2) @ self._stretches(windows, banks).flatten(2, 3)
        return products.amin(-1, keepdim=True)

    def _stretches(self, windows: Tensor, banks: slice) -> Tensor:
        """As `unfold`, with each stretch's sum of squares as a further tap."""
        stretches = self.unfold(windows, banks)
        if self.standardised:
            stretches = stretches - stretches.mean(3, keepdim=True)
            stretches = stretches * (stretches.square().mean(3, keepdim=True) + 1e-3).rsqrt()
        return torch.cat([stretches, stretches.square().sum(3, keepdim=True)], 3)
