"""Test error before and after `pipe.finetune` with its defaults.

    python benchmarks/finetune.py ETTh1 path/to/ETTh1.csv

The test part is cut off before fine-tuning sees the data. Forecasts start every `STRIDE` steps of it, and errors
are in standard deviations of the steps before it.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

from symtime_hf import QUANTILE_LEVELS, SymTimePipeline
from symtime_hf.evaluation import metrics

# Name: columns, horizon, first test row, end of the test part. ETTh1's is its customary one; the other is a fifth.
SETS = {
    "ETTh1": (["HUFL", "HULL", "MUFL", "MULL", "LUFL", "LULL", "OT"], 96, 11_520, 14_400),
    "bike-sharing": (["users"], 24, 14_035, 17_544),
}
STRIDE = 11  # shares no factor with a day or a week
RESULTS = Path(__file__).parent / "results" / "finetune.csv"


def errors(pipe: SymTimePipeline, values: np.ndarray, first: int, horizon: int) -> dict[str, float]:
    origins = range(first, len(values) - horizon + 1, STRIDE)
    unit = values[:first].std(axis=0)
    out = pipe.forecast([values[:origin] for origin in origins], horizon, quantiles=QUANTILE_LEVELS)
    actual = np.stack([values[origin : origin + horizon] for origin in origins]) / unit
    quantiles = out.quantiles / unit[:, None]
    low, high = (quantiles[..., QUANTILE_LEVELS.index(level)] for level in (0.1, 0.9))
    return {
        "mse": metrics.mse(actual, out.median / unit),
        "mae": metrics.mae(actual, out.median / unit),
        "quantile_loss": metrics.quantile_loss(actual, quantiles, QUANTILE_LEVELS),
        "coverage_80": metrics.coverage(actual, low, high),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=SETS)
    parser.add_argument("file")
    parser.add_argument("--model", default="symtime-base")
    parser.add_argument("--minutes", type=float, default=5)
    args = parser.parse_args()

    columns, horizon, first, end = SETS[args.name]
    values = pd.read_csv(args.file)[columns].to_numpy(float)[:end]
    pipe = SymTimePipeline.from_pretrained(args.model)
    started = time.perf_counter()
    tuned = pipe.finetune(values[:first], horizon, minutes=args.minutes)
    run = {"seconds": round(time.perf_counter() - started), "step": tuned.model.config.finetuning["settings"]["steps"]}

    common = {"data": args.name, "model": args.model, "horizon": horizon}
    rows = [
        common | {"weights": "zero-shot", "seconds": 0, "step": 0} | errors(pipe, values, first, horizon),
        common | {"weights": "fine-tuned"} | run | errors(tuned, values, first, horizon),
    ]
    table = pd.DataFrame(rows).round(4)
    print(table.to_string(index=False))
    if RESULTS.exists():
        table = pd.concat([pd.read_csv(RESULTS), table]).drop_duplicates(["data", "model", "weights"], keep="last")
    table.to_csv(RESULTS, index=False)


if __name__ == "__main__":
    main()
