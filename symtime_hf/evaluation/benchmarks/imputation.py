"""Imputation (appendix A.4): MSE and MAE at random points hidden in every test window of 96 steps."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.utils.data import ConcatDataset

from symtime_hf.data.windows import ImputationWindows
from symtime_hf.evaluation.benchmarks import paper
from symtime_hf.evaluation.benchmarks.files import Table, read_split
from symtime_hf.evaluation.benchmarks.protocol import Benchmark, Options, Row, Run, beside
from symtime_hf.models.chunks import rows_at_once

LENGTH = 96


def runs(options: Options) -> list[list[Row]]:
    return [[{"mask_ratio": ratio} for ratio in options.mask_ratios]]


def tuning(_: Row) -> dict[str, Any]:
    return {
        "mix_channels": True,
        "freeze_encoder": True,
        "loss": "mae",
        "steps": 400,
        "batch_size": 8,
        "learning_rate": 3e-3,
        "validation_examples": 64,
    }


def score(run: Run, table: Table) -> Iterator[Row]:
    def parts() -> list[Any]:
        """One model learns all four of the paper's ratios."""
        known = table.values[: table.test]
        each = [
            ImputationWindows(known, LENGTH, mask_ratio=ratio, gap_lengths=[1], seed=run.seed).split(table.held_out)
            for ratio in paper.MASK_RATIOS
        ]
        return [ConcatDataset(datasets) for datasets in zip(*each, strict=True)]

    channels = table.values.shape[1]
    # The table is standardised, so it has no floor at zero; and the mixer reads the other channels.
    model = run.tuned("impute", parts, context_length=LENGTH, num_input_channels=channels, refine=False)
    # As in table 15, the first test window is the one that ends where the test part starts.
    windows = run.tensor(table.values[max(0, table.test - LENGTH) :]).unfold(0, LENGTH, 1).mT
    theirs = dict(zip(paper.MASK_RATIOS, paper.IMPUTATION[run.dataset], strict=True))
    for ratio in (case["mask_ratio"] for case in run.cases):
        rng, total = np.random.default_rng(run.seed), np.zeros(3)
        for truth in windows.split(rows_at_once(model.device, LENGTH * channels)):
            hidden = run.tensor(rng.random(truth.shape) < ratio)
            with torch.inference_mode():
                misses = (model(truth, ~hidden).imputed_values.nan_to_num() - truth)[hidden]
            total += misses.square().sum().item(), misses.abs().sum().item(), len(misses)
        ours = {"mse": total[0] / total[2], "mae": total[1] / total[2]}
        yield beside(ours, theirs.get(ratio)) | {"windows": len(windows)}


BENCHMARK = Benchmark(paper.IMPUTATION, read_split, score, tuning, runs)
