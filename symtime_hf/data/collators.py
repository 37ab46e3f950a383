"""From examples of any lengths to a batch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from symtime_hf.data.precision import for_trainer
from symtime_hf.data.windows import pad_left


class WindowCollator:
    """Pads `past_values` on the left to the longest in the batch, and drops padding that all of them share.

    Examples are from the window datasets or your own: `past_values` is `(time,)` or `(time, channels)`, and
    `past_observed_mask`, `future_covariates`, `past_covariates`, `periods` and `labels` are optional.

    Args:
        aligned: the labels belong to the steps of `past_values`, as for imputation and anomalies, and not to a
            horizon or a class. They are then padded alike and nothing is dropped, as `Trainer` joins them across
            batches. Examples without labels get unknown ones, without which `Trainer` would report no loss.
    """

    def __init__(self, aligned: bool = False) -> None:
        self.aligned = aligned

    def __call__(self, examples: Sequence[Mapping[str, Any]]) -> dict[str, torch.Tensor]:
        length = max(len(example["past_values"]) for example in examples)

        def stack(name: str, pad: bool = True) -> np.ndarray:
            arrays = [np.asarray(example[name], dtype=np.float64) for example in examples]
            lacking = [(length - len(example["past_values"])) * pad for example in examples]
            return np.stack([pad_left(array, len(array) + more) for array, more in zip(arrays, lacking, strict=True)])

        past = np.atleast_3d(stack("past_values"))
        if "past_observed_mask" in examples[0]:
            past[np.atleast_3d(stack("past_observed_mask")) == 0] = np.nan
        start = 0 if self.aligned else (~np.isnan(past)).any(axis=(0, 2)).argmax()
        batch = {"past_values": past[:, start:]}
        for name in examples[0].keys() & {"future_covariates", "past_covariates"}:
            batch[name] = np.atleast_3d(stack(name))[:, start:]
        if "periods" in examples[0]:
            batch["periods"] = stack("periods", pad=False).reshape(len(examples), -1)
        if "labels" not in examples[0]:
            batch |= {"labels": np.full(past.shape[:2], np.nan)} if self.aligned else {}
        elif np.ndim(examples[0]["labels"]) == 0:
            batch["labels"] = np.array([int(example["labels"]) for example in examples])
        else:
            batch["labels"] = stack("labels") if self.aligned else np.atleast_3d(stack("labels", pad=False))
        return {name: torch.from_numpy(np.ascontiguousarray(values)) for name, values in for_trainer(batch).items()}
