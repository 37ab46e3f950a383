import numpy as np
import pandas as pd
import pytest
from gluonts.dataset.pandas import PandasDataset
from gluonts.dataset.split import split
from gluonts.ev.metrics import MAE, MASE, MeanWeightedSumQuantileLoss
from gluonts.evaluation import Evaluator, make_evaluation_predictions
from gluonts.model import Predictor, evaluate_model
from gluonts.model.seasonal_naive import SeasonalNaivePredictor

from symtime_hf.integrations.gluonts import SymTimePredictor

KEYS = ["0.1", "0.5", "0.9", "mean"]


def windows(shops, count=1, **columns):
    columns = {"target": "sales"} | columns
    dataset = PandasDataset.from_long_dataframe(shops, item_id="shop", timestamp="day", freq="D", **columns)
    return split(dataset, offset=-7 * count)[1].generate_instances(7, windows=count)


def values(forecasts):
    return np.stack([np.stack([forecast[key] for key in KEYS], axis=-1) for forecast in forecasts])


def entry(target, start="2024-01-01", freq="D", **fields):
    return {"start": pd.Period(start, freq), "target": np.asarray(target, float), **fields}


@pytest.mark.parametrize("cross_learning", [True, False])
def test_each_rolling_window_has_the_pipelines_numbers(pipe, shops, expected, cross_learning):
    data = windows(shops, 2, feat_dynamic_real=["price"], past_feat_dynamic_real=["orders"])
    forecasts = list(SymTimePredictor(7, pipe, cross_learning=cross_learning).predict(data.input))
    assert [(f.item_id, f.start_date) for f in forecasts] == [(y["item_id"], y["start"]) for y in data.label]
    for window, days in enumerate([86, 93]):
        wanted = expected(shops, KEYS, days, known=["price"], past=["orders"], cross_learning=cross_learning)
        np.testing.assert_allclose(values(forecasts[window::2]), wanted[:, :, 0], rtol=1e-5)


def test_a_window_without_an_id_learns_nothing_from_a_later_one(pipe, shops):
    def first_window(sales):
        entries = [entry(sales[:days], feat_dynamic_real=[shops["price"][:100].to_numpy()]) for days in (20, 93)]
        return values(SymTimePredictor(7, pipe).predict(entries))[0]

    sales = shops["sales"][:100]
    np.testing.assert_allclose(first_window(sales), first_window(sales.where(sales.index < 20, -sales)), rtol=1e-5)


def test_many_series_and_channels_keep_their_places(pipe):
    levels = 1.0 + np.arange(12 * 11).reshape(12, 11)[::-1]
    entries = [entry(np.repeat(row[:, None], 20 + n, 1), item_id=str(-n)) for n, row in enumerate(levels)]
    medians = [forecast.median[0] for forecast in SymTimePredictor(2, pipe).predict(entries)]
    np.testing.assert_allclose(medians, levels, rtol=0.003)


def test_a_multivariate_target_keeps_its_order(pipe, shops, expected):
    data = windows(shops, target=["visits", "sales"])
    predictor = SymTimePredictor(7, pipe)
    wanted = expected(shops, KEYS, target=["visits", "sales"])
    np.testing.assert_allclose(values(predictor.predict(data.input)), wanted, rtol=1e-5)
    labels = np.stack([label["target"].T for label in data.label])
    score = evaluate_model(predictor, test_data=data, metrics=[MAE()]).iloc[0, 0]
    assert score == pytest.approx(np.abs(labels - wanted[..., 1]).mean(), rel=1e-4)


def test_codes_are_categories(pipe, shops, expected):
    shop = shops[shops["shop"] == "a"]
    one = entry(shop["sales"][:93], feat_dynamic_cat=pd.factorize(shop["offer"])[0][None])
    found = values(SymTimePredictor(7, pipe).predict([one]))
    np.testing.assert_allclose(found, expected(shop, KEYS, known=["offer"])[:, :, 0], rtol=1e-5)


def test_it_beats_seasonal_naive_in_the_evaluation_loop_and_covariates_help(pipe, shops):
    def scores(predictor, **columns):
        metrics = [MASE(), MeanWeightedSumQuantileLoss([0.1, 0.5, 0.9])]
        return evaluate_model(predictor, test_data=windows(shops, 3, **columns), metrics=metrics, seasonality=7).iloc[0]

    plain = scores(SymTimePredictor(7, pipe))
    assert (plain < scores(SeasonalNaivePredictor(7, season_length=7))).all()
    assert (scores(SymTimePredictor(7, pipe), feat_dynamic_real=["price"]) < plain).all()


def test_the_older_evaluator_works_with_covariates(pipe, shops, expected):
    dataset = windows(shops, feat_dynamic_real=["price"], past_feat_dynamic_real=["orders"]).dataset
    forecasts, actual = make_evaluation_predictions(dataset, SymTimePredictor(7, pipe))
    total = Evaluator(num_workers=0)(actual, forecasts)[0]["abs_error"]
    medians = expected(shops, ["0.5"], known=["price"], past=["orders"]).ravel()
    assert total == pytest.approx(np.abs(shops.groupby("shop").tail(7)["sales"] - medians).sum(), rel=1e-4)


@pytest.mark.parametrize("freq", ["10s", "15min", "h", "3h", "B", "W-TUE", "M", "Q-NOV", "Y"])
def test_any_frequency_and_length_even_past_the_year_2262(pipe, freq):
    entries = [entry(np.full(length, 5.0), "1750-01-01", freq) for length in (1, 600)]
    forecasts = list(SymTimePredictor(3, pipe).predict(entries))
    assert [forecast.start_date for forecast in forecasts] == [entries[0]["start"] + steps for steps in (1, 600)]
    np.testing.assert_allclose(forecasts[1].median, 5, rtol=0.01)


def test_a_series_without_values_keeps_its_place(pipe):
    with pytest.warns(UserWarning, match="series 0 has no value"):
        empty, level = SymTimePredictor(3, pipe).predict([entry([np.nan] * 30), entry([7, np.nan] * 15)])
    assert not empty.forecast_array.any()
    np.testing.assert_allclose(level.median, 7, rtol=0.01)


def test_covariates_that_are_short_or_unlike_are_refused(pipe):
    predictor, covered = SymTimePredictor(3, pipe), entry(range(30), feat_dynamic_real=np.ones((1, 33)))
    with pytest.raises(ValueError, match="has 30 steps and needs 33: the target's, and then the horizon"):
        list(predictor.predict([entry(range(30), feat_dynamic_real=np.ones((1, 30)))]))
    with pytest.raises(ValueError, match="series 1 has other channels or covariates"):
        list(predictor.predict([covered, entry(range(30))]))


def test_a_serialized_predictor_holds_its_model(untrained, shops, tmp_path):
    predictor = SymTimePredictor(7, untrained, [0.1, 0.5, 0.9], cross_learning=False)
    predictor.serialize(tmp_path)
    loaded = Predictor.deserialize(tmp_path)
    assert (loaded.prediction_length, loaded.quantiles, loaded.cross_learning) == (7, (0.1, 0.5, 0.9), False)
    found, wanted = (values(each.predict(windows(shops).input)) for each in (loaded, predictor))
    np.testing.assert_allclose(found, wanted, rtol=0.01)  # a checkpoint may load in bfloat16


def test_a_folder_is_loaded_once_until_it_changes(untrained, tmp_path):
    untrained.save_pretrained(tmp_path / "model")
    first = SymTimePredictor(7, tmp_path / "model").pipeline
    assert SymTimePredictor(3, tmp_path / "model").pipeline is first
    untrained.save_pretrained(tmp_path / "model")
    assert SymTimePredictor(7, tmp_path / "model").pipeline is not first


def test_the_manual(run_docs):
    assert run_docs("GluonTS")["scores"].iloc[0, 0] < 1
