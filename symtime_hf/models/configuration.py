"""The settings of a SymTime model."""

import os
from pathlib import Path
from typing import Any, ClassVar

from huggingface_hub.dataclasses import strict
from transformers import PreTrainedConfig

from symtime_hf.checks import choice, whole_number
from symtime_hf.hub.migrations import FORMAT_VERSION, migrate_config

CHECKPOINTS = Path(__file__).parent.parent / "checkpoints"
BUNDLED = ("symtime-base", "symtime-small")

# Appendix C.8 of the paper, with heads of 64.
SIZES: dict[str, dict[str, int]] = {
    "tiny": {"num_hidden_layers": 2, "hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2},
    "small": {"num_hidden_layers": 3, "hidden_size": 384, "intermediate_size": 1536, "num_attention_heads": 6},
    "base": {"num_hidden_layers": 6, "hidden_size": 512, "intermediate_size": 2048, "num_attention_heads": 8},
    "large": {"num_hidden_layers": 6, "hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12},
}

QUANTILE_LEVELS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
MEDIAN = QUANTILE_LEVELS.index(0.5)
HEADS = ("quantile", "decomposition")
LOSSES = ("quantile", "mse", "mae", "smape")
DECOMPOSITION_CONTEXT = 512  # that head has weights for every step, so it does not inherit a long context


def locate(name: str | os.PathLike[str]) -> str:
    """The folder of a bundled checkpoint. Any other name, and a local folder of the same name, stand as they are."""
    name = os.fspath(name)
    return str(CHECKPOINTS / name) if name in BUNDLED and not Path(name, "config.json").is_file() else name


def public_name(name: str) -> str:
    """A name that may be shared: of a local folder, without the way to it."""
    path = Path(name)
    return path.name if path.exists() or path.is_absolute() else name


@strict
class SymTimeConfig(PreTrainedConfig):
    """The defaults are `symtime-base`; `SymTimeConfig.of_size("small")` gives the others.

    Attributes:
        num_kv_shared_layers: In a forecast, this many top layers attend to the keys and values of the layer below
            them, so that only the latest patch has to pass through. The two-sided mode shares nothing.
        patch_length: Steps in a patch.
        context_length: The most recent steps whose patches the encoder reads for a forecast.
        history_length: The steps that its features reach back over, and the window in which gaps are filled.
            A longer `context_length` counts instead.
        hide_outliers: Read a few wild values as missing.
        max_horizon: The furthest step that pre-training forecasts.
        prediction_length: Steps that `SymTimeForForecasting` predicts when it has no labels.
        pretraining_id: A digest of the weights that pre-training left, by which an adapter knows its base model.
        trained_heads: The heads whose weights were trained. The others refuse to predict.
        head: `"quantile"`, the pre-trained head, or `"decomposition"`, the paper's, which starts untrained.
        loss: `"quantile"`, `"mse"`, `"mae"` or `"smape"`. By default the first, and MSE for the paper's head.
        patch_stride: Steps between patches, for classification and the paper's head. Below `patch_length` they
            overlap.
        pre_interpolation: Whether the paper's head reads straight lines in the gaps, or the window's mean.
        split_trend: Whether the paper's head keeps the trend from the encoder. If not, both its parts read everything.
        symmetric: Whether the paper's head treats a fall as the mirror of a rise, so that it can learn no drift.
        refine: Whether a task class does all of its job: long periods, other channels, the floor at zero, the
            detection head. If not, it gives its network's outputs as they are, as the paper's benchmarks want.
        freeze_encoder: Train the head alone.
        training_origins: In training, `SymTimeForForecasting` learns from the forecasts of this many latest patches.
        mix_channels: Give `SymTimeForImputation` a head that learns how its channels move together.
        cycle_length: Steps in a cycle that all the channels follow, for the paper's forecasting head to learn.
        num_input_channels: Channels that `SymTimeForClassification`, or either of those two, reads.
        channel_names: Their columns in the table that it was trained on.
        label_values: The classes as the user gave them, which `id2label` holds as text.
        classifier_config: The sizes of the fitted classification head.
        finetuning: The base model, settings and results, for the model card.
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
    # Trainer then hands `compute_metrics` one array, shaped like the labels.
    keys_to_ignore_at_inference: ClassVar[list[str]] = [
        *("hidden_states", "attentions", "losses"),
        *("quantile_outputs", "mean_outputs", "covariate_effects", "reconstruction", "loc", "scale"),
        *("channel_scores", "channel_kinds"),
    ]

    format_version: int = FORMAT_VERSION
    num_hidden_layers: int = 6
    hidden_size: int = 512
    intermediate_size: int = 2048
    num_attention_heads: int = 8
    num_kv_shared_layers: int = 0
    patch_length: int = 16
    context_length: int = 2048
    history_length: int = 2048
    hide_outliers: bool = True
    max_horizon: int = 1024
    prediction_length: int | None = None
    pretraining_id: str | None = None
    trained_heads: list[str] | None = None

    head: str = "quantile"
    loss: str | None = None
    patch_stride: int | None = None
    pre_interpolation: bool = True
    split_trend: bool = True
    symmetric: bool = False
    refine: bool = True
    freeze_encoder: bool = False
    training_origins: int = 1
    mix_channels: bool = False
    cycle_length: int | None = None
    num_input_channels: int = 1
    channel_names: list[str] | None = None
    label_values: list[Any] | None = None
    classifier_config: dict[str, Any] | None = None
    finetuning: dict[str, Any] | None = None

    symbol_config: dict[str, Any] | None = None
    projection_dim: int = 128
    queue_size: int = 1024
    momentum: float = 0.99
    temperature_init: float = 0.07
    patch_mask_ratio: float = 0.4
    loss_weights: dict[str, float | int] | None = None

    @classmethod
    def of_size(cls, size: str, **settings: Any) -> "SymTimeConfig":
        return cls(**{**SIZES[choice("size", size, SIZES)], **settings})

    @classmethod
    def get_config_dict(cls, pretrained_model_name_or_path: str | os.PathLike[str], **kwargs: Any) -> Any:
        return super().get_config_dict(locate(pretrained_model_name_or_path), **kwargs)

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        if (kind := config_dict.get("model_type", cls.model_type)) != cls.model_type:
            raise ValueError(f"This checkpoint holds a {kind!r} model, not a SymTime one.")
        config_dict = migrate_config(config_dict)
        if kwargs.get("head") == "decomposition" != config_dict.get("head"):
            context = min(DECOMPOSITION_CONTEXT, config_dict.get("context_length", DECOMPOSITION_CONTEXT))
            kwargs.setdefault("context_length", context)
        return super().from_dict(config_dict, **kwargs)

    def __post_init__(self, **kwargs: Any) -> None:
        self.check()
        super().__post_init__(**kwargs)

    def check(self) -> None:
        """Models call this too, as `from_pretrained` sets its keywords after the configuration is made."""
        if self.format_version > FORMAT_VERSION:
            raise ValueError(f"This checkpoint has format {self.format_version}; upgrade symtime_hf to open it.")
        if self.hidden_size % (2 * self.num_attention_heads):
            raise ValueError("hidden_size must give each attention head an even width.")
        lengths = ("context_length", "history_length", "prediction_length", "cycle_length")
        for name in (*lengths, "num_hidden_layers", "num_input_channels", "training_origins"):
            if (value := getattr(self, name)) is not None:
                whole_number(name, value)
        whole_number("num_kv_shared_layers", self.num_kv_shared_layers, 0, self.num_hidden_layers - 1)
        if self.patch_stride is not None:
            whole_number("patch_stride", self.patch_stride, high=self.patch_length)
        choice("head", self.head, HEADS)
        choice("loss", self.loss or LOSSES[0], LOSSES)

    @property
    def reach(self) -> int:
        """The steps that one pass reads."""
        return self.context_length if self.head == "decomposition" else max(self.context_length, self.history_length)

    @property
    def context_patches(self) -> int:
        return -(-self.context_length // self.patch_length)
