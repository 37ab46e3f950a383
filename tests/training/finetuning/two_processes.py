"""Run by `test_trainer.py` under a launcher: Trainer for each task, then the one-call fine-tuning."""

import sys
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from transformers import Trainer

from symtime_hf import SymTimePipeline
from tests.problems import TASKS, arguments, problem

checkpoint, folder = sys.argv[1], Path(sys.argv[2])
for task in TASKS:
    torch.manual_seed(0)
    model, train, _ = problem(task, checkpoint)
    settings = {"optim": "sgd", "learning_rate": 0.05, "max_grad_norm": 0, "activation_checkpointing": True}
    trainer = Trainer(model, arguments(folder / task, **settings), None, [train[i] for i in range(8)])
    assert trainer.args.world_size == 2
    trainer.train()
    trainer.save_model()

tuned = SymTimePipeline.from_pretrained(checkpoint).finetune(np.sin(np.arange(200)), 4, steps=3, batch_size=4)
(place := folder / f"rank-{trainer.args.process_index}").mkdir()
save_file(tuned.model.state_dict(), place / "model.safetensors")
