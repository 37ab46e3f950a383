import gzip
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest

from symtime_hf.data import files
from symtime_hf.data.files import read_cases, read_table
from symtime_hf.data.panel import to_panel

CLEAN = "date,sales\n2024-01-12,1200.5\n2024-01-13,-13.25\n2024-01-14,7\n"
FRAME = pd.DataFrame({"date": pd.date_range("2024-01-12", periods=3), "sales": [1200.5, -13.25, 7]})


@pytest.fixture
def saved(tmp_path):
    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def assert_clean(frame):
    panel = to_panel(frame)
    assert panel.channels == ["sales"]
    assert panel.series[0].ravel().tolist() == [1200.5, -13.25, 7]
    assert panel.following(1).tolist() == [pd.Timestamp("2024-01-15")]


@pytest.mark.filterwarnings("ignore:left out a row")
@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", ",,\n") + ",,,\n,,,\n",
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Sales, by day; 2024\n\n" + CLEAN,
        "Source,ERP\nExported,2024-02-01\n\n" + CLEAN,
        CLEAN.replace("sales\n", "sales\n,(EUR)\n"),
        CLEAN.replace("7\n", "7\n\nTotal,1194.25\nSource: the tills\n"),
        CLEAN.replace("25\n", "25\n,\n"),
        f"```csv\n{CLEAN}```\n",
        'date,sales\n12/01/2024,"$1,200.50"\n13/01/2024,(13.25)\n14/01/2024,7\n',
        "date;sales\n12.01.2024;1.200,5\n13.01.2024;\N{MINUS SIGN}13,25\n14.01.2024;7\n",
        "date;sales\n45303;1\N{NO-BREAK SPACE}200,5\n45304;13,25-\n45305;7\n",
        "year,month,day,sales\n2024,1,12,1200.5\n2024,1,13,-13.25\n2024,1,14,7\n",
        "Date;Time;sales\n12/01/2024;00.00.00;1200,5\n13/01/2024;00.00.00;-13,25\n14/01/2024;00.00.00;7\n",
        ",date,sales\n0,2024-01-12,1200.5\n1,2024-01-13,-13.25\n2,2024-01-14,7\n",
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(saved, text):
    assert_clean(read_table(saved(text)))


def test_every_format_gives_the_same_table(saved, tmp_path):
    FRAME.to_parquet(tmp_path / "a.parquet")
    FRAME.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, engine="xlsxwriter")
    FRAME.astype({"date": str}).to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    FRAME.astype({"date": str}).to_json(tmp_path / "a.json", orient="records", indent=1)
    saved(gzip.compress(CLEAN.encode()), "A.CSV.GZ")
    saved(lzma.compress(CLEAN.replace(",", "\t").encode()), "a.tsv.xz")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("inner.csv", CLEAN)
    paths = list(tmp_path.iterdir())
    assert len(paths) == 7
    for path in paths:
        assert_clean(read_table(path))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.5\n2\n3\n", [[1.5], [2], [3]]),
        ("level\n1.5\n\n3\n", [[1.5], [np.nan], [3]]),
        ("level\nNA\n2\n3\n", [[np.nan], [2], [3]]),
        ("a,b\n,\n1,2\n,\n5,6\n", [[np.nan] * 2, [1, 2], [np.nan] * 2, [5, 6]]),
        ("0,1\n0.5,2.5\n1.5,3.5\n", [[0.5, 2.5], [1.5, 3.5]]),
        ("2024-01-01,5\n2024-01-02,#DIV/0!\n2024-01-03,6\n", [[5], [np.nan], [6]]),
        ("month,101,102\n2024-01,5,6\n2024-02,7,8\n", [[5, 6], [7, 8]]),
        ("country,2021,2022,2023\nChad,5,6,8\nPeru,1,2,4\n", [[5], [6], [8]]),
        ("V1,V2,V3,V4\nH1,5,6,\nH2,1,2,4\n", [[5], [6]]),
        ("t;a;b\n1;1.234;0,5\n2;2.345;1,5\n", [[1234, 0.5], [2345, 1.5]]),
    ],
)
def test_no_row_of_values_is_lost_or_invented(saved, text, expected):
    np.testing.assert_array_equal(to_panel(read_table(saved(text))).series[0], expected)


def test_ids_stay_as_typed(saved):
    frame = read_table(saved("country,code,day,y\nNA,007,2024-01-01,1\nDE,07,2024-01-01,NA\n"))
    assert frame[["country", "code"]].to_numpy().tolist() == [["NA", "007"], ["DE", "07"]]
    assert frame["y"].isna().tolist() == [False, True]


def test_markers_can_be_named(saved):
    path = saved("t,a,b\n1,-200,1.5\n2,3,-200.0\n3,4,broken\n")
    assert read_table(path, na_values=[-200, "broken"])[["a", "b"]].isna().sum().tolist() == [1, 2]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "a.csv", "is empty"),
        ("date,sales\n", "a.csv", "no rows of data"),
        ("t;y\n1;1.234\n2;2.345\n", "a.csv", "'1.234' in column 'y' is 1.234 or 1234; set `decimal`"),
        ("t,y\n1,1,5\n2,2,5\n", "a.csv", "more fields than the header"),
        ("y\n1,5\n2,5\n", "a.csv", "more fields than the header"),
        ("t,y\n" + "1,2\n" * 200 + "3,1,200\n", "a.csv", "line 202"),
        ('t,y\n1,2\n2,"3\n3,4\n', "a.csv", "cannot read"),
        ("t,y,y\n1,2,3\n", "a.csv", "several columns are named 'y'"),
        ("t,Größe\n1,2\n".encode("cp1252"), "a.csv", "set `encoding`"),
        (CLEAN.encode("utf-16"), "a.csv", "set `encoding`"),
        (gzip.compress(CLEAN.encode())[:-9], "a.csv.gz", "cannot read"),
        (CLEAN, "a.parquet", "cannot read"),
        (CLEAN, "a.xlsx", "not a readable workbook"),
        (CLEAN, "a.pkl", "not a known format"),
        ('{"y": 1}\noops\n', "a.jsonl", "line 2 is not JSON"),
        ("[" * 100_000, "a.json", "cannot read"),
        ("@data\n1,2:3,x\n", "a.ts", "line 2 must hold numbers"),
        ("import x from 'y'\n", "a.ts", "@data"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_gets_one_line_that_names_the_cause(saved, content, name, message):
    with pytest.raises(ValueError, match=message) as caught:
        read_table(saved(content, name))
    assert "\n" not in str(caught.value)


def test_options_settle_what_the_messages_ask(saved, tmp_path):
    assert read_table(saved("t;y\n1;1.234\n2;2.345\n"), decimal=",")["y"].tolist() == [1234, 2345]
    assert read_table(saved("y\n1,5\n2,5\n"), decimal=",")["y"].tolist() == [1.5, 2.5]
    assert_clean(read_table(saved(CLEAN.encode("utf-16")), encoding="utf-16"))
    with pd.ExcelWriter(tmp_path / "a.xlsx", engine="xlsxwriter") as book:
        FRAME.assign(sales=0).to_excel(book, sheet_name="plan", index=False)
        FRAME.to_excel(book, sheet_name="actual", index=False)
    with pytest.raises(ValueError, match="'plan', 'actual' all hold data; set `sheet`"):
        read_table(tmp_path / "a.xlsx")
    assert_clean(read_table(tmp_path / "a.xlsx", sheet="actual"))


def test_a_file_that_unpacks_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 10_000)
    with pytest.raises(ValueError, match="holds more than"):
        read_table(saved(gzip.compress(b"1\n" * 100_000), "a.csv.gz"))


def test_npy_holds_one_series_or_many_and_never_a_pickle(tmp_path):
    values = np.random.default_rng(0).normal(size=(4, 6, 3))
    for array, expected in [(values, values), (values[0], values[:1]), (values[0, :, 0], values[:1, :, :1])]:
        np.save(tmp_path / "a.npy", array)
        np.testing.assert_array_equal(to_panel(read_table(tmp_path / "a.npy")).series, expected)
    np.save(tmp_path / "a.npy", np.array([{}]))
    with pytest.raises(ValueError, match="Object arrays cannot be loaded"):
        read_table(tmp_path / "a.npy")


def test_tsf_gives_dated_series_and_its_horizon(saved):
    text = (
        "# caf\xe9\n@relation x\n@attribute series_name string\n@attribute start_timestamp date\n@frequency monthly\n"
        "@horizon 8\n@data\nT1:2020-01-01 00-00-00:1,?,3\nT2:2021-06-01 00-00-00:4,5\n"
    )
    frame = read_table(saved(text.encode("latin-1"), "a.tsf"))
    panel = to_panel(frame)
    np.testing.assert_array_equal(np.concatenate(panel.series).ravel(), [1, np.nan, 3, 4, 5])
    assert panel.following(1).astype(str).tolist() == ["2020-04-01", "2021-08-01"]
    assert frame.attrs == {"horizon": 8}


def test_ucr_rows_are_labelled_cases_without_their_padding(saved):
    series, labels = read_cases(saved("1\t0.5\t0.25\t3\n-1\t2.5\t4\tNaN\n", "a.tsv"))
    assert [values.ravel().tolist() for values in series] == [[0.5, 0.25, 3], [2.5, 4]]
    assert labels.tolist() == ["1", "-1"]


def test_a_hierarchical_tsf_keeps_every_attribute(saved):
    text = (
        "@attribute series_name string\n@attribute state string\n@attribute lane numeric\n@attribute start date\n"
        "@frequency daily\n@data\nT1:NSW:1:2020-01-01 00-00-00:1,2\nT1:VIC:2:2020-01-01 00-00-00:3,4\n"
    )
    panel = to_panel(read_table(saved(text, "a.tsf")))
    assert panel.ids.to_dict("list") == {"series_name": ["T1", "T1"], "state": ["NSW", "VIC"], "lane": ["1", "2"]}
    assert panel.channels == ["value"]


def test_regression_targets_are_numbers_and_no_channel(saved):
    path = saved("@targetlabel true\n@data\n1,2,3:0.5\n4,5,6:12\n", "a.ts")
    assert read_cases(path)[1].tolist() == [0.5, 12]
    assert to_panel(read_table(path)).channels == ["value"]


def test_an_npy_with_time_last_needs_its_axes(tmp_path):
    values = np.random.default_rng(0).normal(size=(4, 60))
    np.save(tmp_path / "a.npy", values)
    with pytest.raises(ValueError, match="set `axes` to 'series,time'"):
        read_table(tmp_path / "a.npy")
    np.testing.assert_array_equal(
        to_panel(read_table(tmp_path / "a.npy", axes="series,time")).series, values[..., None]
    )
