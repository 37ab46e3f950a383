import json
import os
import re
import socket
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest
import torch
from accelerate.state import AcceleratorState
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from transformers import AutoConfig, AutoModel, AutoTokenizer

from symtime_hf import SymTimeForPreTraining, SymTimePipeline, SymTimeTokenizer
from symtime_hf.cli import main
from symtime_hf.models.pretraining.tokenization import VOCABULARY
from symtime_hf.s2 import S2Generator, write_folder
from symtime_hf.training.pretrain import Budget, pretrain
from symtime_hf.training.pretraining import state
from symtime_hf.training.pretraining.assembly import build
from symtime_hf.training.pretraining.batches import Batches
from symtime_hf.training.pretraining.optimizers import learning_rate, orthogonalise
from symtime_hf.training.pretraining.supply import Supply
from symtime_hf.training.recipe import RECIPES

TINY = RECIPES["tiny"]


@pytest.fixture(autouse=True)
def fresh_accelerator():
    AcceleratorState._reset_state(reset_partial_state=True)
    yield
    AcceleratorState._reset_state(reset_partial_state=True)


def test_a_run_killed_while_saving_resumes_exactly(tmp_path, monkeypatch):
    pretrain(TINY, tmp_path / "whole", Budget(steps=5))
    save_file, saves = state.save_file, []

    def die_at_the_third_save(tensors, path, metadata):
        saves.append(path)
        if len(saves) == 3:
            path.write_bytes(b"half a file")
            raise KeyboardInterrupt
        save_file(tensors, path, metadata)

    monkeypatch.setattr(state, "save_file", die_at_the_third_save)
    with pytest.raises(KeyboardInterrupt):
        pretrain(TINY, tmp_path / "cut", Budget(steps=5), save_minutes=0)
    pretrain(TINY, tmp_path / "cut", Budget(steps=5))
    whole, cut = (load_file(tmp_path / name / state.STATE) for name in ("whole", "cut"))
    torch.testing.assert_close(cut, whole, rtol=0, atol=0)
    with pytest.raises(ValueError, match="another learning_rate"):
        pretrain(TINY.updated(learning_rate=1.0), tmp_path / "cut", Budget(steps=9))


def test_the_command_trains_logs_and_goes_on_from_weights_alone(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    assert main(["pretrain", "--recipe", "tiny", "--patches", "900", "--output", str(first)]) == 0
    logged = EventAccumulator(str(first / "logs")).Reload()
    assert logged.Scalars("patches")[-2].value < 900 <= logged.Scalars("patches")[-1].value
    assert {"forecast", "gaps", "masked_symbols", "distillation"} <= set(logged.Tags()["scalars"])
    assert SymTimePipeline.from_pretrained(first / "model").forecast([1, 2, 3], 2).median.shape == (2,)

    options = ["--init", str(first / "model"), "--minutes", "1e-6", "--set", "learning_rate=1e-9"]
    assert main(["pretrain", "--recipe", "tiny", "--output", str(second), *options]) == 0
    before, after = (load_file(run / "model/model.safetensors") for run in (first, second))
    torch.testing.assert_close(after, before, rtol=0, atol=1e-6)
    runs = json.loads((second / "model" / state.RECORD).read_text())
    assert runs[1]["steps"] == 1
    assert runs[1]["recipe"]["seed"] != runs[0]["recipe"]["seed"]  # else it would train on the same pairs again


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "budget"),
        (["--steps", "0"], "budget"),
        (["--steps", "1", "--recipe", "huge"], "huge"),
        (["--steps", "1", "--set", "lr=1"], "lr"),
        (["--steps", "1", "--set", "forecast=much"], "forecast"),
        (["--steps", "1", "--set", "batch_pairs=0"], "batch_pairs"),
        (["--steps", "1", "--data", "nowhere"], "nowhere"),
    ],
)
def test_bad_settings_get_one_line(tmp_path, capsys, options, cause):
    assert main(["pretrain", "--recipe", "tiny", "--output", str(tmp_path / "run"), *options]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.parametrize(
    "text_model",
    [
        {"model_type": "distilbert", "n_layers": 1, "n_heads": 2, "dim": 16, "hidden_dim": 16},
        {"model_type": "bert", "num_hidden_layers": 1, "num_attention_heads": 2, "hidden_size": 16},
        {"model_type": "gpt2", "n_layer": 1, "n_head": 2, "n_embd": 16, "bos_token_id": 0, "eos_token_id": 0},
    ],
    ids=lambda settings: settings["model_type"],
)
def test_the_papers_recipe_starts_from_a_pretrained_text_model(tmp_path, text_model):
    text = AutoModel.from_config(AutoConfig.for_model(vocab_size=len(VOCABULARY), **text_model))
    text.save_pretrained(tmp_path / "text")
    SymTimeTokenizer().save_pretrained(tmp_path / "text")
    recipe = RECIPES["paper"].updated(size="tiny", symbol_model=str(tmp_path / "text"), batch_pairs=2)
    pretrain(recipe, tmp_path / "run", Budget(steps=2))
    model = SymTimeForPreTraining.from_pretrained(tmp_path / "run/model")
    torch.testing.assert_close(model.symbols.text.state_dict(), text.state_dict(), rtol=0, atol=1e-3)
    with pytest.raises(ValueError, match="fine-tune"):  # the paper's losses train no forecast head
        SymTimePipeline.from_pretrained(tmp_path / "run/model").forecast([1, 2, 3], 2)


def test_training_from_a_generated_folder(tmp_path):
    write_folder(S2Generator("world", length=96, num_outputs=1), tmp_path / "data", 40, workers=1)
    recipe = TINY.updated(data=str(tmp_path / "data"))
    pretrain(recipe, tmp_path / "run", Budget(steps=2))
    assert all(x.isfinite().all() for x in load_file(tmp_path / "run/model/model.safetensors").values())
    shares = [set(islice(Supply(recipe, rank, 2).indices(rank, 0), 100)) for rank in (0, 1)]
    assert shares == [set(range(20)), set(range(20, 40))]


def test_no_pair_is_drawn_twice_by_any_process_or_step(monkeypatch):
    drawn, pair = [], S2Generator.pair
    monkeypatch.setattr(S2Generator, "pair", lambda self, index: drawn.append(index) or pair(self, index))
    model, tokenizer = build(TINY)
    for rank in range(2):
        for step in range(3):
            Batches(TINY, model.config, tokenizer, rank, 2)[step]
    assert len(drawn) == len(set(drawn)) > 60


def test_two_processes_give_the_gradient_of_one_on_the_joined_batch(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "GLOO_SOCKET_IFNAME": loopback}
    shared |= {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    command = [sys.executable, Path(__file__).with_name("two_processes.py"), tmp_path]
    workers = [subprocess.Popen(command, env=os.environ | shared | {"RANK": r, "LOCAL_RANK": r}) for r in "01"]
    assert [worker.wait(300) for worker in workers] == [0, 0]
    (gradients, weights), (_, other_weights) = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    torch.testing.assert_close(weights, other_weights, rtol=0, atol=0)

    model, tokenizer = build(TINY.updated(crops=0))  # a crop's rivals are those of its own process
    a, b = (Batches(TINY, model.config, tokenizer, rank, 2)[0] for rank in range(2))
    joined = {}
    for name in a:
        if isinstance(a[name], list):
            joined[name] = a[name] + b[name]
        else:
            padding = -100 if name == "labels" else 0
            joined[name] = torch.nn.utils.rnn.pad_sequence([*a[name], *b[name]], True, padding)
    model.train()(**joined).loss.backward()
    expected = {name: p.grad for name, p in model.named_parameters() if p.grad is not None}
    torch.testing.assert_close(gradients, expected, rtol=1e-3, atol=1e-6)


def test_muon_evens_out_the_singular_values():
    torch.manual_seed(0)
    values = torch.linalg.svdvals(orthogonalise(torch.randn(96, 32) * torch.logspace(0, 1.3, 32)).float())
    assert 0.6 < values.min() < values.max() < 1.25


def test_the_schedules():
    base, paper = RECIPES["base"], RECIPES["paper"]
    rates = [learning_rate(base, *at) / base.learning_rate for at in ((14, 0), (500, 0.3), (900, 1))]
    assert rates == pytest.approx([0.5, 1, 0.01])
    assert [learning_rate(paper, 0, at) for at in (10 / 85, 1)] == pytest.approx([5e-5, 1e-7])


def test_loaded_weights_leave_the_momentum_encoders_without_gradients():
    """Several processes wait for the gradient of every weight that asks for one."""
    for model in (build(TINY, "symtime-small")[0], SymTimeForPreTraining.from_pretrained("symtime-small")):
        assert not any(weight.requires_grad for weight in model.momentum.parameters())


def test_a_symbol_encoder_is_trained_once_and_then_lent_frozen(tmp_path):
    symbols, series, more = (tmp_path / name for name in ("symbols", "series", "more"))
    pretrain(RECIPES["symbols"].updated(batch_pairs=8), symbols, Budget(steps=2))
    pretrain(TINY.updated(symbol_model=str(symbols / "model"), freeze_symbols=True), series, Budget(steps=2))
    pretrain(TINY, more, Budget(steps=2), init=str(series / "model"))
    first, second, third = (load_file(run / "model/model.safetensors") for run in (symbols, series, more))
    for name in ("symbols.text.transformer.layer.3.ffn.lin1.weight", "contrast.projections.symbols.weight"):
        assert first[name].equal(second[name]) and first[name].equal(third[name])
    assert not second["contrast.projections.series.weight"].equal(third["contrast.projections.series.weight"])
    assert AutoTokenizer.from_pretrained(more / "model").tokenize("x_1 - 0.503") == ["x_1", "-0.5"]
    record = (more / "model" / state.RECORD).read_text()
    assert json.loads(record)[0]["symbol_runs"][0]["steps"] == 2
    assert str(tmp_path) not in record


@pytest.mark.parametrize("preset", ["paper", "world"])
def test_every_constant_is_one_token_close_to_its_value(preset):
    tokenizer, number = SymTimeTokenizer(whole_numbers=True), r"(?<![\d_.])(?<!\*\*)-?\d[\d.]*"
    for pair in S2Generator(preset, 32, num_outputs=3).take(40):
        for text in map(str, pair.formulas):
            tokens = tokenizer.tokenize(text)
            read = [float(token) for token in tokens if re.fullmatch(number, token)]
            assert "[UNK]" not in tokens
            assert read == pytest.approx([float(n) for n in re.findall(number, text.replace("- ", "-"))], rel=0.1)


def test_graphs_are_in_order_and_unmasked_and_the_other_pairs_are_not():
    recipe = TINY.updated(batch_pairs=8, graph_share=0.5)
    model, tokenizer = build(recipe)
    batch = Batches(recipe, model.config, tokenizer)[0]
    assert (batch["past_values"][:, :, 0].diff() >= 0).all(1)[:4].all()
    assert batch["patch_mask"].flatten(1).any(1).tolist() == [False] * 4 + [True] * 4
    assert (batch["labels"][:4] == -100).all()


def test_going_on_with_the_same_recipe_keeps_the_trained_symbol_encoder(tmp_path):
    recipe = RECIPES["symbols"].updated(batch_pairs=8)
    pretrain(recipe, tmp_path, Budget(steps=2))
    saved, name = load_file(tmp_path / "model/model.safetensors"), "symbols.text.transformer.layer.0.ffn.lin1.weight"
    model, tokenizer = build(recipe, str(tmp_path / "model"))
    assert model.state_dict()[name].equal(saved[name].float())
    assert tokenizer.tokenize("x_1 - 0.5") == ["x_1", "-0.5"]
