"""What the five benchmarks share: their options, and the choice between fine-tuning and none."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from symtime_hf.evaluation.benchmarks import paper
from symtime_hf.hub.conversion import convert
from symtime_hf.training.finetuning.finetune import MODEL_SETTINGS, TASKS, Plan, tune

Row = dict[str, Any]
PLAN_SETTINGS = ("steps", "minutes", "learning_rate", "batch_size", "validation_examples")
SETTINGS = (*PLAN_SETTINGS, *MODEL_SETTINGS, "training_origins", "mix_channels", "cycle_length")


def _plan(settings: dict[str, Any], **more: Any) -> Plan:
    return Plan(**{name: settings[name] for name in PLAN_SETTINGS if name in settings}, **more)


@dataclass(frozen=True)
class Options:
    """
    Args:
        zero_shot: score the model as it is.
        contexts, horizons: of long-term forecasts.
        mask_ratios: of imputation.
        settings: changes to a benchmark's own way of fine-tuning, by the names in `SETTINGS`.
    """

    zero_shot: bool = False
    contexts: Sequence[int] = (96,)
    horizons: Sequence[int] = paper.HORIZONS
    mask_ratios: Sequence[float] = paper.MASK_RATIOS
    seed: int = 0
    settings: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if unknown := self.settings.keys() - set(SETTINGS):
            raise ValueError(f"unknown setting {min(unknown)!r}; choose from {', '.join(SETTINGS)}")
        if self.zero_shot and self.settings:
            raise ValueError(f"{min(self.settings)} is a setting of fine-tuning, which `zero_shot` leaves out")
        _plan(self.settings)  # refuses a bad value before any data is read
        if not all(0 < ratio < 1 for ratio in self.mask_ratios):
            raise ValueError(f"`mask_ratios` must lie between 0 and 1, not {list(self.mask_ratios)}")
        for name in ("contexts", "horizons"):
            if not all(1 <= steps <= 2048 for steps in getattr(self, name)):
                raise ValueError(f"`{name}` must be from 1 to 2,048, not {list(getattr(self, name))}")


@dataclass
class Run:
    """One model on one data set: it is tuned once, or not at all, and then gives each of `cases` a row."""

    model: Any
    dataset: str
    cases: list[Row]
    seed: int
    settings: dict[str, Any] | None  # None for zero-shot
    kept_step: int | None = None

    @property
    def plan(self) -> Plan:
        return _plan(self.settings or {}, seed=self.seed, dataset=self.dataset)

    def tuned(self, task: str, parts: Callable[[], Sequence[Any]], **fixed: Any) -> Any:
        """The model for `task` with the `fixed` settings; unless zero-shot, tuned and validated on `parts()`."""
        if self.settings is None:
            return convert(self.model, TASKS[task], self.model.dtype, **fixed).eval()
        chosen = {name: value for name, value in self.settings.items() if name not in PLAN_SETTINGS}
        if clash := chosen.keys() & fixed.keys():
            raise ValueError(f"this benchmark decides {min(clash)} itself; leave that setting out")
        train, held_out = parts()
        model = tune(self.model, task, train, held_out, self.plan, chosen | fixed)
        self.kept_step = model.config.finetuning["settings"]["steps"]
        return convert(model, dtype=self.model.dtype).eval()

    def tensor(self, values: Any) -> torch.Tensor:
        return torch.as_tensor(values, device=self.model.device)


@dataclass(frozen=True)
class Benchmark:
    """
    Args:
        read: the data of a set, from the data folder.
        score: the figures of each of a run's cases.
        tuning: the default settings of fine-tuning for a case.
        runs: the cases of each run on a set.
    """

    datasets: Collection[str]
    read: Callable[[Path, str], Any]
    score: Callable[[Run, Any], Iterable[Row]]
    tuning: Callable[[Row], dict[str, Any]]
    runs: Callable[[Options], list[list[Row]]] = lambda _: [[{}]]


def beside(ours: Row, theirs: Sequence[float] | None) -> Row:
    """Our figures, then the paper's for the first of them, where it has any."""
    return ours | {f"paper_{name}": theirs and theirs[i] for i, name in enumerate(ours)}
