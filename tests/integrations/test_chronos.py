import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

HOURS = pd.date_range("2024-01-01", periods=103, freq="h")


def markets(rng):
    price = rng.uniform(8, 12, 206)
    table = pd.DataFrame({"item_id": np.repeat(["b", "a"], 103), "timestamp": np.tile(HOURS, 2), "price": price})
    return table.assign(target=rng.normal(200 - 10 * price, 0.5), visits=rng.normal(size=206))


def test_the_result_has_chronos_columns_and_order(pipe, rng):
    table = markets(rng).drop(columns="price")
    out = pipe.predict_df(table, target=["visits", "target"], prediction_length=2, quantile_levels=[0.9, 0.025])
    assert list(out) == ["item_id", "timestamp", "target_name", "predictions", "0.9", "0.025"]
    assert out["item_id"].tolist() == [*"bbbbaaaa"]
    assert out["target_name"].tolist() == ["visits", "visits", "target", "target"] * 2
    assert out["timestamp"].dt.hour.tolist() == [7, 8] * 4
    expected = pipe.forecast(table, 2, target=["visits", "target"], cross_learning=False)["0.5"]
    assert_allclose(out["predictions"], np.roll(expected, 4))


def test_the_other_columns_are_covariates(pipe, rng):
    table = markets(rng)
    later = table["timestamp"] >= HOURS[100]
    out = pipe.predict_df(table[~later], table[later].drop(columns=["target", "visits"]), prediction_length=3)
    assert list(out)[4:] == [f"0.{digit}" for digit in range(1, 10)]
    assert_allclose(out["predictions"], table["target"][later], atol=2.5)


def test_context_length_reads_only_the_latest_rows(pipe, rng):
    table = markets(rng)[["item_id", "timestamp", "target"]]
    out = pipe.predict_df(table, None, "item_id", "timestamp", "target", 2, context_length=20)
    pd.testing.assert_frame_equal(out, pipe.predict_df(table.groupby("item_id").tail(20), prediction_length=2))
