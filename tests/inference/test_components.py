import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose


@pytest.fixture
def shop(rng):
    days = pd.date_range("2024-01-01", periods=314)
    parts = pd.DataFrame({"level": 100 + 0.2 * np.arange(314), "season": 10 * np.sin(2 * np.pi * np.arange(314) / 7)})
    parts["promo"] = 30.0 * np.r_[rng.random(300) < 0.15, np.arange(14) == 3]
    table = pd.DataFrame({"day": days, "promo": parts["promo"] > 0, "y": rng.normal(parts.sum(axis=1), 1)})
    return table[:300], table[300:].drop(columns="y"), parts[300:]


@pytest.mark.parametrize("horizon", [1, 7, 14])
def test_the_components_are_those_that_made_the_series(pipe, shop, horizon):
    past, future, parts = shop
    out = pipe.forecast(past, horizon, future=future, components=True)
    assert_allclose(out[list(parts)].sum(axis=1), out["mean"])
    assert_allclose(out[list(parts)], parts[:horizon], atol=2)
    assert_allclose(out["mean"], pipe.forecast(past, horizon, future=future)["mean"])


def test_they_add_up_to_a_running_total_too_and_keep_their_names(pipe, shop):
    past, future = (table.rename(columns={"promo": "season"}) for table in shop[:2])
    out = pipe.forecast(past, 14, future=future, components=True, cumulative=True)
    assert_allclose(out[["level", "season", "season_effect"]].sum(axis=1), out["mean"])
    assert out["season_effect"].iloc[-1] == pytest.approx(30, abs=4)


def test_a_peak_seen_once_a_year_ago_is_season(pipe, rng):
    weeks = pd.date_range("2022-09-02", periods=62, freq="W-FRI")
    peak = (weeks.month == 12) & (weeks.day > 8) & (weeks.day < 26)
    out = pipe.forecast(pd.DataFrame({"week": weeks, "y": rng.normal(100 + 80 * peak, 3)}), 8, components=True)
    assert np.ptp(out["level"]) < 10
    assert out["season"].max() > 50


def test_a_year_ahead_tells_trend_from_season(pipe, rng):
    months, time = pd.date_range("2015", periods=96, freq="MS"), np.arange(108)
    wave = 10 * np.sin(2 * np.pi * time / 12)
    series = {"both": 100 + time + wave, "neither": 100 + rng.normal(0, 3, 108).cumsum()}
    table = pd.DataFrame(series)[:96].set_axis(months) + rng.normal(0, 0.5, (96, 2))
    out = pipe.forecast(table, 12, components=True, cross_learning=False)
    assert_allclose(out["season"], np.r_[wave[96:], np.zeros(12)], atol=2)


def test_noise_and_walks_have_no_season(pipe, rng):
    noise = rng.normal(size=(20, 200))
    out = pipe.forecast([*noise, *noise.cumsum(1), [1.0], np.zeros(9)], 10, components=True)
    assert_allclose(out.components["level"] + out.components["season"], out.mean)
    assert out.components["season"].any(axis=1).mean() < 0.15


def test_the_picture_names_them_and_marks_the_events(pipe, shop):
    past, future, _ = shop
    pipe.forecast(past, 14, future=future, components=True, plot=(figure := Figure()))
    assert {"Level", "season", "promo"} <= {text.get_text().strip() for text in figure.legends[0].get_texts()}
    (marks,) = (line for line in figure.axes[0].lines if line.get_label().strip() == "promo")
    assert marks.get_xdata()[-1] == future["day"].iloc[3]
