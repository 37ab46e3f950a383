"""Pictures of results. Each shows at most six series, and says which of the whole they are."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from symtime_hf.data.panel import Panel
from symtime_hf.data.writing import atomic
from symtime_hf.inference.prediction import Request

if TYPE_CHECKING:
    from symtime_hf.inference.backtest import Backtest

Canvas = str | os.PathLike[str] | Figure

_SHOWN = 6
_CLASSES = 30
_INK, _BLUE, _RED, _GREY = "#30343b", "#1668c1", "#d1432b", "#8b919a"
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # users' names are text, whatever dollar signs they hold
    "text.usetex": False,
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "axes.xmargin": 0.01,
    "grid.color": "#e9ebee",
    "lines.linewidth": 1.2,
    "legend.frameon": False,
    "date.converter": "concise",
}


def check_format(path: Path) -> None:
    if path.suffix[1:].lower() not in set(FigureCanvasBase.get_supported_filetypes()) - {"pgf"}:
        raise ValueError(f"cannot tell what format to draw {path.name} in; end it in .png, .svg or .pdf")


def plot_forecast(canvas: Canvas, panel: Panel, forecasts: np.ndarray, request: Request) -> None:
    """A fan chart: the recent history, the median, and a band for each pair of quantiles."""
    shown, note = _choose(np.abs(forecasts[..., -1]).mean(axis=-1), "the largest")
    with _drawing(canvas, f"Forecast of the next {request.horizon:,} steps{note}") as figure:
        for axes, (series, channel) in zip(_grid(figure, len(shown)), shown, strict=True):
            values = panel.series[series][:, channel]
            start = max(0, len(values) - max(3 * request.horizon, 72))
            times = _times(panel, series, start, len(values) + request.horizon)
            _line(axes, times[: -request.horizon], values[start:], "History")
            _fan(axes, times[-request.horizon - 1 :], forecasts[series, channel], request, values[-1])
            _title(axes, panel, series, channel)


def plot_imputation(canvas: Canvas, panel: Panel, filled: Sequence[np.ndarray]) -> None:
    """The filled gaps among the observed values; of a long series, the stretch with most gaps."""
    gaps = np.array([np.isnan(values).sum(axis=0) for values in panel.series])
    shown, note = _choose(gaps, "those with most gaps")
    with _drawing(canvas, f"{gaps.sum():,} values filled{note}") as figure:
        for axes, (series, channel) in zip(_grid(figure, len(shown)), shown, strict=True):
            values = panel.series[series][:, channel]
            width = min(len(values), 1000 if len(shown) < 3 else 400)
            counts = np.concatenate([[0], np.cumsum(np.isnan(values))])
            crowding = np.abs(counts[width:] - counts[:-width] - width / 3)  # gaps, with enough values around them
            best = np.flatnonzero(crowding == crowding.min())
            start = best[len(best) // 2]
            times, span = _times(panel, series, start, start + width), slice(start, start + width)
            missing, line = np.isnan(values[span]), filled[series][span, channel]
            touching = np.convolve(missing, [1, 1, 1])[1:-1] > 0
            _line(axes, times, values[span], "Observed")
            axes.plot(
                times,
                np.where(touching, line, np.nan),
                ".-",
                color=_RED,
                ms=4,
                markevery=missing.tolist(),
                label="Filled",
            )
            _title(axes, panel, series, channel, f" ({width:,} of {len(values):,} steps)" * (width < len(values)))


def plot_detection(canvas: Canvas, panel: Panel, detections: Sequence[Any]) -> None:
    """Each series with its flagged steps, over its scores and the threshold."""
    peaks = [np.nan_to_num(found.channel_scores).reshape(len(found.scores), -1).max(axis=0) for found in detections]
    shown, note = _choose(np.array(peaks), "those with the highest scores")
    flagged = sum(int(found.flags.sum()) for found in detections)
    with _drawing(canvas, f"{flagged:,} of {panel.lengths.sum():,} steps flagged{note}") as figure:
        for cell, (series, channel) in zip(_cells(figure, len(shown), 1.3), shown, strict=True):
            top, bottom = cell.subgridspec(2, 1, height_ratios=[2.2, 1], hspace=0).subplots(sharex=True)
            values, found = panel.series[series][:, channel], detections[series]
            times = _times(panel, series, 0, len(values))
            _line(top, times, values, "Values", 0.8)
            top.plot(times[found.flags], values[found.flags], "o", color=_RED, ms=4, label="Flagged")
            if len(panel.channels) > 1:
                bottom.plot(times, found.channel_scores[:, channel], color=_GREY, lw=0.8, label="This channel's score")
            bottom.plot(times, found.scores, color=_BLUE, lw=0.8, label="Score")
            bottom.axhline(found.threshold, color=_RED, lw=0.9, ls="--", label="Threshold")
            _title(top, panel, series, channel)


def plot_backtest(canvas: Canvas, backtest: "Backtest", scores: pd.DataFrame) -> None:
    """The forecasts from each origin over what happened; with many series, the spread of their errors too."""
    panel, request = backtest.panel, backtest.request
    each, overall = scores.iloc[:-1], scores.iloc[-1]
    ranked = each["relative_mae"].sort_values(na_position="first").index
    crowded = len(ranked) > _SHOWN
    shown = ranked[np.linspace(0, len(ranked) - 1, _SHOWN - 1).round().astype(int)] if crowded else each.index
    note = f"\n{len(shown)} of {len(ranked):,} series, from best to worst" * crowded
    ratio = overall["relative_mae"]
    verdict = "seasonal naive is exact" if np.isnan(ratio) else f"{ratio:.2f} times seasonal naive's error"
    title = (
        f"Backtest: {verdict}; the {np.ptp(request.levels):.0%} band held {overall['coverage']:.0%} of the values{note}"
    )
    with _drawing(canvas, title) as figure:
        grid = _grid(figure, len(shown) + crowded)
        for axes, (series, channel) in zip(grid, shown, strict=False):
            rows = [row for row, origin in enumerate(backtest.origins) if origin[:2] == (series, channel)][-20:]
            values = panel.series[series][:, channel]
            start = max(0, backtest.origins[rows[0]].steps - max(2 * request.horizon, 20))
            times = _times(panel, series, start, len(values))
            for row in rows:
                span = times[backtest.origins[row].steps - start :][: request.horizon]
                axes.plot(span, backtest.naive[row], color=_GREY, lw=0.9, ls=":", label="Seasonal naive")
                axes.axvline(span[0], color=_GREY, lw=0.5)
                _fan(axes, span, backtest.forecasts[row], request)
            _line(axes, times, values[start:], "Actual")
            ratio = each["relative_mae"][series, channel]
            _title(axes, panel, series, channel, "" if np.isnan(ratio) else f" ({ratio:.2f} of naive's error)")
        if crowded:
            grid[-1].hist(each["relative_mae"].dropna().clip(upper=2), bins=40, range=(0, 2), color=_BLUE)
            grid[-1].axvline(1, color=_RED, ls="--")
            grid[-1].set(
                title=f"All series: {(each['relative_mae'] < 1).mean():.0%} beat seasonal naive", ylabel="Series"
            )
            grid[-1].set_xlabel("Error over seasonal naive's (2 and above in the last bar)")


def plot_classes(canvas: Canvas, predicted: np.ndarray, actual: np.ndarray | None) -> None:
    """A confusion matrix; without true labels, the count of each predicted class."""
    guesses = pd.Series(predicted).astype(str)
    if actual is None:
        with _drawing(canvas, f"Predicted classes of {len(guesses):,} series") as figure:
            counts = guesses.value_counts()[:_CLASSES][::-1]
            axes = _grid(figure, 1)[0]
            axes.barh(range(len(counts)), counts, tick_label=[_short(name, 24) for name in counts.index], color=_BLUE)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        return
    truth = pd.Series(actual).astype(str)
    common = pd.concat([truth, guesses]).value_counts().index
    names = sorted(common[:_CLASSES], key=lambda name: (len(name) if name.isdecimal() else 0, name))
    matrix = pd.crosstab(truth, guesses).reindex(index=names, columns=names, fill_value=0).to_numpy()
    note = f"\nthe {_CLASSES} commonest of {len(common):,} classes" * (len(common) > _CLASSES)
    with _drawing(canvas, f"Accuracy {(truth == guesses).mean():.1%} on {len(truth):,} series{note}") as figure:
        side = 4 + 0.2 * len(names)
        figure.set_size_inches(side + 0.5, side)
        axes, shares = figure.subplots(), matrix / matrix.sum(axis=1, keepdims=True).clip(1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for row, column in np.argwhere(matrix):
            colour = "white" if shares[row, column] > 0.55 else _INK
            axes.text(column, row, str(matrix[row, column]), ha="center", va="center", color=colour)
        labels = [_short(name, 24) for name in names]
        slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if max(map(len, labels)) > 3 else {}
        axes.set_xticks(range(len(names)), labels, **slant)
        axes.set_yticks(range(len(names)), labels)
        axes.set(xlabel="Predicted", ylabel="Actual")
        axes.grid(False)


def plot_embedding(canvas: Canvas, panel: Panel, features: np.ndarray) -> None:
    """The series on their features' first two principal components, named if they are few."""
    centred = features - features.mean(axis=0)
    points = centred @ np.linalg.svd(centred[:: len(centred) // 1000 + 1], full_matrices=False)[2][:2].T
    points = np.pad(points, [(0, 0), (0, 2 - points.shape[1])])
    with _drawing(canvas, f"Embeddings of {len(points):,} series") as figure:
        axes = _grid(figure, 1)[0]
        axes.scatter(points[:, 0], points[:, 1], s=18, color=_BLUE, alpha=0.7, linewidths=0)
        for series, point in enumerate(points if len(points) <= 30 else []):
            axes.annotate(_name(panel, series), point, xytext=(4, 4), textcoords="offset points")
        axes.set(xlabel="First principal component", ylabel="Second")
        axes.margins(0.1)


@contextmanager
def _drawing(canvas: Canvas, title: str) -> Iterator[Figure]:
    """A figure in the house style; on leaving, it gets its title and legend, and is saved if `canvas` is a path."""
    with matplotlib.rc_context(_STYLE):
        figure = canvas if isinstance(canvas, Figure) else Figure()
        figure.set_layout_engine("constrained")
        yield figure
        figure.suptitle(title, x=0.008, ha="left", fontsize=12, fontweight="bold", color=_INK)
        legend: dict[str, Any] = {}
        for axes in figure.axes:
            legend |= dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
        if legend:
            figure.legend(list(legend.values()), list(legend), loc="outside lower center", ncols=min(len(legend), 6))
        if not isinstance(canvas, Figure):
            check_format(Path(canvas))
            with atomic(Path(canvas)) as scratch:
                figure.savefig(scratch, dpi=130)


def _choose(weights: np.ndarray, which: str) -> tuple[list[tuple[int, int]], str]:
    """The (series, channel) pairs of greatest weight, and words for the title if some are left out."""
    crowded = weights.size > _SHOWN
    order = np.argsort(-weights, axis=None, kind="stable")[:_SHOWN] if crowded else range(weights.size)
    note = f"\n{_SHOWN} of {weights.size:,} series: {which}" * crowded
    return [divmod(int(place), weights.shape[1]) for place in order], note


def _cells(figure: Figure, count: int, stretch: float = 1.0) -> list[Any]:
    columns = 1 if count < 4 else 2
    rows = -(-count // columns)
    figure.set_size_inches(9 if columns == 1 else 12, stretch * (4.2 if rows == 1 else 0.8 + 2.3 * rows))
    grid = figure.add_gridspec(rows, columns)
    return [grid[place] for place in range(count)]


def _grid(figure: Figure, count: int) -> list[Axes]:
    return [figure.add_subplot(cell) for cell in _cells(figure, count)]


def _times(panel: Panel, series: int, start: int, stop: int) -> np.ndarray:
    times = panel.axis.times([(series, start, stop)])
    if isinstance(times, pd.PeriodIndex):
        times = times.to_timestamp()
    if isinstance(times, pd.TimedeltaIndex):
        times = times.total_seconds()
    return (times.tz_localize(None) if isinstance(times, pd.DatetimeIndex) else times).to_numpy()


def _line(axes: Axes, times: np.ndarray, values: np.ndarray, label: str, width: float = 1.2) -> None:
    """A line, with dots for the values between two gaps, which a line would not show."""
    seen = np.pad(np.isfinite(values), 1)
    alone = seen[1:-1] & ~seen[:-2] & ~seen[2:]
    axes.plot(times, values, color=_INK, lw=width, label=label)
    axes.plot(times[alone], values[alone], ".", color=_INK, ms=3)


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
        axes.vlines(times, *forecast[0, list(request.band)], color=_BLUE, alpha=0.25, lw=5)
    marker = "." if request.horizon <= 3 else ""
    axes.plot(times, forecast[:, request.median], color=_BLUE, lw=1.6, marker=marker, label="Median forecast")


def _title(axes: Axes, panel: Panel, series: int, channel: int, note: str = "") -> None:
    name, column = _name(panel, series), str(panel.channels[channel])
    axes.set_title(_short(name if name and column == "value" else f"{name}: {column}" if name else column, 50) + note)
    if np.ptp(axes.get_ylim()) > 10:
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))


def _name(panel: Panel, series: int) -> str:
    return _short(", ".join(str(column.iloc[series]) for _, column in panel.ids.items()), 40)


def _short(text: str, most: int) -> str:
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
    return text if len(text) <= most else text[: most - 1] + "…"
