import numpy as np
import pandas as pd
import pytest
import torch

from symtime_hf import SymTimeForForecasting, SymTimePipeline

LENGTH, CONTEXT, HORIZON = 60, 32, 45
SHAPE = {"head": "decomposition", "context_length": CONTEXT, "prediction_length": HORIZON}


@pytest.fixture
def days():
    """Three channels with a cycle of their own, which is longer than the context, and one that never moves."""
    rng = np.random.default_rng(0)
    values = np.tile(rng.normal(0, [1, 50, 1, 0], (LENGTH, 4)), (20, 1)) + np.array([5, -300, 0, 7])
    return values + rng.normal(0, [0.05, 2.5, 0.05, 0], values.shape)


@pytest.fixture
def model(tiny):
    torch.manual_seed(0)
    return SymTimeForForecasting.from_pretrained(tiny, **SHAPE, cycle_length=LENGTH, num_input_channels=4)


def test_a_window_is_placed_in_the_cycle_at_any_phase_with_gaps_and_after_saving(model, days, tmp_path):
    model.fit_cycle(np.where(np.random.default_rng(1).random((900, 4)) < 0.1, np.nan, days[:900]))
    past, future = torch.tensor(days[1000:]).unfold(0, CONTEXT + HORIZON, 1).mT.split([CONTEXT, HORIZON], 1)
    past = past.masked_fill(torch.rand(past.shape) < 0.1, torch.nan)
    model.train()(past, labels=future).loss.backward()
    assert model.decomposition.cycle.embeddings.grad.abs().sum() > 0
    torch.optim.SGD(model.parameters(), 1e-6).step()
    model.save_pretrained(tmp_path)
    forecast = SymTimeForForecasting.from_pretrained(tmp_path)(past).prediction_outputs
    assert ((forecast - future).abs().mean((0, 1)) <= 0.15 * torch.tensor([1, 50, 1, 0])).all()

    pipe = SymTimePipeline.from_pretrained(tmp_path, dtype="float32")
    np.testing.assert_allclose(pipe.forecast(past[:3]).median, forecast[:3].detach(), rtol=1e-4, atol=1e-4)
    pipe.model.config.channel_names = list("abcd")
    table = pd.DataFrame(days[:1000], columns=list("abcd"))
    scores, shuffled = (pipe.backtest(each).set_index("target").mae for each in (table, table[list("cadb")]))
    assert scores["b"] < 0.15 * 50
    pd.testing.assert_series_equal(scores.sort_index(), shuffled.sort_index())


def test_a_cycle_that_cannot_be_used_is_refused(model, days, tiny):
    past = torch.tensor(days[None, :CONTEXT])
    with pytest.raises(ValueError, match="call fit_cycle"):
        model(past)
    for values in (days[:100], days[:, :2]):
        with pytest.raises(ValueError, match=r"\(time, 4\), of at least 120 steps"):
            model.fit_cycle(values)
    model.fit_cycle(days)
    with pytest.raises(ValueError, match="num_input_channels is 4"):
        model(past.expand(2, -1, -1)[..., :2])
    with pytest.raises(ValueError, match='needs head="decomposition"'):
        SymTimeForForecasting.from_pretrained(tiny, cycle_length=24)
    with pytest.raises(ValueError, match="Set cycle_length"):
        SymTimeForForecasting.from_pretrained(tiny, **SHAPE).fit_cycle(days)


def test_without_the_split_the_encoder_sees_the_trend(tiny):
    rising = torch.linspace(0, 1, CONTEXT)[None, :, None]
    for split in (True, False):
        model = SymTimeForForecasting.from_pretrained(tiny, **SHAPE, split_trend=split)
        states = model(rising, labels=torch.zeros(1, HORIZON, 1), output_hidden_states=True).hidden_states[-1]
        assert torch.allclose(states, model.model(rising).last_hidden_state, atol=1e-3) != split
