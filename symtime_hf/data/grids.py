"""Tables with periods as column headers, unfolded into a row for each time.

Either a row is a whole series, as in `country, 2021, 2022, 2023`, or it holds one part of the time and the headers
hold the other, as in `year, Jan, Feb, Mar`.
"""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from symtime_hf.data.columns import is_id_name, is_time_name, is_total, matching, mostly, simplify
from symtime_hf.data.reading.numbers import is_numeric, to_floats
from symtime_hf.data.time.dates import looks_like_clock, starting_years
from symtime_hf.data.time.headers import PeriodColumns, find_periods
from symtime_hf.data.time.parts import date_parts, find_parts
from symtime_hf.data.time.reading import holds_days

_COUNTS = ("number", "numbered", "step")  # kinds of headers that do not say what they count


def unfold(frame: pd.DataFrame, time_column: Any = None) -> pd.DataFrame:
    """The table in long form if its headers are periods. Any other stays as it is."""
    named = [] if time_column is None else np.atleast_1d(np.array(time_column, object)).tolist()
    if named == [""] or (named and len(matching(frame, named)) == len(named)):  # the user knows where the time is
        return frame
    headers = find_periods(frame)
    if headers is None:
        _refuse_bare_grid(frame)
        return frame
    labels = frame.drop(columns=headers.names)
    if headers.kind in ("month", "quarter") and labels.shape[1] and not find_parts(labels, list(labels)):
        first = labels.columns[0]
        labels = labels.rename(columns={first: "year"}) if _are_years(labels[first]) else labels
    dates = [name for name, column in labels.items() if holds_days(column)]
    clocks = [name for name, column in labels.items() if name not in dates and mostly(column, looks_like_clock)]
    parts = find_parts(labels, [name for name in labels if name not in dates + clocks], *dates[:1])
    if part := _missing_part(headers, frame, parts, bool(dates), bool(clocks)):
        return _unfold_grid(frame, labels, headers, part, parts)

    timed = [name for name in labels if is_time_name(name) and (name in parts.values() or _has_digits(labels[name]))]
    timed = list(dict.fromkeys([*timed, *dates, *clocks]))
    labels = labels.drop(columns=[*timed, *(parts[part] for part in date_parts(labels, parts))])
    names = [name for name, column in labels.items() if is_id_name(name) or not is_numeric(column)]
    if names and labels[names].duplicated().any() and not labels[names].ffill().duplicated().any():
        labels[names] = labels[names].ffill()  # a group's name is written once, as in merged cells
    one_each = bool(names) and not labels[names].duplicated().any()
    return _unfold_rows(frame, labels, headers) if _rows_are_series(headers, labels, one_each, bool(timed)) else frame


def _rows_are_series(headers: PeriodColumns, labels: pd.DataFrame, one_each: bool, timed: bool) -> bool:
    """The less the headers say, the more else must: that each row has a name of its own, and that they are many."""
    count = len(headers.periods)
    most = count >= max(3, labels.shape[1])
    if headers.kind in ("date", "year", "yearless"):
        return (one_each and (count > 2 or (headers.plain and not timed))) or (
            most and not timed and (headers.plain or len(labels) <= count)
        )
    if timed or headers.kind == "weekday":
        return False
    if headers.kind == "numbered":
        return one_each and count >= 6 and headers.consecutive
    worded = all(re.search("(?i)week|day|month|period", str(name)) for name in headers.first)
    return (one_each or worded) and (most or count >= 6)


def _missing_part(
    headers: PeriodColumns, frame: pd.DataFrame, parts: dict[str, Any], dated: bool, clocked: bool
) -> str | None:
    """The part of the time that the headers hold, if the rows hold the rest."""
    kind, count = headers.kind, len(headers.periods)
    if kind == "year":
        return "year" if "year" not in parts and date_parts(frame, {**parts, "year": headers.first[0]}) else None
    if kind == "date":
        return "date" if not dated and (clocked or {"hour", "day"} & set(parts)) else None
    in_rows = date_parts(frame, parts)
    daily = dated or bool({"day", "day_of_year"} & set(in_rows))
    from_one = headers.consecutive and headers.periods[0] == 1
    if count < 3 or kind == "yearless":
        return None
    if kind == "clock":
        return "time of day" if daily else None
    if kind == "weekday":
        return "weekday" if dated or "week" in in_rows else None
    if kind == "month" and "day" in parts and "year" not in parts and not dated:
        raise ValueError("the table has days down and months across, but no year; add a column `year`")
    if "year" in parts and not in_rows and not dated:
        by_count = {4: "quarter", 12: "month", 52: "week", 53: "week"}.get(count) if from_one else None
        return kind if kind in ("quarter", "month", "week") else by_count if kind in ("number", "step") else None
    if from_one and 28 <= count <= 31 and (in_rows == ["year", "month"] or (dated and kind == "day")):
        return "day"
    if daily and headers.consecutive and kind == "hour" and 8 <= count <= 25:
        return "hour"
    whole_day = daily and headers.consecutive and headers.periods[0] <= 1 and count in (24, 25, 48, 96)
    if whole_day and kind in (*_COUNTS, "hour") and _runs_across(frame[headers.first]):
        return "hour" if count <= 25 else "slot"
    return None


def _runs_across(block: pd.DataFrame) -> bool:
    """Whether values run on from column to column and into the next row, as hours do and numbered meters do not."""
    values = np.column_stack([to_floats(column) for _, column in block.iloc[:1000].items()])
    near, far = (np.abs(values[:, lag:] - values[:, :-lag]) for lag in (1, values.shape[1] // 3))
    overnight = np.abs(values[1:, 0] - values[:-1, -1])
    usual = [pd.Series(gaps.ravel()).mean() for gaps in (near, far, overnight)]
    return bool(usual[0] < 0.8 * usual[1] and not usual[2] > 1.5 * usual[1])


def _has_digits(column: pd.Series) -> bool:
    return column.dtype.kind not in "OU" or mostly(column, lambda cell: bool(re.search(r"\d", cell)))


def _are_years(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" and not is_id_name(column.name) and column.isin(range(1800, 2200)).mean() > 0.7


def _refuse_bare_grid(frame: pd.DataFrame) -> None:
    if frame.shape[1] in (13, 14) and frame.columns[0] == "column_1" and _are_years(frame["column_1"]):
        raise ValueError(
            "the rows look like a year and its twelve months, but have no header; add the line Year, Jan, Feb, ..., "
            "or set `time_column` to '' to take the columns as channels"
        )


def _unfold_grid(
    frame: pd.DataFrame, labels: pd.DataFrame, headers: PeriodColumns, part: str, parts: dict[str, Any]
) -> pd.DataFrame:
    """A row for each filled cell. Totals, in a column or a row, belong to no single time and are left out."""
    periods, rows = headers.periods, np.ones(len(frame), bool)
    if part == "slot":
        periods = list(range(1, len(periods) + 1))
    wraps = part == "month" and periods == [(periods[0] + n - 1) % 12 + 1 for n in range(len(periods))]
    if wraps and periods[-1] < periods[0] and starting_years(labels[parts["year"]]) is None:
        raise ValueError(
            f"the months in the headers run past December, so column {parts['year']!r} could hold the year in which "
            "a row starts or ends; write its years as 2023/24"
        )
    kept = {}
    for name, column in labels.items():
        of_time = name in parts.values() or is_time_name(name) or holds_days(column) or mostly(column, looks_like_clock)
        if of_time and column.dtype.kind in "OU":
            rows &= ~column.isin([cell for cell in column.unique() if is_total(str(cell))]).to_numpy()
        if of_time or is_id_name(name) or not is_numeric(column):
            kept[name] = column if of_time else column.astype("category")
    long = _long(frame[rows], pd.DataFrame(kept)[rows], part, periods, headers.channels)
    return long[long[list(headers.channels)].notna().any(axis=1)].reset_index(drop=True)


def _unfold_rows(frame: pd.DataFrame, labels: pd.DataFrame, headers: PeriodColumns) -> pd.DataFrame:
    """A series for each row. Its other cells become categories, so that none is taken for values."""
    if len(frame) > 2 and any(is_total(str(cell)) for cell in labels.iloc[-1]):
        values = np.column_stack([to_floats(frame[name]) for name in headers.first[:5]])
        if np.allclose(np.nansum(values[:-1], axis=0), values[-1], rtol=0.01):
            warnings.warn("left out a row below the data: the total of the others", stacklevel=2)
            frame, labels = frame[:-1], labels[:-1]
    ids = labels.astype("category") if labels.shape[1] else pd.DataFrame({"series_id": frame.index})
    # Above the rows' names, "Date" or "Year" says what the headers are.
    ids = ids.rename(columns=dict.fromkeys([name for name in ids if is_time_name(name)][:1], "series"))
    if headers.kind in ("date", "year", "clock"):
        return _long(frame, ids, "time", headers.periods, headers.channels)
    steps = np.array(headers.periods)
    if headers.kind == "number" and steps.min() > 20_000 and steps.max() < 80_000:  # a spreadsheet's day numbers
        return _long(frame, ids, "date", headers.periods, headers.channels)
    if headers.kind in ("month", "quarter", "week") and np.count_nonzero(np.diff(steps) < 0) == 1:
        steps += (steps < steps[0]) * steps.max()  # a year that starts in April counts on to 15
    long = _long(frame, ids, "step", steps.tolist(), headers.channels)
    # With no dates, a row's empty cells after its last value only pad it to the table's width.
    filled = long[list(headers.channels)].notna().any(axis=1).to_numpy().reshape(len(frame), -1)
    lasts = np.where(filled, steps, steps.min()).max(axis=1, keepdims=True)
    return long[(steps <= lasts).ravel()].reset_index(drop=True)


def _long(
    frame: pd.DataFrame, labels: pd.DataFrame, name: str, periods: Sequence[Any], channels: dict[str, list[Any]]
) -> pd.DataFrame:
    new = {simplify(each) for each in (name, *channels)}
    labels = labels.rename(columns={label: f"{label} (label)" for label in labels if simplify(label) in new})
    long = labels.take(np.repeat(np.arange(len(frame)), len(periods))).reset_index(drop=True)
    long[name] = pd.Index(periods).take(np.tile(np.arange(len(periods)), len(frame)))
    for channel, names in channels.items():
        block = frame.reindex(columns=names)
        for text in [each for each, dtype in block.dtypes.items() if dtype.kind not in "iuf"]:
            block[text] = to_floats(block[text])
        long[channel] = block.to_numpy(np.float64, na_value=np.nan).ravel()
    return long
