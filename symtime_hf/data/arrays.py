"""Arrays, tensors and lists as float64 series, with NaN for a missing value."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

Axes = str | Sequence[str]
"""The names of an array's axes, such as "series,channels,time"."""

_ORDER = ("series", "time", "channels")


def as_series(data: Any, name: str = "the series") -> np.ndarray:
    """One series as float64, `(time,)` or `(time, channels)`, free of infinities and with a value in every channel.

    The result may share memory with `data`, so copy it before writing to it.
    """
    values = _as_floats(data, name)
    if values.ndim not in (1, 2):
        raise ValueError(f"{name} has shape {values.shape}; a series is (time,) or (time, channels)")
    check_values(values, name)
    return values


def as_series_list(data: Any) -> tuple[list[np.ndarray], bool]:
    """One series or many as a list, and whether it was just one.

    A list of numbers and an array of one or two axes are one series. A list of series and an array of shape
    `(series, time, channels)` are many.
    """
    if isinstance(data, list | tuple) or (isinstance(data, np.ndarray) and data.dtype == object and data.ndim == 1):
        many = len(data) > 0 and (isinstance(data[0], list | tuple) or getattr(data[0], "ndim", 0) > 0)
    else:
        many = getattr(data, "ndim", 0) == 3 and len(data) > 0
    if many:
        return [as_series(item, f"series {number}") for number, item in enumerate(data)], False
    return [as_series(data)], True


def read_axes(axes: Axes) -> list[str]:
    names = re.findall(r"\w+", axes) if isinstance(axes, str) else list(axes)
    if "time" not in names or len(set(names) & set(_ORDER)) < len(names):
        raise ValueError(f"`axes` must name time, and series or channels if the array has them, not {axes!r}")
    return names


def in_order(data: Any, axes: Axes | None) -> Any:
    """Arrays with their `axes` as `([series,] time[, channels])`. Without `axes`, refuse those that look otherwise."""
    many = isinstance(data, list | tuple) and len(data) > 0 and getattr(data[0], "ndim", 0) == 2
    if axes is None:
        if many or getattr(data, "ndim", 0) in (2, 3):
            _refuse_time_last(list(data[:8]) if many or data.ndim == 3 else [data], many or data.ndim == 3)
        return data
    names = read_axes(axes)
    if isinstance(data, list | tuple) and names[0] == "series":  # they may differ in length
        return [in_order(item, names[1:]) for item in data]
    values = _as_floats(data, "the array")
    if values.ndim != len(names):
        raise ValueError(f"`axes` names {len(names)} axes, but the array has shape {values.shape}; name each of them")
    values = values.transpose([names.index(name) for name in _ORDER if name in names])
    return list(values) if "series" in names else values


def as_given(values: np.ndarray, axes: Axes) -> np.ndarray:
    """An array of shape `([series,] time[, channels])` with the `axes` that the user's had; any more stay last."""
    names = read_axes(axes)
    return np.moveaxis(values, [sorted(names, key=_ORDER.index).index(name) for name in names], range(len(names)))


def check_values(values: np.ndarray, name: str, channels: Sequence[object] | None = None) -> None:
    """Refuse a series that is empty, holds an infinity or has a channel without values."""
    if values.size == 0:
        raise ValueError(f"{name} is empty; it needs at least one value")
    if np.isfinite(values).all():
        return
    values = values.reshape(len(values), -1)

    def where(channel: int) -> str:
        if channels is not None:
            return f"column {channels[channel]!r} of {name}"
        return f"channel {channel} of {name}" if values.shape[1] > 1 else name

    for step, channel in np.argwhere(np.isinf(values))[:1]:
        raise ValueError(f"{where(channel)} is infinite at step {step}; replace that value, with NaN if it is unknown")
    for channel in np.flatnonzero(np.isnan(values).all(axis=0))[:1]:
        raise ValueError(f"{where(channel)} has only missing values; leave it out or give it at least one value")


def _refuse_time_last(samples: list[Any], many: bool) -> None:
    """Refuse arrays whose last axis is far likelier time than channels.

    It is the longer, or much the smoother, or the rows look like separate series in no order.
    """
    steps, channels = samples[0].shape
    if not steps or channels < (12 if steps > 3 else 2 * steps + 4):
        return
    with warnings.catch_warnings(action="ignore"):  # of corners without values
        corners = [_as_floats(sample[:256, :256], "the array") for sample in samples]
        down, across = (np.nanmean([np.nanmean(np.abs(np.diff(c, axis=axis))) for c in corners]) for axis in (0, 1))
    longer = channels > steps and not (steps >= 32 and across > 1.5 * down)
    if longer or across < 0.5 * down or all(map(_rows_are_series, corners)):
        start = "series," * many
        likelier = "series,channels,time" if many else "series,time"
        raise ValueError(
            f"an array of shape {(steps, channels)} would be read as {steps:,} steps of {channels:,} channels, but its "
            f"last axis looks like time; set `axes` to {likelier!r}, or to '{start}time,channels' if it is not"
        )


def _rows_are_series(values: np.ndarray) -> bool:
    """Whether the rows have levels of their own, more than the columns have, and time does not run down them.

    It does not if what is peculiar to a row lasts along it, or if a row's level owes nothing to those before. The
    returns of shares have such levels too, but take both signs and have no order across a row.
    """
    if len(values) < 12:
        return False
    ranks = pd.Series(values.ravel()).rank(pct=True).fillna(0.5).to_numpy().reshape(values.shape) - 0.5
    levels = ranks.mean(axis=1) - ranks.mean()
    within = ranks - ranks.mean(axis=1, keepdims=True)
    if levels.var() <= max(2 * within.var() / values.shape[1], ranks.mean(axis=0).var() / 2):
        return False
    own = within - within.mean(axis=0)
    along, down = np.mean(own[:, 1:] * own[:, :-1]), np.mean(own[1:] * own[:-1])
    if along - 2 * max(down, 0) > max(0.08, 5 / own.size**0.5) * own.var() + 1e-9:
        return True
    memory = np.correlate(levels, levels, "full")[len(levels) :][:31].max() / (levels @ levels)
    in_order = np.mean(within[:, 1:] * within[:, :-1]) > 0.15 * within.var()
    return bool(memory < min(0.5, 3.5 / len(levels) ** 0.5) and (in_order or not (values < 0).any()))


def _as_floats(data: Any, name: str) -> np.ndarray:
    if hasattr(data, "detach"):  # a tensor; NumPy has no bfloat16
        data = data.detach().cpu()
        data = (data.double() if data.is_floating_point() else data).numpy()
    if isinstance(data, np.ma.MaskedArray):
        data = np.where(np.ma.getmaskarray(data), np.nan, data.data)
    try:
        values = np.asarray(data)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths; a series is (time,) or (time, channels)") from None
    if values.ndim == 0:
        raise TypeError(f"{name} is a {type(data).__name__}; pass an array, a tensor, a list of numbers or a table")
    if values.dtype.kind not in "biufOUST":
        raise TypeError(f"{name} holds {values.dtype} values; pass real numbers")
    if values.dtype == object:
        values = np.where(pd.isna(values), np.nan, values)
    try:
        return np.ascontiguousarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers, with NaN for a missing one: {error}") from None
