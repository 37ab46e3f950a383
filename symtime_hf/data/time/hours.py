"""Opening hours: the times of the week at which a series has steps at all, such as a shop's or a market's."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

DAY = 86_400_000_000
_MONDAY = 4 * DAY  # tick 0 is a Thursday
_CHANCE = 0.05  # of finding any hour closed that only happens to have no row


@dataclass(frozen=True)
class Week:
    """A week cut into slots `step` ticks long, from `phase` ticks after Monday midnight. `mask` is 1 for those open."""

    step: int
    phase: int
    mask: bytes

    @property
    def season(self) -> int:
        """The steps of an open day, or of the week if its days differ in length."""
        daily = np.frombuffer(self.mask, bool).reshape(7, -1).sum(axis=1)
        return int(daily.max() if daily[daily > 0].min() == daily.max() else daily.sum())

    def number(self, ticks: np.ndarray) -> np.ndarray:
        """Count the open slots up to each time. A time in a closed one gets the number of the next that is open."""
        weeks, slots = np.divmod((ticks - _MONDAY - self.phase) // self.step, len(self.mask))
        opened = _open_slots(self.mask)
        return weeks * len(opened) + np.searchsorted(opened, slots)

    def ticks(self, numbers: np.ndarray) -> np.ndarray:
        opened = _open_slots(self.mask)
        weeks, places = np.divmod(numbers, len(opened))
        return _MONDAY + self.phase + weeks * 7 * DAY + opened[places] * self.step


@dataclass(frozen=True)
class OpeningHours:
    """The calendar whose step 0 is open slot number `first`."""

    first: int
    week: Week
    local = True

    def locate(self, ticks: np.ndarray) -> np.ndarray:
        return self.week.number(ticks) - self.first

    def ticks(self, steps: np.ndarray) -> np.ndarray:
        return self.week.ticks(steps + self.first)


def gaps_recur(steps: np.ndarray, step: int) -> bool:
    """Whether steps without a row tend to come again a day or a week later: a quick sign of opening hours."""
    per_day, length = DAY // step, int(steps[-1]) + 1
    if DAY % step or per_day < 2 or not 0.01 * length < len(steps) < 0.98 * length:
        return False
    absent = np.ones(length, bool)
    absent[steps] = False
    gaps = absent.nonzero()[0]
    by_chance = 1 - 0.85 * len(steps) / length
    for lag in (per_day, 7 * per_day)[: 1 + (length > 14 * per_day)]:
        earlier = gaps[gaps.searchsorted(lag) :] - lag
        if np.count_nonzero(absent[earlier]) > by_chance * len(earlier) + 2:
            return True
    return False


def find_hours(ticks: np.ndarray, step: int) -> Week | None:
    """The week of a series with these sorted local times, or None unless some hours lack rows too often for chance."""
    per_day = DAY // step
    if ticks[-1] - ticks[0] < 2 * DAY - step:
        return None
    phase = int(ticks[-1] % step)
    days, slots = np.divmod((ticks - _MONDAY - phase) // step, per_day)
    rows = np.bincount(days % 7 * per_day + slots, minlength=7 * per_day).reshape(7, per_day)
    usual = np.flatnonzero(rows.sum(axis=0) * 10 >= rows.sum(axis=0).max(initial=11))
    if rows.all() or np.gcd.reduce(np.diff(usual), initial=per_day) > 1:  # only stray rows need so short a step
        return None
    active = np.bincount(np.unique(days) % 7, minlength=7)  # a day without rows, such as a holiday, tells of no hour
    elapsed = np.bincount(np.arange(days[0], days[-1] + 1) % 7, minlength=7)
    seen = rows > 0

    def beyond_chance(share: np.ndarray | float, trials: np.ndarray | np.integer | int, tests: int) -> np.ndarray:
        """Whether what has a row this share of the time would hardly have none in so many trials."""
        return np.asarray((1 - np.minimum(share, 1)) ** trials < _CHANCE / tests)

    daily, mask = seen.any(axis=0), np.ones((7, per_day), bool)
    if active.sum() >= 3 and beyond_chance(len(ticks) / daily.sum() / (active.sum() + 0.1), active.sum(), per_day):
        mask &= daily
    elsewhere = rows.sum(axis=0) / (active @ seen + 0.5)  # each slot's share, on the weekdays that have it
    mask &= seen | ~beyond_chance(elsewhere, active[:, None], mask.size)
    mask &= ~_short_days(days, slots, seen)
    shut = (active == 0) & beyond_chance(active.sum() / (elapsed[active > 0].sum() + 0.5), elapsed, 14)
    shut[5:] |= not active[5:].any() and elapsed[5:].all()  # one weekend is enough
    shut[6] |= not active[6] and elapsed[6] > 0 and active[:6].all() and not mask[0].all()  # or a shop's one Sunday
    mask[shut] = False
    return None if mask.all() else Week(step, phase, mask.tobytes())


def _short_days(days: np.ndarray, slots: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """(7, slots): the hours by which some weekdays always open later or close earlier than the others.

    They are judged as one stretch, against how often the other days lack all of it, which takes fewer weeks than
    judging each slot. The first and the last day may be cut short, so they count only if they agree with their weekday.
    """
    closed, whole = np.zeros_like(seen), np.ones(len(days), bool)
    for end, furthest in ((0, np.min), (-1, np.max)):
        alike = slots[(days % 7 == days[end] % 7) & (days != days[end])]
        whole &= (days != days[end]) | (len(alike) > 0 and furthest(alike) == slots[end])
    days, slots = days[whole], slots[whole]
    weekdays = np.unique(days) % 7
    for day in np.unique(weekdays):
        for inside in (np.maximum.accumulate(seen[day]), np.maximum.accumulate(seen[day, ::-1])[::-1]):
            stretch = seen.any(axis=0) & ~inside
            lacking = ~(seen & stretch).any(axis=1)
            trials = np.count_nonzero(lacking[weekdays])
            others = len(weekdays) - trials
            by_chance = (others - len(np.unique(days[stretch[slots]])) + 0.5) / (others + 1)
            if trials >= 2 and by_chance**trials < _CHANCE / 14:
                closed[lacking] |= stretch
    return closed


@lru_cache(64)
def _open_slots(mask: bytes) -> np.ndarray:
    return np.flatnonzero(np.frombuffer(mask, bool))
