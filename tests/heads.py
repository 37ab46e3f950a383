"""Each head that a checkpoint can have, fresh or tuned, and series that bring out all of its work."""

import numpy as np
import torch
from transformers import Trainer

import symtime_hf as st
from tests.problems import arguments

LENGTH = 48
CLASSES = {
    "forecast": st.SymTimeForForecasting,
    "impute": st.SymTimeForImputation,
    "detect": st.SymTimeForAnomalyDetection,
    "classify": st.SymTimeForClassification,
}
HEADS = {
    "forecast": ("forecast", {"prediction_length": 5}),
    "forecast, the paper's head": ("forecast", {"prediction_length": 5, "head": "decomposition"}),
    "impute": ("impute", {}),
    "impute, mixing channels": ("impute", {"mix_channels": True, "num_input_channels": 2}),
    "impute, the paper's head": ("impute", {"head": "decomposition"}),
    "detect": ("detect", {}),
    "detect, the paper's head": ("detect", {"head": "decomposition"}),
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
    elif task == "detect":
        data = st.AnomalyWindows(values, LENGTH, labels=[np.arange(LENGTH) == 30] * 8)
    else:
        data = st.ForecastWindows(values, 40, 5) if task == "forecast" else st.ImputationWindows(values, LENGTH)
    if folder is None:
        return model
    Trainer(model, arguments(folder, save_strategy="no"), train_dataset=data).train()
    model.save_pretrained(folder)
    return CLASSES[task].from_pretrained(folder)
