"""Raw rows, such as transactions or irregular readings, gathered into one row for each series and period."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from symtime_hf.data.reading.numbers import is_numeric, to_floats
from symtime_hf.data.records import Records, speakers
from symtime_hf.data.time.axis import show, to_ticks
from symtime_hf.data.time.calendars import DAY
from symtime_hf.data.time.periods import Periods

AGGREGATES = ("sum", "mean", "last", "count")
_SAMPLE = 100_000  # rows that show the pace of all
_SLIGHT = 0.1  # of a period's rows: where more are usually still to come, the period is unfinished
_ENOUGH = 0.85  # of a period's usual readings, for their sum to stand for it: a week may lack one day


def aggregate_rows(
    records: Records, how: str, periods: Periods, known: Sequence[Any], labels: Sequence[Any], absent: Any
) -> tuple[Records, bool, pd.Index]:
    """One row for each finished period in which a series has rows.

    Args:
        records: without targets, the rows themselves are counted.
        known: covariates, which are averaged.
        labels: columns that mark rows; a period gets the highest mark. Any other column is kept only if it has one
            value for each series.
        absent: what the user says that an absent row means. If nothing, a few rows long after all others are refused.

    Returns:
        The new rows; whether a period without rows counts as 0; and the name of the last finished period.
    """
    ticks, codes = to_ticks(records.times).utc, records.codes
    in_time = np.argsort(ticks, kind="stable")
    moments = in_time[np.append(True, np.diff(ticks[in_time]) > 0)]
    numbers, since, until = periods.locate(records.times)
    if absent is None:
        _refuse_stray_tail(records.times, moments, numbers)
    # Each meter starts and stops by itself, while an export of transactions is cut at one time for all series.
    readings = None if absent == 0 and how in ("sum", "count") else _as_readings(codes, ticks, in_time)
    chosen, groups = (moments, np.zeros_like(codes)) if readings is None else (readings, codes)
    gaps = np.abs(np.diff(ticks[chosen[-_SAMPLE:]])) if len(chosen) > 1 else np.zeros(1)
    pace = np.quantile(gaps, [0.25, 0.5, 0.75])
    last = _last_finished(groups[chosen], numbers[chosen], until[chosen], pace)
    keep = numbers <= last[groups]
    if how != "last":  # the same question, with time running backwards
        chosen = chosen[::-1]
        keep &= numbers >= -_last_finished(groups[chosen], -numbers[chosen], since[chosen], pace)[groups]
    if not keep.any():
        raise ValueError(
            f"the rows from {show(records.times.min())} to {show(records.times.max())} are too short a time to "
            "`aggregate`, as unfinished periods are left out; choose a shorter `freq`"
        )
    count = np.int64(numbers.max() + 1)
    cells, keys = pd.factorize(np.where(keep, codes * count + numbers, -1), sort=True)
    series, numbers = (keys // count).astype(np.int32), keys % count
    frame, rows = records.frame, in_time if how == "last" else slice(None)
    columns = {name: _combine(frame[name].iloc[rows], cells[rows], how) for name in records.targets}
    if how == "sum" and readings is not None:
        for name, sums in columns.items():
            counts = np.bincount(cells, ~np.isnan(to_floats(frame[name])))
            columns[name] = np.where(_short_of_readings(counts, series, periods.bounds(numbers), pace[1]), np.nan, sums)
    columns = columns or {"count": np.bincount(cells).astype(float)}
    records = replace(records, targets=list(columns))
    for name in records.others():
        if (speaker := speakers(frame[name], codes, len(records.ids))) is not None:
            columns[name] = frame[name].array.take(speaker[series])
        elif name in known or name in labels:
            columns[name] = summarise(frame[name], cells, "max" if name in labels else "mean")
    if len(lost := np.setdiff1d(np.arange(len(records.ids)), series[keys >= 0])):
        warnings.warn(
            f"{records.describe(lost[0])} has no rows in a finished period, and is left out "
            f"({len(lost):,} such in all)",
            stacklevel=2,
        )
    zeros = how == "count" or (how == "sum" and readings is None)
    gathered = records.rebuilt(series, periods.names(numbers), columns).where(keys >= 0)
    return gathered, zeros, periods.names(last.max(keepdims=True))


def aggregate_future(
    future: pd.DataFrame, times: pd.Index, ids: Sequence[Any], periods: Periods
) -> tuple[pd.DataFrame, pd.Index]:
    """A table of future covariates in the periods of an aggregated history, and its new times."""
    numbers = periods.locate(times)[0].clip(0)
    keys = [*(future[name] for name in ids if name in future), pd.Series(numbers, future.index)]
    cells = future.groupby(keys, observed=True, dropna=False).ngroup().to_numpy()
    rows = np.unique(cells, return_index=True)[1]
    columns = {
        name: column.array.take(rows) if name in ids else summarise(column, cells, "mean")
        for name, column in future.items()
    }
    return pd.DataFrame(columns), periods.names(numbers[rows])


def summarise(column: pd.Series, cells: np.ndarray, how: str) -> Any:
    """A value for each cell: of numbers and flags by `how`, and of labels the rarest, so that an event is not lost."""
    if column.dtype.kind == "b" or is_numeric(column):
        return _combine(column, cells, how)
    codes, labels = pd.factorize(column)
    rarity = np.append(np.bincount(codes[codes >= 0], minlength=len(labels)), len(codes) + 1)[codes]
    return column.array.take(pd.Series(rarity).groupby(cells).idxmin().to_numpy())


def _combine(column: pd.Series, cells: np.ndarray, how: str) -> np.ndarray:
    if how == "count":
        return np.bincount(cells, column.notna().to_numpy())
    groups = pd.Series(to_floats(column)).groupby(cells)
    return (groups.sum(min_count=1) if how == "sum" else groups.agg(how)).to_numpy()


def _starts(groups: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Which of the sorted rows is the first of its group and period."""
    return np.concatenate([[True], (groups[1:] != groups[:-1]) | (numbers[1:] != numbers[:-1])])


def _as_readings(codes: np.ndarray, ticks: np.ndarray, in_time: np.ndarray) -> np.ndarray | None:
    """The rows by series and time, if every series has them at one steady pace, as a meter has and a till has not."""
    for rows in (in_time[codes[in_time] == 0], in_time):  # the first series spares most tables a sort
        rows = rows[np.argsort(codes[rows], kind="stable")]
        series = codes[rows]
        within = series[1:] == series[:-1]
        gaps, count, series = np.diff(ticks[rows])[within], series[-1] + 1, series[1:][within]
        if not len(gaps) or not (usual := np.median(gaps)):
            return None
        steady = np.bincount(series, np.abs(gaps - usual) < usual / 2, count)
        if (steady < 0.9 * np.bincount(series, minlength=count).clip(1)).any():
            return None
    return rows


def _short_of_readings(counts: np.ndarray, series: np.ndarray, bounds: np.ndarray, pace: float) -> np.ndarray:
    """Which periods have far fewer readings than fit in them, and than their series usually has on that weekday."""
    start, length = bounds[0], bounds[1] - bounds[0]
    in_week = np.where(length < 7 * DAY, start % (7 * DAY), 0)
    filled = pd.Series(counts).where(counts > 0)
    alike, own = filled.groupby([series, in_week]), filled.groupby(series).transform("median")
    usual = np.where(alike.transform("count") > 1, alike.transform("quantile", 0.5, "higher"), own)
    return counts < _ENOUGH * np.minimum(usual, length // max(pace, 1))


def _refuse_stray_tail(times: pd.Index, moments: np.ndarray, numbers: np.ndarray) -> None:
    """Refuse a few rows long after all others, as a mistyped year gives: every period up to them would be empty."""
    at = int(np.diff(numbers[moments]).argmax()) if len(moments) > 20 else None
    if at is None or numbers[moments[at + 1]] - numbers[moments[at]] <= 3:
        return
    gaps, (before, after) = np.diff(to_ticks(times).utc[moments]), times[moments[at : at + 2]]
    late = np.count_nonzero(times > before)
    if late <= max(3, len(times) // 100) and gaps[at] > 10 * np.sort(gaps)[-3]:
        raise ValueError(
            f"the table has no rows from {show(before)} to {show(after)}, and only {late:,} from then on; "
            "correct those dates if they are mistyped, or set `absent` if they are right"
        )


def _last_finished(groups: np.ndarray, numbers: np.ndarray, left: np.ndarray, pace: np.ndarray) -> np.ndarray:
    """Each group's last finished period, from the ticks that each of its rows leaves of its period.

    A period is finished if its rows go on about as late as those of the earlier ones do. So a week of trading days
    is over on Friday, and a shop's day at closing time. Rows that come at random get some slack, by the
    quartiles of the gaps between them, `pace`.
    """
    closes = np.append(_starts(groups, numbers)[1:], True)
    ends = np.append(groups[1:] != groups[:-1], True)
    last = np.empty(groups.max() + 1, np.int64)
    last[groups[ends]] = numbers[ends]
    earlier = left[numbers < last[groups]]
    finished = np.zeros(np.count_nonzero(ends), bool)
    if len(earlier):
        usual, late = np.quantile(left[closes & ~ends], [0.5, 0.9], method="higher")
        to_come = np.searchsorted(np.sort(earlier), left[ends] - pace[1] / 2) / len(earlier)
        slack = max(min(max(2 * (late - usual), 5 * (pace[2] - pace[0])), DAY - 1), pace[1] / 4)
        finished = (left[ends] <= late + slack) & (to_come < _SLIGHT)
    last[groups[ends]] -= ~finished
    return last
