"""The bundled model's forecasts of synthetic series."""

import numpy as np
import torch

from symtime_hf.models.features.strides import find_stride
from tests.problems import wave


def test_a_period_longer_than_the_context_allows_is_reached(pipe, rng):
    x = wave(12_720, 1440) + 0.5 * wave(12_720, 720) ** 3 + 0.05 * rng.normal(size=12_720)
    assert find_stride(torch.tensor(x[None, :12_000])) > 1
    assert np.abs(pipe.forecast(x[:12_000], 720).median - x[12_000:]).mean() < 0.15


def test_series_without_a_long_period_get_no_strided_view(rng):
    for x in (rng.normal(size=9000), rng.normal(size=9000).cumsum(), wave(9000), np.arange(9000.0), np.ones(9000)):
        assert find_stride(torch.tensor(x[None])) == 1
