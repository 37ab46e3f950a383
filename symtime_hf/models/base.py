"""What every SymTime model shares: loading by name, initial weights, and the record of trained heads."""

import os
from pathlib import Path
from typing import Any, ClassVar, Self

from torch import nn
from transformers import PreTrainedModel, initialization

from .configuration import SymTimeConfig

CHECKPOINTS = Path(__file__).parent.parent / "checkpoints"
BUNDLED = ("symtime-base", "symtime-small")


def locate(name: str | os.PathLike[str]) -> str:
    """The folder of a bundled checkpoint. Any other name, and a local folder of the same name, stand as they are."""
    name = os.fspath(name)
    return str(CHECKPOINTS / name) if name in BUNDLED and not Path(name, "config.json").is_file() else name


class SymTimePreTrainedModel(PreTrainedModel):
    config: SymTimeConfig
    base_model_prefix = "model"
    main_input_name = "past_values"
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = False  # losses are means already; Trainer must not scale them again
    _supports_sdpa = True
    _no_split_modules: ClassVar[list[str]] = ["SymTimeLayer"]
    _keys_to_ignore_on_load_unexpected: ClassVar[list[str]] = [
        r"^symbols\.",
        r"^contrast\.",
        r"^patch_head\.",
        r"^momentum\.",
    ]

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Self:
        """As in `transformers`, and `"symtime-base"` and `"symtime-small"` name the bundled checkpoints."""
        return super().from_pretrained(locate(pretrained_model_name_or_path), *args, **kwargs)

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Linear):
            initialization.normal_(module.weight, std=getattr(module, "initial_gain", 0.7) * module.in_features**-0.5)
            if module.bias is not None:
                initialization.zeros_(module.bias)
        elif isinstance(module, nn.Embedding):
            initialization.normal_(module.weight, std=0.3)
        else:
            super()._init_weights(module)
