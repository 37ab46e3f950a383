"""The pieces that the world's processes are built from: noises, cycles, events and instruments."""

from collections.abc import Mapping

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import lfilter

Series = NDArray[np.float64]


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def chance(rng: Generator, probability: float) -> bool:
    return rng.random() < probability


def pick(rng: Generator, weights: Mapping[int, float]) -> int:
    """One key, drawn in proportion to its weight."""
    left = rng.random() * sum(weights.values())
    for key, weight in weights.items():
        if (left := left - weight) <= 0:
            return key
    return key


def standard(x: Series) -> Series:
    x = x - x.sum() / len(x)
    return x / (np.sqrt(x @ x / len(x)) + 1e-12)


def decay(x: Series, memory: float) -> Series:
    """Let every value fade over about `memory` steps."""
    return lfilter([1.0], [1.0, -np.exp(-1 / memory)], x)


def ease(x: Series, memory: float) -> Series:
    """Follow `x` with a lag of about `memory` steps, at its own size."""
    return decay(x, memory) * -np.expm1(-1 / memory)


def red(rng: Generator, length: int, memory: float, shocks: Series | None = None) -> Series:
    """A stationary first-order autoregression with the variance of its shocks."""
    shocks = rng.standard_normal(length) if shocks is None else shocks
    scaled = shocks * np.sqrt(-np.expm1(-2 / memory))
    scaled[0] = shocks[0]
    return decay(scaled, memory)


def smooth(rng: Generator, length: int, memory: float, roughness: float) -> Series:
    """Red noise with its detail below `roughness` steps taken out: a Matérn-like path."""
    lead = min(int(3 * roughness), length)
    return ease(red(rng, length + lead, memory), roughness)[lead:]


def shocks(rng: Generator, length: int) -> Series:
    """Innovations of about unit size: normal, heavy-tailed or skewed, and sometimes clustered."""
    kind = rng.random()
    if kind < 0.5:
        noise = rng.standard_normal(length)
    elif kind < 0.88:
        noise = 0.8 * rng.standard_t(rng.uniform(2.5, 8), length)
    else:
        noise = rng.standard_normal(length) * 0.6 + (rng.standard_exponential(length) - 1)
    if chance(rng, 0.3):
        noise *= np.exp(rng.uniform(0.2, 0.7) * red(rng, length, log_uniform(rng, 10, 200)))
    return noise


def disturbance(rng: Generator, length: int, longest: float) -> Series:
    """Noise of about unit size, as a sum over time scales from one step to `longest`."""
    weights = rng.dirichlet([0.8, 0.8, 0.8]) ** 0.5
    middle = log_uniform(rng, 0.7, max(1.0, longest**0.7))
    return (
        weights[0] * shocks(rng, length)
        + weights[1] * red(rng, length, middle, shocks(rng, length))
        + weights[2] * red(rng, length, log_uniform(rng, middle, longest))
    )


def events(rng: Generator, length: int, rate: float) -> Series:
    """Zeros, with exponentially distributed impulses at `rate` a step."""
    impulses = np.zeros(length)
    count = rng.poisson(rate * length)
    impulses[rng.integers(length, size=count)] = rng.standard_exponential(count)
    return impulses


def shifts(rng: Generator, length: int, rate: float) -> Series:
    """A level that jumps at `rate` a step to a new standard normal value."""
    regime = np.cumsum(rng.random(length) < rate)
    return rng.standard_normal(regime[-1] + 1)[regime]


def spells(rng: Generator, length: int, off: float, on: float, regularity: float = 1.0) -> NDArray[np.bool_]:
    """Alternating spells of these mean lengths; a higher `regularity` makes the lengths more alike."""
    count = int(3 * length / (off + on)) + 6
    spans = np.ceil(rng.gamma(regularity, 1 / regularity, (count, 2)) * [off, on]).ravel().clip(1, None).astype(int)
    states = np.repeat(np.arange(2 * count) % 2 == 1, spans)
    return np.resize(states[rng.integers(spans[0] + spans[1]) :], length)


def bumps(rng: Generator, size: int, count: int, narrowest: float, widest: float) -> Series:
    """One cycle of `count` peaks and plateaus, from 0 to 1. Widths are shares of the cycle."""
    distance = np.abs((np.arange(size) / size - rng.random((count, 1)) + 0.5) % 1 - 0.5)
    width = np.maximum(narrowest * (widest / narrowest) ** rng.random((count, 1)), 0.4 / size)
    cycle = rng.uniform(0.2, 1, count) @ np.exp(-((distance / width) ** rng.choice([1.2, 2, 2, 4, 8], (count, 1))))
    return (cycle - cycle.min()) / (np.ptp(cycle) + 1e-12)


def shape(rng: Generator, size: int) -> Series:
    """One standardised cycle: from a sine, through peaks and plateaus, to a value of its own at every step."""
    if chance(rng, 0.35):
        return standard(bumps(rng, size, int(rng.integers(1, 5)), 0.02, 0.3)) * (1 if chance(rng, 0.75) else -1)
    harmonics = np.arange(1, size // 2 + 1)
    spectrum = rng.standard_normal(2 * len(harmonics)).view(complex) * harmonics ** -rng.uniform(0.2, 2.6)
    return standard(np.fft.irfft(np.append(0, spectrum), size))


def repeat(cycle: Series, phase: Series) -> Series:
    """Read a cycle at any phases, counted in cycles."""
    return np.interp(phase % 1 * len(cycle), np.arange(len(cycle) + 1), np.append(cycle, cycle[0]))


def season(rng: Generator, length: int, period: float, cycle: Series | None = None) -> Series:
    """A repeating pattern of about unit size whose shape and strength may drift."""
    size = max(2, round(period))
    cycle = shape(rng, size) if cycle is None else cycle
    phase = (np.arange(length) + rng.integers(size)) / period
    pattern = repeat(cycle, phase)
    if chance(rng, 0.5):
        memory = period * log_uniform(rng, 2, 40)
        for _ in range(2):
            pattern += repeat(shape(rng, size), phase) * smooth(rng, length, memory, period) * rng.uniform(0, 0.45)
    if chance(rng, 0.5):
        pattern *= np.exp(smooth(rng, length, period * log_uniform(rng, 1, 30), period / 2) * rng.uniform(0, 0.4))
    return pattern


def counts(rng: Generator, rate: Series) -> Series:
    """Poisson counts, often overdispersed."""
    if chance(rng, 0.6):
        concentration = log_uniform(rng, 0.7, 10) * (1 + rate.mean()) ** 0.7
        rate = rate * rng.gamma(concentration, 1 / concentration, len(rate))
    return rng.poisson(rate.clip(0, 1e9)).astype(float)


def grow(x: Series) -> Series:
    """From logarithms to positive amounts, without overflow."""
    return np.exp(np.clip(x - x.mean(), -12, 12))


def early(x: Series) -> Series:
    """The start of a draw, which sets the size of whatever is added to it.

    Sized by the whole of a growing series, a fault or a rounding would dwarf its first steps, and so foretell growth.
    """
    start = x[: max(24, len(x) // 4)]
    return start if np.ptp(start) > 0 else x


def measure(rng: Generator, x: Series) -> Series:
    """What instruments and bookkeeping do to a signal: outliers, outages, limits and rounding."""
    length, level, spread = len(x), early(x).mean(), early(x).std()
    if np.ptp(x) == 0:
        return x + events(rng, length, 0.05) + (np.arange(length) == rng.integers(length))
    if chance(rng, 0.08):
        x = x + events(rng, length, log_uniform(rng, 1e-3, 0.02)) * spread * rng.uniform(-3, 5)
    if chance(rng, 0.03):  # one mistyped value
        x = x + (np.arange(length) == rng.integers(length)) * spread * log_uniform(rng, 5, 200) * rng.choice([-1, 1, 1])
    if chance(rng, 0.06):
        out = spells(rng, length, log_uniform(rng, 200, 2000), log_uniform(rng, 2, 150))
        out[: out.argmin()] = False  # no record begins in an outage
        x = np.where(out, x.min(), x) if chance(rng, 0.5) else x[np.maximum.accumulate(np.arange(length) * ~out)]
    if chance(rng, 0.04):
        limit = level + spread * rng.uniform(-1.2, 0)
        x = np.maximum(x, limit) if chance(rng, 0.7) else np.minimum(x, 2 * level - limit)
    if chance(rng, 0.12):
        x = np.round(x / (spread * log_uniform(rng, 0.04, 0.6)))
    return -x if chance(rng, 0.06) else x
