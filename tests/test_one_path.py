"""For each job, the task class, the pipeline and ONNX give one result, fresh and tuned."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from transformers import Trainer

import symtime_hf as st
from symtime_hf.inference.export import export_onnx
from tests.problems import arguments, wave

LENGTH = 48
CLASSES = {
    "forecast": st.SymTimeForForecasting,
    "impute": st.SymTimeForImputation,
    "classify": st.SymTimeForClassification,
}
HEADS = {
    "forecast": ("forecast", {"prediction_length": 5}),
    "forecast, the paper's head": ("forecast", {"prediction_length": 5, "head": "decomposition"}),
    "impute": ("impute", {}),
    "impute, mixing channels": ("impute", {"mix_channels": True, "num_input_channels": 2}),
    "impute, the paper's head": ("impute", {"head": "decomposition"}),
    "classify": ("classify", {}),
}


def series(count, seed=0):
    """(count, LENGTH, 2): small counts and a channel that follows them, with gaps. Every other one is busier."""
    rng = np.random.default_rng(seed)
    counts = rng.poisson(np.resize([0.7, 4], count)[:, None, None], (count, LENGTH, 1))
    values = counts * [1, -3] + rng.normal(0, [0, 0.1], (count, LENGTH, 2))
    values[:, 20:24, 0] = values[:, 35, 1] = np.nan
    return values


def build(head, tiny, folder=None):
    """A model with that head; with a `folder`, trained for two steps, saved there and loaded again."""
    task, settings = HEADS[head]
    torch.manual_seed(0)
    model, values = CLASSES[task].from_pretrained(tiny, **settings), list(series(8, seed=1))
    if task == "classify":
        model.fit(data := st.LabelledSeries(values, [0, 1] * 4))
    else:
        data = st.ForecastWindows(values, 40, 5) if task == "forecast" else st.ImputationWindows(values, LENGTH)
    if folder is None:
        return model
    Trainer(model, arguments(folder, save_strategy="no"), train_dataset=data).train()
    model.save_pretrained(folder)
    return CLASSES[task].from_pretrained(folder)


def from_class(model, values):
    with torch.no_grad():
        out = model(torch.tensor(values))
    return (out.logits.softmax(-1).amax(-1) if "logits" in out else out.quantile_outputs).numpy()


@pytest.mark.parametrize(
    ("head", "tuned"), [(head, tuned) for head in HEADS for tuned in (False, True) if tuned or "paper" not in head]
)
def test_the_pipeline_serves_what_the_class_computes(tiny, tmp_path, head, tuned):
    task, model, values = HEADS[head][0], build(head, tiny, tmp_path if tuned else None), series(3)
    pipe = st.SymTimePipeline.from_pretrained(tmp_path, dtype="float32") if tuned else st.SymTimePipeline(model)
    if task == "classify":
        rows = {"id": np.repeat(range(3), LENGTH), "step": np.tile(range(LENGTH), 3)}
        served = pipe.classify(pd.DataFrame(values.reshape(-1, 2), columns=["u", "v"]).assign(**rows)).probability
    else:
        served = getattr(pipe, task)(values, quantiles=st.QUANTILE_LEVELS).quantiles
    assert_allclose(served, from_class(model, values), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("task", ["forecast", "impute"])
def test_a_pre_trained_checkpoint_is_served_through_its_task_classes(tiny, task):
    pipe, values = st.SymTimePipeline.from_pretrained(tiny, dtype="float32"), series(3)
    served = getattr(pipe, task)(values, *[5] * (task == "forecast"), quantiles=st.QUANTILE_LEVELS).quantiles
    assert_allclose(served, from_class(build(task, tiny), values), atol=1e-4, rtol=1e-4)
    assert served[:, :, 0].min() == 0


@pytest.mark.parametrize("head", ["forecast, the paper's head", "impute, mixing channels", "classify"])
def test_onnx_computes_what_the_class_does(tiny, tmp_path, head):
    model, values = build(head, tiny, tmp_path / "model"), series(3)
    export_onnx(model, tmp_path / "model.onnx", HEADS[head][0], length=LENGTH, channels=2)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    names, own = [output.name for output in session.get_outputs()], model(torch.tensor(values))
    for name, found in zip(names, session.run(names, {"past_values": values}), strict=True):
        assert_allclose(found, own[name].detach(), atol=2e-3, rtol=2e-3)


def test_a_record_of_training_changes_no_forecast(pipe, rng):
    x = wave(12_240, 1440) + 0.05 * rng.normal(size=12_240)
    model = st.SymTimeForForecasting.from_pretrained("symtime-small", prediction_length=240)
    before = from_class(model, x[None, :12_000, None])
    model.config.finetuning = {"base_model": "symtime-small", "settings": {"steps": 0}}
    served = st.SymTimePipeline(model).forecast(x[:12_000], quantiles=st.QUANTILE_LEVELS)
    assert_allclose(served.quantiles, before[0, :, 0], atol=1e-5)
    assert np.abs(served.median - x[12_000:]).mean() < 0.1


def test_a_short_context_bounds_the_encoder_but_not_the_seasons_that_a_forecast_knows(rng):
    x = np.tile(rng.normal(size=336), 6)
    model = st.SymTimeForForecasting.from_pretrained("symtime-small", context_length=256, prediction_length=48)
    out = model(torch.tensor(x[None, :-48, None]), output_hidden_states=True)
    assert out.hidden_states[0].shape[2] == 16
    assert np.abs(out.prediction_outputs.detach().flatten().numpy() - x[-48:]).mean() < 0.3
