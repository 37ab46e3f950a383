import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from symtime_hf.data.aggregation import aggregate_future
from symtime_hf.data.panel import to_panel


def orders(start="2024-01-01", end="2024-07-01", count=6000, seed=0, zone=None):
    rng, start = np.random.default_rng(seed), pd.Timestamp(start, tz=zone)
    seconds = rng.integers(0, (pd.Timestamp(end, tz=zone) - start).total_seconds(), count)
    return pd.DataFrame(
        {
            "order_id": rng.permutation(count),
            "placed": start + pd.to_timedelta(seconds, unit="s"),
            "sku": rng.choice(["a", "b"], count),
            "units": rng.integers(1, 6, count),
        }
    )


def steady(times):
    return pd.DataFrame({"time": times, "y": 1.0})


def sales(units):
    table = pd.DataFrame({"day": pd.date_range("2023-01-01", periods=len(units)), "units": units})
    return table[table["units"] > 0]


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize("how", ["sum", "mean", "last", "count"])
@pytest.mark.parametrize("freq", ["D", "W", "MS", "ME", "QS"])
def test_whole_periods_are_those_of_pandas(freq, how, zone):
    table = orders(zone=zone)
    panel = to_panel(table, freq=freq, aggregate=how)
    assert (panel.ids["sku"].tolist(), panel.channels) == (["a", "b"], ["count" if how == "count" else "units"])
    for number, (_, rows) in enumerate(table.groupby("sku")):
        expected = rows.set_index("placed")["units"].sort_index(kind="stable").resample(freq).agg(how)
        assert_allclose(panel.series[number][:, 0], expected)
        assert panel.following(1)[number] == expected.index[-1] + expected.index.freq


@pytest.mark.parametrize("seed", range(5))
def test_unfinished_periods_at_both_ends_are_left_out(seed):
    table = orders("2024-01-04", "2024-06-27", seed=seed)
    panel = to_panel(table, freq="W", aggregate="sum", id_column="")
    assert_array_equal(panel.series[0][:, 0], table.resample("W", on="placed")["units"].sum()[1:-1])
    assert panel.following(1)[0] == pd.Timestamp("2024-06-30")


@pytest.mark.parametrize(
    ("times", "freq", "following"),
    [
        (pd.bdate_range("2024-01-01", "2024-03-01"), "W", "2024-03-10"),
        (pd.bdate_range("2024-01-01", "2024-02-29"), "W", "2024-03-03"),
        (pd.bdate_range("2023-01-01", "2024-03-29"), "MS", "2024-04-01"),
        (pd.date_range("2023-01-01", "2024-03-30"), "MS", "2024-03-01"),
        (pd.date_range("2024-01-01", "2024-01-09 23:00", freq="h"), "D", "2024-01-10"),
        (pd.date_range("2024-01-01", "2024-01-09 22:00", freq="h"), "D", "2024-01-09"),
        (pd.date_range("2024-01-01", "2024-01-09 16:00", freq="bh"), "D", "2024-01-10"),
        (pd.date_range("2024-01-01", "2024-01-09 12:00", freq="bh"), "D", "2024-01-09"),
        (pd.date_range("2020-01-01", "2023-12-01", freq="MS"), "QS", "2024-01-01"),
        (pd.period_range("2020-01", "2023-11", freq="M"), "QS", "2023-10-01"),
        (pd.date_range("2024-01-01", "2024-01-20").repeat(3), "D", "2024-01-21"),
        (np.arange(95), 10, "90"),
    ],
)
def test_a_period_is_finished_when_its_rows_go_on_as_late_as_usual(times, freq, following):
    assert to_panel(steady(times), freq=freq, aggregate="sum").following(1).astype(str).tolist() == [following]


def test_a_period_without_transactions_is_zero_and_one_without_readings_is_missing():
    table = orders()
    table = table[
        ~table["placed"].between("2024-02-01", "2024-02-02") & ((table.sku == "a") | (table.placed < "2024-06"))
    ]
    a, b = to_panel(table, freq="D", aggregate="sum").series
    assert (a[31, 0], len(b), b[-30:].sum()) == (0, 182, 0)
    for options in ({"aggregate": "mean"}, {"aggregate": "sum", "absent": "missing"}):
        assert np.isnan(to_panel(table, freq="D", **options).series[0][31, 0])
    meter = steady(pd.date_range("2024-01-01", periods=96, freq="h")).drop(range(24, 48))
    assert_array_equal(to_panel(meter, freq="D", aggregate="sum").series[0][:, 0], [24, np.nan, 24, 24])


def test_quiet_periods_before_an_unfinished_one_are_zeros():
    days = pd.date_range("2024-01-01", "2024-02-04").repeat(2).append(pd.DatetimeIndex(["2024-02-20"]))
    assert to_panel(steady(days), freq="W", aggregate="sum").series[0][:, 0].tolist() == [14] * 5 + [0, 0]


def test_unix_times_are_dates_to_aggregate():
    panel = to_panel(steady(1_704_067_200 + 3600 * np.arange(72)), freq="D", aggregate="sum")
    assert panel.following(1).tolist() == [pd.Timestamp("2024-01-04", tz="UTC")]


def test_one_order_with_next_year_s_date_does_not_add_a_year_of_zeros():
    table = orders()
    table.loc[7, "placed"] = pd.Timestamp("2025-05-20")
    with pytest.raises(ValueError, match=r"to 2025-05-20, and only 1 from then on.*`absent`"):
        to_panel(table, freq="W", aggregate="sum")
    assert to_panel(table, freq="W", aggregate="sum", absent=0).lengths.tolist() == [72, 72]


def test_each_meter_has_its_own_unfinished_day():
    hours = pd.date_range("2024-01-01", periods=120, freq="h")
    table = pd.concat([steady(hours).assign(meter="a"), steady(hours[30:80]).assign(meter="b")])
    assert [values.ravel().tolist() for values in to_panel(table, freq="D", aggregate="sum").series] == [[24] * 5, [24]]


def test_other_columns_follow_their_roles():
    table = steady(pd.date_range("2024-01-01", periods=21)).assign(region="north", note=list("abc") * 7)
    table = table.assign(price=np.arange(21), promo=np.arange(21) == 2, fault=np.arange(21) == 9, event="none")
    table.loc[16, "event"] = "fair"
    options = {"known": ["price", "promo", "event"], "exclude": ["fault"], "id_column": ""}
    panel = to_panel(table, freq="W", aggregate="sum", **options)
    assert panel.table.frame.drop(columns="time").to_dict("list") == {
        "y": [7, 7, 7],
        "region": ["north"] * 3,
        "price": [3, 10, 17],
        "promo": [1 / 7, 0, 0],
        "fault": [0, 1, 0],
        "event": ["none", "none", "fair"],
    }
    days = pd.date_range("2024-01-22", periods=14)
    future, times = aggregate_future(pd.DataFrame({"price": range(14)}), days, [], panel.table.periods)
    assert future["price"].tolist() == [3, 10]
    assert times.tolist() == panel.following(2).tolist()


def test_several_ways_to_group_need_a_choice():
    table = orders().assign(store=np.arange(6000) % 3, title=lambda rows: rows["sku"].str.upper())
    with pytest.raises(ValueError, match="grouped by any of 'sku', 'store'; set `id_column`"):
        to_panel(table, freq="W", aggregate="sum")
    assert len(to_panel(table, freq="W", aggregate="sum", id_column=["store", "sku"]).series) == 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"id_column": "sku"}, "`aggregate` and `freq`"),
        ({"aggregate": "sum"}, "needs `freq`"),
        ({"aggregate": "median", "freq": "D"}, "choose from sum, mean"),
        ({"aggregate": "sum", "freq": "YS"}, "shorter `freq`"),
        ({"aggregate": "sum", "freq": "ms"}, "longer `freq`"),
        ({"aggregate": "sum", "freq": "D", "time_column": ""}, "needs the time"),
        ({"absent": 1}, "must be 0 or 'missing'"),
    ],
)
def test_raw_rows_that_cannot_become_steps_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        to_panel(orders(), **options)


def test_zeros_run_from_a_series_first_row_to_the_table_s_last():
    table = pd.DataFrame(
        {
            "sku": list("aaabbc"),
            "day": pd.to_datetime([f"2024-01-0{day}" for day in (1, 2, 5, 2, 3, 4)]),
            "units": [1, np.nan, 3, 4, 5, 6],
            "region": list("xxxyyy"),
            "heat": [10, 20, 50, 20, 30, 40],
            "price": [1, 2, 3, 4, 5, 6],
        }
    )
    panel = to_panel(table, absent=0, target="units", id_column="sku")
    assert_array_equal(np.concatenate(panel.series)[:, 0], [1, np.nan, 0, 0, 3, 4, 5, 0, 0, 6, 0])
    assert panel.labels("region").tolist() == ["x", "y", "y"]
    assert panel.spread(panel.table.frame["heat"].to_numpy())[0].tolist() == [10, 20, 30, 40, 50]
    assert_array_equal(panel.spread(panel.table.frame["price"].to_numpy())[1], [4, 5, np.nan, np.nan])
    with pytest.raises(ValueError, match="duplicate rows"):
        to_panel(pd.concat([table, table[:1]]), absent=0, id_column="sku")


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.poisson(0.4, 400),
        lambda rng: rng.poisson(2, 400) * 4.99,
        lambda rng: rng.poisson(0.06, 400),
        lambda rng: rng.poisson(40, 400) * (rng.random(400) < 0.4),
        lambda rng: rng.exponential(50, 400) * (rng.random(400) < 0.7),
    ],
)
def test_an_export_without_its_zeros_is_asked_about(draw, rng):
    units = draw(rng)
    with pytest.raises(ValueError, match="`absent`"):
        to_panel(sales(units))
    expected = np.trim_zeros(units)
    assert_array_equal(to_panel(sales(units), absent=0).series[0][:, 0], expected)
    assert_array_equal(to_panel(sales(units), absent="missing").series[0][:, 0], np.where(expected, expected, np.nan))


def test_gaps_in_a_level_or_beside_written_zeros_are_missing_values(rng):
    days, kept = pd.date_range("2023-01-01", periods=400), rng.random(400) < 0.78
    wave = 15 + 10 * np.sin(np.arange(400) / 58) + rng.normal(size=400)
    for values in (wave.round(1), rng.poisson(1, 400), rng.poisson(500, 400), rng.normal(size=400)):
        assert np.isnan(to_panel(pd.Series(values, days)[kept]).series[0]).mean() > 0.15


def test_every_method_takes_raw_rows(pipe):
    table, options = orders(count=3000).set_index("order_id"), {"freq": "W", "aggregate": "sum"}
    weekly = table.groupby(["sku", pd.Grouper(key="placed", freq="W")])["units"].sum().reset_index()
    pd.testing.assert_frame_equal(pipe.forecast(table, 2, **options), pipe.forecast(weekly, 2))
    assert pipe.backtest(table, 2, **options)["windows"].tolist() == [5, 5, 10]
    assert list(pipe.impute(table, **options)) == ["sku", "placed", "units"]
    assert len(pipe.detect(table, **options)) == 52
    assert len(pipe.detect(sales(np.arange(100) % 3 * 1.0).set_index("day")["units"], absent=0)) == 98


def test_a_period_that_lacks_many_readings_has_no_sum():
    meter = steady(pd.date_range("2024-01-01", periods=120, freq="h"))
    meter.loc[108:, "y"] = np.nan
    sums = to_panel(meter.drop([30, *range(50, 65)]), freq="D", aggregate="sum").series[0][:, 0]
    assert_array_equal(sums, [24, 23, np.nan, 24, np.nan])


def test_a_short_saturday_and_a_short_month_lack_no_readings():
    times = pd.date_range("2024-01-01", "2024-02-05", freq="15min")
    shop = steady(times[(times.hour >= 8) & (times.hour < np.where(times.day_of_week == 5, 12, 20))])
    assert set(to_panel(shop, freq="D", aggregate="sum").series[0][:, 0]) == {16, 48}
    weeks = steady(pd.date_range("2024-03-01", "2024-06-30", freq="W-FRI"))
    assert set(to_panel(weeks, freq="MS", aggregate="sum").series[0][:, 0]) == {4, 5}


def test_a_quiet_last_day_does_not_turn_a_week_s_sales_into_zero():
    days = pd.date_range("2024-01-01", periods=70)
    table = pd.concat([steady(days).assign(sku="a"), steady(days[:-1]).assign(sku="b")])
    assert [values[-1, 0] for values in to_panel(table, freq="W", aggregate="sum", absent=0).series] == [7, 6]


def test_a_price_lasts_through_days_without_sales_and_a_promotion_does_not():
    days = pd.date_range("2024-01-01", periods=10)
    rows = {"day": days[[0, 2, 4, 5, 7]], "units": 1, "price": [5, 5, 5, 6, 6], "promo": [0, 1, 0, 0, 0]}
    other = pd.DataFrame({"day": days, "units": 2, "price": 9, "promo": 0, "sku": "b"})
    panel = to_panel(pd.concat([pd.DataFrame(rows).assign(sku="a"), other]), absent=0, known=["price", "promo"])
    assert panel.spread(panel.table.frame["price"].to_numpy())[0].tolist() == [5] * 5 + [6] * 5
    assert panel.spread(panel.table.frame["promo"].to_numpy())[0].tolist() == [0, 0, 1] + [0] * 7
