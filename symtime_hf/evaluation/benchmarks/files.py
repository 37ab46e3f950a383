"""The public data sets of the benchmarks, read as their publishers laid them out."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from symtime_hf.data.files import COMPRESSORS

# File in forecasting/, rows in a day, and the rows at which the three parts end, if not at 70, 80 and 100%.
TABLES: dict[str, tuple[str, int, tuple[int, int, int] | None]] = {
    "ETTh1": ("ETTh1", 24, (8640, 11_520, 14_400)),
    "ETTh2": ("ETTh2", 24, (8640, 11_520, 14_400)),
    "ETTm1": ("ETTm1", 96, (34_560, 46_080, 57_600)),
    "ETTm2": ("ETTm2", 96, (34_560, 46_080, 57_600)),
    "Weather": ("weather", 144, None),
    "Exchange": ("exchange_rate", 1, None),
    "Electricity": ("electricity", 24, None),
    "Traffic": ("traffic", 24, None),
}


@dataclass
class Table:
    """`values` (time, channels), standardised on the rows before `validation`; the test part starts at `test`."""

    values: np.ndarray
    validation: int
    test: int
    rows_a_day: int

    @property
    def held_out(self) -> int:
        return self.test - self.validation


def find(root: Path, name: str) -> Path:
    """The file, packed or not."""
    for suffix in ("", *COMPRESSORS):
        if (path := root / f"{name}{suffix}").is_file():
            return path
    raise FileNotFoundError(f"there is no {name} in {root}, packed or not")


def numbers(path: Path, gaps: bool = False, **how: object) -> np.ndarray:
    """A CSV file's cells. `how` goes to `pandas.read_csv`."""
    try:
        values = pd.read_csv(path, encoding="latin-1", **how).to_numpy(float)  # type: ignore[call-overload]
    except (ValueError, EOFError) as error:
        raise ValueError(f"{path} is not the published table of numbers: {error}") from None
    if not values.size or np.isinf(values).any() or (np.isnan(values).any() and not gaps):
        raise ValueError(f"{path} is not the published table of numbers: it has empty or infinite cells")
    return values


def standardised(values: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Each channel in units of its mean and standard deviation in `like`; one that is constant there is only moved."""
    return (values - np.nanmean(like, 0)) / np.where(np.nanmax(like, 0) > np.nanmin(like, 0), np.nanstd(like, 0), 1)


def read_split(root: Path, dataset: str) -> Table:
    name, rows_a_day, ends = TABLES[dataset]
    values = numbers(path := find(root, f"forecasting/{name}.csv"), index_col=0)
    validation, test, end = ends or (int(0.7 * len(values)), len(values) - int(0.2 * len(values)), len(values))
    if len(values) < end:
        raise ValueError(f"{path} has {len(values):,} rows, and the split of {dataset} needs {end:,}")
    return Table(standardised(values[:end], values[:validation]), validation, test, rows_a_day)


def read_m4(root: Path, name: str) -> tuple[list[np.ndarray], np.ndarray]:
    """The histories, and (series, horizon) what followed."""
    past = numbers(find(root, f"m4/{name}-train.csv"), gaps=True, index_col=0)
    future = numbers(find(root, f"m4/{name}-test.csv"), index_col=0)
    if len(past) != len(future):
        raise ValueError(f"m4/{name} has {len(past):,} training series but {len(future):,} test series")
    return [row[~np.isnan(row)] for row in past], future


def read_anomalies(root: Path, dataset: str) -> list[tuple[np.ndarray, ...]]:
    """For each machine or channel of a spacecraft: its training part, its test part and that part's labels."""
    if dataset == "PSM":
        train, test, labels = (
            numbers(find(root, f"anomaly/PSM/{part}.csv"), gaps=True, index_col=0)
            for part in ("train", "test", "test_label")
        )
        return [(train, test, labels[:, 0])]
    if dataset == "SWaT":
        train, test = (numbers(find(root, f"anomaly/SWaT/{name}.csv")) for name in ("swat_train2", "swat2"))
        return [(train[:, :-1], test[:, :-1], test[:, -1])]
    if dataset == "SMD":
        machines = sorted({path.name.partition(".")[0] for path in root.glob("anomaly/SMD/train/machine-*")})
        found = [
            [
                numbers(find(root, f"anomaly/SMD/{part}/{machine}.txt"), header=None)
                for part in ("train", "test", "test_label")
            ]
            for machine in machines or ["machine-1-1"]
        ]
        return [(train, test, labels[:, 0]) for train, test, labels in found]
    listed = pd.read_csv(find(root, "anomaly/SMAP_MSL/labeled_anomalies.csv"))
    # P-2 is listed twice, with different labels, and the customary set leaves it out.
    listed = listed[listed["spacecraft"] == dataset].drop_duplicates("chan_id", keep=False).sort_values("chan_id")
    entities: list[tuple[np.ndarray, ...]] = []
    for name, spans in zip(listed["chan_id"], listed["anomaly_sequences"], strict=True):
        train, test = (_array(find(root, f"anomaly/SMAP_MSL/{part}/{name}.npy")) for part in ("train", "test"))
        labels = np.zeros(len(test))
        for first, last in json.loads(spans):
            labels[first : last + 1] = 1
        entities.append((train, test, labels))
    return entities


def _array(path: Path) -> np.ndarray:
    with COMPRESSORS.get(path.suffix, open)(path, "rb") as file:
        return np.load(file)
