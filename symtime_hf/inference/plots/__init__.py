"""Pictures of results. Each shows at most six series, and says which of the whole they are."""

from symtime_hf.inference.plots.canvas import Canvas, check_format
from symtime_hf.inference.plots.classify import plot_classes, plot_embedding
from symtime_hf.inference.plots.detect import plot_detection
from symtime_hf.inference.plots.forecast import plot_backtest, plot_forecast, plot_paths
from symtime_hf.inference.plots.impute import plot_imputation

__all__ = [
    "Canvas",
    "check_format",
    "plot_backtest",
    "plot_classes",
    "plot_detection",
    "plot_embedding",
    "plot_forecast",
    "plot_imputation",
    "plot_paths",
]
