"""Cross-learning: which series of a table lend to which forecast, and up to what time.

What is lent is summed up before any batch is cut, so batch size and the number of processes cannot change it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from symtime_hf.data.covariates import Covariates
from symtime_hf.data.panel import Panel
from symtime_hf.models.batching import stack_padded
from symtime_hf.models.chunks import rows_at_once
from symtime_hf.models.features.covariates.lending import common_season, fit_slopes, lend_season, pool_slopes
from symtime_hf.models.features.covariates.link import Link
from symtime_hf.models.features.strides import LONGEST_HISTORY

MAX_LENDERS = 64
_CANDIDATES = 512
_HISTORY, _FEWEST_VALUES = 2048, 8  # of each lender
_FEWEST_CUTOFFS = 8
_CPU = torch.device("cpu")

Cell = tuple[int, int]  # a series and a channel
Origin = tuple[int, int, int]  # and the steps that a forecast reads


class _Lender(NamedTuple):
    series: int
    start: int
    values: np.ndarray  # from step `start` up to the cutoff


@dataclass(frozen=True)
class _Summary:
    """What some lenders knew at the time `cutoff`."""

    cutoff: int
    slopes: np.ndarray  # (columns known ahead, 2)
    relative: np.ndarray  # (columns known ahead,) whether a slope is for a share of the column's mean, as for prices
    swing: np.ndarray  # (past,)
    season: np.ndarray  # (past + ahead,)


class Lenders:
    """Series of one frequency lend within each channel; the channels of a table of one series lend to each other.

    Args:
        periods: (series, any), each series' seasons in steps.
    """

    def __init__(
        self, panel: Panel, origins: Sequence[Origin], horizon: int, covariates: Covariates | None, periods: np.ndarray
    ) -> None:
        self.panel, self.horizon, self.covariates, self.periods = panel, horizon, covariates, periods
        self.summaries: dict[Origin, _Summary] = {}
        cells, borrowers = defaultdict(list), defaultdict(list)
        for series, channel in np.ndindex(len(panel.series), len(panel.channels)):
            cells[self._group(series, channel)].append((series, channel))
        for origin in origins:
            borrowers[self._group(*origin[:2])].append(origin)
        for group, members in borrowers.items():
            if len(cells[group]) > 1:
                self._sum_up(cells[group], members)

    def lend(self, origins: Sequence[Origin], pasts: list[np.ndarray], inputs: list[dict[str, np.ndarray]]) -> None:
        """Add `shared_slopes` and `shared_season` to the model's `inputs` for a batch of origins."""
        swings, seasons = [], []
        for origin, past, given in zip(origins, map(len, pasts), inputs, strict=True):
            summary = self.summaries.get(origin)
            if (known := given.get("future_covariates")) is not None:
                given["shared_slopes"] = _slopes(summary, known[:past])[None]
            swing, season, start = np.empty(0), np.empty(0), 0
            if summary and summary.season.any():
                swing, season = summary.swing, summary.season
                start = len(swing) + origin[2] - self._steps_until(origin[0], summary.cutoff) - past
            swings.append(_cut(swing, start, past))
            seasons.append(_cut(season, start, past + self.horizon))
        if any(np.isfinite(season).any() for season in seasons):
            periods = [self.periods[origin[0]] for origin in origins]
            series, *others = (stack_padded(arrays, _CPU) for arrays in (pasts, periods, swings, seasons))
            lent = lend_season(series.mT, *others).numpy()
            for given, row, season in zip(inputs, lent, seasons, strict=True) if lent.any() else ():
                given["shared_season"] = row[-len(season) :, None]

    def _group(self, series: int, channel: int) -> Any:
        return self.panel.axis.freqs[series], channel if len(self.panel.series) > 1 else 0

    def _steps_until(self, series: int, time: int) -> int:
        """How many of a series' steps, were it endless, lie at or before `time`."""
        calendar = self.panel.axis.calendars[series]
        if time < calendar.ticks(np.array([0]))[0]:
            return 0
        last = calendar.locate(np.array([time]))
        return int(last[0]) + int(calendar.ticks(last)[0] <= time)

    def _sum_up(self, cells: list[Cell], origins: list[Origin]) -> None:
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
            ahead = self.horizon + min(steps - self._steps_until(series, cutoff) + 1, LONGEST_HISTORY)
            past = min(max(origins[index][2] for index in served), LONGEST_HISTORY)
            if lenders := self._choose(candidates, cutoff):
                summary = self._summary(lenders, cutoff, past, ahead)
                self.summaries |= {origins[index]: summary for index in served}

    def _choose(self, candidates: list[Cell], cutoff: int) -> list[_Lender]:
        """Those with the most values before the cutoff."""
        lenders = []
        for series, channel in candidates:
            stop = self._steps_until(series, cutoff)
            start = max(0, stop - _HISTORY)
            lenders.append(_Lender(series, start, _cut(self.panel.series[series][:, channel], start, stop - start)))
        counts = np.array([np.isfinite(lender.values).sum() for lender in lenders])
        best = np.argsort(-counts, kind="stable")[:MAX_LENDERS]
        return [lenders[index] for index in best if counts[index] >= _FEWEST_VALUES]

    @torch.inference_mode()
    def _summary(self, lenders: list[_Lender], cutoff: int, past: int, ahead: int) -> _Summary:
        values = stack_padded([lender.values for lender in lenders], _CPU)[:, None]
        periods, link = torch.from_numpy(self.periods[lenders[0].series])[None], Link.of(values)
        residuals, slopes, relative = link(values), np.empty((0, 2)), np.empty(0, bool)
        if self.covariates and len(self.covariates.past_only) < len(self.covariates.names):
            inputs, fits = self.covariates.inputs, []
            size = rows_at_once(_CPU, values.shape[2] * (1 + len(self.covariates.sources) // 16))
            for some in (slice(first, first + size) for first in range(0, len(lenders), size)):
                known = [
                    inputs(series, start, start + len(own), 0)["future_covariates"]
                    for series, start, own in lenders[some]
                ]
                padded = stack_padded(known, _CPU).mT
                steps = slice(-padded.shape[2], None)
                *fit, residuals[some, :, steps] = fit_slopes(
                    values[some, :, steps], padded, periods.expand(len(known), -1)
                )
                fits.append((*fit, [_means(x) for x in known], [~(x <= 0).any(axis=0) for x in known]))
            each, precisions, means, positive = map(np.concatenate, zip(*fits, strict=True))
            relative = np.asarray(positive.all(axis=0))
            units = np.where(relative & (means > 0), means, 1.0)
            slopes = pool_slopes(torch.from_numpy(each * units), torch.from_numpy(precisions / units**2)).numpy()
        swing = season = torch.empty(0)
        if periods.max() > 1:
            swing, season = common_season(residuals.masked_fill(values.isnan(), torch.nan), link, periods, past, ahead)
        return _Summary(cutoff, slopes, relative, swing.numpy(), season.numpy())


def _slopes(summary: _Summary | None, known: np.ndarray) -> np.ndarray:
    """(columns, 2), for a unit of each of a borrower's covariates, whose past is `known`."""
    if summary is None:
        return np.full((known.shape[1], 2), np.nan)
    means = _means(known)
    return summary.slopes / np.where(summary.relative, np.where(means > 0, means, np.nan), 1.0)[:, None] ** [1, 2]


def _means(covariates: np.ndarray) -> np.ndarray:
    """Zero for an empty column."""
    return np.nansum(covariates, axis=0) / np.isfinite(covariates).sum(axis=0).clip(1)


def _cut(values: np.ndarray, start: int, length: int) -> np.ndarray:
    """`length` values from `start`, with NaN beyond either end."""
    cut, within = np.full(length, np.nan), values[max(0, start) : max(0, start + length)]
    cut[max(0, -start) :][: len(within)] = within
    return cut
