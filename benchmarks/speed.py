"""Time the pipeline beside Chronos in one run, and its other methods. Writes results/speed.csv.

    pip install chronos-forecasting
    python benchmarks/speed.py
    ONEDNN_MAX_CPU_ISA=AVX2 ATEN_CPU_CAPABILITY=avx2 MKL_ENABLE_INSTRUCTIONS=AVX2 python benchmarks/speed.py

A peer would take hours over the largest jobs, so every model is timed on as many of a job's series as it gets
through in about `SECONDS`, and the table gives milliseconds a series. `--whole` times SymTime on all of them, and
`--million` adds a series of a million rows. The second command holds every model to what a laptop's processor has.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import contenders
import numpy as np
import pandas as pd
import torch

from symtime_hf.s2 import S2Generator

RESULTS = Path(__file__).parent / "results" / "speed.csv"
MODELS = ["symtime-small", "amazon/chronos-bolt-tiny", "symtime-base", "amazon/chronos-2"]
SECONDS, MANY = 3, 10_000


def seconds(work: Callable, *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def main() -> None:
    rng = np.random.default_rng(0)
    pool = [pair.x[:, 0] for pair in S2Generator("world", 1900, seed=99, num_inputs=1, num_outputs=1).take(MANY)]
    jobs = {
        "short": [x[-120:] for x in pool],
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
    short = jobs["short"][:1000]
    gappy_short = [np.where(rng.random(len(x)) < 0.1, np.nan, x) for x in short]
    for job, work, series in (("impute", pipe.impute, gappy_short), ("detect", pipe.detect, short)):
        rows.append(
            (f"{job} many short series", "symtime-base", len(series), 1000 * seconds(work, series) / len(series))
        )
    for length in (100_000, 1_000_000)[: 1 + ("--million" in sys.argv)]:
        x = np.sin(np.arange(length) / 9) + 0.2 * rng.normal(size=length)
        gappy = np.where(rng.random(length) < 0.1, np.nan, x)
        rows.append((f"impute {length} rows", "symtime-base", 1, 1000 * seconds(pipe.impute, gappy)))
        rows.append((f"detect {length} rows", "symtime-base", 1, 1000 * seconds(pipe.detect, x)))
    sensors = np.sin(np.arange(5100) / 9)[:, None] + 0.2 * rng.normal(size=(5100, 10))
    monitor = pipe.monitor(sensors[:3000])
    monitor.update(sensors[3000:5000])
    each = np.mean([seconds(monitor.update, row) for row in sensors[5000:]])
    rows.append(("monitor one row of 10 channels", "symtime-base", 100, 1000 * each))

    table = pd.DataFrame(rows, columns=["job", "model", "series_timed", "ms_per_series"]).round(2)
    table.insert(0, "processor", processor := torch.backends.cpu.get_cpu_capability())
    if RESULTS.exists():
        table = pd.concat(
            [pd.read_csv(RESULTS).query("processor != @processor", local_dict={"processor": processor}), table]
        )
    table.sort_values(["processor", "job"], kind="stable").to_csv(RESULTS, index=False)
    print(RESULTS.read_text())


if __name__ == "__main__":
    main()
