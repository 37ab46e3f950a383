"""Windows, splits and the collator."""

import tracemalloc

import datasets
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as some
from numpy.testing import assert_array_equal

from symtime_hf import AnomalyWindows, ForecastWindows, ImputationWindows, LabelledSeries, WindowCollator
from symtime_hf.data import windows

STEPS = np.arange(100.0)  # each value is its own time


def values_in(dataset, *names):
    return {value for example in dataset for name in names for value in example[name].ravel() if not np.isnan(value)}


def test_forecast_parts_follow_in_time_and_share_no_target():
    train, validation, test = ForecastWindows(STEPS, 20, 5).split(0.1, 25)
    assert values_in(train, "past_values", "labels") == set(range(65))
    assert values_in(validation, "labels") == set(range(65, 75))
    assert values_in(validation, "past_values") == set(range(45, 70))
    assert values_in(test, "labels") == set(range(75, 100))
    assert_array_equal(test[-1]["past_values"][:, 0], STEPS[75:95])


@pytest.mark.parametrize("stride", [1, 7, 20])
def test_reconstruction_parts_share_no_step_and_lose_none(stride):
    for parts, names in (
        (ImputationWindows(STEPS, 20, stride=stride).split(0.15), ["past_values", "labels"]),
        (AnomalyWindows(STEPS, 20, stride=stride).split(0.15), ["past_values"]),
    ):
        assert [values_in(part, *names) for part in parts] == [set(range(85)), set(range(85, 100))]


def test_series_that_end_together_are_cut_together():
    train, held_out = ForecastWindows([STEPS, STEPS[40:], STEPS[20:]], 10, 2).split(0.25)
    assert max(values_in(train, "labels")) + 1 == min(values_in(held_out, "labels")) == 80


@settings(max_examples=60, deadline=None, derandomize=True)
@given(some.integers(0, 999), some.integers(1, 9), some.integers(1, 5), some.integers(1, 4), some.integers(4, 99))
def test_the_windows_are_exactly_those_with_a_known_past_and_target(seed, context, horizon, stride, scan):
    rng = np.random.default_rng(seed)
    series = [np.where(rng.random((n, 2)) < 0.6, np.nan, rng.random((n, 2))) for n in (40, 17)]
    for values in series:
        values[0] = 1
    expected = sorted(
        np.nansum(column[max(0, origin - context) : origin + horizon])
        for values in series
        for column in values.T
        for origin in range(len(column) - horizon, min(context, max(horizon, 2)) - 1, -stride)
        if np.isfinite(column[max(0, origin - context) : origin]).any()
        and np.isfinite(column[origin : origin + horizon]).any()
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(windows, "_SCAN", scan)
        data = ForecastWindows(series, context, horizon, stride=stride, by_channel=True)
        found = sorted(np.nansum(example["past_values"]) + np.nansum(example["labels"]) for example in data)
    assert found == pytest.approx(expected)


def test_tables_datasets_and_arrays_give_the_same_windows():
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=100), "y": STEPS}).drop(index=50)
    gappy = np.where(STEPS == 50, np.nan, STEPS)
    rows = datasets.Dataset.from_dict({"y": [[1.0], [None if x == 50 else x for x in STEPS]]}).select([1])
    expected = WindowCollator()(list(ForecastWindows(gappy, 8, 2)))
    for data in (frame.sample(frac=1, random_state=0), datasets.Dataset.from_pandas(frame, preserve_index=False), rows):
        batch = WindowCollator()(list(ForecastWindows(data, 8, 2)))
        for name, values in expected.items():
            assert_array_equal(batch[name], values)


@pytest.mark.parametrize("kind", ["dataset", "memmap"])
def test_data_on_disk_is_not_copied(tmp_path, kind):
    values = np.random.default_rng(0).random((100, 20_000), np.float32)
    if kind == "dataset":
        datasets.Dataset.from_dict({"target": values}).save_to_disk(tmp_path)
        data = datasets.load_from_disk(tmp_path)
    else:
        np.save(tmp_path / "values.npy", values[..., None])
        data = np.load(tmp_path / "values.npy", mmap_mode="r")
    tracemalloc.start()
    train, _ = ForecastWindows(data, 512, 96).split(0.1)
    batch = WindowCollator()([train[i] for i in range(-8, 0)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(train) > 1_700_000
    assert_array_equal(batch["labels"][-1, :, 0], values[-1, 18_000 - 96 : 18_000])
    assert peak < values.nbytes / 3


def test_hidden_values_are_repeatable_and_about_the_share_asked():
    data = ImputationWindows(np.arange(2000.0), 200, mask_ratio=0.4, stride=20)
    hidden = np.isnan([example["past_values"] for example in data])
    assert hidden.mean() == pytest.approx(0.4, abs=0.04)
    assert_array_equal(hidden, ~np.isnan([example["labels"] for example in data]))
    assert 0 < hidden.mean(1).min() <= hidden.mean(1).max() < 1


def test_anomaly_labels_stay_with_their_steps():
    frame = pd.DataFrame({"step": range(100), "y": STEPS, "fault": STEPS % 10 == 3}).sample(frac=1, random_state=0)
    rows = datasets.Dataset.from_dict({"y": [STEPS], "fault": [(STEPS % 10 == 3).astype(int)]})
    for data in (
        AnomalyWindows(frame, 30, label_column="fault"),
        AnomalyWindows(rows, 30, label_column="fault"),
        AnomalyWindows(STEPS, 30, labels=STEPS % 10 == 3),
    ):
        assert data[5]["past_values"].shape == (30, 1)
        assert_array_equal(data[5]["labels"], data[5]["past_values"][:, 0] % 10 == 3)


def test_classes_are_split_in_proportion_and_numbered_alike():
    names = ["b"] * 10 + ["a"] * 20 + ["rare"]
    data = LabelledSeries([STEPS[: 5 + i] for i in range(31)], names)
    train, held_out = data.split(0.2)
    assert np.bincount([example["labels"] for example in held_out]).tolist() == [4, 2]
    assert sorted([*train.indices, *held_out.indices]) == list(range(31))
    rows = datasets.Dataset.from_dict({"y": [STEPS, STEPS[:9]], "label": ["rare", "b"]})
    assert [example["labels"] for example in LabelledSeries(rows, classes=data.classes)] == [2, 1]


def test_the_collator_pads_on_the_left_and_no_more_than_needed():
    examples = [{"past_values": [np.nan, 1, 2], "labels": [3]}, {"past_values": [5], "labels": [6]}]
    batch = WindowCollator()(examples)
    assert_array_equal(batch["past_values"][..., 0], [[1, 2], [np.nan, 5]])
    assert batch["labels"].shape == (2, 1, 1)
    assert WindowCollator(aligned=True)([{"past_values": [1, 2]}])["labels"].isnan().all()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ForecastWindows(STEPS, 20, 0), "`prediction_length` must be from 1"),
        (lambda: ForecastWindows(STEPS, 20, 45).split(0.2), "the training part has 55 steps and no window"),
        (lambda: ForecastWindows(STEPS, 20, 5).split(1.5), "a share between 0 and 1"),
        (lambda: ImputationWindows(STEPS, 20, mask_ratio=25), "`mask_ratio`"),
        (lambda: AnomalyWindows(STEPS, 20, labels=[0, 1]), "one 0 or 1 for each step"),
        (lambda: LabelledSeries([STEPS, STEPS], ["a"]), "one class for each of the 2 series"),
        (lambda: LabelledSeries([STEPS], ["c"], classes=["a", "b"]), "'c' is not among"),
        (lambda: len(ForecastWindows(datasets.Dataset.from_dict({"y": [[1, np.inf, 2, 3]]}), 2, 1)), "infinite"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()
