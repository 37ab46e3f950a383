"""Anomaly scores, flags and incidents on series whose faults are plain to anyone."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import symtime_hf as st
from symtime_hf.evaluation import metrics
from tests.problems import wave

KINDS = ["spike", "level shift", "changed shape", "changed noise", "stuck", "missing"]


def with_fault(rng, kind):
    x = wave(2400) + 0.1 * rng.normal(size=2400)
    span = slice(1700, 1701 if kind == "spike" else 1760)
    changed = [
        x + 2,
        x + 2,
        wave(2400, 12) + x - wave(2400),
        x + 0.6 * rng.normal(size=2400),
        0 * x + x[1700],
        x * np.nan,
    ]
    x[span] = changed[KINDS.index(kind)][span]
    return x, span


@pytest.mark.parametrize("with_reference", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_fault_is_one_incident_of_that_kind_which_hugs_it(pipe, rng, kind, with_reference):
    x, span = with_fault(rng, kind)
    (incident,) = pipe.incidents(x[900:], reference=x[:900] if with_reference else None).itertuples()
    assert abs(900 + incident.start - span.start) <= 12 and abs(900 + incident.end - span.stop) <= 12
    assert incident.start <= incident.peak <= incident.end
    assert incident.kind == kind or (kind, incident.kind) == ("changed shape", "changed noise")


def test_random_weights_flag_less_precisely_and_name_no_kind(pipe, untrained, rng):
    cases = [with_fault(rng, kind) for kind in KINDS]

    def quality(model):
        flags = [each.flags for each in model.detect([x for x, _ in cases])]
        f1 = [metrics.f1(np.isin(range(2400), range(2400)[s]), f) for (_, s), f in zip(cases, flags, strict=True)]
        named = model.incidents([x for x, _ in cases]).sort_values("score").groupby("series").kind.last()
        return np.mean(f1), sum(kind == KINDS[series] for series, kind in named.items())

    (f1, kinds), (random_f1, random_kinds) = quality(pipe), quality(untrained)
    assert f1 > 0.8 > random_f1 and kinds >= 5 and random_kinds <= 2


@pytest.mark.parametrize("with_reference", [False, True])
def test_a_channel_that_stops_following_another_is_blamed_though_each_looks_normal(pipe, rng, with_reference):
    source, other, loner = (np.convolve(noise, np.ones(8) / 3, "same") for noise in rng.normal(size=(3, 2400)))
    table = pd.DataFrame(np.c_[source, 50 - 3 * source, loner] + 0.05 * rng.normal(size=(2400, 3)), columns=[*"abc"])
    table.loc[1700:1780, "a"] = other[1700:1781]
    table.index = pd.date_range("2024-01-01", periods=2400, freq="h")
    found = pipe.incidents(table[900:], reference=table[:900] if with_reference else None)
    worst = found.loc[found.score.idxmax()]
    assert table.index[1690] <= worst.start < worst.end <= table.index[1790] and (worst.end - worst.start).days >= 1
    assert worst.kind == "broken relation" and "a" in worst.channels and "c" not in worst.channels


@pytest.mark.parametrize("length", [12, 30, 300])
def test_one_spike_gets_a_few_flags_in_a_short_or_flat_series(pipe, rng, length):
    spike = np.arange(length) == length // 2
    for x in (100 + rng.normal(size=length) + 1e5 * spike, 7.0 * spike):
        flags = pipe.detect(x).flags
        assert flags[length // 2] and flags.sum() <= 5


@pytest.mark.parametrize("row", [0, 3, 499])
def test_a_spike_at_either_end_is_found(pipe, rng, row):
    x = wave(500) + 0.05 * rng.normal(size=500)
    x[row] += 4
    assert abs(pipe.detect(x).scores.argmax() - row) <= 1


def test_a_strong_incident_does_not_hide_a_plain_spike(pipe, rng):
    x, _ = with_fault(rng, "stuck")
    x[1200] += 3
    assert pipe.detect(x[900:], reference=x[:900]).flags[300]


def test_an_outage_in_the_reference_does_not_hide_the_next(pipe, rng):
    x = 5 + wave(3000) + 0.2 * rng.normal(size=3000)
    x[800:848] = x[2500:2548] = 0
    assert pipe.detect(x[2000:], reference=x[:2000]).flags[500:548].mean() > 0.5


def test_a_series_that_starts_with_an_outage_is_not_taken_for_padded(pipe, rng):
    x = wave(1200) + 0.1 * rng.normal(size=1200)
    x[600:648] = np.nan
    assert pipe.detect(x[600:], reference=x[:600]).flags[:48].mean() > 0.8


@pytest.mark.parametrize("with_reference", [False, True])
def test_clean_series_are_hardly_flagged(pipe, rng, with_reference):
    noise, time = rng.normal(size=2000), np.arange(2000)
    clean = [
        wave(2000),
        wave(2000) + noise / 3,
        noise,
        time / 99 + noise,
        np.ones(2000),
        1.003**time * (1 + noise / 50),
    ]
    clean += [rng.poisson(3, 2000), rng.poisson(0.1, 2000), np.round(20 + wave(2000, 300) + noise / 10), noise.cumsum()]
    found = pipe.detect([x[700:] for x in clean], reference=[x[:700] for x in clean] if with_reference else None)
    assert max(each.flags.mean() for each in found[:-1]) <= 0.002 and found[-1].flags.mean() <= 0.03


def test_growth_that_the_reference_shows_is_no_anomaly_but_a_fault_on_top_of_it_is(pipe, rng):
    time, noise = np.arange(2100), 0.05 * rng.normal(size=2100)
    for x in (wave(2100) + time / 1500 + noise, (4 + wave(2100) + noise) * np.exp(time / 900)):
        assert not pipe.detect(x[700:], reference=x[:700]).flags.any()
        x[1800:1840] = x[1800]
        assert pipe.detect(x[700:], reference=x[:700]).flags[1100:1140].any()


@pytest.mark.parametrize("length", [1, 2, 5, 30])
def test_a_very_short_series_gets_finite_scores(pipe, rng, length):
    for reference in (None, rng.normal(size=1), rng.normal(size=3), rng.normal(size=300)):
        scores = pipe.detect(rng.normal(size=length), reference=reference).scores
        assert scores.shape == (length,) and np.isfinite(scores).all()


def test_a_faint_lasting_change_outranks_the_noise_around_it(pipe, rng):
    x = wave(3000) + 0.2 * rng.normal(size=3000)
    x[2000:2300] += 0.25 * rng.normal(size=300)
    odd = np.isin(np.arange(1000, 3000), range(2000, 2300))
    assert metrics.average_precision(odd, pipe.detect(x[1000:], reference=x[:1000]).scores) > 0.9


def test_a_series_that_is_odd_all_through_is_flagged_all_through(pipe, rng):
    x = wave(1600) + 0.1 * rng.normal(size=1600)
    assert pipe.detect(x[800:] + 5, reference=x[:800]).flags.mean() > 0.9


@pytest.mark.parametrize("references", [0, 1, 3])
def test_neither_its_batch_nor_its_units_change_a_series_scores(rng, references):
    pipe = st.SymTimePipeline.from_pretrained("symtime-small", dtype="float32")
    series, normal = (
        [wave(n)[:, None] * [1, 2] + rng.normal(0, 0.2, (n, 2)) for n in (600, 530, 490)] for _ in range(2)
    )
    series[2][200:230, 0] = np.nan
    together = pipe.detect(series, normal[-references:] if references else None)[2]
    alone = pipe.detect(1e6 * series[2] - 5e9, 1e6 * normal[2] - 5e9 if references else None)
    assert_allclose(together.channel_scores, alone.channel_scores, atol=0.01, rtol=0.01)


def test_sensitivity_moves_the_threshold_and_no_score(pipe, rng):
    table = pd.DataFrame({"y": with_fault(rng, "changed noise")[0]})
    keen, usual = pipe.detect(table, sensitivity=4), pipe.detect(table)
    assert_array_equal(keen.score, usual.score)
    assert_array_equal(keen.flag, keen.score > 0.25)
    assert set(keen.threshold) == {0.25} and keen.flag.sum() > usual.flag.sum() > 0
    for wrong in (0, -1, np.nan, "high"):
        with pytest.raises(ValueError, match="`sensitivity` must be a number above 0"):
            pipe.detect(table, sensitivity=wrong)


def test_incidents_carry_their_series_id_and_the_times_of_a_log_with_repeats(pipe, rng):
    times = pd.Timestamp("2024-05-01") + pd.to_timedelta(rng.integers(0, 90, 400).cumsum(), "s")
    log = pd.concat(pd.DataFrame({"host": host, "time": times, "load": rng.normal(size=400)}) for host in "ab")
    none = pipe.incidents(log, id_column="host")
    log.iloc[650, 2] = 40
    found = pipe.incidents(log, id_column="host")
    assert list(found) == list(none) == ["host", "start", "end", "peak", "score", "kind", "channels"] and none.empty
    assert found[["host", "peak", "channels"]].to_numpy().tolist() == [["b", times[250], "load"]]


def test_a_column_that_has_died_since_the_reference_is_an_incident(pipe, rng):
    table = pd.DataFrame({"flow": wave(700) + 0.1 * rng.normal(size=700), "heat": rng.normal(size=700)})
    (incident,) = pipe.incidents(table[500:].assign(heat=np.nan), reference=table[:500]).itertuples()
    assert (incident.kind, incident.channels) == ("missing", "heat") and incident.end - incident.start > 180


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_extreme_units_hide_no_spike(pipe, rng, unit):
    x = rng.normal(size=200) + 20 * (np.arange(200) == 120)
    assert pipe.detect(unit * x).flags[120]
