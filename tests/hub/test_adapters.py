"""Adapters outlive the bundled weights that they were trained on."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from huggingface_hub import ModelCard
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from torch.testing import assert_close
from transformers import Trainer

import symtime_hf as st
from symtime_hf.models import configuration
from tests.problems import arguments, problem

BASE = Path(__file__).with_name("format-1")
# Trained by release 0.4.0, with the backbone of `BASE` as its symtime-small.
OLD = Path(__file__).with_name("format-1-adapters")
PAST = torch.tensor(json.loads((BASE / "expected.json").read_text())["past_values"])
EXPECTED = json.loads((OLD / "expected.json").read_text())


@pytest.fixture
def release(tmp_path, monkeypatch):
    """Installs a release: `release(1)` bundles the weights of `BASE`, and later ones others. Gives their folder."""

    def install(number):
        folder = tmp_path / f"release-{number}" / "symtime-small"
        folder.mkdir(parents=True)
        weights = {k: v * number for k, v in load_file(BASE / "model.safetensors").items() if k.startswith("model.")}
        save_file(weights, folder / "model.safetensors")
        config = json.loads((BASE / "config.json").read_text()) | {"pretraining_id": f"wformat{number}"}
        (folder / "config.json").write_text(json.dumps(config))
        monkeypatch.setattr(configuration, "CHECKPOINTS", folder.parent)
        return folder

    return install


def load(folder):
    (name,) = json.loads((folder / "config.json").read_text())["architectures"]
    return getattr(st, name).from_pretrained(folder)


def predictions(folder):
    return load(folder)(PAST)


def assert_as_recorded(folder, task):
    ((name, values),) = EXPECTED[task].items()
    assert_close(predictions(folder)[name].float(), torch.tensor(values), atol=1e-3, rtol=1e-3)


def trainer_for(task, folder, **settings):
    model, train, _ = problem(task, "symtime-small")
    return Trainer(st.add_lora(model, rank=2), arguments(folder, save_steps=1, **settings), None, train)


@pytest.mark.parametrize("task", EXPECTED)
def test_an_adapter_and_its_checkpoints_predict_the_same_in_a_later_release(release, tmp_path, task):
    first = release(1)
    trainer = trainer_for(task, tmp_path / "run", max_steps=3, save_total_limit=2, learning_rate=0.02)
    trainer.train()
    trainer.save_model(tmp_path / "adapter")
    expected = trainer.model.eval()(past_values=PAST)
    shutil.rmtree(first)
    release(2)
    for folder in ("adapter", "run/checkpoint-3"):
        assert_close(predictions(tmp_path / folder), expected, atol=1e-4, rtol=1e-4)
    second, third = tmp_path.glob("run/*/frozen-*")
    assert second.samefile(third)


def test_trainer_resumes_an_adapter_but_not_over_other_weights(release, tmp_path):
    release(1)
    whole, resumed = (trainer_for("forecast", tmp_path / name) for name in ("whole", "resumed"))
    whole.train()
    resumed.train(str(tmp_path / "whole/checkpoint-1"))
    assert_close(resumed.model.state_dict(), whole.model.state_dict())
    release(2)
    with pytest.raises(ValueError, match="trained on other weights"):
        trainer_for("forecast", tmp_path / "later").train(str(tmp_path / "whole/checkpoint-1"))


def test_an_adapter_carries_weights_that_were_changed_after_loading(tiny, tmp_path):
    model = st.SymTimeForForecasting.from_pretrained(tiny, prediction_length=4)
    with torch.no_grad():
        model.model.encoder.layers[0].up.weight.neg_()
    adapted = st.add_lora(model, init_lora_weights=False).eval()
    adapted.save_pretrained(tmp_path)
    assert_close(predictions(tmp_path), adapted(past_values=PAST), atol=1e-4, rtol=1e-4)
    assert not [file.name for file in tmp_path.iterdir() if tiny.encode() in file.read_bytes()]
    next(tmp_path.glob("frozen-*")).unlink()
    with pytest.raises(OSError, match="incomplete: it lacks frozen-"):
        predictions(tmp_path)


def test_an_adapter_over_a_fitted_head_and_one_over_that_adapter(tiny, tmp_path):
    model, train, _ = problem("classify", tiny)
    model = model.fit(train)
    for name in ("first", "second"):
        adapted = st.add_lora(model, init_lora_weights=False).eval()
        adapted.save_pretrained(tmp_path / name)
        model = load(tmp_path / name)
        shutil.rmtree(tmp_path / name)
        assert_close(model(PAST), adapted(past_values=PAST), atol=1e-3, rtol=1e-3)


def test_an_adapter_has_our_card_until_it_is_merged(tiny, tmp_path):
    st.add_lora(st.SymTimeForForecasting.from_pretrained(tiny, prediction_length=4)).save_pretrained(tmp_path)
    text = ModelCard.load(tmp_path / "README.md").text
    assert 'pip install ".[peft]"' in text and "More Information Needed" not in text
    st.SymTimePipeline.from_pretrained(tmp_path).save_pretrained(tmp_path)
    assert "peft" not in ModelCard.load(tmp_path / "README.md").content


@pytest.mark.parametrize("task", EXPECTED)
def test_an_older_adapter_opens_unaided_while_the_weights_are_the_same(release, task):
    release(1)
    assert_as_recorded(OLD / task, task)


@pytest.mark.parametrize("task", EXPECTED)
def test_the_upgrade_step_for_an_older_adapter(release, tmp_path, task):
    earlier, _ = release(1), release(2)
    adapter = shutil.copytree(OLD / task, tmp_path / "adapter")
    with pytest.raises(ValueError, match=r"trained on other weights.*base_model_name_or_path"):
        predictions(adapter)

    settings = adapter / "adapter_config.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"base_model_name_or_path": str(earlier)}))
    load(adapter).save_pretrained(tmp_path / "kept")
    shutil.rmtree(earlier)
    assert_as_recorded(tmp_path / "kept", task)


def test_an_adapter_from_plain_peft_is_checked_by_its_configuration(release, tmp_path):
    release(1)
    model = st.SymTimeForForecasting.from_pretrained("symtime-small")
    adapted = get_peft_model(model, LoraConfig(r=2, target_modules=["qkv"], init_lora_weights=False)).eval()
    adapted.save_pretrained(tmp_path / "adapter", save_embedding_layers=False)
    with pytest.warns(UserWarning, match="does not record its base weights"):
        st.SymTimeForForecasting.from_pretrained(tmp_path / "adapter")
    model.config.save_pretrained(tmp_path / "adapter")
    assert_close(predictions(tmp_path / "adapter"), adapted(past_values=PAST), atol=1e-4, rtol=1e-4)
    release(2)
    with pytest.raises(ValueError, match="trained on other weights"):
        predictions(tmp_path / "adapter")
