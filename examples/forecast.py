"""Forecast three years of carbon dioxide at Mauna Loa, and check the model on the years before."""

from pathlib import Path

import pandas as pd

from symtime_hf import SymTimePipeline

history = pd.read_csv(Path(__file__).parent / "data" / "co2.csv")
pipe = SymTimePipeline.from_pretrained("symtime-base")

print(pipe.forecast(history, 36, plot="forecast.png").round({"mean": 2, "0.1": 2, "0.5": 2, "0.9": 2}))
print(pipe.backtest(history, 12, windows=10).round(2))
print("The picture is in forecast.png")
