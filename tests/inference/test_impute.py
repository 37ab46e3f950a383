"""The bundled model's gap filling, on synthetic series."""

import numpy as np
import pandas as pd
import pytest

from tests.problems import wave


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


def test_gaps_in_a_random_walk_are_filled_about_as_well_as_by_straight_lines(pipe, rng):
    walks = rng.normal(size=(800, 12)).cumsum(0)
    gappy = np.where(rng.random(walks.shape) < 0.25, np.nan, walks)
    straight = pd.DataFrame(gappy).interpolate(limit_direction="both").to_numpy()
    assert np.abs(pipe.impute(gappy) - walks).mean() < 1.003 * np.abs(straight - walks).mean()
