"""The page's content. The template escapes every name, and the page runs no script and loads nothing."""

from collections import defaultdict
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from symtime_hf import __version__
from symtime_hf.data.time.axis import show
from symtime_hf.inference.backtest import Backtest
from symtime_hf.inference.outlook import Outlook
from symtime_hf.inference.report.charts import HEIGHT, WIDTH, Chart
from symtime_hf.inference.report.checks import backtest_concerns, history_concerns

MOST_SERIES = 500
"""Listed on the page. Its summary and drivers cover all."""

_OPEN = 6
_MOST_DRIVERS = 8
_MOST_WINDOWS_DRAWN = 5
_MOST_STEPS_LISTED = 15_000  # in all the tables of forecast values


@dataclass
class Entry:
    """One series and channel: its row of the outlook, and its rows and scores in the backtest."""

    row: int
    name: str
    is_total: bool
    total: float
    windows: list[int]
    scores: dict[str, float]
    concerns: list[str]


def render(outlook: Outlook, backtest: Backtest | None, model_name: str) -> str:
    panel, request = outlook.inputs.panel, outlook.request
    scores = None if backtest is None else backtest.scores()
    entries = _entries(outlook, backtest, scores)
    entries.sort(key=lambda entry: (not entry.concerns, not entry.is_total, -abs(entry.total)))
    listed = entries[:MOST_SERIES]
    first = outlook.origins[0]
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"number": _number, "percent": lambda x: "" if pd.isna(x) else f"{x:.0%}"}
    template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    return template.render(
        request=request,
        nominal=np.ptp(request.levels),
        cumulative=outlook.cumulative,
        in_the_past=first.steps < len(panel.series[first.series]),
        count=len(entries),
        flagged=sum(bool(entry.concerns) for entry in entries),
        overall=None if scores is None else scores.iloc[-1],
        beaten=None if scores is None else (scores["relative_mae"].iloc[:-1].dropna() < 1).mean(),
        drivers=_drivers(outlook, [entry.row for entry in entries if not entry.is_total]),
        entries=[(entry, _details(outlook, backtest, entry)) for entry in listed],
        listing=len(listed) * request.horizon <= _MOST_STEPS_LISTED,
        opened=_OPEN if len(entries) <= _OPEN else 1,
        model=model_name,
        version=__version__,
        width=WIDTH,
        height=HEIGHT,
    )


def _entries(outlook: Outlook, backtest: Backtest | None, scores: pd.DataFrame | None) -> list[Entry]:
    inputs, request = outlook.inputs, outlook.request
    panel, windows = inputs.panel, defaultdict(list)
    for row, origin in enumerate(backtest.outlook.origins if backtest else ()):
        windows[origin[:2]].append(row)
    by_series = {} if scores is None else scores.to_dict("index")
    labels = panel.ids.astype(str).to_numpy().tolist()
    entries = []
    for row, origin in enumerate(outlook.origins):
        means, rows, own = (
            _by_step(outlook, outlook.forecasts[row, :, -1]),
            windows[origin[:2]],
            by_series.get(origin[:2], {}),
        )
        concerns = list(history_concerns(inputs.past(origin), means))
        if backtest and rows:
            mean, median = (backtest.outlook.forecasts[rows, :, place] for place in (-1, request.median))
            compared = backtest.actual[rows], mean, median, backtest.naive[rows]
            concerns += backtest_concerns(*compared, own["coverage"], float(np.ptp(request.levels)))
        elif backtest:
            concerns.append("Too short to backtest")
        target = [str(panel.channels[origin.channel])] * (len(panel.channels) > 1 or not labels[origin.series])
        name = " / ".join([*labels[origin.series], *target])
        entries.append(Entry(row, name, inputs.is_total(origin), means.sum(), rows, own, concerns))
    return entries


def _by_step(outlook: Outlook, values: np.ndarray) -> np.ndarray:
    return np.diff(values, prepend=0) if outlook.cumulative else values


def _drivers(outlook: Outlook, rows: list[int]) -> list[tuple[str, float]]:
    """The mean size of the season and of each effect, as a share of the forecast's, averaged over the series."""
    sizes = {name: np.abs(_by_step(outlook, part[rows])).mean(axis=1) for name, part in outlook.components.items()}
    whole = np.maximum(sizes.pop("level"), np.max(list(sizes.values()), axis=0))
    shares = {name: float(np.mean(size / np.where(whole > 0, whole, 1))) for name, size in sizes.items()}
    return sorted(shares.items(), key=lambda item: -item[1])[:_MOST_DRIVERS]


def _details(outlook: Outlook, backtest: Backtest | None, entry: Entry) -> dict[str, Any]:
    """The chart of one series, and what its forecast is made of."""
    inputs, request, horizon = outlook.inputs, outlook.request, outlook.request.horizon
    series, channel, steps = outlook.origins[entry.row]
    values, forecast = inputs.panel.series[series][:, channel], outlook.forecasts[entry.row]
    fans = [("forecast", steps, forecast)]
    actual = []
    for row in entry.windows[-_MOST_WINDOWS_DRAWN:] if backtest else ():
        assert backtest is not None
        if (at := backtest.outlook.origins[row].steps) < steps:
            fans.insert(0, ("backtest", at, backtest.outlook.forecasts[row]))
        actual.append((at, backtest.actual[row]))
    start = min(at for _, at, _ in fans)
    if not outlook.cumulative:
        start = max(0, min(start - horizon, steps - 60), steps - max(12 * horizon, 600))
        fans, actual = [fan for fan in fans if fan[1] >= start], [(start, values[start:])]
    chart = Chart.around(start, steps + horizon, [fan[2] for fan in fans] + [part for _, part in actual])
    times = inputs.panel.axis.times([(series, start, start + 1), (series, steps, chart.stop)])
    low, high = request.band
    parts = {name: _by_step(outlook, part[entry.row]) for name, part in outlook.components.items()}
    strongest = sorted(parts, key=lambda name: (name != "level", -np.abs(parts[name]).sum()))[:_MOST_DRIVERS]
    events = {name: marks for name, at in inputs.events(series).items() if (marks := chart.marks(at))}
    return {
        "first": show(times[0]),
        "steps": list(zip(map(show, times[1:]), forecast[:, [-1, low, request.median, high]].tolist(), strict=True)),
        "origin": chart.x(steps - 0.5),
        "ticks": [(chart.y(tick), f"{tick:,.12g}") for tick in chart.ticks()],
        "actual": "".join(chart.line(at, part) for at, part in actual),
        "fans": [
            (kind, chart.area(at, found[:, low], found[:, high]), chart.line(at, found[:, request.median]))
            for kind, at, found in fans
        ],
        "events": events,
        "parts": [(name, *_summary(parts[name])) for name in strongest],
    }


def _summary(part: np.ndarray) -> tuple[float, float, float]:
    """The sum, which for a whole season is 0 and not its rounding error, and the lowest and highest step."""
    return part.sum() * (abs(part.sum()) > 1e-6 * np.abs(part).sum()), part.min(), part.max()


def _number(value: float) -> str:
    """Three significant digits, and all those before the point."""
    if pd.isna(value):
        return ""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value + 0.0:.3g}"
