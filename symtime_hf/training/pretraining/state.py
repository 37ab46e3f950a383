"""What a pre-training run leaves on disk: a state to resume from, and weights to use."""

import copy
import json
import os
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from transformers import PreTrainedTokenizerBase

from symtime_hf.hub.conversion import fingerprint
from symtime_hf.models import SymTimeForPreTraining
from symtime_hf.models.configuration import FORMAT_VERSION, locate, public_name
from symtime_hf.training.recipe import Recipe

STATE, RECORD = "state.safetensors", "pretraining.json"
_HEAD_OF_LOSS = {"forecast": "forecast", "gaps": "reconstruction"}


@dataclass
class Progress:
    steps: int = 0
    patches: int = 0
    seconds: float = 0.0


def save_state(
    folder: Path, model: torch.nn.Module, optimizers: list[torch.optim.Optimizer], recipe: Recipe, progress: Progress
) -> None:
    """One file, replaced atomically: a kill at any moment leaves the last complete state."""
    tensors = {f"model/{name}": tensor for name, tensor in model.state_dict().items()}
    for i, optimizer in enumerate(optimizers):
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{i}/{index}/{name}": tensor for name, tensor in state.items()}
    run = {"format_version": FORMAT_VERSION, "recipe": asdict(recipe), "progress": asdict(progress)}
    partial = folder / f"{STATE}.partial"
    save_file(tensors, partial, {"run": json.dumps(run)})
    with partial.open("r+b") as file:
        os.fsync(file.fileno())
    partial.replace(folder / STATE)


def load_state(
    folder: Path, model: torch.nn.Module, optimizers: list[torch.optim.Optimizer], recipe: Recipe
) -> Progress:
    """Restore the run that `folder` holds, if it holds one."""
    if not (folder / STATE).exists():
        if (folder / "model").exists():
            raise ValueError(f"{folder} holds a model but no run to resume; choose another output folder.")
        return Progress()
    with safe_open(folder / STATE, "pt") as file:
        run = json.loads(file.metadata()["run"])
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    if changed := [name for name, value in run["recipe"].items() if getattr(recipe, name) != value]:
        raise ValueError(f"{folder} holds a run with another {changed[0]}; repeat its settings or choose a new folder.")
    weights: dict[str, torch.Tensor] = {}
    states: list[dict[int, dict[str, torch.Tensor]]] = [{} for _ in optimizers]
    for name, tensor in tensors.items():
        owner, *path = name.split("/")
        if owner == "model":
            weights[path[0]] = tensor
        else:
            states[int(owner)].setdefault(int(path[0]), {})[path[1]] = tensor
    model.load_state_dict(weights)
    for optimizer, state in zip(optimizers, states, strict=True):
        optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
    return Progress(**run["progress"])


def earlier_runs(init: str | None) -> list[dict]:
    """The record of the runs that made the weights `init`, if they carry one."""
    record = Path(locate(init), RECORD) if init else None
    return json.loads(record.read_text()) if record and record.is_file() else []


def release(
    folder: Path,
    model: SymTimeForPreTraining,
    tokenizer: PreTrainedTokenizerBase,
    recipe: Recipe,
    progress: Progress,
    init: str | None = None,
) -> None:
    """Write an ordinary checkpoint: half precision on disk, float32 when loaded, without the momentum copies."""
    config = copy.deepcopy(model.config)
    trained = {head for loss, head in _HEAD_OF_LOSS.items() if recipe.uses(loss)}
    config.pretraining_id = fingerprint(copy.deepcopy(model.model).half())
    config.trained_heads = sorted(trained | set(config.trained_heads or ()))
    shared = {name: public_name(value) for name in ("data", "symbol_model") if (value := getattr(recipe, name))}
    runs = [*earlier_runs(init), {"recipe": asdict(recipe) | shared, **asdict(progress)}]
    if symbol_runs := earlier_runs(recipe.symbol_model):
        runs[-1]["symbol_runs"] = symbol_runs
    weights = {name: value.half() for name, value in model.state_dict().items() if not name.startswith("momentum.")}

    partial = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    model.save_pretrained(partial, state_dict=weights, max_shard_size="15MB")
    config.architectures, config.dtype = model.config.architectures, torch.float32
    config.save_pretrained(partial)
    tokenizer.save_pretrained(partial)
    (partial / RECORD).write_text(json.dumps(runs, indent=2) + "\n")
    shutil.rmtree(folder, ignore_errors=True)
    partial.replace(folder)
