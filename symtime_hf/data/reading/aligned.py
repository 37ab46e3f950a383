"""Text whose columns are set apart by spaces."""

import re
from collections import Counter

import numpy as np

from symtime_hf.data.reading.layout import kind_of

_WORD, _PHRASE = re.compile(r"\S+"), re.compile(r"\S+(?: \S+)*")
_GROUPED = re.compile(r"\W{0,2}\d{1,3}( \d{3})*([.,]\d*)?\W{0,2}|\D*")
_WORDED_DATE = re.compile(r"(\w+ )?(\d\d? [^\W\d]+|[^\W\d]+( \d\d?)?) \d{4}( [\d:]+:\d\d)?")


def is_aligned(head: list[str], separator: str | None) -> bool:
    """Whether spaces divide the first lines of a file into columns, and not the `separator` that they agree on."""
    lines = [line.strip() for line in head[len(head) // 3 :]]
    if separator is not None:  # it may be a decimal comma, or one between thousands
        inside_numbers = separator == "," and not any(re.search(r"(?<!\d),|,(?!\d)", line) for line in lines)
        return inside_numbers and sum("  " in line for line in lines) * 2 > len(lines)
    # A lone column has spaces too, in 1 200 and in 31 Jan 2024, but no column of its digits counts the rows.
    rows = [line.split() for line in lines]
    counting = all(row[0].isdecimal() for row in rows) and set(np.diff([float(row[0]) for row in rows])) == {1}
    lone = all("  " not in line and (_GROUPED.fullmatch(line) or _WORDED_DATE.fullmatch(line)) for line in lines)
    if lone and not (counting and len(head[0].split()) > 1):
        return False
    return sum("number" in map(kind_of, row[1:]) for row in rows) * 2 > len(rows)


def with_tabs(text: str, head: list[str]) -> str:
    """The text with one tab between its cells. In a line with too few or too many, their places say which they are."""
    rows = [line for line in head[len(head) // 3 :] if "number" in map(kind_of, line.split())]
    # Where wide gaps set the columns apart, a single space lies inside a cell, as in a name or a time.
    phrases = [_PHRASE.findall(line) for line in rows]
    crowded = any(
        re.search(r"[\d*#] [-+]?\.?\d(?!\d?:)", cell) and kind_of(cell) != "date" for row in phrases for cell in row
    )
    cell = _WORD if crowded or max(map(len, phrases)) == 1 else _PHRASE
    ink = np.zeros(max(map(len, rows)) + 1, np.int8)
    counts = Counter(len(cell.findall(line)) for line in rows)
    count = max(width for width, times in counts.items() if times * 4 >= max(counts.values()))
    for match in (match for line in rows if len(cell.findall(line)) == count for match in cell.finditer(line)):
        ink[match.start() : match.end()] = 1
    spans = np.flatnonzero(np.diff(ink, prepend=0)).reshape(-1, 2)

    def tabbed(line: str) -> str:
        line = re.sub(r"^#(?!\S*\d)", " ", line) if line[:1] == "#" else line
        for cells in (cell.findall(line), _WORD.findall(line)):
            if len(cells) == count:
                return "\t".join(cells)
        matches = list(cell.finditer(line))
        numeric = sum(kind_of(match[0]) in ("number", "date") for match in matches) * 2 >= max(1, len(matches))
        if "  " not in line.strip() and not numeric:  # a title or a note
            return line.strip()
        if len(spans) != count:
            return "\t".join(match[0] for match in matches)
        placed: list[list[str]] = [[] for _ in range(count + 1)]
        for match in matches:
            overlap = np.minimum(spans[:, 1], match.end()) - np.maximum(spans[:, 0], match.start())
            placed[count if match.start() > spans[-1, 1] else overlap.argmax()].append(match[0])
        return "\t".join(" ".join(words) for words in placed).rstrip("\t")

    return "\n".join(map(tabbed, text.splitlines()))
