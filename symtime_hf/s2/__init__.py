"""The S² generator: synthetic time series paired with the formulas that made them."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from symtime_hf.s2.formula import Formula
from symtime_hf.s2.generator import PRESETS, Pair, S2Generator
from symtime_hf.s2.inputs import register_process
from symtime_hf.s2.operators import PAPER_OPERATORS, register_operator
from symtime_hf.s2.parser import FormulaError

if TYPE_CHECKING:
    from symtime_hf.s2.builder import S2Builder, load_s2
    from symtime_hf.s2.folder import S2Folder
    from symtime_hf.s2.publish import push_folder, write_folder
    from symtime_hf.s2.rows import pair_from_row

__all__ = [
    "PAPER_OPERATORS",
    "PRESETS",
    "Formula",
    "FormulaError",
    "Pair",
    "S2Builder",
    "S2Folder",
    "S2Generator",
    "load_s2",
    "pair_from_row",
    "push_folder",
    "register_operator",
    "register_process",
    "write_folder",
]

# These need pyarrow, datasets or huggingface_hub, which generating pairs does not.
_LAZY = {
    "S2Builder": "builder",
    "load_s2": "builder",
    "S2Folder": "folder",
    "push_folder": "publish",
    "write_folder": "publish",
    "pair_from_row": "rows",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
