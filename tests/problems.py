"""A small problem for each task model."""

import numpy as np
from transformers import TrainingArguments, default_data_collator

import symtime_hf as st

TASKS = ["forecast", "impute", "detect", "classify"]
VARIANTS = [(task, "quantile") for task in TASKS] + [(task, "decomposition") for task in TASKS[:3]]


def wave(length, period=24):
    return np.sin(2 * np.pi * np.arange(length) / period)


def cases(count=24):
    """Slow and fast waves of two channels and several lengths."""
    rng, names = np.random.default_rng(0), ["slow", "fast"] * (count // 2)
    periods = {"slow": 20, "fast": 5}
    series = [np.sin(np.arange(rng.integers(30, 48))[:, None] * 6.28 / periods[name] + rng.random(2)) for name in names]
    return series, names


def problem(task, checkpoint, head="quantile", **settings):
    """A model, 16 or more training examples and 10 or more held-out ones."""
    values = np.sin(np.arange(400)[:, None] / [2, 3]) + np.random.default_rng(0).normal(0, 0.1, (400, 2))
    values[[50, 333, 334], 0] = np.nan
    if task == "classify":
        data = st.LabelledSeries(*cases(26))
        return st.SymTimeForClassification.from_pretrained(checkpoint, **data.settings, **settings), *data.split(0.4)
    model_class, data = {
        "forecast": (st.SymTimeForForecasting, st.ForecastWindows(values, 40, 8, stride=12)),
        "impute": (st.SymTimeForImputation, st.ImputationWindows(values, 40, stride=12)),
        "detect": (st.SymTimeForAnomalyDetection, st.AnomalyWindows(values, 40, stride=12)),
    }[task]
    settings = {"prediction_length": 8, **settings} if task == "forecast" else settings
    return model_class.from_pretrained(checkpoint, head=head, **settings), *data.split(0.4)


def batch_of(dataset, size=4):
    return default_data_collator([dataset[i] for i in range(size)])


def arguments(folder, **settings):
    defaults = {"max_steps": 2, "per_device_train_batch_size": 4, "learning_rate": 1e-3, "disable_tqdm": True}
    return TrainingArguments(str(folder), **{"use_cpu": True, **defaults, **settings})
