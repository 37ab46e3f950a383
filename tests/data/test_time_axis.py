import numpy as np
import pandas as pd
import pytest

from symtime_hf.data.panel import to_panel


def table(times, **columns):
    return pd.DataFrame({"time": times, "y": np.arange(len(times), dtype=float), **columns})


def following(times, count=2, **options):
    return to_panel(table(times), **options).following(count).astype(str).tolist()


@pytest.mark.parametrize("zone", [None, "Europe/Berlin", "America/New_York"])
@pytest.mark.parametrize(
    "freq", ["10s", "15min", "h", "D", "B", "W-WED", "2W", "28D", "MS", "ME", "BME", "BMS", "SMS", "QS", "QE-NOV", "YE"]
)
def test_shuffled_rows_with_gaps_continue_as_pandas_counts(freq, zone):
    rng = np.random.default_rng(len(freq))
    for start in ("2023-03-25 20:00", "1999-10-30 20:00"):
        times = pd.date_range(start, periods=66, freq=freq, tz=zone)
        kept = rng.permutation(np.delete(np.arange(60), rng.choice(np.arange(1, 59), 6, replace=False)))
        panel = to_panel(table(times).iloc[kept])
        expected = np.where(np.isin(np.arange(60), kept), np.arange(60), np.nan)
        np.testing.assert_array_equal(panel.series[0][:, 0], expected)
        pd.testing.assert_index_equal(panel.following(6), pd.DatetimeIndex(times[60:], freq=None), check_names=False)


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (["2023-07-01", "2023-08-01", "2023-09-01"], ["2023-10-01", "2023-11-01"]),
        (["2023-11-30", "2023-12-30", "2024-01-30"], ["2024-02-29", "2024-03-30"]),
        (["2024-01-30", "2024-02-29", "2024-03-30"], ["2024-04-30", "2024-05-30"]),
        (["2023Q3", "2023Q4"], ["2024-01-01", "2024-04-01"]),
        (["Q3 2023", "Q4 2023"], ["2024-01-01", "2024-04-01"]),
        (["2020-W52", "2020-W53"], ["2021-01-04", "2021-01-11"]),
        (["Nov-60", "Dec-60"], ["1961-01-01", "1961-02-01"]),
        (["Monday, 30 September 2024", "Tuesday, 1st October 2024"], ["2024-10-02", "2024-10-03"]),
        (["1/31/2024 11:00 PM", "2/1/2024 12:00 AM"], ["2024-02-01 01:00:00", "2024-02-01 02:00:00"]),
        (["31.01.2024 23:00", "31.01.2024 24:00"], ["2024-02-01 01:00:00", "2024-02-01 02:00:00"]),
        (["2024-03-30 00:00+01:00", "2024-03-31 00:00+01:00", "2024-04-01 00:00+02:00"], ["2024-04-02", "2024-04-03"]),
        (["2024-03-31T01:00+01:00", "2024-03-31T03:00+02:00"], [f"2024-03-31 0{h}:00:00+00:00" for h in (2, 3)]),
        ([20240130, 20240131], ["2024-02-01", "2024-02-02"]),
        ([202311, 202312], ["2024-01-01", "2024-02-01"]),
        ([0, 5, 15, 20], ["25", "30"]),
        ([0.1, 0.2, 0.3], ["0.4", "0.5"]),
        (pd.period_range("2023Q3", periods=1, freq="Q"), ["2023Q4", "2024Q1"]),
        (pd.period_range("2024-01-01", periods=2, freq="W"), ["2024-01-15/2024-01-21", "2024-01-22/2024-01-28"]),
        (pd.to_timedelta([1, 2], unit="h"), ["0 days 03:00:00", "0 days 04:00:00"]),
    ],
)
def test_times_as_people_write_them(times, expected):
    assert following(times) == expected


def test_dates_that_read_either_way_need_an_order():
    times = ["01/02/2024", "01/03/2024", "01/04/2024"]
    with pytest.raises(ValueError, match="01 February 2024 or 02 January 2024; set `date_order` to dmy or mdy"):
        following(times)
    assert following(times, 1, date_order="dmy") == ["2024-05-01"]
    assert following(times, 1, date_order="mdy") == ["2024-01-05"]
    assert following(["2024_031", "2024_032"], 1, date_format="%Y_%j") == ["2024-02-02"]


def test_a_bad_date_is_shown():
    with pytest.raises(ValueError, match="'2024-02-30' in column 'time' is not a date"):
        following(["2024-02-28", "2024-02-29", "2024-02-30"])


def test_each_series_keeps_its_own_calendar_and_a_short_one_borrows_the_usual():
    parts = {
        "a": pd.bdate_range(end="2024-05-31", periods=30),
        "b": pd.bdate_range(end="2024-06-04", periods=30),
        "monthly": pd.date_range(end="2024-01-31", periods=5, freq="ME"),
        "new": pd.to_datetime(["2024-05-31"]),
        "one week": pd.bdate_range(end="2024-05-31", periods=5),
        "weekly": pd.date_range(end="2024-05-28", periods=9, freq="W-TUE"),
    }
    panel = to_panel(pd.concat(table(times, shop=name) for name, times in parts.items()))
    assert panel.following(1).strftime("%m-%d").tolist() == ["06-03", "06-05", "02-29", "06-03", "06-03", "06-04"]


def test_a_shop_closed_on_sundays_gets_no_sundays():
    days = pd.date_range(end="2024-06-01", periods=60)
    assert following(days[days.day_of_week != 6], 1) == ["2024-06-03"]


def test_an_offset_that_cannot_be_inferred_can_be_given():
    hours = pd.date_range(end="2024-05-31 16:00", periods=30, freq="bh")
    assert following(hours, 1, freq="bh") == ["2024-06-03 09:00:00"]


def test_local_times_across_the_autumn_change_need_their_zone():
    times = pd.date_range("2024-10-26", periods=48, freq="h", tz="Europe/Berlin").tz_localize(None)
    with pytest.raises(ValueError, match=r"duplicate rows for 2024-10-27 02:00:00.*`timezone`"):
        following(times)
    panel = to_panel(table(times), timezone="Europe/Berlin")
    np.testing.assert_array_equal(panel.series[0][:, 0], np.arange(48))
    with pytest.raises(ValueError, match="is unknown"):
        following(times, timezone="Europe/Berln")


def test_a_logger_s_jitter_keeps_its_step():
    times = pd.date_range("2024-01-01", periods=100, freq="5min")
    jitter = pd.to_timedelta(np.random.default_rng(0).integers(-2, 3, 100), unit="s")
    with pytest.warns(UserWarning, match="a little off"):
        panel = to_panel(table(times + jitter).drop(index=[40, 41]))
    assert np.flatnonzero(np.isnan(panel.series[0])).tolist() == [40, 41]
    assert abs(panel.following(1)[0] - pd.Timestamp("2024-01-01 08:20")) <= pd.Timedelta("2s")


def test_one_stray_row_does_not_halve_the_step():
    times = pd.date_range("2024-01-01", periods=100, freq="h").insert(3, pd.Timestamp("2024-01-01 02:30"))
    with pytest.raises(ValueError, match=r"no regular spacing.*02:30:00"):
        following(times)
    with pytest.warns(UserWarning, match="consecutive steps"):
        assert len(to_panel(table(times), any_spacing=True).series[0]) == 101


@pytest.mark.parametrize(("freq", "year"), [("s", 2025), ("s", 2204), ("D", 2204), ("MS", 2204)])
def test_a_mistyped_year_is_refused_and_shown(freq, year):
    times = list(pd.date_range("2024-01-01", periods=12, freq=freq))
    times[5] = times[5].replace(year=year)
    with pytest.raises(ValueError, match=f"too many to fill.* to {year}-|jumps back from {year}-"):
        following(times)


def test_dates_past_what_nanoseconds_hold():
    years = pd.date_range("2000", periods=20, freq="YS", unit="ns")
    assert to_panel(table(years)).following(300)[-1].year == 2319
    with pytest.raises(ValueError, match="year 9999"):
        following(years, 9000)


def test_an_unknown_frequency_is_refused():
    with pytest.raises(ValueError, match="'fortnight' is not a frequency"):
        following(["2024-01-01"], freq="fortnight")


def open_hours(days, closes=lambda times: 18, freq="h", start="2024-03-04", zone=None):
    times = pd.date_range(start, pd.Timestamp(start) + pd.Timedelta(days=days), freq=freq, tz=zone, inclusive="left")
    return times[(times.hour >= 9) & (times.hour < closes(times))]


@pytest.mark.parametrize("options", [{}, {"absent": "missing"}])
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize(
    ("closes", "freq", "season"),
    [
        (lambda times: 18, "h", 9),
        (lambda times: np.where(times.day_of_week < 5, 16, 0), "5min", 84),
        (lambda times: np.array([18, 18, 18, 21, 18, 13, 0])[times.day_of_week], "30min", 104),
        (lambda times: np.where(times.hour == 13, 0, 18), "h", 8),
        (lambda times: np.where(times.hour.isin([9, 14, 21]), 24, 0), "h", 3),
    ],
)
def test_hours_that_never_occur_are_neither_filled_nor_forecast(closes, freq, season, zone, options, rng):
    times = open_hours(70, closes, freq, zone=zone)
    count = len(times) - 3 * season // 2
    kept = (rng.random(count) > 0.03) & (times[:count].day_of_year != 89)  # and a holiday
    kept[[0, -1]] = True
    for given in (None, freq):
        panel = to_panel(table(times[:count])[kept], freq=given, **options)
        np.testing.assert_array_equal(panel.series[0][:, 0], np.where(kept, np.arange(count), np.nan))
        assert panel.following(len(times) - count).tolist() == times[count:].tolist()
        assert panel.axis.season(0) == season


@pytest.mark.parametrize(("days", "kept"), [(2, 0.5), (3, 0.9), (5, 0.6), (14, 0.9), (21, 0.7), (60, 0.4)])
def test_rows_absent_by_chance_close_no_hour(days, kept, rng):
    hours = pd.date_range("2024-01-01", periods=24 * days, freq="h")
    seasons = [
        to_panel(table(hours[rng.random(len(hours)) < kept]), freq="h", absent="missing").axis.season(0)
        for _ in range(30)
    ]
    assert seasons.count(24) >= 29


def test_a_new_shop_borrows_the_usual_hours_and_another_keeps_its_own():
    parts = {"a": open_hours(9), "b": open_hours(9), "new": open_hours(1), "short": open_hours(9, lambda times: 12)}
    panel = to_panel(pd.concat(table(times, shop=name) for name, times in parts.items()))
    assert panel.following(1).hour.tolist() == [9] * 4
    assert panel.lengths.tolist() == [81, 81, 9, 27]


def test_transactions_get_zeros_only_within_opening_hours(rng):
    minutes = open_hours(28, freq="min")
    panel = to_panel(table(minutes[rng.random(len(minutes)) < 0.04]), aggregate="count", freq="h")
    assert panel.axis.season(0) == 9
    assert 0 < np.mean(panel.series[0] == 0) < 0.2


def test_a_log_with_repeated_times_keeps_every_row_and_its_time():
    times = pd.date_range("2024-01-01", periods=20, freq="5min").delete([12, 13, 14]).repeat([1, 3] + [1] * 15)
    with pytest.warns(UserWarning, match="2 rows repeat a time"):
        panel = to_panel(table(times), any_spacing=True)
    np.testing.assert_array_equal(panel.series[0][:, 0], [*range(14), np.nan, *range(14, 19)])
    assert panel.axis.times([(0, 0, 20)])[panel.table.cells].tolist() == times.tolist()
    with pytest.raises(ValueError, match=r"duplicate rows.*`id_column`"):
        to_panel(table(times.unique().repeat(2)), any_spacing=True)


def test_january_under_last_year_s_number_is_refused():
    days = pd.date_range("2021-11-01", periods=68)
    typed = days.where(days.year == 2021, days - pd.DateOffset(years=1))
    with pytest.raises(ValueError, match=r"from 2021-12-31 to 2021-01-01 in row 62.* mistyped year"):
        following(typed)
    with pytest.warns(UserWarning, match="no rows from 2021-01-07 to 2021-11-01"):
        assert following(typed.sort_values(), 1) == ["2022-01-01"]


def test_two_weeks_show_a_short_saturday():
    times = open_hours(21, lambda times: np.array([19, 19, 19, 19, 19, 13, 0])[times.day_of_week])
    assert to_panel(table(times[:108])).following(54).tolist() == times[108:].tolist()


def test_one_outage_and_an_export_at_noon_make_no_short_day():
    times = open_hours(15)[:-6]
    kept = (times.day != 11) | (times.hour < 11)
    assert to_panel(table(times[9:])[kept[9:]]).following(1).hour.tolist() == [12]
