"""Forecasts of a panel's series from any origin, with the effect of known inputs."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from symtime_hf.checks import quantile_levels, whole_number
from symtime_hf.data.columns import listing
from symtime_hf.data.covariates import Covariates
from symtime_hf.data.panel import Panel
from symtime_hf.inference.channels import channel_order
from symtime_hf.inference.distributed import Runner

if TYPE_CHECKING:
    from symtime_hf.models import SymTimeForForecasting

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
        return cls(int(horizon), quantile_levels(quantiles), nonnegative)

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


def forecast_series(
    model: "SymTimeForForecasting",
    pasts: Sequence[np.ndarray],
    horizon: int,
    levels: Sequence[float],
    nonnegative: bool | None,
) -> np.ndarray:
    """`(series, channels, horizon, levels + 1)` for a batch of (time, channels): the quantiles, then the mean."""
    from symtime_hf.inference.batching import stack_padded
    from symtime_hf.models.features.strides import LONGEST_HISTORY
    from symtime_hf.models.layers.quantiles import at_levels

    most = max(LONGEST_HISTORY, model.config.reach)
    windows = [past if len(past) <= most or np.isnan(past[-most:]).all() else past[-most:] for past in pasts]
    out = model(stack_padded(windows, model.device), prediction_length=horizon, nonnegative=nonnegative)
    parts = at_levels(out.quantile_outputs, levels).cpu(), out.mean_outputs[..., None].cpu()
    return np.concatenate(parts, axis=-1).swapaxes(1, 2)


def predict(
    model: "SymTimeForForecasting",
    runner: Runner,
    panel: Panel,
    origins: Sequence[Origin],
    request: Request,
    covariates: Covariates | None,
) -> np.ndarray:
    """`(origins, horizon, levels + 1)`: the quantiles at `request.levels`, then the mean."""
    horizon, context = request.horizon, model.config.reach
    if (size := len(origins) * horizon * (len(request.levels) + 1)) > MAX_RESULTS:
        raise ValueError(
            f"that is {size:,} numbers, and the limit is {MAX_RESULTS:,}; shorten `horizon` or split the data"
        )
    if horizon > model.config.max_horizon:
        warnings.warn(
            f"a horizon of {horizon:,} is past the {model.config.max_horizon:,} steps that the model was trained for",
            stacklevel=3,
        )

    if model.config.cycle_length:
        if covariates is not None:
            raise ValueError("a model with a cycle_length reads no covariates; leave them out")
        return _predict_channels_together(model, runner, panel, origins, request)

    def run(pasts: list[np.ndarray], nonnegative: bool | None) -> np.ndarray:
        return forecast_series(model, [past[:, None] for past in pasts], horizon, request.levels, nonnegative)[:, 0]

    def forecast_batch(batch: list[Origin]) -> list[tuple[np.ndarray, bool, frozenset[int]]]:
        pasts = [panel.series[series][:steps, channel] for series, channel, steps in batch]
        results = np.empty((len(batch), horizon, len(request.levels) + 1))
        stale = [bool(np.isnan(past[-1]) and np.isnan(past[-context:]).all()) for past in pasts]
        effects = {}
        if covariates is not None:
            from symtime_hf.inference.covariates import HISTORY, fit_effect

            for row, (series, _, steps) in enumerate(batch):
                inputs = covariates.values[series][max(0, steps - HISTORY) : steps + horizon]
                effect = fit_effect(pasts[row][-HISTORY:], inputs, covariates.categorical, panel.axis.season(series))
                if effect and not stale[row]:
                    effects[row] = effect
        if plain := [row for row in range(len(batch)) if row not in effects]:
            results[plain] = run([pasts[row] for row in plain], request.nonnegative)
        if effects:
            bare = run([effect.remove(pasts[row][-HISTORY:]) for row, effect in effects.items()], False)
            for (row, effect), forecast in zip(effects.items(), bare, strict=True):
                clip = np.nanmin(pasts[row]) >= 0 if request.nonnegative is None else request.nonnegative
                results[row] = effect.restore(forecast).clip(0 if clip else -np.inf)
        used = [effects[row].columns if row in effects else frozenset() for row in range(len(batch))]
        return list(zip(results, stale, used, strict=True))

    sizes = [min(origin.steps, context) + horizon // 2 for origin in origins]
    forecasts, stale, used = zip(*runner.map(forecast_batch, origins, sizes, model.device), strict=True)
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


def _predict_channels_together(
    model: "SymTimeForForecasting", runner: Runner, panel: Panel, origins: Sequence[Origin], request: Request
) -> np.ndarray:
    """`predict` for a model that reads all of a series' channels at once."""
    order = channel_order(model.config, panel)

    def forecast(batch: list[tuple[int, int]]) -> list[np.ndarray]:
        pasts = [panel.series[series][:steps, order] for series, steps in batch]
        return list(forecast_series(model, pasts, request.horizon, request.levels, request.nonnegative))

    cuts = list(dict.fromkeys((series, steps) for series, _, steps in origins))
    sizes = [min(steps, model.config.reach) * len(order) for _, steps in cuts]
    found = dict(zip(cuts, runner.map(forecast, cuts, sizes, model.device), strict=True))
    return np.stack([found[series, steps][order.index(channel)] for series, channel, steps in origins])


def predict_next(
    model: "SymTimeForForecasting", runner: Runner, panel: Panel, request: Request, covariates: Covariates | None
) -> np.ndarray:
    """`(series, channels, horizon, levels + 1)` from the end of each series."""
    channels = range(len(panel.channels))
    origins = [
        Origin(series, channel, len(values)) for series, values in enumerate(panel.series) for channel in channels
    ]
    forecasts = predict(model, runner, panel, origins, request, covariates)
    return forecasts.reshape(len(panel.series), len(channels), *forecasts.shape[1:])
