import datasets
import fev
import numpy as np
import pytest

from symtime_hf.integrations.fev import SymTimeFevModel


@pytest.fixture
def task(tmp_path):
    def task(table, **settings):
        rows = [{"id": shop, **rows.drop(columns="shop").to_dict("list")} for shop, rows in table.groupby("shop")]
        datasets.Dataset.from_list([row | {"region": "north"} for row in rows]).to_parquet(tmp_path / "shops.parquet")
        settings = {"target": "sales", "horizon": 7, "seasonality": 7, "timestamp_column": "day"} | settings
        return fev.Task(dataset_path=str(tmp_path / "shops.parquet"), **settings)

    return task


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")


def values(predictions, target, columns):
    return np.stack([predictions[target].to_dict()[name] for name in columns], axis=-1)


def test_each_window_has_the_pipelines_numbers(pipe, shops, task, expected):
    columns = {"known_dynamic_columns": ["offer", "price"], "past_dynamic_columns": ["orders"]}
    job = task(
        shops,
        target=["sales", "visits"],
        num_windows=2,
        quantile_levels=[0.1, 0.9],
        static_columns=["region"],
        **columns,
    )
    for days, predictions in zip([86, 93], SymTimeFevModel(pipe).fit_predict(job), strict=True):
        wanted = expected(shops, ["0.1", "0.9", "0.5"], days, ["sales", "visits"], ["offer", "price"], ["orders"])
        for channel, target in enumerate(["sales", "visits"]):
            found = values(predictions, target, ["0.1", "0.9", "predictions"])
            np.testing.assert_allclose(found, wanted[:, :, channel], rtol=1e-5)


@pytest.mark.parametrize(("metric", "column"), [("MAE", "0.5"), ("RMSE", "mean")])
def test_the_point_forecast_suits_the_metric(pipe, shops, task, expected, metric, column):
    (predictions,) = SymTimeFevModel(pipe, cross_learning=False).fit_predict(task(shops, eval_metric=metric))
    wanted = expected(shops, [column], cross_learning=False)[:, :, 0]
    np.testing.assert_allclose(values(predictions, "sales", ["predictions"]), wanted, rtol=1e-5)


def test_the_summary_agrees_with_a_backtest(pipe, shops, task):
    job = task(shops, num_windows=3, eval_metric="MASE", known_dynamic_columns=["price"])
    model = fev.ForecastingModel.get_model_cls("symtime")(pipe)
    summary = job.evaluation_summary(model.fit_predict(job), "symtime", inference_time_s=model.inference_time)
    overall = pipe.backtest(shops, 7, windows=3, target="sales", covariates="price").iloc[-1]
    assert summary["test_error"] == pytest.approx(overall["mase"], rel=1e-3)
    assert summary["test_error"] < overall["naive_mase"]
    assert summary["inference_time_s"] > 0


def test_a_target_without_values_does_not_stop_the_task(pipe, shops, task):
    shops.loc[:92, "visits"] = np.nan
    job = task(shops, target=["sales", "visits"], eval_metric="MAE")
    with pytest.warns(UserWarning, match="series 0 has no value"):
        predictions = SymTimeFevModel(pipe).fit_predict(job)
    assert not values(predictions[0], "visits", ["predictions"])[0].any()
    assert values(predictions[0], "sales", ["predictions"]).min() > 30
    assert np.isfinite(job.evaluation_summary(predictions, "symtime")["test_error"])


def test_the_manual(run_docs):
    assert run_docs("fev")["summary"]["test_error"] < 1
