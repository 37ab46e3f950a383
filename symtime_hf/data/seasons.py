"""The periods that a table's frequency implies."""

import numpy as np

from symtime_hf.data.time.axis import TimeAxis
from symtime_hf.data.time.calendars import DAY, Freq

_YEAR = 365.2425  # days


def calendar_periods(axis: TimeAxis) -> np.ndarray:
    """(series, 2): a short and a long season in steps, such as a day and a week; 1 is none."""
    return np.array([_periods(freq, axis.season(series)) for series, freq in enumerate(axis.freqs)], float)


def _periods(freq: Freq, season: int) -> tuple[float, float]:
    if freq.unit == "hours":
        return season, np.frombuffer(freq.step.mask, bool).sum()
    if freq.unit == "weekdays":
        return season, season * _YEAR / 7
    if freq.unit != "ticks" or season == 1:
        return 1, season
    if freq.step < DAY:
        return season, 7 * season
    return (7, _YEAR) if freq.step == DAY else (1, _YEAR / 7)
