import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd

EXAMPLE = Path(__file__).parents[1] / "examples" / "weekly_orders.py"


def test_the_orders_meet_the_service_level_of_the_true_demand(tmp_path, monkeypatch, rng):
    monkeypatch.setattr(sys, "argv", ["weekly_orders", "--model", "symtime-small", "--output", str(tmp_path)])
    products = runpy.run_path(str(EXAMPLE), run_name="__main__")["PRODUCTS"]
    orders = pd.read_csv(tmp_path / "orders.csv", index_col="product")
    purchases = rng.poisson(21 * products["daily_sales"], (20_000, len(products)))
    demand = purchases + rng.binomial(purchases, 1 / 3)
    assert ((demand <= orders["order_up_to"].to_numpy()).mean(axis=0) > 0.85).all()
    assert (orders["order_up_to"] <= 1.03 * np.quantile(demand, 0.995, axis=0) + 1).all()
    assert (orders["order"] % orders["pack"] == 0).all()
    assert (orders["order"] > 0).tolist() == [True, False, True, True]
    assert "grinder" in (tmp_path / "report.html").read_text(encoding="utf-8")
