"""Input processes: the paper's mixtures and ARMA (section 3.1.2), and the registry of all kinds."""

from collections.abc import Callable

import numpy as np

from symtime_hf.s2.draws import integer, normals, uniform
from symtime_hf.s2.evaluator import kernel

Process = Callable[[np.random.Generator, int], np.ndarray]

PAPER_KINDS = ("mixture", "arma")
MAX_COMPONENTS = 5
MAX_ORDER = 4  # of the autoregressive part, and of the moving average
BURN_IN = 64


@kernel
def mixture(state: np.ndarray, length: int) -> np.ndarray:
    """Independent draws from a random mixture of normal and uniform distributions."""
    count = integer(state, 1, MAX_COMPONENTS)
    means, deviations, edges = normals(state, count), np.empty(count), np.empty(count)
    total = 0.0
    for j in range(count):
        total += uniform(state)
        edges[j] = total
        deviations[j] = uniform(state) if uniform(state) < 0.5 else 0.0  # 0 marks U(0, mean)
    out = normals(state, length)
    for t in range(length):
        position, j = uniform(state) * total, 0
        for k in range(count - 1):
            j += position >= edges[k]
        flat = means[j] * uniform(state)
        out[t] = means[j] + deviations[j] * out[t] if deviations[j] > 0 else flat
    return out


@kernel
def is_stationary(phi: np.ndarray) -> bool:
    """Whether autoregressive coefficients are stationary: all partial autocorrelations lie inside (-1, 1).

    The paper's rule (a sum below 1, and a last coefficient inside (-1, 1)) is necessary but not sufficient.
    """
    for order in range(len(phi), 0, -1):
        last = phi[order - 1]
        if abs(last) >= 1:
            return False
        lower = np.empty(order - 1)
        for i in range(order - 1):
            lower[i] = (phi[i] + last * phi[order - 2 - i]) / (1 - last * last)
        phi = lower
    return True


@kernel
def _coefficients(state: np.ndarray, order: int) -> np.ndarray:
    out = np.empty(order)
    for i in range(order):
        out[i] = 2 * uniform(state) - 1
    return out


@kernel
def arma(state: np.ndarray, length: int) -> np.ndarray:
    """A stationary ARMA(p, q) process with random orders and coefficients (the paper's equation 1)."""
    phi = _coefficients(state, integer(state, 1, MAX_ORDER))
    while not is_stationary(phi):
        phi = _coefficients(state, len(phi))
    theta = _coefficients(state, integer(state, 1, MAX_ORDER))
    noise, out = normals(state, BURN_IN + length), np.zeros(BURN_IN + length)
    for t in range(MAX_ORDER, len(out)):
        value = noise[t]
        for j in range(len(theta)):
            value -= theta[j] * noise[t - 1 - j]
        for i in range(len(phi) - 1, -1, -1):  # The newest value comes last, so the rest need not wait for it.
            value += phi[i] * out[t - 1 - i]
        out[t] = value
    return out[BURN_IN:]


@kernel
def standardise(series: np.ndarray, out: np.ndarray) -> bool:
    """Write `series` to `out` with mean 0 and variance 1; return False if it is constant or not finite.

    The values are rounded to float32, so that a dataset stores exactly what the formulas were given.
    """
    mean = square = 0.0
    for t in range(len(series)):
        mean += series[t] - series[0]  # exactly 0 for a constant series
    mean = series[0] + mean / len(series)
    for t in range(len(series)):
        square += (series[t] - mean) ** 2
    if not 0 < square < np.inf:
        return False
    scale = np.sqrt(len(series) / square)
    for t in range(len(series)):
        out[t] = np.float32((series[t] - mean) * scale)
    return True


@kernel
def paper_inputs(state: np.ndarray, count: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Standardised inputs (count, length), and each one's position in `PAPER_KINDS`."""
    x, kinds = np.empty((count, length)), np.empty(count, np.int64)
    for row in range(count):
        kinds[row] = uniform(state) < 0.5
        while not standardise(arma(state, length) if kinds[row] else mixture(state, length), x[row]):
            pass
    return x, kinds


_REGISTERED: dict[str, Process] = {}


def register_process(name: str, draw: Process) -> None:
    """Make a kind of input usable in `S2Generator(processes=...)`. The presets do not change.

    Args:
        name: The kind, as `pair.kinds` will give it. Registering a name again replaces its process.
        draw: `draw(rng, length)` returns `length` finite numbers in any units, with all randomness from `rng`.
    """
    if not callable(draw):
        raise TypeError(f"process {name!r} must be a function of (rng, length), not {type(draw).__name__}")
    if name in known_processes() and name not in _REGISTERED:
        raise ValueError(f"{name!r} is a built-in process: choose another name")
    _REGISTERED[name] = draw


def known_processes() -> dict[str, Process]:
    """Every kind of input by name: the paper's, those of the `world` preset, and the registered ones."""
    from symtime_hf.s2.world import PROCESSES

    return {
        "mixture": lambda rng, length: mixture(rng.bit_generator.random_raw(4), length),
        "arma": lambda rng, length: arma(rng.bit_generator.random_raw(4), length),
        **{kind: draw for kind, (_, draw) in PROCESSES.items()},
        **_REGISTERED,
    }


def draw_input(kind: str, draw: Process, rng: np.random.Generator, out: np.ndarray) -> None:
    """Fill `out` with a standardised draw of one process, drawing again while that is constant."""
    for _ in range(1000):
        series = np.ascontiguousarray(draw(rng, len(out)), dtype=np.float64)
        if series.shape != out.shape:
            raise ValueError(f"process {kind!r} returned shape {series.shape}: it must return {out.shape}")
        if standardise(series, out):
            return
        if not np.isfinite(series).all():
            raise ValueError(f"process {kind!r} returned NaN or infinity: it must return finite numbers")
    raise ValueError(f"process {kind!r} gives only constant series of length {len(out)}: it must vary over time")
