"""The paper's Table 10 for the `paper` preset: one random output of each of 1,000 pairs per shape.

OMP_NUM_THREADS=1 python benchmarks/stationarity.py > benchmarks/results/stationarity.csv
"""

import numpy as np
import pandas as pd

from symtime_hf.s2 import S2Generator, statistics

PAIRS = 1000
SHAPES = [*((m, m) for m in range(1, 7)), *((m, 6) for m in range(1, 6)), (6, 8), (6, 10), (6, 12)]


def main() -> None:
    rng, rows = np.random.default_rng(0), []
    for seed, (inputs, outputs) in enumerate(SHAPES):
        for pair in S2Generator("paper", 256, seed, inputs, outputs).take(PAIRS):
            series = rng.choice(pair.y, axis=1)
            rows.append((inputs, outputs, *statistics.adf(series), statistics.forecastability(series)))
    table = pd.DataFrame(rows, columns=["inputs", "outputs", "adf", "p_value", "forecastability"])
    summary = table.groupby(["inputs", "outputs"], sort=False).agg(
        mean_adf=("adf", "mean"),
        median_adf=("adf", "median"),
        mean_p_value=("p_value", "mean"),
        mean_forecastability=("forecastability", "mean"),
    )
    print(summary.to_csv(float_format="%.4g"), end="")


if __name__ == "__main__":
    main()
