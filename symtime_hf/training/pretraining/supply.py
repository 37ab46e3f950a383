"""The pairs and the single series that one process of a pre-training run draws."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from symtime_hf import s2
from symtime_hf.training.recipe import Recipe

FORMULA_SHARE = 0.3  # of the formulas' outputs, how many join the inputs as series to forecast
WILDEST_FORMULA = 30  # an output that leaves its first values by this many times their range has a pole
PARTS_PER_BATCH, PAIRS_PER_PART = 2**8, 2**20  # each owns its pair indices, so no pair is drawn twice
REUSE_INTERVAL = 120
"""Steps until a series is used again. Workers whose number divides it get the same series back, and so keep them."""


class Supply:
    """What process `rank` of `world_size` draws for each `part` of a step's batch."""

    def __init__(self, recipe: Recipe, rank: int = 0, world_size: int = 1) -> None:
        self.recipe, self.rank, self.world_size = recipe, rank, world_size
        self.folder = s2.S2Folder(recipe.data) if Path(recipe.data).is_dir() else None
        self.source(recipe.pair_length)  # refuses an unknown preset before the run starts
        self._kept: dict[tuple[int, int, int, int], np.ndarray] = {}

    def source(self, length: int, preset: str | None = None, **shape: Any) -> Any:
        return self.folder or s2.S2Generator(preset or self.recipe.data, length, self.recipe.seed, **shape)

    def indices(self, step: int, part: int) -> Iterator[int]:
        """The pairs that are this part's own. A folder is finite, so each process keeps to its share of it."""
        if self.folder is None:
            return count(((step * self.world_size + self.rank) * PARTS_PER_BATCH + part) * PAIRS_PER_PART)
        share = len(self.folder) // self.world_size
        first = int(np.random.default_rng([self.recipe.seed, step, part]).integers(share))
        return (self.rank * share + index % share for index in count(first))

    def series(self, step: int, part: int, rows: int, length: int) -> np.ndarray:
        """(rows, length): this step's new series, and with `reuse` those of some earlier steps.

        There are fewer rows while those steps have not been. A part must ask for the same shape at all of them.
        """
        steps = range(step, -1, -REUSE_INTERVAL)[: self.recipe.reuse]
        keys = [(drawn, part, -(-rows // self.recipe.reuse), length) for drawn in steps]
        kept = self._kept | {key: self._draw(*key) for key in keys if key not in self._kept}
        spent = (step - (self.recipe.reuse - 1) * REUSE_INTERVAL, part)
        self._kept = {key: block for key, block in kept.items() if key[:2] > spent}
        return np.concatenate([kept[key] for key in keys])

    def _draw(self, step: int, part: int, rows: int, length: int) -> np.ndarray:
        """Single channels of pairs. Past the end of a folder's shorter series there is NaN."""
        rng = np.random.default_rng([self.recipe.seed, step, self.rank, 1 + part])
        source, indices = self.source(length, num_inputs=2, num_outputs=1), self.indices(step, part)
        series: list[np.ndarray] = []
        while len(series) < rows:
            pair = source.pair(next(indices))
            series += [*pair.x.T, *(y for y in pair.y.T if rng.random() < FORMULA_SHARE and not _explodes(y))]
        kept = np.array(series[:rows])[:, :length]
        return np.pad(kept, ((0, 0), (0, length - kept.shape[1])), constant_values=np.nan)


def _explodes(series: np.ndarray) -> bool:
    return bool(np.ptp(series) > WILDEST_FORMULA * np.ptp(series[: max(32, len(series) // 8)]))
