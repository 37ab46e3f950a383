"""A time that is spread over several columns: year, month, week, day of the year, hour, and so on."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from symtime_hf.data.columns import listing, mostly, simplify
from symtime_hf.data.time.dates import (
    WEEKDAYS,
    full_year,
    looks_like_clock,
    month_number,
    parse_clock,
    parse_dates,
    starting_years,
)


class _Part(NamedTuple):
    names: str
    low: int
    high: int
    letters: str = ""  # that may stand before the number in a cell, as in Q1


_PARTS = {
    "year": _Part("year|yr|yyyy|yy|jahr|ano|anio|annee|anno|jaar|fy", 1000, 2200, "fy|y"),
    "half": _Part("half|half_year|semester", 1, 2, "h|s"),
    "quarter": _Part("quarter|qtr|q|quartal|trimestre", 1, 4, "q|qtr|quarter|t"),
    "month": _Part("month|mo|mon|mnth|mth|mm|monat|mes|mois|mese|maand", 1, 12, "m|month"),
    "week": _Part("week|wk|ww|kw|woche|semana|semaine|epiweek|week_?of_?year", 1, 53, "w|wk|week|kw|cw"),
    "day": _Part("day|dy|dd|da|tag|dia|jour|giorno|dag|day_?of_?month", 1, 31, "d|day"),
    "day_of_year": _Part("doy|day_?of_?year|jday|yday|julian_?day|day", 1, 366),
    "weekday": _Part("weekday|day_?of_?week|dow|day", 1, 7),
    "hour": _Part("hour|hr|hh|he|hour_(ending|beginning|of_day)|stunde|hora|heure|uur|time", 0, 25, "h|he|hour"),
    "hhmm": _Part("hhmm|hrmn|hour|time", 0, 2400),
    "fraction": _Part("time", 0, 1),  # of a day, as a spreadsheet keeps it
    "slot": _Part("period|interval|slot|half_hour|sp", 1, 288),
    "minute": _Part("minute|min|mn|mi|mm", 0, 59),
    "second": _Part("second|sec|ss", 0, 59),
}
_NAME = r"(?:(?P<prefix>.*?)_)??(?:{})(_(no|nr|num|number|name|utc|local|lst))?"
_PLAIN_PREFIXES = (None, "iso", "calendar", "cal", "local", "utc", "epi", "mmwr", "settlement", "start", "ref")
_MEASURES = ("mm", "min", "q", "kw", "he", "sp", "period", "interval", "time", "sec")  # names of quantities, too
_NAMELESS = re.compile(r"(unnamed|column)_\d+")
_SLOTS = np.array([24, 48, 96, 144, 288])  # in a day


def find_parts(frame: pd.DataFrame, names: Sequence[Any], beside: Any = None) -> dict[str, Any]:
    """The column of each part of a time, known by its name and its values. `beside` is a column of whole dates."""
    found: dict[str, Any] = {}
    prefixes = {*_PLAIN_PREFIXES, simplify(beside).rpartition("_")[0]}
    simple = {name: simplify(name) for name in names}
    for part, kind in _PARTS.items():
        pattern = re.compile(_NAME.format(kind.names))
        for name in sorted(simple, key=lambda name: (simple[name] in _MEASURES, len(simple[name]))):
            match = pattern.fullmatch(simple[name])
            named = match and (part == "year" or match["prefix"] in prefixes)
            if (named or _speaks_for_itself(frame[name], part)) and _fits(frame[name], part):
                found[part] = name
                prefixes.add(match["prefix"] if match else None)
                del simple[name]
                break
    return found | _by_place(frame, [name for name in names if _NAMELESS.fullmatch(simplify(name))], found)


def date_parts(frame: pd.DataFrame, parts: dict[str, Any]) -> list[str]:
    """Those of `parts` that make the finest date, or none if they make no more than a year."""
    ways = (("month", "day"), ("day_of_year",), ("week", "weekday"), ("week",), ("month",), ("quarter",), ("half",))
    for way in ways if "year" in parts else ():
        if set(way) <= set(parts) and _adds_detail(
            frame, [parts[part] for part in ("year", *way[:-1])], parts[way[-1]]
        ):
            return ["year", *way]
    return []


def clock_parts(frame: pd.DataFrame, parts: dict[str, Any], days: list[Any]) -> list[str]:
    """Those of `parts` that give the time of day, for the date in the columns `days`."""
    for way in (("hour", "minute", "second"), ("hhmm",), ("fraction",), ("slot",)):
        chosen: list[str] = []
        for part in way:
            steady = bool(chosen) and part in parts and frame[parts[part]].nunique() == 1  # always on the hour
            if part not in parts or not (steady or _adds_detail(frame, [*days, *map(parts.get, chosen)], parts[part])):
                break
            chosen.append(part)
        if chosen:
            return chosen
    return []


def join_date(frame: pd.DataFrame, parts: dict[str, Any]) -> pd.DatetimeIndex:
    """Each row's date, from the parts that `date_parts` chose."""
    numbers = {part: read_part(frame[name], part) for part, name in parts.items()}
    if "week" in parts:
        dates = _weeks(numbers, sunday=False)
        dates = _weeks(numbers, sunday=True) if dates.hasnans and "weekday" not in parts else dates
    elif "day_of_year" in parts:
        dates = _dates(numbers["year"], 1, 1) + pd.to_timedelta(numbers["day_of_year"] - 1, unit="D")
        dates = dates.where(dates.year == numbers["year"])
    else:
        month = numbers.get("month", 3 * numbers.get("quarter", 2 * numbers.get("half", 1) - 1) - 2)
        year = numbers["year"]
        if "month" in parts and starting_years(pd.Series(frame[parts["year"]].unique())) is not None:
            year = year + (month < _first_month(year, numbers["month"]))  # 2023/24 runs on into 2024
        dates = _dates(year, month, numbers.get("day", 1))
    if dates.hasnans:
        row = int(dates.isna().argmax())
        raise ValueError(
            f"columns {listing(list(parts.values()))} make no date of "
            f"{listing([str(frame[name].iloc[row]) for name in parts.values()])} in row {row + 1}; "
            "correct or drop that row, or set `time_column` to '' to take the rows in order"
        )
    return dates


def join_clock(frame: pd.DataFrame, parts: dict[str, Any]) -> pd.TimedeltaIndex:
    """Each row's time since midnight, from the parts that `clock_parts` chose."""
    seconds = np.zeros(len(frame))
    for part, name in parts.items():
        numbers = read_part(frame[name], part)
        for row in np.flatnonzero(np.isnan(numbers))[:1]:
            raise ValueError(f"{frame[name].iloc[row]!r} in column {name!r} is not a time of day; correct it")
        if part == "slot":
            seconds += (numbers - 1) * 86_400 / _SLOTS[np.abs(_SLOTS - numbers.max()).argmin()]
        elif part == "hhmm":
            seconds += numbers // 100 * 3600 + numbers % 100 * 60
        else:
            seconds += numbers * {"fraction": 86_400, "hour": 3600, "minute": 60, "second": 1}[part]
    return pd.to_timedelta(seconds.round(0 if "fraction" in parts else 6), unit="s")


def join_year(days: pd.Series, years: pd.Series) -> pd.DatetimeIndex:
    """Dates from cells such as 'Jan 15' and a column of years."""
    return parse_dates((days.astype(str) + " " + years.astype(str).str.removesuffix(".0")).rename(days.name))


def read_part(column: pd.Series, part: str) -> np.ndarray:
    """A part as numbers, with NaN for a cell that is not one of it."""
    codes, distinct = pd.factorize(column)
    text = pd.Series(distinct.astype(str)).str.strip().str.lower()
    kind = _PARTS[part]
    if part == "year" and (starts := starting_years(text)) is not None:
        text = pd.Series(starts).astype(str)
    digits = text.str.extract(rf"^(?:{kind.letters})?[ _.]?(\d+(?:\.\d+)?)(?:\s*-\s*\d+|\.|st|nd|rd|th|h|\s*\*)?$")[0]
    numbers = digits.astype(float)
    if part == "year" and (numbers.min() >= 10 or simplify(column.name) in ("yy", "fy")):
        numbers = numbers.mask(numbers < 100, full_year(numbers))
    elif part == "month":
        numbers = numbers.fillna(text.map(month_number).astype(float))
    elif part == "weekday":  # numbers are no guide, as some count from 0 and some from Sunday
        numbers = text.str[:3].map({name: number for number, name in enumerate(WEEKDAYS, 1)}).astype(float)
    elif part == "hour" and len(text) and text.map(looks_like_clock).all():
        numbers = pd.Series(parse_clock(text) / pd.Timedelta(hours=1))
    whole = part in ("second", "fraction") or (part == "hour" and simplify(column.name) != "time") or numbers % 1 == 0
    good = numbers.between(kind.low, kind.high) & whole & (part != "hhmm" or numbers % 100 < 60)
    return np.append(numbers.where(good).to_numpy(float), np.nan)[codes]


def _by_place(frame: pd.DataFrame, nameless: list[Any], found: dict[str, Any]) -> dict[str, Any]:
    """The parts in columns without names: a year, then a month, a day and an hour, as long as they count up."""
    if "year" in found or not nameless or not (read_part(frame[nameless[0]].iloc[:1], "year") >= 1800).all():
        return {}
    parts: dict[str, Any] = {}
    count = np.zeros(min(len(frame), 1000))
    for part, name in zip(("year", "month", "day", "hour"), nameless, strict=False):
        before, count = count, count * 100 + read_part(frame[name].iloc[:1000], part)
        if not (np.diff(count) >= 0).all() or (parts and (np.diff(before) > 0).all()):
            break
        parts[part] = name
    return parts if len(parts) > 1 else {}


def _fits(column: pd.Series, part: str) -> bool:
    """Whether nearly all of a column's values are such a part. The others get an error later."""
    if column.dtype.kind in "bmM":
        return False
    sample = pd.concat([column.iloc[:500], column.iloc[:: len(column) // 997 + 1]]).dropna()
    least = 1 if simplify(column.name) in (*_MEASURES, "day") and not _speaks_for_itself(column, part) else 0.8
    return len(sample) > 0 and bool(np.isfinite(read_part(sample, part)).mean() >= least)


def _speaks_for_itself(column: pd.Series, part: str) -> bool:
    """Whether the cells say which part they are, as 2023/24 and March do, and M01 under a name such as `period`."""
    if column.dtype.kind in "iu" and simplify(column.name) == "period":
        return {4: "quarter", 12: "month", 52: "week", 53: "week"}.get(column.max()) == part
    if column.dtype.kind in "OU" and part == "year":
        return starting_years(column) is not None
    if column.dtype.kind not in "OU" or part not in ("half", "quarter", "month", "week"):
        return False
    if part == "month" and mostly(column, lambda cell: month_number(cell) is not None):
        return True
    lettered = re.compile(rf"(?i)({_PARTS[part].letters})[ _]?\d\d?")
    return simplify(column.name).endswith(("period", "time")) and mostly(column, lambda c: bool(lettered.fullmatch(c)))


def _adds_detail(frame: pd.DataFrame, coarse: list[Any], name: Any) -> bool:
    """Whether a column that could also be a quantity, such as `mm` or `min`, splits the coarser times."""
    if simplify(name) not in _MEASURES or frame[name].dtype.kind in "OU":
        return True
    return len(frame[[*coarse, name]].drop_duplicates()) >= 1.5 * len(frame[coarse].drop_duplicates())


def _weeks(numbers: dict[str, np.ndarray], sunday: bool) -> pd.DatetimeIndex:
    """ISO weeks, or those from Sunday that health statistics use. In both, 4 January is in week 1."""
    fourth = _dates(numbers["year"], 1, 4)
    starts = fourth + pd.to_timedelta(7 * (numbers["week"] - 1) - (fourth.day_of_week + sunday) % 7, unit="D")
    starts = starts.where((starts + pd.Timedelta(days=3)).year == numbers["year"])
    return starts + pd.to_timedelta(numbers.get("weekday", 1) - 1, unit="D")


def _first_month(years: np.ndarray, months: np.ndarray) -> float:
    """The month with which a year such as 2023/24 begins: that of most years' first rows."""
    firsts = pd.Series(months).groupby(years).first()
    return float(firsts.iloc[1:].mode().iloc[0] if len(firsts) > 1 else firsts.iloc[0])


def _dates(year: np.ndarray, month: Any, day: Any) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(pd.to_datetime(pd.DataFrame({"year": year, "month": month, "day": day}), errors="coerce"))
