"""SymTime for filling gaps."""

from dataclasses import dataclass

import torch
from torch import Tensor
from transformers.utils import ModelOutput, can_return_tuple

from symtime_hf.models.configuration import SymTimeConfig
from symtime_hf.models.features.scaling import flatten_channels
from symtime_hf.models.layers.encoder import Encoded
from symtime_hf.models.layers.heads import MEDIAN
from symtime_hf.models.layers.mixing import ChannelMixer
from symtime_hf.models.tasks.base import SymTimeReconstructionModel, by_channel, check_labels, like_input


@dataclass
class SymTimeForImputationOutput(ModelOutput):
    """
    Args:
        imputed_values: (batch, time, channels), the input with the median in its gaps.
        quantile_outputs: (batch, time, channels, levels), at `QUANTILE_LEVELS`; an observed value is its own.
        hidden_states: The embeddings and each layer's output, (batch, channels, tokens, hidden).
        attentions: For each layer, (batch * channels, heads, tokens, tokens).
    """

    loss: Tensor | None = None
    imputed_values: Tensor | None = None
    quantile_outputs: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


class SymTimeForImputation(SymTimeReconstructionModel):
    """Fills each channel's gaps from both sides, and with `config.mix_channels` from the other channels too."""

    task = "imputation"
    pretrained_head = "reconstruction"

    def __init__(self, config: SymTimeConfig) -> None:
        super().__init__(config)
        self.mixer = ChannelMixer(config.num_input_channels) if config.mix_channels else None
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        past_values: Tensor,
        past_observed_mask: Tensor | None = None,
        labels: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
    ) -> SymTimeForImputationOutput:
        """
        Args:
            past_values: (batch, time, channels), with NaN in the gaps.
            past_observed_mask: Like `past_values`; false also marks a gap.
            labels: The full window. The loss covers the steps that it has and the input lacks.
        """
        series, channels = flatten_channels(past_values, past_observed_mask), past_values.shape[2]
        quantiles, encoded = self.reconstruct(
            series, output_hidden_states=output_hidden_states, output_attentions=output_attentions
        )
        if self.mixer is not None:
            quantiles = quantiles + self.mixer(series, quantiles[..., MEDIAN], channels)[..., None]
        self.account_for(quantiles, labels)
        missing, loss = series.isnan(), None
        if labels is not None:
            check_labels(labels, tuple(past_values.shape))
            if not missing.any():
                raise ValueError("past_values has no gaps to learn from; hide some values, as ImputationWindows does.")
            targets = flatten_channels(labels).masked_fill(~missing, torch.nan)
            loss = self.series_loss(quantiles, targets, series, channels)
        filled = like_input(torch.where(missing[..., None], quantiles, series[..., None]), past_values)
        states = by_channel(encoded.hidden_states, channels)
        return SymTimeForImputationOutput(loss, filled[..., MEDIAN], filled, states, encoded.attentions)

    def reconstruct(self, series: Tensor, **outputs: bool | None) -> tuple[Tensor, Encoded]:
        """`SymTimeModel.reconstruct`, with this model's head."""
        if self.decomposition is None:
            return self.model.reconstruct(series, **outputs)
        return self.decomposition(series, self.model, **outputs)
