"""What the four task models share: the backbone, freezing, the record of training, and the loss."""

from typing import Any, ClassVar

import torch
from torch import Tensor

from symtime_hf.hub.cards import TAGS
from symtime_hf.models.backbone import SymTimeModel
from symtime_hf.models.base import PRETRAINED_HEADS, SymTimePreTrainedModel
from symtime_hf.models.configuration import SymTimeConfig, public_name
from symtime_hf.models.features.scaling import masked_mean, unflatten_channels
from symtime_hf.models.layers.heads import MEDIAN
from symtime_hf.models.pretraining.losses import pinball
from symtime_hf.models.tasks.decomposition import DecompositionHead, moments

WORST_MISS = 100  # in standard deviations of the past; a jump after a flat stretch must not decide the loss
BAND_WEIGHT = 0.1

# The backbone's modules under and in each pre-trained head.
_PARTS = {
    "forecast": (["history_embedding"], ["horizon_mixer", "forecast_head"]),
    "reconstruction": (["window_embedding.patches", "window_embedding.summary"], ["reconstruction_head"]),
}


class SymTimeTaskModel(SymTimePreTrainedModel):
    """The backbone, as `model`, under one head. A backward pass through that head marks it as trained."""

    task: ClassVar[str]
    pretrained_head: ClassVar[str]

    def __init__(self, config: SymTimeConfig) -> None:
        super().__init__(config)
        config.architectures = [type(self).__name__]
        self.model = SymTimeModel(config)
        self.add_model_tags(TAGS)

    @property
    def head_name(self) -> str:
        return self.new_head or self.pretrained_head

    @property
    def base_name(self) -> str:
        """What this model was loaded from, for a public card."""
        return public_name(self.name_or_path or "")

    def post_init(self) -> None:
        super().post_init()
        self.freeze_unused()

    def finish_loading(self, report: dict[str, Any]) -> None:
        super().finish_loading(report)
        self.freeze_unused()

    def freeze_unused(self) -> None:
        """Only what this task runs needs gradients; distributed training waits for every weight that asks for one."""
        inputs, head = (_PARTS["reconstruction"][0], []) if self.new_head else _PARTS[self.pretrained_head]
        self.model.requires_grad_(False)
        for name in head if self.config.freeze_encoder else [*inputs, "encoder", *head]:
            self.model.get_submodule(name).requires_grad_(True)

    def require_head(self, head: str) -> None:
        self.model.require_head(head)

    def account_for(self, outputs: Tensor, labels: Tensor | None) -> None:
        """An untrained head may be trained and scored, but may not predict."""
        if self.training and outputs.requires_grad:
            outputs.register_hook(self._record_training)
        elif labels is None:
            self.require_head(self.head_name)

    def _record_training(self, _: Tensor) -> None:
        config, trained = self.config, set(self.config.trained_heads or ())
        if self.new_head and any(weight.requires_grad for weight in self.model.parameters()):
            trained -= PRETRAINED_HEADS  # the encoder no longer serves them
        # peft freezes a new head unless it is among `modules_to_save`.
        heads = (weight for name, weight in self.named_parameters() if not name.startswith("model."))
        if not self.new_head or any(weight.requires_grad for weight in heads):
            trained.add(self.head_name)
        config.trained_heads = sorted(trained)
        config.finetuning = {"base_model": self.base_name}  # earlier results no longer hold


class SymTimeReconstructionModel(SymTimeTaskModel):
    """A task that predicts a series' own values, with a pre-trained quantile head or with the paper's."""

    def __init__(self, config: SymTimeConfig, horizon: int | None = None) -> None:
        super().__init__(config)
        self.decomposition = None
        if config.head == "decomposition":
            self.decomposition, self.new_head = DecompositionHead(config, horizon), f"{self.task} decomposition"
        elif config.patch_stride not in (None, config.patch_length):
            raise ValueError(
                'The pre-trained heads read patches side by side; patch_stride needs head="decomposition".'
            )
        self.post_init()

    def predictor(self, head: str) -> Any:
        if self.new_head and head == self.pretrained_head:
            self.require_head(self.new_head)
            return self
        return super().predictor(head)

    def series_loss(self, quantiles: Tensor, targets: Tensor, past: Tensor, channels: int) -> Tensor:
        """The mean over samples of each one's mean over its known targets, so that batch size changes nothing.

        Args:
            quantiles: (rows, time, levels), in the input's units.
            targets: (rows, time), NaN where they do not count.
            past: (rows, time), whose spread is the unit of the quantile loss.
        """
        scale = moments(past)[1]
        known = targets.isfinite() & past.isfinite().any(1, keepdim=True)
        quantiles, targets = torch.where(known[..., None], quantiles, 0.0), torch.where(known, targets, 0.0)
        weight = known.reshape(-1, channels * known.shape[1]).double()

        def mean(errors: Tensor) -> Tensor:
            return masked_mean(masked_mean(errors.reshape_as(weight), weight), weight.amax(1, keepdim=True), 0).sum()

        def band_loss(band: Tensor) -> Tensor:
            return mean((pinball(band, targets) / torch.where(scale > 0, scale, torch.inf)).clamp_max(WORST_MISS))

        kind = self.config.loss or ("mse" if self.new_head else "quantile")
        if kind == "quantile":
            return band_loss(quantiles).float()
        point = quantiles[..., MEDIAN]
        miss = (point - targets).abs()
        size = (point.abs() + targets.abs()).clamp_min(1e-30)
        loss = mean({"mse": miss.square(), "mae": miss, "smape": 200 * miss / size}[kind])
        # The band around the point is trained too, by a term whose value is zero.
        band = (band_loss(quantiles + (point.detach() - point)[..., None]) + 1e-12).log()
        return (loss + BAND_WEIGHT * loss.detach() * (band - band.detach())).float()


def like_input(rows: Tensor, past_values: Tensor) -> Tensor:
    """(batch * channels, time, ...) as (batch, time, channels, ...), in the input's type but at least float32."""
    return unflatten_channels(rows, past_values.shape[2]).to(torch.promote_types(past_values.dtype, torch.float32))


def by_channel(states: tuple[Tensor, ...] | None, channels: int) -> tuple[Tensor, ...] | None:
    return states and tuple(state.unflatten(0, (-1, channels)) for state in states)


def check_labels(labels: Tensor, *shapes: tuple[int, ...]) -> None:
    if labels.shape not in shapes:
        raise ValueError(f"labels must have shape {' or '.join(map(str, shapes))}, not {tuple(labels.shape)}.")
