"""Running `Trainer` against the clock."""

import time
from collections.abc import Callable
from typing import Any

import torch
from torch import distributed
from torch.nn import ParameterList
from torch.optim.swa_utils import AveragedModel
from tqdm import tqdm
from transformers import TrainerCallback, TrainerControl, TrainerState

# Shares of the budget after which the model is validated: often at first, as little data is soon learned.
CHECKS = (0.04, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 1.0)
PATIENCE = 4
WARM_UP = 0.04
AVERAGED = 0.25  # the weights that are validated are a moving average over about this share of the steps so far


class Budget(TrainerCallback):
    """Sets the learning rate by how much of the time or of the steps is spent, and keeps the best weights.

    The starting weights compete too: `Trainer` must evaluate on start.

    Attributes:
        before, best: the validation metrics of the starting weights and of the best ones.
        best_step: 0 if nothing beat the start.
    """

    def __init__(self, deadline: float, rank: Callable[[dict[str, float]], Any], progress: bool | None) -> None:
        """`deadline` is on `time.monotonic`. `rank` makes a key of validation metrics, and the lowest key wins."""
        self.deadline, self.rank = deadline, rank
        hidden = None if progress is None else not progress  # None: shown on a terminal
        self.bar = tqdm(total=100, bar_format="{l_bar}{bar}| {elapsed}{postfix}", leave=False, disable=hidden)
        self.spent, self.checked, self.misses, self.best_step = 0.0, 0.0, 0, 0
        self.before: dict[str, float] = {}
        self.best: dict[str, float] = {}
        self.weights: dict[str, torch.Tensor] = {}

    def rate(self, _: int) -> float:
        """The share of the peak learning rate."""
        return max(min(0.1 + self.spent / WARM_UP, 1 - self.spent), 0.0)

    def on_train_begin(self, *_: Any, **given: Any) -> None:
        self.trained = ParameterList(weight for weight in given["model"].parameters() if weight.requires_grad)
        self.average = AveragedModel(
            self.trained, avg_fn=lambda old, new, count: old.lerp(new, 1 / (1 + AVERAGED * count))
        )
        self.average.update_parameters(self.trained)  # the starting weights are the first in it
        self.started = time.monotonic()

    def on_step_end(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        elapsed = (time.monotonic() - self.started) / max(self.deadline - self.started, 1e-9)
        spent = torch.tensor(min(1.0, max(elapsed, state.global_step / state.max_steps)), device=args.device)
        if distributed.is_initialized():
            distributed.broadcast(spent, 0)  # all processes go by one clock
        self.spent = spent.item()
        control.should_evaluate = any(self.checked < check <= self.spent for check in CHECKS)
        control.should_training_stop |= self.spent >= 1
        self.average.update_parameters(self.trained)
        if control.should_evaluate:
            self._swap()
        self.bar.update(int(100 * self.spent) - self.bar.n)

    def on_evaluate(self, args: Any, state: TrainerState, control: TrainerControl, **given: Any) -> None:
        metrics, self.checked = given["metrics"], self.spent
        if not self.before:
            now = time.monotonic()
            self.before, self.deadline, self.started = metrics, self.deadline - (now - self.started), now
        if not self.best or self.rank(metrics) < self.rank(self.best):
            self.best, self.best_step, self.misses = metrics, state.global_step, 0
            self.weights = {name: value.to("cpu", copy=True) for name, value in given["model"].state_dict().items()}
        else:
            self.misses += 1
            control.should_training_stop |= self.misses >= PATIENCE
        self._swap()
        self.bar.set_postfix_str(f"validation loss {self.before['eval_loss']:.4g} -> {self.best['eval_loss']:.4g}")

    def _swap(self) -> None:
        """The average takes the place of the weights in training, or gives it back."""
        for weight, average in zip(self.trained, self.average.parameters(), strict=True):
            weight.data, average.data = average.data, weight.data

    def on_train_end(self, *_: Any, **given: Any) -> None:
        self.bar.close()
        given["model"].load_state_dict(self.weights)
