"""SymTime for classification."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.utils import ModelOutput, can_return_tuple

from symtime_hf.models.backbone import SymTimeModelOutput
from symtime_hf.models.configuration import SymTimeConfig
from symtime_hf.models.features.scaling import check_channels, squash
from symtime_hf.models.pretraining.losses import IGNORED, Total
from symtime_hf.models.tasks.base import SymTimeTaskModel, check_labels

MAX_STEPS = 16_384  # the whole series is one window, and attention grows with its square
NUM_COSINES = 5
SIZE_GAIN = 16  # two numbers must be heard among a channel's thousands


@dataclass
class SymTimeForClassificationOutput(ModelOutput):
    """
    Args:
        logits: (batch, num_labels).
        hidden_states: The embeddings and each layer's output, (batch, channels, patches, hidden).
        attentions: For each layer, (batch * channels, heads, patches + 1, patches + 1).
    """

    loss: Tensor | None = None
    logits: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


class SymTimeForClassification(SymTimeTaskModel):
    """A linear head on each channel's [CLS] state, pooled patch states, level and spread. Series may differ in length.

    Example:
        >>> model = SymTimeForClassification.from_pretrained("symtime-base", num_labels=4, num_input_channels=3)
    """

    task = "classification"
    new_head = "classification"

    def __init__(self, config: SymTimeConfig) -> None:
        super().__init__(config)
        if (classes := config.num_labels or 0) < 2:
            raise ValueError(f"num_labels must be at least 2, not {classes}.")
        self.classifier = nn.Linear(config.num_input_channels * ((1 + NUM_COSINES) * config.hidden_size + 2), classes)
        self.classifier.initial_gain = 0.05  # type: ignore[assignment]
        self.post_init()

    @can_return_tuple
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
        features, encoded = self.features(past_values, past_observed_mask, output_hidden_states, output_attentions)
        logits, loss = self.classifier(features).float(), None
        self.account_for(logits, labels)
        if labels is not None:
            check_labels(labels, (len(logits),))
            known = labels != IGNORED
            if (known & ((labels < 0) | (labels >= logits.shape[1]))).any():
                raise ValueError(f"labels must be class numbers from 0 to {logits.shape[1] - 1}; check num_labels.")
            loss = Total(F.cross_entropy(logits, labels.long(), reduction="sum"), known.sum()).mean()
        return SymTimeForClassificationOutput(loss, logits, encoded.hidden_states, encoded.attentions)

    def features(
        self, past_values: Tensor, past_observed_mask: Tensor | None = None, *outputs: bool | None
    ) -> tuple[Tensor, SymTimeModelOutput]:
        """What the head reads, (batch, features), with the levels and spreads last; and the backbone's output."""
        if past_values.ndim == 3:
            check_channels(past_values.shape[2], self.config.num_input_channels)
        if past_values.ndim == 3 and past_values.shape[1] > MAX_STEPS:
            raise ValueError(f"A series to classify has {MAX_STEPS:,} steps at most; cut or resample it.")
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
