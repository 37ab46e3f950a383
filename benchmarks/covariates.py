"""How much known inputs lower the error of day-ahead forecasts, and what a column of noise costs.

    python benchmarks/covariates.py FOLDER

FOLDER holds vic_electricity.csv.xz and bike_sharing_hourly.csv.xz, in skforecast's layout. Origins are spread over
each series' last year. The regression's settings were chosen with --development, which drops that year.
The inputs' actual values stand in for their forecasts, so real gains from weather will be smaller.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from symtime_hf.data.files import read_table
from symtime_hf.inference.pipeline import SymTimePipeline

TASKS = {  # target, steps in a day, inputs
    "vic_electricity": ("Demand", 48, ["Temperature", "Holiday"]),
    "bike_sharing_hourly": ("users", 24, ["weather", "temp", "hum", "windspeed", "workingday"]),
}
RESULTS = Path(__file__).parent / "results" / "covariates.csv"


def measure(pipe: SymTimePipeline, folder: Path, name: str, development: bool) -> dict[str, object]:
    target, day, inputs = TASKS[name]
    table = read_table(folder / f"{name}.csv.xz")
    table = table[: -365 * day] if development else table
    table = table.assign(noise=np.random.default_rng(0).normal(size=len(table)))
    stride = 5 * day + day // 8  # origins go round the week and the day
    windows = min(365 * day, len(table) * 2 // 3) // stride
    plain, known, noise = (
        pipe.backtest(table, day, target=target, covariates=columns, windows=windows, stride=stride).iloc[-1]
        for columns in ([], inputs, ["noise"])
    )
    return {
        "data": name,
        "windows": windows,
        "naive_mae": plain["naive_mae"],
        "mae": plain["mae"],
        "mae_with_inputs": known["mae"],
        "change_with_inputs": known["mae"] / plain["mae"] - 1,
        "change_with_noise": noise["mae"] / plain["mae"] - 1,
        "coverage": plain["coverage"],
        "coverage_with_inputs": known["coverage"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="symtime-base")
    parser.add_argument("--development", action="store_true", help="drop the last year, and save nothing")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "not used")
    pipe = SymTimePipeline.from_pretrained(args.model)
    results = pd.DataFrame([measure(pipe, args.folder, name, args.development) for name in TASKS]).round(3)
    print(results.to_string(index=False))
    if not args.development:
        results.to_csv(RESULTS, index=False)


if __name__ == "__main__":
    main()
