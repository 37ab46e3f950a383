"""Anomaly scores for a panel's series."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from symtime_hf.inference.distributed import Runner

if TYPE_CHECKING:
    from symtime_hf.models import SymTimeForAnomalyDetection

Pair = tuple[np.ndarray, np.ndarray | None]


@dataclass
class Detection:
    """
    Args:
        scores: (time,) how unusual each step is. Normal steps score below 1.
        flags: (time,) whether the score is above `threshold`.
        channel_scores: (time, channels) the same score for each channel.
        threshold: 1 over the sensitivity.
        channel_kinds: (time, channels) the index in `ANOMALY_KINDS` of the likeliest fault, if there is one.
    """

    scores: np.ndarray
    flags: np.ndarray
    channel_scores: np.ndarray
    threshold: float
    channel_kinds: np.ndarray

    @classmethod
    def of(cls, scores: Any, channel_scores: Any, channel_kinds: Any, threshold: float) -> "Detection":
        """From the model's tensors for one series."""
        scores, channel_scores = (x.double().cpu().numpy() for x in (scores, channel_scores))
        return cls(scores, scores > threshold, channel_scores, threshold, channel_kinds.cpu().numpy())


def threshold_for(sensitivity: float) -> float:
    if isinstance(sensitivity, bool) or not (isinstance(sensitivity, Real) and 0 < sensitivity < math.inf):
        raise ValueError(f"`sensitivity` must be a number above 0, not {sensitivity!r}")
    return 1 / float(sensitivity)


def detect_series(
    model: "SymTimeForAnomalyDetection", runner: Runner, pairs: Sequence[Pair], threshold: float = 1.0
) -> list[Detection]:
    """Score each series (time, channels) against its reference, or against the rest of itself."""
    import torch

    from symtime_hf.models.batching import stack_padded

    shared = all(reference is pairs[0][1] for _, reference in pairs)

    def score(batch: list[Pair]) -> list[Detection]:
        lengths = [len(values) for values, _ in batch]
        references = [reference for _, reference in batch[: 1 if shared else None] if reference is not None]
        out = model(
            stack_padded([values for values, _ in batch], model.device),
            reference_values=stack_padded(references, model.device) if references else None,
            lengths=torch.tensor(lengths, device=model.device),
            return_loss=False,
        )
        found = out.anomaly_scores, out.channel_scores, out.channel_kinds
        return [
            Detection.of(found[0][row, -n:], found[1][row, -n:], found[2][row, -n:], threshold)
            for row, n in enumerate(lengths)
        ]

    sizes = [values.size + (0 if shared or reference is None else reference.size) for values, reference in pairs]
    return runner.map(score, pairs, sizes, model.device)
