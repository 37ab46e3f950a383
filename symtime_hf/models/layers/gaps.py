"""From a head that reconstructs one window of one channel to the filling of whole series."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.chunks import map_rows, maybe
from symtime_hf.models.configuration import MEDIAN
from symtime_hf.models.features.neighbours import Neighbours
from symtime_hf.models.features.scaling import Rows, interpolate_gaps, masked_mean, moments
from symtime_hf.models.layers.quantiles import at_levels, band_width, normal_scores, trust

LONGEST_GAP = 256  # steps; pre-training has none longer
COARSENING = 8
SLIGHT = 0.05  # of the 80% interval

# A fill is (..., 3 + levels): the 80% interval and the median, then the levels that were asked for.
_OWN_LEVELS = (0.1, 0.5, 0.9)
LOW, MIDDLE, HIGH, ASKED = 0, 1, 2, slice(3, None)


class GapFiller:
    """Fills series (rows, time) of any length. Only the results at their NaNs mean anything.

    Args:
        reconstruct: From windows (rows, time) to quantiles (rows, time, the model's levels).
        size: The most steps in a window.
        levels: The quantiles to give.
    """

    def __init__(self, reconstruct: Callable[[Tensor], Tensor], size: int, levels: Sequence[float]) -> None:
        self.reconstruct, self.size, self.levels = reconstruct, size, (*_OWN_LEVELS, *levels)
        self.margin = min(LONGEST_GAP, size // 4)  # that a window keeps in sight on each side of what it fills
        self.longest = max(1, min(LONGEST_GAP, size // 2))

    def select(self, quantiles: Tensor) -> Tensor:
        return at_levels(quantiles, self.levels)

    def fill(self, series: Tensor, channels: int) -> Tensor:
        """Fills (batch * channels, time, 3 + levels); NaN in a row with no observed value."""
        empty = series.isnan().all(1, keepdim=True)
        series = series.masked_fill(empty, 0.0)
        fills = self._alone(series, series.isnan().any(1))
        if channels > 1:
            fills = self._with_neighbours(series, series.isnan() | empty, fills, channels)
        return fills.masked_fill(empty[..., None], torch.nan)

    def _with_neighbours(self, series: Tensor, missing: Tensor, fills: Tensor, channels: int) -> Tensor:
        """Fill again what the other channels do not explain of each one, and trust the narrower interval more."""
        gaps = series.isnan()
        guess, width = torch.where(gaps, fills[..., MIDDLE].detach(), series), _width(fills)
        neighbours = Neighbours(guess.unflatten(0, (-1, channels)), missing.unflatten(0, (-1, channels)))
        helped = (neighbours.weights != 0).any(1) & gaps.any(1)
        if not maybe(helped):
            return fills
        explained = neighbours.combine(guess - guess[:, -1:])
        rest = self._alone(series - explained, helped)
        # Where a neighbour is a guess too, its doubt adds to the interval.
        doubt = neighbours.combine(width * gaps, squared=True)[..., None] * _per_width(series, self.levels)
        apart = (rest - rest[..., MIDDLE, None]).detach()
        rest = rest + (doubt.sign() * (apart.square() + doubt.square()).sqrt() - apart) * (doubt != 0)
        blend = fills + trust(_width(rest), width)[..., None] * (rest + explained[..., None] - fills)
        return torch.where(helped[:, None, None], blend, fills)

    def _alone(self, series: Tensor, wanted: Tensor) -> Tensor:
        """Fill the `wanted` rows, each from itself. Long gaps come from strided views, in which they are short."""
        length = series.shape[1]
        if length <= max(self.margin, COARSENING):
            return self._in_windows(series, series.isnan() & wanted[:, None])
        rows, time = Rows.of(series, 1), torch.arange(length, device=series.device)
        gaps, leading = series.isnan() & wanted[:, None], time < rows.start
        last = rows.before[:, -1:]
        span = torch.where(time > last, length - last, rows.after - rows.before)
        deep = gaps & ((rows.start - time > self.margin) | (span > self.longest))  # before the start, the span is 0
        if not maybe(deep):
            return self._in_windows(series, gaps)
        coarse = self._coarsely(series, rows.start, deep.any(1))
        # What comes before a series may be padding, which must not become data.
        guided = torch.where(deep & ~leading, coarse[..., MIDDLE].detach(), series)
        return torch.where(deep[..., None], coarse, self._in_windows(guided, gaps & ~deep))

    def _coarsely(self, series: Tensor, start: Tensor, wanted: Tensor) -> Tensor:
        length, padding = series.shape[1], -series.shape[1] % COARSENING
        views = F.pad(series, (padding, 0), value=torch.nan).unflatten(1, (-1, COARSENING)).mT
        # A view that falls between all the observed values starts from their mean.
        first = torch.arange(views.shape[2], device=series.device) == (start[..., None] + padding) // COARSENING
        views = torch.where(first & views.isnan().all(2, keepdim=True), moments(series)[0][..., None], views)
        fills = self._alone(views.flatten(0, 1), wanted[:, None].expand(-1, COARSENING).flatten())
        fills = torch.where(views.flatten(0, 1).isnan()[..., None], fills, views.flatten(0, 1)[..., None])
        return fills.unflatten(0, (-1, COARSENING)).transpose(1, 2).flatten(1, 2)[:, -length:]

    def _in_windows(self, series: Tensor, gaps: Tensor) -> Tensor:
        """Overlapping windows, counted from the end so that padding moves none. Those without `gaps` are skipped."""
        length, size, hop = series.shape[1], self.size, self.size - 2 * self.margin
        if not maybe(gaps):
            return series.new_zeros(*series.shape, len(self.levels))
        if length <= size:
            return map_rows(self._one_window, series, gaps.any(1))
        count = 1 + -(-(length - size) // hop)
        windows = F.pad(series, (size + (count - 1) * hop - length, 0), value=torch.nan).unfold(1, size, hop)
        behind = torch.arange(length - 1, -1, -1, device=series.device)
        back = ((behind - self.margin).clamp_min(0) // hop).clamp_max(count - 1)
        # The window that holds a series' first value fills all of its start.
        age = length - (~series.isnan()).long().argmax(1, keepdim=True)
        oldest = ((age - size).clamp_min(0) + hop - 1) // hop
        back = torch.where(behind < size + oldest * hop, torch.minimum(back, oldest), back)
        window = count * torch.arange(series.shape[0], device=series.device)[:, None] + count - 1 - back
        wanted = torch.zeros_like(windows[..., 0].flatten()).index_add(0, window.flatten(), gaps.flatten().double()) > 0
        return map_rows(self._one_window, windows.flatten(0, 1), wanted)[window, size - 1 - behind + back * hop]

    def _one_window(self, windows: Tensor) -> Tensor:
        quantiles = self.reconstruct(windows)
        # Bends that are slight beside the interval all through a window are the network's noise, as in a random walk.
        bend = quantiles[..., MEDIAN].detach() - interpolate_gaps(windows)
        started = (~windows.isnan()).long().cumsum(1) > 0
        inner = (windows.isnan() & started).double()
        noise = trust(masked_mean(bend.abs(), inner), SLIGHT * masked_mean(band_width(quantiles.detach()), inner))
        return self.select(quantiles - (noise * bend * started)[..., None])


def _width(fills: Tensor) -> Tensor:
    return (fills[..., HIGH] - fills[..., LOW]).detach()


def _per_width(like: Tensor, levels: Sequence[float]) -> Tensor:
    """How far each level of a normal distribution lies from its median, in widths of its 80% interval."""
    scores = like.new_tensor(normal_scores(levels))
    return scores / (scores[HIGH] - scores[LOW])
