"""SymTime for forecasting."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from transformers.utils import ModelOutput

from symtime_hf.models.chunks import map_rows, maybe
from symtime_hf.models.configuration import SymTimeConfig
from symtime_hf.models.features.scaling import check_channels, flatten_channels
from symtime_hf.models.features.strides import SHORTEST_HISTORY, StridedViews, find_stride
from symtime_hf.models.layers.encoder import Encoded
from symtime_hf.models.layers.heads import MEDIAN
from symtime_hf.models.layers.quantiles import band_width, mean_of, spread_of_latest, stop_at_zero, trust
from symtime_hf.models.tasks.base import SymTimeReconstructionModel, by_channel, check_labels, like_input, task_forward


@dataclass
class SymTimeForForecastingOutput(ModelOutput):
    """
    Args:
        prediction_outputs: (batch, horizon, channels), the median, in the input's units.
        quantile_outputs: (batch, horizon, channels, levels), at `QUANTILE_LEVELS`.
        hidden_states: The embeddings and each layer's output, (batch, channels, patches, hidden).
        attentions: For each layer, (batch * channels, heads, tokens, tokens).
        mean_outputs: (batch, horizon, channels), the mean.
    """

    loss: Tensor | None = None
    prediction_outputs: Tensor | None = None
    quantile_outputs: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None
    mean_outputs: Tensor | None = None


class SymTimeForForecasting(SymTimeReconstructionModel):
    """Forecasts each channel from its latest `config.history_length` steps, or more where it has a longer period.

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

    @task_forward
    def forward(
        self,
        past_values: Tensor,
        past_observed_mask: Tensor | None = None,
        labels: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        prediction_length: int | None = None,
        nonnegative: bool | None = None,
    ) -> SymTimeForForecastingOutput:
        """
        Args:
            past_values: (batch, time, channels), padded on the left. NaN is a missing value.
            past_observed_mask: Like `past_values`; false also marks a missing value.
            labels: (batch, horizon, channels), what followed. NaN counts in no loss.
            prediction_length: The horizon, in place of the configuration's.
            nonnegative: Whether to stop at zero. By default, the channels that never went below it do.
        """
        series = flatten_channels(past_values, past_observed_mask)
        batch, _, channels = past_values.shape
        if self.config.cycle_length:
            check_channels(channels, self.config.num_input_channels)
        horizon = prediction_length or self.config.prediction_length
        if labels is not None:
            horizon = horizon or labels.shape[min(1, labels.ndim - 1)]
            check_labels(labels, (batch, horizon, channels))
        if horizon is None:
            raise ValueError("Set prediction_length when loading the model, or pass labels.")

        outputs = {"output_hidden_states": output_hidden_states, "output_attentions": output_attentions}
        targets = None if labels is None else flatten_channels(labels)
        recent = series[:, -self.config.reach :]
        if self.training and targets is not None and self.config.training_origins > 1 and not self.new_head:
            quantiles, targets, encoded = self._forecast_from_many_origins(recent, targets, outputs)
        else:
            quantiles, encoded = self._forecast(recent, horizon, outputs)
            if self.config.refine:
                quantiles = self._with_older_steps(series, quantiles)
        self.account_for(quantiles, labels)
        if nonnegative or (nonnegative is None and self.config.refine):
            quantiles = stop_at_zero(quantiles, None if nonnegative else series)
        latest = quantiles[:, -horizon:]
        by_level = like_input(latest, past_values)
        return SymTimeForForecastingOutput(
            loss=None if targets is None else self.series_loss(quantiles, targets, recent, channels),
            prediction_outputs=by_level[..., MEDIAN],
            quantile_outputs=by_level,
            hidden_states=by_channel(encoded.hidden_states, channels),
            attentions=encoded.attentions,
            mean_outputs=like_input(mean_of(latest), past_values),
        )

    def _forecast(self, series: Tensor, horizon: int, outputs: dict[str, bool | None]) -> tuple[Tensor, Encoded]:
        """One pass through this model's head."""
        if self.decomposition is None:
            return self.model.forecast(series, horizon, **outputs)
        quantiles, encoded = self.decomposition(series, self.model, **outputs)
        if horizon > quantiles.shape[1]:
            raise ValueError(
                f"This model's head predicts {quantiles.shape[1]} steps; lower `horizon`, or fine-tune again."
            )
        return quantiles[:, :horizon], encoded

    def _with_older_steps(self, series: Tensor, quantiles: Tensor) -> Tensor:
        """Bring in what one pass does not reach: a long period, or the last values of a series that has gone quiet."""
        reach, horizon = self.config.reach, quantiles.shape[1]
        if series.shape[1] > SHORTEST_HISTORY and not self.new_head and maybe((stride := find_stride(series)) > 1):
            views = StridedViews(series, stride, reach, horizon)
            each = map_rows(lambda rows: self.model.forecast(rows, views.horizon)[0], views.series, views.useful)
            strided = views.interleave(each)
            strided = torch.where((stride > 1)[..., None] & strided.isfinite(), strided, quantiles)
            weight = trust(band_width(strided), band_width(quantiles)).detach()
            quantiles = quantiles + weight[..., None] * (strided - quantiles)
        if series.shape[1] > reach and maybe(quiet := series[:, -reach:].isnan().all(1)):
            quantiles = torch.where(quiet[:, None, None], spread_of_latest(series, reach)[:, None], quantiles)
        return quantiles

    def _forecast_from_many_origins(
        self, series: Tensor, future: Tensor, outputs: dict[str, bool | None]
    ) -> tuple[Tensor, Tensor, Encoded]:
        """The forecasts of the latest patches and their targets, end to end. Causal attention gives all in one pass."""
        size, horizon = self.config.patch_length, future.shape[1]
        history = self.model.history(series)
        origins = min(self.config.training_origins, history.started.shape[1])
        wanted = {name: getattr(self.config, name) if value is None else value for name, value in outputs.items()}
        quantiles, encoded = self.model.forecast_from_patches(history, origins, horizon, **wanted)
        whole = F.pad(torch.cat([series, future], 1), (size, 0), value=torch.nan)
        targets = whole[:, -horizon - (origins - 1) * size :].unfold(1, horizon, size)
        targets = targets.masked_fill(~history.varied[:, -origins:, None], torch.nan)
        return quantiles.flatten(1, 2), targets.flatten(1), encoded
