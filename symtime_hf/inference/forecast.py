"""Forecasts of a panel's series from any origin, with the effect of known inputs."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from symtime_hf.checks import whole_number
from symtime_hf.data.columns import listing
from symtime_hf.data.covariates import Covariates
from symtime_hf.data.panel import Panel
from symtime_hf.inference.distributed import Runner

MAX_HORIZON = 10_000
MAX_RESULTS = 250_000_000
"""Numbers in one call's forecasts: 2 GB."""


@dataclass(frozen=True)
class Request:
    """What to forecast. `quantiles` are as the user gave them; `levels` are those, and then the median."""

    horizon: int
    quantiles: tuple[float, ...]
    nonnegative: bool | None = None

    @classmethod
    def checked(cls, horizon: Any, quantiles: Any, nonnegative: bool | None = None) -> "Request":
        if horizon is None:
            raise ValueError("set `horizon`, the number of steps to forecast")
        whole_number("horizon", horizon, high=MAX_HORIZON)
        try:
            levels = tuple(round(float(level), 7) for level in np.atleast_1d(quantiles))
        except (TypeError, ValueError):
            levels = ()
        if not levels or len(set(levels)) < len(levels) or not all(0.01 <= level <= 0.99 for level in levels):
            raise ValueError(f"`quantiles` must be distinct levels from 0.01 to 0.99, not {quantiles!r}")
        return cls(int(horizon), levels, nonnegative)

    @property
    def levels(self) -> tuple[float, ...]:
        return self.quantiles if 0.5 in self.quantiles else (*self.quantiles, 0.5)

    @property
    def median(self) -> int:
        """The median's place among `levels`."""
        return self.levels.index(0.5)

    @property
    def band(self) -> tuple[int, int]:
        """The places of the lowest and highest of `levels`."""
        return int(np.argmin(self.levels)), int(np.argmax(self.levels))


class Origin(NamedTuple):
    """A forecast of one channel of one series from its first `steps` steps."""

    series: int
    channel: int
    steps: int


def predict(
    model: Any, runner: Runner, panel: Panel, origins: Sequence[Origin], request: Request, covariates: Covariates | None
) -> np.ndarray:
    """`(origins, horizon, levels + 1)`: the quantiles at `request.levels`, then the mean."""
    from symtime_hf.inference.forecasting import forecast_series

    horizon, context = request.horizon, model.config.context_length
    if (size := len(origins) * horizon * (len(request.levels) + 1)) > MAX_RESULTS:
        raise ValueError(
            f"that is {size:,} numbers, and the limit is {MAX_RESULTS:,}; shorten `horizon` or split the data"
        )
    if horizon > model.config.max_horizon:
        warnings.warn(
            f"a horizon of {horizon:,} is past the {model.config.max_horizon:,} steps that the model was trained for",
            stacklevel=3,
        )

    def run(pasts: list[np.ndarray], nonnegative: bool | None) -> np.ndarray:
        quantiles, mean = forecast_series(
            model, pasts, horizon, request.levels, batch_size=runner.batch_size, nonnegative=nonnegative
        )
        return np.concatenate([quantiles, mean[..., None]], axis=-1)

    def forecast_batch(batch: list[Origin]) -> list[tuple[np.ndarray, bool, frozenset[int]]]:
        pasts = [panel.series[series][:steps, channel] for series, channel, steps in batch]
        results = np.empty((len(batch), horizon, len(request.levels) + 1))
        stale = [bool(np.isnan(past[-1]) and np.isnan(past[-context:]).all()) for past in pasts]
        for row in np.flatnonzero(stale).tolist():
            last = pasts[row][np.isfinite(pasts[row])][-context:]
            results[row] = np.maximum(
                [*np.quantile(last, request.levels), last.mean()], 0 if request.nonnegative else -np.inf
            )
        effects = {}
        if covariates is not None:
            from symtime_hf.inference.covariates import HISTORY, fit_effect

            for row, (series, _, steps) in enumerate(batch):
                inputs = covariates.values[series][max(0, steps - HISTORY) : steps + horizon]
                effect = fit_effect(pasts[row][-HISTORY:], inputs, covariates.categorical, panel.axis.season(series))
                if effect and not stale[row]:
                    effects[row] = effect
        if plain := [row for row in range(len(batch)) if not stale[row] and row not in effects]:
            results[plain] = run([pasts[row] for row in plain], request.nonnegative)
        if effects:
            bare = run([effect.remove(pasts[row][-HISTORY:]) for row, effect in effects.items()], False)
            for (row, effect), forecast in zip(effects.items(), bare, strict=True):
                clip = np.nanmin(pasts[row]) >= 0 if request.nonnegative is None else request.nonnegative
                results[row] = effect.restore(forecast).clip(0 if clip else -np.inf)
        used = [effects[row].columns if row in effects else frozenset() for row in range(len(batch))]
        return list(zip(results, stale, used, strict=True))

    forecasts, stale, used = zip(
        *runner.map(forecast_batch, origins, [origin.steps for origin in origins]), strict=True
    )
    if any(stale):
        series, channel, _ = origins[stale.index(True)]
        warnings.warn(
            f"{panel.channels[channel]!r} of {panel.describe(series)} has no value in its last {context:,} steps, so "
            f"its forecast is only the spread of its last known values ({sum(stale):,} such in all)",
            stacklevel=3,
        )
    if covariates is not None:
        helpful = frozenset().union(*used)
        if idle := [name for column, name in enumerate(covariates.names) if column not in helpful]:
            warnings.warn(f"not used, as the history shows no effect of their own: {listing(idle)}", stacklevel=3)
    return np.stack(forecasts)


def predict_next(
    model: Any, runner: Runner, panel: Panel, request: Request, covariates: Covariates | None
) -> np.ndarray:
    """`(series, channels, horizon, levels + 1)` from the end of each series."""
    channels = range(len(panel.channels))
    origins = [
        Origin(series, channel, len(values)) for series, values in enumerate(panel.series) for channel in channels
    ]
    forecasts = predict(model, runner, panel, origins, request, covariates)
    return forecasts.reshape(len(panel.series), len(channels), *forecasts.shape[1:])
