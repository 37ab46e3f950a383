"""The paper's fine-tuning head (section 3.4), for forecasts, gaps and anomalies alike."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from symtime_hf.models.backbone import SymTimeModel
from symtime_hf.models.configuration import SymTimeConfig
from symtime_hf.models.features.scaling import interpolate_gaps, moments, moving_sum
from symtime_hf.models.layers.cycles import SharedCycle
from symtime_hf.models.layers.encoder import Encoded
from symtime_hf.models.layers.quantiles import NORMAL_SCORES

TREND_REACH = 12  # steps on each side of the moving average


class DecompositionHead(nn.Module):
    """Standardises a window, regresses its trend, encodes its periodic rest, and adds the two.

    It predicts the `horizon` steps after a window of `config.context_length`, or without one the window itself.
    The paper stops at the point; a normal band of learned width around it gives the quantiles.
    """

    def __init__(self, config: SymTimeConfig, horizon: int | None) -> None:
        super().__init__()
        self.config, self.horizon, self.length = config, horizon, config.context_length
        steps, stride = horizon or self.length, config.patch_stride or config.patch_length
        patches = 1 + max(0, -(-(self.length - config.patch_length) // stride))
        self.trend = nn.Linear(self.length, steps)
        self.periodic = nn.Linear(patches * config.hidden_size, steps)
        self.spread = nn.Linear(config.hidden_size, steps)
        self.cycle = None
        if horizon and config.cycle_length:
            self.cycle = SharedCycle(config.cycle_length, config.num_input_channels, config.hidden_size)
        for layer in (self.trend, self.periodic, self.spread):
            layer.initial_gain = 0.05  # type: ignore[assignment]

    def forward(self, series: Tensor, backbone: SymTimeModel, **outputs: bool | None) -> tuple[Tensor, Encoded]:
        """Quantiles (rows, horizon or time, levels) for `series` (rows, time), in its units, as float64."""
        past = series[:, -self.length :] if self.horizon else series
        usual, embeds = 0, None
        if self.cycle is not None:
            cycle, embeds = self.cycle(past, self.horizon)
            past, usual = past - cycle[:, : past.shape[1]], cycle[:, past.shape[1] :, None]
        # A longer series is reconstructed in windows, counted from its end.
        past = F.pad(past, (-past.shape[1] % self.length, 0), value=torch.nan)
        bridged, started = interpolate_gaps(past), (~past.isnan()).long().cumsum(1) > 0
        past, bridged, started = (x.reshape(-1, self.length) for x in (past, bridged, started))
        loc, scale = moments(torch.where(past.isnan().all(1, keepdim=True), bridged, past))
        standard = ((bridged if self.config.pre_interpolation else past) - loc) / torch.where(scale > 0, scale, 1.0)
        standard = torch.where(standard.isfinite(), standard, 0.0)
        # Turned so that it ends above its mean, a window and its mirror image are one.
        sign = torch.where(standard[:, -1:] < 0, -1.0, 1.0) if self.config.symmetric else 1
        standard = sign * standard

        trend = moving_sum(standard, TREND_REACH, TREND_REACH)
        trend = trend / moving_sum(torch.ones_like(standard[:1]), TREND_REACH, TREND_REACH)
        regressed, rest = (trend, standard - trend) if self.config.split_trend else (standard, standard)
        options = {"patch_stride": self.config.patch_stride, "channel_embeds": embeds}
        encoded = backbone(rest[..., None], started[..., None], **outputs, **options)
        hidden = encoded.last_hidden_state[:, 0] * encoded.patch_mask[:, 0, :, None]
        # The backbone standardises what it reads, so the periodic part gets its size back here.
        point = self.trend(regressed.to(hidden.dtype)) + self.periodic(hidden.flatten(1)) * encoded.scale[:, 0]
        point = sign * (point if self.horizon else point + trend)
        spread = (self.spread(encoded.pooler_output[:, 0].detach()).double() - 1).clamp(-8, 8).exp()
        quantiles = point[..., None] + spread[..., None] * spread.new_tensor(NORMAL_SCORES)
        quantiles = (usual + loc[..., None] + scale[..., None] * quantiles).reshape(
            series.shape[0], -1, len(NORMAL_SCORES)
        )

        def by_row(state: Tensor) -> Tensor:
            return state.reshape(series.shape[0], -1, state.shape[-1])

        states = encoded.hidden_states and tuple(map(by_row, encoded.hidden_states))
        return quantiles[:, -(self.horizon or series.shape[1]) :], Encoded(by_row(hidden), states, encoded.attentions)
