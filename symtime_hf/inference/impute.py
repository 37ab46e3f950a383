"""The gaps of a panel's series, filled."""

from collections.abc import Sequence

import numpy as np

from symtime_hf.data.panel import Panel
from symtime_hf.inference.channels import channel_order
from symtime_hf.inference.distributed import Runner
from symtime_hf.models import SymTimeForImputation
from symtime_hf.models.batching import stack_padded


def impute_series(
    model: SymTimeForImputation, runner: Runner, panel: Panel, levels: Sequence[float]
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each series (time, channels): itself with medians in its gaps, and its (time, channels, levels)."""
    order = channel_order(model.config, panel) if model.config.mix_channels else list(range(len(panel.channels)))

    def fill(batch: list[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
        out = model(stack_padded(batch, model.device)[..., order], quantile_levels=levels)
        filled, quantiles = (
            x.cpu().numpy()[:, :, np.argsort(order)] for x in (out.imputed_values, out.quantile_outputs)
        )
        return [(filled[row, -len(values) :], quantiles[row, -len(values) :]) for row, values in enumerate(batch)]

    return runner.map(fill, panel.series, [values.size for values in panel.series], model.device)
