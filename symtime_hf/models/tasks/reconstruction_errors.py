"""The paper's anomaly score, which `refine=False` selects: how badly each step of a window is reconstructed."""

import torch
from torch import Tensor

from symtime_hf.models.backbone import SymTimeModel
from symtime_hf.models.configuration import MEDIAN
from symtime_hf.models.features.anomalies.network import BAND
from symtime_hf.models.features.scaling import TINY, masked_mean, moments
from symtime_hf.models.tasks.base import like_input

OUTLIER = 4  # in half-widths of the 90% interval


def squared_errors(series: Tensor, quantiles: Tensor, unit: Tensor, past_values: Tensor) -> Tensor:
    """(batch, time), the mean over the observed channels."""
    errors = like_input(((series - quantiles[..., MEDIAN]) / unit.clamp_min(TINY**4)).square().detach(), past_values)
    return masked_mean(errors.nan_to_num(), (~errors.isnan()).to(errors.dtype))[..., 0]


def forecast_both_ways(model: SymTimeModel, series: Tensor, robust: bool) -> tuple[Tensor, Tensor]:
    """Each step's quantiles, and half the typical width of each row's 90% interval.

    A window's later half is forecast forwards, patch by patch, and its earlier half backwards. A spike returns in the
    forecasts of later seasons, so if `robust` those are made again without it.
    """
    length, size = series.shape[1], model.config.patch_length
    time = torch.arange(length, device=series.device)
    start = series.isfinite().long().argmax(1, keepdim=True)
    if length <= size:
        raise ValueError(f"A window needs more than {size} steps to be scored, not {length}; lengthen it.")
    mirror = torch.where(time >= start, length - 1 + start - time, time)  # the padding stays on the left
    both = torch.cat([series, series.gather(1, mirror)])
    # Until a value has been seen, there is nothing to forecast from.
    unseen = (time - (time - length) % size)[None] <= both.isfinite().long().argmax(1, keepdim=True)
    forwards, backwards = model.forecast_each_patch(both).masked_fill(unseen[..., None], torch.nan).chunk(2)
    backwards = backwards.gather(1, mirror[..., None].expand_as(backwards))
    quantiles = torch.where((time >= mirror)[..., None] | backwards.isnan(), forwards, backwards)
    width = (quantiles[..., BAND[-1]] - quantiles[..., BAND[0]]).detach().nanmedian(1, keepdim=True).values
    unit = width / 2 + 0.01 * moments(series)[1]
    if robust and (odd := (series - quantiles[..., MEDIAN]).abs() > OUTLIER * unit).any():
        again, _ = forecast_both_ways(model, series.masked_fill(odd, torch.nan), robust=False)
        quantiles = torch.where(again.isnan(), quantiles, again)
    return quantiles, unit
