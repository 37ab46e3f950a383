"""Older checkpoints in today's format, with the predictions that they gave."""

from typing import Any

FORMAT_VERSION = 3


def migrate_config(settings: dict[str, Any]) -> dict[str, Any]:
    """The contents of a `config.json`, as this version would write them. Loading adds the detection head."""
    if settings.get("format_version") == 1:
        plain = {"history_length": settings["context_length"], "hide_outliers": False, "refine": False}
        settings = settings | plain | {"format_version": 2}
    if settings.get("format_version") == 2:  # it shared no keys and had no gate, which are the defaults
        settings = settings | {"format_version": 3}
    return settings


def pipeline_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """In format 1 the pipeline refined what the task classes left plain, so each keeps its own results."""
    return {"refine": True} if settings.get("format_version") == 1 and not settings.get("mix_channels") else {}
