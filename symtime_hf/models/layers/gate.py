"""How far to trust the regression on covariates: a small network weighs the forecasts with and without it."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from symtime_hf.models.devices import without_autocast
from symtime_hf.models.features.covariates.adjustment import Adjustment
from symtime_hf.models.layers.quantiles import mean_deviation, mean_of, widen

_FEATURES, _WIDTH = 8, 32


class CovariateGate(nn.Module):
    """It reads the two forecasts' widths, how far they differ and the regression's own doubt, and not the states."""

    def __init__(self) -> None:
        super().__init__()
        self.up = nn.Linear(_FEATURES, _WIDTH)
        self.output = nn.Linear(_WIDTH, 3)

    @torch.no_grad()
    def reset(self) -> None:
        """A start that is the same in every load of a checkpoint that has no gate."""
        self.up.weight.copy_(torch.randn(_WIDTH, _FEATURES, generator=torch.Generator().manual_seed(0)) / 4)
        for tensor in (self.up.bias, *self.output.parameters()):
            tensor.zero_()

    @without_autocast
    def forward(self, adjustment: Adjustment, quantiles: Tensor) -> tuple[Tensor, Tensor]:
        """The series' quantiles (rows, horizon, levels), and the share (rows, horizon) of the effects that they hold.

        `quantiles` (2 * rows, horizon, levels) are forecasts of `adjustment.alternatives`.
        """
        assert adjustment.calendar_only is not None
        halves = quantiles.unflatten(0, (2, -1))
        (adjusted, doubt), (plain, plain_doubt) = (
            adjustment.restore(halves[0]),
            adjustment.calendar_only.restore(halves[1]),
        )
        width, plain_width = mean_deviation(adjusted).detach(), mean_deviation(plain).detach()
        gap = (mean_of(adjusted) - mean_of(plain)).detach().abs()
        unit = width + plain_width + 1e-3 * (gap + doubt)
        unit = torch.where(unit > 0, unit, 1.0)
        width, plain_width, gap, doubt = width / unit + 1e-3, plain_width / unit + 1e-3, gap / unit, doubt / unit

        step = torch.arange(1, gap.shape[1] + 1, device=gap.device).expand_as(gap).double()
        count = adjustment.calendar_only.remainder.isfinite().sum(1, keepdim=True).expand_as(gap).double()
        sizes = torch.stack([width / plain_width, gap / plain_width, doubt / width, doubt / (gap + 0.01)], -1)
        sizes = (sizes + 0.02).log()
        clock = torch.stack([step / 8, (count + 1) / 150], -1).log() / 2
        features = torch.cat([sizes, sizes[..., :2].cumsum(1) / step[..., None], clock], -1).nan_to_num().clamp(-5, 5)
        trust, doubt_gain, gap_gain = self.output(F.gelu(self.up(features.to(self.up.weight.dtype)))).unbind(-1)

        trust = (0.9 + trust.double() / 4).clamp(0, 1)
        errors = [trust * doubt * doubt_gain.exp(), (1 - trust) * plain_doubt / unit, gap * (gap_gain - 2).exp()]
        error = unit * torch.linalg.vector_norm(torch.stack(errors, -1), dim=-1)
        return widen(plain + trust[..., None] * (adjusted - plain), error), trust
