"""Which steps of a series were observed, and their places in its seasons."""

from dataclasses import dataclass

import torch
from torch import Tensor

from symtime_hf.models.features.covariates.filters import latest_known, mean_by_phase, take
from symtime_hf.models.features.scaling import masked_mean


def has_profile(periods: Tensor, count: Tensor) -> Tensor:
    """Which `periods` (rows, any) are about whole, and fit four times into a history of `count` (rows, 1) values."""
    whole = periods.round()
    return (whole > 1) & (4 * whole <= count) & ((periods - whole).abs() < 0.2)


@dataclass(frozen=True)
class Steps:
    """The past and future steps of some rows."""

    seen: Tensor  # (rows, 1, past) 1 where the series was observed
    latest: Tensor  # (rows, 1, past) the last such step
    period: Tensor  # (rows, 1, 1) the shortest period, or 1
    phase: Tensor  # (rows, 1, past + horizon) the place in the longest period that has four cycles of history

    @classmethod
    def of(cls, observed: Tensor, horizon: int, periods: Tensor) -> "Steps":
        """`observed` is (rows, 1, past), and `periods` (rows, any) is in steps."""
        seen, whole = observed.float(), periods.round().long()[:, None]
        usable = has_profile(periods, seen.sum(2))[:, None]
        longest = torch.where(usable, whole, 1).amax(2, keepdim=True)
        shortest = torch.where(usable, whole, longest).amin(2, keepdim=True)
        time = torch.arange(-seen.shape[2], horizon, device=seen.device)
        return cls(seen, latest_known(observed), shortest, time % longest)

    @property
    def past(self) -> int:
        return self.seen.shape[2]

    def mean(self, x: Tensor) -> Tensor:
        """Over the observed steps."""
        return masked_mean(x[..., : self.past], self.seen)

    def spread(self, x: Tensor) -> Tensor:
        return self.mean((x - self.mean(x)).square()).sqrt()

    def profile(self, x: Tensor) -> Tensor:
        """The seasonal mean of the observed steps, over the past and the horizon."""
        return mean_by_phase(x[..., : self.past], self.seen, self.phase)

    def deviations(self, x: Tensor) -> Tensor:
        """The past without its seasonal mean. Across a gap in the series, it stands still."""
        x = x[..., : self.past]
        return take(x - mean_by_phase(x, self.seen, self.phase[..., : self.past]), self.latest)
