"""Numbers as people write them: decimal commas, grouped thousands, currency signs, markers for a missing value."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from symtime_hf.data.reading.durations import holds_durations, to_seconds

MISSING = frozenset(
    ("", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "...", "?", "na", "n/a", "n.a.", "<na>", "nan", "null")
) | {"none", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
MISSING |= {":", "---", "----", "***", "****", "*****", "\N{HORIZONTAL ELLIPSIS}", "(na)", "n.d.", "n/d"}
MISSING |= {f": {flag}" for flag in "bcdenpuz"}  # Eurostat's, with the reason

_SAMPLE = 200
_REWRITES = (
    ("\N{MINUS SIGN}", "-"),
    (r"^([-+(]?)\s*[$€£¥₹]\s*|\s*[$€£¥₹%]$", r"\1"),
    (r"^\((.*)\)$", r"-\1"),
    (r"^([\d.,]+)-$", r"-\1"),
)
_RAISED = "[\u00b2\u00b3\u00b9\u2070-\u207e]+$"  # a footnote's number, which must not become a digit
_MARKED = (
    r"""^[="'*]*(?P<bound>[<>≤≥]=?)?(?:[~≈]|ca\. ?|approx\.? ?)?\s*(?P<sign>[-+(\x{2212}]?)"""
    r"(?P<currency>[A-Z]{0,3}\p{Sc}|(?:USD|EUR|GBP|CHF|JPY|CNY|INR|AUD|CAD|SEK|NOK|DKK|PLN|BRL|Rs\.?|kr\.?))?\s*"
    r"(?P<number>[-\x{2212}]?[.,]?\d(?:[\d.,]|[ '\x{a0}\x{202f}\x{2019}]\d{3})*(?:[eE][-+]?\d+)?\)?)[\s\x{a0}]*"
    r"(?P<unit>[\pL°%‰\p{Sc}][\pL°%/.\p{Sc}]{0,9}(?:[²³]|[23]\b)?(?:/\pL+)?)?"
    r"""(?:\s*(?:[*†‡#!+^"']+|\[[^\]]*\]|\([^)]{1,12}\)|(?:±|\+/-)\s*[\d.,]+%?))*$"""
)
_DRESSED = r"^(\pL{1,3} |[^\pL\d]{1,3})\d[\d,]*\.\d+\D{0,6}$|^[^\pL\d#]{1,3}\d+[^\pL\d]{0,3}$"
_RANGE = (
    r"^(?P<low>[^\pL\d]{0,2}\d[\d.,]*%?) ?(?:[-\x{2013}\x{2014}~]|to|bis|\.\.) ?"
    r"(?P<high>[^\pL\d]{0,2}\d[\d.,]* ?[\pL°%\p{Sc}/]{0,9})$"
)
_RATIO = r"^(\d+ )?\d[\d.,]* ?(/|of|out of) ?\d[\d.,]*$"
_MAGNITUDES = {"k": 1e3, "K": 1e3, "M": 1e6, "mn": 1e6, "B": 1e9, "bn": 1e9, "T": 1e12}
_FLAG = re.compile(r"[bcdefpru]{1,3}|[A-FPR]|est\.?|prov\.?")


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
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.utf8_normalize(pc.replace_substring_regex(text, _RAISED, ""), "NFKC")
    for pattern, replacement in _REWRITES:
        text = pc.replace_substring_regex(text, pattern, replacement)
    group = "[, '\N{RIGHT SINGLE QUOTATION MARK}]" if decimal == "." else "[. '\N{RIGHT SINGLE QUOTATION MARK}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+|[1-9]\d?({group}\d\d)+{group}\d{{3}})"  # the last as in India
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


def marked_readings(text: pa.Array, name: object, marks: str = ".,") -> dict[str, pa.Array]:
    """As `readings`, for numbers with a unit, a flag, a footnote, a bound or a suffix such as K around them.

    A value below a limit, such as <1, counts as half of it, and one above a limit as the limit.
    """
    if not _mostly_marked(text.drop_null()[:_SAMPLE]):
        return {}
    fields = pc.extract_regex(text, _MARKED)
    bound, sign, currency, number, unit = fields.flatten()
    factors = _factors(unit)
    if (
        fields.null_count > text.null_count
        or factors is None
        or len(set(currency.unique().to_pylist()) - {"", None}) > 1
    ):
        return {}
    found = readings(pc.binary_join_element_wise(sign, number, pa.scalar("", text.type)), marks)
    if found and (row := pc.index(pc.not_equal(bound, ""), True).as_py()) >= 0:
        warnings.warn(
            f"column {name!r} holds limits such as {text[row].as_py()!r}; a value below a limit counts as half of it, "
            "and one above a limit as the limit",
            stacklevel=2,
        )
    scale = pc.take(pa.array(list(factors.values())), pc.index_in(unit, pa.array(list(factors), text.type)))
    below = pc.match_substring_regex(bound, "<|≤")
    return {
        mark: pc.multiply(pc.multiply(numbers, scale), pc.if_else(pc.and_(below, pc.greater(numbers, 0)), 0.5, 1.0))
        for mark, numbers in found.items()
    }


def ambiguity(name: object, text: pa.Array, found: dict[str, pa.Array]) -> ValueError:
    """The error for a column whose two readings differ."""
    row = pc.index(pc.not_equal(found["."], found[","]), True).as_py()
    return ValueError(
        f"{text[row].as_py()!r} in column {name!r} is {found['.'][row].as_py():g} or {found[','][row].as_py():g}; "
        "set `decimal` to '.' or ','"
    )


def is_numeric(column: pd.Series) -> bool:
    """Whether a column holds measurements: numbers, or text that is mostly numbers and not codes such as 007 or 2b."""
    if column.dtype.kind in "iuf":
        return True
    text = _sample(column)
    if text is None:
        return False
    if _mostly_plain(text) or holds_durations(column.name, text.to_pandas()):
        return True
    distinct = text.unique()
    decimals = pc.sum(pc.match_substring_regex(distinct, r"\d[.,]\d")).as_py()
    if _mostly_marked(text):
        return (
            _factors(pc.extract_regex(distinct, _MARKED).flatten()[-1]) is not None
            or len(distinct) > 24
            or decimals > 0
        )
    # Marks that cannot be read must not hide a column, nor one word for a missing value that fills most of it.
    if len(distinct) > 12 and pc.mean(pc.match_substring_regex(distinct, _DRESSED)).as_py() > 0.8:
        return True
    words = min(parse_numbers(distinct, mark).null_count for mark in ".,")
    return words == 1 and (len(distinct) > 3 or (len(distinct) > 1 and decimals > 0))


def is_plain_number(column: pd.Series) -> bool:
    """Whether a column is numeric without any marks that a label could have too, as 500ml and 3M could be."""
    return column.dtype.kind in "iuf" or ((text := _sample(column)) is not None and _mostly_plain(text))


def is_duration(column: pd.Series) -> bool:
    return (
        column.dtype.kind in "OU"
        and (text := _sample(column)) is not None
        and holds_durations(column.name, text.to_pandas())
    )


def holds_pairs(column: pd.Series) -> bool:
    """Whether many cells hold two numbers, as the range 10-20 and the blood pressure 120/80 do. Labels may, too."""
    text = _sample(column) if column.dtype.kind in "OU" else None
    if text is None or pc.any(pc.match_substring_regex(text, r"(^|[^\d.,])0\d")).as_py():
        return False
    if pc.mean(pc.match_substring_regex(text, _RATIO)).as_py() >= 0.5:
        return True
    low, high = (pc.extract_regex(end, _MARKED).flatten()[3] for end in pc.extract_regex(text, _RANGE).flatten())
    rising = (pc.sum(pc.less_equal(parse_numbers(low, mark), parse_numbers(high, mark))).as_py() for mark in ".,")
    return max(count or 0 for count in rising) >= 0.9 * (len(low) - low.null_count) >= 0.25 * len(text)


def has_leading_zeros(text: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, r"^0\d+$")).as_py())


def to_floats(column: pd.Series) -> np.ndarray:
    """A column as float64, or an error that shows the first cell that is no number."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    text = drop_markers(as_text(column))
    if is_duration(column):
        return to_seconds(column.name, text.to_pandas())
    found = readings(text) or marked_readings(text, column.name) or _range_readings(column, text)
    if not found:
        raise _unreadable(column.name, text)
    if len(found) == 2 and pc.any(pc.match_substring(text, ",")).as_py():
        raise ambiguity(column.name, text, found)
    return next(iter(found.values())).to_numpy(zero_copy_only=False)


def _range_readings(column: pd.Series, text: pa.Array) -> dict[str, pa.Array]:
    """As `readings`, with the middle of each range."""
    if not holds_pairs(column):
        return {}
    low, high = pc.extract_regex(text, _RANGE).flatten()
    lows, highs = (marked_readings(pc.coalesce(end, text), column.name) for end in (low, high))
    found = {mark: pc.divide(pc.add(lows[mark], highs[mark]), 2) for mark in lows if mark in highs}
    # In 1-2K or 900-1.2K the suffix may be of one end or of both.
    if pc.any(pc.match_substring_regex(high, rf"\d ?({'|'.join(_MAGNITUDES)})$")).as_py() or any(
        pc.any(pc.greater(lows[mark], highs[mark])).as_py() for mark in found
    ):
        return {}
    if found:
        example = text.filter(low.is_valid())[0].as_py()
        warnings.warn(
            f"column {column.name!r} holds ranges such as {example!r}; each counts as its middle", stacklevel=2
        )
    return found


def _sample(column: pd.Series) -> pa.Array | None:
    """Some filled cells of a column of text that could hold numbers."""
    if column.dtype.kind in "bmMc" or isinstance(column.dtype, pd.CategoricalDtype | pd.PeriodDtype):
        return None
    text = drop_markers(as_text(column.iloc[:: max(1, len(column) // _SAMPLE)])).drop_null()
    if len(text) == 0:
        text = drop_markers(as_text(column)).drop_null()[:_SAMPLE]
    return None if len(text) == 0 or has_leading_zeros(text) else text


def _mostly_plain(text: pa.Array) -> bool:
    return any(parse_numbers(text, mark).null_count <= len(text) / 2 for mark in ".,")


def _mostly_marked(text: pa.Array) -> bool:
    return len(text) > 0 and pc.sum(pc.match_substring_regex(text, _MARKED)).as_py() * 2 >= len(text)


def _factors(units: pa.Array) -> dict[str, float] | None:
    """What each suffix multiplies its number by, or None if they could be different units."""
    found = set(units.unique().to_pylist()) - {None}
    suffixes = found - {""}
    if suffixes <= set(_MAGNITUDES) and suffixes - {"B", "T"} and len(found) > 1:
        return {suffix: _MAGNITUDES.get(suffix, 1.0) for suffix in found}
    plain = {suffix for suffix in suffixes if not _FLAG.fullmatch(suffix)}
    one_unit = len({suffix.lower().removesuffix("s") for suffix in plain}) <= 1
    doubtful = len(found) > 1 and suffixes in ({"B"}, {"T"})
    return dict.fromkeys(found, 1.0) if one_unit and not doubtful else None


def _unreadable(name: object, text: pa.Array) -> ValueError:
    closest = min((parse_numbers(text, mark) for mark in ".,"), key=lambda numbers: numbers.null_count)
    bad = pc.and_(closest.is_null(), text.is_valid())
    fields = pc.extract_regex(text, _MARKED)
    row = pc.index(pc.and_(bad, fields.is_null()), True).as_py()
    _, _, currency, _, unit = fields.flatten()
    units = [each for each in (*currency.unique().to_pylist(), *unit.unique().to_pylist()) if each]
    if row < 0 and len(units) > 1:
        return ValueError(
            f"column {name!r} mixes units, such as {units[0]!r} and {units[1]!r}; "
            "write its numbers in one, or choose other columns with `target`"
        )
    row = pc.index(bad, True).as_py() if row < 0 else row
    return ValueError(
        f"column {name!r} holds {text[row].as_py()!r} in row {row + 1}, which is not a number; "
        "correct it, name it with `na_values` if it means missing, or choose other columns with `target`"
    )
