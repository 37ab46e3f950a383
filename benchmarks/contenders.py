"""SymTime and its peers behind the same calls. A peer's library is imported only when it is asked for."""

from collections.abc import Callable
from itertools import product
from operator import attrgetter

import numpy as np
import pandas as pd
import torch
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from symtime_hf import SymTimeModel, SymTimePipeline

LEVELS = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]


def symtime(name: str) -> SymTimePipeline:
    """`untrained` is symtime-base's code and size with its initial random weights."""
    if name != "untrained":
        return SymTimePipeline.from_pretrained(name)
    trained = symtime("symtime-base").model
    torch.manual_seed(0)
    return SymTimePipeline(SymTimeModel(trained.config).to(trained.device, trained.dtype).eval())


def forecaster(name: str, levels: list[float] = LEVELS) -> Callable[[list[np.ndarray], int], tuple]:
    """Histories and a horizon to quantiles (series, horizon, levels) and means. Chronos's mean is its median."""
    if "chronos" not in name:
        pipe = symtime(name)
        return lambda histories, horizon: attrgetter("quantiles", "mean")(
            pipe.forecast(histories, horizon, quantiles=levels)
        )
    from chronos import BaseChronosPipeline

    peer = BaseChronosPipeline.from_pretrained(name)

    def forecast(histories: list[np.ndarray], horizon: int) -> tuple:
        result = np.empty((len(histories), horizon, len(levels)))
        order = np.argsort([len(x) for x in histories], kind="stable")  # like lengths together, as SymTime does
        for chosen in np.split(order, range(32, len(order), 32)):
            peaks = [np.nanmax(np.abs(histories[i])) or 1 for i in chosen]  # keeps hash rates within float32
            batch = [torch.tensor(histories[i] / peak).float() for i, peak in zip(chosen, peaks, strict=True)]
            quantiles, _ = peer.predict_quantiles(batch, prediction_length=horizon, quantile_levels=levels)
            result[chosen] = [q.reshape(horizon, -1).numpy() * peak for q, peak in zip(quantiles, peaks, strict=True)]
        return result, result[..., levels.index(0.5)]

    return forecast


def imputer(name: str) -> Callable[[np.ndarray], np.ndarray]:
    if name == "linear":
        return lambda table: pd.DataFrame(table).interpolate(limit_direction="both").to_numpy()
    return symtime(name).impute


def detector(name: str, mode: str = "reference") -> Callable[[np.ndarray, np.ndarray], tuple]:
    """A series and a reference to scores, and to flags if the method has any."""
    if name == "many-windows":
        return lambda values, reference: (many_windows(values, reference), None)
    if name in ("sub-pca", "nearest-window"):
        return lambda values, reference: (window_scores(name, values, reference), None)
    pipe = symtime(name)
    find = {
        "reference": pipe.detect,
        "alone": lambda values, _: pipe.detect(values),
        "stream": lambda values, reference: pipe.monitor(reference).update(values),
    }[mode]
    return lambda values, reference: attrgetter("scores", "flags")(find(values, reference))


def many_windows(values: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The nearest window at five widths, raw and standardised, each measured in its own usual range."""
    total = np.zeros(len(values))
    for width, standardise in product((4, 16, 48, 128, 256), (False, True)):
        if width + 10 < min(len(values), len(reference)):
            scores = window_scores("nearest-window", values, reference, width, standardise, max(1, width // 16))
            median, upper = np.quantile(scores, [0.5, 0.8])
            total += np.maximum(scores - median, 0) / (upper - median + 1e-9)
    return total


def window_scores(
    kind: str, values: np.ndarray, reference: np.ndarray, width: int = 48, standardise: bool = False, stride: int = 1
) -> np.ndarray:
    """Each window's distance from the reference's four main axes, or from its nearest window; summed over channels."""
    distances = np.full(len(values), np.nan)
    measured = distances[: len(values) - width + 1 : stride]
    measured[:] = 0
    for channel, unit in enumerate(np.vstack([values, reference]).std(0)):
        if unit == 0:
            continue
        new, known = (sliding_window_view(x[:, channel] / unit, width).copy() for x in (values, reference))
        if standardise:
            new, known = ((x - x.mean(1)[:, None]) / (x.std(1)[:, None] + 0.05) for x in (new, known))
        new = new[::stride]
        if kind == "sub-pca":
            axes = PCA(4, svd_solver="full").fit(known)
            measured += np.linalg.norm(new - axes.inverse_transform(axes.transform(new)), axis=1)
        else:
            measured += NearestNeighbors(n_neighbors=1, algorithm="brute").fit(known).kneighbors(new)[0][:, 0]
    return pd.Series(distances).rolling(width, min_periods=1).mean().ffill().to_numpy()
