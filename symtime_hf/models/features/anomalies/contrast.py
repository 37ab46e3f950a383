"""From evidence about windows to features of single steps, each set against what is usual for its view."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.features.anomalies.distances import sample_of
from symtime_hf.models.features.anomalies.views import CAUSAL_VIEWS, NEAREST, ONE_STEP_MISS, UNSEEN_BY_WINDOWS, VIEWS
from symtime_hf.models.features.scaling import quantiles_of, running_total

NUM_FEATURES, NUM_CAUSAL_FEATURES, NUM_TRAITS = 6, 3, 7


def _ahead(evidence: Tensor, *spans: tuple[Tensor | int, Tensor | int]) -> list[Tensor]:
    """Means of what is known from `first` steps after each step until before `end`, for each such pair."""
    time, known = torch.arange(evidence.shape[2], device=evidence.device), ~evidence.isnan()
    total, count = running_total(evidence.nan_to_num().double()), running_total(known.float())

    def mean(first: Tensor | int, end: Tensor | int) -> Tensor:
        first, end = ((time + x).clamp(0, len(time)).expand_as(evidence) for x in (first, end))
        steps = count.gather(2, end) - count.gather(2, first)
        return (total.gather(2, end) - total.gather(2, first)).to(evidence.dtype) / steps

    return [mean(*span) for span in spans]


def _strides(evidence: Tensor) -> Tensor:
    return torch.tensor([view.stride for view in VIEWS[: evidence.shape[1]]], device=evidence.device)[:, None]


def latest(evidence: Tensor) -> Tensor:
    """`evidence` (rows, views, time), where each value stands until its view is next measured."""
    return _ahead(evidence, (1 - _strides(evidence), 1))[0]


def around(evidence: Tensor, widths: Tensor, started: Tensor) -> tuple[Tensor, Tensor]:
    """For each step, the mean of the windows that hold it, and the lesser of the first and the last of them.

    A fault raises the first over a width on either side, and the second only within itself.
    """
    stride = _strides(evidence)
    mean, first, last = _ahead(evidence, (0, widths), (0, stride), (widths - stride, widths))
    lesser = torch.where(first.isnan() | (last < first), last, first)
    padding = ~started[:, None]
    return mean.masked_fill(padding, torch.nan), torch.where(lesser.isnan(), mean, lesser)


@dataclass(frozen=True)
class Usual:
    """The spread of each view along a series. All are (rows, views, 1), and NaN for a view that is never known."""

    median: Tensor
    unit: Tensor
    high: Tensor
    highest: Tensor

    @classmethod
    def of(cls, evidence: Tensor, floors: Tensor) -> "Usual":
        found = quantiles_of(sample_of(evidence.flatten(0, 1), 256), (0.5, 0.8, 0.98))
        median, upper, high = found.view(*evidence.shape[:2], 3).split(1, 2)
        highest = evidence.nan_to_num().amax(2, keepdim=True)
        return cls(median, upper - median + 0.05 * median + floors[:, : evidence.shape[1]], high, highest)

    def excess(self, evidence: Tensor, over: Tensor | None = None) -> Tensor:
        """How far `evidence` lies above the median; in the usual unit, or in one that reaches further up."""
        unit = self.unit if over is None else self.unit + (over - self.median)
        return ((evidence - self.median) / unit).nan_to_num().clamp(0.0, 1e3).log1p()

    def against(self, evidence: Tensor) -> list[Tensor]:
        return [self.excess(evidence), self.excess(evidence, self.high), self.excess(evidence, self.highest)]


def features(mean: Tensor, lesser: Tensor, normal: Usual, own: Usual) -> Tensor:
    """(rows, features * views, time): each view against the reference, and against the rest of its own series."""
    return torch.cat([*normal.against(mean), normal.excess(lesser), own.excess(mean), own.excess(lesser)], 1)


def causal_features(evidence: Tensor, normal: Usual) -> Tensor:
    return torch.cat(normal.against(evidence), 1)


def plain_distance(features: Tensor, traits: Tensor, causal: bool) -> Tensor:
    """(rows, 1, time): the mean excess of the distances from the nearest window, as a logarithm.

    No window shows a broken relation or a gap, so the larger of those adds a share of its excess.
    """
    views = traits.shape[1]
    places = NEAREST if causal else [*NEAREST, *(4 * views + view for view in NEAREST)]
    known = traits[:, NEAREST, :1].sum(1, keepdim=True).clamp_min(1) * (len(places) // len(NEAREST))
    others = features[:, UNSEEN_BY_WINDOWS].expm1().amax(1, keepdim=True) / 8
    return (features[:, places].expm1().sum(1, keepdim=True) / known.to(features.dtype) + others).log1p()


def sudden_distance(causal_features: Tensor) -> Tensor:
    """(rows, time): a step's miss beside the reference's worst. When a spike arrives, few windows hold it yet."""
    return 2 * causal_features[:, 2 * len(CAUSAL_VIEWS) + ONE_STEP_MISS]


def traits(wandering: Tensor, normal: Usual, own: Usual | None = None) -> Tensor:
    """(rows, views, traits): how far a view can be trusted, from the reference, and from how the series has moved."""
    found = [(~normal.median.isnan()).to(normal.unit.dtype), normal.excess(normal.high), normal.excess(normal.highest)]
    found += [(normal.median.nan_to_num() + 0.01).log() / 2 + 1, (wandering[..., None] + 0.01).log() / 2 + 1]
    if own is not None:
        found += [normal.excess(own.median + own.unit), own.excess(own.high)]
    return F.pad(torch.cat(torch.broadcast_tensors(*found), 2), (0, NUM_TRAITS - len(found)))
