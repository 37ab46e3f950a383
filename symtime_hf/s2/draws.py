"""Random numbers for compiled code: the SFC64 generator, keyed by a seed and a pair's index.

Keying costs nanoseconds, where making a NumPy generator and handing it to numba costs as much as a whole pair.
"""

import numpy as np

from symtime_hf.s2.evaluator import kernel


@kernel
def bits(state: np.ndarray) -> np.uint64:
    """Advance `state` (4,) uint64 and return 64 random bits, as `numpy.random.SFC64` does."""
    a, b, c, counter = state[0], state[1], state[2], state[3]
    result = a + b + counter
    state[0] = b ^ (b >> np.uint64(11))
    state[1] = c + (c << np.uint64(3))
    state[2] = ((c << np.uint64(24)) | (c >> np.uint64(40))) + result
    state[3] = counter + np.uint64(1)
    return result


@kernel
def new_state(seed: int, index: int, stream: int) -> np.ndarray:
    """The state for one pair. Different keys give different states."""
    state = np.empty(4, np.uint64)
    state[0], state[1], state[2], state[3] = seed, index, stream, 1
    for _ in range(32):  # Neighbouring keys differ in one bit; stir until that has reached all of them.
        bits(state)
    return state


@kernel
def uniform(state: np.ndarray) -> float:
    """A draw from [0, 1)."""
    return float(np.int64(bits(state) >> np.uint64(11))) * 2.0**-53


@kernel
def integer(state: np.ndarray, low: int, high: int) -> int:
    """A draw from `low` to `high`, both included."""
    return low + int(uniform(state) * (high - low + 1))


@kernel
def normals(state: np.ndarray, size: int) -> np.ndarray:
    """Standard normal draws, by Marsaglia's polar method."""
    out = np.empty(size + 1)
    filled = 0
    while filled < size:
        u, v = 2 * uniform(state) - 1, 2 * uniform(state) - 1
        out[filled], out[filled + 1] = u, v
        filled += 2 * (0 < u * u + v * v < 1)
    for t in range(0, size, 2):
        square = out[t] ** 2 + out[t + 1] ** 2
        factor = np.sqrt(-2 * np.log(square) / square)
        out[t] *= factor
        out[t + 1] *= factor
    return out[:size]


@kernel
def shuffled(state: np.ndarray, size: int) -> np.ndarray:
    """0 to `size` - 1 in a random order."""
    order = np.empty(size, np.int64)
    for i in range(size):
        j = integer(state, 0, i)
        order[i] = order[j]
        order[j] = i
    return order
