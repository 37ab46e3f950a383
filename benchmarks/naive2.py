"""SMAPE and MASE of our Naive2 on M4, to compare with the competition's published figures.

python benchmarks/naive2.py DATA    # whose m4/ holds Yearly-train.csv, Yearly-test.csv and so on, packed or not
"""

import sys
from pathlib import Path

import numpy as np

from symtime_hf.evaluation import metrics
from symtime_hf.evaluation.benchmarks.files import read_m4
from symtime_hf.evaluation.benchmarks.short_term import SEASONS

print("frequency,series,smape,mase")
for name, season in SEASONS.items():
    if any(Path(sys.argv[1]).glob(f"m4/{name}-train.csv*")):
        history, actual = read_m4(Path(sys.argv[1]), name)
        forecast = np.array([metrics.naive2(values, actual.shape[1], season) for values in history])
        scores = metrics.smape(actual, forecast), metrics.mase(actual, forecast, history, season)
        print(f"{name},{len(history)},{scores[0]:.3f},{scores[1]:.3f}")
