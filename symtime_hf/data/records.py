"""A table's rows with the part that each column plays, before they are laid on a time axis."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from symtime_hf.data.columns import listing


@dataclass(frozen=True)
class Records:
    """
    Attributes:
        frame: the rows, under a default index.
        times: each row's time, read from `time_columns`. Results call it `time_name`.
        codes: each row's series, as a row number of `ids`.
        targets: the columns of values.
    """

    frame: pd.DataFrame
    times: pd.Index
    time_name: Any
    time_columns: list[Any]
    codes: np.ndarray
    ids: pd.DataFrame
    targets: list[Any]

    def describe(self, series: int) -> str:
        return describe(self.ids, series)

    def where(self, keep: np.ndarray) -> "Records":
        """Some of the rows, and the series that still have any."""
        left = np.bincount(self.codes[keep], minlength=len(self.ids)) > 0
        codes = (np.cumsum(left, dtype=np.int32) - 1)[self.codes[keep]]
        frame, ids = self.frame[keep].reset_index(drop=True), self.ids[left].reset_index(drop=True)
        return replace(self, frame=frame, times=self.times[keep], codes=codes, ids=ids)

    def rebuilt(self, codes: np.ndarray, times: pd.Index, columns: dict[Any, Any]) -> "Records":
        """New rows for the same series: their ids, one column of times, and `columns`."""
        ids = {name: column.array.take(codes) for name, column in self.ids.items()}
        frame = pd.DataFrame({**ids, self.time_name: times, **columns}, copy=False)
        frame.attrs = self.frame.attrs
        return replace(self, frame=frame, times=times, time_columns=[self.time_name], codes=codes)

    def others(self) -> list[Any]:
        """The columns that are neither time, id nor target."""
        taken = {*self.time_columns, self.time_name, *self.ids, *self.targets}
        return [name for name in self.frame if name not in taken]


def describe(ids: pd.DataFrame, series: int) -> str:
    """A series as a message names it."""
    if ids.columns.empty:
        return "the series"
    return f"series {listing(ids.iloc[series : series + 1].astype(object).to_numpy()[0].tolist())}"


def speakers(column: pd.Series, groups: np.ndarray, count: int) -> np.ndarray | None:
    """For each of `count` groups, a row that has its one value of a column, or -1. None if a group has several."""
    rows = np.full(count, -1)
    rows[groups] = np.arange(len(groups))
    for chosen in (slice(1000), slice(None)):  # most columns that differ do so at once
        own, spoken = column.array[chosen], column.array.take(rows[groups[chosen]])
        if not pd.Series(own).equals(pd.Series(spoken)):
            return None
    return rows
