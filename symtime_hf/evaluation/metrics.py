"""Metrics in numpy. Each takes the truth first, and a NaN there counts in nothing.

A NaN prediction of a known value is not skipped, as that would reward a model for failing. scikit-learn scores the
flags; its errors of regression take no NaN and no axis, so those are written here.
"""

from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Axis = int | tuple[int, ...] | None

VUS_THRESHOLDS = 250


def mse(actual: ArrayLike, forecast: ArrayLike, axis: Axis = None) -> Any:
    """Mean squared error."""
    actual, forecast = _paired(actual, forecast)
    return _mean((actual - forecast) ** 2, ~np.isnan(actual), axis)


def mae(actual: ArrayLike, forecast: ArrayLike, axis: Axis = None) -> Any:
    """Mean absolute error."""
    actual, forecast = _paired(actual, forecast)
    return _mean(np.abs(actual - forecast), ~np.isnan(actual), axis)


def mape(actual: ArrayLike, forecast: ArrayLike, axis: Axis = None) -> Any:
    """Mean absolute percentage error, in percent. It is infinite if a zero is missed."""
    actual, forecast = _paired(actual, forecast)
    return 100 * _mean(_ratio(np.abs(actual - forecast), np.abs(actual)), ~np.isnan(actual), axis)


def smape(actual: ArrayLike, forecast: ArrayLike, axis: Axis = None) -> Any:
    """Symmetric MAPE as in the M4 competition, from 0 to 200."""
    actual, forecast = _paired(actual, forecast)
    return 200 * _mean(_ratio(np.abs(actual - forecast), np.abs(actual) + np.abs(forecast)), ~np.isnan(actual), axis)


def mase_scale(history: ArrayLike, season: int = 1) -> Any:
    """Seasonal naive's mean absolute error within `history` (time, [channels]); NaN if it never moves."""
    if season < 1:
        raise ValueError(f"`season` must be at least 1, not {season}")
    values = np.asarray(history, dtype=float)
    changes = np.abs(values[season:] - values[:-season])
    scale = _mean(changes, ~np.isnan(changes), 0)
    return np.where(scale > 0, scale, np.nan)[()]


def mase(actual: Any, forecast: Any, history: Any, season: int = 1) -> float:
    """Mean absolute scaled error: each series' MAE over its `mase_scale`, averaged over the series that have one.

    `actual` and `forecast` are (horizon,) for one series, or (series, horizon, [channels]) with a list of histories.
    """
    actual, forecast = _paired(actual, forecast)
    if actual.ndim == 1:
        actual, forecast, history = actual[None], forecast[None], [history]
    scales = np.array([mase_scale(past, season) for past in history])
    errors = mae(actual, forecast, axis=1)
    if scales.shape != errors.shape:
        raise ValueError(f"`history` must hold the past of each series: {errors.shape} of them, not {scales.shape}")
    return float(_mean(errors / scales, ~np.isnan(scales) & ~np.isnan(actual).all(axis=1)))


def owa(actual: Any, forecast: Any, history: Any, season: int = 1) -> float:
    """M4's overall weighted average: the mean of SMAPE and MASE, each over Naive2's. Shapes are as for `mase`."""
    actual, forecast = _paired(actual, forecast)
    if actual.ndim == 1:
        actual, forecast, history = actual[None], forecast[None], [history]
    scaled = mase(actual, forecast, history, season)
    naive = np.array([np.apply_along_axis(naive2, 0, past, actual.shape[1], season) for past in history])
    return float(smape(actual, forecast) / smape(actual, naive) + scaled / mase(actual, naive, history, season)) / 2


def quantile_loss(actual: ArrayLike, quantiles: ArrayLike, levels: ArrayLike, axis: Axis = None) -> Any:
    """Pinball loss, averaged over `levels`, which are the last axis of `quantiles`."""
    actual, quantiles, levels = (np.asarray(x, dtype=float) for x in (actual, quantiles, np.atleast_1d(levels)))
    if quantiles.shape != (*actual.shape, len(levels)):
        raise ValueError(f"the quantiles must have shape {(*actual.shape, len(levels))}, not {quantiles.shape}")
    miss = actual[..., None] - quantiles
    return _mean((miss * (levels - (miss < 0))).mean(-1), ~np.isnan(actual), axis)


def coverage(actual: ArrayLike, low: ArrayLike, high: ArrayLike, axis: Axis = None) -> Any:
    """The share of values from `low` to `high`, both included."""
    (actual, low), (_, high) = _paired(actual, low), _paired(actual, high)
    return _mean((low <= actual) & (actual <= high), ~np.isnan(actual), axis)


def seasonal_naive(history: ArrayLike, horizon: int, season: int) -> np.ndarray:
    """The latest known value at each step's place in the season, or else the latest of all."""
    past = np.asarray(history, dtype=float)
    last = past[-season:]
    if len(last) < season or np.isnan(last).any():
        seasons = np.pad(past, (-len(past) % season, 0), constant_values=np.nan).reshape(-1, season)[::-1]
        last = seasons[np.isnan(seasons).argmin(axis=0), np.arange(season)]
        last = np.where(np.isnan(last), past[~np.isnan(past)][-1], last)
    return np.resize(last, horizon)


def naive2(history: ArrayLike, horizon: int, season: int) -> np.ndarray:
    """M4's benchmark: the last value, seasonally adjusted if the series passes a 90 % test of autocorrelation."""
    past = np.asarray(history, dtype=float)
    past = past[np.isnan(past).argmin() :]
    factors = np.ones(season)
    if season > 1 and len(past) >= 3 * season and (past > 0).all() and np.ptp(past) > 0:
        centred = past - past.mean()
        acf = np.array([centred[lag:] @ centred[:-lag] for lag in range(1, season + 1)]) / (centred @ centred)
        if abs(acf[-1]) > 1.645 * np.sqrt((1 + 2 * acf[:-1] @ acf[:-1]) / len(past)):
            average = np.convolve(np.full(season, 1 / season), [1] if season % 2 else [0.5, 0.5])
            steps = np.arange(season // 2, len(past) - season // 2)
            ratios = past[steps] / np.convolve(past, average, "valid")
            factors = np.bincount(steps % season, ratios) / np.bincount(steps % season)
    level = seasonal_naive(past / np.resize(factors, len(past)), horizon, 1)
    return level * factors[np.arange(len(past), len(past) + horizon) % season]


def accuracy(labels: ArrayLike, predicted: ArrayLike) -> float:
    """The share of classes, numbers or names, that are right."""
    labels, predicted = _paired(labels, predicted, dtype=None)
    return float(_mean(labels == predicted, labels == labels))


def precision(labels: ArrayLike, flags: ArrayLike) -> float:
    """The share of flagged steps that are anomalies; 0 if none is flagged."""
    return _of_flags("precision_score", labels, flags)


def recall(labels: ArrayLike, flags: ArrayLike) -> float:
    """The share of anomalous steps that are flagged; 0 if there are none."""
    return _of_flags("recall_score", labels, flags)


def f1(labels: ArrayLike, flags: ArrayLike) -> float:
    """The harmonic mean of precision and recall, step by step."""
    return _of_flags("f1_score", labels, flags)


def point_adjusted_f1(labels: ArrayLike, flags: ArrayLike) -> float:
    """F1 after one flag in a run of anomalous steps counts for the whole run. Random flags score well on it."""
    labels, flags = _flagged(labels, flags)
    run = np.cumsum(np.diff(labels, prepend=False) & labels)
    return f1(labels, flags | (labels & np.isin(run, run[labels & flags])))


def incident_f1(labels: ArrayLike, flags: ArrayLike, lull: int = 10) -> float:
    """The harmonic mean of the share of anomalous runs that hold a flag, and of alarms that hold an anomaly.

    Flags with at most `lull` steps between them are one alarm. The second share is scaled by that of the normal steps
    that are not flagged, so that long alarms gain nothing.
    """
    labels, flags = _flagged(labels, flags)
    found, real = (
        np.mean([other[run[0] : run[-1] + 1].any() for run in runs_of(marked, gap)] or [np.False_])
        for marked, other, gap in ((labels, flags, 0), (flags, labels, lull))
    )
    real *= 1 - (flags & ~labels).sum() / max(1, (~labels).sum())
    return float(2 * found * real / (found + real)) if found else 0.0


def runs_of(marked: np.ndarray, lull: int = 0) -> list[np.ndarray]:
    """The marked steps, in groups with more than `lull` unmarked steps between them."""
    steps = np.flatnonzero(marked)
    return np.split(steps, np.flatnonzero(np.diff(steps) > lull + 1) + 1) if len(steps) else []


def average_precision(labels: ArrayLike, scores: ArrayLike) -> float:
    """The area under the precision-recall steps; NaN without anomalies."""
    labels, scores = _scored(labels, scores)
    ranks = np.unique(scores, return_inverse=True)[1]  # scikit-learn refuses an infinite score
    return float(_sklearn().average_precision_score(labels, ranks)) if labels.any() else np.nan


def vus_pr(labels: ArrayLike, scores: ArrayLike, window: int = 100) -> float:
    """Volume under the precision-recall surface (Paparrizos et al., 2022), as the TSB-AD benchmark defines it.

    It is a range-aware average precision, averaged over tolerances of 0 to `window` steps around each anomaly.
    """
    labels, scores = _scored(labels, scores)
    if not labels.any():
        return np.nan
    cuts = np.sort(-scores)[np.linspace(0, len(scores) - 1, VUS_THRESHOLDS).astype(int)]
    rank = np.searchsorted(cuts, -scores)  # the first threshold that flags each step

    def flagged(ranks: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(ranks, weights, VUS_THRESHOLDS).cumsum()

    starts, stops = np.flatnonzero(np.diff(labels, prepend=False, append=False)).reshape(-1, 2).T
    total, inside, areas = flagged(rank), flagged(rank[labels]), []
    padded = np.append(rank, VUS_THRESHOLDS)
    for width in range(window + 1):
        reach = np.arange(1, width // 2 + 1)
        near = np.concatenate([starts[:, None] - reach, stops[:, None] - 1 + reach]).ravel()
        credit = np.resize(np.sqrt(1 - reach / max(width, 1)), len(near))
        usable = (near >= 0) & (near < len(labels))
        usable[usable] = ~labels[near[usable]]
        steps, place = np.unique(near[usable], return_inverse=True)
        beside = flagged(rank[steps], np.bincount(place, credit[usable]).clip(max=1))

        apart = starts[1:] - stops[:-1] >= 2 * len(reach)  # anomalies whose margins overlap are one event
        edges = np.stack([starts[np.r_[True, apart]] - len(reach), stops[np.r_[apart, True]] + len(reach)], 1)
        events = np.minimum.reduceat(padded, edges.clip(0, len(labels)).ravel())[::2]
        found = np.minimum((inside + beside) / (inside[-1] + beside / 2), 1) * flagged(events) / len(events)
        areas.append(np.diff(found, prepend=0) @ ((inside + beside) / total))
    return float(np.mean(areas))


def _sklearn() -> ModuleType:
    return import_module("sklearn.metrics")  # it takes a second to import, which a backtest should not pay


def _of_flags(metric: str, labels: ArrayLike, flags: ArrayLike) -> float:
    labels, flags = _flagged(labels, flags)
    return float(getattr(_sklearn(), metric)(labels, flags, zero_division=0)) if len(labels) else 0.0


def _paired(actual: ArrayLike, predicted: ArrayLike, dtype: type | None = float) -> tuple[np.ndarray, np.ndarray]:
    """Broadcasting would compare (n,) with (n, 1) as n * n pairs, so the shapes must be equal."""
    actual, predicted = np.asarray(actual, dtype=dtype), np.asarray(predicted, dtype=dtype)
    if actual.shape != predicted.shape:
        raise ValueError(f"the truth has shape {actual.shape} and the predictions {predicted.shape}; make them equal")
    return actual, predicted


def _scored(labels: ArrayLike, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    labels, scores = _paired(labels, scores)
    known = ~np.isnan(labels)
    if np.isnan(scores[known]).any():
        raise ValueError("a labelled step has no score; score it, or set its label to NaN")
    return _binary(labels[known], "labels"), scores[known]


def _flagged(labels: ArrayLike, flags: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    labels, flags = _scored(labels, flags)
    return labels, _binary(flags, "flags")


def _binary(values: np.ndarray, name: str) -> np.ndarray:
    if len(others := values[(values != 0) & (values != 1)]):
        raise ValueError(f"{name} must be 0 or 1, not {others[0]:g}")
    return values == 1


def _ratio(error: np.ndarray, size: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.divide(error, size, out=np.zeros_like(error), where=error != 0)


def _mean(values: np.ndarray, known: np.ndarray, axis: Axis = None) -> Any:
    """NaN, with no warning, where nothing is known."""
    with np.errstate(invalid="ignore"):
        return np.sum(values, axis, where=known) / np.sum(known, axis)
