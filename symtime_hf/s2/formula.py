"""A formula over the inputs x_1, x_2, ...: callable on series, and convertible to and from other forms."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from symtime_hf.s2 import notation
from symtime_hf.s2.evaluator import BLOCK, evaluate
from symtime_hf.s2.operators import VARIABLE


class Formula:
    """An immutable expression. Get one from a pair, `Formula.parse` or `Formula.from_sympy`."""

    __slots__ = ("_codes", "_values")

    def __init__(self, codes: np.ndarray, values: np.ndarray) -> None:
        self._codes, self._values = codes, values

    @property
    def num_inputs(self) -> int:
        """The number of the highest input that the formula reads."""
        return int(self._values[self._codes == VARIABLE].max(initial=-1)) + 1

    def __call__(self, x: ArrayLike) -> np.ndarray:
        """The value (time,) on inputs (time, inputs) or (time,). Steps outside the domain are NaN or infinite."""
        x = np.asarray(x, dtype=np.float64)
        if x.ndim not in (1, 2):
            raise ValueError(f"the inputs have shape {x.shape}: give (time,) or (time, inputs)")
        rows = np.require(np.atleast_2d(x.T), requirements="CW")
        if len(rows) < self.num_inputs:
            raise ValueError(f"the formula reads x_{self.num_inputs}, but the inputs have {len(rows)} column(s)")
        out = np.empty(len(x))
        evaluate(self._codes, self._values, rows, out, np.empty((len(self._codes), BLOCK)), np.inf)
        return out

    def _nodes(self) -> notation.Nodes:
        return zip(self._codes.tolist(), self._values.tolist(), strict=True)

    def __str__(self) -> str:
        return notation.to_infix(self._nodes())

    def to_paper(self) -> str:
        """The paper's text form, such as `((0.537 mul x_1) sub 7.17)`."""
        return notation.to_paper(self._nodes())

    def to_sympy(self) -> Any:
        """A sympy expression over the symbols x_1, x_2, ..."""
        return notation.to_sympy(self._nodes())
