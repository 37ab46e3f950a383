"""Fine-tuning in one call: data to windows, `Trainer` within a time budget, and the best weights back."""

import math
import sys
import tempfile
import time
from dataclasses import dataclass, fields
from typing import Any, cast

import numpy as np
import torch
from torch.utils.data import ConcatDataset, Subset
from transformers import EvalPrediction, PrinterCallback, Trainer, set_seed

from symtime_hf import models
from symtime_hf.checks import whole_number
from symtime_hf.data.collators import WindowCollator
from symtime_hf.data.panel import TableOptions
from symtime_hf.data.windows import AnomalyWindows, ForecastWindows, ImputationWindows, LabelledSeries
from symtime_hf.evaluation import metrics
from symtime_hf.hub.conversion import convert, quietly
from symtime_hf.inference.distributed import is_main_process
from symtime_hf.inference.outlook import Inputs
from symtime_hf.models.configuration import SymTimeConfig
from symtime_hf.models.devices import fast_dtype
from symtime_hf.models.features.strides import LONGEST_HISTORY
from symtime_hf.models.tasks.base import HEAD_SETTINGS
from symtime_hf.training.finetuning.arguments import OneDeviceArguments
from symtime_hf.training.finetuning.budget import Budget

TASKS = {
    "forecast": models.SymTimeForForecasting,
    "classify": models.SymTimeForClassification,
    "impute": models.SymTimeForImputation,
    "detect": models.SymTimeForAnomalyDetection,
}
MODEL_SETTINGS = (
    *("head", "loss", "context_length", "history_length", "num_hidden_layers"),
    *("patch_stride", "pre_interpolation", "split_trend", "symmetric", "freeze_encoder"),
)
FORECAST_INPUTS = ("covariates", "past_covariates", "holidays")
WINDOW = 512  # steps of an example for imputation and anomalies
TRAINING_ORIGINS, TRAINING_TARGETS = 32, 4096  # the most forecasts, and forecast steps, that one example teaches
PASSES, FEWEST_STEPS = 30, 100  # without `steps`, a run ends after this many passes over the data
DETECTION_RATE_FACTOR = 50  # that head is small, and its weights are large
VALIDATION_EXAMPLES = 60  # for each minute of the budget


@dataclass(frozen=True)
class Plan:
    """How to fine-tune.

    Args:
        minutes: the time budget, validation included.
        steps: a budget of optimizer steps; a run that ends on it, well within `minutes`, is repeatable.
        validation: the share held out, or a number of steps: the end of each series, or some series of each class.
        validation_examples: the most that each validation scores; by default 60 for each minute of the budget.
        learning_rate: the peak; by default one that suits the head.
        batch_size: examples in a step. Except for classes and labelled anomalies, an example is one channel.
        dataset: what the model card calls the data.
    """

    minutes: float = 5.0
    steps: int | None = None
    validation: float = 0.15
    learning_rate: float | None = None
    batch_size: int = 16
    seed: int = 0
    dataset: str | None = None
    validation_examples: int | None = None

    def __post_init__(self) -> None:
        for name in ("batch_size", "steps", "validation_examples"):
            if (count := getattr(self, name)) is not None:
                whole_number(name, count)
        for name in ("minutes", "learning_rate"):
            if (value := getattr(self, name)) is not None and not 0 < value < math.inf:
                raise ValueError(f"`{name}` must be a number above 0, not {value}")


def finetune(
    model: Any,
    data: Any,
    task: str = "forecast",
    *,
    horizon: int | None = None,
    labels: Any = None,
    label_column: Any = None,
    progress: bool | None = None,
    **options: Any,
) -> Any:
    """A float32 copy of `model`, tuned for a task. Its `config.finetuning` has the validation results.

    `options` are the fields of `Plan`, the configuration's `MODEL_SETTINGS`, `TableOptions`, and the `FORECAST_INPUTS`
    as `backtest` takes them.
    """
    started = time.monotonic()
    if task not in TASKS:
        raise ValueError(f"there is no task {task!r}; choose from {', '.join(TASKS)}")
    groups = [
        [field.name for field in fields(Plan)],
        MODEL_SETTINGS,
        list(TableOptions.__annotations__),
        FORECAST_INPUTS,
    ]
    if unknown := options.keys() - (names := [name for group in groups for name in group]):
        raise TypeError(f"unknown option {min(unknown)!r}; fine-tuning takes {', '.join(names)}")
    planned, settings, table, inputs = (
        {k: options[k] for k in group if options.get(k) is not None} for group in groups
    )
    plan = Plan(**planned)
    if task != "forecast" and (given := [*inputs, *["horizon"] * (horizon is not None)]):
        raise ValueError(f"`{given[0]}` is for forecasting, not for {task!r}; leave it out")
    if (labels is not None or label_column is not None) and task not in ("classify", "detect"):
        raise ValueError(f"labels are for the tasks 'classify' and 'detect', not for {task!r}; set `task`")

    if not isinstance(model, TASKS[task]):
        settings = HEAD_SETTINGS | settings
    labelled = {"labels": labels, "label_column": label_column} if task in ("classify", "detect") else {}
    examples, more = _examples(task, data, model.config, settings, horizon, labelled | table | inputs)
    train, held_out = examples.split(plan.validation, **({"seed": plan.seed} if task == "classify" else {}))
    return tune(model, task, train, _as_served(held_out, task), plan, settings | more, progress, started)


def tune(
    model: Any,
    task: str,
    train: Any,
    held_out: Any,
    plan: Plan,
    settings: dict[str, Any],
    progress: bool | None = None,
    started: float | None = None,
) -> Any:
    """`finetune` on examples that are cut already, with these `settings` of the configuration."""
    started = started or time.monotonic()
    set_seed(plan.seed)
    tuned = convert(model, TASKS[task], **settings)
    collate = WindowCollator(aligned=task in ("impute", "detect"))
    fitted = task == "classify" and not _knows_classes(model, tuned)
    if fitted:
        tuned.fit(train)
    most = plan.validation_examples or max(4 * plan.batch_size, int(VALIDATION_EXAMPLES * plan.minutes))
    # Where it holds more channels than a training example does, a validation example counts for as many.
    width = max(1, held_out[0]["past_values"].shape[1] // train[0]["past_values"].shape[1])
    scored = _spread(held_out, max(min(most, 4), most // width))

    was_trained = tuned.head_name in (tuned.config.trained_heads or ())
    heads = tuned.config.trained_heads
    rate = plan.learning_rate or _learning_rate(tuned, was_trained)
    budget = _train(tuned, train, scored, collate, plan, rate, started + 60 * plan.minutes, progress)
    tuned.record_training()
    if budget.best_step == 0:
        if not was_trained:
            raise ValueError("the new head learned nothing in this run; raise `minutes` or change `learning_rate`")
        tuned.config.trained_heads = heads
    if fitted:  # the held-out series have chosen the encoder's weights, and now teach the head too
        tuned.fit(ConcatDataset([train, held_out]))
    before, after = (
        {k: m[f"eval_{k}"] for k in ("loss", "mae", "accuracy") if f"eval_{k}" in m}
        for m in (budget.before, budget.best)
    )
    tuned.config.finetuning = {
        "base_model": tuned.base_name,
        "dataset": plan.dataset,
        "settings": {
            "steps": budget.best_step,
            "learning_rate": rate,
            "batch_size": plan.batch_size,
            "seed": plan.seed,
        },
        "before": before,
        "results": after,
    }
    if is_main_process():
        change = ", ".join(f"{name} {before[name]:.4g} -> {after[name]:.4g}" for name in before)
        outcome = (
            f"kept step {budget.best_step:,}" if budget.best_step else "tuning did not help: kept the starting weights"
        )
        print(f"validation before -> after: {change}; {outcome}", file=sys.stderr)
    return tuned.eval()


def _examples(
    task: str, data: Any, config: Any, settings: dict[str, Any], horizon: int | None, options: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """The dataset, and the settings that fit a model to it."""
    if task == "classify":
        cases = LabelledSeries(data, **options)
        return cases, cases.settings
    paper = settings.get("head", config.head) == "decomposition"
    context = SymTimeConfig.from_dict(config.to_dict(), **settings).reach
    if task == "forecast":
        horizon = config.prediction_length if horizon is None else horizon
        if horizon is None:
            raise ValueError("set `horizon`, the number of steps to forecast")
        whole_number("horizon", horizon)
        if named := {name: options.pop(name) for name in FORECAST_INPUTS if name in options}:
            inputs = Inputs.read(data, horizon, cast(TableOptions, options), **named)
            data, options = inputs.panel, {"covariates": inputs.covariates}
        by_channel = not (config.cycle_length and paper)
        windows = ForecastWindows(data, context, horizon, by_channel=by_channel, **options)
        origins = int(np.clip(TRAINING_TARGETS // horizon, 1, TRAINING_ORIGINS))
        return windows, {"prediction_length": int(horizon), "training_origins": origins}
    kind = ImputationWindows if task == "impute" else AnomalyWindows
    # A label speaks of all the channels, and does not say which of them is to blame.
    together = config.mix_channels or any(options.get(name) is not None for name in ("labels", "label_column"))
    pieces = kind(data, context if paper else min(context, WINDOW), by_channel=not together, **options)
    # A series that fits in one window would give one example; shorter windows give many.
    pieces.length = min(pieces.length, max(64, int(pieces.source.lengths.max()) // 2))
    return pieces, {"refine": True} if task == "detect" else {}


def _as_served(held_out: Any, task: str) -> Any:
    """Validation reads what the pipeline will: a forecast's long history, and a gap's other channels."""
    if task == "forecast":
        return held_out.with_length(max(held_out.length, LONGEST_HISTORY))
    return held_out.with_length(held_out.length, by_channel=False) if task == "impute" else held_out


def _knows_classes(model: Any, tuned: Any) -> bool:
    same = all(getattr(model.config, name) == getattr(tuned.config, name) for name in ("id2label", "channel_names"))
    return same and tuned.head_name in (tuned.config.trained_heads or ())


def _learning_rate(model: Any, was_trained: bool) -> float:
    """A head that already works needs only small steps."""
    return 2e-4 if was_trained and not model.config.freeze_encoder else 3e-4


def _train(
    model: Any,
    train: Any,
    held_out: Any,
    collate: WindowCollator,
    plan: Plan,
    rate: float,
    deadline: float,
    progress: bool | None,
) -> Budget:
    def measure(result: EvalPrediction) -> dict[str, float]:
        predicted, labels = np.asarray(result.predictions), np.asarray(result.label_ids)
        if model.task == "classification":
            return {"accuracy": metrics.accuracy(labels, predicted.argmax(-1))}
        return {} if model.task == "anomaly detection" else {"mae": float(metrics.mae(labels, predicted))}

    budget = Budget(deadline, lambda scores: (-scores.get("eval_accuracy", 0), scores["eval_loss"]), progress)
    trained = {weight: "detection_head." in name for name, weight in model.named_parameters() if weight.requires_grad}
    groups = [
        {"params": [weight for weight in trained if trained[weight] == small], "lr": rate * factor}
        for small, factor in ((False, 1), (True, DETECTION_RATE_FACTOR))
    ]
    optimizer = torch.optim.AdamW(groups, rate, weight_decay=0.0, fused=True)
    with tempfile.TemporaryDirectory() as folder, quietly(), torch.cuda.device(_cuda_index(model.device)):
        arguments = OneDeviceArguments(
            folder,
            max_steps=plan.steps or max(FEWEST_STEPS, PASSES * len(train) // plan.batch_size),
            per_device_train_batch_size=plan.batch_size,
            per_device_eval_batch_size=plan.batch_size,
            eval_on_start=True,
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
            use_cpu=model.device.type == "cpu",
            bf16=fast_dtype(model.device) == torch.bfloat16,
            seed=plan.seed,
            ddp_find_unused_parameters=False,
            dataloader_pin_memory=False,
        )
        arguments.use(model.device)
        trainer = Trainer(
            model,
            arguments,
            collate,
            train,
            held_out,
            compute_metrics=measure,
            callbacks=[budget],
            optimizers=(optimizer, torch.optim.lr_scheduler.LambdaLR(optimizer, budget.rate)),
        )
        trainer.remove_callback(PrinterCallback)
        trainer.train()
        trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False)
    return budget


def _cuda_index(device: torch.device) -> int:
    """-1 selects no GPU."""
    return device.index if device.type == "cuda" else -1


def _spread(dataset: Any, most: int) -> Any:
    """At most that many examples, evenly spaced."""
    return Subset(dataset, np.linspace(0, len(dataset) - 1, min(most, len(dataset))).round().astype(int).tolist())
