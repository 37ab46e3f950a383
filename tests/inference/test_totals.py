import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from symtime_hf import QUANTILE_LEVELS
from symtime_hf.data.hierarchy import add_totals
from symtime_hf.data.panel import to_panel
from symtime_hf.inference.forecast import Origin
from symtime_hf.inference.totals import reconcile

DAYS = pd.date_range("2024-01-01", periods=90)
SHOPS = pd.concat(
    pd.DataFrame({"region": region, "shop": shop, "day": DAYS, "y": np.random.default_rng(shop).poisson(rate, 90)})
    for shop, (region, rate) in enumerate([("north", 50), ("north", 0.2), ("south", 20), ("south", 300)])
).reset_index(drop=True)
NAMED = {"id_column": ["region", "shop"], "target": "y"}


def normal(means, spreads):
    return means[..., None] + spreads[..., None] * stats.norm.ppf(QUANTILE_LEVELS)


def assert_adds_up(out, column="mean"):
    means = out.set_index(["region", "shop", "day"])[column].unstack()
    shops = means.drop(index="total", level="shop")
    assert_allclose(means.xs("total", level="shop"), np.vstack([shops.groupby("region").sum(), shops.sum()]))


@pytest.mark.parametrize("id_column", [["region", "shop"], "shop"])
@pytest.mark.parametrize("cumulative", [False, True])
def test_the_means_add_up(pipe, id_column, cumulative):
    out = pipe.forecast(SHOPS, 5, totals=["region"], id_column=id_column, target="y", cumulative=cumulative)
    assert len(out) == 7 * 5
    assert_adds_up(out)
    assert (out["0.1"] >= 0).all()
    assert (out["0.1"] <= out["0.9"]).all()


def test_a_total_has_its_own_interval(pipe, rng):
    """Twenty series that err apart have a narrow total; twenty that err together do not."""
    for shared, ratio in ((0, 20**0.5), (1, 20)):
        noise = rng.normal(size=(200, 1 if shared else 20)) * np.ones(20)
        out = pipe.forecast(pd.DataFrame(100 + noise).add_prefix("s"), 4, totals=True)
        widths = (out["0.9"] - out["0.1"]).groupby(out["target"]).mean()
        assert widths["total"] / widths.drop("total").mean() == pytest.approx(ratio, rel=0.25)
        assert out["mean"][-4:].sum() == pytest.approx(out["mean"][:-4].sum())


def test_reconciliation_is_weighted_least_squares(rng):
    panel, _, hierarchy = add_totals(to_panel(SHOPS, **NAMED), None, "region")
    means, widths = rng.normal(0, 0.2, (7, 1)), rng.uniform(1, 3, (7, 1))
    found = reconcile(
        hierarchy, panel, [Origin(i, 0, 90) for i in range(7)], means, normal(means, widths), np.full(7, -np.inf)
    )
    summing = np.vstack([np.eye(4), [[1, 1, 0, 0], [0, 0, 1, 1], [1, 1, 1, 1]]])
    assert_allclose(found, summing @ np.linalg.lstsq(summing / widths, means / widths)[0])


def test_a_slight_bias_in_many_series_does_not_move_their_total():
    panel, _, hierarchy = add_totals(to_panel(pd.DataFrame(np.ones((3, 2000))).add_prefix("s")), None, True)
    means, widths = np.r_[np.full(2000, 1.3), 2000][:, None], np.r_[np.ones(2000), 45][:, None]
    found = reconcile(
        hierarchy, panel, [Origin(0, i, 3) for i in range(2001)], means, normal(means, widths), np.zeros(2001)
    )
    assert_allclose(found[[0, -1], 0], [1, 2000], rtol=0.01)


def test_crossed_groups_each_add_up(pipe):
    table = SHOPS.assign(shop=SHOPS["shop"] % 2)
    out = pipe.forecast(table, 1, totals=["region", "shop"], **NAMED).pivot(
        index="region", columns="shop", values="mean"
    )
    assert out.shape == (3, 3)
    assert_allclose(out.iloc[:2].sum(), out.loc["total"])
    assert_allclose(out.iloc[:, :2].sum(axis=1), out["total"])


def test_a_late_start_adds_nothing_and_a_large_gap_leaves_the_total_missing():
    table = SHOPS[30:].assign(y=SHOPS["y"].drop([140, 330]))
    whole = add_totals(to_panel(table, **NAMED), None, True)[0].series[-1][:, 0]
    expected = table.groupby("day")["y"].sum().to_numpy(copy=True)
    expected[50], expected[60] = expected[50] + SHOPS["y"][139], np.nan
    assert_allclose(whole, expected)


def test_a_backtest_scores_the_totals_that_forecast_gives(pipe):
    table = SHOPS[86:]  # the first shop opens within the last window
    with pytest.warns(UserWarning, match="too few values"):
        details = pipe.backtest(table, 5, windows=1, totals="region", details=True, **NAMED)
    assert_adds_up(details)
    expected = pipe.forecast(table[table["day"] <= DAYS[-6]], 5, totals="region", **NAMED)
    assert_allclose(details["mean"], expected["mean"], rtol=0.02, atol=0.02)
    assert_allclose(details["actual"][-5:], table.groupby("day")["y"].sum()[-5:])


def test_a_total_knows_of_its_members_promotions(pipe, rng):
    promo = np.r_[rng.random(88) < 0.2, False, True]
    table = SHOPS.assign(promo=np.tile(promo, 4), y=SHOPS["y"] * (1 + np.tile(promo, 4)))
    future = table[table["day"] >= DAYS[88]].drop(columns="y")
    out = pipe.forecast(table[table["day"] < DAYS[88]], 2, future=future, totals="region", **NAMED)
    assert_adds_up(out)
    assert_allclose(out["0.5"][-2:], [370, 740], rtol=0.1)


@pytest.mark.parametrize(
    ("table", "totals", "message"),
    [
        (SHOPS[:-2], "region", "end together.*set `absent` to 0"),
        (SHOPS, "country", "country"),
        (SHOPS.replace("north", "Total"), "region", "count twice"),
        (SHOPS.assign(team=SHOPS.index % 2), "team", "has 2 values in column 'team'"),
    ],
)
def test_totals_that_would_be_wrong_are_refused(pipe, table, totals, message):
    with pytest.raises(ValueError, match=message):
        pipe.forecast(table, 2, totals=totals, **NAMED)
