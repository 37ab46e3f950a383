"""The training examples, at a tiny size, with their own data and with a user's file."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from accelerate.commands.config.config_args import load_config_from_file

from symtime_hf import SymTimePipeline

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(monkeypatch, tmp_path, capsys):
    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *arguments, "--steps", "2", "--output", "out"])
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("own_file", [False, True])
@pytest.mark.parametrize("task", ["long_term", "short_term", "classification", "imputation", "anomaly_detection"])
def test_a_task_example_reports_and_saves(run, tiny, tmp_path, waves, task, own_file):
    arguments = ["--model", tiny]
    if own_file:
        table = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=400), "u": 5 + waves[:, 0], "v": waves[:, 1]})
        if task == "classification":
            table = table.assign(id=table.index // 20, label=table.index // 20 % 2)
        table.to_csv(tmp_path / "own.csv", index=False)
        arguments += ["own.csv"] + ["--head", "decomposition"] * (task not in ("classification", "short_term"))
    figures = re.findall(r"^test_\w+: (\S+)", run(f"finetune_{task}", *arguments), re.MULTILINE)
    assert figures
    assert np.isfinite(np.array(figures, float)).all()
    assert SymTimePipeline.from_pretrained(tmp_path / "out").model.config.finetuning == {"base_model": "tiny"}


def test_the_pre_training_example_and_its_configuration(run, tmp_path):
    assert "in 2 steps" in run("pretrain_multi_gpu")
    assert SymTimePipeline.from_pretrained(tmp_path / "out" / "model").forecast([1, 2, 3], 2).median.shape == (2,)
    assert load_config_from_file(str(EXAMPLES / "accelerate_multi_gpu.yaml")).distributed_type == "MULTI_GPU"


def test_the_pushing_example_uploads_nothing_unasked(run, tiny, tmp_path):
    assert "2002-12" in run("push_to_hub", "--model", tiny)
    assert "model-index" in (tmp_path / "out" / "README.md").read_text()
