"""The time axis of a table: every row gets a step on its own series' calendar."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from symtime_hf.data.time.calendars import DAY, Calendar, Even, Freq, Listed, Placement, Times, infer, parse_freq, place

MAX_STEPS = 20_000_000
"""The longest series, once its gaps are filled."""

_FRACTION = 1_000_000  # ticks in one unit of a fractional time
_LAST_TICK = int(np.datetime64("9999-12-31", "us").astype(np.int64))


@dataclass(frozen=True)
class TimeAxis:
    """Each series' calendar and frequency, and the dtype in which the user gave the times."""

    dtype: Any
    calendars: list[Calendar]
    freqs: list[Freq]

    @classmethod
    def counting(cls, series: int) -> "TimeAxis":
        """Steps 0, 1, 2, ... for data that has no times."""
        return cls(np.dtype(np.int64), [Even(0, 1)] * series, [Freq("ticks", 1)] * series)

    def season(self, series: int) -> int:
        return self.freqs[series].season if _is_dated(self.dtype) else 1

    def times(self, spans: Iterable[tuple[int, int, int]]) -> pd.Index:
        """The times of steps `start` to `stop` of each `(series, start, stop)`, end to end."""
        span_ticks = lru_cache(1024)(lambda calendar, start, stop: calendar.ticks(np.arange(start, stop)))
        chosen = [(self.calendars[series], start, stop) for series, start, stop in spans]
        ticks = np.concatenate([span_ticks(*span) for span in chosen])
        if not _is_dated(self.dtype):
            if self.dtype.kind == "m":
                return pd.Index(ticks.view("m8[us]"))
            return pd.Index(ticks / _FRACTION if self.dtype.kind == "f" else ticks)
        if ticks.max() > _LAST_TICK:
            raise ValueError("the dates run past the year 9999; shorten `horizon`")
        dates = pd.DatetimeIndex(ticks.view("M8[us]"))
        if isinstance(self.dtype, pd.PeriodDtype):
            return pd.PeriodIndex(dates, dtype=self.dtype)
        if zone := getattr(self.dtype, "tz", None):
            local = np.repeat([span[0].local for span in chosen], [stop - start for _, start, stop in chosen])
            on_clock = dates.tz_localize(zone, ambiguous=np.ones(len(dates), bool), nonexistent="shift_forward")
            dates = on_clock.where(local, dates.tz_localize("UTC").tz_convert(zone))
        try:
            as_given = dates.astype(self.dtype)
        except pd.errors.OutOfBoundsDatetime:  # nanoseconds end in 2262
            return dates
        return as_given if (as_given == dates).all() else dates


def to_ticks(times: pd.Index) -> Times:
    """Times of any dtype as int64, on the local clock and in UTC."""
    if isinstance(times, pd.PeriodIndex):
        times = times.to_timestamp()
    if isinstance(times, pd.DatetimeIndex) and times.tz is not None:
        return Times(to_ticks(times.tz_localize(None)).local, to_ticks(times.tz_convert(None)).local)
    values: np.ndarray = times.to_numpy()
    if values.dtype.kind in "mM":
        ticks = values.astype(f"{values.dtype.kind}8[us]", copy=False).view(np.int64)
    else:
        ticks = (np.rint(values * _FRACTION) if values.dtype.kind == "f" else values).astype(np.int64, copy=False)
    return Times(ticks, ticks)


def build_axis(
    times: pd.Index,
    bounds: np.ndarray,
    freq: Any,
    describe: Callable[[int], str],
    any_spacing: bool = False,
    sparse: bool = False,
) -> tuple[TimeAxis, np.ndarray]:
    """Find each series' calendar, and return the axis and each row's step.

    Args:
        times: sorted within each series.
        bounds: series `i` has rows `bounds[i]` to `bounds[i + 1]`.
        freq: the frequency of all series, or None to infer each one's.
        describe: names a series in a message.
        any_spacing: take the rows of a series that has no regular spacing as consecutive steps, and give a row that
            repeats a time the next step, instead of refusing.
        sparse: the user has said what an absent row means, so most steps may lack one.
    """
    ticks, dated = to_ticks(times), _is_dated(times.dtype)
    known = known_freq(freq, times)
    rows = [slice(start, stop) for start, stop in pairwise(bounds.tolist())]

    def times_of(series: int) -> Times:
        local = ticks.local[rows[series]]
        return Times(local, local if ticks.utc is ticks.local else ticks.utc[rows[series]])

    placements: list[Placement | None] = []
    previous, repeated = b"", 0
    for series in range(len(rows)):
        own = times_of(series)
        if (key := own.utc.tobytes()) != previous:  # neighbours often have the very same times
            previous, repeats = key, np.flatnonzero(own.utc[1:] == own.utc[:-1]) + 1
            if len(repeats) and (not any_spacing or _is_stacked(own)):
                raise _duplicate(times[rows[series]], repeats, describe(series))
            distinct = Times(*(np.delete(ticks, repeats) for ticks in own)) if len(repeats) else own
            found = place(distinct, known, dated) if known else infer(distinct, dated, sparse)
            found = _with_repeats(found, own, repeats) if found and len(repeats) else found
        placements.append(found)
        repeated += len(repeats)

    counts = Counter(found.freq for found in placements if found)
    if len(counts) > 1:
        counts = Counter(found.freq for found in placements if found and _is_sure(found)) or counts
    common = counts.most_common(1)[0][0] if counts else None if dated else Freq("ticks", 1)
    axis, steps, moved, uneven = TimeAxis(times.dtype, [], []), np.empty(len(times), np.int32), 0, 0
    split = ""
    for series, found in enumerate(placements):
        open_to_it = common and (not known or common.unit == "hours")
        if common and open_to_it and (found is None or found.freq != common) and (counts or len(times) == len(rows)):
            found = _prefer_common(found, place(times_of(series), common))
        if found is None:
            if not any_spacing or known:
                raise _misfit(times[rows[series]], freq if known else None, describe(series))
            found = _consecutive(times_of(series))
            uneven += len(found.steps) > 1
        if found.steps[-1] >= len(found.steps):
            _refuse_long_gaps(found.steps, times, rows[series], describe, series)
            if not split and (len(rows) == 1 or not sparse) and (at := _stray_end(found.steps)) is not None:
                before, after = times[rows[series]][at : at + 2]
                split = f"{describe(series)} has no rows from {show(before)} to {show(after)}"
        steps[rows[series]] = found.steps
        axis.calendars.append(found.calendar)
        axis.freqs.append(found.freq)
        moved += found.moved
    if moved:
        warnings.warn(
            f"{moved:,} times are a little off the regular spacing; each counts as its nearest step", stacklevel=2
        )
    if split:
        warnings.warn(f"{split}, a long gap for so few rows; check that no date is mistyped", stacklevel=2)
    if repeated:
        warnings.warn(f"{repeated:,} rows repeat a time; each counts as a step of its own", stacklevel=2)
    if uneven:
        warnings.warn(f"{uneven:,} series have no regular spacing; their rows count as consecutive steps", stacklevel=2)
    return axis, steps


def _is_dated(dtype: Any) -> bool:
    return dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype)


def known_freq(freq: Any, times: pd.Index) -> Freq | None:
    """The spacing that the user or the times' own type gives, if any."""
    if isinstance(freq, Freq):
        return freq
    if freq is None:
        freq = times.freq if isinstance(times, pd.PeriodIndex) else None
        return None if freq is None else parse_freq(freq)
    if times.dtype.kind not in "iuf":
        parsed = parse_freq(freq)
        if times.dtype.kind == "m" and parsed.unit != "ticks":
            raise ValueError(f"`freq` {freq!r} needs dates, but the times are durations; use a fixed one such as h")
        return parsed
    try:
        step = float(freq) * (_FRACTION if times.dtype.kind == "f" else 1)
    except (TypeError, ValueError):
        parse_freq(freq)
        return None  # "W" for week numbers says what a step means, not how far the numbers move
    if not 1 <= step < 2**62 or abs(step - round(step)) > 1e-6:
        raise ValueError(f"`freq` must be a positive step that fits the times, not {freq!r}")
    return Freq("ticks", round(step))


def _is_sure(found: Placement) -> bool:
    return len(found.steps) >= (7 if found.freq.unit == "weekdays" else 3) and found.adjacent >= 0.8


def _prefer_common(own: Placement | None, common: Placement | None) -> Placement | None:
    """A short or sparse series follows the table's usual frequency; one that clearly has its own keeps it."""
    if own is None or common is None:
        return own or common
    if own.freq.unit == common.freq.unit == "hours" and len(own.steps) >= 2 * own.freq.step.season:
        return own
    fits_as_well = common.moved <= own.moved and (not _is_sure(own) or common.steps[-1] <= own.steps[-1])
    return common if fits_as_well else own


def _consecutive(times: Times) -> Placement:
    count = len(times.utc)
    step = max(1, int(times.utc[-1] - times.utc[0]) // max(1, count - 1))
    return Placement(Freq("ticks", step), Listed(np.arange(count), times.utc, step), np.arange(count))


def _with_repeats(found: Placement, times: Times, repeats: np.ndarray) -> Placement:
    """`found`, which is of the distinct times, with a step for each row. Later rows move on until a gap has room."""
    order = np.arange(len(times.utc))
    wanted = found.steps[order - np.searchsorted(repeats, order, side="right")]
    steps = np.maximum.accumulate(wanted - order) + order
    step = int(np.diff(found.calendar.ticks(np.arange(2)))[0])
    return found._replace(calendar=Listed(steps, times.utc, step), steps=steps)


def _is_stacked(times: Times) -> bool:
    """Whether most times have the same number of rows, over one: those of several series that no id tells apart."""
    shares = np.bincount(np.unique(times.utc, return_counts=True)[1])
    return bool(shares[2:].max() * 2 >= shares.sum())


def _duplicate(times: pd.Index, repeats: np.ndarray, name: str) -> ValueError:
    remedy = "set `id_column` to what tells the series apart"
    if times.dtype.kind == "m":
        remedy = f"set `time_column` to both the date and the time of day, or {remedy}"
    elif len(repeats) < 0.05 * len(times) and times.dtype.kind == "M":
        remedy = "set `timezone` if the clocks went back, or set `time_column` to '' to take the rows in order"
    return ValueError(
        f"{name} has duplicate rows for {show(times[repeats[0]])}; keep one row for each time, combine them with "
        f"`aggregate` and `freq`, or {remedy}"
    )


def _refuse_long_gaps(
    steps: np.ndarray, times: pd.Index, rows: slice, describe: Callable[[int], str], series: int
) -> None:
    length = int(steps[-1]) + 1
    if length <= 1000:
        return
    gaps = np.diff(steps)
    at = int(gaps.argmax())
    if length > MAX_STEPS or length > max(10_000, 100 * len(steps)) or gaps[at] > max(1000, 10 * (length - gaps[at])):
        before, after = times[rows][at : at + 2]
        raise ValueError(
            f"the {len(steps):,} rows of {describe(series)} span {length:,} steps, too many to fill; the longest gap "
            f"is from {show(before)} to {show(after)}, so check those times and `freq`, or drop the rows before it"
        )


def _stray_end(steps: np.ndarray) -> int | None:
    """The row before a gap that dwarfs the rows on one side of it, as a wrong year or month makes."""
    if steps[-1] - len(steps) < 24:
        return None
    gaps = steps[1:] - steps[:-1]
    at = int(gaps.argmax())
    if gaps[at] < max(25, 10 * min(steps[at] + 1, steps[-1] - steps[at + 1] + 1)):
        return None
    return at if gaps[at] >= 20 * np.median(gaps) else None


def refuse_wrong_year(times: pd.Index, codes: np.ndarray, describe: Callable[[int], str]) -> None:
    """Refuse rows that run in order but for one jump back of a year, as when January still gets last year's number."""
    if times.dtype.kind != "M":
        return
    ticks, within = to_ticks(times).local, codes[1:] == codes[:-1]
    back = np.flatnonzero(within & (ticks[1:] < ticks[:-1]))
    if not 0 < len(back) <= max(1, int(within.sum()) // 100):
        return
    step = np.median(np.diff(ticks)[within])
    for row in back.tolist() if 0 < step <= 31 * DAY else ():
        before, after = times[row : row + 2]
        if 0 < (after + pd.DateOffset(years=1) - before) / pd.Timedelta(1, "us") <= max(1.1 * step, 3 * DAY):
            own = times[codes == codes[row]]
            if np.diff(np.sort(to_ticks(own).local)).max() > max(3 * step, 7 * DAY):  # not just a year cut in two
                raise ValueError(
                    f"{describe(codes[row])} jumps back from {show(before)} to {show(after)} in row {row + 2}, which "
                    "leaves a gap and looks like a mistyped year; correct it, or sort the rows if it is right"
                )


def _misfit(times: pd.Index, freq: Any, name: str) -> ValueError:
    if len(times) == 1 and freq is None:
        return ValueError(f"{name} has one row, which shows no frequency; set `freq`, such as D or h")
    if len(times) == 1:
        return ValueError(f"{show(times[0])} in {name} does not fit `freq` {freq!r}; correct one of them")
    at = int(np.diff(to_ticks(times).utc).argmin())
    pair = f"the closest are {show(times[at])} and {show(times[at + 1])}"
    if freq is not None:
        return ValueError(
            f"the times of {name} do not fit `freq` {freq!r} ({pair}); leave it out, or set `aggregate` to combine rows"
        )
    return ValueError(
        f"the times of {name} have no regular spacing ({pair}); set `aggregate` and `freq` to gather them into steps, "
        "`absent` if most steps have no row, `id_column` if they are several series, or `time_column` to '' to take "
        "the rows in order"
    )


def show(time: object) -> str:
    """A time as a message gives it."""
    return str(time).removesuffix(" 00:00:00")
