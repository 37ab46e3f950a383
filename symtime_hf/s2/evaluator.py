"""The one evaluator of formulas: a compiled stack machine whose registers are blocks of time steps.

A formula is two arrays in postfix order: each node's code, and its value (a constant, or an input's row).
The arithmetic is plain IEEE, in the order written, so a formula's text reproduces its series bit for bit.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from symtime_hf.s2 import operators as op

BLOCK = 256  # Registers of this many steps stay in the first-level cache, however long the series is.
PROBE = 16  # Most formulas that leave their domain do so within a few steps, so the first block is short.


def kernel(function: Callable[..., Any]) -> Any:
    """`function` compiled. With a read-only install and no home folder, each process compiles it for itself."""
    try:
        return numba.njit(function, cache=True, error_model="numpy")
    except RuntimeError:  # numba found no folder for its cache; a shared one would let others plant code there
        return numba.njit(function, error_model="numpy")


def _apply_registered(code: int, values: np.ndarray) -> None:
    function = op.OPERATORS[code].function
    assert function is not None
    with np.errstate(all="ignore"):
        values[:] = function(values)


@kernel
def _call_python(code: int, values: np.ndarray) -> None:
    with numba.objmode():
        _apply_registered(code, values)


@kernel
def _apply_unary(code: int, v: np.ndarray) -> None:
    # One loop for each operator, rather than a branch inside one loop, lets the compiler vectorise them.
    steps = range(len(v))
    if code == op.NEG:
        for t in steps:
            v[t] = -v[t]
    elif code == op.INV:
        for t in steps:
            v[t] = 1.0 / v[t]
    elif code == op.ABS:
        for t in steps:
            v[t] = abs(v[t])
    elif code == op.POW2:
        for t in steps:
            v[t] = v[t] * v[t]
    elif code == op.POW3:
        for t in steps:
            v[t] = v[t] * v[t] * v[t]
    elif code == op.SQRT:
        for t in steps:
            v[t] = np.sqrt(v[t])
    elif code == op.SIN:
        for t in steps:
            v[t] = np.sin(v[t])
    elif code == op.COS:
        for t in steps:
            v[t] = np.cos(v[t])
    elif code == op.TAN:
        for t in steps:
            v[t] = np.tan(v[t])
    elif code == op.ARCTAN:
        for t in steps:
            v[t] = np.arctan(v[t])
    elif code == op.LOG:
        for t in steps:
            v[t] = np.log(v[t])
    elif code == op.EXP:
        for t in steps:
            v[t] = np.exp(v[t])
    else:
        _call_python(code, v)


@kernel
def _exceeds(values: np.ndarray, limit: float) -> bool:
    inside = 0
    for t in range(len(values)):
        inside += abs(values[t]) <= limit  # NaN is not inside
    return inside < len(values)


@kernel
def evaluate(
    codes: np.ndarray, values: np.ndarray, x: np.ndarray, out: np.ndarray, stack: np.ndarray, limit: float
) -> bool:
    """Write the formula's value on `x` (inputs, time) to `out` (time,), using `stack` (depth, BLOCK).

    With a finite `limit`, give up and return False as soon as the result, or a unary operator's argument, is
    NaN or larger than that. With an infinite one, steps outside the domain come out as NaN or infinity.
    """
    checked = limit < np.inf
    start, stop = 0, min(PROBE, len(out))
    while start < stop:
        width, top = stop - start, -1
        for node in range(len(codes)):
            code = codes[node]
            if code == op.CONSTANT:
                top += 1
                constant = values[node]
                for t in range(width):
                    stack[top, t] = constant
            elif code == op.VARIABLE:
                top += 1
                row = int(values[node])
                for t in range(width):
                    stack[top, t] = x[row, start + t]
            elif code <= op.POW:
                top -= 1
                if code == op.ADD:
                    for t in range(width):
                        stack[top, t] += stack[top + 1, t]
                elif code == op.SUB:
                    for t in range(width):
                        stack[top, t] -= stack[top + 1, t]
                elif code == op.MUL:
                    for t in range(width):
                        stack[top, t] *= stack[top + 1, t]
                elif code == op.DIV:
                    for t in range(width):
                        stack[top, t] /= stack[top + 1, t]
                else:
                    for t in range(width):
                        stack[top, t] **= stack[top + 1, t]
            elif checked and _exceeds(stack[top, :width], limit):
                return False
            else:
                _apply_unary(code, stack[top, :width])
        if checked and _exceeds(stack[0, :width], limit):
            return False
        for t in range(width):
            out[start + t] = stack[0, t]
        start, stop = stop, min(stop + BLOCK, len(out))
    return True
