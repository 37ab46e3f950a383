"""ONNX graphs under onnxruntime, against the pipeline and the task classes."""

import numpy as np
import onnxruntime
import pytest
import torch
from numpy.testing import assert_allclose

from symtime_hf import QUANTILE_LEVELS, SymTimePipeline
from symtime_hf.cli import main
from symtime_hf.inference.export import export_onnx
from symtime_hf.models.features.strides import SHORTEST_HISTORY
from tests.heads import HEADS, LENGTH, build, series


@pytest.mark.parametrize(("task", "length"), [("forecast", SHORTEST_HISTORY + 52), ("embed", 60)])
def test_a_graph_gives_the_pipelines_result_at_any_batch_size(tiny, waves, rng, tmp_path, task, length):
    """The forecast's length is one that is searched for long periods, and all but two of its rows are padded."""
    path, horizon = tmp_path / "model.onnx", ["--horizon", "20"] * (task == "forecast")
    assert main(["export", task, "--model", tiny, "--length", str(length), "--output", str(path), *horizon]) == 0
    assert b"symtime_hf/models" not in path.read_bytes()
    session, pipe = onnxruntime.InferenceSession(path), SymTimePipeline.from_pretrained(tiny, dtype="float32")
    rows = waves[:240].T.reshape(8, 60).clip(0)
    rows[1, 30:35] = np.nan
    rows = np.pad(rows, [(0, 0), (length - 60, 0)], constant_values=np.nan)
    rows[2:4] = np.sin(2 * np.pi * np.arange(length) / [[9], [700]]) + rng.normal(0, 0.1, (2, length))
    for size in (1, 8):
        found = session.run(None, {"past_values": rows[:size]})
        if task == "forecast":
            out = pipe.forecast(list(rows[:size]), 20, quantiles=QUANTILE_LEVELS)
        expected = [out.quantiles, out.mean] if task == "forecast" else [pipe.embed(list(rows[:size]))]
        for ours, theirs in zip(found, expected, strict=True):
            assert_allclose(ours, theirs, atol=2e-3, rtol=1e-4)


@pytest.mark.parametrize("head", ["forecast, the paper's head", "impute, mixing channels", "detect", "classify"])
def test_onnx_computes_what_the_class_does(tiny, tmp_path, head):
    model, values = build(head, tiny, tmp_path / "model"), series(3)
    export_onnx(model, tmp_path / "model.onnx", HEADS[head][0], length=LENGTH, channels=2)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    names, own = [output.name for output in session.get_outputs()], model(torch.tensor(values))
    for name, found in zip(names, session.run(names, {"past_values": values}), strict=True):
        assert_allclose(found, own[name].detach(), atol=2e-3, rtol=2e-3)
