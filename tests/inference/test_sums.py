"""Sample paths and running totals."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.signal import lfilter

from symtime_hf import QUANTILE_LEVELS, SymTimePipeline
from symtime_hf.models.features.past import Past
from symtime_hf.models.features.paths import running_total_quantiles, sample_paths

SCORES = stats.norm.ppf(QUANTILE_LEVELS)


@pytest.mark.parametrize("ar", [0, 0.7, 1])
@pytest.mark.parametrize("trouble", [None, "season", "trend", "gaps", "outlier", "level"])
def test_exact_quantiles_of_the_steps_give_those_of_their_sum(rng, ar, trouble):
    past, time = lfilter([1], [1, -ar], rng.normal(size=(40, 400))), np.arange(400)
    past += {
        "season": 20 * np.sin(2 * np.pi * time / 7),
        "trend": 0.3 * time,
        "gaps": np.where(time % 50 < 10, np.nan, 0),
        "outlier": 1e6 * (time == 300),
        "level": 1e12,
    }.get(trouble, 0)
    response = ar ** np.arange(28.0)
    steps = np.sqrt(np.cumsum(response**2))[:, None] * SCORES
    found = running_total_quantiles(torch.tensor(steps).expand(40, -1, -1), Past(torch.tensor(past)))[:, -1]
    assert_allclose(
        found.median(0).values, np.linalg.norm(response.cumsum()) * SCORES, rtol=0.17, atol=0.3 * (1 + 9 * ar)
    )


@pytest.mark.parametrize("kind", ["noise", "walk", "sparse"])
def test_the_interval_of_a_total_holds_it_four_times_in_five(pipe, rng, kind):
    noise = rng.normal(size=(200, 158))
    values = {"noise": noise, "walk": noise.cumsum(1), "sparse": rng.poisson(0.3, noise.shape) * 1.0}[kind]
    low, _, high = pipe.forecast(list(values[:, :130]), 28, cumulative=True).quantiles[:, -1].T
    totals = values[:, 130:].sum(1)
    assert 0.7 < np.mean((low <= totals) & (totals <= high)) < 0.9


def test_the_swings_that_a_covariate_explains_do_not_widen_the_total(pipe, rng):
    price = lfilter([1], [1, -0.95], rng.normal(size=328))
    table = pd.DataFrame(100 - 5 * price[:, None] + rng.normal(size=(328, 8))).add_prefix("s").assign(price=price)
    out = pipe.forecast(table[:300], 28, future=table[300:][["price"]], cumulative=True).groupby("target").last()
    assert (out["0.9"] - out["0.1"]).median() == pytest.approx(2.56 * 28**0.5, rel=0.4)


def test_paths_keep_each_steps_quantiles_and_agree_with_the_running_total(pipe, waves):
    paths, steps = pipe.sample(waves, 14, paths=2000), pipe.forecast(waves, 14)
    totals = pipe.forecast(waves, 14, cumulative=True)
    assert paths.shape == (2000, 14, 2)
    for drawn, out, tolerance in ((paths, steps, 0.01), (paths.cumsum(1), totals, 0.12)):
        miss = np.moveaxis(np.quantile(drawn, out.levels, axis=0), 0, -1) - out.quantiles
        assert (np.abs(miss).max(-1) < tolerance * np.ptp(out.quantiles, axis=-1)).all()
    assert_allclose(totals.mean, steps.mean.cumsum(0))
    assert_allclose(totals.quantiles[0], steps.quantiles[0])


def test_a_single_path_is_a_fair_draw():
    noise = torch.randn(4000, 4, 1, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    drawn = sample_paths(torch.tensor(SCORES).expand(4000, 3, -1), Past(-torch.ones(4000, 1)), noise)
    assert stats.kstest(drawn[:, 0, -1], "norm").pvalue > 0.01


def test_paths_follow_the_seed_alone(pipe, rng):
    series = [rng.normal(size=length).cumsum() for length in (1, 2, 5, 40, 47, 50, 300)]
    paths = pipe.sample(series, 9, paths=30, seed=3)
    assert_array_equal(paths, pipe.sample(series, 9, paths=30, seed=3))
    assert_allclose(paths, SymTimePipeline(pipe.model, batch_size=1).sample(series, 9, paths=30, seed=3), atol=0.5)
    assert np.abs(paths - pipe.sample(series, 9, paths=30, seed=4))[-1].mean() > 1


def test_twin_series_get_independent_paths(pipe, rng):
    first, second = pipe.sample([rng.normal(size=60)] * 2, 1, paths=500)[..., 0]
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.15


def test_counts_stay_above_zero_and_constants_stay_constant(pipe, rng):
    series = [rng.poisson(0.05, 100) * 1.0, np.zeros(50), np.full(50, 7.0)]
    paths, totals = pipe.sample(series, 10), pipe.forecast(series, 10, cumulative=True).quantiles
    assert paths.min() == totals[0, -1, 0] == 0
    assert (np.diff(totals, axis=1) >= 0).all()
    assert_allclose(paths[1:].mean(axis=(1, 2)), [0, 7])
    assert_allclose(totals[1:, -1], [[0] * 3, [70] * 3])


def test_a_table_gets_a_row_for_each_path_and_step(pipe, waves):
    table = pd.DataFrame(waves, pd.date_range("2024", periods=400, name="day"), ["u", "v"])
    rows = pipe.sample(table, 3, paths=4)
    assert list(rows) == ["day", "target", "path", "value"]
    assert rows["day"][:4].dt.day.tolist() == [4, 5, 6, 4]
    assert_allclose(
        rows["value"].to_numpy().reshape(2, 4, 3), pipe.sample(waves, 3, paths=4).transpose(2, 0, 1), atol=0.1
    )


def test_a_cumulative_backtest_compares_running_totals(pipe, waves):
    steps, totals = (pipe.backtest(waves[:, 0], 5, windows=2, details=True, cumulative=flag) for flag in (False, True))
    names = ["mean", "actual", "naive"]
    assert_allclose(totals[names], steps.groupby("cutoff")[names].cumsum())


@pytest.mark.parametrize(
    ("options", "message"),
    [({"paths": 0}, "`paths` must be from 1"), ({"seed": -1}, "`seed` must"), ({"paths": 10**9}, "lower `paths`")],
)
def test_a_bad_request_for_paths_is_refused(pipe, options, message):
    with pytest.raises(ValueError, match=message):
        pipe.sample([1, 2, 3], 2, **options)
