"""Speed, scaling and memory of the S² generator, beside the authors' `s2generator`.

    OMP_NUM_THREADS=1 python benchmarks/generator.py --peer-python PEER/bin/python > benchmarks/results/generator.csv

PEER is an environment that has `s2generator`. A point is one value of an input or an output, and every rate
includes writing each formula as text. One-core rates are per second of processor time, and are medians.
"""

import argparse
import csv
import itertools
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from symtime_hf.s2 import S2Folder, S2Generator, load_s2, write_folder

ROUNDS = 3
SHAPES = 72  # Whole cycles of (inputs, outputs) make the runs comparable.

# The peer at its defaults, but held to the paper's two kinds of input, over the same 72 shapes.
PEER = """
import sys, time, warnings
import numpy as np
from s2generator.symbol import Generator, SeriesParams

warnings.simplefilter("ignore")
kinds = SeriesParams(0.5, 0.5, forecast_pfn=0.0, kernel_synth=0.0, intrinsic_mode_function=0.0)
generator, rng = Generator(series_params=kinds), np.random.RandomState(int(sys.argv[1]))
generator.run(rng, 256)
points, start = 0, time.process_time()
for inputs in range(1, 7):
    for outputs in range(1, 13):
        trees, x, y = generator.run(rng, 256, inputs, outputs)
        if trees is not None:
            str(trees)
            points += x.size + y.size
print(points / (time.process_time() - start))
"""

Result = tuple[str, float, str]


def rate(generator: S2Generator, seconds: float = 0.5) -> float:
    generator.pair(0)  # loads the compiled code
    pairs, points, start = iter(generator), 0, time.process_time()
    while time.process_time() - start < seconds:
        for pair in itertools.islice(pairs, SHAPES):
            for formula in pair.formulas:
                str(formula)
            points += pair.x.size + pair.y.size
    return points / (time.process_time() - start)


def beside_peer(python: str) -> Iterator[Result]:
    rounds = [
        (float(subprocess.check_output([python, "-c", PEER, str(seed)])), rate(S2Generator(seed=seed), 2))
        for seed in range(ROUNDS)
    ]
    theirs, ours = map(median, zip(*rounds, strict=True))
    yield "s2generator, length 256", theirs, "points/s"
    yield "paper, length 256, in turn with s2generator", ours, "points/s"
    yield "paper over s2generator", ours / theirs, "ratio"


def lengths() -> Iterator[Result]:
    for preset, length in [*itertools.product(("paper", "world"), (256, 4096, 65_536)), ("dynamics", 256)]:
        rates = [rate(S2Generator(preset, length, seed)) for seed in range(ROUNDS)]
        yield f"{preset}, length {length}", median(rates), "points/s"


def memory() -> Iterator[Result]:
    """Peak memory only ever rises, so this must run before anything larger."""
    for pairs in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            write_folder(S2Generator(), folder, pairs, progress=False)
        yield f"peak memory, writing {pairs} pairs", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, "MiB"


def command(pairs: int = 2**17) -> Iterator[Result]:
    """`symtime generate` by the clock, with start-up and writing to disk."""
    seconds = {}
    for workers in (1, 2):
        with tempfile.TemporaryDirectory() as folder:
            options = ["--pairs", str(pairs), "--workers", str(workers), "--output", folder]
            start = time.perf_counter()
            subprocess.run([Path(sys.executable).with_name("symtime"), "generate", *options], check=True)
            seconds[workers] = time.perf_counter() - start
        yield f"symtime generate, {pairs} pairs, {workers} worker(s)", pairs / seconds[workers], "pairs/s"
    yield "two workers over one", seconds[1] / seconds[2], "ratio"


def readers(pairs: int = 50 * SHAPES) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
        write_folder(S2Generator(), folder, pairs, progress=False)
        stream = load_s2(pairs=pairs, streaming=True, cache_dir=cache)
        sources = {"S2Folder": S2Folder(folder), "stream": stream, "numpy stream": stream.with_format("numpy")}
        for name, source in sources.items():
            start = time.process_time()
            yield name, sum(1 for _ in source) / (time.process_time() - start), "pairs/s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--peer-python", help="a Python that has s2generator; without it the peer is left out")
    peer = parser.parse_args().peer_python
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["measure", "value", "unit"])
    for name, value, unit in itertools.chain(
        memory(), beside_peer(peer) if peer else (), lengths(), command(), readers()
    ):
        writer.writerow([name, f"{float(f'{value:.3g}'):.10g}", unit])


if __name__ == "__main__":
    main()
