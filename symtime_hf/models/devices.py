"""What differs among devices: the fastest floating-point type, and whether there is float64 at all."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from typing import Any, cast

import torch
from accelerate.utils import find_device, send_to_device
from torch import Tensor


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it, where it is four times as fast; emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        allowed = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512"
        native = allowed and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def without_autocast[Forward: Callable[..., Any]](function: Forward) -> Forward:
    """For arithmetic that 16 bits would spoil."""

    @wraps(function)
    def exact(*args: Any, **kwargs: Any) -> Any:
        with ExitStack() as stack:
            for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda")):
                stack.enter_context(torch.autocast(kind, enabled=False))
            return function(*args, **kwargs)

    return cast(Forward, exact)


def has_float64(device: torch.device) -> bool:
    """Scaling needs it. Apple's `mps` lacks it, and Trainer and `transformers.pipeline` choose that unasked."""
    return device.type != "mps"


def off_mps(move: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """A conversion of weights, as `Module.to` makes one, that leaves them on the CPU rather than on `mps`."""

    def convert(weight: Tensor) -> Tensor:
        moved = move(weight)
        return moved if has_float64(moved.device) else weight.to("cpu", moved.dtype)

    return convert


def accepts_mps[Forward: Callable[..., Any]](forward: Forward) -> Forward:
    """Inputs on `mps` are brought to the CPU, where the weights stay, and the outputs go back."""

    @wraps(forward)
    def run(*args: Any, **kwargs: Any) -> Any:
        home = find_device((args, kwargs))
        if home is None or has_float64(home):
            return forward(*args, **kwargs)
        return send_to_device(forward(*send_to_device(args, "cpu"), **send_to_device(kwargs, "cpu")), home)

    return cast(Forward, run)
