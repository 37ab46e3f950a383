import numpy as np
import pandas as pd
import pytest
from sktime.forecasting.base import ForecastingHorizon
from sktime.forecasting.model_evaluation import evaluate
from sktime.performance_metrics.forecasting import MeanAbsoluteError
from sktime.split import ExpandingWindowSplitter
from sktime.utils.estimator_checks import check_estimator

from symtime_hf.integrations.sktime import SymTimeForecaster

WEEK = list(range(1, 8))


def cut(shops, index=("shop", "day")):
    return (shops[part].set_index(list(index)) for part in (shops["day"] < "2024-04-03", shops["day"] >= "2024-04-03"))


def test_sktimes_own_checks(tiny):
    results = check_estimator(SymTimeForecaster(tiny), verbose=False)
    assert len(results) > 100
    assert {name: result for name, result in results.items() if result != "PASSED"} == {}


@pytest.mark.parametrize("index", [("shop", "day"), ("region", "shop", "day")])
def test_a_panel_has_the_pipelines_numbers(pipe, shops, expected, index):
    past, ahead = cut(shops.assign(region="north"), index)
    forecaster = SymTimeForecaster(pipe).fit(past[["visits", "sales"]], past[["price", "offer", "orders"]])
    wanted = expected(shops, ["0.1", "0.5"], 93, ["visits", "sales"], ["price", "offer"], ["orders"])
    quantiles = forecaster.predict_quantiles(WEEK, ahead[["offer", "price"]], alpha=[0.1, 0.5])
    assert quantiles.index.equals(ahead.index)
    np.testing.assert_allclose(quantiles, wanted.reshape(21, 4), rtol=1e-5)
    np.testing.assert_allclose(forecaster.predict(WEEK, ahead[["offer", "price"]]), quantiles.iloc[:, 1::2], rtol=1e-5)


def test_evaluate_agrees_with_a_backtest_and_hides_the_future_of_past_covariates(pipe, shops):
    shop = shops[:100].set_index("day").to_period("D")
    windows = ExpandingWindowSplitter(WEEK, initial_window=79, step_length=7)
    ours = pipe.backtest(shops[:100], 7, windows=3, target="sales", covariates="price", past_covariates="orders")
    for strategy in ("refit", "update"):
        forecaster = SymTimeForecaster(pipe, past_covariates=["orders"])
        scores = evaluate(
            forecaster, windows, shop["sales"], shop[["price", "orders"]], strategy, MeanAbsoluteError(), False, "raise"
        )
        assert scores["test_MeanAbsoluteError"].mean() == pytest.approx(ours["mae"].iloc[-1], rel=1e-3)


def test_a_series_that_ends_early_is_forecast_from_its_own_end(pipe, shops):
    past, _ = cut(shops)
    forecaster = SymTimeForecaster(pipe, cross_learning=False).fit(past[["sales"]][:-2])
    alone = SymTimeForecaster(pipe).fit(past.loc["c", ["sales"]][:-2].asfreq("D"))
    pd.testing.assert_frame_equal(forecaster.predict([1, 3]).loc["c"], alone.predict([1, 3]), check_freq=False)
    day = ForecastingHorizon(pd.DatetimeIndex(["2024-04-03"], freq="D"), is_relative=False)
    assert forecaster.predict(day).loc["c"].iloc[0, 0] == pytest.approx(alone.predict([3]).iloc[0, 0], rel=1e-5)


def test_a_moving_cutoff_does_not_see_what_fit_saw_after_it(pipe, shops):
    sales = shops[:100].set_index("day").to_period("D")["sales"]
    windows = ExpandingWindowSplitter(1, initial_window=8, step_length=100)
    found = SymTimeForecaster(pipe).fit(sales).update_predict(sales[80:], windows)
    pd.testing.assert_series_equal(found, SymTimeForecaster(pipe).fit(sales[:88]).predict(1), check_freq=False)


def test_covariates_that_do_not_fit_are_refused(pipe, shops):
    past, ahead = cut(shops[:100], ["day"])
    forecaster = SymTimeForecaster(pipe).fit(past["sales"], past[["price"]])
    with pytest.raises(ValueError, match="a row for each time of `fh`, up to 2024-04-09"):
        forecaster.predict(WEEK, ahead[["price"]][:5])
    with pytest.raises(ValueError, match="'orders', whose past `fit` did not get"):
        forecaster.predict(WEEK, ahead[["price", "orders"]])
    with pytest.raises(ValueError, match="`past_covariates` names 'order'"):
        SymTimeForecaster(pipe, ["order"]).fit(past["sales"], past[["price"]]).predict(WEEK)


def test_the_manual(run_docs):
    assert run_docs("sktime")["interval"].shape == (14, 2)
