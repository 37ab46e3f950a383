"""A Darts model."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.models.forecasting.forecasting_model import GlobalForecastingModel
from darts.utils.likelihood_models.base import Likelihood, LikelihoodType, quantile_names
from darts.utils.serialization import add_safe_globals
from darts.utils.ts_utils import series2seq
from darts.utils.utils import generate_index

from symtime_hf.checks import quantile_levels, whole_number
from symtime_hf.inference.pipeline import QUANTILES
from symtime_hf.integrations.items import Item, Model, forecast_items, sample_items

type Series = TimeSeries | Sequence[TimeSeries]


class SymTimeDartsModel(GlobalForecastingModel):
    """Zero-shot forecasts of one or many series, with past and future covariates. `fit` trains nothing.

    `predict` gives the median; with `num_samples`, sample paths; with `predict_likelihood_parameters`, the quantiles.

    Args:
        model: a checkpoint's name, folder or Hub id, or a `SymTimePipeline`.
        quantiles: the levels that are the likelihood's parameters.
        cross_learning: let the series of one call lend each other effects and seasons.
    """

    supports_multivariate = supports_past_covariates = supports_future_covariates = True
    supports_probabilistic_prediction = True
    supports_optimized_historical_forecasts = supports_sample_weight = False
    min_train_samples = 1
    _target_window_lengths = (1, 0)

    def __init__(
        self, model: Model = "symtime-base", quantiles: Sequence[float] = QUANTILES, cross_learning: bool = True
    ) -> None:
        super().__init__(add_encoders=None)
        self.model = model
        self.quantiles = quantile_levels(quantiles)
        self.cross_learning = cross_learning

    @property
    def likelihood(self) -> Likelihood:
        return Likelihood(LikelihoodType.Quantile, quantile_names(list(self.quantiles)))

    @property
    def extreme_lags(self) -> tuple[int | None, ...]:
        """The least history that it needs, and no output chunk, as for Darts' local models."""
        past = (-1, -1) if self.uses_past_covariates else (None, None)
        future = (0, 0) if self.uses_future_covariates else (None, None)
        return -1, -1, *past, *future, 0

    @property
    def _model_encoder_settings(self) -> tuple[Any, ...]:
        return None, None, False, False, None, None

    def fit(
        self,
        series: Series,
        past_covariates: Series | None = None,
        future_covariates: Series | None = None,
        verbose: bool | None = None,
    ) -> Self:
        """Keep a single series and its covariates, for a `predict` that is given none."""
        self.training_series = self.past_covariate_series = self.future_covariate_series = None
        self._uses_past_covariates = self._uses_future_covariates = False
        given = [series, past_covariates, future_covariates]
        if len(series2seq(series)) == 1:
            given = [None if each is None else series2seq(each)[0] for each in given]
        super().fit(*given)
        return self

    def predict(
        self,
        n: int,
        series: Series | None = None,
        past_covariates: Series | None = None,
        future_covariates: Series | None = None,
        num_samples: int = 1,
        verbose: bool | None = None,
        predict_likelihood_parameters: bool = False,
        show_warnings: bool = True,
        random_state: int | None = None,
    ) -> Series:
        """The `n` steps after each series."""
        n = whole_number("n", n)
        series = self.training_series if series is None else series
        past = self.past_covariate_series if past_covariates is None else past_covariates
        future = self.future_covariate_series if future_covariates is None else future_covariates
        super().predict(n, series, past, future, num_samples, verbose, predict_likelihood_parameters, show_warnings)
        if series is None:
            raise ValueError("the model was fitted on several series; pass the `series` to forecast")

        each = series2seq(series)
        covariates = [[None] * len(each) if given is None else series2seq(given) for given in (past, future)]
        if any(len(given) != len(each) for given in covariates):
            raise ValueError(f"there are {len(each):,} series; give each its own covariates, in a list of that length")
        items = [_item(n, *parts) for parts in zip(each, *covariates, strict=True)]
        if num_samples != 1:
            seed = int(np.random.randint(2**31)) if random_state is None else random_state
            found = sample_items(self.model, items, n, num_samples, seed, self.cross_learning)
        else:
            levels = self.quantiles if predict_likelihood_parameters else [0.5]
            found = forecast_items(self.model, items, n, levels, self.cross_learning)[..., :-1]
            found = found.reshape(len(each), n, -1)

        plain = not predict_likelihood_parameters
        forecasts = [
            self._build_forecast_series(
                values.astype(one.dtype), one, None if plain else self.likelihood.component_names(one), plain, plain
            )
            for values, one in zip(found, each, strict=True)
        ]
        return forecasts[0] if isinstance(series, TimeSeries) else forecasts

    def save(self, path: Any = None, clean: bool = False, **pkl_kwargs: Any) -> None:
        """Darts' safe `load` refuses arrays in the later protocol that Python writes by default."""
        super().save(path, clean, **{"protocol": 4} | pkl_kwargs)


add_safe_globals([SymTimeDartsModel])  # for Darts' `load`


def _item(horizon: int, series: TimeSeries, past: TimeSeries | None, future: TimeSeries | None) -> Item:
    times = generate_index(start=series.start_time(), length=len(series) + horizon, freq=series.freq)
    known = _columns(future, times, "future_covariates")
    return Item(times, _values(series), known, _columns(past, series.time_index, "past_covariates"))


def _columns(covariates: TimeSeries | None, times: pd.Index, name: str) -> dict[int, np.ndarray]:
    """Each component at `times`. It may start late, but must reach their end."""
    if covariates is None:
        return {}
    if times[-1] not in covariates.time_index:
        raise ValueError(f"`{name}` must reach {times[-1]}, on the steps of the series")
    return dict(enumerate(pd.DataFrame(_values(covariates), covariates.time_index).reindex(times).to_numpy().T))


def _values(series: TimeSeries) -> np.ndarray:
    """`(time, components)`: the median of a stochastic series."""
    return np.median(series.all_values(copy=False), axis=2) if series.is_stochastic else series.values(copy=False)
