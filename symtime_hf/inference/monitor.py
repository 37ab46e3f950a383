"""Anomaly detection on a stream: rows in, scores out, and a state that can be saved."""

import copy
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from symtime_hf.data.columns import listing
from symtime_hf.data.frames import is_table, like, to_pandas
from symtime_hf.data.markers import blank_markers
from symtime_hf.data.reading.numbers import to_floats
from symtime_hf.inference.detect import Detection, threshold_for
from symtime_hf.inference.results import with_scores
from symtime_hf.models.layers.detection import Weigher
from symtime_hf.models.tasks.streaming import Recent, Stream
from symtime_hf.storage import atomic

FORMAT_VERSION = 1


class Monitor:
    """Scores each new row from the past alone. `SymTimePipeline.monitor` makes one, and `load` restores one.

    Attributes:
        channels: the columns that a table of new rows must have.
        sensitivity: above 1 flags more. It may be changed at any time.
    """

    @torch.inference_mode()
    def __init__(
        self, head: Weigher, reference: np.ndarray, channels: list[Any], sensitivity: float, markers: list[str]
    ) -> None:
        threshold_for(sensitivity)
        self.channels, self.sensitivity, self._markers = list(map(str, channels)), float(sensitivity), markers
        self._reference = torch.from_numpy(reference.T.copy())
        self._stream = Stream(copy.deepcopy(head).cpu().double(), self._reference)

    @torch.inference_mode()
    def update(self, rows: Any) -> Any:
        """Score the next rows, which are taken as consecutive steps; NaN is a missing value.

        Args:
            rows: a table with the reference's columns, an array `(rows, channels)`, or one row: its values, or
                a mapping from column to value.

        Returns:
            What `detect` does: a `Detection` for an array, and for a table its rows with their scores and flags.
        """
        is_row = isinstance(rows, Mapping) or (isinstance(rows, pd.Series) and self.channels[0] in rows.index.map(str))
        rows = pd.DataFrame([rows]) if is_row else rows
        frame = to_pandas(rows) if is_table(rows) else None
        values = self._array(rows) if frame is None else self._columns(frame)
        if not len(values):
            raise ValueError("there are no rows to score")
        threshold = threshold_for(self.sensitivity)
        scores, each, kinds = self._stream.update(torch.from_numpy(np.where(np.isfinite(values), values, np.nan).T))
        found = Detection.of(scores, each, kinds, threshold)
        return found if frame is None else like(rows, with_scores(frame, self.channels, [found]).set_axis(frame.index))

    def _array(self, rows: Any) -> np.ndarray:
        width = len(self.channels)
        values = np.asarray(rows, dtype=float)
        values = values.reshape((-1, 1) if width == 1 else (1, -1)) if values.ndim < 2 else values
        if values.shape[1:] != (width,):
            raise ValueError(
                f"the reference has {width} channels, so `rows` must be (rows, {width}), not {values.shape}"
            )
        return values

    def _columns(self, frame: Any) -> np.ndarray:
        if frame.shape[1] == len(self.channels) and (frame.shape[1] == 1 or self.channels[0] == "0"):
            frame = frame.set_axis(self.channels, axis=1)  # there is nothing to mistake
        names = {str(name): name for name in frame}
        if lacking := [name for name in self.channels if name not in names]:
            raise ValueError(f"`rows` lacks {listing(lacking)}, which the reference has; pass NaN for a missing value")
        frame = blank_markers(frame, self._markers)
        return np.column_stack([to_floats(frame[names[name]]) for name in self.channels])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one safetensors file with the head, the reference and the latest rows. It does not grow with time."""
        tensors = {f"head.{name}": value for name, value in self._stream.head.state_dict().items()}
        tensors |= {f"recent.{name}": value.contiguous().clone() for name, value in vars(self._stream.recent).items()}
        settings = {"channels": self.channels, "sensitivity": self.sensitivity, "markers": self._markers}
        with atomic(Path(path)) as scratch:
            metadata = {"monitor": json.dumps(settings), "format_version": str(FORMAT_VERSION)}
            save_file(tensors | {"reference": self._reference}, scratch, metadata)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """A monitor that goes on exactly where the saved one stood. It needs no pipeline."""
        try:
            with safe_open(path, "pt") as file:
                metadata, tensors = file.metadata() or {}, {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        except SafetensorError as error:
            raise ValueError(f"{path} is not a saved monitor ({error})") from None
        if "monitor" not in metadata:
            raise ValueError(f"{path} is not a saved monitor")
        if int(metadata["format_version"]) > FORMAT_VERSION:
            raise ValueError(f"{path} has format {metadata['format_version']}; upgrade symtime_hf to open it")

        def part(prefix: str) -> dict[str, torch.Tensor]:
            return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}

        with torch.device("meta"):
            head = Weigher(causal=True)
        head.load_state_dict(part("head."), assign=True)
        monitor = cls(head, tensors["reference"].numpy().T, **json.loads(metadata["monitor"]))
        monitor._stream.recent = Recent(**part("recent."))
        return monitor
