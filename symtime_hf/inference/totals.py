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

_SKEW_DOUBT = 0.3  # the likely error of a mean, as a share of its distance from the median


def reconcile(
    hierarchy: Hierarchy,
    panel: Panel,
    origins: Sequence[Origin],
    means: np.ndarray,
    quantiles: np.ndarray,
    floors: np.ndarray,
) -> np.ndarray:
    """`means` (origins, horizon) by weighted least squares, in which those with wide intervals give way most.

    Args:
        quantiles: (origins, horizon, levels), at `QUANTILE_LEVELS`.
        floors: (origins,), zero or minus infinity.
    """
    at = dict(zip(QUANTILE_LEVELS, np.moveaxis(quantiles, -1, 0), strict=True))
    # A normal distribution's standard deviation, mostly from the 80% interval; a rare count has only the 98% one.
    spreads, skews = (at[0.9] - at[0.1] + (at[0.99] - at[0.01]) / 10) / 3, means - at[0.5]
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
        given, spread, skew, lowest = np.zeros((4, sum(summing.shape), means.shape[1]))
        given[nodes], spread[nodes], skew[nodes], lowest[nodes] = (
            means[rows],
            spreads[rows],
            skews[rows],
            floors[rows, None],
        )
        count = summing.shape[1]
        given[:count] += _shared_bias(given[-1] - given[:count].sum(0), spread[:count], spread[-1], skew[:count].sum(0))
        parts = np.maximum(_least_squares(summing, given, spread), lowest[:count])
        result[rows] = np.vstack([parts, summing @ parts])[nodes]
    return result


def _shared_bias(gap: np.ndarray, spreads: np.ndarray, spread_of_whole: np.ndarray, skew: np.ndarray) -> np.ndarray:
    """Each series' part of the `gap` between their sum and the whole, as far as a bias that they share explains it.

    Least squares trusts the sum of many series, as their errors would cancel; a slight bias in each does not. One is
    likely where the gap is larger than chance makes it, or the means rest on long tails, as those of rare counts do.
    """
    chance = np.hypot(np.linalg.norm(spreads, axis=0), spread_of_whole)
    in_all = np.maximum(np.abs(gap), np.hypot(chance, _SKEW_DOUBT * skew))
    bias = gap * (1 - np.square(chance / np.where(in_all > 0, in_all, 1)))
    return bias * np.divide(spreads, spreads.sum(0), out=np.zeros_like(spreads), where=spreads > 0)


def _least_squares(summing: sparse.csr_array, means: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """The series' reconciled means, from those of the series and then the totals, (nodes, horizon)."""
    count = summing.shape[1]
    variances = np.square(spreads / (spreads.max() or 1)) + 1e-14
    parts, gaps = means[:count].copy(), means[count:] - summing @ means[:count]
    for step, variance in enumerate(variances.T):
        system = (summing * variance[:count]) @ summing.T + sparse.diags_array(variance[count:])
        parts[:, step] += variance[:count] * (summing.T @ np.atleast_1d(spsolve(system.tocsc(), gaps[:, step])))
    return parts
