"""Pre-training batches. Each is a pure function of the recipe, the step and the process."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch.utils.data import Dataset
from transformers import PreTrainedTokenizerBase

from symtime_hf import s2
from symtime_hf.models.backbone import MAX_INPUTS
from symtime_hf.models.configuration import SymTimeConfig
from symtime_hf.models.features.scaling import resample
from symtime_hf.models.pretraining.losses import IGNORED
from symtime_hf.models.pretraining.model import PAPER_LOSSES
from symtime_hf.training.pretraining.families import family_batch
from symtime_hf.training.recipe import Recipe

# Patches in a series, and their share of all patches. Steps take turns at them, so a short one stands by a long one.
FORECAST_SHARES = ((4, 0.09), (128, 0.2), (10, 0.15), (64, 0.12), (32, 0.14), (256, 0.08))
GAP_SHARE, GAP_PATCHES = 0.15, (4, 12, 32, 32, 64, 128, 8, 256)
CROP_SHARE, CROP_PATCHES = 0.07, 8
FORMULA_SHARE = 0.3  # of the formulas' outputs, how many join the inputs as series to forecast
WILDEST_FORMULA = 30  # an output that leaves its first values by this many times their range has a pole
SYMBOL_MASK_RATIO = 0.15
GRAPH_NOISE, CROP_NOISE = 0.5, 0.2  # the most, over the series' standard deviation
PAIRS_PER_BATCH = 2**20  # each batch owns this many pair indices, so no pair is drawn twice


class PairCollator:
    """Turns S² pairs of one length into the inputs of `SymTimeForPreTraining`, masking patches and symbols."""

    def __init__(self, config: SymTimeConfig, tokenizer: PreTrainedTokenizerBase, seed: int = 0) -> None:
        self.config, self.tokenizer, self.rng = config, tokenizer, np.random.default_rng(seed)

    def __call__(
        self, pairs: Sequence[Any], rng: Generator | None = None, unmasked: int = 0
    ) -> dict[str, torch.Tensor]:
        """The first `unmasked` pairs are left whole."""
        rng = rng or self.rng
        length, width = len(pairs[0].x), max(pair.x.shape[1] + pair.y.shape[1] for pair in pairs)
        values, roles = np.full((len(pairs), length, width), np.nan), np.zeros((len(pairs), width), int)
        for i, pair in enumerate(pairs):
            role = [*range(pair.x.shape[1]), *range(MAX_INPUTS, MAX_INPUTS + pair.y.shape[1])]
            values[i, :, : len(role)], roles[i, : len(role)] = np.hstack([pair.x, pair.y]), role
        patches = -(-length // self.config.patch_length)
        patch_mask = rng.random((len(pairs), width, patches)).argsort() < round(self.config.patch_mask_ratio * patches)

        texts = [" ; ".join(map(str, pair.formulas)) for pair in pairs]
        text = self.tokenizer(texts, padding=True, truncation=True, max_length=512, return_tensors="np")
        ids = text["input_ids"]
        masked = (rng.random(ids.shape) < SYMBOL_MASK_RATIO) & ~np.isin(ids, self.tokenizer.all_special_ids)
        patch_mask[:unmasked] = masked[:unmasked] = False
        return _tensors(
            past_values=values,
            channel_ids=roles,
            patch_mask=patch_mask,
            input_ids=np.where(masked, self.tokenizer.mask_token_id, ids),
            attention_mask=text["attention_mask"],
            labels=np.where(masked, ids, IGNORED),
        )


def _tensors(**arrays: np.ndarray) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(np.ascontiguousarray(array)) for name, array in arrays.items()}


def random_gaps(rng: Generator, length: int) -> np.ndarray:
    """Where a series is missing: single points, runs, or both."""
    kind, missing = rng.random(), np.zeros(length, bool)
    if kind < 0.5:
        missing |= rng.random(length) < rng.uniform(0.05, 0.55)
    if kind > 0.35:
        longest = np.exp(rng.uniform(np.log(3), np.log(min(length / 3, 150))))
        runs = 1 + int(rng.uniform(0.05, 0.4) * length / (0.7 * longest))
        for start, span in zip(rng.integers(-2, length, runs), rng.uniform(0.4, 1, runs) * longest, strict=True):
            missing[max(start, 0) : max(start + int(span), 0)] = True
    return missing


class Batches(Dataset):
    """`batches[step]` is what process `rank` of `world_size` trains on at that step."""

    def __init__(
        self,
        recipe: Recipe,
        config: SymTimeConfig,
        tokenizer: PreTrainedTokenizerBase,
        rank: int = 0,
        world_size: int = 1,
    ) -> None:
        self.recipe, self.config, self.rank, self.world_size = recipe, config, rank, world_size
        self.collate = PairCollator(config, tokenizer)
        self.folder = s2.S2Folder(recipe.data) if Path(recipe.data).is_dir() else None
        self._source(recipe.pair_length)  # refuses an unknown preset before the run starts

    def __getitem__(self, step: int) -> dict[str, Any]:
        recipe, total = self.recipe, self.recipe.batch_patches
        rng = np.random.default_rng([recipe.seed, step, self.rank])
        indices = self.indices(step)
        batch: dict[str, Any] = {}
        if recipe.uses(*PAPER_LOSSES):
            batch |= self._pairs(rng, indices, inputs=1 + (step % 5 == 4))
        if recipe.uses("forecast"):
            each, every = recipe.batch_lengths, len(FORECAST_SHARES)
            shares = (FORECAST_SHARES[turn % every] for turn in range(step * each, (step + 1) * each))
            batch["forecast_batches"] = [
                self._forecasts(rng, indices, n, share * total * every / each) for n, share in shares
            ]
        if recipe.uses("gaps"):
            sizes = [GAP_PATCHES[(step + half) % len(GAP_PATCHES)] for half in (0, len(GAP_PATCHES) // 2)]
            batch["gap_batches"] = [self._gaps(rng, indices, n, GAP_SHARE * total / 2) for n in sizes]
        if recipe.uses("crops"):
            batch["crops"] = self._crops(rng, indices, CROP_SHARE * total)
        if recipe.uses("covariates"):
            batch["covariate_batches"] = [family_batch(rng) for _ in range(recipe.batch_families)]
        return batch

    def indices(self, step: int) -> Iterator[int]:
        """The pairs that are this batch's own. A folder is finite, so each process keeps to its share of it."""
        if self.folder is None:
            return count((step * self.world_size + self.rank) * PAIRS_PER_BATCH)
        share = len(self.folder) // self.world_size
        first = int(np.random.default_rng([self.recipe.seed, step]).integers(share))
        return (self.rank * share + index % share for index in count(first))

    def _source(self, length: int, preset: str | None = None, **shape: Any) -> Any:
        return self.folder or s2.S2Generator(preset or self.recipe.data, length, self.recipe.seed, **shape)

    def _pairs(self, rng: Generator, indices: Iterator[int], inputs: int) -> dict[str, torch.Tensor]:
        recipe, size = self.recipe, self.recipe.batch_pairs
        shape = {} if recipe.whole_pairs else {"num_inputs": inputs, "num_outputs": 1}
        own, paper = (self._source(recipe.pair_length, preset, **shape) for preset in (None, "paper"))
        pairs = [(paper if rng.random() < recipe.paper_share else own).pair(next(indices)) for _ in range(size)]
        graphs = round(recipe.graph_share * size)
        for i, pair in enumerate(pairs[:graphs]):
            order = pair.x[:, 0].argsort()
            noise = rng.standard_normal(pair.y.shape) * pair.y.std(0) * max(0, rng.uniform(-1, 1)) ** 2 * GRAPH_NOISE
            pairs[i] = replace(pair, x=pair.x[order], y=pair.y[order] + noise)
        return self.collate(pairs, rng, unmasked=graphs)

    def _series(self, rng: Generator, indices: Iterator[int], rows: int, length: int) -> np.ndarray:
        """(rows, length) single channels of pairs. Past the end of a folder's shorter series there is NaN."""
        source = self._source(length, num_inputs=2, num_outputs=1)
        series: list[np.ndarray] = []
        while len(series) < rows:
            pair = source.pair(next(indices))
            series += [*pair.x.T, *(y for y in pair.y.T if rng.random() < FORMULA_SHARE and not _explodes(y))]
        kept = np.array(series[:rows])[:, :length]
        return np.pad(kept, ((0, 0), (0, length - kept.shape[1])), constant_values=np.nan)

    def _forecasts(
        self, rng: Generator, indices: Iterator[int], patches: int, budget: float
    ) -> dict[str, torch.Tensor]:
        """Every patch that the encoder reads forecasts the next, a near one and a far one."""
        size = self.config.patch_length
        patches = min(patches, -(-self.config.reach // size))
        read = min(patches, self.config.context_patches)
        rows = max(1, round(budget / read))
        furthest = self.config.max_horizon // size
        # Far horizons from short histories are rare, and cost more data than they teach.
        beyond = furthest if rng.random() < 0.1 else min(furthest, 3 + patches // 4)
        series = self._series(rng, indices, rows, (patches + beyond) * size)
        here = np.arange(patches - read, patches)[:, None]
        limit = np.minimum(furthest, patches + beyond - 1 - here)
        limit = limit if beyond == furthest else np.minimum(limit, here + 3)
        drawn = np.minimum(limit, [7, furthest]) ** rng.random((rows, read, 2))
        offsets = np.pad(drawn.astype(int), ((0, 0), (0, 0), (1, 0)))
        targets = series.reshape(rows, -1, size)[np.arange(rows)[:, None, None], here + 1 + offsets]

        past = series[:, : patches * size]
        for row in past:
            if rng.random() < 0.1:
                row[random_gaps(rng, len(row))] = np.nan
            row[: rng.integers(size)] = np.nan
        return _tensors(series=past, offsets=offsets, targets=targets)

    def _gaps(self, rng: Generator, indices: Iterator[int], patches: int, budget: float) -> dict[str, torch.Tensor]:
        size = self.config.patch_length
        series = self._series(rng, indices, max(1, round(budget / patches)), patches * size)
        series[np.arange(patches * size) < rng.integers(size * min(3, patches - 1), size=(len(series), 1))] = np.nan
        missing = np.array([random_gaps(rng, len(row)) for row in series])
        return _tensors(series=np.where(missing, np.nan, series), targets=np.where(missing, series, np.nan))

    def _crops(self, rng: Generator, indices: Iterator[int], budget: float) -> torch.Tensor:
        """Two views of each series: most of it, stretched to one length, and at times with noise."""
        rows, steps = max(2, round(budget / CROP_PATCHES / 2)), CROP_PATCHES * self.config.patch_length
        series = self._series(rng, indices, rows, int(steps * 2 ** rng.uniform(-1.3, 1.3)))
        views = []
        for row in [*series, *series]:
            row = row[np.isfinite(row)]
            span = round(len(row) * rng.uniform(0.75, 1))
            view = row[rng.integers(len(row) - span + 1) :][:span]
            view = view + rng.standard_normal(span) * view.std() * CROP_NOISE * max(0, rng.uniform(-1, 1))
            views.append(resample(torch.from_numpy(view)[None], steps))
        return torch.cat(views)


def _explodes(series: np.ndarray) -> bool:
    return bool(np.ptp(series) > WILDEST_FORMULA * np.ptp(series[: max(32, len(series) // 8)]))


def count_patches(batch: dict[str, Any], patch_length: int) -> int:
    """Those that the encoder reads."""
    windows = [part["series"] for part in batch.get("gap_batches", [])] + ([batch["crops"]] if "crops" in batch else [])
    paired = int(batch["past_values"].isfinite().sum()) if "past_values" in batch else 0
    origins = sum(part["offsets"].shape[:2].numel() for part in batch.get("forecast_batches", []))
    return origins + (paired + sum(window.numel() for window in windows)) // patch_length
