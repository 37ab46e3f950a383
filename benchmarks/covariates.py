"""How much covariates and cross-learning lower the error of forecasts, on fourteen public sets.

    python benchmarks/covariates.py FOLDER

FOLDER holds tasks.json, which gives each set's file, horizon, season and covariates, and the files: long tables with
the columns id, time and target. About 32 forecasts of each set end in its last fifth, and read 2,048 steps. The
regression's settings were chosen with --development, whose forecasts end before that. Where weather is known ahead it
is mostly what was observed, so a user's gain from it will be smaller.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from symtime_hf import SymTimePipeline
from symtime_hf.evaluation.metrics import mase_scale, seasonal_naive

RESULTS = Path(__file__).parent / "results" / "covariates.csv"
LEVELS = np.arange(1, 10) / 10
HISTORY, FORECASTS = 2048, 32
COLUMNS = {"id_column": "id", "time_column": "time", "target": "target"}


def measure(
    pipe: SymTimePipeline, rows: pd.DataFrame, task: dict[str, Any], span: tuple[float, float]
) -> dict[str, float]:
    """Scaled quantile loss over seasonal naive's, without and with the covariates."""
    rows, horizon, season = rows.sort_values(["id", "time"]), task["horizon"], task["season"]
    step = rows.groupby("id").cumcount()
    ends = np.linspace(
        span[0] * (step.max() + 1) + horizon, span[1] * (step.max() + 1), max(3, FORECASTS // task["series"])
    )
    scores = []
    for origin in ends.astype(int) - horizon:
        past, ahead = rows[step.between(origin - HISTORY, origin - 1)], rows[step.between(origin, origin + horizon - 1)]
        truth, histories = (part["target"].to_numpy().reshape(task["series"], -1) for part in (ahead, past))
        unit = np.array([mase_scale(history, season) for history in histories])
        naive = np.array([seasonal_naive(history, horizon, season) for history in histories])
        kept = (unit > 0) & np.isfinite(truth).any(axis=1)
        found = {"naive": np.nanmean(np.abs(truth - naive)[kept], axis=1) / unit[kept]}
        given = {
            "future": ahead[["id", "time", *task["known"]]] if task["known"] else None,
            "past_covariates": task["past"],
        }
        for name, options in {"without": {}, "with": given}.items():
            start = time.process_time()
            out = pipe.forecast(past, horizon, quantiles=LEVELS, **COLUMNS, **options)
            found[f"ms_{name}"] = 1000 * (time.process_time() - start) / len(truth)
            miss = (truth[..., None] - out[list(map(str, LEVELS))].to_numpy().reshape(*truth.shape, -1))[kept]
            found[name] = 2 * np.nanmean(np.maximum(LEVELS * miss, (LEVELS - 1) * miss), axis=(1, 2)) / unit[kept]
            found[f"coverage_{name}"] = ((miss[..., 0] >= 0) & (miss[..., -1] <= 0))[np.isfinite(truth[kept])].mean()
        scores.append(pd.DataFrame(found))
    means = pd.concat(scores).mean()
    losses = {f"sql_{name}": means[name] / means["naive"] for name in ("without", "with")}
    return losses | means.filter(regex="^(coverage|ms)_").sort_index().to_dict()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="symtime-base")
    parser.add_argument("--development", action="store_true", help="use earlier dates, and save nothing")
    args = parser.parse_args()
    pipe, span = SymTimePipeline.from_pretrained(args.model), (0.55, 0.8) if args.development else (0.8, 1.0)
    found = {}
    for name, task in json.loads((args.folder / "tasks.json").read_text()).items():
        rows = pd.read_csv(args.folder / task["file"], parse_dates=["time"], dtype={"id": str})
        found[name] = measure(pipe, rows, task, span)
    results = pd.DataFrame(found).T
    results.loc["overall"] = results.mean().to_dict() | np.exp(np.log(results.filter(like="sql")).mean()).to_dict()
    results = results.round(3).rename_axis("data").assign(model=args.model)
    print(results.to_string())
    if not args.development:
        results.to_csv(RESULTS)


if __name__ == "__main__":
    main()
