"""Anomaly scores: how much the model is surprised, and how far the series strays from the reference."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.ndimage import uniform_filter1d

from symtime_hf.inference.fusion import SURPRISE_SPANS, WINDOWS, fuse
from symtime_hf.inference.novelty import ReferenceWindows, without_drift
from symtime_hf.inference.relations import fit_relations
from symtime_hf.inference.sweep import sweep
from symtime_hf.models.layers.heads import MEDIAN
from symtime_hf.models.tasks.anomaly_detection import HIGH, LOW, OUTLIER, SymTimeForAnomalyDetection

WARM_UP = 384  # steps of history that a window gives to the first step that it scores


@dataclass
class Detection:
    """
    Args:
        scores: (time,) how unusual each step is. Normal steps score below about 1.
        flags: (time,) whether the score is above `threshold`.
        channel_scores: (time, channels) each channel's part in the score.
        threshold: Set on the reference, or without one on the bulk of the series' own scores.
    """

    scores: np.ndarray
    flags: np.ndarray
    channel_scores: np.ndarray
    threshold: float


@torch.inference_mode()
def detect_series(
    model: SymTimeForAnomalyDetection, values: np.ndarray, reference: np.ndarray | None = None
) -> Detection:
    """Score `values` (time, channels) against `reference`, or against the rest of itself."""
    model.require_trained()
    normal = values if reference is None else reference
    if normal.shape[1] != values.shape[1]:
        raise ValueError(f"The reference has {normal.shape[1]} channels and the series {values.shape[1]}.")
    centre = np.nanmedian(normal, 0)
    # A channel that never moves in the reference scores 0 there in any unit, so the threshold is not affected.
    unit = _spread(normal - centre)
    unit = np.where(unit > 0, unit, _spread(values - centre) / 10)
    normal, values = ((x - centre) / np.where(unit > 0, unit, 1) for x in (normal, values))

    trusted = reference is not None
    widths = [max(1, min(width, len(normal) // 4, len(values))) for width in WINDOWS]
    windows = [[ReferenceWindows(channel, width, trusted) for width in widths] for channel in normal.T]
    misses, usual_misses = fit_relations(normal)
    evidence = usual = np.dstack([_evidence(model, normal, windows, own=True), usual_misses])
    if trusted:
        evidence = np.dstack([_evidence(model, values, windows, own=False), misses(values)])
        drifting = np.s_[:, [each[0].wanders for each in windows], len(SURPRISE_SPANS) :]
        evidence[drifting] = without_drift(evidence[drifting], usual[drifting])
    scores, threshold = fuse(evidence, ~np.isnan(values), usual, ~np.isnan(normal), trusted)
    return Detection(scores[:, 0].copy(), scores[:, 0] > threshold, scores[:, 1:], threshold)


def _spread(centred: np.ndarray) -> np.ndarray:
    peak = np.nanmax(np.abs(centred), 0)
    return peak * np.sqrt(np.nanmean((centred / np.where(peak > 0, peak, 1)) ** 2, 0))


def _evidence(
    model: SymTimeForAnomalyDetection, values: np.ndarray, windows: list[list[ReferenceWindows]], own: bool
) -> np.ndarray:
    """(time, channels, kinds): surprise over several spans, then the distances from the reference's windows."""
    surprise = _surprise(model, values)
    spans = [np.sqrt(uniform_filter1d(surprise**2, span, axis=0).clip(0)) for span in SURPRISE_SPANS]
    distances = [
        np.hstack([known.distances(x, own) for known in each]) for each, x in zip(windows, values.T, strict=True)
    ]
    return np.concatenate([np.stack(spans, -1), np.stack(distances, 1)], -1)


def _surprise(model: SymTimeForAnomalyDetection, values: np.ndarray) -> np.ndarray:
    """How far each step lies from its forecast, in units of the forecast's reach on that side."""

    def misses(windows: torch.Tensor, shown: torch.Tensor) -> torch.Tensor:
        quantiles = model.forecast_each_patch(shown)
        miss = windows - quantiles[..., MEDIAN]
        reach = (torch.where(miss > 0, quantiles[..., HIGH], quantiles[..., LOW]) - quantiles[..., MEDIAN]).abs()
        return miss.abs() / (reach + 0.05)

    def predict(windows: torch.Tensor) -> torch.Tensor:
        result = misses(windows, windows)
        # An outlier returns in the forecasts of later seasons, so a step must also surprise with outliers hidden.
        if (again := (result > OUTLIER).any(1)).any():
            cleaned = windows.masked_fill(result > OUTLIER, torch.nan)
            result[again] = torch.minimum(result[again], misses(windows[again], cleaned[again]))
        return result[..., None]

    def run(x: np.ndarray) -> np.ndarray:
        size = model.config.context_length
        moving = np.broadcast_to(np.nanmax(x, 0, initial=-np.inf) > np.nanmin(x, 0, initial=np.inf), x.shape)
        return sweep(predict, x, model.device, size, (min(WARM_UP, size // 4), 0), moving, outputs=1)[..., 0]

    surprise = run(values)
    # The first steps have no past to be forecast from, so they are forecast backwards.
    first = min(len(values) // 2, 128)
    surprise[:first] = run(values[: first + WARM_UP][::-1])[::-1][:first]
    return np.nan_to_num(surprise).clip(0, 1e4)
