"""Chronos-2's `predict_df`, so that a script written for it needs a change only where it loads the model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from symtime_hf.checks import quantile_levels as checked_levels
from symtime_hf.checks import whole_number
from symtime_hf.data.columns import holds_dates, resolve
from symtime_hf.data.frames import to_pandas

if TYPE_CHECKING:
    from symtime_hf.inference.pipeline import SymTimePipeline


def predict_df(
    pipe: "SymTimePipeline",
    df: Any,
    future_df: Any = None,
    id_column: str = "item_id",
    timestamp_column: str = "timestamp",
    target: str | list[str] = "target",
    prediction_length: int | None = None,
    quantile_levels: Sequence[float] = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9),
    batch_size: int = 256,
    context_length: int | None = None,
    cross_learning: bool = False,
    validate_inputs: bool = True,
    freq: str | None = None,
) -> pd.DataFrame:
    """Forecast a long table. Its other columns are covariates: known ahead if `future_df` has them, else past only.

    Args:
        prediction_length: if left out, a fine-tuned model's horizon, or the longest that the model was trained for.
        context_length: read only this many of each series' latest rows.
        validate_inputs: has no effect; tables are always checked.

    Returns:
        A row for each series, in the order of `df`, each target and each step: id, timestamp, "target_name",
        "predictions" (the median) and a column for each quantile.
    """
    history, ahead = to_pandas(df), None if future_df is None else to_pandas(future_df)
    keys = [*resolve(history, id_column, "id_column"), *resolve(history, timestamp_column, "timestamp_column")]
    targets = resolve(history, target, "target")
    known = [] if ahead is None else [name for name in ahead if name not in keys + targets]
    past_only = [name for name in history if name not in keys + targets + known and not holds_dates(history[name])]
    order = pd.Index(history[keys[0]].unique())
    if context_length is not None:
        history = history.sort_values(keys[1], key=pd.to_datetime)
        history = history.groupby(keys[0], observed=True).tail(whole_number("context_length", context_length))

    levels, config = checked_levels(quantile_levels), pipe.model.config
    if prediction_length is None:
        prediction_length = config.prediction_length or config.max_horizon
    sized = type(pipe)(pipe.model, **vars(replace(pipe.runner, batch_size=batch_size)))
    found = sized.forecast(
        history.reset_index(drop=True),
        whole_number("prediction_length", prediction_length),
        quantiles=list(dict.fromkeys([*levels, 0.5])),
        future=ahead if known else None,
        past_covariates=past_only,
        cross_learning=cross_learning,
        id_column=keys[0],
        time_column=keys[1],
        target=targets,
        freq=freq,
    )
    found = found.take(np.argsort(order.get_indexer(found[keys[0]]), kind="stable")).reset_index(drop=True)
    columns = {name: found[name] for name in keys}
    columns |= {"target_name": found["target"], "predictions": found["0.5"]}
    columns |= {str(given): found[f"{level:g}"] for given, level in zip(quantile_levels, levels, strict=True)}
    return pd.DataFrame(columns)
