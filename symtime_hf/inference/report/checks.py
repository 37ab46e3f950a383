"""Why a series needs a look. Each rule leaves a well-forecast series alone nearly always, so that the list is short."""

from collections.abc import Iterator

import numpy as np
from scipy.special import stdtrit

_SHORTEST = 12
_CONFIDENCE = 0.995


def history_concerns(past: np.ndarray, means: np.ndarray) -> Iterator[str]:
    """What the history, and the forecast `means` of each step beside it, give reason to check."""
    known = np.flatnonzero(~np.isnan(past))
    values, recent = past[known], past[-max(3 * len(means), 30) :]
    if len(values) < _SHORTEST:
        yield f"Only {len(values)} value{'s' * (len(values) > 1)} of history"
    if (silent := len(past) - 1 - known[-1]) >= 3:
        yield f"No value in the last {silent:,} steps"
    elif np.isnan(recent).mean() > 0.3:
        yield f"{np.isnan(recent).mean():.0%} of the last {len(recent):,} steps are missing"
    runs = np.diff(np.flatnonzero(np.diff(values, prepend=np.nan, append=np.nan)))
    if len(runs) > _SHORTEST and runs[-1] >= max(6, 3 * runs[:-1].max()):
        yield f"At {values[-1]:,.6g} for the last {runs[-1]:,} values"
    span = max(len(means), 7)
    if values.min() >= 0 and len(values) >= 2 * span and (before := values[-span:].mean()) > 0:
        lately = values[-4 * span :]
        if lately.min() > 0 and not 0.5 <= (ratio := means.mean() / before) <= 2:
            yield f"The forecast is {ratio:.2g} times the mean of the last {span:,} values"


def backtest_concerns(
    actual: np.ndarray, mean: np.ndarray, median: np.ndarray, naive: np.ndarray, held: float, nominal: float
) -> Iterator[str]:
    """What a series' backtest, `(windows, horizon)`, gives reason to check. `held` is its coverage."""
    known = ~np.isnan(actual)

    def by_window(values: np.ndarray) -> np.ndarray:
        return np.mean(values, axis=1, where=known)

    error, naive_error, bias = (by_window(x) for x in (np.abs(median - actual), np.abs(naive - actual), mean - actual))
    if error.mean() > 1.2 * naive_error.mean() > 0 and _is_steady(error - naive_error):
        yield f"{error.mean() / naive_error.mean():.1f} times seasonal naive's error"
    size = by_window(np.abs(actual)).mean()
    if abs(bias.mean()) > max(0.1 * size, 0.3 * error.mean()) and size > 0 and _is_steady(bias):
        yield f"Forecasts ran {abs(bias.mean()) / size:.0%} too {'high' if bias.mean() > 0 else 'low'}"
    if known.sum() >= 20 and held < 0.6 * nominal:
        yield f"The {nominal:.0%} interval held only {held:.0%}"


def _is_steady(differences: np.ndarray) -> bool:
    """Whether the windows agree on the sign of their mean, by a t-test."""
    count = len(differences)
    return count > 2 and abs(differences.mean()) * count**0.5 > stdtrit(count - 1, _CONFIDENCE) * differences.std(
        ddof=1
    )
