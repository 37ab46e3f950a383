"""From a file of till transactions to this week's order for each product.

    python examples/weekly_orders.py [--output FOLDER]

An order placed now must last until the next one arrives: the lead time and one more week. So the stock should reach the
quantile of those weeks' total demand that matches the service level, and the order is what it lacks of that.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from symtime_hf import SymTimePipeline, read_table

LEAD_TIME_WEEKS, SERVICE_LEVEL = 2, 0.95
PRODUCTS = pd.DataFrame(
    {"daily_sales": [30, 8, 1.5, 0.2], "in_stock_or_on_order": [400, 330, 20, 2], "pack": [24, 12, 6, 1]},
    pd.Index(["coffee", "tea", "filters", "grinder"], name="product"),
)


def make_transactions(path: Path) -> None:
    """Two years of made-up sales, a row for each purchase. A day without a sale has no row."""
    rng, days = np.random.default_rng(0), pd.date_range("2023-01-02", "2024-10-13")
    busy = np.where(days.day_of_week == 5, 1.6, 0.9)
    tables = []
    for product, rate in PRODUCTS["daily_sales"].items():
        times = days.repeat(rng.poisson(rate * busy))
        times += pd.to_timedelta(rng.integers(8 * 60, 20 * 60, len(times)), "min")
        tables.append(pd.DataFrame({"time": times, "product": product, "quantity": rng.choice([1, 1, 2], len(times))}))
    pd.concat(tables).sort_values("time").to_csv(path, index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="symtime-base")
    parser.add_argument("--output", type=Path, default=Path("weekly-orders"), help="a folder for the files")
    args = parser.parse_args()
    args.output.mkdir(exist_ok=True)
    make_transactions(args.output / "transactions.csv")

    pipe = SymTimePipeline.from_pretrained(args.model)
    demand = pipe.forecast(
        read_table(args.output / "transactions.csv"),
        LEAD_TIME_WEEKS + 1,
        freq="W",
        aggregate="sum",
        absent=0,
        cumulative=True,
        quantiles=[0.05, SERVICE_LEVEL],
        report=args.output / "report.html",
    )
    demand = demand.groupby("product").last()

    orders = PRODUCTS.drop(columns="daily_sales")
    orders = orders.assign(expected_demand=demand["mean"].round(1), order_up_to=np.ceil(demand[f"{SERVICE_LEVEL}"]))
    lacking = (orders["order_up_to"] - orders["in_stock_or_on_order"]).clip(lower=0)
    orders["order"] = (np.ceil(lacking / orders["pack"]) * orders["pack"]).astype(int)
    orders.to_csv(args.output / "orders.csv")
    print(orders.to_string(), f"\nThe orders, and a report with a backtest, are in {args.output}")


if __name__ == "__main__":
    main()
