"""Which columns of a table hold the time, the series' names and the values."""

import re
import unicodedata
import warnings
from collections.abc import Callable, Hashable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from symtime_hf.data.reading.numbers import holds_pairs, is_numeric, is_plain_number
from symtime_hf.data.time.axis import to_ticks
from symtime_hf.data.time.calendars import DAY
from symtime_hf.data.time.dates import looks_like_date

Names = Hashable | Sequence[Hashable]
"""One column's name, or a list of them."""

_CALENDAR = frozenset(("year", "quarter", "month", "week", "weekday", "day", "hour", "minute", "second"))
_CALENDAR |= {"yr", "qtr", "mo", "mnth", "dy", "hr", "doy", "day_of_year", "day_of_week"}
_TIME = re.compile(
    r"(.*_)?(date|datetime|timestamp|datum|fecha)|date_?time|ds|t|time|(time_?)?(step|idx|index|stamp|s|ms)|period|epoch"
    r"|year|quarter|month|week|day|hour|minute|second|year_?(month|week)|when|jahr|monat|yyyymm(dd(hh)?)?|nth_(day|week|month)"
)
_CODE = re.compile(r"(.*_)?id|.+_(code|no|nbr)|(order|invoice|receipt|transaction)_?(id|no|number)")
_ID = re.compile(
    rf"{_CODE.pattern}|(series|item|store|shop|product|sensor|station|device|customer|site|meter|dept)_?(name|no|nbr|code|id)?"
    r"|sku|symbol|ticker|case|entity"
)
_TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|sum|summe|(ins)?gesamt|average|mean|annual)\b.{0,20}")
_COUNTER = re.compile(r"unnamed_\d+|no|nr|n|index|row|record|id|instant|")


def simplify(name: object) -> str:
    """A column's name in snake case, to compare with the usual names."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", str(name)))
    return re.sub(r"\W+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", bare).lower()).strip("_")


def is_time_name(name: object) -> bool:
    return name != "T" and simplify(name) not in ("s", "ms", "index") and bool(_TIME.fullmatch(simplify(name)))


def is_id_name(name: object) -> bool:
    return bool(_ID.fullmatch(simplify(name)))


def is_total(cell: str) -> bool:
    return bool(_TOTAL.fullmatch(cell))


def listing(names: Sequence[object], most: int = 8) -> str:
    return ", ".join(map(repr, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def matching(frame: pd.DataFrame, names: Sequence[Any]) -> list[Any]:
    """The columns with these names, or else with the same letters and digits."""
    found = []
    for name in names:
        found += [name] if name in frame.columns else [c for c in frame.columns if simplify(c) == simplify(name)]
    return found


def resolve(frame: pd.DataFrame, names: Names, option: str) -> list[Any]:
    """The columns that an option names."""
    found = []
    for name in list(names) if isinstance(names, list | tuple | pd.Index | np.ndarray) else [names]:
        matches = matching(frame, [name])
        if len(matches) != 1:
            raise ValueError(f"`{option}` names {name!r}, but the columns are {listing(list(frame.columns))}")
        found.append(matches[0])
    return list(dict.fromkeys(found))


def holds_dates(column: pd.Series) -> bool:
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    return mostly(column, looks_like_date)


def find_ids(frame: pd.DataFrame, times: pd.Index | None, taken: Sequence[Any]) -> list[Any]:
    """The columns that tell the series apart. Empty for a table of one series."""
    labels = _labels(frame, taken)
    texts = [name for name in labels if labels[name]]
    named = [name for name in labels if is_id_name(name) and (labels[name] or not _is_marked(frame[name]))]
    distinct = len(frame) if times is None else times.nunique()
    if len(named) == 1 and named[0] in texts == named and distinct < len(frame):
        return named
    groups = {name: frame[name].nunique() for name in dict.fromkeys([*named, *labels])}
    if times is None or distinct == len(frame):  # a name that differs on every row labels rows, not series
        named = [name for name in named if groups[name] == 1 or groups[name] * 2 <= len(frame)]
        named = [name for name in named if name in texts or times is None or _in_blocks(frame[name], times)]
        constant = [name for name in texts if groups[name] == 1 and frame[name].notna().all()]
        for name in [] if named else texts:
            doubtful = 1 < groups[name] <= len(frame) / 2 and frame[name].notna().all()
            if doubtful and (times is None or _in_blocks(frame[name], times)):
                raise ValueError(
                    f"column {name!r} may name {groups[name]} series, or describe the rows of one; "
                    f"set `id_column` to {name!r}, or to '' for one series"
                )
        return named or constant[:1]

    # With only a few repeated times, a column such as the weather could tell them apart by chance.
    named = [name for name in named if groups[name] * 2 <= len(frame) or distinct <= 0.75 * len(frame)]
    candidates = list(groups) if distinct <= 0.75 * len(frame) else named
    repeating = [name for name in candidates if groups[name] < len(frame)]
    sound = [name for name in repeating if labels[name] or name in named]
    # What could be a measurement names series only if nothing else does, and only if each has most of the times.
    dense = [name for name in repeating if name in sound or groups[name] * distinct <= 2 * len(frame)]
    candidates = [name for name in candidates if labels[name] or name in named]
    for pool in ([name for name in repeating if name in named], sound, named, candidates, dense):
        for size in (1, 2, 3):
            keys = [list(key) for key in combinations(pool[:8], size) if _is_key(frame, list(key), times)]
            if len({frame.groupby(key, observed=True, dropna=False).ngroups for key in keys}) > 1:
                raise ValueError(f"the series could be named by {listing(keys)}; set `id_column`")
            if keys:
                return keys[0]
    return named or candidates[:1]


def find_groups(frame: pd.DataFrame, times: pd.Index, taken: Sequence[Any]) -> list[Any]:
    """The columns that tell the series apart among raw rows, where a series may have several rows at one time."""
    ticks = to_ticks(times).local
    gaps = np.diff(np.sort(ticks))
    if gaps.all() and len(pd.unique(gaps[:10_000])) * 10 <= min(len(frame), 10_000):  # steady readings
        return find_ids(frame, times, taken)
    days = pd.factorize(ticks // DAY if times.dtype.kind == "M" else ticks)[0]

    def varies(values: np.ndarray, groups: np.ndarray) -> float:
        """The share of rows whose value is not that of their group's last row."""
        lasts = np.empty(groups.max() + 2, values.dtype)
        lasts[groups] = values
        return float(np.mean(lasts[groups] != values))

    candidates: dict[Any, np.ndarray] = {}
    worded = [name for name, words in _labels(frame, taken).items() if words or is_id_name(name)]
    for name in sorted(worded, key=lambda name: not is_id_name(name)):
        codes, labels = pd.factorize(frame[name])
        lasting = varies(ticks, codes) >= 0.25  # an order's number is not seen again
        of_the_day = not is_id_name(name) and not varies(codes, days)  # as a holiday is
        repeats_another = any((codes == other).all() for other in candidates.values())
        if len(labels) > 1 and lasting and np.mean(codes < 0) < 0.5 and not (of_the_day or repeats_another):
            candidates[name] = codes
    names = list(candidates)
    if len(names) > 1 and not (np.mean(gaps > 0) < 0.5 and _is_key(frame, names, times)):
        raise ValueError(
            f"the rows could be grouped by any of {listing(names)}; set `id_column` to those that name a series, "
            "or to '' for one series"
        )
    return names


def find_targets(frame: pd.DataFrame, taken: Sequence[Any], series: np.ndarray, timed: bool) -> list[Any]:
    """Every numeric column but row counters, codes and parts of the date. `series` numbers each row's."""
    free = [name for name in frame.columns if name not in taken]
    numeric = [name for name in free if _is_measured(frame[name], series)]
    calendar = _CALENDAR if timed else ()
    targets = [name for name in numeric if simplify(name) not in calendar]
    targets = [name for name in targets if not (_is_counter(frame[name]) or _is_code(frame[name]))] or numeric
    empty = [name for name in free if frame[name].dtype.kind in "OUf" and frame[name].isna().all()]
    targets = [name for name in targets if name not in empty]
    if not targets and empty:
        raise ValueError(f"column {empty[0]!r} has only missing values, and no other is numeric; give it values")
    if not targets:
        raise ValueError(f"no numeric column is left to read among {listing(list(frame.columns))}; set `target`")
    if empty:
        warnings.warn(f"left out for having no values: {listing(empty)}", stacklevel=2)
    return targets


def check_spelling(frame: pd.DataFrame, name: Any, labels: pd.Series, times: pd.Index | None) -> None:
    """Refuse two names, such as 'North' and 'north', that look like one series typed in two ways."""
    seen: dict[str, str] = {}
    for label in labels.unique().tolist():
        other = seen.setdefault(unicodedata.normalize("NFKC", str(label)).casefold().strip(" ."), label)
        if other != label and (times is None or times[frame[name].isin([label, other])].is_unique):
            raise ValueError(
                f"column {name!r} has both {other!r} and {label!r}; spell them alike, "
                "or set `id_column` to keep them as two series"
            )


def mostly(column: pd.Series, test: Callable[[str], bool]) -> bool:
    """Whether half of a sample of a column's text passes a test."""
    if column.dtype.kind in "biufmM":
        return False
    cells = column.iloc[:: max(1, len(column) // 50)].dropna().tolist()
    return bool(cells) and sum(test(str(cell).strip()) for cell in cells) * 2 >= len(cells)


def _labels(frame: pd.DataFrame, taken: Sequence[Any]) -> dict[Any, bool]:
    """The columns that could name a series, and whether each holds words.

    The others hold whole numbers, under a name such as `store` or as categories, or numbers with marks, as 500ml.
    """
    found = {}
    for name in (name for name in frame.columns if name not in taken):
        column = values = frame[name]
        if column.dtype.kind in "biuf" and not is_id_name(name):
            continue
        if isinstance(column.dtype, pd.CategoricalDtype):
            values = column.cat.categories.to_series()
        if (pd.isna(column.iloc[0]) and column.isna().all()) or holds_dates(column):
            continue
        if not is_numeric(values):
            if values.dtype.kind in "OU":
                found[name] = True
        elif _is_whole(values) and (is_id_name(name) or values is not column or not is_plain_number(values)):
            found[name] = False
    return found


def _is_marked(column: pd.Series) -> bool:
    return is_numeric(column) and not is_plain_number(column) and not _is_code_name(column.name)


def _is_code(column: pd.Series) -> bool:
    return _is_code_name(column.name) and _is_whole(column)


def _is_code_name(name: object) -> bool:
    return bool(_CODE.fullmatch(simplify(name)))


def _is_whole(column: pd.Series) -> bool:
    if column.dtype.kind in "OU":
        return not mostly(column, lambda cell: bool(re.fullmatch(r"[-+]?\d*[.,]\d+", cell))) or _is_code_name(
            column.name
        )
    return column.dtype.kind in "iu" or (column.dtype.kind == "f" and not (column.dropna() % 1).any())


def _is_measured(column: pd.Series, series: np.ndarray) -> bool:
    """A range such as 10-20 is a measurement if it changes within a series, and a label, as an age group is, if not."""
    if is_numeric(column) or _is_padded_reading(column):
        return True
    paired = not is_id_name(column.name) and holds_pairs(column) and not holds_dates(column)
    return paired and column.groupby(series).nunique().max() > 1


def _is_padded_reading(column: pd.Series) -> bool:
    """Whether digits such as 000123 are a meter's readings: unlike codes, they seldom repeat."""
    if column.dtype.kind not in "OU" or is_id_name(column.name) or isinstance(column.dtype, pd.CategoricalDtype):
        return False
    return mostly(column, str.isdecimal) and column.nunique() > max(2, len(column) / 2)


def _is_counter(column: pd.Series) -> bool:
    name = simplify(column.name)
    if not (_COUNTER.fullmatch(name) and column.dtype.kind in "iu" and column.is_unique):
        return False
    return (
        name.startswith(("unnamed", "id")) or column.max() - column.min() == len(column) - 1
    )  # "index" may be a price


def _is_key(frame: pd.DataFrame, names: list[Any], times: pd.Index) -> bool:
    if frame[names].isna().all(axis=1).any():
        return False
    return pd.MultiIndex.from_arrays([*(frame[name] for name in names), times]).is_unique


def _in_blocks(column: pd.Series, times: pd.Index) -> bool:
    """Whether each value of a column fills one unbroken stretch of time."""
    codes, labels = pd.factorize(column.iloc[times.argsort()])
    return np.count_nonzero(np.diff(codes)) == len(labels) - 1
