"""The classification head that is fitted in closed form: a linear layer on several kinds of features."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from symtime_hf.models.devices import without_autocast
from symtime_hf.models.features.convolutions import RandomKernels, RandomShapelets
from symtime_hf.models.features.framing import Framing
from symtime_hf.models.features.outline import OUTLINE_PARTS

Encode = Callable[[Tensor], Tensor]  # (rows, time) to the encoder's outline of each row

DILATIONS, CHANGE_DILATIONS, SHAPELET_DILATIONS = 12, 6, 8
MOST_ENCODED = 3  # of more channels, the encoder reads this many principal components
FURTHEST = 8  # in standard deviations: one feature far outside its training range must not outvote the rest


class FittedHead(nn.Module):
    """It stays in float32 whatever the encoder's type. `length` and `stride` are those of `Framing`."""

    components: Tensor
    mean: Tensor
    spread: Tensor
    gain: Tensor

    def __init__(self, channels: int, hidden_size: int, classes: int, length: int, stride: int | None) -> None:
        super().__init__()
        self.framing = Framing(channels, length, stride)
        self.kernels = RandomKernels(channels, length, DILATIONS)
        self.change_kernels = RandomKernels(channels, length - 1, CHANGE_DILATIONS)
        self.shapelets = RandomShapelets(channels, length, SHAPELET_DILATIONS, standardised=False)
        self.standard_shapelets = RandomShapelets(channels, length, SHAPELET_DILATIONS, standardised=True)
        encoded = min(channels, MOST_ENCODED)
        self.widths = {
            "frequency": self.kernels.widths[0],
            "timing": self.kernels.widths[1],
            "size": self.kernels.widths[2],
            "changes": self.change_kernels.widths[0],
            "shapelets": self.shapelets.width,
            "standard shapelets": self.standard_shapelets.width,
            "encoder": encoded * (OUTLINE_PARTS + 1) * hidden_size,
            "statistics": self.framing.num_statistics,
        }
        width = sum(self.widths.values())
        self.register_buffer("components", torch.zeros(encoded, channels))
        for name in ("mean", "spread", "gain"):
            self.register_buffer(name, torch.ones(width))
        self.linear = nn.Linear(width, classes)

    def forward(self, series: Tensor, encode: Encode) -> Tensor:
        """Logits of `series` (batch, channels, time), padded on the left with NaN."""
        return self._logits(self.standardise(self.features(series, encode)) * self.gain)

    @without_autocast
    def _logits(self, features: Tensor) -> Tensor:
        return self.linear(features.to(self.linear.weight.dtype)).float()

    @without_autocast
    def _filtered(self, windows: Tensor) -> tuple[list[Tensor], Tensor]:
        """The filters' blocks of features, and the channels or components that the encoder is to read."""
        blocks = [*self.kernels(windows), self.change_kernels(_changes(windows))[0]]
        blocks += [self.shapelets(windows), self.standard_shapelets(windows)]
        return blocks, windows if windows.shape[1] <= MOST_ENCODED else self.components.float() @ windows

    def features(self, series: Tensor, encode: Encode) -> Tensor:
        """(batch, features): the blocks of `widths`, each the mean over a series' windows."""
        windows, shares, statistics = self.framing(series)
        # An exported graph has no shapes that depend on the data, so it also reads the windows with no share.
        used = slice(None) if torch.compiler.is_exporting() else shares.flatten() > 0
        blocks, read = self._filtered(windows.flatten(0, 1)[used])
        blocks.append(encode(read.flatten(0, 1)).unflatten(0, (-1, read.shape[1])).flatten(1))
        each = torch.cat(blocks, 1) * shares.flatten()[used, None]
        owners = torch.arange(shares.shape[0], device=shares.device)[:, None].expand_as(shares).flatten()[used]
        pooled = each.new_zeros(shares.shape[0], each.shape[1]).scatter_add(0, owners[:, None].expand_as(each), each)
        return torch.cat([pooled, statistics], 1)

    def standardise(self, features: Tensor) -> Tensor:
        return ((features - self.mean) / self.spread).clamp(-FURTHEST, FURTHEST)

    def fit_windows(self, windows: Tensor, generator: torch.Generator) -> None:
        """Set the filters and the channels' principal components from `windows` (n, channels, length)."""
        for filters in (self.kernels, self.shapelets, self.standard_shapelets):
            filters.fit(windows, generator)
        self.change_kernels.fit(_changes(windows), generator)
        steps = windows.transpose(0, 1).flatten(1)
        self.components.copy_(torch.linalg.eigh(steps @ steps.T).eigenvectors.flip(1).T[: len(self.components)])


def _changes(windows: Tensor) -> Tensor:
    return windows[..., 1:] - windows[..., :-1]
