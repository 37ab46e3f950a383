"""Patches a second on one core at base size, forward and backward. Writes results/pretraining_speed.csv.

The plain encoder is a float32 `nn.TransformerEncoder` of the same size on the same batch shapes, with no head.
For GPUs, which wait on each, it also counts a forward pass's operations and its copies to and from the host.
"""

import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from symtime_hf.models.devices import fast_dtype
from symtime_hf.training.pretraining.assembly import build
from symtime_hf.training.pretraining.batches import Batches, count_patches
from symtime_hf.training.pretraining.optimizers import make_optimizers
from symtime_hf.training.recipe import RECIPES

RESULTS = Path(__file__).parent / "results" / "pretraining_speed.csv"
COUNTS = RESULTS.with_name("pretraining_operations.csv")


def seconds(work: Callable[[int], object], repeats: int = 5) -> float:
    times = []
    for step in range(1 + repeats):
        started = time.process_time()
        work(step)
        times.append(time.process_time() - started)
    return median(times[1:])


class Counter(TorchDispatchMode):
    operations = transfers = 0

    def __torch_dispatch__(
        self, operator: Callable, types: tuple, args: tuple = (), kwargs: dict | None = None
    ) -> object:
        self.operations += not operator.is_view
        self.transfers += operator.__name__.startswith(("lift_fresh", "_local_scalar_dense", "nonzero"))
        return operator(*args, **(kwargs or {}))


def main() -> None:
    torch.set_num_threads(1)
    recipe = RECIPES["base"]
    model, tokenizer = build(recipe)
    batches, optimizers = Batches(recipe, model.train().config, tokenizer), make_optimizers(model, recipe)
    whole = batches[0]
    forecasts = {"forecast_batches": whole["forecast_batches"]}
    plain = nn.TransformerEncoder(nn.TransformerEncoderLayer(512, 8, 2048, 0.0, batch_first=True), 6)

    def ours(batch: dict) -> None:
        model.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=fast_dtype(model.device) == torch.bfloat16):
            loss = model(**batch).loss
        loss.backward()

    def theirs(_: int) -> None:
        plain.zero_grad()
        for part in forecasts["forecast_batches"]:
            plain(torch.randn(*part["offsets"].shape[:2], 512)).square().mean().backward()

    timings = [
        ("plain float32 encoder", forecasts, seconds(theirs, 2)),
        ("SymTime: features + encoder + forecast loss", forecasts, seconds(lambda _: ours(forecasts))),
        ("SymTime: all losses + symbol and momentum encoders", whole, seconds(lambda _: ours(whole))),
        ("optimizer step (shared among processes)", whole, seconds(lambda _: [x.step() for x in optimizers], 2)),
        ("generating the batch", whole, seconds(batches.__getitem__, 20)),
    ]
    lines = [f"{name},{spent:.3f},{count_patches(batch, 16) / spent:.0f}" for name, batch, spent in timings]
    RESULTS.write_text("\n".join(["work,seconds,patches_per_second", *lines]) + "\n")
    with Counter() as counted, torch.autocast("cpu", torch.bfloat16):
        model(**whole)
    COUNTS.write_text(f"operations,transfers\n{counted.operations},{counted.transfers}\n")
    print(RESULTS.read_text(), COUNTS.read_text(), sep="\n")


if __name__ == "__main__":
    main()
