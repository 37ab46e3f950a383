"""What a pre-training run leaves on disk: a state to resume from, and weights to use."""

import copy
import json
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from transformers import PreTrainedTokenizerBase
from transformers.utils import cached_file

from symtime_hf.hub.conversion import fingerprint
from symtime_hf.hub.saving import RECORD, WEIGHT_FILES
from symtime_hf.models import SymTimeForPreTraining
from symtime_hf.models.configuration import locate, public_name
from symtime_hf.storage import atomic, atomic_files
from symtime_hf.training.recipe import Recipe

STATE = "state.safetensors"
STATE_FORMAT = 3  # of that file; a checkpoint has a version of its own
_HEAD_OF_LOSS = {"forecast": "forecast", "gaps": "reconstruction", "covariates": "covariates"}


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
    run = {"format_version": STATE_FORMAT, "recipe": asdict(recipe), "progress": asdict(progress)}
    with atomic(folder / STATE) as scratch:
        save_file(tensors, scratch, {"run": json.dumps(run)})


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
    if run["format_version"] != STATE_FORMAT:
        raise ValueError(
            f"{folder} holds a run of format {run['format_version']}, and this release trains in another way (format "
            f"{STATE_FORMAT}); finish it with the release that began it, or give its model to `init` for a new run."
        )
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
    """The record of the runs that made the weights `init` (bundled, in a folder or on the Hub), if they carry one."""
    record = cached_file(locate(init), RECORD, _raise_exceptions_for_missing_entries=False) if init else None
    return json.loads(Path(record).read_text()) if record else []


def release(
    folder: Path,
    model: SymTimeForPreTraining,
    tokenizer: PreTrainedTokenizerBase,
    recipe: Recipe,
    progress: Progress,
    init: str | None = None,
) -> None:
    """Write the checkpoint that a run leaves, with the record of its earlier runs and of itself."""
    trained = {head for loss, head in _HEAD_OF_LOSS.items() if recipe.uses(loss)}
    model.config.trained_heads = sorted(trained | set(model.config.trained_heads or ()))
    shared = {name: public_name(value) for name in ("data", "symbol_model") if (value := getattr(recipe, name))}
    runs = [*earlier_runs(init), {"recipe": asdict(recipe) | shared, **asdict(progress)}]
    if recipe.symbol_model != "numbers" and (symbol_runs := earlier_runs(recipe.symbol_model)):
        runs[-1]["symbol_runs"] = symbol_runs
    write_checkpoint(folder, model, tokenizer, runs)


def write_checkpoint(
    folder: Path, model: SymTimeForPreTraining, tokenizer: PreTrainedTokenizerBase, runs: list[dict]
) -> None:
    """An ordinary checkpoint: half precision on disk, float32 when loaded, without the momentum copies."""
    config = copy.deepcopy(model.config)
    config.pretraining_id = fingerprint(copy.deepcopy(model.model).half())
    weights = {name: value.half() for name, value in model.state_dict().items() if not name.startswith("momentum.")}
    with atomic_files(folder, WEIGHT_FILES) as scratch:
        model.save_pretrained(scratch, state_dict=weights, max_shard_size="15MB")
        config.architectures, config.dtype = model.config.architectures, torch.float32
        config.save_pretrained(scratch)
        tokenizer.save_pretrained(scratch)
        (scratch / RECORD).write_text(json.dumps(runs, indent=2) + "\n")
