"""Between Spark's tables and Arrow's."""

from collections.abc import Iterable

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession, functions
from pyspark.sql.pandas.types import from_arrow_schema


def column(name: str) -> Column:
    """The column of this very name, which may hold dots."""
    return functions.col(f"`{name.replace('`', '``')}`")


def hashed(names: Iterable[str]) -> Column:
    """A number for each series, which is the same where two tables hold its id in different types."""
    return functions.xxhash64(*(column(name).cast("string") for name in names))


def session_zone(data: DataFrame) -> str:
    return str(data.sparkSession.conf.get("spark.sql.session.timeZone"))


def collect(data: DataFrame) -> pa.Table:
    return on_clock(data.toArrow(), session_zone(data))


def to_spark(session: SparkSession, table: pa.Table) -> DataFrame:
    """Times without a zone stay without one."""
    return session.createDataFrame(table, from_arrow_schema(table.schema, prefer_timestamp_ntz=True))


def on_clock(table: pa.Table, zone: str) -> pa.Table:
    """Spark hands over times in UTC, where local midnights are not evenly spaced."""
    zoned = pa.timestamp("us", zone)
    return table.cast(pa.schema(f.with_type(zoned) if getattr(f.type, "tz", None) else f for f in table.schema))


def for_spark(result: pa.Table, source: pa.Schema) -> pa.Table:
    """A result in types that Spark has, with dates where the `source` had them."""
    dates = {field.name for field in source if pa.types.is_date(field.type)}
    times = {field.name for field in result.schema if pa.types.is_timestamp(field.type)}
    if "cutoff" not in source.names and times - dates == {"cutoff"}:  # a backtest's, which is of the time's type
        dates.add("cutoff")

    def type_of(field: pa.Field) -> pa.DataType:
        if pa.types.is_timestamp(field.type):
            return pa.date32() if field.name in dates else pa.timestamp("us", field.type.tz)
        return field.type.value_type if pa.types.is_dictionary(field.type) else field.type

    return result.cast(pa.schema((field.name, type_of(field)) for field in result.schema))
