"""Which columns of a table hold the time, the series' names and the values."""

import re
import unicodedata
import warnings
from collections.abc import Callable, Hashable, Sequence
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd

from symtime_hf.data.reading.numbers import is_numeric, to_floats
from symtime_hf.data.time.dates import looks_like_clock, looks_like_date, parse_clock, parse_dates

Names = Hashable | Sequence[Hashable]
"""One column's name, or a list of them."""

_PARTS = ("year", "quarter", "month", "day", "hour", "minute", "second")
_SHORT_PARTS = {"yr": "year", "qtr": "quarter", "mo": "month", "mnth": "month", "dy": "day", "hr": "hour"}
_TIME = re.compile(
    r"(.*_)?(date|datetime|timestamp|datum|fecha)|date_?time|ds|t|time|(time_?)?(step|idx|index|stamp|s|ms)|period|epoch"
    r"|year|quarter|month|week|day|hour|minute|second|year_?(month|week)|when|jahr|monat"
)
_CODE = re.compile(r"(.*_)?id|.+_(code|no|nbr)|(order|invoice|receipt|transaction)_?(id|no|number)")
_ID = re.compile(
    rf"{_CODE.pattern}|(series|item|store|shop|product|sensor|station|device|customer|site|meter|dept)_?(name|no|nbr|code|id)?"
    r"|sku|symbol|ticker|case|entity"
)
_COUNTER = re.compile(r"unnamed_\d+|no|nr|n|index|row|id|instant|")


def simplify(name: object) -> str:
    """A column's name in snake case, to compare with the usual names."""
    return re.sub(r"\W+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name)).lower()).strip("_")


def is_time_name(name: object) -> bool:
    return name != "T" and simplify(name) not in ("s", "ms", "index") and bool(_TIME.fullmatch(simplify(name)))


def is_id_name(name: object) -> bool:
    return bool(_ID.fullmatch(simplify(name)))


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
    return _mostly(column, looks_like_date)


def find_time(frame: pd.DataFrame) -> list[Any]:
    """The column that holds the time, or those that hold its parts. Empty if there is none."""
    others = [name for name, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]
    dates = [name for name in others if holds_dates(frame[name])]
    clocks = [name for name in others if _mostly(frame[name], looks_like_clock)]
    dates = [name for name in dates if name not in clocks] or dates[:1]  # 10.03.04 is a time only beside a date
    clocks, parts = [name for name in clocks if name not in dates], _parts(frame.columns)
    if len(dates) > 1:  # a column of days beside one of hours only repeats it
        distinct = {name: frame[name].nunique() for name in dates}
        dates = [name for name in dates if distinct[name] * 2 > max(distinct.values())]
        dates = [name for name in dates if simplify(name) in ("date", "time", "timestamp", "datetime", "ds")] or dates
    if dates:
        within_day = clocks or [parts[part] for part in ("hour", "minute") if part in parts and "hour" in parts]
        return _only(dates) + (_only(clocks) if clocks else within_day)
    if "year" in parts and ("month" in parts or "quarter" in parts):
        return [name for part, name in parts.items() if part != "quarter" or "month" not in parts]
    named = [name for name in frame.columns if is_time_name(name) or frame[name].dtype.kind == "m"]
    if sorted(map(simplify, named)) == ["week", "year"]:
        return named
    return _only(clocks or named)


def read_time(
    frame: pd.DataFrame, names: list[Any], date_order: str | None = None, date_format: str | None = None
) -> tuple[pd.Index | None, list[Any]]:
    """Each row's time, and the columns that were needed for it. None for labels that give only the rows' order."""
    for name in names:
        if (missing := frame[name].isna()).any():
            raise ValueError(
                f"column {name!r} has a missing time in row {missing.argmax() + 1}; fill it or drop the row"
            )
    parts = _parts(names)
    if len(names) > 1 and "year" in parts and not holds_dates(frame[parts["year"]]):
        return _from_parts(frame, names), names
    lateness = {name: (not holds_dates(frame[name]), _mostly(frame[name], looks_like_clock)) for name in names}
    first, *rest = sorted(names, key=lateness.__getitem__)
    times = _read_column(frame[first], date_order, date_format)
    if not rest:
        return times, [first]
    if not isinstance(times, pd.DatetimeIndex):
        raise ValueError(f"columns {listing(names)} do not make a date; set `time_column` to the date and its time")
    if (times != times.normalize()).any():
        return times, [first]
    clock = times.tz_localize(None)
    for name in rest:
        unit = {"hour": "h", "minute": "min", "second": "s"}.get(_SHORT_PARTS.get(simplify(name), simplify(name)))
        counted = unit and not _mostly(frame[name], looks_like_clock)
        clock += pd.to_timedelta(to_floats(frame[name]), unit=unit) if counted else parse_clock(frame[name])  # type: ignore[arg-type]
    return clock.tz_localize(times.tz), [first, *rest]


def find_ids(frame: pd.DataFrame, times: pd.Index | None, taken: Sequence[Any]) -> list[Any]:
    """The columns that tell the series apart. Empty for a table of one series."""
    labels = _labels(frame, taken)
    texts, named = [name for name in labels if labels[name]], [name for name in labels if is_id_name(name)]
    distinct = len(frame) if times is None else times.nunique()
    if len(named) == 1 and named[0] in texts == named and distinct < len(frame):
        return named
    groups = {name: frame[name].nunique() for name in dict.fromkeys(named + texts)}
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
    for pool in ([name for name in repeating if name in named], repeating, named, candidates):
        for size in (1, 2, 3):
            keys = [list(key) for key in combinations(pool[:8], size) if _is_key(frame, list(key), times)]
            if len({frame.groupby(key, observed=True).ngroups for key in keys}) > 1:
                raise ValueError(f"the series could be named by {listing(keys)}; set `id_column`")
            if keys:
                return keys[0]
    return named or candidates[:1]


def find_groups(frame: pd.DataFrame, times: pd.Index, taken: Sequence[Any]) -> list[Any]:
    """The columns that tell the series apart among raw rows, where a series may have several rows at one time."""
    moments, distinct = pd.factorize(times, sort=True)
    if len(distinct) == len(frame) and pd.Series(distinct).diff().nunique() * 10 <= len(frame):  # steady readings
        return find_ids(frame, times, taken)
    days = distinct.normalize().factorize()[0][moments] if isinstance(distinct, pd.DatetimeIndex) else moments

    def pairs(codes: np.ndarray, others: np.ndarray) -> int:
        return len(pd.unique(codes * np.int64(len(frame)) + others))

    candidates: dict[Any, np.ndarray] = {}
    for name in sorted(_labels(frame, taken), key=lambda name: not is_id_name(name)):
        codes, labels = pd.factorize(frame[name])
        lasting = pairs(codes, moments) >= 1.5 * len(labels)  # an order's number is not seen again
        of_the_day = not is_id_name(name) and pairs(codes, days) == days.max() + 1  # as a holiday is
        repeats_another = any((codes == other).all() for other in candidates.values())
        if len(labels) > 1 and lasting and np.mean(codes < 0) < 0.5 and not (of_the_day or repeats_another):
            candidates[name] = codes
    names = list(candidates)
    if len(names) > 1 and not (moments.max() < len(frame) / 2 and _is_key(frame, names, times)):
        raise ValueError(
            f"the rows could be grouped by any of {listing(names)}; set `id_column` to those that name a series, "
            "or to '' for one series"
        )
    return names


def find_targets(frame: pd.DataFrame, taken: Sequence[Any], timed: bool) -> list[Any]:
    """Every numeric column but row counters, codes and parts of the date."""
    free = [name for name in frame.columns if name not in taken]
    numeric = [name for name in free if is_numeric(frame[name])]
    calendar = (*_PARTS, *_SHORT_PARTS, "week", "weekday") if timed else ()
    targets = [name for name in numeric if simplify(name) not in calendar]
    targets = [name for name in targets if not (_is_counter(frame[name]) or _is_code(frame[name]))] or numeric
    empty = [name for name in free if frame[name].dtype.kind in "OU" and frame[name].isna().all()]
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


def _read_column(column: pd.Series, date_order: str | None, date_format: str | None) -> pd.Index | None:
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind in "mM":
        column = column.array.__arrow_array__().to_pandas(date_as_object=False)  # type: ignore[attr-defined]
    if column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype):
        return pd.Index(column)
    if date_format or holds_dates(column):
        return parse_dates(column, date_order, date_format)
    if _mostly(column, looks_like_clock):
        return parse_clock(column)
    if is_numeric(column) or _mostly(column, str.isdecimal):
        return _from_numbers(column)
    labels = [[int(digits) for digits in re.findall(r"\d+", str(label))] for label in column.unique()]
    if not all(before < after for before, after in pairwise(labels)):
        raise ValueError(
            f"{column.iloc[0]!r} in column {column.name!r} is not a date; "
            "set `date_format`, or set `time_column` to '' to take the rows in order"
        )
    warnings.warn(
        f"{column.iloc[0]!r} in column {column.name!r} is not a date, so the rows count as steps 0, 1, 2, ...; "
        "set `date_format` if it is one",
        stacklevel=2,
    )
    return None


def _from_numbers(column: pd.Series) -> pd.Index:
    """Numbers stay numbers, unless the column's name and every value say that they are a way to write dates."""
    values = column.to_numpy(np.int64) if column.dtype.kind in "iu" else to_floats(column)
    if not (np.abs(values) < 2**62).all():
        raise ValueError(f"column {column.name!r} has a missing or infinite time; fill it or drop the row")
    name, low, high = simplify(column.name), values.min(), values.max()
    if re.search("date|datum|fecha|month|when", name) and 10_000 < low <= high < 80_000:  # a spreadsheet's day numbers
        return pd.DatetimeIndex(pd.to_datetime(values, unit="D", origin="1899-12-30")).round("s")
    if values.dtype.kind == "f" and (values % 1).any():
        return pd.Index(values)
    whole = pd.Index(values.astype(np.int64, copy=False))
    weeks = (6, "%G%V%u", "1") if "week" in name else (6, "%Y%m", "")
    for digits, layout, suffix in (weeks, (8, "%Y%m%d", ""), (10, "%Y%m%d%H", ""), (12, "%Y%m%d%H%M", "")):
        if 1800 <= low // 10 ** (digits - 4) <= high // 10 ** (digits - 4) < 2200 and not re.search("step|idx", name):
            codes, distinct = whole.factorize()
            dates = pd.to_datetime([f"{number}{suffix}" for number in distinct], format=layout, errors="coerce")
            if dates.notna().all():
                return dates.take(codes)
    return whole


def _from_parts(frame: pd.DataFrame, names: list[Any]) -> pd.Index:
    if sorted(map(simplify, names)) == ["week", "year"]:
        week, year = (to_floats(frame[name]).astype(int).astype(str) for name in sorted(names, key=simplify))
        return parse_dates(pd.Series(year, name=listing(names)) + "-W" + week)
    parts = _parts(names)
    if len(parts) < len(names):
        raise ValueError(f"columns {listing(names)} do not make a date; name them {', '.join(_PARTS)}")
    fields: dict[str, Any] = {"month": 1, "day": 1}
    for part, name in parts.items():
        column = frame[name]
        if part == "month" and _mostly(column, str.isalpha):
            column = pd.to_datetime(column.astype(str).str[:3], format="%b", errors="coerce").dt.month
        if part == "quarter":
            fields["month"] = to_floats(column.astype(str).str.lstrip("Qq")) * 3 - 2
        else:
            fields[part] = to_floats(column)
    dates = pd.DatetimeIndex(pd.to_datetime(pd.DataFrame(fields), errors="coerce"))
    if dates.hasnans:
        raise ValueError(f"columns {listing(names)} make no date in row {dates.isna().argmax() + 1}; correct that row")
    return dates


def _parts(names: Sequence[Any] | pd.Index) -> dict[str, Any]:
    found = {_SHORT_PARTS.get(simplify(name), simplify(name)): name for name in names}
    return {part: found[part] for part in _PARTS if part in found}


def _only(names: list[Any]) -> list[Any]:
    if len(names) > 1:
        raise ValueError(f"the time could be in any of {listing(names)}; set `time_column`")
    return names


def _mostly(column: pd.Series, test: Callable[[str], bool]) -> bool:
    if column.dtype.kind in "biufmM":
        return False
    cells = column.iloc[:: max(1, len(column) // 50)].dropna().tolist()
    return bool(cells) and sum(test(str(cell).strip()) for cell in cells) * 2 >= len(cells)


def _labels(frame: pd.DataFrame, taken: Sequence[Any]) -> dict[Any, bool]:
    """The columns that could name a series, and whether each holds text, or numbers under a name such as `store`."""
    found = {}
    for name in (name for name in frame.columns if name not in taken):
        column = frame[name]
        text = column.dtype.kind in "OU" and column.notna().any() and not (is_numeric(column) or holds_dates(column))
        if text or (is_id_name(name) and _is_whole(column)):
            found[name] = bool(text)
    return found


def _is_code(column: pd.Series) -> bool:
    return bool(_CODE.fullmatch(simplify(column.name))) and _is_whole(column)


def _is_whole(column: pd.Series) -> bool:
    return column.dtype.kind in "iuOU" or (column.dtype.kind == "f" and not (column.dropna() % 1).any())


def _is_counter(column: pd.Series) -> bool:
    name = simplify(column.name)
    if not (_COUNTER.fullmatch(name) and column.dtype.kind in "iu" and column.is_unique):
        return False
    return (
        name.startswith(("unnamed", "id")) or column.max() - column.min() == len(column) - 1
    )  # "index" may be a price


def _is_key(frame: pd.DataFrame, names: list[Any], times: pd.Index) -> bool:
    if frame[names].isna().all(axis=1).mean() > 0.5:
        return False
    return pd.MultiIndex.from_arrays([*(frame[name] for name in names), times]).is_unique


def _in_blocks(column: pd.Series, times: pd.Index) -> bool:
    """Whether each value of a column fills one unbroken stretch of time."""
    codes, labels = pd.factorize(column.iloc[times.argsort()])
    return np.count_nonzero(np.diff(codes)) == len(labels) - 1
