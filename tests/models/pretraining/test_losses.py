from math import exp, log
from types import SimpleNamespace

import pytest
import torch

from symtime_hf import QUANTILE_LEVELS, SymTimeConfig
from symtime_hf.models.pretraining import losses
from symtime_hf.models.pretraining.model import LOSS_NAMES, PAPER_LOSSES
from symtime_hf.models.pretraining.symbols import Contrast, Momentum
from symtime_hf.training.pretraining.assembly import build
from symtime_hf.training.pretraining.batches import Batches
from symtime_hf.training.recipe import RECIPES

NAN = float("nan")
t = torch.tensor


def model_and_batch(**settings):
    recipe = RECIPES["tiny"].updated(**settings)
    model, tokenizer = build(recipe)
    return model.train(), Batches(recipe, model.config, tokenizer)[0]


def test_masked_patch_loss_is_the_mean_square_over_hidden_steps():
    assert losses.masked_patch_loss(t([1.0, 2, 9]), t([0.0, 5, NAN])).mean() == (1 + 9) / 2


def test_masked_symbol_loss_is_the_cross_entropy_of_masked_symbols():
    logits = t([[[log(3), 0], [0, 0], [50, -50]]])
    assert losses.masked_symbol_loss(logits, t([[0, 1, -100]])).mean() == pytest.approx((log(4 / 3) + log(2)) / 2)


def test_quantile_loss_is_pinball_over_the_predicted_spread():
    quantiles = t([-1.0] * 6 + [0.0] + [1.0] * 6).expand(2, 13)
    hints = SimpleNamespace(loc=t([10.0]), scale=t([2.0]))
    # The target is 2 in standard units, and each level's loss is divided by its gradient's standard deviation.
    misses = zip([3] * 6 + [2] + [1] * 6, QUANTILE_LEVELS, strict=True)
    pinball = sum(0.3 * miss * (level / (1 - level)) ** 0.5 for miss, level in misses) / 13
    assert losses.quantile_loss(quantiles, hints, t([14.0, NAN])).mean() == pytest.approx(pinball / (12 / 13 + 0.03))


def test_contrast_and_distillation_on_a_worked_case():
    contrast = Contrast(SymTimeConfig.of_size("tiny", temperature_init=0.5), 8)
    contrast.reset()
    east, north = [1.0, 0.0], [0.0, 1.0]
    keys = t([[east, north], [east, north]])  # the pair itself, then one negative
    result = contrast(t([[east], [north]]), t([[east], [east]]), keys, t([0]))
    likely = exp(2) / (exp(2) + 1)
    assert result["series_to_symbol"].mean().item() == pytest.approx(-log(likely))
    assert result["symbol_to_series"].mean().item() == pytest.approx(-log(1 - likely))
    # The series agrees with its momentum copy. The symbols have the odds reversed: KL = (2p - 1) * 2.
    assert result["distillation"].mean().item() == pytest.approx((0 + (2 * likely - 1) * 2) / 2)


def test_the_queue_keeps_the_newest_features_and_no_empty_slot_is_a_negative():
    momentum = Momentum(SymTimeConfig.of_size("tiny", queue_size=3, projection_dim=1))
    seen = [momentum.keys(t([[[a], [b]]] * 2))[0][0, :, 0].tolist() for a, b in ((1.0, 2.0), (3.0, 4.0), (5.0, 6.0))]
    assert seen == [[1, 2], [3, 4, 1, 2], [5, 6, 3, 4, 1]]


def test_momentum_encoders_start_as_copies_and_then_lag():
    model, batch = model_and_batch()
    fast, slow = (encoder.layers[0].qkv.weight for encoder in (model.model.encoder, model.momentum.encoder))
    model(**batch)
    assert torch.equal(slow, fast)
    fast.data += 1
    model(**batch)
    torch.testing.assert_close(fast - slow, torch.full_like(slow, model.config.momentum))


def test_the_papers_total_is_equation_7():
    model, batch = model_and_batch(loss_weights=PAPER_LOSSES)
    out = model(**batch)
    part = SimpleNamespace(**out.losses)
    contrast = (part.series_to_symbol + part.symbol_to_series) / 2
    torch.testing.assert_close(
        out.loss, part.masked_patches + part.masked_symbols + 0.6 * contrast + 0.4 * part.distillation
    )


@pytest.mark.parametrize("name", LOSS_NAMES)
def test_each_loss_can_be_switched_off(name):
    model, batch = model_and_batch(**{name: 0})
    assert set(model(**batch).losses) == set(LOSS_NAMES) - {name}


def test_padding_counts_in_no_loss():
    model, batch = model_and_batch()

    def pad(x, value, *sides):
        return torch.nn.functional.pad(x, sides, value=value)

    padded = {
        "past_values": pad(batch["past_values"], NAN, 0, 1, 32, 0),  # an absent channel, and two earlier patches
        "patch_mask": pad(batch["patch_mask"], True, 2, 0, 0, 1),
        "channel_ids": pad(batch["channel_ids"], 0, 0, 1),
        "input_ids": pad(batch["input_ids"], 0, 0, 5),
        "attention_mask": pad(batch["attention_mask"], 0, 0, 5),
        "labels": pad(batch["labels"], -100, 0, 5),
        "crops": batch["crops"],
        "covariate_batches": batch["covariate_batches"],
        "gap_batches": [{name: pad(x, NAN, 32, 0) for name, x in part.items()} for part in batch["gap_batches"]],
        "forecast_batches": [
            {
                "series": pad(part["series"], NAN, 32, 0),
                "offsets": pad(part["offsets"], 0, 0, 0, 2, 0),
                "targets": pad(part["targets"], 7.0, 0, 0, 0, 0, 2, 0),
            }
            if part["series"].shape[1] == 16 * part["offsets"].shape[1]
            else part | {"series": pad(part["series"], NAN, 32, 0)}
            for part in batch["forecast_batches"]
        ],
    }
    model.eval()
    torch.testing.assert_close(model(**padded).losses, model(**batch).losses, rtol=1e-3, atol=1e-4)


def test_the_masks_have_the_papers_ratios():
    _, batch = model_and_batch(batch_pairs=100, graph_share=0)
    assert batch["patch_mask"].float().mean() == pytest.approx(0.4)
    assert (batch["labels"] != -100).sum() / batch["attention_mask"].sum() == pytest.approx(0.15, abs=0.02)


def test_a_crop_must_find_its_twin_among_all_the_others():
    twins = torch.eye(3).repeat(2, 1)
    assert losses.crop_loss(twins).mean() == pytest.approx(log(1 + 4 * exp(-10)), abs=1e-5)
    assert losses.crop_loss(torch.cat([twins[:3], twins[:3].roll(1, 0)])).mean() > 9
