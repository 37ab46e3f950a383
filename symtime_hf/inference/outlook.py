"""A forecasting job from end to end: the model's forecasts, then their totals, components and running sums."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from symtime_hf.data.hierarchy import Hierarchy
from symtime_hf.data.seasons import calendar_periods
from symtime_hf.inference.distributed import Runner
from symtime_hf.inference.forecast import Origin, Request, predict
from symtime_hf.inference.inputs import Inputs, component_name

if TYPE_CHECKING:
    from torch import Tensor

    from symtime_hf.models import SymTimeForForecasting
    from symtime_hf.models.features.past import Past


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
            tensors: dict[str, Any] = {name: stack_padded(arrays, device) for name, arrays in given.items()}
            past = Past.of(horizon=horizon, **tensors)
            return list(work(rows, past).cpu().numpy())

        sizes = [(min(origin.steps, history) + horizon) * (4 if inputs.covariates else 1) for origin in origins]
        return np.stack(self.runner.map(batch, range(len(origins)), sizes, device))

    def _reconciled(
        self, hierarchy: Hierarchy, origins: list[Origin], quantiles: np.ndarray, means: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The means made to add up. Each interval moves with its mean: by a factor if it stops at zero."""
        from symtime_hf.inference.totals import reconcile

        stops = np.array([not (self.inputs.past(origin) < 0).any() for origin in origins])
        stops = stops if self.request.nonnegative is None else np.full_like(stops, self.request.nonnegative)
        new = reconcile(hierarchy, self.inputs.panel, origins, means, quantiles, np.where(stops, 0, -np.inf))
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
            parts[component_name(name)] = parts.get(component_name(name), 0) + effect
        return parts

    def _running_totals(self, origins: list[Origin], quantiles: np.ndarray) -> np.ndarray:
        from symtime_hf.models.features.paths import HISTORY, running_total_quantiles

        def work(rows: list[int], past: "Past") -> "Tensor":
            return running_total_quantiles(past.values.new_tensor(quantiles[rows]), past, self.request.nonnegative)

        return self.with_pasts(work, origins, HISTORY)
