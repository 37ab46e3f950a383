"""The S² generator: synthetic time series paired with the formulas that made them."""

from symtime_hf.s2.formula import Formula
from symtime_hf.s2.generator import Pair, S2Generator

__all__ = ["Formula", "Pair", "S2Generator"]
