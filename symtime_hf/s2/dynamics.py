"""Random systems of ordinary differential equations, dx_i/dt = f_i(x_1, ..., x_M), and their solutions."""

import math

import numpy as np

from symtime_hf.s2.draws import integer, normals
from symtime_hf.s2.evaluator import BLOCK, evaluate, kernel
from symtime_hf.s2.formula import Formula
from symtime_hf.s2.sampler import MAX_DEPTH, MAX_MAGNITUDE, draw_outputs

MAGNITUDES = np.arange(1, 1000) / 1000  # of constants
COARSE_STEPS = 256  # over the whole span, to screen a system
REFINEMENT = 4  # The solution that is kept takes at least this many steps for each coarse one.
TOLERANCE = 1e-3  # between the two solutions; the finer is then up to REFINEMENT ** 4 times closer to the truth
MIN_LATE_MOTION = 0.2  # Every variable's range over the second half, as a share of its whole range.


@kernel
def _runge_kutta(
    codes: np.ndarray, values: np.ndarray, bounds: np.ndarray, path: np.ndarray, step: float, substeps: int
) -> bool:
    """Fill `path` (variables, time) from its first column, or return False if the system leaves its domain."""
    size = len(path)
    now, following = path[:, 0].copy(), path[:, 0].copy()
    point, slopes, stack = np.empty((size, 1)), np.zeros((size, 1)), np.empty((MAX_DEPTH, BLOCK))
    for t in range(1, path.shape[1]):
        for _ in range(substeps):
            for advance, weight in ((0.0, 1 / 6), (0.5, 1 / 3), (0.5, 1 / 3), (1.0, 1 / 6)):
                for i in range(size):
                    point[i, 0] = now[i] + advance * step * slopes[i, 0]
                for i in range(size):
                    nodes = slice(bounds[i], bounds[i + 1])
                    if not evaluate(codes[nodes], values[nodes], point, slopes[i], stack, MAX_MAGNITUDE):
                        return False
                    following[i] += weight * step * slopes[i, 0]
            for i in range(size):
                now[i] = path[i, t] = following[i]
    return True


def solve(system: list[Formula], start: np.ndarray, time_step: float, length: int, substeps: int) -> np.ndarray:
    """The solution (variables, length) by the classical Runge-Kutta method; all NaN if it leaves the domain."""
    codes, values = np.concatenate([f.codes for f in system]), np.concatenate([f.values for f in system])
    bounds = np.cumsum([0, *(len(f.codes) for f in system)])
    path = np.repeat(start[:, None], length, axis=1)
    if not _runge_kutta(codes, values, bounds, path, time_step / substeps, substeps):
        path.fill(np.nan)
    return path


def _draw_equations(state: np.ndarray, size: int, unary: np.ndarray) -> list[Formula]:
    """The paper's formulas with constants below 1, plus two terms without which nearly all explode or freeze.

    An antisymmetric coupling of neighbours makes the state rotate, and a cubic damping keeps it bounded.
    """
    likely_states = 1.5 * normals(state, 64 * size).reshape(size, -1)
    _, trees = draw_outputs(state, likely_states, size, unary, MAGNITUDES)
    texts = [f"{tree} - {integer(state, 5, 99) / 1000}*x_{i + 1}**3" for i, tree in enumerate(trees)]
    for i in range(1, size):
        frequency = integer(state, 50, 200) / 100
        texts[i - 1] += f" + {frequency}*x_{i + 1}"
        texts[i] += f" - {frequency}*x_{i}"
    return [Formula.parse(text) for text in texts]


def draw_system(
    state: np.ndarray, size: int, length: int, unary: np.ndarray
) -> tuple[np.ndarray, np.ndarray, tuple[Formula, ...], float]:
    """A solution (size, length), its derivatives, the equations' right sides, and the time between two points.

    A system is kept if it is still moving late in its span, and if a finer step confirms its solution. That
    leaves out poles, stiffness and fast chaos, which no other solver would reproduce.
    """
    while True:
        system = _draw_equations(state, size, unary)
        start = normals(state, size).astype(np.float32).astype(np.float64)
        coarse_step = integer(state, 50, 125) / 1000
        coarse = solve(system, start, coarse_step, COARSE_STEPS, 1)
        late = coarse[:, COARSE_STEPS // 2 :]
        if not (np.ptp(late, axis=1) > MIN_LATE_MOTION * np.ptp(coarse, axis=1)).all():
            continue
        path = solve(system, start, coarse_step, COARSE_STEPS, REFINEMENT)
        if not np.abs(path - coarse).max() < TOLERANCE:
            continue
        time_step = coarse_step * (COARSE_STEPS - 1) / (length - 1)
        if length != COARSE_STEPS:
            path = solve(system, start, time_step, length, math.ceil(REFINEMENT * time_step / coarse_step))
        x = path.astype(np.float32).astype(np.float64)  # what a dataset stores
        y = np.array([f(x.T) for f in system])
        if np.abs(y).max() <= MAX_MAGNITUDE:
            return x, y, tuple(system), time_step
