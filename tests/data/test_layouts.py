"""Files as offices, shops, meters and spreadsheets export them. Each is read rightly, or refused with a remedy."""

import calendar

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from symtime_hf.data.files import read_table
from symtime_hf.data.panel import to_panel

pytestmark = pytest.mark.filterwarnings("ignore:left out a row")

MONTHS = list(calendar.month_abbr)[1:]
GERMAN = "Januar Februar März April Mai Juni Juli August September Oktober November Dezember"
HOURS = pd.date_range("2024-02-27", periods=72, freq="h")
DAYS = pd.date_range("2023-12-04", periods=42)


@pytest.fixture
def read(tmp_path):
    def read(*lines, table=None, **options):
        rows = [line if isinstance(line, str) else ",".join(map(str, line)) for line in lines]
        (tmp_path / "a.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")
        return to_panel(read_table(tmp_path / "a.csv", table=table), **options)

    return read


def following(panel):
    return str(panel.following(1)[0]).removesuffix(" 00:00:00")


def assert_counts(panel, count, then):
    """One series of 100, 101, 102, ..., and the time after it."""
    assert (len(panel.series), following(panel)) == (1, then)
    assert_array_equal(panel.series[0], 100 + np.arange(count)[:, None])


@pytest.mark.parametrize(
    ("headers", "then"),
    [
        ("2020|2021|2022|2023", "2024"),
        ("2005|2010|2015|2020", "2025"),
        ("2020.0|2021.0|2022.0|2023.0", "2024"),
        ("2020 [YR2020]|2021 [YR2021]|2022 [YR2022]|2023 [YR2023]", "2024"),
        ("2023.10|2023.11|2023.12|2024.01", "2024-02-01"),
        ("10.2023|11.2023|12.2023|01.2024", "2024-02-01"),
        ("P10 2023|P11 2023|P12 2023|P01 2024", "2024-02-01"),
        ("KW 51/2023|KW 52/2023|KW 01/2024|KW 02/2024", "2024-01-15"),
        ("X2020|X2021|X2022|X2023", "2024"),
        ("FY20|FY21|FY22|FY23", "2024"),
        ("pop_2020|pop_2021|pop_2022|pop_2023", "2024"),
        ("2020|2021 (r)|2022*|2023E", "2024"),
        ("2020/21|2021/22|2022/23|2023/24", "2024"),
        ("2009-10|2010-11|2011-12|2012-13", "2013"),
        ("2023M09|2023M10|2023M11|2023M12", "2024-01-01"),
        ("202309|202310|202311|202312", "2024-01-01"),
        ("sales_2023_09|sales_2023_10|sales_2023_11|sales_2023_12", "2024-01-01"),
        ("Sep-23|Oct-23|Nov-23|Dec-23", "2024-01-01"),
        ("Sep '23 Units|Oct '23 Units|Nov '23 Units|Dec '23 Units", "2024-01-01"),
        ("September 2023|Oktober 2023|November 2023|Dezember 2023", "2024-01-01"),
        ("2023 Q1|2023 Q2|2023 Q3|2023 Q4 (p)", "2024-01-01"),
        ("Q1 23|Q2 23|Q3 23|Q4 23", "2024-01-01"),
        ("1Q23|2Q23|3Q23|4Q23", "2024-01-01"),
        ("Q1 FY23|Q2 FY23|Q3 FY23|Q4 FY23", "2024-01-01"),
        ("2022-S1|2022-S2|2023-S1|2023-S2", "2024-01-01"),
        ("2023-W49|2023-W50|2023-W51|2023-W52", "2024-01-01"),
        ("Week 49 2023|Week 50 2023|Week 51 2023|Week 52 2023", "2024-01-01"),
        ("w/c 04/12/2023|w/c 11/12/2023|w/c 18/12/2023|w/c 25/12/2023", "2024-01-01"),
        ("X2023.12.28|X2023.12.29|X2023.12.30|X2023.12.31", "2024-01-01"),
        ("20231228|20231229|20231230|20231231", "2024-01-01"),
        ("45288|45289|45290|45291", "2024-01-01"),
        ("d_67|d_68|d_69|d_70", "71"),
        ("Week 1|Week 2|Week 3|Week 4", "5"),
        ("W01|W02|W03|W04", "5"),
        ("1|2|3|4", "5"),
        ("Jan|Feb|Mar|Apr", "5"),
        ("Nov|Dec|Jan|Feb", "15"),
        ("30-Jan|31-Jan|01-Feb|02-Feb", "5"),
        ("1990-1995|1995-2000|2000-2005|2005-2010", "2010"),
    ],
)
@pytest.mark.parametrize("top", [[], ["Sales by product", "Unit:,pieces", ""]])
def test_periods_as_headers(read, headers, then, top):
    panel = read(*top, ["item", "weight", *headers.split("|"), "Total"], "b,0.5,5,6,7,8,26", "a,1.5,1,2,3,4,10")
    assert (panel.ids.to_dict("list"), panel.channels, following(panel)) == ({"item": ["a", "b"]}, ["value"], then)
    assert np.hstack(panel.series).T.tolist() == [[1, 2, 3, 4], [5, 6, 7, 8]]


def test_periods_backwards_beside_a_date_and_for_two_quantities(read):
    assert_counts(read("item,launched,2023,2022,2021", "a,2019-05-04,102,101,100"), 3, "2024")
    for header in (
        ["id,units 2021,cost 2021,units 2022,cost 2022,units 2023,cost 2023"],
        [",2021,,2022,,2023,", "id" + ",units,cost" * 3],
    ):
        panel = read(*header, "a,1,10,2,20,3,30", "b,4,40,5,50,6,60")
        assert (panel.channels, panel.series[1].tolist()) == (["units", "cost"], [[4, 40], [5, 50], [6, 60]])


@pytest.mark.parametrize("names", ["TI-2001,TI-2002,TI-2003", "V1,V2,V3", "t1,t2,t3", "0,1,2", "Jan,Mai,Ago"])
@pytest.mark.parametrize("timed", [False, True])
def test_channels_that_only_look_like_periods_stay(read, names, timed):
    panel = read("date," * timed + names, *(f"{day:%F}," * timed + f"{n},7.5,{n % 5}" for n, day in enumerate(DAYS)))
    assert panel.series[0].shape == (42, 3)


@pytest.mark.parametrize("months", [MONTHS, GERMAN.split(), range(1, 13), [f"M{n:02}" for n in range(1, 13)]])
def test_years_by_months(read, months):
    cells = np.array([*range(100, 130), *["***"] * 6]).reshape(3, 12)
    rows = [[year, *row, 1.5] for year, row in zip((2022, 2023, 2024), cells, strict=True)]
    assert_counts(read("Title", ["Year", *months, "Annual"], *rows[::-1]), 30, "2024-07-01")
    rows = [[month, *row] for month, row in zip(months, cells.T, strict=True)]
    assert_counts(read("Month,2022,2023,2024", *rows), 30, "2024-07-01")


def test_other_grids(read):
    assert_counts(read("Year,Q1,Q2,Q3,Q4", "2022,100,101,102,103", "2023,104,105,,"), 6, "2023-07-01")
    assert_counts(read("," + ",".join(MONTHS), [2022, *range(100, 112)], [2023, *range(112, 124)]), 24, "2024-01-01")
    days = ["year", "month", *range(1, 32)], [2023, 1, *range(100, 131)], [2023, 2, *range(131, 159), "", "", ""]
    assert_counts(read(*days), 59, "2023-03-01")
    weeks = [[f"{day:%F}", *range(100 + 7 * n, 107 + 7 * n)] for n, day in enumerate(DAYS[::7])]
    assert_counts(read(["Week of", *calendar.day_name], *weeks), 42, "2024-01-15")
    panel = read(["shop", "year", *MONTHS], *([shop, year, *range(12)] for shop in "ab" for year in (2022, 2023)))
    assert panel.lengths.tolist() == [24, 24]
    assert len(read(["Year", *MONTHS], [2022, *range(12)], [2023, *range(12)], time_column="Year").channels) == 12


@pytest.mark.parametrize(
    "hours",
    [
        range(24),
        [f"{h:02}:00" for h in range(24)],
        [f"{h}:00-{h + 1}:00" for h in range(24)],
        [f"Hour {h}" for h in range(24)],
    ],
)
def test_days_by_hours(read, hours):
    rows = [["m1", f"{day:%F}", *range(100 + 24 * n, 124 + 24 * n), 9.5] for n, day in enumerate(HOURS[::24])]
    assert_counts(read(["meter", "date", *hours, "total"], *rows), 72, "2024-03-01")


@pytest.mark.parametrize("hours", [range(24), [f"{hour:02}:00" for hour in range(24)]])
def test_hours_by_days(read, hours):
    rows = [[hour, 100 + n, 124 + n, 148 + n] for n, hour in enumerate(hours)]
    assert_counts(read("Hour,2024-02-27,2024-02-28,2024-02-29", *rows, "Total,1,2,3"), 72, "2024-03-01")


@pytest.mark.parametrize(
    ("lines", "ids", "then"),
    [
        (["sku," + ",".join(f"sales_{n}" for n in range(1, 7)), "a,1,2,3,4,5,6"], [["a"]], "7"),
        (["sku,2021,2022,2023", "a,1,2,3", "b,4,5,6", "Grand Total,5,7,9"], [["a"], ["b"]], "2024"),
        (["Year,2021,2022,2023", "Sales,1,2,3", "Cost,4,5,6"], [["Cost"], ["Sales"]], "2024"),
        (["area,Y2021,Y2021F,Y2022,Y2022F,Y2023,Y2023F", "a,1,A,2,E,3,A"], [["a"]], "2024"),
        (["id,Starting Year,Starting Month,1,2,3,4", "a,1990,1,5,6,7,9"], [["a"]], "5"),
        (["Year,2023,2023,2024", "Month,11,12,1", "a,5,6,7"], [["a"]], "2024-02-01"),
        (
            ["g,h,2021,2022,2023", "N,a,1,2,3", ",b,1,2,3", "S,a,1,2,3", ",b,1,2,3"],
            [[g, h] for g in "NS" for h in "ab"],
            "2024",
        ),
        (["state,t,y", *(f"{state},{t},1" for state in ("", "NY") for t in range(3))], [[""], ["NY"]], "3"),
    ],
)
def test_each_row_or_label_is_a_series(read, lines, ids, then):
    panel = read(*lines)
    assert (panel.ids.to_numpy().tolist(), len(panel.channels), following(panel)) == (ids, 1, then)


def test_a_time_in_an_unknown_format_keeps_numbered_columns_as_channels(read):
    lines = ["time," + ",".join(f"temp{n}" for n in range(8)), *(f"{day:%Y_%j}" + ",1" * 8 for day in DAYS)]
    assert len(read(*lines, date_format="%Y_%j").channels) == 8


def test_nameless_columns_that_count_up_are_a_date(read):
    assert_counts(read(*(f"{day:%Y;%m;%d};{100 + n}" for n, day in enumerate(DAYS))), 42, "2024-01-15")


def test_weeks_of_health_statistics(read):
    weeks = [(2014, 52), (2014, 53), (2015, 1)]
    assert_counts(read("YEAR,WEEK,y", *([*week, 100 + n] for n, week in enumerate(weeks))), 3, "2015-01-11")


def test_24_numbered_meters_are_not_hours(rng):
    assert len(to_panel(pd.DataFrame(rng.normal(size=(42, 24)), DAYS)).channels) == 24
    assert len(to_panel(pd.DataFrame(rng.normal(size=(42, 24)) + np.arange(24), DAYS)).channels) == 24


def test_a_fiscal_year_must_say_where_it_starts(read):
    header, rows = ["Year", *MONTHS[3:], *MONTHS[:3]], [range(100, 112), range(112, 124)]
    with pytest.raises(ValueError, match="write its years as 2023/24"):
        read(header, [2022, *rows[0]], [2023, *rows[1]])
    assert_counts(read(header, ["2022/23", *rows[0]], ["2023/24", *rows[1]]), 24, "2024-04-01")


@pytest.mark.parametrize(
    ("header", "channels"),
    [
        (["Price,Close,Volume", "Ticker,ABC,ABC", "Date,,"], ["Close", "Volume"]),
        (["Price,Close,Close", "Ticker,ABC,XYZ", "Date,,"], ["ABC", "XYZ"]),
        ([",North,South", "Date,sales,sales"], ["North sales", "South sales"]),
        (["Date,North,", ",sales,cost"], ["sales", "cost"]),
        (["Date,temp,temp", ",inside,outside"], ["temp inside", "temp outside"]),
        (["TOA5,mast,CR1000", "Date,wind,rain", "TS,m/s,mm", ",Avg,Tot"], ["wind", "rain"]),
        (["Date,jobs,wages", "Unit,000,$", "Series Start,Feb-1978,Feb-1980", "No. Obs,42,42"], ["jobs", "wages"]),
        (["Station,1234", "Height,25", "Date,wind,rain", "---,---,---"], ["wind", "rain"]),
    ],
)
def test_several_rows_of_headers(read, header, channels):
    panel = read(*header, *([f"{day:%F}", n, 2 * n] for n, day in enumerate(DAYS)))
    assert (panel.time_name, panel.channels, following(panel)) == ("Date", channels, "2024-01-15")
    assert_array_equal(panel.series[0], np.arange(42)[:, None] * [1, 2])


def test_a_name_merged_over_several_columns_goes_with_each(read):
    for header in (
        ["Date,North,,South,", ",in,out,in,out"],
        [",North,North,South,South", ",in,out,in,out", "Date,,,,"],
    ):
        panel = read(*header, *([f"{day:%F}", 1, 2, 3, 4] for day in DAYS))
        assert (panel.time_name, panel.channels) == ("Date", ["North in", "North out", "South in", "South out"])


def test_years_merged_above_their_months(read):
    assert_counts(read(",2023,,2024,", "item,Nov,Dec,Jan,Feb", "a,100,101,102,103"), 4, "2024-03-01")
    assert_counts(read(",2023,,,", "item,Q1,Q2,Q3,Q4", "a,100,101,102,103"), 4, "2024-01-01")


@pytest.mark.parametrize("length", [6, 300])
@pytest.mark.parametrize("between", [[], [""], ["", "# New users", ""]])
@pytest.mark.parametrize("second", ["day,new", "day,new,returning"])
def test_a_second_table_is_chosen_by_number(read, length, between, second):
    days = pd.date_range(end="2023-12-31", periods=length).strftime("%F")
    lines = ["day,users", *([day, 100 + n] for n, day in enumerate(days)), *between, second]
    lines += [[day, *[7] * second.count(",")] for day in days[-4:]]
    with pytest.raises(ValueError, match=r"a second table starts at the header 'day', 'new'.*`table`"):
        read(*lines)
    assert_counts(read(*lines, table=1), length, "2024-01-01")
    assert read(*lines, table=2).channels == second.split(",")[1:]
    with pytest.raises(ValueError, match="`table` is 3, but it holds 2"):
        read(*lines, table=3)


@pytest.mark.parametrize("second", ["2021,2022,2023", "2018,2019,2020"])
def test_a_second_table_of_years(read, second):
    lines = ["Exports", "land,2021,2022,2023", "a,100,101,102", "", "Imports", f"land,{second}", "b,1,2,3"]
    with pytest.raises(ValueError, match="a second table"):
        read(*lines)
    assert_counts(read(*lines, table=1), 3, "2024")


def test_a_header_repeated_on_each_page_is_skipped(read):
    rows = [[f"{day:%F}", 100 + n] for n, day in enumerate(DAYS)]
    assert_counts(read("day,y", *rows[:20], "day,y", *rows[20:30], "", "day,y", *rows[30:]), 42, "2024-01-15")


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (["date y"], "{t:%F} {y}"),
        (["Some title, with a comma", "date           y", "----------  ----"], "{t:%F}  {y:4}"),
        (["# yyyy  mm  dd      y", "#                degC"], "  {t:%Y} {t.month:3} {t.day:3} {y:6.1f}"),
        (["#YY  MM DD hh mm y", "#yr  mo dy hr mn m/s"], "{t:%Y %m %d %H %M} {y}"),
        (["timestamp              y"], "{t:%F %T}  {y}"),
        (["shop       day           y"], "New York   {t:%d %b %Y}   {y}"),
        (["day           y"], "{t:%F}    {y},00"),
    ],
)
def test_columns_set_apart_by_spaces(read, header, row):
    panel = read(*header, *(row.format(t=day, y=100 + n) for n, day in enumerate(DAYS)))
    assert_counts(panel, 42, "2024-01-15")
    assert panel.channels == ["y"]


def test_aligned_cells_keep_their_columns_past_a_blank(read):
    rows = [f"   2023 {month:3} {month:6.1f}  {40 + month:6.1f}" for month in range(1, 10)]
    rows += ["   2023  10           50.0", "   2023  11    ---    51.0*", "   2023  12   12.0*   52.0#  Provisional"]
    panel = read(
        "Sometown", "Estimates are marked *", "   yyyy  mm   tmax    rain", "              degC      mm", *rows
    )
    assert (panel.channels, following(panel)) == (["tmax", "rain"], "2024-01-01")
    assert_array_equal(panel.series[0][-4:], [[9, 49], [np.nan, 50], [np.nan, 51], [12, 52]])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("MTU", "{t:%d.%m.%Y %H:%M} - {end:%d.%m.%Y %H:%M}"),
        ("MTU", "{t:%d/%m/%Y %T} - {end:%d/%m/%Y %T} (CET)"),
        ("period", "{t:%FT%H:%M}/{end:%FT%H:%M}"),
        ("period", "{t:%F %H:%M} to {end:%F %H:%M}"),
        ("period", "{t:%F %H:%M} \N{EN DASH} {end:%H:%M}"),
        ("period", "{t:%F %H:%M}-{end:%H:%M}"),
        ("period", '"[{t:%F %T}, {end:%F %T})"'),
        ("Start,End", "{t},{end}"),
        ("Datum bis,Datum von", "{end},{t}"),
        ("DATE,START TIME,END TIME", "{t:%F},{t:%H}:00,{t:%H}:59"),
        ("Start date,Start time,End date,End time", "{t:%F},{t:%H:%M},{end:%F},{end:%H:%M}"),
        ("Date,Hours", "{t:%F},{t:%H:%M} - {end:%H:%M}"),
        ("Date,Hour", "{t:%F},{t:%H} - {end:%H}"),
        ("Date,Hour", "{t:%F},{t:%I %p}"),
        ("Delivery Date,Delivery Hour", "{t:%F},{t.hour}"),
        ("Settlement Date,Settlement Period", "{t:%F},{slot}"),
        ("date,time", "{t:%Y%m%d},{t:%H%M}"),
        ("YYYYMMDD,HH", "{t:%Y%m%d},{t.hour}"),
        ("Year,Month,Day,Time", "{t.year},{t:%b},{t.day},{t:%H:%M}"),
        ("YEAR,MO,DY,HR", "{t.year},{t.month},{t.day},{t.hour}"),
        ("yy,mm,dd,hh,min", "{t:%y,%m,%d,%H,%M}"),
        ("Jahr,Monat,Tag,Stunde", "{t.year},{t.month},{t.day},{t.hour}"),
        ("Año,Mes,Día,Hora", "{t.year},{t.month},{t.day},{t.hour}"),
        ("Year,DOY,Hour", "{t.year},{t.day_of_year},{t.hour}"),
        ("order_year,order_month,order_day,order_hour", "{t.year},{t.month},{t.day},{t.hour}"),
        ("ds", "{serial:.6f}"),
        ("timestamp", "{serial:.6f}"),
        ("Date,Time", "{day},{fraction:.8f}"),
    ],
)
def test_hours_as_intervals_or_in_parts(read, header, row):
    def cells(t):
        serial = (t - pd.Timestamp("1899-12-30")) / pd.Timedelta("1D")
        return row.format(
            t=t, end=t + pd.Timedelta("1h"), slot=t.hour + 1, serial=serial, day=int(serial), fraction=serial % 1
        )

    assert_counts(read(f"{header},y", *([cells(t), 100 + n] for n, t in enumerate(HOURS))), 72, "2024-03-01")


@pytest.mark.parametrize(
    ("header", "row", "freq"),
    [
        ("ds", "{serial}", "D"),
        ("year,day", "{t.year},{t:%j}", "D"),
        ("Year,Date", "{t.year},{t:%b %d}", "D"),
        ("Month,Day", "{t:%Y-%m},{t.day}", "D"),
        ("year,week,day", "{t:%G,%V,%a}", "D"),
        ("year,month,day,weekday", "{t:%Y,%m,%d,%a}", "D"),
        ("iso_year,iso_week", "{t:%G,%V}", "W-MON"),
        ("Year,Month,Week", "{t:%G,%m,W%V}", "W-MON"),
        ("Week", "{t:%F} - {end:%F}", "W-MON"),
        ("Week", "{t:%F}/{end:%F}", "W-MON"),
        ("Year,Period", "{t.year},M{t:%m}", "MS"),
        ("Fiscal Year,Period", "{t.year},{t.month}", "MS"),
        ("Year,Name", "{t:%Y,%B}", "MS"),
        ("Year,Quarter,Month", "{t.year},Q{t.quarter},{t.month}", "MS"),
        ("Year,Month", "{merged},{t:%b}", "MS"),
        ("month", "{t:%Y.%m}", "MS"),
        ("Year,Qtr", "{t.year},Q{t.quarter}", "QS"),
    ],
)
def test_dates_as_intervals_or_in_parts(read, header, row, freq):
    times = pd.date_range(end="2024-04-01", periods=121, freq=freq)

    def cells(t):
        serial, merged = (t - pd.Timestamp("1899-12-30")).days, t.year if t.month == 1 or t == times[0] else ""
        return row.format(t=t, end=t + pd.Timedelta("6D"), serial=serial, merged=merged)

    assert_counts(read(f"{header},y", *([cells(t), 100 + n] for n, t in enumerate(times[:-1]))), 120, "2024-04-01")


def test_quantities_with_the_names_of_parts_stay_values(read):
    panel = read("year,month,mm,min,q", *([2023, month, month % 5 + 1, month, 2] for month in range(1, 13)))
    assert (panel.channels, following(panel)) == (["mm", "min", "q"], "2024-01-01")


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        (["day,y", *(f"{day:%b %d},1" for day in DAYS)], {}, "has no year"),
        (["day,y", "2024-01-01 - 2024-01-07,1"], {"date_format": "%Y-%m-%d - %Y-%m-%d"}, "`date_format`.*leave it out"),
        (["day,y", "2024-01-01,1"], {"date_format": "%Q"}, "`date_format` '%Q' is not a format"),
        (["day,in,out,y", "2024-01-01,08:00,09:00,1"], {}, "set `time_column` to 'day' and one of them"),
        (["Day,Jan,Feb,Mar", "1,5,6,7", "2,5,6,7"], {}, "no year; add a column"),
        ([[year, *np.arange(12) / 2] for year in (2021, 2022, 2023)], {}, "add the line Year, Jan"),
        (["year,period,y", *(f"2023,M{n:02},1" for n in range(1, 14))], {}, "no date of '2023', 'M13' in row 13"),
    ],
)
def test_a_time_that_cannot_be_read_says_why(read, lines, options, message):
    with pytest.raises(ValueError, match=message):
        read(*lines, **options)


@pytest.mark.parametrize("options", [{}, {"id_column": ["province", "country"]}])
def test_an_id_may_have_a_blank_part_and_is_never_a_measurement(read, options):
    places = [",A,10.5,7", "North,B,11.5,8", "Ship,B,12.5,9"]
    panel = read("province,country,lat,people,2021,2022,2023", *(f"{place},1,2,3" for place in places), **options)
    assert panel.ids.to_numpy().tolist() == [["", "A"], ["North", "B"], ["Ship", "B"]]


@pytest.mark.parametrize("cell", ["{}.5", "{} kg", "{}*", "<{}"])
@pytest.mark.parametrize("name", ["sensor", "weight"])
def test_a_measurement_does_not_tell_repeated_times_apart(read, name, cell):
    rows = [[f"{day:%F}", cell.format(n), 1] for n, day in enumerate(DAYS.repeat(2))]
    with pytest.raises(ValueError, match="the series has duplicate rows"):
        read(f"day,{name},y", *rows)


@pytest.mark.parametrize("labels", [["1M", "3M"], ["250ml", "500ml"], ["1a", "1b"], ["<18", "65+"]])
def test_labels_that_look_like_marked_numbers_still_name_series(read, labels):
    panel = read("day,kind,y", *([f"{day:%F}", label, 1] for day in DAYS for label in labels))
    assert (panel.ids["kind"].tolist(), panel.channels) == (sorted(labels), ["y"])


def test_an_empty_series_is_named_and_skipped(read):
    with pytest.warns(UserWarning, match="no values of 'value': series 'b'"):
        assert read("land,2021,2022,2023", "b,..,..,..", "a,1,2,3", "c,4,,6").ids["land"].tolist() == ["a", "c"]
    with pytest.warns(UserWarning, match="no values: 'z'"):
        assert to_panel(pd.DataFrame({"y": [1, 2], "z": np.nan})).channels == ["y"]


@pytest.mark.filterwarnings("ignore:column 'y' holds limits")
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("<1|<1|<1|4", [0.5, 0.5, 0.5, 4]),
        (">100|~5|≥7|8+", [100, 5, 7, 8]),
        ("1.5 p|2.5 e|3.5 bp|: ", [1.5, 2.5, 3.5, np.nan]),
        ("1*|2†|3 (p)|4[2]", [1, 2, 3, 4]),
        ("12¹|13²|14|15", [12, 13, 14, 15]),
        ("1 kg|2 kg|3 kg|4 kg", [1, 2, 3, 4]),
        ("-1,5°C|2,5°C|3°C|4°C", [-1.5, 2.5, 3, 4]),
        ("1.200,5 m³|2 m³|3 m³|4 m³", [1200.5, 2, 3, 4]),
        ("USD 1.5|USD 2|USD -3|USD 4", [1.5, 2, -3, 4]),
        ("R$ 1,5|R$ 2|-R$ 3|R$ 4", [1.5, 2, -3, 4]),
        ("1,5 EUR|2 EUR|3 EUR|4 EUR", [1.5, 2, 3, 4]),
        ("950|1.5K|2M|1.1B", [950, 1500, 2e6, 1.1e9]),
        ("0001|0002|0013|0040", [1, 2, 13, 40]),
        ("₹1,10,000|₹2.5|₹3|₹4", [110_000, 2.5, 3, 4]),
        ("'1|'2|'3|'4", [1, 2, 3, 4]),
        ("1.5 ± 0.2|2 ± 1|3 ± 1|4 ± 1", [1.5, 2, 3, 4]),
    ],
)
def test_numbers_with_marks_around_them(read, cells, expected):
    panel = read("day;x;y", *(f"{day:%F};1;{cell}" for day, cell in zip(DAYS, cells.split("|"), strict=False)))
    frame = to_panel(pd.DataFrame({"day": DAYS[:4], "x": 1, "y": cells.split("|")}))
    for each in (panel, frame):
        assert each.channels == ["x", "y"]
        assert_allclose(each.series[0][:, 1], expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("1.5 kg|700 g|2 kg|3 kg", "mixes units, such as 'kg' and 'g'"),
        ("x|x|x|x|x|1|2|3", "holds 'x' in row 1"),
        ("|".join(f"▼{n}.5" for n in range(20)), "holds '▼0.5' in row 1"),
    ],
)
def test_numbers_that_cannot_be_read_are_refused_and_not_dropped(read, cells, message):
    with pytest.raises(ValueError, match=message):
        read("day,x,y", *(f"{day:%F},1,{cell}" for day, cell in zip(DAYS, cells.split("|"), strict=False)))


@pytest.mark.parametrize("marker", [-200, -9999, -999.9, 9999.9, -1])
def test_a_marker_is_refused_until_it_is_named(marker):
    frame = pd.DataFrame({"day": DAYS[:5], "y": [20, marker, 22, marker, 21]})
    with pytest.raises(ValueError, match=f"set `na_values` to {marker} if it is one, or to 'none'"):
        to_panel(frame)
    assert_array_equal(to_panel(frame, na_values=marker).series[0][:, 0], [20, np.nan, 22, np.nan, 21])
    assert_array_equal(to_panel(frame, na_values="none").series[0][:, 0], frame["y"])
    assert to_panel(frame.assign(z=1), target="z").channels == ["z"]
    with pytest.warns(UserWarning, match="like a marker"):
        to_panel(frame, any_spacing=True)


@pytest.mark.parametrize("layout", ["%Y.%m", "%m.%Y"])
def test_months_with_a_dot_are_no_fractions(read, layout):
    months = pd.date_range("2022-01-01", periods=30, freq="MS")
    assert_counts(read("Monat,units", *zip(months.strftime(layout), range(100, 130), strict=True)), 30, "2024-07-01")
