"""LoRA adapters that are saved with all that they need."""

import os
from pathlib import Path
from typing import Any

from symtime_hf.hub.adapters import FrozenWeights, find_adapter
from symtime_hf.hub.cards import write_card
from symtime_hf.hub.pushing import push
from symtime_hf.hub.saving import MODEL_FILES
from symtime_hf.inference.distributed import is_main_process
from symtime_hf.models.configuration import public_name
from symtime_hf.storage import atomic_files


def add_lora(model: Any, rank: int = 8, **options: Any) -> Any:
    """A task model as a `PeftModel` that trains LoRA on the encoder, and any new head in full.

    Saving it writes the model's configuration and frozen weights beside the adapter, so the folder alone gives the
    model back, whatever has become of its base. `options` go to `LoraConfig`.
    """
    from peft import LoraConfig, PeftModel

    model.record_training()
    base = public_name(model.name_or_path) if model.name_or_path else None
    frozen = FrozenWeights(model, base)

    class SymTimeAdapter(PeftModel):
        def save_pretrained(self, save_directory: str | os.PathLike[str], *args: Any, **kwargs: Any) -> None:  # type: ignore[override]
            folder, kwargs = Path(save_directory), {"save_embedding_layers": False, **kwargs}
            if not kwargs.setdefault("is_main_process", is_main_process()):
                return super().save_pretrained(str(folder), *args, **kwargs)
            model.record_training()
            with atomic_files(folder, MODEL_FILES) as scratch:
                super().save_pretrained(str(scratch), *args, **kwargs)
                model.config.save_pretrained(scratch)
                frozen.save(scratch, folder)
                write_card(model, folder, into=scratch)

        def create_or_update_model_card(self, output_dir: str) -> None:
            """`Trainer` calls this after writing its own draft."""
            write_card(model, output_dir)

        def push_to_hub(self, repo_id: str, *, max_shard_size: Any = None, **kwargs: Any) -> Any:  # type: ignore[override]
            return push(model, repo_id, self.save_pretrained, **kwargs)

        def load_adapter(self, model_id: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:
            """`Trainer` resumes through this, perhaps under a later release than began the run."""
            if adapter := find_adapter(os.fspath(model_id), kwargs):
                adapter.check_fit(model.config.pretraining_id, base or "this model")
            return super().load_adapter(model_id, *args, **kwargs)

    defaults: dict[str, Any] = {
        "lora_alpha": 2 * rank,
        "target_modules": r"model\.encoder\.layers\.\d+\.(qkv|out|up|down)",
        "modules_to_save": [name for name, _ in model.named_children() if name != "model"],
    }
    return SymTimeAdapter(model, LoraConfig(r=rank, base_model_name_or_path=base, **defaults | options))
