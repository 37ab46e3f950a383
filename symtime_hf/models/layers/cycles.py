"""A cycle, such as a day, that is learned from long data, for forecasts from a context too short to show it."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

HARMONICS = 4
PARTS = 24  # changes are compared over this part of a cycle, where they stand out from the noise
EMBEDDING_GAIN = 8  # the embeddings start at zero, and must grow within a short run


class SharedCycle(nn.Module):
    """Each channel's usual course through a cycle, and an embedding of each channel at each phase.

    A window needs no date: it is placed where all its channels together fit the cycle best.
    """

    profile: Tensor  # (channels, length)
    unit: Tensor  # (channels, 1) the size of each channel's changes

    def __init__(self, length: int, channels: int, width: int) -> None:
        super().__init__()
        self.channels, self.length, self.lag = channels, length, max(1, length // PARTS)
        self.register_buffer("profile", torch.zeros(channels, length))
        self.register_buffer("unit", torch.zeros(channels, 1))
        self.embeddings = nn.Parameter(torch.zeros(2 * HARMONICS + 1, channels * width))

    @torch.no_grad()
    def fit(self, values: Tensor) -> None:
        if values.ndim != 2 or values.shape[1] != self.channels or len(values) < 2 * self.length:
            wanted = f"(time, {self.channels}), of at least {2 * self.length} steps"
            raise ValueError(f"A cycle is learned from values of shape {wanted}, not {tuple(values.shape)}.")
        values = torch.where(values.isfinite(), values.double(), torch.nan).T
        cycles = values.unfold(1, self.length, self.length)
        self.profile.copy_((cycles - cycles.nanmean(2, keepdim=True)).nanmean(1).nan_to_num())
        self.unit.copy_(self._changes(values).square().mean(1, keepdim=True).sqrt())

    def forward(self, series: Tensor, horizon: int) -> tuple[Tensor, Tensor]:
        """For `series` (batch * channels, time): the cycle through it and the horizon, and each row's embedding."""
        if not self.unit.any():
            raise ValueError("This model has not learned its cycle; call fit_cycle with the training part's values.")
        steps = torch.arange(-series.shape[1], horizon, device=series.device)
        every = torch.arange(self.length, device=series.device)[:, None]
        expected = self._changes((self.profile / self.unit).nan_to_num()[:, (every + steps[:-horizon]) % self.length])
        found = F.normalize(self._changes(series), dim=1, eps=1e-300).unflatten(0, (-1, self.channels))
        phase = torch.einsum("bct,cpt->bp", found, expected.double()).argmax(1, keepdim=True)

        usual = self.profile[:, (phase + steps) % self.length].transpose(0, 1).flatten(0, 1)
        turns = 2 * torch.pi / self.length * phase * torch.arange(1, HARMONICS + 1, device=series.device)
        clock = F.pad(torch.cat([turns.sin(), turns.cos()], 1), (1, 0), value=1.0).to(self.embeddings.dtype)
        return usual, (EMBEDDING_GAIN * clock @ self.embeddings).view(len(series), -1)

    def _changes(self, values: Tensor) -> Tensor:
        return (values[..., self.lag :] - values[..., : -self.lag]).nan_to_num()
