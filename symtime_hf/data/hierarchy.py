"""Totals of a table's series, added to its panel as further series."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from symtime_hf.data.columns import resolve
from symtime_hf.data.covariates import Covariates
from symtime_hf.data.panel import Panel
from symtime_hf.data.time.axis import TimeAxis, show, to_ticks

TOTAL = "total"
_MOST_MISSING = 0.05  # of a total's size, that may be carried forward from its members' last values


@dataclass(frozen=True)
class Hierarchy:
    """Which series each total adds up. The totals follow the series in the panel, and the last is the whole.

    Attributes:
        of_channels: the table has one series and several targets, and it is those that are added up.
    """

    members: list[np.ndarray]
    of_channels: bool = False


def grouping_columns(totals: Any) -> list[Any]:
    """The columns that `totals` names."""
    return list(dict.fromkeys(name for level in _levels(totals) for name in level))


def add_totals(panel: Panel, covariates: Covariates | None, totals: Any) -> tuple[Panel, Covariates | None, Hierarchy]:
    """A total for each value of each column (or list of columns) in `totals`, and one of everything."""
    frame = panel.table.frame
    levels = [resolve(frame, level, "totals") for level in _levels(totals)]
    if len(panel.series) == 1 and len(panel.channels) > 1 and not levels:
        _refuse_the_name(pd.Series(panel.channels), "the table's columns", "`target`")
        parts = list(panel.series[0].T[..., None])
        whole = np.hstack([panel.series[0], _sum(parts)])
        hierarchy = Hierarchy([np.arange(len(parts))], of_channels=True)
        return replace(panel, series=[whole], channels=[*panel.channels, TOTAL]), covariates, hierarchy

    _refuse_unlike_calendars(panel)
    ids = panel.ids.copy()
    for name in {name: None for level in levels for name in level if name not in ids}:
        ids.insert(0, name, _one_value_each(panel, name))
    if not len(ids.columns):
        raise ValueError("`totals` needs several series, and the table has one; set `id_column`, or leave it out")
    ids = ids.astype(str)
    for name, column in ids.items():
        _refuse_the_name(column, f"column {name!r}", "a filter")
    groups: dict[tuple, np.ndarray] = {}
    for level in (level for level in levels if set(level) != set(ids)):
        for members in ids.groupby(level).indices.values():
            groups[tuple(ids[name].iat[members[0]] if name in level else TOTAL for name in ids)] = members
    groups[(TOTAL,) * len(ids.columns)] = np.arange(len(ids))

    lengths, axis = panel.lengths, panel.axis
    longest = [members[lengths[members].argmax()] for members in groups.values()]
    every = [*range(len(ids)), *longest]
    whole_panel = replace(
        panel,
        series=[*panel.series, *(_sum([panel.series[i] for i in members]) for members in groups.values())],
        ids=pd.concat([ids, pd.DataFrame(list(groups), columns=ids.columns)], ignore_index=True),
        axis=TimeAxis(axis.dtype, [axis.calendars[i] for i in every], [axis.freqs[i] for i in every]),
    )
    if covariates is not None:
        pooled = [_pool(panel, covariates, members) for members in groups.values()]
        covariates = replace(covariates, values=[*covariates.values, *pooled])
    return whole_panel, covariates, Hierarchy(list(groups.values()))


def _levels(totals: Any) -> list[list[Any]]:
    if totals is None or isinstance(totals, bool):
        return []
    levels = totals if isinstance(totals, list | tuple) else [totals]
    return [list(level) if isinstance(level, list | tuple) else [level] for level in levels]


def _one_value_each(panel: Panel, name: Any) -> np.ndarray:
    groups = panel.table.frame[name].groupby(panel.series_of_rows())
    for series, count in groups.nunique().loc[lambda counts: counts != 1].items():
        raise ValueError(
            f"{panel.describe(series)} has {count} values in column {name!r} of `totals`; give each series one, or "
            "add the column to `id_column`"
        )
    return groups.first().to_numpy()


def _refuse_the_name(names: pd.Series, where: str, remedy: str) -> None:
    if len(taken := names[names.astype(str).str.strip().str.casefold() == TOTAL]):
        raise ValueError(
            f"{taken.iloc[0]!r} in {where} looks like a total already, which `totals` would count twice; "
            f"leave it out with {remedy}"
        )


def _refuse_unlike_calendars(panel: Panel) -> None:
    ends = panel.axis.times((series, length - 1, length + 1) for series, length in enumerate(panel.lengths.tolist()))
    last, following = to_ticks(ends).utc.reshape(-1, 2).T
    latest = int(last.argmax())
    for series in np.flatnonzero(last != last[latest])[:1].tolist():
        raise ValueError(
            f"`totals` needs series that end together, but {panel.describe(series)} ends at {show(ends[2 * series])} "
            f"and {panel.describe(latest)} at {show(ends[2 * latest])}; set `absent` to 0 if no row means none, or "
            "add the rows with empty values"
        )
    freqs = panel.axis.freqs
    for series in (i for i, freq in enumerate(freqs) if freq != freqs[0] or following[i] != following[0]):
        raise ValueError(
            f"`totals` needs one frequency, but {panel.describe(series)} and {panel.describe(0)} differ; set `freq`"
        )


def _sum(members: list[np.ndarray]) -> np.ndarray:
    """Of series (time, channels) that end together. One adds nothing before its first value.

    In its gaps a member's last value stands in, and the sum is missing where that is an unusual share of it.
    """
    total, guessed, size = np.zeros((3, max(map(len, members)), members[0].shape[1]))
    for values in members:
        seen = ~np.isnan(values)
        latest = np.maximum.accumulate(np.where(seen, np.arange(len(values))[:, None], 0))
        filled = np.nan_to_num(np.take_along_axis(values, latest, 0))
        weight = np.logical_or.accumulate(seen) * (np.nanmean(np.abs(values), 0) + 1e-300)
        total[-len(values) :] += filled
        guessed[-len(values) :] += weight * ~seen
        size[-len(values) :] += weight
    share = np.divide(guessed, size, out=np.ones_like(size), where=size > 0)
    return np.where((share < 1) & (share <= np.maximum(_MOST_MISSING, np.median(share, 0))), total, np.nan)


def _pool(panel: Panel, covariates: Covariates, members: np.ndarray) -> np.ndarray:
    """A total's covariates: its members' numbers averaged by size, and the categories of the largest that has any."""
    sizes = np.array([np.nanmean(np.abs(panel.series[i])) + 1e-300 for i in members])
    length = max(len(covariates.values[i]) for i in members)
    sums, weights, first = np.zeros((3, length, len(covariates.names)))
    for size, series in sorted(zip(sizes, members, strict=True), reverse=True):
        values = covariates.values[series]
        steps, seen = slice(length - len(values), None), ~np.isnan(values)
        first[steps] = np.where(weights[steps] > 0, first[steps], values)
        sums[steps] += size * np.where(seen, values - first[steps], 0)  # members that agree give exactly their value
        weights[steps] += size * seen
    average = first + np.divide(sums, weights, out=np.full_like(sums, np.nan), where=weights > 0)
    return np.where(covariates.categorical, first, average)
