"""A sktime forecaster."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sktime.datatypes import update_data
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon

from symtime_hf.data.columns import resolve
from symtime_hf.integrations.items import Item, Model, forecast_items

_FRAMES = ["pd.DataFrame", "pd-multiindex", "pd_multiindex_hier"]


class SymTimeForecaster(BaseForecaster):
    """Zero-shot forecasts of a series, a panel or a hierarchy. `fit` trains nothing, and `predict` gives the median.

    The columns of `X` are covariates: known ahead if they have values over the horizon, and else past only.

    Example:
        >>> from sktime.datasets import load_airline
        >>> from symtime_hf.integrations.sktime import SymTimeForecaster
        >>> SymTimeForecaster("symtime-small").fit(load_airline()).predict_interval([1, 2, 3]).shape
        (3, 2)

    Args:
        model: a checkpoint's name, folder or Hub id, or a `SymTimePipeline`.
        past_covariates: columns of `X` that are past only even where their future is given, as `evaluate` gives it.
        cross_learning: let the series of a panel lend each other effects and seasons.
    """

    _tags: ClassVar[dict[str, Any]] = {
        "authors": "symtime_hf",
        "maintainers": "symtime_hf",
        "y_inner_mtype": _FRAMES,
        "X_inner_mtype": _FRAMES,
        "requires-fh-in-fit": False,
        "X-y-must-have-same-index": False,
        "capability:multivariate": True,
        "capability:missing_values": True,
        "capability:pred_int": True,
        "capability:update": True,
        "capability:insample": False,
        "capability:pred_int:insample": False,
    }

    def __init__(
        self, model: Model = "symtime-base", past_covariates: Sequence[Any] | None = None, cross_learning: bool = True
    ) -> None:
        self.model = model
        self.past_covariates = past_covariates
        self.cross_learning = cross_learning
        super().__init__()

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        return [{"model": "symtime-small"}, {"model": "symtime-small", "cross_learning": False}]

    def _fit(self, y: pd.DataFrame, X: pd.DataFrame | None, fh: ForecastingHorizon | None) -> Self:
        self._cur_y, self._cur_X = y, X
        return self

    def _update(self, y: pd.DataFrame, X: pd.DataFrame | None = None, update_params: bool = True) -> Self:
        self._cur_y, self._cur_X = update_data(self._cur_y, y), _joined(self._cur_X, X)
        return self

    def _predict(self, fh: ForecastingHorizon, X: pd.DataFrame | None) -> pd.DataFrame:
        return self._predict_quantiles(fh, X, [0.5]).set_axis(self._cur_y.columns, axis=1)

    def _predict_quantiles(self, fh: ForecastingHorizon, X: pd.DataFrame | None, alpha: list[float]) -> pd.DataFrame:
        if X is not None and (new := [name for name in X if self._cur_X is None or name not in self._cur_X]):
            raise ValueError(f"`X` has the column {new[0]!r}, whose past `fit` did not get; pass it there too")
        # `update_predict` moves the cutoff back, and what lies after it must stay unseen.
        targets = _each(self._cur_y[self._cur_y.index.get_level_values(-1) <= self.cutoff[0]])
        covariates = _each(_joined(self._cur_X, X))
        cutoffs = self._cutoffs(list(targets.values()))
        steps = [fh.to_relative(cutoff).to_numpy() for cutoff in cutoffs]
        if min(wanted.min() for wanted in steps) < 1:
            raise NotImplementedError("SymTimeForecaster makes no in-sample predictions; `fh` must follow the cutoff")
        horizon = int(max(wanted.max() for wanted in steps))

        items, indexes = [], []
        for (key, y), cutoff, wanted in zip(targets.items(), cutoffs, steps, strict=True):
            ahead = ForecastingHorizon(np.arange(1, horizon + 1), freq=cutoff).to_absolute_index(cutoff)
            indexes.append(ahead[wanted - 1])
            if X is not None and not (key in covariates and indexes[-1].isin(covariates[key].index).all()):
                raise ValueError(f"`X` must have a row for each time of `fh`, up to {indexes[-1][-1]}")
            items.append(self._item(y, covariates.get(key), ahead))
        found = forecast_items(self.model, items, horizon, alpha, self.cross_learning)[..., :-1]

        values = np.concatenate([each[wanted - 1] for each, wanted in zip(found, steps, strict=True)])
        index, names = indexes[0].append(indexes[1:]), self._cur_y.index.names
        if len(names) > 1:
            keys = pd.MultiIndex.from_tuples(list(targets)).repeat([len(wanted) for wanted in steps])
            index = pd.MultiIndex.from_arrays([*map(keys.get_level_values, range(keys.nlevels)), index])
        columns = self._get_columns(method="predict_quantiles", alpha=alpha)
        return pd.DataFrame(values.reshape(len(index), -1), index.set_names(names), columns)

    def _cutoffs(self, targets: list[pd.DataFrame]) -> list[pd.Index]:
        """Each series' last time, with its frequency. In a panel, a series that ends early has its own."""
        single = self._cur_y.index.nlevels == 1
        if not isinstance(self.cutoff, pd.DatetimeIndex):
            return [self.cutoff] if single else [y.index[-1:] for y in targets]
        freq = self.cutoff.freq or self._cur_y.index.unique(-1).sort_values().inferred_freq
        if freq is None:
            raise ValueError("the dates of `y` show no frequency; give it a PeriodIndex, or add the absent rows")
        return [pd.DatetimeIndex(self.cutoff if single else y.index[-1:], freq=freq) for y in targets]

    def _item(self, y: pd.DataFrame, X: pd.DataFrame | None, ahead: pd.Index) -> Item:
        times, values = y.index.append(ahead), y.to_numpy(float, na_value=np.nan)
        if X is None:
            return Item(times, values)
        late, X = resolve(X, self.past_covariates, "past_covariates") if self.past_covariates else [], X.reindex(times)
        known = {name: X[name].to_numpy() for name in X if name not in late}
        return Item(times, values, known, {name: X[name].to_numpy()[: len(y)] for name in late})


def _joined(old: pd.DataFrame | None, new: pd.DataFrame | None) -> pd.DataFrame | None:
    return old if new is None else new if old is None else new.combine_first(old)[old.columns]


def _each(frame: pd.DataFrame | None) -> dict[tuple[Any, ...], pd.DataFrame]:
    """The series of a frame by their keys, indexed by time alone."""
    if frame is None or frame.index.nlevels == 1:
        return {} if frame is None else {(): frame}
    levels = list(range(frame.index.nlevels - 1))
    keys = [frame.index.get_level_values(level) for level in levels]
    return dict(iter(frame.droplevel(levels).groupby(keys, observed=True)))
