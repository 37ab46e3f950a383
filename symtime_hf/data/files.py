"""Files as tables."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from symtime_hf.checks import whole_number
from symtime_hf.data.arrays import Axes, in_order
from symtime_hf.data.frames import MAX_ROWS
from symtime_hf.data.markers import Markers, as_markers, blank_markers
from symtime_hf.data.panel import to_panel
from symtime_hf.data.reading import archives, sheets

MAX_BYTES = 2**31
"""The largest file, once unpacked. Parquet is limited by its rows instead."""

COMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_DELIMITED = (".csv", ".tsv", ".tab", ".txt", ".dat", "")
_OTHERS = (".parquet", ".pq", ".jsonl", ".ndjson", ".json", ".npy", ".tsf", ".ts")


def read_table(
    path: str | PathLike[str],
    *,
    na_values: Markers | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    sheet: str | None = None,
    table: int | None = None,
    axes: Axes | None = None,
    cases: bool = False,
) -> pd.DataFrame:
    """Read a file in the format of its extension, which may be followed by .gz, .bz2, .xz or .zip.

    Dates in a text file stay text; `to_panel` reads them.

    Args:
        path: CSV, TSV, Parquet, Excel, JSON Lines, `.npy`, Monash `.tsf` or UEA `.ts`.
        na_values: numbers or words that mean missing, beside the usual ones such as NA.
        decimal: "." or ",", for a file in which 1,234 could be either.
        encoding: of a text file.
        sheet: of a workbook that has several.
        table: 1, 2, ... for a file or sheet that has several, one below the other.
        axes: of an `.npy` array, such as "series,time".
        cases: read a `.tsv` with no header as UCR's: a label, then one series, in each row. Files named like the
            archive's, `*_TRAIN.tsv` and `*_TEST.tsv`, always are.
    """
    path = Path(path).expanduser()
    if decimal not in (None, ".", ","):
        raise ValueError(f"`decimal` must be '.' or ',', not {decimal!r}")
    if not path.exists():
        raise FileNotFoundError(f"no such file: {path}")
    if path.is_dir() and path.suffix != ".parquet":
        raise IsADirectoryError(f"{path} is a folder; name a file in it")
    markers = as_markers(na_values)
    table = None if table is None else whole_number("table", table)
    try:
        frame = _read(path, markers, decimal, encoding, sheet, table, axes, cases)
    except UnicodeError:
        raise ValueError(f"{path} is not {encoding} text; set `encoding`, such as cp1252 or utf-16") from None
    except (
        ValueError,
        LookupError,
        EOFError,
        OSError,
        RecursionError,
        csv.Error,
        lzma.LZMAError,
        zlib.error,
        zipfile.BadZipFile,
    ) as error:
        raise ValueError(f"cannot read {path}: {' '.join(str(error).split())}") from error
    return blank_markers(frame, markers)


def read_cases(path: str | PathLike[str]) -> tuple[list[np.ndarray], np.ndarray | None]:
    """The `(time, channels)` cases of a `.ts` or UCR `.tsv` file, and their labels if it has them."""
    frame = read_table(path, cases=True)
    panel = to_panel(frame, exclude=["label"], any_spacing=True, na_values="none")
    return panel.series, panel.labels("label") if "label" in frame else None


def _read(
    path: Path,
    markers: list[str],
    decimal: str | None,
    encoding: str,
    sheet: str | None,
    table: int | None,
    axes: Axes | None,
    cases: bool,
) -> pd.DataFrame:
    if path.suffix.lower() in (".parquet", ".pq"):
        return _read_parquet(path)
    name, content = _unpack(path)
    suffix = name.suffix.lower()
    if suffix in (".parquet", ".pq"):
        return _read_parquet(pa.BufferReader(content))
    if suffix == ".npy":
        return _from_array(np.lib.format.read_array(io.BytesIO(content), allow_pickle=False), axes)
    if suffix in _WORKBOOKS:
        return sheets.to_table(sheets.read_workbook(content, sheet), None, decimal, markers, table)[0]
    if suffix in (".tsf", ".ts"):  # the archives' comments come in several encodings, and are not needed
        text = re.sub(rb"(?m)^[#%].*", b"", content).decode(encoding)
        return archives.read_tsf(text) if suffix == ".tsf" else archives.read_ts(text)
    text = content.decode(encoding)
    del content
    if suffix not in _DELIMITED:
        return sheets.read_records(text)
    grid, separator = sheets.read_delimited(text, decimal)
    del text
    frame, has_header = sheets.to_table(grid, separator, decimal, markers, table)
    ucr = suffix == ".tsv" and not has_header and (cases or name.stem.endswith(("_TRAIN", "_TEST")))
    return archives.read_ucr(frame) if ucr and frame.shape[1] > 2 else frame


def _unpack(path: Path) -> tuple[Path, bytes]:
    """A file's name without its compression, and its bytes."""

    def limited(name: Path, stream: IO[bytes]) -> tuple[Path, bytes]:
        if name.suffix.lower() not in (*_DELIMITED, *_WORKBOOKS, *_OTHERS):
            raise ValueError(f"{name.suffix} is not a known format; use .csv, .tsv, .xlsx, {', '.join(_OTHERS)}")
        content = bytearray()
        while path.stat().st_size <= MAX_BYTES and len(content) <= MAX_BYTES:
            if not (block := stream.read(2**24)):
                return name, bytes(content)
            content += block
        raise ValueError(f"it holds more than {MAX_BYTES / 2**30:g} GiB; split it, or save it as Parquet")

    suffix = path.suffix.lower()
    if suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
            if len(names) != 1:
                raise ValueError(f"it holds {len(names)} files; unpack it and name one")
            with archive.open(names[0]) as stream:
                return limited(Path(names[0]), stream)
    with COMPRESSORS.get(suffix, open)(path, "rb") as stream:
        return limited(path.with_suffix("") if suffix in COMPRESSORS else path, stream)


def _read_parquet(source: Path | pa.BufferReader) -> pd.DataFrame:
    import pyarrow.parquet as pq

    dataset = pq.ParquetDataset(source)
    if (rows := sum(fragment.count_rows() for fragment in dataset.fragments)) > MAX_ROWS:
        raise ValueError(f"it has {rows:,} rows, and the limit is {MAX_ROWS:,}; split it by series")
    frame = dataset.read().to_pandas(date_as_object=False, split_blocks=True, self_destruct=True)
    pa.default_memory_pool().release_unused()
    return frame


def _from_array(array: np.ndarray, axes: Axes | None) -> pd.DataFrame:
    if array.dtype.names:
        return pd.DataFrame(array)
    if array.ndim not in (1, 2, 3) or array.size == 0:
        raise ValueError(f"its shape is {array.shape}; save (time,), (time, channels) or (series, time, channels)")
    cases = in_order(array, axes)
    if isinstance(cases, list) or cases.ndim == 3:
        return archives.cases_to_frame([case.reshape(len(case), -1) for case in cases], [])
    return archives.cases_to_frame([cases.reshape(len(cases), -1)], []).drop(columns=["case", "step"])
