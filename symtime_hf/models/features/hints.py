"""What the features hand to the quantile head."""

from dataclasses import dataclass

from torch import Tensor


@dataclass
class Hints:
    """Simple estimates of the patches to predict, in units where input = loc + scale * estimate.

    Every tensor starts with the same (rows, patches, ...) dimensions, or broadcasts to them.
    """

    shapes: Tensor  # (..., profiles, steps) seasonal profiles
    scatter: Tensor  # (..., profiles, steps) their uncertainty
    options: Tensor  # (..., profiles, levels + trends, steps or 1) what each profile may stand on, and may add
    reach: Tensor  # (..., trends, steps) how much of each trend a step gets
    curves: Tensor  # (..., curves, steps) along which the head's choices vary within a patch
    floor: Tensor  # (..., 1) the lowest value seen
    unit: Tensor  # (..., 1) a first guess at the size of the error
    loc: Tensor  # (..., 1) float64
    scale: Tensor  # (..., 1) float64

    def to_input_units(self, quantiles: Tensor) -> Tensor:
        return self.loc[..., None] + self.scale[..., None] * quantiles.double()
