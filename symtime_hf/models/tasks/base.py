"""What the four task models share: the backbone, freezing, the record of training, and the loss."""

import copy
from collections.abc import Callable
from itertools import compress
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn
from transformers import initialization
from transformers.utils import can_return_tuple

from symtime_hf.hub.cards import TAGS
from symtime_hf.models.backbone import SymTimeModel
from symtime_hf.models.base import SymTimePreTrainedModel
from symtime_hf.models.chunks import in_pieces
from symtime_hf.models.configuration import MEDIAN, SymTimeConfig, public_name
from symtime_hf.models.devices import accepts_mps
from symtime_hf.models.features.scaling import masked_mean, moments, unflatten_channels
from symtime_hf.models.pretraining.losses import pinball
from symtime_hf.models.tasks.changes import Snapshot
from symtime_hf.models.tasks.decomposition import DecompositionHead

WORST_MISS = 100  # in standard deviations of the past; a jump after a flat stretch must not decide the loss
BAND_WEIGHT = 0.1

# The backbone's modules under and in each pre-trained head.
_PARTS = {
    "forecast": (["history_embedding"], ["horizon_mixer", "forecast_head"]),
    "reconstruction": (["window_embedding.patches", "window_embedding.summary"], ["reconstruction_head"]),
}
# What a model's configuration loses when its backbone goes to another job.
HEAD_SETTINGS: dict[str, Any] = {
    "head": "quantile",
    "loss": None,
    "patch_stride": None,
    "mix_channels": False,
    "cycle_length": None,
}


def task_forward[Forward: Callable[..., Any]](forward: Forward) -> Forward:
    """What every task's `forward` does besides its job."""
    return can_return_tuple(accepts_mps(in_pieces(forward)))


class SymTimeTaskModel(SymTimePreTrainedModel):
    """The backbone, as `model`, under one head."""

    task: ClassVar[str]
    pretrained_head: ClassVar[str]

    def __init__(self, config: SymTimeConfig) -> None:
        super().__init__(config)
        config.architectures = [type(self).__name__]
        self.model = SymTimeModel(config)
        self.add_model_tags(TAGS)

    @classmethod
    def from_model(cls, model: SymTimePreTrainedModel) -> Self:
        """`model` if it does this job, or else the job's pre-trained head on its backbone, whose weights are shared."""
        model = model.get_base_model() if hasattr(model, "get_base_model") else model  # type: ignore[operator]
        model.record_training()
        if isinstance(model, cls):
            return model
        config = copy.copy(model.config)
        config.update(HEAD_SETTINGS)
        with torch.device("meta"), initialization.no_init_weights():
            task = cls(config).eval()
        task.model = model.base_model  # type: ignore[assignment]
        task.name_or_path = model.name_or_path
        task._take_snapshots()
        return task

    @property
    def head_name(self) -> str:
        return self.new_head or self.pretrained_head

    @property
    def further_heads(self) -> dict[str, nn.Module]:
        """The backbone's heads that this task runs besides `head_name`, by their names in `config.trained_heads`."""
        return {}

    @property
    def base_name(self) -> str:
        """What this model was loaded from, for a public card."""
        return public_name(self.name_or_path or "")

    def wants_states(self, arguments: dict[str, Any]) -> bool:
        """Whether a call with these `arguments`, or else the configuration, asks for hidden states or attentions."""
        asked = {name: arguments.get(name) for name in ("output_hidden_states", "output_attentions")}
        return any(getattr(self.config, name) if value is None else value for name, value in asked.items())

    def post_init(self) -> None:
        super().post_init()
        self.freeze_unused()
        self._take_snapshots()

    def finish_loading(self, report: dict[str, Any]) -> None:
        super().finish_loading(report)
        self.freeze_unused()
        self._take_snapshots()

    def freeze_unused(self) -> None:
        """Only what this task runs needs gradients; distributed training waits for every weight that asks for one."""
        inputs, head = (_PARTS["reconstruction"][0], []) if self.new_head else _PARTS[self.pretrained_head]
        self.model.requires_grad_(False)
        for name in head if self.config.freeze_encoder else [*inputs, "encoder", *head]:
            self.model.get_submodule(name).requires_grad_(True)
        for module in self.further_heads.values():
            module.requires_grad_(True)

    def account_for(self, outputs: Tensor, labels: Tensor | None) -> None:
        """An untrained head may be trained and scored, but may not predict."""
        learning = self.training and outputs.requires_grad
        if not learning and labels is None:
            self.require_trained()

    def require_trained(self) -> None:
        for name in (self.head_name, *self.further_heads):
            if name not in (self.model.config.trained_heads or ()):
                self.record_training()
                self.model.require_head(name)

    def record_training(self) -> None:
        """Bring the configuration's records up to date with the weights. `eval` and `save_pretrained` call this."""
        head_moved, encoder_moved, *further_moved = map(Snapshot.differs_from, self._snapshots, self._watched())
        if not (head_moved or encoder_moved or any(further_moved)):
            return
        trained = {*(self.config.trained_heads or ()), *compress(self.further_heads, further_moved)}
        if self.new_head and encoder_moved:
            trained -= set(_PARTS)  # the encoder no longer serves them
        if head_moved or (encoder_moved and not self.new_head):
            trained.add(self.head_name)
        self.config.trained_heads = sorted(trained)
        self.config.finetuning = {"base_model": self.base_name}  # earlier results no longer hold
        self._take_snapshots()

    def train(self, mode: bool = True) -> Self:
        if not mode:
            self.record_training()
        return super().train(mode)

    def save_pretrained(self, *args: Any, **kwargs: Any) -> Any:
        self.record_training()
        return super().save_pretrained(*args, **kwargs)

    def _watched(self) -> list[list[nn.Module]]:
        """The head, the encoder under it, and each further head."""
        head = [module for module in self.children() if module is not self.model]
        if not self.new_head:
            head += map(self.model.get_submodule, _PARTS[self.pretrained_head][1])
        return [head, [self.model.encoder], *([module] for module in self.further_heads.values())]

    def _take_snapshots(self) -> None:
        self._snapshots = list(map(Snapshot, self._watched()))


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
