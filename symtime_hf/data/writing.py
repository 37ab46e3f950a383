"""Tables as files. A file appears whole or not at all."""

import csv
import io
import json
import os
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from symtime_hf.data.files import COMPRESSORS
from symtime_hf.storage import atomic

_TEXT = (".csv", ".tsv", ".jsonl", ".json")
_BINARY = (".parquet", ".xlsx", ".npy")
_SHEET_ROWS = 1_048_575
_FORMULA = r"^([=@\t\r]|[-+].*[^\d.,\s])"


def table_format(path: Path) -> str:
    """The extension that sets a file's format."""
    packed = path.suffix.lower() in COMPRESSORS
    suffix = (path.with_suffix("") if packed else path).suffix.lower()
    if suffix not in (_TEXT if packed else _TEXT + _BINARY):
        raise ValueError(f"cannot tell what format to write {path.name} in; end it in {', '.join(_TEXT + _BINARY)}")
    return suffix


def write_table(frame: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a table in the format of the file's extension. `.npy` takes only its columns of fractional numbers."""
    path = Path(path)
    suffix, frame = table_format(path), frame.rename(columns=str)
    with atomic(path) as scratch, COMPRESSORS.get(path.suffix.lower(), open)(scratch, "wb") as stream:
        if suffix == ".parquet":
            frame.to_parquet(stream, index=False)
        elif suffix == ".npy":
            np.save(stream, frame.loc[:, [dtype.kind == "f" for dtype in frame.dtypes]].to_numpy(np.float64))
        elif suffix == ".xlsx":
            _write_workbook(frame, stream)
        elif suffix in (".jsonl", ".json"):
            # Not `to_json`, which keeps 15 decimal places at most and so rounds small values.
            records = pa.Table.from_pandas(with_text_times(frame), preserve_index=False).to_pylist()
            chunks = records if suffix == ".jsonl" else [records]
            stream.writelines(f"{json.dumps(chunk, ensure_ascii=False, default=str)}\n".encode() for chunk in chunks)
        else:
            write_csv(frame, stream, "\t" if suffix == ".tsv" else ",")


def write_csv(frame: pd.DataFrame, stream: IO[bytes], separator: str = ",", header: bool = True) -> None:
    """Write UTF-8 CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    columns, special = [], False
    for _, column in with_text_times(frame).items():
        if column.dtype.kind in "biuf":
            columns.append(pa.array(column))
        else:
            columns.append(_defuse(pa.array(column.astype("string[pyarrow]"))))
            special |= bool(pc.any(pc.match_substring_regex(columns[-1], f'["\r\n{separator}]')).as_py())
    names = _defuse(pa.array([str(name) for name in frame.columns])).to_pylist()
    if header:
        first_line = io.StringIO()
        csv.writer(first_line, delimiter=separator, lineterminator="\n").writerow(names)
        stream.write(first_line.getvalue().encode())
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="needed" if special else "none"
    )
    pyarrow.csv.write_csv(pa.table(columns, names), stream, options)


def with_text_times(frame: pd.DataFrame) -> pd.DataFrame:
    """The table with its times as ISO text: days alone where all are at midnight, and with their UTC offset if any."""
    frame = frame.copy(deep=False)
    for name, dtype in frame.dtypes.items():
        if dtype.kind in "mM" or isinstance(dtype, pd.PeriodDtype):
            codes, distinct = pd.factorize(frame[name])
            frame[name] = pd.Categorical.from_codes(codes, distinct.astype(str))
    return frame


def _defuse(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, _FORMULA, r"'\1")


def _write_workbook(frame: pd.DataFrame, stream: BinaryIO) -> None:
    if len(frame) > _SHEET_ROWS:
        raise ValueError(
            f"a sheet holds {_SHEET_ROWS:,} rows, and the result has {len(frame):,}; write .parquet or .csv"
        )
    zoned = frame.select_dtypes("datetimetz")  # a workbook's dates have no zone
    frame = frame.assign(**{str(name): column for name, column in with_text_times(zoned).items()})
    packed = io.BytesIO()  # a failed write inside xlsxwriter is no OSError, and leaves its archive open
    with pd.ExcelWriter(packed, engine="xlsxwriter", engine_kwargs={"options": {"in_memory": True}}) as book:
        sheet = book.book.add_worksheet("Sheet1")
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell) if cell[2] else None)
        sheet.set_column(0, frame.shape[1] - 1, 19)
        frame.to_excel(book, index=False, freeze_panes=(1, 0))
    stream.write(packed.getbuffer())
