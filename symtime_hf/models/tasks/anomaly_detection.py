"""SymTime for anomaly detection."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.utils import ModelOutput

from symtime_hf.models.configuration import MEDIAN
from symtime_hf.models.features.anomalies.findings import examine
from symtime_hf.models.features.anomalies.network import Reading
from symtime_hf.models.features.anomalies.reference import since_first_value
from symtime_hf.models.features.scaling import flatten_channels, masked_mean
from symtime_hf.models.layers.scoring import scores_of
from symtime_hf.models.tasks.base import SymTimeReconstructionModel, by_channel, check_labels, like_input, task_forward
from symtime_hf.models.tasks.reconstruction_errors import forecast_both_ways, squared_errors

MAX_CHANNELS = 2_000


@dataclass
class SymTimeForAnomalyDetectionOutput(ModelOutput):
    """
    Args:
        anomaly_scores: (batch, time), from 0 up; those above 1 are flagged by default. With `refine=False`, the
            reconstruction's squared error, averaged over the observed channels.
        reconstruction: (batch, time, channels), what the network expected; NaN where it had nothing to go on.
        hidden_states: The embeddings and each layer's output, (batch, channels, patches, hidden).
        attentions: For each layer, (batch * channels, heads, tokens, tokens).
        channel_scores: (batch, time, channels), the same score for each channel.
        channel_kinds: (batch, time, channels), the index in `ANOMALY_KINDS` of the likeliest fault, if there is one.
    """

    loss: Tensor | None = None
    anomaly_scores: Tensor | None = None
    reconstruction: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None
    channel_scores: Tensor | None = None
    channel_kinds: Tensor | None = None


class SymTimeForAnomalyDetection(SymTimeReconstructionModel):
    """Scores each step by how likely it is to be a fault, against a reference or against the rest of its series.

    Without labels, training teaches the network to predict the series. With them it also teaches the detection head.

    Example:
        >>> model = SymTimeForAnomalyDetection.from_pretrained("symtime-base")
        >>> model(past_values=torch.randn(8, 200, 3)).anomaly_scores.shape
        torch.Size([8, 200])
    """

    task = "anomaly detection"
    pretrained_head = "forecast"

    @property
    def further_heads(self) -> dict[str, nn.Module]:
        head = self.model.detection_head.hindsight  # labels do not name kinds, so that part is not tuned
        return (
            {"detection": nn.ModuleList(part for part in head.children() if part is not head.kinds)}
            if self.config.refine
            else {}
        )

    @task_forward
    def forward(
        self,
        past_values: Tensor,
        past_observed_mask: Tensor | None = None,
        labels: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        return_loss: bool = True,
        reference_values: Tensor | None = None,
        lengths: Tensor | None = None,
    ) -> SymTimeForAnomalyDetectionOutput:
        """
        Args:
            past_values: (batch, time, channels), padded on the left. NaN is a missing value.
            past_observed_mask: Like `past_values`; false also marks a missing value.
            labels: Not needed for the loss. (batch, time) with 1 at known anomalies, 0 at normal steps and NaN where
                nothing is known; or (batch, time, channels), a clean window to predict in place of the input.
            return_loss: Whether to compute the loss. It also tells `Trainer` that there is one without labels.
            reference_values: (batch or 1, steps, channels), normal behaviour to compare with, padded on the left.
            lengths: (batch,), each series' steps without its padding. By default it starts with its first value.
        """
        series, channels = flatten_channels(past_values, past_observed_mask), past_values.shape[2]
        outputs = {"output_hidden_states": output_hidden_states, "output_attentions": output_attentions}
        marks = series.new_full(past_values.shape[:2], torch.nan)
        if labels is not None:
            check_labels(labels, tuple(past_values.shape[:2]), tuple(past_values.shape))
            marks = labels.to(marks) if labels.ndim == 2 else marks

        encoded, each, kinds = None, None, None
        if self.config.refine:
            started = _started(series.unflatten(0, (-1, channels)), lengths)
            reference, marks = _rows_of(reference_values, past_values), marks.masked_fill(~started[:, 0], torch.nan)
            scores, each, kinds, quantiles = self._judge(series, started, reference, return_loss)
        elif reference_values is not None:
            raise ValueError("With refine=False the scores are reconstruction errors, which take no reference.")
        else:
            if self.decomposition is None:
                quantiles, unit = forecast_both_ways(self.model, series, robust=not self.training)
            else:
                (quantiles, encoded), unit = self.decomposition(series, self.model, **outputs), torch.ones_like(series)
            scores = squared_errors(series, quantiles, unit, past_values)
        self.account_for(quantiles, labels)

        point, loss = quantiles[..., MEDIAN if quantiles.shape[2] > 1 else 0], None
        if return_loss:
            targets = series.masked_fill((marks > 0).repeat_interleave(channels, 0), torch.nan)
            targets = flatten_channels(labels) if labels is not None and labels.ndim == 3 else targets
            loss = self.series_loss(quantiles, targets.masked_fill(point.isnan(), torch.nan), series, channels)
            loss = loss + _label_loss(scores, marks) if self.config.refine else loss
        if self.wants_states(outputs) and encoded is None:
            encoded = (
                self.decomposition(series, self.model, **outputs)
                if self.decomposition
                else self.model.forecast(series, 1, **outputs)
            )[1]
        return SymTimeForAnomalyDetectionOutput(
            loss=loss,
            anomaly_scores=scores,
            reconstruction=like_input(point, past_values),
            hidden_states=encoded and by_channel(encoded.hidden_states, channels),
            attentions=encoded and encoded.attentions,
            channel_scores=each,
            channel_kinds=kinds,
        )

    def _judge(self, series: Tensor, started: Tensor, reference: Tensor | None, all_levels: bool) -> tuple[Tensor, ...]:
        """The scores, the channels' scores and kinds, and the quantiles that the network expected, or their median."""
        head, batch, groups = self.model.detection_head.hindsight, started.shape[0], []
        for findings in examine(series.reshape(batch, -1, series.shape[1]), started, reference, self._read):
            kept = findings.quantiles if all_levels else findings.quantiles[..., [MEDIAN]]
            groups.append([x.unflatten(0, (batch, -1)) for x in (*head.read(*findings.features()), kept)])
        signals, kinds, expected = (torch.cat(parts, 1) for parts in zip(*groups, strict=True))
        logits = head(signals, started, reference is not None)
        return *scores_of(logits.float(), signals[:, :, 0].float(), started), kinds.mT, expected.flatten(0, 1)

    def _read(self, rows: Tensor) -> Reading:
        if self.decomposition is None:
            return self.model.read_along(rows)
        no_states = rows.new_full((rows.shape[0], 1, 1), torch.nan)
        return Reading(self.decomposition(rows, self.model)[0], no_states, rows.shape[1])


def _started(series: Tensor, lengths: Tensor | None) -> Tensor:
    """(batch, 1, time), false on the padding of `series` (batch, channels, time)."""
    if series.shape[1] > MAX_CHANNELS:
        raise ValueError(
            f"Anomaly detection reads at most {MAX_CHANNELS:,} channels together, not {series.shape[1]:,}."
        )
    if lengths is None:
        return since_first_value(series)
    return torch.arange(series.shape[2], 0, -1, device=series.device) <= lengths.view(-1, 1, 1)


def _rows_of(reference: Tensor | None, past_values: Tensor) -> Tensor | None:
    if reference is None:
        return None
    batch, _, channels = past_values.shape
    if reference.ndim != 3 or reference.shape[2] != channels or reference.shape[0] not in (batch, 1):
        raise ValueError(f"reference_values must be ({batch} or 1, steps, {channels}), not {tuple(reference.shape)}.")
    return flatten_channels(reference).unflatten(0, (-1, channels))


def _label_loss(scores: Tensor, marks: Tensor) -> Tensor:
    """The mean over samples of each one's cross-entropy on its labelled steps. A score of 1 means even odds."""
    logits = 2 * (scores + 1e-12).log()
    losses = F.binary_cross_entropy_with_logits(logits, (marks > 0).to(logits.dtype), reduction="none")
    return masked_mean(losses, (~marks.isnan()).to(logits.dtype)).mean()
