"""What can befall any process: a second source, a new regime, a late start, or a slip of the clock."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from symtime_hf.s2.world.parts import Series, chance, log_uniform, standard

Process = Callable[[Generator, int], Series]


def unsettle(rng: Generator, process: Process, length: int) -> Series:
    """A draw of `process`; about one in four is changed."""
    time = np.arange(length)
    if length > 300 and chance(rng, 0.08):  # summer time, or rows that were lost without a trace
        lost = rng.choice([-1, 1]) if chance(rng, 0.6) else int(log_uniform(rng, 2, 100))
        x = process(rng, length + 100)[time + lost * (time > rng.integers(length))]
    else:
        x = process(rng, length)
    kind, later = rng.random(), time - rng.integers(length)
    if kind < 0.08:  # the total of two sources
        return x + standard(process(rng, length)) * x.std() * log_uniform(rng, 0.15, 1)
    if kind < 0.11:  # something else takes over
        return np.where(later > 0, x.mean() + (standard(process(rng, length)) + rng.normal()) * x.std(), x)
    above, arrived = x - x.min(), 0.5 + 0.5 * np.tanh(later / log_uniform(rng, 0.1, length / 8))
    if kind < 0.17:  # the same pattern at another size
        return x + above * arrived * np.expm1(rng.normal(0, 0.7))
    return above * arrived if kind < 0.19 else x  # a launch
