"""Fan charts of forecasts and backtests."""

import itertools
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from symtime_hf.data.panel import Panel
from symtime_hf.inference.forecast import Request
from symtime_hf.inference.outlook import Outlook
from symtime_hf.inference.plots.canvas import (
    BLUE,
    GREY,
    INK,
    RED,
    SHOWN,
    Canvas,
    cells,
    choose,
    draw_line,
    drawing,
    group_thousands,
    set_title,
    shorten,
    subplots,
    times_of,
)

if TYPE_CHECKING:
    from symtime_hf.inference.backtest import Backtest

_COLOURS = ("#2a9d8f", "#e08a00", "#8e5bc4", RED, "#a6761d", "#d957a0")
_PATHS_SHOWN = 30


def plot_forecast(canvas: Canvas, outlook: Outlook) -> None:
    """A fan chart: the recent history, the median, an interval for each pair of quantiles, and any components."""
    panel, request, horizon = outlook.inputs.panel, outlook.request, outlook.request.horizon
    shown, note = choose(np.abs(outlook.forecasts[..., -1]).mean(axis=-1).reshape(len(panel.series), -1), "the largest")
    what = "Running total" if outlook.cumulative else "Forecast"
    with drawing(canvas, f"{what} of the next {horizon:,} steps{note}") as figure:
        colours = dict(zip(_strongest(outlook.components), itertools.cycle(_COLOURS)))
        for cell, (series, channel) in zip(cells(figure, len(shown), 1.5 if colours else 1), shown, strict=True):
            row, values = series * len(panel.channels) + channel, panel.series[series][:, channel]
            start = len(values) - 1 if outlook.cumulative else max(0, len(values) - max(3 * horizon, 72))
            times = times_of(panel, series, start, len(values) + horizon)
            grid = cell.subgridspec(2, 1, height_ratios=[3, 2]) if colours else [cell]
            axes = figure.add_subplot(grid[0])
            if not outlook.cumulative:
                draw_line(axes, times[:-horizon], values[start:], "History")
            _fan(axes, times[-horizon - 1 :], outlook.forecasts[row], request, 0 if outlook.cumulative else values[-1])
            if colours:
                parts = {name: part[row] for name, part in outlook.components.items()}
                axes.plot(times[-horizon:], parts.pop("level"), color=INK, ls="--", lw=1, label="Level")
                _stack(figure.add_subplot(grid[1]), times[-horizon - 1 :], parts, colours)
            events = outlook.inputs.events(series)
            for height, name in enumerate([name for name in colours or events if name in events][: len(_COLOURS)]):
                steps = events[name][(events[name] >= start) & (events[name] < start + len(times))] - start
                style: dict[str, Any] = {"color": colours.get(name, _COLOURS[height]), "ms": 4, "label": _label(name)}
                axes.plot(
                    times[steps],
                    [0.02 + 0.04 * height] * len(steps),
                    "^",
                    transform=axes.get_xaxis_transform(),
                    **style,
                )
            set_title(axes, panel, series, channel)


def plot_paths(canvas: Canvas, panel: Panel, drawn: np.ndarray) -> None:
    """The recent history and the first few of `drawn` `(series, channels, paths, horizon)`."""
    (shown, note), horizon = choose(np.abs(drawn).mean(axis=(2, 3)), "the largest"), drawn.shape[-1]
    count = min(drawn.shape[2], _PATHS_SHOWN)
    with drawing(canvas, f"{count} possible paths of the next {horizon:,} steps{note}") as figure:
        for axes, (series, channel) in zip(subplots(figure, len(shown)), shown, strict=True):
            values = panel.series[series][:, channel]
            start = max(0, len(values) - max(3 * horizon, 72))
            times = times_of(panel, series, start, len(values) + horizon)
            draw_line(axes, times[:-horizon], values[start:], "History")
            paths = np.vstack([np.full(count, values[-1]), drawn[series, channel, :count].T])
            axes.plot(times[-horizon - 1 :], paths, color=BLUE, lw=0.7, alpha=0.35)[0].set_label("Sample path")
            set_title(axes, panel, series, channel)


def plot_backtest(canvas: Canvas, backtest: "Backtest", scores: pd.DataFrame) -> None:
    """The forecasts from each origin over what happened; with many series, the spread of their errors too."""
    outlook = backtest.outlook
    panel, request = outlook.inputs.panel, outlook.request
    each, overall = scores.iloc[:-1], scores.iloc[-1]
    ranked = each["relative_mae"].sort_values(na_position="first").index
    crowded = len(ranked) > SHOWN
    shown = ranked[np.linspace(0, len(ranked) - 1, SHOWN - 1).round().astype(int)] if crowded else each.index
    note = f"\n{len(shown)} of {len(ranked):,} series, from best to worst" * crowded
    ratio = overall["relative_mae"]
    verdict = "seasonal naive is exact" if np.isnan(ratio) else f"{ratio:.2f} times seasonal naive's error"
    held = f"the {np.ptp(request.levels):.0%} interval held {overall['coverage']:.0%} of the values"
    with drawing(canvas, f"Backtest: {verdict}; {held}{note}") as figure:
        grid = subplots(figure, len(shown) + crowded)
        for axes, (series, channel) in zip(grid, shown, strict=False):
            rows = [row for row, origin in enumerate(outlook.origins) if origin[:2] == (series, channel)][-20:]
            values = panel.series[series][:, channel]
            start = max(0, outlook.origins[rows[0]].steps - max(2 * request.horizon, 20))
            times = times_of(panel, series, start, len(values))
            for row in rows:
                span = times[outlook.origins[row].steps - start :][: request.horizon]
                axes.plot(span, backtest.naive[row], color=GREY, lw=0.9, ls=":", label="Seasonal naive")
                axes.axvline(span[0], color=GREY, lw=0.5)
                _fan(axes, span, outlook.forecasts[row], request)
                if outlook.cumulative:
                    draw_line(axes, span, backtest.actual[row], "Actual running total")
            if not outlook.cumulative:
                draw_line(axes, times, values[start:], "Actual")
            ratio = each["relative_mae"][series, channel]
            set_title(axes, panel, series, channel, "" if np.isnan(ratio) else f" ({ratio:.2f} of naive's error)")
        if crowded:
            grid[-1].hist(each["relative_mae"].dropna().clip(upper=2), bins=40, range=(0, 2), color=BLUE)
            grid[-1].axvline(1, color=RED, ls="--")
            grid[-1].set(
                title=f"All series: {(each['relative_mae'] < 1).mean():.0%} beat seasonal naive", ylabel="Series"
            )
            grid[-1].set_xlabel("Error over seasonal naive's (2 and above in the last bar)")


def _fan(axes: Axes, times: np.ndarray, forecast: np.ndarray, request: Request, last: float | None = None) -> None:
    """Intervals and the median, opening from the `last` observed value if it is given."""
    if last is not None:
        forecast = np.vstack([np.full(forecast.shape[1], last), forecast])
    order = np.argsort(request.levels)
    pairs = len(order) // 2
    for depth, (low, high) in enumerate(zip(order[:pairs], order[::-1], strict=False)):
        label = f"Quantiles {request.levels[low]:g} to {request.levels[high]:g}"
        axes.fill_between(
            times,
            forecast[:, low],
            forecast[:, high],
            color=matplotlib.colormaps["Blues"](0.22 + 0.4 * depth / pairs),
            lw=0,
            label=label,
        )
    if len(times) == 1:
        axes.vlines(times, *forecast[0, list(request.band)], color=BLUE, alpha=0.25, lw=5)
    marker = "." if request.horizon <= 3 else ""
    axes.plot(times, forecast[:, request.median], color=BLUE, lw=1.6, marker=marker, label="Median forecast")


def _strongest(components: dict[str, np.ndarray]) -> list[str]:
    """The season, and the covariates that get a colour of their own."""
    names = list(components)[1:]
    return [*names[:1], *sorted(names[1:], key=lambda name: -np.abs(components[name]).sum())][: len(_COLOURS)]


def _stack(axes: Axes, times: np.ndarray, parts: dict[str, np.ndarray], colours: dict[str, str]) -> None:
    """What each part adds to the level, as bars above and below zero. `times` starts a step before them."""
    bars = [(name, parts[name], colour) for name, colour in colours.items()]
    if others := [part for name, part in parts.items() if name not in colours]:
        bars.append(("other covariates", np.sum(others, axis=0), GREY))
    above, below = np.zeros((2, len(times) - 1))
    edges = np.append(times[:-1] + np.diff(times) / 2, times[-1] + (times[-1] - times[-2]) / 2)
    for name, part, colour in bars:
        base = np.where(part >= 0, above, below)
        low, high = (np.append(edge, edge[-1]) for edge in (base, base + part))
        axes.fill_between(edges, low, high, step="post", color=colour, lw=0, label=_label(name))
        above, below = above + part.clip(0), below + part.clip(max=0)
    axes.axhline(0, color=GREY, lw=0.8)
    axes.set_ylabel("Added to the level")
    group_thousands(axes)


def _label(name: str) -> str:
    """A legend drops the labels that start with an underscore."""
    return f" {shorten(name, 24)}"
