"""Pre-training batches. Each is a pure function of the recipe, the step and the process."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch.utils.data import Dataset
from transformers import PreTrainedTokenizerBase

from symtime_hf.models.backbone import MAX_INPUTS
from symtime_hf.models.configuration import SymTimeConfig
from symtime_hf.models.features.scaling import resample
from symtime_hf.models.pretraining.losses import IGNORED
from symtime_hf.models.pretraining.model import PAPER_LOSSES
from symtime_hf.training.pretraining.families import family_batch
from symtime_hf.training.pretraining.supply import Supply
from symtime_hf.training.recipe import Recipe

# Patches in a series, and their share of all patches. Steps take turns at them, so a short one stands by a long one.
FORECAST_SHARES = ((4, 0.09), (128, 0.2), (10, 0.15), (64, 0.12), (32, 0.14), (256, 0.08))
GAP_SHARE, GAP_PATCHES = 0.15, (4, 12, 32, 32, 64, 128, 8, 256)
CROP_SHARE, CROP_PATCHES = 0.07, 8
CROP_STRETCHES = tuple(2 ** np.linspace(-1.3, 1.3, 15))
SYMBOL_MASK_RATIO = 0.15
GRAPH_NOISE, CROP_NOISE = 0.5, 0.2  # the most, over the series' standard deviation

type Draw = Callable[[int, int], np.ndarray]  # so many series of such a length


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
        self.recipe, self.config, self.rank = recipe, config, rank
        self.collate, self.supply = PairCollator(config, tokenizer), Supply(recipe, rank, world_size)

    def __getitem__(self, step: int) -> dict[str, Any]:
        """The shapes of the series repeat every `REUSE_INTERVAL` steps, as `Supply` needs."""
        recipe, total = self.recipe, self.recipe.batch_patches
        rng, parts = np.random.default_rng([recipe.seed, step, self.rank]), count()

        def draw(rows: int, length: int) -> np.ndarray:
            return self.supply.series(step, next(parts), rows, length)

        batch: dict[str, Any] = {}
        if recipe.uses(*PAPER_LOSSES):
            batch |= self._pairs(rng, self.supply.indices(step, next(parts)), inputs=1 + (step % 5 == 4))
        if recipe.uses("forecast"):
            each, every = recipe.batch_lengths, len(FORECAST_SHARES)
            batch["forecast_batches"] = []
            for turn in range(step * each, (step + 1) * each):
                lap, place = divmod(turn, every)
                patches, share = FORECAST_SHARES[place]
                # Far horizons from short histories are rare, and cost more data than they teach.
                far = (lap + 3 * place) % 10 == 9
                batch["forecast_batches"].append(self._forecasts(rng, draw, patches, share * total * every / each, far))
        if recipe.uses("gaps"):
            sizes = [GAP_PATCHES[(step + half) % len(GAP_PATCHES)] for half in (0, len(GAP_PATCHES) // 2)]
            batch["gap_batches"] = [self._gaps(rng, draw, n, GAP_SHARE * total / 2) for n in sizes]
        if recipe.uses("crops"):
            batch["crops"] = self._crops(rng, draw, CROP_SHARE * total, CROP_STRETCHES[step % len(CROP_STRETCHES)])
        if recipe.uses("covariates"):
            batch["covariate_batches"] = [family_batch(rng) for _ in range(recipe.batch_families)]
        return batch

    def _pairs(self, rng: Generator, indices: Iterator[int], inputs: int) -> dict[str, torch.Tensor]:
        recipe, size = self.recipe, self.recipe.batch_pairs
        shape = {} if recipe.whole_pairs else {"num_inputs": inputs, "num_outputs": 1}
        own, paper = (self.supply.source(recipe.pair_length, preset, **shape) for preset in (None, "paper"))
        pairs = [(paper if rng.random() < recipe.paper_share else own).pair(next(indices)) for _ in range(size)]
        graphs = round(recipe.graph_share * size)
        for i, pair in enumerate(pairs[:graphs]):
            order = pair.x[:, 0].argsort()
            noise = rng.standard_normal(pair.y.shape) * pair.y.std(0) * max(0, rng.uniform(-1, 1)) ** 2 * GRAPH_NOISE
            pairs[i] = replace(pair, x=pair.x[order], y=pair.y[order] + noise)
        return self.collate(pairs, rng, unmasked=graphs)

    def _forecasts(self, rng: Generator, draw: Draw, patches: int, budget: float, far: bool) -> dict[str, torch.Tensor]:
        """Every patch that the encoder reads forecasts the next, a near one and a far one."""
        size = self.config.patch_length
        patches = min(patches, -(-self.config.reach // size))
        read = min(patches, self.config.context_patches)
        furthest = self.config.max_horizon // size
        beyond = furthest if far else min(furthest, 3 + patches // 4)
        series = draw(max(1, round(budget / read)), (patches + beyond) * size)
        # Each starts late by chance, so that a series that is used again is cut into other patches.
        rows, length = series.shape
        for row in series:
            delay = rng.integers((1 + (patches - read) // 2) * size)
            row[delay:], row[:delay] = row[: length - delay], np.nan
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
        return _tensors(series=past, offsets=offsets, targets=targets)

    def _gaps(self, rng: Generator, draw: Draw, patches: int, budget: float) -> dict[str, torch.Tensor]:
        size = self.config.patch_length
        series = draw(max(1, round(budget / patches)), patches * size)
        series[np.arange(patches * size) < rng.integers(size * min(3, patches - 1), size=(len(series), 1))] = np.nan
        missing = np.array([random_gaps(rng, len(row)) for row in series])
        return _tensors(series=np.where(missing, np.nan, series), targets=np.where(missing, series, np.nan))

    def _crops(self, rng: Generator, draw: Draw, budget: float, stretch: float) -> torch.Tensor:
        """Two views of each series: most of it, stretched to one length, and at times with noise."""
        steps = CROP_PATCHES * self.config.patch_length
        series = np.tile(draw(max(2, round(budget / CROP_PATCHES / 2)), int(steps * stretch)), (2, 1))
        views = np.full_like(series, np.nan)
        for view, row in zip(views, series, strict=True):
            row = row[np.isfinite(row)]
            span = round(len(row) * rng.uniform(0.75, 1))
            crop = row[rng.integers(len(row) - span + 1) :][:span]
            view[-span:] = crop + rng.standard_normal(span) * crop.std() * CROP_NOISE * max(0, rng.uniform(-1, 1))
        return resample(torch.from_numpy(views), steps)


def count_patches(batch: dict[str, Any], patch_length: int) -> int:
    """Those that the encoder reads."""
    windows = [part["series"] for part in batch.get("gap_batches", [])] + ([batch["crops"]] if "crops" in batch else [])
    paired = int(batch["past_values"].isfinite().sum()) if "past_values" in batch else 0
    origins = sum(part["offsets"].shape[:2].numel() for part in batch.get("forecast_batches", []))
    return origins + (paired + sum(window.numel() for window in windows)) // patch_length
