"""An ONNX graph with covariates and a calendar, against the pipeline. Tracing it takes some minutes."""

import numpy as np
import onnxruntime
import pandas as pd
from numpy.testing import assert_allclose

from symtime_hf import QUANTILE_LEVELS, SymTimePipeline
from symtime_hf.inference.export import export_onnx


def test_a_graph_with_covariates_gives_the_pipelines_result(tiny, rng, tmp_path):
    settings = {"trained_heads": ["covariates", "detection", "forecast"], "num_kv_shared_layers": 1}
    pipe, path = SymTimePipeline.from_pretrained(tiny, dtype="float32", **settings), tmp_path / "model.onnx"
    export_onnx(pipe.model, path, horizon=6, length=64, covariates=2, past_covariates=1, periods=[365.2425 / 7])
    x = rng.normal(size=(2, 66, 3))
    y = 100 + 5 * x[..., 0] + 5 * np.roll(x[..., 2], 4, 1) + 80 * np.isin(np.arange(66), [9, 10]) + rng.normal(size=66)
    x[0, [20, 63], 0] = np.nan
    weeks = pd.date_range("2023-01-06", periods=66, freq="W-FRI")
    table = pd.concat(pd.DataFrame(x[k], columns=[*"abc"]).assign(id=f"s{k}", week=weeks, y=y[k]) for k in range(2))
    history, future = table[table.index < 60], table[table.index >= 60].drop(columns=["c", "y"])
    out = pipe.forecast(history, 6, future=future, past_covariates="c", quantiles=QUANTILE_LEVELS, cross_learning=False)

    y, x = (np.pad(values, [(0, 0), (4, 0), (0, 0)][: values.ndim], constant_values=np.nan) for values in (y, x))
    inputs = {"past_values": y[:, :64], "future_covariates": x[..., :2], "past_covariates": x[:, :64, 2:]}
    quantiles, mean, effects = onnxruntime.InferenceSession(path).run(None, inputs)
    assert_allclose(quantiles.reshape(12, -1), out[list(map(str, QUANTILE_LEVELS))], atol=0.05, rtol=1e-3)
    assert_allclose(mean.ravel(), out["mean"], atol=0.05, rtol=1e-3)
    assert np.corrcoef(effects[1, :, 0], x[1, 64:, 0])[0, 1] > 0.95
