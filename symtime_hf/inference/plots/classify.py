"""Plots with a mark for each series: classes and embeddings."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from symtime_hf.data.panel import Panel
from symtime_hf.inference.plots.canvas import BLUE, INK, Canvas, drawing, series_name, shorten, subplots

_CLASSES = 30


def plot_classes(canvas: Canvas, predicted: np.ndarray, actual: np.ndarray | None) -> None:
    """A confusion matrix; without true labels, the count of each predicted class."""
    guesses = pd.Series(predicted).astype(str)
    if actual is None:
        with drawing(canvas, f"Predicted classes of {len(guesses):,} series") as figure:
            counts = guesses.value_counts()[:_CLASSES][::-1]
            axes = subplots(figure, 1)[0]
            axes.barh(range(len(counts)), counts, tick_label=[shorten(name, 24) for name in counts.index], color=BLUE)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        return
    truth = pd.Series(actual).astype(str)
    common = pd.concat([truth, guesses]).value_counts().index
    names = sorted(common[:_CLASSES], key=lambda name: (len(name) if name.isdecimal() else 0, name))
    matrix = pd.crosstab(truth, guesses).reindex(index=names, columns=names, fill_value=0).to_numpy()
    note = f"\nthe {_CLASSES} commonest of {len(common):,} classes" * (len(common) > _CLASSES)
    with drawing(canvas, f"Accuracy {(truth == guesses).mean():.1%} on {len(truth):,} series{note}") as figure:
        side = 4 + 0.2 * len(names)
        figure.set_size_inches(side + 0.5, side)
        axes, shares = figure.subplots(), matrix / matrix.sum(axis=1, keepdims=True).clip(1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for row, column in np.argwhere(matrix):
            colour = "white" if shares[row, column] > 0.55 else INK
            axes.text(column, row, str(matrix[row, column]), ha="center", va="center", color=colour)
        labels = [shorten(name, 24) for name in names]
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
    with drawing(canvas, f"Embeddings of {len(points):,} series") as figure:
        axes = subplots(figure, 1)[0]
        axes.scatter(points[:, 0], points[:, 1], s=18, color=BLUE, alpha=0.7, linewidths=0)
        for series, point in enumerate(points if len(points) <= 30 else []):
            axes.annotate(series_name(panel, series), point, xytext=(4, 4), textcoords="offset points")
        axes.set(xlabel="First principal component", ylabel="Second")
        axes.margins(0.1)
