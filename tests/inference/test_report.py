from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from symtime_hf.inference.report import page

DAYS = pd.date_range("2024-01-01", periods=140)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, text):
        self.text += text


def shops(rng, names):
    week = 100 + 20 * (DAYS.day_of_week > 4)
    return pd.concat(pd.DataFrame({"shop": name, "day": DAYS, "y": rng.normal(week, 3)}) for name in names)


@pytest.mark.parametrize("method", ["forecast", "backtest"])
@pytest.mark.parametrize("cumulative", [False, True])
def test_names_stay_text_and_the_page_loads_nothing(pipe, rng, tmp_path, method, cumulative):
    names, flag = ['<script src="x.js"></script>', '"><img src=x onerror=f()>', "{{ 7 * 7 }} ünï"], "</title><b>"
    table = shops(rng, names).assign(**{flag: np.tile(np.arange(140) % 11 == 0, 3)})
    known = {"future": table[:7][[flag]]} if method == "forecast" else {"covariates": flag}
    given = {"cumulative": cumulative, **known}
    out = getattr(pipe, method)(table, 7, report=tmp_path / "r.html", **given)
    pd.testing.assert_frame_equal(out, getattr(pipe, method)(table, 7, **given))
    found = Page(tmp_path / "r.html")
    assert all(name in found.text for name in [*names, flag])
    assert found.tags.count("svg") == 3
    assert not {"script", "img", "link"} & set(found.tags)
    assert not {"src", "href", "onerror"} & {name for name, _ in found.attributes}
    assert not any("nan" in value for name, value in found.attributes if name == "d")
    assert ("backtest's latest" in found.text) == (method == "backtest")


def test_only_the_troubled_series_need_a_look(pipe, rng, tmp_path):
    table = shops(rng, ["stuck", "silent", "new", *(f"fine {n}" for n in range(12))]).reset_index(drop=True)
    table.loc[130:139, "y"], table.loc[275:279, "y"] = 0, np.nan
    pipe.forecast(table.drop(range(280, 415)), 7, report=tmp_path / "r.html")
    troubled, others = Page(tmp_path / "r.html").text.split("Series that need a look")[1].split("Other forecasts")
    for concern in ("At 0 for the last 10 values", "No value in the last 5 steps", "Only 5 values", "Too short"):
        assert concern in troubled
    assert others.count("fine") >= 11


def test_a_long_list_is_cut_and_says_so(pipe, rng, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MOST_SERIES", 2)
    pipe.forecast(shops(rng, "abcde"), 1, totals=True, report=tmp_path / "r.html")
    assert "4 smaller series are not listed" in Page(tmp_path / "r.html").text


@pytest.mark.parametrize("series", [[5.0], np.zeros(50), 1e12 + np.arange(50.0), 1e-9 * np.arange(50.0)])
def test_any_series_gets_a_page(pipe, tmp_path, series):
    pipe.forecast(series, 4, report=tmp_path / "r.html")
    found = Page(tmp_path / "r.html")
    assert ("too short to test" in found.text) == (len(series) == 1)
    assert "nan" not in found.text.replace("tabular", "")
