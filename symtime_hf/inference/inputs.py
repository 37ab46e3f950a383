"""What a forecast reads: the series, their covariates and holidays, and their totals."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from symtime_hf.data import holidays as holiday_columns
from symtime_hf.data.columns import Names
from symtime_hf.data.covariates import Covariates, as_names, filled_columns, future_frame, join_future, table_covariates
from symtime_hf.data.hierarchy import Hierarchy, add_totals, grouping_columns
from symtime_hf.data.panel import Panel, TableOptions, to_panel
from symtime_hf.inference.forecast import Origin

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
        known = [*([] if ahead is None else filled_columns(ahead)), *as_names(covariates), *as_names(past_covariates)]
        panel = to_panel(data, known=[*known, *grouping_columns(totals)], **options)
        found = table_covariates(panel, covariates, past_covariates)
        if ahead is not None:
            found = join_future(panel, ahead, horizon, options, found.names if found else []).joined(found)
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
                found[component_name(name)] = np.flatnonzero(~np.isnan(values) & (values != levels[counts.argmax()]))
        return found


def component_name(covariate: Any) -> str:
    """The column of a covariate's effect in a result."""
    if covariate in holiday_columns.COLUMNS:
        return "holidays"
    return f"{covariate}_effect" if covariate in _RESERVED else str(covariate)
