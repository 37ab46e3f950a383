"""A GPU gives the CPU's answers. These tests are skipped where there is none."""

import numpy as np
import pandas as pd
import pytest
import torch
from transformers import Trainer

from symtime_hf import SymTimeClassifier, SymTimePipeline
from symtime_hf.training.pretrain import Budget, pretrain
from symtime_hf.training.recipe import RECIPES
from tests.problems import VARIANTS, arguments, cases, problem, wave

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

NOISE = np.random.default_rng(0).normal(0, 0.1, (4, 900))
SERIES = 3 + wave(900) + NOISE[0]
GAPPY = np.where(NOISE[1] > 0.1, np.nan, SERIES)
FAULTY = SERIES[500:] + 3 * (np.arange(400) == 200)
PAIR = np.stack([SERIES, 2 * SERIES + NOISE[2]], 1)


def shops():
    """Three shops' sales over 200 days, and their plans for 7 more."""
    days = pd.date_range("2024-01-01", periods=207)
    table = pd.DataFrame({"shop": np.repeat(list("abc"), 207), "day": np.tile(days, 3), "offer": NOISE[1, :621] > 0.1})
    table["sales"] = 5 + np.tile(wave(207, 7), 3) + 2 * table.offer + NOISE[0, :621]
    past = table.day < days[200]
    return table[past], table[~past].drop(columns="sales")


def forecast_shops(pipe, **options):
    history, plan = shops()
    return pipe.forecast(history, 7, id_column="shop", target="sales", future=plan, **options).select_dtypes(float)


JOBS = {
    "forecast": lambda pipe: pipe.forecast([SERIES, GAPPY[:100], SERIES[:5]], 24).quantiles,
    "far forecast": lambda pipe: pipe.forecast(SERIES, 1100).median,
    "running total": lambda pipe: pipe.forecast(SERIES, 4, cumulative=True).quantiles,
    "covariates": forecast_shops,
    "components": lambda pipe: forecast_shops(pipe, components=True, holidays="DE"),
    "totals": lambda pipe: forecast_shops(pipe, totals=[]),
    "paths": lambda pipe: pipe.sample(SERIES, 24, paths=400, seed=0).mean(0),
    "impute": lambda pipe: pipe.impute(np.stack([GAPPY, PAIR[:, 1]], 1)),
    "embed": lambda pipe: pipe.embed([SERIES, GAPPY[:100]]),
    "match": lambda pipe: pipe.match(NOISE[0] * 10, np.sin(NOISE[0] * 10), ["sin(x_1)", "x_1 * x_1"]),
}


@pytest.fixture(scope="module")
def cpu():
    return SymTimePipeline.from_pretrained("symtime-small", device="cpu", dtype="float32")


@pytest.fixture(scope="module", params=["float32", "bfloat16"])
def gpu(request):
    return SymTimePipeline.from_pretrained("symtime-small", dtype=request.param)


@pytest.mark.parametrize("job", JOBS)
def test_the_pipeline_answers_as_on_a_cpu(cpu, gpu, job):
    assert gpu.model.device.type == "cuda"
    found, expected = (np.asarray(JOBS[job](pipe)) for pipe in (gpu, cpu))
    assert (
        np.abs(found - expected).mean() < (1e-3 if gpu.model.dtype == torch.float32 else 0.02) * np.abs(expected).mean()
    )


def test_a_fault_is_found_at_once_and_row_by_row(gpu):
    monitor = gpu.monitor(SERIES[:500])
    streamed = np.concatenate([monitor.update(rows).flags for rows in np.split(FAULTY, 4)])
    both = gpu.detect(PAIR[500:] + np.stack([FAULTY - SERIES[500:], np.zeros(400)], 1), PAIR[:500]).flags
    for flags in (gpu.detect(FAULTY, SERIES[:500]).flags, gpu.detect(FAULTY).flags, streamed, both):
        assert flags[200] and flags.mean() < 0.1


def test_the_classifier_learns():
    series, names = cases(40)
    fitted = SymTimeClassifier("symtime-small").fit(series[:24], names[:24])
    assert fitted.model_.device.type == "cuda"
    assert list(fitted.predict(series[24:])) == names[24:]


@pytest.mark.parametrize(("task", "head"), VARIANTS)
def test_trainer_trains_and_evaluates(tiny, tmp_path, task, head):
    model, train, held_out = problem(task, tiny, head)
    trainer = Trainer(model, arguments(tmp_path, use_cpu=False, bf16=True), train_dataset=train, eval_dataset=held_out)
    assert np.isfinite([trainer.train().training_loss, trainer.evaluate()["eval_loss"]]).all()
    assert model.device.type == "cuda"


def test_a_model_that_is_tuned_on_a_gpu_opens_on_a_cpu(gpu, tmp_path):
    tuned = gpu.finetune(SERIES, 12, steps=4)
    tuned.save_pretrained(tmp_path)
    opened = SymTimePipeline.from_pretrained(tmp_path, device="cpu", dtype="float32")
    np.testing.assert_allclose(opened.forecast(SERIES, 12).median, tuned.forecast(SERIES, 12).median, atol=0.05)


def test_pre_training_resumes(tmp_path):
    pretrain(RECIPES["tiny"], tmp_path, Budget(steps=2))
    assert pretrain(RECIPES["tiny"], tmp_path, Budget(steps=4)).steps == 4
    assert np.isfinite(SymTimePipeline.from_pretrained(tmp_path / "model").forecast(SERIES, 12).median).all()
