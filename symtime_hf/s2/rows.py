"""Pairs as the rows of a dataset: their schema, the splits, and the conversion both ways."""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from symtime_hf.s2.formula import Formula
from symtime_hf.s2.generator import Pair, S2Generator

FORMAT_VERSION = 1

# The indices of each split. They never meet, and pre-training keeps to those of `train`.
SPLITS = {"train": range(2**62), "validation": range(2**62, 3 * 2**61), "test": range(3 * 2**61, 2**63)}

STEPS_PER_TABLE = 2**16  # about 3 MB

SCHEMA = pa.schema(
    {
        # Flat lists read five times as fast as nested ones. Reshape to (length, -1).
        "x": pa.list_(pa.float32()),
        "y": pa.list_(pa.float32()),
        "formulas": pa.list_(pa.string()),
        "kinds": pa.list_(pa.string()),
        "length": pa.int32(),
        "num_inputs": pa.int32(),
        "num_outputs": pa.int32(),
        "time_step": pa.float64(),
        "preset": pa.string(),
        "seed": pa.int64(),
        "index": pa.int64(),
        "format_version": pa.int32(),
    }
)


def rows_per_table(length: int) -> int:
    return max(1, STEPS_PER_TABLE // length)


def chunks(indices: range, size: int) -> Iterator[range]:
    """`indices` in consecutive runs of `size`."""
    return (indices[start : start + size] for start in range(0, len(indices), size))


def _flat_lists(arrays: list[np.ndarray]) -> pa.ListArray:
    offsets = np.cumsum([0, *map(len, arrays)], dtype=np.int32)
    return pa.ListArray.from_arrays(offsets, np.concatenate(arrays))


def tables(generator: S2Generator, indices: range) -> Iterator[pa.Table]:
    """The rows of these pairs, a few megabytes at a time."""
    for chunk in chunks(indices, rows_per_table(generator.length)):
        rows = [_row(generator, index) for index in chunk]
        columns = {name: [row[name] for row in rows] for name in SCHEMA.names}
        yield pa.table(columns | {name: _flat_lists(columns[name]) for name in "xy"}, schema=SCHEMA)


def _row(generator: S2Generator, index: int) -> dict[str, Any]:
    pair = generator.pair(index)
    return {
        "x": pair.x.astype(np.float32, order="C").ravel(),
        "y": pair.y.astype(np.float32, order="C").ravel(),
        "formulas": [str(f) for f in pair.formulas],
        "kinds": pair.kinds,
        "length": generator.length,
        "num_inputs": pair.x.shape[1],
        "num_outputs": pair.y.shape[1],
        "time_step": pair.time_step,
        "preset": generator.preset,
        "seed": generator.seed,
        "index": index,
        "format_version": FORMAT_VERSION,
    }


def check_format(version: int, what: str) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(f"{what} has format version {version}, newer than this release reads: upgrade symtime-hf")


def pair_from_row(row: Mapping[str, Any]) -> Pair:
    """The pair in a dataset's row. `x` is exactly the generator's, and `y` is rounded to float32."""
    check_format(row["format_version"], "the row")
    x, y = (np.asarray(row[name], dtype=np.float64).reshape(int(row["length"]), -1) for name in "xy")
    time_step = float(row["time_step"]) if row["preset"] == "dynamics" else None
    return Pair(x, y, tuple(map(Formula.parse, row["formulas"])), tuple(map(str, row["kinds"])), time_step)


def fingerprint(generator: S2Generator) -> str:
    """A digest of the first pairs. It changes with the generator's code, and with what users have registered."""
    digest = hashlib.sha256()
    count = 6 if generator.preset == "dynamics" else 72  # a few hundredths of a second either way
    for pair in generator.take(min(count, rows_per_table(generator.length))):
        # Three digits of the last row, as processors differ in how they round sin and exp.
        digest.update(repr([pair.formulas, [f"{value:.3g}" for value in (*pair.x[-1], *pair.y[-1])]]).encode())
    return digest.hexdigest()[:16]
