import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from symtime_hf.inference.pipeline import SymTimePipeline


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


@pytest.fixture(scope="module")
def pipe():
    return SymTimePipeline.from_pretrained("symtime-small")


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
