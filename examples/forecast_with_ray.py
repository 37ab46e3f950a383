"""Forecast, backtest and screen a long table with Ray Data, with the model loaded once in each worker."""

import argparse

import numpy as np
import pandas as pd
import ray
from ray.data import ActorPoolStrategy

from symtime_hf import SymTimePipeline

# A worker sees only its own series, so nothing may be left to be found from the whole table.
COLUMNS = {"id_column": "shop", "time_column": "day", "target": "sales", "freq": "D"}


class Worker:
    def __init__(self, model: str) -> None:
        self.pipe = SymTimePipeline.from_pretrained(model, dtype="float32", progress=False)

    def __call__(self, share: pd.DataFrame, method: str) -> pd.DataFrame:
        share = share.drop(columns="share")
        if method == "detect":
            return self.pipe.detect(share, **COLUMNS)
        if method == "forecast":
            return self.pipe.forecast(share, 14, cross_learning=False, **COLUMNS)
        # The last row of a backtest, "overall", would be of this share alone.
        return self.pipe.backtest(share, 14, cross_learning=False, **COLUMNS)[:-1]


def run(data: ray.data.Dataset, method: str, model: str, workers: int = 2, shares: int = 4) -> ray.data.Dataset:
    """Each share holds whole series, and should fit in a worker's memory."""

    def with_share(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(share=(pd.util.hash_pandas_object(rows["shop"], index=False) % shares).astype(int))

    groups = data.map_batches(with_share, batch_format="pandas").groupby("share", num_partitions=shares)
    pool = ActorPoolStrategy(size=workers)
    return groups.map_groups(Worker, fn_constructor_args=[model], fn_args=[method], compute=pool, batch_format="pandas")


def made_up_sales(shops: int = 12, days: int = 200) -> pd.DataFrame:
    names, dates = [f"shop {number}" for number in range(shops)], pd.date_range("2024-01-01", periods=days)
    table = pd.MultiIndex.from_product([names, dates], names=["shop", "day"]).to_frame(index=False)
    return table.assign(sales=np.random.default_rng(0).poisson(40 + 5 * table["day"].dt.day_of_week))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", nargs="?", default="forecast", choices=["forecast", "backtest", "detect"])
    parser.add_argument("--model", default="symtime-small", help="a name, or a folder that every worker can read")
    arguments = parser.parse_args()
    ray.init(num_cpus=4, include_dashboard=False)  # two workers, and room for the tasks that feed them
    print(run(ray.data.from_pandas(made_up_sales()), arguments.method, arguments.model).to_pandas())
