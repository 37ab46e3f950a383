"""Saving a model over whatever a folder holds: the earlier model goes whole, and other files stay."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from transformers.utils import SAFE_WEIGHTS_INDEX_NAME, SAFE_WEIGHTS_NAME

from symtime_hf.hub.cards import write_card
from symtime_hf.inference.distributed import is_main_process
from symtime_hf.storage import atomic_files

RECORD = "pretraining.json"
FROZEN = "frozen-{}.safetensors"  # the weights under an adapter, named by their digest
MODEL_FILES = [SAFE_WEIGHTS_NAME, SAFE_WEIGHTS_INDEX_NAME, "model-?????-of-?????.safetensors", FROZEN.format("?" * 16)]
# Left in a folder or a repository, the files of an earlier model could be loaded in place of the new ones.
WEIGHT_FILES = [*MODEL_FILES, "adapter_config.json", "adapter_model.safetensors", "adapter_model.bin"]
_OF_PUSH = ("private", "token", "commit_message", "create_pr")


def save_model(model: Any, write: Callable[..., object], folder: str | os.PathLike[str], **options: Any) -> None:
    """`write`, which is the `save_pretrained` of transformers, as one step that leaves no earlier weights behind."""
    folder, pushing = Path(folder), options.pop("push_to_hub", False)
    repo_id, of_push = options.pop("repo_id", None), {name: options.pop(name) for name in _OF_PUSH if name in options}
    if not (is_main_process() and options.get("is_main_process", True)):
        write(folder, **options)  # writes nothing, but the first process may wait for its share of the weights
        return
    # A variant, and an adapter from transformers' own `add_adapter`, belong beside the weights that are there.
    beside = options.get("variant") or hasattr(model, "peft_config")
    with atomic_files(folder, () if beside else WEIGHT_FILES) as scratch:
        write(scratch, **options)
    if pushing:
        model.push_to_hub(repo_id or folder.resolve().name, **of_push)


def save_with_card(model: Any, folder: str | os.PathLike[str]) -> None:
    if is_main_process():
        with atomic_files(Path(folder), WEIGHT_FILES) as scratch:
            model.save_pretrained(scratch)
            write_card(model, folder, into=scratch)
