"""Delimited text, workbooks and JSON records as tables: titles and totals go, and numbers become numbers."""

import csv
import io
import json
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from symtime_hf.data.columns import is_id_name, is_time_name, listing
from symtime_hf.data.reading import numbers
from symtime_hf.data.time.dates import looks_like_clock, looks_like_date

MAX_COLUMNS = 100_000

_HEAD = 100  # rows in which the separator and the header are looked for
_NUMBER = re.compile(r"(?i)[-+(\N{MINUS SIGN}$€£¥₹ ]*([\d.,' ]*\d[\d.,]*(e[-+]?\d+)?|inf|infinity)[-)%$€£¥₹ ]*")
_VALUE_IN_WORDS = re.compile(r"(^|\s)[-+]?\d")
_TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|sum|summe|gesamt|average|mean)\b.{0,20}")


def read_delimited(text: str, decimal: str | None) -> tuple[list[pa.Array], str]:
    """The columns of CSV-like text, as text, and its separator."""
    text = text.removeprefix("\ufeff")
    if hint := re.match(r'"?sep=(.)"?[\r\n]+', text):
        text = text[hint.end() :]
    head = list(islice(filter(str.strip, io.StringIO(text[:2_000_000], newline=None)), _HEAD))
    if not head:
        raise ValueError("the file is empty")
    widths = {mark: [len(row) for row in csv.reader(head, delimiter=mark)] for mark in (hint[1] if hint else "\t;|,")}

    def agreement(mark: str) -> int:
        count = max(Counter(width for width in widths[mark] if width > 1).values(), default=0)
        return count if sum(width > 1 for width in widths[mark]) * 3 >= len(head) else 0

    separator = max(widths, key=agreement)
    if not agreement(separator) and not hint:
        separator = ","
    if not hint and separator == decimal and widths[separator][0] == 1 and max(widths[separator]) == 2:
        separator = ";"  # a lone column of decimal commas
    width = max(widths[separator])
    if width > MAX_COLUMNS:
        raise ValueError(f"the file has {width:,} columns, and the limit is {MAX_COLUMNS:,}; save it in long form")
    grid = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=separator,
        names=range(width),
        index_col=False,
        dtype="string[pyarrow]",
        na_filter=False,
        skipinitialspace=True,
        skip_blank_lines=width > 1,  # in a lone column, an empty line is a missing value
    )
    return [numbers.as_text(column) for _, column in grid.items()], separator


def read_workbook(content: bytes, sheet: str | None) -> list[pa.Array]:
    """The columns, as text, of the named sheet or of the only visible one with numbers."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if sheet is not None and sheet not in book.sheet_names:
            raise ValueError(f"`sheet` names {sheet!r}, but the sheets are {listing(book.sheet_names)}")
        visible = [info.name for info in book.sheets_metadata if info.visible == SheetVisibleEnum.Visible]
        grids = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in (visible if sheet is None else [sheet])
        }
    except CalamineError as error:
        raise ValueError(f"it is not a readable workbook ({error})") from None
    cells = {name: [[_cell_text(cell) for cell in row] for row in rows] for name, rows in grids.items()}
    filled = [name for name, rows in cells.items() if sum("number" in map(_kind, row) for row in rows[:_HEAD]) > 1]
    if len(filled) > 1:
        raise ValueError(f"the sheets {listing(filled)} all hold data; set `sheet`")
    rows = cells[filled[0]] if filled else max(cells.values(), key=len, default=[])
    return [pa.array(column, pa.large_string()) for column in zip(*rows, strict=True)]


def read_records(text: str) -> pd.DataFrame:
    """JSON Lines, or one JSON list, of objects."""
    text = text.removeprefix("\ufeff")
    records = json.loads(text) if text.lstrip().startswith("[") else []
    for number, line in enumerate([] if records else io.StringIO(text, newline=None), 1):
        try:
            records += [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise ValueError(f"line {number} is not JSON ({error.msg}); write one object on each line") from None
    if not all(isinstance(record, dict) for record in records):
        raise ValueError('every record must be an object, such as {"date": "2024-01-31", "sales": 12}')
    frame = pd.DataFrame(records)
    for name, column in frame.items():
        if pd.api.types.infer_dtype(column) == "string":
            frame[name] = _tidy(numbers.as_text(column), [""]).to_pandas()
    return frame


def to_table(
    grid: list[pa.Array], separator: str | None, decimal: str | None, markers: Sequence[str]
) -> tuple[pd.DataFrame, bool]:
    """The table in a grid of text, and whether it has a header."""
    grid = [pc.if_else(pc.equal(column, ""), None, column) for column in grid]
    grid = [column for column in grid if column.null_count < len(column)]
    if not grid:
        raise ValueError("the file is empty")
    used = np.logical_or.reduce([column.is_valid().to_numpy(zero_copy_only=False) for column in grid])
    filled = np.flatnonzero(used)
    head = _rows(grid, filled[:_HEAD])
    header, first, key = _find_header(head)
    last = len(filled) - _count_footer(_rows(grid, filled[first:][-10:]), key)
    if first >= last:
        raise ValueError("the file has no rows of data")
    start = filled[first] if header is None or first > header + 1 else filled[header] + 1
    stop = filled[last - 1] + 1

    names = [""] * len(grid) if header is None else [unicodedata.normalize("NFC", name) for name in head[header]]
    cells: dict[str, pa.Array] = {}
    for number, (name, column) in enumerate(zip(names, grid, strict=True)):
        column = column[start:stop]
        if name in cells:
            raise ValueError(f"several columns are named {name!r}; rename them")
        if name or column.null_count < len(column):
            if not name and header is not None and number > 0 and not any(names[number:]):
                _refuse_overflow(column, separator)
            cells[name or (f"column_{number + 1}" if header is None else f"Unnamed: {number}")] = column
    timed = any(map(is_time_name, cells)) or any(_kind(cell) in ("date", "text") for cell in head[first])
    if timed and not used[start:stop].all():  # with no times, an empty row holds the place of missing values
        cells = {name: column.filter(used[start:stop]) for name, column in cells.items()}
    return pa.table(_convert(cells, separator, decimal, markers)).to_pandas(), header is not None


def _cell_text(cell: object) -> str:
    text = str(cell).strip()
    return text.removesuffix(".0") if isinstance(cell, float) else text


def _rows(grid: list[pa.Array], rows: np.ndarray) -> list[list[str]]:
    picked = pa.array(rows)
    return [list(row) for row in zip(*(column.take(picked).fill_null("").to_pylist() for column in grid), strict=True)]


def _kind(cell: str) -> str:
    if cell.lower() in numbers.MISSING:
        return "missing"
    if len(cell) > 64:
        return "text"
    if looks_like_date(cell) or looks_like_clock(cell):
        return "date"
    return "number" if _NUMBER.fullmatch(unicodedata.normalize("NFKC", cell)) else "text"


def _find_header(rows: list[list[str]]) -> tuple[int | None, int, int | None]:
    """The header's row, if any, the first row of data, and the column by which rows of data are told."""
    kinds = [[_kind(cell) for cell in row[:50]] for row in rows]
    body = [
        Counter(kind for kind in column if kind != "missing") for column in zip(*kinds[len(rows) // 3 :], strict=True)
    ]
    keys = [
        (column, kind)
        for kind in ("date", "number")
        for column, counts in enumerate(body)
        if counts[kind] and counts[kind] * 3 >= counts.total()
    ]
    if not keys:
        return 0, 1, None
    key, kind = keys[0]
    first = next(number for number, row in enumerate(kinds) if row[key] == kind)
    counting = [int(cell) for cell in rows[first] if cell.isdecimal()]
    in_order = len(counting) >= max(2, len(keys)) and counting == list(range(counting[0], counting[0] + len(counting)))
    names_above = first > 0 and kinds[first - 1][key] == "text"
    if kind == "number" and in_order and not names_above and (counting[0] == 0 or 1800 < counting[0] < 2200):
        return first, first + 1, key  # the columns are named by their numbers, or by years

    def merit(number: int) -> tuple[bool, bool, int, bool, int]:
        row = rows[number][:50]
        words = sum(kind == "text" and cell[0] not in "([" for kind, cell in zip(kinds[number], row, strict=True))
        return (
            all(row[column] for column, _ in keys[1:]),
            any(map(is_time_name, row)),
            words,
            not _VALUE_IN_WORDS.search(row[key]),
            number,
        )

    above = [number for number in range(first) if set(kinds[number]) != {"missing"} and rows[number][0][:3] != "```"]
    named = [number for number in above if set(kinds[number]) - {"missing", "number"}]
    if not named:
        return None, above[0] if above else first, key
    header = max(named, key=merit)
    first = header + 1
    if len(kinds[first]) > 1 and not {"number", "date"} & set(kinds[first]):
        has_units = any(kinds[first][column] == "text" for column, _ in keys)
        first += has_units or kind == "date" or is_time_name(rows[header][key])
    return header, first, key


def _count_footer(rows: list[list[str]], key: int | None) -> int:
    """How many of the last rows are totals or notes."""
    for count, row in enumerate(reversed(rows)):
        cells = [cell for cell in row if cell]
        if key is None or _kind(row[key]) in ("date", "number"):
            return count
        note = len(cells) == 1 and _kind(cells[0]) == "text" and (len(row) > 1 or cells[0] == "```")
        if not note and not any(_TOTAL.fullmatch(cell) for cell in cells):
            return count
        warnings.warn(f"left out a row below the data: {' '.join(cells)[:60]!r}", stacklevel=2)
    return len(rows)


def _refuse_overflow(column: pa.Array, separator: str | None) -> None:
    """Digits past the header's last name are most often the tail of a number that held the separator."""
    if separator == "," and pc.all(pc.match_substring_regex(column, r"^\d+(\.\d+)?$")).as_py():
        raise ValueError(
            f"row {pc.index(column.is_valid(), True).as_py() + 1} has more fields than the header has names; "
            "name every column and quote numbers that hold a comma, or for a lone column set `decimal`"
        )


def _convert(
    cells: dict[str, pa.Array], separator: str | None, decimal: str | None, markers: Sequence[str]
) -> dict[str, pa.Array]:
    """Columns of numbers as numbers. Where 1,234 or 1.234 could be either, the file's other columns decide."""
    converted, found = {}, {}
    for name, column in cells.items():
        text = numbers.drop_markers(column, markers)
        if text.null_count == len(text):
            converted[name] = column if is_id_name(name) else text
        elif not numbers.has_leading_zeros(text):
            try:
                converted[name] = text.cast(pa.int64())
            except pa.ArrowInvalid:
                found[name] = text, {} if is_id_name(name) else numbers.readings(text, decimal or ".,")
    evidence = {mark for _, options in found.values() if len(options) == 1 for mark in options}
    for name, (text, options) in found.items():
        if len(options) == 2 and not options["."].equals(options[","]):
            commas = pc.any(pc.match_substring(text, ",")).as_py()
            if len(evidence) == 1 and (commas or separator not in (",", None)):
                options = {mark: options[mark] for mark in evidence}
            elif separator == ";" or (commas and separator != ","):
                raise numbers.ambiguity(name, text, options)
        if options:
            converted[name] = next(iter(options.values()))
    return {name: converted[name] if name in converted else _tidy(column, markers) for name, column in cells.items()}


def _tidy(text: pa.Array, markers: Sequence[str]) -> pa.Array:
    """Text without the user's markers, the apostrophe that keeps it from being a formula, or split accents."""
    text = pc.if_else(pc.is_in(text, pa.array(markers, text.type)), None, text)
    encoded = text.dictionary_encode()
    labels = [unicodedata.normalize("NFC", label) for label in encoded.dictionary.to_pylist()]
    return pc.replace_substring_regex(pa.array(labels, text.type), r"^'([-=+@])", r"\1").take(encoded.indices)
