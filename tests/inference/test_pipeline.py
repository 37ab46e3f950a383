"""The forms in which data goes in and results come out."""

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

from symtime_hf.data.frames import to_pandas
from symtime_hf.inference.pipeline import SymTimePipeline

DAYS = pd.date_range("2024-01-01", periods=70)
WEEK = np.sin(2 * np.pi * np.arange(70) / 7) + np.random.default_rng(0).normal(0, 0.05, 70)
LONG = pd.DataFrame({"shop": np.repeat(["a", "b"], 70), "day": np.tile(DAYS, 2), "y": np.r_[10 + WEEK, 500 + 9 * WEEK]})
GAPPY = LONG.assign(y=LONG["y"].drop([5, 100]))


@pytest.fixture(scope="module")
def pipe():
    return SymTimePipeline.from_pretrained("symtime-small")


@pytest.mark.parametrize(
    ("data", "shape"),
    [
        (WEEK, (5,)),
        (np.c_[WEEK, WEEK, WEEK], (5, 3)),
        ([WEEK, WEEK[:9]], (2, 5)),
        ([np.c_[WEEK], np.c_[WEEK]], (2, 5, 1)),
        (np.ones((4, 20, 3)), (4, 5, 3)),
    ],
)
def test_a_forecast_has_the_axes_of_its_input(pipe, data, shape):
    out = pipe.forecast(data, 5, quantiles=[0.95, 0.05])
    assert (out.quantiles.shape, out.median.shape, out.mean.shape) == ((*shape, 2), shape, shape)
    assert (out.quantiles[..., 0] >= out.median).all()
    assert (out.median >= out.quantiles[..., 1]).all()


def test_long_wide_and_arrays_agree(pipe):
    wide = LONG.pivot(index="day", columns="shop", values="y")
    expected = pipe.forecast(wide.to_numpy(), 5).median.T.ravel()
    assert_array_equal(pipe.forecast(LONG, 5)["0.5"], expected)
    assert_array_equal(pipe.forecast(wide, 5)["0.5"], expected)


@pytest.mark.parametrize("convert", [pl.from_pandas, datasets.Dataset.from_pandas])
@pytest.mark.parametrize("verb", ["forecast", "backtest", "impute", "detect", "embed"])
def test_every_verb_answers_in_the_library_it_was_asked_in(pipe, convert, verb):
    arguments = (7,) if verb in ("forecast", "backtest") else ()
    given = convert(GAPPY)
    out = getattr(pipe, verb)(given, *arguments)
    assert type(out) is type(given)
    pd.testing.assert_frame_equal(to_pandas(out), getattr(pipe, verb)(GAPPY, *arguments), check_dtype=False)


def test_polars_dates_stay_dates(pipe):
    assert pipe.forecast(pl.from_pandas(LONG).cast({"day": pl.Date}), 2).schema["day"] == pl.Date


@pytest.mark.parametrize("index", [[], ["day"], ["shop", "day"]])
def test_imputation_and_detection_keep_the_rows_and_their_index(pipe, index):
    given = GAPPY.assign(note="x").sample(frac=1, random_state=0)
    given = given.set_index(index) if index else given
    filled = pipe.impute(given)
    pd.testing.assert_frame_equal(
        filled.assign(y=filled["y"].mask(given["y"].isna().to_numpy())), given, check_exact=True
    )
    assert_allclose(np.sort(filled["y"][given["y"].isna().to_numpy()]), LONG["y"][[5, 100]], rtol=0.1)
    scored = pipe.detect(given)
    pd.testing.assert_frame_equal(scored.drop(columns=["score", "flag", "threshold"]), given)
    assert_array_equal(scored["score"], pipe.detect(GAPPY)["score"].sample(frac=1, random_state=0))


def test_absent_rows_are_added_on_request(pipe):
    with pytest.warns(UserWarning, match="2 steps have no row"):
        assert len(pipe.impute(GAPPY.dropna())) == 138
    pd.testing.assert_frame_equal(pipe.impute(GAPPY.dropna(), add_rows=True), pipe.impute(GAPPY))
    series = GAPPY[:70].set_index("day")["y"]
    pd.testing.assert_series_equal(pipe.impute(series.dropna(), add_rows=True), pipe.impute(series))


def test_a_reference_is_matched_by_id_and_column(pipe):
    data = LONG.assign(z=-LONG["y"])
    expected = pipe.detect(data[70:][["y", "z"]].to_numpy(), data[70:120][["y", "z"]].to_numpy())
    reference = data[data["day"] < DAYS[50]].iloc[::-1, ::-1]
    out = pipe.detect(data, reference)[70:]
    assert_allclose(out[["score_y", "score_z"]], expected.channel_scores, rtol=1e-3)  # batches of two sizes round apart
    with pytest.raises(ValueError, match="`reference` lacks series 'b'"):
        pipe.detect(data, reference.replace({"shop": {"b": "c"}}))


def test_classes_are_learnt_from_a_column_or_a_list(pipe):
    rng = np.random.default_rng(0)
    labels = ["weekly", "rising"] * 6
    series = [(WEEK if label == "weekly" else np.linspace(-1, 1, 70)) + rng.normal(0, 0.1, 70) for label in labels]
    assert pipe.classify(series[8:], series[:8], labels[:8]).tolist() == labels[8:]
    table = pd.DataFrame({"run": np.repeat(range(12), 70), "y": np.concatenate(series), "kind": np.repeat(labels, 70)})
    out = pipe.classify(table[560:], table[:560], label_column="kind", id_column="run")
    assert out[["run", "label", "predicted"]].to_numpy().tolist() == [[n, labels[n], labels[n]] for n in range(8, 12)]
    with pytest.raises(ValueError, match="fine-tune"):
        pipe.classify(series)


def test_a_series_silent_for_the_whole_context_gets_its_last_spread_and_a_warning(pipe):
    series = np.r_[np.arange(101.0), np.full(pipe.model.config.reach, np.nan)]
    with pytest.warns(UserWarning, match="has no value in its last"):
        assert_allclose(pipe.forecast(series, 2).quantiles, [[10, 50, 90]] * 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "set `horizon`"),
        ({"horizon": 2.5}, "whole number"),
        ({"horizon": 10**9}, "from 1 to 10,000"),
        ({"horizon": 1, "quantiles": [10, 90]}, "from 0.01 to 0.99"),
        ({"horizon": 1, "quantiles": []}, "from 0.01 to 0.99"),
    ],
)
def test_a_bad_request_is_refused(pipe, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pipe.forecast(WEEK, **options)


def test_an_id_named_like_a_result_column_is_not_overwritten(pipe):
    with pytest.raises(ValueError, match="its own column 'target'"):
        pipe.forecast(LONG.rename(columns={"shop": "target"}), 2)


def test_the_fan_chart_shows_the_forecast(pipe):
    figure = Figure()
    out = pipe.forecast(LONG, 5, plot=figure)
    assert [axes.get_title("left") for axes in figure.axes] == ["a: y", "b: y"]
    assert_array_equal(figure.axes[1].lines[-1].get_ydata()[1:], out["0.5"][5:])


@pytest.mark.parametrize("verb", ["forecast", "backtest", "impute", "detect"])
def test_a_picture_of_many_series_shows_six_and_keeps_names_as_text(pipe, verb):
    many = pd.DataFrame({rf"$\oops{n}$": WEEK * n for n in range(1, 9)}, DAYS).mask(np.eye(70, 8, -9, bool))
    figure = Figure()
    getattr(pipe, verb)(many, *((7,) if verb in ("forecast", "backtest") else ()), plot=figure)
    figure.draw_without_rendering()
    assert "of 8 series" in figure.get_suptitle()
    assert len([axes for axes in figure.axes if axes.get_title("left")]) == 6
