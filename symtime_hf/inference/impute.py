"""Filling the gaps of one series of any length."""

import numpy as np
import torch

from symtime_hf.inference.batching import sweep
from symtime_hf.models.backbone import SymTimeModel
from symtime_hf.models.base import SymTimePreTrainedModel
from symtime_hf.models.features.scaling import Rows, masked_mean
from symtime_hf.models.layers.heads import MEDIAN
from symtime_hf.models.layers.quantiles import band_width, trust

MARGIN = 256  # steps that a window keeps in sight on each side of those it fills
COARSENING = 8
SLIGHT = 0.05  # of the 80% band
NEIGHBOURS = 8  # other channels that may help each one


@torch.inference_mode()
def impute_series(model: SymTimePreTrainedModel, values: np.ndarray) -> np.ndarray:
    """`values` (time, channels) with each NaN replaced by the model's median; the rest is untouched."""
    backbone = model.predictor("reconstruction")
    missing = np.isnan(values)
    filled, width = _fill(backbone, values)
    if values.shape[1] > 1 and missing.any():
        filled = _borrow(backbone, values, filled, width)
    floor = np.where(np.nanmin(values, 0) < 0, -np.inf, 0)
    return np.where(missing, np.maximum(filled, floor), values)


def _fill(backbone: SymTimeModel, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each channel filled from itself, and the width of the 80% band at its gaps."""

    def predict(windows: torch.Tensor) -> torch.Tensor:
        quantiles, rows = backbone.reconstruct(windows)[0], Rows.of(windows, 1)
        line = rows.origin + rows.unit * rows.bridged()
        bend, width = quantiles[..., MEDIAN] - line, band_width(quantiles)
        # Bends that are slight beside the band all through a window are the network's own noise, as in a random walk.
        gaps = windows.isnan().double()
        weight = trust(SLIGHT * masked_mean(width, gaps), masked_mean(bend.abs(), gaps))
        return torch.stack([line + weight * bend, width], -1)

    missing, size = np.isnan(values), backbone.config.context_length
    guided = _outline_long_gaps(backbone, values)
    predicted = sweep(predict, guided, backbone.device, size, (min(MARGIN, size // 4),) * 2, missing, outputs=2)
    return np.where(np.isnan(guided), predicted[..., 0], guided), predicted[..., 1]


def _outline_long_gaps(backbone: SymTimeModel, values: np.ndarray) -> np.ndarray:
    """Fill the depths of gaps that are longer than those of pre-training, from strided views where they are short."""
    time = np.arange(len(values))[:, None]
    missing = np.isnan(values)
    before = np.maximum.accumulate(np.where(missing, -1, time))
    after = np.minimum.accumulate(np.where(missing, len(values), time)[::-1])[::-1]
    deep = after - before > MARGIN
    if not deep.any():
        return values
    values = values.copy()
    for channel in np.flatnonzero(deep.any(0)):
        column = values[:, channel]
        views = np.append(column, [np.nan] * (-len(column) % COARSENING)).reshape(-1, COARSENING)
        views[np.argmax(~missing[:, channel]) // COARSENING, np.isnan(views).all(0)] = np.nanmean(column)
        column[deep[:, channel]] = _fill(backbone, views)[0].ravel()[: len(column)][deep[:, channel]]
    return values


def _borrow(backbone: SymTimeModel, values: np.ndarray, filled: np.ndarray, width: np.ndarray) -> np.ndarray:
    """Fill again what the other channels do not explain of each one, and trust the narrower band more."""
    missing = np.isnan(values)
    centred = filled - filled[0]
    unit = np.abs(centred).max(0)
    scaled = centred / np.where(unit > 0, unit, 1)
    explained = np.zeros_like(values)
    for gapped, channel_missing in enumerate(missing.T):
        if channel_missing.any():
            explained[:, gapped] = _explain(scaled, missing, gapped) * unit[gapped]
    helped = explained.any(0)
    rest, rest_width = _fill(backbone, (values - explained)[:, helped])
    weight = trust(torch.from_numpy(rest_width), torch.from_numpy(width[:, helped])).numpy()
    filled[:, helped] += weight * (rest + explained[:, helped] - filled[:, helped])
    return filled


def _explain(scaled: np.ndarray, missing: np.ndarray, channel: int) -> np.ndarray:
    """The part of a channel that moves with the others, fitted over spans like those of its own gaps."""
    gaps = np.count_nonzero(np.diff(missing[:, channel], prepend=False, append=False)) / 2
    span = int(np.clip(missing[:, channel].sum() / gaps / 2, 1, 24))
    rows = np.flatnonzero(
        ~(missing[: -2 * span, channel] | missing[span:-span, channel] | missing[2 * span :, channel])
    )
    rows = rows[:: len(rows) // 20_000 + 1] + span
    if len(rows) < 30:
        return np.zeros(len(scaled))
    bends = scaled[rows] - (scaled[rows - span] + scaled[rows + span]) / 2
    size = np.abs(bends).mean(0) + 1e-12
    bends = bends / size
    bends /= np.sqrt(np.maximum(np.abs(bends).max(1, keepdims=True) / 4, 1))  # outliers must not set the fit
    target = bends[:, channel]
    likeness = np.abs(target @ bends) / (np.linalg.norm(bends, axis=0) * np.linalg.norm(target) + 1e-12)
    # A channel that is missing whenever this one is has nothing to lend.
    likeness *= (~missing[missing[:, channel]]).mean(0) > 0.1
    others = [i for i in np.argsort(-likeness)[:NEIGHBOURS] if likeness[i] > max(0.1, 4 * np.sqrt(span / len(rows)))]
    gram = bends[:, others].T @ bends[:, others]
    weights = np.linalg.solve(gram + np.diag(0.01 * gram.diagonal()), bends[:, others].T @ target)
    return scaled[:, others] @ (weights * size[channel] / size[others])
