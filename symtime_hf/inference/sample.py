"""Sample paths: whole futures, drawn so that each step keeps its forecast's quantiles."""

from dataclasses import replace
from typing import Any

import numpy as np
from torch import Tensor

from symtime_hf.checks import whole_number
from symtime_hf.data.frames import like
from symtime_hf.data.panel import Panel
from symtime_hf.inference.forecast import MAX_RESULTS
from symtime_hf.inference.outlook import Job
from symtime_hf.inference.results import step_table, with_columns
from symtime_hf.models import QUANTILE_LEVELS
from symtime_hf.models.features.past import Past
from symtime_hf.models.features.paths import HISTORY, sample_paths

_MOST_VALUES = MAX_RESULTS // 5  # a table spends several cells on each
_DRAWS_AT_ONCE = 2**21


def draw_paths(job: Job, paths: int, seed: int) -> np.ndarray:
    """`(series, channels, paths, horizon)`. Each series and channel has a random stream of its own."""
    paths, seed = whole_number("paths", paths), whole_number("seed", seed, low=0)
    origins, horizon = job.inputs.latest(), job.request.horizon
    if (size := len(origins) * paths * horizon) > _MOST_VALUES:
        raise ValueError(f"that is {size:,} values, and the limit is {_MOST_VALUES:,}; lower `paths` or split the data")
    quantiles = replace(job, request=replace(job.request, quantiles=QUANTILE_LEVELS)).run().forecasts[..., :-1]

    def work(rows: list[int], past: Past) -> Tensor:
        streams = (np.random.default_rng([seed, *origins[row][:2]]) for row in rows)
        noise = past.values.new_tensor(np.stack([stream.standard_normal((horizon + 1, paths)) for stream in streams]))
        return sample_paths(past.values.new_tensor(quantiles[rows]), past, noise, job.request.nonnegative)

    batch_size = min(job.runner.batch_size, max(1, _DRAWS_AT_ONCE // (paths * horizon)))
    drawn = replace(job, runner=replace(job.runner, batch_size=batch_size)).with_pasts(work, origins, HISTORY)
    return drawn.reshape(len(job.inputs.panel.series), -1, paths, horizon)


def paths_result(panel: Panel, drawn: np.ndarray) -> Any:
    """An array in the layout of the input, or a table with a row for each series, target, path and step."""
    if panel.rows is None:
        shaped = drawn[:, 0] if panel.flat else np.moveaxis(drawn, 1, -1)
        return shaped[0] if panel.single else shaped
    series, channel, path, step = np.indices(drawn.shape, np.int32).reshape(4, -1)
    horizon = drawn.shape[-1]
    table = step_table(panel, series, channel, panel.following(horizon).take(series * horizon + step))
    return like(panel.source, with_columns(table, {"path": path, "value": drawn.ravel()}))
