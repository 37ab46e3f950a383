from collections import Counter

import numpy as np
import pytest
import torch

from symtime_hf import SymTimeConfig, SymTimeTokenizer
from symtime_hf.training.pretraining.batches import Batches
from symtime_hf.training.pretraining.supply import REUSE_INTERVAL, Supply
from symtime_hf.training.recipe import RECIPES

RECIPE = RECIPES["tiny"].updated(reuse=3, covariates=0)


def batches(recipe=RECIPE):
    return Batches(recipe, SymTimeConfig.of_size("tiny", context_length=512, history_length=4096), SymTimeTokenizer())


def test_each_series_serves_as_many_steps_as_asked():
    supply = Supply(RECIPE)
    drawn = [supply.series(lap * REUSE_INTERVAL, 0, 6, 40) for lap in range(6)]
    assert [len(rows) for rows in drawn] == [2, 4, 6, 6, 6, 6]
    assert list(Counter(row.tobytes() for row in np.concatenate(drawn)).values()) == [3] * 8 + [2, 2, 1, 1]


@pytest.mark.parametrize("lengths", [1, 2, 5])
def test_a_series_is_generated_once_and_dropped_after_its_last_use(monkeypatch, lengths):
    drawn, draw = [], Supply._draw
    monkeypatch.setattr(Supply, "_draw", lambda self, *key: drawn.append(key[:2]) or draw(self, *key))
    made = batches(RECIPE.updated(batch_lengths=lengths))
    for lap in range(5):
        made[7 + lap * REUSE_INTERVAL]
    assert len(drawn) == len(set(drawn)) == 5 * (lengths + 3)
    assert len(made.supply._kept) == 2 * (lengths + 3)


def test_a_resumed_run_gets_the_batch_of_one_that_kept_its_series():
    running = batches()
    last = [running[lap * REUSE_INTERVAL] for lap in range(4)][-1]
    torch.testing.assert_close(batches()[3 * REUSE_INTERVAL], last, rtol=0, atol=0, equal_nan=True)


def test_the_targets_are_the_patches_that_follow_a_late_start():
    for part in batches(RECIPE.updated(batch_lengths=6, batch_patches=2048))[0]["forecast_batches"]:
        read = part["offsets"].shape[1]
        shown, target = part["series"].unflatten(1, (-1, 16))[:, 1 - read :], part["targets"][:, :-1, 0]
        assert torch.equal(shown[shown.isfinite()], target[shown.isfinite()])
        assert target.isfinite().all()
