"""What can befall any process: a second source, a new regime, a life cycle, or a slip of the clock."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from symtime_hf.s2.world.parts import Series, chance, early, log_uniform, standard

Process = Callable[[Generator, int], Series]

RARE_WITHIN = 300  # steps; a shorter draw is less likely to hold a change, or changes would come too often


def unsettle(rng: Generator, process: Process, length: int) -> Series:
    """A draw of `process`; about one in four is changed."""
    time = np.arange(length)
    if length > RARE_WITHIN and chance(rng, 0.08):  # summer time, or rows that were lost without a trace
        lost = rng.choice([-1, 1]) if chance(rng, 0.6) else int(log_uniform(rng, 2, 100))
        x = process(rng, length + 100)[time + lost * (time > rng.integers(length))]
    else:
        x = process(rng, length)
    kind = rng.random()
    if kind < 0.08:  # the total of two sources
        return x + standard(process(rng, length)) * early(x).std() * log_uniform(rng, 0.15, 1)
    if kind < 0.125:
        return _resized(rng, x, _life_cycle(rng, length))
    later = time - rng.integers(max(length, RARE_WITHIN))
    if kind < 0.155:  # something else takes over
        return np.where(later > 0, x.mean() + (standard(process(rng, length)) + rng.normal()) * x.std(), x)
    if kind < 0.215:  # the same pattern at another size
        unrest = min(1, 4 * x.std() / (abs(x.mean()) + 1e-12))  # what hardly moves seldom doubles
        return _resized(rng, x, np.exp(rng.normal(0, 0.7) * unrest * _ramp(later / log_uniform(rng, 0.2, length / 4))))
    return x


def _life_cycle(rng: Generator, length: int) -> Series:
    """A size at each step: a launch that lasts, a launch that fades to a trickle, or an end."""
    time, kind = np.arange(length), rng.random()
    if kind < 0.25:
        # Before a launch there is nothing at all. A faint copy would teach that any series may grow a millionfold.
        return _ramp((time - rng.integers(length // 2)) / log_uniform(rng, 0.2, min(length / 4, 60)))
    if kind < 0.65:
        since = time - rng.integers(length // 2) * chance(rng, 0.3)
        age = since.clip(0) / log_uniform(rng, 1.5, length / 6)
        fading = np.exp(-age) if chance(rng, 0.7) else (1 + age) ** -rng.uniform(1, 2.5)
        return _ramp((since + 1) / log_uniform(rng, 0.2, 6)) * (1 + fading * log_uniform(rng, 3, 2000))
    return 1 - _ramp((time - rng.integers(length // 8, length)) / log_uniform(rng, 0.1, length / 6))


def _ramp(x: Series) -> Series:
    return x.clip(0, 1)


def _resized(rng: Generator, x: Series, size: Series) -> Series:
    """`x` times `size`, measured from zero if it is an amount. Counts stay counts."""
    if x.min() < 0:
        x = x - x.min() + x.std() * rng.uniform(0, 3)
    if (x % 1).any():
        return x * size
    # The rest of a count's noise grows with the root of its size.
    fewer = rng.binomial(x.astype(int), size.clip(max=1))
    return fewer + rng.poisson((x.mean() + (x - x.mean()) * size.clip(1) ** -0.4) * (size - 1).clip(0)).astype(float)
