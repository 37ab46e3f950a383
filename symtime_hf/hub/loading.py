"""Loading a checkpoint for inference."""

import os
from pathlib import Path
from typing import Any

import torch
from transformers import PreTrainedConfig

from symtime_hf import models
from symtime_hf.hub.migrations import pipeline_settings
from symtime_hf.models.base import SymTimePreTrainedModel
from symtime_hf.models.configuration import BUNDLED, locate
from symtime_hf.models.devices import fast_dtype


def load_model(
    name_or_path: str | os.PathLike[str],
    device: str | torch.device | None = None,
    dtype: str | torch.dtype | None = None,
    **hub_kwargs: Any,
) -> SymTimePreTrainedModel:
    """A bundled checkpoint, a folder or a Hub id, as the class that saved it, ready to predict.

    By default the model goes to a GPU if there is one, in bfloat16 if the device has it and else in float32.
    """
    path = locate(name_or_path)
    unknown = f"No model named {os.fspath(name_or_path)!r}: give {' or '.join(BUNDLED)}, a folder, or a Hub id"
    if not os.path.isdir(path) and path.count("/") != 1:  # noqa: PTH112
        raise OSError(f"{unknown} such as user/model.")
    try:
        settings, _ = PreTrainedConfig.get_config_dict(path, **hub_kwargs)
    except (OSError, ValueError) as error:
        raise OSError(f"{unknown} ({str(error).splitlines()[0]})") from error
    if not settings and Path(path, "adapter_config.json").is_file():
        raise OSError(f"{path} holds an adapter without its task; add that with model.config.save_pretrained(folder).")
    if not settings:
        raise OSError(f"{path} is not a checkpoint: it has no config.json.")
    if settings.get("model_type") != "symtime":
        raise ValueError(f"{path} holds a {settings.get('model_type')!r} model, not a SymTime one.")

    saved_as = (settings.get("architectures") or ["SymTimeModel"])[0]
    # Inference needs nothing of pre-training but the series encoder and its heads.
    model_class = models.SymTimeModel if saved_as == "SymTimeForPreTraining" else getattr(models, saved_as, None)
    if model_class is None:
        raise ValueError(f"{path} holds a {saved_as}, which this version of symtime_hf does not have.")
    device = _usable(device)
    model, report = model_class.from_pretrained(
        path, dtype=dtype or fast_dtype(device), output_loading_info=True, **pipeline_settings(settings) | hub_kwargs
    )
    if report["missing_keys"]:
        raise ValueError(f"{path} is incomplete: it lacks {min(report['missing_keys'])}.")
    return model.to(device).eval()


def _usable(device: str | torch.device | None) -> torch.device:
    try:
        device = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, dtype=torch.float64, device=device)
    except (RuntimeError, AssertionError, TypeError) as error:
        raise ValueError(f"Cannot use the device {str(device)!r}: {str(error).splitlines()[0]}") from error
    return device
