"""Finding a series' periods."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from symtime_hf.models.constants import remembered
from symtime_hf.models.features.scaling import TINY, running_total

NUM_PERIODS = 3
LONGEST_FREE_PERIOD = 384
CALENDAR = (4, 7, 12, 24, 48, 52, 96, 144, 168, 288, 336, 364, 672, 1008)
_NONE = -9.0  # the score of a lag that cannot be a period


@dataclass(frozen=True)
class _Search:
    """The lags to try, every one up to `free` and then those `further` back, at the ends of some patches."""

    free: int
    further: list[int]
    lags: Tensor  # (lags,) float, like the next four
    fewest_pairs: Tensor
    prior: Tensor  # what a lag is worth for being in the calendar
    caution: Tensor  # what it loses for each unit of doubt
    brevity: Tensor
    calendar: Tensor  # the places of lag 1 and of the calendar's lags
    ends: Tensor  # (ends, 1)
    before: Tensor  # (ends, patches) 1 for the patches up to each end


@remembered
def _search(length: int, patch_length: int, at: tuple[int, ...], device: torch.device) -> _Search:
    free = min(LONGEST_FREE_PERIOD, length - 1)
    further = [lag for lag in CALENDAR if free < lag < length]
    listed = [*range(1, free + 1), *further]
    lags = torch.tensor(listed, dtype=torch.float32, device=device)
    customary = lags.new_tensor([lag in CALENDAR for lag in listed])
    ends = torch.arange(patch_length, length + 1, patch_length, device=device)[:, None]
    return _Search(
        free,
        further,
        lags,
        fewest_pairs=(lags / 4).clamp_min(3).masked_fill(lags == 1, torch.inf),
        prior=0.05 * customary,
        caution=1.5 - 0.9 * customary,
        brevity=lags**-0.2,
        calendar=ends.new_tensor([place for place, lag in enumerate(listed) if lag == 1 or lag in CALENDAR]),
        ends=ends[list(at)],
        before=(ends[list(at)] >= ends.T).float(),
    )


def find_periods(signals: Tensor, start: Tensor, patch_length: int, at: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """Three periods and their strengths, each (rows, len(at), 3), from the steps up to the end of the patches `at`.

    `signals` (rows, 2, time) holds a series' changes and its swings about a moving average, zero before `start`.
    A lag is strong when it repeats a signal better than the shorter lags do on average. The first two periods
    are the best for each signal; the third is the best calendar period left. A period of 1 means none.
    """
    search = _search(signals.shape[-1], patch_length, at, signals.device)
    lags, ends = search.lags, search.ends
    products = search.before @ _lag_products(signals, patch_length, search.free, search.further)
    energy = running_total(signals.square())
    mismatch, pairs = lag_mismatch(energy, products, start, ends, lags.long())
    chance = 2 * energy[:, :, ends] / (ends - start[:, None, None]).clamp_min(1)
    # Differencing makes neighbours disagree, which would flatter every lag just above 1.
    mismatch = torch.cat([torch.minimum(mismatch[..., :1], chance), mismatch[..., 1:]], -1)
    usual, doubt = mean_so_far(mismatch), pairs.clamp_min(1).rsqrt()
    floor = usual * (0.01 + 2 * doubt.square()) + TINY
    strength = ((usual + floor) / (mismatch + floor)).log()
    score = (strength + (search.prior - doubt * search.caution)) * search.brevity
    score = score.masked_fill(pairs < search.fewest_pairs, _NONE)

    def best(score: Tensor, strength: Tensor, lags: Tensor) -> tuple[Tensor, Tensor]:
        index = score.max(-1, keepdim=True).indices  # with no candidate it is the first, which is lag 1
        return lags[index], strength.gather(-1, index)

    def apart(score: Tensor, lags: Tensor, period: Tensor) -> Tensor:
        return score.masked_fill((lags - period).abs() <= 0.12 * period, _NONE)

    scores, strengths = score.unbind(1), strength.unbind(1)
    first = best(scores[0], strengths[0], lags)
    second = best(apart(scores[1], lags, first[0]), strengths[1], lags)
    lags = lags[search.calendar]
    score, strength = (x.index_select(3, search.calendar).mean(1) for x in (score, strength))
    # A week of days, or a year of weeks, tells more than another few of them.
    nested = (lags == 7 * first[0]) | (lags == 7 * second[0]) | (lags == 52 * first[0])
    score = torch.where(nested, score + score.relu(), score)
    third = best(apart(apart(score, lags, first[0]), lags, second[0]), strength, lags)
    periods, found = (torch.cat(parts, -1) for parts in zip(first, second, third, strict=True))
    return periods.long(), torch.where(periods > 1, found, 0.0)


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
        near.addcmul_(steps[step], earlier.narrow(3, step, free))
    far = (signals * F.pad(signals[..., :-lag], (lag, 0)) for lag in further)
    return torch.cat([near.flip(-1), *(x.unflatten(2, (-1, patch_length)).sum(-1, keepdim=True) for x in far)], -1)
