"""SymTime: a time-series model pre-trained on synthetic pairs of series and formulas."""

from importlib import import_module
from typing import Any

from symtime_hf.hub import registration

__version__ = "0.4.0"

# Names load on first use: torch and transformers take seconds to import, and `s2` and `--help` need neither.
_MODULES = {
    "models": [
        *("SymTimeConfig", "SymTimeModel", "SymTimeTokenizer", "SymTimeForPreTraining", "SymTimeForForecasting"),
        *("SymTimeForClassification", "SymTimeForImputation", "SymTimeForAnomalyDetection"),
        *("QUANTILE_LEVELS", "locate"),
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
