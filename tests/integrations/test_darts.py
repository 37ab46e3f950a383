import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries
from darts.metrics import mae, mql
from darts.models import NaiveSeasonal

from symtime_hf.integrations.darts import SymTimeDartsModel

LEVELS = ["0.1", "0.5", "0.9"]


def each(shops, *columns, days=100):
    return [TimeSeries.from_dataframe(rows[:days], "day", list(columns)) for _, rows in shops.groupby("shop")]


def test_quantiles_and_median_are_the_pipelines(pipe, shops, expected):
    series = each(shops, "sales", "visits", days=93)
    given = {"series": series, "past_covariates": each(shops, "orders"), "future_covariates": each(shops, "price")}
    model = SymTimeDartsModel(pipe).fit(**given)
    wanted = expected(shops, LEVELS, target=["sales", "visits"], known=["price"], past=["orders"])
    quantiles, medians = model.predict(7, **given, predict_likelihood_parameters=True), model.predict(7, **given)
    np.testing.assert_allclose([one.values() for one in quantiles], wanted.reshape(3, 7, 6), rtol=1e-5)
    np.testing.assert_allclose([one.values() for one in medians], wanted[..., 1], rtol=1e-5)
    assert list(quantiles[0].components[2:4]) == ["sales_q0.900", "visits_q0.100"]
    assert medians[0].time_index.equals(pd.date_range("2024-04-03", periods=7))


def test_samples_are_the_pipelines_paths(pipe, shops):
    model = SymTimeDartsModel(pipe).fit(each(shops, "sales", "visits")[0])
    drawn = model.predict(7, num_samples=20, random_state=3)
    paths = pipe.sample(shops.loc[:99, ["day", "sales", "visits"]], 7, paths=20, seed=3)
    wanted = paths[paths["target"] == "visits"].pivot(index="day", columns="path", values="value")
    np.testing.assert_allclose(drawn["visits"].all_values()[:, 0], wanted, rtol=1e-5)
    assert model.predict(7, num_samples=20) != model.predict(7, num_samples=20)


@pytest.mark.parametrize("retrain", [True, False])
def test_darts_backtest_agrees_with_ours(pipe, shops, retrain):
    names = {"series": "sales", "past_covariates": "orders", "future_covariates": "price"}
    given = {role: each(shops, column)[0] for role, column in names.items()}
    windows = {"start": -21, "start_format": "position", "forecast_horizon": 7, "stride": 7}
    model = SymTimeDartsModel(pipe) if retrain else SymTimeDartsModel(pipe).fit(**given)
    error = model.backtest(**given, **windows, retrain=retrain, metric=mae)
    ours = pipe.backtest(shops[:100], 7, windows=3, target="sales", covariates="price", past_covariates="orders")
    assert error == pytest.approx(ours["mae"].iloc[-1], rel=1e-3)
    assert error < NaiveSeasonal(7).backtest(given["series"], **windows, metric=mae)


def test_darts_scores_the_quantiles(pipe, shops, expected):
    series, model = each(shops, "sales")[0], SymTimeDartsModel(pipe)
    options = {"predict_likelihood_parameters": True, "metric": mql, "metric_kwargs": {"q": 0.9}}
    loss = model.backtest(series, start=-7, start_format="position", forecast_horizon=7, **options)
    errors = series.values()[-7:, 0] - expected(shops[:100], ["0.9"]).ravel()
    assert loss == pytest.approx(2 * np.maximum(0.9 * errors, -0.1 * errors).mean(), rel=1e-4)


@pytest.mark.parametrize(
    "times",
    [
        pd.RangeIndex(10, 130, 2),
        pd.date_range("2020-01-31", periods=60, freq="ME"),
        pd.date_range("2024-01-01", periods=60, freq="B"),
    ],
)
def test_a_forecast_continues_its_series(pipe, times):
    labels = pd.DataFrame({"size": [3.0]})
    whole = TimeSeries.from_times_and_values(times, np.full(60, 4, np.float32), static_covariates=labels)
    forecast = SymTimeDartsModel(pipe).fit([whole[:50]]).predict(10)
    assert forecast.time_index.equals(times[50:])
    assert forecast.dtype == np.float32
    assert forecast.static_covariates.equals(whole.static_covariates)
    np.testing.assert_allclose(forecast.values(), 4, rtol=0.01)


def test_a_saved_model_forecasts_the_same(pipe, shops, tmp_path):
    for source in ("symtime-small", pipe):
        model = SymTimeDartsModel(source).fit(each(shops, "sales", days=93)[0], None, each(shops, "price")[0])
        forecast = model.predict(7)
        model.save(tmp_path / "model.pkl")
        assert SymTimeDartsModel.load(tmp_path / "model.pkl", trusted=source is pipe).predict(7) == forecast


def test_what_cannot_be_forecast_is_refused(pipe, shops):
    series, prices = each(shops, "sales"), each(shops, "price")
    with pytest.raises(ValueError, match="must be fit"):
        SymTimeDartsModel(pipe).predict(7, series)
    with pytest.raises(ValueError, match="pass the `series`"):
        SymTimeDartsModel(pipe).fit(series[0]).fit(series).predict(7)
    with pytest.raises(ValueError, match="`future_covariates` must reach 2024-04-16"):
        SymTimeDartsModel(pipe).fit(series[0], future_covariates=prices[0]).predict(7)
    with pytest.raises(ValueError, match="give each its own covariates"):
        SymTimeDartsModel(pipe).fit(series).predict(7, series, past_covariates=prices[0])


def test_the_manual(run_docs):
    names = run_docs("Darts")
    assert (names["quantiles"].shape, names["paths"].shape) == ((7, 3, 1), (7, 1, 200))
