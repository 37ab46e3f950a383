"""From several kinds of evidence to one anomaly score.

The settings were chosen on faults injected into synthetic series and into the training parts of public data.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

SURPRISE_SPANS = (1, 9, 49)
WINDOWS = (6, 48)


@dataclass(frozen=True)
class View:
    """One way to weigh the evidence: surprise at each span, the three distances for each window, the relations.

    Args:
        least_limits: The smallest amount of each kind that may count as one unit.
        reach: Else the unit lies this many times as far above the upper quartile of normal as that is from the median.
        power: Above 1, one kind of evidence is enough; below 1, several must agree.
        spans: For each weight, the moving averages that it applies in turn.
    """

    weights: tuple[float, ...]
    least_limits: tuple[float, ...]
    reach: float
    power: float
    spans: dict[tuple[int, ...], float]
    least_threshold: float

    def limits(self, usual: np.ndarray) -> np.ndarray:
        middle, high = np.quantile(usual, [0.5, 0.75], axis=0)
        return np.maximum(high + self.reach * (high - middle), self.least_limits)

    def scores(self, evidence: np.ndarray, limits: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """(time, 1 + channels): of all the channels together, then of each."""
        votes = np.log2(1 + (evidence / limits) ** 2) ** self.power
        # Most channels follow no other, so that last kind only adds to the rest.
        each = (votes @ np.divide(self.weights, sum(self.weights[:-1]))) ** (1 / self.power) * observed
        sharp, total = np.column_stack([np.sqrt((each**2).mean(1)), each]), 0.0
        for spans, weight in self.spans.items():
            smooth = sharp
            for span in spans:
                smooth = uniform_filter1d(smooth, span, axis=0).clip(0)
            total += weight * smooth
        return total * np.column_stack([observed.any(1), observed])

    def threshold(self, usual_scores: np.ndarray, trusted: bool) -> float:
        # A reference is normal all through; of a series alone, only the bulk can be taken to be.
        level, margin = (0.99, 0.75) if trusted else (0.75, 8)
        middle, high = np.quantile(usual_scores[:, 0], [0.5, level])
        return max(self.least_threshold, float(high + margin * (high - middle)))


# What is plain at once. A lower threshold would flag the ordinary events of sparse counts.
SUDDEN = View((1, 0.5, 0.5, 0, 0, 0, 2, 1.5, 1, 2), (1.5, 1, 0.8, *(0.15, 0.15, 0.1) * 2, 0.3), 4, 1.5, {(): 1}, 1.3)
# What is faint but lasts.
LASTING = View(
    (1, 0.5, 0.5, 4, 3, 2, 1.5, 1, 2.5, 2),
    (1.5, 1, 0.8, *(0.03, 0.03, 0.05) * 2, 0.1),
    reach=1,
    power=0.5,
    spans={(): 1 / 8, (49,): 3 / 8, (201, 101): 4 / 8},
    least_threshold=0.6,
)


def fuse(
    evidence: np.ndarray, observed: np.ndarray, usual: np.ndarray, usual_observed: np.ndarray, trusted: bool
) -> tuple[np.ndarray, float]:
    """Scores (time, 1 + channels) and their threshold, from `evidence` (time, channels, kinds).

    `usual` is the evidence on the reference, or the same again if there is none to be `trusted`.
    """
    shares, thresholds = [], []
    for view in (SUDDEN, LASTING):
        limits = view.limits(usual)
        thresholds.append(view.threshold(view.scores(usual, limits, usual_observed), trusted))
        if view is LASTING:  # what is faintly odd all through the series marks no part of it
            limits = np.maximum(limits, 2 * np.median(evidence, 0))
        shares.append(view.scores(evidence, limits, observed) / thresholds[-1])
    # Either view can put a step past the threshold; on each side of it, the lasting one does most of the ranking.
    sudden, lasting = shares
    return thresholds[0] * np.where(sudden > 1, np.maximum(lasting, 1) + (sudden - 1) / 8, lasting), thresholds[0]
