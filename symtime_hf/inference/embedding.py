"""One vector for each series."""

from collections.abc import Sequence

import numpy as np
import torch
from transformers import PreTrainedModel

from ..models.scaling import squash
from .batching import batches


@torch.inference_mode()
def embed_series(model: PreTrainedModel, series: Sequence[np.ndarray]) -> np.ndarray:
    """(series, features) float32 for `series` of (time, channels): each channel's features, side by side."""
    channels = {x.shape[1] for x in series}
    if len(channels) > 1:
        raise ValueError(f"The series must have the same channels, but have {min(channels)} and {max(channels)}.")
    rows = [channel for x in series for channel in x.T]
    result = np.empty((len(rows), 2 * model.config.hidden_size + 2), np.float32)
    rows = [np.interp(np.linspace(0, len(x) - 1, 256), np.flatnonzero(~np.isnan(x)), x[~np.isnan(x)]) for x in rows]
    for chosen, values in batches(rows, model.device):
        out = model.base_model(values[..., None], output_hidden_states=True)
        state = out.hidden_states[1][:, 0].float()
        size = squash(torch.cat([out.loc[:, 0], out.scale[:, 0]], -1))
        result[chosen] = torch.cat([state.mean(1), state.amax(1), size], -1).cpu()
    return result.reshape(len(series), -1)
