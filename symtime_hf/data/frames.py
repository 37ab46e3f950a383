"""Tables of other libraries and other shapes as one plain pandas frame, and results back in the user's library."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from symtime_hf.data.columns import holds_dates, is_id_name, is_time_name, listing
from symtime_hf.data.grids import unfold
from symtime_hf.data.time.axis import TimeAxis, to_ticks
from symtime_hf.data.time.calendars import Times, parse_freq, place
from symtime_hf.data.time.reading import read_time

MAX_ROWS = 100_000_000


def is_table(data: object) -> bool:
    """Whether `data` is a pandas, polars, datasets or Arrow table, without importing a library to find out."""
    return isinstance(data, pd.DataFrame | pd.Series | pa.Table) or _library(data) in ("polars", "datasets")


def to_frame(data: Any, freq: Any = None, time_column: Any = None) -> pd.DataFrame:
    """Any table as a frame with one row for each time, a default index and every piece of data in a column."""
    frame = to_pandas(data)
    if len(frame) > MAX_ROWS:
        raise ValueError(f"the table has {len(frame):,} rows, and the limit is {MAX_ROWS:,}; split it by series")
    if frame.empty:
        raise ValueError("the table is empty; it needs at least one row of values")
    if isinstance(frame.columns, pd.MultiIndex):
        frame = frame.set_axis([" ".join(map(str, name)).strip() for name in frame.columns], axis=1)
    if frame.columns.has_duplicates:
        raise ValueError(f"several columns are named {frame.columns[frame.columns.duplicated()][0]!r}; rename them")
    frame = _index_to_columns(frame, time_column)
    lists = [name for name, dtype in frame.dtypes.items() if dtype.kind in "OU" and _holds_lists(frame[name])]
    return _unnest(frame, lists, freq) if lists else unfold(frame, time_column)


def to_pandas(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.Series):
        return data.to_frame("value" if data.name is None else data.name)
    if isinstance(data, pd.DataFrame):
        return data
    if _library(data) == "polars":
        data = data.to_frame(data.name or "value") if type(data).__name__ == "Series" else data.lazy().collect()
        data = data.to_arrow()
    elif _library(data) == "datasets":
        if isinstance(data, dict) or not hasattr(data, "__len__"):
            raise TypeError(f"expected one Dataset, not {type(data).__name__}; pick a split, and do not stream it")
        data = data.with_format("arrow")[:]
    return data.to_pandas(date_as_object=False)


def like(source: object, result: pd.DataFrame) -> Any:
    """A result as a table of the library that `source` came from."""
    library = _library(source)
    if library not in ("polars", "datasets", "pyarrow"):
        return result
    table = pa.Table.from_pandas(result, preserve_index=False).replace_schema_metadata()
    if library == "datasets":
        from datasets import Dataset

        return Dataset(table)
    if library == "pyarrow":
        return table
    import polars

    schema = source.collect_schema() if isinstance(source, polars.DataFrame | polars.LazyFrame) else {}
    days = [name for name, dtype in schema.items() if dtype == polars.Date and name in result]
    return polars.DataFrame(table).cast(dict.fromkeys(days, polars.Date))


def count_from(starts: pd.Index, lengths: np.ndarray, freq: Any) -> pd.Index:
    """The times of series given by a start, a length and a frequency, end to end."""
    spacing, ticks, calendars = parse_freq(freq), to_ticks(starts), []
    for row, start in enumerate(starts):
        found = place(Times(ticks.local[row : row + 1], ticks.utc[row : row + 1]), spacing)
        if found is None:
            raise ValueError(f"the start {start} does not fit `freq` {freq!r}; correct one of them")
        calendars.append(found.calendar)
    axis = TimeAxis(starts.dtype, calendars, [spacing] * len(starts))
    return axis.times((series, 0, length) for series, length in enumerate(lengths))


def count_within(lengths: np.ndarray) -> np.ndarray:
    """0, 1, 2, ... for each length, end to end."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def _library(data: object) -> str:
    return type(data).__module__.partition(".")[0]


def _index_to_columns(frame: pd.DataFrame, time_column: Any) -> pd.DataFrame:
    """Keep an index that holds data. Drop one that only numbers the rows, as after a filter or a shuffle."""
    columns: dict[Any, pd.Index] = {}
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if name is None and values.dtype.kind in "iuf":
            if time_column is None and frame.index.nlevels == 1 and _counts_steps(values) and not _has_time(frame):
                columns["step"] = values
        elif name is None:
            dated = values.dtype.kind == "m" or holds_dates(values.to_series())
            columns["time" if dated and "time" not in frame else f"level_{level}"] = values
        else:
            columns[name] = values
    frame = frame.set_axis(pd.RangeIndex(len(frame)))
    for place_at, (name, values) in enumerate(item for item in list(columns.items()) if item[0] not in frame):
        frame.insert(place_at, name, values)
    return frame


def _counts_steps(index: pd.Index) -> bool:
    """Whether an unnamed index, such as 1990, 1991, ... or what `dropna` leaves, says more than the rows' order."""
    if len(index) < 2 or index.equals(pd.RangeIndex(len(index))):
        return False
    gaps = np.diff(index)
    return bool(gaps.min() > 0 and np.isclose(gaps, gaps.min()).mean() >= 0.5)


def _has_time(frame: pd.DataFrame) -> bool:
    return any(is_time_name(name) or holds_dates(column) for name, column in frame.items())


def _holds_lists(column: pd.Series) -> bool:
    return isinstance(column.iloc[0], list | tuple | np.ndarray)


def _unnest(frame: pd.DataFrame, lists: list[Any], freq: Any) -> pd.DataFrame:
    """A table with one series in each row's lists, as on the Hub, in long form."""
    arrays = {name: pa.array(frame[name].tolist(), from_pandas=True) for name in lists}
    sizes = {name: array.value_lengths().fill_null(0).to_numpy() for name, array in arrays.items()}
    lengths = max(sizes.values(), key=np.sum)
    if lengths.min() == 0:
        raise ValueError(f"the series in row {lengths.argmin() + 1} is empty; it needs at least one value")
    scalars = frame.drop(columns=lists)
    starts = [name for name in scalars if holds_dates(scalars[name])][:1]
    long = scalars.drop(columns=starts).astype("category").take(np.repeat(frame.index, lengths)).reset_index(drop=True)
    texts = [name for name in long if scalars[name].dtype.kind in "OU" and name not in ("label", "class", "freq")]
    if not any(scalars[name].is_unique for name in long if is_id_name(name) or name in texts):
        long.insert(0, "series_id", np.repeat(frame.index, lengths))
    for name, array in arrays.items():
        if pa.types.is_nested(array.type.value_type):
            raise ValueError(f"column {name!r} holds lists of lists; give each channel its own column")
        if (sizes[name] == lengths).all():
            long[name] = array.flatten().to_pandas(date_as_object=False)
        elif sizes[name].max() > 1:
            raise ValueError(
                f"the lists in columns {listing(lists)} differ in length; give each row's lists one length"
            )
    if not _has_time(long):
        freq = freq or (frame["freq"].iloc[0] if "freq" in frame else None)
        first = read_time(frame, starts)[0] if starts and freq else None
        if first is None:
            long["step"] = count_within(lengths)
        else:
            long["time"] = count_from(first, lengths, freq)
    return long
