"""Seconds for each method through the model class, the pipeline and the command line. Writes results/interfaces.csv.

    python benchmarks/interfaces.py [MODEL]

The series are daily, from the `world` preset. The class gets them as one tensor, the pipeline as arrays and as a long
table, and the command line as a CSV file. Commands run in this process, so their times include reading, writing and
loading the model, but not the imports that cold_start.py measures.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import symtime_hf as st
from symtime_hf.cli import main as command_line
from symtime_hf.s2 import S2Generator

RESULTS = Path(__file__).parent / "results" / "interfaces.csv"
MODEL = sys.argv[1] if len(sys.argv) > 1 else "symtime-base"
SIZES = [(2, 300), (600, 300), (4, 15_000)]  # series, steps
HORIZON = 14


def seconds(work: Callable[[], object]) -> float:
    """The best of the runs that begin within a second."""
    times: list[float] = []
    while sum(times) < 1 and len(times) < 5:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def jobs(pipe: st.SymTimePipeline, count: int, steps: int, folder: Path) -> Iterator[tuple[str, str, Callable]]:
    """The method, the interface and the call."""
    rng = np.random.default_rng(0)
    pairs = S2Generator("world", steps, seed=7, num_inputs=1, num_outputs=1).take(count)
    values = np.array([pair.x[:, 0] for pair in pairs])
    values[rng.random(values.shape) < 0.03] = np.nan
    arrays, tensor, labels = list(values), torch.tensor(values)[..., None], np.arange(count) % 2
    days = pd.date_range("1980-01-01", periods=steps + HORIZON)
    price = rng.uniform(8, 12, len(days))
    table = pd.concat(pd.DataFrame({"id": f"s{k}", "day": days[:steps], "y": y}) for k, y in enumerate(values))
    tables = {
        "series": table,
        "priced": table.assign(price=np.tile(price[:steps], count)),
        "plan": pd.DataFrame({"day": days[steps:], "price": price[steps:]}),
        "train": table.assign(label=np.array(["a", "b"])[labels].repeat(steps)),
    }
    for name, rows in tables.items():
        rows.to_csv(folder / f"{name}.csv", index=False)

    def command(text: str) -> Callable[[], None]:
        words = [str(folder / word) if word.endswith(".csv") else word for word in f"{text} -o out.csv".split()]

        def run() -> None:
            with redirect_stderr(StringIO()) as messages:
                if command_line([*words, "--model", MODEL]):
                    raise RuntimeError(messages.getvalue())

        return run

    def forward(kind: type, **given: object) -> Callable[[], object]:
        model = kind.from_model(pipe.model)
        return torch.inference_mode()(lambda: model(tensor, **given))

    known = torch.tensor(price).expand(count, -1)[..., None]
    yield "forecast", "class", forward(st.SymTimeForForecasting, prediction_length=HORIZON)
    yield "impute", "class", forward(st.SymTimeForImputation)
    yield "detect", "class", forward(st.SymTimeForAnomalyDetection, return_loss=False)
    for method in ("forecast", "sample", "backtest", "impute", "detect", "embed"):
        ahead = {"horizon": HORIZON} if method in ("forecast", "sample", "backtest") else {}
        for interface, data in (("arrays", arrays), ("table", table)):
            yield method, interface, lambda m=method, data=data, ahead=ahead: getattr(pipe, m)(data, **ahead)
        yield method, "command line", command(f"{method} series.csv" + f" --horizon {HORIZON}" * len(ahead))
    yield "covariates", "class", forward(st.SymTimeForForecasting, prediction_length=HORIZON, future_covariates=known)
    yield "covariates", "table", lambda: pipe.forecast(tables["priced"], HORIZON, future=tables["plan"])
    yield "covariates", "command line", command(f"forecast priced.csv --horizon {HORIZON} --future plan.csv")
    yield "classify", "arrays", lambda: pipe.classify(arrays, arrays, labels)
    yield "classify", "table", lambda: pipe.classify(table, tables["train"], label_column="label")
    yield "classify", "command line", command("classify series.csv --train train.csv --label-column label")


def main() -> None:
    pipe, rows = st.SymTimePipeline.from_pretrained(MODEL), []
    with tempfile.TemporaryDirectory() as folder:
        for count, steps in SIZES:
            for method, interface, work in jobs(pipe, count, steps, Path(folder)):
                rows.append((method, count, steps, interface, seconds(work)))
    table = pd.DataFrame(rows, columns=["method", "series", "steps", "interface", "seconds"])
    table = table.pivot_table("seconds", ["method", "series", "steps"], "interface", sort=False).round(3)
    table.to_csv(RESULTS)
    print(table.to_string())


if __name__ == "__main__":
    main()
