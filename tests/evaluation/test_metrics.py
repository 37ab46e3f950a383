"""Each metric against an outside implementation or worked values."""

import evaluate
import numpy as np
import pytest
from sklearn import metrics as reference
from statsmodels.tsa.seasonal import seasonal_decompose

from symtime_hf.evaluation import EVALUATE_SCRIPT, load_metric, metrics
from symtime_hf.evaluation.symtime_metrics import FUNCTIONS

RNG = np.random.default_rng(0)
ACTUAL, FORECAST = 1 + RNG.random((2, 5, 6))
HISTORY = 1 + RNG.random((5, 20))
LABELS, FLAGS = RNG.random((2, 200)) < 0.3
SCORES = (RNG.random(200) + LABELS / 3).round(1)
LEVELS = [0.1, 0.5, 0.9]
BAND = FORECAST[..., None] + [-0.3, 0, 0.3]


@pytest.mark.parametrize(
    ("ours", "theirs", "inputs"),
    [
        (metrics.mse, reference.mean_squared_error, (ACTUAL, FORECAST)),
        (metrics.mae, reference.mean_absolute_error, (ACTUAL, FORECAST)),
        (metrics.mape, lambda *pair: 100 * reference.mean_absolute_percentage_error(*pair), (ACTUAL, FORECAST)),
        (metrics.accuracy, reference.accuracy_score, (LABELS, FLAGS)),
        (metrics.precision, reference.precision_score, (LABELS, FLAGS)),
        (metrics.recall, reference.recall_score, (LABELS, FLAGS)),
        (metrics.f1, reference.f1_score, (LABELS, FLAGS)),
        (metrics.average_precision, reference.average_precision_score, (LABELS, SCORES)),
    ],
)
def test_scikit_learn_agrees_and_missing_targets_count_in_nothing(ours, theirs, inputs):
    truth, predicted = (np.ravel(x).astype(float) for x in inputs)
    assert ours(truth, predicted) == pytest.approx(theirs(truth, predicted))
    assert ours(np.r_[truth, np.nan], np.r_[predicted, 1]) == pytest.approx(theirs(truth, predicted))


def test_quantile_loss_and_coverage():
    each = [reference.mean_pinball_loss(ACTUAL, BAND[..., i], alpha=level) for i, level in enumerate(LEVELS)]
    assert metrics.quantile_loss(ACTUAL, BAND, LEVELS) == pytest.approx(np.mean(each))
    assert metrics.coverage([1, 2, 3, 9, np.nan], [1] * 5, [3] * 5) == 0.75


def test_worked_values_of_the_scaled_errors():
    assert metrics.smape([100, 0], [50, 0]) == pytest.approx(100 / 3)
    assert metrics.mape([0, 1], [1, 1]) == np.inf
    assert metrics.mase([5, 9], [6, 6], [1, 2, 5, np.nan, 9], season=2) == 0.5
    assert metrics.mase([[5], [1]], [[7], [2]], [[0, 1], [3, 3]]) == 2  # a flat history has no scale
    assert metrics.owa([4, 4], [3, 3], [1, 2]) == pytest.approx((3 / 7 + 1 / 2) / 2)
    assert metrics.seasonal_naive([1, 2, np.nan, 4, np.nan, np.nan], 4, 3).tolist() == [4, 2, 4, 4]
    assert np.isnan(metrics.mae([1, 2], [1, np.nan]))


@pytest.mark.parametrize("season", [7, 12])
def test_naive2_uses_the_classical_seasonal_factors(season):
    time = np.arange(101)
    past = (50 + time) * (2 + np.sin(2 * np.pi * time / season)) + np.random.default_rng(1).random(101)
    factors = seasonal_decompose(past, "multiplicative", period=season).seasonal
    forecast = metrics.naive2(past, season, season)
    assert forecast == pytest.approx(past[-1] / factors[-1] * factors[-season:])
    assert metrics.owa(forecast + 5, forecast, past, season) == pytest.approx(1)


@pytest.mark.parametrize(
    ("seed", "window", "expected"),
    [(0, 0, 0.39115601795930327), (1, 5, 0.4007912526567958), (2, 20, 0.6301179725631262), (3, 41, 0.7889738481079472)],
)
def test_vus_pr_gives_the_values_of_tsb_ad(seed, window, expected):
    """Recorded from `generate_curve` in TSB-AD 1.5."""
    rng, labels = np.random.RandomState(seed), np.zeros(300)
    for start in rng.randint(-3, 300, 6):
        labels[max(start, 0) : start + rng.randint(4, 15)] = 1
    scores = np.round(rng.rand(300) + 0.4 * np.roll(labels, 3), 2)
    assert metrics.vus_pr(labels, scores, window) == pytest.approx(expected)


def test_point_adjustment_happens_only_under_its_own_name():
    labels, flags = [0, 1, 1, 1, 1, 0], [0, 0, 1, 0, 0, 0]
    assert (metrics.recall(labels, flags), metrics.f1(labels, flags)) == (0.25, 0.4)
    assert metrics.point_adjusted_f1(labels, flags) == 1
    assert metrics.point_adjusted_f1([1, 1, 0, 1, 1], [0, 1, 1, 0, 0]) == pytest.approx(4 / 7)


def test_incident_f1_counts_runs_and_alarms_and_gains_nothing_from_flagging_everything():
    labels, flags = [1, 1, 0, 0, 0, 0, 0, 0, 0, 1], [0, 1, 0, 0, 1, 0, 0, 0, 0, 0]
    assert metrics.incident_f1(labels, flags, lull=0) == pytest.approx(2 / (2 + 1 / (0.5 * 6 / 7)))
    assert metrics.incident_f1(labels, flags, lull=2) == pytest.approx(2 / (2 + 7 / 6))
    assert metrics.incident_f1(labels, [1] * 10) == metrics.incident_f1(labels, [0] * 10) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.mse(np.ones(3), np.ones((3, 1))), "shape"),
        (lambda: metrics.f1([0, 1], [0.2, 0.9]), "flags must be 0 or 1"),
        (lambda: metrics.mase(ACTUAL, FORECAST, HISTORY[:2]), "the past of each series"),
        (lambda: load_metric("rmse"), "no metric 'rmse'"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_module_gives_its_functions_value_at_once_and_in_batches(name, tmp_path):
    truth, predicted = (ACTUAL, FORECAST) if name in ("mse", "mae", "mape", "smape", "mase", "owa") else (LABELS, FLAGS)
    truth, predicted = (ACTUAL, BAND) if name in ("quantile_loss", "coverage") else (truth, predicted)
    settings = {"mase": {"history": HISTORY}, "owa": {"history": HISTORY}, "quantile_loss": {"levels": LEVELS}}.get(
        name, {}
    )
    module = load_metric(name, cache_dir=str(tmp_path))
    expected = {name: pytest.approx(FUNCTIONS[name](truth, predicted, **settings))}
    assert module.compute(predictions=predicted, references=truth, **settings) == expected
    for part in (slice(2), slice(2, None)):
        module.add_batch(predictions=predicted[part], references=truth[part])
    assert module.compute(**settings) == expected


def test_evaluate_loads_and_combines_them_offline(tmp_path):
    both = evaluate.combine([evaluate.load(EVALUATE_SCRIPT, "mae", cache_dir=str(tmp_path)), load_metric("mse")])
    assert both.compute(predictions=[1, 4], references=[1, 2]) == {"mae": 1, "mse": 2}
