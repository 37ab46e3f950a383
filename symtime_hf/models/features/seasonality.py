"""Finding a series' periods, and what other cycles say of each step.

This is the paper's split into trend and periodic parts, made an input of the network. It has no weights.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.features.scaling import TINY, Rows, masked_mean, pick, running_total

NUM_PERIODS = 3
NUM_CYCLES = 8
NUM_PROFILES = 1 + 2 * NUM_PERIODS  # none, then a quick and a steady one for each period
LONGEST_FREE_PERIOD = 384
CALENDAR = (4, 7, 12, 24, 48, 52, 96, 144, 168, 288, 336, 364, 672, 1008)


def find_periods(signals: Tensor, start: Tensor, patch_length: int, at: list[int]) -> tuple[Tensor, Tensor]:
    """Three periods and their strengths, each (rows, len(at), 3), from the steps up to the end of the patches `at`.

    `signals` (rows, 2, time) holds a series' changes and its swings about a moving average, zero before `start`.
    A lag is strong when it repeats a signal better than the shorter lags do on average. The first two periods
    are the best for each signal; the third is the best calendar period left. A period of 1 means none.
    """
    length, device = signals.shape[-1], signals.device
    calendar = [lag for lag in CALENDAR if lag < length]
    free = min(LONGEST_FREE_PERIOD, length - 1)
    listed = [*range(1, free + 1), *(lag for lag in calendar if lag > free)]
    lags = torch.tensor(listed, device=device)
    ends = torch.arange(patch_length, length + 1, patch_length, device=device)[:, None]

    products = _lag_products(signals, patch_length, free, listed[free:])
    with torch.autocast(device.type, enabled=False):
        products, ends = (ends[at] >= ends.T).float() @ products, ends[at]

    energy = running_total(signals.square())
    mismatch, pairs = lag_mismatch(energy, products, start, ends, lags)
    doubt = pairs.clamp_min(1).rsqrt()
    chance = 2 * energy[:, :, ends] / (ends - start[:, None, None]).clamp_min(1)
    # Differencing makes neighbours disagree, which would flatter every lag just above 1.
    mismatch = torch.cat([torch.minimum(mismatch[..., :1], chance), mismatch[..., 1:]], -1)
    usual = mean_so_far(mismatch)
    floor = usual * (0.01 + 2 * doubt.square()) + TINY
    strength = ((usual + floor) / (mismatch + floor)).log()

    customary = torch.tensor([float(lag in calendar) for lag in listed], device=device)
    score = (strength + doubt * (customary * 0.9 - 1.5) + 0.05 * customary) * lags**-0.2
    score = score.masked_fill((pairs < (lags / 4).clamp_min(3)) | (lags == 1), -9.0)

    def best(score: Tensor, strength: Tensor, lags: Tensor) -> tuple[Tensor, Tensor]:
        top, index = score.max(-1, keepdim=True)
        return torch.where(top > -9, lags[index], 1), torch.where(top > -9, strength.gather(-1, index), 0.0)

    def near(lags: Tensor, period: Tensor) -> Tensor:
        return (lags.float() - period.float()).abs() <= 0.12 * period

    first = best(score[:, 0], strength[:, 0], lags)
    second = best(score[:, 1].masked_fill(near(lags, first[0]), -9.0), strength[:, 1], lags)
    kept = [0, *(listed.index(lag) for lag in calendar)]
    lags, score = lags[kept], score[..., kept].mean(1)
    # A week of days, or a year of weeks, tells more than another few of them.
    nested = (lags == 7 * first[0]) | (lags == 7 * second[0]) | (lags == 52 * first[0])
    score = torch.where(nested & (score > 0), 2 * score, score)
    score = score.masked_fill(near(lags, first[0]) | near(lags, second[0]), -9.0)
    third = best(score, strength[..., kept].mean(1), lags)
    periods, strengths = zip(first, second, third, strict=True)
    return torch.cat(periods, -1), torch.cat(strengths, -1)


def lag_mismatch(energy: Tensor, products: Tensor, start: Tensor, ends: Tensor, lags: Tensor) -> tuple[Tensor, Tensor]:
    """The mean squared difference between steps `lags` apart, and the number of such pairs.

    Args:
        energy: (rows, signals, time + 1) the running total of the signals' squares.
        products: (rows, signals, ends, lags) the sums of the pairs' products, from `start` (rows, 1) to each of `ends`.
    """
    first = (start + lags).clamp_max(energy.shape[2] - 1)[:, None].expand(-1, energy.shape[1], -1)
    last = (ends - lags).clamp_min(0)
    later = energy[:, :, ends] - energy.gather(2, first)[:, :, None]
    earlier = energy.index_select(2, last.flatten()).unflatten(2, last.shape)
    pairs = ((ends - lags).float() - start[:, None].float())[:, None]
    return (later + earlier - 2 * products).clamp_min(0) / pairs.clamp_min(1), pairs


def mean_so_far(mismatch: Tensor) -> Tensor:
    """What a lag must beat: the mean mismatch of the lags up to it."""
    return mismatch.cumsum(-1) / torch.arange(1, mismatch.shape[-1] + 1, device=mismatch.device)


def _lag_products(signals: Tensor, patch_length: int, free: int, further: list[int]) -> Tensor:
    """(rows, 2, patches, lags): each patch times the steps 1 to `free` before it, then those `further` back."""
    steps = signals.unflatten(2, (-1, patch_length, 1)).unbind(3)
    earlier = F.pad(signals, (free, 0)).unfold(2, free + patch_length, patch_length)
    near = steps[0] * earlier[..., :free]
    for step in range(1, patch_length):
        near.addcmul_(steps[step], earlier[..., step : step + free])
    far = (signals * F.pad(signals[..., :-lag], (lag, 0)) for lag in further)
    return torch.cat([near.flip(-1), *(x.unflatten(2, (-1, patch_length)).sum(-1, keepdim=True) for x in far)], -1)


@dataclass
class Profiles:
    shapes: Tensor  # (rows, patches, NUM_PROFILES, steps) the seasonal part of each step
    known: Tensor  # (rows, patches, NUM_PROFILES, steps) 1 where some cycle had that step
    scatter: Tensor  # (rows, patches, NUM_PERIODS, steps) how far the cycles disagree


def fold(rows: Rows, filled: Tensor, periods: Tensor, steps: Tensor, cycles: Tensor, ends: Tensor | int) -> Profiles:
    """Average the values some whole cycles from `steps`, each less the mean of the cycle around it.

    Args:
        filled: (rows, time) the values, with gaps filled.
        periods: (rows, patches, NUM_PERIODS).
        steps: (rows, patches, NUM_PERIODS, steps), or what broadcasts to it.
        cycles: (cycles,) how many periods away to look; negative is back.
        ends: (patches, 1, 1, 1) the first step that a patch may not read.
    """
    length, start = filled.shape[1], rows.start[..., None, None, None]
    period = periods[..., None, None]
    source = steps[..., None, :] + cycles[:, None] * period  # (rows, patches, periods, cycles, steps)
    # These indices are the largest tensors of a forecast, so they are changed in place.
    first = (source - period // 2).clamp_(start, (ends - period).clamp_min(0))
    source = source.clamp_(-1, length).add_(1)
    present, values = (pick(F.pad(x.float(), (1, 1)), source) for x in (rows.observed, filled))
    total = running_total(filled).float()
    level = (pick(total, first + period) - pick(total, first)) / period.float()
    seasonal = (values - level) * (period > 1).float()

    distance = cycles.abs()[:, None]
    quick, weight = masked_mean(seasonal, present * 0.4**distance, -2), present * 0.92**distance
    # One reweighting toward the median, so that a holiday or a spike does not return every cycle.
    miss = (seasonal - masked_mean(seasonal, weight, -2)).abs()
    scatter = masked_mean(miss, weight, -2)
    steady = masked_mean(seasonal, weight / (miss + (scatter / 2 + TINY)), -2)

    known = present.amax(-2)
    shapes = F.pad(torch.cat([quick, steady], 2).squeeze(3), (0, 0, 1, 0))
    return Profiles(shapes, F.pad(torch.cat([known, known], 2), (0, 0, 1, 0), value=1.0), scatter.squeeze(3))
