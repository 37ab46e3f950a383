"""Numbers and words that stand for a missing value, such as -9999."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

Markers = Sequence[str | float] | str | float

_LOW = (-99, -99.9, -99.99, -200, -888, -999, -999.9, -999.99, -999.25, -8888, -9999, -9999.9, -99999, -999999, -32768)
_HIGH = (999, 999.9, 999.99, 9999, 9999.9, 99999, 99999.9, 999999, 9999999, 32767, 65535)


def as_markers(na_values: Markers | None) -> list[str]:
    return [] if na_values is None else [str(value) for value in np.atleast_1d(np.array(na_values, object))]


def blank_markers(frame: pd.DataFrame, markers: list[str]) -> pd.DataFrame:
    """The frame with the user's markers as missing values. "none" says that there is no marker, and is not one."""
    if not (markers := [marker for marker in markers if marker != "none"]):
        return frame
    codes = pd.to_numeric(pd.Series(markers, dtype=object).str.replace(",", "."), errors="coerce").dropna().tolist()
    frame = frame.copy(deep=False)
    for name, column in frame.items():
        if column.dtype.kind in "iuf":
            values = column.to_numpy()
            hits = np.isin(
                values, np.array(codes, values.dtype if values.dtype.kind == "f" else None)
            )  # float32 rounds
        else:
            hits = column.isin([*markers, *codes]).to_numpy() if column.dtype.kind in "OU" else np.zeros(1, bool)
        if hits.any():
            frame[name] = column.mask(hits)
    return frame


def check_markers(frame: pd.DataFrame, names: Sequence[Any], refuse: bool) -> None:
    """Refuse, or else point out, a usual marker that lies far from the other values of a column."""
    for name in names:
        if frame[name].dtype.kind in "iuf" and (marker := _find_marker(frame[name])) is not None:
            message = (
                f"{marker:.10g} lies far from the other values of column {name!r}, like a marker of missing values; "
                f"set `na_values` to {marker:.10g} if it is one, or to 'none' if it is a real value"
            )
            if refuse:
                raise ValueError(message)
            warnings.warn(message, stacklevel=2)
            return


def _find_marker(column: pd.Series) -> float | None:
    lowest, highest = column.min(), column.max()
    if pd.isna(lowest) or lowest == highest:
        return None
    low, high = round(float(lowest), 2), round(float(highest), 2)
    if low in _LOW and not column.between(lowest, lowest / 2, "right").any():
        return low
    if high in _HIGH and (column == highest).sum() > 1 and column[column < highest].max() < highest / 3:
        return high
    if low in (-1, -9) and (column == lowest).sum() > 1:
        rest = column[column > lowest]
        return low if rest.min() > max(-2 * low, 2 * rest.std()) else None
    return None
