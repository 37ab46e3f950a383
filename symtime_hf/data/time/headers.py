"""Column names as periods, whatever stands around them: `2021 [YR2021]`, `Q1 FY23`, `sales_12`, `Jan`, `00:30`."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from symtime_hf.data.columns import is_id_name
from symtime_hf.data.reading.numbers import is_numeric
from symtime_hf.data.time.dates import MONTHS, WEEKDAYS, full_year, lacks_year, looks_like_date, month_number

_YEAR = r"(?:18|19|20)\d\d"
_MONTH = rf"(?<![a-z])(?:{'|'.join(MONTHS)})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?(?![a-z])"
_DATES = (
    r"\d{1,4}(?P<mark>[-/._])\d\d?(?P=mark)\d{1,4}(?:[ t]\d\d?:\d\d[\d:.+z]*(?: ?[ap]m)?)?",
    rf"(?:\d\d?[-_ .]*)?{_MONTH}[-_ .,']*(?:\d\d?,? (?=\d{{4}}))?(?:{_YEAR}|\d\d)",
    rf"{_YEAR}[-_ .]*(?:{_MONTH}|(?:[qmwhsp]|[kc]w ?)\d\d?)",
    rf"(?<![a-z])(?:q[1-4]|[1-4]q|h[12])[-_ /']*(?:fy)?(?:{_YEAR}|\d\d)",
    rf"(?<![a-z])(?:w|wk|week|[kc]w|m|p|period) ?\d\d?[-_ /,.]+{_YEAR}",
    rf"{_YEAR}(?:[-/._ ](?:\d\d?|{_YEAR})|(?:0[1-9]|1[0-2])(?:[0-3]\d)?)",
    rf"\d\d?[-/._]{_YEAR}",
)
_TOKENS = {
    "date": re.compile(rf"(?i)(?<!\d)(?:{'|'.join(_DATES)})(?!\d)(?!\.\d)"),
    "clock": re.compile(r"(?i)(?<!\d)\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?"),
    "year": re.compile(rf"(?<![\d.]){_YEAR}(?=\.0$|$|[^\d.])|(?<=FY)\d\d(?!\d)"),
}
_NUMBERED_MONTHS = (  # 2023.10 is no fraction, and an accounting period stands for the month of its number
    re.compile(rf"(?i)^(?P<year>{_YEAR})(?:\.(?=\d\d)|\W*p)(?P<month>0?[1-9]|1[0-2])$"),
    re.compile(rf"(?i)^(?:m|p|period|(?=\d+\.)) ?(?P<month>0?[1-9]|1[0-2])\W+(?P<year>{_YEAR})$"),
)
_UNITS = {
    **dict.fromkeys(("q", "qtr", "quarter"), "quarter"),
    **dict.fromkeys(("m", "month"), "month"),
    **dict.fromkeys(("w", "wk", "week", "kw", "cw"), "week"),
    **dict.fromkeys(("d", "day"), "day"),
    **dict.fromkeys(("h", "he", "hr", "hour"), "hour"),
    **dict.fromkeys(("v", "t", "p", "period", "step", "time", "year"), "step"),
}
_COUNT = re.compile(rf"(?i)(?<![a-z])({'|'.join(_UNITS)})[ _.]?(\d{{1,6}})(?!\d)")
_OF_CHANNELS = re.compile(r"(?i)ch(annel)?|col(umn)?|feat(ure)?|dim|var(iable)?|pc|signal|unnamed|level|zone|[abcsy]")


@dataclass(frozen=True)
class PeriodColumns:
    """
    Attributes:
        kind: "date", "clock", "weekday", the unit of a count ("year", "quarter", "month", "week", "day", "hour" or
            "step"), "number" for a bare one, "numbered" for one after any other word, or "yearless" for 15 Jan.
        periods: as text for the first three kinds, and else as numbers.
        channels: each quantity's column for each period, or None where it has none.
        plain: nothing stands around the periods.
        names: all these columns, and those of flags that go with them.
    """

    kind: str
    periods: list[Any]
    channels: dict[str, list[Any]]
    plain: bool
    names: list[Any]

    @property
    def first(self) -> list[Any]:
        """The columns of the first quantity."""
        return [name for name in next(iter(self.channels.values())) if name is not None]

    @property
    def consecutive(self) -> bool:
        start = self.periods[0]
        return isinstance(start, int) and self.periods == list(range(start, start + len(self.periods)))


class _Header(NamedTuple):
    kind: str
    period: Any
    rest: str


def find_periods(frame: pd.DataFrame) -> PeriodColumns | None:
    """The columns whose names are periods of the commonest kind, if there are two or more."""
    headers = _yearless(frame) or {name: header for name in frame.columns if (header := _read_header(name))}
    kinds = Counter(header.kind for header in headers.values())
    if len(headers) < 2:
        return None
    kind = max(kinds, key=lambda kind: kinds[kind] / (4 if kind == "numbered" else 1))
    headers = {name: header for name, header in headers.items() if header.kind == kind}
    names, repeated = list(headers), len({header.period for header in headers.values()}) < len(headers)
    for name in names if repeated else names[:1]:
        if frame[name].notna().any() and not is_numeric(frame[name]) and (repeated or kind == "step"):
            del headers[name]  # a column of flags, or the ids, which R calls V1
    periods = list(dict.fromkeys(header.period for header in headers.values()))
    rests = list(dict.fromkeys(header.rest for header in headers.values()))
    columns = {(header.rest, header.period): name for name, header in headers.items()}
    if len(periods) < 2 or not any(is_numeric(frame[name]) for name in headers):
        return None
    if len(periods) == len(headers) and (kind != "numbered" or len(rests) == 1):  # the words only adorn the periods
        channels = {"value": list(headers)}
    elif len(columns) == len(headers) and len(rests) * len(periods) < 2 * len(columns):
        channels = {rest or "value": [columns.get((rest, period)) for period in periods] for rest in rests}
    else:
        return None
    return PeriodColumns(kind, periods, channels, not any(rests), names if repeated else list(headers))


def _yearless(frame: pd.DataFrame) -> dict[Any, _Header]:
    """Days without a year, such as 15-Jan or 1/15, numbered in their order. Jan-24, Feb-24, ... are months."""
    names = [name for name in frame.columns if lacks_year(str(name)) or re.fullmatch(r"\d\d?[/.]\d\d?\.?", str(name))]
    worded = all(lacks_year(str(name)) for name in names)
    months = [re.sub(r"[\W\d]", "", str(name)) for name in names]
    if len(names) < 4 or not (worded or all("/" in str(name) or str(name).endswith(".") for name in names)):
        return {}
    if worded and sum(map(str.__eq__, months, months[1:])) * 2 < len(names) - 1:
        return {}
    return {name: _Header("yearless", number, "") for number, name in enumerate(names, 1)}


def _read_header(name: Any) -> _Header | None:
    text = str(name).strip()
    if not isinstance(name, str) and looks_like_date(text):
        return _Header("date", name, "")
    if re.search(_YEAR, text):
        text = re.sub(r"[^\W\d_]{3,}", lambda word: MONTHS[n - 1] if (n := month_number(word[0])) else word[0], text)

    def around(match: re.Match[str]) -> str:
        return re.sub(r"\[.*?\]|^[\W_]+|[\W_]+$|_(?=_)", "", text[: match.start()] + text[match.end() :]).strip()

    for kind, pattern in _TOKENS.items():
        if match := pattern.search(text):
            token = re.sub(r"(?<=\d{4}) (?=\d\d?$)|_", "-", re.sub("(?i)fy", "", match[0]))
            if kind == "year":
                return _Header(kind, int(token) if len(token) == 4 else full_year(int(token)), around(match))
            for layout in _NUMBERED_MONTHS:
                token = layout.sub(r"\g<year>-\g<month>", token)
            return _Header(kind, token, around(match))
    if looks_like_date(text):
        return _Header("date", text, "")
    if match := _COUNT.search(text):
        return _Header(_UNITS[match[1].lower()], int(match[2]), around(match))
    if match := re.fullmatch(r"(\d{1,6})(?:\.0?|st|nd|rd|th)?", text):
        return _Header("number", int(match[1]), "")
    for word in re.finditer(r"[^\W\d_]+", text):
        if month := month_number(word[0]):
            return _Header("month", month, around(word))
        if re.fullmatch(rf"({'|'.join(WEEKDAYS)})([a-z]*day|s|rs?)?", word[0].lower()):
            return _Header("weekday", word[0][:3].lower(), around(word))
    numbers = list(re.finditer(r"\d{1,6}", text))
    if len(numbers) == 1 and not (_OF_CHANNELS.fullmatch(stem := around(numbers[0])) or is_id_name(stem)):
        return _Header("numbered", int(numbers[0][0]), stem)
    return None
