"""The nodes that formulas are made of, and the registry of unary operators."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

# A node's code. Codes from INV on index `OPERATORS`, where users' operators follow the paper's eleven.
CONSTANT, VARIABLE, ADD, SUB, MUL, DIV, POW, NEG = range(8)
INV, ABS, POW2, POW3, SQRT, SIN, COS, TAN, ARCTAN, LOG, EXP = range(8, 19)
PAPER_OPERATORS = ("inv", "abs", "pow2", "pow3", "sqrt", "sin", "cos", "tan", "arctan", "log", "exp")

# Words that the parser reads as something other than a unary operator's own name.
BINARY_WORDS = {"add": ADD, "sub": SUB, "mul": MUL, "div": DIV, "pow": POW}
NAMED_CONSTANTS = {"pi": np.pi, "E": np.e}
ALIASES = {"atan": "arctan", "ln": "log", "Abs": "abs"}
VARIABLE_NAME = re.compile(r"x(?:_?\{?([0-9]+)\}?)?")


@dataclass(frozen=True)
class Operator:
    """A unary operator. The paper's are compiled into the evaluator and so need only a name."""

    name: str
    function: Callable[[np.ndarray], np.ndarray] | None = None
    sympy: Callable[[Any], Any] | None = None


OPERATORS = {code: Operator(name) for code, name in enumerate(PAPER_OPERATORS, INV)}
CODES = {operator.name: code for code, operator in OPERATORS.items()}


def register_operator(
    name: str, function: Callable[[np.ndarray], np.ndarray], sympy: Callable[[Any], Any] | None = None
) -> None:
    """Make `name(...)` usable in formulas and in `S2Generator(operators=...)`. The presets do not change.

    Args:
        name: Letters, digits and underscores. Registering a name again replaces its function.
        function: Maps a float64 array to one of the same shape, element by element; NaN outside its domain.
        sympy: The same map on a sympy expression. Without it, `to_sympy` gives an undefined function.
    """
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise ValueError(f"{name!r} cannot name an operator: use a letter, then letters, digits or underscores")
    if name in {*PAPER_OPERATORS, *BINARY_WORDS, *NAMED_CONSTANTS, *ALIASES} or VARIABLE_NAME.fullmatch(name):
        raise ValueError(f"{name!r} already has a meaning in formulas: choose another name")
    if not callable(function):
        raise TypeError(f"the function of operator {name!r} must be callable, not {type(function).__name__}")
    code = CODES.setdefault(name, INV + len(CODES))
    OPERATORS[code] = Operator(name, function, sympy)
