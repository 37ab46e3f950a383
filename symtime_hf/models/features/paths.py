"""Joint paths from each step's quantiles, through a Gaussian copula.

The quantiles say how far off each step may be, and not whether the steps err together, which decides how far off
their sum may be. That comes from the series' own history: it is compared with a grid of ARIMA(1, 1, 2) processes, from
white noise to a smooth trend, and the errors get the correlation that forecasts of the likeliest ones would have.
"""

import math
from functools import cache, lru_cache
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.configuration import MEDIAN, QUANTILE_LEVELS
from symtime_hf.models.features.outliers import hide_outliers
from symtime_hf.models.features.past import Past
from symtime_hf.models.features.seasonal_adjustment import remove_seasons
from symtime_hf.models.layers.quantiles import normal_scores

HISTORY = 1024
"""The latest steps from which the correlation is estimated."""

# (1 - ar B)(1 - B) y = (1 - fading B)(1 - ma B) e. With a `fading` of 1 no shock lasts, and with 0 all of it does.
_GRID = [
    (fading, ar, ma)
    for fading, ar, ma in product(
        (1, 0.99, 0.97, 0.94, 0.9, 0.8, 0.6, 0.3, 0),
        (0, 0.2, 0.4, 0.6, 0.75, 0.85, 0.92, 0.97),
        (-0.5, 0, 0.3, 0.6, 0.8),
    )
    if ma == 0 or ma < min(ar, fading)
]
_TERM_COST = 3.0  # in log likelihood, for each coefficient that is neither 0 nor 1
_LENGTHS = (1, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)
_SUM_PATHS = 1024
_MOST_DRAWS = 2**22  # at once, so that memory stays bounded


def sample_paths(quantiles: Tensor, past: Past, noise: Tensor, nonnegative: bool | None = None) -> Tensor:
    """(rows, paths, horizon), in which each step's values fall one into each of `paths` equally likely slices.

    Args:
        quantiles: (rows, horizon, levels), at `QUANTILE_LEVELS`.
        past: What they were forecast from.
        noise: (rows, horizon + 1, paths), independent standard normal draws.
        nonnegative: Whether to stop at zero. By default, the rows that never went below it do.
    """
    scores = _correlate(noise, *_dependence(past.remainder, quantiles.shape[1]))
    paths, order = scores.shape[-1], scores.argsort(-1)
    # A step's smallest of n uniform draws gives a fresh uniform one, which places all its values within their slices.
    within = torch.special.ndtr(-scores.gather(-1, order[..., :1]).double()).pow(paths).clamp(1e-9, 1 - 1e-9)
    slices = torch.special.ndtri((torch.arange(paths, device=noise.device) + 1 - within) / paths)
    values = _at_scores(quantiles, torch.empty_like(slices).scatter_(-1, order, slices))
    return values.clamp_min(_floor(quantiles, past, nonnegative)).mT


def running_total_quantiles(quantiles: Tensor, past: Past, nonnegative: bool | None = None) -> Tensor:
    """The quantiles (rows, horizon, levels) of the sum up to each step. Arguments are as for `sample_paths`."""
    horizon, median = quantiles.shape[1], quantiles[..., MEDIAN, None].double()
    noise = _even_noise(horizon + 1).to(quantiles.device)
    places = [round(level * (_SUM_PATHS - 1)) for level in QUANTILE_LEVELS]
    # Distances from the median are small enough for float32, whatever the series' level.
    spread, floor = quantiles - median, _floor(quantiles, past, nonnegative) - median
    unit = spread.abs().amax((1, 2), keepdim=True).clamp_min(1e-300)
    inputs = (spread / unit).float(), (floor / unit).float(), *_dependence(past.remainder, horizon)
    found = []
    for own, lowest, response, shared in zip(
        *(x.split(max(1, _MOST_DRAWS // noise.numel())) for x in inputs), strict=True
    ):
        sums = _at_scores(own, _correlate(noise, response, shared)).clamp_min(lowest).cumsum(1)
        found.append(np.sort(sums.cpu().numpy())[..., places])  # many times as fast as torch's sort on a CPU
    totals = median.cumsum(1) + unit * unit.new_tensor(np.concatenate(found))
    lowest = _floor(quantiles, past, nonnegative)
    # A sum of counts is a whole number, often zero, which an interval that starts just above it would miss.
    counts = (lowest == 0) & (past.values.nan_to_num() % 1 == 0).all(1)[:, None, None]
    first = quantiles[:, :1].masked_fill(counts & (quantiles[:, :1] < 0.5), 0.0)  # one step needs no sampling
    totals = torch.cat([first, torch.where(counts, totals.round(), totals)[:, 1:]], 1)
    return torch.where(lowest == 0, totals.clamp_min(0).cummax(1).values, totals)


def _dependence(past: Tensor, horizon: int) -> tuple[Tensor, Tensor]:
    """What one shock adds to each later step (rows, horizon), and the share of variance (rows, 1) that all steps have
    in common because the level itself is an estimate."""
    series = remove_seasons(hide_outliers(past[:, -HISTORY:].double()))[0]
    seen = ~series.isnan()
    series, count = series.gather(1, seen.argsort(dim=1, stable=True)), seen.sum(1)  # gaps are closed up
    fading, ar, ma = series.new_tensor(_GRID).T[..., None]
    log_odds = -_TERM_COST * ((fading % 1 != 0).double() + (ar != 0) + (ma != 0)).T.repeat(len(series), 1)
    # Rows of about one length share a transform.
    ladder = count.new_tensor(_LENGTHS)
    lengths = ladder[torch.bucketize(count.clamp_min(1), ladder, right=True) - 1]
    for length in lengths[lengths > 1].unique().tolist():
        log_odds[lengths == length] += _log_likelihoods(series[lengths == length, -length:])

    response = ar ** torch.arange(horizon, device=past.device)
    for root in (fading, ma):
        response = response - root * F.pad(response, (1, -1))
    # Odds are sharpened, as even a little of a lasting shock would dominate a long sum.
    return (2 * log_odds).softmax(1) @ response.cumsum(1), 1 / (count[:, None] + 1.0)


def _log_likelihoods(series: Tensor) -> Tensor:
    """(rows, processes), each with its best scale and drift. Their cosine transforms are all but independent."""
    length = series.shape[1]
    cosines, precision, line = (x.to(series.device) for x in _cosine_basis(length))
    centred = series - series[:, :1]
    waves = centred / centred.abs().amax(1, keepdim=True).clamp_min(1e-300) @ cosines
    steepness = line.square() @ precision
    left = waves.square() @ precision - ((waves * line) @ precision).square() / steepness
    found = (precision.log().sum(0) - steepness.log() - (length - 2) * left.clamp_min(1e-9).log()) / 2
    return found * (left.amax(1, keepdim=True) > 1e-9)  # a straight line says nothing


@cache
def _cosine_basis(length: int) -> tuple[Tensor, Tensor, Tensor]:
    """Cosines (time, waves), each process's inverse spectrum (waves, processes), and a straight line's transform."""
    time = torch.arange(length, dtype=torch.float64)
    angles = time[1:, None] * math.pi / length
    fading, ar, ma = (1 + root**2 - 2 * root * angles.cos() for root in time.new_tensor(_GRID).T)
    cosines = (angles * (time + 0.5)).cos().T
    return cosines, ar * (2 - 2 * angles.cos()) / (fading * ma), time @ cosines


@lru_cache(4)
def _even_noise(steps: int) -> Tensor:
    """(steps, paths) normal draws that cover the space more evenly than random ones, and are the same on every call."""
    uniform = torch.quasirandom.SobolEngine(steps, scramble=True, seed=0).draw(_SUM_PATHS)
    return torch.special.ndtri(uniform.clamp(1e-6, 1 - 1e-6)).T


def _correlate(noise: Tensor, response: Tensor, shared: Tensor) -> Tensor:
    """Standard normal scores (rows, horizon, paths) from `noise` ([rows,] horizon + 1, paths)."""
    horizon, response, shared = response.shape[1], response[..., None].to(noise), shared[..., None].to(noise)
    shocks, spread = noise[..., 1:, :], response.square().cumsum(1).sqrt()
    spectrum = torch.fft.rfft(response, 2 * horizon, -2) * torch.fft.rfft(shocks, 2 * horizon, -2)
    own = torch.fft.irfft(spectrum, 2 * horizon, -2)[:, :horizon]
    return own * ((1 - shared).sqrt() / spread) + shared.sqrt() * noise[..., :1, :]


def _at_scores(quantiles: Tensor, scores: Tensor) -> Tensor:
    """The quantile function at normal `scores` (rows, horizon, paths), with the straight tails that `mean_of` has."""
    knots = scores.new_tensor(normal_scores(QUANTILE_LEVELS))
    slopes = quantiles.diff() / knots.diff()
    piece = torch.bucketize(scores.contiguous(), knots[1:-1])
    return quantiles.gather(-1, piece) + slopes.gather(-1, piece) * (scores - knots[piece])


def _floor(quantiles: Tensor, past: Past, nonnegative: bool | None) -> Tensor:
    """(rows, 1, 1): zero for the rows that stop there, else minus infinity."""
    stops = ~(past.values < 0).any(1) & (quantiles >= 0).flatten(1).all(1)
    stops = stops if nonnegative is None else torch.full_like(stops, nonnegative)
    return torch.where(stops, 0.0, -torch.inf).double()[:, None, None]
