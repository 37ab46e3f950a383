import numpy as np
import pandas as pd
import pytest

from symtime_hf.data.panel import to_panel

DAYS = pd.date_range("2024-01-01", periods=4)
LONG = pd.DataFrame({"city": ["b"] * 4 + ["a"] * 4, "day": [*DAYS, *DAYS], "sales": np.arange(8.0)})


def roles(frame, **options):
    panel = to_panel(frame, **options)
    return list(panel.ids), panel.time_name, panel.channels


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        (LONG, (["city"], "day", ["sales"])),
        (LONG.set_index(["city", "day"]), (["city"], "day", ["sales"])),
        (LONG.assign(weather=list("xyxyxyyy"), note=list("abcdefgh")), (["city"], "day", ["sales"])),
        (LONG.assign(city=[7] * 4 + [3] * 4).rename(columns={"city": "store"}), (["store"], "day", ["sales"])),
        (pd.concat([LONG.assign(kind=kind) for kind in "xy"]), (["city", "kind"], "day", ["sales"])),
        (LONG.assign(id=range(8)), (["city"], "day", ["sales"])),
        (LONG[:4], (["city"], "day", ["sales"])),
        (LONG.pivot(index="day", columns="city", values="sales"), ([], "day", ["a", "b"])),
        (pd.DataFrame({"No": [1, 2, 3, 4], "d": DAYS, "month": 1, "open": True, "T": 1.5}), ([], "d", ["T"])),
        (pd.DataFrame({"year": 2024, "month": ["Jan", "Feb"], "y": [1, 2]}), ([], "time", ["y"])),
        (pd.DataFrame({"unique_id": list("aabb"), "y": [1, 2, 3, 4]}), (["unique_id"], "step", ["y"])),
        (pd.DataFrame({"y": ["1.5", "2", "NA", "4"]}), ([], "step", ["y"])),
        (pd.Series([1.0, 2.0, 3.0, 4.0], DAYS), ([], "time", ["value"])),
    ],
)
def test_roles_are_found_when_there_is_no_doubt(frame, expected):
    assert roles(frame) == expected


@pytest.mark.parametrize(
    ("frame", "message", "remedy"),
    [
        (LONG.assign(shipped=LONG["day"] + pd.Timedelta("2D")), "set `time_column`", {"time_column": "day"}),
        (LONG.assign(city=[7] * 4 + [3] * 4), "`id_column`", {"id_column": "city"}),
        (LONG.assign(day=pd.date_range("2024", periods=8)), "2 series, or describe the rows", {"id_column": ""}),
        (LONG.assign(city=["North", *["north"] * 3, *"aaaa"]), "both 'North' and 'north'", {"id_column": "city"}),
        (LONG.drop(columns="day").sample(frac=1, random_state=0), "may name 2 series", {"id_column": "city"}),
        (LONG.assign(cost=[*"1234567", "about 8"]), "'about 8' in row 8", {"target": "sales"}),
        (LONG[:4].assign(day=["Mon", "Tue", "Wed", "Thu"]), "'Mon' in column 'day' is not a date", {"time_column": ""}),
    ],
)
def test_doubt_names_the_option_that_settles_it(frame, message, remedy):
    with pytest.raises(ValueError, match=message):
        to_panel(frame)
    assert to_panel(frame, **remedy).channels == ["sales"]


def test_one_repeated_time_does_not_split_a_series_by_its_weather():
    frame = pd.DataFrame({"day": pd.date_range("2024", periods=20), "weather": ["sun", "rain"] * 10, "y": 1.0})
    frame.loc[1, "day"] = frame.loc[0, "day"]
    with pytest.raises(ValueError, match="duplicate rows for 2024-01-01"):
        to_panel(frame)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "sale"}, "names 'sale', but the columns are 'city', 'day', 'sales'"),
        ({"time": "day"}, "unknown option"),
    ],
)
def test_a_mistyped_option_is_refused(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        to_panel(LONG, **options)


@pytest.mark.parametrize(
    "frame",
    [
        LONG.sample(frac=1, random_state=0),
        LONG.astype({"city": "category", "sales": "Int64", "day": str}),
        LONG.convert_dtypes(dtype_backend="pyarrow"),
        LONG.assign(day=LONG["day"].dt.date),
        LONG.groupby("city", as_index=False).agg(list),
        pd.DataFrame({"item_id": ["a", "b"], "start": DAYS[0], "freq": "D", "target": [[4, 5, 6, 7], [0, 1, 2, 3]]}),
        LONG.astype({"day": str}).pivot(index="city", columns="day", values="sales"),
    ],
)
def test_every_shape_of_one_table_gives_the_same_series(frame):
    panel = to_panel(frame)
    assert panel.ids.to_numpy().tolist() == [["a"], ["b"]]
    np.testing.assert_array_equal(np.hstack(panel.series).T, [[4, 5, 6, 7], [0, 1, 2, 3]])
    assert panel.following(1).tolist() == [pd.Timestamp("2024-01-05")] * 2


def test_a_date_and_an_hour_number_make_one_time():
    frame = pd.DataFrame({"date": ["2024-01-01", "2024-01-01", "2024-01-02"], "hr": [22, 23, 0], "y": [1, 2, 3]})
    assert to_panel(frame).following(1).tolist() == [pd.Timestamp("2024-01-02 01:00")]


@pytest.mark.parametrize("dates", [["10/03/2004", "13/03/2004"], ["2004-03-10", "2004-03-13"]])
def test_a_time_of_day_with_dots_is_not_a_second_date(dates):
    frame = pd.DataFrame({"Time": ["10.01.00", "10.02.00"] * 2, "Date": np.repeat(dates, 2), "y": 1})
    assert to_panel(frame[2:]).following(1).tolist() == [pd.Timestamp("2004-03-13 10:03")]


def test_rows_dropped_from_a_series_hold_their_places():
    values = np.array([1, 2, np.nan, 4, 5])
    dated = pd.Series(values, pd.date_range("2024", periods=5)).dropna()
    for data in (pd.Series(values).dropna(), dated, [dated], [dated.to_frame()]):
        np.testing.assert_array_equal(to_panel(data).series[0].ravel(), values)


def test_the_index_left_by_a_filter_is_neither_time_nor_value():
    frame = pd.DataFrame({"x": range(8), "y": 1.0})[4:]
    assert roles(frame, time_column="x") == ([], "x", ["y"])
    assert roles(LONG[4:].assign(shipped=DAYS), time_column="day") == (["city"], "day", ["sales"])


def test_labels_that_count_up_give_the_order_of_the_rows():
    with pytest.warns(UserWarning, match="'1-11' in column 'Month' is not a date"):
        panel = to_panel(pd.DataFrame({"Month": ["1-11", "1-12", "2-01"], "y": [1, 2, 3]}))
    assert panel.following(1).tolist() == [3]


def test_the_user_s_table_is_not_changed():
    frame = LONG.set_index("day")
    to_panel(frame)
    pd.testing.assert_frame_equal(frame, LONG.set_index("day"))


@pytest.mark.parametrize("form", ["{}-{}", "{} to {}", "${}.0 \N{EN DASH} ${}.0", "{}-{} kg"])
def test_a_range_counts_as_its_middle(form):
    cells = [form.format(low, low + 10) for low in range(10, 40)]
    table = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=30), "units": 1, "wind": cells})
    with pytest.warns(UserWarning, match="'wind' holds ranges"):
        assert to_panel(table).series[0][:, 1].tolist() == list(range(15, 45))


def test_ranges_that_label_series_are_no_values_and_a_ratio_is_refused():
    days = pd.date_range("2024-01-01", periods=30)
    table = pd.DataFrame({"day": days.repeat(2), "age": ["10-19", "20-29"] * 30, "units": range(60)})
    for labelled in (table, table.assign(shop=["a", "b"] * 30)):
        assert to_panel(labelled).channels == ["units"]
    with pytest.raises(ValueError, match=r"'pressure' holds '110/80'.*`target`"):
        to_panel(pd.DataFrame({"day": days, "pulse": 60, "pressure": [f"{110 + i}/80" for i in range(30)]}))
