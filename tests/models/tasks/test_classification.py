"""The classification model's fitted head."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from transformers import Trainer

import symtime_hf as st
from symtime_hf.models.layers import class_fitting, ridge
from tests.problems import arguments, batch_of, cases, wave


def fitted(checkpoint, series, labels, stretch=None, **settings):
    model = st.SymTimeForClassification.from_pretrained(checkpoint, **settings)
    return model.fit(st.LabelledSeries(series, labels), stretch)


def logits(model, series):
    with torch.no_grad():
        return model(**st.WindowCollator()([{"past_values": x} for x in series])).logits


def accuracy(model, series, labels):
    return np.mean(st.SymTimePipeline(model).classify(series) == np.asarray(labels))


@pytest.fixture(scope="module")
def model(tiny):
    return fitted(tiny, *cases(), stretch=False)


def test_the_class_the_pipeline_the_estimator_and_a_saved_copy_agree(model, tiny, tmp_path):
    series, labels = (part[24:] for part in cases(40))
    expected = logits(model, series)
    assert accuracy(model, series, labels) == 1
    estimator = st.SymTimeClassifier(st.SymTimeModel.from_pretrained(tiny), stretch=False).fit(*cases())
    assert_close(torch.tensor(estimator.predict_proba(series)).float(), expected.softmax(1), atol=1e-4, rtol=0)
    estimator.model_.save_pretrained(tmp_path)
    assert_close(logits(st.SymTimeForClassification.from_pretrained(tmp_path), series), expected, atol=1e-4, rtol=0)
    halved = st.SymTimePipeline.from_pretrained(tmp_path, dtype="bfloat16")
    assert_close(halved.model.classifier.state_dict(), estimator.model_.classifier.state_dict(), atol=0, rtol=0)
    assert halved.classify(series).tolist() == labels


@pytest.mark.parametrize("stretch", [False, True])
def test_padding_and_neighbours_change_nothing(tiny, rng, stretch):
    model = fitted(tiny, *cases(), stretch)
    series = [rng.normal(size=(length, 2)) for length in (1, 9, 38, 39, 130)] + [np.ones((50, 2))]
    series[3][:5, 0] = series[3][20:25] = np.nan
    assert_close(logits(model, series), torch.cat([logits(model, [x]) for x in series]), atol=2e-3, rtol=0)


@pytest.mark.parametrize("lora", [False, True])
def test_tuning_starts_at_the_fit_and_is_saved(tiny, tmp_path, lora):
    data = st.LabelledSeries(*cases())
    model, batch = st.SymTimeForClassification.from_pretrained(tiny).fit(data), batch_of(data)
    start = model(**batch)
    assert_close(model.train()(**batch).logits, start.logits)
    start.loss.backward()
    assert all(weight.grad is not None for weight in model.parameters() if weight.requires_grad)
    assert model.model.encoder.layers[0].qkv.weight.grad.abs().sum() > 0
    model = st.add_lora(model) if lora else model
    trainer = Trainer(model, arguments(tmp_path, max_steps=6), train_dataset=data)
    trainer.train()
    trainer.save_model()
    tuned = model.eval()(**batch)
    assert tuned.loss < start.loss
    assert_close(st.SymTimeForClassification.from_pretrained(tmp_path)(**batch).logits, tuned.logits, atol=1e-3, rtol=0)
    if lora:
        with pytest.raises(ValueError, match="before adding LoRA"):
            model.fit(data)


def test_plain_examples_with_masks_fit_alike(model, tiny):
    examples = [
        {
            "past_values": torch.tensor(x["past_values"]).nan_to_num(99),
            "past_observed_mask": (~np.isnan(x["past_values"])).tolist(),
            "labels": torch.tensor(x["labels"]),
        }
        for x in st.LabelledSeries(*cases())
    ]
    again, state = st.SymTimeForClassification.from_pretrained(tiny), torch.get_rng_state()
    again.fit([*examples, examples[0] | {"labels": -100}], stretch=False)
    assert torch.equal(torch.get_rng_state(), state)
    assert_close(logits(again, cases()[0]), logits(model, cases()[0]))
    for bad, cause in [
        ([], "at least two classes"),
        ([{"past_values": [1.0, 2.0]}], "has no labels"),
        ([examples[0], examples[0] | {"labels": 2}], "class numbers from 0 to 1"),
        ([examples[0], {"past_values": [1.0, 2.0], "labels": 0}], "same channels"),
    ]:
        with pytest.raises(ValueError, match=cause):
            again.fit(bad)


def test_a_head_loaded_for_other_classes_or_channels_is_untrained(model, tmp_path):
    model.save_pretrained(tmp_path)
    for settings in ({"num_labels": 5}, {"num_input_channels": 1}):
        other = st.SymTimeForClassification.from_pretrained(tmp_path, ignore_mismatched_sizes=True, **settings)
        past = torch.randn(2, 40, other.config.num_input_channels)
        assert other(past, labels=torch.tensor([0, 1])).loss < 3
        with pytest.raises(ValueError, match="no trained classification head"):
            other(past)


KINDS = {
    "close periods": lambda t, kind, rng: np.sin(2 * np.pi * t / (8, 11)[kind] + rng.uniform(0, 7)),
    "slow periods": lambda t, kind, rng: np.sin(2 * np.pi * t / (20, 30)[kind] + rng.uniform(0, 7)),
    "direction": lambda t, kind, rng: ((t / 16 + rng.random()) % 1 - 0.5) * (2, -2)[kind],
    "memory": lambda t, kind, rng: np.convolve(rng.normal(size=len(t) + 9), [(0.1, 0.8)[kind]] ** np.arange(10))[9:-9],
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("trained_at", [[80], range(60, 100)])
def test_time_scale_survives_a_change_of_length(tiny, rng, kind, trained_at):
    def draw(lengths):
        labels = np.arange(len(lengths)) % 2
        series = [KINDS[kind](np.arange(n), label, rng) for n, label in zip(lengths, labels, strict=True)]
        return [x + rng.normal(0, 0.1, len(x)) for x in series], labels

    model = fitted(tiny, *draw(rng.choice(trained_at, 24)))
    assert accuracy(model, *draw(np.repeat([50, 60, 110, 160, 700], 8))) >= 0.95


def test_series_that_are_stretched_versions_of_each_other_are_stretched(tiny, rng):
    def draw(lengths):
        labels = np.arange(len(lengths)) % 2
        return [wave(n, n / (3 + k)) + rng.normal(0, 0.2, n) for n, k in zip(lengths, labels, strict=True)], labels

    unseen = draw(np.repeat([30, 75, 400], 6))
    assert accuracy(fitted(tiny, *draw(rng.integers(50, 120, 24))), *unseen) == 1
    assert accuracy(fitted(tiny, *draw([80] * 24), stretch=True), *unseen) == 1


def test_fast_detail_in_long_series_is_not_averaged_away(tiny, rng):
    series = [wave(4100, period) * 0.5 + rng.normal(size=4100) for period in (2.67, 4) * 10]
    assert accuracy(fitted(tiny, series[:12], [0, 1] * 6), series[12:], [0, 1] * 4) == 1


@pytest.mark.parametrize(("unit", "level"), [(1e-60, 0), (1e60, 0), (1, 1e11)])
def test_units_change_nothing(model, tiny, unit, level):
    series, labels = cases(32)
    moved = [x * unit + level for x in series]
    other = fitted(tiny, moved[:24], labels[:24], stretch=False)
    assert_close(logits(other, moved[24:]), logits(model, series[24:]), atol=0.02, rtol=0)


def test_one_telling_channel_among_many_is_found(tiny, rng):
    series, labels = rng.normal(size=(60, 30, 20)), np.arange(60) % 2
    series[labels == 1, :, 17] += 2 * wave(30, 10)
    assert accuracy(fitted(tiny, series[:40], labels[:40]), series[40:], labels[40:]) >= 0.9


def test_series_past_the_basis_are_learnt_from(tiny, rng, monkeypatch):
    monkeypatch.setattr(class_fitting, "SAMPLE", 12)
    monkeypatch.setattr(class_fitting, "BASIS", 30)
    labels = np.arange(500) % 3
    series = [wave(n, 6 + 2 * k) + rng.normal(0, 1, n) for n, k in zip(rng.integers(30, 34, 500), labels, strict=True)]
    few, many = (accuracy(fitted(tiny, series[:n], labels[:n]), series[300:], labels[300:]) for n in (30, 300))
    assert many > max(few, 0.85)


def test_ridge_agrees_with_scikit_learn(rng):
    from sklearn.linear_model import RidgeCV

    features, targets = torch.tensor(rng.normal(size=(60, 8))).float() / 3, torch.eye(3)[np.arange(60) % 3]
    features[:, :3] += targets / 2
    features -= features[:20].mean(0)
    peer = RidgeCV(ridge.PENALTIES).fit(features.numpy(), targets.numpy())
    assert ridge.leave_one_out(features, targets).error == pytest.approx(-peer.best_score_, rel=1e-3)
    weight, bias, _ = ridge.fit_ridge(features[:20], features[20:].split(7), targets)
    found, expected = features @ weight.T + bias, torch.tensor(peer.predict(features.numpy())).float()
    assert_close(found, expected, atol=1e-3, rtol=0)


def test_labels_that_mean_nothing_give_no_confidence(tiny, rng):
    series = rng.normal(size=(120, 40, 1))
    assert logits(fitted(tiny, series[:80], np.arange(80) % 2), series[80:]).softmax(1).amax(1).mean() < 0.65


@pytest.mark.parametrize("series", [[[1.0], [2.0]], [[3.0] * 9, [3.0] * 9], [[0, 1, 0], [1e30, -1e30, 5, 1, 2]]])
def test_the_least_and_the_flattest_data_give_finite_logits(tiny, series):
    assert logits(fitted(tiny, series, [0, 1]), [*series, wave(30)]).isfinite().all()
