"""`transformers.pipeline("time-series-forecasting", ...)`. Importing this registers it."""

from types import SimpleNamespace
from typing import Any

from transformers import AutoModelForTimeSeriesPrediction
from transformers.pipelines import PIPELINE_REGISTRY, Pipeline

from symtime_hf.models.configuration import locate


class ForecastingPipeline(Pipeline):
    """`pipe(data, horizon=24)` takes and returns what `SymTimePipeline.forecast` does."""

    _load_processor = _load_image_processor = _load_feature_extractor = _load_tokenizer = False  # type: ignore[assignment]

    def __call__(self, inputs: Any, horizon: int | None = None, **options: Any) -> Any:  # type: ignore[override]
        # Wrapped, as `Pipeline` would take a list of numbers for as many series.
        options |= {} if horizon is None else {"horizon": horizon}
        return super().__call__(SimpleNamespace(data=inputs), **options)

    def _sanitize_parameters(self, **options: Any) -> tuple[dict, dict, dict]:
        return {}, options, {}

    def preprocess(self, inputs: Any) -> Any:  # type: ignore[override]
        return inputs

    def _forward(self, inputs: Any, **options: Any) -> Any:  # type: ignore[override]
        from symtime_hf.inference.pipeline import SymTimePipeline

        return SymTimePipeline(self.model).forecast(inputs.data, **options)

    def postprocess(self, outputs: Any) -> Any:  # type: ignore[override]
        return outputs


PIPELINE_REGISTRY.register_pipeline(
    "time-series-forecasting",
    ForecastingPipeline,
    pt_model=AutoModelForTimeSeriesPrediction,
    default={"model": (locate("symtime-base"), "main")},
)
