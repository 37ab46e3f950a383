"""Reconciliation: the least change to the forecasts of series and of their totals that makes the means add up."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from symtime_hf.data.hierarchy import Hierarchy
from symtime_hf.data.panel import Panel
from symtime_hf.inference.forecast import Origin
from symtime_hf.models import QUANTILE_LEVELS

_WIDTH = 3.0  # standard deviations, of a normal distribution


def interval_widths(quantiles: np.ndarray) -> np.ndarray:
    """Of the 80% interval, and a little of the 98% one, which is all that a rare count has. Levels are the model's."""
    low, high, lowest, highest = (quantiles[..., QUANTILE_LEVELS.index(level)] for level in (0.1, 0.9, 0.01, 0.99))
    return high - low + (highest - lowest) / 10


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
        widths: like `means`, from `interval_widths`.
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
    parts = means[:count] + _shared_bias(means[-1] - means[:count].sum(0), widths[:count], widths[-1])
    variances = np.square(widths / (widths.max() or 1)) + 1e-14
    gaps = means[count:] - summing @ parts
    for step, variance in enumerate(variances.T):
        system = (summing * variance[:count]) @ summing.T + sparse.diags_array(variance[count:])
        parts[:, step] += variance[:count] * (summing.T @ np.atleast_1d(spsolve(system.tocsc(), gaps[:, step])))
    return parts


def _shared_bias(gap: np.ndarray, widths: np.ndarray, width_of_whole: np.ndarray) -> np.ndarray:
    """Each series' share of the `gap` to the whole, as far as that is too large for independent errors to explain.

    Over thousands of series such errors cancel, so least squares trusts their sum; a slight bias in each does not.
    """
    chance = np.hypot(np.linalg.norm(widths, axis=0), width_of_whole) / _WIDTH
    beyond = np.abs(gap) > chance
    excess = np.where(beyond, gap - chance * (chance / np.where(beyond, gap, 1)), 0)
    return excess * np.divide(widths, widths.sum(0), out=np.zeros_like(widths), where=widths > 0)
