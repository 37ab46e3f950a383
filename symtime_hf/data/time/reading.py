"""Finding the columns that hold a table's time, and reading them as one time for each row."""

import re
import warnings
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from symtime_hf.data.columns import holds_dates, is_time_name, listing, mostly, simplify
from symtime_hf.data.reading.numbers import is_duration, is_plain_number, to_floats
from symtime_hf.data.time import parts as by_parts
from symtime_hf.data.time.dates import lacks_year, looks_like_clock, parse_clock, parse_dates, starting_years

_END = re.compile(r"(^|_)(end(ing|e|s)?|to|until|till|stop|finish|bis|fin|hasta)(_|$|date|time)")
_OF_DAYS = re.compile(r"date|datum|fecha|month|monat|when|yyyymm|^(ds|day|tag|week|period)$")


def find_time(frame: pd.DataFrame) -> list[Any]:
    """The column that holds the time, or those that hold its parts. Empty if there is none."""
    others = [name for name, dtype in frame.dtypes.items() if dtype.kind not in "biuf" and not is_duration(frame[name])]
    dates = [name for name in others if holds_days(frame[name])]
    clocks = [name for name in others if mostly(frame[name], looks_like_clock)]
    dates = [name for name in dates if name not in clocks] or dates[:1]  # 10.03.04 is a time only beside a date
    clocks, dates = _starts([name for name in clocks if name not in dates]), _starts(dates)
    named = [name for name in frame.columns if is_time_name(name) or frame[name].dtype.kind == "m"]
    if len(dates) > 1:  # a column of days beside one of hours only repeats it
        distinct = {name: frame[name].nunique() for name in dates}
        dates = [name for name in dates if distinct[name] * 2 > max(distinct.values())]
        dates = [name for name in dates if simplify(name) in ("date", "time", "timestamp", "datetime", "ds")] or dates
    dates = _only(dates or [name for name in named if _holds_numbered_days(frame[name])][:1])
    parts = by_parts.find_parts(frame, [name for name in frame.columns if name not in dates + clocks], *dates)
    days = [parts[part] for part in by_parts.date_parts(frame, parts)]
    if dates:
        days = dates + [parts[part] for part in _completing(frame, dates[0], parts)]
    if not days:
        return _only(clocks or named or [parts[part] for part in parts if part == "year"])
    if len(clocks) > 1:
        raise ValueError(
            f"the time of day could be any of {listing(clocks)}; set `time_column` to {listing(days)} and one of them"
        )
    return days + (clocks or [parts[part] for part in by_parts.clock_parts(frame, parts, days)])


def read_time(
    frame: pd.DataFrame, names: list[Any], date_order: str | None = None, date_format: str | None = None
) -> tuple[pd.Index | None, list[Any]]:
    """Each row's time, and the columns that were needed for it. None for labels that give only the rows' order."""
    frame = _without_blanks(frame[names])
    if len(names) == 1:
        return _read_column(frame[names[0]], date_order, date_format), names
    clocks = [name for name in names if mostly(frame[name], looks_like_clock) or frame[name].dtype.kind == "m"]
    dates = sorted((name for name in names if holds_days(frame[name])), key=clocks.__contains__)[:1]
    dates = dates or [name for name in names if _holds_numbered_days(frame[name]) or (date_format and name == names[0])]
    clocks = [name for name in clocks if name not in dates]
    parts = by_parts.find_parts(frame, [name for name in names if name not in dates + clocks], *dates[:1])
    times: pd.Index | None = None
    if dates:
        days = _completing(frame, dates[0], parts)
        if days == ["year"]:
            times = by_parts.join_year(frame[dates[0]], frame[parts["year"]])
        else:
            times = _read_column(frame[dates[0]], date_order, date_format)
    elif days := by_parts.date_parts(frame, parts):
        times = by_parts.join_date(frame, {part: parts[part] for part in days})
    if not isinstance(times, pd.DatetimeIndex):
        raise ValueError(
            f"columns {listing(names)} do not make a date; set `time_column` to a date and its time of day, or name "
            "them year, month, day, hour and so on"
        )
    used = [*dates[:1], *(parts[part] for part in days)]
    if (times != times.normalize()).any():
        return times, used
    local = times.tz_localize(None)
    if dates and days in (["day"], ["weekday"]):
        local = _days_on(local, by_parts.read_part(frame[parts[days[0]]], days[0]), days[0], dates[0])
    within = {} if clocks else {part: parts[part] for part in by_parts.clock_parts(frame, parts, used)}
    if clocks:
        clock = frame[clocks[0]]
        local = local + (pd.TimedeltaIndex(clock) if clock.dtype.kind == "m" else parse_clock(clock))
    elif within:
        local = local + by_parts.join_clock(frame, within)
    used += [*clocks[:1], *within.values()]
    for name in [name for name in names if name not in used and name not in parts.values()][:1]:
        raise ValueError(f"column {name!r} is no part of a date or a time of day; leave it out of `time_column`")
    return local.tz_localize(times.tz), used


def _starts(names: list[Any]) -> list[Any]:
    """The columns without those that hold an interval's end."""
    return [name for name in names if not _END.search(simplify(name))] or names


def _only(names: list[Any]) -> list[Any]:
    if len(names) > 1:
        raise ValueError(
            f"the time could be in any of {listing(names)}; set `time_column` to one of them, or to '' to take the "
            "rows in order; parts of a date need a year beside them"
        )
    return names


def _completing(frame: pd.DataFrame, name: Any, parts: dict[str, Any]) -> list[str]:
    """The part that a column of dates lacks: the year of 'Jan 15', or the day of a month or of a week."""
    if "year" in parts and mostly(frame[name], lacks_year):
        years = by_parts.read_part(frame[parts["year"]].iloc[:1000], "year") % 100
        if (frame[name].iloc[:1000].astype(str).str.extract(r"(\d+)")[0].astype(float) != years).mean() > 0.5:
            return ["year"]
    for part in ("day", "weekday"):
        if part in parts:
            pairs = frame[[name, parts[part]]].iloc[:100_000].drop_duplicates()
            timeless = frame[name].dtype.kind == "M" or not mostly(frame[name], lambda cell: ":" in cell)
            if timeless and len(pairs) >= 3 * pairs[name].nunique():
                return [part]
    return []


def _days_on(dates: pd.DatetimeIndex, numbers: np.ndarray, part: str, name: Any) -> pd.DatetimeIndex:
    """The days of the months or weeks that `dates` stand for. A week starts on its date, unless `name` says it ends."""
    if part == "day":
        days = np.where(numbers <= dates.days_in_month, numbers - dates.day, np.nan)
    else:
        ahead = numbers - 1 - dates.day_of_week.to_numpy()
        days = -(-ahead % 7) if _END.search(simplify(name)) else ahead % 7
    for row in np.flatnonzero(np.isnan(days))[:1]:
        raise ValueError(f"row {row + 1} has a day that does not go with its date in column {name!r}; correct it")
    return dates + pd.to_timedelta(days, unit="D")


def _without_blanks(frame: pd.DataFrame) -> pd.DataFrame:
    """Repeat a year or date that is written only once above its rows, as in merged cells. Refuse any other blank."""
    blanks = {name: missing for name, column in frame.items() if (missing := column.isna()).any()}
    for name, missing in blanks.items():
        if len(blanks) == frame.shape[1] or missing.iloc[0] or missing.mean() < 0.4 or name == frame.columns[-1]:
            raise ValueError(
                f"column {name!r} has a missing time in row {missing.argmax() + 1}; fill it or drop the row"
            )
    return frame.ffill() if blanks else frame


def _read_column(column: pd.Series, date_order: str | None, date_format: str | None) -> pd.Index | None:
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind in "mM":
        column = column.array.__arrow_array__().to_pandas(date_as_object=False)  # type: ignore[attr-defined]
    if isinstance(column.dtype, pd.IntervalDtype):
        column = pd.Series(pd.IntervalIndex(column).left, name=column.name)
    if column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype):
        return pd.Index(column)
    if column.dtype.kind in "OU" and not date_format and (years := starting_years(column)) is not None:
        return pd.Index(years)
    if date_format or holds_dates(column):
        return parse_dates(column, date_order, date_format)
    if mostly(column, looks_like_clock):
        return parse_clock(column)
    if is_plain_number(column) or (mostly(column, str.isdecimal) and column.astype(str).str.isdecimal().all()):
        return _from_numbers(column)
    codes, distinct = pd.factorize(column)
    labels = [tuple(int(digits) for digits in re.findall(r"\d{1,18}", str(label))) for label in distinct]
    if all(len(label) == 2 and 1800 <= label[0] < label[1] < 2200 for label in labels):
        return pd.Index(np.array(labels)[codes, 0])  # 1990-1994
    if all(len(label) == 1 for label in labels) and len(set(labels)) == len(labels) and _counts(labels, distinct):
        return pd.Index(np.array(labels).ravel()[codes])  # d_1, Week 1, FY2021 or 2021 (p)
    if not all(before < after for before, after in pairwise(labels)):
        raise ValueError(
            f"{column.iloc[0]!r} in column {column.name!r} is not a date; "
            "set `date_format`, or set `time_column` to '' to take the rows in order"
        )
    warnings.warn(
        f"{column.iloc[0]!r} in column {column.name!r} is not a date, so the rows count as steps 0, 1, 2, ...; "
        "set `date_format` if it is one",
        stacklevel=2,
    )
    return None


def _counts(labels: list[tuple[int, ...]], texts: Any) -> bool:
    """Whether labels with one number each are years, or the same words around a count."""
    return all(1800 <= label[0] < 2200 for label in labels) or len({re.sub(r"\d+", "", str(t)) for t in texts}) == 1


def from_epoch(times: pd.Index) -> pd.Index:
    """Unix times of this century, in seconds or milliseconds, as UTC dates. Any other times stay as they are."""
    for unit, size in (("s", 1), ("ms", 1000)) if times.dtype.kind in "iuf" else ():
        if 9e8 * size < times.min() <= times.max() < 4e9 * size:
            return pd.to_datetime(times, unit=unit, utc=True)
    return times


def holds_days(column: pd.Series) -> bool:
    """Whether a column holds dates, and not years such as 2023/24."""
    return holds_dates(column) and starting_years(column) is None


def _holds_numbered_days(column: pd.Series) -> bool:
    """Whether numbers under a name such as `date` are dates, as 20240131 and a spreadsheet's 45322 are."""
    if column.dtype.kind not in "iuf" or not _OF_DAYS.search(simplify(column.name)):
        return False
    sample = column.iloc[:100].dropna()
    return len(sample) > 0 and sample.abs().max() < 2**62 and isinstance(_from_numbers(sample), pd.DatetimeIndex)


def _from_numbers(column: pd.Series) -> pd.Index:
    """Numbers stay numbers, unless the column's name and every value say that they are a way to write dates."""
    values = column.to_numpy(np.int64) if column.dtype.kind in "iu" else to_floats(column)
    if not (np.abs(values) < 2**62).all():
        raise ValueError(f"column {column.name!r} has a missing or infinite time; fill it or drop the row")
    name, low, high = simplify(column.name), values.min(), values.max()
    fractional = values.dtype.kind == "f" and (values % 1).any()
    if 10_000 < low <= high < 80_000 and (_OF_DAYS.search(name) or (fractional and _in_hours(values))):
        return pd.DatetimeIndex(pd.to_datetime(values, unit="D", origin="1899-12-30")).round("s")  # a spreadsheet's
    if fractional:
        years = (values % 1 * 10_000).round()
        if 1 < low <= high < 13 and 1900 < years.min() <= years.max() < 2100 and _OF_DAYS.search(name):
            return _from_numbers(pd.Series(years * 100 + values // 1, name="month"))  # 01.2024 to 12.2024
        hundredths = (values * 100).round()
        if not (_OF_DAYS.search(name) and np.allclose(values * 100, hundredths, 0, 1e-6) and 1800 < low < 2200):
            return pd.Index(values)
        as_months = _from_numbers(pd.Series(hundredths, name=column.name))  # 2024.01 to 2024.12
        return as_months if isinstance(as_months, pd.DatetimeIndex) else pd.Index(values)
    whole = pd.Index(values.astype(np.int64, copy=False))
    weeks = (6, "%G%V%u", "1") if "week" in name else (6, "%Y%m", "")
    days = [(digits, "%Y%m%d%H%M%S"[: digits - 2], "") for digits in (8, 10, 12, 14)]
    for digits, layout, suffix in (weeks, *days):
        if 1800 <= low // 10 ** (digits - 4) <= high // 10 ** (digits - 4) < 2200 and not re.search("step|idx", name):
            codes, distinct = whole.factorize()
            dates = pd.to_datetime([f"{number}{suffix}" for number in distinct], format=layout, errors="coerce")
            if dates.notna().all():
                return dates.take(codes)
    return whole


def _in_hours(days: np.ndarray) -> bool:
    """Whether fractions fall on whole minutes of a day, and are not round decimals, as a count of seconds would be."""
    minutes = days[:1000] * 1440
    return bool(
        np.abs(minutes - minutes.round()).max() < 0.01 and not np.allclose(days[:1000], days[:1000].round(3), 0)
    )
