"""Batches of series of like length, so that memory follows the batch and little of it is padding."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch

from symtime_hf.inference.distributed import progress_bar

# Steps in a batch. On a CPU, smaller batches leave the workers waiting for each other.
_CPU_STEPS, _GPU_STEPS = 2**15, 2**20
_CPU_ROWS = 128  # so that the pipeline's 256 short series make batches for two workers
_MOST_WORKERS = 4  # they take turns at Python between operations


def rows_at_once(device: torch.device, steps: int) -> int:
    """How many series of this many steps make a batch."""
    return max(1, min(_CPU_ROWS, _CPU_STEPS // steps) if device.type == "cpu" else _GPU_STEPS // steps)


def map_batches(
    work: Callable[[torch.Tensor], torch.Tensor],
    series: Sequence[np.ndarray],
    device: torch.device,
    batch_size: int = 256,
    extra_steps: int = 0,
) -> Iterator[tuple[np.ndarray, torch.Tensor]]:
    """Yield the indices of some one-channel series, and `work` of them as (rows, time), padded on the left with NaN.

    `extra_steps` is the work that each series costs besides its length.
    """
    # Having freed a block this large, glibc reuses smaller ones and stops asking the kernel for each; see mallopt(3).
    np.empty(31 * 2**20, np.uint8)
    lengths, groups = np.array([len(x) for x in series]), []
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        longest = lengths[order[0]]
        chosen = order[: min(batch_size, rows_at_once(device, longest + extra_steps))]
        groups.append(chosen[lengths[chosen] >= 0.75 * longest - 16])
        order = order[len(groups[-1]) :]

    @torch.inference_mode()
    def run(chosen: np.ndarray) -> torch.Tensor:
        padded = np.full((len(chosen), lengths[chosen[0]]), np.nan)
        for row, index in zip(padded, chosen, strict=True):
            row[len(row) - lengths[index] :] = series[index]
        return work(torch.from_numpy(padded).to(device))

    with progress_bar(len(series), "windows") as bar:
        workers = min(torch.get_num_threads(), len(groups), _MOST_WORKERS) if device.type == "cpu" else 1
        results = _side_by_side(run, groups, workers) if workers > 1 else map(run, groups)
        for chosen, result in zip(groups, results, strict=True):
            yield chosen, result
            bar.update(len(chosen))


def _side_by_side(
    run: Callable[[np.ndarray], torch.Tensor], groups: list[np.ndarray], workers: int
) -> Iterator[torch.Tensor]:
    """`map`, with torch's threads dealt out among several batches, whose operations are too small to share."""
    threads = torch.get_num_threads()
    pending: deque[Future[torch.Tensor]] = deque()
    try:
        with ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,)) as pool:
            for group in groups:
                pending.append(pool.submit(run, group))
                if len(pending) > 2 * workers:
                    yield pending.popleft().result()
            yield from (future.result() for future in pending)
    finally:
        torch.set_num_threads(threads)  # the workers' number would be that of every later thread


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
