"""Inputs that trip up time-series libraries, and the answer owed to the user, on the shipped weights."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from symtime_hf.data.files import read_cases
from symtime_hf.inference.classifier import SymTimeClassifier
from symtime_hf.inference.pipeline import SymTimePipeline

WAVE = np.sin(2 * np.pi * np.arange(5000) / 24)
S, NEXT = WAVE[:240], WAVE[240:264]
HOURLY = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=240, freq="h"), "y": S})
ROUNDING = 0.01  # of bfloat16 products, on a wave of height 1


@pytest.fixture(scope="module")
def pipe():
    return SymTimePipeline.from_pretrained("symtime-base")


def table(times):
    return pd.DataFrame({"time": times, "y": S[: len(times)]})


def next_times(pipe, times, horizon=1, **options):
    return pipe.forecast(table(times), horizon, **options)["time"].astype(str).tolist()


class TestNumericRange:
    @pytest.mark.parametrize("level", [7.0, 0.0])
    def test_a_constant_is_forecast_with_a_narrow_band(self, pipe, level):
        assert_allclose(pipe.forecast([level] * 100, 24).quantiles, level, atol=0.01)

    def test_a_huge_offset_keeps_the_wave(self, pipe):
        assert_allclose(pipe.forecast(1e12 + S, 24).median - 1e12, pipe.forecast(S, 24).median, atol=ROUNDING)

    def test_a_huge_scale_carries_through(self, pipe):
        assert_allclose(pipe.forecast(1e20 * S, 24).median / 1e20, pipe.forecast(S, 24).median, atol=ROUNDING)

    def test_bfloat16_weights_give_no_staircase(self):
        half, full = (
            SymTimePipeline.from_pretrained("symtime-base", dtype=dtype).forecast(1e6 + 100 * S, 24).median
            for dtype in (torch.bfloat16, torch.float32)
        )
        assert_allclose(half, full, atol=5)
        assert len(np.unique(half)) > 12

    def test_every_container_of_the_same_values_agrees(self, pipe):
        counts = np.round(50 + 20 * S).astype(int)
        expected = pipe.forecast(counts, 6).median
        for data in (counts.tolist(), torch.tensor(counts), [f"{count}.0" for count in counts]):
            assert_array_equal(pipe.forecast(data, 6).median, expected)
        for dtype in ("Int64", str):
            assert_array_equal(pipe.forecast(pd.Series(counts).astype(dtype), 6)["0.5"], expected)


class TestMissingValues:
    @pytest.mark.parametrize("missing", [np.random.default_rng(0).random(240) < 0.3, np.arange(240) >= 210])
    def test_gaps_keep_the_phase(self, pipe, missing):
        out = pipe.forecast(HOURLY.assign(y=np.where(missing, np.nan, S)), 24)
        assert out["time"][0] == pd.Timestamp("2024-01-11")
        assert np.corrcoef(out["0.5"], NEXT)[0, 1] > 0.95

    @pytest.mark.parametrize(
        ("data", "message"),
        [
            ([], "is empty"),
            ([np.nan] * 50, "only missing values"),
            (HOURLY[:0], "is empty"),
            (HOURLY.assign(y=np.nan), "column 'y' has only missing values"),
            (np.where(np.arange(240) == 7, np.inf, S), "infinite at step 7"),
        ],
    )
    def test_nothing_is_invented(self, pipe, data, message):
        with pytest.raises(ValueError, match=message):
            pipe.forecast(data, 24)

    def test_one_empty_series_is_named_and_does_not_stop_the_rest(self, pipe):
        with pytest.warns(UserWarning, match="no values of 'y': series 'b'"):
            out = pipe.forecast(pd.concat([HOURLY.assign(id="a"), HOURLY.assign(id="b", y=np.nan)]), 2)
        assert out["id"].tolist() == ["a", "a"]


class TestTimeAxis:
    @pytest.mark.parametrize("freq", [None, "h"])
    def test_absent_rows_are_missing_values(self, pipe, freq):
        rows = [3, 50, 51, 52, 200, 230]
        blank = HOURLY.assign(y=HOURLY["y"].drop(rows))
        pd.testing.assert_frame_equal(pipe.forecast(HOURLY.drop(rows), 24, freq=freq), pipe.forecast(blank, 24))

    def test_the_order_of_rows_does_not_matter(self, pipe):
        both = pd.concat([HOURLY.assign(id="a"), HOURLY.assign(id="b", y=2 * S)])
        pd.testing.assert_frame_equal(pipe.forecast(both.sample(frac=1, random_state=1), 24), pipe.forecast(both, 24))

    @pytest.mark.parametrize("freq", [None, "h"])
    def test_a_repeated_or_missing_time_is_refused(self, pipe, freq):
        with pytest.raises(ValueError, match="series 'a' has duplicate rows for 2024-01-01 05:00"):
            pipe.forecast(pd.concat([HOURLY, HOURLY[5:6]]).assign(id="a"), 24, freq=freq)
        with pytest.raises(ValueError, match="'time' has a missing time in row 6"):
            pipe.forecast(HOURLY.assign(time=HOURLY["time"].drop(5)), 24, freq=freq)

    def test_hourly_rows_are_not_daily(self, pipe):
        with pytest.raises(ValueError, match="do not fit `freq` 'D'"):
            pipe.forecast(HOURLY, 24, freq="D")

    @pytest.mark.parametrize(
        ("end", "freq", "zone", "expected"),
        [
            ("2024-03-31 01:00", "h", "Europe/Berlin", ["2024-03-31 03:00:00+02:00"]),
            ("2024-10-27 05:00", "h", "Europe/Berlin", ["2024-10-27 06:00:00+01:00"]),
            ("2024-03-30", "D", "Europe/Berlin", ["2024-03-31 00:00:00+01:00", "2024-04-01 00:00:00+02:00"]),
            ("2024-03-31 01:00", "h", "UTC", ["2024-03-31 02:00:00+00:00"]),
            ("2024-01-31", "ME", None, ["2024-02-29", "2024-03-31"]),
            ("2024-01-01", "MS", None, ["2024-02-01", "2024-03-01"]),
            ("2024-01-15", pd.DateOffset(months=1), None, ["2024-02-15", "2024-03-15"]),
        ],
    )
    def test_the_calendar_continues(self, pipe, end, freq, zone, expected):
        times = pd.date_range(end=end, periods=48, freq=freq, tz=zone)
        out = pipe.forecast(table(times), len(expected))
        assert out["time"].astype(str).tolist() == expected
        assert out["time"].dtype == times.dtype

    def test_business_days_with_a_holiday_skip_the_weekend(self, pipe):
        assert next_times(pipe, pd.bdate_range(end="2024-05-31", periods=30).drop("2024-05-27")) == ["2024-06-03"]

    def test_one_or_two_rows_need_only_a_frequency(self, pipe):
        days = pd.date_range("2024-01-01", periods=2)
        assert next_times(pipe, days[:1], freq="D") == ["2024-01-02"]
        assert next_times(pipe, days, freq="D") == ["2024-01-03"]
        with pytest.raises(ValueError, match="set `freq`"):
            next_times(pipe, days[:1])

    def test_years_stay_numbers(self, pipe):
        assert next_times(pipe, range(1990, 2024)) == ["2024"]
        assert pipe.forecast(pd.Series(S[:34], range(1990, 2024)), 1).iloc[0, 0] == 2024


class TestLengthAndBatches:
    @pytest.mark.parametrize("length", [1, 10, 36])
    def test_a_short_series_needs_no_padding_and_loses_no_point(self, pipe, length):
        series = 1000 + S[:length]
        out = pipe.forecast(series, 6)
        assert_allclose(out.median, 1000, atol=20)  # padding read as zeros would pull it down
        for point in (0, -1):
            moved = series.copy()
            moved[point] += 3
            assert not np.allclose(pipe.forecast(moved, 6).quantiles, out.quantiles, rtol=0, atol=1e-3)

    def test_a_series_does_not_depend_on_its_batch(self, pipe):
        alone = pipe.forecast(S[:10], 12).quantiles
        assert_array_equal(pipe.forecast(S[:10], 12).quantiles, alone)
        for batch_size in (1, 32):
            both = SymTimePipeline(pipe.model, batch_size=batch_size).forecast([WAVE[:1000], S[:10]], 12)
            assert_allclose(both.quantiles[1], alone, atol=ROUNDING)

    def test_all_of_a_long_series_is_read(self, pipe):
        changed = WAVE.copy()
        changed[:1000] = np.random.default_rng(0).normal(size=1000)
        first, second = pipe.embed([WAVE, changed])
        assert np.abs(first - second).max() > 0.01 * np.abs(first).max()
        gaps = np.arange(5000) % 499 == 10
        assert_allclose(pipe.impute(np.where(gaps, np.nan, WAVE)), WAVE, atol=0.3)
        spiked = WAVE + 6 * (np.arange(5000) == 300)
        scores = pipe.detect(spiked).scores
        assert (scores.shape, scores.argmax(), np.isfinite(scores).all()) == ((5000,), 300, True)

    def test_a_forecast_reads_the_stated_context(self, pipe):
        context = pipe.model.config.history_length
        assert_array_equal(pipe.forecast(WAVE, 6).median, pipe.forecast(WAVE[-context:], 6).median)


class TestForecastOutput:
    def test_a_table_gives_dated_named_rows_in_its_units(self, pipe):
        days = pd.date_range(end="2024-01-10", periods=60)
        out = pipe.forecast(pd.DataFrame({"shop": "north", "day": days, "sales": 5000 + 20 * S[:60]}), 3)
        assert list(out) == ["shop", "day", "target", "mean", "0.1", "0.5", "0.9"]
        assert out["day"].dt.day.tolist() == [11, 12, 13]
        assert set(out["shop"]) | set(out["target"]) == {"north", "sales"}
        assert_allclose(out[["mean", "0.1", "0.5", "0.9"]], 5000, atol=100)

    def test_the_band_of_a_random_walk_does_not_shrink(self, pipe):
        walks = list(np.random.default_rng(0).normal(size=(8, 512)).cumsum(axis=1))
        out = pipe.forecast(walks, 720)
        assert out.quantiles.shape == (8, 720, 3)
        width = np.ptp(out.quantiles, axis=-1).mean(axis=0).reshape(6, 120).mean(axis=1)
        assert (width >= 0.95 * np.maximum.accumulate(width)).all()
        assert width[-1] > 1.3 * width[0]

    def test_going_past_the_trained_horizon_warns(self, pipe):
        horizon = pipe.model.config.max_horizon + 1
        with pytest.warns(UserWarning, match="trained for"):
            assert pipe.forecast(S, horizon).median.shape == (horizon,)

    @pytest.mark.parametrize("horizon", [0, -1])
    def test_a_horizon_below_one_is_refused(self, pipe, horizon):
        with pytest.raises(ValueError, match="`horizon` must be from 1"):
            pipe.forecast(S, horizon)

    def test_sparse_counts_give_ordered_nonnegative_quantiles(self, pipe):
        rng = np.random.default_rng(0)
        counts = list(rng.poisson(3, (4, 200)) * (rng.random((4, 200)) > 0.85))
        for nonnegative in (False, True):
            out = pipe.forecast(counts, 24, quantiles=np.arange(1, 10) / 10, nonnegative=nonnegative)
            assert (np.diff(out.quantiles) >= 0).all()
        assert min(out.quantiles.min(), out.mean.min()) >= 0

    def test_a_known_promotion_is_used(self, pipe):
        rng = np.random.default_rng(0)
        sales = pd.DataFrame(
            {"day": pd.date_range("2024", periods=204), "promo": [*(rng.random(200) < 0.2), 0, 1, 0, 0]}
        )
        sales["sales"] = 100 + 50 * sales["promo"] + rng.normal(size=204)
        out = pipe.forecast(sales[:200], 4, future=sales[200:][["day", "promo"]])
        assert_allclose(out["0.5"], [100, 150, 100, 100], atol=4)

    def test_three_targets_give_three_labelled_forecasts(self, pipe):
        out = pipe.forecast(HOURLY.assign(u=100 + S, v=-100 + S), 24)
        assert out.groupby("target")["0.5"].mean().round().to_dict() == {"y": 0, "u": 100, "v": -100}


class TestImputationAndAnomalies:
    def test_a_gap_is_filled_and_all_else_kept(self, pipe):
        truth = pd.Series(300 + 10 * WAVE[:1000], pd.date_range("2024", periods=1000, freq="h"), name="load")
        gappy = truth.mask((np.arange(1000) >= 500) & (np.arange(1000) < 520))
        filled = pipe.impute(gappy)
        pd.testing.assert_series_equal(filled.mask(gappy.isna()), gappy, check_exact=True)
        assert (filled - truth)[500:520].abs().mean() < 2.5

    def test_every_row_is_scored_and_the_spike_is_highest(self, pipe):
        values = WAVE[:1003, None] + np.random.default_rng(0).normal(0, 0.05, (1003, 3))
        values[700, 1] += 5
        found = pipe.detect(values)
        assert found.scores.shape == (1003,)
        assert np.isfinite(found.scores).all()
        assert found.scores[-3:].std() > 0
        assert (found.scores.argmax(), found.flags[700], found.channel_scores[700].argmax()) == (700, True, 1)


def test_working_memory_follows_the_batch_size(pipe, monkeypatch):
    batches = []

    def forecast_series(model, series, horizon, levels, *options, **more):
        batches.append(len(series))
        return np.zeros((len(series), 1, horizon, len(levels) + 1))

    monkeypatch.setattr("symtime_hf.inference.forecast.forecast_series", forecast_series)
    data = np.ones((4000, 2000))
    tracemalloc.start()
    SymTimePipeline(pipe.model, batch_size=32).forecast(list(data), 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert max(batches) <= 32
    assert sum(batches) == 4000
    assert peak < data.nbytes / 10


class TestFileLoading:
    def test_colons_in_timestamps_do_not_split_channels(self, tmp_path):
        case = "(2020-01-01 00:00:00,1.5),(2020-01-01 00:01:00,2.5):(2020-01-01 00:00:00,3),(2020-01-01 00:01:00,?)"
        (tmp_path / "a.ts").write_text(f"@timeStamps true\n@classLabel true a b\n@data\n{case}:a\n{case}:b\n")
        series, labels = read_cases(tmp_path / "a.ts")
        assert_array_equal(series, [[[1.5, 3], [2.5, np.nan]]] * 2)
        assert labels.tolist() == ["a", "b"]

    def test_a_labelled_file_goes_straight_into_the_classifier(self, tmp_path):
        classes = ["wave", "ramp"] * 2
        values = np.array([S[:20], np.arange(20)] * 2)[..., None] + np.random.default_rng(0).normal(0, 0.05, (4, 20, 3))
        lines = [":".join(",".join(map(str, channel)) for channel in case.T) for case in values]
        body = "\n".join(map(":".join, zip(lines, classes, strict=True)))
        (tmp_path / "a.ts").write_text(f"@dimensions 3\n@classLabel true wave ramp\n@data\n{body}\n")
        series, labels = read_cases(tmp_path / "a.ts")
        assert_array_equal(series, values)
        assert SymTimeClassifier("symtime-base").fit(series, labels).predict(series).tolist() == classes
