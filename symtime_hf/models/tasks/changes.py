"""Whether training has changed some weights, told from the weights alone."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

_SAMPLED = 64  # values of each tensor


class Snapshot:
    """A sample of the weights of some modules. It holds under any training loop, wrapper or number of devices."""

    def __init__(self, modules: Iterable[nn.Module]) -> None:
        values = _sample(modules)
        self.loaded = len(values) > 1  # `from_pretrained` first builds a model with no values
        self.values = torch.cat([values, values.half().float(), values.bfloat16().float()])  # a cast is no training

    def differs_from(self, modules: Iterable[nn.Module]) -> bool:
        return self.loaded and not torch.isin(_sample(modules), self.values).all()


def _sample(modules: Iterable[nn.Module]) -> Tensor:
    weights = [weight for module in modules for weight in module.parameters() if not weight.is_meta]
    parts = [weight.detach().flatten()[:: weight.numel() // _SAMPLED + 1].float().cpu() for weight in weights]
    return torch.cat([torch.zeros(1, device="cpu"), *parts])
