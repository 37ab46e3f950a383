"""A panel: series on regular time axes, with what it takes to answer in the user's own terms."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
import pandas as pd
import pyarrow as pa

from symtime_hf.checks import choice
from symtime_hf.data import columns
from symtime_hf.data.absence import add_zero_rows, refuse_dropped_zeros
from symtime_hf.data.aggregation import AGGREGATES, aggregate_rows
from symtime_hf.data.arrays import Axes, as_given, as_series_list, check_values, in_order, read_axes
from symtime_hf.data.columns import Names, listing, resolve
from symtime_hf.data.frames import is_table, to_frame
from symtime_hf.data.markers import Markers, as_markers, blank_markers, check_markers
from symtime_hf.data.reading.numbers import as_text, drop_markers, to_floats
from symtime_hf.data.records import Records, describe
from symtime_hf.data.time.axis import TimeAxis, build_axis, refuse_wrong_year, to_ticks
from symtime_hf.data.time.periods import Periods
from symtime_hf.data.time.reading import find_time, from_epoch, read_time

MAX_VALUES = 250_000_000
"""Steps times channels in one table, once its gaps are filled: 2 GB."""

_SERIES = pd.Index(["series"])


class TableOptions(TypedDict, total=False):
    """How to read a table. Each is found from the table when left out.

    Attributes:
        time_column: the column of times, or those that hold its parts; "" takes the rows in order.
        id_column: the column or columns that name the series; "" for a table of one series.
        target: the column or columns of values.
        freq: a pandas alias such as "h", "B" or "MS", or the step of a numeric time.
        aggregate: "sum", "mean", "last" or "count": how raw rows, such as transactions, become steps of `freq`.
            Unfinished periods at either end are left out.
        absent: what a step without a row means: 0, up to the table's last time, or "missing".
        date_order: "dmy", "mdy" or "ymd", for dates such as 01/02/2024.
        date_format: a `strptime` format, for dates written in a rare way.
        timezone: a zone such as "Europe/Berlin". Times without a zone are taken to be in it; others are converted.
        na_values: numbers or words that mean missing, such as -9999; "none" if such a number is a real value.
        axes: for arrays only: their axes, such as "series,time" or "series,channels,time".
    """

    time_column: Names | None
    id_column: Names | None
    target: Names | None
    freq: Any
    aggregate: str | None
    absent: Literal[0, "missing"] | None
    date_order: str | None
    date_format: str | None
    timezone: str | None
    na_values: Markers | None
    axes: Axes | None


@dataclass(frozen=True)
class Rows:
    """The table behind a panel. Its row `r` is `cells[r]` steps into the panel's series laid end to end.

    Where rows were aggregated, into `periods`, or zeros were added, it is the table that this made.
    """

    frame: pd.DataFrame
    cells: np.ndarray
    times: pd.Index
    time_columns: list[Any]
    periods: Periods | None = None


@dataclass(frozen=True)
class Panel:
    """Clean series with their names and times.

    Attributes:
        series: float64 `(time, channels)` arrays, with NaN at every step that has no value or no row.
        channels: the channels' names.
        ids: one row for each series, in the order of `series`; no columns where nothing names them.
        axis: each series' calendar.
        time_name: what results call the time.
        source: what the user passed.
        rows: the table's rows; None for arrays.
        single: an array input was one series, not a list of them.
        flat: an array input had no channel axis.
        axes: those of an array input, if the user named them.
    """

    series: list[np.ndarray] = field(repr=False)
    channels: list[Any]
    ids: pd.DataFrame = field(repr=False)
    axis: TimeAxis = field(repr=False)
    time_name: Any
    source: Any = field(repr=False)
    rows: Rows | None = field(default=None, repr=False)
    single: bool = False
    flat: bool = False
    axes: Axes | None = None

    @property
    def lengths(self) -> np.ndarray:
        return np.array([len(values) for values in self.series])

    @property
    def table(self) -> Rows:
        if self.rows is None:
            raise TypeError("columns can be named only in a table; pass a DataFrame instead of arrays")
        return self.rows

    @property
    def named_channels(self) -> list[Any]:
        """The channels, if a table's columns name them."""
        return [] if self.rows is None else self.channels

    def describe(self, series: int) -> str:
        return describe(self.ids, series)

    def times(self) -> pd.Index:
        """The time of every step, end to end: as its row has it, or by the calendar if it has none."""
        lengths = self.lengths
        regular = self.axis.times((series, 0, length) for series, length in enumerate(lengths))
        if self.rows is None:
            return regular
        row = np.full(lengths.sum(), -1)
        row[self.rows.cells] = np.arange(len(self.rows.cells))
        return self.rows.times.take(row).where(row >= 0, regular)

    def following(self, horizon: int) -> pd.Index:
        """The `horizon` times after each series' last, end to end."""
        return self.axis.times(
            (series, len(values), len(values) + horizon) for series, values in enumerate(self.series)
        )

    def split(self, cells: np.ndarray) -> list[np.ndarray]:
        """Cut an array that has all series end to end into one view for each."""
        return _split(cells, self.lengths)

    def like_source(self, series: Sequence[np.ndarray]) -> Any:
        """One `(time, channels, ...)` array for each series, in the form and with the axes of an array input."""
        arrays = [values[:, 0] if self.flat else values for values in series]
        if self.single or getattr(self.source, "ndim", 0) > 1:
            whole = arrays[0] if self.single else np.stack(arrays)
            return whole if self.axes is None else as_given(whole, self.axes)
        return arrays if self.axes is None else [as_given(values, read_axes(self.axes)[1:]) for values in arrays]

    def spread(self, values: np.ndarray) -> list[np.ndarray]:
        """Put one value for each row of the table on the series' steps, with NaN where there is no row."""
        cells = np.full((self.lengths.sum(), *values.shape[1:]), np.nan)
        cells[self.table.cells] = values
        return self.split(cells)

    def without_rows(self) -> "Panel":
        """The panel without the table behind it, which is most of its memory and which a plain forecast never reads."""
        rows = self.table
        empty = pd.DataFrame(columns=rows.frame.columns)
        empty.attrs = rows.frame.attrs
        return replace(
            self, source=empty, rows=replace(rows, frame=empty, cells=np.empty(0, np.int32), times=pd.Index([]))
        )

    def series_of_rows(self) -> np.ndarray:
        return np.searchsorted(np.cumsum(self.lengths), self.table.cells, side="right")

    def labels(self, column: Names) -> np.ndarray:
        """Each series' one value in a column, such as its class."""
        (name,) = resolve(self.table.frame, column, "label_column")
        groups = self.table.frame[name].groupby(self.series_of_rows())
        for series, count in groups.nunique().loc[lambda counts: counts != 1].items():
            raise ValueError(f"{self.describe(series)} has {count} values in column {name!r}; give each series one")
        return np.asarray(groups.first().tolist())


def to_panel(
    data: Any,
    *,
    exclude: Sequence[Any] = (),
    known: Sequence[Any] = (),
    expected: Sequence[Any] = (),
    any_spacing: bool = False,
    **options: Unpack[TableOptions],
) -> Panel:
    """Arrays or a table as a panel.

    Args:
        data: one series, a list of them, or a pandas, polars, datasets or Arrow table, wide or long.
        exclude: columns that are neither values nor names of series, such as labels.
        known: columns that are not values to predict, as their future is known.
        expected: columns that stay channels even if they are empty, as a dead sensor's is, while another has values.
        any_spacing: take irregular rows, and those that repeat a time, as consecutive steps instead of refusing them.
    """
    if unknown := [name for name in options if name not in TableOptions.__annotations__]:
        raise TypeError(f"unknown option {unknown[0]!r}; tables take {', '.join(TableOptions.__annotations__)}")
    if isinstance(data, Panel):
        return data
    axes = options.get("axes")
    if is_table(data):
        if axes is not None:
            raise TypeError("`axes` applies to an array, and this is a table; leave it out")
        return _from_table(data, exclude, known, expected, any_spacing, options)
    if isinstance(data, list | tuple) and data and is_table(data[0]):
        return _from_arrays(data, [_on_its_axis(item, options) for item in data])
    if given := [name for name, value in options.items() if value is not None and name != "axes"]:
        raise TypeError(f"`{given[0]}` applies to a table, and this is a {type(data).__name__}; leave it out")
    return replace(_from_arrays(data, in_order(data, axes)), axes=axes)


def read_times(frame: pd.DataFrame, options: TableOptions) -> tuple[pd.Index | None, list[Any]]:
    """Each row's time, or None, and the columns that it came from."""
    given = options.get("time_column")
    names = find_time(frame) if given is None else _named(frame, given, "time_column")
    if not names:
        return None, []
    times, used = read_time(frame, names, options.get("date_order"), options.get("date_format"))
    by_dates = options.get("aggregate") and not str(options.get("freq")).isdecimal()
    return from_epoch(times) if times is not None and by_dates else times, used


def in_zone(times: pd.Index, zone: Any, codes: np.ndarray) -> pd.Index:
    """Times in a zone. Where a series shows an hour twice as the clocks go back, its first row is the earlier."""
    if not isinstance(times, pd.DatetimeIndex):
        raise ValueError("`timezone` needs a column of dates; leave it out, or set `time_column`")
    try:
        if times.tz is not None:
            return times.tz_convert(zone)
        local = times.tz_localize(zone, ~pd.MultiIndex.from_arrays([codes, times]).duplicated(), "NaT")
    except KeyError:
        raise ValueError(f"`timezone` {zone!r} is unknown; use a name such as Europe/Berlin or UTC") from None
    if local.hasnans:
        raise ValueError(f"the clocks in {zone} skipped {times[local.isna()][0]}; correct that row or `timezone`")
    return local


def _from_arrays(source: Any, data: Any) -> Panel:
    arrays, single = as_series_list(data)
    series = [values.reshape(len(values), -1) for values in arrays]
    width = series[0].shape[1]
    for number, values in enumerate(series):
        if values.shape[1] != width:
            raise ValueError(
                f"series {number} has {values.shape[1]} channels and series 0 has {width}; pass them apart, or "
                "set `axes` to 'series,channels,time' if time is their last axis"
            )
    ids = pd.DataFrame(np.empty((1, 0))) if single else pd.DataFrame(np.arange(len(series))[:, None], columns=_SERIES)
    flat = all(values.ndim == 1 for values in arrays)
    channels: list[Any] = ["value"] if flat else list(range(width))
    return Panel(series, channels, ids, TimeAxis.counting(len(series)), "step", source, None, single, flat)


def _on_its_axis(item: Any, options: TableOptions) -> Any:
    """A table in a list of series, as an array in which its absent rows hold their places."""
    if not is_table(item):
        return item
    series = to_panel(item, **options).series
    if len(series) > 1:
        raise ValueError(f"a table in the list holds {len(series):,} series; pass one long table instead of a list")
    return series[0][:, 0] if type(item).__name__ == "Series" else series[0]


def _from_table(
    data: Any,
    exclude: Sequence[Any],
    known: Sequence[Any],
    expected: Sequence[Any],
    any_spacing: bool,
    options: TableOptions,
) -> Panel:
    freq, how, absent, periods = options.get("freq"), options.get("aggregate"), _absent(options), None
    if how is not None and choice("`aggregate`", how, AGGREGATES) and freq is None:
        raise ValueError("`aggregate` needs `freq`, the length of a step, such as D, W or MS")
    frame = to_frame(data, freq, options.get("time_column"))
    exclude, known, expected = (columns.matching(frame, names) for names in (exclude, known, expected))
    markers = as_markers(options.get("na_values"))
    frame = blank_markers(frame, markers)
    dead = [name for name in expected if frame[name].isna().all()]
    dead = dead if len(dead) < len(expected) else []
    records = _read_records(frame, [*exclude, *dead], known, options)
    if "none" not in markers:
        check_markers(frame, [*records.targets, *known], refuse=not any_spacing)
    if freq is None and isinstance(data, pd.DataFrame | pd.Series) and len(records.time_columns) == 1:
        freq = getattr(data.index, "freq", None) if records.times.equals(data.index) else None
        freq = freq if getattr(freq, "n", 0) > 0 else None
    records = _without_empty_series(records)
    if how is not None:
        periods = Periods.covering(records.times, freq)
        records, zeros, end = aggregate_rows(records, how, periods, known, exclude, absent)
        absent = (0 if zeros else "missing") if absent is None else absent
    if absent == 0:
        records, freq = add_zero_rows(records, freq, known, end if how else None)
    if records.frame is not frame and isinstance(data, pd.DataFrame | pd.Series):
        data = records.frame  # results follow the new rows, for which the input's index has no labels

    frame, times, codes, ids, targets = records.frame, records.times, records.codes, records.ids, records.targets
    time_name, time_columns = records.time_name, records.time_columns
    order = _sorting(codes, to_ticks(times).utc, stable=any_spacing)
    if not isinstance(order, slice):
        refuse_wrong_year(times, codes, partial(describe, ids))
    counts = np.bincount(codes)
    bounds = np.concatenate([[0], np.cumsum(counts)])
    axis, steps = build_axis(times[order], bounds, freq, partial(describe, ids), any_spacing, absent is not None)
    lengths = steps[bounds[1:] - 1].astype(np.int64) + 1
    if (size := int(lengths.sum()) * len(targets)) > MAX_VALUES:
        raise ValueError(f"the table has {size:,} values with its gaps, and the limit is {MAX_VALUES:,}; split it")

    steps += np.repeat((np.cumsum(lengths) - lengths).astype(steps.dtype), counts)
    cells = np.empty_like(steps)
    cells[order] = steps
    del order, steps, codes, records  # at ten million rows, these are 120 MB
    values = np.full((lengths.sum(), len(targets)), np.nan)
    for channel, name in enumerate(targets):
        values[cells, channel] = to_floats(frame[name])
    series = _split(values, lengths)
    seen = np.logical_or.reduceat(np.isfinite(values), np.cumsum(lengths) - lengths).all(axis=1)
    for number in range(len(series)) if np.isinf(values).any() else np.flatnonzero(~seen).tolist():
        check_values(series[number], describe(ids, number), targets)
    if absent is None and not any_spacing and len(cells) < len(values):
        refuse_dropped_zeros(values, lengths, cells, targets, partial(describe, ids))
    series = [np.pad(each, ((0, 0), (0, len(dead))), constant_values=np.nan) for each in series] if dead else series
    return Panel(
        series, [*targets, *dead], ids, axis, time_name, data, Rows(frame, cells, times, time_columns, periods)
    )


def _absent(options: TableOptions) -> Literal[0, "missing"] | None:
    absent: Any = options.get("absent")
    if absent not in (None, 0, "0", "missing"):
        raise ValueError(f"`absent` must be 0 or 'missing', not {absent!r}")
    return absent if absent in (None, "missing") else 0


def _read_records(frame: pd.DataFrame, exclude: list[Any], known: list[Any], options: TableOptions) -> Records:
    """Find which columns hold the time, the ids and the values."""
    target, id_column, how = options.get("target"), options.get("id_column"), options.get("aggregate")
    # An archive's header says which of its columns name the series, and which holds labels.
    if id_column is None and "id_column" in frame.attrs:
        id_column = tuple(columns.matching(frame, frame.attrs["id_column"])) or None
    exclude = [*exclude, frame.attrs.get("label_column")]
    targets = [] if target is None else _named(frame, target, "target")
    id_names = [] if id_column is None else _named(frame, id_column, "id_column")
    searched = frame if options.get("time_column") is not None else frame.drop(columns=targets + id_names)
    times, time_columns = read_times(searched, options)
    if clash := [name for name in targets if name in time_columns + id_names]:
        raise ValueError(f"column {clash[0]!r} cannot be both a `target` and the time or id; choose another")
    taken = [*time_columns, *targets, *exclude]
    if how is None:
        id_names = columns.find_ids(frame, times, taken) if id_column is None else id_names
    elif times is None:
        raise ValueError("`aggregate` needs the time of each row; set `time_column`")
    elif id_column is None:
        id_names = columns.find_groups(frame, times, taken)
    codes, ids = _number_series(frame, id_names)
    if not targets and how != "count":
        targets = columns.find_targets(frame, [*taken, *id_names, *known], codes, times is not None)

    if times is None:
        times = pd.Index(pd.Series(codes).groupby(codes).cumcount())
        time_name, time_columns = "step", []
    else:
        time_name = time_columns[0] if len(time_columns) == 1 or columns.holds_dates(frame[time_columns[0]]) else "time"
    if id_column is None and len(id_names) == 1 and frame[id_names[0]].dtype.kind in "OU":
        columns.check_spelling(frame, id_names[0], ids[id_names[0]], None if how else times)
    if options.get("timezone"):
        times = in_zone(times, options["timezone"], codes)
    return Records(frame, times, time_name, time_columns, codes, ids, targets)


def _without_empty_series(records: Records) -> Records:
    """Leave out, by name, the series that have no value of a target. If all have none, that is an error later."""
    if len(records.ids) == 1:
        return records
    blanks = {name: blank for name in records.targets if (blank := _blank(records.frame[name])).any()}
    lacks = np.zeros((len(records.ids), len(blanks)), bool)
    for column, blank in enumerate(blanks.values()):
        lacks[:, column] = np.bincount(records.codes[~blank], minlength=len(lacks)) == 0
    empty = lacks.sum(axis=1) > 0
    partly = empty & (lacks.sum(axis=1) < len(records.targets))
    if not empty.any() or empty.all() or partly.mean() > 0.5:  # then it is the column that should go
        return records
    names = [" ".join(map(str, row)) for row in records.ids[empty].to_numpy()]
    lacking = [name for name, lacked in zip(blanks, lacks.sum(axis=0), strict=True) if lacked]
    warnings.warn(f"left out for having no values of {listing(lacking, 3)}: series {listing(names)}", stacklevel=2)
    return records.where(~empty[records.codes])


def _blank(column: pd.Series) -> np.ndarray:
    if column.dtype.kind in "biuf":
        return column.isna().to_numpy()
    return drop_markers(as_text(column)).is_null().to_numpy(zero_copy_only=False)


def _named(frame: pd.DataFrame, names: Names, option: str) -> list[Any]:
    return [] if isinstance(names, str | list) and names in ("", [""]) else resolve(frame, names, option)


def _number_series(frame: pd.DataFrame, names: list[Any]) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's series, numbered in the order of the ids so that the order of the rows does not matter."""
    if not names:
        return np.zeros(len(frame), np.int32), pd.DataFrame(index=range(1))
    frame, gappy = frame[names], [name for name in names if frame[name].hasnans]
    if gappy == names and (missing := frame.isna().all(axis=1)).any():
        usual = frame[~missing].groupby(names, observed=True, dropna=False).size().median()
        if not max(3, 0.8 * usual) <= missing.sum() <= 1.25 * usual:  # else they are a series, such as the whole
            row = missing.argmax() + 1
            raise ValueError(f"column {names[0]!r} has a missing id in row {row}; fill it or drop the row")
    for name in gappy:  # as a country without provinces has
        frame[name] = frame[name].astype(object).convert_dtypes().astype("string").fillna("")
    key = frame[names[0]] if len(names) == 1 else frame.groupby(names, observed=True).ngroup()
    codes, labels = pd.factorize(key, sort=True)
    codes, rows = codes.astype(np.int32), np.empty(len(labels), np.int32)
    rows[codes] = np.arange(len(codes), dtype=np.int32)
    pa.default_memory_pool().release_unused()
    return codes, frame[names].take(rows).reset_index(drop=True)


def _sorting(codes: np.ndarray, ticks: np.ndarray, stable: bool = False) -> np.ndarray | slice:
    """The order of the rows by series, then time."""
    if ((codes[1:] > codes[:-1]) | ((codes[1:] == codes[:-1]) & (ticks[1:] >= ticks[:-1]))).all():
        return slice(None)
    key, distinct = pd.factorize(ticks, sort=True)
    key += codes * np.int64(len(distinct))
    if (size := (int(codes.max()) + 1) * len(distinct)) <= 2 * len(key):  # most series have most times: no need to sort
        rows = np.full(size, -1, np.int32)
        rows[key] = np.arange(len(key), dtype=np.int32)
        if len(order := rows[rows >= 0]) == len(key):
            return order
    return np.argsort(key, kind="stable" if stable else None).astype(np.int32)


def _split(cells: np.ndarray, lengths: Iterable[int]) -> list[np.ndarray]:
    return [cells[start:stop] for start, stop in pairwise([0, *np.cumsum(list(lengths)).tolist()])]
