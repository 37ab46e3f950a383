"""The effect of known inputs on one series.

The model forecasts a series from its own past. So the inputs' effect is estimated by regression, taken out of the
past, and put back on the forecast. The regression is on changes from one season to the next, where level, trend and
season cancel, and they stay the model's job. Terms enter one at a time, and only when they explain more than chance
would, so a useless column changes nothing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

HISTORY = 20_000
"""The latest steps from which effects are learnt."""

_MAX_CATEGORIES = 30
_ROWS_PER_FEATURE = 4
_RIDGE = 1e-3


@dataclass(frozen=True)
class Effect:
    """The inputs' effect at each step, past then future: added, or with `shift`, a log factor on `series + shift`."""

    values: np.ndarray
    shift: float | None
    columns: frozenset[int]

    def remove(self, past: np.ndarray) -> np.ndarray:
        effect = self.values[: len(past)]
        return past - effect if self.shift is None else (past + self.shift) / np.exp(effect) - self.shift

    def restore(self, forecast: np.ndarray) -> np.ndarray:
        """Put the effect on a `(horizon, columns)` forecast of the series without it."""
        effect = self.values[-len(forecast) :, None]
        return forecast + effect if self.shift is None else (forecast + self.shift) * np.exp(effect) - self.shift


def fit_effect(past: np.ndarray, inputs: np.ndarray, categorical: Sequence[bool], season: int) -> Effect | None:
    """The effect of `inputs`, `(len(past) + horizon, columns)`, on `past`; None if they show none."""
    count = len(past)
    lag = _choose_lag(count, season)
    pairs = np.flatnonzero(np.isfinite(past[lag:] - past[:-lag]))
    terms = list(_terms(inputs, categorical, count, season))
    if not terms or len(pairs) < 2 * _ROWS_PER_FEATURE:
        return None
    features = np.hstack([block for _, block in terms])
    changes = features[pairs + lag] - features[pairs]
    changes -= changes.mean(axis=0)
    gram = changes.T @ changes
    owners = np.repeat(np.arange(len(terms)), [block.shape[1] for _, block in terms])

    fits = []
    level = np.nanmean(past)
    for shift in [None, *([0.05 * level] if np.nanmin(past) >= 0 < level else [])]:
        scaled = past if shift is None else np.log(past + shift)
        chosen, weights = _select(changes, gram, scaled[pairs + lag] - scaled[pairs], owners)
        values = features[:, chosen] @ weights
        if shift is not None:  # a factor far outside those of the past is an extrapolation gone wrong
            values = values.clip(values[:count].min() - 1, values[:count].max() + 1)
        effect = Effect(values - values[:count].mean(), shift, frozenset(terms[term][0] for term in owners[chosen]))
        # Both forms are judged in the series' units, by how well each step follows from the one a season before.
        plain = effect.remove(past)
        miss = plain[pairs + lag] - plain[pairs]
        miss = (miss - np.median(miss)) * (1 if shift is None else np.exp(effect.values[pairs + lag]))
        fits.append((np.abs(miss).mean(), effect))
    best = min(fits, key=lambda fit: fit[0])[1]
    return best if best.columns else None


def _choose_lag(count: int, season: int) -> int:
    within_day = season >= 24 and season != 52
    return next(lag for lag in (7 * season if within_day else season, season, 1) if count >= 4 * lag or lag == 1)


def _terms(
    inputs: np.ndarray, categorical: Sequence[bool], count: int, season: int
) -> Iterator[tuple[int, np.ndarray]]:
    """Blocks of features, each with its column: a line, a curve, the recent past, and their change over the season."""
    angles = 2 * np.pi * np.arange(len(inputs))[:, None] / season
    waves = np.stack([np.sin(angles * np.arange(1, 7)), np.cos(angles * np.arange(1, 7))], axis=-1).reshape(-1, 12)
    seasonal = season >= 7 and count >= 20 * season
    for column, values in enumerate(inputs.T):
        known = np.isfinite(values)
        levels, counts = np.unique(values[:count][known[:count]], return_counts=True)
        if len(levels) < 2:
            continue
        if categorical[column] or len(levels) == 2:
            common = levels[np.argsort(-counts, kind="stable")][1 : _MAX_CATEGORIES + 1]
            if categorical[column]:
                blocks = [(values == level)[:, None].astype(float) for level in common]
            else:
                blocks = [np.nan_to_num((values - levels[counts.argmax()]) / np.ptp(levels))[:, None]]
            harmonics = 6
        else:
            values = np.interp(np.arange(len(values)), np.flatnonzero(known), values[known])
            values = (values - values[:count].mean()) / values[:count].std()
            blocks, harmonics = [values[:, None], _curve(values, count)], 2
            if season >= 24:  # buildings and people answer to the last hours' weather too
                for keep in np.exp([-8 / season, -1 / season]):
                    blocks.append(_curve(lfilter([1 - keep], [1, -keep], values - values[0]) + values[0], count))
        for block in blocks:
            yield column, block
            if seasonal and np.count_nonzero(block[:count].any(axis=1)) >= 3 * season:
                cycle = waves[:, : 2 * min(harmonics, (season - 1) // 2)]
                yield column, (block[:, :, None] * cycle[:, None]).reshape(len(block), -1)


def _curve(values: np.ndarray, count: int) -> np.ndarray:
    """A line that can bend at a few quantiles."""
    knots = np.unique(np.quantile(values[:count], [0.1, 0.35, 0.65, 0.9] if count >= 500 else [0.5]))
    return np.column_stack([values, np.maximum(values[:, None] - knots, 0)])


def _select(
    features: np.ndarray, gram: np.ndarray, target: np.ndarray, owners: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Forward selection of blocks by an information criterion. Returns the chosen features and their weights."""
    target = target - target.mean()
    moments, total = features.T @ target, target @ target
    gram = gram + np.diag(_RIDGE * gram.diagonal() + 1e-9)
    chosen, weights, residual = np.empty(0, int), np.empty(0), target
    left = {term: np.flatnonzero(owners == term) for term in range(owners[-1] + 1)}
    while (error := residual @ residual) > 1e-4 * total:
        # Errors that run on from step to step carry less evidence than their number suggests.
        carry = np.clip(residual[1:] @ residual[:-1] / error, 0, 0.99)
        evidence = len(target) * (1 - carry) / (1 + carry)
        base = total - moments[chosen] @ weights
        best = (0.0, -1, chosen, weights)
        for term, block in left.items():
            trial = np.concatenate([chosen, block])
            if len(trial) * _ROWS_PER_FEATURE <= len(target):
                fitted = np.linalg.solve(gram[np.ix_(trial, trial)], moments[trial])
                gain = evidence * np.log(base / (total - moments[trial] @ fitted)) - 2 * len(block) - 6
                if gain > best[0]:
                    best = (gain, term, trial, fitted)
        if best[1] < 0:
            break
        _, term, chosen, weights = best
        del left[term]
        residual = target - features[:, chosen] @ weights
    return chosen, weights
