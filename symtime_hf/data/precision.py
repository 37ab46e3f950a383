"""The floating-point type of what `Trainer` is given."""

from typing import Any

import numpy as np
import torch

_MOST_ROUNDING = 1e-2  # of a column's range


def for_trainer(example: dict[str, Any]) -> dict[str, Any]:
    """An example or a batch as it is, but in float32 where `Trainer` would move it to `mps`, which has no float64.

    Values whose variation float32 would lose, such as a small wave on a level of 1e12, are refused.
    """
    if not torch.backends.mps.is_available():
        return example
    past = example["past_values"]
    time = -2 if past.ndim > 1 else -1
    span = np.fmax.reduce(past, time) - np.fmin.reduce(past, time)
    with np.errstate(over="ignore"):
        rounding = np.fmax.reduce(np.abs(past.astype(np.float32) - past), time)
    if ((span > 0) & (rounding > _MOST_ROUNDING * span)).any():
        raise ValueError(
            "a series varies too little for its size to be held in float32, the most that Apple's GPUs take; "
            "subtract its level first"
        )
    return {name: x.astype(np.float32) if getattr(x, "dtype", None) == np.float64 else x for name, x in example.items()}
