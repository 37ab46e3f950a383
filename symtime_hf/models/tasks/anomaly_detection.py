"""SymTime for anomaly detection."""

from dataclasses import dataclass

import torch
from torch import Tensor
from transformers.utils import ModelOutput

from symtime_hf.models.configuration import QUANTILE_LEVELS
from symtime_hf.models.features.scaling import TINY, flatten_channels, masked_mean, moments
from symtime_hf.models.layers.encoder import Encoded
from symtime_hf.models.layers.heads import MEDIAN
from symtime_hf.models.tasks.base import SymTimeReconstructionModel, by_channel, check_labels, like_input, task_forward

OUTLIER = 4  # in half-widths of the 90% band
LOW, HIGH = QUANTILE_LEVELS.index(0.05), QUANTILE_LEVELS.index(0.95)


@dataclass
class SymTimeForAnomalyDetectionOutput(ModelOutput):
    """
    Args:
        anomaly_scores: (batch, time), the squared error, averaged over the observed channels; 0 where there is none.
            With the pre-trained head its unit is half the typical width of the predicted 90% band, and with the
            paper's head the input's.
        reconstruction: (batch, time, channels), what the model expected.
        hidden_states: The embeddings and each layer's output, (batch, channels, patches, hidden).
        attentions: For each layer, (batch * channels, heads, tokens, tokens).
    """

    loss: Tensor | None = None
    anomaly_scores: Tensor | None = None
    reconstruction: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


class SymTimeForAnomalyDetection(SymTimeReconstructionModel):
    """Learns what is normal without labels, and scores each step by how badly it is reconstructed.

    The pre-trained head never sees the step that it reconstructs: it forecasts a window's later half forwards,
    patch by patch, and its earlier half backwards. The paper's head encodes and decodes the whole window.
    """

    task = "anomaly detection"
    pretrained_head = "forecast"

    @task_forward
    def forward(
        self,
        past_values: Tensor,
        past_observed_mask: Tensor | None = None,
        labels: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        return_loss: bool = True,
    ) -> SymTimeForAnomalyDetectionOutput:
        """
        Args:
            past_values: (batch, time, channels), padded on the left. NaN is a missing value.
            past_observed_mask: Like `past_values`; false also marks a missing value.
            labels: Not needed for the loss. (batch, time) with 1 at known anomalies, which the loss leaves out;
                or (batch, time, channels), a clean window to reconstruct in place of the input.
            return_loss: Whether to compute the loss. It also tells `Trainer` that there is one without labels.
        """
        series, channels = flatten_channels(past_values, past_observed_mask), past_values.shape[2]
        outputs = {"output_hidden_states": output_hidden_states, "output_attentions": output_attentions}
        if self.decomposition is None:
            (quantiles, unit), encoded = self._forecast_both_ways(series), Encoded(series)
            # A spike returns in the forecasts of later seasons, so those are made again without it.
            if not self.training and (odd := (series - quantiles[..., MEDIAN]).abs() > OUTLIER * unit).any():
                again, _ = self._forecast_both_ways(series.masked_fill(odd, torch.nan))
                quantiles = torch.where(again.isnan(), quantiles, again)
            if self.wants_states(outputs):
                encoded = self.model.forecast(series, 1, **outputs)[1]
        else:
            quantiles, encoded = self.decomposition(series, self.model, **outputs)
            unit = torch.ones_like(series)
        self.account_for(quantiles, labels)

        targets = series
        if labels is not None:
            check_labels(labels, tuple(past_values.shape[:2]), tuple(past_values.shape))
            anomalous = (labels > 0).repeat_interleave(channels, 0)
            targets = flatten_channels(labels) if labels.ndim == 3 else series.masked_fill(anomalous, torch.nan)
        point = quantiles[..., MEDIAN]
        errors = like_input(((series - point) / unit.clamp_min(TINY**4)).square().detach(), past_values)
        targets = targets.masked_fill(point.isnan(), torch.nan)
        return SymTimeForAnomalyDetectionOutput(
            loss=self.series_loss(quantiles, targets, series, channels) if return_loss else None,
            anomaly_scores=masked_mean(errors.nan_to_num(), (~errors.isnan()).to(errors.dtype))[..., 0],
            reconstruction=like_input(point, past_values),
            hidden_states=by_channel(encoded.hidden_states, channels),
            attentions=encoded.attentions,
        )

    def forecast_each_patch(self, series: Tensor) -> Tensor:
        """`SymTimeModel.forecast_each_patch`; the paper's head gives its reconstruction instead."""
        if self.decomposition is None:
            return self.model.forecast_each_patch(series)
        return self.decomposition(series, self.model)[0]

    def _forecast_both_ways(self, series: Tensor) -> tuple[Tensor, Tensor]:
        """Each step's quantiles, and half the typical width of each row's 90% band."""
        length, size = series.shape[1], self.config.patch_length
        time = torch.arange(length, device=series.device)
        start = series.isfinite().long().argmax(1, keepdim=True)
        if length <= size:
            raise ValueError(f"A window needs more than {size} steps to be scored, not {length}; lengthen it.")
        mirror = torch.where(time >= start, length - 1 + start - time, time)  # the padding stays on the left
        both = torch.cat([series, series.gather(1, mirror)])
        # Until a value has been seen, there is nothing to forecast from.
        unseen = (time - (time - length) % size)[None] <= both.isfinite().long().argmax(1, keepdim=True)
        forwards, backwards = self.model.forecast_each_patch(both).masked_fill(unseen[..., None], torch.nan).chunk(2)
        backwards = backwards.gather(1, mirror[..., None].expand_as(backwards))
        quantiles = torch.where((time >= mirror)[..., None] | backwards.isnan(), forwards, backwards)
        width = (quantiles[..., HIGH] - quantiles[..., LOW]).detach().nanmedian(1, keepdim=True).values
        return quantiles, width / 2 + 0.01 * moments(series)[1]
