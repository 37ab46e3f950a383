"""A second input matched to the first: a reference of normal behaviour, or labelled series to learn from."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from symtime_hf.data.columns import listing, matching
from symtime_hf.data.frames import is_table, to_frame
from symtime_hf.data.panel import Panel, TableOptions, to_panel


def with_references(data: Any, reference: Any, options: TableOptions) -> tuple[Panel, Sequence[np.ndarray | None]]:
    """The series to score, and each one's reference. A column that only the reference has values of is an outage."""
    if reference is None:
        panel = to_panel(data, any_spacing=True, **options)
        return panel, [None] * len(panel.series)
    normal = to_panel(reference, any_spacing=True, **_for(reference, options))
    panel = to_panel(data, expected=normal.named_channels, any_spacing=True, **options)
    return panel, _references_for(panel, normal)


def _references_for(panel: Panel, normal: Panel) -> Sequence[np.ndarray]:
    """Each series' reference: the only one, the one with its id, or the one at its place in a list."""
    series = _same_channels(panel, normal, "reference")
    if len(series) == 1:
        return series * len(panel.series)
    if normal.rows is None or panel.rows is None:
        if len(series) != len(panel.series):
            raise ValueError(f"`reference` has {len(series)} series for {len(panel.series)}; give one, or one for each")
        return series
    by_id = dict(zip(map(tuple, normal.ids.astype(str).to_numpy()), series, strict=True))
    ids = [tuple(row) for row in panel.ids.astype(str).to_numpy()]
    for number, key in enumerate(ids):
        if key not in by_id:
            raise ValueError(f"`reference` lacks {panel.describe(number)}; give one series, or one for each id")
    return [by_id[key] for key in ids]


def labelled_panel(data: Any, label_column: Any, options: TableOptions) -> tuple[Panel, np.ndarray | None]:
    """The series, and their classes if a column holds them."""
    if isinstance(data, Panel):
        frame = None if data.rows is None else data.rows.frame
    else:
        frame = to_frame(data, options.get("freq"), options.get("time_column")) if is_table(data) else None
    names = [] if frame is None else matching(frame, label_names(label_column))[:1]
    panel = to_panel(data, exclude=names, any_spacing=True, **options)
    return panel, panel.labels(names) if names and panel.table.frame[names[0]].notna().any() else None


def label_names(label_column: Any) -> list[Any]:
    return ["label", "class"] if label_column is None else [label_column]


def training_cases(
    panel: Panel, train: Any, labels: Any, label_column: Any, options: TableOptions
) -> tuple[list[np.ndarray], np.ndarray]:
    """The series of `train` with the channels of `panel`, and their classes."""
    known, classes = labelled_panel(train, label_column, _for(train, options))
    if labels is not None and known.rows is not None:
        raise TypeError("a table's series are sorted by id, so `labels` could be mismatched; use `label_column`")
    classes = classes if labels is None else np.asarray(labels)
    if classes is None and known.rows is not None:
        raise ValueError(
            f"`train` has no column of classes among {listing(list(known.rows.frame))}; set `label_column`"
        )
    if classes is None or classes.shape != (len(known.series),):
        raise ValueError(f"`labels` must hold one class for each of the {len(known.series):,} series of `train`")
    return _same_channels(panel, known, "train"), classes


def _for(data: Any, options: TableOptions) -> TableOptions:
    return {**options, "axes": None} if is_table(data) else {"axes": options.get("axes")}


def _same_channels(panel: Panel, other: Panel, option: str) -> list[np.ndarray]:
    """The series of `other` with the channels of `panel`: by name between tables, else by position."""
    if panel.rows is not None and other.rows is not None and len(other.channels) + len(panel.channels) > 2:
        if lacking := [name for name in panel.channels if name not in other.channels]:
            raise ValueError(f"`{option}` lacks {listing(lacking)}; add that, or choose the columns with `target`")
        order = [other.channels.index(name) for name in panel.channels]
        return [values[:, order] for values in other.series]
    if len(other.channels) != len(panel.channels):
        raise ValueError(
            f"`{option}` has {len(other.channels)} channels, the data {len(panel.channels)}; make them match"
        )
    return other.series
