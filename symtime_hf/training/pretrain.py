"""The pre-training loop: one process or many, CPU or GPU."""

import os
import time
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.utils import send_to_device
from torch.utils.data import DataLoader
from tqdm import tqdm

from symtime_hf.models.devices import fast_dtype
from symtime_hf.models.pretraining.model import LOSS_NAMES
from symtime_hf.storage import claim
from symtime_hf.training.pretraining.assembly import build
from symtime_hf.training.pretraining.batches import Batches, count_patches
from symtime_hf.training.pretraining.optimizers import learning_rate, make_optimizers
from symtime_hf.training.pretraining.state import Progress, earlier_runs, load_state, release, save_state
from symtime_hf.training.recipe import Recipe


@dataclass(frozen=True)
class Budget:
    """When a run ends: at the first of these that it reaches, counting everything before a resume."""

    minutes: float | None = None
    patches: float | None = None
    steps: int | None = None

    def __post_init__(self) -> None:
        limits = [limit for limit in asdict(self).values() if limit is not None]
        if not limits or min(limits) <= 0:
            raise ValueError("Give the run a budget above 0: minutes, patches or steps.")

    def spent(self, progress: Progress) -> float:
        used = [(progress.seconds / 60, self.minutes), (progress.patches, self.patches), (progress.steps, self.steps)]
        return max(amount / limit for amount, limit in used if limit)


def make_accelerator(recipe: Recipe, project_dir: Path | None = None) -> Accelerator:
    """Its precision is left unset: Accelerate keeps one for a whole process, and a `Trainer` may have chosen it."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    # Heads whose losses are off get no gradient, nor does BERT's pooler. The queue is alike everywhere already.
    idle = recipe.symbol_model is not None or not all(map(recipe.uses, LOSS_NAMES))
    ddp = DistributedDataParallelKwargs(
        find_unused_parameters=idle, broadcast_buffers=False, gradient_as_bucket_view=True
    )
    return Accelerator(
        cpu=device.type == "cpu",
        log_with="tensorboard" if project_dir else None,
        project_dir=project_dir,
        kwargs_handlers=[ddp],
    )


def pretrain(
    recipe: Recipe,
    output: str | os.PathLike[str],
    budget: Budget,
    init: str | None = None,
    save_minutes: float = 5,
    workers: int = 0,
) -> Progress:
    """Train until the budget is spent, and leave the weights in `output/model`.

    If `output` holds a run, it is resumed, unless it is still running. `init` names weights to start a new run from.
    `workers` are extra processes that make batches, which a GPU needs to stay busy.
    """
    output = Path(output)
    earlier = [run["recipe"] for run in earlier_runs(init)]
    # Weights that carry on must not meet the pairs of their earlier runs again.
    while recipe.seed in [settings["seed"] for settings in earlier]:
        recipe = recipe.updated(seed=recipe.seed + 1)
    if earlier and recipe.freeze_symbols is None and recipe.symbol_model is None:
        recipe = recipe.updated(freeze_symbols=earlier[-1].get("freeze_symbols"))
    accelerator = make_accelerator(recipe, output)
    with claim(output) if accelerator.is_main_process else nullcontext():
        return _train(accelerator, recipe, output, budget, init, save_minutes, workers)


def _train(
    accelerator: Accelerator,
    recipe: Recipe,
    output: Path,
    budget: Budget,
    init: str | None,
    save_minutes: float,
    workers: int,
) -> Progress:
    model, tokenizer = build(recipe, init)
    model.to(accelerator.device).train()
    optimizers = make_optimizers(model, recipe)
    progress = load_state(output, model, optimizers, recipe)
    batches = Batches(recipe, model.config, tokenizer, accelerator.process_index, accelerator.num_processes)
    network = accelerator.prepare(model)
    accelerator.init_trackers("logs")

    steps, on_gpu = count(progress.steps), accelerator.device.type == "cuda"
    loader = DataLoader(batches, batch_size=None, sampler=steps, num_workers=workers, pin_memory=on_gpu)
    bar = tqdm(total=100, bar_format="{l_bar}{bar}| {elapsed}{postfix}", disable=not accelerator.is_main_process)
    saved_at, clock = progress.seconds, time.perf_counter()
    for batch in loader:
        if (spent := budget.spent(progress)) >= 1:
            break
        rate = learning_rate(recipe, progress.steps, spent)
        torch.manual_seed(hash((recipe.seed, progress.steps, accelerator.process_index)))  # for dropout
        sent = send_to_device(batch, accelerator.device, non_blocking=True)
        figures = train_step(accelerator, network, optimizers, sent, rate)

        # All processes take the same figures, so that they agree on the rate, on saving and on stopping.
        now = time.perf_counter()
        figures |= {"patches": count_patches(batch, model.config.patch_length), "seconds": now - clock}
        joined = accelerator.reduce(torch.tensor(list(figures.values()), device=accelerator.device), "mean")
        figures, clock = dict(zip(figures, joined.tolist(), strict=True)), now
        progress.steps += 1
        progress.patches += round(figures.pop("patches") * accelerator.num_processes)
        progress.seconds += figures.pop("seconds")
        accelerator.log({**figures, "learning_rate": rate, "patches": progress.patches}, progress.steps)
        bar.n = min(100, round(100 * budget.spent(progress), 1))
        bar.set_postfix_str(f"loss {figures['loss']:.4f}, {progress.patches / 1e6:.2f}M patches")
        if progress.seconds - saved_at >= 60 * save_minutes and accelerator.is_main_process:
            save_state(output, model, optimizers, recipe, progress)
            saved_at = progress.seconds

    bar.close()
    if accelerator.is_main_process:
        save_state(output, model, optimizers, recipe, progress)
        release(output / "model", model, tokenizer, recipe, progress, init)
    accelerator.wait_for_everyone()
    accelerator.end_training()
    return progress


def train_step(
    accelerator: Accelerator,
    network: torch.nn.Module,
    optimizers: list[torch.optim.Optimizer],
    batch: dict[str, Any],
    rate: float,
    mixed_precision: bool = True,
) -> dict[str, float]:
    """One update. Returns the losses and the gradient's norm."""
    device = accelerator.device
    with torch.autocast(device.type, torch.bfloat16, mixed_precision and fast_dtype(device) == torch.bfloat16):
        result = network(**batch)
    accelerator.backward(result.loss)
    norm = torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            group["lr"] = rate
        if norm.isfinite():  # one overflow must not end hours of training
            optimizer.step()
        optimizer.zero_grad()
    return {name: value.item() for name, value in {"loss": result.loss, **result.losses, "gradient": norm}.items()}
