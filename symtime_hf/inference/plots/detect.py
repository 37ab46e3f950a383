"""The plot of anomaly scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symtime_hf.data.panel import Panel
from symtime_hf.inference.plots.canvas import (
    BLUE,
    GREY,
    RED,
    Canvas,
    cells,
    choose,
    draw_line,
    drawing,
    set_title,
    times_of,
)


def plot_detection(canvas: Canvas, panel: Panel, detections: Sequence[Any]) -> None:
    """Each series with its flagged steps, over its scores and the threshold."""
    peaks = [np.nan_to_num(found.channel_scores).reshape(len(found.scores), -1).max(axis=0) for found in detections]
    shown, note = choose(np.array(peaks), "those with the highest scores")
    flagged = sum(int(found.flags.sum()) for found in detections)
    with drawing(canvas, f"{flagged:,} of {panel.lengths.sum():,} steps flagged{note}") as figure:
        for cell, (series, channel) in zip(cells(figure, len(shown), 1.3), shown, strict=True):
            top, bottom = cell.subgridspec(2, 1, height_ratios=[2.2, 1], hspace=0).subplots(sharex=True)
            values, found = panel.series[series][:, channel], detections[series]
            times = times_of(panel, series, 0, len(values))
            draw_line(top, times, values, "Values", 0.8)
            top.plot(times[found.flags], values[found.flags], "o", color=RED, ms=4, label="Flagged")
            if len(panel.channels) > 1:
                bottom.plot(times, found.channel_scores[:, channel], color=GREY, lw=0.8, label="This channel's score")
            bottom.plot(times, found.scores, color=BLUE, lw=0.8, label="Score")
            bottom.axhline(found.threshold, color=RED, lw=0.9, ls="--", label="Threshold")
            set_title(top, panel, series, channel)
