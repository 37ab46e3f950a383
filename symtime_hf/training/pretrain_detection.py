"""Pre-training the detection head of a checkpoint whose encoder is trained."""

import os
from pathlib import Path

import torch
from transformers import AutoTokenizer

from symtime_hf.checks import whole_number
from symtime_hf.hub.loading import load_model
from symtime_hf.models import SymTimeForPreTraining, SymTimeModel, locate
from symtime_hf.models.layers.detection import DetectionHead
from symtime_hf.progress import progress_bar
from symtime_hf.storage import claim, contents
from symtime_hf.training.pretraining.detection import make_batch, train_weigher
from symtime_hf.training.pretraining.state import earlier_runs, write_checkpoint

FEWEST_BATCHES = 8  # so that some have a reference, and some a fault


def pretrain_detection(
    init: str, output: str | os.PathLike[str], batches: int = 450, steps: int = 1200, seed: int = 0
) -> None:
    """Write the checkpoint `init`, with a detection head that was trained afresh, to the folder `output`.

    The evidence of all the `batches` is computed once and kept in memory, at about 6 MB each.
    """
    whole_number("batches", batches, FEWEST_BATCHES)
    settings = {"batches": batches, "steps": whole_number("steps", steps), "seed": whole_number("seed", seed, 0)}
    if not (runs := earlier_runs(init)):
        raise ValueError(f"{init} is not a checkpoint that `symtime pretrain` wrote; give one as `init`")
    with claim(output := Path(output)):
        if contents(output):
            raise ValueError(f"{output} is not empty; choose a new folder")
        encoder, made = load_model(init), []
        assert isinstance(encoder, SymTimeModel)
        encoder.require_head("forecast")
        with progress_bar(batches, "batches") as bar:
            for index in range(batches):
                made.append(make_batch(encoder, seed, index))
                bar.update(1)
        torch.manual_seed(seed)
        head = DetectionHead().apply(encoder._init_weights).to(encoder.device)
        for weigher in (head.hindsight, head.streaming):
            train_weigher(weigher, made, steps, seed)

        model = SymTimeForPreTraining.from_pretrained(init, dtype=torch.float32)
        model.model.detection_head.load_state_dict(head.state_dict())
        runs[-1]["detection_head"] = settings
        write_checkpoint(output, model, AutoTokenizer.from_pretrained(locate(init)), runs)
