"""How far each channel strays from what the other channels say that it should be doing."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from .novelty import bridged

LONGEST_SWING = 201  # steps; slower drifts are left out, as any two of them look related
SPAN = 25
ROWS_A_CHANNEL = 20  # of the reference; with fewer, no relation can be told from chance
MOST_UNEXPLAINED = 0.3  # of a channel's swings, for it to count as following the others


class Relations:
    """A ridge regression of each channel's swings on the others', fitted on `reference` (time, channels).

    Attributes:
        usual: The reference's own `distances`, each half's under the other half's fit.
    """

    def __init__(self, reference: np.ndarray) -> None:
        rows, channels = reference.shape
        self.width, self.usual = min(LONGEST_SWING, rows // 8 * 2 + 1), np.zeros_like(reference)
        self.weights: np.ndarray | None = None
        if channels == 1 or rows < ROWS_A_CHANNEL * max(channels, 5):
            return
        halves = np.array_split(swings := self._swings(reference), 2)
        misses = [own @ _misses(other) for own, other in zip(halves, halves[::-1], strict=True)]
        # A relation counts only if it holds in both halves.
        follows = [
            (miss**2).sum(0) < MOST_UNEXPLAINED * (own**2).sum(0) for miss, own in zip(misses, halves, strict=True)
        ]
        self.weights = _misses(swings) * np.all(follows, 0)
        self.usual = self._sizes(np.vstack(misses) * np.all(follows, 0), reference)

    def distances(self, values: np.ndarray) -> np.ndarray:
        """(time, channels) the size of what the others leave unexplained; 0 for a channel that follows none."""
        return (
            np.zeros_like(values) if self.weights is None else self._sizes(self._swings(values) @ self.weights, values)
        )

    def _swings(self, values: np.ndarray) -> np.ndarray:
        whole = np.column_stack([bridged(channel) for channel in values.T])
        return whole - uniform_filter1d(whole, self.width, axis=0)

    def _sizes(self, misses: np.ndarray, values: np.ndarray) -> np.ndarray:
        # A straight line across a gap breaks the relation, there and in the moving average around it.
        gaps = np.isnan(values).astype(float)
        doubt = (gaps + uniform_filter1d(gaps, self.width, axis=0)) @ np.abs(self.weights)
        return np.sqrt(uniform_filter1d(np.where(doubt > 0.2, 0, misses) ** 2, SPAN, axis=0).clip(0))


def _misses(swings: np.ndarray) -> np.ndarray:
    """The matrix that takes rows of swings to each channel's residual."""
    swings = swings / np.maximum(np.abs(swings).max(1, keepdims=True) / 4, 1)  # outliers must not set the fit
    gram = swings.T @ swings / len(swings)
    precision = np.linalg.inv(gram + np.diag(0.01 * gram.diagonal() + 1e-4))
    return precision / precision.diagonal()
