"""Forecasts from earlier origins, scored against what followed, beside seasonal naive's."""

import warnings
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from symtime_hf.checks import whole_number
from symtime_hf.data.time.axis import MAX_STEPS
from symtime_hf.evaluation.metrics import coverage, mae, mase_scale, mse, quantile_loss, seasonal_naive
from symtime_hf.inference.forecast import MAX_RESULTS, Origin
from symtime_hf.inference.outlook import Job, Outlook
from symtime_hf.inference.results import forecast_table, target_names, with_columns

MAX_WINDOWS = 1_000


@dataclass(frozen=True)
class Backtest:
    """One row for each origin.

    Attributes:
        outlook: the forecasts.
        actual: `(origins, horizon)`, NaN where unknown.
        naive: `(origins, horizon)`, the last season repeated.
        scales: `(origins,)`, seasonal naive's mean error before the origin: the unit of MASE.
    """

    outlook: Outlook
    actual: np.ndarray
    naive: np.ndarray
    scales: np.ndarray

    def scores(self) -> pd.DataFrame:
        """Means over the windows, indexed by series and channel, and then over all of those, at (-1, -1)."""
        request, forecasts = self.outlook.request, self.outlook.forecasts
        low, high = (forecasts[..., place] for place in request.band)
        error, mean = mae(self.actual, forecasts[..., request.median], axis=1), forecasts[..., -1]
        naive_error = mae(self.actual, self.naive, axis=1)
        windows = pd.DataFrame(self.outlook.origins).assign(
            mae=error,
            naive_mae=naive_error,
            mase=error / self.scales,
            naive_mase=naive_error / self.scales,
            coverage=coverage(self.actual, low, high, axis=1),
            bias=pd.DataFrame(mean - self.actual).mean(axis=1),
            rmse=mse(self.actual, mean, axis=1),
            quantile_loss=quantile_loss(self.actual, forecasts[..., : len(request.quantiles)], request.quantiles, 1),
        )
        groups = windows.drop(columns="steps").groupby(["series", "channel"])
        each = groups.mean()
        each.insert(0, "windows", groups.size())
        each.insert(3, "relative_mae", each["mae"] / each["naive_mae"].where(each["naive_mae"] > 0))
        each["rmse"] = np.sqrt(each["rmse"])
        overall = overall_scores(each)
        return pd.concat(
            [each, pd.DataFrame([overall], pd.MultiIndex.from_tuples([(-1, -1)])).astype({"windows": int})]
        )

    def summary(self, scores: pd.DataFrame) -> pd.DataFrame:
        """`scores` under the series' names. The last row's target is "overall"."""
        series, channel = (scores.index.get_level_values(level).to_numpy() for level in (0, 1))
        panel = self.outlook.inputs.panel
        names = target_names(panel).append(pd.Index(["overall"])).take(channel)
        columns = {"target": names} | {name: column.to_numpy() for name, column in scores.items()}
        return with_columns(panel.ids.convert_dtypes().reindex(series), columns)

    def details(self) -> pd.DataFrame:
        """Every forecast step, with the last time that it saw, what happened, and seasonal naive's forecast."""
        origins, horizon, axis = self.outlook.origins, self.outlook.request.horizon, self.outlook.inputs.panel.axis
        series, channel, _ = np.repeat(origins, horizon, axis=0).T
        times = axis.times((origin.series, origin.steps, origin.steps + horizon) for origin in origins)
        cutoffs = axis.times((origin.series, origin.steps - 1, origin.steps) for origin in origins)
        table = forecast_table(self.outlook, series, channel, times)
        columns = {"cutoff": cutoffs.repeat(horizon), "actual": self.actual.ravel(), "naive": self.naive.ravel()}
        return with_columns(table, columns)


def overall_scores(each: pd.DataFrame) -> pd.Series:
    """The scores of all series together, from a row for each."""
    overall = each.mean()
    overall["windows"], overall["rmse"] = each["windows"].sum(), np.sqrt(np.square(each["rmse"]).mean())
    # Series come in different units, so the overall ratio is of scaled errors.
    unit = "mase" if len(each) > 1 and overall["naive_mase"] > 0 else "mae"
    overall["relative_mae"] = overall[unit] / (overall[f"naive_{unit}"] or np.nan)
    return overall


class TooShortError(ValueError):
    """No series is long enough to backtest."""


def run_backtest(job: Job, windows: int = 5, stride: int | None = None, season: int | None = None) -> Backtest:
    """Forecast from `windows` origins `stride` steps apart, the last of them one horizon before each series' end."""
    panel, horizon = job.inputs.panel, job.request.horizon
    stride = horizon if stride is None else stride
    whole_number("windows", windows, high=MAX_WINDOWS)
    whole_number("stride", stride, high=MAX_STEPS)
    whole_number("season", 1 if season is None else season, high=MAX_STEPS)
    if len(panel.series) * len(panel.channels) * windows * horizon > MAX_RESULTS // 4:
        raise ValueError(f"that is more than {MAX_RESULTS // 4:,} forecast steps; lower `windows` or `horizon`")

    origins, unscored, actual, naive, scales = [], [], [], [], []
    for series, channels in enumerate(panel.series):
        for channel, values in enumerate(channels.T):
            seen = np.concatenate([[0], np.cumsum(np.isfinite(values))])
            for steps in range(len(values) - horizon, 0, -stride)[:windows][::-1]:
                if seen[steps] >= 2 and seen[steps + (1 if job.cumulative else horizon)] > seen[steps]:
                    period = season or panel.axis.season(series)
                    period = period if steps > period else 1
                    origins.append(Origin(series, channel, steps))
                    actual.append(values[steps : steps + horizon])
                    naive.append(seasonal_naive(values[:steps], horizon, period))
                    scales.append(mase_scale(values[:steps], period))
                elif seen[steps] and job.inputs.hierarchy:  # it still counts in its totals
                    unscored.append(Origin(series, channel, steps))
    if not origins:
        raise TooShortError(
            f"no series has two values before its last {horizon:,} steps and one in them; lower `horizon`"
        )
    if skipped := set(np.ndindex(len(panel.series), len(panel.channels))) - {origin[:2] for origin in origins}:
        series, channel = min(skipped)
        warnings.warn(
            f"{panel.channels[channel]!r} of {panel.describe(series)} has too few values to backtest, and is left out "
            f"({len(skipped):,} such in all)",
            stacklevel=3,
        )
    outlook = job.run([*origins, *unscored])
    outlook = replace(outlook, origins=origins, forecasts=outlook.forecasts[: len(origins)])
    stack = partial(np.cumsum, axis=1) if job.cumulative else np.array
    return Backtest(outlook, stack(actual), stack(naive), np.array(scales))
