"""Text to postfix nodes. One grammar reads ordinary notation and the paper's form, and runs no code."""

import difflib
import math
import re
from typing import NoReturn

from symtime_hf.s2 import operators as op
from symtime_hf.s2.notation import POWER, RANKS, SUM

MAX_CHARACTERS = 100_000
MAX_NESTING = 100

_TOKEN = re.compile(
    r"(?P<number>([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?)"
    r"|(?P<name>x_\{[0-9]+\}|[A-Za-z][A-Za-z0-9_]*)"
    r"|\*\*|[^\s$]"  # Dollar signs, which the paper sets around its variables, count as spaces.
)
_LEFT_SIDE = re.compile(r"[\s$]*y[0-9_{}]*[\s$]*=")
_SIGNS = {"+": op.ADD, "-": op.SUB, "\N{MINUS SIGN}": op.SUB}
_BINARY = {"*": op.MUL, "\N{MULTIPLICATION SIGN}": op.MUL, "/": op.DIV, "**": op.POW, "^": op.POW}
_BINARY |= _SIGNS | op.BINARY_WORDS
_SMALL_POWERS = {(op.CONSTANT, 2.0): op.POW2, (op.CONSTANT, 3.0): op.POW3}


class FormulaError(ValueError):
    """Text that is no formula. `position` is the index of the character at which that became clear."""

    def __init__(self, message: str, position: int = 0) -> None:
        super().__init__(message)
        self.position = position


def parse(text: str) -> list[tuple[int, float]]:
    """The (code, value) nodes of a formula."""
    if not isinstance(text, str):
        raise TypeError(f"a formula must be text, such as 'sin(x_1)', not {type(text).__name__}")
    if len(text) > MAX_CHARACTERS:
        raise FormulaError(f"the formula has {len(text):,} characters: the limit is {MAX_CHARACTERS:,}", MAX_CHARACTERS)
    parser = _Parser(text)
    parser.expression(SUM, depth=0)
    if parser.token:
        parser.fail("this ')' closes nothing" if parser.token == ")" else "expected an operator such as + or *")
    return parser.nodes


class _Parser:
    """Precedence climbing over one token of look-ahead."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.nodes: list[tuple[int, float]] = []
        left_side = _LEFT_SIDE.match(text)
        self.tokens = _TOKEN.finditer(text, left_side.end() if left_side else 0)
        self.advance()

    def advance(self) -> None:
        match = next(self.tokens, None)
        self.token = match[0] if match else ""
        self.kind = match.lastgroup if match else None
        self.position = match.start() if match else len(self.text)

    def fail(self, problem: str) -> NoReturn:
        excerpt = self.text[self.position : self.position + 20]
        place = f"character {self.position + 1} ({excerpt!r})" if self.token else "its end"
        raise FormulaError(f"cannot read the formula at {place}: {problem}", self.position)

    def expect(self, token: str) -> None:
        if self.token != token:
            self.fail(f"expected {token!r}")
        self.advance()

    def expression(self, lowest_rank: int, depth: int) -> None:
        if depth > MAX_NESTING:
            self.fail(f"it is nested more than {MAX_NESTING} deep")
        self.operand(depth + 1)
        while (code := _BINARY.get(self.token)) and RANKS[code] >= lowest_rank:
            self.advance()
            self.expression(min(RANKS[code] + 1, POWER), depth + 1)  # Only powers group from the right.
            if code == op.POW and self.nodes[-1] in _SMALL_POWERS:
                code = _SMALL_POWERS[self.nodes.pop()]
            self.nodes.append((code, 0.0))

    def operand(self, depth: int) -> None:
        token = op.ALIASES.get(self.token, self.token)
        if token in _SIGNS:
            self.advance()
            self.expression(POWER, depth)
            if _SIGNS[token] == op.SUB and self.nodes[-1][0] == op.CONSTANT:
                self.nodes[-1] = op.CONSTANT, 0.0 - self.nodes[-1][1]
            elif _SIGNS[token] == op.SUB:
                self.nodes.append((op.NEG, 0.0))
        elif token == "(":
            self.advance()
            self.expression(SUM, depth)
            self.expect(")")
        elif token in op.CODES:
            self.advance()
            self.expect("(")
            self.expression(SUM, depth)
            self.expect(")")
            self.nodes.append((op.CODES[token], 0.0))
        else:
            self.nodes.append(self.leaf())
            self.advance()

    def leaf(self) -> tuple[int, float]:
        if self.kind == "number":
            if math.isinf(value := float(self.token)):
                self.fail("the number is too large")
            return op.CONSTANT, value
        if self.token in op.NAMED_CONSTANTS:
            return op.CONSTANT, op.NAMED_CONSTANTS[self.token]
        if variable := op.VARIABLE_NAME.fullmatch(self.token):
            number = float(variable[1] or 1)
            if not 1 <= number <= 999:
                self.fail("inputs are numbered from x_1 to x_999")
            return op.VARIABLE, number - 1
        if self.kind == "name" and self.token not in _BINARY:
            close = difflib.get_close_matches(self.token[:40].lower(), op.CODES, n=1)
            remedy = f"did you mean {close[0]}?" if close else f"use x_1, x_2, ... or one of {', '.join(op.CODES)}"
            self.fail(f"unknown name; {remedy}")
        self.fail("expected a number, an input such as x_1, a function or '('")
