"""Checkpoints that earlier releases wrote, with the predictions that those releases recorded."""

import json
from pathlib import Path

import numpy as np
import torch
from torch.testing import assert_close

import symtime_hf as st
from symtime_hf.hub.conversion import fingerprint

FORMAT_1 = Path(__file__).with_name("format-1")
FORMAT_2 = Path(__file__).with_name("format-2")


def test_a_checkpoint_of_format_1_predicts_what_it_did():
    recorded = json.loads((FORMAT_1 / "expected.json").read_text())
    past = torch.tensor(recorded.pop("past_values"), dtype=torch.float64)
    model = st.SymTimeForClassification.from_pretrained(FORMAT_1)
    found = {
        "logits": model(past).logits,
        "prediction_outputs": st.SymTimeForForecasting.from_pretrained(FORMAT_1)(past).prediction_outputs,
        "imputed_values": st.SymTimeForImputation.from_pretrained(FORMAT_1)(past).imputed_values,
    }
    assert model.config.format_version == 3
    for name, values in recorded.items():
        assert_close(found[name].float(), torch.tensor(values), atol=1e-3, rtol=1e-3)


def test_format_1_keeps_what_the_classes_and_the_pipeline_each_gave_also_once_saved_again(tmp_path):
    """Counts with a wild value, a twin and gaps: all that later models treat differently."""
    recorded = json.loads((FORMAT_1 / "expected-counts.json").read_text())
    past = np.array(recorded["past_values"], float)
    st.SymTimeForForecasting.from_pretrained(FORMAT_1).save_pretrained(tmp_path / "class")
    st.SymTimePipeline.from_pretrained(FORMAT_1, dtype="float32").save_pretrained(tmp_path / "pipeline")
    for of_class, of_pipeline in ((FORMAT_1, FORMAT_1), (tmp_path / "class", tmp_path / "pipeline")):
        forecaster = st.SymTimeForForecasting.from_pretrained(of_class, prediction_length=2)
        found = {
            "quantile_outputs": forecaster(torch.tensor(past[None])).quantile_outputs,
            "imputed_values": st.SymTimeForImputation.from_pretrained(of_class)(
                torch.tensor(past[None])
            ).imputed_values,
            "pipeline": st.SymTimePipeline.from_pretrained(of_pipeline, dtype="float32").forecast(past, 2).quantiles,
        }
        for name, values in found.items():
            assert_close(torch.as_tensor(values).float(), torch.tensor(recorded[name]), atol=2e-3, rtol=2e-3)


def test_format_1_gains_a_trained_detection_head(rng):
    x = rng.normal(size=200)
    x[120] = 15
    for pipe in (
        st.SymTimePipeline.from_pretrained(FORMAT_1),
        st.SymTimePipeline(st.SymTimeForForecasting.from_pretrained(FORMAT_1)),
    ):
        assert pipe.incidents(x)[["peak", "kind"]].to_numpy().tolist() == [[120, "spike"]]


def test_a_checkpoint_of_format_2_predicts_what_it_did_also_once_saved_again(tmp_path):
    recorded = {name: torch.tensor(x) for name, x in json.loads((FORMAT_2 / "expected.json").read_text()).items()}
    past, known = (recorded[name][None, :, None] for name in ("past_values", "future_covariates"))
    st.SymTimeForForecasting.from_pretrained(FORMAT_2).save_pretrained(tmp_path)
    for folder in (FORMAT_2, tmp_path):
        model = st.SymTimeForForecasting.from_pretrained(folder, prediction_length=3)
        for name, given in {"plain": {}, "with_covariates": {"future_covariates": known}}.items():
            assert_close(model(past, **given).quantile_outputs.flatten(), recorded[name], atol=1e-3, rtol=1e-3)


def test_a_checkpoint_with_no_gate_is_the_same_in_every_load():
    assert len({fingerprint(st.SymTimeModel.from_pretrained(FORMAT_2)) for _ in range(2)}) == 1
