"""All the evidence about a batch of series, gathered a few channels at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from symtime_hf.models.devices import without_autocast
from symtime_hf.models.features.anomalies import contrast
from symtime_hf.models.features.anomalies.contrast import Usual
from symtime_hf.models.features.anomalies.network import Reading, States, surprise
from symtime_hf.models.features.anomalies.reference import Channels, Reference, Scale
from symtime_hf.models.features.anomalies.trend import Trend

_STEPS_AT_ONCE = 2**15


@dataclass
class Findings:
    """About some channels of each series, as rows.

    Attributes:
        evidence: (rows, views, time), and
        normal: the same for the reference, or `evidence` again if there is none.
        quantiles: (rows, time, levels), what the network expected, in the input's units.
    """

    reference: Reference
    evidence: Tensor
    normal: Tensor
    started: Tensor
    normal_started: Tensor
    quantiles: Tensor

    def features(self) -> tuple[Iterator[Tensor], Tensor]:
        """The head's inputs: features (rows, features * views, steps) for one stretch after another, and traits."""
        widths, floors = self.reference.widths, self.reference.floors
        mean, lesser = contrast.around(self.evidence, widths, self.started)
        normal = own = Usual.of(mean, floors)
        if self.normal is not self.evidence:
            normal = Usual.of(contrast.around(self.normal, widths, self.normal_started)[0], floors)
        steps = mean.shape[2] if torch.compiler.is_exporting() else max(256, _STEPS_AT_ONCE // 8 // mean.shape[0])
        stretches = zip(mean.split(steps, 2), lesser.split(steps, 2), strict=True)
        return (contrast.features(*stretch, normal, own) for stretch in stretches), contrast.traits(
            self.reference.wandering, normal, own
        )


def examine(
    series: Tensor, started: Tensor, reference: Tensor | None, read: Callable[[Tensor], Reading]
) -> Iterator[Findings]:
    """The findings on `series` (batch, channels, time), for one group of channels after another.

    Args:
        started: (batch, 1, time), false on padding.
        reference: (batch or 1, channels, steps) of normal behaviour. Without one, a series is its own.
        read: The network's reading of (rows, time).
    """
    trend = Trend(series) if reference is None else Trend(reference, series)
    (rest, level), old = trend.remove(series), None
    if reference is None:
        scale = Scale(rest)
    else:
        scale = Scale(normal_rest := trend.remove(reference)[0], rest)
        old = scale.read(normal_rest, reference)
    new = scale.read(rest, series, started)
    batch, channels, length = series.shape
    size = channels if torch.compiler.is_exporting() else max(1, _STEPS_AT_ONCE // (batch * length))
    if reference is not None and reference.shape[0] != batch:
        size = 1  # so that the reference is one row
    for chosen in (slice(first, first + size) for first in range(0, channels, size)):
        normal = new[chosen] if old is None else old[chosen]
        known, reading = Reference(normal), read(normal.with_gaps)
        states = States(reading)
        evidence = usual = _evidence(known, states, normal, reading, own=True)
        if old is not None:
            reading = read(new[chosen].with_gaps)
            evidence = _evidence(known, states, new[chosen], reading, own=False)
        centre, unit = (x[:, chosen, :, None] for x in (scale.centre, scale.unit))
        expected = reading.quantiles.unflatten(0, (batch, -1))
        unknown = expected.isnan() | level[:, chosen, :, None].isnan()
        expected = trend.restore(centre + unit * expected.nan_to_num(), level.nan_to_num(), chosen)
        expected = expected.masked_fill(unknown, torch.nan).flatten(0, 1)
        yield Findings(known, evidence, usual, new[chosen].started, normal.started, expected)


@torch.no_grad()
@without_autocast
def _evidence(known: Reference, states: States, series: Channels, reading: Reading, own: bool) -> Tensor:
    found = [known.evidence(series, own), known.hindsight(series), surprise(series.with_gaps, reading).float()]
    return torch.cat([*found, states.distances(reading, own)], 1)
