"""Processes that follow a clock: hours of the day, days of the week, months of the year.

Each picks a sampling rate that suits the length, as people do: few keep 50 points of minutes, or 2,000 of years.
"""

import numpy as np
from numpy.random import Generator

from symtime_hf.s2.world.parts import (
    Series,
    bumps,
    chance,
    counts,
    decay,
    disturbance,
    ease,
    events,
    grow,
    log_uniform,
    pick,
    red,
    repeat,
    season,
    shifts,
    shocks,
    smooth,
    spells,
    standard,
)

YEAR = 365.25
STEPS_A_DAY = {24: 10, 48: 3, 96: 3.5, 144: 1.5, 288: 1, 12: 0.2, 8: 0.2, 6: 0.1, 4: 0.1}


def _steps_a_day(rng: Generator, length: int) -> int:
    return pick(rng, {steps: weight * min(1, length / (8 * steps)) ** 2 for steps, weight in STEPS_A_DAY.items()})


def _days_off(rng: Generator, days: int, holidays: float = 0.6) -> Series:
    """For each day, how far it is a day of rest: weekends, yearly holidays and stray closures."""
    week = np.array([0, 0, 0, 0, rng.uniform(0, 0.25), rng.uniform(0.5, 1) * chance(rng, 0.9), 1.0])
    day = np.arange(days) + rng.integers(7)
    off = week[day % 7]
    if chance(rng, holidays):
        # Some holidays keep their date, some their day of the week, and some wander.
        dated, floating = (np.isin(day % year, rng.integers(364, size=rng.integers(1, 7))) for year in (365, 364))
        holiday = dated | floating | (rng.random(days) < 0.005)
        if chance(rng, 0.35):  # breaks of some days or weeks, when only part of the work goes on
            pause = spells(rng, days, log_uniform(rng, 50, 300), log_uniform(rng, 3, 15), regularity=4)
            off += pause * (1 - off) * rng.uniform(0.3, 1)
        off[holiday] = rng.uniform(0.7, 1.2)
    return off


def _year(rng: Generator, days: int) -> Series:
    """A yearly pattern of about unit size: the seasons, with school breaks and festivals cut into them."""
    cycle = standard(bumps(rng, 365, 3, 0.08, 0.3)) * rng.uniform(0.2, 1)
    cycle += (
        bumps(rng, 365, int(rng.integers(1, 7)), 0.004, 0.08) * rng.uniform(0, 4) * (1 if chance(rng, 0.35) else -1)
    )
    strength = np.exp(smooth(rng, days, 500, 60) * rng.uniform(0, 0.25))
    return repeat(cycle, np.arange(days) / YEAR + rng.random()) * strength


def activity(rng: Generator, length: int) -> Series:
    """Load, traffic and footfall: a working day and a day of rest, each with its own profile."""
    if chance(rng, 0.8 if length < 250 else 0.1):
        return commerce(rng, length)
    steps = _steps_a_day(rng, length)
    days = length // steps + 2
    awake = bumps(rng, steps, 1, 0.18, 0.38)
    peaks = [bumps(rng, steps, int(rng.integers(1, 6)), 0.025, 0.2) for _ in range(3)]
    sharp = rng.uniform(0.1, 1)
    work, rest, other = (awake * (1 - sharp) + p * sharp * (awake + rng.uniform(0, 0.6)) for p in peaks)
    work, rest, other = (p / (p.max() + 1e-9) for p in (work, rest, other))
    profile = np.tile(work, (days, 1))
    if chance(rng, 0.7):
        rest = (work + (rest - work) * rng.random()) * (rng.uniform(0.05, 1) if chance(rng, 0.85) else 1.3)
        profile += _days_off(rng, days)[:, None] * (rest - work)
        profile *= np.resize(1 + rng.standard_normal(7) * rng.uniform(0, 0.08), days)[:, None]
    unrest = log_uniform(rng, 0.015, 0.35)
    profile += red(rng, days, log_uniform(rng, 0.5, 30))[:, None] * (other - other.mean()) * unrest * rng.uniform(0, 2)
    profile *= np.exp(red(rng, days, log_uniform(rng, 0.3, 10)) * unrest * rng.random())[:, None]
    x = profile.ravel()[rng.integers(steps) :][:length].clip(0, None) + log_uniform(rng, 0.01, 2)
    drift = smooth(rng, length, steps * log_uniform(rng, 1, 60), steps / 4) * log_uniform(rng, 0.01, 0.3)
    if chance(rng, 0.2):
        drift += shifts(rng, length, 1 / (steps * log_uniform(rng, 5, 60))) * log_uniform(rng, 0.05, 0.4)
    noise = disturbance(rng, length, 2 * steps) if chance(rng, 0.7) else smooth(rng, length, steps / 2, steps / 24)
    size = x.std() / x.mean()
    x = x * grow((drift + noise * unrest) * min(1, 2 * size)) if chance(rng, 0.65) else x + drift + noise * unrest / 2
    if chance(rng, 0.07):  # speed on a road: free flow, until the load passes what it can carry
        return np.tanh((rng.uniform(0.6, 1.8) - standard(x)) * rng.uniform(1, 3)) + shocks(rng, length) * unrest / 2
    return counts(rng, x.clip(0, None) * log_uniform(rng, 2, 500)) if chance(rng, 0.2) else x


def nature(rng: Generator, length: int) -> Series:
    """Temperature, sunshine, wind, pollution and plant sensors: a daily cycle among passing weather."""
    if length < 250 and chance(rng, 0.7):
        return economy(rng, length)
    steps = _steps_a_day(rng, length)
    phase = (np.arange(length) + rng.integers(steps)) / steps
    cloud = smooth(rng, length, steps * log_uniform(rng, 0.5, 5), steps / 4)
    local = disturbance(rng, length, steps)
    if chance(rng, 0.3):  # restless at some hours, and calm at others
        local *= np.exp(repeat(standard(bumps(rng, steps, 1, 0.1, 0.3)), phase) * rng.uniform(0.2, 0.8) - 0.2)
    if chance(rng, 0.12):
        sun = (np.sin(2 * np.pi * phase) + rng.uniform(-0.3, 0.4)).clip(0, None) ** rng.uniform(1, 1.6)
        return sun / (1 + np.exp(cloud * rng.uniform(0.3, 2) + local * rng.uniform(0.1, 1) - rng.uniform(0, 2)))
    if chance(rng, 0.08):  # a slow, well-measured quantity: nearly the same day, again and again
        slow = smooth(rng, length, steps * log_uniform(rng, 3, 60), steps * log_uniform(rng, 0.5, 10))
        day = repeat(standard(bumps(rng, steps, 2, 0.1, 0.3)), phase) * np.exp(slow * rng.uniform(-0.1, 0.1))
        return day + slow * log_uniform(rng, 0.1, 2) + local * log_uniform(rng, 0.003, 0.05)
    if chance(rng, 0.45):
        daily = np.sin(2 * np.pi * phase) + rng.uniform(0, 0.4) * np.sin(4 * np.pi * phase + rng.uniform(0, 7))
        daily = daily * np.exp(cloud * rng.uniform(0.1, 0.6))
    else:
        daily = season(rng, length, steps)
    weather = smooth(rng, length, steps * log_uniform(rng, 0.5, 12), steps * log_uniform(rng, 0.01, 0.6))
    if chance(rng, 0.2):  # a midday dip or peak that some days lack, as under solar panels
        daily += repeat(bumps(rng, steps, 1, 0.08, 0.2), phase) * np.tanh(1 + 1.5 * cloud).clip(0) * rng.normal(0, 4)
    x = daily * log_uniform(rng, 0.15, 2.5) + weather + local * log_uniform(rng, 0.02, 1)
    x += red(rng, length, steps * log_uniform(rng, 10, 100)) * log_uniform(rng, 0.2, 3)
    if chance(rng, 0.2):
        x += shifts(rng, length, 1 / (steps * log_uniform(rng, 2, 30))) * rng.uniform(0.3, 2)
    if chance(rng, 0.1):
        x += spells(rng, length, steps * log_uniform(rng, 1, 10), steps * rng.uniform(0.1, 1)) * rng.normal(0, 3)
    if chance(rng, 0.08):  # equipment that the load switches between a few states
        return np.digitize(standard(x), np.sort(rng.uniform(-1, 1, 2))) + local * rng.uniform(0, 0.15)
    return np.logaddexp(0, standard(x) * rng.uniform(0.5, 2.5) + rng.uniform(-1.5, 1)) if chance(rng, 0.3) else x


def climate(rng: Generator, length: int) -> Series:
    """Weather, water and heating by the day, week or month: the same smooth year, under spells that pass."""
    days = pick(rng, {1: (length / 300) ** 2, 7: min(1, length / 150), 30: 1})
    period = 12 if days == 30 else YEAR / days
    turn = 2 * np.pi * (np.arange(length) / period + rng.random())
    year = np.sin(turn) + rng.uniform(0, 0.35) * np.sin(2 * turn + rng.uniform(0, 7))
    unrest = log_uniform(rng, 0.15, 1.5) * (period / YEAR) ** 0.2 * np.exp(np.sin(turn + rng.uniform(0, 7)) * 0.2)
    weather = red(rng, length, log_uniform(rng, 0.5, 5) * (period / YEAR) ** 0.4, shocks(rng, length))
    x = year + unrest * (weather + red(rng, length, period * log_uniform(rng, 0.05, 3)) * log_uniform(rng, 0.05, 0.6))
    if days == 1 and chance(rng, 0.3):  # power to heat and to cool, which people use by the week
        x = np.abs(x + rng.uniform(0, 1.5)) - _days_off(rng, length) * log_uniform(rng, 0.1, 1.5)
    return grow(standard(x) * rng.uniform(0.2, 1)) if chance(rng, 0.25) else x


def commerce(rng: Generator, length: int) -> Series:
    """Daily sales, visits and rides: a week, a year, holidays, and attention that flares and fades."""
    noise = log_uniform(rng, 0.015, 0.5)
    x = disturbance(rng, length, 40) + red(rng, length, log_uniform(rng, 30, 1000)) * log_uniform(rng, 0.2, 5)
    x *= noise
    weekly = log_uniform(rng, 0.2, 10) * noise**1.2 * chance(rng, 0.85)
    if chance(rng, 0.65):
        strength = np.exp(red(rng, length, 300) * rng.uniform(0, 0.3)) * (-1.5 if chance(rng, 0.7) else 1)
        x += _days_off(rng, length) * strength * weekly + season(rng, length, 7) * weekly * rng.uniform(0, 0.15)
    else:
        x += season(rng, length, 7 if chance(rng, 0.85) else pick(rng, {5: 2, 6: 1})) * weekly / 2
    if chance(rng, 0.7):
        x += _year(rng, length) * log_uniform(rng, 0.4, 8) * noise**1.2 * 1.5
    if chance(rng, 0.06):
        x += season(rng, length, YEAR / 12) * noise
    if chance(rng, 0.35):
        flares = events(rng, length, log_uniform(rng, 0.003, 0.05)) ** 1.5
        x += np.log1p(decay(flares, log_uniform(rng, 0.3, 4)) * log_uniform(rng, 2, 15) * noise)
    if chance(rng, 0.25):
        x += shifts(rng, length, log_uniform(rng, 0.001, 0.02)) * noise * rng.uniform(0.5, 3)
    x = grow(x + np.arange(length) * rng.normal(1e-4, 3e-4) * chance(rng, 0.4))
    return counts(rng, x * log_uniform(rng, 2, 300)) if chance(rng, 0.25) else x


def routine(rng: Generator, length: int) -> Series:
    """What whole populations do, by the day or the week: little chance, and each year much like the last."""
    weekly = chance(rng, 0.9 if length < 450 else 0.1)
    days = 7 * length if weekly else length
    noise = log_uniform(rng, 0.01, 0.08)
    year = _year(rng, days) * noise * log_uniform(rng, 1, 8) * (1 + weekly)
    off, rest = _days_off(rng, days, holidays=0.9), min(1.2, noise * log_uniform(rng, 3, 40))
    x = year * (1 - off * rng.uniform(-0.2, 0.7)) - off * rest + season(rng, days, 7) * rest * rng.uniform(0, 0.1)
    x += disturbance(rng, days, 20) * noise + red(rng, days, log_uniform(rng, 300, 3000)) * noise * rng.uniform(0.3, 4)
    x = grow(x + np.arange(days) * rng.normal(1e-4, 1e-4) * chance(rng, 0.6))
    return x.reshape(-1, 7).sum(1) * grow(shocks(rng, length) * noise * rng.uniform(0, 4)) if weekly else x


def economy(rng: Generator, length: int) -> Series:
    """Yearly to weekly statistics: a level with momentum, mostly growing, under seasons and revisions."""
    years = {1: 5 * (length < 150) + 0.6, 4: 3 * (length < 300) + 0.2, 12: 7 if length < 900 else 2, 52: length / 150}
    period = pick(rng, years)
    level = np.cumsum(shocks(rng, length)) if chance(rng, 0.8) else red(rng, length, log_uniform(rng, 3, 50)) * 2
    slope = np.full(length, rng.normal(0.8, 0.8) * period**-0.5 * log_uniform(rng, 0.4, 2.5) * chance(rng, 0.8))
    if chance(rng, 0.6):
        slope += red(rng, length, log_uniform(rng, 1, 15) * period**0.6) * log_uniform(rng, 0.15, 3) * period**-0.3
    if chance(rng, 0.25):
        slope += shifts(rng, length, 1 / (log_uniform(rng, 8, 40) * period**0.6)) * log_uniform(rng, 0.3, 2)
    if chance(rng, 0.2):
        slope -= decay(events(rng, length, 0.08 / period), period / 2) * 4 * period**-0.5
    noise = log_uniform(rng, 0.15, 2.5 if period == 1 else 10)
    x = level + np.cumsum(slope) + red(rng, length, log_uniform(rng, 0.1, 1.5), shocks(rng, length)) * noise
    if period > 1 and chance(rng, 0.75):
        pattern = season(rng, length, YEAR / 7 if period == 52 and chance(rng, 0.6) else period)
        if period == 12 and chance(rng, 0.4):  # months differ in their number of working days
            pattern += np.sin(2 * np.pi * 0.348 * np.arange(length) + rng.uniform(0, 7)) * rng.uniform(0, 0.25)
        x += pattern * (1 + noise) * log_uniform(rng, 0.3, 6)
    if period > 1 and chance(rng, 0.12):  # a strike or a lockdown, and the recovery
        x -= decay(events(rng, length, 0.12 / period), period * rng.uniform(0.05, 0.6)) * (1 + noise) * 8
    if chance(rng, 0.55):
        return grow(x * min(log_uniform(rng, 0.005, 0.06), rng.uniform(2, 6) / (np.ptp(x) + 1e-9)))
    return x


def stock(rng: Generator, length: int) -> Series:
    """Jobs, debts, prices and populations: smooth totals that grow for years, between slumps at no set time."""
    year = pick(rng, {1: 2 * (length < 100), 4: 2 * (length < 300), 12: 5, 52: length / 300})
    slump = spells(rng, length, year * log_uniform(rng, 4, 25), year * rng.uniform(0.6, 2), rng.uniform(0.7, 1.5))
    memory = log_uniform(rng, 0.1, 0.6) * year
    slope = rng.normal(1, 0.6) - ease(np.where(slump, rng.uniform(0, 5), 0.0), memory)
    slope += red(rng, length, year * log_uniform(rng, 1, 20)) * log_uniform(rng, 0.15, 1.2)
    jitter = log_uniform(rng, 0.08, 1.2)
    x = np.cumsum(slope + shocks(rng, length) * jitter) + shocks(rng, length) * jitter * rng.random()
    if year > 1 and chance(rng, 0.25):
        x += season(rng, length, year) * log_uniform(rng, 0.2, 4)
    return grow(x * min(log_uniform(rng, 0.01, 0.08) / year, 4 / np.ptp(x))) if chance(rng, 0.5) else x


def demand(rng: Generator, length: int) -> Series:
    """Weekly or monthly sales and cases around a slow level: noisy, with promotions, and often small counts."""
    period = pick(rng, {12: 3 * (length < 400) + 0.3, 52: 3, 7: 1.5})
    noise = log_uniform(rng, 0.05, 0.4)
    x = red(rng, length, log_uniform(rng, 0.1, 1.2), shocks(rng, length))
    x += red(rng, length, log_uniform(rng, 8, 200)) * log_uniform(rng, 0.2, 3)
    if period == 52 and chance(rng, 0.55):
        x += _year(rng, 7 * length)[::7] * rng.choice([-1, 1]) * log_uniform(rng, 0.7, 4)
    elif chance(rng, 0.65):
        x += season(rng, length, period) * log_uniform(rng, 0.2, 2.5)
    if chance(rng, 0.3):
        x += decay(events(rng, length, log_uniform(rng, 0.02, 0.2)) ** 0.5, rng.uniform(0.2, 1)) * rng.uniform(1, 5)
    if chance(rng, 0.2):
        x += shifts(rng, length, log_uniform(rng, 0.005, 0.04)) * 1.5
    x = grow(x * noise)
    if chance(rng, 0.55):
        return x
    return counts(rng, x * log_uniform(rng, 1, 200))


def intermittent(rng: Generator, length: int) -> Series:
    """Spare parts and slow sellers: mostly nothing, at a rate that holds, wanders or dies away."""
    rate, time = np.zeros(length), np.arange(length)
    if chance(rng, 0.5):
        rate += red(rng, length, log_uniform(rng, 10, 200)) * rng.uniform(0, 0.7)
    if chance(rng, 0.6):  # what it belongs to goes out of use
        rate -= (time / length - rng.uniform(-0.3, 0.3)).clip(0) * rng.uniform(0, 4)
    if chance(rng, 0.25):
        rate += season(rng, length, pick(rng, {7: length / 100, 12: 1, 52: 0.5})) * log_uniform(rng, 0.1, 0.7)
    orders = counts(rng, np.exp(rate) * log_uniform(rng, 0.06, 3))
    return orders * (1 + rng.poisson(log_uniform(rng, 0.2, 10), length)) if chance(rng, 0.3) else orders


def epidemic(rng: Generator, length: int) -> Series:
    """Waves that return about once a cycle, early or late, mild or severe; sometimes as a running total."""
    period = pick(rng, {52: 6, 12: 1, 365: length / 1000}) if chance(rng, 0.75) else log_uniform(rng, 20, 200)
    period += 0.18 * (period == 52)
    phase = np.arange(length) / period + rng.random() + smooth(rng, length, period, period / 4) * rng.uniform(0, 0.09)
    wave = repeat(bumps(rng, 64, 1, 0.07, 0.3) + bumps(rng, 64, 2, 0.15, 0.4) * rng.random(), phase)
    x = wave * rng.uniform(0.5, 2.2) * (1 + smooth(rng, length, period, period / 4) * rng.uniform(0.05, 0.4))
    x += disturbance(rng, length, period) * log_uniform(rng, 0.03, 0.25) + red(rng, length, 8 * period) * 0.25
    x = grow(x + phase * rng.uniform(-0.03, 0.12) * min(1, 15 * period / length))
    return np.cumsum(counts(rng, x**2 * log_uniform(rng, 0.3, 100))) if chance(rng, 0.12) else x
