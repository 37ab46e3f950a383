"""ONNX graphs under onnxruntime, against the pipeline."""

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose

from symtime_hf import QUANTILE_LEVELS, SymTimePipeline
from symtime_hf.cli import main


@pytest.mark.parametrize("task", ["forecast", "embed"])
def test_a_graph_gives_the_pipelines_result_at_any_batch_size(tiny, waves, tmp_path, task):
    path, horizon = tmp_path / "model.onnx", ["--horizon", "20"] * (task == "forecast")
    assert main(["export", task, "--model", tiny, "--length", "60", "--output", str(path), *horizon]) == 0
    assert b"symtime_hf/models" not in path.read_bytes()
    session, pipe = onnxruntime.InferenceSession(path), SymTimePipeline.from_pretrained(tiny, dtype="float32")
    rows = 100 + waves[:240].T.reshape(8, 60)
    rows[1, 30:35] = np.nan
    for size in (1, 8):
        found = session.run(None, {"past_values": rows[:size]})
        if task == "forecast":
            out = pipe.forecast(list(rows[:size]), 20, quantiles=QUANTILE_LEVELS, nonnegative=False)
        expected = [out.quantiles, out.mean] if task == "forecast" else [pipe.embed(list(rows[:size]))]
        for ours, theirs in zip(found, expected, strict=True):
            assert_allclose(ours, theirs, atol=2e-3, rtol=1e-4)


def test_a_missing_horizon_is_named_and_nothing_is_written(tiny, tmp_path, capsys):
    assert main(["export", "--model", tiny, "--output", str(tmp_path / "model.onnx")]) == 2
    assert "set --horizon" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
