"""Many runs of a benchmark, kept in a file so that they can be stopped and resumed."""

import os
import time
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from symtime_hf import __version__
from symtime_hf.data.writing import write_table
from symtime_hf.evaluation.benchmarks import anomaly, classification, imputation, long_term, short_term
from symtime_hf.evaluation.benchmarks.protocol import Benchmark, Options, Row, Run
from symtime_hf.hub.conversion import fingerprint
from symtime_hf.hub.loading import load_model
from symtime_hf.inference.distributed import is_launched
from symtime_hf.models.configuration import public_name
from symtime_hf.storage import check_destination, take_turn

TASKS = {
    "long-term": long_term.BENCHMARK,
    "short-term": short_term.BENCHMARK,
    "classification": classification.BENCHMARK,
    "imputation": imputation.BENCHMARK,
    "anomaly": anomaly.BENCHMARK,
}
MINUTES = 15  # a run that reaches this before its steps end is not repeatable


def sweep(
    task: str,
    data_dir: str | os.PathLike[str],
    datasets: Sequence[str] = (),
    options: Options | None = None,
    *,
    model: str = "symtime-base",
    device: Any = None,
    output: str | os.PathLike[str] | None = None,
) -> Iterator[Row]:
    """Yield a row for each data set and case, as each is measured.

    Args:
        datasets: by default all of the paper's that `data_dir` holds, with a warning for each that it lacks.
        output: a CSV file that gains the rows. One that it has already, for the same weights and settings, is not
            measured again. Several sweeps may share it.
    """
    if task not in TASKS:
        raise ValueError(f"there is no benchmark {task!r}; choose from {', '.join(TASKS)}")
    if is_launched():
        raise ValueError("a benchmark runs in one process; start one for each share of the `datasets`")
    benchmark, options, path = TASKS[task], options or Options(), None if output is None else Path(output)
    done = [] if path is None else _earlier_rows(path, task)
    data = _read(benchmark, Path(data_dir), datasets)
    network = load_model(model, device)
    source = {"model": public_name(os.fspath(model)), "weights": fingerprint(network), "version": __version__}

    for dataset, values in data.items():
        for cases in benchmark.runs(options):
            cases = [{"task": task, "dataset": dataset, **case} for case in cases]
            settings = {"minutes": MINUTES} | benchmark.tuning(cases[0]) | options.settings
            how = "zero-shot" if options.zero_shot else " ".join(f"{key}={settings[key]}" for key in sorted(settings))
            record, left = {"tuning": how, "seed": options.seed, **source}, []
            for case in cases:
                if earlier := next((row for row in done if _answers(row, case | record)), None):
                    yield earlier
                else:
                    left.append(case)
            run = Run(network, dataset, left, options.seed, None if options.zero_shot else settings)
            for row in _measure(benchmark, run, values) if left else ():
                if path is not None:
                    with take_turn(path):
                        write_table(pd.DataFrame([*_earlier_rows(path, task), row | record]), path)
                yield row | record


def _measure(benchmark: Benchmark, run: Run, data: Any) -> Iterator[Row]:
    started = time.monotonic()
    for case, figures in zip(run.cases, benchmark.score(run, data), strict=True):
        rounded = {key: round(float(value), 4) for key, value in figures.items() if isinstance(value, float)}
        yield case | figures | rounded | {"seconds": round(time.monotonic() - started), "kept_step": run.kept_step}


def _read(benchmark: Benchmark, root: Path, datasets: Sequence[str]) -> dict[str, Any]:
    """Everything is read first, so that a wrong name or file stops the sweep before its hours of work."""
    known, data, lacking = {name.lower(): name for name in benchmark.datasets}, {}, []
    for given in datasets or benchmark.datasets:
        if (name := known.get(given.lower())) is None:
            raise ValueError(f"this benchmark has no set {given!r}; choose from {', '.join(benchmark.datasets)}")
        try:
            data[name] = benchmark.read(root, name)
        except FileNotFoundError as error:
            lacking.append(f"{name}: {error}")
    if lacking and (datasets or not data):
        raise FileNotFoundError("; ".join(lacking))
    for message in lacking:
        warnings.warn(f"left out {message}", stacklevel=3)
    return data


def _earlier_rows(path: Path, task: str) -> list[Row]:
    check_destination(path)
    if path.suffix.lower() != ".csv":
        raise ValueError(f"`output` must be a .csv file, not {path.name}")
    if not path.exists() or not path.stat().st_size:
        return []
    table = pd.read_csv(path, dtype=dict.fromkeys(["model", "weights", "version"], str))
    if not {"task", "weights"} <= set(table) or (table["task"] != task).any():
        raise ValueError(f"{path} holds something other than rows of {task}; choose another `output`")
    return [
        {str(key): None if pd.isna(value) else value for key, value in row.items()} for row in table.to_dict("records")
    ]


def _answers(row: Row, key: Row) -> bool:
    return all(row.get(name) == value for name, value in key.items() if name != "model")
