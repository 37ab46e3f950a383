"""peft adapters: the frozen weights that one carries, and opening one as a whole model."""

import hashlib
import json
import os
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save
from transformers.utils import CONFIG_NAME, SAFE_WEIGHTS_INDEX_NAME, cached_file, find_adapter_config_file

from symtime_hf.hub.saving import FROZEN
from symtime_hf.models.configuration import BUNDLED, SymTimeConfig, locate

_OF_REPOSITORY = ("revision", "subfolder")
_OF_DOWNLOAD = ("cache_dir", "force_download", "local_files_only", "token", *_OF_REPOSITORY)


class FrozenWeights:
    """A model's weights as they are before an adapter is put over them, to be saved with that adapter.

    They are stored as the only shard of a checkpoint. `Trainer` uploads the shards that an index names when it pushes
    during training, and it would take a `model.safetensors` for the weights to resume from.
    """

    def __init__(self, model: torch.nn.Module, base: str | None) -> None:
        weights = {name: _compact(value.cpu()).contiguous() for name, value in model.state_dict().items()}
        self.data = save(weights, {"format": "pt"})
        self.name = FROZEN.format(hashlib.sha256(self.data).hexdigest()[:16])
        self.index = {"metadata": {"frozen_base": base}, "weight_map": dict.fromkeys(weights, self.name)}

    def save(self, scratch: Path, folder: Path) -> None:
        """Write them in `scratch`, on their way to `folder`. The checkpoints of one run share a file."""
        (scratch / SAFE_WEIGHTS_INDEX_NAME).write_text(json.dumps(self.index, indent=2) + "\n")
        for twin in folder.parent.glob(f"checkpoint-*/{self.name}") if folder.match("checkpoint-*") else ():
            with suppress(OSError):  # not every file system has hard links
                if twin.read_bytes() == self.data:
                    return os.link(twin, scratch / self.name)
            break
        (scratch / self.name).write_bytes(self.data)


def _compact(weight: torch.Tensor) -> torch.Tensor:
    """In half precision if that changes nothing, as with weights from a bundled checkpoint."""
    return weight.half() if weight.dtype == torch.float32 and weight.half().float().equal(weight) else weight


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

    def base_arguments(self, kwargs: dict[str, Any]) -> tuple[str | None, dict[str, Any]]:
        """The path and keywords that load the weights under the adapter, with its horizon, labels and head."""
        shared = {k: v for k, v in kwargs.items() if k not in (*_OF_REPOSITORY, "adapter_kwargs")}
        arguments = {"config": self._file(CONFIG_NAME)} | shared
        if weights := self._frozen_weights():
            return None, arguments | {"state_dict": weights}
        base, _ = SymTimeConfig.get_config_dict(self.base, **{k: shared[k] for k in self.download if k in shared})
        if base:
            self.check_fit(base.get("pretraining_id"), self.base)
        return locate(self.base), arguments

    def check_fit(self, pretraining_id: str | None, name: str) -> None:
        """Refuse the weights `name` if they come from another pre-training than the adapter's did."""
        if (config := self._file(CONFIG_NAME)) is None:
            if name in BUNDLED:
                warnings.warn(
                    f"The adapter {self.path} does not record its base weights, and is right only if this release has "
                    f"the {name} that it was trained on. Save the loaded model to keep it.",
                    stacklevel=2,
                )
        elif json.loads(Path(config).read_text("utf-8")).get("pretraining_id") != pretraining_id:
            raise ValueError(
                f"The adapter {self.path} was trained on other weights than {name} now has. Put their folder (of a "
                "bundled model, symtime_hf/checkpoints/NAME in the release that trained it) in "
                "base_model_name_or_path in its adapter_config.json, or train it again."
            )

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

    def _frozen_weights(self) -> dict[str, torch.Tensor] | None:
        """Those that the adapter carries, unless it names another base model by now."""
        file = self._file(SAFE_WEIGHTS_INDEX_NAME)
        index = json.loads(Path(file).read_text("utf-8")) if file else {}
        if index.get("metadata", {}).get("frozen_base", False) != (
            self.settings.get("base_model_name_or_path") or None
        ):
            return None
        name = Path(min(index["weight_map"].values())).name
        if (file := self._file(name)) is None:
            raise OSError(f"The adapter {self.path} is incomplete: it lacks {name}.")
        return {key: value.float() if value.dtype == torch.half else value for key, value in load_file(file).items()}

    def _file(self, name: str) -> str | None:
        return cached_file(self.path, name, _raise_exceptions_for_missing_entries=False, **self.download)


def find_adapter(path: str, kwargs: dict[str, Any]) -> Adapter | None:
    """The adapter in a folder or Hub repository, if that is what it holds. `kwargs` are `from_pretrained`'s."""
    download = {name: kwargs[name] for name in _OF_DOWNLOAD if kwargs.get(name)}
    file = find_adapter_config_file(path, **download)
    return Adapter(path, json.loads(Path(file).read_text("utf-8")), download) if file else None
