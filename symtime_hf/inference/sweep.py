"""Overlapping windows along a long series, for anomaly scores."""

from collections.abc import Callable

import numpy as np
import torch

from symtime_hf.models.batching import map_batches


def sweep(
    predict: Callable[[torch.Tensor], torch.Tensor],
    values: np.ndarray,
    device: torch.device,
    size: int,
    margins: tuple[int, int],
    wanted: np.ndarray,
    outputs: int,
) -> np.ndarray:
    """Run `predict`, (rows, time) to (rows, time, outputs), along every channel of `values` (time, channels).

    Windows of `size` overlap, so that each step has `margins` steps before and after it. A window with no `wanted`
    step, or nothing observed, is skipped and gives NaN. Returns (time, channels, outputs).
    """
    length, jobs, done = len(values), [], 0
    while done < length:
        first = max(0, min(done - margins[0], length - size))
        end = length if first + size >= length else first + size - margins[1]
        useful = wanted[done:end].any(0) & ~np.isnan(values[first : first + size]).all(0)
        jobs += [(channel, first, done, end) for channel in np.flatnonzero(useful)]
        done = end
    result = np.full((*values.shape, outputs), np.nan)
    windows = [values[first : first + size, channel] for channel, first, *_ in jobs]
    for chosen, batch in map_batches(predict, windows, device):
        for index, predicted in zip(chosen, batch.cpu().numpy(), strict=True):
            channel, first, start, end = jobs[index]
            result[start:end, channel] = predicted[start - first : end - first]
    return result
