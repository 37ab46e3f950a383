"""The periods into which raw rows are gathered, cut and named as pandas' `resample` does."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries import offsets

from symtime_hf.data.time.axis import MAX_STEPS, TimeAxis, known_freq, show, to_ticks
from symtime_hf.data.time.calendars import DAY, Calendar, Even, Ruled, parse_offset

_NAMED_BY_LAST_DAY = (
    *(offsets.Week, offsets.MonthEnd, offsets.QuarterEnd, offsets.YearEnd),
    *(offsets.BMonthEnd, offsets.BQuarterEnd, offsets.BYearEnd),
)


@dataclass(frozen=True)
class Periods:
    """Period `n` starts at step `n` of `calendar`; or, if `by_last_day`, on the day after, and ends with the next."""

    calendar: Calendar
    dtype: Any
    by_last_day: bool = False

    @classmethod
    def covering(cls, times: pd.Index, freq: Any) -> "Periods":
        """The periods of `freq`, from the one that holds the earliest of `times`."""
        spacing = known_freq(freq, times)
        if spacing is None:
            raise ValueError(f"`freq` {freq!r} needs dates, but the times are numbers; give it as a number of them")
        ends = times[[times.argmin(), times.argmax()]]
        local, utc = to_ticks(ends)
        if spacing.unit == "ticks" and (local[1] - local[0]) // spacing.step >= MAX_STEPS:
            raise ValueError(
                f"from {show(ends[0])} to {show(ends[1])} are more than {MAX_STEPS:,} steps; "
                "check those times, or choose a longer `freq`"
            )
        if times.dtype.kind in "iufm":
            return cls(Even(int(local[0] - local[0] % spacing.step), spacing.step), times.dtype)
        dtype = times.dtype if times.dtype.kind == "M" else np.dtype("M8[us]")
        offset, midnight = parse_offset(freq), int(local[0] - local[0] % DAY)
        if isinstance(offset, offsets.Tick | offsets.Day):
            elapsed = spacing.step % DAY > 0  # hours run on through daylight saving; days follow the clock
            return cls(Even(midnight - elapsed * int(local[0] - utc[0]), spacing.step, not elapsed), dtype)
        by_last_day = isinstance(offset, _NAMED_BY_LAST_DAY)
        origin = offset.rollback(pd.Timestamp(midnight - by_last_day * DAY, unit="us"))
        return cls(Ruled(int(to_ticks(pd.DatetimeIndex([origin])).local[0]), offset), dtype, by_last_day)

    def locate(self, times: pd.Index) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each time's period, and the ticks since that began and until it ends. An earlier time is in period -1."""
        ticks = to_ticks(times).local if self.calendar.local else to_ticks(times).utc
        count = max(0, int(self.calendar.locate(ticks.max(keepdims=True))[0])) + 3
        starts = self._starts(count)
        numbers = np.searchsorted(starts, ticks, side="right") - 1
        return numbers, ticks - starts[numbers], starts[numbers + 1] - ticks

    def bounds(self, numbers: np.ndarray) -> np.ndarray:
        """(2, periods): the ticks at which these periods start and end."""
        return self._starts(int(numbers.max()) + 2)[[numbers, numbers + 1]]

    def names(self, numbers: np.ndarray) -> pd.Index:
        """The times by which these periods go."""
        first = int(self.by_last_day)
        axis = TimeAxis(self.dtype, [self.calendar], [])
        return axis.times([(0, first, first + int(numbers.max()) + 1)]).take(numbers)

    def _starts(self, count: int) -> np.ndarray:
        return self.calendar.ticks(np.arange(count)) + self.by_last_day * DAY
