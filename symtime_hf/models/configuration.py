"""The settings of a SymTime model."""

from typing import Any, ClassVar

from huggingface_hub.dataclasses import strict
from transformers import PreTrainedConfig

FORMAT_VERSION = 1

# Appendix C.8 of the paper, with heads of 64.
SIZES: dict[str, dict[str, int]] = {
    "tiny": {"num_hidden_layers": 2, "hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2},
    "small": {"num_hidden_layers": 3, "hidden_size": 384, "intermediate_size": 1536, "num_attention_heads": 6},
    "base": {"num_hidden_layers": 6, "hidden_size": 512, "intermediate_size": 2048, "num_attention_heads": 8},
    "large": {"num_hidden_layers": 6, "hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12},
}

QUANTILE_LEVELS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


@strict
class SymTimeConfig(PreTrainedConfig):
    """The defaults are `symtime-base`; `SymTimeConfig.of_size("small")` gives the others.

    Args:
        patch_length: Steps in a patch.
        context_length: The most recent steps that a forecast reads.
        max_horizon: The furthest step that pre-training forecasts.
        prediction_length: Steps that `SymTimeForForecasting` predicts when it has no labels.
        trained_heads: The heads whose weights were trained. The others refuse to predict.
        symbol_config: The `transformers` configuration of the symbol encoder, as a dictionary. `None` is a
            compact DistilBERT over the vocabulary of `SymTimeTokenizer`.
        projection_dim: Width of the space in which series meet formulas.
        queue_size: Past momentum features kept as negatives.
        momentum: Share of its own weights that a momentum encoder keeps at each step.
        temperature_init: Starting value of the contrast's learned temperature.
        patch_mask_ratio: Share of patches hidden for masked series modelling.
        loss_weights: Weight of each pre-training loss, by name. A loss that is absent or 0 is not computed.
    """

    model_type = "symtime"
    keys_to_ignore_at_inference: ClassVar[list[str]] = ["hidden_states", "attentions", "losses"]

    format_version: int = FORMAT_VERSION
    num_hidden_layers: int = 6
    hidden_size: int = 512
    intermediate_size: int = 2048
    num_attention_heads: int = 8
    patch_length: int = 16
    context_length: int = 2048
    max_horizon: int = 1024
    prediction_length: int | None = None
    trained_heads: list[str] | None = None

    symbol_config: dict[str, Any] | None = None
    projection_dim: int = 128
    queue_size: int = 1024
    momentum: float = 0.99
    temperature_init: float = 0.07
    patch_mask_ratio: float = 0.4
    loss_weights: dict[str, float | int] | None = None

    @classmethod
    def of_size(cls, size: str, **settings: Any) -> "SymTimeConfig":
        if size not in SIZES:
            raise ValueError(f"Unknown size {size!r}; choose from {', '.join(SIZES)}.")
        return cls(**{**SIZES[size], **settings})

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise ValueError(f"This checkpoint has format {self.format_version}; upgrade symtime_hf to open it.")
        if self.hidden_size % (2 * self.num_attention_heads):
            raise ValueError("hidden_size must give each attention head an even width.")
        if self.prediction_length is not None and self.prediction_length < 1:
            raise ValueError(f"prediction_length must be at least 1, not {self.prediction_length}.")
        super().__post_init__(**kwargs)
