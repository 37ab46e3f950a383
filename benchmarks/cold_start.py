"""Seconds from a cold start: `symtime --help`, a small forecast, and the same forecast with Chronos-Bolt-tiny.

    pip install chronos-forecasting
    python benchmarks/cold_start.py [MODEL]

The commands take turns, after one run each to fill the disk cache. Chronos then loads offline, its fastest way.
"""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

DATA = str(Path(__file__).parents[1] / "examples" / "data" / "co2.csv")
RESULTS = Path(__file__).parent / "results" / "cold_start.csv"
MODEL = sys.argv[1] if len(sys.argv) > 1 else "symtime-base"
RUNS = 3
CHRONOS = """
import sys, pandas as pd, torch
from chronos import BaseChronosPipeline
table = pd.read_csv(sys.argv[1], parse_dates=["month"])
pipe = BaseChronosPipeline.from_pretrained("amazon/chronos-bolt-tiny")
quantiles, mean = pipe.predict_quantiles(torch.tensor(table["co2_ppm"].to_numpy()), 12, [0.1, 0.5, 0.9])
months = pd.date_range(table["month"].iloc[-1], periods=13, freq="MS")[1:]
pd.DataFrame(quantiles[0].numpy(), months).assign(mean=mean[0].numpy()).to_csv(sys.stdout)
"""
COMMANDS = {
    "symtime --help": ["-m", "symtime_hf", "--help"],
    "symtime forecast": ["-m", "symtime_hf", "forecast", DATA, "--horizon", "12", "--model", MODEL],
    "chronos-bolt-tiny script": ["-c", CHRONOS, DATA],
}


def seconds(arguments: list[str], **environment: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL, env=os.environ | environment)
    return time.perf_counter() - start


def main() -> None:
    for arguments in COMMANDS.values():
        seconds(arguments)
    runs = [[seconds(arguments, HF_HUB_OFFLINE="1") for arguments in COMMANDS.values()] for _ in range(RUNS)]
    lines = ["command,median_s,min_s,max_s"]
    for name, times in zip(COMMANDS, zip(*runs, strict=True), strict=True):
        lines.append(f"{name},{statistics.median(times):.2f},{min(times):.2f},{max(times):.2f}")
    RESULTS.write_text("\n".join(lines) + "\n")
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
