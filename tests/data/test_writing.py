import io

import numpy as np
import pandas as pd
import pytest

from symtime_hf.data.files import read_table
from symtime_hf.data.panel import to_panel
from symtime_hf.data.writing import write_csv, write_table
from tests.disks import files_in, full_disk

NAMES = ["=1+1", "@home", 'a, "b"\nc', "{=A1}", "Zoë 東京"]
TIMES = pd.date_range("2024-03-31", periods=4, freq="h", tz="Europe/Berlin")
FRAME = pd.DataFrame({"shop": np.repeat(NAMES, 4), "time": np.tile(TIMES, 5), "y": np.linspace(-1, 1, 20) * 1e-12})


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.csv.gz", "a.parquet", "a.xlsx", "a.jsonl", "a.json"])
def test_what_is_written_reads_back(tmp_path, name):
    write_table(FRAME, tmp_path / name)
    expected, panel = to_panel(FRAME), to_panel(read_table(tmp_path / name))
    assert panel.ids["shop"].tolist() == expected.ids["shop"].tolist()
    assert panel.following(1).tolist() == expected.following(1).tolist()
    np.testing.assert_allclose(panel.series, expected.series, rtol=1e-14)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_csv_has_plain_dates_and_no_formulas():
    stream = io.BytesIO()
    write_csv(pd.DataFrame({"=x": ["-a", "-5"], "day": pd.date_range("2024", periods=2), "y": [-1.5, None]}), stream)
    assert stream.getvalue() == b"'=x,day,y\n'-a,2024-01-01,-1.5\n-5,2024-01-02,\n"


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet", "a.xlsx", "a.json", "a.npy"])
def test_a_full_disk_is_named_and_leaves_the_old_file(tmp_path, name):
    (tmp_path / name).write_text("old")
    with pytest.raises(OSError, match=f"cannot write .*{name}"), full_disk(100):
        write_table(FRAME, tmp_path / name)
    assert files_in(tmp_path) == {name: b"old"}
