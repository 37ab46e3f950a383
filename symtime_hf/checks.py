"""Checks of arguments, shared by the whole package. A name in backticks becomes an option on the command line."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np

LARGEST = 2**63 - 1


def whole_number(name: str, value: Any, low: int = 1, high: int = LARGEST) -> int:
    """`value` as an int, after checking that it lies from `low` to `high`."""
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise TypeError(f"`{name}` must be a whole number, not {value!r}")
    if not low <= int(value) <= high:
        limit = f"to {high:,}" if high < LARGEST else "up" if int(value) < low else "to 2**63 - 1"
        raise ValueError(f"`{name}` must be from {low} {limit}, not {value}")
    return int(value)


def choice(what: str, name: str, known: Collection[str]) -> str:
    """`name`, after checking that it is one of `known`."""
    if name not in known:
        raise ValueError(f"unknown {what} {name!r}: choose from {', '.join(known)}")
    return name


def quantile_levels(quantiles: Any) -> tuple[float, ...]:
    """One level or several, after checking that the model can give them."""
    try:
        levels = tuple(round(float(level), 7) for level in np.atleast_1d(quantiles))
    except (TypeError, ValueError):
        levels = ()
    if not levels or len(set(levels)) < len(levels) or not all(0.01 <= level <= 0.99 for level in levels):
        raise ValueError(f"`quantiles` must be distinct levels from 0.01 to 0.99, not {quantiles!r}")
    return levels
