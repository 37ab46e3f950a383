"""Anomaly scores on synthetic series. Most of the evidence is computed in closed form, so it needs no training."""

import numpy as np
import pytest

from symtime_hf.evaluation import metrics
from tests.problems import wave


@pytest.mark.parametrize("with_reference", [False, True])
@pytest.mark.parametrize("kind", ["spike", "shift", "shape", "noise", "flat"])
def test_each_kind_of_anomaly_is_flagged_and_little_else(untrained, rng, kind, with_reference):
    x = wave(2400) + 0.1 * rng.normal(size=2400)
    span = slice(1700, 1701 if kind == "spike" else 1760)
    changed = {"spike": x + 2, "shift": x + 1.5, "shape": wave(2400, 9), "noise": x + 0.5 * rng.normal(size=2400)}
    x[span] = changed.get(kind, np.full(2400, x[1700]))[span]
    found = untrained.detect(x[900:], reference=x[:900] if with_reference else None)
    assert span.start - 1 <= 900 + found.scores.argmax() <= span.stop
    assert found.flags[800 : span.stop - 900].any()
    assert not found.flags[:750].any() and not found.flags[930:].any()


@pytest.mark.parametrize("with_reference", [False, True])
def test_a_channel_that_stops_following_another_is_flagged_though_each_looks_normal(untrained, rng, with_reference):
    source, other, loner = (np.convolve(noise, np.ones(8) / 3, "same") for noise in rng.normal(size=(3, 2400)))
    x = np.c_[source, 50 - 3 * source, loner] + 0.05 * rng.normal(size=(2400, 3))
    x[1700:1780, 0], x[1200:1300, 1] = other[1700:1780], np.nan
    found = untrained.detect(x[900:], reference=x[:900] if with_reference else None)
    assert found.flags[800:880].mean() > 0.5
    assert not found.flags[:700].any() and not found.flags[980:].any()
    assert found.channel_scores[800:880].mean(0).argmin() == 2


def test_a_spike_is_not_flagged_again_a_season_later(untrained):
    x = np.sin(np.arange(400) / 2)
    x[150] += 6
    assert np.abs(np.flatnonzero(untrained.detect(x).flags) - 150).max() <= 48


@pytest.mark.parametrize("row", [0, 3, 499])
def test_a_spike_at_either_end_is_found(untrained, rng, row):
    x = wave(500) + 0.05 * rng.normal(size=500)
    x[row] += 4
    assert untrained.detect(x).scores.argmax() == row


@pytest.mark.parametrize("with_reference", [False, True])
def test_clean_series_are_hardly_flagged(untrained, rng, with_reference):
    noise = rng.normal(size=2000)
    clean = [wave(2000), wave(2000) + noise / 3, noise, noise.cumsum(), np.arange(2000) / 99 + noise, np.ones(2000)]
    for x in [*clean, rng.poisson(3, 2000), rng.poisson(0.1, 2000)]:
        assert untrained.detect(x[700:], reference=x[:700] if with_reference else None).flags.mean() <= 0.005


@pytest.mark.parametrize("length", [1, 2, 5, 30])
def test_a_very_short_series_gets_finite_scores(untrained, rng, length):
    for reference in (None, rng.normal(size=3), rng.normal(size=300)):
        scores = untrained.detect(rng.normal(size=length), reference=reference).scores
        assert scores.shape == (length,) and np.isfinite(scores).all()


def test_a_faint_lasting_change_outranks_the_noise_around_it(untrained, rng):
    x = wave(3000) + 0.2 * rng.normal(size=3000)
    x[2000:2300] += 0.25 * rng.normal(size=300)
    found, odd = untrained.detect(x[1000:], reference=x[:1000]), np.isin(np.arange(1000, 3000), range(2000, 2300))
    assert metrics.average_precision(odd, found.scores) > 0.9
    np.testing.assert_array_equal(found.flags, found.scores > found.threshold)


def test_a_series_that_is_odd_all_through_is_flagged_all_through(untrained, rng):
    x = wave(1600) + 0.1 * rng.normal(size=1600)
    assert untrained.detect(x[800:] + 5, reference=x[:800]).flags.mean() > 0.95


def test_growth_that_the_reference_shows_is_no_anomaly_but_a_fault_on_top_of_it_is(pipe, rng):
    time, noise = np.arange(2100), 0.05 * rng.normal(size=2100)
    for x in (wave(2100) + time / 1500 + noise, (4 + wave(2100) + noise) * np.exp(time / 900)):
        assert not pipe.detect(x[700:], reference=x[:700]).flags.any()
        x[1800:1840] = x[1800]
        assert pipe.detect(x[700:], reference=x[:700]).flags[1100:1140].any()
