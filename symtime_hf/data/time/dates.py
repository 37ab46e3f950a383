"""Text as dates. A column is read in one layout throughout, and one that fits two layouts is refused."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")

# In English, German, French, Spanish, Italian, Portuguese and Dutch, without accents.
_MONTH_NAMES = (
    "january januar janvier enero gennaio janeiro januari",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz maerz mrz mars marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
_MONTH_NUMBERS = {
    name[:length]: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"
}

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
    (r"[^\W\d_]{3,}", lambda match: MONTHS[month - 1] if (month := month_number(match[0])) else match[0]),
    (r"\s*(\*+|\([a-z]\)|\[[a-z]\])$", ""),
    (r"[-/.,'_\s年月日]+", "-"),
    (r"^-|-$", ""),
    (r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3"),
    (r"^(\d{4})(?:-?m(\d\d?)|(0[1-9]|1[0-2]))$", r"\1-\2\3"),
    (r"(week|wk|kw|cw)-?", "w"),
    (r"(?<!\d)([1-4])q", r"q\1"),
    (r"^(w\d\d?)-(\d{4})$", r"\2\1"),
    (r"^([qh][1-4])-?(\d{4})$", r"\2\1"),
    (r"^([qh][1-4])-?(\d\d)$", lambda match: f"{full_year(int(match[2]))}{match[1]}"),
    (r"^(\d{4})-?w(\d\d?)$", r"\1-W\2-1"),
    (r"^(\d{4})-?q([1-4])$", lambda match: f"{match[1]}-{int(match[2]) * 3 - 2}"),
    (r"^(\d{4})-?[hs]([12])$", lambda match: f"{match[1]}-{int(match[2]) * 6 - 5}"),
)
_CLOCK = (
    r"(?P<hour>[01]?\d|2[0-4])[:.](?P<minute>[0-5]\d)(?:[:.](?P<second>[0-5]\d(?:[.,]\d+)?))?\s*(?P<half>[ap]m)?"
    r"\s*(?P<zone>z|utc|gmt|(?:utc|gmt)?[-+]\d\d(?::?\d\d)?)?"
)
_STAMP = rf"^(?P<date>.*?)(?:(?:[\s,]+|t){_CLOCK})?$"
_DATE_LIKE = re.compile(
    r"(?i)\d{1,4}([-/.]\s?)\d\d?\1\d{1,4}(\b|t)|\d{4}[-/年]\d\d?(\b|月)|\d\d?[-/]\d{4}$"
    r"|\d{4}[- ]?(([qmw]|week |kw ?)\d\d?|[hs][12])\b|(q[1-4]|[1-4]q|h[12])[- /']+(19|20)?\d\d$|(q[1-4]|[1-4]q)\d{4}$"
    r"|[1-4]q\d\d$|(w|wk|week|kw) ?\d\d?[-/ ,]+\d{4}$"
    r"|([a-z]{3,9},? )?(\d{1,4}(st|nd|rd|th)?[-/. ]*)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?([-/., ]*\d\d?(st|nd|rd|th)?[-/., ]+)?[-/.,' ]*\d{2,4}\b"
    r"|\d{4}[-/. ][a-z]{3,9}$|\d{8}[t ]\d\d:"
)
_NAMED_MONTH = re.compile(r"(?:\d\d?\.? )?([^\W\d_]{3,10})\.?[- ]\d{4}")
_NO_YEAR = re.compile(rf"(?i)(?:{'|'.join(MONTHS)})[a-z]*[-. ]+\d\d?|\d\d?[-. ]+(?:{'|'.join(MONTHS)})[a-z]*")
_SPLIT_YEAR = r"^(?:FY ?)?((?:18|19|20)\d\d) ?[-/\N{EN DASH}] ?(?:18|19|20)?(\d\d)$"
_BETWEEN = re.compile(r"(?i)\s+(?:-|to|bis|until)\s+|\s*(?:[~\N{EN DASH}\N{EM DASH}]|--)\s*|[-/]")
_ZONE_NAME = r"\s*\([A-Z/]{3,9}\)"
_GROUPED = re.compile(r"\d{1,3}(\.\d{3})+(,\d*)?")


def looks_like_date(cell: str) -> bool:
    if _DATE_LIKE.match(cell.lstrip("[(")):
        return not _GROUPED.fullmatch(cell)
    return bool((match := _NAMED_MONTH.fullmatch(cell)) and month_number(match[1]))


def lacks_year(cell: str) -> bool:
    """Whether a cell could be a month and a day, as 'Jan 15' could."""
    return bool(_NO_YEAR.fullmatch(cell))


def month_number(word: str) -> int | None:
    """1 to 12 for the name of a month or its first letters."""
    return _MONTH_NUMBERS.get(unicodedata.normalize("NFKD", word).encode("ascii", "ignore").decode().lower().strip("."))


def full_year(years: Any) -> Any:
    """Two-digit years in their century. A history lies in the past, so '49 is 1949."""
    return years + 2000 - 100 * (years + 2000 > pd.Timestamp.now().year + 10)


def starting_years(column: pd.Series) -> np.ndarray | None:
    """The first year of each cell, if all are years such as 2023/24; else None."""
    first = re.match(_SPLIT_YEAR, str(column.iloc[0]), re.IGNORECASE)
    if not first or (int(first[1]) + 1) % 100 != int(first[2]):
        return None
    codes, distinct = pd.factorize(column)
    years = pd.Series(distinct.astype(str), dtype=object).str.extract(_SPLIT_YEAR, re.IGNORECASE).astype(float)
    sure = len(distinct) > 1 or years[1].max() > 12  # 2011-12 alone is December
    return years[0].to_numpy(np.int64)[codes] if sure and ((years[0] + 1) % 100 == years[1]).all() else None


def looks_like_clock(cell: str) -> bool:
    """Whether a cell is a time of day. 18.30 is left to be a number; 18.30.00 and 18:30 are times."""
    cell = _start_of_clock(cell.lower())
    return bool(re.fullmatch(_CLOCK, cell)) and (":" in cell or cell.count(".") == 2)


def parse_dates(column: pd.Series, date_order: str | None = None, date_format: str | None = None) -> pd.DatetimeIndex:
    """The dates in a column of text. An empty cell gives NaT."""
    if date_order not in (None, "dmy", "mdy", "ymd"):
        raise ValueError(f"`date_order` must be dmy, mdy or ymd, not {date_order!r}")
    codes, distinct = pd.factorize(column)
    text = pd.Series(distinct.astype(str), name=column.name).str.strip()
    if date_format:
        try:
            dates = pd.to_datetime(text, format=date_format, errors="coerce", utc="%z" in date_format)
        except (ValueError, re.error):
            raise ValueError(
                f"`date_format` {date_format!r} is not a format such as %d.%m.%Y %H:%M, with each field once; "
                "correct it, or leave it out: an interval is read as its start without it"
            ) from None
        _require(dates.notna(), text, f"does not match {date_format!r}; correct it or `date_format`")
    else:
        text = _one_end(text)
        iso = _parse_iso(text)
        dates = _parse_any(text, date_order) if iso is None else iso
    return pd.DatetimeIndex(dates.reindex(codes))


def parse_clock(column: pd.Series) -> pd.TimedeltaIndex:
    """The times of day in a column of text."""
    codes, distinct = pd.factorize(column)
    text = pd.Series(distinct.astype(str), name=column.name).str.strip()
    parts = text.str.lower().map(_start_of_clock).str.extract(f"^{_CLOCK}$")
    _require(parts["hour"].notna(), text, "is not a time of day; correct it")
    return pd.TimedeltaIndex(_since_midnight(parts).reindex(codes))


def _start_of_clock(cell: str) -> str:
    """A time of day, or the start of a span such as 09:00-10:00, with its minutes."""
    if match := re.fullmatch(r"(\d\d?:\d\d(?::\d\d)?\s*(?:[ap]m)?)\s*(?:-|to|\N{EN DASH})\s*\d\d?:\d\d.{0,6}", cell):
        return match[1]
    return re.sub(r"^(\d\d?)\s*([ap]m)$", r"\1:00\2", cell)


def _one_end(text: pd.Series) -> pd.Series:
    """Intervals as their starts, or as their ends where only those have a year. Other cells stay as they are."""

    def one_end(cell: str) -> str:
        cell = re.sub(_ZONE_NAME, "", cell).strip("[()]")
        for match in (*_BETWEEN.finditer(cell), *re.finditer(r"(?<=\d), (?=\d{4}-)", cell)):
            start, end = cell[: match.start()], cell[match.end() :]
            spaced = match[0] not in "-/"
            if looks_like_date(end) and (spaced or len(start) == len(end)):
                if spaced and re.search(r"\d{4}", end) and not re.search(r"\d{4}", start):
                    return end
                if looks_like_date(start):
                    return start
            elif spaced and looks_like_date(start) and looks_like_clock(end):
                return start
        return cell

    ends = text.iloc[:100].str.extract(r"(\d\d):\d\d-(\d\d):\d\d$").astype(float)
    if ends[1].nunique() > 2 and ((ends[1] - ends[0]) % 24).nunique() <= 2:  # 09:00-10:00 is no offset from UTC
        return text.str.replace(r"-\d\d:\d\d$", "", regex=True)
    return text if text.empty or one_end(text.iloc[0]) == text.iloc[0] else text.map(one_end)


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
    if best == "%b-%y" and len(dates) > 3 and (dates.dt.month.diff() == 0).mean() > 0.5:
        _require(np.zeros(1, bool), text, "has no year, as the rows go by days; add the year, or a column of years")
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
