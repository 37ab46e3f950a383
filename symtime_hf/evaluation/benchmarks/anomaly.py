"""Anomaly detection (appendix A.5): scores over a threshold that flags 1% of the validation rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from symtime_hf.data.windows import AnomalyWindows
from symtime_hf.evaluation import metrics
from symtime_hf.evaluation.benchmarks import paper
from symtime_hf.evaluation.benchmarks.files import read_anomalies
from symtime_hf.evaluation.benchmarks.protocol import Benchmark, Row, Run, beside
from symtime_hf.inference.detect import detect_series
from symtime_hf.inference.distributed import Runner

LENGTH = 100
VALIDATION_SHARE = 0.2  # of the training rows, as in table 15
FLAGGED_SHARE = 0.01  # of the validation rows, which are taken to be normal
SMD_MACHINES = 28


def tuning(_: Row) -> dict[str, Any]:
    return {"steps": 60, "batch_size": 32, "learning_rate": 1e-4, "validation_examples": 256}


def score(run: Run, entities: list[tuple[np.ndarray, ...]]) -> Iterator[Row]:
    """Each machine or spacecraft channel has the first part of its own training rows as the reference."""
    labels = np.concatenate([labels for *_, labels in entities])
    if len(labels) != (rows := sum(len(test) for _, test, _ in entities)):
        raise ValueError(f"{run.dataset} has {rows:,} test rows but {len(labels):,} labels")
    cuts = [int((1 - VALIDATION_SHARE) * len(train)) for train, *_ in entities]
    references = [train[:cut] for (train, *_), cut in zip(entities, cuts, strict=True)]
    validation = [train[cut:] for (train, *_), cut in zip(entities, cuts, strict=True)]
    model = run.tuned(
        "detect", lambda: [AnomalyWindows(x, LENGTH, by_channel=True) for x in (references, validation)], refine=True
    )

    def scores(series: list[np.ndarray]) -> np.ndarray:
        found = detect_series(model, Runner(), list(zip(series, references, strict=True)))
        return np.concatenate([each.scores for each in found])

    usual = scores(validation)
    ours, held_out = _figures(labels, scores([test for _, test, _ in entities]), _threshold(usual)), len(usual)
    noise = np.random.default_rng(run.seed).random(held_out + rows)
    chance = _figures(labels, noise[held_out:], _threshold(noise[:held_out]))
    whole = run.dataset != "SMD" or len(entities) == SMD_MACHINES
    row = beside({"adjusted_f1": ours["adjusted_f1"]}, [paper.ADJUSTED_F1[run.dataset]] if whole else None) | ours
    yield row | {f"random_{name}": value for name, value in chance.items()} | {"entities": len(entities)}


def _threshold(usual: np.ndarray) -> float:
    return float(np.quantile(usual, 1 - FLAGGED_SHARE))


def _figures(labels: np.ndarray, scores: np.ndarray, threshold: float) -> Row:
    flags = scores > threshold
    return {
        "adjusted_f1": metrics.point_adjusted_f1(labels, flags),
        "f1": metrics.f1(labels, flags),
        "vus_pr": metrics.vus_pr(labels, scores),
    }


BENCHMARK = Benchmark(paper.ADJUSTED_F1, read_anomalies, score, tuning)
