"""Batches of series of like length, so that memory follows the batch and little of it is padding."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch

from .sharing import progress_bar

# Steps in a batch. A CPU is fastest when a batch's working set stays in its cache.
_CPU_STEPS, _GPU_STEPS = 2**14, 2**20


def rows_at_once(device: torch.device, steps: int) -> int:
    """How many series of this many steps make a batch."""
    return max(1, (_CPU_STEPS if device.type == "cpu" else _GPU_STEPS) // steps)


def batches(
    series: Sequence[np.ndarray], device: torch.device, batch_size: int = 256, extra_steps: int = 0
) -> Iterator[tuple[np.ndarray, torch.Tensor]]:
    """Yield the indices of some one-channel series, and those series (rows, time), padded on the left with NaN.

    `extra_steps` is the work that each series costs besides its length.
    """
    lengths = np.array([len(x) for x in series])
    order = np.argsort(-lengths, kind="stable")
    with progress_bar(len(order), "windows") as bar:
        while len(order):
            longest = lengths[order[0]]
            chosen = order[: min(batch_size, rows_at_once(device, longest + extra_steps))]
            chosen = chosen[lengths[chosen] >= 0.75 * longest - 16]
            padded = np.full((len(chosen), longest), np.nan)
            for row, index in zip(padded, chosen, strict=True):
                row[longest - lengths[index] :] = series[index]
            yield chosen, torch.from_numpy(padded).to(device)
            order = order[len(chosen) :]
            bar.update(len(chosen))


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
    for chosen, windows in batches([values[first : first + size, channel] for channel, first, *_ in jobs], device):
        for index, predicted in zip(chosen, predict(windows).cpu().numpy(), strict=True):
            channel, first, start, end = jobs[index]
            result[start:end, channel] = predicted[start - first : end - first]
    return result
