"""What every SymTime model shares: loading by name, initial weights, and the record of trained heads."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from safetensors import safe_open
from torch import Tensor, nn
from transformers import PreTrainedModel, initialization

from symtime_hf.hub.adapters import find_adapter
from symtime_hf.hub.pushing import push
from symtime_hf.hub.saving import save_model
from symtime_hf.models.configuration import CHECKPOINTS, SymTimeConfig, locate
from symtime_hf.models.devices import off_mps
from symtime_hf.models.layers.cycles import SharedCycle
from symtime_hf.models.layers.gate import CovariateGate

PRETRAINED_HEADS = {"forecast", "reconstruction", "detection", "covariates"}


def supply_detection_head(backbone: Any) -> None:
    """Give it that of `symtime-small`. The head reads evidence and not states, so it suits any encoder."""
    with safe_open(CHECKPOINTS / "symtime-small" / "model.safetensors", "pt") as file:
        weights = {
            name: file.get_tensor(f"model.detection_head.{name}") for name in backbone.detection_head.state_dict()
        }
    backbone.detection_head.load_state_dict(weights)
    backbone.config.trained_heads = sorted({*(backbone.config.trained_heads or ()), "detection"})


class SymTimePreTrainedModel(PreTrainedModel):
    config: SymTimeConfig
    base_model_prefix = "model"
    main_input_name = "past_values"
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = False  # losses are means already; Trainer must not scale them again
    _supports_sdpa = True
    _no_split_modules = ["SymTimeLayer"]  # noqa: RUF012
    _keep_in_fp32_modules_strict = ["detection_head", "covariate_gate", "classifier"]  # noqa: RUF012
    _keys_to_ignore_on_load_missing = [r"detection_head\.", r"covariate_gate\.", r"^momentum\."]  # noqa: RUF012
    _keys_to_ignore_on_load_unexpected = [  # noqa: RUF012
        r"^symbols\.",
        r"^contrast\.",
        r"^patch_head\.",
        r"^momentum\.",
    ]

    new_head: str | None = None
    """The name in `config.trained_heads` of a head that lies outside the backbone."""

    def __init__(self, config: SymTimeConfig) -> None:
        config.check()
        super().__init__(config)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        """As in `transformers`, and `"symtime-base"` and `"symtime-small"` name the bundled checkpoints.

        A peft adapter comes back merged into its base model.
        """
        name, with_report = os.fspath(pretrained_model_name_or_path or ""), kwargs.pop("output_loading_info", False)
        adapter = find_adapter(locate(name), kwargs) if name else None
        path, kwargs = adapter.base_arguments(kwargs) if adapter else (locate(name) or None, kwargs)
        loaded: Any = super().from_pretrained(path, *args, output_loading_info=True, **kwargs)
        model, report = adapter.merge(*loaded) if adapter else loaded
        # Cards and adapters record this name, and a bundled checkpoint's folder means nothing on another machine.
        model.name_or_path = model.config.name_or_path = Path(name).name if Path(name).parent == CHECKPOINTS else name
        model.finish_loading(report)
        return (model, report) if with_report else model

    def finish_loading(self, report: dict[str, Any]) -> None:
        """A head counts as trained only if it, and every layer under it, came whole from the checkpoint."""
        backbone, trained = self.base_model, self.config.trained_heads or ()
        if hasattr(backbone, "detection_head") and "detection" not in trained:  # as in format 1
            supply_detection_head(backbone)
        if isinstance(gate := getattr(backbone, "covariate_gate", None), CovariateGate) and "covariates" not in trained:
            gate.reset()
        fresh = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
        fresh_backbone = any(backbone is self or key.startswith("model.") for key in fresh)
        if fresh_backbone or any("encoder.layers." in key for key in report["unexpected_keys"]):
            kept = {"detection"}
        else:
            kept = PRETRAINED_HEADS | ({self.new_head} if self.new_head and not fresh else set())
        if lost := set(self.config.trained_heads or ()) - kept:
            self.config.trained_heads = sorted(set(self.config.trained_heads or ()) - lost)
            self.config.finetuning = None

    def record_training(self) -> None:
        """Bring the configuration's records up to date with the weights. Only the task classes keep any."""

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        return super()._apply(off_mps(fn), recurse)

    def save_pretrained(self, save_directory: str | os.PathLike[str], **options: Any) -> None:  # type: ignore[override]
        """As in `transformers`. An earlier model in the folder is replaced whole, and stays whole if saving fails."""
        save_model(self, super().save_pretrained, save_directory, **options)

    def push_to_hub(self, repo_id: str, *, max_shard_size: int | str = "50GB", **options: Any) -> Any:  # type: ignore[override]
        """Upload the model with a card that describes it, in one commit. See `hub.pushing.push` for the options."""
        return push(
            self, repo_id, lambda folder: self.save_pretrained(folder, max_shard_size=max_shard_size), **options
        )

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Linear):
            initialization.normal_(module.weight, std=getattr(module, "initial_gain", 0.7) * module.in_features**-0.5)
            if module.bias is not None:
                initialization.zeros_(module.bias)
        elif isinstance(module, nn.Embedding):
            initialization.normal_(module.weight, std=0.3)
        elif isinstance(module, SharedCycle):
            for tensor in (*module.buffers(), *module.parameters()):
                initialization.zeros_(tensor)
        else:
            super()._init_weights(module)
