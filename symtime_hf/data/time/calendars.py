"""The calendar of one series: which step each of its times falls on, and which times come next.

Times are int64 ticks: microseconds for dates, or the numbers themselves. In a time zone each has two readings, the
local clock's and UTC's. Daily data is regular on the first and hourly data on the second.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries import offsets
from pandas.tseries.frequencies import to_offset

from symtime_hf.data.time.hours import DAY, OpeningHours, find_hours, gaps_recur

SECOND = 1_000_000
_WORKDAYS = "1111100"
_MIN_ADJACENT = 0.25  # a step is believed when this share of rows follow the row before by exactly one step
_ROUND_STEPS = SECOND * np.array([1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 300, 600, 900, 1200, 1800])
_ROUND_STEPS = np.concatenate([_ROUND_STEPS, DAY // 24 * np.array([1, 2, 3, 4, 6, 8, 12, 24, 168, 336])])
_ALIASES = {
    **{"T": "min", "H": "h", "S": "s", "M": "MS", "Q": "QS", "Y": "YS", "A": "YS", "d": "D", "w": "W"},
    **{"seconds": "s", "minutes": "min", "minutely": "min", "half_hourly": "30min", "hourly": "h", "daily": "D"},
    **{"weekly": "W", "monthly": "MS", "quarterly": "QS", "yearly": "YS"},
}


class Freq(NamedTuple):
    """A spacing with no anchor: `step` ticks or months, a week's open days or hours, or any other pandas offset."""

    unit: Literal["ticks", "months", "weekdays", "hours", "offset"]
    step: Any

    @property
    def season(self) -> int:
        """Steps in the cycle that dates at this spacing usually follow: a day, a week or a year; else 1."""
        if self.unit == "months":
            return 12 // self.step if 12 % self.step == 0 else 1
        if self.unit == "weekdays":
            return self.step.count("1")
        if self.unit == "hours":
            return self.step.season
        if self.unit == "ticks" and self.step < DAY:
            return DAY // self.step if DAY % self.step == 0 else 1
        return {DAY: 7, 7 * DAY: 52}.get(self.step, 1)


class Times(NamedTuple):
    """One series' sorted times. Without a time zone the two readings are one array."""

    local: np.ndarray
    utc: np.ndarray


@dataclass(frozen=True)
class Even:
    origin: int
    step: int
    local: bool = True

    def locate(self, ticks: np.ndarray) -> np.ndarray:
        return (ticks - self.origin) // self.step

    def ticks(self, steps: np.ndarray) -> np.ndarray:
        return self.origin + steps * self.step


@dataclass(frozen=True)
class Weekdays:
    origin: int
    mask: str
    local = True

    def locate(self, ticks: np.ndarray) -> np.ndarray:
        return np.busday_count(np.datetime64(self.origin // DAY, "D"), (ticks // DAY).view("M8[D]"), self.mask)

    def ticks(self, steps: np.ndarray) -> np.ndarray:
        days = np.busday_offset(np.datetime64(self.origin // DAY, "D"), steps, "forward", self.mask)
        return days.view(np.int64) * DAY + self.origin % DAY


@dataclass(frozen=True)
class Monthly:
    """Every `step` months on one day of the month, or the last where a month is shorter, perhaps moved off weekends."""

    month: int
    step: int
    day: int
    clock: int
    roll: Literal["forward", "backward"] | None = None
    local = True

    def locate(self, ticks: np.ndarray) -> np.ndarray:
        return (_months(ticks) - self.month) // self.step

    def ticks(self, steps: np.ndarray) -> np.ndarray:
        months = self.month + steps * self.step
        days = np.minimum(_first_day(months) + self.day, _first_day(months + 1)) - 1
        if self.roll:
            days = np.busday_offset(days.view("M8[D]"), 0, self.roll).view(np.int64)
        return days * DAY + self.clock


@dataclass(frozen=True)
class Ruled:
    """Any other pandas offset, such as business hours or twice a month."""

    origin: int
    offset: offsets.BaseOffset
    local = True

    def locate(self, ticks: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._range(end=pd.Timestamp(ticks[-1], unit="us")), ticks)

    def ticks(self, steps: np.ndarray) -> np.ndarray:
        return self._range(periods=int(steps.max()) + 1)[steps]

    def _range(self, **extent: Any) -> np.ndarray:
        start = pd.Timestamp(self.origin, unit="us")
        return pd.date_range(start, freq=self.offset, unit="us", **extent).to_numpy().view(np.int64)


@dataclass(frozen=True, eq=False)
class Listed:
    """The times of rows that follow no rule, in UTC. Others lie evenly between them, and `step` apart after them."""

    steps: np.ndarray
    times: np.ndarray
    step: int
    local = False

    def locate(self, ticks: np.ndarray) -> np.ndarray:
        beyond = (ticks - self.times[-1]).clip(0) // self.step
        return np.interp(ticks - self.times[0], self.times - self.times[0], self.steps).astype(np.int64) + beyond

    def ticks(self, steps: np.ndarray) -> np.ndarray:
        within = np.interp(steps, self.steps, self.times - self.times[0]).round().astype(np.int64)
        return self.times[0] + within + (steps - self.steps[-1]).clip(0) * self.step


Calendar = Even | Weekdays | OpeningHours | Monthly | Ruled | Listed


class Placement(NamedTuple):
    """A series on a calendar. `moved` rows were a little off their step."""

    freq: Freq
    calendar: Calendar
    steps: np.ndarray
    moved: int = 0

    @property
    def adjacent(self) -> float:
        """The share of rows that follow the row before by one step."""
        if self.steps[-1] == len(self.steps) - 1:
            return 1.0
        return np.count_nonzero(self.steps[1:] - self.steps[:-1] == 1) / (len(self.steps) - 1)


def parse_offset(freq: str | offsets.BaseOffset) -> offsets.BaseOffset:
    """A pandas alias or offset, or a word such as "daily"."""
    if isinstance(freq, str):
        count, word = re.findall(r"^(\d*)_?(.*)$", freq.strip(), re.DOTALL)[0]
        freq = count + _ALIASES.get(word, word)
    try:
        offset = to_offset(freq)
    except (TypeError, ValueError):
        offset = None
    if offset is None or offset.n < 1 or isinstance(offset, offsets.Nano):
        raise ValueError(f"`freq` {freq!r} is not a frequency; use a pandas alias such as 15min, h, D, B, W, MS or YS")
    return offset


def parse_freq(freq: str | offsets.BaseOffset) -> Freq:
    """The spacing that `freq` names. The data, not the alias, sets the weekday or month's day."""
    offset = parse_offset(freq)
    if isinstance(offset, offsets.Day | offsets.Week):
        return Freq("ticks", offset.n * DAY * (7 if isinstance(offset, offsets.Week) else 1))
    if isinstance(offset, offsets.Tick):
        return Freq("ticks", offset.nanos // 1000)
    if offset == offsets.BusinessDay():
        return Freq("weekdays", _WORKDAYS)
    if match := re.fullmatch(r"(Month|Quarter|Year)(Begin|End)", type(offset).__name__):
        return Freq("months", offset.n * {"Month": 1, "Quarter": 3, "Year": 12}[match[1]])
    return Freq("offset", offset)


def place(times: Times, freq: Freq, dated: bool = False) -> Placement | None:
    """The series at a known frequency, or None if its times do not fit. If `dated`, it may have opening hours."""
    found = _place_exactly(times, freq) or _place_roughly(times, freq)
    return _within_hours(times, found) if dated else found


def infer(times: Times, dated: bool, sparse: bool = False) -> Placement | None:
    """The series at the frequency that its times show, or None if they show none.

    If it may be `sparse`, few rows need be neighbours, so long as all fall on steps of an hour or more.
    """
    if len(times.utc) < 2:
        return None
    for attempt, guesses in ((_place_exactly, _exact_guesses), (_place_roughly, _rough_guesses)):
        for freq in guesses(times, dated):
            found = _within_hours(times, attempt(times, freq)) if dated else attempt(times, freq)
            if found and found.adjacent >= _MIN_ADJACENT:
                return found
    for freq in _exact_guesses(times, dated) if sparse else ():
        if (not dated or freq.unit != "ticks" or freq.step >= DAY // 24) and (found := _place_exactly(times, freq)):
            return found
    return None


def _within_hours(times: Times, found: Placement | None) -> Placement | None:
    """The series without the hours that it never has, if there are any."""
    if found is None or not isinstance(found.calendar, Even) or not gaps_recur(found.steps, found.calendar.step):
        return found
    on_clock = times.local - (times.local if found.calendar.local else times.utc) + found.calendar.ticks(found.steps)
    week = find_hours(on_clock, found.calendar.step)
    fitted = week and _place_exactly(Times(on_clock, on_clock), Freq("hours", week))
    return fitted._replace(moved=found.moved) if fitted else found


def _exact_guesses(times: Times, dated: bool) -> Iterator[Freq]:
    gaps = times.local[1:] - times.local[:-1]
    least = int(gaps.min())
    step = int(np.gcd.reduce(gaps[gaps != least], initial=least))
    if times.utc is not times.local:
        step = max(step, int(np.gcd.reduce(np.diff(times.utc))))
    if dated and least >= 25 * DAY:
        yield from _month_guess(times)
    if dated and step == DAY and np.count_nonzero(gaps > DAY) >= max(1, len(gaps) // 7):  # a gap in every week
        days = times.local // DAY
        seen = np.bincount((days + 3) % 7, minlength=7) > 0  # day 0 was a Thursday
        weeks = (days[-1] - days[0] + 1) / 7
        if weeks >= 4 and not seen.all() and len(days) >= 0.8 * weeks * seen.sum():
            yield Freq("weekdays", "".join("01"[int(day)] for day in seen))
        if not seen[5:].any() and (days[-1] + 3) // 7 > (days[0] + 3) // 7:
            yield Freq("weekdays", _WORKDAYS)
    yield Freq("ticks", step)
    if dated and least >= 13 * DAY and len(gaps) >= 3:
        for alias in filter(
            None, ("SMS", "SMS-16", "SME", pd.infer_freq(pd.DatetimeIndex(times.local.view("M8[us]"))))
        ):
            yield Freq("offset", to_offset(alias))


def _rough_guesses(times: Times, dated: bool) -> Iterator[Freq]:
    gaps = np.diff(times.utc)
    usual = int(np.quantile(gaps, 0.5, method="lower"))
    if dated:
        if usual >= 27 * DAY:
            yield from _month_guess(times)
        nearest = int(_ROUND_STEPS[np.abs(_ROUND_STEPS - usual).argmin()])
        usual = nearest if abs(nearest - usual) < 0.1 * nearest else usual
    yield Freq("ticks", usual)


def _month_guess(times: Times) -> Iterator[Freq]:
    if step := int(np.gcd.reduce(np.diff(_months(times.local)))):
        yield Freq("months", step)


def _calendars(times: Times, freq: Freq) -> Iterator[Calendar]:
    """The ways to anchor a frequency at the series' first time, likeliest first."""
    first = int(times.local[0])
    if freq.unit == "ticks":
        both = [Even(first, freq.step), Even(int(times.utc[0]), freq.step, local=False)]
        yield from both[:1] if times.utc is times.local else both if freq.step % DAY == 0 else both[::-1]
    elif freq.unit == "weekdays":
        yield Weekdays(first, freq.step)
    elif freq.unit == "hours":
        yield OpeningHours(int(freq.step.number(times.local[0])), freq.step)
    elif freq.unit == "offset":
        yield Ruled(first, freq.step)
    else:
        months, days = _months(times.local), times.local // DAY
        of_month = days - _first_day(months) + 1
        start = (int(months[0]), freq.step)
        for day in (31, int(np.bincount(of_month).argmax()), int(of_month.max())):
            yield Monthly(*start, day, first % DAY)
        yield Monthly(*start, 31, first % DAY, "backward")
        yield Monthly(*start, 1, first % DAY, "forward")


def _place_exactly(times: Times, freq: Freq) -> Placement | None:
    for calendar in _calendars(times, freq):
        ticks = times.local if calendar.local else times.utc
        steps = calendar.locate(ticks)
        if (calendar.ticks(steps) == ticks).all() and (steps[1:] > steps[:-1]).all():
            return Placement(freq, calendar, steps)
    return None


def _place_roughly(times: Times, freq: Freq) -> Placement | None:
    """Fit times that stray a little: a logger's jitter, a reset clock, a report moved by a holiday."""
    if freq.unit == "months":
        fits = []
        for calendar in _calendars(times, freq):
            steps = calendar.locate(times.local)
            miss = np.abs(calendar.ticks(steps) - times.local)
            if miss.max() <= 7 * DAY and (np.diff(steps) > 0).all():
                fits.append(Placement(freq, calendar, steps, int(np.count_nonzero(miss))))
        return min(fits, key=lambda fit: fit.moved, default=None)
    if freq.unit != "ticks":
        return None
    local = freq.step % DAY == 0 or times.utc is times.local
    ticks = times.local if local else times.utc
    gaps = np.diff(ticks) / freq.step
    whole = np.rint(gaps).astype(np.int64)
    if whole.min() < 1 or np.mean(np.abs(gaps - whole) <= 0.2) < 0.8:
        return None
    steps = np.concatenate([[0], np.cumsum(whole)])
    origins = ticks - steps * freq.step
    recent = np.sort(origins[-25:])  # the future continues the latest rows
    origin = int(recent[len(recent) // 2])
    return Placement(freq, Even(origin, freq.step, local), steps, int(np.count_nonzero(origins != origin)))


def _months(ticks: np.ndarray) -> np.ndarray:
    return (ticks // DAY).view("M8[D]").astype("M8[M]").view(np.int64)


def _first_day(months: np.ndarray) -> np.ndarray:
    return months.view("M8[M]").astype("M8[D]").view(np.int64)
