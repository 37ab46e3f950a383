"""Public holidays, and the days around them, as covariates that are known ahead."""

import numpy as np
import pandas as pd

from symtime_hf.data.covariates import Covariates
from symtime_hf.data.panel import Panel
from symtime_hf.data.time.axis import to_ticks
from symtime_hf.data.time.calendars import DAY

COLUMNS = ("holidays: name", "holidays: eve", "holidays: day after", "holidays: working days", "holidays: bridge days")
_MARGIN = 400  # days of calendar on either side: more than a yearly step


def holiday_covariates(panel: Panel, place: str, horizon: int = 0) -> Covariates:
    """The `COLUMNS` over each series' steps and `horizon` more, for a country or subdivision such as "DE" or "ES-MD".

    The first three hold a code for each holiday's name, and -1 on other steps. The last two count the working days
    that a step loses to holidays, and those that lie alone between a holiday and another day off.
    """
    if panel.axis.dtype.kind != "M" and not isinstance(panel.axis.dtype, pd.PeriodDtype):
        raise ValueError("`holidays` needs a table with dates; set `time_column`, or leave it out")
    spans = list(zip(panel.axis.calendars, panel.lengths.tolist(), strict=True))
    distinct = {span: series for series, span in enumerate(spans)}
    days = {span: _days_covered(panel, series, span[1] + horizon) for span, series in distinct.items()}
    first = min(starts[0] for starts, _ in days.values()) - _MARGIN
    names, lost, bridges = _calendar(place, first, max(stops[-1] for _, stops in days.values()) + _MARGIN)
    holidays = np.append(np.flatnonzero(names >= 0), len(names))
    codes = np.append(names[holidays[:-1]], -1)

    def name_within(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        coming = np.searchsorted(holidays, starts)
        return np.where(holidays[coming] < stops, codes[coming], -1)

    def columns(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        own, length = name_within(starts, stops), stops - starts
        beside = [np.where(own < 0, name_within(starts + shift, stops + shift), -1) for shift in (length, -length)]
        counts = [np.append(0, flags.cumsum()) for flags in (lost, bridges)]
        return np.column_stack([own, *beside, *(count[stops] - count[starts] for count in counts)]).astype(float)

    values = {span: columns(starts - first, stops - first) for span, (starts, stops) in days.items()}
    return Covariates(list(COLUMNS), [True, True, True, False, False], [values[span] for span in spans])


def _days_covered(panel: Panel, series: int, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """The first day of each step on the local clock, and the day after its last, counted from 1970."""
    times = panel.axis.times([(series, 0, steps + 1)])
    days = to_ticks(times).local // DAY
    gaps = np.diff(days)
    if gaps.min() < 7 and np.median(gaps) < 7:
        return days[:-1], days[:-1] + 1
    if isinstance(times, pd.PeriodIndex):
        by_last_day = False
    elif panel.table.periods:
        by_last_day = panel.table.periods.by_last_day
    else:  # a week goes by its Monday or else by its last day, and a month by either end
        by_last_day = times[0].day > 25 if gaps.min() >= 28 else times[0].day_of_week != 0
    if by_last_day:
        return np.append(days[0] - gaps[0], days[:-2]) + 1, days[:-1] + 1
    return days[:-1], days[1:]


def _calendar(place: str, first: int, stop: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each day: its holiday's code or -1, whether that falls on a working day, and whether it is a bridge day."""
    from holidays import country_holidays

    if not isinstance(place, str):
        raise TypeError(f"`holidays` must be a country's code, such as 'DE' or 'ES-MD', not {place!r}")
    country, _, subdivision = place.strip().partition("-")
    days = np.arange(first, stop).astype("M8[D]")
    years = days[[0, -1]].astype("M8[Y]").astype(int) + 1970
    try:
        found = country_holidays(country.upper(), subdivision.upper() or None, range(years[0], years[1] + 1))
    except (NotImplementedError, TypeError):
        raise ValueError(
            f"`holidays` {place!r} is unknown; give an ISO 3166 code such as DE, or ES-MD for a subdivision"
        ) from None
    dates = sorted(found)
    codes = pd.factorize(np.array([found.get_list(date)[0] for date in dates], object))[0]
    names = np.append(codes, -1)[pd.Index(np.array(dates, "M8[D]").astype(int)).get_indexer(days.astype(int))]
    working = ~np.isin((days.astype(int) + 3) % 7, list(found.weekend))
    holiday = names >= 0
    off, lost = holiday | ~working, holiday & working
    bridges = ~off & np.roll(off, 1) & np.roll(off, -1) & (np.roll(lost, 1) | np.roll(lost, -1))
    return names, lost, bridges
