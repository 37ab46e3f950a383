"""The geometry of the page's charts. They are a few SVG paths each, so that hundreds stay small and quick."""

from dataclasses import dataclass

import numpy as np

WIDTH, HEIGHT = 1000, 200


@dataclass(frozen=True)
class Chart:
    """Steps `start` to `stop` from left to right, and values `low` to `high` from bottom to top."""

    start: int
    stop: int
    low: float
    high: float

    @classmethod
    def around(cls, start: int, stop: int, values: list[np.ndarray]) -> "Chart":
        every = np.concatenate([part.ravel() for part in values])
        low, high = np.nanmin(every), np.nanmax(every)
        margin = 0.06 * (high - low) or 0.1 * abs(high) or 1
        return cls(start, stop, low - margin, high + margin)

    def x(self, steps: np.ndarray | float) -> np.ndarray:
        return np.round(WIDTH * (np.asarray(steps) - self.start + 0.5) / (self.stop - self.start), 1)

    def y(self, values: np.ndarray | float) -> np.ndarray:
        return np.round(HEIGHT * (self.high - np.asarray(values)) / (self.high - self.low))

    def ticks(self) -> list[float]:
        """Two to five round values."""
        span = self.high - self.low
        unit = 10.0 ** np.floor(np.log10(span / 2))
        step = next(size * unit for size in (1, 2, 5) if span / (size * unit) < 5)
        return (step * np.arange(np.ceil(self.low / step), self.high / step) + 0.0).tolist()

    def line(self, first: int, values: np.ndarray) -> str:
        """Path data for `values` from step `first` on, broken at gaps. A value between two gaps is a dot."""
        seen = ~np.isnan(values)
        opens = (seen & ~np.append(False, seen[:-1]))[seen]
        points = self._points(first + np.flatnonzero(seen), values[seen])
        return "".join(f"M{point}h0" if new else f"L{point}" for new, point in zip(opens, points, strict=True))

    def area(self, first: int, low: np.ndarray, high: np.ndarray) -> str:
        steps = first + (np.arange(len(low)) if len(low) > 1 else np.array([-0.3, 0.3]))
        lower, upper = (self._points(steps, np.broadcast_to(edge, steps.shape)) for edge in (low, high))
        return f"M{' '.join([*lower, *upper[::-1]])}z"

    def marks(self, steps: np.ndarray) -> str:
        """A short stroke at the foot of each of `steps` that is in view."""
        return "".join(f"M{x:g},{HEIGHT}v-10" for x in self.x(steps[(steps >= self.start) & (steps < self.stop)]))

    def _points(self, steps: np.ndarray, values: np.ndarray) -> list[str]:
        return [f"{x:g},{y:g}" for x, y in zip(self.x(steps).tolist(), self.y(values).tolist(), strict=True)]
