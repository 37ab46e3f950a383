"""Quantiles over intervals, after Dempster et al.'s QUANT, and the spectrum that they are also taken of."""

import torch
from torch import Tensor

DEPTH = 5  # the whole, halves, quarters and so on
MOST_QUANTILES = 16


def _levels(length: int) -> list[tuple[int, int, int]]:
    """For each depth: the number of intervals, which overlap by half, their width, and the quantiles of each."""
    sizes = [(2 ** (depth + 1) - 1, length >> depth) for depth in range(min(DEPTH, length.bit_length() - 1))]
    return [(count, width, min(MOST_QUANTILES, max(2, width // 4))) for count, width in sizes]


def num_interval_quantiles(length: int) -> int:
    return sum(count * quantiles for count, _, quantiles in _levels(length))


def interval_quantiles(windows: Tensor) -> Tensor:
    """(n, channels, time) to (n, features). Every other quantile is measured from its interval's mean."""
    length, features = windows.shape[2], []

    def spaced(last: int, count: int) -> Tensor:
        return torch.arange(count, device=windows.device) * last // max(1, count - 1)

    for count, width, quantiles in _levels(length):
        intervals = windows[..., spaced(length - width, count)[:, None] + spaced(width - 1, width)]
        chosen = intervals.sort(-1).values[..., spaced(width - 1, quantiles)]
        features.append((chosen - spaced(quantiles - 1, quantiles) % 2 * intervals.mean(-1, keepdim=True)).flatten(1))
    return torch.cat(features, 1)


def spectrum(windows: Tensor) -> Tensor:
    """Amplitudes (..., time // 2 + 1) of the Fourier transform, as a product, which every runtime has."""
    length = windows.shape[-1]
    time = torch.arange(length, device=windows.device)
    angle = (time[:, None] * time[: length // 2 + 1] % length) * (2 * torch.pi / length)
    return ((windows @ angle.cos()).square() + (windows @ angle.sin()).square()).sqrt() / length**0.5
