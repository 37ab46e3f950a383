"""Flagged steps gathered into incidents, each with its kind and the channels to blame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from symtime_hf.anomaly_kinds import ANOMALY_KINDS
from symtime_hf.data.frames import like
from symtime_hf.data.panel import Panel
from symtime_hf.evaluation.metrics import runs_of
from symtime_hf.inference.detect import Detection
from symtime_hf.inference.results import with_columns

LONGEST_LULL = 10  # unflagged steps within one incident
BLAME = 0.4  # of the highest channel's score


@dataclass(frozen=True)
class Incident:
    """`start`, `end` and `peak` are steps, and `end` is the last flagged one. `channels` has the worst first."""

    start: int
    end: int
    peak: int
    score: float
    kind: str
    channels: list[int]


def find_incidents(found: Detection) -> list[Incident]:
    return [_describe(found, steps) for steps in runs_of(found.flags, LONGEST_LULL)]


def _describe(found: Detection, steps: np.ndarray) -> Incident:
    scores, peak = found.channel_scores[steps], steps[found.scores[steps].argmax()]
    usual = np.sqrt((scores**2).mean(0))
    blamed = [int(channel) for channel in np.argsort(-usual, kind="stable") if usual[channel] >= BLAME * usual.max()]
    votes = np.bincount(found.channel_kinds[steps][:, blamed].ravel(), scores[:, blamed].ravel() ** 2)
    score = float(found.scores[peak])
    return Incident(int(steps[0]), int(steps[-1]), int(peak), score, ANOMALY_KINDS[votes.argmax()], blamed)


def incident_table(panel: Panel, detections: Sequence[Detection]) -> Any:
    """A row for each incident: id, "start", "end", "peak", "score", "kind" and "channels"."""
    each = list(map(find_incidents, detections))
    incidents = [incident for found in each for incident in found]
    series = np.repeat(np.arange(len(each)), [len(found) for found in each])
    times, first = panel.times(), (np.cumsum(panel.lengths) - panel.lengths)[series]
    columns: dict[str, Any] = {
        name: times.take(first + np.array([getattr(incident, name) for incident in incidents], int))
        for name in ("start", "end", "peak")
    }
    blamed = [", ".join(str(panel.channels[channel]) for channel in incident.channels) for incident in incidents]
    columns["score"] = np.array([incident.score for incident in incidents], float)
    columns["kind"] = pd.Series([incident.kind for incident in incidents], dtype=str)
    columns["channels"] = pd.Series(blamed, dtype=str)
    return like(panel.source, with_columns(panel.ids.take(series), columns))
