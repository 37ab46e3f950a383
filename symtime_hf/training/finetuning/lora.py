"""LoRA adapters that remember their task."""

from pathlib import Path
from typing import Any


def add_lora(model: Any, rank: int = 8, **options: Any) -> Any:
    """A task model as a `PeftModel` that trains LoRA on the encoder, and any new head in full.

    Saving it writes the model's configuration beside the adapter, so the folder alone gives back the horizon, the
    labels and the head. `options` go to `LoraConfig`.
    """
    from peft import LoraConfig, PeftModel

    class SymTimeAdapter(PeftModel):
        def save_pretrained(self, save_directory: str, *args: Any, **kwargs: Any) -> None:  # type: ignore[override]
            super().save_pretrained(save_directory, *args, **{"save_embedding_layers": False, **kwargs})
            if kwargs.get("is_main_process", True):
                model.config.save_pretrained(Path(save_directory))

    defaults: dict[str, Any] = {
        "lora_alpha": 2 * rank,
        "target_modules": r"model\.encoder\.layers\.\d+\.(qkv|out|up|down)",
        "modules_to_save": [name for name, _ in model.named_children() if name != "model"],
    }
    return SymTimeAdapter(model, LoraConfig(r=rank, **defaults | options))
