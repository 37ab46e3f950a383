"""`SymTimeForClassification` as a scikit-learn estimator."""

import os
from collections.abc import Iterable
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from symtime_hf.data.arrays import Axes, as_series, in_order
from symtime_hf.data.windows import LabelledSeries
from symtime_hf.hub.conversion import convert, quietly
from symtime_hf.hub.loading import load_model
from symtime_hf.inference.classify import class_probabilities
from symtime_hf.models.base import SymTimePreTrainedModel
from symtime_hf.models.batching import map_batches
from symtime_hf.models.tasks.classification import SymTimeForClassification


class SymTimeClassifier(ClassifierMixin, BaseEstimator):
    """Classes in closed form, with no fine-tuning.

    `X` is an array or a DataFrame with one series a row, or a list of series, `(time,)` or `(time, channels)`, of
    any lengths. NaN is a missing value.

    Args:
        model: `"symtime-base"`, `"symtime-small"`, a folder, a Hub id, or a loaded model, which is left as it is.
        device: Where to run it; a GPU if there is one.
        stretch: As in `SymTimeForClassification.fit`.
        axes: The order of the axes of `X`, such as `"series,channels,time"` for the arrays of sktime and aeon.

    Attributes:
        model_: The fitted `SymTimeForClassification`, to save, push, export or tune further.
        n_features_in_: The training series' steps, if all have as many, and one channel. An array with one series a
            row must then be that wide; give series of other lengths as a list.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | SymTimePreTrainedModel = "symtime-base",
        device: Any = None,
        stretch: bool | None = None,
        axes: Axes | None = None,
    ) -> None:
        self.model = model
        self.device = device
        self.stretch = stretch
        self.axes = axes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def fit(self, X: Iterable[Any], y: Any) -> Self:
        labels, series = validate_data(self, y=y), self._series(X, reset=True)
        if len(series) != len(labels):
            raise ValueError(f"There are {len(series)} series but {len(labels)} labels.")
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        if len(self.classes_) < 2:
            raise ValueError(f"All the series are of one class, {self.classes_[0]}; at least two are needed.")
        self.__dict__.pop("n_features_in_", None)
        if {x.shape for x in series} == {(len(series[0]), 1)}:
            self.n_features_in_ = len(series[0])
        with quietly():
            base = load_model(self.model, self.device) if isinstance(self.model, str | os.PathLike) else self.model
        cases = LabelledSeries(series, labels, axes="series,time,channels")
        self.model_ = convert(base, SymTimeForClassification, base.dtype, **cases.settings).fit(cases, self.stretch)
        return self

    def predict_proba(self, X: Iterable[Any]) -> np.ndarray:
        """(series, classes), in the order of `classes_`."""
        check_is_fitted(self)
        series, channels = self._series(X, reset=False), self.model_.config.num_input_channels
        if other := {x.shape[1] for x in series} - {channels}:
            raise ValueError(f"A series has {other.pop()} channels, but fit saw {channels}.")
        result = np.empty((len(series), len(self.classes_)))
        for chosen, found in map_batches(partial(class_probabilities, self.model_), series, self.model_.device):
            result[chosen] = found.numpy()
        return result

    def predict(self, X: Iterable[Any]) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def _series(self, X: Any, reset: bool) -> list[np.ndarray]:
        if issparse(X) or (hasattr(X, "__array__") and np.asarray(X).ndim < 3 and not _ragged(np.asarray(X))):
            X = validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan")
        else:
            X = in_order(X if getattr(X, "ndim", 0) == 3 else list(X), self.axes)
        series = [as_series(x, f"series {i}") for i, x in enumerate(X)]
        if not series:
            raise ValueError("There are no series.")
        return [x.reshape(len(x), -1) for x in series]


def _ragged(values: np.ndarray) -> bool:
    """Whether this is an array of series, as a column of a DataFrame may be."""
    return values.ndim == 1 and values.dtype == object
