"""Series as other forecasting libraries hold them, forecast as one table by the pipeline."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from symtime_hf.checks import quantile_levels
from symtime_hf.inference.pipeline import SymTimePipeline

Model = str | os.PathLike[str] | SymTimePipeline
DECILES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


@dataclass(frozen=True)
class Item:
    """One series.

    Attributes:
        times: those of its steps, and then those of the horizon.
        target: `(steps, channels)`.
        known: covariates by name, with a value for each of `times`.
        past: covariates that end with the target.
    """

    times: pd.Index
    target: np.ndarray
    known: Mapping[Any, np.ndarray] = field(default_factory=dict)
    past: Mapping[Any, np.ndarray] = field(default_factory=dict)


def as_pipeline(model: Model) -> SymTimePipeline:
    """A pipeline as it is, or a checkpoint's. Libraries copy a model for each fit, so the copies share one load."""
    if isinstance(model, SymTimePipeline):
        return model
    files = frozenset((file.resolve(), file.stat().st_mtime_ns) for file in Path(model).glob("*"))
    return _load(os.fspath(model), files)


@lru_cache(maxsize=2)
def _load(name: str, files: object) -> SymTimePipeline:
    """`files` makes a folder that was written again load again."""
    return SymTimePipeline.from_pretrained(name)


def forecast_items(
    model: Model, items: Sequence[Item], horizon: int, quantiles: Sequence[float], cross_learning: bool
) -> np.ndarray:
    """`(items, horizon, channels, quantiles + 1)`: the quantiles, then the mean. NaN for a channel without values."""
    distinct = quantile_levels(list(dict.fromkeys(round(float(level), 7) for level in quantiles)))
    arguments, empty = _as_table(items, horizon)
    table = as_pipeline(model).forecast(**arguments, quantiles=distinct, cross_learning=cross_learning)
    columns = [*(f"{round(float(level), 7):g}" for level in quantiles), "mean"]
    found = table[columns].to_numpy(float).reshape(*empty.shape, horizon, -1)
    return np.where(empty[..., None, None], np.nan, found).swapaxes(1, 2)


def sample_items(
    model: Model, items: Sequence[Item], horizon: int, paths: int, seed: int, cross_learning: bool
) -> np.ndarray:
    """`(items, horizon, channels, paths)`."""
    arguments, empty = _as_table(items, horizon)
    table = as_pipeline(model).sample(**arguments, paths=paths, seed=seed, cross_learning=cross_learning)
    found = table["value"].to_numpy(float).reshape(*empty.shape, paths, horizon)
    return np.where(empty[..., None, None], np.nan, found).transpose(0, 3, 1, 2)


def _as_table(items: Sequence[Item], horizon: int) -> tuple[dict[str, Any], np.ndarray]:
    """The pipeline's arguments, and `(items, channels)`: which have no value."""
    _check(items, horizon)
    lengths = np.array([len(item.target) for item in items])
    ends, series = np.cumsum(lengths), np.repeat(np.arange(len(items), dtype=np.int32), lengths + horizon)
    ahead = np.zeros(len(series), bool)
    ahead[(np.cumsum(lengths + horizon)[:, None] - np.arange(1, horizon + 1)).ravel()] = True

    times = items[0].times.append([item.times for item in items[1:]])
    if isinstance(times, pd.PeriodIndex):  # in pandas 2, `to_timestamp` ends with the year 2262
        times = pd.DatetimeIndex(times.asfreq("us", "start").asi8.view("M8[us]"))
    known = {f"known_{name}": np.concatenate([item.known[name] for item in items]) for name in items[0].known}
    past = {f"past_{name}": np.concatenate([item.past[name] for item in items]) for name in items[0].past}
    whole = pd.DataFrame({"series": series, "time": times, **known}, copy=False)

    values = np.concatenate([item.target for item in items], dtype=float)
    empty = ~np.logical_or.reduceat(~np.isnan(values), ends - lengths)
    if empty.any():
        warnings.warn(f"series {empty.any(axis=1).argmax()} has no value ({empty.sum():,} such in all)", stacklevel=4)
        values[ends - 1] = np.where(empty, 0, values[ends - 1])  # or the pipeline would leave it out
    targets = {f"target_{channel}": column for channel, column in enumerate(values.T)}

    future = whole[ahead].dropna(axis=1, how="all").reset_index(drop=True)
    freqs = {getattr(item.times, "freq", None) for item in items}
    return {
        "data": whole[~ahead].reset_index(drop=True).assign(**targets, **past),
        "horizon": horizon,
        "future": future if future.shape[1] > 2 else None,
        "past_covariates": [*(name for name in known if name not in future), *past],
        "id_column": "series",
        "time_column": "time",
        "target": list(targets),
        "freq": freqs.pop() if len(freqs) == 1 else None,
        "absent": "missing",
        "na_values": "none",  # these libraries mark a missing value with NaN alone
    }, empty


def _check(items: Sequence[Item], horizon: int) -> None:
    first = items[0]
    for number, item in enumerate(items):
        steps = len(item.target)
        if not steps:
            raise ValueError(f"series {number} is empty; it needs at least one step")
        if (item.target.shape[1], item.known.keys(), item.past.keys()) != (
            first.target.shape[1],
            first.known.keys(),
            first.past.keys(),
        ):
            raise ValueError(f"series {number} has other channels or covariates than series 0; forecast them apart")
        for columns, needed in ((item.known, steps + horizon), (item.past, steps)):
            for name, column in columns.items():
                if len(column) != needed:
                    raise ValueError(
                        f"covariate {name!r} of series {number} has {len(column):,} steps and needs {needed:,}: the "
                        f"target's{', and then the horizon' * (needed > steps)}"
                    )
