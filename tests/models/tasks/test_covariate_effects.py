"""`SymTimeForForecasting` with covariates and periods, on series whose drivers are known. The noise is 1."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from symtime_hf import QUANTILE_LEVELS, SymTimeForForecasting
from symtime_hf.models.features.covariates.filters import convolve

ROWS, PAST, HORIZON = 4, 250, 10
STEPS = PAST + HORIZON
LOW, HIGH = QUANTILE_LEVELS.index(0.1), QUANTILE_LEVELS.index(0.9)


@pytest.fixture(scope="module")
def model(pipe):
    return SymTimeForForecasting.from_model(pipe.model)


@torch.no_grad()
def run(model, past, horizon=HORIZON, **tensors):
    tensors = {name: torch.tensor(np.asarray(values, float)) for name, values in tensors.items()}
    return model(torch.tensor(np.atleast_3d(past)), prediction_length=horizon, **tensors)


def error(out, truth):
    return np.abs(out.prediction_outputs[..., 0].numpy() - truth[:, -HORIZON:]).mean()


def width(out):
    return (out.quantile_outputs[:, :, 0, HIGH] - out.quantile_outputs[:, :, 0, LOW]).numpy()


def noisy(truth, rng):
    return truth[:, :-HORIZON] + rng.normal(size=truth[:, :-HORIZON].shape)


TREND, WEEK = np.linspace(20, 300, STEPS), np.sin(2 * np.pi * np.arange(STEPS) / 7)
RELATIONS = {
    "a line": lambda a, b: 100 + 10 * a,
    "a line through zero": lambda a, b: 10 * a,
    "a line on a vast level": lambda a, b: 1e12 + 10 * a,
    "a curve": lambda a, b: 100 + 10 * np.abs(a),
    "a product": lambda a, b: 100 + 10 * a * b,
    "a long lag": lambda a, b: 100 + 10 * np.roll(a, 20, 1),
    "the eve": lambda a, b: 100 + 10 * np.roll(a, -1, 1) * (np.arange(STEPS) < STEPS - 1),
    "a sum on a trend": lambda a, b: TREND + 10 * a,
    "a factor on a trend": lambda a, b: TREND * np.exp(0.1 * a),
    "a slope that follows the season": lambda a, b: 100 + 10 * a * WEEK,
}


@pytest.mark.parametrize("name", RELATIONS)
def test_a_relation_is_found(model, rng, name):
    x = rng.normal(size=(ROWS, STEPS, 2))
    truth = RELATIONS[name](x[..., 0], x[..., 1])
    past = noisy(truth, rng)
    helped = error(run(model, past, future_covariates=x, periods=[[7]] * ROWS), truth)
    assert helped < 0.25 * error(run(model, past), truth)


def test_a_few_drivers_are_found_among_two_hundred(model, rng):
    x = rng.normal(size=(1, STEPS, 200))
    truth = 100 + 5 * x[..., 3] + 4 * x[..., 50] ** 2 + 5 * np.roll(x[..., 99], 3, 1)
    out = run(model, noisy(truth, rng), future_covariates=x)
    assert error(out, truth) < 1
    assert set(out.covariate_effects[0, :, 0].abs().mean(0).topk(3).indices.tolist()) == {3, 50, 99}


@pytest.mark.parametrize("kind", ["noise", "walks", "flags"])
def test_useless_covariates_do_no_harm(model, rng, kind):
    x = rng.normal(size=(8, STEPS, 10))
    x = {"noise": x, "walks": x.cumsum(1), "flags": x > 2}[kind]
    past = 100 + rng.normal(size=(8, PAST)).cumsum(1)
    plain, helped = run(model, past), run(model, past, future_covariates=x)
    moved = (helped.prediction_outputs - plain.prediction_outputs)[..., 0].abs().numpy()
    assert (moved / width(plain)).mean() < 0.05


def test_a_past_covariate_narrows_the_interval_only_as_far_as_it_leads(model, rng):
    x = rng.normal(size=(ROWS, STEPS))
    truth = 100 + 10 * np.roll(x, 5, 1)
    out = run(model, noisy(truth, rng), past_covariates=x[:, :PAST, None])
    assert_allclose(out.prediction_outputs[:, :5, 0], truth[:, PAST : PAST + 5], atol=2)
    assert width(out)[:, :5].max() < 5
    assert_allclose(width(out)[:, 5:], 25.6, rtol=0.2)


def test_missing_values_anywhere_widen_only_their_own_steps(model, rng):
    x = rng.normal(size=(ROWS, STEPS, 1))
    truth = 100 + 10 * x[..., 0]
    past = np.where(rng.random((ROWS, PAST)) < 0.2, np.nan, noisy(truth, rng))
    x[:, :PAST][rng.random((ROWS, PAST)) < 0.2] = x[:, -1] = np.nan
    out = run(model, past, future_covariates=x)
    assert_allclose(out.prediction_outputs[:, :-1, 0], truth[:, PAST:-1], atol=2)
    assert width(out)[:, :-1].max() < 5
    assert_allclose(width(out)[:, -1], 25.6, rtol=0.2)


@pytest.mark.parametrize("mistyped", ["series", "covariate"])
def test_one_mistyped_value_does_not_hide_an_effect(model, rng, mistyped):
    x = 10 + rng.normal(size=(ROWS, STEPS, 1))
    truth = 10 * x[..., 0]
    past = noisy(truth, rng)
    (past if mistyped == "series" else x)[:, 100] = 1e6
    assert error(run(model, past, future_covariates=x), truth) < 1


def test_an_event_seen_once_returns_with_a_wider_interval(model, rng):
    event = np.isin(np.arange(STEPS), [100, PAST + 3])
    truth = np.tile(100 + 30.0 * event, (ROWS, 1))
    out = run(model, noisy(truth, rng), future_covariates=np.tile(event[:, None], (ROWS, 1, 1)))
    assert_allclose(out.prediction_outputs[:, 3, 0], 130, atol=4)
    assert (width(out)[:, 3] > 1.2 * width(out)[:, 2]).all()


def test_effects_are_in_the_series_units_and_a_flag_at_rest_has_none(model, rng):
    price, promotion = rng.normal(size=STEPS), np.arange(STEPS) % 9 == 0
    truth = (100 - 5 * price + 20 * promotion)[None]
    effects = run(model, noisy(truth, rng), future_covariates=[np.c_[price, promotion]]).covariate_effects[0, :, 0]
    assert_allclose(effects, np.c_[-5 * (price - price[:PAST].mean()), 20 * promotion][PAST:], atol=1)


def test_padding_neighbours_and_channels_change_nothing(model, rng):
    x = rng.normal(size=(2, STEPS, 3))
    past = noisy(100 + 10 * x[..., 0] * WEEK + 5 * np.roll(x[..., 2], 12, 1) + 5 * WEEK, rng)
    past = np.stack([past, past[:, ::-1]], -1)

    def forecast(past, x):
        known, late, periods = x[..., :2], x[:, :-HORIZON, 2:], [[7, 100.5]] * len(past)
        return run(model, past, future_covariates=known, past_covariates=late, periods=periods).quantile_outputs

    alone = forecast(past[:1, 77:, :1], x[:1, 77:])
    past[0, :77], x[0, :77] = np.nan, np.nan
    assert_allclose(forecast(past, x)[:1, :, :1], alone, atol=0.02)


@pytest.mark.parametrize(
    "past", [[3.0], [0.0] * 30, [5.0] * 30, [1.0, np.nan, -2.0], [1e-200, 3e-200] * 9, [1e150, 0] * 9]
)
@pytest.mark.parametrize("fill", [0.0, np.nan, None])
def test_degenerate_inputs_give_ordered_finite_quantiles(model, rng, past, fill):
    x = rng.normal(size=(1, len(past) + HORIZON, 2)) if fill is None else np.full((1, len(past) + HORIZON, 2), fill)
    out = run(model, np.array([past]), future_covariates=x, past_covariates=x[:, : len(past)], periods=[[4, 12]])
    assert out.quantile_outputs.isfinite().all() and out.covariate_effects.isfinite().all()
    assert (out.quantile_outputs.diff() >= 0).all()


@pytest.mark.parametrize(("weeks", "returns"), [([12, 13, 14], True), ([13], False)])
def test_last_year_s_peak_returns_unless_it_was_a_lone_value(model, rng, weeks, returns):
    past = 100 + 80 * np.isin(np.arange(60), weeks) + rng.normal(0, 3, (ROWS, 60))
    median = run(model, past, periods=[[52.18]] * ROWS).prediction_outputs[..., 0]
    assert_allclose(median[:, 5], 180 if returns else 100, rtol=0.12)
    assert_allclose(median[:, 0], 100, rtol=0.08)


def test_the_calendar_invents_no_season_in_random_walks(model, rng):
    past = 100 + rng.normal(size=(32, 80)).cumsum(1)
    plain, dated = run(model, past), run(model, past, periods=[[52.18]] * 32)
    assert ((dated.prediction_outputs - plain.prediction_outputs)[..., 0].abs().numpy() / width(plain)).mean() < 0.03


@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        ({"future_covariates": np.ones((1, 20, 2))}, r"time \+ horizon, columns\), here \(1, 30, any\)"),
        ({"past_covariates": np.ones((1, 20))}, "past_covariates must be"),
        ({"periods": [7]}, "periods must be"),
        ({"past_covariates": np.ones((1, 20, 1001))}, "limit is 1,000"),
    ],
)
def test_tensors_of_the_wrong_shape_are_refused(model, tensors, message):
    with pytest.raises(ValueError, match=message):
        run(model, np.ones((1, 20)), **tensors)


@pytest.mark.parametrize("length", [1, 5, 23])
def test_convolving_in_blocks_is_convolving(rng, length):
    x, taps = rng.normal(size=(2, 3, length)), rng.normal(size=(2, 6))
    padded = np.pad(x, ((0, 0), (0, 0), (5, 0)), "edge")
    expected = [[np.correlate(column, own) for column in row] for row, own in zip(padded, taps, strict=True)]
    assert_allclose(convolve(torch.tensor(x), torch.tensor(taps)), expected, atol=1e-12)
