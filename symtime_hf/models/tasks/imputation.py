"""SymTime for filling gaps."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from transformers.utils import ModelOutput

from symtime_hf.models.configuration import QUANTILE_LEVELS, SymTimeConfig
from symtime_hf.models.features.scaling import flatten_channels
from symtime_hf.models.layers.encoder import Encoded
from symtime_hf.models.layers.gaps import ASKED, MIDDLE, GapFiller
from symtime_hf.models.layers.mixing import ChannelMixer
from symtime_hf.models.layers.quantiles import stop_at_zero
from symtime_hf.models.tasks.base import SymTimeReconstructionModel, by_channel, check_labels, like_input, task_forward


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
    """Fills each channel's gaps from both sides, and from the channels that move with it, at any length."""

    task = "imputation"
    pretrained_head = "reconstruction"

    def __init__(self, config: SymTimeConfig) -> None:
        super().__init__(config)
        self.mixer = ChannelMixer(config.num_input_channels) if config.mix_channels else None
        self.post_init()

    @task_forward
    def forward(
        self,
        past_values: Tensor,
        past_observed_mask: Tensor | None = None,
        labels: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        quantile_levels: Sequence[float] | None = None,
    ) -> SymTimeForImputationOutput:
        """
        Args:
            past_values: (batch, time, channels), with NaN in the gaps.
            past_observed_mask: Like `past_values`; false also marks a gap.
            labels: The full window. The loss covers the steps that it has and the input lacks.
            quantile_levels: Those to give in place of `QUANTILE_LEVELS`. Fewer need less memory.
        """
        series, channels = flatten_channels(past_values, past_observed_mask), past_values.shape[2]
        missing, levels = series.isnan(), QUANTILE_LEVELS if quantile_levels is None else quantile_levels
        if labels is not None:
            check_labels(labels, tuple(past_values.shape))
            if not missing.any():
                raise ValueError("past_values has no gaps to learn from; hide some values, as ImputationWindows does.")
            if quantile_levels is not None:
                raise ValueError("The loss needs all the quantiles; leave quantile_levels out.")

        outputs = {"output_hidden_states": output_hidden_states, "output_attentions": output_attentions}
        encoded = Encoded(series)
        if not self.config.refine or self.wants_states(outputs):
            plain, encoded = self._reconstruct(series, **outputs)
        filler = GapFiller(lambda rows: self._reconstruct(rows)[0], self.config.reach, levels)
        fills = filler.fill(self.model.readable(series), channels) if self.config.refine else filler.select(plain)
        if self.mixer is not None:
            fills = fills + self.mixer(series, fills[..., MIDDLE], channels)[..., None]
        self.account_for(fills, labels)
        if self.config.refine:
            fills = stop_at_zero(fills, series)

        loss = None
        if labels is not None:
            targets = flatten_channels(labels).masked_fill(~missing, torch.nan)
            loss = self.series_loss(fills[..., ASKED], targets, series, channels)
        filled = like_input(torch.where(missing[..., None], fills, series[..., None]), past_values)
        states = by_channel(encoded.hidden_states, channels)
        return SymTimeForImputationOutput(loss, filled[..., MIDDLE], filled[..., ASKED], states, encoded.attentions)

    def _reconstruct(self, series: Tensor, **outputs: bool | None) -> tuple[Tensor, Encoded]:
        """One pass through this model's head."""
        if self.decomposition is None:
            return self.model.reconstruct(series, **outputs)
        return self.decomposition(series, self.model, **outputs)
