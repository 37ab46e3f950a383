"""Series to cut windows from. What lies on disk stays there, and is read one window at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from symtime_hf.data.arrays import in_order
from symtime_hf.data.columns import is_time_name, listing
from symtime_hf.data.panel import Panel, TableOptions, to_panel

EVERY = slice(None)


@dataclass
class Source:
    """
    Attributes:
        series: `(time, channels)` arrays, or a `datasets.Dataset` with a series in each row.
        channels: their names.
        panel: what the series came from, if they were read into memory.
    """

    series: Any
    lengths: np.ndarray
    channels: list[Any]
    panel: Panel | None = None

    @classmethod
    def of(cls, series: Sequence[np.ndarray], panel: Panel | None = None) -> "Source":
        series = [values.reshape(len(values), -1) for values in series]
        if len({values.shape[1] for values in series}) > 1:
            raise ValueError("the series differ in their number of channels; pass them apart")
        channels = panel.channels if panel else list(range(series[0].shape[1]))
        return cls(series, np.array([len(values) for values in series]), channels, panel)

    @property
    def named(self) -> bool:
        """Whether the channels are columns of a table."""
        return not isinstance(self.series, list) or (self.panel is not None and self.panel.rows is not None)

    def read(self, series: int, start: int, stop: int, channels: slice = EVERY) -> np.ndarray:
        """A float64 copy of some steps, `(steps, channels)`."""
        if isinstance(self.series, list):
            values = self.series[series][start:stop, channels]
        else:
            row = self.series[int(series)]
            lists = (row[name][0].values[start:stop] for name in self.channels[channels])
            values = np.stack([part.to_numpy(zero_copy_only=False) for part in lists], axis=1)
        values = np.array(values, dtype=np.float64)
        if np.isinf(values).any():
            step = start + np.isinf(values).any(axis=1).argmax()
            raise ValueError(f"series {series} is infinite at step {step}; replace that value, with NaN if unknown")
        return values


def open_source(
    data: Any, exclude: Sequence[Any] = (), any_spacing: bool = False, **options: Unpack[TableOptions]
) -> Source:
    """Anything that the pipeline takes. Memory maps, and a `Dataset` with a series in each row, are not copied."""
    given = {name for name, value in options.items() if value is not None}
    arrays = data if isinstance(data, list | tuple) else [data]
    if not given and len(arrays) and all(isinstance(array, np.memmap) and array.size for array in arrays):
        in_order(data, None)
        return Source.of([values for array in arrays for values in (array if array.ndim == 3 else [array])])
    if given <= {"target"} and (source := _open_rows(data, options.get("target"), exclude)):
        return source
    panel = to_panel(data, exclude=exclude, any_spacing=any_spacing, **options)
    return Source.of(panel.series, panel)


def _open_rows(data: Any, target: Any, exclude: Sequence[Any]) -> Source | None:
    """None unless `data` is a `Dataset` of lists without times, whose steps need no sorting and no gaps put in."""
    if type(data).__name__ != "Dataset" or not hasattr(data, "with_format") or not len(data):
        return None
    kinds = {field.name: field.type.value_type for field in data.data.schema if hasattr(field.type, "value_type")}
    numeric = [name for name, kind in kinds.items() if pa.types.is_floating(kind) or pa.types.is_integer(kind)]
    names = [name for name in numeric if name not in exclude] if target is None else np.atleast_1d(target).tolist()
    if (
        not names
        or set(names) - set(numeric)
        or any(is_time_name(n) or pa.types.is_temporal(k) for n, k in kinds.items())
    ):
        return None
    rows = data.select_columns(names).with_format("arrow")
    sizes = np.hstack(
        [[pc.list_value_length(part[name]).fill_null(0).to_numpy() for name in names] for part in rows.iter(1024)]
    )
    if (sizes != sizes[0]).any():
        raise ValueError(f"the lists in columns {listing(names)} differ in length; choose some with `target`")
    if not sizes.all():
        raise ValueError(f"the series in row {sizes[0].argmin() + 1} is empty; it needs at least one value")
    return Source(rows, sizes[0].astype(np.int64), names)
