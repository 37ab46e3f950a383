"""One vector for each series."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.base import SymTimePreTrainedModel
from symtime_hf.models.batching import map_batches
from symtime_hf.models.features.outline import outline
from symtime_hf.models.features.scaling import Rows, masked_mean, squash

OUTLINE_LENGTH = 256


def embed_series(model: SymTimePreTrainedModel, series: Sequence[np.ndarray]) -> np.ndarray:
    """(series, features) float32 for `series` of (time, channels): each channel's features, side by side."""
    return map_channels(lambda rows: embed_rows(model, rows), series, model.device).reshape(len(series), -1)


def map_channels(
    describe: Callable[[Tensor], Tensor], series: Sequence[np.ndarray], device: torch.device
) -> np.ndarray:
    """(series, channels, features): `describe`, from (rows, time) to (rows, features), applied to every channel."""
    channels = {x.shape[1] for x in series}
    if len(channels) > 1:
        raise ValueError(f"The series must have the same channels, but have {min(channels)} and {max(channels)}.")
    rows, result = [channel for x in series for channel in x.T], None
    for chosen, batch in map_batches(describe, rows, device):
        features = batch.cpu().numpy()
        if result is None:
            result = np.empty((len(rows), features.shape[1]), features.dtype)
        result[chosen] = features
    assert result is not None
    return result.reshape(len(series), channels.pop(), -1)


def embed_rows(model: SymTimePreTrainedModel, values: Tensor) -> Tensor:
    """(rows, time), padded on the left with NaN, to (rows, features): the outline, the texture and the size."""
    return torch.cat([outline(model.base_model, values, OUTLINE_LENGTH)[0], texture(model, values), size(values)], -1)


def texture(model: SymTimePreTrainedModel, values: Tensor) -> Tensor:
    """The mean state of all the patches at the series' own rate, read one context at a time."""
    span = min(values.shape[1], model.config.context_length)
    totals, counts = [], []
    for piece in F.pad(values, (-values.shape[1] % span, 0), value=torch.nan).split(span, 1):
        encoded = model.base_model(piece[..., None])
        present = encoded.patch_mask[:, 0, :, None]
        totals.append(torch.where(present, encoded.last_hidden_state[:, 0].float(), 0.0).sum(1))
        counts.append(present.sum(1))
    return torch.stack(totals).sum(0) / torch.stack(counts).sum(0)


def size(values: Tensor) -> Tensor:
    """What standardising hides from the network: the mean, the spread and the length, on logarithmic scales."""
    rows = Rows.of(values, 1)
    seen = rows.observed.double()
    mean = masked_mean(rows.values, seen)
    spread = masked_mean((rows.values - mean).abs(), seen) * rows.unit
    return squash(torch.cat([rows.origin + rows.unit * mean, spread, seen.shape[1] - rows.start.double()], -1)).float()
