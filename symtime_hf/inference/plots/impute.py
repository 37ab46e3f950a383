"""The plot of filled gaps."""

from collections.abc import Sequence

import numpy as np

from symtime_hf.data.panel import Panel
from symtime_hf.inference.plots.canvas import RED, Canvas, choose, draw_line, drawing, set_title, subplots, times_of


def plot_imputation(canvas: Canvas, panel: Panel, filled: Sequence[np.ndarray]) -> None:
    """The filled gaps among the observed values; of a long series, the stretch with most gaps."""
    gaps = np.array([np.isnan(values).sum(axis=0) for values in panel.series])
    shown, note = choose(gaps, "those with most gaps")
    with drawing(canvas, f"{gaps.sum():,} values filled{note}") as figure:
        for axes, (series, channel) in zip(subplots(figure, len(shown)), shown, strict=True):
            values = panel.series[series][:, channel]
            width = min(len(values), 1000 if len(shown) < 3 else 400)
            counts = np.concatenate([[0], np.cumsum(np.isnan(values))])
            crowding = np.abs(counts[width:] - counts[:-width] - width / 3)  # gaps, with enough values around them
            best = np.flatnonzero(crowding == crowding.min())
            start = best[len(best) // 2]
            times, span = times_of(panel, series, start, start + width), slice(start, start + width)
            missing, line = np.isnan(values[span]), filled[series][span, channel]
            touching = np.convolve(missing, [1, 1, 1])[1:-1] > 0
            draw_line(axes, times, values[span], "Observed")
            axes.plot(
                times,
                np.where(touching, line, np.nan),
                ".-",
                color=RED,
                ms=4,
                markevery=missing.tolist(),
                label="Filled",
            )
            set_title(axes, panel, series, channel, f" ({width:,} of {len(values):,} steps)" * (width < len(values)))
