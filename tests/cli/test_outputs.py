"""Commands that fill a folder lose neither their own work nor the user's files."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.torch import save_file

from symtime_hf import SymTimePipeline
from symtime_hf.cli import main
from symtime_hf.storage import claim
from tests.disks import files_in, full_disk
from tests.problems import wave

PRETRAIN = ["pretrain", "--recipe", "tiny", "--steps", "1", "--output"]


@pytest.fixture
def finetune(tiny, tmp_path):
    np.savetxt(tmp_path / "y.csv", wave(200), header="y", comments="")
    return ["finetune", "forecast", str(tmp_path / "y.csv"), "--horizon", "4", "--steps", "1", "--model", tiny, "-o"]


def test_repeating_a_finished_pretraining_keeps_the_users_files(tmp_path):
    assert main([*PRETRAIN, str(tmp_path)]) == 0
    (tmp_path / "model" / "notes.txt").write_text("mine")
    before = files_in(tmp_path / "model")
    assert main([*PRETRAIN, str(tmp_path)]) == 0
    assert files_in(tmp_path / "model") == before


def test_a_run_of_another_format_is_named_and_left_alone(tmp_path, capsys):
    save_file({}, tmp_path / "state.safetensors", {"run": '{"format_version": 1}'})
    before = files_in(tmp_path)
    assert main([*PRETRAIN, str(tmp_path)]) == 2
    assert "finish it with the release that began it, or give its model to --init" in capsys.readouterr().err
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("command", ["pretrain", "finetune"])
def test_a_folder_that_a_run_is_using_is_refused(finetune, tmp_path, capsys, command):
    arguments, output = PRETRAIN if command == "pretrain" else finetune, tmp_path / "out"
    with claim(output), ThreadPoolExecutor(1) as elsewhere:
        assert elsewhere.submit(main, [*arguments, str(output)]).result() == 2
    assert "another run is writing" in capsys.readouterr().err


@pytest.mark.parametrize("cause", ["read-only", "would be overwritten", "make room"])
def test_finetune_checks_its_output_before_training(finetune, tmp_path, capsys, monkeypatch, cause):
    monkeypatch.delattr(SymTimePipeline, "finetune")
    (output := tmp_path / "out").mkdir(0o555 if cause == "read-only" else 0o755)
    if cause == "would be overwritten":
        (output / "notes.txt").touch()
    if cause == "make room":
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    assert main([*finetune, str(output)]) == 2
    assert cause in capsys.readouterr().err


def test_finetune_can_be_repeated_after_a_full_disk(finetune, tmp_path, capsys):
    output = tmp_path / "out"
    with full_disk(50_000):
        assert main([*finetune, str(output)]) == 2
    assert f"error: cannot write {output} (" in capsys.readouterr().err
    assert not output.exists()
    assert main([*finetune, str(output)]) == 0
    assert set(files_in(output)) == {"README.md", "config.json", "model.safetensors"}


def test_publish_refuses_two_models_of_one_name(capsys):
    assert main(["publish", "me", "--model", "runs/a/model", "runs/b/model"]) == 2
    assert "would both become me/model" in capsys.readouterr().err
