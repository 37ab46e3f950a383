"""Score models on real data with no fine-tuning, and record the figures in results/zero_shot.csv.

    python benchmarks/zero_shot.py DATA forecast symtime-base untrained amazon/chronos-bolt-tiny

Jobs and their peers: forecast and forecast-untouched (a Chronos model's Hub id; pip install chronos-forecasting),
impute (linear), detect (sub-pca, nearest-window, many-windows), detect-alone (without the reference) and monitor.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cases
import contenders
import numpy as np
import pandas as pd

from symtime_hf.evaluation import metrics

RESULTS = Path(__file__).parent / "results" / "zero_shot.csv"
RATIOS = ("mase", "sql", "tails", "rmse", "mae")  # over a baseline's error, so their overall figure is a geometric mean
TAILS = [0.01, 0.99]
Figures = Iterator[tuple[str, str, float]]  # task, metric, value


def forecast(predict: Callable, task: cases.Forecasts) -> Figures:
    actual = task.futures
    quantiles, mean = predict(task.histories, actual.shape[1])
    deciles, tails = np.split(quantiles, [len(contenders.LEVELS)], axis=-1)
    naive = np.array([np.resize(pd.Series(x).ffill().bfill()[-task.season :], actual.shape[1]) for x in task.histories])
    scales = np.array([metrics.mase_scale(x, task.season) for x in task.histories])
    naive_mae = metrics.mae(actual, naive, 1)
    errors = {
        "mase": (metrics.mae(actual, deciles[..., 4], 1), naive_mae),
        "sql": (2 * metrics.quantile_loss(actual, deciles, contenders.LEVELS, 1), naive_mae),
        "tails": (2 * metrics.quantile_loss(actual, tails, TAILS, 1), naive_mae),
        "rmse": (np.sqrt(metrics.mse(actual, mean, 1)), np.sqrt(metrics.mse(actual, naive, 1))),
    }
    for metric, (error, baseline) in errors.items():
        yield task.name, metric, np.nanmean(error / scales) / np.nanmean(baseline / scales)
    yield task.name, "coverage", metrics.coverage(actual, deciles[..., 0], deciles[..., -1])


def impute(fill: Callable, task: tuple) -> Figures:
    name, table, hidden = task
    filled = (method(np.where(hidden, np.nan, table)) for method in (fill, contenders.imputer("linear")))
    error, baseline = (np.mean((np.abs(x - table) / table.std(0))[hidden]) for x in filled)
    yield name, "mae", error / baseline


def detect(find: Callable, task: tuple) -> Figures:
    family, reference, values, labels = task
    if labels.any():
        scores, flags = find(values, reference)
        yield family, "average_precision", metrics.average_precision(labels, scores)
        if flags is not None:
            yield family, "incident_f1", metrics.incident_f1(labels, flags)
            yield family, "normal_flagged", flags[~labels].mean()


forecaster = partial(contenders.forecaster, levels=[*contenders.LEVELS, *TAILS])
JOBS = {
    "forecast": (cases.development_forecasts, forecaster, forecast),
    "forecast-untouched": (cases.untouched_forecasts, forecaster, forecast),
    "impute": (cases.gaps, contenders.imputer, impute),
    "detect": (cases.anomalies, contenders.detector, detect),
    "detect-alone": (cases.anomalies, partial(contenders.detector, mode="alone"), detect),
    "monitor": (cases.anomalies, partial(contenders.detector, mode="stream"), detect),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("models", nargs="+")
    args = parser.parse_args()
    read, load, measure = JOBS[args.job]
    tasks = list(read(args.data))
    for name in args.models:
        model, started = load(name), time.process_time()
        figures = [figure for task in tasks for figure in measure(model, task)]
        overall = [("overall", "cpu_seconds", round(time.process_time() - started, 1))]
        table = pd.DataFrame(figures, columns=["task", "metric", "value"])
        table = table.groupby(["task", "metric"], sort=False, as_index=False).mean()
        for metric, values in table.groupby("metric")["value"]:
            overall.append(("overall", metric, np.exp(np.log(values).mean()) if metric in RATIOS else values.mean()))
        print(name, {metric: round(float(value), 4) for _, metric, value in overall}, flush=True)
        table = pd.concat([table, pd.DataFrame(overall, columns=table.columns)]).assign(job=args.job, model=name)
        if RESULTS.exists():
            table = pd.concat([pd.read_csv(RESULTS).query("job != @args.job or model != @name"), table])
        table = table[["job", "model", "task", "metric", "value"]].sort_values(["job", "model"], kind="stable")
        table.round(4).to_csv(RESULTS, index=False)


if __name__ == "__main__":
    main()
