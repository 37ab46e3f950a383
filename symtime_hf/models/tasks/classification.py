"""SymTime for classification."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.utils import ModelOutput

from symtime_hf.models.backbone import SymTimeModelOutput
from symtime_hf.models.configuration import SymTimeConfig
from symtime_hf.models.features.outline import OUTLINE_DEPTH, OUTLINE_PARTS, outline
from symtime_hf.models.features.scaling import check_channels, flatten_channels, squash
from symtime_hf.models.layers.class_fitting import Examples, Fitting, time_scales
from symtime_hf.models.layers.classes import MOST_ENCODED, FittedHead
from symtime_hf.models.layers.encoder import Encoded
from symtime_hf.models.pretraining.losses import IGNORED, Total
from symtime_hf.models.tasks.base import SymTimeTaskModel, by_channel, check_labels, task_forward

MAX_STEPS = 16_384  # for the paper's head the whole series is one window, and attention grows with its square
NUM_COSINES = 5
SIZE_GAIN = 16  # two numbers must be heard among a channel's thousands


@dataclass
class SymTimeForClassificationOutput(ModelOutput):
    """
    Args:
        logits: (batch, num_labels).
        hidden_states: The embeddings and each layer's output, (batch, channels, patches, hidden).
        attentions: For each layer, (batch * channels, heads, tokens, tokens).

    With a fitted head, the last two are of the layers, windows and channels that it has the encoder read.
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


class SymTimeForClassification(SymTimeTaskModel):
    """Classes of series, which may differ in length. `fit` gives it a head in closed form, ready to use or to tune.

    That head reads random convolutions, shapelets and the encoder's outline of the series. Until `fit` is called the
    head is the paper's: a linear layer on the encoder alone, which starts untrained.

    Example:
        >>> model = SymTimeForClassification.from_pretrained("symtime-base").fit(LabelledSeries(series, labels))
    """

    task = "classification"
    new_head = "classification"

    def __init__(self, config: SymTimeConfig) -> None:
        super().__init__(config)
        if (classes := config.num_labels or 0) < 2:
            raise ValueError(f"num_labels must be at least 2, not {classes}.")
        self.classifier = _head(config)
        self.post_init()

    def finish_loading(self, report: dict[str, Any]) -> None:
        fresh = {*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}
        if self.config.classifier_config and any(key.startswith("classifier.") for key in fresh):
            self.config.classifier_config = None  # it was fitted to other classes or channels
            self.classifier = _head(self.config).to(self.device).apply(self._init_weights)
        super().finish_loading(report)

    def freeze_unused(self) -> None:
        super().freeze_unused()
        if self.config.classifier_config:
            self.model.requires_grad_(False)
            for module in (self.model.history_embedding, self.model.encoder.layers[:OUTLINE_DEPTH]):
                module.requires_grad_(not self.config.freeze_encoder)

    @torch.no_grad()
    def fit(self, dataset: Any, stretch: bool | None = None) -> Self:
        """Replace the head with one fitted to `dataset` by ridge regression. The encoder stays as it is.

        Call it before making an optimizer or adding LoRA, as the head's weights are new ones.

        Args:
            dataset: a `LabelledSeries`, whose classes and channels the model takes, or any sequence of examples
                with `past_values`, `labels` and perhaps `past_observed_mask`.
            stretch: whether a series of another length is the same course at another speed. By default not, unless
                the training series differ in length and leave-one-out clearly favours it.
        """
        if not isinstance(self.classifier, nn.Linear | FittedHead):
            raise ValueError("An adapter holds this model's head; call fit before adding LoRA.")
        examples = Examples(dataset)
        settings: dict[str, Any] = getattr(dataset, "settings", {}) | {"num_input_channels": examples.channels}
        classes = len(settings.get("id2label") or self.config.id2label or ())
        _check_classes(torch.from_numpy(examples.labels), classes)
        encode, fittings = partial(self._outline, examples.channels), []
        for scale in time_scales(examples, stretch):
            with torch.random.fork_rng([]):  # the linear layer draws weights that the fit replaces
                head = FittedHead(examples.channels, self.config.hidden_size, classes, **scale)
            fittings.append((Fitting(head.to(self.device), examples, lambda rows: encode(rows)[0]), scale))
        best, scale = fittings[-1] if fittings[-1][0].beats(fittings[0][0]) else fittings[0]
        self.classifier = best.finish().train(self.training)
        heads = sorted({*(self.config.trained_heads or ()), self.head_name})
        self.config.update(settings | {"classifier_config": scale, "trained_heads": heads})
        self.record_training()
        self.freeze_unused()
        return self

    @task_forward
    def forward(
        self,
        past_values: Tensor,
        past_observed_mask: Tensor | None = None,
        labels: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
    ) -> SymTimeForClassificationOutput:
        """
        Args:
            past_values: (batch, time, channels), padded on the left. NaN is a missing value.
            past_observed_mask: Like `past_values`; false also marks a missing value.
            labels: (batch,) class numbers. -100 counts in no loss.
        """
        series = flatten_channels(past_values, past_observed_mask)
        check_channels(past_values.shape[2], self.config.num_input_channels)
        if self.config.classifier_config:
            logits, states, attentions = self._fitted_logits(series, output_hidden_states, output_attentions)
        else:
            features, encoded = self.features(past_values, past_observed_mask, output_hidden_states, output_attentions)
            logits = self.classifier(features.to(self.classifier.weight.dtype)).float()
            states, attentions = encoded.hidden_states, encoded.attentions
        self.account_for(logits, labels)
        loss = None
        if labels is not None:
            check_labels(labels, (len(logits),))
            _check_classes(labels[labels != IGNORED], logits.shape[1])
            loss = Total(F.cross_entropy(logits, labels.long(), reduction="sum"), (labels != IGNORED).sum()).mean()
        return SymTimeForClassificationOutput(loss, logits, states, attentions)

    def _fitted_logits(self, series: Tensor, states: bool | None, attentions: bool | None) -> tuple[Tensor, Any, Any]:
        channels, passes = self.config.num_input_channels, []
        outputs = {
            "output_hidden_states": self.config.output_hidden_states if states is None else states,
            "output_attentions": self.config.output_attentions if attentions is None else attentions,
        }

        def encode(rows: Tensor) -> Tensor:
            features, encoded = self._outline(channels, rows, **outputs)
            passes.append(encoded)
            return features

        logits = self.classifier(series.unflatten(0, (-1, channels)), encode)
        return logits, by_channel(passes[0].hidden_states, min(channels, MOST_ENCODED)), passes[0].attentions

    def _outline(self, channels: int, rows: Tensor, **outputs: Any) -> tuple[Tensor, Encoded]:
        """Several channels get coarser outlines, so that the encoder's work stays about the same."""
        patches = OUTLINE_PARTS * (2 if channels == 1 else 1)
        return outline(self.model, rows, patches * self.config.patch_length, **outputs)

    def features(
        self, past_values: Tensor, past_observed_mask: Tensor | None = None, *outputs: bool | None
    ) -> tuple[Tensor, SymTimeModelOutput]:
        """What the paper's head reads, (batch, features), and the backbone's output."""
        if past_values.shape[1] > MAX_STEPS:
            raise ValueError(f"The paper's head reads {MAX_STEPS:,} steps at most; call fit, or cut the series.")
        encoded = self.model(past_values, past_observed_mask, *outputs, patch_stride=self.config.patch_stride)
        states, present = encoded.last_hidden_state, encoded.patch_mask.float()
        share = present / present.sum(-1, keepdim=True).clamp_min(1)
        # A cosine transform along the patches keeps what came when, at one size for any length.
        turns = torch.pi * torch.arange(NUM_COSINES, device=states.device)[:, None]
        pooled = ((turns * (share.cumsum(-1) - share / 2)[:, :, None]).cos() * share[:, :, None]) @ states.float()
        # Instance normalisation hides level and spread from the encoder, and classes often differ in just those.
        size = SIZE_GAIN * squash(torch.cat([encoded.loc, (encoded.scale + 1e-6).log()], 1).nan_to_num())
        features = [part.flatten(1).to(states.dtype) for part in (encoded.pooler_output, pooled, size)]
        return torch.cat(features, 1), encoded


def _head(config: SymTimeConfig) -> Any:
    channels, classes = config.num_input_channels, config.num_labels or 0
    if config.classifier_config:
        return FittedHead(channels, config.hidden_size, classes, **config.classifier_config)
    linear = nn.Linear(channels * ((1 + NUM_COSINES) * config.hidden_size + 2), classes)
    linear.initial_gain = 0.05  # type: ignore[assignment]
    return linear


def _check_classes(labels: Tensor, classes: int) -> None:
    if ((labels < 0) | (labels >= classes)).any():
        raise ValueError(f"labels must be class numbers from 0 to {classes - 1}; check num_labels.")
