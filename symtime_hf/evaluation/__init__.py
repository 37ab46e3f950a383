"""Metrics: plain functions in `metrics`, and the same as `evaluate` modules."""

from pathlib import Path
from typing import Any

EVALUATE_SCRIPT = str(Path(__file__).with_name("symtime_metrics.py"))
"""For `evaluate.load(EVALUATE_SCRIPT, name)`."""


def load_metric(name: str, **settings: Any) -> Any:
    """A metric as an `evaluate` module, with no network. `settings` are those of `evaluate.load`."""
    from symtime_hf.evaluation.symtime_metrics import SymTimeMetrics  # evaluate takes seconds to import

    return SymTimeMetrics(config_name=name, **settings)
