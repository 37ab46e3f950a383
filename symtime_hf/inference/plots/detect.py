"""The plot of anomaly scores."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from symtime_hf.data.panel import Panel
from symtime_hf.inference.detect import Detection
from symtime_hf.inference.incidents import Incident, find_incidents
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


def plot_detection(canvas: Canvas, panel: Panel, detections: Sequence[Detection]) -> None:
    """Each series over its scores and the threshold. Incidents are shaded, in red where a channel is to blame."""
    incidents = list(map(find_incidents, detections))
    shown, note = choose(
        np.array([found.channel_scores.max(0) for found in detections]), "those with the highest scores"
    )
    count, flagged = sum(map(len, incidents)), sum(int(found.flags.sum()) for found in detections)
    title = f"{count:,} incident{'s' * (count != 1)}; {flagged:,} of {panel.lengths.sum():,} steps flagged{note}"
    with drawing(canvas, title) as figure:
        for cell, (series, channel) in zip(cells(figure, len(shown), 1.3), shown, strict=True):
            top, bottom = cell.subgridspec(2, 1, height_ratios=[2.2, 1], hspace=0).subplots(sharex=True)
            values, found = panel.series[series][:, channel], detections[series]
            times = times_of(panel, series, 0, len(values))
            draw_line(top, times, values, "Values", 0.8)
            own = [incident for incident in incidents[series] if channel in incident.channels]
            others = [incident for incident in incidents[series] if channel not in incident.channels]
            _shade(top, times, others, GREY, "Incident in another channel")
            marked = found.flags & _shade(top, times, own, RED, "Incident")
            top.plot(times[marked], values[marked], "o", color=RED, ms=3, label="Flagged")
            if len(panel.channels) > 1:
                bottom.plot(times, found.channel_scores[:, channel], color=GREY, lw=0.8, label="This channel's score")
            bottom.plot(times, found.scores, color=BLUE, lw=0.8, label="Score")
            bottom.axhline(found.threshold, color=RED, lw=0.9, ls="--", label="Threshold")
            bottom.set_yscale("asinh", linear_width=found.threshold)
            bottom.yaxis.set_major_formatter("{x:g}")
            bottom.set_ylim(bottom=0)
            set_title(top, panel, series, channel)


def _shade(axes: Axes, times: np.ndarray, incidents: list[Incident], colour: str, label: str) -> np.ndarray:
    """Returns the steps within them. The edge keeps a single step in sight."""
    inside = np.zeros(len(times), bool)
    for incident in incidents:
        inside[incident.start : incident.end + 1] = True
    if incidents:
        whole_height = axes.get_xaxis_transform()
        axes.fill_between(times, 0, 1, inside, color=colour, alpha=0.18, lw=2, transform=whole_height, label=label)
    return inside
