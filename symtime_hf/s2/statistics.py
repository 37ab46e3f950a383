"""The six statistics by which the paper compares synthetic with real series (appendix B.5).

Each takes one series of finite numbers. `adf` and `seasonality` need statsmodels.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy import signal, stats

MIN_LENGTH = 16


class ADF(NamedTuple):
    statistic: float
    p_value: float


def _checked(series: ArrayLike) -> np.ndarray:
    values = np.asarray(series, dtype=np.float64)
    if values.ndim != 1 or len(values) < MIN_LENGTH:
        raise ValueError(f"the series has shape {values.shape}: give one channel of at least {MIN_LENGTH} points")
    if not np.isfinite(values).all():
        raise ValueError("the series has missing or infinite values: fill them, or give a stretch without any")
    return values


def _standardised(series: ArrayLike) -> np.ndarray:
    values = _checked(series)
    if not np.ptp(values):
        raise ValueError("the series is constant, so this statistic is undefined: leave it out")
    values = (values - values[0]) / np.ptp(values)
    return (values - values.mean()) / values.std()


def _statsmodels() -> Any:
    try:
        from statsmodels.tsa import api
    except ImportError as error:
        raise ImportError("this statistic needs statsmodels: run `pip install 'statsmodels>=0.15'`") from error
    return api


def adf(series: ArrayLike) -> ADF:
    """The augmented Dickey-Fuller test, with lags chosen by AIC. A small p-value speaks for stationarity."""
    result = _statsmodels().adfuller(_standardised(series), result_object=True)
    return ADF(float(result.statistic), float(result.pvalue))


def forecastability(series: ArrayLike) -> float:
    """One minus the periodogram's normalised entropy: near 0 for white noise, and 1 for a pure tone."""
    power = signal.periodogram(_standardised(series))[1][1:]
    return float(1 - stats.entropy(power, base=len(power)))


def fft_mean(series: ArrayLike) -> float:
    """The mean of the power spectrum, |FFT|² / length, which by Parseval's theorem is the mean square.

    It is the only one of the six that depends on the series' units.
    """
    return float(np.mean(_checked(series) ** 2))


def permutation_entropy(series: ArrayLike, order: int = 3) -> float:
    """The entropy, in nats, of the orderings of `order` successive values: from 0 to log(order!)."""
    values = _checked(series)
    if not 2 <= order <= len(values):
        raise ValueError(f"order must be from 2 to the series' length, not {order}")
    patterns = sliding_window_view(values, order).argsort(axis=1, kind="stable")
    return float(stats.entropy(np.unique(patterns, axis=0, return_counts=True)[1]))


def seasonality(series: ArrayLike, period: int | None = None) -> float:
    """The strength of STL's seasonal part, from 0 to 1 (the paper's equation 9).

    The default period is that of the highest spectral peak among those that repeat at least four times.
    """
    values = _standardised(series)
    if period is None:
        frequencies, power = signal.periodogram(values, nfft=8 * len(values), detrend="linear")
        period = round(1 / frequencies[np.argmax(np.where(frequencies >= 4 / len(values), power, -1))])
    elif not 2 <= period <= len(values) // 2:
        raise ValueError(f"period must be from 2 to half the series' length, not {period}")
    parts = _statsmodels().STL(values, period=period).fit()
    detrended = np.var(parts.seasonal + parts.resid)
    # What a straight line leaves once its trend is gone is rounding error, not a season.
    return max(0.0, float(1 - np.var(parts.resid) / detrended)) if detrended > math.ulp(1.0) else 0.0


def mann_kendall(series: ArrayLike, significance: float = 0.05) -> int:
    """The Mann-Kendall test: 1 for a rising trend, -1 for a falling one, and 0 for neither."""
    values = _checked(series)
    tau, p_value = stats.kendalltau(np.arange(len(values)), values, method="asymptotic")
    return int(np.sign(tau)) if p_value < significance else 0


def describe(series: ArrayLike) -> dict[str, float]:
    """All six statistics by name, with the ADF test's statistic standing for that test."""
    others = (forecastability, fft_mean, permutation_entropy, seasonality, mann_kendall)
    return {"adf": adf(series).statistic} | {function.__name__: function(series) for function in others}
