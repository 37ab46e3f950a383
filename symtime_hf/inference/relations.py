"""How far each channel strays from what the other channels say that it should be doing."""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import uniform_filter1d

from symtime_hf.inference.novelty import bridged

LONGEST_SWING = 201  # steps; slower drifts are left out, as any two of them look related
SPAN = 25
ROWS_A_CHANNEL = 20  # of the reference; with fewer, no relation can be told from chance
MOST_UNEXPLAINED = 0.3  # of a channel's swings, for it to count as following the others


def fit_relations(reference: np.ndarray) -> tuple[Callable[[np.ndarray], np.ndarray], np.ndarray]:
    """The size of what a ridge regression on the other channels leaves of each one's swings; 0 if it follows none.

    Returns that as a function of (time, channels), and the reference's own, each half's under the other half's fit.
    """
    rows, channels = reference.shape
    if channels == 1 or rows < ROWS_A_CHANNEL * max(channels, 5):
        return np.zeros_like, np.zeros_like(reference)
    width = min(LONGEST_SWING, rows // 8 * 2 + 1)

    def swings(x: np.ndarray) -> np.ndarray:
        whole = np.column_stack([bridged(channel) for channel in x.T])
        return whole - uniform_filter1d(whole, width, axis=0)

    halves = np.array_split(normal := swings(reference), 2)
    usual = [own @ _to_residuals(other) for own, other in zip(halves, halves[::-1], strict=True)]
    holds = [(miss**2).sum(0) < MOST_UNEXPLAINED * (own**2).sum(0) for miss, own in zip(usual, halves, strict=True)]
    follows, weights = np.all(holds, 0), _to_residuals(normal)

    def size(misses: np.ndarray, x: np.ndarray) -> np.ndarray:
        # A straight line across a gap breaks the relation, there and in the moving average around it.
        gaps = np.isnan(x).astype(float)
        known = (gaps + uniform_filter1d(gaps, width, axis=0)) @ np.abs(weights) <= 0.2
        return np.sqrt(uniform_filter1d((misses * known * follows) ** 2, SPAN, axis=0).clip(0))

    return lambda values: size(swings(values) @ weights, values), size(np.vstack(usual), reference)


def _to_residuals(swings: np.ndarray) -> np.ndarray:
    """The matrix that takes rows of swings to each channel's residual."""
    swings = swings / np.maximum(np.abs(swings).max(1, keepdims=True) / 4, 1)  # outliers must not set the fit
    gram = swings.T @ swings / len(swings)
    precision = np.linalg.inv(gram + np.diag(0.01 * gram.diagonal() + 1e-4))
    return precision / precision.diagonal()
