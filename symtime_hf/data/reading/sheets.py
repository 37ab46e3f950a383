"""Delimited text, workbooks and JSON records as tables: titles and totals go, and numbers become numbers."""

import csv
import io
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from symtime_hf.data.columns import is_id_name, is_time_name, listing
from symtime_hf.data.reading import aligned, numbers
from symtime_hf.data.reading.layout import HEAD, count_footer, kind_of, survey, take_rows

MAX_COLUMNS = 100_000


def read_delimited(text: str, decimal: str | None) -> tuple[list[pa.Array], str]:
    """The columns of CSV-like text, as text, and its separator."""
    text = text.removeprefix("\ufeff")
    if hint := re.match(r'"?sep=(.)"?[\r\n]+', text):
        text = text[hint.end() :]
    head = list(islice(filter(str.strip, io.StringIO(text[:2_000_000], newline=None)), HEAD))
    if not head:
        raise ValueError("the file is empty")
    widths = {mark: [len(row) for row in csv.reader(head, delimiter=mark)] for mark in (hint[1] if hint else "\t;|,")}

    def agreement(mark: str) -> int:
        count = max(Counter(width for width in widths[mark] if width > 1).values(), default=0)
        return count if sum(width > 1 for width in widths[mark]) * 3 >= len(head) else 0

    separator = max(widths, key=agreement)
    if not hint and aligned.is_aligned(head, separator if agreement(separator) else None):
        text = aligned.with_tabs(text, head)
        return _split(text, "\t", max(line.count("\t") for line in text.splitlines()) + 1), " "
    if not agreement(separator) and not hint:
        separator = ","
    if not hint and separator == decimal and widths[separator][0] == 1 and max(widths[separator]) == 2:
        separator = ";"  # a lone column of decimal commas
    try:
        return _split(text, separator, max(widths[separator])), separator
    except pd.errors.ParserError:
        lines = csv.reader(io.StringIO(text, newline=None), delimiter=separator)
        wider = next((row for row in lines if len(row) > max(widths[separator])), None)
        if wider is None or sum(kind_of(cell.strip()) == "text" for cell in wider) < len(wider) - 1:
            raise
        return _split(text, separator, max(len(wider), *map(len, lines), 0)), separator  # another table's header


def _split(text: str, separator: str, width: int) -> list[pa.Array]:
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
        skip_blank_lines=False,  # they set tables apart, and in a lone column they are missing values
    )
    return [numbers.as_text(column) for _, column in grid.items()]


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
    filled = [name for name, rows in cells.items() if sum("number" in map(kind_of, row) for row in rows[:HEAD]) > 1]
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
    grid: list[pa.Array], separator: str | None, decimal: str | None, markers: Sequence[str], table: int | None = None
) -> tuple[pd.DataFrame, bool]:
    """The table in a grid of text, or the one with the number `table`, and whether it has a header."""
    grid = [pc.if_else(pc.equal(column, ""), None, column) for column in grid]
    part = survey(grid)
    for number in range(1, table or 1):
        if part.end is None:
            raise ValueError(f"`table` is {table}, but it holds {number}")
        part = survey([column[part.end :] for column in part.grid])
    if part.end is not None:
        if table is None:
            words = [cell for cell in take_rows(part.grid, np.array([part.end]))[0] if cell]
            raise ValueError(
                f"a second table starts at the header {listing(words, 3)}; set `table` to 1, 2, ... to choose one"
            )
        part = survey([column[: part.end] for column in part.grid])
    grid, used, found, filled = part.grid, part.used, part.header, np.flatnonzero(part.used)
    header, first = found.row, found.first
    last = len(filled) - count_footer(take_rows(grid, filled[first:][-30:]), found.keys)
    if first >= last:
        raise ValueError("the file has no rows of data")
    start = filled[first] if header is None or first > header + 1 else filled[header] + 1
    stop = filled[last - 1] + 1

    names = [unicodedata.normalize("NFC", name) for name in found.names or [""] * len(grid)]
    cells: dict[str, pa.Array] = {}
    for number, (name, column) in enumerate(zip(names, grid, strict=True)):
        column = column[start:stop]
        if name in cells:
            if column.equals(cells[name]):  # as the year at both ends of a long line
                continue
            raise ValueError(f"several columns are named {name!r}; rename them")
        if name or column.null_count < len(column):
            if not name and header is not None and number > 0 and not any(names[number:]):
                _refuse_overflow(column, separator)
            cells[name or (f"column_{number + 1}" if header is None else f"Unnamed: {number}")] = column
    timed = any(map(is_time_name, cells)) or any(
        kind_of(cell) in ("date", "text") for cell in take_rows(grid, filled[[first]])[0]
    )
    # With no times, an empty row holds the place of missing values, unless every other line is empty.
    spaced = len(cells) > 1 and np.diff(filled[first:last]).min(initial=2) > 1 and last - first > 2
    keep = used if timed or spaced else np.ones_like(used)
    keep[part.repeats] = False
    if not keep[start:stop].all():
        cells = {name: column.filter(keep[start:stop]) for name, column in cells.items()}
    return pa.table(_convert(cells, separator, decimal, markers)).to_pandas(), header is not None


def _cell_text(cell: object) -> str:
    text = str(cell).strip()
    return text.removesuffix(".0") if isinstance(cell, float) else text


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
                text[:HEAD].cast(pa.int64())  # a cast is slow to fail, as it goes on through every cell
                converted[name] = text.cast(pa.int64())
            except pa.ArrowInvalid:
                found[name] = text, {} if is_id_name(name) else _readings(text, name, decimal or ".,")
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


def _readings(text: pa.Array, name: str, marks: str) -> dict[str, pa.Array]:
    """Marked numbers are read here only where a decimal mark needs settling; 3M or 500ml may yet prove a label."""
    found = numbers.readings(text, marks)
    if found or not pc.any(pc.match_substring_regex(text[:1000], r"\d[.,]\d")).as_py():
        return found
    return numbers.marked_readings(text, name, marks)


def _tidy(text: pa.Array, markers: Sequence[str]) -> pa.Array:
    """Text without the user's markers, the apostrophe that keeps it from being a formula, or split accents."""
    text = pc.if_else(pc.is_in(text, pa.array(markers, text.type)), None, text)
    encoded = text.dictionary_encode()
    labels = [unicodedata.normalize("NFC", label) for label in encoded.dictionary.to_pylist()]
    return pc.replace_substring_regex(pa.array(labels, text.type), r"^'([-=+@])", r"\1").take(encoded.indices)
