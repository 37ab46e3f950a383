"""SymTime and its peers behind the same calls. A peer's library is imported only when it is asked for."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import torch
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from symtime_hf import SymTimeClassifier, SymTimeModel, SymTimePipeline

LEVELS = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]


def symtime(name: str) -> SymTimePipeline:
    """`untrained` is symtime-base's code and size with its initial random weights."""
    if name != "untrained":
        return SymTimePipeline.from_pretrained(name)
    trained = symtime("symtime-base").model
    torch.manual_seed(0)
    return SymTimePipeline(SymTimeModel(trained.config).to(trained.device, trained.dtype).eval())


def forecaster(name: str) -> Callable[[list[np.ndarray], int], np.ndarray]:
    """Histories and a horizon to (series, horizon, LEVELS)."""
    if "chronos" not in name:
        pipe = symtime(name)
        return lambda histories, horizon: pipe.forecast(histories, horizon, quantiles=LEVELS).quantiles
    from chronos import BaseChronosPipeline

    peer = BaseChronosPipeline.from_pretrained(name)

    def forecast(histories: list[np.ndarray], horizon: int) -> np.ndarray:
        result = np.empty((len(histories), horizon, len(LEVELS)))
        order = np.argsort([len(x) for x in histories], kind="stable")  # like lengths together, as SymTime does
        for chosen in np.split(order, range(32, len(order), 32)):
            peaks = [np.nanmax(np.abs(histories[i])) or 1 for i in chosen]  # keeps hash rates within float32
            batch = [torch.tensor(histories[i] / peak).float() for i, peak in zip(chosen, peaks, strict=True)]
            quantiles, _ = peer.predict_quantiles(batch, prediction_length=horizon, quantile_levels=LEVELS)
            result[chosen] = [q.reshape(horizon, -1).numpy() * peak for q, peak in zip(quantiles, peaks, strict=True)]
        return result

    return forecast


def imputer(name: str) -> Callable[[np.ndarray], np.ndarray]:
    if name == "linear":
        return lambda table: pd.DataFrame(table).interpolate(limit_direction="both").to_numpy()
    return symtime(name).impute


def detector(name: str) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """A series and a reference to scores."""
    if name in ("sub-pca", "nearest-window"):
        return partial(window_scores, name)
    pipe = symtime(name)
    return lambda values, reference: pipe.detect(values, reference).scores


def window_scores(kind: str, values: np.ndarray, reference: np.ndarray, width: int = 48) -> np.ndarray:
    """Each window's distance from the reference's four main axes, or from its nearest window; summed over channels."""
    distances = np.zeros(len(values) - width + 1)
    for channel, unit in enumerate(np.vstack([values, reference]).std(0)):
        if unit == 0:
            continue
        new, known = (sliding_window_view(x[:, channel] / unit, width).copy() for x in (values, reference))
        if kind == "sub-pca":
            axes = PCA(4, svd_solver="full").fit(known)
            distances += np.linalg.norm(new - axes.inverse_transform(axes.transform(new)), axis=1)
        else:
            distances += NearestNeighbors(n_neighbors=1, algorithm="brute").fit(known).kneighbors(new)[0][:, 0]
    return pd.Series(np.append(distances, [np.nan] * (width - 1))).rolling(width, min_periods=1).mean().to_numpy()


def classifier(name: str) -> Callable[[list[np.ndarray], np.ndarray, list[np.ndarray]], np.ndarray]:
    """Training series, their labels and test series to predicted labels."""
    if name != "minirocket":
        model = symtime(name).model
        return lambda train, labels, test: SymTimeClassifier(model).fit(train, labels).predict(test)
    from aeon.classification.convolution_based import MiniRocketClassifier

    def classify(train: list[np.ndarray], labels: np.ndarray, test: list[np.ndarray]) -> np.ndarray:
        steps = np.arange(max(map(len, train + test)))  # a short series repeats its last value
        cube = np.stack([x.reshape(len(x), -1)[np.minimum(steps, len(x) - 1)].T for x in train + test])
        peer = MiniRocketClassifier(random_state=0, n_jobs=torch.get_num_threads())
        return peer.fit(cube[: len(train)], labels).predict(cube[len(train) :])

    return classify
