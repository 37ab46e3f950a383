"""The paper's studies (sections 4.3 to 4.5) at a small size: pre-train each control group, then measure it.

    python benchmarks/studies.py DATA runs/studies [--groups full no-symbols] [--size small] [--steps 2000]

Rows go to results/studies.csv, and those that it has are not measured again. Means and spreads are printed.
"""

import argparse
from pathlib import Path

import numpy as np
import operators
import pandas as pd
from transformers import AutoTokenizer

from symtime_hf import SymTimeForPreTraining, __version__
from symtime_hf.evaluation.benchmarks import Options, sweep
from symtime_hf.evaluation.benchmarks.files import read_split
from symtime_hf.s2 import S2Generator, register_process, write_folder
from symtime_hf.training.pretrain import Budget, pretrain
from symtime_hf.training.pretraining.assembly import build
from symtime_hf.training.pretraining.state import Progress, release
from symtime_hf.training.recipe import RECIPES, Recipe

RESULTS = Path(__file__).parent / "results" / "studies.csv"
# The paper's losses and data, with the optimizer and symbol encoder that learn the most in a short run.
SHORT = {"symbol_model": "numbers", "optimizer": "muon-both", "learning_rate": 3e-3, "paper_share": 0}
PAPER = RECIPES["paper"].updated(**SHORT, schedule="plateau", whole_pairs=False, batch_pairs=32, warmup_steps=10)
OURS = RECIPES["base"].updated(**SHORT, batch_patches=1024, warmup_steps=10)
NO_SYMBOLS = dict.fromkeys(["masked_symbols", "series_to_symbol", "symbol_to_series", "distillation"], 0)

# Name: the recipe, and its multiple of the steps. Those of `OURS` have a forecast head and are scored zero-shot.
GROUPS = {
    "none": (PAPER, 0),
    "quarter": (PAPER, 0.25),
    "full": (PAPER, 1),
    "fourfold": (PAPER, 4),
    "frozen": (PAPER, 1),
    "no-masked-patches": (PAPER.updated(masked_patches=0), 1),
    "no-distillation": (PAPER.updated(distillation=0), 1),
    "no-symbols": (PAPER.updated(**NO_SYMBOLS), 1),
    "world-data": (PAPER.updated(data="world"), 1),
    "ours": (OURS, 1),
    "ours-paper-data": (OURS.updated(data="paper"), 1),
    "ours-no-symbols": (OURS.updated(**NO_SYMBOLS), 1),
    "no-masked-symbols": (PAPER.updated(masked_symbols=0), 1),
    "no-series-to-symbol": (PAPER.updated(series_to_symbol=0), 1),
    "no-symbol-to-series": (PAPER.updated(symbol_to_series=0), 1),
    "real-data": (PAPER.updated(**NO_SYMBOLS, data="real"), 1),
}
SETS = ["ETTh1", "ETTh2"]


def real_pairs(data: Path, folder: Path, recipe: Recipe, steps: int) -> str:
    """As many real series as the run would draw synthetic ones, from the training parts of two other sets."""
    tables = [read_split(data, name) for name in ("Weather", "Exchange")]
    channels = [channel for table in tables for channel in table.values[: table.validation].T]

    def draw(rng: np.random.Generator, length: int) -> np.ndarray:
        channel = channels[rng.integers(len(channels))]
        return channel[rng.integers(len(channel) - length) :][:length]

    register_process("real", draw)
    if not (folder / "README.md").exists():
        generator = S2Generator("paper", recipe.pair_length, recipe.seed, 2, formulas=["x_1"], processes=["real"])
        write_folder(generator, folder, steps * recipe.batch_pairs, progress=False)
    return str(folder)


def measure(group: str, recipe: Recipe, model: str, data: Path) -> dict[str, float]:
    if recipe.uses("forecast"):
        options = Options(zero_shot=True, contexts=[1024], horizons=[96])
        return {
            f"{row['dataset']} zero-shot mse": row["mse"]
            for row in sweep("long-term", data, SETS, options, model=model)
        }
    tuning = {"steps": 200, "learning_rate": 1e-3, "freeze_encoder": group == "frozen"}
    options = Options(horizons=[96], seed=recipe.seed, settings=tuning | {"loss": "mse"})
    figures = {f"{row['dataset']} mse": row["mse"] for row in sweep("long-term", data, SETS, options, model=model)}
    options = Options(seed=recipe.seed, settings=tuning | {"steps": 60})
    (row,) = sweep("classification", data, ["UWaveGestureLibrary"], options, model=model)
    pairs = operators.pairs_with_one_operator(recipe.pair_length, recipe.seed, in_order_of_x=False)
    states = operators.summaries(
        SymTimeForPreTraining.from_pretrained(model), AutoTokenizer.from_pretrained(model), pairs
    )
    probes = {f"{encoder} probe": operators.probe(values) for encoder, values in states.items()}
    return figures | {"UWave accuracy": row["accuracy"]} | probes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path, help="a folder for the pre-trained models")
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--size", default="tiny")
    parser.add_argument("--steps", type=int, default=400)
    args = parser.parse_args()
    columns = ["group", "size", "steps", "seed", "measure", "value", "version"]
    table = pd.read_csv(RESULTS) if RESULTS.exists() else pd.DataFrame(columns=columns)
    for group in args.groups:
        for seed in args.seeds:
            recipe, steps = GROUPS[group][0].updated(size=args.size, seed=seed), round(GROUPS[group][1] * args.steps)
            if (table[columns[:4]] == (key := [group, args.size, steps, seed])).all(axis=1).any():
                continue
            folder = args.runs / f"{'full' if group == 'frozen' else group}-{args.size}-{steps}-{seed}"
            folder.mkdir(parents=True, exist_ok=True)
            if recipe.data == "real":
                recipe = recipe.updated(data=real_pairs(args.data, folder / "pairs", recipe, steps))
            if not steps:
                release(folder / "model", *build(recipe), recipe, Progress())
            elif not (folder / "model").exists():
                pretrain(recipe, folder, Budget(steps=steps))
            for name, value in measure(group, recipe, str(folder / "model"), args.data).items():
                table.loc[len(table)] = [*key, name, round(value, 4), __version__]
            table.to_csv(RESULTS, index=False)
    print(table.groupby([*columns[:3], "measure"], sort=False)["value"].agg(["mean", "std"]).round(4).to_string())


if __name__ == "__main__":
    main()
