"""ONNX graphs for forecasts and embeddings. A graph holds everything, scaling and the search for seasons included."""

import logging
import os
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from symtime_hf.checks import whole_number
from symtime_hf.hub.conversion import convert
from symtime_hf.inference.embed import embed_rows
from symtime_hf.inference.forecast import MAX_HORIZON
from symtime_hf.models.configuration import QUANTILE_LEVELS
from symtime_hf.models.layers.quantiles import mean_of
from symtime_hf.storage import atomic

MAX_LENGTH = 16_384
TOLERANCE = 1e-2  # of an output's spread; rounding gives far less, and a mistranslated operation far more


class _Graph(nn.Module):
    def __init__(self, model: nn.Module, function: Callable[[Tensor], tuple[Tensor, ...]]) -> None:
        super().__init__()
        self.model, self.function = model, function

    def forward(self, past_values: Tensor) -> tuple[Tensor, ...]:
        return self.function(past_values)


def export_onnx(
    model: Any,
    path: str | os.PathLike[str],
    task: str = "forecast",
    horizon: int | None = None,
    length: int | None = None,
) -> float:
    """Write a graph from `past_values`, (batch, length) float64 with NaN where missing, for any batch size.

    The file appears only if onnxruntime agrees with torch on test series. Returns their largest difference, as a
    share of the output's spread.

    Args:
        task: "forecast" gives `quantile_outputs` (batch, horizon, levels) and `mean_outputs`; "embed", `features`.
        horizon: steps to forecast; a fine-tuned model's own if left out.
        length: steps in each input; the model's context if left out.
    """
    if not all(map(find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise OSError("exporting needs more packages; run: pip install onnx onnxscript onnxruntime")
    import onnxruntime

    length = model.config.context_length if length is None else length
    whole_number("length", length, high=MAX_LENGTH)
    graph, names = _graph(convert(model).cpu().requires_grad_(False), task, horizon)
    series = _test_series(length)
    expected = graph(series)

    logging.getLogger("torch.onnx._internal.exporter._registration").setLevel(logging.ERROR)  # it misses torchvision
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        shapes = ({0: torch.export.Dim("batch")},)
        program = torch.onnx.export(graph, (series[:3],), output_names=names, dynamic_shapes=shapes, verbose=False)
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    if task == "forecast":
        program.model.metadata_props["quantile_levels"] = " ".join(map(str, QUANTILE_LEVELS))

    with atomic(Path(path)) as scratch:
        program.save(scratch, external_data=False)
        session = onnxruntime.InferenceSession(scratch, providers=["CPUExecutionProvider"])
        found = session.run(None, {"past_values": series.numpy()})
        gap = np.max([np.abs(a - b.numpy()).max() / b.std().item() for a, b in zip(found, expected, strict=True)])
        if not gap <= TOLERANCE:
            raise ValueError(f"onnxruntime differs from torch by {gap:.2g} of the spread, so nothing was written")
    return float(gap)


def _graph(model: Any, task: str, horizon: int | None) -> tuple[nn.Module, list[str]]:
    if task == "embed":
        if horizon is not None:
            raise ValueError("`horizon` is for forecasting; leave it out")
        return _Graph(model, lambda rows: (embed_rows(model, rows),)).eval(), ["features"]
    if task != "forecast":
        raise ValueError(f"cannot export {task!r}; choose forecast or embed")
    horizon = model.config.prediction_length if horizon is None else horizon
    if horizon is None:
        raise ValueError("set `horizon`, the number of steps to forecast")
    whole_number("horizon", horizon, high=MAX_HORIZON)
    predictor = model.predictor("forecast")

    def forecast(rows: Tensor) -> tuple[Tensor, ...]:
        quantiles = predictor.forecast(rows, horizon)[0]
        return quantiles, mean_of(quantiles)

    return _Graph(model, forecast).eval(), ["quantile_outputs", "mean_outputs"]


def _test_series(length: int) -> Tensor:
    """Noisy seasons on a trend: whole, with gaps, padded and constant."""
    rng, time = np.random.default_rng(0), np.arange(length)
    series = np.sin(2 * np.pi * time / np.c_[[7, 12, 24, 5, 4]]) + time / length + rng.normal(0, 0.2, (5, length))
    series[1, 1::5], series[2, : length // 2], series[3] = np.nan, np.nan, 3.0
    return torch.from_numpy(series)
