"""Tables with periods as column headers, unfolded into a row for each time.

Either a row is a whole series, as in `country, 2021, 2022, 2023`, or it holds one part of the time and the headers
hold the other, as in `year, Jan, Feb, Mar`.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from symtime_hf.data.columns import holds_dates, is_id_name, is_time_name, matching, simplify
from symtime_hf.data.reading.numbers import is_numeric, to_floats
from symtime_hf.data.time.dates import (
    MONTHS,
    WEEKDAYS,
    looks_like_date,
    month_number,
    starting_years,
)
from symtime_hf.data.time.parts import date_parts, find_parts

_YEAR = r"(?:18|19|20)\d\d"
_MONTH = rf"(?<![a-z])(?:{'|'.join(MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?(?![a-z])"
_DATES = (
    r"\d{1,4}(?P<mark>[-/._])\d\d?(?P=mark)\d{1,4}(?:[ t]\d\d?:\d\d[\d:.+z]*(?: ?[ap]m)?)?",
    rf"(?:\d\d?[-_ .]*)?{_MONTH}[-_ .,']*(?:\d\d?,? (?=\d{{4}}))?(?:{_YEAR}|\d\d)",
    rf"{_YEAR}[-_ .]*(?:{_MONTH}|[qmwhs]\d\d?)",
    rf"(?<![a-z])(?:q[1-4]|[1-4]q|h[12])[-_ /']*(?:fy)?(?:{_YEAR}|\d\d)",
    rf"(?<![a-z])(?:w|wk|week) ?\d\d?[-_ /,]+{_YEAR}",
    rf"{_YEAR}(?:[-/._](?:\d\d?|{_YEAR})|(?:0[1-9]|1[0-2])(?:[0-3]\d)?)",
    rf"\d\d?[-/._]{_YEAR}",
)
_UNITS = {
    **dict.fromkeys(("q", "qtr", "quarter"), "quarter"),
    **dict.fromkeys(("m", "month"), "month"),
    **dict.fromkeys(("w", "wk", "week", "kw", "cw"), "week"),
    **dict.fromkeys(("d", "day"), "day"),
    **dict.fromkeys(("h", "he", "hr", "hour"), "hour"),
    **dict.fromkeys(("v", "t", "p", "period", "step", "time", "year"), "step"),
}
_TOKENS = {
    "date": re.compile(rf"(?i)(?<!\d)(?:{'|'.join(_DATES)})(?!\d)(?!\.\d)"),
    "clock": re.compile(r"(?i)(?<!\d)\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?"),
    "year": re.compile(rf"(?<![\d.]){_YEAR}(?=\.0$|$|[^\d.])|(?<=FY)\d\d(?!\d)"),
}
_COUNT = re.compile(rf"(?i)(?<![a-z])({'|'.join(_UNITS)})[ _.]?(\d{{1,6}})(?![\d])")
_FEWEST = 3


class _Header(NamedTuple):
    """A column's name as a period of some kind, and the words around it."""

    kind: str
    period: Any
    rest: str


def unfold(frame: pd.DataFrame, time_column: Any = None) -> pd.DataFrame:
    """The table in long form if its headers are periods. Any other stays as it is."""
    headers = {name: header for name in frame.columns if (header := _read_header(name))}
    if len(headers) < _FEWEST or (isinstance(time_column, str | list) and time_column in ("", [""])):
        return frame
    kind = Counter(header.kind for header in headers.values()).most_common(1)[0][0]
    headers = {name: header for name, header in headers.items() if header.kind == kind}
    if kind == "step" and frame[first := next(iter(headers))].notna().all() and not is_numeric(frame[first]):
        del headers[first]  # R calls the column of ids V1
    periods = list(dict.fromkeys(header.period for header in headers.values()))
    labels = frame.drop(columns=list(headers))
    if len(periods) < _FEWEST or not any(is_numeric(frame[name]) for name in headers):
        return frame
    channels = _channels(headers, periods)
    if channels is None:
        return frame

    if kind in ("month", "quarter") and labels.shape[1] and _are_years(labels.iloc[:, 0]):
        frame = frame.rename(columns={labels.columns[0]: "year"}) if not find_parts(labels, list(labels)) else frame
        labels = frame.drop(columns=list(headers))
    dates = [name for name, column in labels.items() if holds_dates(column) and starting_years(column) is None]
    parts = find_parts(labels, [name for name in labels if name not in dates], *dates[:1])
    if part := _missing_part(frame, kind, periods, channels, parts, bool(dates)):
        named = [] if time_column is None else np.atleast_1d(time_column).tolist()
        if named and len(matching(frame, named)) == len(named):
            return frame
        return _unfold_grid(frame, labels, part, periods, channels, parts)
    timed = dates + [name for name in labels if is_time_name(name) and name not in dates]
    names = [name for name in labels if name not in timed and (is_id_name(name) or not is_numeric(labels[name]))]
    one_each = bool(names) and not labels[names].duplicated().any()
    if kind in ("date", "year"):
        plain = not any(header.rest for header in headers.values())
        fits = one_each or (not timed and len(headers) >= labels.shape[1] and (plain or len(frame) <= len(periods)))
    else:
        worded = all(re.search("(?i)week|day|month|period", str(name)) for name in headers)
        fits = not timed and kind != "weekday" and len(headers) >= labels.shape[1] and (one_each or worded)
    return _unfold_rows(frame, labels.drop(columns=timed), kind, periods, channels) if fits else frame


def _are_years(column: pd.Series) -> bool:
    return column.dtype.kind in "iu" and not is_id_name(column.name) and bool(column.between(1800, 2200).all())


def _read_header(name: Any) -> _Header | None:
    text = str(name).strip()
    if not isinstance(name, str) and looks_like_date(text):
        return _Header("date", name, "")

    if re.search(_YEAR, text):
        text = re.sub(r"[^\W\d_]{3,}", lambda word: MONTHS[n - 1] if (n := month_number(word[0])) else word[0], text)

    def without(start: int, stop: int) -> str:
        return re.sub(r"\[.*?\]|^[\W_]+|[\W_]+$|_(?=_)", "", f"{text[:start]}{text[stop:]}").strip()

    for kind, pattern in _TOKENS.items():
        if match := pattern.search(text):
            token = re.sub("(?i)fy", "", match[0]).replace("_", "-")
            year = int(token) % 100 + 2000 if len(token) == 2 else token
            return _Header(kind, int(year) if kind == "year" else token, without(*match.span()))
    if match := _COUNT.search(text):
        return _Header(_UNITS[match[1].lower()], int(match[2]), without(*match.span()))
    if match := re.fullmatch(r"(\d{1,6})(?:\.0?|st|nd|rd|th)?", text):
        return _Header("count", int(match[1]), "")
    for word in re.finditer(r"[^\W\d_]+", text):
        if month := month_number(word[0]):
            return _Header("month", month, without(*word.span()))
        if re.fullmatch(rf"({'|'.join(WEEKDAYS)})([a-z]*day|s|rs?)?", word[0].lower()):
            return _Header("weekday", word[0][:3].lower(), without(*word.span()))
    return None


def _channels(headers: dict[Any, _Header], periods: list[Any]) -> dict[str, list[Any]] | None:
    """Each quantity's column for each period, or None for it. Words around a period that occurs once only adorn it."""
    if len(periods) == len(headers):
        return {"value": list(headers)}
    columns = {(header.rest, header.period): name for name, header in headers.items()}
    rests = list(dict.fromkeys(rest for rest, _ in columns))
    if len(columns) < len(headers) or len(rests) * len(periods) > 2 * len(columns):
        return None
    return {rest or "value": [columns.get((rest, period)) for period in periods] for rest in rests}


def _missing_part(
    frame: pd.DataFrame,
    kind: str,
    periods: list[Any],
    channels: dict[str, list[Any]],
    parts: dict[str, Any],
    dated: bool,
) -> str | None:
    """The part of the time that the headers hold, if the rows hold the rest."""
    coarser = date_parts(frame, parts)
    daily = dated or bool({"day", "day_of_year"} & set(coarser))
    count, counted = (
        len(periods),
        kind not in ("date", "clock", "weekday") and periods[-1] - periods[0] == len(periods) - 1,
    )
    if kind == "year":
        return (
            "year"
            if "year" not in parts and date_parts(frame, {**parts, "year": next(iter(channels.values()))[0]})
            else None
        )
    if kind in ("clock", "weekday"):
        fits = daily if kind == "clock" else dated or "week" in coarser
        return {"clock": "time of day", "weekday": "weekday"}[kind] if fits else None
    if kind == "date":
        return None
    if "year" in parts and not coarser and not dated:
        by_count = (
            {4: "quarter", 12: "month", 52: "week", 53: "week"}.get(count) if counted and periods[0] == 1 else None
        )
        return kind if kind in ("quarter", "month", "week") else by_count if kind in ("count", "step") else None
    if (
        counted
        and periods[0] == 1
        and 28 <= count <= 31
        and (coarser == ["year", "month"] or (dated and kind == "day"))
    ):
        return "day"
    hourly = kind == "hour" and count <= 25
    if daily and counted and (hourly or (count in (24, 25, 48, 96) and periods[0] <= 1)):
        worded = hourly and all(re.search("(?i)hour|hr|he", str(name)) for name in next(iter(channels.values())))
        if worded or _runs_across(frame[[name for name in next(iter(channels.values())) if name is not None]]):
            return "hour" if count <= 25 else "slot"
    return None


def _runs_across(block: pd.DataFrame) -> bool:
    """Whether neighbouring columns are more alike than distant ones, as hours are and numbered meters are not."""
    values = np.column_stack([to_floats(column) for _, column in block.iloc[:1000].items()])
    near, far = (np.nansum(np.abs(values - np.roll(values, lag, axis=1))) for lag in (1, values.shape[1] // 3))
    return bool(near < 0.8 * far)


def _unfold_grid(
    frame: pd.DataFrame,
    labels: pd.DataFrame,
    part: str,
    periods: list[Any],
    channels: dict[str, list[Any]],
    parts: dict[str, Any],
) -> pd.DataFrame:
    """A row for each filled cell. Other columns of numbers, such as a year's total, describe no single time."""
    kept = [
        name
        for name, column in labels.items()
        if name in parts.values() or is_id_name(name) or is_time_name(name) or not is_numeric(column)
    ]
    if part == "slot":
        periods = list(range(1, len(periods) + 1))
    elif part == "month" and periods[0] > 1 and periods == [(periods[0] + n - 1) % 12 + 1 for n in range(len(periods))]:
        years = frame[parts["year"]]
        if periods[-1] < periods[0] and starting_years(years) is None:
            raise ValueError(
                f"the months in the headers run past December, so column {years.name!r} could hold the year in which "
                "a row starts or ends; write its years as 2023/24"
            )
    long = _long(frame, labels[kept], part, periods, channels)
    return long[long[list(channels)].notna().any(axis=1)].reset_index(drop=True)


def _unfold_rows(
    frame: pd.DataFrame, labels: pd.DataFrame, kind: str, periods: list[Any], channels: dict[str, list[Any]]
) -> pd.DataFrame:
    """A series for each row. Its other cells become categories, so that none is taken for values."""
    ids = labels.astype("category") if labels.shape[1] else pd.DataFrame({"series_id": frame.index})
    if kind in ("date", "year", "clock"):
        return _long(frame, ids, "time", periods, channels)
    steps = np.array(periods)
    if kind == "count" and steps.min() > 20_000 and steps.max() < 80_000:  # a spreadsheet's day numbers
        return _long(frame, ids, "date", periods, channels)
    if kind in ("month", "quarter") and np.count_nonzero(np.diff(steps) < 0) == 1 and steps[-1] < steps[0]:
        steps += (steps < steps[0]) * (12 if kind == "month" else 4)  # a year that starts in April counts on to 15
    long = _long(frame, ids, "step", steps.tolist(), channels)
    # With no dates, a row's empty cells after its last value only pad it to the table's width.
    filled = long[list(channels)].notna().any(axis=1).to_numpy().reshape(len(frame), -1)
    lasts = np.where(filled, steps, steps.min()).max(axis=1, keepdims=True)
    return long[(steps <= lasts).ravel()].reset_index(drop=True)


def _long(
    frame: pd.DataFrame, labels: pd.DataFrame, name: str, periods: Sequence[Any], channels: dict[str, list[Any]]
) -> pd.DataFrame:
    if clash := [label for label in labels if simplify(label) in map(simplify, [name, *channels])]:
        labels = labels.rename(columns={label: f"{label} (label)" for label in clash})
    long = labels.take(np.repeat(frame.index, len(periods))).reset_index(drop=True)
    long[name] = pd.Index(periods).take(np.tile(np.arange(len(periods)), len(frame)))
    for channel, names in channels.items():
        block = frame.reindex(columns=names)
        for text in [name for name, dtype in block.dtypes.items() if dtype.kind not in "iuf"]:
            block[text] = to_floats(block[text])
        long[channel] = block.to_numpy(np.float64, na_value=np.nan).ravel()
    return long
