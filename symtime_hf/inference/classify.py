"""Classes from a model's fitted or fine-tuned head."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from symtime_hf.data.collators import WindowCollator
from symtime_hf.data.columns import listing
from symtime_hf.data.panel import Panel
from symtime_hf.inference.distributed import Runner
from symtime_hf.models.layers.class_fitting import batches_by_length


@torch.inference_mode()
def class_probabilities(model: Any, series: Sequence[np.ndarray]) -> np.ndarray:
    """(series, classes) for `series` of (time, channels)."""
    result = np.empty((len(series), model.config.num_labels))
    for chosen in batches_by_length(np.array([len(x) for x in series]), series[0].shape[1]):
        past = WindowCollator()([{"past_values": series[i]} for i in chosen])["past_values"]
        result[chosen] = model(past.to(model.device)).logits.cpu().double().softmax(-1).numpy()
    return result


def classify_with_head(model: Any, runner: Runner, panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and each series' probability of each."""
    config = model.config
    if model.new_head != "classification" or model.new_head not in (config.trained_heads or ()):
        raise ValueError("this model has no trained classes; give labelled series as `train`, or fine-tune it first")
    order: Any = slice(None)
    if config.channel_names and panel.rows is not None and len(config.channel_names) + len(panel.channels) > 2:
        names = list(map(str, panel.channels))
        if lacking := [name for name in config.channel_names if name not in names]:
            raise ValueError(f"the model was trained on the column {listing(lacking)}, which the table lacks; add it")
        order = [names.index(name) for name in config.channel_names]

    def probabilities(batch: list[np.ndarray]) -> list[np.ndarray]:
        return list(class_probabilities(model, [values[:, order] for values in batch]))

    texts = [config.id2label[number] for number in range(config.num_labels)]
    classes = config.label_values if list(map(str, config.label_values or ())) == texts else texts
    return np.asarray(classes), np.stack(runner.map(probabilities, panel.series, panel.lengths.tolist()))
