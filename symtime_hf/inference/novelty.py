"""How far each stretch of a channel lies from the stretches of a reference."""

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import uniform_filter1d

from symtime_hf.models.features.scaling import interpolate_gaps

MOST_WINDOWS = 2048  # kept of the reference, so that time grows in proportion to length
MAIN_AXES = 4
DRIFT, SHORTEST_DRIFT = 4, 400  # how many times distances may grow over a reference's length, or these steps
_BLOCK = 256


class ReferenceWindows:
    """The sliding windows of one channel of a reference, in its own units.

    A reference that is not `trusted` holds the anomalies too, so one look-alike is not enough to be normal.
    """

    def __init__(self, reference: np.ndarray, width: int, trusted: bool) -> None:
        # Where the reference itself wanders or trends, a new level is no news, and only shapes are compared.
        reference = bridged(reference)
        self.wanders = trusted and _wanders(reference)
        windows = sliding_window_view(reference, width)
        # A random choice: a fixed stride could share a factor with the period, and miss whole phases.
        self.starts = np.sort(np.random.default_rng(0).permutation(len(windows))[:MOST_WINDOWS])
        self.windows, self.width, self.trusted = self._levelled(windows[self.starts]), width, trusted
        # New data lies some way in time from all of a reference, so its own windows are held as far apart.
        self.apart = max(width, len(reference) // 4 * trusted)
        self.centre = self.windows.mean(0)
        centred = self.windows - self.centre
        self.minor_axes = np.linalg.eigh(centred.T @ centred)[1][:, : max(1, width - MAIN_AXES)]
        self.roughness = np.quantile(_roughness(self.windows), 0.1)

    def _levelled(self, windows: np.ndarray) -> np.ndarray:
        return windows - windows.mean(1, keepdims=True) if self.wanders else windows

    def distances(self, values: np.ndarray, own: bool) -> np.ndarray:
        """(time, 3): from the nearest window, from the windows' main axes, and below their usual roughness.

        With `own`, the values are the reference itself, and no window may be matched with one close to it in time.
        """
        windows = sliding_window_view(values := bridged(values), self.width)
        if not (values.any() or self.windows.any()):  # an idle channel
            return np.zeros((len(values), 3))
        known = torch.from_numpy(np.vstack([-2 * self.windows.T, (self.windows**2).sum(1)])).float()
        result = np.zeros((len(windows), 3))
        for first in range(0, len(windows), _BLOCK):
            block = self._levelled(windows[first : first + _BLOCK])
            squares = (torch.from_numpy(np.column_stack([block, np.ones(len(block))])).float() @ known).numpy()
            if own:
                low, high = np.searchsorted(self.starts, [first - self.apart, first + _BLOCK + self.apart])
                apart = np.abs(np.arange(first, first + len(block))[:, None] - self.starts[low:high])
                squares[:, low:high][apart < self.apart] = np.inf
            if self.trusted:
                nearest = squares.argmin(1)
            else:  # the second nearest among eight parts of the series
                size = max(1, len(self.starts) // 8)
                parts = squares[:, : len(self.starts) // size * size].reshape(len(block), -1, size)
                each = parts.argmin(2) + size * np.arange(parts.shape[1])
                second = np.take_along_axis(squares, each, 1).argsort(1)[:, :2][:, -1:]
                nearest = np.take_along_axis(each, second, 1)[:, 0]
            result[first : first + _BLOCK] = np.column_stack(
                [
                    ((block - self.windows[nearest]) ** 2).mean(1),
                    (((block - self.centre) @ self.minor_axes) ** 2).mean(1),
                    np.log((self.roughness + 1e-3) / (_roughness(block) + 1e-3)).clip(0) ** 2 / 25,
                ]
            )
        # A step gets the mean of the windows that hold it.
        padded = np.pad(np.sqrt(result), ((self.width // 2, (self.width - 1) // 2), (0, 0)), "edge")
        return uniform_filter1d(padded, self.width, axis=0, mode="nearest").clip(0)


def without_drift(distances: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """`distances` (time, ...), less any slow growth past the `usual` ones, as when seasons grow with sales."""
    span = max(len(usual), SHORTEST_DRIFT)
    level = uniform_filter1d(distances, span // 4, axis=0) / np.maximum(np.median(usual, 0), 0.03)
    allowed = np.arange(len(distances)).reshape(-1, 1, 1) * np.log(DRIFT) / span
    return distances / np.exp(allowed + np.minimum.accumulate((np.log(level.clip(1)) - allowed).clip(max=0)))


def _wanders(reference: np.ndarray) -> bool:
    """Whether its level moves much, or moves steadily one way, however small that is beside its cycles."""
    quarters = [np.median(part) for part in np.array_split(reference, min(4, len(reference)))]
    eighths = [part.mean() for part in np.array_split(reference, min(8, len(reference)))]
    steady = (
        len(reference) >= 8
        and np.ptp(eighths) > 0.02 * reference.std()
        and abs(np.corrcoef(eighths, range(8))[0, 1]) > 0.85
    )
    return bool(steady or np.var(quarters) > 0.2 * reference.var())


def bridged(values: np.ndarray) -> np.ndarray:
    whole = interpolate_gaps(torch.tensor(values.copy())[None])[0].numpy() if np.isnan(values).any() else values
    return whole.clip(-1e6, 1e6)


def _roughness(windows: np.ndarray) -> np.ndarray:
    return np.abs(np.diff(windows)).sum(1) / windows.shape[1]
