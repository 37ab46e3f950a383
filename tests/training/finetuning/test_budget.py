import time
from types import SimpleNamespace

import torch
from transformers import TrainerControl

from symtime_hf.training.finetuning.budget import Budget


def test_an_average_is_validated_and_kept_while_training_goes_on_from_its_own_weights():
    model, args = torch.nn.Linear(1, 1, bias=False), SimpleNamespace(device="cpu")
    budget, validated = Budget(time.monotonic() + 1e6, lambda scores: scores["eval_loss"], False), []
    budget.on_train_begin(model=model)
    for step in range(1, 201):
        model.weight.data.fill_(noisy := 5.0 + (-1) ** step)
        state, control = SimpleNamespace(global_step=step, max_steps=200), TrainerControl()
        budget.on_step_end(args, state, control)
        if control.should_evaluate:
            validated.append(model.weight.item())
            budget.on_evaluate(args, state, control, model=model, metrics={"eval_loss": abs(validated[-1] - 5)})
        assert model.weight.item() == noisy
    budget.on_train_end(model=model)
    assert model.weight.item() in validated and abs(model.weight.item() - 5) < 0.02
