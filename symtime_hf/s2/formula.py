"""A formula over the inputs x_1, x_2, ...: callable on series, and convertible to and from other forms."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from symtime_hf.s2 import notation, parser
from symtime_hf.s2.evaluator import BLOCK, evaluate
from symtime_hf.s2.operators import VARIABLE


class Formula:
    """An immutable expression. Get one from a pair, `Formula.parse` or `Formula.from_sympy`.

    Two formulas are equal when their text is. `codes` and `values` are the nodes as the evaluator takes them.
    """

    __slots__ = ("codes", "values")

    def __init__(self, codes: np.ndarray, values: np.ndarray) -> None:
        self.codes, self.values = codes, values

    @classmethod
    def parse(cls, text: str) -> "Formula":
        """Read ordinary notation or the paper's form. A mistake raises `FormulaError`, which names its place."""
        codes, values = zip(*parser.parse(text), strict=True)
        return cls(np.array(codes, np.int64), np.array(values, np.float64))

    @classmethod
    def from_sympy(cls, expression: Any) -> "Formula":
        """Convert a sympy expression over the symbols x_1, x_2, ..., keeping 15 digits of each constant."""
        return cls.parse(str(expression))

    @property
    def num_inputs(self) -> int:
        """The number of the highest input that the formula reads."""
        return int(self.values[self.codes == VARIABLE].max(initial=-1)) + 1

    def __call__(self, x: ArrayLike) -> np.ndarray:
        """The value (time,) on inputs (time, inputs) or (time,). Steps outside the domain are NaN or infinite."""
        x = np.asarray(x, dtype=np.float64)
        if x.ndim not in (1, 2):
            raise ValueError(f"the inputs have shape {x.shape}: give (time,) or (time, inputs)")
        rows = np.require(np.atleast_2d(x.T), requirements=["C", "W"])
        if len(rows) < self.num_inputs:
            raise ValueError(f"the formula reads x_{self.num_inputs}, but the inputs have {len(rows)} column(s)")
        out = np.empty(len(x))
        evaluate(self.codes, self.values, rows, out, np.empty((len(self.codes), BLOCK)), np.inf)
        return out

    def _nodes(self) -> notation.Nodes:
        return zip(self.codes.tolist(), self.values.tolist(), strict=True)

    def __str__(self) -> str:
        return notation.to_infix(self._nodes())

    def __repr__(self) -> str:
        return f"Formula.parse({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Formula) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return Formula.parse, (str(self),)  # A registered operator may have another code in another process.

    def to_paper(self) -> str:
        """The paper's text form, such as `((0.537 mul x_1) sub 7.17)`."""
        return notation.to_paper(self._nodes())

    def to_sympy(self) -> Any:
        """A sympy expression over the symbols x_1, x_2, ..."""
        return notation.to_sympy(self._nodes())

    def to_latex(self) -> str:
        """LaTeX for math mode, as sympy sets it."""
        import sympy

        return sympy.latex(self.to_sympy())
