"""The stock Trainer, with no extra settings."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file
from torch.testing import assert_close
from transformers import EarlyStoppingCallback, Trainer

import symtime_hf as st
from symtime_hf.s2 import S2Generator
from symtime_hf.training.pretraining.batches import PairCollator
from tests.problems import TASKS, VARIANTS, arguments, batch_of, problem

EACH_STEP = {"eval_strategy": "steps", "eval_steps": 1, "save_steps": 1, "load_best_model_at_end": True}
SGD = {"optim": "sgd", "learning_rate": 0.05, "max_grad_norm": 0, "max_steps": 1, "save_strategy": "no"}


@pytest.mark.parametrize("task", TASKS)
def test_metrics_early_stopping_and_the_best_model(tiny, tmp_path, task):
    model, train, held_out = problem(task, tiny)
    shapes = set()

    def measure(result):
        shapes.add((result.predictions.shape, result.label_ids.shape))
        return {"age": trainer.state.global_step}

    args = arguments(tmp_path, **EACH_STEP, max_steps=9, metric_for_best_model="age", greater_is_better=False)
    trainer = Trainer(model, args, None, train, held_out, compute_metrics=measure, callbacks=[EarlyStoppingCallback(2)])
    trainer.train()
    losses = [log["eval_loss"] for log in trainer.state.log_history if "eval_loss" in log]
    assert len(set(losses)) == trainer.state.global_step == 3
    assert trainer.evaluate()["eval_loss"] == pytest.approx(losses[0])
    ((predictions, labels),) = shapes
    assert labels == (len(held_out), *np.shape(held_out[0]["labels"]))
    assert predictions == ((*labels, 2) if task == "classify" else labels)


def test_pre_training_is_evaluated_too(tiny, tmp_path):
    model, seen = st.SymTimeForPreTraining.from_pretrained(tiny), []
    pairs = list(S2Generator("paper", length=32, seed=0, num_inputs=1, num_outputs=1).take(8))
    collate = PairCollator(model.config, st.SymTimeTokenizer())
    measure = lambda result: seen.append(result) or {}  # noqa: E731
    trainer = Trainer(model, arguments(tmp_path, **EACH_STEP), collate, pairs, pairs, compute_metrics=measure)
    trainer.train()
    assert np.isfinite(trainer.state.best_metric)
    assert seen[0].predictions.shape[:2] == seen[0].label_ids.shape


@pytest.mark.parametrize("task", TASKS)
def test_every_window_is_scored_alike_at_any_batch_size(tiny, tmp_path, task):
    model, _, held_out = problem(task, tiny)
    ten = [held_out[i] for i in range(10)]
    runs = [Trainer(model, arguments(tmp_path, per_device_eval_batch_size=n)).predict(ten) for n in (1, 4, 32)]
    for run in runs:
        assert len(run.predictions) == 10
        assert run.metrics["test_loss"] == pytest.approx(runs[0].metrics["test_loss"], rel=1e-4)


@pytest.mark.parametrize("task", TASKS)
def test_accumulated_batches_give_the_step_of_one_large_batch(tiny, tmp_path, task):
    states = []
    for size, parts in ((8, 1), (2, 4)):
        torch.manual_seed(0)
        model, train, _ = problem(task, tiny)
        args = arguments(tmp_path, **SGD, per_device_train_batch_size=size, gradient_accumulation_steps=parts)
        Trainer(model, args, None, [train[i] for i in range(8)]).train()
        states.append(model.state_dict())
    assert_close(*states, atol=1e-6, rtol=1e-4)


@pytest.mark.parametrize("task", TASKS)
def test_a_resumed_run_ends_where_an_unbroken_one_does(tiny, tmp_path, task):
    states = []
    for checkpoint in (None, str(tmp_path / "checkpoint-2")):
        model, train, _ = problem(task, tiny)
        Trainer(model, arguments(tmp_path, max_steps=3, save_steps=2), None, train).train(checkpoint)
        states.append(model.state_dict())
    assert_close(*states, atol=0, rtol=0)


def test_two_processes_give_the_step_of_one(tiny, tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launch += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "-m", "tests.training.finetuning.two_processes"]
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    run = subprocess.run([*launch, tiny, tmp_path], env=env, capture_output=True, text=True, timeout=300, check=False)
    assert run.returncode == 0, run.stderr[-3000:]
    for task in TASKS:
        torch.manual_seed(0)
        model, train, _ = problem(task, tiny)
        args = arguments(tmp_path, **SGD | {"max_steps": 2}, per_device_train_batch_size=8)
        Trainer(model, args, None, [train[i] for i in range(8)]).train()
        assert_close(load_file(tmp_path / task / "model.safetensors"), model.state_dict(), atol=1e-5, rtol=1e-4)
    assert_close(*(load_file(tmp_path / f"rank-{rank}" / "model.safetensors") for rank in (0, 1)), atol=0, rtol=0)


@pytest.mark.parametrize(("task", "head"), VARIANTS[:5])
def test_a_lora_folder_alone_gives_the_same_predictions(tiny, tmp_path, task, head):
    model, train, held_out = problem(task, tiny, head, num_hidden_layers=1)
    past, start = batch_of(held_out)["past_values"], model.model.encoder.layers[0].up.weight.clone()
    adapted = st.add_lora(model, rank=2)
    trainer = Trainer(adapted, arguments(tmp_path, **EACH_STEP, learning_rate=0.02), None, train, held_out)
    trainer.train()
    trainer.save_model(tmp_path / "adapter")
    assert not (tmp_path / "adapter" / "model.safetensors").exists()
    loaded = st.SymTimePipeline.from_pretrained(tmp_path / "adapter", dtype="float32").model
    assert not torch.equal(loaded.model.encoder.layers[0].up.weight, start)
    assert_close(loaded(past), adapted.eval()(past_values=past), atol=1e-3, rtol=1e-3, equal_nan=True)
    assert loaded.config.id2label == model.config.id2label


def test_plain_peft_trains_and_a_head_that_it_froze_stays_untrained(tiny, tmp_path):
    model, train, held_out = problem("classify", tiny)
    adapted = get_peft_model(model, LoraConfig(r=2, target_modules=["qkv"]))
    trainer = Trainer(adapted, arguments(tmp_path), None, train, held_out)
    before = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] != before
    with pytest.raises(ValueError, match="fine-tune it first"):
        adapted.merge_and_unload().eval()(batch_of(train)["past_values"])


@pytest.mark.parametrize("kind", ["windows", "own examples", "own examples, SymTimeTrainer"])
def test_unlabelled_anomaly_windows_have_an_evaluation_loss(tiny, tmp_path, kind):
    model, _, held_out = problem("detect", tiny)
    own = [{"past_values": example["past_values"]} for example in held_out]
    trainer = {
        "windows": lambda: Trainer(model, arguments(tmp_path), eval_dataset=held_out),
        "own examples": lambda: Trainer(model, arguments(tmp_path, label_names=[]), eval_dataset=own),
    }.get(kind, lambda: st.SymTimeTrainer(model, arguments(tmp_path), eval_dataset=own))()
    expected = model(batch_of(own, len(own))["past_values"]).loss.item()
    assert trainer.evaluate()["eval_loss"] == pytest.approx(expected, rel=1e-4)


def test_our_trainer_starts_a_classifier_from_its_closed_form_fit(tiny, tmp_path):
    model, train, held_out = problem("classify", tiny)
    result = st.SymTimeTrainer(model, arguments(tmp_path), train_dataset=train).predict(held_out)
    assert (result.predictions.argmax(1) == result.label_ids).all()
