import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from symtime_hf import SymTimePipeline

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def pipe():
    """In float32, where a forecast hardly depends on the others of its batch."""
    return SymTimePipeline.from_pretrained("symtime-small", dtype="float32")


@pytest.fixture
def shops():
    """100 days of three shops. Sales follow the price, a kind of offer, and the orders of three days before."""
    rng, days, parts = np.random.default_rng(0), pd.date_range("2024-01-01", periods=100), []
    for size, shop in enumerate("abc", 1):
        price, orders, offer = rng.uniform(4, 6, 100), rng.normal(20, 3, 103), rng.choice(3, 100, p=[0.7, 0.2, 0.1])
        week = 5 * np.sin(2 * np.pi * np.arange(100) / 7)
        sales = size * (80 - 8 * price + orders[:-3] + 9 * (offer == 1) + week + rng.normal(0, 1, 100))
        columns = {"sales": sales, "visits": 300 + 9 * week + rng.normal(0, 5, 100), "price": price}
        columns |= {"orders": orders[3:], "offer": np.array(["none", "flyer", "coupon"])[offer]}
        parts.append(pd.DataFrame({"shop": shop, "day": days, **columns}))
    return pd.concat(parts, ignore_index=True)


@pytest.fixture
def expected(pipe):
    """The pipeline's `(shops, 7, targets, columns)` for the 7 days after the first `days` of a table."""

    def expected(table, columns, days=93, target=("sales",), known=(), past=(), **options):
        steps = table.groupby("shop").cumcount()
        found = pipe.forecast(
            table[steps < days],
            7,
            quantiles=[float(name) for name in columns if name != "mean"] or [0.5],
            future=table.loc[steps >= days, ["shop", "day", *known]] if known else None,
            past_covariates=list(past),
            id_column="shop",
            time_column="day",
            target=list(target),
            **options,
        )
        return found[columns].to_numpy().reshape(-1, len(target), 7, len(columns)).swapaxes(1, 2)

    return expected


@pytest.fixture
def run_docs(tmp_path, monkeypatch):
    """Runs the manual's opening block and those under a heading, and gives the names that they made."""

    def run_docs(heading, **names):
        monkeypatch.chdir(tmp_path)
        opening, *sections = (ROOT / "docs" / "integrations.md").read_text(encoding="utf-8").split("\n## ")
        (section,) = [section for section in sections if section.startswith(heading)]
        for code in re.findall(r"```python\n(.*?)```", opening + section, re.DOTALL):
            exec(code, names)
        return names

    return run_docs
