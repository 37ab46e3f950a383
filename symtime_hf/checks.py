"""Checks of arguments, shared by the whole package. A name in backticks becomes an option on the command line."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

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
