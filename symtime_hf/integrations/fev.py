"""A model for fev's benchmarks."""

import datasets
import fev
import numpy as np
import pandas as pd

from symtime_hf.integrations.items import Item, Model, as_pipeline, forecast_items

_SQUARED_ERRORS = ("MSE", "RMSE", "RMSSE")


class SymTimeFevModel(fev.ForecastingModel):
    """Zero-shot forecasts of a task's windows, with its known and past covariates. Static columns are not read.

    The point forecast is the mean if the task's metric squares the errors, and else the median. A target with no
    value is forecast as zero, as fev refuses NaN.

    Args:
        model: a checkpoint's name, folder or Hub id, or a `SymTimePipeline`.
        cross_learning: let a window's series lend each other effects and seasons.
    """

    model_name = "symtime"

    def __init__(self, model: Model = "symtime-base", cross_learning: bool = True) -> None:
        super().__init__()
        self.pipeline = as_pipeline(model)
        self.cross_learning = cross_learning

    def _fit_predict(self, task: fev.Task) -> list[datasets.DatasetDict]:
        return [self._predict(task, window) for window in task.iter_windows()]

    def _predict(self, task: fev.Task, window: fev.EvaluationWindow) -> datasets.DatasetDict:
        past, future = (part.with_format("arrow")[:].to_pandas().to_dict("records") for part in window.get_input_data())
        with self._record_inference_time():
            items = [_item(window, *rows) for rows in zip(past, future, strict=True)]
            levels = [*task.quantile_levels, 0.5]
            found = np.nan_to_num(forecast_items(self.pipeline, items, task.horizon, levels, self.cross_learning))
        places = {str(level): place for place, level in enumerate(task.quantile_levels)}
        places["predictions"] = -1 if fev.metrics.get_metric(task.eval_metric).name in _SQUARED_ERRORS else -2
        return datasets.DatasetDict(
            {
                target: datasets.Dataset.from_dict({name: found[..., channel, place] for name, place in places.items()})
                for channel, target in enumerate(window.target_columns)
            }
        )


def _item(window: fev.EvaluationWindow, past: dict[str, np.ndarray], future: dict[str, np.ndarray]) -> Item:
    whole = {
        name: np.concatenate([past[name], future[name]])
        for name in (window.timestamp_column, *window.known_dynamic_columns)
    }
    times = pd.Index(whole.pop(window.timestamp_column))
    target = np.column_stack([past[name] for name in window.target_columns])
    return Item(times, target, whole, {name: past[name] for name in window.past_dynamic_columns})
