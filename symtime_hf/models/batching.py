"""Batches of series of like length, so that memory follows the batch and little of it is padding."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

from symtime_hf.models.chunks import rows_at_once
from symtime_hf.progress import progress_bar

_MOST_WORKERS = 4  # they take turns at Python between operations


def by_length(sizes: Sequence[int] | np.ndarray, device: torch.device, batch_size: int = 256) -> list[np.ndarray]:
    """The indices of each batch. `sizes` is the work that each item costs, in steps."""
    sizes = np.asarray(sizes)
    order, batches = np.argsort(-sizes, kind="stable"), []
    while len(order):
        largest = int(sizes[order[0]])
        chosen = order[: min(batch_size, rows_at_once(device, largest))]
        batches.append(chosen[sizes[chosen] >= 0.75 * largest - 16])
        order = order[len(batches[-1]) :]
    return batches


def stack_padded(series: Sequence[np.ndarray], device: torch.device) -> torch.Tensor:
    """Arrays (time, ...) as one tensor (batch, time, ...), padded on the left with NaN."""
    padded = np.full((len(series), max(map(len, series)), *series[0].shape[1:]), np.nan)
    for row, values in zip(padded, series, strict=True):
        row[len(row) - len(values) :] = values
    return torch.from_numpy(padded).to(device)


def run_batches[Result](
    work: Callable[[np.ndarray], Result], batches: list[np.ndarray], device: torch.device, unit: str
) -> Iterator[Result]:
    """`map`, with no gradients and with a progress bar. On a CPU, several batches run side by side."""
    work, threads = torch.inference_mode()(work), torch.get_num_threads()
    workers = min(threads, len(batches), _MOST_WORKERS) if device.type == "cpu" else 1
    results = _side_by_side(work, batches, workers, threads // workers) if workers > 1 else map(work, batches)
    with progress_bar(sum(map(len, batches)), unit) as bar:
        for batch, result in zip(batches, results, strict=True):
            yield result
            bar.update(len(batch))


def _side_by_side[Result](
    work: Callable[[np.ndarray], Result], batches: list[np.ndarray], workers: int, threads: int
) -> Iterator[Result]:
    """One batch's operations are too small to share among all the cores, so each worker gets `threads` of them."""
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(workers, initializer=_limit_this_thread, initargs=(_openmp(), threads)) as pool:
        for batch in batches:
            pending.append(pool.submit(work, batch))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def _limit_this_thread(openmp: ThreadpoolController, threads: int) -> None:
    """OpenMP's limit belongs to the calling thread, where `torch.set_num_threads` would reach the whole process."""
    torch.get_num_threads()  # torch sets a new thread's limit at its first use, so let that pass
    openmp.limit(limits=threads)


def map_batches(
    work: Callable[[torch.Tensor], torch.Tensor], series: Sequence[np.ndarray], device: torch.device
) -> Iterator[tuple[np.ndarray, torch.Tensor]]:
    """Yield the indices of some series, and `work` of them as one padded tensor."""
    batches = by_length([values.size for values in series], device)
    results = run_batches(
        lambda batch: work(stack_padded([series[i] for i in batch], device)), batches, device, "windows"
    )
    return zip(batches, results, strict=True)
