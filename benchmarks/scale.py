"""Where the time and memory go when `symtime forecast` takes many series from a long Parquet file.

    python benchmarks/scale.py [--series 10000 100000] [--model symtime-base]

The series are daily, 60 to 140 steps long, each with its own dates and 2% of its rows absent, and the rows are
shuffled. The horizon is 14. Each size runs the command in a fresh process.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).parent / "results" / "scale.csv"


def write_input(path: Path, count: int) -> None:
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(0)
    lengths = rng.integers(60, 141, count)
    series = np.repeat(np.arange(count), lengths)
    days = np.arange(len(series)) - (np.cumsum(lengths) - lengths - rng.integers(0, 365, count))[series]
    sales = rng.poisson(rng.lognormal(3, 1, count)[series] * (1 + 0.3 * np.sin(2 * np.pi * days / 7)))
    rows = rng.permutation(len(series))[: int(0.98 * len(series))]
    names = pd.Index([f"item_{number:06}" for number in range(count)])
    dates = np.datetime64("2023-01-01", "us") + days[rows].astype("m8[D]")
    pd.DataFrame({"item": names.take(series[rows]), "date": dates, "sales": sales[rows]}).to_parquet(path)


def run_command(path: Path, model: str) -> dict[str, float]:
    """The real command, with a stopwatch round each of its stages."""
    start = time.perf_counter()
    from symtime_hf import cli
    from symtime_hf.cli import options
    from symtime_hf.data import files, panel, writing
    from symtime_hf.inference import outlook, results

    seconds = dict.fromkeys(("read", "calendars", "load_model", "predict", "write"), 0.0)

    def timed(owner: Any, name: str, stage: str) -> None:
        function: Callable[..., Any] = getattr(owner, name)

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            began = time.perf_counter()
            result = function(*args, **kwargs)
            seconds[stage] += time.perf_counter() - began
            return result

        setattr(owner, name, wrapper)

    timed(files, "read_table", "read")
    timed(panel, "to_panel", "calendars")
    timed(results, "forecast_result", "calendars")
    timed(options, "load_pipeline", "load_model")
    timed(outlook, "predict", "predict")
    timed(writing, "write_table", "write")
    output = path.with_name("forecast.parquet")
    if status := cli.main(["forecast", str(path), "--horizon", "14", "--model", model, "--output", str(output)]):
        sys.exit(status)
    total = time.perf_counter() - start
    return {
        **{f"{stage}_s": round(value, 2) for stage, value in seconds.items()},
        "total_s": round(total, 2),
        "table_share": round((seconds["read"] + seconds["calendars"] + seconds["write"]) / total, 3),
        "peak_gb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--series", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--model", default="symtime-base")
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--run", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.write:
        return write_input(args.write, args.series[0])
    if args.run:
        return print(json.dumps(run_command(args.run, args.model)))

    rows = []
    for count in args.series:
        # A child inherits its parent's peak memory, so the parent does nothing big itself.
        with tempfile.TemporaryDirectory() as folder:
            path, script = f"{folder}/sales.parquet", [sys.executable, __file__]
            subprocess.run([*script, "--write", path, "--series", str(count)], check=True)
            report = subprocess.check_output([*script, "--run", path, "--model", args.model])
        rows.append({"series": count, **json.loads(report)})
        print(rows[-1], flush=True)
    RESULTS.write_text("".join(",".join(map(str, row)) + "\n" for row in [rows[0], *(row.values() for row in rows)]))


if __name__ == "__main__":
    main()
