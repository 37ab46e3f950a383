"""A forecast's past as the network saw it, for what is worked out from the forecast: its paths and its level."""

from dataclasses import dataclass

from torch import Tensor

from symtime_hf.models.features.covariates.adjustment import Adjustment
from symtime_hf.models.features.covariates.arguments import adjust
from symtime_hf.models.features.seasonal_adjustment import forecast_level


@dataclass(frozen=True)
class Past:
    """`values` are (rows, time), with NaN where missing."""

    values: Tensor
    adjustment: Adjustment | None = None
    periods: Tensor | None = None

    @classmethod
    def of(
        cls,
        values: Tensor,
        horizon: int,
        future_covariates: Tensor | None = None,
        past_covariates: Tensor | None = None,
        periods: Tensor | None = None,
        channels: int = 1,
    ) -> "Past":
        """The covariates and `periods` are as for `SymTimeForForecasting`: one for every `channels` rows."""
        adjustment = adjust(values, channels, horizon, future_covariates, past_covariates, periods, None, None)
        return cls(values, adjustment, None if periods is None else periods.repeat_interleave(channels, 0))

    @property
    def remainder(self) -> Tensor:
        """`values` without the covariates' effects and the calendar's long season."""
        return self.values if self.adjustment is None else self.adjustment.remainder

    def level_of(self, forecast: Tensor) -> Tensor:
        """The part that is not seasonal of `forecast` (rows, horizon), a mean without the covariates' effects."""
        if self.adjustment is not None:
            factor, offset = self.adjustment.effects.link.affine(self.adjustment.season)
            forecast = (forecast - offset[:, 0]) / factor[:, 0]
        return forecast_level(self.remainder, forecast, self.periods)
