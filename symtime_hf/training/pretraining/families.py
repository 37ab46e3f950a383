"""What the covariate gate learns from: a table of sibling series, cut at an origin."""

from typing import Any

import numpy as np
import torch
from numpy.random import Generator

from symtime_hf.models.features.covariates.adjustment import Adjustment
from symtime_hf.models.features.covariates.lending import fit_slopes, pool_slopes
from symtime_hf.s2.world.covariates import draw_family
from symtime_hf.s2.world.parts import chance, log_uniform

SHORTEST, LONGEST, STEPS = 30, 2048, 3000  # of a history, and of all the siblings' together


def family_batch(rng: Generator) -> dict[str, Any]:
    """One of `SymTimeForPreTraining`'s `covariate_batches`. In some, a new series borrows its siblings' slopes."""
    past = int(log_uniform(rng, SHORTEST, LONGEST))
    horizon = 2 + int(np.clip(past / 3, 6, 96) * rng.uniform(0.3, 1))
    family = draw_family(rng, past + horizon, siblings=int(np.clip(STEPS // past, 2, 12)))
    series, targets = torch.from_numpy(family.y).split([past, horizon], 1)
    covariates = torch.from_numpy(family.x).mT.contiguous()
    covariates[:, family.known :, past:] = torch.nan
    periods = series.new_tensor(family.periods).expand(len(series), -1)
    shared = None
    if family.known and len(series) > 2 and chance(rng, 0.6):
        series[0, : -int(log_uniform(rng, 4, past))] = torch.nan
        slopes, precisions, _ = fit_slopes(series[:, None], covariates[:, : family.known, :past], periods)
        shared = pool_slopes(slopes, precisions).expand(len(series), -1, -1)
    return {"adjustment": Adjustment.of(series, horizon, periods, covariates, family.known, shared), "targets": targets}
