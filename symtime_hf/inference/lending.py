"""Cross-learning: which series of a table lend to which forecast, and up to what time.

What is lent is summed up before any batch is cut, so batch size and the number of processes cannot change it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from symtime_hf.data.covariates import Covariates
from symtime_hf.data.panel import Panel
from symtime_hf.models.batching import stack_padded
from symtime_hf.models.features.covariates.lending import common_season, fit_slopes, lend_season, pool_slopes
from symtime_hf.models.features.covariates.link import Link
from symtime_hf.models.features.covariates.steps import Steps

MAX_LENDERS = 64
_CANDIDATES = 512
_HISTORY = 2048  # steps of each lender
_FEWEST_CUTOFFS = 8
_CPU = torch.device("cpu")

Cell = tuple[int, int]  # a series and a channel
Origin = tuple[int, int, int]  # and the steps that a forecast reads


@dataclass(frozen=True)
class _Summary:
    """What some lenders knew at the time `cutoff`."""

    cutoff: int
    slopes: np.ndarray | None  # (columns, 2)
    relative: np.ndarray | None  # (columns,) whether a slope is for a share of the covariate's mean, as for prices
    swing: np.ndarray | None  # (past,)
    season: np.ndarray | None  # (past + ahead,)


class Lenders:
    """Series of one frequency lend within each channel; the channels of a table of one series lend to each other."""

    def __init__(
        self,
        panel: Panel,
        origins: Sequence[Origin],
        horizon: int,
        covariates: Covariates | None,
        periods: np.ndarray | None,
    ) -> None:
        self.panel, self.horizon, self.covariates = panel, horizon, covariates
        self.summaries: dict[Origin, _Summary] = {}
        cells, borrowers = defaultdict(list), defaultdict(list)
        for series, channel in np.ndindex(len(panel.series), len(panel.channels)):
            cells[self._group(series, channel)].append((series, channel))
        for origin in origins:
            borrowers[self._group(*origin[:2])].append(origin)
        for group, members in borrowers.items():
            if len(cells[group]) > 1:
                self._sum_up(cells[group], members, None if periods is None else periods[members[0][0]])

    def __bool__(self) -> bool:
        return bool(self.summaries)

    def lend(self, origins: Sequence[Origin], pasts: list[np.ndarray], contexts: list[dict[str, np.ndarray]]) -> None:
        """Add the model's `shared_slopes` and `shared_season` to the `contexts` of a batch."""
        swings, seasons = [], []
        for origin, past, context in zip(origins, pasts, contexts, strict=True):
            summary = self.summaries.get(origin)
            if (known := context.get("future_covariates")) is not None:
                context["shared_slopes"] = _slopes(summary, known[: len(past)])[None]
            swings.append(np.full(len(past), np.nan))
            seasons.append(np.zeros(len(past) + self.horizon))
            if summary and summary.swing is not None and summary.season is not None:
                start = len(summary.swing) + origin[2] - self._steps_until(origin[0], summary.cutoff) - len(past)
                swings[-1], seasons[-1] = (
                    _cut(summary.swing, start, len(past)),
                    _cut(summary.season, start, len(seasons[-1])),
                )
        if any(np.nan_to_num(season).any() for season in seasons):
            lent = lend_season(stack_padded(pasts, _CPU).mT, stack_padded(swings, _CPU), stack_padded(seasons, _CPU))
            for context, row, season in zip(contexts, lent.numpy(), seasons, strict=True):
                context["shared_season"] = row[-len(season) :, None]

    def _group(self, series: int, channel: int) -> Any:
        return self.panel.axis.freqs[series], channel if len(self.panel.series) > 1 else 0

    def _steps_until(self, series: int, time: int) -> int:
        """How many of a series' steps, were it endless, lie at or before `time`."""
        calendar = self.panel.axis.calendars[series]
        if time < calendar.ticks(np.array([0]))[0]:
            return 0
        last = calendar.locate(np.array([time]))
        return int(last[0]) + int(calendar.ticks(last)[0] <= time)

    def _sum_up(self, cells: list[Cell], origins: list[Origin], periods: np.ndarray | None) -> None:
        calendars = self.panel.axis.calendars
        ends = np.array([calendars[series].ticks(np.array([steps - 1]))[0] for series, _, steps in origins])
        # Series that end at many times share a few earlier cutoffs, so that lending costs no more than forecasting.
        cutoffs, most = np.unique(ends), max(_FEWEST_CUTOFFS, len(origins) // min(len(cells), MAX_LENDERS))
        if len(cutoffs) > most:
            cutoffs = np.unique(np.quantile(ends, np.linspace(0, 1, most), method="lower"))
        chosen = np.searchsorted(cutoffs, ends, side="right") - 1
        candidates = [cells[index] for index in np.random.default_rng(0).permutation(len(cells))[:_CANDIDATES]]
        for number, cutoff in enumerate(cutoffs.tolist()):
            served = np.flatnonzero(chosen == number)
            series, _, steps = origins[served[ends[served].argmax()]]
            ahead = self.horizon + steps - self._steps_until(series, cutoff) + 1
            past = max(origins[index][2] for index in served)
            if summary := self._summary(candidates, cutoff, min(past, 2**15), min(ahead, 2**15), periods):
                self.summaries |= {origins[index]: summary for index in served}

    @torch.inference_mode()
    def _summary(
        self, candidates: list[Cell], cutoff: int, past: int, ahead: int, periods: np.ndarray | None
    ) -> _Summary | None:
        spans = []
        for series, channel in candidates:
            stop = self._steps_until(series, cutoff)
            start = max(0, stop - _HISTORY)
            spans.append((series, start, stop, _cut(self.panel.series[series][:, channel], start, stop - start)))
        counts = np.array([np.isfinite(span[-1]).sum() for span in spans])
        spans = [spans[index] for index in np.argsort(-counts, kind="stable")[:MAX_LENDERS] if counts[index] >= 8]
        if not spans:
            return None
        values = stack_padded([span[-1] for span in spans], _CPU)[:, None]
        seasons = torch.tensor([1.0] if periods is None else periods).expand(len(spans), -1)
        link = Link.of(values)
        residuals, slopes, relative, swing, season = link(values), None, None, None, None

        if self.covariates and len(self.covariates.past_only) < len(self.covariates.names):
            fits = []
            for row, (series, start, stop, _) in enumerate(spans):
                known = self.covariates.inputs(series, start, stop, 0)["future_covariates"]
                own = values[row : row + 1, :, start - stop :]
                slope, precision, rest = fit_slopes(
                    own, torch.from_numpy(known.T)[None], Steps.of(own.isfinite(), 0, seasons[:1])
                )
                residuals[row, :, start - stop :] = rest[0]
                fits.append((slope[0].numpy(), precision[0].numpy(), _size(known), ~(known <= 0).any(axis=0)))
            each, precisions, sizes, positive = map(np.stack, zip(*fits, strict=True))
            relative = np.asarray(positive.all(axis=0))
            units = np.where(relative & (sizes > 0), sizes, 1.0)
            slopes = pool_slopes(torch.from_numpy(each * units), torch.from_numpy(precisions / units**2)).numpy()
        if periods is not None:
            steps = Steps.of(values.isfinite(), ahead, seasons)
            swing, season = (part.numpy() for part in common_season(residuals, link, steps, seasons, past))
        return _Summary(cutoff, slopes, relative, swing, season)


def _slopes(summary: _Summary | None, known: np.ndarray) -> np.ndarray:
    """(columns, 2) for a unit of each of a borrower's covariates, whose past is `known`."""
    if summary is None or summary.slopes is None or summary.relative is None:
        return np.full((known.shape[1], 2), np.nan)
    size = _size(known)
    return summary.slopes / np.where(summary.relative, np.where(size > 0, size, np.nan), 1.0)[:, None] ** [1, 2]


def _size(covariates: np.ndarray) -> np.ndarray:
    """Each column's mean, or zero if it is empty."""
    return np.nansum(covariates, axis=0) / np.isfinite(covariates).sum(axis=0).clip(1)


def _cut(values: np.ndarray, start: int, length: int) -> np.ndarray:
    """`length` values from `start`, with NaN beyond either end."""
    index = np.arange(start, start + length)
    return np.where((index >= 0) & (index < len(values)), values.take(index, mode="clip"), np.nan)
