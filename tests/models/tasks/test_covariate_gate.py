"""The gate that weighs the forecasts with and without covariates, and the tables that it learns from."""

import copy

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from symtime_hf import SymTimeForForecasting
from symtime_hf.s2.world.covariates import draw_family
from symtime_hf.training.pretraining.assembly import build
from symtime_hf.training.pretraining.families import family_batch
from symtime_hf.training.recipe import RECIPES


@pytest.fixture
def gated(pipe):
    """A model whose gate gives every step the same `trust`, and adds no width of its own."""

    def make(trust):
        model = copy.deepcopy(SymTimeForForecasting.from_model(pipe.model)).float().requires_grad_(False)
        heads = {*model.config.trained_heads} - {"covariates"} | ({"covariates"} if trust is not None else set())
        model.model.config.trained_heads = sorted(heads)
        model.model.covariate_gate.reset()
        model.model.covariate_gate.output.bias.copy_(torch.tensor([4 * ((trust or 0) - 0.9), 0, -30]))
        return model

    return make


@pytest.fixture
def sales(rng):
    price = torch.tensor(rng.uniform(8, 12, (3, 126, 1)))
    past = 200 - 10 * price[:, :120] + torch.tensor(rng.normal(size=(3, 120, 2)))
    return {"past_values": past, "future_covariates": price, "prediction_length": 6}


def test_full_trust_is_the_regression_and_none_is_the_series_alone(gated, sales):
    close = {"rtol": 1e-4, "atol": 1e-3}
    assert_close(gated(1)(**sales).quantile_outputs, gated(None)(**sales).quantile_outputs, **close)
    alone = gated(0)(sales["past_values"], prediction_length=6)
    assert_close(gated(0)(**sales).quantile_outputs, alone.quantile_outputs, **close)


def test_the_effects_that_are_reported_are_those_that_were_trusted(gated, sales):
    half, full = (gated(trust)(**sales).covariate_effects for trust in (0.5, 1))
    assert_close(half, full / 2, rtol=1e-5, atol=1e-5)


def test_states_and_attentions_have_a_row_for_each_series(gated, sales):
    out = gated(0.5)(**sales, output_hidden_states=True, output_attentions=True)
    assert out.hidden_states[0].shape[:2] == (3, 2)
    assert len(out.attentions[0]) == 6


@pytest.mark.parametrize("factor", [1e-20, 1e20])
def test_any_gate_follows_the_units_keeps_the_order_and_leaves_a_constant_alone(gated, sales, factor):
    model = gated(0.5)
    model.model.covariate_gate.output.weight.normal_(generator=torch.Generator().manual_seed(0))
    sales["past_values"][0] = 7.0
    found = model(**sales).quantile_outputs
    scaled = model(**sales | {"past_values": sales["past_values"] * factor}).quantile_outputs
    assert_close(scaled / factor, found, rtol=1e-2, atol=1e-2)
    assert (found.diff() >= 0).all()
    assert_close(found[0], torch.full_like(found[0], 7.0), rtol=0.02, atol=0)


def test_the_covariates_loss_trains_the_gate_and_nothing_else():
    model, _ = build(RECIPES["tiny"])
    batches = [family_batch(np.random.default_rng(seed)) for seed in range(3)]
    optimizer, losses = torch.optim.Adam(model.parameters(), 0.02), []
    for _ in range(5):
        optimizer.zero_grad()
        losses.append(model(covariate_batches=batches).loss)
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0]
    assert {name.split(".")[1] for name, p in model.named_parameters() if p.grad is not None} == {"covariate_gate"}


@pytest.mark.parametrize("seed", range(40))
def test_a_family_is_finite_and_is_its_seeds_alone(seed):
    length = int(30 * 1.12**seed)
    family, again = (draw_family(np.random.default_rng(seed), length, 3) for _ in range(2))
    assert family.y.shape == family.x.shape[:2] == (3, length)
    assert np.isfinite(family.y).all()
    assert not np.isinf(family.x).any()
    assert 0 <= family.known <= family.x.shape[2]
    np.testing.assert_array_equal(family.y, again.y)
