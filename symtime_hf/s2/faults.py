"""Series from the `world` preset's processes with labelled faults, on which the detection head is trained."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from symtime_hf.anomaly_kinds import ANOMALY_KINDS
from symtime_hf.s2.world import calendar, signals
from symtime_hf.s2.world.parts import Series, chance, decay, disturbance, ease, log_uniform, red, spells, standard

NORMAL = -1

# What people monitor. The processes come without the mishaps that the preset adds, as those would be unlabelled faults.
_WEIGHTS = {
    signals.oscillator: 22,
    calendar.activity: 18,
    signals.machine: 12,
    calendar.nature: 10,
    signals.structural: 8,
    signals.plain: 7,
    signals.gaussian: 6,
    calendar.economy: 3,
    calendar.stock: 2,
    calendar.routine: 2,
    calendar.commerce: 2,
    calendar.demand: 2,
    calendar.intermittent: 2,
    signals.sarima: 2,
    signals.market: 1,
    signals.bursts: 1,
}


@dataclass(frozen=True)
class Case:
    """`values` (time, channels), and for each the index of its fault in `ANOMALY_KINDS`, or `NORMAL`."""

    values: np.ndarray
    kinds: np.ndarray


def draw_case(rng: Generator, before: int, length: int, channels: int) -> Case:
    """A reference of `before` steps, which at times holds a fault, and then `length` steps that mostly do."""
    sources = np.array([_process(rng, before + length) for _ in range(channels)]).T
    related = np.zeros(channels, bool)
    for channel in range(1, channels):
        if chance(rng, 0.5):
            leaders = rng.integers(channel, size=rng.integers(1, 3))
            mixed = standard(np.sum([standard(sources[:, leader]) * rng.normal() for leader in leaders], 0))
            sources[:, channel] = mixed + standard(sources[:, channel]) * log_uniform(rng, 0.02, 0.6)
            related[[channel, *leaders]] = True
    clean = np.array([_measure(rng, x) for x in sources.T]).T
    case = Case(clean.copy(), np.full(clean.shape, NORMAL))
    if before and chance(rng, 0.25):
        _add_faults(rng, case, clean, related, 0, before, 1)
    if chance(rng, 0.85):
        _add_faults(rng, case, clean, related, before, length, int(log_uniform(rng, 1, 2 + length / 250)))
    if chance(rng, 0.1):  # readings that are lost now and then are no fault
        lost = spells(rng, before + length, log_uniform(rng, 8, 300), log_uniform(rng, 0.3, 2))
        case.values[np.ix_(lost, (rng.random(channels) < 0.7) | (channels == 1))] = np.nan
    return case


def _process(rng: Generator, length: int) -> Series:
    process = list(_WEIGHTS)[rng.choice(len(_WEIGHTS), p=np.divide([*_WEIGHTS.values()], sum(_WEIGHTS.values())))]
    if length < 400 or chance(rng, 0.75):
        return process(rng, max(length, 32))[:length]
    pace = log_uniform(rng, 1.5, 6)  # the same, sampled faster
    slow = process(rng, int(length / pace) + 32)
    x = standard(np.interp(np.arange(length) / pace, np.arange(len(slow)), slow))
    return x + disturbance(rng, length, 20) * log_uniform(rng, 0.005, 0.4)


def _measure(rng: Generator, x: Series) -> Series:
    kind = rng.random()
    if kind < 0.05:  # steady growth, of the level and the noise alike
        return (1 + standard(x) * log_uniform(rng, 0.005, 0.2)) * np.geomspace(1, log_uniform(rng, 1.5, 300), len(x))
    if kind < 0.08:  # idle
        return np.zeros_like(x)
    if kind < 0.2:
        x = standard(x) + red(rng, len(x), len(x)) * log_uniform(rng, 0.2, 3)  # a sensor that drifts
    return np.round(standard(x) / log_uniform(rng, 0.05, 3) + rng.random()) if chance(rng, 0.15) else x


def _add_faults(
    rng: Generator, case: Case, clean: np.ndarray, related: np.ndarray, first: int, length: int, count: int
) -> None:
    """Faults often come back alike, so a new kind and length are drawn only now and then."""
    kind, span = "", 0
    for _ in range(5 * count):
        if not kind or chance(rng, 0.5):
            shares = np.array([20, 20, 34, 10, 9, 6, 35 * related.any()])
            kind = rng.choice(ANOMALY_KINDS, p=shares / shares.sum())
            longest = min(800, length * (0.6 if first and chance(rng, 0.2) else 0.2) / count)
            span = int(rng.choice([1, 1, 1, 2, 3, 5]) if kind == "spike" else log_uniform(rng, 6, max(longest, 7)))
        # Against a reference, a fault may last to the end, and may even fill the series.
        if lasting := first > 0 and kind != "spike" and count == 1 and 6 < length <= 2500 and chance(rng, 0.2):
            span = min(length, int(length * rng.uniform(0.2, 1.6)))
        elif 1.5 * span > length or (kind != "spike" and length < 40):
            continue
        start = first + (length - span if lasting or chance(rng, 0.05) else rng.integers(length - span + 1))
        where, share = slice(start, start + span), rng.random() ** 2
        if (case.kinds[max(0, start - 3) : where.stop + 3] != NORMAL).any():
            continue
        chosen = rng.permutation(len(related))[: 1 + int(share * len(related) * (kind != "broken relation"))]
        for channel in chosen[related[chosen]] if kind == "broken relation" else chosen:
            if (faulty := _fault(rng, kind, clean[:, channel], where)) is not None:
                case.values[where, channel], case.kinds[where, channel] = faulty, ANOMALY_KINDS.index(kind)
        if (count := count - (case.kinds[where] != NORMAL).any()) == 0:
            return


def _fault(rng: Generator, kind: str, x: Series, where: slice) -> Series | None:
    """What `x[where]` becomes, or None if that would be too faint to call a fault."""
    old, span = x[where], where.stop - where.start
    near = x[max(0, where.start - 150) : where.stop + 150]
    spread = near.std() or x.std() or 1.0
    noise = max(np.diff(near).std() / 1.4, 0.01 * spread)
    sign = 1 if chance(rng, 0.6) else -1
    if kind == "missing":
        return np.full(span, np.nan) if span >= 8 else None
    if kind == "stuck":
        return np.full(span, old[0]) if span >= 8 and np.mean(np.diff(old) != 0) > 0.5 else None
    if kind == "spike":
        size = max(noise * log_uniform(rng, 5, 20), spread * log_uniform(rng, 0.2, 6)) * (1 + 100 * chance(rng, 0.02))
        return old + sign * size * np.hanning(span + 2)[1:-1]
    if kind == "changed noise":
        if span >= 20 and chance(rng, 0.25) and np.diff(old).std() > 0.3 * spread:
            return old[0] + ease(old - old[0], log_uniform(rng, 4, 20))
        new = old + red(rng, span, log_uniform(rng, 0.1, 3)) * max(noise * log_uniform(rng, 2, 8), 0.1 * spread)
    elif kind == "level shift":
        new = _shifted(rng, old, near, sign * max(spread * log_uniform(rng, 0.5, 6), noise * log_uniform(rng, 1.5, 6)))
    elif kind == "broken relation":
        new = x[rng.integers(len(x) - span + 1) :][:span] if span >= 12 else old
    else:
        new = _reshaped(rng, x, where, spread)
    change = np.sqrt(np.mean((new - old) ** 2))
    return new if change > max(0.1 * spread, noise * (1.6 + 8 / span)) else None


def _shifted(rng: Generator, old: Series, near: Series, size: float) -> Series:
    """A step, a ramp, a bump, a burst that fades, or a fall to the floor."""
    share = np.linspace(0, 1, len(old) + 2)[1:-1]
    if chance(rng, 0.2):
        floor = near.min() - near.std() * rng.uniform(0, 3) * chance(rng, 0.5)
        return floor + (old - floor) * max(0, rng.uniform(-0.4, 0.6))
    courses = [share**0, share**0, 0.3 + share, np.sin(np.pi * share) ** 0.6, 1.5 * np.exp(-2 * share)]
    return old + size * courses[rng.integers(len(courses))]


def _reshaped(rng: Generator, x: Series, where: slice, spread: float) -> Series:
    """Another pace, phase, direction, size or signal; half the time without a seam at either end."""
    old, span, kind = x[where], where.stop - where.start, rng.integers(7)
    time, level = np.arange(span), old.mean()
    if kind == 0:
        pace = log_uniform(rng, 1.3, 3) ** rng.choice([-1, 1])
        new = np.interp((where.start + time * pace) % len(x), np.arange(len(x)), x)
    elif kind == 1:
        new = old[::-1] if chance(rng, 0.5) else np.roll(old, rng.integers(span))
    elif kind == 2:
        new = 2 * level - old
    elif kind == 3:
        new = level + (old - level) * log_uniform(rng, 1.6, 5) ** rng.choice([-1, 1])
    elif kind == 4:
        new = level + standard(_process(rng, span)) * spread * log_uniform(rng, 0.5, 2)
    elif kind == 5:
        cycle = np.sin(2 * np.pi * (time / log_uniform(rng, 4, max(5, span)) + rng.random()))
        new = old + cycle * spread * log_uniform(rng, 0.3, 3)
    else:
        new = old + standard(decay(red(rng, span, span / 8), span / 12)) * spread * log_uniform(rng, 0.3, 2.5)
    return old + (new - old) * (np.minimum(time + 1, span - time) / (1 + 0.15 * span * chance(rng, 0.5))).clip(max=1)
