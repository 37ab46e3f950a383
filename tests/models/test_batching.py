"""Batches, threads and progress."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from tqdm import tqdm

from symtime_hf import SymTimePipeline, progress
from symtime_hf.models.batching import map_batches
from tests.problems import wave


@pytest.mark.parametrize("shown", [True, False])
def test_one_long_series_reports_progress_over_its_windows(pipe, monkeypatch, capsys, shown):
    monkeypatch.setattr(progress, "tqdm", lambda **options: tqdm(**options | {"delay": 0}))
    SymTimePipeline(pipe.model, progress=shown).impute(np.where(np.arange(5000) % 9, wave(5000), np.nan))
    assert ("windows" in capsys.readouterr().err) == shown


def test_batches_run_side_by_side_keep_their_order_and_give_the_threads_back(rng):
    series = [rng.normal(size=length) for length in rng.integers(1, 300, 60)]

    inside = set()

    def add_up(rows):
        inside.add(torch.get_num_threads())
        return rows.nansum(1)

    def fail(_):
        raise ValueError("no good")

    before, sums = torch.get_num_threads(), np.empty(len(series))
    torch.set_num_threads(3)
    try:
        for chosen, result in map_batches(add_up, series, torch.device("cpu")):
            sums[chosen] = result
        assert inside == {1}
        with pytest.raises(ValueError, match="no good"):
            list(map_batches(fail, series, torch.device("cpu")))
        with ThreadPoolExecutor(1) as later:
            assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)
    np.testing.assert_allclose(sums, [x.sum() for x in series])
