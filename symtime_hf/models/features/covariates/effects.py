"""The effects of a series' covariates: straight lines for all of them, then lags, curves and products for the best."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.features.covariates.basis import Basis, Block
from symtime_hf.models.features.covariates.filters import delay, fading_mean, pick_columns, steps_of
from symtime_hf.models.features.covariates.fitting import Fit, Problem
from symtime_hf.models.features.covariates.inputs import Inputs
from symtime_hf.models.features.covariates.link import ADDITIVE, MIXED, PROPORTIONAL, Link
from symtime_hf.models.features.covariates.screening import chance_of_effect, find_lags, most_promising
from symtime_hf.models.features.covariates.steps import Steps
from symtime_hf.models.features.covariates.whitening import Whitening
from symtime_hf.models.features.scaling import masked_mean

_MARGIN = 0.02  # by which the logarithm has to do better
_LAG_ODDS = 2.0  # the log odds against a lag that the search has found


@dataclass(frozen=True)
class Effects:
    """On the scale of `link`."""

    link: Link
    total: Tensor  # (rows, 1, past + horizon)
    parts: Tensor  # (rows, columns, horizon), which add up to the total
    variance: Tensor  # (rows, 1, horizon) of the total
    unsure: Tensor  # (rows, 1, past) the steps at which a missing covariate hides what the series did by itself

    @classmethod
    def none(cls, link: Link, steps: Steps) -> "Effects":
        zeros = torch.zeros_like(steps.phase, dtype=torch.float32)
        past, ahead = zeros.tensor_split([steps.past], 2)
        return cls(link, zeros, ahead, ahead, past > 0)


def fit_effects(
    series: Tensor, covariates: Tensor, known: int, steps: Steps, shared_slopes: Tensor | None, shared_season: Tensor
) -> Effects:
    """The effects of `covariates` (rows, columns, past + horizon) on `series` (rows, 1, past). NaN is missing.

    Args:
        known: how many of the columns, which come first, are known ahead. The rest act only after a lag.
        shared_slopes: (rows, known, 2), and
        shared_season: (rows, 1, past + horizon), from `lending`.
    """
    if not known:  # the lines need a column, so they get one that never changes
        effects = fit_effects(series, F.pad(covariates, (0, 0, 1, 0)), 1, steps, None, shared_season)
        return replace(effects, parts=effects.parts[:, 1:])
    inputs, link, past = Inputs.of(covariates, steps), Link.of(series), steps.past
    x = inputs.values
    prior = covariates.new_full((x.shape[0], known, 2), torch.nan) if shared_slopes is None else shared_slopes
    unit = inputs.unit[:, :known] * link.level / link.spread
    prior = (prior * torch.cat([unit, unit.square()], 2)).float()

    def on(link: Link) -> Problem:
        return Problem(link(series) - link.of_change(shared_season[..., :past]), x[:, :known], steps, prior)

    problem = on(link)
    lines = problem.fit([], problem.whitening())
    whiten = problem.whitening(lines)
    lines = problem.fit([], whiten, lines)
    link = _best_link(series, link, problem, whiten, lines)
    problem = on(link)
    whiten = problem.whitening(lines)
    lines = problem.fit([], whiten, lines)

    errors = whiten(problem.target - lines.total[..., :past])
    leaders, lags, clear = find_lags(x, errors, whiten)
    lagged = delay(pick_columns(x, leaders), lags) * clear
    curved, evidence = most_promising(problem.x, lines.posterior.weights[..., 0], errors, whiten)
    basis = Basis(
        pick_columns(x, curved), pick_columns(inputs.numeric, curved), steps, steps.profile(problem.target), known
    )
    active = chance_of_effect(evidence, known)
    late = torch.stack([lagged, fading_mean(lagged, 2.0), 0.2 * lagged.square()], 2)
    blocks = [Block(late, torch.full_like(lagged[..., 0], _LAG_ODDS)), *basis.separate(active)]
    fit = problem.fit(blocks, whiten, lines)
    separate, whiten = pick_columns(fit.parts[0], curved) + sum(fit.parts[2:]), problem.whitening(fit)
    active = chance_of_effect(whiten(separate).square().sum(2), known)
    blocks = [blocks[0], *basis.separate(active)]
    fit = problem.fit(blocks + basis.joint(active, separate), whiten, fit)

    straight, delayed, *further = fit.parts
    own = sum(further[: len(blocks) - 1]) + basis.share_out(further[len(blocks) - 1 :], separate)
    parts = F.pad(straight, (0, 0, 0, x.shape[1] - known)).scatter_add(1, curved[..., None].expand_as(own), own)
    # Where a covariate is missing, its effect may be anything that it has been.
    unknown = torch.cat(
        [inputs.unknown, 1 - delay(1 - pick_columns(inputs.unknown, leaders), lags) * (steps_of(x) >= lags)], 1
    )
    power = masked_mean(
        steps.deviations(torch.cat([parts, delayed], 1)).square(), steps.seen * (1 - unknown[..., :past])
    )
    hidden, variance = (power.mT @ unknown).tensor_split([past], 2)
    parts = parts.scatter_add(1, leaders[..., None].expand_as(delayed), delayed)
    total = parts.sum(1, keepdim=True)
    noise = masked_mean(steps.deviations(problem.target - total[..., :past]).square(), steps.seen / (hidden + 1e-3))
    return Effects(link, total, parts[..., past:], variance + fit.doubt(steps)[:, None], hidden > 2 * noise + 1e-3)


def _best_link(series: Tensor, mixed: Link, problem: Problem, whiten: Whitening, lines: Fit) -> Link:
    """The link on which straight lines miss the least, in the series' own units. A near tie goes to the mixed one."""
    steps, shifts = problem.steps, series.new_tensor([MIXED, PROPORTIONAL, ADDITIVE])
    links = mixed.shifted(shifts[:, None])
    linked, x = links(series), whiten.errors(problem.x)
    errors = whiten.errors(problem.target + linked - linked[:, :1]) - lines.posterior.weights.mT @ x
    errors = errors - (errors * whiten.gain.square()) @ x.mT @ lines.posterior.covariance @ x
    misses = steps.mean(errors.abs() * links.slope(linked - errors / 2)) + 1e-3
    chance, zeros = 4 / steps.seen.sum(2, keepdim=True).clamp_min(1), steps.mean((series == 0).float())
    handicaps = torch.cat([torch.zeros_like(chance), chance + _MARGIN + zeros, chance], 1)
    return mixed.shifted(shifts[(misses * (1 + handicaps)).argmin(1, keepdim=True)])
