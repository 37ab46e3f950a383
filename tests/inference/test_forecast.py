"""The bundled model's forecasts of synthetic series."""

import numpy as np
import pytest
import torch

from symtime_hf.models.features.outliers import hide_outliers
from symtime_hf.models.features.strides import find_stride
from tests.problems import wave


def test_a_period_longer_than_the_context_allows_is_reached(pipe, rng):
    x = wave(12_720, 1440) + 0.5 * wave(12_720, 720) ** 3 + 0.05 * rng.normal(size=12_720)
    assert find_stride(torch.tensor(x[None, :12_000])) > 1
    assert np.abs(pipe.forecast(x[:12_000], 720).median - x[12_000:]).mean() < 0.15


def test_series_without_a_long_period_get_no_strided_view(rng):
    for x in (rng.normal(size=9000), rng.normal(size=9000).cumsum(), wave(9000), np.arange(9000.0), np.ones(9000)):
        assert find_stride(torch.tensor(x[None])) == 1


def test_only_a_few_wild_values_among_ordinary_ones_are_hidden(rng):
    noise, spikes = rng.normal(size=(2, 100))[0], 1e4 * (np.arange(100) % 20 == 7)
    kept = [noise + spikes, noise + 1e4 * (np.arange(100) > 97), 1.0 * (np.arange(100) == 50), 2.0 ** -np.arange(100)]
    assert not hide_outliers(torch.tensor(np.array(kept))).isnan().any()
    assert hide_outliers(torch.tensor((noise + spikes)[None, :50])).isnan().nonzero()[:, 1].tolist() == [7, 27, 47]


@pytest.mark.parametrize("typos", [{150: 999_999}, {20: -5000, 280: 3e4}])
def test_mistyped_values_widen_no_interval(untrained, rng, typos):
    clean = 100 + rng.normal(size=300)
    dirty = clean.copy()
    dirty[list(typos)] = list(typos.values())
    np.testing.assert_allclose(
        untrained.forecast(dirty, 24).quantiles, untrained.forecast(clean, 24).quantiles, atol=0.3
    )
