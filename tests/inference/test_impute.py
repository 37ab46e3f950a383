"""The bundled model's gap filling, on synthetic series."""

import numpy as np
import pandas as pd
import pytest
import torch

from symtime_hf import SymTimeForImputation
from tests.problems import wave


def test_gaps_are_filled_across_windows_and_at_both_ends(pipe, rng):
    truth = wave(5003) + 0.02 * rng.normal(size=5003)
    hidden = (rng.random(5003 // 10 + 1) < 0.2).repeat(10)[:5003]
    hidden[:7] = hidden[-7:] = True
    filled = pipe.impute(np.where(hidden, np.nan, truth))
    assert np.array_equal(filled[~hidden], truth[~hidden])
    assert np.abs(filled - truth)[hidden].max() < 0.3


def test_gaps_in_a_random_walk_are_filled_about_as_well_as_by_straight_lines(pipe, rng):
    walks = rng.normal(size=(800, 12)).cumsum(0)
    gappy = np.where(rng.random(walks.shape) < 0.25, np.nan, walks)
    straight = pd.DataFrame(gappy).interpolate(limit_direction="both").to_numpy()
    assert np.abs(pipe.impute(gappy) - walks).mean() < 1.003 * np.abs(straight - walks).mean()


def test_the_interval_holds_most_hidden_values_and_narrows_beside_a_twin(pipe, rng):
    walks = rng.normal(size=(20, 300, 1)).cumsum(1) * [1, -2] + rng.normal(0, 0.2, (20, 300, 2))
    hidden = np.arange(300) // 10 % 5 == 2
    gappy = np.where(np.c_[hidden, hidden & False], np.nan, walks)
    widths = []
    for channels in (1, 2):
        out = pipe.impute(gappy[..., :channels], quantiles=[0.1, 0.9])
        low, high = np.moveaxis(out.quantiles[:, hidden, 0], -1, 0)
        assert 0.7 < ((low <= walks[:, hidden, 0]) & (walks[:, hidden, 0] <= high)).mean() < 0.9
        assert (out.quantiles[:, ~hidden, 0] == walks[:, ~hidden, :1]).all()
        widths.append((high - low).mean())
    assert widths[1] < 0.3 * widths[0]


def test_a_table_gains_a_column_for_each_level(pipe):
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=60), "y": wave(60, 7)}).drop(index=30)
    out = pipe.impute(table, quantiles=[0.1, 0.9], add_rows=True)
    assert list(out) == ["day", "y", "y_0.1", "y_0.9"]
    assert out["y_0.1"][30] < out["y"][30] < out["y_0.9"][30] < out["y_0.1"][30] + 0.3


def test_a_wild_value_spoils_no_fill_and_is_kept(pipe):
    truth = 100 + 10 * wave(60, 20)
    seen = np.where(np.isin(np.arange(60), [5, 6, 31]), np.nan, truth)
    seen[3] = 1e6
    filled = pipe.impute(seen)
    assert filled[3] == 1e6
    assert np.abs(filled - truth)[[5, 6, 31]].max() < 1.5


def test_padding_moves_no_fill_of_a_series_with_many_windows_and_long_gaps(tiny, rng):
    model = SymTimeForImputation.from_pretrained(tiny)
    for length in rng.integers(60, 400, 5):
        values = rng.normal(size=(1, length, 1)).cumsum(1) * [1, 2] + rng.normal(0, 0.1, (1, length, 2))
        values[0, rng.random((length, 2)) < 0.1] = values[0, 10:50, 0] = np.nan
        padded = np.pad(values, ((0, 0), (rng.integers(1, 200), 0), (0, 0)), constant_values=np.nan)
        alone, beside = (model(torch.tensor(x)).quantile_outputs[:, -length:] for x in (values, padded))
        torch.testing.assert_close(beside, alone, atol=5e-3, rtol=5e-3)


def test_a_lone_value_fills_a_long_series(untrained):
    x = np.full(5000, np.nan)
    x[1234] = 3.5
    np.testing.assert_allclose(untrained.impute(x), 3.5)


def test_other_channels_help_where_they_can_and_do_no_harm_where_they_cannot(untrained, rng):
    walk, stranger = rng.normal(size=(2, 1500)).cumsum(1)
    hidden = (rng.random(75) < 0.2).repeat(20)
    gappy = np.where(hidden, np.nan, walk)

    def error(*others):
        return np.abs(untrained.impute(np.column_stack([gappy, *others]))[:, 0] - walk)[hidden].mean()

    assert error(5 - 2 * walk + 0.2 * rng.normal(size=1500)) < 0.2 * error()
    assert error(stranger) < 1.02 * error()


@pytest.mark.parametrize("length", [14, 24, 40])
def test_a_short_series_uses_a_twin_and_ignores_a_stranger(untrained, rng, length):
    walks, strangers = rng.normal(size=(2, 40, length, 1)).cumsum(2)
    gappy = walks.copy()
    gappy[:, 6:10] = np.nan

    def error(*others):
        return np.abs(untrained.impute(np.dstack([gappy, *others]))[..., :1] - walks).sum()

    assert error(7 - 2 * walks) < 0.2 * error()
    assert error(strangers) < 1.05 * error()
