import numpy as np
import pandas as pd
import pytest

from symtime_hf.data.files import read_table
from symtime_hf.data.panel import to_panel


def panel_of(folder, name, cells):
    days = pd.date_range("2024-01-01", periods=len(cells))
    pd.DataFrame({"day": days, "calls": [5, 9, 7, 8], name: cells}).to_csv(folder / "calls.csv", index=False)
    return to_panel(read_table(folder / "calls.csv"))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("queue", ["1h 20m", "45s", "", "1d 2 hrs"]),
        ("Avg. Session Duration", ["01:20:00", "00:00:45", "-", "26:00:00"]),
    ],
)
def test_lengths_of_time_are_a_channel_of_seconds_and_no_time_of_day(tmp_path, name, cells):
    panel = panel_of(tmp_path, name, cells)
    assert panel.channels == ["calls", name]
    np.testing.assert_array_equal(panel.series[0][:, 1], [4800, 45, np.nan, 93_600])
    assert panel.following(1)[0] == pd.Timestamp("2024-01-05")


def test_two_parts_are_refused_as_they_could_be_hours_or_minutes(tmp_path):
    with pytest.raises(ValueError, match="hours and minutes, or minutes and seconds"):
        panel_of(tmp_path, "wait", ["1:20", "0:45", "2:10", "3:05"])
