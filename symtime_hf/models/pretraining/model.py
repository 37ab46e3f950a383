"""The model that pre-training optimises."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import initialization
from transformers.utils import ModelOutput

from symtime_hf.models.backbone import SymTimeModel
from symtime_hf.models.base import SymTimePreTrainedModel
from symtime_hf.models.configuration import SymTimeConfig
from symtime_hf.models.features.covariates.adjustment import Adjustment
from symtime_hf.models.features.history import History
from symtime_hf.models.features.outline import outline
from symtime_hf.models.features.scaling import flatten_channels
from symtime_hf.models.features.window import Window
from symtime_hf.models.pretraining.losses import (
    IGNORED,
    Total,
    covariate_loss,
    crop_loss,
    masked_patch_loss,
    masked_symbol_loss,
    quantile_loss,
)
from symtime_hf.models.pretraining.symbols import Contrast, Momentum, SymbolEncoder

ALPHA = 0.6
# Equation 7. Equation 5 halves each direction of the contrast.
PAPER_LOSSES = {
    "masked_patches": 1.0,
    "masked_symbols": 1.0,
    "series_to_symbol": ALPHA / 2,
    "symbol_to_series": ALPHA / 2,
    "distillation": 1 - ALPHA,
}
CONTRAST_LOSSES = {"series_to_symbol", "symbol_to_series", "distillation"}
LOSS_NAMES = (*PAPER_LOSSES, "forecast", "gaps", "crops", "covariates")


@dataclass
class SymTimeForPreTrainingOutput(ModelOutput):
    """
    Args:
        loss: The weighted sum of `losses`.
        symbol_logits: (batch, symbols, vocabulary).
        losses: Each loss that was computed, by name.
    """

    loss: Tensor | None = None
    symbol_logits: Tensor | None = None
    losses: dict[str, Tensor] | None = None


class SymTimeForPreTraining(SymTimePreTrainedModel):
    """The series encoder, the symbol encoder and their momentum copies, with all the objectives.

    `config.loss_weights` selects and weighs the losses; by default they are the paper's.
    """

    def __init__(self, config: SymTimeConfig) -> None:
        super().__init__(config)
        self.model = SymTimeModel(config)
        self.patch_head = nn.Linear(config.hidden_size, config.patch_length)
        self.symbols = SymbolEncoder(config)
        self.contrast = Contrast(config, self.symbols.width)
        self.momentum = Momentum(config)
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, Contrast):
            module.reset()
        elif isinstance(module, Momentum):
            initialization.zeros_(module.queue)
            initialization.zeros_(module.seen)
        else:
            super()._init_weights(module)

    def finish_loading(self, report: dict[str, Any]) -> None:
        super().finish_loading(report)
        self.momentum.requires_grad_(False)  # loading makes every weight trainable

    def forward(
        self,
        past_values: Tensor | None = None,
        past_observed_mask: Tensor | None = None,
        channel_ids: Tensor | None = None,
        patch_mask: Tensor | None = None,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        labels: Tensor | None = None,
        forecast_batches: list[dict[str, Tensor]] | None = None,
        gap_batches: list[dict[str, Tensor]] | None = None,
        crops: Tensor | None = None,
        covariate_batches: list[dict[str, Any]] | None = None,
    ) -> SymTimeForPreTrainingOutput:
        """Compute the losses that are switched on and that the given inputs allow.

        Args:
            past_values: (batch, time, channels), the inputs and outputs of series-symbol pairs.
            channel_ids: (batch, channels): 0-5 for x_1 to x_6, 6-17 for the outputs. By default, their order.
            patch_mask: (batch, channels, patches), true to hide a patch. By default drawn at random.
            input_ids: (batch, symbols), the pairs' formulas with some symbols masked, padded on the right.
            labels: (batch, symbols), the masked symbols, and -100 elsewhere.
            forecast_batches: Each has `series` (rows, time) of whole patches, and for the last patches `offsets`
                (rows, patches, n) of patches to come and their `targets` (rows, patches, n, steps).
            gap_batches: Each has `series` (rows, time) with gaps, and the `targets` (rows, time) to put in them.
                Everywhere NaN is a missing value, and counts in no loss.
            crops: (2 * series, time): a crop of each of some series, then another crop of each.
            covariate_batches: Each has the `adjustment` of some series, and the `targets` (rows, horizon) that follow.
        """
        weights = {name: weight for name, weight in (self.config.loss_weights or PAPER_LOSSES).items() if weight}
        model, size = self.model, self.config.patch_length
        futures = (forecast_batches or []) if "forecast" in weights else []
        gaps = (gap_batches or []) if "gaps" in weights else []
        histories = [History(batch["series"], size, batch["offsets"].shape[1]) for batch in futures]
        windows = [Window(batch["series"], size) for batch in gaps]
        tokens = [*map(model.history_tokens, histories), *map(model.window_embedding, windows)]
        paired = past_values is not None and bool(weights.keys() & PAPER_LOSSES)
        if paired:
            assert past_values is not None
            series = flatten_channels(past_values, past_observed_mask)
            if channel_ids is None:
                channel_ids = torch.arange(past_values.shape[2], device=series.device).expand(len(past_values), -1)
            masked, hidden_values = self._hide_patches(series, patch_mask)
            tokens.append(model.window_embedding(masked, channel_ids))
        crops = crops if "crops" in weights else None
        families = (covariate_batches or []) if "covariates" in weights else []
        if not (tokens or families) and crops is None:
            raise ValueError(f"None of the inputs serves the losses that are switched on: {', '.join(weights)}.")
        states = iter(encoded.last_hidden_state for encoded in (model.encoder(tokens) if tokens else ()))

        totals: dict[str, Total] = {}
        if futures:
            totals["forecast"] = reduce(add, map(self._forecast_loss, futures, histories, states))
        if gaps:
            totals["gaps"] = reduce(add, map(self._gap_loss, gaps, windows, states))
        if crops is not None:
            pooled = outline(model, crops, crops.shape[1])[1].last_hidden_state.mean(1)
            totals["crops"] = crop_loss(self.contrast.projections.series(pooled))
        if families:
            totals["covariates"] = reduce(add, (self._covariate_loss(**family) for family in families))
        logits = None
        if paired:
            state = next(states)
            totals["masked_patches"] = masked_patch_loss(self.patch_head(state[:, :-1]).flatten(), hidden_values)
            if input_ids is not None and weights.keys() & {"masked_symbols", *CONTRAST_LOSSES}:
                attention_mask = torch.ones_like(input_ids) if attention_mask is None else attention_mask
                labels = torch.full_like(input_ids, IGNORED) if labels is None else labels
                symbol_states, summary = self.symbols(input_ids, attention_mask)
                logits = self.symbols.logits(symbol_states)
                totals["masked_symbols"] = masked_symbol_loss(logits, labels)
                if weights.keys() & CONTRAST_LOSSES:
                    whole_ids = torch.where(labels == IGNORED, input_ids, labels)
                    slow = self._momentum_features(series, channel_ids, whole_ids, attention_mask)
                    keys = self.momentum.keys(slow) if self.training else (slow, torch.arange(len(state)).to(labels))
                    totals |= self.contrast(self.contrast.projections(state[:, -1], summary), slow, *keys)

        losses = {name: total.mean(self.training) for name, total in totals.items() if name in weights}
        loss = torch.stack([weights[name] * value for name, value in losses.items()]).sum()
        return SymTimeForPreTrainingOutput(loss, logits, {name: value.detach() for name, value in losses.items()})

    def _forecast_loss(self, batch: dict[str, Tensor], history: History, state: Tensor) -> Total:
        targets = batch["targets"].masked_fill(~history.varied[..., None, None], torch.nan)
        quantiles, hints = self.model.predict_future(history, state, batch["offsets"])
        return quantile_loss(quantiles, hints, targets)

    def _gap_loss(self, batch: dict[str, Tensor], window: Window, state: Tensor) -> Total:
        quantiles, hints = self.model.predict_gaps(window, state)
        return quantile_loss(quantiles, hints, window.patches(batch["targets"]))

    def _covariate_loss(self, adjustment: Adjustment, targets: Tensor) -> Total:
        """It trains the gate alone, which so learns from the forecasts as they are."""
        with torch.no_grad():
            both = self.model.forecast(adjustment.alternatives, targets.shape[1])[0]
        return covariate_loss(self.model.covariate_gate(adjustment, both)[0], targets, both[len(targets) :])

    def _hide_patches(self, series: Tensor, patch_mask: Tensor | None) -> tuple[Window, Tensor]:
        """The window without the masked patches, and their standardised values, flat."""
        size = self.config.patch_length
        patches = F.pad(series, (-series.shape[1] % size, 0), value=torch.nan).unflatten(1, (-1, size))
        if patch_mask is None:
            order = torch.rand(patches.shape[:2], device=series.device).argsort(1)
            patch_mask = order < round(self.config.patch_mask_ratio * patches.shape[1])
        hidden = patch_mask.reshape(*patches.shape[:2], 1)
        window = Window(patches.masked_fill(hidden, torch.nan).flatten(1), size)
        # The network sees the scale of the visible part only, so a hidden pole can lie very far out.
        standard = ((patches - window.loc[..., None]) / window.scale[..., None]).clamp(-5, 5)
        return window, standard.masked_fill(~hidden, torch.nan).flatten()

    @torch.no_grad()
    def _momentum_features(self, series: Tensor, channel_ids: Tensor | None, input_ids: Tensor, mask: Tensor) -> Tensor:
        """What the momentum encoders make of the pairs with nothing hidden."""
        slow, model = self.momentum, self.model
        if self.training or not slow.seen:
            slow.follow(model.window_embedding, model.encoder, self.symbols, self.contrast.projections)
        tokens = slow.embedding(Window(series, self.config.patch_length), channel_ids)
        state = slow.encoder([tokens], last_only=True)[0].last_hidden_state[:, -1]
        return slow.projections(state, slow.symbols(input_ids, mask)[1])
