"""`forecast`, `backtest` and `detect` for a Spark DataFrame, with the result that one process would give.

Where the series are independent, the workers take shares of them. A job that needs the whole table runs on the
driver if the table is small, and is refused otherwise.
"""

import warnings
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame

from symtime_hf.inference.backtest import overall_scores
from symtime_hf.inference.pipeline import SymTimePipeline
from symtime_hf.integrations.dispatch import is_spark
from symtime_hf.integrations.spark.plan import Plan, WholeTableError
from symtime_hf.integrations.spark.tables import collect, for_spark, to_spark
from symtime_hf.integrations.spark.worker import PackedModel, Task, run_share

MAX_DRIVER_ROWS = 10_000_000


def run(pipe: SymTimePipeline, method: str, data: DataFrame, arguments: dict[str, Any]) -> DataFrame:
    """What the pipeline's `method` gives for `data` and its other `arguments`."""
    if not isinstance(data, DataFrame):
        raise TypeError(f"expected a Spark DataFrame, not a {type(data).__name__}")
    try:
        plan = Plan.of(data, method, arguments)
    except WholeTableError as error:
        cause = str(error)
    else:
        return _on_workers(pipe, plan)
    if (rows := data.count()) > MAX_DRIVER_ROWS:
        raise ValueError(
            f"the table has {rows:,} rows, over the {MAX_DRIVER_ROWS:,} that the driver takes, and {cause}"
        )
    warnings.warn(f"this runs on the driver alone, as {cause}", stacklevel=3)
    table = collect(data)
    local = {name: collect(value) if is_spark(value) else value for name, value in arguments.items()}
    return to_spark(data.sparkSession, for_spark(getattr(pipe, method)(table, **local), table.schema))


def _on_workers(pipe: SymTimePipeline, plan: Plan) -> DataFrame:
    # One series on the driver gives the result's columns, and the errors in the arguments before any task starts.
    session = plan.data.sparkSession
    example = to_spark(session, run_share(pipe, plan.task, *plan.longest_series(), strict=True))
    work = partial(_run_packed, PackedModel.of(pipe), plan.task, example.limit(0).toArrow().schema)
    result = plan.apply(work, example.schema)
    if not plan.task.gives_scores:
        return result
    scores = result.toArrow().sort_by([(name, "ascending") for name in plan.task.ids])
    each = scores.drop_columns([*plan.task.ids, "target"]).to_pandas()
    overall = pd.DataFrame([overall_scores(each)]).assign(target="overall")
    last = pa.Table.from_pylist(overall.astype(object).where(overall.notna(), None).to_dict("records"), scores.schema)
    return to_spark(session, pa.concat_tables([scores, last]))


def _run_packed(model: PackedModel, task: Task, schema: pa.Schema, *tables: pa.Table) -> pa.Table:
    result = run_share(model.pipeline(), task, *tables) if len(tables[0]) else None
    return schema.empty_table() if result is None else result.cast(schema)
