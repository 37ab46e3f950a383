"""Processes with no calendar: walks, bursts, machines, oscillators and textbook models."""

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from symtime_hf.s2.world.calendar import intermittent
from symtime_hf.s2.world.parts import (
    Series,
    chance,
    decay,
    disturbance,
    events,
    grow,
    log_uniform,
    pick,
    red,
    repeat,
    season,
    shape,
    shifts,
    shocks,
    smooth,
    spells,
    standard,
)


def _period(rng: Generator, length: int) -> float:
    period = log_uniform(rng, 3, max(6, min(length / 3, 500)))
    return round(period) if chance(rng, 0.5) else period


def market(rng: Generator, length: int) -> Series:
    """Prices and rates: walks with clustered volatility, jumps, pegs and slow reversion."""
    moves = shocks(rng, length) * np.exp(red(rng, length, log_uniform(rng, 20, 400)) * rng.uniform(0, 0.6))
    if chance(rng, 0.3):
        moves += rng.normal(0.03, 0.05)
    if chance(rng, 0.2):
        moves += red(rng, length, log_uniform(rng, 2, 100)) * log_uniform(rng, 0.05, 0.5)
    if chance(rng, 0.1):
        moves *= rng.random(length) < log_uniform(rng, 0.03, 0.8)
    x = decay(moves, log_uniform(rng, 10, 300)) if chance(rng, 0.25) else np.cumsum(moves)
    if chance(rng, 0.3):
        x += shocks(rng, length) * log_uniform(rng, 0.2, 5)
    elif chance(rng, 0.1):  # reviewed at intervals, and held in between
        x = x[np.arange(length) // (held := rng.integers(3, 32)) * held]
    return grow(x * log_uniform(rng, 0.003, 0.05)) if chance(rng, 0.5) else x


def bursts(rng: Generator, length: int) -> Series:
    """Rain, floods and incidents: quiet stretches, and bursts that end."""
    if length < 250 and chance(rng, 0.75):  # by the month or the year, bursts are lone events
        return intermittent(rng, length)
    if chance(rng, 0.6):
        wet = spells(rng, length, log_uniform(rng, 8, 800), log_uniform(rng, 1, 20), rng.uniform(0.4, 1))
        if chance(rng, 0.3):  # a drought, then the first shower that the record has seen
            wet[: rng.integers(length * 3 // 4)] = False
        x = wet * np.exp(red(rng, length, log_uniform(rng, 0.5, 8)) * rng.uniform(0.3, 1))
        if chance(rng, 0.4):  # long fronts of showers, or the share of each step that they fill
            front = spells(rng, length, log_uniform(rng, 150, 1500), log_uniform(rng, 15, 200))
            x = front * (red(rng, length, log_uniform(rng, 2, 30)) + rng.uniform(-0.3, 1)).clip(0)
            x = np.minimum(x, rng.uniform(0.1, 1)) if chance(rng, 0.5) else x**2
        x = np.round(x * log_uniform(rng, 0.7, 10)) if chance(rng, 0.5) else x
        # Over a faint floor of noise, bursts would teach that plain noise explodes; real noise seldom does.
        return x + np.abs(disturbance(rng, length, 50)) * x.max() * log_uniform(rng, 0.03, 0.3) * chance(rng, 0.15)
    total = length + 200  # a record begins while the river still carries earlier storms
    storms = events(rng, total, log_uniform(rng, 0.02, 0.3)) ** rng.uniform(0.8, 1.6)
    if chance(rng, 0.6):
        storms *= grow(season(rng, total, 365.25 if length > 700 else _period(rng, length)) * rng.uniform(0.3, 1.2))
    storms = decay(storms, log_uniform(rng, 0.2, 2.5))
    flow = decay(storms, log_uniform(rng, 1, 12)) + decay(storms, log_uniform(rng, 20, 100)) * rng.uniform(0, 0.2)
    return (flow[-length:] + flow.mean() * rng.uniform(0, 0.5)) * grow(
        shocks(rng, length) * log_uniform(rng, 0.005, 0.2)
    )


def machine(rng: Generator, length: int) -> Series:
    """Telemetry: set points, duty cycles, scheduled jobs and ramps that reset, with flat stretches between."""
    kind, span = rng.random(), log_uniform(rng, 5, min(200, length / 5))
    if kind < 0.3:
        x = shifts(rng, length, 1 / (2 * span))
    elif kind < 0.6:
        x = spells(rng, length, span, span * log_uniform(rng, 0.1, 2), log_uniform(rng, 1, 300)).astype(float)
    elif kind < 0.8:
        period = _period(rng, length)
        x = ((np.arange(length) + rng.integers(1000)) % period < max(1, period * rng.uniform(-0.2, 0.7))).astype(float)
    else:
        ramp = np.cumsum(1 + red(rng, length, span) * log_uniform(rng, 0.003, 0.5))
        x = (ramp / span + rng.random()) % 1
    if chance(rng, 0.35):
        x = decay(x - x[0], log_uniform(rng, 0.5, span / 2))
    return standard(x) + disturbance(rng, length, 100) * log_uniform(rng, 0.04, 0.6) * chance(rng, 0.7)


def oscillator(rng: Generator, length: int) -> Series:
    """Heartbeats, gaits, vibrations and chaos: cycles that keep imperfect time."""
    period, kind = _period(rng, length), rng.random()
    if kind < 0.6:
        pace = np.exp(red(rng, length, period * log_uniform(rng, 0.5, 20)) * log_uniform(rng, 0.001, 0.15))
        x = repeat(shape(rng, int(np.clip(period, 8, 128))), np.cumsum(pace) / period + rng.random())
        x *= np.exp(smooth(rng, length, 5 * period, period) * rng.uniform(0, 0.4))
    elif kind < 0.9:
        radius = np.exp(-1 / (period * log_uniform(rng, 0.3, 10)))
        poles = [1, -2 * radius * np.cos(2 * np.pi / period), radius**2]
        x = standard(lfilter([1], poles, shocks(rng, 2 * length))[length:])
    else:  # the Mackey-Glass delay equation, advanced one delay at a time
        delay, rate = int(rng.integers(14, 40)), rng.uniform(0.8, 1.2)
        blocks = [rng.uniform(0.5, 1.3, delay)]
        for _ in range(length // delay + 6):
            last, keep = blocks[-1], 1 - 0.1 * rate
            blocks.append(lfilter([1], [1, -keep], 0.2 * rate * last / (1 + last**10), zi=[keep * last[-1]])[0])
        x = standard(np.concatenate(blocks)[-length:])
    return x + disturbance(rng, length, 10 * period) * log_uniform(rng, 0.01, 0.7)


def plain(rng: Generator, length: int) -> Series:
    """Noise around a level, or its running total: series in which there is nothing to find."""
    noise = rng.standard_normal(length) if chance(rng, 0.6) else shocks(rng, length)
    return np.cumsum(noise) if chance(rng, 0.4) else red(rng, length, log_uniform(rng, 0.05, 2), noise)


def gaussian(rng: Generator, length: int) -> Series:
    """A Gaussian process: a sum of kernels, each drawn through its spectrum."""
    frequency, x = np.fft.rfftfreq(2 * length)[1:], np.zeros(length)
    for _ in range(rng.integers(1, 4)):
        kind, reach = rng.random(), log_uniform(rng, 2, max(length, 4))
        if kind < 0.2:  # squared exponential
            power = np.exp(-((frequency * reach) ** 2))
        elif kind < 0.55:  # Matérn
            power = (1 + (frequency * reach) ** 2) ** -rng.uniform(0.7, 3)
        elif kind < 0.75:  # long memory
            power = frequency ** -rng.uniform(0.3, 2.5)
        else:  # locally periodic
            cycles = frequency * _period(rng, length)
            power = np.exp(-cycles * rng.uniform(0.5, 3)) / (1e-6 + (cycles - np.round(cycles)) ** 2 + reach**-2)
        spectrum = rng.standard_normal(2 * length).view(complex) * np.sqrt(power)
        x += standard(np.fft.irfft(np.append(0, spectrum))[:length]) * log_uniform(rng, 0.2, 1)
    return x + rng.standard_normal(length) * log_uniform(rng, 0.003, 0.4)


def sarima(rng: Generator, length: int) -> Series:
    """Seasonal ARIMA, including the airline model and two nested seasons."""
    periods = [pick(rng, {4: 1, 7: 1, 12: 2, 24: length / 200, 48: length / 1000})]
    if periods[0] == 24 and length > 600 and chance(rng, 0.5):
        periods.append(168)
    total = length + 12 * periods[-1]
    x = lfilter([1, rng.uniform(-0.8, 0.5)], [1, -rng.uniform(-0.3, 0.95)], shocks(rng, total))
    for period in periods:
        years = np.resize(x, (-(-total // period), period))
        x = lfilter([1, -rng.uniform(0.2, 0.85)], [1, -min(1, rng.uniform(0.85, 1.15))], years, axis=0).ravel()[:total]
    return x[-length:] + np.cumsum(shocks(rng, length)) * log_uniform(rng, 0.02, 1)


def structural(rng: Generator, length: int) -> Series:
    """Any trend, up to two seasons of any period, and noise from none to much."""
    time = np.arange(length) / length
    x = disturbance(rng, length, length / 2 + 2) * log_uniform(rng, 0.003, 1)
    kind = rng.random()
    if kind < 0.35:
        x += time * rng.normal(1, 4)
    elif kind < 0.5:
        x += np.cumsum(shifts(rng, length, 3 / length)) / length * rng.uniform(2, 10)
    elif kind < 0.6:
        x += np.tanh((time - rng.uniform(0, 1.3)) * rng.uniform(1, 8)) * rng.normal(2, 3)
    for _ in range(pick(rng, {0: 1.5, 1: 6, 2: 2.5})):
        period = _period(rng, length) if chance(rng, 0.7) else pick(rng, {7: 1, 12: 1, 24: 1})
        phase, kind = np.arange(length) / period + rng.random(), rng.random()
        if kind < 0.35:
            cycle = np.sin(2 * np.pi * phase)
        else:
            cycle = repeat(shape(rng, round(period)), phase) if kind < 0.6 else season(rng, length, period)
        x += cycle * log_uniform(rng, 0.2, 2)
    return grow(standard(x) * rng.uniform(0.1, 0.8)) if chance(rng, 0.2) else x
