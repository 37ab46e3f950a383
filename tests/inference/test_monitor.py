"""Scores of a stream: from the past alone, whatever the chunks, and across a restart."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from symtime_hf import Monitor
from tests.problems import wave


@pytest.fixture
def plant(rng):
    """A reference and later rows: a wave, its twin, and a total that grows."""
    noise = 0.1 * rng.normal(size=(2600, 3))
    x = np.c_[wave(2600), 3 - 2 * wave(2600), 1.002 ** np.arange(2600) * (10 + noise[:, 2])] + noise
    return x[:600], x[600:]


@pytest.mark.parametrize("seed", range(2))
def test_scores_do_not_depend_on_the_chunks_or_on_later_rows(pipe, plant, seed):
    (reference, rows), rng = plant, np.random.default_rng(seed)
    rows[:5, 1] = rows[300:1100, 2] = rows[rng.random(2000) < 0.02, 0] = np.nan
    rows[1300:1700, 1] = rows[1300, 1] = 3.0
    monitor, cuts = pipe.monitor(reference), np.unique([1, 2, 3, 1101, 1102, *rng.integers(4, 2000, 25)])
    parts = [monitor.update(part).channel_scores for part in np.split(rows, cuts)]
    assert_allclose(np.concatenate(parts), pipe.monitor(reference).update(rows).channel_scores, atol=1e-6, rtol=1e-6)


@pytest.mark.parametrize(("fault", "delay"), [(9.0, 0), (0.3, 25), (np.nan, 25)])
def test_a_fault_is_flagged_soon_in_its_channel_and_normal_rows_are_not(pipe, plant, fault, delay):
    reference, rows = plant
    rows[1500:1560, 0] = fault
    found = pipe.monitor(reference).update(rows)
    assert found.flags[1500 : 1501 + delay].any() and found.flags[:1500].mean() < 0.005
    assert found.channel_scores[1500:1560].mean(0).argmax() < 2 and not found.flags[1850:].any()


def test_a_restored_monitor_goes_on_where_it_stood_and_its_file_does_not_grow(pipe, plant, tmp_path):
    (reference, rows), path = plant, tmp_path / "monitor.safetensors"
    monitor, sizes = pipe.monitor(reference, sensitivity=2), []
    for part in (rows[:0], rows[:1100], rows[1100:1903]):
        len(part) and monitor.update(part)
        monitor.save(path)
        sizes.append(path.stat().st_size)
    restored, kept = (each.update(rows[1903:]) for each in (Monitor.load(path), monitor))
    assert_allclose(restored.scores, kept.scores, atol=1e-9)
    assert restored.threshold == 0.5 and sizes[1] == sizes[2]
    path.write_text("a,b")
    with pytest.raises(ValueError, match="not a saved monitor"):
        Monitor.load(path)


def test_rows_come_as_a_table_a_mapping_or_an_array(pipe, plant):
    table = pd.DataFrame(np.vstack(plant), pd.date_range("2024-01-01", periods=2600, freq="min"), [*"abc"])
    expected, monitor = pipe.monitor(plant[0]).update(plant[1][:9]).scores, pipe.monitor(table[:600])
    scored = monitor.update(table[600:604][[*"cab"]])
    assert_array_equal(scored.index, table.index[600:604])
    assert list(scored)[3:] == ["score", "flag", "threshold", "score_a", "score_b", "score_c"]
    with pytest.raises(ValueError, match="lacks 'b'"):
        monitor.update(table[604:605][[*"ac"]])
    with pytest.raises(ValueError, match=r"must be \(rows, 3\)"):
        monitor.update([1.0, 2.0])
    later = [table.iloc[604], table.iloc[605].to_dict(), pl.DataFrame(table[606:608].to_dict("list"))]
    scores = [*scored.score, *(score for rows in later for score in monitor.update(rows)["score"])]
    assert_allclose([*scores, *monitor.update(plant[1][8]).scores], expected, atol=1e-6)


def test_a_monitor_follows_one_series(pipe, plant):
    with pytest.raises(ValueError, match="one series"):
        pipe.monitor([plant[0], plant[0]])


@pytest.mark.parametrize("period", [24, 288])
def test_a_spike_well_within_the_seasons_range_is_flagged_as_it_arrives(pipe, rng, period):
    x = 10 * wave(1800, period) + rng.normal(size=1800)
    x[1440] += 13
    flags = pipe.monitor(x[:900]).update(x[900:]).flags
    assert flags[540] and flags.sum() <= 12
