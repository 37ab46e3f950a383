"""The real data of the zero-shot comparison, cut into cases. docs/benchmarks.md gives the folder's layout."""

import json
import lzma
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from symtime_hf import read_cases

ORIGINS, CONTEXT = 96, 2048

# Name: season, and the rows at which the customary validation and test parts begin.
LONG = {
    **dict.fromkeys(["ETTh1", "ETTh2"], (24, 8640, 11_520)),
    **dict.fromkeys(["ETTm1", "ETTm2"], (96, 34_560, 46_080)),
    "weather": (144, 36_887, 42_157),
    "exchange_rate": (1, 5311, 6071),
}
# Name: file in m4/, season, horizon.
M4 = {
    "m4-hourly": ("Hourly", 24, 48),
    "m4-weekly": ("Weekly", 1, 13),
    "m4-monthly": ("partial/Monthly-subset", 12, 18),
    "m4-quarterly": ("partial/Quarterly-subset", 4, 8),
    "m4-yearly": ("Yearly", 1, 6),
}
# Name: file in validation/, season, horizon, and the one column to use if not all.
OTHERS = {
    "vic-electricity": ("vic_electricity.csv", 48, 96, "Demand"),
    "bike-sharing": ("bike_sharing_hourly.csv", 24, 48, "users"),
    "air-quality": ("air_quality_valencia.csv", 24, 48, None),
    "buildings": ("bdg2_hourly_sample.csv", 24, 48, None),
    "web-traffic": ("kaggle_web_traffic_1000_dataset.tsf", 7, 59, None),
    "bitcoin": ("bitcoin_dataset_without_missing_values.tsf", 1, 30, None),
    "river": ("saugeenday_dataset.tsf", 1, 30, None),
    "births": ("us_births_dataset.tsf", 7, 30, None),
    "madrid-transport": ("madrid_transport_daily.csv", 7, 28, None),
    "nn5-weekly": ("nn5_weekly_dataset.tsf", 1, 8, None),
    "jewelry": ("jewelry.csv", 52, 13, None),
    "hospital": ("hospital_dataset.tsf", 12, 12, None),
    "car-parts": ("carparts.csv", 12, 12, None),
    "fuel": ("spain_fuel_monthly.csv", 12, 18, None),
}


@dataclass
class Forecasts:
    name: str
    season: int
    histories: list[np.ndarray]
    futures: np.ndarray


def channels(path: Path, column: str | None = None) -> np.ndarray:
    """(time, channels) of a table whose first column is the time."""
    table = pd.read_csv(f"{path}.xz", index_col=0)
    return (table[[column]] if column else table).to_numpy(float)


def each_series(path: Path, column: str | None = None) -> list[np.ndarray]:
    if path.suffix == ".csv":
        return list(channels(path, column).T)
    rows = lzma.decompress(Path(f"{path}.xz").read_bytes()).decode("latin-1").split("@data")[1].split("\n")
    return [pd.to_numeric(row.strip().split(":")[-1].split(","), errors="coerce") * 1.0 for row in rows if row.strip()]


def m4_rows(root: Path, name: str, part: str) -> list[np.ndarray]:
    return [row[np.isfinite(row)] for row in channels(root / f"m4/{name}-{part}.csv")]


def rolling(name: str, season: int, horizon: int, series: list[np.ndarray], tail: float = 0.3) -> Forecasts:
    """About `ORIGINS` origins, spread evenly over the series and over the last `tail` of each."""
    usable = [x for x in series if len(x) > 2 * horizon and not np.isnan(x[-horizon:]).any()]
    usable = usable[:: int(np.ceil(len(usable) / ORIGINS))]
    histories, futures = [], []
    for x in usable:
        origins = np.linspace(len(x) - horizon, len(x) * (1 - tail), ORIGINS // len(usable))
        for origin in sorted({int(origin) for origin in origins}):
            if not np.isnan(future := x[origin : origin + horizon]).any():
                histories.append(x[:origin][-CONTEXT:])
                futures.append(future)
    return Forecasts(name, season, histories, np.array(futures))


def development_forecasts(root: Path) -> Iterator[Forecasts]:
    """The cases that guided the design of the model and of its synthetic data."""
    for name, (season, validation, test) in LONG.items():
        series = list(channels(root / f"forecasting/{name}.csv")[:test].T)
        yield rolling(name, season, 96, series, tail=1 - validation / test)
    yield rolling("illness", 52, 24, list(channels(root / "forecasting/national_illness.csv")[:773].T))
    for name, (file, season, horizon) in M4.items():
        yield rolling(name, season, horizon, m4_rows(root, file, "train"))
    for name, (file, season, horizon, column) in OTHERS.items():
        yield rolling(name, season, horizon, each_series(root / "validation" / file, column))


def untouched_forecasts(root: Path) -> Iterator[Forecasts]:
    """The test parts of ETT and M4, on which nothing was chosen."""
    for name, (season, validation, test) in list(LONG.items())[:4]:
        end = 2 * test - validation
        yield rolling(name, season, 96, list(channels(root / f"forecasting/{name}.csv")[:end].T), tail=1 - test / end)
    for name, (file, season, _) in M4.items():
        histories, futures = m4_rows(root, file, "train"), m4_rows(root, file, "test")
        step = int(np.ceil(len(histories) / (ORIGINS if len(histories) < 1000 else 1000)))
        yield Forecasts(name, season, [x[-CONTEXT:] for x in histories[::step]], np.array(futures[::step]))


def gaps(root: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """A name, a table, and a quarter of its cells to hide: one by one, then in runs of 24."""
    tables = {name: channels(root / f"forecasting/{name}.csv")[a:b][:2880] for name, (_, a, b) in LONG.items()}
    for name in ("vic-electricity", "bike-sharing"):
        tables[name] = channels(root / "validation" / OTHERS[name][0], OTHERS[name][3])[:8000]
    for name, table in tables.items():
        rng = np.random.default_rng(0)
        for kind, run in {"points": 1, "runs": 24}.items():
            draws = rng.random((int(np.ceil(len(table) / run)), table.shape[1]))
            yield f"{name}-{kind}", table, draws[np.arange(len(table)) // run] < 0.25


def anomalies(root: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """A family's name, a normal reference, a series and its labels."""
    root = root / "anomaly"

    def cut(family: str, values: np.ndarray, labels: np.ndarray, at: int) -> tuple:
        values = values.reshape(len(values), -1).astype(float)
        return family, values[:at], values[at:], labels[at:].astype(bool)

    def within(positions: np.ndarray, spans: list) -> np.ndarray:
        return sum((positions >= first) & (positions <= last) for first, last in spans) + np.zeros(len(positions)) > 0

    for name, spans in json.loads((root / "NAB/combined_windows.json").read_text()).items():
        if (path := root / f"NAB/{name}.xz").exists():
            times, values = pd.read_csv(path).to_numpy().T
            labels = within(times.astype("datetime64[s]"), np.array(spans, "datetime64[us]").tolist())
            yield cut("NAB", values, labels, min(750, int(0.15 * len(values))))
    for _, entity in pd.read_csv(root / "SMAP_MSL/labeled_anomalies.csv")[::3].iterrows():
        files = (root / f"SMAP_MSL/{part}/{entity.chan_id}.npy.xz" for part in ("train", "test"))
        reference, values = (np.load(lzma.open(file))[:, :1] for file in files)  # noqa: SIM115
        yield entity.spacecraft, reference, values, within(np.arange(len(values)), json.loads(entity.anomaly_sequences))
    for path in root.glob("SKAB/*/[0-9]*.xz"):
        table = pd.read_csv(path, sep=";", index_col=0)
        yield cut("SKAB", table.to_numpy()[:, :8], table["anomaly"].to_numpy(), 400)
    for name in sorted(path.name for path in root.glob("SMD/test/*"))[::2]:
        parts = (pd.read_csv(root / "SMD" / part / name, header=None) for part in ("train", "test", "test_label"))
        reference, values, labels = (part.to_numpy() for part in parts)
        yield "SMD", reference[-5000:], values, labels[:, 0] > 0
    for path in root.glob("UCR/*.xz"):
        at, *span = (int(number) for number in path.name.partition(".")[0].split("_")[-3:])
        values = np.loadtxt(path)
        yield cut("UCR", values, within(np.arange(len(values)), [span]), at)
    for path in root.glob("TSB/MBA*.xz"):
        yield cut("ECG", *pd.read_csv(path, header=None, nrows=30_000).to_numpy().T, 3000)
    for path in root.glob("wider/*.xz"):  # FAMILY__name__tr_N, of which the first N rows are normal
        table, (family, *_, normal) = pd.read_csv(path), path.name.partition(".")[0].split("_")
        yield cut(family, table.to_numpy()[:, :-1], table["Label"].to_numpy(), int(normal))


def classes(root: Path) -> Iterator[tuple[str, tuple, tuple]]:
    """A name, then the training and the test part: series and labels."""
    for path in sorted(root.glob("classification/*/*_TRAIN.ts*")):
        yield path.parent.name, read_cases(path), read_cases(str(path).replace("_TRAIN", "_TEST"))
