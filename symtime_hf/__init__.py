"""SymTime: a time-series model pre-trained on synthetic pairs of series and formulas."""

# ruff: noqa: F401

from importlib import import_module
from typing import TYPE_CHECKING, Any

from symtime_hf.hub import registration

if TYPE_CHECKING:  # for editors and the API reference
    from symtime_hf.data.collators import WindowCollator
    from symtime_hf.data.files import read_cases, read_table
    from symtime_hf.data.windows import AnomalyWindows, ForecastWindows, ImputationWindows, LabelledSeries
    from symtime_hf.evaluation import load_metric
    from symtime_hf.inference.classifier import SymTimeClassifier
    from symtime_hf.inference.detect import Detection
    from symtime_hf.inference.monitor import Monitor
    from symtime_hf.inference.pipeline import SymTimePipeline
    from symtime_hf.inference.results import Forecast, Imputation
    from symtime_hf.models import (
        ANOMALY_KINDS,
        QUANTILE_LEVELS,
        SymTimeConfig,
        SymTimeForAnomalyDetection,
        SymTimeForAnomalyDetectionOutput,
        SymTimeForClassification,
        SymTimeForClassificationOutput,
        SymTimeForForecasting,
        SymTimeForForecastingOutput,
        SymTimeForImputation,
        SymTimeForImputationOutput,
        SymTimeForPreTraining,
        SymTimeForPreTrainingOutput,
        SymTimeModel,
        SymTimeModelOutput,
        SymTimeTokenizer,
        locate,
    )
    from symtime_hf.training.finetuning.lora import add_lora
    from symtime_hf.training.finetuning.trainer import SymTimeTrainer

__version__ = "0.6.0"

# Names load on first use: torch and transformers take seconds to import, and `s2` and `--help` need neither.
_MODULES = {
    "models": [
        *("SymTimeConfig", "SymTimeModel", "SymTimeTokenizer", "SymTimeForPreTraining", "SymTimeForForecasting"),
        *("SymTimeForClassification", "SymTimeForImputation", "SymTimeForAnomalyDetection"),
        *("SymTimeModelOutput", "SymTimeForPreTrainingOutput", "SymTimeForForecastingOutput"),
        *("SymTimeForClassificationOutput", "SymTimeForImputationOutput", "SymTimeForAnomalyDetectionOutput"),
        *("ANOMALY_KINDS", "QUANTILE_LEVELS", "locate"),
    ],
    "data.windows": ["AnomalyWindows", "ForecastWindows", "ImputationWindows", "LabelledSeries"],
    "data.collators": ["WindowCollator"],
    "training.finetuning.trainer": ["SymTimeTrainer"],
    "training.finetuning.lora": ["add_lora"],
    "evaluation": ["load_metric"],
    "inference.pipeline": ["SymTimePipeline"],
    "inference.classifier": ["SymTimeClassifier"],
    "inference.results": ["Forecast", "Imputation"],
    "inference.detect": ["Detection"],
    "inference.monitor": ["Monitor"],
    "data.files": ["read_cases", "read_table"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


registration.register()
