"""Forecasts of a panel's series from any origin, with their covariates and calendar."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from symtime_hf.checks import quantile_levels, whole_number
from symtime_hf.data.covariates import Covariates
from symtime_hf.data.panel import Panel
from symtime_hf.data.seasons import calendar_periods
from symtime_hf.inference.channels import channel_order
from symtime_hf.inference.distributed import Runner

if TYPE_CHECKING:
    from symtime_hf.models import SymTimeForForecasting

MAX_HORIZON = 10_000
MAX_RESULTS = 250_000_000
"""Numbers in one call's forecasts: 2 GB."""


@dataclass(frozen=True)
class Request:
    """What to forecast. `quantiles` are as the user gave them; `levels` are those, and then the median.

    Attributes:
        cross_learning: let a table's series lend each other effects and seasons.
        effects: also give what each covariate adds to the mean.
    """

    horizon: int
    quantiles: tuple[float, ...]
    nonnegative: bool | None = None
    cross_learning: bool = True
    effects: bool = False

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
    further: Sequence[Mapping[str, np.ndarray]] = ({},),
    effects: bool = False,
) -> np.ndarray:
    """`(series, channels, horizon, levels + 1)` for a batch of (time, channels): the quantiles, then the mean.

    Args:
        further: for each series, the model's other tensors by name.
        effects: put each covariate's effect between the quantiles and the mean.
    """
    from symtime_hf.models.batching import stack_padded
    from symtime_hf.models.layers.quantiles import at_levels

    tensors = {name: stack_padded([given[name] for given in further], model.device) for name in further[0]}
    out = model(stack_padded(pasts, model.device), prediction_length=horizon, nonnegative=nonnegative, **tensors)
    parts = at_levels(out.quantile_outputs, levels), *[out.covariate_effects] * effects, out.mean_outputs[..., None]
    return np.concatenate([part.cpu() for part in parts], axis=-1).swapaxes(1, 2)


def _latest(past: np.ndarray, most: int) -> np.ndarray:
    """The last `most` steps, or all if those are empty."""
    return past if len(past) <= most or np.isnan(past[-most:]).all() else past[-most:]


def predict(
    model: "SymTimeForForecasting",
    runner: Runner,
    panel: Panel,
    origins: Sequence[Origin],
    request: Request,
    covariates: Covariates | None,
) -> np.ndarray:
    """`(origins, horizon, levels + 1)`: the quantiles at `request.levels`, then the mean.

    With `request.effects`, a column for each of the covariates' names comes between the two.
    """
    from symtime_hf.inference.lending import Lenders
    from symtime_hf.models.features.covariates.arguments import COVARIATE_HISTORY
    from symtime_hf.models.features.strides import LONGEST_HISTORY

    horizon, context = request.horizon, model.config.reach
    effects = len(covariates.names) if covariates and request.effects else 0
    if (size := len(origins) * horizon * (len(request.levels) + effects + 1)) > MAX_RESULTS:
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

    most = COVARIATE_HISTORY if covariates else max(LONGEST_HISTORY, context)
    sources = np.empty(0, int) if covariates is None else covariates.sources
    periods = calendar_periods(panel.axis)
    informed = covariates is not None or (model.uses_calendar and (periods > 1).any())
    lending = informed and request.cross_learning and panel.rows is not None
    lenders = Lenders(panel, origins, horizon, covariates, periods) if lending else None

    def forecast_batch(batch: list[Origin]) -> list[np.ndarray]:
        pasts = [_latest(panel.series[series][:steps, channel, None], most) for series, channel, steps in batch]
        further = [{"periods": periods[origin.series]} if informed else {} for origin in batch]
        if covariates:
            for given, past, (series, _, steps) in zip(further, pasts, batch, strict=True):
                given |= covariates.inputs(series, steps - len(past), steps, horizon)
        if lenders:
            lenders.lend(batch, pasts, further)
        found = forecast_series(model, pasts, horizon, request.levels, request.nonnegative, further, effects > 0)[:, 0]
        if effects:
            levels = len(request.levels)
            by_name = found[..., levels:-1] @ (sources[:, None] == np.arange(effects))
            found = np.concatenate([found[..., :levels], by_name, found[..., -1:]], axis=-1)
        return list(found)

    def cost(steps: int) -> int:
        """In steps of a plain forecast; the regression holds some hundred features of each."""
        regression = (min(steps, most) + horizon + len(sources)) * (3 + len(sources) // 32)
        return min(steps, context) + horizon // 2 + (regression if covariates else 0)

    forecasts = runner.map(forecast_batch, origins, [cost(origin.steps) for origin in origins], model.device)
    latest = (panel.series[series][max(0, steps - context) : steps, channel] for series, channel, steps in origins)
    stale = [bool(np.isnan(past[-1]) and np.isnan(past).all()) for past in latest]
    if any(stale):
        series, channel, _ = origins[stale.index(True)]
        warnings.warn(
            f"{panel.channels[channel]!r} of {panel.describe(series)} has no value in its last {context:,} steps, so "
            f"its forecast is only the spread of its last known values ({sum(stale):,} such in all)",
            stacklevel=3,
        )
    return np.stack(forecasts)


def _predict_channels_together(
    model: "SymTimeForForecasting", runner: Runner, panel: Panel, origins: Sequence[Origin], request: Request
) -> np.ndarray:
    """`predict` for a model that reads all of a series' channels at once."""
    order = channel_order(model.config, panel)

    def forecast(batch: list[tuple[int, int]]) -> list[np.ndarray]:
        pasts = [_latest(panel.series[series][:steps, order], model.config.reach) for series, steps in batch]
        return list(forecast_series(model, pasts, request.horizon, request.levels, request.nonnegative))

    cuts = list(dict.fromkeys((series, steps) for series, _, steps in origins))
    sizes = [min(steps, model.config.reach) * len(order) for _, steps in cuts]
    found = dict(zip(cuts, runner.map(forecast, cuts, sizes, model.device), strict=True))
    return np.stack([found[series, steps][order.index(channel)] for series, channel, steps in origins])
