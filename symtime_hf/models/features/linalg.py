"""Linear algebra that ONNX lacks."""

import torch
from torch import Tensor


def solve(matrix: Tensor, vector: Tensor) -> Tensor:
    """x (..., n) such that `matrix` (..., n, n), which is positive definite, times x is `vector`."""
    if not torch.compiler.is_exporting():
        return torch.linalg.solve(matrix, vector[..., None])[..., 0]
    system, rows = torch.cat([matrix, vector[..., None]], -1), torch.arange(vector.shape[-1], device=vector.device)
    for i in range(vector.shape[-1]):  # Gauss-Jordan elimination
        pivot = system[..., i : i + 1, :] / system[..., i : i + 1, i : i + 1]
        system = torch.where(rows[:, None] == i, pivot, system - system[..., i : i + 1] * pivot)
    return system[..., -1]


def invert(matrix: Tensor) -> Tensor:
    """The inverse of positive definite matrices (..., n, n).

    MKL's batched LU can fail on large matrices once a program has set the number of threads, and Cholesky's does not.
    """
    if torch.compiler.is_exporting():
        return torch.linalg.inv_ex(matrix).inverse
    return torch.cholesky_inverse(torch.linalg.cholesky_ex(matrix).L)
