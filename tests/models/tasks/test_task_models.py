"""The four task classes as transformers models."""

import json

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from transformers import AutoConfig, AutoModel, AutoModelForTimeSeriesPrediction, AutoTokenizer, pipeline

import symtime_hf as st
from symtime_hf.evaluation import metrics
from tests.problems import TASKS, VARIANTS, batch_of, problem

PAST = torch.randn(3, 50, 2, generator=torch.Generator().manual_seed(0)).cumsum(1)
FUTURE = PAST[:, :8] + 1


def trained(task, checkpoint, head="quantile", **settings):
    model, train, _ = problem(task, checkpoint, head, **settings)
    batch = batch_of(train)
    model.train()(**batch).loss.backward()
    torch.optim.SGD(model.parameters(), 1e-4).step()
    return model.eval(), batch


@pytest.mark.parametrize("task", TASKS)
def test_a_bundled_checkpoint_fills_the_backbone(task):
    (model, report), *_ = problem(task, "symtime-small", output_loading_info=True)
    assert report["missing_keys"] == ({"classifier.weight", "classifier.bias"} if task == "classify" else set())
    assert not report["unexpected_keys"]
    assert model.name_or_path == "symtime-small"
    assert_close(model.model.state_dict(), st.SymTimeModel.from_pretrained("symtime-small").state_dict())


def test_fine_tuning_starts_at_the_zero_shot_forecast():
    model = st.SymTimeForForecasting.from_pretrained("symtime-small", prediction_length=20)
    pipe = st.SymTimePipeline.from_pretrained("symtime-small", dtype="float32")
    expected = pipe.forecast(PAST, 20, quantiles=st.QUANTILE_LEVELS, nonnegative=False)
    out = model(PAST)
    assert_close(out.quantile_outputs, torch.tensor(expected.quantiles).float(), atol=1e-3, rtol=1e-3)
    assert_close(out.prediction_outputs, torch.tensor(expected.median).float(), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(("task", "head"), VARIANTS)
def test_exactly_the_weights_that_ask_for_a_gradient_get_a_finite_one(tiny, task, head):
    model, _ = trained(task, tiny, head)
    wanted = {name: weight.grad for name, weight in model.named_parameters() if weight.requires_grad}
    assert "model.encoder.layers.0.qkv.weight" in wanted
    assert [name for name, grad in wanted.items() if grad is None or not grad.isfinite().all()] == []


@pytest.mark.parametrize(("task", "head"), VARIANTS)
def test_saving_and_loading_restores_a_model(tiny, tmp_path, task, head):
    model, batch = trained(task, tiny, head)
    model.save_pretrained(tmp_path, max_shard_size="200KB")
    again = type(model).from_pretrained(tmp_path)
    assert_close(again(batch["past_values"]), model(batch["past_values"]), equal_nan=True)
    assert again.config.id2label == model.config.id2label


@pytest.mark.parametrize(("task", "head"), VARIANTS)
def test_padding_and_neighbours_change_nothing(tiny, task, head):
    model, _ = trained(task, tiny, head)
    short = PAST[:1, :37].clone()
    short[0, 20:23] = torch.nan
    padded = torch.cat([torch.cat([torch.full((1, 13, 2), 99.0), short], 1), PAST[1:]])
    mask = torch.ones_like(padded, dtype=torch.bool)
    mask[0, :13] = False
    alone, together = (out[1 if task == "detect" else 0][0] for out in (model(short), model(padded, mask)))
    assert_close(together[-len(alone) :], alone, atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize(("task", "head"), [("classify", "quantile"), *VARIANTS[4:]])
def test_a_new_head_predicts_only_after_training(tiny, tmp_path, task, head):
    model, train, _ = problem(task, tiny, head)
    batch = batch_of(train)
    model.train()(**batch).loss.backward()  # with no step of an optimizer
    assert model.eval()(**batch).loss > 0
    model.save_pretrained(tmp_path)
    for untrained in (model, type(model).from_pretrained(tmp_path)):
        with pytest.raises(ValueError, match="fine-tune it first"):
            untrained(batch["past_values"])


def test_the_record_of_trained_heads_follows_the_weights(tiny, tmp_path):
    load = st.SymTimeForForecasting.from_pretrained
    assert load(tiny, num_hidden_layers=1).config.trained_heads == ["detection"]
    assert load(tiny, num_hidden_layers=3).config.trained_heads == ["detection"]
    assert trained("forecast", tiny, num_hidden_layers=1)[0].config.trained_heads == ["detection", "forecast"]
    frozen, _ = trained("classify", tiny, freeze_encoder=True)
    assert frozen.config.trained_heads == ["classification", "detection", "forecast", "reconstruction"]
    trained("classify", tiny)[0].save_pretrained(tmp_path)
    assert load(tmp_path).config.trained_heads == ["detection"]
    resized = st.SymTimeForClassification.from_pretrained(tmp_path, num_labels=5, ignore_mismatched_sizes=True)
    assert resized.config.trained_heads == ["detection"]


@pytest.mark.parametrize(
    ("task", "prefixes"),
    [("forecast", ("model.horizon_mixer", "model.forecast_head")), ("classify", ("classifier",))],
)
def test_a_frozen_encoder_leaves_only_the_head_to_train(tiny, task, prefixes):
    model, _ = trained(task, tiny, freeze_encoder=True)
    moved = [name for name, weight in model.named_parameters() if weight.grad is not None]
    assert moved
    assert all(name.startswith(prefixes) for name in moved)


@pytest.mark.parametrize("head", ["quantile", "decomposition"])
@pytest.mark.parametrize("loss", ["mse", "mae", "smape"])
def test_a_point_loss_is_its_metric_over_the_known_targets(tiny, head, loss):
    model = st.SymTimeForForecasting.from_pretrained(tiny, prediction_length=8, head=head, loss=loss)
    labels = FUTURE.clone()
    labels[0, :5], labels[1] = torch.nan, torch.nan
    out = model(PAST, labels=labels)
    each = getattr(metrics, loss)(labels, out.prediction_outputs.detach(), axis=(1, 2))
    assert out.loss.item() == pytest.approx(np.nanmean(each), rel=1e-4)


def test_the_quantile_loss_is_in_units_of_each_past(tiny):
    model = st.SymTimeForForecasting.from_pretrained(tiny)
    out = model(PAST, labels=FUTURE)
    each = metrics.quantile_loss(FUTURE, out.quantile_outputs.detach(), st.QUANTILE_LEVELS, axis=1)
    assert out.loss.item() == pytest.approx((each / PAST.numpy().std(1)).mean(), rel=1e-4)


@pytest.mark.parametrize(("task", "head"), VARIANTS[:3] + VARIANTS[4:])
def test_empty_and_constant_channels_keep_gradients_finite(tiny, task, head):
    model, train, _ = problem(task, tiny, head)
    batch = batch_of(train)
    batch["past_values"][0, :, 0], batch["past_values"][1, :, 1] = torch.nan, 0.1
    loss = model.train()(**batch).loss
    loss.backward()
    assert loss.isfinite()
    assert all(weight.grad.isfinite().all() for weight in model.parameters() if weight.requires_grad)


def test_training_from_many_origins_scores_each_against_its_own_future(tiny):
    model = st.SymTimeForForecasting.from_pretrained(tiny, loss="mae", training_origins=2)
    earlier = model(PAST[:, :-16], labels=PAST[:, -16:-8])
    latest = model(PAST, labels=FUTURE)
    both = model.train()(PAST, labels=FUTURE)
    assert_close(both.loss, (earlier.loss + latest.loss) / 2, atol=1e-3, rtol=1e-3)
    assert_close(both.prediction_outputs, latest.prediction_outputs, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("head", ["quantile", "decomposition"])
def test_imputation_keeps_observed_values_and_is_scored_on_the_gaps(tiny, head):
    model = st.SymTimeForImputation.from_pretrained(tiny, head=head, loss="mse", context_length=32)
    seen = torch.ones_like(PAST, dtype=torch.bool)
    seen[:, 10:14] = False
    out = model(PAST, seen, labels=PAST)
    assert torch.equal(out.imputed_values[seen], PAST[seen])
    assert_close(out.loss, (out.imputed_values - PAST)[~seen].square().mean())
    assert torch.equal(model(PAST.masked_fill(~seen, 1e6), seen, labels=PAST).imputed_values, out.imputed_values)


def test_pre_interpolation_bridges_a_gap_for_the_papers_head(tiny):
    line = torch.arange(64.0)[None, :, None]
    gappy = line.masked_fill((line > 13) & (line < 22), torch.nan)

    def error(**settings):
        model = st.SymTimeForImputation.from_pretrained(tiny, head="decomposition", loss="mae", **settings)
        return model(gappy, labels=line).loss

    assert error() < error(pre_interpolation=False) / 2


@pytest.mark.parametrize("head", ["quantile", "decomposition"])
def test_forecasts_follow_the_inputs_units(tiny, head):
    model, _ = trained("forecast", tiny, head)
    moved = model(1e9 + 50 * PAST.double()).quantile_outputs
    assert_close((moved - 1e9) / 50, model(PAST.double()).quantile_outputs, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("step", [0, 70, 150, 199])
def test_a_spike_anywhere_has_the_highest_score_and_is_not_reconstructed(step):
    series = torch.sin(torch.arange(200.0) / 2)[None, :, None] + 0.05 * PAST.flatten()[:200, None].sin()
    series[0, step] += 6
    out = st.SymTimeForAnomalyDetection.from_pretrained("symtime-small")(series)
    assert out.anomaly_scores.argmax() == step
    assert out.reconstruction[0, step].abs() < 2 if step else out.reconstruction[0, step].isnan()


def test_known_anomalies_are_not_learned_as_normal(tiny):
    model = st.SymTimeForAnomalyDetection.from_pretrained(tiny, loss="mse", refine=False)
    flags = torch.zeros(3, 50)
    flags[:, 30:35] = 1
    out = model(PAST, labels=flags)
    assert_close(out.loss, (out.reconstruction - PAST)[flags == 0].square().mean())


@pytest.mark.parametrize(("task", "head"), VARIANTS)
def test_hidden_states_attentions_checkpointing_and_half_precision(tiny, task, head):
    model, batch = trained(task, tiny, head)
    out = model(**batch, output_hidden_states=True, output_attentions=True)
    assert [state.shape[:2] for state in out.hidden_states] == [(4, 2)] * 3
    assert_close(out.attentions[1].sum(-1), torch.ones(out.attentions[1].shape[:-1]))
    assert_close(model(**batch, return_dict=False)[0], out.loss)

    layer, calls = model.model.encoder.layers[0], []
    model.zero_grad()
    model.train()(**batch).loss.backward()
    plain = layer.qkv.weight.grad.clone()
    layer.qkv.register_forward_hook(lambda *_: calls.append(1))
    model.zero_grad()
    model(**batch)
    passes = len(calls)
    model.activation_checkpointing_enable()
    model.train()(**batch).loss.backward()
    assert len(calls) == 3 * passes
    assert_close(layer.qkv.weight.grad, plain)
    for dtype in (torch.bfloat16, torch.float16):
        assert_close(model.eval().to(dtype)(**batch).loss, out.loss, atol=0, rtol=0.1)


@pytest.mark.parametrize("task", TASKS)
def test_a_device_map_may_offload_layers(tiny, tmp_path, task):
    model, batch = trained(task, tiny)
    model.save_pretrained(tmp_path / "model")
    parts = [name for name, _ in model.named_modules() if name.count(".") == 1 or name == "classifier"]
    places = {name: "disk" if name == "model.encoder" else "cpu" for name in parts}
    for device_map in ("auto", places):
        mapped = type(model).from_pretrained(tmp_path / "model", device_map=device_map, offload_folder=tmp_path / "off")
        assert_close(mapped(**batch).loss, model(**batch).loss)


def test_overlapping_patches_are_more(tiny):
    counts = [
        trained("classify", tiny, patch_stride=stride)[0](PAST[:, :48], output_hidden_states=True).hidden_states[0]
        for stride in (None, 8)
    ]
    assert [state.shape[2] for state in counts] == [3, 5]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"prediction_length": 0}, "`prediction_length` must be from 1"),
        ({"head": "linear"}, "unknown head"),
        ({"loss": "huber"}, "unknown loss"),
        ({"head": "decomposition"}, "set prediction_length"),
        ({"patch_stride": 8}, 'needs head="decomposition"'),
        ({"format_version": 4}, "upgrade symtime_hf"),
    ],
)
def test_bad_settings_are_refused_at_loading(tiny, settings, message):
    with pytest.raises(ValueError, match=message):
        st.SymTimeForForecasting.from_pretrained(tiny, **settings)


def test_bad_inputs_and_checkpoints_are_refused(tiny, tmp_path):
    with pytest.raises(TypeError, match="prediction_lenght"):
        st.SymTimeForForecasting.from_pretrained(tiny, prediction_lenght=8)
    with pytest.raises(ValueError, match=r"labels must have shape \(3, 8, 2\)"):
        st.SymTimeForForecasting.from_pretrained(tiny)(PAST, labels=FUTURE[..., :1])
    with pytest.raises(ValueError, match="no gaps"):
        st.SymTimeForImputation.from_pretrained(tiny)(PAST, labels=PAST)
    with pytest.raises(ValueError, match="2 channels, and num_input_channels is 1"):
        st.SymTimeForClassification.from_pretrained(tiny)(PAST)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(ValueError, match="'bert' model"):
        st.SymTimeForForecasting.from_pretrained(tmp_path)


def test_the_auto_classes_and_pipeline_know_the_model(tiny):
    assert type(AutoConfig.from_pretrained(tiny)) is st.SymTimeConfig
    assert type(AutoModel.from_pretrained(tiny)) is st.SymTimeModel
    assert type(AutoModelForTimeSeriesPrediction.from_pretrained(tiny)) is st.SymTimeForForecasting
    assert type(AutoTokenizer.from_pretrained(tiny)) is st.SymTimeTokenizer
    assert st.SymTimeConfig.from_pretrained("symtime-small").trained_heads
    values = PAST[0, :, 0].tolist()
    expected = st.SymTimePipeline.from_pretrained(tiny, dtype="float32").forecast(values, 5).quantiles
    np.testing.assert_allclose(pipeline("time-series-forecasting", tiny)(values, horizon=5).quantiles, expected)


def test_a_symmetric_head_forecasts_a_fall_as_the_mirror_of_a_rise(tiny):
    model, _ = trained("forecast", tiny, "decomposition", symmetric=True, refine=False)
    assert_close(model(-PAST).prediction_outputs, -model(PAST).prediction_outputs)


@pytest.mark.parametrize("task", ["forecast", "impute"])
def test_taking_every_branch_as_an_exported_graph_does_changes_nothing(tiny, rng, monkeypatch, task):
    model, _ = trained(task, tiny)
    past = torch.tensor(np.sin(np.arange(2400) / [[[140]], [[5]], [[140]]]) + rng.normal(0, 0.1, (3, 2, 2400))).mT
    past[1, :1200] = past[2, 2200:, 0] = past[0, 500:505, 1] = torch.nan
    with torch.no_grad():
        chosen = model(past).quantile_outputs
        monkeypatch.setattr(torch.compiler, "is_exporting", lambda: True)
        assert_close(model(past).quantile_outputs, chosen, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("task", TASKS)
def test_a_large_batch_gives_the_same_in_pieces_as_whole(tiny, task):
    model, batch = trained(task, tiny)
    rows = torch.arange(130) % len(batch["past_values"])
    batch = {name: value[rows] for name, value in batch.items() if name != "labels"}
    batch["past_values"] = batch["past_values"] * torch.linspace(1, 2, 130)[:, None, None]
    batch |= {"return_loss": False} if task == "detect" else {}
    with torch.no_grad():
        pieces = model(**batch)
    assert_close(dict(pieces), dict(model(**batch)), rtol=1e-3, atol=1e-3, equal_nan=True)
