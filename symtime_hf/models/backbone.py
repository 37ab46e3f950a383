"""The series encoder with its pre-trained heads."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.utils import ModelOutput

from symtime_hf.models.base import SymTimePreTrainedModel
from symtime_hf.models.chunks import map_rows
from symtime_hf.models.configuration import SymTimeConfig
from symtime_hf.models.features.anomalies.network import Reading
from symtime_hf.models.features.hints import Hints
from symtime_hf.models.features.history import History
from symtime_hf.models.features.outliers import hide_outliers
from symtime_hf.models.features.scaling import flatten_channels, squash
from symtime_hf.models.features.window import Window
from symtime_hf.models.layers.detection import DetectionHead
from symtime_hf.models.layers.encoder import Encoded, PatchEmbedding, SymTimeEncoder, Tokens
from symtime_hf.models.layers.gate import CovariateGate
from symtime_hf.models.layers.heads import HorizonMixer, QuantileHead

MAX_INPUTS, MAX_OUTPUTS = 6, 12  # channels of a series-symbol pair
WARM_UP_PATCHES = 4  # that the encoder reads in a window before the first that counts


@dataclass
class SymTimeModelOutput(ModelOutput):
    """
    Args:
        last_hidden_state: (batch, channels, patches, hidden). The last patch ends with the series.
        pooler_output: (batch, channels, hidden), the state of each channel's [CLS] token.
        patch_mask: (batch, channels, patches), true where a patch holds an observed value.
        loc: (batch, 1, channels), each channel's mean.
        scale: (batch, 1, channels), its standard deviation.
        hidden_states: The embeddings and each layer's output, shaped like `last_hidden_state`.
        attentions: For each layer, (batch * channels, heads, patches + 1, patches + 1); [CLS] is last.
    """

    last_hidden_state: Tensor | None = None
    pooler_output: Tensor | None = None
    patch_mask: Tensor | None = None
    loc: Tensor | None = None
    scale: Tensor | None = None
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None


class WindowEmbedding(nn.Module):
    """Tokens for two-sided attention: a window's patches, then a [CLS] token."""

    def __init__(self, config: SymTimeConfig) -> None:
        super().__init__()
        self.patches = PatchEmbedding(config, Window.num_features(config.patch_length))
        self.summary = nn.Embedding(1, config.hidden_size)
        self.roles = nn.Embedding(MAX_INPUTS + MAX_OUTPUTS, config.hidden_size)
        self.magnitudes = nn.Linear(2, config.hidden_size, bias=False)

    def forward(self, window: Window, channel_ids: Tensor | None = None) -> Tokens:
        """With `channel_ids` (batch, channels), a sample's channels form one sequence, aligned in time."""
        embeddings, visible, positions = self.patches(window.features), window.present, None
        if channel_ids is not None:
            # Standardising hides a formula's outer constants, so they are given back here.
            magnitudes = squash(torch.cat([window.loc, (window.scale + 1e-6).log()], -1).nan_to_num())
            role = self.roles(channel_ids.flatten()) + self.magnitudes(magnitudes.to(self.roles.weight.dtype))
            embeddings = (embeddings + role[:, None].to(embeddings.dtype)).unflatten(0, channel_ids.shape).flatten(1, 2)
            order = torch.arange(visible.shape[1], device=visible.device)
            visible, positions = (
                visible.view(len(channel_ids), -1),
                torch.cat([order.repeat(channel_ids.shape[1]), order[-1:] + 1]),
            )
        summary = (
            self.summary(visible.new_zeros(1, dtype=torch.long)).to(embeddings.dtype).expand(embeddings.shape[0], 1, -1)
        )
        return Tokens(torch.cat([embeddings, summary], 1), F.pad(visible, (0, 1), value=True), False, positions)


class SymTimeModel(SymTimePreTrainedModel):
    """One Transformer with two modes: causal for `forecast`, two-sided for `forward` and `reconstruct`.

    Channels are encoded one by one. NaN, or a false `past_observed_mask`, marks a missing value. Pad a batch on
    the left: a series' result then does not depend on its neighbours.
    """

    def __init__(self, config: SymTimeConfig) -> None:
        super().__init__(config)
        self.history_embedding = PatchEmbedding(config, History.num_features(config.patch_length))
        self.window_embedding = WindowEmbedding(config)
        self.encoder = SymTimeEncoder(config)
        self.horizon_mixer = HorizonMixer(config, History.num_future_features(config.patch_length))
        self.forecast_head = QuantileHead(config, History.num_levels, History.num_trends)
        self.reconstruction_head = QuantileHead(config, Window.num_levels, Window.num_trends)
        self.detection_head = DetectionHead()
        self.covariate_gate = CovariateGate()
        for name, module in self.named_modules():
            if name.endswith((".out", ".down", ".output")):
                module.initial_gain = 0.05  # each residual branch and head starts close to doing nothing
        self.post_init()

    def forward(
        self,
        past_values: Tensor,
        past_observed_mask: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_attentions: bool | None = None,
        patch_stride: int | None = None,
        channel_embeds: Tensor | None = None,
    ) -> SymTimeModelOutput:
        """Encode `past_values` (batch, time, channels). A `patch_stride` below the patch length overlaps patches.

        `channel_embeds` (batch * channels, hidden) is added to all of a channel's tokens.
        """
        window = Window(flatten_channels(past_values, past_observed_mask), self.config.patch_length, patch_stride)
        tokens = self.window_embedding(window)
        if channel_embeds is not None:
            tokens.embeddings = tokens.embeddings + channel_embeds[:, None]
        encoded = self.encode(tokens, output_hidden_states, output_attentions)

        def by_channel(x: Tensor) -> Tensor:
            return x.unflatten(0, (-1, past_values.shape[2]))

        states = encoded.hidden_states
        return SymTimeModelOutput(
            last_hidden_state=by_channel(encoded.last_hidden_state[:, :-1]),
            pooler_output=by_channel(encoded.last_hidden_state[:, -1]),
            patch_mask=by_channel(window.present),
            loc=by_channel(window.loc).transpose(1, 2),
            scale=by_channel(window.scale).transpose(1, 2),
            hidden_states=states and tuple(by_channel(state[:, :-1]) for state in states),
            attentions=encoded.attentions,
        )

    def encode(
        self, tokens: Tokens, output_hidden_states: bool | None = None, output_attentions: bool | None = None
    ) -> Encoded:
        states = self.config.output_hidden_states if output_hidden_states is None else output_hidden_states
        attentions = self.config.output_attentions if output_attentions is None else output_attentions
        return self.encoder([tokens], states, attentions, last_only=tokens.causal and not (states or attentions))[0]

    def summarise_pairs(self, values: Tensor, channel_ids: Tensor) -> Tensor:
        """The [CLS] state (batch, hidden) of each pair in `values` (batch, time, channels), read as one sequence."""
        window = Window(flatten_channels(values), self.config.patch_length)
        return self.encoder([self.window_embedding(window, channel_ids)], last_only=True)[0].last_hidden_state[:, -1]

    def require_head(self, head: str) -> None:
        """Refuse to predict with a head that would give invented numbers."""
        if head not in (self.config.trained_heads or ()):
            raise ValueError(f"This checkpoint has no trained {head} head: fine-tune it first, or use symtime-base.")

    def readable(self, series: Tensor) -> Tensor:
        return hide_outliers(series) if self.config.hide_outliers else series

    def history(self, series: Tensor) -> History:
        """What a forecast knows of `series` (rows, time)."""
        config = self.config
        return History(self.readable(series[:, -config.reach :]), config.patch_length, config.context_patches)

    def history_tokens(self, history: History) -> Tokens:
        return Tokens(self.history_embedding(history.features), history.started, causal=True)

    def predict_future(self, history: History, hidden: Tensor, offsets: Tensor) -> tuple[Tensor, Hints]:
        """Quantiles (rows, n, offsets, steps, levels) of future patches, seen from each of the last n patches."""
        features, hints = history.future(offsets)
        return self.forecast_head(self.horizon_mixer(hidden[:, -offsets.shape[1] :], features), hints), hints

    def predict_gaps(self, window: Window, hidden: Tensor) -> tuple[Tensor, Hints]:
        """Quantiles (rows, patches, steps, levels) of every step; those of the missing steps are trained."""
        hints = window.hints()
        return self.reconstruction_head(hidden[:, :-1], hints), hints

    def forecast(self, series: Tensor, horizon: int, **outputs: bool | None) -> tuple[Tensor, Encoded]:
        """Quantiles (rows, horizon, levels) of what follows `series` (rows, time), in its units, as float64."""
        history = self.history(series)
        encoded = self.encode(self.history_tokens(history), **outputs)
        offsets = torch.arange(-(-horizon // self.config.patch_length), device=series.device)[None, None]
        quantiles, hints = self.predict_future(history, encoded.last_hidden_state, offsets)
        return hints.to_input_units(quantiles).flatten(1, 3)[:, :horizon], encoded

    def forecast_from_patches(
        self, history: History, origins: int, horizon: int, **outputs: bool
    ) -> tuple[Tensor, Encoded]:
        """Quantiles (rows, origins, horizon, levels) from the end of each of the last patches, all in one pass."""
        encoded = self.encoder([self.history_tokens(history)], **outputs)[0]
        offsets = torch.arange(-(-horizon // self.config.patch_length), device=history.ends.device)
        quantiles, hints = self.predict_future(history, encoded.last_hidden_state, offsets.expand(1, origins, -1))
        return hints.to_input_units(quantiles).flatten(2, 3)[:, :, :horizon], encoded

    def forecast_each_patch(self, series: Tensor) -> Tensor:
        """Quantiles (rows, time, levels) of each step of `series`, from the patches before its own.

        They are NaN for the first patch, which has none.
        """
        size = self.config.patch_length
        history = History(series, size)
        quantiles, _ = self.forecast_from_patches(history, history.started.shape[1], size)
        ahead = F.pad(quantiles[:, :-1], (0, 0, 0, 0, 1, 0), value=torch.nan)
        return ahead.flatten(1, 2)[:, -series.shape[1] :]

    def read_along(self, series: Tensor) -> Reading:
        """Each step of `series` (rows, time) forecast from the patches before its own, in windows that overlap."""
        size, read = self.config.patch_length, self.config.context_patches
        patches = -(-series.shape[1] // size)
        hop = min(patches, max(1, read - WARM_UP_PATCHES))
        span, count = min(patches, 2 * read), -(-patches // hop)
        padded = F.pad(series, ((span + (count - 1) * hop) * size - series.shape[1], 0), value=torch.nan)
        windows = padded.unfold(1, span * size, hop * size).flatten(0, 1)

        def run(rows: Tensor) -> Tensor:
            history = History(rows, size, read)
            origins = min(hop + 1, history.started.shape[1])
            quantiles, encoded = self.forecast_from_patches(history, origins, size)
            unknown = ~history.varied[:, -origins:, None]
            ahead = F.pad(quantiles.flatten(2).float().masked_fill(unknown, torch.nan), (0, 0, 1, 0), value=torch.nan)
            states = encoded.last_hidden_state[:, -origins:].float().masked_fill(unknown, torch.nan)
            return torch.cat([ahead[:, -hop - 1 : -1], states[:, -hop:]], 2)

        filled = windows.nan_to_num(torch.inf).amin(1) < windows.nan_to_num(-torch.inf).amax(1)
        moving = filled | (torch.arange(windows.shape[0], device=series.device) == 0)
        found = map_rows(run, windows, moving, min(patches, read) * size).masked_fill(~filled[:, None, None], torch.nan)
        quantiles, states = found.reshape(series.shape[0], count * hop, -1).tensor_split([-self.config.hidden_size], 2)
        return Reading(
            quantiles.unflatten(2, (size, -1)).flatten(1, 2)[:, -series.shape[1] :], states[:, -patches:], size
        )

    def reconstruct(self, series: Tensor, **outputs: bool | None) -> tuple[Tensor, Encoded]:
        """Quantiles (rows, time, levels) for the NaNs of `series` (rows, time), in its units, as float64."""
        window = Window(series, self.config.patch_length)
        encoded = self.encode(self.window_embedding(window), **outputs)
        quantiles, hints = self.predict_gaps(window, encoded.last_hidden_state)
        return hints.to_input_units(quantiles).flatten(1, 2)[:, -series.shape[1] :], encoded
