"""How often the 80% interval of a total holds it, beside two shortcuts: summed quantiles, and independent steps.

    python benchmarks/sums.py DATA

Each total is of the first 28 steps, or of the whole horizon where that is shorter. DATA is as for zero_shot.py. The
method was chosen on the development cases and on other draws of the synthetic ones; nothing was on the untouched.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import cases
import numpy as np
import pandas as pd

from symtime_hf import SymTimePipeline

RESULTS = Path(__file__).parent / "results" / "sums.csv"
STEPS, SERIES = 28, 500


def synthetic() -> Iterator[cases.Forecasts]:
    rng = np.random.default_rng(1)
    for length in (50, 300):
        size = SERIES, length + STEPS
        kinds = {
            "noise": rng.normal(size=size),
            "walks": rng.normal(size=size).cumsum(1),
            "sparse": rng.poisson(0.3, size),
        }
        for name, values in kinds.items():
            yield cases.Forecasts(f"{name}-{length}", 1, list(values[:, :length] * 1.0), values[:, length:])


def measure(pipe: SymTimePipeline, task: cases.Forecasts) -> dict[str, float]:
    every = -(-len(task.histories) // SERIES)
    histories, futures = task.histories[::every], task.futures[::every, :STEPS]
    steps, totals = (pipe.forecast(histories, futures.shape[1], cumulative=flag) for flag in (False, True))
    reach = np.linalg.norm(steps.quantiles[..., 2] - steps.quantiles[..., 0], axis=1) / 2
    intervals = {
        "cumulative": totals.quantiles[:, -1, ::2].T,
        "summed_quantiles": steps.quantiles.sum(1)[:, ::2].T,
        "independent_steps": (steps.mean.sum(1) - reach, steps.mean.sum(1) + reach),
    }
    actual = futures.sum(1)
    held = {name: np.mean((low <= actual) & (actual <= high)) for name, (low, high) in intervals.items()}
    return held | {"each_step": np.mean((steps.quantiles[..., 0] <= futures) & (futures <= steps.quantiles[..., 2]))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="symtime-base")
    args = parser.parse_args()
    pipe = SymTimePipeline.from_pretrained(args.model)
    parts = {
        "synthetic": synthetic(),
        "development": cases.development_forecasts(args.data),
        "untouched": cases.untouched_forecasts(args.data),
    }
    rows = [
        {"model": args.model, "part": part, "data": task.name, **measure(pipe, task)}
        for part, tasks in parts.items()
        for task in tasks
    ]
    results = pd.DataFrame(rows).round(3)
    results.to_csv(RESULTS, index=False)
    print(results.to_string(index=False), results.groupby("part").mean(numeric_only=True).round(3), sep="\n\n")


if __name__ == "__main__":
    main()
