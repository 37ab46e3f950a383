"""The course of a whole series, as the encoder's first layers see it."""

from typing import Any

import torch
from torch import Tensor

from symtime_hf.models.features.history import History
from symtime_hf.models.features.scaling import resample
from symtime_hf.models.layers.encoder import Encoded

OUTLINE_DEPTH = 2  # layers; on training sets, deeper ones classified no better
OUTLINE_PARTS = 4


def outline(
    backbone: Any, values: Tensor, length: int, depth: int = OUTLINE_DEPTH, **outputs: bool
) -> tuple[Tensor, Encoded]:
    """For `values` (rows, time), resampled to `length`: their states' mean in each quarter, and their peak."""
    history = History(resample(values, length), backbone.config.patch_length)
    encoded = backbone.encoder([backbone.history_tokens(history)], depth=depth, **outputs)[0]
    hidden = encoded.last_hidden_state.float()
    return torch.cat([hidden.unflatten(1, (OUTLINE_PARTS, -1)).mean(2).flatten(1), hidden.amax(1)], -1), encoded
