"""Work on many rows in pieces, so that memory stays bounded however many windows a series has."""

from collections.abc import Callable

import torch
from torch import Tensor

from symtime_hf.progress import progress_bar

# Steps in a batch. On a CPU, smaller batches leave the workers waiting for each other.
_CPU_STEPS, _GPU_STEPS = 2**15, 2**20
_CPU_ROWS = 128  # so that the pipeline's 256 short series make batches for two workers


def rows_at_once(device: torch.device, steps: int) -> int:
    """How many series of this many steps make a batch."""
    return max(1, min(_CPU_ROWS, _CPU_STEPS // steps) if device.type == "cpu" else _GPU_STEPS // steps)


def maybe(needed: Tensor) -> bool:
    """Whether any row needs a branch. An exported graph cannot ask, so it takes every branch."""
    return torch.compiler.is_exporting() or bool(needed.any())


def map_rows(work: Callable[[Tensor], Tensor], rows: Tensor, wanted: Tensor, steps: int | None = None) -> Tensor:
    """`work(rows)`, where only the results of the `wanted` rows count; at least one must be.

    `steps` is the work that a row costs, if that is not its length.
    """
    if torch.compiler.is_exporting():
        return work(rows)
    index, result = wanted.nonzero()[:, 0], None
    with progress_bar(len(index), "windows") as bar:
        for part in index.split(rows_at_once(rows.device, steps or rows.shape[1])):
            found = work(rows[part])
            result = found.new_zeros(len(rows), *found.shape[1:]) if result is None else result
            result[part] = found
            bar.update(len(part))
    assert result is not None
    return result
