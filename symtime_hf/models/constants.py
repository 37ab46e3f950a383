"""Tensors that depend on sizes alone, made once: each is several operations, or on a GPU a copy from the host."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, cast

import torch
from torch import Tensor


def remembered[Make: Callable[..., Any]](make: Make) -> Make:
    """Keep the latest results of a function of hashable arguments. Callers must not change them in place."""
    # A tensor made in inference mode could not be used in training later, and one made in an export holds no data.
    kept = lru_cache(maxsize=256)(torch.inference_mode(False)(make))

    @wraps(make)
    def recall(*args: Any) -> Any:
        return make(*args) if torch.compiler.is_compiling() else kept(*args)

    return cast(Make, recall)


@remembered
def _tensor(values: tuple, dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.tensor(values, dtype=dtype, device=device)


def constant(values: tuple, like: Tensor) -> Tensor:
    """`like.new_tensor(values)`."""
    return _tensor(values, like.dtype, like.device)
