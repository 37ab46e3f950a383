"""Covariates, such as price or temperature, laid on the steps of a panel's past and future."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like, is_numeric_dtype

from symtime_hf.data.aggregation import aggregate_future
from symtime_hf.data.columns import Names, holds_dates, is_numeric, listing, matching, resolve
from symtime_hf.data.frames import is_table, to_frame
from symtime_hf.data.panel import Panel, TableOptions, in_zone, read_times
from symtime_hf.data.reading.numbers import MISSING, to_floats
from symtime_hf.data.time.axis import show, to_ticks

MAX_COLUMNS = 1_000
"""Covariates in one call, where each category counts as one."""

# From this share of a text column, an empty cell is a category, as a column of holidays is empty on ordinary days.
_BLANK_IS_COMMON = 0.1


@dataclass(frozen=True)
class Covariates:
    """Columns on the steps of each series.

    Attributes:
        values: for each series `(steps, columns)`, NaN where unknown; they may run on past its end. A categorical
            column holds codes.
        past_only: the names of the columns that a forecast may read only up to its origin.
    """

    names: list[Any]
    categorical: list[bool]
    values: list[np.ndarray]
    past_only: frozenset[Any] = frozenset()

    def joined(self, other: "Covariates | None") -> "Covariates":
        """These columns, then the other's."""
        if other is None:
            return self
        if both := [name for name in other.names if name in self.names]:
            raise ValueError(f"column {both[0]!r} is given as two covariates; it is either known ahead or past only")
        pairs = zip(self.values, other.values, strict=True)
        values = [np.hstack([_pad_right(part, max(map(len, pair))) for part in pair]) for pair in pairs]
        names, categorical = self.names + other.names, self.categorical + other.categorical
        return Covariates(names, categorical, values, self.past_only | other.past_only)

    @property
    def sources(self) -> np.ndarray:
        """For each column that `inputs` gives, the place of its covariate among `names`."""
        return np.array([column for column, codes in self._layout for _ in range(1 + len(_rare(codes)))])

    def inputs(self, series: int, start: int, origin: int, horizon: int) -> dict[str, np.ndarray]:
        """The model's `future_covariates` and `past_covariates`, for a forecast from the steps `start` to `origin`.

        A category becomes a flag. So does "any but the commonest", through which the rare ones learn from the rest.
        """
        values = _pad_right(self.values[series][start : origin + horizon], origin + horizon - start)
        blocks: dict[str, list[np.ndarray]] = {}
        for column, codes in self._layout:
            past_only = self.names[column] in self.past_only
            block = values[: origin - start if past_only else None, column, None]
            if len(codes):
                flags = np.hstack([block != codes[0], block == _rare(codes)])
                block = np.where(np.isnan(block), np.nan, flags)
            blocks.setdefault("past_covariates" if past_only else "future_covariates", []).append(block)
        return {name: np.hstack(parts) for name, parts in blocks.items()}

    @cached_property
    def _layout(self) -> list[tuple[int, np.ndarray]]:
        """Each column, those known ahead first, with its categories' codes from the commonest down."""
        layout = []
        for column in sorted(range(len(self.names)), key=lambda column: self.names[column] in self.past_only):
            cells = [values[:, column] for values in self.values] if self.categorical[column] else [np.empty(0)]
            layout.append((column, pd.Series(np.concatenate(cells)).value_counts().index.to_numpy()))
        if (width := sum(max(1, len(codes)) for _, codes in layout)) > MAX_COLUMNS:
            column, codes = max(layout, key=lambda entry: len(entry[1]))
            cause = f"; column {self.names[column]!r} alone has {len(codes):,}" if len(codes) > 2 else ""
            raise ValueError(
                f"there are {width:,} covariates and categories, and the limit is {MAX_COLUMNS:,}{cause}; "
                "leave some out, or merge the rare ones"
            )
        return layout


def future_frame(future: Any) -> pd.DataFrame:
    """The table of known future values."""
    if not is_table(future):
        raise TypeError(f"`future` must be a table with the history's column names, not a {type(future).__name__}")
    return to_frame(future)


def filled_columns(future: pd.DataFrame) -> list[Any]:
    """Those that hold a value. The target's column is often there, and empty."""
    return [name for name in future if future[name].notna().any()]


def table_covariates(panel: Panel, known: Names | None = None, past_only: Names | None = None) -> Covariates | None:
    """Columns of the panel's own table: those to treat as `known` ahead, and those that are `past_only`."""
    found = None
    for option, names in (("past_covariates", past_only), ("covariates", known)):
        if not as_names(names):
            continue
        frame = panel.table.frame
        chosen = resolve(frame, as_names(names), option)
        if both := [name for name in chosen if name in panel.channels]:
            raise ValueError(f"column {both[0]!r} cannot be both a `target` and one of the `{option}`; choose one")
        past, _, categorical = zip(*(_encode(frame[name], frame[name].iloc[:0]) for name in chosen), strict=True)
        late = frozenset(chosen if option == "past_covariates" else ())
        found = Covariates(chosen, list(categorical), panel.spread(np.column_stack(past)), late).joined(found)
    return found


def as_names(names: Names | None) -> list[Any]:
    """One name, several or none, as a list."""
    return [] if names is None else list(cast("Any", names)) if is_list_like(names) else [names]


def join_future(
    panel: Panel, future: pd.DataFrame, horizon: int, options: TableOptions, taken: list[Any]
) -> Covariates:
    """The columns of `future`, over each series' past and then its next `horizon` steps.

    An empty column is left out, unless it says that nothing happens. Those `taken` as other covariates never do.
    """
    frame = panel.table.frame
    future = future.rename(columns=lambda name: next(iter(matching(frame, [name])), name))
    filled, free = filled_columns(future), frame.columns.difference([*panel.ids, *taken], sort=False)
    future = future[[name for name in future if name in filled or (name in free and _is_often_blank(frame[name]))]]
    times, time_columns = _future_times(panel, future, options)
    if panel.table.periods and times is not None:
        zone = getattr(panel.axis.dtype, "tz", None)
        times = times if zone is None else in_zone(times, zone, np.arange(len(times)))
        future, times = aggregate_future(future, times, list(panel.ids), panel.table.periods)
    skipped = [*time_columns, *panel.table.time_columns, *panel.ids, *panel.channels]
    names = [name for name in future if name not in skipped and not holds_dates(future[name])]
    if strangers := [name for name in names if name not in frame]:
        raise ValueError(f"`future` has {listing(strangers)}, which the history lacks; add its past values or drop it")
    if not names:
        raise ValueError("`future` has no column beside the time, id and `target`; add the covariates or leave it out")

    rows = _future_rows(panel, future, times, horizon)
    past, ahead, categorical = zip(*(_encode(frame[name], future[name].take(rows)) for name in names), strict=True)
    coming = np.column_stack(ahead)
    pairs = zip(panel.spread(np.column_stack(past)), coming.reshape(len(panel.series), horizon, -1), strict=True)
    return Covariates(names, list(categorical), [np.concatenate(pair) for pair in pairs])


def _future_times(panel: Panel, future: pd.DataFrame, options: TableOptions) -> tuple[pd.Index | None, list[Any]]:
    names, frame = panel.table.time_columns, panel.table.frame
    if not names:
        return None, [name for name in future if name == panel.time_name]
    if all(name in future and {future[name].dtype.kind, frame[name].dtype.kind} <= {*"OU"} for name in names):
        # A few rows of 01/02/2024 could be read either way; the history settles which.
        both = pd.concat([future[names], frame[names].drop_duplicates()], ignore_index=True)
        times, used = read_times(both, {**options, "time_column": names})
        return None if times is None else times[: len(future)], used
    if not set(names) <= set(future):
        times, used = read_times(future, {**options, "time_column": None})
        # A slice of a table keeps its row numbers, which are no dates.
        dated = not is_numeric_dtype(panel.axis.dtype)
        return (None, used) if dated and times is not None and is_numeric_dtype(times) else (times, used)
    return read_times(future, {**options, "time_column": names})


def _future_rows(panel: Panel, future: pd.DataFrame, times: pd.Index | None, horizon: int) -> np.ndarray:
    """The row of `future` for each series and step. Without an id column, all series share the rows."""
    shared = [name for name in panel.ids if name in future]
    labels = pd.concat([table[shared].astype("string").fillna("") for table in (panel.ids, future)], ignore_index=True)
    codes = labels.groupby(shared).ngroup().to_numpy() if shared else np.zeros(len(panel.ids) + len(future), int)
    wanted, given = np.repeat(codes[: len(panel.ids)], horizon), codes[len(panel.ids) :]
    following = panel.following(horizon)
    if times is None:
        wanted_ticks = np.tile(np.arange(horizon), len(panel.ids))
        given_ticks = pd.Series(given).groupby(given).cumcount().to_numpy()
    else:
        zone = getattr(following, "tz", None)
        if zone is None and getattr(times, "tz", None) is not None:
            raise ValueError("the times of `future` have a zone and the history's have none; set `timezone`")
        times = times if zone is None else in_zone(times, zone, given)
        wanted_ticks, given_ticks = to_ticks(following).utc, to_ticks(times).utc
    index = pd.MultiIndex.from_arrays([given, given_ticks])
    if index.has_duplicates:
        row = index.duplicated().argmax() + 1
        raise ValueError(f"row {row} of `future` repeats a time; keep one row for each series and time")
    rows = index.get_indexer(pd.MultiIndex.from_arrays([wanted, wanted_ticks]))
    for at in np.flatnonzero(rows < 0)[:1]:
        raise ValueError(
            f"`future` has no row for {show(following[at])} of {panel.describe(at // horizon)}; "
            "it must cover every step of `horizon`"
        )
    return rows


def _encode(past: pd.Series, future: pd.Series) -> tuple[np.ndarray, np.ndarray, bool]:
    """A column's past and future as floats, and whether they are the codes of categories."""
    past, future = _flags_as_digits(past), _flags_as_digits(future)
    if is_numeric(past) and not (past.nunique() == 1 and past.hasnans):
        before, after = to_floats(past), to_floats(future)
        if np.isinf(before).any() or np.isinf(after).any():
            raise ValueError(f"column {past.name!r} holds an infinity; replace it")
        return before, after, False
    before_text, after_text = _labels(past), _labels(future)
    # A file's column that says only "none" is read as empty, and here it is a plan with nothing in it.
    if after_text.isna().all() and len(words := before_text[before_text.isin(MISSING - {""})].mode()):
        after_text = after_text.fillna(words.iloc[0])
    labels = pd.Index(pd.concat([before_text, after_text]).dropna().unique())
    seen = before_text.nunique()
    before, after = (labels.get_indexer(text).astype(float) for text in (before_text, after_text))
    if len(new := future[after >= seen].unique()):
        warnings.warn(
            f"no effect of their own is known for {listing(list(new))}, new in column {past.name!r}", stacklevel=2
        )
    if seen > 1 and (before < 0).mean() < _BLANK_IS_COMMON:
        before[before < 0], after[after < 0] = np.nan, np.nan
    return before, after, True


def _is_often_blank(past: pd.Series) -> bool:
    """Whether a column is text, and often empty or "none": then no holiday, or no promotion, is a plan."""
    return not is_numeric(past) and _BLANK_IS_COMMON <= _labels(past).fillna("").isin(MISSING).mean() < 1


def _labels(column: pd.Series) -> pd.Series:
    return column.astype("string").str.strip().str.casefold().str.removesuffix(".0")


def _flags_as_digits(column: pd.Series) -> pd.Series:
    """A flag may be True in one table, and "TRUE" or 1 in the other."""
    if column.dtype.kind == "b":
        return column.astype("Int8")
    if column.dtype.kind in "OU" and not isinstance(column.dtype, pd.CategoricalDtype):
        return column.astype("string").replace({r"(?i)^true$": "1", r"(?i)^false$": "0"}, regex=True)
    return column


def _rare(codes: np.ndarray) -> np.ndarray:
    """The categories that get flags of their own. Of two, one flag says all."""
    return codes[1:] if len(codes) > 2 else codes[:0]


def _pad_right(values: np.ndarray, length: int) -> np.ndarray:
    return np.pad(values, ((0, length - len(values)), (0, 0)), constant_values=np.nan)
