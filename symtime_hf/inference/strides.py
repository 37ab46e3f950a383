"""Strided views, which bring a period that is too long for the context within the model's reach."""

import numpy as np
from scipy import fft

from symtime_hf.models.features.seasonality import CALENDAR, LONGEST_FREE_PERIOD

LONGEST_HISTORY = 2**15  # steps searched for a long period


def choose_stride(series: np.ndarray) -> int:
    """The stride at which the series' best period is one that the model finds; 1 if it does already."""
    x = series[-LONGEST_HISTORY:]
    observed = ~np.isnan(x)
    longest = int(len(x) / 2.2)
    if longest <= LONGEST_FREE_PERIOD or observed.mean() < 0.5:
        return 1
    time = np.arange(len(x))
    x = np.interp(time, time[observed], x[observed] - x[observed][0])
    x = x / (np.abs(x).max() or 1.0)
    time = time - time.mean()
    x = x - x.mean() - time * (time @ x) / (time @ time)

    # As in the model's own search: each lag's mismatch, over the mean of those before it.
    size, lags = fft.next_fast_len(len(x) + longest, real=True), np.arange(1, longest + 1)
    products = fft.irfft(np.abs(fft.rfft(x, size)) ** 2, size)[lags]
    energy = np.cumsum(x**2)
    mismatch = (energy[-1] - energy[lags - 1] + energy[-lags - 1] - 2 * products) / (len(x) - lags) + 1e-12
    ratio = mismatch / (np.cumsum(mismatch) / lags)
    reachable = (lags <= LONGEST_FREE_PERIOD) | np.isin(lags, CALENDAR)
    best = ratio[~reachable].min()
    if best > min(0.5, 0.7 * ratio[reachable].min() - 0.02):
        return 1
    first = int(np.argmax(~reachable & (ratio <= 1.25 * best + 0.02)))  # the period, not a multiple of it
    period = int(lags[first + ratio[first : first + first // 4].argmin()])
    least = -(-period // LONGEST_FREE_PERIOD)
    return next((stride for stride in range(least, 2 * least) if period % stride == 0), least)


def strided_views(series: np.ndarray, stride: int, length: int) -> np.ndarray:
    """(stride, steps): view k holds every `stride`-th value, and goes on with step k after the series' end."""
    x = series[-stride * length :]
    return np.append(np.full(-len(x) % stride, np.nan), x).reshape(-1, stride).T
