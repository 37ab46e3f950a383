"""How a Spark table is cut into shares, once what depends on the whole of it is settled."""

import math
import pickle
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import and_
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, functions, types

from symtime_hf.data.columns import listing, matching, resolve
from symtime_hf.data.covariates import as_names, filled_columns, future_frame
from symtime_hf.integrations.dispatch import is_spark
from symtime_hf.integrations.spark.tables import collect, column, hashed, on_clock, session_zone
from symtime_hf.integrations.spark.worker import Task, frequencies

ROWS_PER_SHARE = 1_000_000

_TIMES = (types.DateType, types.TimestampType, types.TimestampNTZType)
_OF_THE_WHOLE = {
    "totals": "add up the totals in Spark, as further series",
    "aggregate": "gather the rows into steps with Spark's groupBy first",
    "plot": "leave it out",
    "report": "leave it out",
}


class WholeTableError(Exception):
    """Why the series cannot be shared out, and what would let them."""


@dataclass(frozen=True)
class Plan:
    """A task, and the tables that it is shared over.

    Attributes:
        second: `future` or `reference`, if it is shared by id too.
        shares: groups of whole series.
        longest: the id of the series with the most rows.
        alone: make each series a group of its own.
    """

    task: Task
    data: DataFrame
    second: DataFrame | None
    shares: int
    longest: dict[str, Any]
    alone: bool = False

    @classmethod
    def of(cls, data: DataFrame, method: str, arguments: dict[str, Any]) -> "Plan":
        task = _task(data, method, arguments)
        series, data = _with_values(data if method == "detect" else data.select(*map(column, task.columns)), task)
        if _absent_is_zero(arguments):
            task = replace(task, last=series["last"].max())

        second: Any = task.arguments.get(task.second)
        if is_spark(second):
            by_id = set(task.ids) <= set(second.columns)
            if by_id and method == "detect":  # a single reference serves every series
                by_id = second.select(*map(column, task.ids)).distinct().count() > 1
            task = replace(task, arguments=task.arguments | {task.second: None if by_id else collect(second)})
            second = second if by_id else None
        else:
            second = None

        partitions = str(data.sparkSession.conf.get("spark.sql.shuffle.partitions"))
        shares = max(int(partitions) if partitions.isdecimal() else 1, math.ceil(series["rows"].sum() / ROWS_PER_SHARE))
        longest = series.sort_values("rows", kind="stable").iloc[-1]
        ids = {name: longest[f"id_{place}"] for place, name in enumerate(task.ids)}
        plan = cls(task, data, second, min(shares, len(series)), ids)
        return plan if arguments.get("freq") is not None else plan._with_freq()

    def longest_series(self) -> list[pa.Table]:
        rows = reduce(and_, (column(name).cast("string") == value for name, value in self.longest.items()))
        return [collect(table.where(rows)) for table in (self.data, self.second) if table is not None]

    def apply(self, work: Callable[..., pa.Table], schema: Any) -> DataFrame:
        """`work(share)` or `work(share, second)` for each share, as one lazy table."""
        tables = [table for table in (self.data, self.second) if table is not None]
        headers, zone = [table.columns for table in tables], session_zone(self.data)

        def named(*parts: pa.Table) -> pa.Table:
            pairs = zip(parts, headers, strict=True)
            return work(*(on_clock(part.drop_columns("share").rename_columns(names), zone) for part, names in pairs))

        # Spark counts a function's parameters, to see whether it wants the group's key.
        first, *others = map(self._grouped, tables)
        if others:
            return first.cogroup(others[0]).applyInArrow(lambda share, second: named(share, second), schema)
        return first.applyInArrow(lambda share: named(share), schema)

    def _grouped(self, table: DataFrame) -> Any:
        """Under plain names, as grouped functions fail on a name with a dot."""
        share = (
            hashed(self.task.ids) if self.alone else functions.pmod(hashed(self.task.ids), functions.lit(self.shares))
        )
        plain = [column(name).alias(f"column_{place}") for place, name in enumerate(table.columns)]
        return table.select(*plain, share.alias("share")).repartition(self.shares, "share").groupBy("share")

    def _with_freq(self) -> "Plan":
        """A short series takes the table's frequency, which its share may not show."""
        survey = replace(self, data=self.data.select(*map(column, self.task.columns)), second=None)
        rows = survey.apply(partial(_pickled_frequencies, self.task), "found binary").collect()
        found = set().union(*(pickle.loads(row.found) for row in rows))
        if len(found) == 1 and None not in found:
            return replace(self, task=replace(self.task, arguments=self.task.arguments | {"freq": found.pop()}))
        if self.task.method == "detect":  # which takes any spacing
            return replace(self, alone=True)
        raise WholeTableError("the series show no one frequency; set `freq`, or split the table by frequency")


def _pickled_frequencies(task: Task, share: pa.Table) -> pa.Table:
    return pa.table({"found": [pickle.dumps(frequencies(task, share))]})


def _absent_is_zero(arguments: dict[str, Any]) -> bool:
    return arguments.get("absent") in (0, "0")


def _task(data: DataFrame, method: str, arguments: dict[str, Any]) -> Task:
    """The call with its columns named. They come from the schema, as a guess from rows could differ by share."""
    if method != "detect" and arguments.get("cross_learning", True):
        raise WholeTableError("the series lend to each other; set `cross_learning` to False to share them out")
    for name, remedy in _OF_THE_WHOLE.items():
        if arguments.get(name) is not None and arguments[name] is not False:
            raise WholeTableError(f"`{name}` needs all the series at once; {remedy}")

    header, kinds = pd.DataFrame(columns=data.columns), {field.name: field.dataType for field in data.schema}

    def named(option: str, default: list[str]) -> list[str]:
        given = arguments.get(option)
        return default if given is None else resolve(header, [name for name in as_names(given) if name != ""], option)

    if not (ids := named("id_column", [])):
        raise WholeTableError("no column names the series; set `id_column`")
    times = named("time_column", [name for name in kinds if name not in ids and isinstance(kinds[name], _TIMES)])
    if len(times) != 1 or not isinstance(kinds[times[0]], _TIMES):
        raise WholeTableError("the time must be read from the rows; set `time_column` to one date or timestamp column")
    covariates = [*_known_ahead(data, arguments.get("future")), *named("covariates", []), *named("past_covariates", [])]
    numbers = [name for name in kinds if isinstance(kinds[name], types.NumericType) and name not in ids + covariates]
    targets = named("target", numbers if len(numbers) == 1 else [])
    if not targets or not all(isinstance(kinds[name], types.NumericType) for name in targets):
        raise WholeTableError("the values must be found from the rows; set `target` to numeric columns")

    covariates = [name for name in covariates if name not in ids + times + targets]
    if texts := [name for name in covariates if not isinstance(kinds[name], types.NumericType | types.BooleanType)]:
        raise WholeTableError(f"the categories of {texts[0]!r} are ranked over the table; give each a column of flags")
    if _absent_is_zero(arguments) and (covariates or method == "detect"):
        raise WholeTableError("the rows that `absent` adds take their other columns from all series; add them in Spark")
    if _absent_is_zero(arguments) and arguments.get("freq") is None:
        raise WholeTableError("`absent` puts all series on one calendar; set `freq`")
    pinned = {"id_column": ids, "time_column": times[0], "target": targets}
    return Task(method, arguments | pinned, list(dict.fromkeys([*ids, *times, *targets, *covariates])))


def _known_ahead(data: DataFrame, future: Any) -> list[str]:
    """The columns of `data` that `future` gives. An empty column of text counts, as it may say that nothing happens."""
    header = pd.DataFrame(columns=data.columns)
    if future is None or is_spark(future):
        return [] if future is None else matching(header, future.columns)
    plan = future_frame(future)
    filled, kinds = matching(header, filled_columns(plan)), dict(data.dtypes)
    return [name for name in matching(header, list(plan)) if name in filled or kinds[name] == "string"]


def _with_values(data: DataFrame, task: Task) -> tuple[pd.DataFrame, DataFrame]:
    """A row for each series that has a value of every target, and the table without the others."""
    targets = [column(name).cast("double") for name in task.arguments["target"]]
    counts = [functions.count_if(target.isNotNull() & ~functions.isnan(target)) for target in targets]
    keys = [column(name).cast("string").alias(f"id_{place}") for place, name in enumerate(task.ids)]
    summary = data.groupBy(*keys).agg(
        functions.count("*").alias("rows"),
        functions.max(column(task.arguments["time_column"])).alias("last"),
        reduce(and_, (count > 0 for count in counts)).alias("filled"),
    )
    series = collect(summary).to_pandas()
    ids = series.iloc[:, : len(keys)]
    if ids.isna().any(axis=None):
        raise WholeTableError("some rows have no id; fill it in, or drop them")
    if not series["filled"].mean() >= 0.5:
        raise WholeTableError("most series lack values; choose another `target`, or drop them")
    if not series["filled"].all():
        empty = ids[~series["filled"]]
        warnings.warn(
            f"left out for having no values: series {listing(list(map(' '.join, empty.values)))}", stacklevel=5
        )
        left_out = data.sparkSession.createDataFrame(pa.Table.from_pandas(empty, preserve_index=False))
        same = [column(name).cast("string") == left_out[f"id_{place}"] for place, name in enumerate(task.ids)]
        data = data.join(left_out, same, "anti")
    return series[series["filled"]], data
