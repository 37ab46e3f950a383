import numpy as np
import pytest
import torch

from symtime_hf.data.collators import WindowCollator
from symtime_hf.data.windows import ForecastWindows, LabelledSeries


@pytest.mark.parametrize(("apple", "dtype"), [(False, "float64"), (True, "float32")])
def test_examples_and_batches_are_float32_only_beside_an_apple_gpu(monkeypatch, waves, apple, dtype):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: apple)
    example = ForecastWindows(waves, 8, 2)[0]
    assert example["past_values"].dtype == example["labels"].dtype == dtype
    batch = WindowCollator()(list(LabelledSeries([waves, waves], ["a", "b"])))
    assert (batch["past_values"].dtype, batch["labels"].dtype) == (getattr(torch, dtype), torch.int64)


def test_a_wave_that_float32_would_lose_is_refused(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    with pytest.raises(ValueError, match="subtract its level"):
        ForecastWindows(1e12 + np.sin(np.arange(40)), 8, 2)[-1]
