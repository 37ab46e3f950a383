import math

import numpy as np
import pytest

from symtime_hf.s2 import statistics

NOISE = np.random.default_rng(0).normal(size=240)
WAVE = np.sin(2 * np.pi * np.arange(240) / 24)
LINE = np.arange(240.0)


def test_adf_tells_noise_from_a_random_walk():
    assert statistics.adf(NOISE).p_value < 0.01
    assert statistics.adf(NOISE.cumsum()).p_value > 0.1


def test_forecastability_of_one_tone_two_tones_and_noise():
    assert statistics.forecastability(WAVE) == pytest.approx(1)
    assert statistics.forecastability(WAVE + np.sin(np.pi * LINE / 4)) == pytest.approx(1 - math.log(2, 120))
    assert statistics.forecastability(NOISE) < 0.15


def test_fft_mean_is_the_mean_of_the_power_spectrum():
    assert statistics.fft_mean(NOISE + 1) == pytest.approx(np.mean(np.abs(np.fft.fft(NOISE + 1)) ** 2 / 240))


def test_permutation_entropy_counts_orderings():
    assert statistics.permutation_entropy(LINE) == 0
    assert statistics.permutation_entropy(LINE % 2) == pytest.approx(math.log(2))
    assert statistics.permutation_entropy(NOISE) == pytest.approx(math.log(6), abs=0.03)


def test_seasonality_finds_the_period_under_a_trend():
    series = WAVE + 0.1 * NOISE + LINE
    assert statistics.seasonality(series) == statistics.seasonality(series, period=24) > 0.95
    assert statistics.seasonality(NOISE) < 0.6
    assert statistics.seasonality(LINE) == 0


def test_mann_kendall_gives_the_direction():
    series = (NOISE + LINE / 100, NOISE - LINE / 100, LINE % 2, np.ones(20))
    assert [statistics.mann_kendall(values) for values in series] == [1, -1, 0, 0]


def test_only_the_fft_mean_depends_on_units():
    plain, scaled = statistics.describe(NOISE + WAVE), statistics.describe(1e12 + 1e6 * (NOISE + WAVE))
    assert [name for name in plain if scaled[name] != pytest.approx(plain[name])] == ["fft_mean"]


@pytest.mark.parametrize(
    ("series", "cause"),
    [(np.ones(50), "constant"), ([1, 2], "at least 16"), (np.ones((50, 2)), "one channel"), ([np.nan] * 50, "missing")],
)
def test_unfit_series_are_refused(series, cause):
    with pytest.raises(ValueError, match=cause):
        statistics.describe(series)
