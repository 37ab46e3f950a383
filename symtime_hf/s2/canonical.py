"""Any formula, rewritten in the form that the sampler draws: a*u + b around each input and each operator."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symtime_hf.s2 import operators as op
from symtime_hf.s2.formula import Formula

_POWERS = {-1: op.INV, 0.5: op.SQRT, 2: op.POW2, 3: op.POW3}
_PERIODS = {op.SIN: math.tau, op.COS: math.tau, op.TAN: math.pi}


class _Term(NamedTuple):
    """a * code(operands) + b. The operand of a variable is its row, and a constant is b alone."""

    code: int
    operands: tuple = ()
    a: float = 1.0
    b: float = 0.0

    def affine(self, a: float, b: float = 0.0) -> "_Term":
        if self.code == op.CONSTANT or a == 0:
            return _constant(a * self.b + b)
        if self.code == op.ADD:
            return _Term(op.ADD, (self.operands[0].affine(a, b), self.operands[1].affine(a)))
        if self.code == op.MUL:
            return _Term(op.MUL, (self.operands[0].affine(a), self.operands[1]), b=a * self.b + b)
        return self._replace(a=a * self.a, b=a * self.b + b)

    def nodes(self) -> list[tuple[int, float]]:
        if self.code == op.CONSTANT:
            return [(op.CONSTANT, self.b)]
        inner = [(op.VARIABLE, self.operands[0])]
        if self.code != op.VARIABLE:
            inner = [*(node for operand in self.operands for node in operand.nodes()), (self.code, 0)]
        shift = [(op.CONSTANT, abs(self.b)), (op.SUB if self.b < 0 else op.ADD, 0)]
        if self.code in (op.ADD, op.MUL):
            return inner + shift * (self.b != 0)
        return [(op.CONSTANT, self.a), *inner, (op.MUL, 0), *shift]


def canonical(formula: Formula, inputs: Sequence[tuple[float, float]], output: tuple[float, float]) -> Formula:
    """The same function in the sampler's form, and in new units.

    Args:
        inputs: For each input, the (unit, origin) with which old = unit * new + origin.
        output: The same for the output.
    """
    stack: list[_Term] = []
    for code, value in zip(formula.codes.tolist(), formula.values.tolist(), strict=True):
        if code == op.CONSTANT:
            stack.append(_constant(value))
        elif code == op.VARIABLE:
            stack.append(_Term(code, (value,), *inputs[int(value)]))
        elif code <= op.POW:
            stack[-2:] = [_binary(code, *stack[-2:])]
        else:
            stack[-1] = _unary(code, stack[-1])
    return _formula(stack[0].affine(1 / output[0], -output[1] / output[0]).nodes())


def _formula(nodes: list[tuple[int, float]]) -> Formula:
    codes, values = zip(*nodes, strict=True)
    return Formula(np.array(codes, np.int64), np.array(values, np.float64))


def _constant(value: float) -> _Term:
    return _Term(op.CONSTANT, b=value)


def _worked_out(code: int, *operands: _Term) -> _Term:
    return _constant(_formula([*((op.CONSTANT, term.b) for term in operands), (code, 0)])([0.0]).item())


def _unary(code: int, term: _Term) -> _Term:
    if term.code == op.CONSTANT:
        return _worked_out(code, term)
    if code in _PERIODS and math.isfinite(term.b):
        term = term._replace(b=math.remainder(term.b, _PERIODS[code]))
    return term.affine(-1) if code == op.NEG else _Term(code, (term,))


def _binary(code: int, left: _Term, right: _Term) -> _Term:
    if left.code == right.code == op.CONSTANT:
        return _worked_out(code, left, right)
    if code == op.SUB:
        return _binary(op.ADD, left, right.affine(-1))
    if code == op.DIV:
        return _binary(op.MUL, left, _unary(op.INV, right))
    if code == op.POW:
        return _power(left, right)
    if left.code == op.CONSTANT:
        left, right = right, left
    if right.code == op.CONSTANT:
        return left.affine(1, right.b) if code == op.ADD else left.affine(right.b)
    if code == op.ADD and left.code == op.VARIABLE and left[:2] == right[:2]:
        return left._replace(a=left.a + right.a, b=left.b + right.b)
    return _Term(code, (left, right))


def _power(base: _Term, exponent: _Term) -> _Term:
    if exponent.code == op.CONSTANT:
        if exponent.b in (0, 1):
            return base if exponent.b else _constant(1)
        if exponent.b in _POWERS:
            return _unary(_POWERS[exponent.b], base)
        if exponent.b < 0:
            return _unary(op.INV, _power(base, exponent.affine(-1)))
        if exponent.b == 4:
            return _unary(op.POW2, _unary(op.POW2, base))
        if exponent.b.is_integer():  # the base may be negative, where it has no logarithm
            even = _unary(op.EXP, _unary(op.LOG, _unary(op.ABS, base)).affine(exponent.b // 2 * 2))
            return _binary(op.MUL, even, base) if exponent.b % 2 else even
    return _unary(op.EXP, _binary(op.MUL, exponent, _unary(op.LOG, base)))
