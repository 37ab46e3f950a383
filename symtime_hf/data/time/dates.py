"""Text as dates. A column is read in one layout throughout, and one that fits two layouts is refused."""

import re
from typing import Any

import numpy as np
import pandas as pd

# Layouts of the date once its separators are all dashes, each with the order that it needs, if any.
_LAYOUTS = {
    **dict.fromkeys(("%Y-%m-%d", "%Y-%m", "%m-%Y", "%Y-%b-%d", "%Y-%b", "%b-%Y", "%b-%y", "%G-W%V-%u"), ""),
    **dict.fromkeys(("%d-%b-%Y", "%b-%d-%Y", "%d-%b-%y", "%b-%d-%y", "%d%b%Y"), ""),
    **dict.fromkeys(("%d-%m-%Y", "%d-%m-%y"), "dmy"),
    **dict.fromkeys(("%m-%d-%Y", "%m-%d-%y"), "mdy"),
    "%y-%m-%d": "ymd",
}
_REWRITES: tuple[tuple[str, Any], ...] = (
    (r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", ""),
    (r"(\d)(st|nd|rd|th)\b", r"\1"),
    (r"(jan|feb|mar|apr|jun|jul|aug|sep|oct|nov|dec)[a-z]+", r"\1"),
    (r"[-/.,\s年月日]+", "-"),
    (r"^-|-$", ""),
    (r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3"),
    (r"^(\d{4})-?m(\d\d?)$", r"\1-\2"),
    (r"^(\d{4})-?w(\d\d?)$", r"\1-W\2-1"),
    (r"^(q[1-4])-?(\d{4})$", r"\2\1"),
    (r"^(\d{4})-?q([1-4])$", lambda match: f"{match[1]}-{int(match[2]) * 3 - 2}"),
)
_CLOCK = (
    r"(?P<hour>[01]?\d|2[0-4])[:.](?P<minute>[0-5]\d)(?:[:.](?P<second>[0-5]\d(?:[.,]\d+)?))?\s*(?P<half>[ap]m)?"
    r"\s*(?P<zone>z|utc|gmt|(?:utc|gmt)?[-+]\d\d(?::?\d\d)?)?"
)
_STAMP = rf"^(?P<date>.*?)(?:(?:[\s,]+|t){_CLOCK})?$"
_DATE_LIKE = re.compile(
    r"(?i)\d{1,4}([-/.]\s?)\d\d?\1\d{1,4}(\b|t)|\d{4}[-/年]\d\d?(\b|月)|\d\d?[-/]\d{4}$"
    r"|\d{4}[- ]?[qmw]\d\d?$|q[1-4][- ]?\d{4}$"
    r"|([a-z]{3,9},? )?(\d{1,4}(st|nd|rd|th)?[-/. ]*)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?([-/., ]*\d\d?(st|nd|rd|th)?[-/., ]+)?[-/., ]*\d{2,4}\b"
    r"|\d{4}[-/. ][a-z]{3,9}$|\d{8}[t ]\d\d:"
)
_GROUPED = re.compile(r"\d{1,3}(\.\d{3})+(,\d*)?")


def looks_like_date(cell: str) -> bool:
    return bool(_DATE_LIKE.match(cell)) and not _GROUPED.fullmatch(cell)


def looks_like_clock(cell: str) -> bool:
    """Whether a cell is a time of day. 18.30 is left to be a number; 18.30.00 and 18:30 are times."""
    return bool(re.fullmatch(_CLOCK, cell.lower())) and (":" in cell or cell.count(".") == 2)


def parse_dates(column: pd.Series, date_order: str | None = None, date_format: str | None = None) -> pd.DatetimeIndex:
    """The dates in a column of text. An empty cell gives NaT."""
    if date_order not in (None, "dmy", "mdy", "ymd"):
        raise ValueError(f"`date_order` must be dmy, mdy or ymd, not {date_order!r}")
    codes, distinct = pd.factorize(column)
    text = pd.Series(distinct.astype(str), name=column.name).str.strip()
    if date_format:
        dates = pd.to_datetime(text, format=date_format, errors="coerce", utc="%z" in date_format)
        _require(dates.notna(), text, f"does not match {date_format!r}; correct it or `date_format`")
    else:
        iso = _parse_iso(text)
        dates = _parse_any(text, date_order) if iso is None else iso
    return pd.DatetimeIndex(dates.reindex(codes))


def parse_clock(column: pd.Series) -> pd.TimedeltaIndex:
    """The times of day in a column of text."""
    codes, distinct = pd.factorize(column)
    text = pd.Series(distinct.astype(str), name=column.name).str.strip()
    parts = text.str.lower().str.extract(f"^{_CLOCK}$")
    _require(parts["hour"].notna(), text, "is not a time of day; correct it")
    return pd.TimedeltaIndex(_since_midnight(parts).reindex(codes))


def _parse_iso(text: pd.Series) -> pd.Series | None:
    if not text.str.match(r"\d{4}-\d\d").all():
        return None
    try:
        dates = pd.to_datetime(text, format="ISO8601")
    except ValueError:
        return None
    return dates if dates.dtype.kind == "M" else None


def _parse_any(text: pd.Series, order: str | None) -> pd.Series:
    parts = text.str.normalize("NFKC").str.lower().str.extract(_STAMP)
    clock = _since_midnight(parts)
    dates = _parse_days(parts["date"].fillna(""), text, order) + clock
    if parts["zone"].isna().all():
        return dates
    _require(parts["zone"].notna(), text, "has no UTC offset, but other rows have; give all rows one, or none")
    offset = parts["zone"].str.extract(r"([-+])(\d\d):?(\d\d)?")
    minutes: pd.Series = (offset[1].astype(float).fillna(0) * 60 + offset[2].astype(float).fillna(0)) * np.where(
        offset[0].isin(["-"]), -1, 1
    )
    if clock.nunique() == 1 and minutes.nunique() > 1:
        return dates  # days at one local time: the offsets only follow daylight saving, and name no zone
    return (dates - pd.to_timedelta(minutes, unit="min")).dt.tz_localize("UTC")


def _parse_days(days: pd.Series, text: pd.Series, order: str | None) -> pd.Series:
    codes, distinct = pd.factorize(days)
    plain = pd.Series(distinct, dtype=object)
    for pattern, replacement in _REWRITES:
        plain = plain.str.replace(pattern, replacement, regex=True)
    layouts = [layout for layout, needs in _LAYOUTS.items() if order is None or needs in ("", order)]
    tried = {layout: pd.to_datetime(plain, format=layout, errors="coerce") for layout in layouts}
    best = max(layouts, key=lambda layout: tried[layout].count())
    _require(
        tried[best].notna().to_numpy()[codes], text, "is not a date like the others; correct it, or set `date_format`"
    )
    dates = tried[best]
    for layout, other in tried.items():
        if other.notna().all() and (differs := other != dates).any():
            at = int(differs.argmax())
            raise ValueError(
                f"{text[int(np.argmax(codes == at))]!r} in column {text.name!r} is {dates[at]:%d %B %Y} or "
                f"{other[at]:%d %B %Y}; set `date_order` to {_LAYOUTS[best]} or {_LAYOUTS[layout]}"
            )
    if "%y" in best:  # a history lies in the past, so '49 is 1949
        dates = dates.mask(dates.dt.year > pd.Timestamp.now().year + 10, dates - pd.DateOffset(years=100))
    return dates.take(codes).reset_index(drop=True)


def _since_midnight(parts: pd.DataFrame) -> pd.Series:
    hour, minute = parts["hour"].astype(float).fillna(0), parts["minute"].astype(float).fillna(0)
    second = parts["second"].astype("string").str.replace(",", ".").astype(float).fillna(0)
    hour = hour.mask(parts["half"].notna(), hour % 12 + 12 * parts["half"].isin(["pm"]))
    return ((hour * 3600 + minute * 60 + second) * 1e6).round().astype("int64").astype("timedelta64[us]")


def _require(good: pd.Series | np.ndarray, text: pd.Series, complaint: str) -> None:
    if not good.all():
        raise ValueError(f"{text[int(np.argmin(good))]!r} in column {text.name!r} {complaint}")
