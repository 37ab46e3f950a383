"""A head that corrects each channel's filled values by what the other channels did at the same steps."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from symtime_hf.models.features.scaling import check_channels, differences, masked_mean

WIDTH = 192
REACH = 2  # steps on each side


class ChannelMixer(nn.Module):
    """A small network over all the channels' changes around each step. Until it is trained, it corrects nothing."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = channels
        self.read = nn.Linear(channels * (4 * REACH + 3), 2 * WIDTH)
        self.think = nn.Linear(WIDTH, 2 * WIDTH)
        self.write = nn.Linear(WIDTH, channels)
        self.write.initial_gain = 0.0  # type: ignore[assignment]

    def forward(self, series: Tensor, point: Tensor, channels: int) -> Tensor:
        """What to add to `point`, the filling of `series`; all are (batch * channels, time)."""
        check_channels(channels, self.channels)
        missing = series.isnan()
        change = differences(torch.where(missing, point.detach(), series)).nan_to_num()
        unit = masked_mean(change.abs(), (~missing).double())
        change = (change / torch.where(unit > 0, unit, 1.0)).clamp(-10, 10).float()
        near = F.pad(change, (REACH - 1, REACH)).unfold(1, 2 * REACH, 1)
        bend = near[..., REACH - 1] - near[..., REACH]
        gaps = F.pad(missing.float(), (REACH, REACH), value=1.0).unfold(1, 2 * REACH + 1, 1)
        features = torch.cat([near / 2, gaps * 2 - 0.6, torch.stack([bend * missing, bend * ~missing], -1)], -1)
        features = features.unflatten(0, (-1, channels)).transpose(1, 2).flatten(2)
        # Gates let a channel count only where it is observed.
        hidden = F.glu(self.read(features.to(self.read.weight.dtype)))
        hidden = hidden + F.glu(self.think(hidden))
        return self.write(hidden).transpose(1, 2).flatten(0, 1) * unit
