"""Time the pipeline beside Chronos in one run, and its other verbs on long series. Writes results/speed.csv.

    pip install chronos-forecasting
    python benchmarks/speed.py

A peer would take hours over the largest jobs, so every model is timed on as many of a job's series as it gets
through in about `SECONDS`, and the table gives milliseconds a series. `--whole` times SymTime on all of them.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import contenders
import numpy as np
import pandas as pd

from symtime_hf.s2 import S2Generator

RESULTS = Path(__file__).parent / "results" / "speed.csv"
MODELS = ["symtime-small", "amazon/chronos-bolt-tiny", "symtime-base", "amazon/chronos-2"]
SECONDS, MANY = 5, 10_000


def seconds(work: Callable, *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def main() -> None:
    rng = np.random.default_rng(0)
    pool = [pair.x[:, 0] for pair in S2Generator("world", 2048, seed=99, num_inputs=1, num_outputs=1).take(MANY)]
    jobs = {
        "short": [x[-100:] for x in pool],
        "long": pool,
        "mixed": [x[-int(16 * 128 ** rng.random()) :] for x in pool],
    }
    forecasters, rows = {name: contenders.forecaster(name) for name in MODELS}, []
    for kind, series in jobs.items():
        for name, forecast in forecasters.items():
            if kind != "mixed":
                alone = np.median([seconds(forecast, [x], 24) for x in series[:9]])
                rows.append((f"forecast one {kind} series", name, 1, 1000 * alone))
            count = int(np.clip(32 * SECONDS / seconds(forecast, series[:32], 24), 32, MANY))
            count = MANY if "--whole" in sys.argv and "symtime" in name else count
            rows.append(
                (f"forecast many {kind} series", name, count, 1000 * seconds(forecast, series[:count], 24) / count)
            )

    pipe = contenders.symtime("symtime-base")
    for length in (100_000, 1_000_000):
        x = np.sin(np.arange(length) / 9) + 0.2 * rng.normal(size=length)
        gappy = np.where(rng.random(length) < 0.1, np.nan, x)
        rows.append((f"impute {length} rows", "symtime-base", 1, 1000 * seconds(pipe.impute, gappy)))
        rows.append((f"detect {length} rows", "symtime-base", 1, 1000 * seconds(pipe.detect, x)))
    table = pd.DataFrame(rows, columns=["job", "model", "series_timed", "ms_per_series"]).round(2)
    table.sort_values("job", kind="stable").to_csv(RESULTS, index=False)
    print(RESULTS.read_text())


if __name__ == "__main__":
    main()
