"""What is normal for each channel, and the evidence that a series departs from it."""

from dataclasses import dataclass, fields

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.features.anomalies import views
from symtime_hf.models.features.anomalies.distances import Neighbours, Stretches, in_form, sample_of, spread_evenly
from symtime_hf.models.features.anomalies.residuals import Autoregression, Relations
from symtime_hf.models.features.anomalies.trend import part_means
from symtime_hf.models.features.scaling import Rows, differences, moments, quantiles_of, trailing_mean
from symtime_hf.models.features.strides import main_period

LIMIT = 1e4  # in a channel's units; what lies further out is no more unusual
SWING = 64  # steps; slower drifts are left out of the second relation, as any two of them look related
_STEPS_OF_ROUNDING = 4  # a smallest change must come this often to be the sensor's resolution


@dataclass(frozen=True)
class Channels:
    """Series in the units of their reference. All are (batch, channels, time)."""

    values: Tensor  # a missing step repeats the one before it
    observed: Tensor
    started: Tensor  # false on padding
    same: Tensor  # observed, and equal to the step before
    unexplained: Tensor  # (batch, channels, 2, time) by the other channels' levels, and by their swings

    def __getitem__(self, chosen: slice) -> "Channels":
        """Those channels as rows: (batch * channels, time)."""
        return Channels(*(getattr(self, field.name)[:, chosen].flatten(0, 1) for field in fields(self)))

    @property
    def with_gaps(self) -> Tensor:
        return self.values.masked_fill(~self.observed, torch.nan)


class Scale:
    """The units of each channel of `reference` (batch, channels, time), and how the channels follow each other.

    A channel that never moves there takes its unit from `series`, or without one from its own size.
    """

    def __init__(self, reference: Tensor, series: Tensor | None = None) -> None:
        rows, shape = reference.flatten(0, 1), (*reference.shape[:2], 1)
        low, centre, high = quantiles_of(sample_of(rows, 2048), (0.05, 0.5, 0.95)).view(*shape, 3).unbind(-1)
        peak = rows.nan_to_num().abs().amax(1, keepdim=True)  # so that no square overflows
        mean, spread = ((x * peak).view(shape) for x in moments(rows / torch.where(peak > 0, peak, 1.0)))
        self.centre, self.unit = (
            torch.where(centre.isfinite(), centre, mean).nan_to_num(0.0, 0.0, 0.0),
            (high - low) / 3.3,
        )
        self.unit = torch.where(self.unit > 0.001 * spread, self.unit, spread)
        if series is not None:
            moved = (series - self.centre).nan_to_num().abs().amax(2, keepdim=True) / 30
            self.unit = torch.where(self.unit > 0, self.unit, moved)
        self.unit = torch.where(self.unit > 0, self.unit, 0.001 * self.centre.abs() + 1e-12)
        values, observed = self._standard(reference)
        related = reference.shape[1] > 1
        self.relations = [Relations(x, observed) for x in _levels_and_swings(values, observed)] if related else []

    def _standard(self, series: Tensor) -> tuple[Tensor, Tensor]:
        standard = ((series - self.centre) / self.unit).clamp(-LIMIT, LIMIT)
        held = standard.flatten(0, 1).gather(1, Rows.of(standard.flatten(0, 1), 1).before)
        return held.nan_to_num().view_as(standard), ~standard.isnan()

    def read(self, series: Tensor, given: Tensor, started: Tensor | None = None) -> Channels:
        """`series` (batch, channels, time) is `given` without its trend. By default it starts with its first value."""
        values, observed = self._standard(series)
        started = since_first_value(series) if started is None else started
        unexplained = values.new_full((), torch.nan).expand(*values.shape[:2], 2, values.shape[2])
        if self.relations:
            pairs = zip(self.relations, _levels_and_swings(values, observed), strict=True)
            unexplained = torch.stack([relations.misses(x, observed) for relations, x in pairs], 2)
        same = F.pad(given[..., 1:] == given[..., :-1], (1, 0))
        return Channels(values, observed, started.expand_as(observed), same, unexplained)


def since_first_value(series: Tensor) -> Tensor:
    """(batch, 1, time), true from the first value in any channel of `series` (batch, channels, time)."""
    return (~series.isnan()).any(1, keepdim=True).long().cumsum(2) > 0


def _levels_and_swings(values: Tensor, observed: Tensor) -> tuple[Tensor, Tensor]:
    return values, values - trailing_mean(values.masked_fill(~observed, torch.nan), SWING).nan_to_num()


class Reference:
    """What the rows of `normal` look like. A single row serves any number of series.

    Attributes:
        widths: (rows, views, 1), for each of `VIEWS`.
        floors: (rows, views, 1).
        wandering: (rows, 1), the variance of its level from part to part.
    """

    def __init__(self, normal: Channels, dtype: torch.dtype = torch.float32) -> None:
        values, self.dtype = normal.values, dtype
        period = main_period(normal.with_gaps, views.LONGEST_PERIOD)
        self.period = period * ((period + views.SEARCHES[-1].bins - 1) // period.clamp_min(1))  # whole cycles
        stretches = Stretches(values, normal.observed)
        self.neighbours = [self._index(stretches, search) for search in views.SEARCHES]
        self.autoregression = Autoregression(values, normal.observed)

        self.wandering = part_means(values, normal.observed).var(1, keepdim=True).to(dtype)

        changes = _changes(normal)
        self.roughness = quantiles_of(sample_of(trailing_mean(changes, views.ROUGHNESS_SPANS[0]), 512), (0.5,))
        smallest = F.pad(torch.where(changes > 0, changes, torch.inf), (0, _STEPS_OF_ROUNDING), value=torch.inf)
        resolution = smallest.topk(_STEPS_OF_ROUNDING, largest=False).values[:, -1:].nan_to_num(posinf=0.0).clamp_max(1)
        table = values.new_tensor([(view.width, view.floor, view.in_units) for view in views.VIEWS])[None, ..., None]
        self.widths = torch.where(table[:, :, 0] == views.PERIOD, self.period[..., None], table[:, :, 0].long())
        rounding = 0.3 * resolution[..., None] * table[:, :, 2] * self.widths.clamp_min(1) ** -0.5
        self.floors = (table[:, :, 1] + rounding).to(dtype)

    def _width(self, search: views.Search) -> Tensor:
        return self.period if search.width == views.PERIOD else torch.full_like(self.period, search.width)

    def _index(self, stretches: Stretches, search: views.Search) -> list[Neighbours]:
        width, length = self._width(search), stretches.length
        if search.width > length:
            return []
        steps = spread_evenly(stretches.start + width - 1, length, search.most)
        windows, valid = stretches.ending_at(steps.flatten(1), width, search.bins)
        forms = (in_form(windows, form).to(self.dtype).unflatten(1, steps.shape[1:]) for form in search.nearest)
        return [Neighbours(points, valid.view_as(steps), steps) for points in forms]

    def evidence(self, series: Channels, own: bool = False, count: int | None = None, phase: int = 0) -> Tensor:
        """(rows, CAUSAL_VIEWS, count) for the last `count` steps, and NaN where a view has nothing to say.

        Args:
            own: The series is the reference itself, and so no window may be matched with one that it overlaps.
            phase: A view with a stride is measured this many steps before the end, and at every stride from there.
        """
        values, length = series.values, series.values.shape[1]
        stretches, count = Stretches(values, series.observed), count or length
        distances = [
            self._distances(stretches, search, neighbours, own, count, phase)
            for search, neighbours in zip(views.SEARCHES, self.neighbours, strict=True)
        ]
        misses = self.autoregression.misses(values).masked_fill(~_settled(series.observed), torch.nan)
        changes = _changes(series)
        rough = [trailing_mean(changes, span, span // 2) for span in views.ROUGHNESS_SPANS]
        rest = [
            *(trailing_mean(misses.square(), span, span // 2).clamp_min(0).sqrt() for span in views.MISS_SPANS),
            *rough,
            *(((self.roughness + 0.001) / (x + 0.02 * self.roughness + 0.001)).log1p() for x in rough),
            *trailing_mean(series.unexplained, views.RELATION_SPAN).unbind(1),
            *_runs(series, whole=False),
        ]
        return torch.cat([*distances, torch.stack([x[:, -count:].to(self.dtype) for x in rest], 1)], 1)

    def _distances(
        self, stretches: Stretches, search: views.Search, known: list[Neighbours], own: bool, count: int, phase: int
    ) -> Tensor:
        rows, length, width = stretches.total.shape[0], stretches.length, self._width(search)
        shape, first = (rows, len(search.nearest) + len(search.typical), count), (count - 1 - phase) % search.stride
        result = stretches.total.new_full(shape, torch.nan, dtype=self.dtype)
        if known and first < count and search.width <= length:
            steps = torch.arange(length - count + first, length, search.stride, device=width.device).expand(rows, -1)
            windows, valid = stretches.ending_at(steps, width, search.bins)
            found = {
                form: neighbours.distances(in_form(windows, form), steps, width if own else None)
                for form, neighbours in zip(search.nearest, known, strict=True)
            }
            kept = [*(found[form][:, 0] for form in search.nearest), *(found[form][:, 1] for form in search.typical)]
            result[..., first :: search.stride] = torch.stack(kept, 1).masked_fill(~valid[:, None], torch.nan)
        return result

    def hindsight(self, series: Channels) -> Tensor:
        """(rows, 3, time): a step's miss from whichever side predicts it better, and the whole lengths of runs."""
        forwards = self.autoregression.misses(series.values).masked_fill(~_settled(series.observed), torch.inf)
        backwards = self.autoregression.misses(series.values.flip(1))
        backwards = backwards.masked_fill(~_settled(series.observed.flip(1)), torch.inf).flip(1)
        miss = torch.minimum(forwards, backwards)
        return torch.stack([miss.masked_fill(miss.isinf(), torch.nan), *_runs(series, whole=True)], 1).to(self.dtype)


def _changes(series: Channels) -> Tensor:
    return (
        differences(series.with_gaps)
        .abs()
        .masked_fill(series.same, 0.0)
        .masked_fill(~_settled(series.observed), torch.nan)
    )


def _settled(observed: Tensor) -> Tensor:
    """Steps that are observed, as is the one before."""
    return observed & F.pad(observed[:, :-1], (1, 0))


def _runs(series: Channels, whole: bool) -> list[Tensor]:
    """How long the channel has held its value, and how long it has been missing; so far, or until that ends."""
    lengths = []
    for inside, stops in ((series.same, 1), (series.started & ~series.observed, 0)):
        edges = Rows.of(F.pad(torch.zeros_like(series.values).masked_fill(inside, torch.nan), (1, 1)), 1)
        before, after = edges.before[:, 1:-1], edges.after[:, 1 + stops : edges.after.shape[1] - 1 + stops]
        until = after - 1 if whole else torch.arange(1, inside.shape[1] + 1, device=inside.device)
        lengths.append((until - before).clamp(0, views.LONGEST_RUN).double().masked_fill(~series.started, torch.nan))
    return lengths
