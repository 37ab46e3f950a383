"""Random formulas (the paper's section 3.1.1), kept only if they behave on the given inputs (section 3.1.2)."""

import itertools

import numpy as np

from symtime_hf.s2 import operators as op
from symtime_hf.s2.draws import integer, shuffled, uniform
from symtime_hf.s2.evaluator import BLOCK, evaluate, kernel
from symtime_hf.s2.formula import Formula

MAX_INPUTS = 6
MAX_OUTPUTS = 12
MAX_SPARE_LEAVES = 2  # A formula over m variables has m - 1 to m + 1 binary operators.
MAX_UNARY = 3
MAX_MAGNITUDE = 1e4
MIN_RELATIVE_RANGE = 1e-4  # Below this an output is a constant, or a staircase once it is stored as float32.

# A tree keeps its operators through this many draws of its constants. Drawing a new tree after every
# rejection would all but remove sqrt, log and exp, which most constants take out of their domain.
CONSTANT_DRAWS = 64

# The sizes of constants. Dividing whole numbers gives the very floats that their short decimals are read as.
PAPER_MAGNITUDES = (np.arange(1, 1000) / [[1000], [100], [10]]).ravel()  # 0.001 to 99.9, as in appendix B.1
WORLD_MAGNITUDES = np.arange(10, 201) / 100  # Larger ones turn the sine of a smooth input into noise.

_MAX_LEAVES = MAX_INPUTS + MAX_SPARE_LEAVES
MAX_NODES = 5 * (_MAX_LEAVES + MAX_UNARY) + _MAX_LEAVES - 1  # An affine map adds four nodes to its operand.
MAX_DEPTH = _MAX_LEAVES + MAX_UNARY + 1


@kernel
def _binary_tree(state: np.ndarray, num_inputs: int) -> tuple[np.ndarray, np.ndarray]:
    """A tree of + - * over variables and constants, in postfix order: codes, and the variables' rows."""
    variables = shuffled(state, num_inputs)[: integer(state, 1, num_inputs)]
    leaves = shuffled(state, len(variables) + integer(state, 0, MAX_SPARE_LEAVES))
    size = 2 * len(leaves) - 1
    codes, rows = np.empty(size, np.int64), np.zeros(size, np.int64)
    placed = 0
    for node in range(size):
        subtrees = 2 * placed - node
        if subtrees < 2 or uniform(state) * (size - node) < len(leaves) - placed:
            leaf = leaves[placed]
            placed += 1
            # A spare leaf is a constant or a variable over again. Constants never meet, as they would fold.
            after_constant = node > 0 and codes[node - 1] == op.CONSTANT
            if leaf >= len(variables) and not after_constant and uniform(state) < 0.5:
                codes[node] = op.CONSTANT
            else:
                codes[node] = op.VARIABLE
                rows[node] = variables[leaf if leaf < len(variables) else integer(state, 0, len(variables) - 1)]
        else:
            codes[node] = integer(state, op.ADD, op.MUL)
    return codes, rows


@kernel
def _make_affine(codes: np.ndarray, values: np.ndarray, start: int, stop: int) -> int:
    """Turn the last subtree u, at `start:stop`, into a*u + b, and return where that ends."""
    for node in range(stop, start, -1):
        codes[node], values[node] = codes[node - 1], values[node - 1]
    codes[start] = op.CONSTANT
    codes[stop + 1], codes[stop + 2], codes[stop + 3] = op.MUL, op.CONSTANT, op.ADD
    return stop + 4


@kernel
def _draw_tree(state: np.ndarray, num_inputs: int, unary: np.ndarray, codes: np.ndarray, values: np.ndarray) -> int:
    """Write a formula whose constants are still to be drawn to `codes` and `values`, and return its size."""
    tree, rows = _binary_tree(state, num_inputs)
    wraps = np.zeros(len(tree), np.int64)  # how many unary operators stand above each node
    remaining = integer(state, 0, MAX_UNARY) if len(unary) else 0
    while remaining:
        node = integer(state, 0, len(tree) - 1)
        if tree[node] != op.CONSTANT:
            wraps[node] += 1
            remaining -= 1

    starts = np.empty(len(tree), np.int64)  # where each unfinished subtree begins
    top, size = -1, 0
    for node in range(len(tree)):
        if tree[node] <= op.VARIABLE:
            top += 1
            starts[top] = size
        else:
            top -= 1
        codes[size], values[size] = tree[node], rows[node]
        size += 1
        if tree[node] == op.VARIABLE:
            size = _make_affine(codes, values, starts[top], size)
        for _ in range(wraps[node]):
            codes[size] = unary[integer(state, 0, len(unary) - 1)]
            size = _make_affine(codes, values, starts[top], size + 1)
    return size


@kernel
def _draw_constants(state: np.ndarray, codes: np.ndarray, values: np.ndarray, magnitudes: np.ndarray) -> None:
    """Draw every constant: a sign, and one of `magnitudes`."""
    for node in range(len(codes) - 1):
        if codes[node] == op.CONSTANT:
            magnitude = magnitudes[integer(state, 0, len(magnitudes) - 1)]
            negative = uniform(state) < 0.5
            if op.ADD <= codes[node + 1] <= op.SUB:  # "u - 2" reads better than "u + (-2)"
                values[node], codes[node + 1] = magnitude, op.SUB if negative else op.ADD
            else:
                values[node] = -magnitude if negative else magnitude


@kernel
def _varies(series: np.ndarray) -> bool:
    margin = MIN_RELATIVE_RANGE * abs(series[0])
    for value in series:  # noqa: SIM110 (numba compiles no generator expressions)
        if abs(value - series[0]) > margin:
            return True
    return False


@kernel
def _draw_programs(
    state: np.ndarray, x: np.ndarray, count: int, unary: np.ndarray, magnitudes: np.ndarray, identity_share: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The outputs, the formulas' codes and values end to end, and their bounds (count + 1,)."""
    y, stack = np.empty((count, x.shape[1])), np.empty((MAX_DEPTH, BLOCK))
    all_codes, all_values = np.zeros(count * MAX_NODES, np.int64), np.zeros(count * MAX_NODES)
    bounds = np.zeros(count + 1, np.int64)
    for row in range(count):
        codes, values = all_codes[bounds[row] :], all_values[bounds[row] :]
        size, accepted = 1, uniform(state) < identity_share
        if accepted:
            codes[0], values[0] = op.VARIABLE, integer(state, 0, len(x) - 1)
            evaluate(codes[:1], values, x, y[row], stack, np.inf)
        while not accepted:
            size = _draw_tree(state, len(x), unary, codes, values)
            for _ in range(CONSTANT_DRAWS):
                _draw_constants(state, codes[:size], values, magnitudes)
                accepted = evaluate(codes[:size], values, x, y[row], stack, MAX_MAGNITUDE)
                accepted = accepted and _varies(y[row])
                if accepted:
                    break
        bounds[row + 1] = bounds[row] + size
    return y, all_codes, all_values, bounds


def draw_outputs(
    state: np.ndarray, x: np.ndarray, count: int, unary: np.ndarray, magnitudes: np.ndarray, identity_share: float = 0.0
) -> tuple[np.ndarray, tuple[Formula, ...]]:
    """Draw `count` formulas over `x` (inputs, time), and return their outputs (count, time) and them.

    Args:
        state: The random state, which is advanced.
        x: Inputs, none of them constant.
        unary: The codes of the unary operators to draw from.
        magnitudes: The sizes that constants are drawn from.
        identity_share: The chance that a formula is a bare input.
    """
    y, codes, values, bounds = _draw_programs(state, x, count, unary, magnitudes, identity_share)
    return y, tuple([Formula(codes[a:b], values[a:b]) for a, b in itertools.pairwise(bounds.tolist())])
