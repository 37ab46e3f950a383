"""Arrays, tensors and lists as float64 series, with NaN for a missing value."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd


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
