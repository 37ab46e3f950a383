"""Formulas, given as postfix nodes, written out in ordinary notation, in the paper's form, and for sympy."""

import operator
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

from symtime_hf.s2.operators import (
    ADD,
    BINARY_WORDS,
    CONSTANT,
    DIV,
    MUL,
    NEG,
    OPERATORS,
    POW,
    POW2,
    POW3,
    SUB,
    VARIABLE,
)

Nodes = Iterable[tuple[int, float]]

# How tightly each piece of text holds together.
SUM, PRODUCT, SIGN, POWER, ATOM = range(5)
RANKS = {ADD: SUM, SUB: SUM, MUL: PRODUCT, DIV: PRODUCT, NEG: SIGN, POW: POWER}
_SYMBOLS = {ADD: " + ", SUB: " - ", MUL: "*", DIV: "/", POW: "**"}
_EXPONENTS = {POW2: "**2", POW3: "**3"}
_WORDS = {code: word for word, code in BINARY_WORDS.items()}


@lru_cache(maxsize=8192)  # room for every constant that the sampler draws
def _constant(value: float) -> tuple[str, int]:
    return repr(value + 0.0).removesuffix(".0"), SIGN if value < 0 else ATOM


@lru_cache
def _variable(row: float) -> tuple[str, int]:
    return f"x_{int(row) + 1}", ATOM


def to_infix(nodes: Nodes) -> str:
    """Ordinary notation. It keeps every bracket that fixes the order of operations, as rounding depends on it."""
    stack = []
    text, rank = "", ATOM  # the top of the stack
    for code, value in nodes:
        if code <= VARIABLE:
            stack.append((text, rank))
            text, rank = _variable(value) if code == VARIABLE else _constant(value)
        elif code <= POW:
            left, left_rank = stack.pop()
            own_rank = RANKS[code]
            if left_rank < own_rank or left_rank == POWER == own_rank:
                left = f"({left})"
            if rank <= own_rank or text[0] == "-":
                text = f"({text})"
            text, rank = f"{left}{_SYMBOLS[code]}{text}", own_rank
        elif code in _EXPONENTS:
            text, rank = (text if rank == ATOM else f"({text})") + _EXPONENTS[code], POWER
        elif code == NEG:
            text, rank = f"-{text}" if rank > SIGN else f"-({text})", SIGN
        else:
            text, rank = f"{OPERATORS[code].name}({text})", ATOM
    return text


def _fold(nodes: Nodes, leaf: Callable[[int, float], Any], branch: Callable[..., Any]) -> Any:
    stack = []
    for code, value in nodes:
        if code <= VARIABLE:
            stack.append(leaf(code, value))
        else:
            arity = 2 if code <= POW else 1
            stack[-arity:] = [branch(code, *stack[-arity:])]
    return stack[0]


def to_paper(nodes: Nodes) -> str:
    """The form of the paper's appendix B.1: operators as words, and brackets around every operation."""

    def leaf(code: int, value: float) -> str:
        return (_constant if code == CONSTANT else _variable)(value)[0]

    def branch(code: int, left: str, right: str = "") -> str:
        if code <= POW:
            left = f"({left})" if code == POW else left  # A sign or a square there would bind otherwise.
            return f"({left} {_WORDS[code]} {right})"
        if code in _EXPONENTS:
            return f"({left}){_EXPONENTS[code]}"
        return f"-({left})" if code == NEG else f"{OPERATORS[code].name}({left})"

    return _fold(nodes, leaf, branch)


def to_sympy(nodes: Nodes) -> Any:
    """A sympy expression over the symbols x_1, x_2, ..."""
    import sympy

    arithmetic: dict[int, Callable[..., Any]] = {
        ADD: operator.add,
        SUB: operator.sub,
        MUL: operator.mul,
        DIV: lambda u, v: u * v**-1,
        POW: operator.pow,
        NEG: operator.neg,
    }
    renamed = {
        "inv": lambda u: u**-1,
        "abs": lambda u: sympy.Abs(u, evaluate=False),  # Evaluating splits u into real and imaginary parts.
        "pow2": lambda u: u**2,
        "pow3": lambda u: u**3,
        "arctan": sympy.atan,
    }

    def leaf(code: int, value: float) -> Any:
        if code == VARIABLE:
            return sympy.Symbol(_variable(value)[0])
        return sympy.Integer(value) if value.is_integer() and abs(value) <= 100 else sympy.Float(value)

    def branch(code: int, *operands: Any) -> Any:
        # Numbers stay within float64, or sympy would set about writing down 9**9**9**9.
        result = apply(code, *operands)
        return leaf(CONSTANT, float(result)) if result.is_Float or result.is_Integer else result

    def apply(code: int, *operands: Any) -> Any:
        if code in arithmetic:
            return arithmetic[code](*operands)
        unary = OPERATORS[code]
        if unary.function:
            return (unary.sympy or sympy.Function(unary.name))(*operands)
        return (renamed.get(unary.name) or getattr(sympy, unary.name))(*operands)

    return _fold(nodes, leaf, branch)
