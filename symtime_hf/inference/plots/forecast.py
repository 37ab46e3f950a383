"""Fan charts of forecasts and backtests."""

from typing import TYPE_CHECKING

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from symtime_hf.data.panel import Panel
from symtime_hf.inference.forecast import Request
from symtime_hf.inference.plots.canvas import (
    BLUE,
    GREY,
    RED,
    SHOWN,
    Canvas,
    choose,
    draw_line,
    drawing,
    set_title,
    subplots,
    times_of,
)

if TYPE_CHECKING:
    from symtime_hf.inference.backtest import Backtest


def plot_forecast(canvas: Canvas, panel: Panel, forecasts: np.ndarray, request: Request) -> None:
    """A fan chart: the recent history, the median, and a band for each pair of quantiles."""
    shown, note = choose(np.abs(forecasts[..., -1]).mean(axis=-1), "the largest")
    with drawing(canvas, f"Forecast of the next {request.horizon:,} steps{note}") as figure:
        for axes, (series, channel) in zip(subplots(figure, len(shown)), shown, strict=True):
            values = panel.series[series][:, channel]
            start = max(0, len(values) - max(3 * request.horizon, 72))
            times = times_of(panel, series, start, len(values) + request.horizon)
            draw_line(axes, times[: -request.horizon], values[start:], "History")
            _fan(axes, times[-request.horizon - 1 :], forecasts[series, channel], request, values[-1])
            set_title(axes, panel, series, channel)


def plot_backtest(canvas: Canvas, backtest: "Backtest", scores: pd.DataFrame) -> None:
    """The forecasts from each origin over what happened; with many series, the spread of their errors too."""
    panel, request = backtest.panel, backtest.request
    each, overall = scores.iloc[:-1], scores.iloc[-1]
    ranked = each["relative_mae"].sort_values(na_position="first").index
    crowded = len(ranked) > SHOWN
    shown = ranked[np.linspace(0, len(ranked) - 1, SHOWN - 1).round().astype(int)] if crowded else each.index
    note = f"\n{len(shown)} of {len(ranked):,} series, from best to worst" * crowded
    ratio = overall["relative_mae"]
    verdict = "seasonal naive is exact" if np.isnan(ratio) else f"{ratio:.2f} times seasonal naive's error"
    title = (
        f"Backtest: {verdict}; the {np.ptp(request.levels):.0%} band held {overall['coverage']:.0%} of the values{note}"
    )
    with drawing(canvas, title) as figure:
        grid = subplots(figure, len(shown) + crowded)
        for axes, (series, channel) in zip(grid, shown, strict=False):
            rows = [row for row, origin in enumerate(backtest.origins) if origin[:2] == (series, channel)][-20:]
            values = panel.series[series][:, channel]
            start = max(0, backtest.origins[rows[0]].steps - max(2 * request.horizon, 20))
            times = times_of(panel, series, start, len(values))
            for row in rows:
                span = times[backtest.origins[row].steps - start :][: request.horizon]
                axes.plot(span, backtest.naive[row], color=GREY, lw=0.9, ls=":", label="Seasonal naive")
                axes.axvline(span[0], color=GREY, lw=0.5)
                _fan(axes, span, backtest.forecasts[row], request)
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
    """Bands and the median, opening from the `last` observed value if it is given."""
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
