"""Anomaly detection (appendix A.5): reconstruction errors in windows of 100 steps, over a threshold."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from symtime_hf.data.windows import AnomalyWindows
from symtime_hf.evaluation import metrics
from symtime_hf.evaluation.benchmarks import paper
from symtime_hf.evaluation.benchmarks.files import read_anomalies, standardised
from symtime_hf.evaluation.benchmarks.protocol import Benchmark, Row, Run, beside
from symtime_hf.inference.detect import detect_series
from symtime_hf.inference.sweep import sweep
from symtime_hf.models import SymTimeForAnomalyDetection

LENGTH = 100
VALIDATION_SHARE = 0.2  # of the training rows, as in table 15
FLAGGED_SHARE = 0.01  # of the validation rows, which are taken to be normal
SMD_MACHINES = 28


def tuning(_: Row) -> dict[str, Any]:
    return {"steps": 60, "batch_size": 32, "learning_rate": 1e-4, "validation_examples": 256}


def score(run: Run, entities: list[tuple[np.ndarray, ...]]) -> Iterator[Row]:
    """Zero-shot is `pipe.detect` on each entity, with its training part as the reference."""
    train, test, labels = (np.concatenate(parts) for parts in zip(*entities, strict=True))
    if len(labels) != len(test):
        raise ValueError(f"{run.dataset} has {len(test):,} test rows but {len(labels):,} labels")
    held_out = len(train) - int((1 - VALIDATION_SHARE) * len(train))
    if run.settings is None:
        detector = SymTimeForAnomalyDetection.from_model(run.model)
        found = (detect_series(detector, new, normal) for normal, new, _ in entities)
        ours = _figures(labels, np.concatenate([each.scores / each.threshold for each in found]), 1)
    else:
        train, test = standardised(train, train), standardised(test, train)
        model = run.tuned(
            "detect", lambda: AnomalyWindows(train, LENGTH, by_channel=True).split(held_out), context_length=LENGTH
        )
        ours = _figures(labels, _scores(model, test), _threshold(_scores(model, train[-held_out:])))
    noise = np.random.default_rng(run.seed).random(held_out + len(test))
    chance = _figures(labels, noise[held_out:], _threshold(noise[:held_out]))
    whole = run.dataset != "SMD" or len(entities) == SMD_MACHINES
    row = beside({"adjusted_f1": ours["adjusted_f1"]}, [paper.ADJUSTED_F1[run.dataset]] if whole else None) | ours
    yield row | {f"random_{name}": value for name, value in chance.items()} | {"entities": len(entities)}


@torch.inference_mode()
def _scores(model: Any, values: np.ndarray) -> np.ndarray:
    """(time,) the mean over the channels. One that is constant through a window is reconstructed exactly."""

    def predict(windows: torch.Tensor) -> torch.Tensor:
        scores = torch.zeros_like(windows)
        if (moving := (windows != windows[:, :1]).any(1)).any():
            scores[moving] = model(windows[moving][..., None]).anomaly_scores.double()
        return scores[..., None]

    everywhere = np.ones(values.shape, bool)
    return np.nan_to_num(sweep(predict, values, model.device, LENGTH, (0, 0), everywhere, outputs=1)).mean((1, 2))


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
