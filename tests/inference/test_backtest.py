import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import mean_pinball_loss, root_mean_squared_error

STEPS = np.arange(70)
SHOPS = pd.DataFrame(
    {
        "shop": np.repeat([1, 2], 70),
        "day": np.tile(pd.date_range("2024-01-01", periods=70), 2),
        "y": np.r_[STEPS + 10.0 * (STEPS % 7), 100 + np.random.default_rng(0).normal(size=70)],
    }
)


def test_each_window_is_the_forecast_from_its_past_alone(pipe):
    details = pipe.backtest(SHOPS, 5, windows=2, stride=3, details=True)
    assert details["cutoff"].unique().strftime("%m-%d").tolist() == ["03-02", "03-05"]
    for cutoff, window in details.groupby("cutoff"):
        expected = pipe.forecast(SHOPS[SHOPS["day"] <= cutoff], 5)
        pd.testing.assert_frame_equal(window[expected.columns].reset_index(drop=True), expected, atol=0.5)
        assert_allclose(window["actual"], expected.merge(SHOPS)["y"])


def test_scores_are_those_of_the_details(pipe):
    scores, details = (pipe.backtest(SHOPS, 7, windows=3, details=flag) for flag in (False, True))
    errors = (details["actual"] - details["0.5"]).abs().groupby(details["shop"]).mean()
    held = details["actual"].between(details["0.1"], details["0.9"]).groupby(details["shop"]).mean()
    assert scores["target"].tolist() == ["y", "y", "overall"]
    assert scores["windows"].tolist() == [3, 3, 6]
    assert_allclose(scores[["mae", "coverage"]], np.c_[[*errors, errors.mean()], [*held, held.mean()]])
    # The first shop gains 7 a week, so last week's values are always 7 too low.
    assert_allclose(scores.loc[0, ["naive_mae", "naive_mase", "mase"]].tolist(), [7, 1, errors[1] / 7])
    assert scores["relative_mae"][2] == pytest.approx(scores["mase"][:2].sum() / scores["naive_mase"][:2].sum())


def test_missing_values_count_nowhere(pipe):
    gappy = SHOPS[:70].assign(y=SHOPS["y"].drop([56, 69]))
    details = pipe.backtest(gappy, 7, windows=1, details=True)
    assert_allclose(details["actual"] - details["naive"], [14, 7, 7, 7, 7, 7, np.nan])
    assert pipe.backtest(gappy, 7, windows=1)["naive_mae"][0] == pytest.approx(49 / 6)


def test_short_series_get_the_windows_that_fit(pipe):
    with pytest.warns(UserWarning, match="series 2 has too few values"):
        scores = pipe.backtest([STEPS, STEPS[:25], STEPS[:10]], 10)
    assert scores["windows"].tolist() == [5, 2, 7]
    with pytest.raises(ValueError, match="lower `horizon`"):
        pipe.backtest(STEPS, 70)
    with pytest.raises(ValueError, match="`windows` must be from 1"):
        pipe.backtest(STEPS, 7, windows=0)


def test_the_mean_and_the_quantiles_are_scored_too(pipe):
    scores, details = (pipe.backtest(SHOPS, 7, windows=3, quantiles=[0.9], details=flag) for flag in (False, True))
    miss = details["mean"] - details["actual"]
    for row, (_, shop) in enumerate(details.groupby("shop")):
        loss = mean_pinball_loss(shop["actual"], shop["0.9"], alpha=0.9)
        expected = [miss[shop.index].mean(), root_mean_squared_error(shop["actual"], shop["mean"]), loss]
        assert_allclose(scores.loc[row, ["bias", "rmse", "quantile_loss"]].tolist(), expected)
    assert_allclose(scores.loc[2, ["bias", "rmse"]].tolist(), [miss.mean(), np.sqrt((miss**2).mean())])
