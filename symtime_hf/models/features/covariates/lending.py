"""What the series of one table tell each other: a prior for each covariate's slope, and the season that they share.

Both are in shares of a series' level, so that large and small series compare.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.features.covariates.calendar import LongSeason, needs_calendar
from symtime_hf.models.features.covariates.fitting import Problem
from symtime_hf.models.features.covariates.inputs import Inputs
from symtime_hf.models.features.covariates.link import Link
from symtime_hf.models.features.covariates.steps import Steps

_VAGUE = 4.0  # the prior variance of a lender's slopes, in standard units
_LOADING_VARIANCE = 0.1


def fit_slopes(series: Tensor, covariates: Tensor, periods: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """What `series` (rows, 1, past) alone says of straight lines in `covariates` (rows, columns, past).

    Returns:
        The slopes for a unit of each covariate and their precisions, (rows, columns), and the residual on the link.
    """
    steps = Steps.of(series.isfinite(), 0, periods)
    inputs, link = Inputs.of(covariates, steps), Link.of(series)
    prior = inputs.values.new_tensor([0.0, _VAGUE]).expand(*covariates.shape[:2], 2)
    problem = Problem(link(series), inputs.values, steps, prior)
    lines = problem.fit([], problem.whitening(problem.fit([], problem.whitening())))
    variance = lines.posterior.covariance.diagonal(dim1=1, dim2=2)
    determined = (1 - variance / _VAGUE).clamp_min(1e-6)
    unit = (inputs.unit * link.level / link.spread)[..., 0]
    precision = torch.where(determined > 0.01, determined / variance, 0.0) * unit.square()
    return lines.posterior.weights[..., 0] / determined / unit, precision, problem.target - lines.total


def pool_slopes(slopes: Tensor, precisions: Tensor) -> Tensor:
    """(columns, 2): the mean and variance of one more series' slope, from those of some (lenders, columns).

    This is a random-effects meta-analysis, by maximum likelihood. It is NaN where no lender knows anything.
    """
    informed, noise = precisions > 0, 1 / precisions
    between = torch.where(informed, slopes, torch.nan).square().nanmean(0)
    for _ in range(8):
        weights = 1 / (noise + between)
        mean = (weights * slopes).sum(0) / weights.sum(0)
        excess = torch.where(informed, (slopes - mean).square() - noise, 0.0)
        between = ((weights.square() * excess).sum(0) / weights.square().sum(0)).clamp_min(0)
    unseen = mean.square() * (0.01 + 1 / informed.sum(0).square())  # a few lenders say little of how series differ
    return torch.stack([mean, between + 1 / weights.sum(0) + unseen], 1)


def common_season(residuals: Tensor, link: Link, periods: Tensor, past: int, horizon: int) -> tuple[Tensor, Tensor]:
    """The lenders' median swing, back at least `past` steps, and its season, which goes on over the `horizon`.

    `residuals` (lenders, 1, time) are on `link`, with NaN where missing, and `periods` is (1, any).
    """
    seen = residuals.isfinite()
    season = LongSeason(seen, 0, periods.expand(len(seen), -1))
    whole = seen.sum(2, keepdim=True) >= 0.75 * season.length
    swings = torch.where(seen & whole, season.swings(residuals.nan_to_num()) * link.spread / link.level, torch.nan)
    median = F.pad(swings.nanquantile(0.5, 0, keepdim=True).float(), (max(0, past - seen.shape[2]), 0), value=torch.nan)
    scale = median.abs().nanmean().nan_to_num() + 1e-9
    found, _ = LongSeason(median.isfinite(), horizon, periods).recall(
        median.nan_to_num() / scale, bool(whole.sum() >= 3)
    )
    return median[0, 0], found[0, 0] * scale


def lend_season(series: Tensor, periods: Tensor, swing: Tensor, season: Tensor) -> Tensor:
    """`season` (rows, past + horizon), as far as each of `series` (rows, 1, past) follows `swing` (rows, past).

    A series too short to show it is taken to follow in full, and one that shows its own season gets nothing.
    """
    link = Link.of(series)
    own = torch.where(series.isfinite(), link(series) * link.spread / link.level, torch.nan)[:, 0].diff()
    paired = (own + swing.diff()).isfinite()
    own, common = own.nan_to_num() * paired, swing.diff().nan_to_num() * paired
    noise = 2 * (own - common).square().sum(1) / paired.sum(1).clamp_min(1) / _LOADING_VARIANCE + 1e-12
    loading = (((own * common).sum(1) + noise) / (common.square().sum(1) + noise)).clamp(0, 3)
    loading = loading * needs_calendar(series[:, 0], periods)[:, 0]
    return link.change_of((loading[:, None] * season.nan_to_num())[:, None] * link.level / link.spread)[:, 0]
