"""SMAPE and MASE of our Naive2 on M4, to compare with the competition's published figures.

python benchmarks/naive2.py FOLDER    # which holds Yearly-train.csv, Yearly-test.csv and so on, packed or not
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from symtime_hf.evaluation import metrics

SEASONS = {"Yearly": 1, "Quarterly": 4, "Monthly": 12, "Weekly": 1, "Daily": 1, "Hourly": 24}

print("frequency,series,smape,mase")
for name, season in SEASONS.items():
    if files := sorted(Path(sys.argv[1]).glob(f"{name}-t*.csv*")):
        actual, past = (pd.read_csv(file, index_col=0).to_numpy() for file in files)
        history = [row[~np.isnan(row)] for row in past]
        forecast = np.array([metrics.naive2(values, actual.shape[1], season) for values in history])
        scores = metrics.smape(actual, forecast), metrics.mase(actual, forecast, history, season)
        print(f"{name},{len(history)},{scores[0]:.3f},{scores[1]:.3f}")
