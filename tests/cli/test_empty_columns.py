"""Columns of a file in which every cell looks missing."""

import numpy as np
import pandas as pd
import pytest

from symtime_hf.cli import main

DAYS = pd.date_range("2024-01-01", periods=203)


def run(folder, command, **tables):
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    words = [str(folder / word) if word.endswith(".csv") else word for word in f"{command} -o out.csv".split()]
    assert main([*words, "--model", "symtime-small"]) == 0
    return pd.read_csv(folder / "out.csv")


@pytest.mark.parametrize("word", ["none", "None", "-", ""])
def test_a_plan_with_no_promotion_is_not_an_unknown_one(tmp_path, rng, word):
    promo = rng.choice([word, "coupon", "display"], 200)
    sales = pd.DataFrame({"day": DAYS[:200], "promo": promo, "y": rng.normal(100 + 60 * (promo != word))})
    plan = pd.DataFrame({"day": DAYS[200:], "promo": word})
    out = run(tmp_path, "forecast sales.csv --horizon 3 --future plan.csv", sales=sales, plan=plan)
    np.testing.assert_allclose(out["0.5"], 100, atol=5)


def test_a_dead_sensor_is_flagged_and_not_said_to_be_left_out(tmp_path, rng, capsys):
    normal = pd.DataFrame({"day": DAYS, "a": rng.normal(size=203), "b": rng.normal(size=203)})
    out = run(tmp_path, "detect now.csv --reference normal.csv", normal=normal[:150], now=normal[150:].assign(b=np.nan))
    assert out["flag"].mean() > 0.5
    assert "left out" not in capsys.readouterr().err
