"""The paper's five benchmarks. Each module gives the sets, the protocol and the rows of one of them."""

from .protocol import Options
from .sweep import TASKS, sweep

__all__ = ["TASKS", "Options", "sweep"]
