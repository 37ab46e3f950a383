"""Pre-training the detection head."""

import json

import torch

from symtime_hf import SymTimeModel
from symtime_hf.cli import main
from symtime_hf.training.pretraining import detection


def test_a_new_model_starts_with_the_bundled_head_and_can_train_its_own(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(detection, "VALUES_A_BATCH", 100)
    first, second = tmp_path / "run" / "model", tmp_path / "own"
    assert main(["pretrain", "--recipe", "tiny", "--steps", "1", "--output", str(first.parent)]) == 0
    command = ["pretrain-detection", "--init", str(first), "--output", str(second), "--batches", "8", "--steps", "12"]
    assert main(command) == 0
    bundled, started, trained = map(SymTimeModel.from_pretrained, ("symtime-small", first, second))
    assert torch.equal(started.detection_head.hindsight.mix.weight, bundled.detection_head.hindsight.mix.weight)
    for name, weight in trained.state_dict().items():
        assert torch.equal(weight, started.state_dict()[name]) != (
            "detection_head." in name and "correction" not in name
        ), name

    batch = detection.make_batch(trained, 0, 0)
    fresh = SymTimeModel(trained.config).detection_head.hindsight
    assert detection.fault_loss(trained.detection_head.hindsight, batch) < detection.fault_loss(fresh, batch)
    assert json.loads((second / "pretraining.json").read_text())[-1]["detection_head"]["steps"] == 12
    assert main(command) == 2 and "is not empty" in capsys.readouterr().err
