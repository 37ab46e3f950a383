"""Batches of series of like length, so that memory follows the batch and little of it is padding."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

# Steps in a batch. A CPU is fastest when a batch's working set stays in its cache.
_CPU_STEPS, _GPU_STEPS = 2**15, 2**20


def batches(
    series: Sequence[np.ndarray], device: torch.device, batch_size: int = 256, extra_steps: int = 0
) -> Iterator[tuple[np.ndarray, torch.Tensor]]:
    """Yield the indices of some one-channel series, and those series (rows, time), padded on the left with NaN.

    `extra_steps` is the work that each series costs besides its length.
    """
    lengths = np.array([len(x) for x in series])
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        longest = lengths[order[0]]
        rows = (_CPU_STEPS if device.type == "cpu" else _GPU_STEPS) // (longest + extra_steps)
        chosen = order[: max(1, min(batch_size, rows))]
        chosen = chosen[lengths[chosen] >= 0.75 * longest - 16]
        padded = np.full((len(chosen), longest), np.nan)
        for row, index in zip(padded, chosen, strict=True):
            row[longest - lengths[index] :] = series[index]
        yield chosen, torch.from_numpy(padded).to(device)
        order = order[len(chosen) :]
