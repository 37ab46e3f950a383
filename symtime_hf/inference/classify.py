"""Classes from a model's fitted or fine-tuned head."""

from typing import Any

import numpy as np
from torch import Tensor

from symtime_hf.data.panel import Panel
from symtime_hf.inference.channels import channel_order
from symtime_hf.inference.distributed import Runner
from symtime_hf.models.batching import stack_padded


def class_probabilities(model: Any, past_values: Tensor) -> Tensor:
    return model(past_values).logits.double().softmax(-1).cpu()


def classify_with_head(model: Any, runner: Runner, panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and each series' probability of each."""
    config = model.config
    if model.new_head != "classification" or model.new_head not in (config.trained_heads or ()):
        raise ValueError("this model has no trained classes; give labelled series as `train`, or fine-tune it first")
    order = channel_order(config, panel)

    def probabilities(batch: list[np.ndarray]) -> list[np.ndarray]:
        return list(class_probabilities(model, stack_padded(batch, model.device)[..., order]).numpy())

    texts = [config.id2label[number] for number in range(config.num_labels)]
    classes = config.label_values if list(map(str, config.label_values or ())) == texts else texts
    sizes = [values.size for values in panel.series]
    return np.asarray(classes), np.stack(runner.map(probabilities, panel.series, sizes, model.device))
