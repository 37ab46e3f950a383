"""`totals` beside HierarchicalForecast's reconciliation of the same forecasts.

    pip install hierarchicalforecast
    python benchmarks/totals.py DATA

DATA has madrid_transport_daily and carparts in validation/, and orange_juice, walmart and m5 in covariates/. Windows
lie in the last fifth of each set; the method was chosen with --development, which drops that fifth. MinT's covariance
comes from the model's one-step errors over the steps before each origin. A score is the RMSE of the means over that of
the unreconciled ones, for each level of the hierarchy, averaged over the levels.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from hierarchicalforecast.methods import BottomUp, MinTrace

from symtime_hf import SymTimePipeline

RESULTS = Path(__file__).parent / "results" / "totals.csv"
PEERS = {"bottom_up": BottomUp()} | {
    method: MinTrace(method) for method in ("ols", "wls_struct", "wls_var", "mint_shrink")
}


def tables(root: Path) -> Iterator[tuple[str, pd.DataFrame, list[str], int, int]]:
    """A name, a long table, its ids, the horizon, and how many one-step errors MinT gets."""
    madrid = pd.read_csv(root / "validation/madrid_transport_daily.csv.xz").drop(columns="total")
    yield "madrid", madrid.melt("date", var_name="id", value_name="y").rename(columns={"date": "time"}), ["id"], 14, 140
    for name, horizon, errors in [("orange_juice", 8, 40), ("walmart", 8, 40), ("m5", 28, 112)]:
        table = pd.read_csv(root / f"covariates/{name}.csv.xz", dtype={"id": str}).rename(columns={"target": "y"})
        ids = ["store", "brand"] if name == "orange_juice" else ["id"]
        table[ids] = table["id"].str.split("_", expand=True) if len(ids) > 1 else table[["id"]]
        yield name, table[[*ids, "time", "y"]], ids, horizon, errors
    parts = pd.read_csv(root / "validation/carparts.csv.xz", index_col=0).dropna(axis=1).iloc[:, ::10]
    parts = parts.set_axis(pd.date_range("1998", periods=len(parts), freq="MS", name="time")).copy().reset_index()
    yield "car_parts", parts.melt("time", var_name="id", value_name="y"), ["id"], 4, 18


def measure(pipe: SymTimePipeline, table: pd.DataFrame, ids: list[str], horizon: int, errors: int) -> dict[str, float]:
    windows = min(8, table["time"].nunique() // 5 // horizon)
    named = {"id_column": ids, "time_column": "time", "target": "y", "details": True, "cross_learning": False}
    ours = pipe.backtest(table, horizon, windows=windows, totals=ids, **named)

    nodes = ours[ids].drop_duplicates()
    nodes = nodes.iloc[np.argsort(~nodes.eq("total").any(axis=1).to_numpy(), kind="stable")]  # totals first
    wide = table.pivot(index=ids, columns="time", values="y")
    labels = nodes.to_numpy()
    wide = wide.loc[nodes.set_index(ids).index[-len(wide) :]]
    parts = labels[-len(wide) :]
    summing = ((labels[:, None] == parts) | (labels[:, None] == "total")).all(axis=2).astype(float)
    values = summing @ wide.to_numpy()
    every = pd.DataFrame(values.T, pd.to_datetime(wide.columns).rename("time")).add_prefix("node ")
    base = pipe.backtest(every, horizon, windows=windows, details=True, cross_learning=False)["mean"].to_numpy()
    base = base.reshape(len(nodes), windows, horizon)
    first = len(every) - windows * horizon
    fitted = pipe.backtest(
        every[:-horizon], 1, windows=errors + (windows - 1) * horizon, details=True, cross_learning=False
    )["mean"]
    fitted = fitted.to_numpy().reshape(len(nodes), -1)

    means = {"symtime": nodes.merge(ours)["mean"].to_numpy().reshape(base.shape)}
    for name, peer in PEERS.items():
        means[name] = np.empty_like(base)
        for window, start in enumerate(range(0, windows * horizon, horizon)):
            before = {
                "y_insample": values[:, : first + start][:, -errors:],
                "y_hat_insample": fitted[:, start:][:, :errors],
            }
            means[name][:, window] = peer.fit_predict(summing, base[:, window], **before)["mean"]

    level = pd.factorize(pd.Series(map(tuple, labels == "total")))[0]

    def rmse(mean: np.ndarray) -> np.ndarray:
        return np.bincount(level, np.square(mean.reshape(len(nodes), -1) - values[:, first:]).sum(axis=1)) ** 0.5

    held = ours["actual"].between(ours["0.1"], ours["0.9"])
    is_total = ours[ids].eq("total").any(axis=1)
    scores = {name: (rmse(mean) / rmse(base)).mean() for name, mean in means.items()}
    return {
        "windows": windows,
        **scores,
        "coverage_of_totals": held[is_total].mean(),
        "coverage_of_series": held[~is_total].mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="symtime-small")
    parser.add_argument("--development", action="store_true", help="drop the last fifth, and save nothing")
    args = parser.parse_args()
    pipe, rows = SymTimePipeline.from_pretrained(args.model), []
    for name, table, *settings in tables(args.data):
        times = np.sort(table["time"].unique())
        table = table[table["time"] < times[len(times) * 4 // 5]] if args.development else table
        rows.append({"data": name, "model": args.model, **measure(pipe, table, *settings)})
    results = pd.DataFrame(rows).round(3)
    print(results.to_string(index=False))
    if not args.development:
        results.to_csv(RESULTS, index=False)


if __name__ == "__main__":
    main()
