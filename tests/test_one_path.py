"""For each job, the task class and the pipeline give one result, fresh and tuned."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose

import symtime_hf as st
from tests.heads import HEADS, LENGTH, build, series
from tests.problems import wave


def from_class(model, values):
    with torch.no_grad():
        out = model(torch.tensor(values))
    if "anomaly_scores" in out:
        return out.anomaly_scores.numpy()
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
    elif task == "detect":
        served = [found.scores for found in pipe.detect(list(values))]
    else:
        served = getattr(pipe, task)(values, quantiles=st.QUANTILE_LEVELS).quantiles
    assert_allclose(served, from_class(model, values), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("task", ["forecast", "impute"])
def test_a_pre_trained_checkpoint_is_served_through_its_task_classes(tiny, task):
    pipe, values = st.SymTimePipeline.from_pretrained(tiny, dtype="float32"), series(3)
    served = getattr(pipe, task)(values, *[5] * (task == "forecast"), quantiles=st.QUANTILE_LEVELS).quantiles
    assert_allclose(served, from_class(build(task, tiny), values), atol=1e-4, rtol=1e-4)
    assert served[:, :, 0].min() == 0


def test_a_record_of_training_changes_no_forecast(pipe, rng):
    x = wave(12_240, 1440) + 0.05 * rng.normal(size=12_240)
    model = st.SymTimeForForecasting.from_pretrained("symtime-small", prediction_length=240)
    before = from_class(model, x[None, :12_000, None])
    model.config.finetuning = {"base_model": "symtime-small", "settings": {"steps": 0}}
    served = st.SymTimePipeline(model).forecast(x[:12_000], quantiles=st.QUANTILE_LEVELS)
    assert_allclose(served.quantiles, before[0, :, 0], atol=1e-5)
    assert np.abs(served.median - x[12_000:]).mean() < 0.15


def test_a_short_context_bounds_the_encoder_but_not_the_seasons_that_a_forecast_knows(rng):
    x = np.tile(rng.normal(size=336), 6)
    model = st.SymTimeForForecasting.from_pretrained("symtime-small", context_length=256, prediction_length=48)
    out = model(torch.tensor(x[None, :-48, None]), output_hidden_states=True)
    assert out.hidden_states[0].shape[2] == 16
    assert np.abs(out.prediction_outputs.detach().flatten().numpy() - x[-48:]).mean() < 0.3
