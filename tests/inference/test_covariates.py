import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose

from symtime_hf import ForecastWindows, SymTimeForForecasting, SymTimePipeline, WindowCollator
from symtime_hf.cli import main


def shops():
    rng = np.random.default_rng(0)
    days = pd.DataFrame({"day": pd.date_range("2023-01-01", periods=304), "price": rng.uniform(4, 6, 304)})
    days["event"] = [*rng.choice([None, "fair", "storm"], 300, p=[0.8, 0.1, 0.1]), None, "fair", "storm", None]
    bump = days["event"].map({"fair": 30, "storm": -20}).fillna(0)
    sales = {"a": 200 - 20 * days["price"] + bump, "b": 100 + 5 * days["price"] - bump}
    table = pd.concat(days.assign(shop=name, sales=y + rng.normal(0, 0.5, 304)) for name, y in sales.items())
    return table.drop(index=range(300, 304)), table.loc[range(300, 304)].sort_values(["shop", "day"])


PAST, TRUTH = shops()
FUTURE = TRUTH.drop(columns="sales").reset_index(drop=True)


@pytest.mark.parametrize(
    "future",
    [
        FUTURE,
        FUTURE[::-1].astype({"day": str}),
        FUTURE[:4].drop(columns="shop"),
        FUTURE.drop(columns="day"),
        FUTURE.assign(sales=np.nan),
    ],
)
def test_each_series_gets_its_own_numeric_and_categorical_effects(pipe, future):
    assert_allclose(pipe.forecast(PAST, 4, future=future)["0.5"], TRUTH["sales"], atol=3)


@pytest.mark.parametrize(("off", "on"), [(False, True), ("FALSE", "TRUE"), (None, 1), (None, True), ("no", "yes")])
def test_a_flag_may_be_spelt_in_any_way(pipe, off, on):
    active = np.r_[np.random.default_rng(0).random(100) < 0.3, False, True]
    table = pd.DataFrame({"t": range(102), "promo": [on if flag else off for flag in active], "y": 10 + 5 * active})
    assert_allclose(pipe.forecast(table[:100], 2, future=table[100:].drop(columns="y"))["0.5"], [10, 15], atol=0.2)


def test_the_target_s_own_future_is_never_read(pipe):
    out = pipe.forecast(PAST, 4, future=FUTURE.assign(sales=1e6), target="sales")
    pd.testing.assert_frame_equal(out, pipe.forecast(PAST, 4, future=FUTURE))


def test_the_history_settles_the_order_of_the_future_s_dates(pipe):
    past, future = PAST[PAST["day"] < "2023-10-01"], PAST[PAST["day"].between("2023-10-01", "2023-10-04")]
    past, known = (
        part.assign(day=part["day"].dt.strftime("%d/%m/%Y")) for part in (past, future.drop(columns="sales"))
    )
    assert_allclose(pipe.forecast(past, 4, future=known)["0.5"], future["sales"], atol=3)


def test_a_column_of_noise_changes_little(pipe):
    noise = np.random.default_rng(1).normal(size=608)
    out = pipe.forecast(PAST.assign(noise=noise[:600]), 4, future=FUTURE.assign(noise=noise[600:]))
    assert_allclose(out["0.5"], pipe.forecast(PAST, 4, future=FUTURE)["0.5"], atol=0.5)


def test_a_backtest_shows_the_gain(pipe):
    plain, known = (pipe.backtest(PAST, 7, target="sales", covariates=names) for names in (None, ["price", "event"]))
    assert (known["mae"] < 0.25 * plain["mae"]).all()


@pytest.mark.parametrize(
    ("future", "message"),
    [
        (FUTURE[:7], "no row for 2023-10-31 of series 'b'"),
        (FUTURE.assign(rain=1), "'rain', which the history lacks"),
        (pd.concat([FUTURE, FUTURE[:1]]), "row 9 of `future` repeats a time"),
        (FUTURE[["shop", "day"]], "no column beside"),
        (TRUTH, "set `target`"),
        (np.ones((4, 2)), "must be a table"),
    ],
)
def test_a_future_that_does_not_fit_is_refused(pipe, future, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pipe.forecast(PAST, 4, future=future)


def test_a_slice_without_dates_is_taken_in_order_and_may_have_a_gap(pipe):
    shop = pd.concat([PAST, TRUTH]).query("shop == 'a'").drop(columns="shop")
    future = shop[["price", "event"]][300:].assign(price=lambda rows: rows["price"].mask(rows.index == 303))
    out = pipe.forecast(shop[:300], 4, future=future)
    assert_allclose(out["0.5"][:3], shop["sales"][300:303], atol=3)
    assert (out["0.9"] - out["0.1"]).iloc[3] > 20


def test_each_of_many_categories_counts_and_a_new_one_gets_their_common_effect(pipe, rng):
    names = np.full(700, None)
    for number in range(60):
        names[5 * number :: 350] = f"day {number}"
    sales = rng.normal(100, 1, 700) + np.where(names == "day 59", 200, np.where(pd.isna(names), 0, 30))
    table = pd.DataFrame({"day": pd.date_range("2022-01-01", periods=700), "event": names, "sales": sales})
    with pytest.warns(UserWarning, match="'jubilee', new in column 'event'"):
        out = pipe.forecast(table, 4, future=pd.DataFrame({"event": [None, "day 59", "day 3", "jubilee"]}))
    assert_allclose(out["0.5"], [100, 300, 130, 130], rtol=0.05)


def test_too_many_categories_are_refused_by_name(pipe):
    table = pd.DataFrame({"t": range(1200), "note": [f"note {n}" for n in range(1200)], "y": 1.0})
    with pytest.raises(ValueError, match="limit is 1,000; column 'note' alone has 1,200"):
        pipe.backtest(table, 2, covariates="note", time_column="t", id_column="")


def test_a_backtest_reads_no_past_covariate_after_its_origin(pipe, rng):
    orders = rng.normal(100, 10, 200)
    table = pd.DataFrame({"t": range(200), "orders": orders, "shipped": np.roll(orders, 3)})
    details = pipe.backtest(table, 6, windows=4, past_covariates="orders", details=True)
    miss = (details["0.5"] - details["actual"]).abs().to_numpy().reshape(4, 6)
    assert miss[:, :3].max() < 2 and miss[:, 3:].mean() > 4


def test_the_class_on_windows_gives_the_pipeline_s_forecast(pipe):
    table, names = PAST.assign(footfall=np.sin(np.arange(600))), {"past_covariates": "footfall"}
    windows = ForecastWindows(table, 2048, 4, covariates=["price", "event"], **names).split(4)[1]
    with torch.no_grad():
        out = SymTimeForForecasting.from_model(pipe.model)(**WindowCollator()(list(windows)))
    details = pipe.backtest(
        table, 4, windows=1, covariates=["price", "event"], cross_learning=False, details=True, **names
    )
    assert_allclose(out.prediction_outputs.flatten(), details["0.5"], atol=1e-2)


@pytest.mark.parametrize("origins", [1, 4])
def test_training_sees_the_loss_that_is_left_after_the_covariates(origins):
    model = SymTimeForForecasting.from_pretrained("symtime-small", training_origins=origins).train()
    windows = ForecastWindows(PAST, 200, 4, stride=40, covariates=["price", "event"])
    batch = WindowCollator()([windows[-1], windows[-2]])
    helped = model(**batch).loss
    helped.backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters() if weight.grad is not None)
    assert helped < 0.2 * model(batch["past_values"], labels=batch["labels"]).loss


def test_the_command_line_tunes_with_covariates(tiny, tmp_path):
    PAST.assign(footfall=np.sin(np.arange(600))).to_csv(tmp_path / "sales.csv", index=False)
    command = ["finetune", "forecast", str(tmp_path / "sales.csv"), "--model", tiny, "--horizon", "4", "--steps", "1"]
    named = ["--covariates", "price", "event", "--past-covariates", "footfall", "--validation", "0.03"]
    assert main([*command, *named, "--batch-size", "2", "--output", str(tmp_path / "model")]) == 0
    assert_allclose(
        SymTimePipeline.from_pretrained(tmp_path / "model").forecast(PAST, future=FUTURE)["0.5"], TRUTH["sales"], atol=4
    )
