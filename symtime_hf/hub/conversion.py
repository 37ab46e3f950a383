"""A loaded model as another class or in another type, and a name for its weights."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers.utils import logging


def convert(model: Any, model_class: Any = None, dtype: torch.dtype = torch.float32, **settings: Any) -> Any:
    """A copy, exactly as saving the model and loading it with these settings would give it."""
    model.record_training()
    config = type(model.config).from_dict(json.loads(model.config.to_json_string()), **settings)
    exact = model._keep_in_fp32_modules_strict
    weights = {
        name: value.to(dtype=torch.float32 if any(part in name for part in exact) else dtype, copy=True)
        for name, value in model.state_dict().items()
    }
    with quietly():
        copy = (model_class or type(model)).from_pretrained(
            None, config=config, state_dict=weights, dtype=dtype, ignore_mismatched_sizes=True
        )
    copy.name_or_path = copy.config.name_or_path = model.name_or_path
    return copy.to(model.device)


@contextmanager
def quietly() -> Iterator[None]:
    """Without the bars and reports of transformers, which would speak of steps that the user did not ask for."""
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def fingerprint(model: torch.nn.Module) -> str:
    """Tells apart weights that went by one name. The letter keeps a spreadsheet from taking it for a number."""
    digest = hashlib.sha256()
    for weight in model.state_dict().values():
        digest.update(weight.bfloat16().cpu().flatten().view(torch.uint8).numpy().tobytes())
    return f"w{digest.hexdigest()[:8]}"
