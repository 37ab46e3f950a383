"""ONNX graphs of the task classes. A graph holds everything, scaling and the search for seasons included."""

import gc
import logging
import math
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.fx.config
from torch import Tensor, nn

from symtime_hf.checks import choice, whole_number
from symtime_hf.hub.conversion import convert
from symtime_hf.inference.embed import embed_rows
from symtime_hf.inference.forecast import Request
from symtime_hf.models import (
    SymTimeForAnomalyDetection,
    SymTimeForClassification,
    SymTimeForForecasting,
    SymTimeForImputation,
)
from symtime_hf.models.configuration import QUANTILE_LEVELS
from symtime_hf.models.features.covariates.arguments import MAX_COLUMNS
from symtime_hf.models.features.scaling import flatten_channels
from symtime_hf.models.tasks.base import SymTimeTaskModel
from symtime_hf.storage import atomic

MAX_LENGTH, MAX_CHANNELS = 32_768, 1_024
TOLERANCE = 1e-2  # of an output's spread; rounding gives far less, and a mistranslated operation far more

Outputs = Callable[..., tuple[Tensor, ...]]


class _Graph(nn.Module):
    """`function` of (batch, time, channels). If `flat`, the graph has one channel a row, and no axis for it."""

    def __init__(self, model: nn.Module, function: Outputs, flat: bool, channel_axis: bool) -> None:
        super().__init__()
        self.model, self.function, self.flat, self.channel_axis = model, function, flat, channel_axis

    def forward(
        self, past_values: Tensor, future_covariates: Tensor | None = None, past_covariates: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        covariates = {"future_covariates": future_covariates, "past_covariates": past_covariates}
        given = {name: tensor for name, tensor in covariates.items() if tensor is not None}
        outputs = self.function(past_values[..., None] if self.flat else past_values, **given)
        return tuple(x[:, :, 0] if self.flat and self.channel_axis else x for x in outputs)


def export_onnx(
    model: Any,
    path: str | os.PathLike[str],
    task: str = "forecast",
    horizon: int | None = None,
    length: int | None = None,
    channels: int | None = None,
    *,
    covariates: int = 0,
    past_covariates: int = 0,
    periods: Sequence[float] = (),
) -> float:
    """Write a graph from `past_values`, (batch, length) float64 with NaN where missing, for any batch size.

    The file appears only if onnxruntime agrees with torch on test series. Returns their largest difference, as a
    share of the output's spread.

    Args:
        task: "forecast" gives `quantile_outputs` (batch, horizon, levels) and `mean_outputs`; "impute",
            `imputed_values` and `quantile_outputs`; "detect", `anomaly_scores`;
            "classify", `logits`; "embed", `features`.
        horizon: steps to forecast; a fine-tuned model's own if left out.
        length: steps in each input; the model's history if left out.
        channels: gives the input and the outputs an axis of that many. A model that reads its channels together,
            as a classifier does, has it unasked.
        covariates: columns of a further input, `future_covariates` (batch, length + horizon, columns).
        past_covariates: columns of a further input, `past_covariates` (batch, length, columns).
        periods: the calendar's seasons in steps, such as 7 and 365.25 for days.
    """
    if not all(map(find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise OSError("exporting needs more packages; run: pip install onnx onnxscript onnxruntime")
    import onnxruntime
    from onnxscript import optimizer

    from symtime_hf.inference.onnx_operators import TRANSLATIONS

    length = model.config.reach if length is None else length
    whole_number("length", length, high=MAX_LENGTH)
    periods = tuple(periods)
    given = {"horizon": horizon, "covariates": covariates, "past_covariates": past_covariates, "periods": periods}
    for name, value in given.items():
        if value and choice("task", task, TASKS) != "forecast":
            raise ValueError(f"`{name}` is for forecasting; leave it out")
    model = convert(model).cpu().requires_grad_(False)
    if channels is None and _reads_channels_together(model, task):
        channels = model.config.num_input_channels
    if choice("task", task, TASKS) == "forecast":
        horizon = Request.checked(
            model.config.prediction_length if horizon is None else horizon, QUANTILE_LEVELS
        ).horizon
        names, function = _forecast(model, horizon, periods, bool(covariates or past_covariates))
    else:
        names, function = _OTHER_TASKS[task](model)
    graph = _Graph(model, function, flat=channels is None, channel_axis=task in ("forecast", "impute")).eval()
    series = _test_series(length, None if channels is None else whole_number("channels", channels, high=MAX_CHANNELS))
    inputs = _with_covariates(series, horizon or 0, covariates, past_covariates)
    expected = graph(**inputs)

    with _quick_and_quiet():
        batch = torch.export.Dim("batch")
        program = torch.onnx.export(
            graph,
            kwargs={name: tensor[:3] for name, tensor in inputs.items()},
            output_names=names,
            dynamic_shapes={name: {0: batch} for name in inputs},
            custom_translation_table=TRANSLATIONS,
            optimize=False,  # its time grows with the square of the graph's size
            verbose=False,
        )
    assert program is not None
    optimizer.inline(program.model)
    optimizer.fold_constants(program.model)
    optimizer.remove_unused_nodes(program.model)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # each node's origin in torch, which only takes room
    if "quantile_outputs" in names:
        program.model.metadata_props["quantile_levels"] = " ".join(map(str, QUANTILE_LEVELS))

    with atomic(Path(path)) as scratch:
        program.save(scratch, external_data=False)
        session = onnxruntime.InferenceSession(scratch, providers=["CPUExecutionProvider"])
        found = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
        gap = np.max([np.abs(a - b.numpy()).max() / b.std().item() for a, b in zip(found, expected, strict=True)])
        if not gap <= TOLERANCE:
            raise ValueError(f"onnxruntime differs from torch by {gap:.2g} of the spread, so nothing was written")
    return float(gap)


@contextmanager
def _quick_and_quiet() -> Iterator[None]:
    """Tracing makes millions of objects that stay in use, and a stack trace for each node that nothing reads."""
    logging.getLogger("torch.onnx._internal.exporter._registration").setLevel(logging.ERROR)  # it misses torchvision
    collecting, untraced = gc.isenabled(), getattr(torch.fx.config, "do_not_emit_stack_traces", False)
    gc.disable()
    torch.fx.config.do_not_emit_stack_traces = True
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning), np.errstate(over="ignore"):
            warnings.filterwarnings("ignore", "# The axis name")  # of a batch axis that several inputs share
            yield
    finally:
        torch.fx.config.do_not_emit_stack_traces = untraced
        if collecting:
            gc.enable()


def _reads_channels_together(model: Any, task: str) -> bool:
    config = model.config
    return task == "classify" or bool({"forecast": config.cycle_length, "impute": config.mix_channels}.get(task))


def _through(model: SymTimeTaskModel, names: list[str], **options: Any) -> tuple[list[str], Outputs]:
    model.require_trained()
    return names, lambda past_values, **more: tuple(map(model(past_values, **options, **more).__getitem__, names))


def _forecast(model: Any, horizon: int, periods: Sequence[float], effects: bool) -> tuple[list[str], Outputs]:
    if not all(isinstance(period, Real) and 1 <= period < math.inf for period in periods):
        raise ValueError(f"`periods` must be numbers of steps from 1 up, not {periods!r}")
    names = ["quantile_outputs", "mean_outputs", *["covariate_effects"] * effects]
    _, outputs = _through(SymTimeForForecasting.from_model(model), names, prediction_length=horizon)

    def dated(past_values: Tensor, **covariates: Tensor) -> tuple[Tensor, ...]:
        return outputs(
            past_values, periods=past_values.new_tensor(periods).expand(past_values.shape[0], -1), **covariates
        )

    return names, dated if periods else outputs


def _impute(model: Any) -> tuple[list[str], Outputs]:
    return _through(SymTimeForImputation.from_model(model), ["imputed_values", "quantile_outputs"])


def _detect(model: Any) -> tuple[list[str], Outputs]:
    detector = SymTimeForAnomalyDetection.from_model(model)
    detector.config.refine = True
    return _through(detector, ["anomaly_scores"], return_loss=False)


def _classify(model: Any) -> tuple[list[str], Outputs]:
    if not isinstance(model, SymTimeForClassification):
        raise ValueError("this model has no classes; export one that was fitted or fine-tuned to classify")
    return _through(model, ["logits"])


def _embed(model: Any) -> tuple[list[str], Outputs]:
    def embed(past_values: Tensor) -> tuple[Tensor, ...]:
        return (embed_rows(model, flatten_channels(past_values)).unflatten(0, (-1, past_values.shape[2])).flatten(1),)

    return ["features"], embed


_OTHER_TASKS = {"impute": _impute, "detect": _detect, "classify": _classify, "embed": _embed}
TASKS = ("forecast", *_OTHER_TASKS)


def _with_covariates(series: Tensor, horizon: int, known: int, past_only: int) -> dict[str, Tensor]:
    """The graph's inputs. The first covariate of each kind moves the test series, and has gaps."""
    rng, length, inputs = np.random.default_rng(1), series.shape[1], {}
    for name, option, columns, ahead, lag in (
        ("future_covariates", "covariates", known, horizon, 0),
        ("past_covariates", "past_covariates", past_only, 0, 3),
    ):
        if whole_number(option, columns, low=0, high=MAX_COLUMNS):
            x = inputs[name] = torch.from_numpy(rng.normal(size=(len(series), length + ahead, columns)))
            series = (series.movedim((0, 1), (-2, -1)) + x[:, :length, 0].roll(lag, 1)).movedim((-2, -1), (0, 1))
            x[1, 2::7, 0] = torch.nan
    return {"past_values": series.contiguous(), **inputs}


def _test_series(length: int, channels: int | None) -> Tensor:
    """Noisy seasons on a trend: whole, with gaps, padded, constant, and with a long period."""
    rng, time = np.random.default_rng(0), np.arange(length)
    series = np.sin(2 * np.pi * time / np.c_[[7, 12, 24, 5, 4]]) + time / length + rng.normal(0, 0.2, (5, length))
    series[4] += 3 * np.sin(2 * np.pi * time / 900)
    series = series[..., None] + rng.normal(0, 0.1, (5, length, channels or 1))
    series[1, 1::5, 0], series[2, : length // 2], series[3] = np.nan, np.nan, 3.0
    return torch.from_numpy(series if channels else series[..., 0])
