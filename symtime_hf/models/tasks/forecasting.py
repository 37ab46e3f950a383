"""SymTime for forecasting."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from transformers.utils import ModelOutput

from symtime_hf.models.chunks import map_rows, maybe
from symtime_hf.models.configuration import MEDIAN, SymTimeConfig
from symtime_hf.models.features.covariates.arguments import adjust
from symtime_hf.models.features.scaling import check_channels, flatten_channels
from symtime_hf.models.features.strides import SHORTEST_HISTORY, StridedViews, find_stride
from symtime_hf.models.layers.encoder import Encoded
from symtime_hf.models.layers.quantiles import band_width, mean_of, spread_of_latest, stop_at_zero, trust, widen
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
        covariate_effects: (batch, horizon, channels, columns), what each covariate adds to the mean; those known
            ahead come first. A flag is measured from its commoner value, and any other column from its mean.
    """

    loss: Tensor | None = None
    prediction_outputs: Tensor | None = None
    quantile_outputs: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None
    mean_outputs: Tensor | None = None
    covariate_effects: Tensor | None = None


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

    @property
    def uses_calendar(self) -> bool:
        """Whether `periods` count without covariates. The paper's head learns its data's seasons instead."""
        return self.config.refine and not self.new_head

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
        future_covariates: Tensor | None = None,
        past_covariates: Tensor | None = None,
        periods: Tensor | None = None,
        shared_slopes: Tensor | None = None,
        shared_season: Tensor | None = None,
    ) -> SymTimeForForecastingOutput:
        """
        Args:
            past_values: (batch, time, channels), padded on the left. NaN is a missing value.
            past_observed_mask: Like `past_values`; false also marks a missing value.
            labels: (batch, horizon, channels), what followed. NaN counts in no loss.
            prediction_length: The horizon, in place of the configuration's.
            nonnegative: Whether to stop at zero. By default, the channels that never went below it do.
            future_covariates: (batch, time + horizon, columns), inputs known ahead, NaN where missing. A category
                is a column of 0 and 1.
            past_covariates: (batch, time, columns), inputs known only up to the end of `past_values`.
            periods: (batch, any), the calendar's seasons in steps, such as 7 and 365.25 for days.
            shared_slopes: (batch, channels, columns known ahead, 2), and
            shared_season: (batch, time + horizon, channels), what other series lend; the pipeline computes them.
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
        covariates = future_covariates is not None or past_covariates is not None
        adjustment = None
        if covariates or (self.uses_calendar and not (periods is None and shared_season is None)):
            if self.config.cycle_length:
                raise ValueError("A model with a cycle_length reads no covariates; leave them out.")
            context = future_covariates, past_covariates, periods, shared_slopes, shared_season
            adjustment = adjust(self.model.readable(series) if not covariates else series, channels, horizon, *context)
        many = self.training and targets is not None and self.config.training_origins > 1 and not self.new_head
        gated = covariates and not (many or self.new_head) and "covariates" in (self.model.config.trained_heads or ())
        rest = series if adjustment is None else adjustment.alternatives if gated else adjustment.remainder

        cut = effects = None
        if many:
            assert targets is not None
            quantiles, cut, encoded = self._forecast_from_many_origins(rest, horizon, outputs)
            targets = cut(torch.cat([series, targets], 1))
        else:
            quantiles, encoded = self._forecast(rest[:, -self.config.reach :], horizon, outputs)
            if self.config.refine:
                quantiles = self._with_older_steps(rest, quantiles)
        rows = series.shape[0]
        if adjustment is not None:
            own = mean_of(quantiles[:rows, -horizon:]).detach()
            if gated:
                quantiles, share = self.model.covariate_gate(adjustment, quantiles)
            else:
                quantiles, share = widen(*adjustment.restore(quantiles, cut)), torch.ones_like(own)
            if covariates:
                effects = like_input(adjustment.in_units(own) * share.detach()[..., None], past_values)
        recent = series[:, -self.config.reach :]
        self.account_for(quantiles, labels)
        if nonnegative or (nonnegative is None and self.config.refine):
            quantiles = stop_at_zero(quantiles, None if nonnegative else series)
        latest = quantiles[:, -horizon:]
        by_level = like_input(latest, past_values)
        return SymTimeForForecastingOutput(
            loss=None if targets is None else self.series_loss(quantiles, targets, recent, channels),
            prediction_outputs=by_level[..., MEDIAN],
            quantile_outputs=by_level,
            hidden_states=by_channel(_first_rows(encoded.hidden_states, rows), channels),
            attentions=_first_rows(encoded.attentions, rows),
            mean_outputs=like_input(mean_of(latest), past_values),
            covariate_effects=effects,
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
        self, series: Tensor, horizon: int, outputs: dict[str, bool | None]
    ) -> tuple[Tensor, Callable[[Tensor], Tensor], Encoded]:
        """The forecasts of the latest patches, end to end; causal attention gives all in one pass.

        Also a function that takes their steps from (rows, time + horizon), with NaN for those that do not count.
        """
        size, history = self.config.patch_length, self.model.history(series)
        origins = min(self.config.training_origins, history.started.shape[1])
        wanted = {name: getattr(self.config, name) if value is None else value for name, value in outputs.items()}
        quantiles, encoded = self.model.forecast_from_patches(history, origins, horizon, **wanted)

        def cut(whole: Tensor) -> Tensor:
            steps = F.pad(whole, (size, 0), value=torch.nan)[:, -horizon - (origins - 1) * size :]
            return steps.unfold(1, horizon, size).masked_fill(~history.varied[:, -origins:, None], torch.nan).flatten(1)

        return quantiles.flatten(1, 2), cut, encoded


def _first_rows(layers: tuple[Tensor, ...] | None, rows: int) -> tuple[Tensor, ...] | None:
    return layers and tuple(layer[:rows] for layer in layers)
