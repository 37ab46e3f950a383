"""SymTime: a time-series model pre-trained on synthetic pairs of series and formulas."""

__version__ = "0.1.0"
