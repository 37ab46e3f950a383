"""Anomaly scores for steps as they arrive, from the past alone."""

from dataclasses import dataclass

import torch
from torch import Tensor

from symtime_hf.models.features.anomalies import contrast, views
from symtime_hf.models.features.anomalies.reference import SWING, Reference, Scale
from symtime_hf.models.features.anomalies.trend import SPAN, Trend
from symtime_hf.models.features.scaling import Rows
from symtime_hf.models.layers.detection import SIGNALS, SPANS, Weigher
from symtime_hf.models.layers.scoring import scores_of

_VALUES_AT_ONCE = 2**14


@dataclass
class Recent:
    """All that a stream keeps of its past. Time is the last axis."""

    given: Tensor  # (channels, steps), after the last of the reference, from which a trend goes on
    values: Tensor  # (channels, steps) without their trend
    evidence: Tensor  # (channels, views, steps)
    signals: Tensor  # (channels, SIGNALS, steps)
    count: Tensor  # of all the steps so far


class Stream:
    """Follows one series, whose normal behaviour is `reference` (channels, time).

    It computes in float64 and without the encoder, whose rounding depends on how many steps come at once.
    """

    def __init__(self, head: Weigher, reference: Tensor) -> None:
        self.head, self.trend = head, Trend(reference[None])
        self.scale = Scale(rest := self.trend.remove(reference[None])[0])
        normal = self.scale.read(rest, reference[None])[:]
        self.known = Reference(normal, torch.float64)
        self.usual = contrast.Usual.of(contrast.latest(self.known.evidence(normal, own=True)), self.known.floors)
        self.traits = contrast.traits(self.known.wandering, self.usual)
        self.reach = max(int(self.known.widths.max()), views.LONGEST_RUN, SPAN) + SWING
        empty = [reference.new_empty(len(reference), *size, 0) for size in ((), (len(views.CAUSAL_VIEWS),), (SIGNALS,))]
        self.recent = Recent(reference[:, -self.reach :], empty[0], empty[1], empty[2], torch.tensor(0))

    def update(self, values: Tensor) -> list[Tensor]:
        """For `values` (channels, steps): scores (steps,), and each channel's scores and kinds (steps, channels)."""
        found = map(self._advance, values.split(max(1, _VALUES_AT_ONCE // len(values)), 1))
        return [torch.cat(parts) for parts in zip(*found, strict=True)]

    def _advance(self, new: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        old, count = self.recent, new.shape[1]
        given, total = torch.cat([old.given, new], 1), old.count + count
        values = torch.cat([old.values, self.trend.remove(given[None], causal=True)[0][0, :, -count:]], 1)
        started = torch.ones_like(values[None, :1], dtype=torch.bool)
        series = self.scale.read(values[None], given[None, :, -values.shape[1] :], started)[:]
        evidence = torch.cat([old.evidence, self.known.evidence(series, count=count, phase=int(total))], 2)
        features = contrast.causal_features(contrast.latest(evidence)[..., -count:], self.usual)
        latest, kinds = self.head.read([features], self.traits)
        signals = torch.cat([old.signals, latest], 2)
        started = torch.ones_like(signals[None, :1, 0], dtype=torch.bool)
        logits = self.head(signals[None], started, with_reference=True, count=count)
        scores, each = scores_of(logits, torch.maximum(latest[:, 0], contrast.sudden_distance(features))[None])

        if values.shape[1] > self.reach:  # a gap that began earlier still needs the value before it
            dropped = values[:, : 1 - self.reach]
            values = torch.cat([dropped.gather(1, Rows.of(dropped, 1).before[:, -1:]), values[:, 1 - self.reach :]], 1)
        longest_stride = max(view.stride for view in views.CAUSAL_VIEWS)
        self.recent = Recent(
            given[:, -self.reach :], values, evidence[..., -longest_stride:], signals[..., -max(SPANS) :], total
        )
        return scores[0], each[0], kinds.T
