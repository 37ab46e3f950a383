"""The `evaluate` script. Its configuration name chooses the metric."""

from typing import Any

import datasets
import evaluate
import numpy as np

from symtime_hf.evaluation import metrics


def coverage(actual: Any, band: Any) -> float:
    """The share of values between the first and the last entry of the predictions' last axis."""
    return metrics.coverage(actual, np.take(band, 0, axis=-1), np.take(band, -1, axis=-1))


FUNCTIONS: dict[str, Any] = {
    function.__name__: function
    for function in (
        *(metrics.mse, metrics.mae, metrics.mape, metrics.smape, metrics.mase, metrics.owa),
        *(metrics.quantile_loss, coverage, metrics.accuracy, metrics.precision, metrics.recall, metrics.f1),
        *(metrics.average_precision, metrics.vus_pr, metrics.point_adjusted_f1, metrics.incident_f1),
    )
}


class SymTimeMetrics(evaluate.Metric):
    def _info(self) -> evaluate.MetricInfo:
        if self.config_name not in FUNCTIONS:
            raise ValueError(f"there is no metric {self.config_name!r}; choose from {', '.join(FUNCTIONS)}")
        ranks = [datasets.Value("float64")]
        for _ in range(3):
            ranks.append(datasets.List(ranks[-1]))
        # A quantile or a band has one axis more than the truth.
        pairs = zip(ranks[self.config_name in ("quantile_loss", "coverage") :], ranks, strict=False)
        return evaluate.MetricInfo(
            description=FUNCTIONS[self.config_name].__doc__,
            citation="",
            features=[datasets.Features(predictions=ours, references=truth) for ours, truth in pairs],
        )

    def compute(self, *, predictions: Any = None, references: Any = None, **settings: Any) -> dict[str, float] | None:
        """Score what was added and what is given. `settings`, such as `history`, go to the metric's function."""
        if predictions is not None and self.writer is None and self.num_process == 1:
            return self._compute(predictions, references, **settings)  # storing them first is hundreds of times slower
        return super().compute(predictions=predictions, references=references, **settings)

    def _compute(self, predictions: Any, references: Any, **settings: Any) -> dict[str, float]:
        return {self.config_name: float(FUNCTIONS[self.config_name](references, predictions, **settings))}
