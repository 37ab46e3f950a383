"""A GluonTS predictor."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from gluonts.dataset import DataEntry, Dataset
from gluonts.dataset.util import forecast_start
from gluonts.model import Predictor, QuantileForecast

from symtime_hf.checks import quantile_levels, whole_number
from symtime_hf.integrations.items import DECILES, Item, Model, as_pipeline, forecast_items


class SymTimePredictor(Predictor):
    """Zero-shot forecasts of a GluonTS dataset, univariate or multivariate.

    "feat_dynamic_real" and "feat_dynamic_cat" are covariates known ahead, and "past_feat_dynamic_real" and
    "past_feat_dynamic_cat" past-only ones. A target with no value is forecast as zero, as the evaluation refuses NaN.

    Args:
        prediction_length: steps to forecast.
        model: a checkpoint's name, folder or Hub id, or a `SymTimePipeline`.
        quantiles: the levels that each forecast holds beside its mean.
        cross_learning: let the series lend each other effects and seasons.
    """

    def __init__(
        self,
        prediction_length: int,
        model: Model = "symtime-base",
        quantiles: Sequence[float] = DECILES,
        cross_learning: bool = True,
    ) -> None:
        super().__init__(whole_number("prediction_length", prediction_length))
        self.pipeline = as_pipeline(model)
        self.quantiles = quantile_levels(quantiles)
        self.cross_learning = cross_learning

    def predict(self, dataset: Dataset, **kwargs: Any) -> Iterator[QuantileForecast]:
        """A forecast for each entry. `kwargs`, such as `num_samples`, mean nothing to quantiles."""
        entries = list(dataset)
        found: dict[int, np.ndarray] = {}
        for window in _windows(entries):
            items = [self._item(entries[place]) for place in window]
            values = forecast_items(self.pipeline, items, self.prediction_length, self.quantiles, self.cross_learning)
            found |= dict(zip(window, np.moveaxis(np.nan_to_num(values), -1, 1), strict=True))
        keys = [*map(str, self.quantiles), "mean"]
        for place, entry in enumerate(entries):
            arrays = found[place] if np.ndim(entry["target"]) > 1 else found[place][..., 0]
            yield QuantileForecast(arrays, forecast_start(entry), keys, entry.get("item_id"))

    def serialize(self, path: Path) -> None:
        super().serialize(path)
        self.pipeline.save_pretrained(path / "model")
        settings = {name: getattr(self, name) for name in ("prediction_length", "quantiles", "cross_learning")}
        (path / "predictor.json").write_text(json.dumps(settings))

    @classmethod
    def deserialize(cls, path: Path, **kwargs: Any) -> "SymTimePredictor":
        return cls(model=path / "model", **json.loads((path / "predictor.json").read_text()))

    def _item(self, entry: DataEntry) -> Item:
        target = np.atleast_2d(entry["target"]).T
        steps = len(target) + self.prediction_length
        times = pd.period_range(entry["start"], periods=steps)
        return Item(times, target, _features(entry, "", steps), _features(entry, "past_", len(target)))


def _windows(entries: list[DataEntry]) -> list[list[int]]:
    """The entries' places, by test window. An id comes once for each, and must not lend to itself."""
    seen: Counter[Any] = Counter()
    windows = defaultdict(list)
    for place, entry in enumerate(entries):
        name = entry.get("item_id")
        seen[name] += name is not None
        windows[max(1, seen[name]), entry["start"].freq, np.shape(entry["target"])[:-1]].append(place)
    return list(windows.values())


def _features(entry: DataEntry, prefix: str, steps: int) -> dict[str, np.ndarray]:
    real, codes = f"{prefix}feat_dynamic_real", f"{prefix}feat_dynamic_cat"
    rows = {real: entry.get(real, ()), codes: np.char.add("category ", np.asarray(entry.get(codes, ()), str))}
    return {f"{field}[{row}]": values[:steps] for field in rows for row, values in enumerate(rows[field])}
