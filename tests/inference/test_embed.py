"""Embeddings."""

import numpy as np
import pytest
import torch

from symtime_hf.models.features.scaling import resample
from tests.problems import wave


def test_resampling_interpolates_up_averages_down_and_skips_padding():
    assert resample(torch.tensor([[np.nan, 0.0, 2, 6]]), 5).tolist() == [pytest.approx([0, 1, 2, 4, 6])]
    assert resample(torch.tensor([[0.0, 2, 6, 8, 1, 3]]), 3).tolist() == [pytest.approx([1, 7, 2])]


def test_long_series_that_differ_only_in_fine_detail_embed_apart(untrained, rng):
    slow = wave(5000, 1000)
    a, again, b = untrained.embed([slow + 0.3 * wave(5000, p) + 0.01 * rng.normal(size=5000) for p in (5, 5, 10)])
    assert np.linalg.norm(a - b) > 1.5 * np.linalg.norm(a - again)
