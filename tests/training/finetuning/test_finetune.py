"""Fine-tuning in one call, from Python and from the command line."""

import io
import time

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch.testing import assert_close

from symtime_hf import SymTimePipeline
from symtime_hf.cli import main
from symtime_hf.evaluation import metrics
from symtime_hf.training.finetuning import finetune as module
from tests.problems import cases

QUICK = {"steps": 6, "batch_size": 8, "learning_rate": 1e-3}


@pytest.fixture(scope="module")
def pipe(tiny):
    return SymTimePipeline.from_pretrained(tiny)


def record(pipe):
    return pipe.model.config.finetuning


def table_of(series, names):
    parts = [
        pd.DataFrame(values, columns=["u", "v"]).assign(id=i, step=range(len(values)))
        for i, values in enumerate(series)
    ]
    return pd.concat(part.assign(label=name) for part, name in zip(parts, names, strict=True))


@pytest.mark.parametrize("head", ["quantile", "decomposition"])
def test_a_tuned_forecaster_is_better_and_loads_with_its_horizon(pipe, waves, tmp_path, capsys, head):
    zero_shot = pipe.forecast(waves, 6).median
    tuned = pipe.finetune(waves, horizon=6, head=head, **QUICK)
    before, after = record(tuned)["before"]["loss"], record(tuned)["results"]["loss"]
    assert after < before
    printed = capsys.readouterr()
    assert f"loss {before:.4g} -> {after:.4g}" in printed.err
    assert not printed.out
    assert_array_equal(pipe.forecast(waves, 6).median, zero_shot)

    tuned.save_pretrained(tmp_path)
    forecast = SymTimePipeline.from_pretrained(tmp_path).forecast(waves, nonnegative=False)
    assert_array_equal(forecast.quantiles, tuned.forecast(waves, 6).quantiles)
    own = tuned.model(torch.tensor(waves[None])).prediction_outputs[0].detach()
    assert_allclose(forecast.median, own, atol=0.05)


def test_the_starting_weights_are_kept_where_tuning_does_harm(pipe, waves, capsys):
    tuned = pipe.finetune(waves, 6, **QUICK | {"learning_rate": 50.0})
    assert "kept the starting weights" in capsys.readouterr().err
    assert record(tuned)["results"] == record(tuned)["before"]
    assert_close(tuned.model.base_model.state_dict(), pipe.model.state_dict(), atol=0, rtol=0)


def test_the_held_out_steps_choose_the_weights_but_train_none(pipe, monkeypatch):
    seen, train = [], module._train
    monkeypatch.setattr(module, "_train", lambda model, *rest: seen.extend(rest[:2]) or train(model, *rest))
    pipe.finetune(np.arange(400.0), 6, validation=0.25, steps=1)
    assert max(example["labels"].max() for example in seen[0]) == 299
    assert min(example["labels"].min() for example in seen[1]) == 300


def test_a_run_ends_on_time(pipe, waves):
    started = time.monotonic()
    pipe.finetune(waves, 6, minutes=0.01, steps=10**6)
    assert time.monotonic() - started < 10


@pytest.mark.parametrize("head", ["quantile", "decomposition"])
def test_tuned_models_fill_gaps_and_find_spikes(pipe, waves, head):
    filler = pipe.finetune(waves, task="impute", head=head, **QUICK | {"steps": 20})
    assert record(filler)["results"]["loss"] < record(filler)["before"]["loss"]
    gappy = np.where(np.arange(400)[:, None] % 9 == 4, np.nan, waves)
    assert np.abs(filler.impute(gappy) - waves).sum() < 0.7 * np.abs(np.nan_to_num(gappy) - waves).sum()

    detector = pipe.finetune(waves, task="detect", head=head, **QUICK)
    waves[250, 0] += 15
    assert abs(detector.detect(waves).scores.argmax() - 250) <= 1


def test_classes_come_back_as_they_were_given(pipe, tmp_path):
    series, names = cases()
    numbers = [7 if name == "slow" else 3 for name in names]
    pipe.finetune(series, labels=numbers, **QUICK).save_pretrained(tmp_path)
    assert np.mean(SymTimePipeline.from_pretrained(tmp_path).classify(series) == numbers) > 0.8
    with pytest.raises(ValueError, match="fine-tune it first"):
        pipe.classify(series)


def test_a_classifier_finds_its_columns_by_name(pipe):
    series, names = cases()
    table = table_of([values * [1, 0] + [0, 5] for values in series], names)
    tuned = pipe.finetune(table, task="classify", **QUICK)
    pd.testing.assert_frame_equal(tuned.classify(table[["v", "id", "step", "u", "label"]]), tuned.classify(table))
    with pytest.raises(ValueError, match="reads the columns 'u', 'v' together, not 'w', 'v'"):
        tuned.classify(table.rename(columns={"u": "w"}))


def test_the_command_writes_models_that_the_others_load(tiny, waves, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame({"day": pd.date_range("2024-01-01", periods=400), "y": waves[:, 0]}).to_csv("y.csv", index=False)
    table_of(*cases()).to_csv("runs.csv", index=False)
    common = ["--model", tiny, "--steps", "2"]
    assert main(["finetune", "forecast", "y.csv", "--horizon", "5", "--output", "ahead", *common]) == 0
    assert main(["finetune", "classification", "runs.csv", "--output", "kinds", *common]) == 0
    assert capsys.readouterr().err.count("validation before -> after") == 2
    assert main(["forecast", "y.csv", "--model", "ahead"]) == 0
    assert len(pd.read_csv(io.StringIO(capsys.readouterr().out))) == 5
    assert main(["classify", "runs.csv", "--model", "kinds"]) == 0
    assert set(pd.read_csv(io.StringIO(capsys.readouterr().out))["predicted"]) == {"slow", "fast"}

    for arguments, message in [
        (["--horizon", "5", "--output", "ahead"], "would be overwritten"),
        (["--output", "new"], "set --horizon"),
        (["--horizon", "300", "--output", "new"], "no window"),
        (["--horizon", "5", "--minutes", "0", "--output", "new"], "--minutes must be"),
    ]:
        assert main(["finetune", "forecast", "y.csv", *arguments, *common]) == 2
        assert message in capsys.readouterr().err
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"task": "cluster"}, ValueError, "no task 'cluster'"),
        ({"horizon": 4, "epochs": 3}, TypeError, "unknown option 'epochs'"),
        ({"horizon": 4, "task": "impute"}, ValueError, "`horizon` is for forecasting"),
        ({"horizon": 0}, ValueError, "`horizon` must be"),
    ],
)
def test_bad_options_are_named(pipe, waves, options, error, message):
    with pytest.raises(error, match=message):
        pipe.finetune(waves, **options)


def test_validation_reads_what_the_pipeline_will(pipe, waves, monkeypatch):
    seen, train = [], module._train
    monkeypatch.setattr(module, "_train", lambda model, *rest: seen.append(rest[:2]) or train(model, *rest))
    pipe.finetune(waves, 6, steps=1)
    pipe.finetune(waves, task="impute", steps=1)
    forecasts, gaps = ([part[0]["past_values"].shape for part in parts] for parts in seen)
    assert forecasts == [(64, 1), (400, 1)]
    assert gaps == [(64, 1), (64, 2)]


def test_covariates_and_holidays_take_part_in_tuning(pipe, rng):
    table = pd.DataFrame({"day": pd.date_range("2023-01-01", periods=300), "price": rng.uniform(8, 12, 300)})
    table["y"] = 200 - 10 * table.price + rng.normal(size=300)
    alone, helped = (
        record(pipe.finetune(table, 7, target="y", steps=1, **inputs))["before"]["mae"]
        for inputs in ({}, {"covariates": "price", "holidays": "DE"})
    )
    assert helped < 0.3 * alone
    with pytest.raises(ValueError, match="`holidays` is for forecasting"):
        pipe.finetune(table, task="impute", holidays="DE")


def test_labels_teach_which_events_are_faults(rng):
    """A hum that comes back so often that it looks normal is the fault here."""
    x, faulty = rng.normal(size=6000), np.arange(6000) % 500 // 50 == 6
    x[100::1000] += 12
    x += 2 * faulty * np.sin(np.arange(6000) / 1.5)
    small = SymTimePipeline.from_pretrained("symtime-small")
    settings = {"steps": 40, "batch_size": 2, "validation_examples": 4, "freeze_encoder": True}
    tuned = small.finetune(x[:4500], task="detect", labels=faulty[:4500], **settings)
    before, after = (each.detect(x[4500:]) for each in (small, tuned))
    assert metrics.f1(faulty[4500:], after.flags) > 0.2 > metrics.f1(faulty[4500:], before.flags)
    assert metrics.average_precision(faulty[4500:], after.scores) > 0.45
