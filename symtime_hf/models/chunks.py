"""Work on many rows in pieces, so that memory stays bounded however many windows a series has."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any, cast

import torch
from torch import Tensor

from symtime_hf.progress import progress_bar

# Steps in a batch. On a CPU, smaller batches leave the workers waiting for each other.
_CPU_STEPS, _GPU_STEPS = 2**15, 2**20
_CPU_ROWS = 128  # so that the pipeline's 256 short series make batches for two workers


def rows_at_once(device: torch.device, steps: int) -> int:
    """How many series of this many steps make a batch."""
    return max(1, min(_CPU_ROWS, _CPU_STEPS // steps) if device.type == "cpu" else _GPU_STEPS // steps)


def in_pieces[Forward: Callable[..., Any]](forward: Forward) -> Forward:
    """Have a CPU predict a large batch in pieces that fit its cache, which is up to twice as fast.

    A call that trains, or that gives a loss or states, runs whole.
    """
    loss_by_default = "return_loss" in signature(forward).parameters

    @wraps(forward)
    def run(model: Any, past_values: Tensor, *args: Any, **kwargs: Any) -> Any:
        tensors = {name: value for name, value in kwargs.items() if isinstance(value, Tensor)}
        scored = "labels" in tensors or kwargs.get("return_loss", loss_by_default)
        plain = not (args or scored or torch.is_grad_enabled() or torch.compiler.is_compiling())
        large = plain and past_values.is_cpu and past_values.ndim == 3 and len(past_values) > _CPU_ROWS
        alike = large and all(value.shape[:1] == past_values.shape[:1] for value in tensors.values())
        if not alike or model.wants_states(kwargs):
            return forward(model, past_values, *args, **kwargs)
        size = rows_at_once(
            past_values.device, max(1, min(past_values.shape[1], model.config.reach) * past_values.shape[2])
        )
        pieces = [slice(start, start + size) for start in range(0, len(past_values), size)]
        found = [forward(model, past_values[x], **kwargs | {k: v[x] for k, v in tensors.items()}) for x in pieces]
        return type(found[0])(**{name: torch.cat([piece[name] for piece in found]) for name in found[0]})

    return cast(Forward, run)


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
