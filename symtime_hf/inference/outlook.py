"""A forecasting job from end to end: the model's forecasts, then their totals, components and running sums."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from symtime_hf.data import holidays as holiday_columns
from symtime_hf.data.columns import Names
from symtime_hf.data.covariates import Covariates, as_names, future_frame, join_future, table_covariates
from symtime_hf.data.hierarchy import Hierarchy, add_totals, grouping_columns
from symtime_hf.data.panel import Panel, TableOptions, to_panel
from symtime_hf.data.seasons import calendar_periods
from symtime_hf.inference.distributed import Runner
from symtime_hf.inference.forecast import Origin, Request, predict

if TYPE_CHECKING:
    from torch import Tensor

    from symtime_hf.models import SymTimeForForecasting
    from symtime_hf.models.features.past import Past

_RESERVED = ("target", "mean", "level", "season", "holidays")


@dataclass(frozen=True)
class Inputs:
    """What a job forecasts, and from what."""

    panel: Panel
    covariates: Covariates | None = None
    hierarchy: Hierarchy | None = None

    @classmethod
    def read(
        cls,
        data: Any,
        horizon: int,
        options: TableOptions,
        *,
        future: Any = None,
        covariates: Names | None = None,
        past_covariates: Names | None = None,
        holidays: str | None = None,
        totals: Any = None,
    ) -> "Inputs":
        """The arguments are those of the pipeline's `forecast` and `backtest`."""
        ahead = None if future is None else future_frame(future)
        known = [*([] if ahead is None else ahead), *as_names(covariates), *as_names(past_covariates)]
        panel = to_panel(data, known=[*known, *grouping_columns(totals)], **options)
        found = table_covariates(panel, covariates, past_covariates)
        if ahead is not None:
            found = join_future(panel, ahead, horizon, options).joined(found)
        hierarchy = None
        if totals is not None and totals is not False:
            panel, found, hierarchy = add_totals(panel, found, totals)
        if holidays is not None:
            days = holiday_columns.holiday_covariates(panel, holidays, horizon)
            found = days if found is None else found.joined(days)
        return cls(panel, found, hierarchy)

    def latest(self, back: int = 0) -> list[Origin]:
        """An origin `back` steps before the end of each series and channel."""
        channels = range(len(self.panel.channels))
        lengths = self.panel.lengths.tolist()
        return [Origin(series, channel, length - back) for series, length in enumerate(lengths) for channel in channels]

    def past(self, origin: Origin) -> np.ndarray:
        return self.panel.series[origin.series][: origin.steps, origin.channel]

    def has_past(self, origin: Origin) -> bool:
        return origin.steps > 0 and not np.isnan(self.past(origin)).all()

    def is_total(self, origin: Origin) -> bool:
        if self.hierarchy and self.hierarchy.of_channels:
            return origin.channel == len(self.panel.channels) - 1
        return origin.series >= len(self.panel.series) - len(self.hierarchy.members if self.hierarchy else ())

    def lacks_future(self) -> bool:
        """Whether a covariate that counts as known ahead ends with the series, as in a backtest."""
        if self.covariates is None:
            return False
        ahead = [name not in self.covariates.past_only for name in self.covariates.names]
        return bool(np.isnan(self.covariates.values[0][len(self.panel.series[0]) :, ahead]).all(axis=0).any())

    def events(self, series: int) -> dict[str, np.ndarray]:
        """The steps of a series at which each flag or category that is known ahead leaves its usual value."""
        known, found = self.covariates, {}
        for column, name in enumerate(known.names) if known else ():
            assert known is not None
            values = known.values[series][:, column]
            levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
            rare = (
                len(levels) > 1 and (known.categorical[column] or len(levels) == 2) and counts.max() > counts.sum() / 2
            )
            if rare and name not in known.past_only and name not in holiday_columns.COLUMNS[1:]:
                found[_component_name(name)] = np.flatnonzero(~np.isnan(values) & (values != levels[counts.argmax()]))
        return found


@dataclass(frozen=True)
class Outlook:
    """Forecasts from some origins.

    Attributes:
        forecasts: `(origins, horizon, levels + 1)`: the quantiles at `request.levels`, then the mean.
        components: if asked for, "level", "season" and each covariate's effect, `(origins, horizon)`.
        cumulative: whether all of these are of the running total.
    """

    inputs: Inputs
    request: Request
    origins: list[Origin]
    forecasts: np.ndarray
    components: dict[str, np.ndarray]
    cumulative: bool


@dataclass(frozen=True)
class Job:
    """A model, what it forecasts and how."""

    model: "SymTimeForForecasting"
    runner: Runner
    inputs: Inputs
    request: Request
    cumulative: bool = False

    def run(self, origins: Sequence[Origin] | None = None, components: bool = False) -> Outlook:
        """Forecast from `origins`, or from the end of each series."""
        from symtime_hf.models import QUANTILE_LEVELS

        inputs, origins = self.inputs, self.inputs.latest() if origins is None else list(origins)
        request = replace(self.request, effects=components)
        if self.cumulative or inputs.hierarchy:
            request = replace(request, quantiles=QUANTILE_LEVELS)
        found = predict(self.model, self.runner, inputs.panel, origins, request, inputs.covariates)
        quantiles, effects, means = np.split(found, [len(request.levels), -1], axis=-1)
        means = means[..., 0]
        if inputs.hierarchy:
            quantiles, means = self._reconciled(inputs.hierarchy, origins, quantiles, means)
        parts = self._components(origins, means, effects) if components else {}
        if self.cumulative:
            quantiles, means = self._running_totals(origins, quantiles), means.cumsum(1)
            parts = {name: part.cumsum(1) for name, part in parts.items()}
        if request.quantiles != self.request.quantiles:
            import torch

            from symtime_hf.models.layers.quantiles import at_levels

            quantiles = at_levels(torch.from_numpy(quantiles), self.request.levels).numpy()
        if components or self.cumulative or inputs.hierarchy:
            found = np.concatenate([quantiles, means[..., None]], axis=-1)
        return Outlook(inputs, self.request, origins, found, parts, self.cumulative)

    def with_pasts(
        self, work: "Callable[[list[int], Past], Tensor]", origins: Sequence[Origin], history: int
    ) -> np.ndarray:
        """`work(rows, past)` for batches of `origins`, where `past` has their last `history` steps."""
        from symtime_hf.models.batching import stack_padded
        from symtime_hf.models.features.past import Past

        inputs, horizon, device = self.inputs, self.request.horizon, self.model.device
        periods = calendar_periods(inputs.panel.axis) if self.model.uses_calendar or inputs.covariates else None

        def batch(rows: list[int]) -> list[np.ndarray]:
            given = defaultdict(list)
            for series, channel, steps in (origins[row] for row in rows):
                values = inputs.panel.series[series][:steps, channel]
                start = max(0, np.flatnonzero(~np.isnan(values))[-1] + 1 - history)
                found = {"values": values[start:]} | ({} if periods is None else {"periods": periods[series]})
                found |= inputs.covariates.inputs(series, start, steps, horizon) if inputs.covariates else {}
                for name, array in found.items():
                    given[name].append(array)
            past = Past.of(horizon=horizon, **{name: stack_padded(arrays, device) for name, arrays in given.items()})
            return list(work(rows, past).cpu().numpy())

        sizes = [(min(origin.steps, history) + horizon) * (4 if inputs.covariates else 1) for origin in origins]
        return np.stack(self.runner.map(batch, range(len(origins)), sizes, device))

    def _reconciled(
        self, hierarchy: Hierarchy, origins: list[Origin], quantiles: np.ndarray, means: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The means made to add up. Each interval moves with its mean: by a factor if it stops at zero."""
        from symtime_hf.inference.totals import reconcile
        from symtime_hf.models.layers.quantiles import band_width

        stops = np.array([not (self.inputs.past(origin) < 0).any() for origin in origins])
        stops = stops if self.request.nonnegative is None else np.full_like(stops, self.request.nonnegative)
        widths = band_width(quantiles) + (quantiles[..., -1] - quantiles[..., 0]) / 10  # type: ignore[arg-type]
        new = reconcile(hierarchy, self.inputs.panel, origins, means, widths, np.where(stops, 0, -np.inf))
        scaled = stops[:, None] & (means > 0)
        factor = np.divide(new, means, out=np.ones_like(new), where=scaled)
        return quantiles * factor[..., None] + np.where(scaled, 0, new - means)[..., None], new

    def _components(self, origins: list[Origin], means: np.ndarray, effects: np.ndarray) -> dict[str, np.ndarray]:
        rest = means - effects.sum(-1)
        level = self.with_pasts(
            lambda rows, past: past.level_of(past.values.new_tensor(rest[rows])), origins, self.model.config.reach
        )
        parts = {"level": level, "season": rest - level}
        for name, effect in zip(getattr(self.inputs.covariates, "names", []), np.moveaxis(effects, -1, 0), strict=True):
            parts[_component_name(name)] = parts.get(_component_name(name), 0) + effect
        return parts

    def _running_totals(self, origins: list[Origin], quantiles: np.ndarray) -> np.ndarray:
        from symtime_hf.models.features.paths import HISTORY, running_total_quantiles

        def work(rows: list[int], past: "Past") -> "Tensor":
            return running_total_quantiles(past.values.new_tensor(quantiles[rows]), past, self.request.nonnegative)

        return self.with_pasts(work, origins, HISTORY)


def _component_name(covariate: Any) -> str:
    if covariate in holiday_columns.COLUMNS:
        return "holidays"
    return f"{covariate}_effect" if covariate in _RESERVED else str(covariate)
