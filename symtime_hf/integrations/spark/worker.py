"""What a worker does with its share of the series."""

import hashlib
import warnings
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from symtime_hf.data.panel import to_panel
from symtime_hf.data.records import describe
from symtime_hf.data.time.calendars import Freq, Listed
from symtime_hf.inference.backtest import TooShortError
from symtime_hf.inference.pipeline import SymTimePipeline
from symtime_hf.integrations.spark.tables import for_spark

_ROW = "_symtime_row"


@dataclass(frozen=True)
class PackedModel:
    """A checkpoint's files, which travel with the job, so that workers need no shared disk and no download."""

    digest: str
    dtype: Any
    batch_size: int
    files: dict[str, bytes] = field(compare=False, repr=False)

    @classmethod
    def of(cls, pipe: SymTimePipeline) -> "PackedModel":
        from symtime_hf.hub.conversion import convert, quietly

        with TemporaryDirectory() as folder, quietly():
            convert(pipe.model).save_pretrained(folder)
            files = {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}
        digest = hashlib.sha256(b"".join(files.values())).hexdigest()
        return cls(digest, pipe.model.dtype, pipe.runner.batch_size, files)

    @lru_cache(maxsize=1)  # noqa: B019, as outliving the task is the point
    def pipeline(self) -> SymTimePipeline:
        """Loaded once in each process."""
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            for name, content in self.files.items():
                Path(folder, name).write_bytes(content)
            return SymTimePipeline.from_pretrained(folder, dtype=self.dtype, batch_size=self.batch_size, progress=False)


@dataclass(frozen=True)
class Task:
    """A call of the pipeline, with everything settled that a share cannot tell by itself.

    Attributes:
        columns: those that the pipeline reads.
        last: the table's last time, where absent rows are zeros up to it.
    """

    method: str
    arguments: dict[str, Any]
    columns: list[str]
    last: Any = None

    @property
    def ids(self) -> list[str]:
        return self.arguments["id_column"]

    @property
    def second(self) -> str:
        """The argument that may be another table of the same series."""
        return "reference" if self.method == "detect" else "future"

    @property
    def gives_scores(self) -> bool:
        return self.method == "backtest" and not self.arguments.get("details")


def run_share(
    pipe: SymTimePipeline, task: Task, share: pa.Table, second: pa.Table | None = None, *, strict: bool = False
) -> pa.Table | None:
    """The result for whole series. None if all are too short to backtest, unless that is a `strict` error."""
    table, arguments = share.select(task.columns), task.arguments
    if second is not None:
        _check_covered(task, table, second)
        arguments = arguments | {task.second: second}
    if task.method == "detect":
        found = pipe.detect(table.append_column(_ROW, pa.array(np.arange(len(table)))), **arguments)
        return for_spark(_with_scores(share.take(found[_ROW]), found, len(task.columns) + 1), share.schema)
    try:
        result = getattr(pipe, task.method)(_up_to_last(task, table), **arguments)
    except TooShortError:
        if strict:
            raise
        warnings.warn("some series have too few values to backtest, and are left out", stacklevel=2)
        return None
    return for_spark(result[:-1] if task.gives_scores else result, share.schema)


def frequencies(task: Task, share: pa.Table) -> set[Freq | None]:
    """Those of the series that are long enough to show one, and None for a series with no regular spacing."""
    names = ("id_column", "time_column", "target", "timezone", "absent", "na_values")
    options: dict[str, Any] = {name: task.arguments.get(name) for name in names}
    with warnings.catch_warnings(action="ignore"):
        panel = to_panel(share, any_spacing=True, **options)
    shown = np.flatnonzero(np.bincount(panel.series_of_rows()) > 2)
    return {None if isinstance(panel.axis.calendars[at], Listed) else panel.axis.freqs[at] for at in shown}


def _check_covered(task: Task, share: pa.Table, second: pa.Table) -> None:
    """Or a reference that is alone in its share would be taken for that of every series in it."""
    ours, theirs = (
        table.select(task.ids).group_by(task.ids).aggregate([]).to_pandas().astype(str) for table in (share, second)
    )
    lacking = ~ours.set_index(task.ids).index.isin(theirs.set_index(task.ids).index)
    if lacking.any():
        raise ValueError(f"`{task.second}` lacks {describe(ours, int(lacking.argmax()))}; give it rows for each id")


def _up_to_last(task: Task, share: pa.Table) -> pa.Table:
    """With a zero at the table's last time, to which the pipeline then runs every series of the share."""
    time = task.arguments["time_column"]
    if task.last is None or pc.max(share[time]).as_py() >= task.last:
        return share
    row = share[:1].to_pylist()[0] | dict.fromkeys(task.arguments["target"], 0) | {time: task.last}
    return pa.concat_tables([share, pa.Table.from_pylist([row], share.schema)])


def _with_scores(rows: pa.Table, found: pa.Table, start: int) -> pa.Table:
    """`rows` as they came, with the columns of `found` from `start` on, named as the pipeline would beside them."""
    names = found.column_names[start:]
    prefix = "anomaly_" if set(names) & set(rows.column_names) else ""
    for name in names:
        rows = rows.append_column(prefix + name, found[name])
    return rows
