"""What all the plots share: the style, the layout, and the choice of at most six series."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from symtime_hf.data.panel import Panel
from symtime_hf.storage import atomic

Canvas = str | os.PathLike[str] | Figure

SHOWN = 6
INK, BLUE, RED, GREY = "#30343b", "#1668c1", "#d1432b", "#8b919a"
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # users' names are text, whatever dollar signs they hold
    "text.usetex": False,
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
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


@contextmanager
def drawing(canvas: Canvas, title: str) -> Iterator[Figure]:
    """A figure in the house style; on leaving, it gets its title and legend, and is saved if `canvas` is a path."""
    with matplotlib.rc_context(_STYLE):
        figure = canvas if isinstance(canvas, Figure) else Figure()
        figure.set_layout_engine("constrained")
        yield figure
        figure.suptitle(title, x=0.008, ha="left", fontsize=12, fontweight="bold", color=INK)
        legend: dict[str, Any] = {}
        for axes in figure.axes:
            legend |= dict(zip(*axes.get_legend_handles_labels()[::-1], strict=True))
        if legend:
            figure.legend(list(legend.values()), list(legend), loc="outside lower center", ncols=min(len(legend), 6))
        if not isinstance(canvas, Figure):
            check_format(Path(canvas))
            with atomic(Path(canvas)) as scratch:
                figure.savefig(scratch, dpi=130)


def choose(weights: np.ndarray, which: str) -> tuple[list[tuple[int, int]], str]:
    """The (series, channel) pairs of greatest weight, and words for the title if some are left out."""
    crowded = weights.size > SHOWN
    order = np.argsort(-weights, axis=None, kind="stable")[:SHOWN] if crowded else range(weights.size)
    note = f"\n{SHOWN} of {weights.size:,} series: {which}" * crowded
    return [divmod(int(place), weights.shape[1]) for place in order], note


def cells(figure: Figure, count: int, stretch: float = 1.0) -> list[Any]:
    columns = 1 if count < 4 else 2
    rows = -(-count // columns)
    figure.set_size_inches(9 if columns == 1 else 12, stretch * (4.2 if rows == 1 else 0.8 + 2.3 * rows))
    grid = figure.add_gridspec(rows, columns)
    return [grid[place] for place in range(count)]


def subplots(figure: Figure, count: int) -> list[Axes]:
    return [figure.add_subplot(cell) for cell in cells(figure, count)]


def times_of(panel: Panel, series: int, start: int, stop: int) -> np.ndarray:
    times = panel.axis.times([(series, start, stop)])
    if isinstance(times, pd.PeriodIndex):
        times = times.to_timestamp()
    if isinstance(times, pd.TimedeltaIndex):
        times = times.total_seconds()
    return (times.tz_localize(None) if isinstance(times, pd.DatetimeIndex) else times).to_numpy()


def draw_line(axes: Axes, times: np.ndarray, values: np.ndarray, label: str, width: float = 1.2) -> None:
    """A line, with dots for the values between two gaps, which a line would not show."""
    seen = np.pad(np.isfinite(values), 1)
    alone = seen[1:-1] & ~seen[:-2] & ~seen[2:]
    axes.plot(times, values, color=INK, lw=width, label=label)
    axes.plot(times[alone], values[alone], ".", color=INK, ms=3)


def set_title(axes: Axes, panel: Panel, series: int, channel: int, note: str = "") -> None:
    name, column = series_name(panel, series), str(panel.channels[channel])
    axes.set_title(shorten(name if name and column == "value" else f"{name}: {column}" if name else column, 50) + note)
    group_thousands(axes)


def group_thousands(axes: Axes) -> None:
    if np.ptp(axes.get_ylim()) > 10:
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))


def series_name(panel: Panel, series: int) -> str:
    return shorten(", ".join(str(column.iloc[series]) for _, column in panel.ids.items()), 40)


def shorten(text: str, most: int) -> str:
    text = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
    return text if len(text) <= most else text[: most - 1] + "…"
