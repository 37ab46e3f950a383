"""A table's columns in the order in which a model that reads them together was trained."""

from typing import TYPE_CHECKING

from symtime_hf.data.columns import listing
from symtime_hf.data.panel import Panel

if TYPE_CHECKING:
    from symtime_hf.models import SymTimeConfig


def channel_order(config: "SymTimeConfig", panel: Panel) -> list[int]:
    """The panel's channel for each of the model's: by name where both have names, else as they come."""
    names = list(map(str, panel.channels))
    if not config.channel_names or panel.rows is None or len(config.channel_names) == len(names) == 1:
        return list(range(len(names)))
    if sorted(names) != sorted(config.channel_names):
        raise ValueError(
            f"the model reads the columns {listing(config.channel_names)} together, not {listing(names)}; "
            "add what is lacking, or set `target`"
        )
    return [names.index(name) for name in config.channel_names]
