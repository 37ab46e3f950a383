"""Draw the paper's Radviz plot of `paper`, `world` and real series, and print how much of the real each covers.

python examples/radviz.py                      # the public-domain series that statsmodels ships
python examples/radviz.py data/*.csv --segments 2000
"""

import argparse
from collections.abc import Iterable, Iterator
from itertools import cycle, islice

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from statsmodels.datasets import co2, elnino, sunspots

from symtime_hf.data.files import read_table
from symtime_hf.data.panel import to_panel
from symtime_hf.s2 import S2Generator, statistics

LENGTH = 256
RADIUS = 0.5  # in standard deviations of each statistic, over all segments together
COLOURS = ["tab:orange", "tab:blue", "black"]


def read_sources(paths: list[str]) -> list[list[np.ndarray]]:
    """The channels of each file."""
    if paths:
        panels = (to_panel(read_table(path), any_spacing=True) for path in paths)
        return [[channel for series in panel.series for channel in series.T] for panel in panels]
    return [
        [co2.load().data["co2"].interpolate().to_numpy()],
        [elnino.load().data.drop(columns="YEAR").to_numpy().ravel()],
        [sunspots.load().data["SUNACTIVITY"].to_numpy()],
    ]


def real_segments(sources: list[list[np.ndarray]], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Random segments that vary and have no gap, from each source in turn."""
    usable = []
    for channels in sources:
        windows = [pd.Series(channel).rolling(LENGTH) for channel in channels]
        ends = [np.flatnonzero(window.max() > window.min()) + 1 for window in windows]
        if found := [(channel, stops) for channel, stops in zip(channels, ends, strict=True) if len(stops)]:
            usable.append(found)
    if not usable:
        raise SystemExit(f"no series has {LENGTH} successive values: give longer ones")
    for found in cycle(usable):
        channel, stops = found[rng.integers(len(found))]
        stop = rng.choice(stops)
        yield channel[stop - LENGTH : stop]


def synthetic_segments(preset: str, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """One random channel, input or output, of each pair."""
    for pair in S2Generator(preset, LENGTH):
        yield rng.choice(np.hstack([pair.x, pair.y]), axis=1)


def describe(segments: Iterable[np.ndarray]) -> pd.DataFrame:
    # The FFT mean has units, so every segment is first centred and given a range of 1.
    table = pd.DataFrame(statistics.describe((values - values.mean()) / np.ptp(values)) for values in segments)
    # The ADF statistic is undefined or astronomic for a lone spike or an exact recurrence.
    return table.assign(adf=table["adf"].fillna(0).clip(-30, 10))


def coverage(real: pd.DataFrame, synthetic: pd.DataFrame, spread: pd.Series) -> pd.Series:
    """The share of real segments inside the central 99% of each statistic, and with a neighbour in all at once."""
    inside = (real >= synthetic.quantile(0.005)) & (real <= synthetic.quantile(0.995))
    distances, _ = KDTree(synthetic / spread).query(real / spread, p=np.inf)
    return inside.assign(all_six=distances <= RADIUS).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", help="tables of real series")
    parser.add_argument("--segments", type=int, default=300, help="of each kind (default: 300)")
    parser.add_argument("--plot", default="radviz.png", help="the picture to write (default: radviz.png)")
    args, rng = parser.parse_args(), np.random.default_rng(0)

    real = describe(islice(real_segments(read_sources(args.files), rng), args.segments))
    tables = {preset: describe(islice(synthetic_segments(preset, rng), args.segments)) for preset in ("paper", "world")}
    points = pd.concat(tables | {"real": real}, names=["source"])
    shares = pd.DataFrame({preset: coverage(real, table, points.std()) for preset, table in tables.items()})
    print(shares.round(3).to_csv(index_label="statistic"), end="")

    _, axes = plt.subplots(figsize=(7.5, 6), layout="constrained")
    pd.plotting.radviz(points.reset_index("source"), "source", ax=axes, color=COLOURS, s=5, alpha=0.4, linewidths=0)
    axes.legend(markerscale=3, frameon=False, loc="upper left")
    axes.axis("off")
    plt.savefig(args.plot, dpi=110)


if __name__ == "__main__":
    main()
