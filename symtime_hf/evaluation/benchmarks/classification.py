"""Classification (appendix A.3): accuracy on the test split of ten UEA sets."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from symtime_hf.data.files import read_cases
from symtime_hf.data.windows import LabelledSeries
from symtime_hf.evaluation import metrics
from symtime_hf.evaluation.benchmarks import paper
from symtime_hf.evaluation.benchmarks.files import find
from symtime_hf.evaluation.benchmarks.protocol import Benchmark, Row, Run, beside
from symtime_hf.inference.pipeline import SymTimePipeline

AXES = "series,time,channels"


def read(root: Path, dataset: str) -> list[tuple[Any, Any]]:
    paths = [find(root, f"classification/{dataset}/{dataset}_{part}.ts") for part in ("TRAIN", "TEST")]
    return [read_cases(path) for path in paths]


def tuning(_: Row) -> dict[str, Any]:
    return {"steps": 40, "batch_size": 8, "learning_rate": 1e-4}


def score(run: Run, data: list[tuple[Any, Any]]) -> Iterator[Row]:
    """Zero-shot is the head's closed-form fit, which leaves the encoder as it is. Fine-tuning starts from that."""
    (train, train_labels), (test, labels) = data
    cases = LabelledSeries(train, train_labels, axes=AXES)
    model = run.tuned("classify", lambda: cases.split(run.plan.validation, run.seed), **cases.settings)
    predicted = SymTimePipeline(model.fit(cases) if run.settings is None else model).classify(test, axes=AXES)
    yield beside({"accuracy": metrics.accuracy(labels, predicted)}, [paper.ACCURACY[run.dataset]]) | {
        "series": len(test)
    }


BENCHMARK = Benchmark(paper.ACCURACY, read, score, tuning)
