"""Taking the covariates' and the calendar's effects out of a series, and putting them back on its forecast."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.chunks import maybe
from symtime_hf.models.configuration import MEDIAN
from symtime_hf.models.devices import without_autocast
from symtime_hf.models.features.covariates.calendar import LongSeason, needs_calendar
from symtime_hf.models.features.covariates.effects import Effects, fit_effects
from symtime_hf.models.features.covariates.link import Link
from symtime_hf.models.features.covariates.steps import Steps
from symtime_hf.models.features.scaling import masked_mean

_EXPLAINED = 0.25  # the mean effect at a series' zeros, in spreads, from which it accounts for them


@dataclass(frozen=True)
class Adjustment:
    """A series is `factor * remainder + offset` at each step, and the network forecasts the remainder."""

    remainder: Tensor  # (rows, past)
    factor: Tensor  # (rows, past + horizon)
    offset: Tensor  # (rows, past + horizon)
    doubt: Tensor  # (rows, past + horizon) the standard error of the effects, on the link's scale
    effects: Effects
    season: Tensor  # (rows, 1, horizon) on the link's scale
    calendar_only: "Adjustment | None" = None  # if there are covariates, the same without their effects

    @classmethod
    @without_autocast
    def of(
        cls,
        series: Tensor,
        horizon: int,
        periods: Tensor,
        covariates: Tensor | None = None,
        known: int = 0,
        shared_slopes: Tensor | None = None,
        shared_season: Tensor | None = None,
    ) -> "Adjustment":
        """
        Args:
            series: (rows, past), with NaN where missing.
            periods: (rows, any), in steps; 1 or less is none.
            covariates: (rows, columns, past + horizon); the first `known` columns are known ahead.
            shared_slopes: (rows, known, 2), from `lending`.
            shared_season: (rows, past + horizon), from `lending`.
        """
        series, past = series.detach()[:, None], series.shape[1]
        steps = Steps.of(series.isfinite(), horizon, periods)
        lent = torch.zeros_like(steps.phase, dtype=series.dtype)
        lent = lent if shared_season is None else shared_season[:, None].nan_to_num()
        if covariates is None:
            effects = Effects.none(Link.of(series), steps)
        else:
            effects = fit_effects(series, covariates.detach(), known, steps, shared_slopes, lent)
        link, lent = effects.link, effects.link.of_change(lent)
        own = variance = torch.zeros_like(lent)
        if maybe(needed := needs_calendar(series[:, 0], periods)[..., None]):
            rest = link(series) - (effects.total + lent)[..., :past]
            own, variance = (x * needed for x in LongSeason(series.isfinite(), horizon, periods).recall(rest))

        def taking_out(effects: Effects, calendar_only: "Adjustment | None" = None) -> "Adjustment":
            factor, offset = (x[:, 0] for x in _affine(series, effects.total + lent + own, link, steps))
            remainder = (series[:, 0] - offset[:, :past]) / factor[:, :past]
            remainder = remainder.masked_fill(effects.unsure[:, 0], torch.nan)
            doubt = F.pad((effects.variance + variance[..., past:]).sqrt()[:, 0], (past, 0))
            return cls(remainder, factor, offset, doubt, effects, (lent + own)[..., past:], calendar_only)

        return taking_out(effects, None if covariates is None else taking_out(Effects.none(link, steps)))

    @property
    def alternatives(self) -> Tensor:
        """(2 * rows, past): the remainder, and then what the calendar alone leaves."""
        assert self.calendar_only is not None
        return torch.cat([self.remainder, self.calendar_only.remainder])

    def to(self, device: torch.device, non_blocking: bool = False) -> "Adjustment":
        """Pre-training makes adjustments with its batches, as they have no weights, and sends them to the model."""

        def moved(x: Any) -> Any:
            if x is None or isinstance(x, Tensor):
                return x if x is None else x.to(device, non_blocking=non_blocking)
            return type(x)(**{name: moved(value) for name, value in vars(x).items()})

        return moved(self)

    def restore(self, quantiles: Tensor, cut: Callable[[Tensor], Tensor] | None = None) -> tuple[Tensor, Tensor]:
        """The series' quantiles (rows, steps, levels) from the remainder's, and the doubt (rows, steps) in its units.

        They are of the horizon, or of the steps that `cut` takes from (rows, past + horizon).
        """
        factor, offset, doubt = (
            (cut(x) if cut else x[:, self.remainder.shape[1] :])[..., None].nan_to_num()
            for x in (self.factor, self.offset, self.doubt)
        )
        link, median = self.effects.link, quantiles[..., MEDIAN, None].detach()
        slope = (link.spread + link.bend * (median - link.centre)).clamp_min(0)
        return quantiles * factor + offset, (doubt * slope * factor)[..., 0]

    def in_units(self, mean: Tensor) -> Tensor:
        """(rows, horizon, columns): what each covariate adds where the remainder is `mean` (rows, horizon)."""
        past, link = self.remainder.shape[1], self.effects.link
        total, change = (
            self.effects.total[..., past:] + self.season,
            (self.factor[:, past:] - 1) * mean + self.offset[:, past:],
        )
        slope = link.spread + link.bend * (mean[:, None] - link.centre)
        return (self.effects.parts * torch.where(total.abs() > 1e-4, change[:, None] / total, slope)).mT


def _affine(series: Tensor, effect: Tensor, link: Link, steps: Steps) -> tuple[Tensor, Tensor]:
    """`link.affine`, but with no offset where the effects do not explain a series' many zeros, which stay zeros."""
    factor, offset = link.affine(effect)
    zeros = (series == 0).float()
    explained = masked_mean(steps.deviations(effect), zeros).abs() > _EXPLAINED
    chance = steps.mean((zeros - steps.profile(zeros)[..., : steps.past]).abs())
    sparse = (chance > 0.2) & ~explained & ~link.signed
    return torch.where(sparse, (factor + offset / link.level).clamp(0.1, 10.0), factor), torch.where(
        sparse, 0.0, offset
    )
