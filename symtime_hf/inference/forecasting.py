"""Forecasts of many one-channel series."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from symtime_hf.inference.batching import map_batches
from symtime_hf.inference.strides import choose_stride, strided_views
from symtime_hf.models.backbone import SymTimeModel
from symtime_hf.models.base import SymTimePreTrainedModel
from symtime_hf.models.layers.quantiles import at_levels, band_width, mean_of, trust


@torch.inference_mode()
def forecast_series(
    model: SymTimePreTrainedModel,
    series: Sequence[np.ndarray],
    horizon: int,
    levels: Sequence[float],
    *,
    batch_size: int = 256,
    nonnegative: bool | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Quantiles (series, horizon, levels) and means (series, horizon).

    By default a series that never went below zero is not forecast to; `nonnegative` decides it for all.
    """
    backbone = model.predictor("forecast")
    contexts = [x[-model.config.context_length :] for x in series]
    quantiles, means = np.empty((len(series), horizon, len(levels))), np.empty((len(series), horizon))
    for chosen, predicted in _forecasts(backbone, contexts, horizon, batch_size):
        for row, index in enumerate(chosen):
            # A fine-tuned model has learnt its data's own rate.
            if len(series[index]) > model.config.context_length and not model.config.finetuning:
                predicted[row] = _with_strided_views(backbone, series[index], predicted[row])
        bounded = [not (series[i] < 0).any() if nonnegative is None else nonnegative for i in chosen]
        predicted = torch.where(predicted.new_tensor(bounded).bool()[:, None, None], predicted.clamp_min(0), predicted)
        quantiles[chosen], means[chosen] = at_levels(predicted, levels).cpu(), mean_of(predicted).cpu()
    return quantiles, means


def _forecasts(
    backbone: SymTimeModel, pasts: list[np.ndarray], horizon: int, batch_size: int = 256
) -> Iterator[tuple[np.ndarray, torch.Tensor]]:
    return map_batches(lambda x: backbone.forecast(x, horizon)[0], pasts, backbone.device, batch_size, horizon // 2)


def _with_strided_views(backbone: SymTimeModel, series: np.ndarray, direct: torch.Tensor) -> torch.Tensor:
    """Blend `direct` (horizon, levels) with a forecast that sees a long period, if the series has one."""
    stride = choose_stride(series)
    if stride == 1:
        return direct
    views = strided_views(series, stride, backbone.config.context_length)[: len(direct)]
    if np.isnan(views).all(1).any():
        return direct
    ahead = direct.new_empty(len(views), -(-len(direct) // stride), direct.shape[1])
    for chosen, predicted in _forecasts(backbone, list(views), ahead.shape[1]):
        ahead[chosen] = predicted
    strided = ahead.transpose(0, 1).flatten(0, 1)[: len(direct)]
    return torch.lerp(direct, strided, trust(band_width(strided), band_width(direct))[:, None])
