"""Reconciliation: the least change to the forecasts of series and of their totals that makes the means add up."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from symtime_hf.data.hierarchy import Hierarchy
from symtime_hf.data.panel import Panel
from symtime_hf.inference.forecast import Origin


def reconcile(
    hierarchy: Hierarchy,
    panel: Panel,
    origins: Sequence[Origin],
    means: np.ndarray,
    widths: np.ndarray,
    floors: np.ndarray,
) -> np.ndarray:
    """`means` (origins, horizon) by weighted least squares, in which those with wide intervals give way most.

    Args:
        widths: like `means`, of the prediction intervals.
        floors: (origins,), zero or minus infinity.
    """
    counts = [len(members) for members in hierarchy.members]
    totals = np.repeat(np.arange(len(counts)), counts)
    summing = sparse.csr_array((np.ones(len(totals)), (totals, np.concatenate(hierarchy.members))))
    together = defaultdict(list)
    for row, (series, channel, steps) in enumerate(origins):
        node, other = (channel, series) if hierarchy.of_channels else (series, channel)
        together[other, len(panel.series[series]) - steps].append((row, node))

    result = np.empty_like(means)
    for pairs in together.values():
        rows, nodes = np.transpose(pairs)
        # A series that had not begun at this origin is a certain zero.
        given, spread, lowest = np.zeros((3, sum(summing.shape), means.shape[1]))
        given[nodes], spread[nodes], lowest[nodes] = means[rows], widths[rows], floors[rows, None]
        parts = np.maximum(_least_squares(summing, given, spread), lowest[: summing.shape[1]])
        result[rows] = np.vstack([parts, summing @ parts])[nodes]
    return result


def _least_squares(summing: sparse.csr_array, means: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """The series' reconciled means, from those of the series and then the totals, (nodes, horizon)."""
    count = summing.shape[1]
    variances = np.square(widths / (widths.max() or 1)) + 1e-14
    gaps = means[count:] - summing @ means[:count]
    parts = means[:count].copy()
    for step, variance in enumerate(variances.T):
        system = (summing * variance[:count]) @ summing.T + sparse.diags_array(variance[count:])
        parts[:, step] += variance[:count] * (summing.T @ np.atleast_1d(spsolve(system.tocsc(), gaps[:, step])))
    return parts
