"""Run by two processes: saves the gradient of their two batches, and each one's weights after a whole step."""

import sys

import torch

from symtime_hf.training.pretrain import make_accelerator, train_step
from symtime_hf.training.pretraining.assembly import build
from symtime_hf.training.pretraining.batches import Batches
from symtime_hf.training.pretraining.optimizers import make_optimizers
from symtime_hf.training.recipe import RECIPES

accelerator = make_accelerator(RECIPES["tiny"])
model, tokenizer = build(RECIPES["tiny"].updated(crops=0))
network = accelerator.prepare(model.train())
batches = Batches(RECIPES["tiny"], model.config, tokenizer, accelerator.process_index, accelerator.num_processes)
accelerator.backward(network(**batches[0]).loss)
gradients = {name: p.grad.clone() for name, p in model.named_parameters() if p.grad is not None}
model.zero_grad()
train_step(accelerator, network, make_optimizers(model, RECIPES["tiny"]), batches[1], 1e-3, mixed_precision=False)
torch.save((gradients, model.state_dict()), f"{sys.argv[1]}/{accelerator.process_index}.pt")
accelerator.end_training()
