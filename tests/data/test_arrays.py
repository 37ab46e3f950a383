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


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((1, 100), "series,time"),
        ((30, 200), "series,time"),
        ((500, 48), "series,time"),
        ((3, 200), "channels,time"),
        ((20, 1, 150), "series,channels,time"),
        ((20, 6, 100), ("series", "channels", "time")),
    ],
)
def test_an_array_with_time_last_is_refused_until_its_axes_are_named(shape, axes, rng):
    values = rng.normal(size=shape).cumsum(axis=-1)
    for data in (values, *([list(values)] if values.ndim == 3 else [])):
        with pytest.raises(ValueError, match=r"set `axes` to 'series,(channels,)?time'"):
            to_panel(data)
        panel = to_panel(data, axes=axes)
        assert set(panel.lengths) == {shape[-1]}
        assert type(panel.like_source(panel.series)) is type(data)
        np.testing.assert_array_equal(panel.like_source(panel.series), values)


@pytest.mark.parametrize("shape", [(200, 3), (5, 3), (200, 40), (96, 300), (10, 144, 200)])
def test_many_channels_that_move_along_the_first_axis_are_channels(shape, rng):
    assert len(to_panel(rng.normal(size=shape).cumsum(axis=-2)).channels) == shape[-1]


@pytest.mark.parametrize("axes", ["series", "time,time", "batch,time", "series,channels,time"])
def test_wrong_axes_are_refused(axes):
    with pytest.raises(ValueError, match="`axes`"):
        to_panel(np.ones((3, 4)), axes=axes)


@pytest.mark.parametrize("shape", [(500, 36), (100, 60), (1000, 12)])
def test_more_noisy_series_than_steps_are_not_taken_for_channels(shape, rng):
    counts = rng.poisson(rng.lognormal(0, 0.7, (shape[0], 1)), shape)
    with pytest.raises(ValueError, match="set `axes` to 'series,time'"):
        to_panel(counts)
    returns = rng.normal(size=shape) + rng.normal(size=(shape[0], 1))
    shops = rng.poisson(np.resize([5, 7, 4, 6, 5, 9, 3], (shape[0], 1)), shape)
    assert [len(to_panel(values).channels) for values in (returns, shops)] == [shape[1]] * 2
