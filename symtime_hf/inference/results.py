"""Results in the form that the data came in: arrays for arrays, and a table of the same library for a table."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from symtime_hf.data.frames import like
from symtime_hf.data.panel import Panel
from symtime_hf.inference.outlook import Outlook


@dataclass(frozen=True)
class Forecast:
    """A forecast of arrays, in their units.

    Attributes:
        quantiles: `([series,] horizon, [channels,] levels)`.
        median: `([series,] horizon[, channels])`.
        mean: of the same shape as `median`.
        levels: the levels on the last axis of `quantiles`.
        components: if asked for, "level" and "season", which add up to `mean`.
    """

    quantiles: np.ndarray
    median: np.ndarray
    mean: np.ndarray
    levels: tuple[float, ...]
    components: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Imputation:
    """Filled arrays with their intervals. Each field is a list where the series were.

    Attributes:
        values: the input, with the median in its gaps.
        quantiles: shaped like `values`, with the levels as a last axis. An observed value is its own at every level.
        levels: those levels.
    """

    values: Any
    quantiles: Any
    levels: tuple[float, ...]


def forecast_result(outlook: Outlook) -> Any:
    """The answer for forecasts from the end of every series and channel."""
    panel, request = outlook.inputs.panel, outlook.request
    shape = len(panel.series), len(panel.channels), request.horizon
    if panel.rows is not None:
        series, channel, step = np.indices(shape, np.int32).reshape(3, -1)
        times = panel.following(request.horizon).take(series * request.horizon + step)
        return like(panel.source, forecast_table(outlook, series, channel, times))

    def shaped(values: np.ndarray) -> np.ndarray:
        values = values.reshape(*shape, *values.shape[2:])
        values = values[:, 0] if panel.flat else values.swapaxes(1, 2)
        return values[0] if panel.single else values

    found, parts = shaped(outlook.forecasts), {name: shaped(part) for name, part in outlook.components.items()}
    return Forecast(
        found[..., : len(request.quantiles)], found[..., request.median], found[..., -1], request.quantiles, parts
    )


def forecast_table(outlook: Outlook, series: np.ndarray, channel: np.ndarray, times: pd.Index) -> pd.DataFrame:
    """One row for each forecast step: id, time, target, mean, quantiles and any components."""
    values = outlook.forecasts.reshape(len(series), -1)
    columns = {"mean": values[:, -1]}
    columns |= {f"{level:g}": values[:, place] for place, level in enumerate(outlook.request.quantiles)}
    table = with_columns(step_table(outlook.inputs.panel, series, channel, times), columns)
    return with_columns(table, {name: part.ravel() for name, part in outlook.components.items()})


def step_table(panel: Panel, series: np.ndarray, channel: np.ndarray, times: pd.Index) -> pd.DataFrame:
    """The id, time and target of each row of a result."""
    dated = with_columns(panel.ids.take(series), {panel.time_name: times})
    return with_columns(dated, {"target": target_names(panel).take(channel)})


def target_names(panel: Panel) -> pd.Index:
    return pd.Index([str(name) for name in panel.channels])


def with_columns(frame: pd.DataFrame, columns: Mapping[Any, Any]) -> pd.DataFrame:
    """A frame with a default index and more columns, none of which may hide one of the user's."""
    for name in columns:
        if name in frame:
            raise ValueError(f"the result has its own column {name!r}; rename that column of the input")
    return pd.concat([frame.reset_index(drop=True), pd.DataFrame(dict(columns), copy=False)], axis=1)


def imputation_result(
    panel: Panel, filled: Sequence[np.ndarray], bands: Sequence[np.ndarray], levels: tuple[float, ...], add_rows: bool
) -> Any:
    """The input with its gaps filled and all else as given, and the quantiles at any `levels`."""
    if panel.rows is None:
        arrays = panel.like_source(filled)
        return Imputation(arrays, panel.like_source(bands), levels) if levels else arrays
    frame, cells, values = panel.rows.frame.copy(), panel.rows.cells, np.concatenate(filled)
    absent = len(values) - len(cells)
    if absent and add_rows:
        frame, cells = _with_every_step(panel), np.arange(len(values))
    elif absent:
        warnings.warn(f"{absent:,} steps have no row, and stay out; set `add_rows` to add them", stacklevel=3)
    gaps = np.isnan(np.concatenate(panel.series)).any(axis=0)
    for channel in np.flatnonzero(gaps):
        column = frame[panel.channels[channel]]
        if column.dtype.kind not in "iu" or column.hasnans:
            dtype = column.dtype if column.dtype.kind == "f" else np.float64
            frame[column.name] = pd.Series(values[cells, channel]).astype(dtype)
    if levels:
        names = [f"{name}_{level:g}" for name in panel.channels for level in levels]
        columns = np.concatenate(bands)[cells].reshape(len(cells), -1).T
        return _as_source(panel, with_columns(frame, dict(zip(names, columns, strict=True))))
    result = _as_source(panel, frame)
    source = panel.source
    if isinstance(source, pd.Series):
        return result.iloc[:, 0].rename(source.name)
    if isinstance(source, pd.DataFrame) and isinstance(source.columns, pd.MultiIndex):
        return result.set_axis(source.columns, axis=1)
    return result.to_series() if type(source).__name__ == "Series" else result


def detection_result(panel: Panel, detections: Sequence[Any]) -> Any:
    """The input's rows with a score and a flag, and a score for each channel where there are several."""
    if panel.rows is None:
        return detections[0] if panel.single else list(detections)
    return _as_source(panel, with_scores(panel.rows.frame, panel.channels, detections, panel.rows.cells))


def with_scores(
    frame: pd.DataFrame, channels: list[Any], detections: Sequence[Any], steps: np.ndarray | slice = slice(None)
) -> pd.DataFrame:
    """`frame`, whose rows are these `steps` of the detections laid end to end, with their columns."""

    def by_row(field: str) -> np.ndarray:
        return np.concatenate([getattr(detection, field) for detection in detections])[steps]

    columns = {
        "score": by_row("scores"),
        "flag": by_row("flags"),
        "threshold": np.full(len(frame), detections[0].threshold),
    }
    if len(channels) > 1:
        columns |= {f"score_{name}": each for name, each in zip(channels, by_row("channel_scores").T, strict=True)}
    if any(name in frame for name in columns):
        columns = {f"anomaly_{name}": values for name, values in columns.items()}
    return with_columns(frame, columns)


def series_result(panel: Panel, array: np.ndarray, columns: Mapping[str, Any]) -> Any:
    """`array` for arrays; for a table, one row for each series."""
    return array if panel.rows is None else like(panel.source, with_columns(panel.ids, columns))


def _with_every_step(panel: Panel) -> pd.DataFrame:
    """The table in the panel's order, with a row for each step that had none."""
    rows, lengths = panel.table, panel.lengths
    series = np.repeat(np.arange(len(lengths)), lengths)
    given = np.full(len(series), -1)
    given[rows.cells] = np.arange(len(rows.cells))
    frame = rows.frame.reindex(given).reset_index(drop=True)
    for name in panel.ids:
        frame[name] = panel.ids[name].array.take(series)
    at = min(map(list(frame.columns).index, rows.time_columns))
    frame = frame.drop(columns=rows.time_columns)
    frame.insert(at, panel.time_name, panel.times())
    return frame


def _as_source(panel: Panel, frame: pd.DataFrame) -> Any:
    """A result with the input's rows, under the index that a pandas input had."""
    source, rows = panel.source, panel.table
    if not isinstance(source, pd.DataFrame | pd.Series):
        return like(source, frame)
    if len(source) != len(rows.frame):  # it was turned into long form
        return frame
    from_index = list(rows.frame.columns[: rows.frame.shape[1] - (1 if source.ndim == 1 else source.shape[1])])
    if len(frame) == len(source):
        return frame.drop(columns=from_index).set_axis(source.index)
    return frame.set_index(from_index).rename_axis(source.index.names) if from_index else frame
