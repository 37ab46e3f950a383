"""Steps that have no row: reading them as zeros, and noticing when a table calls for that."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from symtime_hf.data.frames import MAX_ROWS, count_within
from symtime_hf.data.reading.numbers import to_floats
from symtime_hf.data.records import Records, speakers
from symtime_hf.data.time.axis import build_axis, to_ticks
from symtime_hf.data.time.calendars import Freq

_MIN_GAPS = 5
_LONG_GAP = 30  # steps; an outage counts for no more than this
_EXAMINED = 100  # series, those with the most gaps


def add_zero_rows(records: Records, freq: Any, known: Sequence[Any], last: pd.Index | None) -> tuple[Records, Freq]:
    """A row for every step from each series' first to the table's last, on one calendar, and its frequency.

    In a new row the targets are 0. Another column has a value there if it has one for each series, as a region has,
    or one for each time, as a holiday has. Failing that, a covariate of those `known`, such as a price, takes a
    neighbouring row's. The table runs on to the time in `last`, if that is given.
    """
    moments, distinct = pd.factorize(to_ticks(records.times).utc, sort=True)
    rows = np.empty(len(distinct), np.int64)
    rows[moments] = np.arange(len(moments))
    axis, places = build_axis(records.times[rows], np.array([0, len(rows)]), freq, lambda _: "the table", sparse=True)
    steps, end = places[moments], int(places[-1]) + 1
    if last is not None:
        calendar, ticks = axis.calendars[0], to_ticks(last)
        limit = ticks.local if calendar.local else ticks.utc
        step = calendar.locate(limit)
        end = max(end, int(step[0]) + int(calendar.ticks(step)[0] <= limit[0]))
    firsts = pd.Series(steps).groupby(records.codes).min().to_numpy(np.int64)
    lengths = end - firsts
    if (size := int(lengths.sum())) > MAX_ROWS:
        raise ValueError(f"with its zeros the table has {size:,} rows, and the limit is {MAX_ROWS:,}; split it")
    given = np.full(size, -1)
    given[(np.cumsum(lengths) - end)[records.codes] + steps] = np.arange(len(steps))
    if size == len(steps) or np.count_nonzero(given >= 0) < len(steps):  # repeated times are refused later
        return records, axis.freqs[0]

    codes = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    all_steps = count_within(lengths) + firsts[codes]
    columns = {name: np.append(to_floats(records.frame[name]), 0)[given] for name in records.targets}
    for name in records.others():
        column, source = records.frame[name], given
        if (of_series := speakers(column, records.codes, len(lengths))) is not None:
            source = of_series[codes]
        elif (of_step := speakers(column, steps, end)) is not None:
            source = of_step[all_steps]
        if name in known and source.min() < 0:
            source = np.where(source < 0, _neighbours(column, given, codes), source)
        column = column.astype(float) if column.dtype == bool and source.min() < 0 else column
        columns[name] = column.array.take(source, allow_fill=True)
    return records.rebuilt(codes, axis.times([(0, 0, end)]).take(all_steps), columns), axis.freqs[0]


def _neighbours(column: pd.Series, given: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """For each step, the row before it; or the row after it, if its value is the more usual one in that series.

    So a price lasts until it changes, while a promotion, which makes a sale likelier, is not stretched over quiet days.
    """
    has_row = given >= 0
    rows, series = given[has_row], codes[has_row]
    values = pd.factorize(column.iloc[rows], use_na_sentinel=False)[0]
    kinds = pd.factorize(series * np.int64(values.max() + 1) + values)[0]
    usual = np.bincount(kinds)[kinds]
    later = np.append((series[1:] == series[:-1]) & (usual[1:] > usual[:-1]), False)
    before = np.cumsum(has_row) - 1  # every series starts with a row
    return rows[before + (later[before] & ~has_row)]


def refuse_dropped_zeros(
    values: np.ndarray, lengths: np.ndarray, cells: np.ndarray, targets: Sequence[Any], describe: Callable[[int], str]
) -> None:
    """Ask what an absent row means, where amounts are never 0 and rows are absent here and there.

    Args:
        values: `(steps, targets)`, all series end to end.
        cells: the steps that have a row.
    """
    absent = np.ones(len(values), bool)
    absent[cells] = False
    starts = np.cumsum(lengths) - lengths
    gaps = np.bincount(np.searchsorted(starts, np.flatnonzero(absent[1:] & ~absent[:-1]), "right") - 1)
    gappiest = [series for series in np.argsort(-gaps)[:_EXAMINED].tolist() if gaps[series] >= _MIN_GAPS]
    for name, column in zip(targets, values.T, strict=True) if gappiest else ():
        if np.count_nonzero(column == 0) > 0.002 * len(cells) or np.count_nonzero(column < 0) > 0.05 * len(cells):
            continue
        for series in gappiest:
            span = slice(starts[series], starts[series] + lengths[series])
            rows = np.flatnonzero(~absent[span])
            share = 1 - (len(rows) - 1) / np.diff(rows).clip(max=_LONG_GAP).sum()
            if _could_be_zero(column[span][column[span] > 0], share):
                raise ValueError(
                    f"{describe(series)} has no row for {1 - len(rows) / lengths[series]:.0%} of its steps and "
                    f"{name!r} is never 0, as in an export that leaves out zeros; set `absent` to 0 if an absent row "
                    "means zero, or to 'missing' if its value is unknown"
                )


def _could_be_zero(amounts: np.ndarray, absent: float) -> bool:
    """Whether positive amounts look like demand, which may be 0 at any step, and not like a level, which drifts."""
    if absent < 0.05 or len(amounts) < _MIN_GAPS:
        return False
    distinct, counts = np.unique(amounts, return_counts=True)
    units = amounts / distinct[0]
    if counts[0] >= max(2, 0.05 * len(amounts)) and np.allclose(units, units.round()):  # 1, 2, 3, ... of something
        return True
    if np.mean(np.diff(amounts) ** 2) < amounts.var():  # neighbours correlate by over a half
        return False
    in_cents = np.allclose(amounts, amounts.round(2), rtol=1e-7, atol=0)
    return (absent >= 0.1 and distinct[0] <= amounts.std()) or (absent >= 0.35 and in_cents)
