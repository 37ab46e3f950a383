"""The bundled model's gap filling, anomaly scores, long periods, embeddings and classes, on synthetic series."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from tqdm import tqdm

from symtime_hf import SymTimeClassifier, SymTimePipeline
from symtime_hf.evaluation import metrics
from symtime_hf.inference import sharing
from symtime_hf.inference.batching import map_batches
from symtime_hf.inference.strides import choose_stride
from symtime_hf.models.scaling import resample


@pytest.fixture(scope="module")
def pipe():
    return SymTimePipeline.from_pretrained("symtime-small")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def wave(length, period=24):
    return np.sin(2 * np.pi * np.arange(length) / period)


def test_a_period_longer_than_the_context_allows_is_reached(pipe, rng):
    x = wave(12_720, 1440) + 0.5 * wave(12_720, 720) ** 3 + 0.05 * rng.normal(size=12_720)
    assert choose_stride(x[:12_000]) > 1
    assert np.abs(pipe.forecast(x[:12_000], 720).median - x[12_000:]).mean() < 0.15


def test_series_without_a_long_period_get_no_strided_view(rng):
    for x in (rng.normal(size=9000), rng.normal(size=9000).cumsum(), wave(9000), np.arange(9000.0), np.ones(9000)):
        assert choose_stride(x) == 1


def test_gaps_are_filled_across_windows_and_at_both_ends(pipe, rng):
    truth = wave(5003) + 0.02 * rng.normal(size=5003)
    hidden = (rng.random(5003 // 10 + 1) < 0.2).repeat(10)[:5003]
    hidden[:7] = hidden[-7:] = True
    filled = pipe.impute(np.where(hidden, np.nan, truth))
    assert np.array_equal(filled[~hidden], truth[~hidden])
    assert np.abs(filled - truth)[hidden].max() < 0.3


@pytest.mark.parametrize("gap", [400, 3000])
def test_a_very_long_gap_keeps_the_season(pipe, rng, gap):
    truth = wave(8000) + 0.02 * rng.normal(size=8000)
    gappy = truth.copy()
    gappy[2500 : 2500 + gap] = np.nan
    assert np.abs(pipe.impute(gappy) - truth)[2500 : 2500 + gap].mean() < 0.3


@pytest.mark.parametrize("shown", [True, False])
def test_one_long_series_reports_progress_over_its_windows(pipe, monkeypatch, capsys, shown):
    monkeypatch.setattr(sharing, "tqdm", lambda **options: tqdm(**options | {"delay": 0}))
    SymTimePipeline(pipe.model, progress=shown).impute(np.where(np.arange(5000) % 9, wave(5000), np.nan))
    assert ("windows" in capsys.readouterr().err) == shown


def test_a_lone_value_fills_a_long_series(pipe):
    x = np.full(5000, np.nan)
    x[1234] = 3.5
    np.testing.assert_allclose(pipe.impute(x), 3.5)


def test_other_channels_help_where_they_can_and_do_no_harm_where_they_cannot(pipe, rng):
    walk, stranger = rng.normal(size=(2, 1500)).cumsum(1)
    hidden = (rng.random(75) < 0.2).repeat(20)
    gappy = np.where(hidden, np.nan, walk)

    def error(*others):
        return np.abs(pipe.impute(np.column_stack([gappy, *others]))[:, 0] - walk)[hidden].mean()

    assert error(5 - 2 * walk + 0.2 * rng.normal(size=1500)) < 0.2 * error()
    assert error(stranger) < 1.02 * error()


@pytest.mark.parametrize("with_reference", [False, True])
@pytest.mark.parametrize("kind", ["spike", "shift", "shape", "noise", "flat"])
def test_each_kind_of_anomaly_is_flagged_and_little_else(pipe, rng, kind, with_reference):
    x = wave(2400) + 0.1 * rng.normal(size=2400)
    span = slice(1700, 1701 if kind == "spike" else 1760)
    changed = {"spike": x + 2, "shift": x + 1.5, "shape": wave(2400, 9), "noise": x + 0.5 * rng.normal(size=2400)}
    x[span] = changed.get(kind, np.full(2400, x[1700]))[span]
    found = pipe.detect(x[900:], reference=x[:900] if with_reference else None)
    assert span.start - 1 <= 900 + found.scores.argmax() <= span.stop
    assert found.flags[800 : span.stop - 900].any()
    assert not found.flags[:750].any() and not found.flags[930:].any()


@pytest.mark.parametrize("with_reference", [False, True])
def test_a_channel_that_stops_following_another_is_flagged_though_each_looks_normal(pipe, rng, with_reference):
    source, other, loner = (np.convolve(noise, np.ones(8) / 3, "same") for noise in rng.normal(size=(3, 2400)))
    x = np.c_[source, 50 - 3 * source, loner] + 0.05 * rng.normal(size=(2400, 3))
    x[1700:1780, 0], x[1200:1300, 1] = other[1700:1780], np.nan
    found = pipe.detect(x[900:], reference=x[:900] if with_reference else None)
    assert found.flags[800:880].mean() > 0.5
    assert not found.flags[:700].any() and not found.flags[980:].any()
    assert found.channel_scores[800:880].mean(0).argmin() == 2


def test_growth_that_the_reference_shows_is_no_anomaly_but_a_fault_on_top_of_it_is(pipe, rng):
    time, noise = np.arange(2100), 0.05 * rng.normal(size=2100)
    for x in (wave(2100) + time / 1500 + noise, (4 + wave(2100) + noise) * np.exp(time / 900)):
        assert not pipe.detect(x[700:], reference=x[:700]).flags.any()
        x[1800:1840] = x[1800]
        assert pipe.detect(x[700:], reference=x[:700]).flags[1100:1140].any()


def test_a_spike_is_not_flagged_again_a_season_later(pipe):
    x = np.sin(np.arange(400) / 2)
    x[150] += 6
    assert np.abs(np.flatnonzero(pipe.detect(x).flags) - 150).max() <= 48


@pytest.mark.parametrize("row", [0, 3, 499])
def test_a_spike_at_either_end_is_found(pipe, rng, row):
    x = wave(500) + 0.05 * rng.normal(size=500)
    x[row] += 4
    assert pipe.detect(x).scores.argmax() == row


@pytest.mark.parametrize("with_reference", [False, True])
def test_clean_series_are_hardly_flagged(pipe, rng, with_reference):
    noise = rng.normal(size=2000)
    clean = [wave(2000), wave(2000) + noise / 3, noise, noise.cumsum(), np.arange(2000) / 99 + noise, np.ones(2000)]
    for x in [*clean, rng.poisson(3, 2000), rng.poisson(0.1, 2000)]:
        assert pipe.detect(x[700:], reference=x[:700] if with_reference else None).flags.mean() <= 0.005


@pytest.mark.parametrize("length", [1, 2, 5, 30])
def test_a_very_short_series_gets_finite_scores(pipe, rng, length):
    for reference in (None, rng.normal(size=3), rng.normal(size=300)):
        scores = pipe.detect(rng.normal(size=length), reference=reference).scores
        assert scores.shape == (length,) and np.isfinite(scores).all()


def test_resampling_interpolates_up_averages_down_and_skips_padding():
    assert resample(torch.tensor([[np.nan, 0.0, 2, 6]]), 5).tolist() == [pytest.approx([0, 1, 2, 4, 6])]
    assert resample(torch.tensor([[0.0, 2, 6, 8, 1, 3]]), 3).tolist() == [pytest.approx([1, 7, 2])]


def test_long_series_that_differ_only_in_fine_detail_embed_apart(pipe, rng):
    slow = wave(5000, 1000)
    a, again, b = pipe.embed([slow + 0.3 * wave(5000, p) + 0.01 * rng.normal(size=5000) for p in (5, 5, 10)])
    assert np.linalg.norm(a - b) > 1.5 * np.linalg.norm(a - again)


def cases(rng, count):
    """Three channels of unequal lengths, with gaps; only the last tells the class."""
    labels, series = np.resize(["ramp", "wave", "flat"], count), []
    for label in labels:
        x = 0.3 * rng.normal(size=(rng.integers(40, 90), 3))
        x[:, 2] += {"ramp": np.linspace(-1, 1, len(x)), "wave": wave(len(x), 12), "flat": 0}[label]
        series.append(np.where(rng.random(x.shape) < 0.05, np.nan, x))
    return series, labels


def test_the_classifier_learns_and_gives_probabilities(pipe, rng):
    classifier = SymTimeClassifier(pipe.model).fit(*cases(rng, 45))
    series, labels = cases(rng, 30)
    probabilities = classifier.predict_proba(series)
    assert classifier.classes_.tolist() == ["flat", "ramp", "wave"]
    assert classifier.score(series, labels) >= 0.9
    np.testing.assert_allclose(probabilities.sum(1), 1)
    assert probabilities.max(1).mean() > 0.7
    np.testing.assert_allclose(classifier.predict_proba(series[:1]), probabilities[:1], atol=0.01)
    with pytest.raises(ValueError, match="1 channels, but fit saw 3"):
        classifier.predict([wave(50)])


def test_the_classifier_works_with_scikit_learn(rng):
    table = pd.DataFrame([wave(60, period) + 0.2 * rng.normal(size=60) for period in (8, 20) * 8])
    classifier = clone(SymTimeClassifier("symtime-small"))
    assert cross_val_score(classifier, table, [0, 1] * 8, cv=2).mean() == 1
    with pytest.raises(NotFittedError):
        classifier.predict(table)
    for labels, cause in (([0] * 16, "one class"), ([0, 1], "16 series but 2 labels")):
        with pytest.raises(ValueError, match=cause):
            classifier.fit(table, labels)


def test_a_faint_lasting_change_outranks_the_noise_around_it(pipe, rng):
    x = wave(3000) + 0.2 * rng.normal(size=3000)
    x[2000:2300] += 0.25 * rng.normal(size=300)
    found, odd = pipe.detect(x[1000:], reference=x[:1000]), np.isin(np.arange(1000, 3000), range(2000, 2300))
    assert metrics.average_precision(odd, found.scores) > 0.9
    np.testing.assert_array_equal(found.flags, found.scores > found.threshold)


def test_a_series_that_is_odd_all_through_is_flagged_all_through(pipe, rng):
    x = wave(1600) + 0.1 * rng.normal(size=1600)
    assert pipe.detect(x[800:] + 5, reference=x[:800]).flags.mean() > 0.95


def test_gaps_in_a_random_walk_are_filled_about_as_well_as_by_straight_lines(pipe, rng):
    walks = rng.normal(size=(800, 12)).cumsum(0)
    gappy = np.where(rng.random(walks.shape) < 0.25, np.nan, walks)
    straight = pd.DataFrame(gappy).interpolate(limit_direction="both").to_numpy()
    assert np.abs(pipe.impute(gappy) - walks).mean() < 1.003 * np.abs(straight - walks).mean()


def test_batches_run_side_by_side_keep_their_order_and_give_the_threads_back(rng):
    series = [rng.normal(size=length) for length in rng.integers(1, 300, 60)]

    def fail(_):
        raise ValueError("no good")

    before, sums = torch.get_num_threads(), np.empty(len(series))
    torch.set_num_threads(3)
    try:
        for chosen, result in map_batches(lambda rows: rows.nansum(1), series, torch.device("cpu"), batch_size=4):
            sums[chosen] = result
        with pytest.raises(ValueError, match="no good"):
            list(map_batches(fail, series, torch.device("cpu"), batch_size=4))
        with ThreadPoolExecutor(1) as later:
            assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)
    np.testing.assert_allclose(sums, [x.sum() for x in series])
