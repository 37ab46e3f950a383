"""Pairs in which X are covariates: sibling series that the same inputs move, beside inputs that do nothing."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from symtime_hf.s2.world import PROCESSES
from symtime_hf.s2.world.calendar import YEAR
from symtime_hf.s2.world.parts import (
    Series,
    chance,
    counts,
    disturbance,
    ease,
    grow,
    log_uniform,
    pick,
    red,
    season,
    shifts,
    shocks,
    smooth,
    spells,
    standard,
)

Draw = Callable[[], Series]
Effect = Callable[[np.ndarray], Series]  # of the inputs, (time, columns)

# The periods that dates imply, and the lengths at which people keep such data.
_CALENDARS = [((24, 168), 200, 4000), ((7, YEAR), 40, 3000), ((YEAR / 7, 1), 30, 600), ((12, 1), 24, 800)]


@dataclass(frozen=True)
class Family:
    """Series of one table.

    Attributes:
        x: (series, time, columns), NaN where missing.
        y: (series, time).
        known: How many of the columns, which come first, are known ahead.
        periods: The two seasons that their dates imply, in steps; 1 is none.
    """

    x: np.ndarray
    y: np.ndarray
    known: int
    periods: tuple[float, float]


def draw_family(rng: Generator, length: int, siblings: int) -> Family:
    """Each series is its own course plus effects of its inputs, which may bend, lag, interact and drift."""
    fitting = [periods for periods, shortest, longest in _CALENDARS if shortest <= length <= longest]
    periods = fitting[rng.integers(len(fitting))] if fitting and chance(rng, 0.9) else (1, 1)
    columns = int(log_uniform(rng, 1, 14))
    known = columns if chance(rng, 0.6) else int(rng.integers(columns))
    inputs = [_input(rng, length, periods) for _ in range(columns)]
    useful = rng.random(columns) < (rng.uniform(0.2, 1) if chance(rng, 0.8) else 0)
    effects = [
        _effect(rng, column, columns, column >= known, periods[0]) for column in range(columns) if useful[column]
    ]
    sizes = rng.standard_normal(len(effects)) * log_uniform(rng, 0.15, 15)
    course, likeness = _course(rng, length, periods), log_uniform(rng, 0.05, 0.8)
    drift, scatter = [log_uniform(rng, 0.03, 0.6) for _ in range(2)] if chance(rng, 0.65) else (0, 0)
    echoes = ~useful & (rng.random(columns) < 0.25)
    proportional, counted = chance(rng, 0.5), chance(rng, 0.3)

    x, y = np.empty((siblings, length, columns)), np.empty((siblings, length))
    for sibling in range(siblings):
        own = np.stack([draw() for draw in inputs], 1)
        own[:, 1:] += own[:, :1] * (rng.random(columns - 1) < 0.3) * (_is_numeric(own[:, 1:]) & _is_numeric(own[:, :1]))
        total = course()
        for effect, size in zip(effects, sizes * (1 + likeness * rng.standard_normal(len(sizes))), strict=True):
            strength = 1 + drift * red(rng, length, log_uniform(rng, 10, length)) + scatter * red(rng, length, 2)
            total = total + size * strength * effect(own)
        # An echo shares the series' slow swings, or follows it, and yet foretells nothing.
        echo = standard(ease(total, log_uniform(rng, 1, 50)))
        own += echo[:, None] * echoes * _is_numeric(own) * rng.uniform(0.3, 3, columns)
        if proportional:
            total = grow(total * min(log_uniform(rng, 0.03, 0.4), 3 / np.abs(total - total.mean()).max()))
            total = counts(rng, total * log_uniform(rng, 0.5, 300)) if counted else total
        x[sibling], y[sibling] = own, total
    x[rng.random(x.shape) < log_uniform(rng, 0.005, 0.2) * chance(rng, 0.15)] = np.nan
    return Family(x, y, known, periods)


def _is_numeric(x: np.ndarray) -> np.ndarray:
    return ((x != 0) & (x != 1)).any(0)


def _course(rng: Generator, length: int, periods: tuple[float, float]) -> Draw:
    """What a series does by itself, with errors of about one."""
    if periods[0] == 1:
        weights = np.array([weight for weight, _ in PROCESSES.values()])
        _, process = list(PROCESSES.values())[rng.choice(len(weights), p=weights / weights.sum())]
        return lambda: 2 * standard(process(rng, length))
    seasons = [(period, log_uniform(rng, 0.3, 5)) for period in periods if period > 1 and chance(rng, 0.7)]
    memory, wander, growth = log_uniform(rng, 10, 1000), log_uniform(rng, 0.2, 6), chance(rng, 0.25)

    def draw() -> Series:
        x = disturbance(rng, length, 60) + red(rng, length, memory) * wander
        x += growth * np.cumsum(rng.normal(0, 0.05) + red(rng, length, 30) * 0.03) * wander
        return x + sum(season(rng, length, period) * size for period, size in seasons)

    return draw


def _input(rng: Generator, length: int, periods: tuple[float, float]) -> Draw:
    """A kind of covariate, of about unit size. Half of them are the same for all siblings."""
    span, rate = log_uniform(rng, 1, 30) * max(1, periods[0] / 8), log_uniform(rng, 0.004, 0.06)

    def weather() -> Series:
        cycles = (np.sin(2 * np.pi * (np.arange(length) / period + rng.random())) for period in periods if period > 1)
        return standard(smooth(rng, length, span, span / 10) + sum(cycle * rng.uniform(0, 2) for cycle in cycles))

    def price() -> Series:
        return shifts(rng, length, 0.3 / span) * 0.6 - (rng.random(length) < 3 * rate) * rng.uniform(0, 3, length)

    def promotion() -> Series:
        return spells(rng, length, 3 * span, span * 0.7).astype(float)

    def holiday() -> Series:
        return spells(rng, length, steps / rate, steps, regularity=8).astype(float)

    def index() -> Series:
        return standard(np.cumsum(shocks(rng, length) + red(rng, length, span) * rng.uniform(0, 1.5) + rng.normal()))

    def rain() -> Series:
        return (red(rng, length, span / 5) - 0.3).clip(0) ** 2

    steps = 24 if periods[0] == 24 else 1
    draw = (weather, price, promotion, holiday, index, rain)[pick(rng, dict(enumerate([5, 2, 2, 3, 3, 1])))]
    if chance(rng, 0.5):
        common = draw()
        return lambda: common
    return draw


def _effect(rng: Generator, column: int, columns: int, late: bool, period: float) -> Effect:
    bend, knee = pick(rng, {0: 5, 1: 1.5, 2: 1.5, 3: 1}), rng.uniform(-1, 1)
    lag = int(log_uniform(rng, 1, 30)) if chance(rng, 0.7 if late else 0.15) else 0
    memory = log_uniform(rng, 0.5, 20) if chance(rng, 0.3) else 0.01
    partner = rng.integers(columns) if chance(rng, 0.2) else None
    depth, phase = rng.uniform(0.3, 1) * chance(rng, 0.25), rng.random()

    def effect(inputs: np.ndarray) -> Series:
        x, time = inputs[:, column], np.arange(len(inputs))
        curve = (x, np.tanh(2 * (x - knee)), (x - knee).clip(0), np.abs(x - knee))[bend]
        x = curve if _is_numeric(x) else 2.5 * x  # a flag is seldom up, so it is worth more when it is
        x = ease(x - x[0], memory)[(time - lag).clip(0)] + x[0]
        if partner is not None:
            x = x * (1 + np.tanh(inputs[:, partner]))
        return x * (1 + depth * np.sin(2 * np.pi * (time / period + phase)))

    return effect
