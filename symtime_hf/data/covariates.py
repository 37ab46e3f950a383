"""Known inputs, such as price or temperature, laid on the steps of a panel's past and future."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from symtime_hf.data.columns import Names, holds_dates, is_numeric, listing, matching, resolve
from symtime_hf.data.frames import is_table, to_frame
from symtime_hf.data.panel import Panel, TableOptions, in_zone, read_times
from symtime_hf.data.reading.numbers import to_floats
from symtime_hf.data.time.axis import show, to_ticks


@dataclass(frozen=True)
class Covariates:
    """`values[i]` is `(steps, columns)` for series `i`, NaN where unknown. A categorical column holds codes."""

    names: list[Any]
    categorical: list[bool]
    values: list[np.ndarray]


def future_frame(future: Any) -> pd.DataFrame:
    """The table of known future values, without columns that are empty, as the target's often is."""
    if not is_table(future):
        raise TypeError(f"`future` must be a table with the history's column names, not a {type(future).__name__}")
    return to_frame(future).dropna(axis=1, how="all")


def past_covariates(panel: Panel, names: Names) -> Covariates:
    """Columns of the panel's own table."""
    frame = panel.table.frame
    chosen = resolve(frame, names, "covariates")
    if both := [name for name in chosen if name in panel.channels]:
        raise ValueError(f"column {both[0]!r} cannot be both a `target` and one of the `covariates`; choose one")
    encoded = [_encode(frame[name], frame[name].iloc[:0]) for name in chosen]
    past, _, categorical = zip(*encoded, strict=True)
    return Covariates(chosen, list(categorical), panel.spread(np.column_stack(past)))


def join_future(panel: Panel, future: pd.DataFrame, horizon: int, options: TableOptions) -> Covariates:
    """The columns of `future`, over each series' past and then its next `horizon` steps."""
    frame = panel.table.frame
    future = future.rename(columns=lambda name: next(iter(matching(frame, [name])), name))
    times, time_columns = _future_times(panel, future, options)
    skipped = [*time_columns, *panel.table.time_columns, *panel.ids, *panel.channels]
    names = [name for name in future if name not in skipped and not holds_dates(future[name])]
    if strangers := [name for name in names if name not in frame]:
        raise ValueError(f"`future` has {listing(strangers)}, which the history lacks; add its past values or drop it")
    if not names:
        raise ValueError(
            "`future` has no column beside the time, id and `target`; add the known inputs or leave it out"
        )

    rows = _future_rows(panel, future, times, horizon)
    past, ahead, categorical = zip(*(_encode(frame[name], future[name].take(rows)) for name in names), strict=True)
    coming = np.column_stack(ahead)
    for row, column in np.argwhere(np.isnan(coming))[:1]:
        raise ValueError(f"column {names[column]!r} of `future` has no value in row {rows[row] + 1}; fill it")
    pairs = zip(panel.spread(np.column_stack(past)), coming.reshape(len(panel.series), horizon, -1), strict=True)
    return Covariates(names, list(categorical), [np.concatenate(pair) for pair in pairs])


def _future_times(panel: Panel, future: pd.DataFrame, options: TableOptions) -> tuple[pd.Index | None, list[Any]]:
    names, frame = panel.table.time_columns, panel.table.frame
    if not names:
        return None, [name for name in future if name == panel.time_name]
    if all(name in future and {future[name].dtype.kind, frame[name].dtype.kind} <= {*"OU"} for name in names):
        # A few rows of 01/02/2024 could be read either way; the history settles which.
        both = pd.concat([future[names], frame[names].drop_duplicates()], ignore_index=True)
        times, used = read_times(both, {**options, "time_column": names})
        return None if times is None else times[: len(future)], used
    return read_times(future, {**options, "time_column": names if set(names) <= set(future) else None})


def _future_rows(panel: Panel, future: pd.DataFrame, times: pd.Index | None, horizon: int) -> np.ndarray:
    """The row of `future` for each series and step. Without an id column, all series share the rows."""
    shared = [name for name in panel.ids if name in future]
    labels = pd.concat([panel.ids[shared].astype(str), future[shared].astype(str)], ignore_index=True)
    codes = labels.groupby(shared).ngroup().to_numpy() if shared else np.zeros(len(panel.ids) + len(future), int)
    wanted, given = np.repeat(codes[: len(panel.ids)], horizon), codes[len(panel.ids) :]
    following = panel.following(horizon)
    if times is None:
        wanted_ticks = np.tile(np.arange(horizon), len(panel.ids))
        given_ticks = pd.Series(given).groupby(given).cumcount().to_numpy()
    else:
        zone = getattr(following, "tz", None)
        if zone is None and getattr(times, "tz", None) is not None:
            raise ValueError("the times of `future` have a zone and the history's have none; set `timezone`")
        times = times if zone is None else in_zone(times, zone, given)
        wanted_ticks, given_ticks = to_ticks(following).utc, to_ticks(times).utc
    index = pd.MultiIndex.from_arrays([given, given_ticks])
    if index.has_duplicates:
        row = index.duplicated().argmax() + 1
        raise ValueError(f"row {row} of `future` repeats a time; keep one row for each series and time")
    rows = index.get_indexer(pd.MultiIndex.from_arrays([wanted, wanted_ticks]))
    for at in np.flatnonzero(rows < 0)[:1]:
        raise ValueError(
            f"`future` has no row for {show(following[at])} of {panel.describe(at // horizon)}; "
            "it must cover every step of `horizon`"
        )
    return rows


def _encode(past: pd.Series, future: pd.Series) -> tuple[np.ndarray, np.ndarray, bool]:
    """A column's past and future as floats, and whether they are the codes of categories."""
    past, future = _flags_as_digits(past), _flags_as_digits(future)
    if is_numeric(past) and not (past.nunique() == 1 and past.hasnans):
        before, after = to_floats(past), to_floats(future)
        if np.isinf(before).any() or np.isinf(after).any():
            raise ValueError(f"column {past.name!r} holds an infinity; replace it")
        return before, after, False
    before_text, after_text = (
        column.astype("string").str.strip().str.casefold().str.removesuffix(".0") for column in (past, future)
    )
    labels = pd.Index(before_text.dropna().unique())
    # An empty cell is a category too: a column of holidays is empty on ordinary days.
    codes = labels.get_indexer(after_text)
    if len(new := future[(codes < 0) & future.notna()].unique()):
        warnings.warn(f"no effect is known for {listing(list(new))}, new in column {past.name!r}", stacklevel=2)
    return labels.get_indexer(before_text).astype(float), codes.astype(float), True


def _flags_as_digits(column: pd.Series) -> pd.Series:
    """A flag may be True in one table, and "TRUE" or 1 in the other."""
    if column.dtype.kind == "b":
        return column.astype("Int8")
    if column.dtype.kind in "OU" and not isinstance(column.dtype, pd.CategoricalDtype):
        return column.astype("string").replace({r"(?i)^true$": "1", r"(?i)^false$": "0"}, regex=True)
    return column
