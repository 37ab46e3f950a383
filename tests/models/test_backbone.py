import copy

import numpy as np
import pytest
import torch

from symtime_hf import SymTimeConfig, SymTimeForPreTraining, SymTimeModel, SymTimeTokenizer
from symtime_hf.models.features.history import History
from symtime_hf.models.features.scaling import Rows
from symtime_hf.models.layers.quantiles import QUANTILE_LEVELS, at_levels, mean_of
from symtime_hf.s2 import S2Generator

NAN = float("nan")


@pytest.fixture(scope="module", params=[0, 1], ids=["own keys", "shared keys"])
def model(request):
    torch.manual_seed(0)
    model = SymTimeModel(SymTimeConfig.of_size("tiny", num_kv_shared_layers=request.param)).eval().requires_grad_(False)
    for parameter in model.parameters():  # fresh branches are nearly silent, and would hide a leak
        parameter += 0.05 * torch.randn_like(parameter)
    return model


def series(seed, length):
    rng = np.random.default_rng(seed)
    x = np.sin(np.arange(length) * 2 * np.pi / 12) + 0.2 * rng.normal(size=length).cumsum()
    x[1:][rng.random(length - 1) < 0.15] = np.nan
    return torch.tensor(x)[None]


def pad(x, length):
    return torch.nn.functional.pad(x, (length - x.shape[1], 0), value=NAN)


@pytest.mark.parametrize("length", [1, 2, 15, 16, 17, 100, 333])
def test_a_result_does_not_depend_on_the_rest_of_the_batch(model, length):
    x = series(length, length)
    batch = torch.cat([pad(x, 700), series(1, 700) * 1e6])
    close = {"rtol": 1e-3, "atol": 1e-3}
    torch.testing.assert_close(model.forecast(batch, 40)[0][:1], model.forecast(x, 40)[0], **close)
    torch.testing.assert_close(model.reconstruct(batch)[0][:1, -length:], model.reconstruct(x)[0], **close)
    torch.testing.assert_close(model(batch[..., None]).pooler_output[:1], model(x[..., None]).pooler_output, **close)


@pytest.mark.parametrize(("factor", "offset"), [(1, 1e9), (1e20, 0), (1e-20, 0), (1e250, 0), (3, -7)])
def test_predictions_follow_the_units_of_the_input(model, factor, offset):
    x = series(0, 150)
    for predict in (lambda x: model.forecast(x, 20)[0], lambda x: model.reconstruct(x)[0]):
        torch.testing.assert_close((predict(x * factor + offset) - offset) / factor, predict(x), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_no_patch_sees_its_future(model, seed):
    x = series(seed, 480)
    changed = torch.cat([x[:, :320], 5 * series(seed + 9, 160) + 3], 1)
    before, after = (model.forecast_each_patch(y)[:, 16:] for y in (x, changed))
    torch.testing.assert_close(before[:, :320], after[:, :320], rtol=1e-3, atol=1e-3)
    assert not torch.allclose(before[:, 320:], after[:, 320:], atol=0.1)


def test_the_latest_patch_alone_gives_the_forecast_that_all_patches_give(model):
    x, tokens = series(0, 100), []
    hook = model.encoder.layers[0].up.register_forward_pre_hook(lambda _, inputs: tokens.append(len(inputs[0])))
    quick, whole = (model.forecast(x, 20, output_hidden_states=states)[0] for states in (False, True))
    hook.remove()
    torch.testing.assert_close(quick, whole, rtol=1e-4, atol=1e-4)
    assert tokens == [1 if model.config.num_kv_shared_layers else 7, 7]


def test_a_sharing_layers_own_keys_and_values_serve_only_the_two_sided_mode(model):
    x, other = series(0, 100), copy.deepcopy(model)
    other.encoder.layers[1].qkv.weight[model.config.hidden_size :] *= -1
    assert torch.equal(other.forecast(x, 20)[0], model.forecast(x, 20)[0]) == (model.config.num_kv_shared_layers == 1)
    assert not torch.allclose(other.reconstruct(x)[0], model.reconstruct(x)[0])


def test_one_layer_must_make_the_keys():
    with pytest.raises(ValueError, match="num_kv_shared_layers"):
        SymTimeModel(SymTimeConfig.of_size("tiny", num_kv_shared_layers=2))


def test_constants_first_made_for_inference_also_serve_training():
    model, x = SymTimeModel(SymTimeConfig.of_size("tiny", patch_length=6)), series(0, 66)
    with torch.inference_mode():
        model.forecast(x, 5)
    model.forecast(x, 5)[0].sum().backward()
    assert model.encoder.layers[0].qkv.weight.grad.any()


def test_two_sided_attention_sees_later_patches(model):
    x = series(0, 64)[..., None]
    assert model(x, output_attentions=True).attentions[0][..., 0, 1:].min() > 0


def test_the_last_layer_shortcut_gives_the_full_result(model):
    x = series(0, 200)
    full = model.forecast(x, 16, output_hidden_states=True)[0]
    torch.testing.assert_close(model.forecast(x, 16)[0], full, rtol=1e-4, atol=1e-4)


def test_masked_values_are_never_read(model):
    x = series(0, 50)[..., None]
    junk = model(x.nan_to_num(1e9), past_observed_mask=~x.isnan())
    assert torch.equal(junk.last_hidden_state, model(x).last_hidden_state)


def test_quantiles_are_finite_and_never_cross_on_any_kind_of_series(model):
    x = torch.tensor(np.hstack([np.hstack([p.x, p.y]) for p in S2Generator("world", length=130).take(20)]).T)
    quantiles = model.forecast(x, 1024)[0]
    assert quantiles.isfinite().all()
    assert (quantiles.diff(dim=-1) >= -1e-5 * x.std(1)[:, None, None]).all()


@pytest.mark.parametrize("period", [4, 7, 12, 24, 37, 52, 96, 200])
def test_the_period_is_found_under_trend_and_noise(period):
    rng = np.random.default_rng(period)
    x = np.resize(rng.normal(size=period), 1200) + 0.3 * rng.normal(size=1200) + 0.02 * np.arange(1200)
    assert History(torch.tensor(x)[None], 16).periods[0, -1, 0] == period


def test_the_profile_carries_a_cycle_on_in_phase():
    cycle = np.array([0.0, 3, 1, -4, 2, 5, -7])
    _, hints = History(torch.tensor(np.resize(cycle, 100) + 9)[None], 16).future(torch.tensor([[[0, 5]]]))
    steady = (hints.shapes[0, 0, :, 4] * hints.scale.item()).numpy()
    np.testing.assert_allclose(steady, cycle[(100 + np.array([[0], [80]]) + np.arange(16)) % 7], atol=1e-3)


def test_gaps_are_bridged_by_straight_lines_and_level_ends():
    rows = Rows.of(torch.tensor([[NAN, 1, NAN, NAN, 7, NAN]]), 6)
    assert (rows.origin + rows.unit * rows.interpolate(rows.values[:, None])[0]).tolist() == [
        pytest.approx([1, 1, 3, 5, 7, 7])
    ]


def test_levels_and_mean_are_those_of_the_distribution():
    scores = torch.special.ndtri(torch.tensor(QUANTILE_LEVELS, dtype=torch.float64))
    assert at_levels(scores, [0.975, 0.25]).tolist() == pytest.approx([1.95996, -0.67449], abs=1e-4)
    assert mean_of(scores.exp()).item() == pytest.approx(np.exp(0.5), rel=0.02)  # log-normal; its median is 1
    with pytest.raises(ValueError, match=r"0\.01 to 0\.99"):
        at_levels(scores, [0.999])


@pytest.mark.parametrize(("size", "millions"), [("small", 5.3), ("base", 18.9), ("large", 42.5)])
def test_the_encoder_has_the_size_of_the_papers(size, millions):
    with torch.device("meta"):
        encoder = SymTimeModel(SymTimeConfig.of_size(size)).encoder
    assert sum(p.numel() for p in encoder.parameters()) / 1e6 == pytest.approx(millions, abs=0.05)


@pytest.mark.parametrize("name", ["symtime-base", "symtime-small"])
def test_a_bundled_checkpoint_loads_whole_and_in_float32(name):
    model, report = SymTimeForPreTraining.from_pretrained(name, output_loading_info=True)
    assert not any(report.values())
    assert model.dtype == torch.float32
    assert model.config.trained_heads == ["detection", "forecast", "reconstruction"]
    assert model.momentum.seen == 0


def test_the_tokenizer_knows_every_symbol_of_the_generator():
    tokenizer = SymTimeTokenizer()
    assert tokenizer.tokenize("1.5*sin(x_2)**2") == ["1", ".", "5", "*", "sin", "(", "x_2", ")", "**2"]
    texts = [str(formula) for pair in S2Generator().take(72) for formula in pair.formulas]
    for text, ids in zip(texts, tokenizer(texts)["input_ids"], strict=True):
        assert "".join(tokenizer.convert_ids_to_tokens(ids)) == "[CLS]" + text.replace(" ", "")
