"""SymTime for forecasting."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from transformers.utils import ModelOutput, can_return_tuple

from symtime_hf.models.configuration import SymTimeConfig
from symtime_hf.models.features.history import History
from symtime_hf.models.features.scaling import check_channels, flatten_channels
from symtime_hf.models.layers.encoder import Encoded
from symtime_hf.models.layers.heads import MEDIAN
from symtime_hf.models.tasks.base import SymTimeReconstructionModel, by_channel, check_labels, like_input


@dataclass
class SymTimeForForecastingOutput(ModelOutput):
    """
    Args:
        prediction_outputs: (batch, horizon, channels), the median, in the input's units.
        quantile_outputs: (batch, horizon, channels, levels), at `QUANTILE_LEVELS`.
        hidden_states: The embeddings and each layer's output, (batch, channels, patches, hidden).
        attentions: For each layer, (batch * channels, heads, tokens, tokens).
    """

    loss: Tensor | None = None
    prediction_outputs: Tensor | None = None
    quantile_outputs: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


class SymTimeForForecasting(SymTimeReconstructionModel):
    """Forecasts each channel from its latest `config.context_length` steps.

    Example:
        >>> model = SymTimeForForecasting.from_pretrained("symtime-base", prediction_length=24)
        >>> model(past_values=torch.randn(8, 200, 3)).prediction_outputs.shape
        torch.Size([8, 24, 3])
    """

    task = "forecasting"
    pretrained_head = "forecast"

    def __init__(self, config: SymTimeConfig) -> None:
        if config.head == "decomposition" and config.prediction_length is None:
            raise ValueError('head="decomposition" has weights for each step ahead; set prediction_length.')
        if config.cycle_length and config.head != "decomposition":
            raise ValueError(
                'The pre-trained head finds cycles in its context; cycle_length needs head="decomposition".'
            )
        super().__init__(config, config.prediction_length)

    def fit_cycle(self, values: Any) -> None:
        """Before training, learn the cycle from the training part: `values` (time, channels), NaN where missing."""
        if self.decomposition is None or self.decomposition.cycle is None:
            raise ValueError("Set cycle_length and num_input_channels when loading the model.")
        self.decomposition.cycle.fit(torch.tensor(np.asarray(values, dtype=float)))

    def predictor(self, head: str) -> Any:
        if self.config.cycle_length:
            raise ValueError("A model with a cycle_length reads its channels together; call it with past_values.")
        return super().predictor(head)

    @can_return_tuple
    def forward(
        self,
        past_values: Tensor,
        past_observed_mask: Tensor | None = None,
        labels: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
    ) -> SymTimeForForecastingOutput:
        """
        Args:
            past_values: (batch, time, channels), padded on the left. NaN is a missing value.
            past_observed_mask: Like `past_values`; false also marks a missing value.
            labels: (batch, horizon, channels), what followed. NaN counts in no loss.
        """
        series = flatten_channels(past_values, past_observed_mask)[:, -self.config.context_length :]
        batch, _, channels = past_values.shape
        if self.config.cycle_length:
            check_channels(channels, self.config.num_input_channels)
        horizon = self.config.prediction_length
        if labels is not None:
            horizon = horizon or labels.shape[min(1, labels.ndim - 1)]
            check_labels(labels, (batch, horizon, channels))
        if horizon is None:
            raise ValueError("Set prediction_length when loading the model, or pass labels.")

        outputs = {"output_hidden_states": output_hidden_states, "output_attentions": output_attentions}
        targets = None if labels is None else flatten_channels(labels)
        if self.training and targets is not None and self.config.training_origins > 1 and not self.new_head:
            quantiles, targets, encoded = self._forecast_from_many_origins(series, targets, outputs)
        else:
            quantiles, encoded = self.forecast(series, horizon, **outputs)
        self.account_for(quantiles, labels)
        latest = like_input(quantiles[:, -horizon:], past_values)
        return SymTimeForForecastingOutput(
            loss=None if targets is None else self.series_loss(quantiles, targets, series, channels),
            prediction_outputs=latest[..., MEDIAN],
            quantile_outputs=latest,
            hidden_states=by_channel(encoded.hidden_states, channels),
            attentions=encoded.attentions,
        )

    def forecast(self, series: Tensor, horizon: int, **outputs: bool | None) -> tuple[Tensor, Encoded]:
        """`SymTimeModel.forecast`, with this model's head."""
        if self.decomposition is None:
            return self.model.forecast(series, horizon, **outputs)
        quantiles, encoded = self.decomposition(series, self.model, **outputs)
        if horizon > quantiles.shape[1]:
            raise ValueError(
                f"This model's head predicts {quantiles.shape[1]} steps; lower `horizon`, or fine-tune again."
            )
        return quantiles[:, :horizon], encoded

    def _forecast_from_many_origins(
        self, series: Tensor, future: Tensor, outputs: dict[str, bool | None]
    ) -> tuple[Tensor, Tensor, Encoded]:
        """The forecasts of the latest patches and their targets, end to end. Causal attention gives all in one pass."""
        size, horizon = self.config.patch_length, future.shape[1]
        history = History(series, size)
        origins = min(self.config.training_origins, history.started.shape[1])
        wanted = {name: getattr(self.config, name) if value is None else value for name, value in outputs.items()}
        quantiles, encoded = self.model.forecast_from_patches(history, origins, horizon, **wanted)
        whole = F.pad(torch.cat([series, future], 1), (size, 0), value=torch.nan)
        targets = whole[:, -horizon - (origins - 1) * size :].unfold(1, horizon, size)
        targets = targets.masked_fill(~history.varied[:, -origins:, None], torch.nan)
        return quantiles.flatten(1, 2), targets.flatten(1), encoded
