"""Numbers as people write them: decimal commas, grouped thousands, currency signs, markers for a missing value."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MISSING = frozenset(
    ("", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "...", "?", "na", "n/a", "n.a.", "<na>", "nan", "null")
) | {"none", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}

_SAMPLE = 200
_REWRITES = (
    ("\N{MINUS SIGN}", "-"),
    (r"^([-+(]?)\s*[$€£¥₹]\s*|\s*[$€£¥₹%]$", r"\1"),
    (r"^\((.*)\)$", r"-\1"),
    (r"^([\d.,]+)-$", r"-\1"),
)


def as_text(column: pd.Series) -> pa.Array:
    """Any column as trimmed Arrow strings."""
    text = pa.array(column.astype("string[pyarrow]"))
    return pc.utf8_trim_whitespace(text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text)


def drop_markers(text: pa.Array, markers: Sequence[str] = ()) -> pa.Array:
    """Turn the usual spellings of a missing value, and `markers`, into nulls."""
    spellings = pa.array([*MISSING, *(marker.lower() for marker in markers)], text.type)
    return pc.if_else(pc.is_in(pc.ascii_lower(text), spellings), None, text)


def parse_numbers(text: pa.Array, decimal: str) -> pa.Array:
    """Floats under one decimal mark, and null for a cell that is no number."""
    if decimal == ".":
        try:
            return text.cast(pa.float64())
        except pa.ArrowInvalid:
            pass
    text = pc.utf8_normalize(text, "NFKC")
    for pattern, replacement in _REWRITES:
        text = pc.replace_substring_regex(text, pattern, replacement)
    group = "[, '\N{RIGHT SINGLE QUOTATION MARK}]" if decimal == "." else "[. '\N{RIGHT SINGLE QUOTATION MARK}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
    number = rf"(?i)^[-+]?(({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[-+]?\d+)?|inf|infinity)$"
    text = pc.if_else(pc.match_substring_regex(text, number), text, None)
    return pc.replace_substring(pc.replace_substring_regex(text, group, ""), decimal, ".").cast(pa.float64())


def readings(text: pa.Array, marks: str = ".,") -> dict[str, pa.Array]:
    """The column's numbers under each decimal mark that reads every cell."""
    found = {}
    for mark in marks:
        for cells in (text[:_SAMPLE], text):
            numbers = parse_numbers(cells, mark)
            if numbers.null_count > cells.null_count:
                break
        else:
            found[mark] = numbers
    return found


def ambiguity(name: object, text: pa.Array, found: dict[str, pa.Array]) -> ValueError:
    """The error for a column whose two readings differ."""
    row = pc.index(pc.not_equal(found["."], found[","]), True).as_py()
    return ValueError(
        f"{text[row].as_py()!r} in column {name!r} is {found['.'][row].as_py():g} or {found[','][row].as_py():g}; "
        "set `decimal` to '.' or ','"
    )


def is_numeric(column: pd.Series) -> bool:
    """Whether a column holds measurements: numbers, or text that is mostly numbers and not codes such as 007."""
    if column.dtype.kind in "iuf":
        return True
    if column.dtype.kind in "bmMc" or isinstance(column.dtype, pd.CategoricalDtype | pd.PeriodDtype):
        return False
    text = drop_markers(as_text(column.iloc[:: max(1, len(column) // _SAMPLE)])).drop_null()
    if len(text) == 0:
        text = drop_markers(as_text(column)).drop_null()[:_SAMPLE]
    if len(text) == 0 or has_leading_zeros(text):
        return False
    return any(parse_numbers(text, mark).null_count <= len(text) / 2 for mark in ".,")


def has_leading_zeros(text: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, r"^0\d+$")).as_py())


def to_floats(column: pd.Series) -> np.ndarray:
    """A column as float64, or an error that shows the first cell that is no number."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    text = drop_markers(as_text(column))
    found = readings(text)
    if not found:
        closest = min((parse_numbers(text, mark) for mark in ".,"), key=lambda numbers: numbers.null_count)
        row = pc.index(pc.and_(closest.is_null(), text.is_valid()), True).as_py()
        raise ValueError(
            f"column {column.name!r} holds {text[row].as_py()!r} in row {row + 1}, which is not a number; "
            "correct it, name it with `na_values` if it means missing, or choose other columns with `target`"
        )
    if len(found) == 2 and pc.any(pc.match_substring(text, ",")).as_py():
        raise ambiguity(column.name, text, found)
    return next(iter(found.values())).to_numpy(zero_copy_only=False)
