"""Lengths of time as measurements: 1h 20m, or 00:02:13 under a name such as "average wait"."""

import re

import numpy as np
import pandas as pd

_SPELLED = r"(?:\d+(?:\.\d+)? ?(?:d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?|ms) ?)"
_CLOCK = r"\d+:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?"
_MEASURED = re.compile(r"(?<![a-z])(dur|dauer|wait|avg|average|mean|median|total|elapsed|spent|length|pace|aht|talk)")


def holds_durations(name: object, cells: pd.Series) -> bool:
    """From a sample of filled cells. A lone unit, as in 5m, may be metres or millions, so some must have two."""
    if cells.str.fullmatch(_CLOCK).mean() >= 0.5:
        return bool(_MEASURED.search(str(name).lower()))
    return bool(cells.str.fullmatch(f"{_SPELLED}+").mean() >= 0.5 and cells.str.fullmatch(f"{_SPELLED}{{2,}}").any())


def to_seconds(name: object, cells: pd.Series) -> np.ndarray:
    for cell in cells[~cells.str.fullmatch(f"{_SPELLED}+|{_CLOCK}", na=True)][:1]:
        raise ValueError(
            f"column {name!r} holds {cell!r} among lengths of time; correct it, or name it with `na_values`"
        )
    for cell in cells[cells.str.count(":") == 1][:1]:
        raise ValueError(
            f"{cell!r} in column {name!r} could be hours and minutes, or minutes and seconds; write all three, "
            "or choose other columns with `target`"
        )
    units = cells.str.replace(r"(?<=[\d ])d\b", "D", regex=True).str.replace(r"(hr|min|sec)s", r"\1", regex=True)
    return pd.to_timedelta(units).dt.total_seconds().to_numpy(np.float64)
