"""The paper's five benchmarks. Each module gives the sets, the protocol and the rows of one of them."""

from symtime_hf.evaluation.benchmarks.protocol import Options
from symtime_hf.evaluation.benchmarks.sweep import TASKS, sweep

__all__ = ["TASKS", "Options", "sweep"]
