"""What a table's series lend each other."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from symtime_hf import SymTimePipeline


def products(rng, days=120):
    """Sales triple on promotion. "new" has five days without one, and all have one on the last day."""
    tables = []
    for name, level in [("new", 50), *((f"old {k}", 40 * k) for k in range(1, 9))]:
        promotion = np.r_[rng.random(days - 6) < 0.15, [False] * 5, True]
        rows = {"item": name, "day": pd.date_range("2024-01-01", periods=days), "promotion": promotion}
        tables.append(pd.DataFrame(rows | {"sold": rng.normal(level * (1 + 2 * promotion), 2)})[-6 * (name == "new") :])
    table = pd.concat(tables, ignore_index=True)
    last = table["day"] == table["day"].max()
    return table[~last], table[last].drop(columns="sold")


def test_a_new_product_borrows_the_effect_of_a_promotion(pipe, rng):
    past, future = products(rng)
    lent, alone = (pipe.forecast(past, 1, future=future, cross_learning=on)["0.5"][0] for on in (True, False))
    assert lent == pytest.approx(150, rel=0.15)
    assert alone == pytest.approx(50, rel=0.15)


def test_a_series_own_evidence_beats_what_is_lent(pipe, rng):
    past, future = products(rng)
    past.loc[past["item"] == "old 1", "sold"] = rng.normal(40, 2, 119)
    assert pipe.forecast(past, 1, future=future)["0.5"][1] == pytest.approx(40, rel=0.1)


def test_prices_are_lent_as_shares_of_each_product_s_own(pipe, rng):
    tables = []
    for number, usual in enumerate([500, 1, 3, 10, 30, 100]):
        share = np.r_[rng.uniform(0.8, 1.2, 95), [1] * 5, 0.8]
        rows = {"item": f"p{number}", "day": pd.date_range("2024-01-01", periods=101), "price": usual * share}
        tables.append(pd.DataFrame(rows | {"sold": rng.normal(100 / share**2, 1)})[0 if number else -6 :])
    table = pd.concat(tables)
    out = pipe.forecast(table.drop(index=100), 1, future=table.loc[[100]].drop(columns="sold"))
    assert out["0.5"][0] == pytest.approx(156, rel=0.1)


@pytest.mark.parametrize("years", [1, 4])
@pytest.mark.parametrize("wide", [False, True])
def test_a_new_shop_borrows_christmas(pipe, rng, years, wide):
    weeks = pd.date_range(end="2023-11-24", periods=52 * years + 8, freq="W-FRI")
    level = 100 + 80 * ((weeks.month == 12) & (weeks.day > 11) & (weeks.day < 27))
    table = pd.DataFrame({f"s{k}": rng.normal(level, 2) * (k + 1) for k in range(5)}, weeks.rename("week"))
    table.iloc[:-10, 0] = np.nan
    table = table if wide else table.reset_index().melt("week", var_name="shop").dropna()
    assert_allclose(pipe.forecast(table, 6)["0.5"][:6], [100, 100, 180, 180, 100, 100], rtol=0.15)


def test_batch_size_changes_nothing(pipe, rng):
    past, future = products(rng)
    one_by_one = SymTimePipeline(pipe.model, batch_size=1).forecast(past, 1, future=future)
    pd.testing.assert_frame_equal(one_by_one, pipe.forecast(past, 1, future=future), rtol=1e-3)


def test_a_backtest_borrows_nothing_from_after_its_origin(pipe, rng):
    table = products(rng)[0].query("item != 'new'")
    table = table[(table["item"] != "old 1") | table["day"].between("2024-02-20", "2024-03-10")]
    origin = pd.Timestamp("2024-03-05")

    def first_item(table):
        details = pipe.backtest(table, 5, windows=1, covariates="promotion", details=True)
        return details.loc[details["item"] == "old 1", ["cutoff", "0.1", "0.5", "0.9"]]

    later = (table["day"] > origin) & table["promotion"] & (table["item"] != "old 1")
    assert (first_item(table)["cutoff"] == origin).all()
    pd.testing.assert_frame_equal(first_item(table.assign(sold=table["sold"].mask(later, 1.0))), first_item(table))
