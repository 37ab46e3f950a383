"""What the bundled weights have learned. Each error has a bound that they meet and random weights miss."""

import numpy as np
import pytest

from tests.problems import wave


def noisy_season(pipe, rng):
    truth = wave(264, 24) + wave(264, 8) / 2
    return np.abs(pipe.forecast(list(truth[:240] + rng.normal(0, 0.3, (8, 240))), 24).median - truth[240:]).mean()


def trend(pipe, rng):
    truth = np.arange(120) / 10
    return np.abs(pipe.forecast(list(truth[:100] + rng.normal(0, 0.1, (8, 100))), 20).median - truth[100:]).mean()


def coverage_of_walks(pipe, rng):
    walks = rng.normal(size=(100, 224)).cumsum(1)
    low, high = np.moveaxis(pipe.forecast(list(walks[:, :200]), 24, quantiles=[0.1, 0.9]).quantiles, -1, 0)
    return abs(((low <= walks[:, 200:]) & (walks[:, 200:] <= high)).mean() - 0.8)


def gap_of(steps):
    def error(pipe, rng):
        truth, gap = wave(8000) + 0.02 * rng.normal(size=8000), slice(2500, 2500 + steps)
        gappy = truth.copy()
        gappy[gap] = np.nan
        return np.abs(pipe.impute(gappy) - truth)[gap].mean()

    return error


BOUNDS = {
    "a noisy season": (noisy_season, 0.15),
    "a trend": (trend, 0.2),
    "the coverage of random walks": (coverage_of_walks, 0.06),
    "a long gap": (gap_of(400), 0.08),
    "a gap longer than a window": (gap_of(3000), 0.1),
}


@pytest.mark.parametrize("case", BOUNDS)
def test_pre_training_brings_an_error_within_its_bound(pipe, untrained, case):
    error, bound = BOUNDS[case]
    learned, unlearned = (error(model, np.random.default_rng(0)) for model in (pipe, untrained))
    assert learned < bound < unlearned
