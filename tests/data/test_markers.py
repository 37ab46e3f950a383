import pandas as pd

from symtime_hf.data.panel import to_panel


def test_saying_that_there_is_no_marker_keeps_the_word_none():
    offers = ["none", "flyer", "none", "coupon"]
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=4), "sales": [3, 9, 4, 7], "offer": offers})
    assert to_panel(frame, known=["offer"], na_values="none").table.frame["offer"].tolist() == offers
