import numpy as np
import pandas as pd
import pytest

from symtime_hf.data.arrays import as_series, as_series_list
from symtime_hf.data.panel import to_panel


@pytest.mark.parametrize(
    "data",
    [
        [1, None, 3],
        [1.0, pd.NA, 3.0],
        ("1", "nan", "3.0"),
        np.array([1, np.nan, 3], np.float16),
        np.ma.array([1, -99, 3], mask=[0, 1, 0]),
        pd.array([1, None, 3], "Int64"),
    ],
)
def test_every_spelling_of_a_gap_is_nan(data):
    values = as_series(data)
    assert values.dtype == np.float64
    np.testing.assert_array_equal(values, [1, np.nan, 3])


@pytest.mark.parametrize(
    ("data", "shapes", "single"),
    [
        ([1, 2, 3], [(3,)], True),
        (np.ones((5, 2)), [(5, 2)], True),
        ([[1, 2, 3], [4, 5]], [(3,), (2,)], False),
        ([np.ones((5, 2))], [(5, 2)], False),
        (np.ones((2, 5, 3)), [(5, 3), (5, 3)], False),
    ],
)
def test_one_series_is_told_from_many(data, shapes, single):
    series, was_single = as_series_list(data)
    assert ([values.shape for values in series], was_single) == (shapes, single)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "the series is empty"),
        ([[1.0], []], "series 1 is empty"),
        ([[1.0], [np.nan]], "series 1 has only missing"),
        (np.array([[1, np.nan], [2, np.nan]]), "channel 1 of the series has only missing"),
        ([1, np.inf], "infinite at step 1"),
        ([1, "x"], "must hold numbers"),
        ([1j, 2], "real numbers"),
        (np.ones((2, 2, 2, 2)), r"shape \(2, 2, 2, 2\)"),
        ("sales.csv", "is a str"),
        ([np.ones((4, 2)), np.ones((4, 3))], "series 1 has 3 channels"),
    ],
)
def test_bad_arrays_are_refused_by_name(data, message):
    with pytest.raises((ValueError, TypeError), match=message):
        to_panel(data)


def test_a_table_option_is_not_ignored_for_arrays():
    with pytest.raises(TypeError, match="`freq` applies to a table"):
        to_panel([1, 2, 3], freq="D")
