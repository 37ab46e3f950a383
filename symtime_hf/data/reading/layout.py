"""Where the table lies in a grid of text: its rows of headers, the notes below it, and any table after it."""

import re
import unicodedata
import warnings
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from symtime_hf.data.columns import is_time_name, is_total, simplify
from symtime_hf.data.reading import numbers
from symtime_hf.data.time.dates import looks_like_clock, looks_like_date, month_number

HEAD = 100
"""Rows in which the separator and the header are looked for."""

_SUSPECTS = 5_000  # rows that are examined for being another header
_WIDTH = 50  # columns that are looked at
_NUMBER = re.compile(r"(?i)[-+(<>~\N{MINUS SIGN}$€£¥₹ ]*([\d.,' ]*\d[\d.,]*(e[-+]?\d+)?|inf|infinity)[-)%$€£¥₹ *†#]*")
_YEAR = re.compile(r"((?:18|19|20)\d\d)(\.0|\W*)")
_UNIT = re.compile(r"[(\[°%]|in \W|.*= ?100$|deg.?[CF]?$|\w{1,3}/\w{1,3}$")
_NUMBERED_DAY = re.compile(r"[2-6]\d{4}|(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d)?")
_DOTTED_MONTH = re.compile(r"(19|20)\d\d\.(0[1-9]|1[0-2])|(0?[1-9]|1[0-2])\.(19|20)\d\d")
_VALUE_IN_WORDS = re.compile(r"(^|\s)[-+]?\d")

Row = list[str]


class Header(NamedTuple):
    """
    Attributes:
        names: the columns' names, or None if the table has none.
        row: the row that gave most of them.
        first: the first row of data.
        keys: the columns that hold dates, and then those that hold numbers. The first tells rows of data from others.
    """

    names: Row | None
    row: int | None
    first: int
    keys: list[int]


class Survey(NamedTuple):
    """
    Attributes:
        grid: the columns that are not empty.
        used: which rows are not empty. `header` counts only those.
        repeats: rows that only repeat the header.
        end: the row at which another table starts, if any.
    """

    grid: list[pa.Array]
    used: np.ndarray
    header: Header
    repeats: list[int]
    end: int | None


def survey(grid: list[pa.Array]) -> Survey:
    """Find the first table in columns of text."""
    grid = [column for column in grid if column.null_count < len(column)]
    if not grid:
        raise ValueError("the file is empty")
    used = np.logical_or.reduce([column.is_valid().to_numpy(zero_copy_only=False) for column in grid])
    filled = np.flatnonzero(used)
    head = take_rows(grid, filled[:HEAD])
    header = _find_header(head)
    if header.row is None or not header.keys or len(filled) < header.first + 2:
        return Survey(grid, used, header, [], None)
    return Survey(grid, used, header, *_find_breaks(grid, filled[header.first :], header.keys, head[header.row]))


def kind_of(cell: str) -> str:
    if cell.lower() in numbers.MISSING:
        return "missing"
    if len(cell) > 64:
        return "text"
    if looks_like_date(cell) or looks_like_clock(cell):
        return "date"
    return "number" if _NUMBER.fullmatch(unicodedata.normalize("NFKC", cell)) else "text"


def take_rows(grid: list[pa.Array], rows: np.ndarray) -> list[Row]:
    picked = pa.array(rows, pa.int64())
    return [list(row) for row in zip(*(column.take(picked).fill_null("").to_pylist() for column in grid), strict=True)]


def _find_header(rows: list[Row]) -> Header:
    """The header among the first filled rows of a grid."""
    kinds = [[kind_of(cell) for cell in row[:_WIDTH]] for row in rows]
    for row, below in pairwise(kinds):  # dates that stand over numbers name their columns
        under = [kind for kind, above in zip(below, row, strict=True) if above == "date"]
        if len(under) > 2 and "number" in under and "date" not in under:
            row[:] = ["text" if kind == "date" else kind for kind in row]
    body = [
        Counter(kind for kind in column if kind != "missing") for column in zip(*kinds[len(rows) // 3 :], strict=True)
    ]
    typed = [
        (column, kind)
        for kind in ("date", "number")
        for column, counts in enumerate(body)
        if counts[kind] and counts[kind] * 3 >= counts.total()
    ]
    if not typed or (len(rows) == 1 and len(_years(rows[0])) > 2):
        return Header(rows[0], 0, 1, [])
    (key, kind), keys = typed[0], [column for column, _ in typed]
    period_rows = []
    for number in range(len(rows) - 1):  # years that name columns are no data
        if _names_periods(rows, kinds, number):
            kinds[number] = ["missing" if each == "missing" else "text" for each in kinds[number]]
            period_rows.append(number)
        elif kinds[number][key] == kind and sum(each != "missing" for each in kinds[number]) > 2:
            break
    first = _first_data(kinds, key, kind)

    def merit(number: int) -> tuple[bool, bool, int, bool, int]:
        row = rows[number][:_WIDTH]
        words = {
            cell for kind, cell in zip(kinds[number], row, strict=True) if kind == "text" and not _UNIT.match(cell)
        }
        full = all(row[column] for column in keys[1:])
        timed = any(map(is_time_name, row)) and "date" not in kinds[number]  # not "Release date, 2024-01-12"
        return full, timed, len(words), not _VALUE_IN_WORDS.search(row[key]), number

    above = [number for number in range(first) if set(kinds[number]) != {"missing"} and rows[number][0][:3] != "```"]
    named = [number for number in above if set(kinds[number]) - {"missing", "number"}]
    named = [number for number in named if len(keys) < 3 or sum(map(bool, rows[number])) > 1]  # not a lone title
    if not named and above and sum(map(bool, rows[above[-1]])) == 1 < len(keys):
        return Header(None, None, first, keys)
    if not named:
        return Header(None, None, above[0] if above else first, keys)
    main = max(named, key=merit)
    timed = kind == "date" or is_time_name(rows[main][key])
    start = main + 1
    while start < first and len(kinds[start]) > 1 and _is_subheader(rows[start], kinds[start], rows[main], keys, timed):
        start += 1
    return Header(_names(rows, main, start, keys, period_rows), main, start, keys)


def count_footer(rows: list[Row], keys: list[int]) -> int:
    """How many of the last rows are totals or notes."""
    for count, row in enumerate(reversed(rows)):
        cells = [cell for cell in row if cell]
        if not keys or kind_of(row[keys[0]]) in ("date", "number"):
            return count
        note = len(cells) == 1 and kind_of(cells[0]) == "text" and (len(row) > 1 or cells[0] == "```")
        note = note or (len(row) > 1 and not {"number", "date"} & set(map(kind_of, cells)) and len(cells[0]) > 40)
        if not note and not any(map(is_total, cells)):
            return count
        warnings.warn(f"left out a row below the data: {' '.join(cells)[:60]!r}", stacklevel=2)
    return len(rows)


def _find_breaks(grid: list[pa.Array], filled: np.ndarray, keys: list[int], names: Row) -> tuple[list[int], int | None]:
    """Among the `filled` rows of data: those that only repeat the header, and the one where another table starts."""
    probe, grid, names = grid[keys[:2][-1]], grid[:_WIDTH], names[:_WIDTH]
    # Few rows need a close look: those with a word where a number belongs, and those after an empty one.
    worded = pc.or_(pc.greater_equal(probe, "A"), pc.equal(probe, names[keys[:2][-1]]))  # letters sort after digits
    suspects = pc.indices_nonzero(worded).to_numpy().astype(np.int64)
    suspects = suspects[numbers.drop_markers(probe.take(suspects)).is_valid().to_numpy(zero_copy_only=False)]
    after_blank = np.flatnonzero(np.diff(filled) > 1)[:HEAD] + 1
    places = np.concatenate([np.searchsorted(filled, suspects[:_SUSPECTS]), after_blank, after_blank + 1])
    places, repeats = np.unique(places[(places > 0) & (places < len(filled) - 1)]), []
    nearby = (take_rows(grid, filled[places + shift]) for shift in (-1, 0, 1))
    for place, before, row, after in zip(places.tolist(), *nearby, strict=True):
        titled = len(before) > 1 and [kind_of(cell) for cell in before if cell] == ["text"]
        if row == names and not titled:
            repeats.append(int(filled[place]))
            continue
        apart = titled or filled[place] - filled[place - 1] > 1
        words = {row[column] for column in keys if kind_of(row[column]) == "text"}
        of_words = not {"number", "date"} & {kind_of(row[column]) for column in keys} and sum(map(bool, row)) > 1
        if row == names or (apart and len(_years(row)) > 2 and not _years(after)):
            return repeats, int(filled[place])
        if of_words and len(words) > (not apart):  # one word throughout, such as "closed", only marks missing values
            below = take_rows(grid, filled[place + 1 : place + 4])
            if any(kind_of(cell) == "number" for cells in below for cell in cells):
                return repeats, int(filled[place])
    return repeats, None


def _years(row: Row) -> list[int]:
    """The row's numbers if all are years, in order."""
    matches = [_YEAR.fullmatch(cell) for cell in row[:_WIDTH] if kind_of(cell) == "number"]
    years = [int(match[1]) for match in matches if match]
    return years if len(years) == len(matches) and years in (sorted(years), sorted(years)[::-1]) else []


def _names_periods(rows: list[Row], kinds: list[list[str]], number: int) -> bool:
    """Whether a row of numbers names the columns, by years, dates or counting, and is not the first of the data."""
    columns = [column for column, kind in enumerate(kinds[number]) if kind == "number"]
    if not columns or "date" in kinds[number]:
        return False
    over = [rows[number - 1][column] for column in columns if number and kinds[number - 1][column] == "text"]
    if len(set(over)) == len(columns):  # they have names already
        return False
    over_words = all(kinds[number + 1][column] == "text" for column in columns)
    if years := _years(rows[number]):
        below = rows[number + 1]
        if len(set(years)) == 1:
            return over_words and all(month_number(below[c]) or re.fullmatch(r"Q\d", below[c]) for c in columns)
        return over_words or not all(_YEAR.fullmatch(below[column]) for column in columns)
    if len(over) == len(columns) and len(set(over)) > 1:
        return simplify(rows[number][0]) == "month" and all(_YEAR.fullmatch(cell) for cell in over)
    dotted = [all(_DOTTED_MONTH.fullmatch(row[column]) for column in columns) for row in rows[number : number + 2]]
    if len(columns) > 2 and dotted == [True, False]:
        return True
    counting = [int(rows[number][column]) for column in columns if rows[number][column].isdecimal()]
    if len(columns) > 2 and all(_NUMBERED_DAY.fullmatch(rows[number][column]) for column in columns):
        dated = counting == sorted(set(counting)) and (counting[0] > 100_000 or int(np.ptp(np.diff(counting))) <= 3)
        return dated and not all(_NUMBERED_DAY.fullmatch(rows[number + 1][column]) for column in columns)
    start = int(len(columns) > 3 and counting[:1] == [1])
    return len(columns) > 1 and counting == list(range(start, start + len(columns)))


def _first_data(kinds: list[list[str]], key: int, kind: str) -> int:
    """The first row of data. Short rows above a full row of words, such as `Station, 1234`, only describe the table."""
    keyed = [number for number, row in enumerate(kinds) if row[key] == kind]
    if not keyed:
        return len(kinds)
    sizes = [sum(each != "missing" for each in row) for row in kinds]
    usual = np.median([sizes[number] for number in keyed])
    full = next(number for number in keyed if sizes[number] >= usual)
    worded = [number for number in range(full) if kinds[number].count("text") >= usual]
    return next(number for number in keyed if number > max(worded, default=-1))


def _is_subheader(row: Row, kinds: list[str], names: Row, keys: list[int], timed: bool) -> bool:
    """Whether a row below the names says more about the columns, such as their units, and is not one of data."""
    if not {"number", "date"} & set(kinds):
        names_the_rest = all(not name for cell, name in zip(row, names, strict=True) if cell)
        return timed or names_the_rest or any(kinds[column] == "text" for column in keys)
    if not timed or kinds[keys[0]] != "text" or re.search(r"\d", row[keys[0]]):
        return False
    warnings.warn(f"left out a row above the data: {' '.join(filter(None, row))[:60]!r}", stacklevel=2)
    return True


def _names(rows: list[Row], main: int, start: int, keys: list[int], period_rows: list[int]) -> Row:
    """The names in row `main`, joined with those in the rows around it until each column has its own."""

    def faults(names: Row) -> int:
        given = [name for name in names if name]
        return len(given) - len(set(given)) + sum(not names[column] for column in keys if column)

    names = rows[main]
    for other in (main - 1, *range(main + 1, start), main - 2):
        if other >= 0 and (other in period_rows or sum(map(bool, rows[other])) > 1):
            joined = _joined(rows[other], names) if other < main else _joined(names, rows[other])
            years_above = other == main - 1 and other in period_rows
            if faults(joined) < faults(names) or years_above:
                values = [column for column in keys if names[column] and names.count(names[column]) > 1] or keys
                names = [
                    old or new if n < min(values) else new
                    for n, (old, new) in enumerate(zip(names, joined, strict=True))
                ]
    if main and not names[0] and is_time_name(rows[main - 1][0]):  # a name merged over both rows
        names = [rows[main - 1][0], *names[1:]]
    for row in rows[main + 1 : start]:  # pandas names its index in a row of its own
        if not any(row[column] for column in keys[1:]):
            names = [
                cell if cell and (not name or is_time_name(cell)) else name
                for cell, name in zip(row, names, strict=True)
            ]
    return names


def _joined(upper: Row, lower: Row) -> Row:
    """Two rows of names as one. A name in the upper stands for the empty cells after it, as when they were merged."""
    names, spanning = [], ""
    for column, (above, below) in enumerate(zip(upper, lower, strict=True)):
        spanning = above or (spanning if column > 1 or (not lower[0] and not is_time_name(spanning)) else "")
        names.append(" ".join(dict.fromkeys(filter(None, [spanning if below else above, below]))))
    return names
