"""Opening a peft adapter as a whole model."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transformers.utils import CONFIG_NAME, cached_file, find_adapter_config_file

from symtime_hf.models.configuration import SymTimeConfig

_OF_REPOSITORY = ("revision", "subfolder")
_OF_DOWNLOAD = ("cache_dir", "force_download", "local_files_only", "token", *_OF_REPOSITORY)


@dataclass
class Adapter:
    path: str
    settings: dict[str, Any]  # peft's
    download: dict[str, Any]

    @property
    def base(self) -> str:
        if not self.settings.get("base_model_name_or_path"):
            raise ValueError(f"The adapter {self.path} names no base model; load it with PeftModel.from_pretrained.")
        return self.settings["base_model_name_or_path"]

    def for_base(self, kwargs: dict[str, Any]) -> dict[str, Any]:
        """The keywords that load the base model with the horizon, labels and head that the adapter was trained for."""
        config = cached_file(self.path, CONFIG_NAME, _raise_exceptions_for_missing_entries=False, **self.download)
        shared = {k: v for k, v in kwargs.items() if k not in (*_OF_REPOSITORY, "adapter_kwargs")}
        if config is not None:
            base, _ = SymTimeConfig.get_config_dict(self.base, **{k: shared[k] for k in self.download if k in shared})
            if base and base.get("pretraining_id") != json.loads(Path(config).read_text()).get("pretraining_id"):
                raise ValueError(
                    f"The adapter {self.path} was trained on other weights than {self.base} now has; put their folder "
                    "in base_model_name_or_path in its adapter_config.json, or train it again."
                )
        return {"config": config} | shared

    def merge(self, model: Any, report: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """The model with the adapter in its weights, and what of `report` the adapter leaves unsettled."""
        try:
            from peft import PeftModel
        except ImportError:
            raise OSError(f"{self.path} is a peft adapter; run `pip install peft` to open it.") from None
        merged = PeftModel.from_pretrained(model, self.path, **self.download).merge_and_unload().requires_grad_()
        saved = tuple(self.settings.get("modules_to_save") or ())
        return merged, report | {
            "missing_keys": {key for key in report["missing_keys"] if not key.startswith(saved)},
            "mismatched_keys": {entry for entry in report["mismatched_keys"] if not entry[0].startswith(saved)},
            "unexpected_keys": set(),
        }


def find_adapter(path: str, kwargs: dict[str, Any]) -> Adapter | None:
    """The adapter in a folder or Hub repository, if that is what it holds. `kwargs` are `from_pretrained`'s."""
    download = {name: kwargs[name] for name in _OF_DOWNLOAD if kwargs.get(name)}
    file = find_adapter_config_file(path, **download)
    return Adapter(path, json.loads(Path(file).read_text()), download) if file else None
