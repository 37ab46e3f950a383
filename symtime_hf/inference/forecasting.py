"""Forecasts of many one-channel series."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from transformers import PreTrainedModel

from ..models.quantiles import at_levels, mean_of
from .batching import batches


@torch.inference_mode()
def forecast_series(
    model: PreTrainedModel,
    series: Sequence[np.ndarray],
    horizon: int,
    levels: Sequence[float],
    *,
    batch_size: int = 256,
    nonnegative: bool | None = None,
    progress: Callable[[int], object] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Quantiles (series, horizon, levels) and means (series, horizon).

    By default a series that never went below zero is not forecast to; `nonnegative` decides it for all.
    """
    backbone = model.predictor("forecast")
    contexts = [x[-model.config.context_length :] for x in series]
    quantiles, means = np.empty((len(series), horizon, len(levels))), np.empty((len(series), horizon))
    for chosen, past in batches(contexts, model.device, batch_size, extra_steps=horizon // 2):
        predicted = backbone.forecast(past, horizon)[0]
        bounded = [not (series[i] < 0).any() if nonnegative is None else nonnegative for i in chosen]
        predicted = torch.where(predicted.new_tensor(bounded).bool()[:, None, None], predicted.clamp_min(0), predicted)
        quantiles[chosen], means[chosen] = at_levels(predicted, levels).cpu(), mean_of(predicted).cpu()
        if progress:
            progress(len(chosen))
    return quantiles, means
