"""Operators that ONNX lacks, written in those that it has."""

# onnxscript compiles a script, and makes tensors of its numbers and lists.
# mypy: disable-error-code="arg-type, call-overload, operator, type-var"

from typing import Any

import onnxscript
import torch
from onnxscript import DOUBLE
from onnxscript import opset18 as op


@onnxscript.script(default_opset=op)
def _sweep(matrix: DOUBLE) -> DOUBLE:
    """The inverse of positive definite (batch, n, n), by Gauss-Jordan elimination in a loop."""
    size = op.Squeeze(op.Shape(matrix, start=-1))
    places = op.Range(0, size, 1)
    for step in range(size):
        here, index = op.Equal(places, step), op.Unsqueeze(step, [0])
        row, column = op.Gather(matrix, index, axis=1), op.Gather(matrix, index, axis=2)
        scaled = op.Where(here, op.CastLike(1.0, row), row) / op.Gather(row, index, axis=2)
        rest = op.Where(here, op.CastLike(0.0, row), matrix) - column * scaled
        matrix = op.Where(op.Unsqueeze(here, [1]), scaled, rest)
    return matrix


def _inverse(matrix: Any, check_errors: bool = False) -> tuple[Any, Any]:
    return _sweep(matrix), op.Constant(value_int=0)


TRANSLATIONS: dict[Any, Any] = {torch.ops.aten.linalg_inv_ex.default: _inverse}
