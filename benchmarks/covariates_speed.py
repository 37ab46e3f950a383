"""Time forecasts with covariates beside Chronos-2's, through `predict_df`. Writes results/covariates_speed.csv.

    pip install chronos-forecasting
    python benchmarks/covariates_speed.py FOLDER

FOLDER is that of covariates.py. Each set is forecast once, from four fifths of the way through its dates.
"""

import json
import sys
import time
from pathlib import Path

import pandas as pd
from chronos import BaseChronosPipeline
from covariates import HISTORY

from symtime_hf import SymTimePipeline

RESULTS = Path(__file__).parent / "results" / "covariates_speed.csv"


def main(folder: Path, model: str = "symtime-base") -> None:
    pipes = {
        "symtime": SymTimePipeline.from_pretrained(model),
        "chronos-2": BaseChronosPipeline.from_pretrained("amazon/chronos-2"),
    }
    found = {}
    for name, task in json.loads((folder / "tasks.json").read_text()).items():
        rows = pd.read_csv(folder / task["file"], parse_dates=["time"], dtype={"id": str}).sort_values(["id", "time"])
        step = rows.groupby("id").cumcount()
        ahead = step - (int(0.8 * step.max()) - task["horizon"])
        past = rows[ahead.between(-HISTORY, -1)]
        future = rows.loc[ahead.between(0, task["horizon"] - 1), ["id", "time", *task["known"]]]
        options = {"id_column": "id", "timestamp_column": "time", "prediction_length": task["horizon"]}
        for label, pipe in pipes.items():
            for _ in range(1 if found.get(label) else 2):  # the first call of all warms up
                started = time.perf_counter()
                pipe.predict_df(past, future if task["known"] else None, **options)
                seconds = time.perf_counter() - started
            found.setdefault(label, {})[name] = seconds
    table = pd.DataFrame(found).rename_axis("data")
    table.loc["total"] = table.sum()
    table.round(3).to_csv(RESULTS)
    print(table.assign(ratio=table["chronos-2"] / table["symtime"]).round(2).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
