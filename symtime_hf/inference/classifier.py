"""A scikit-learn classifier on SymTime's frozen features."""

import os
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeCV
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from symtime_hf.data.arrays import as_series
from symtime_hf.hub.loading import load_model
from symtime_hf.inference.embed import OUTLINE_LENGTH, OUTLINE_PARTS, map_channels, outline, size
from symtime_hf.models.base import SymTimePreTrainedModel
from symtime_hf.models.features.convolutions import RandomKernels
from symtime_hf.models.features.scaling import resample

# Each kind of feature's share of the total variance: random kernels, their contests, SymTime's outline, and size.
SHARES = (1.0, 1.0, 0.25, 0.06)
NARROWNESS = 0.3  # of the Gaussian kernel: it falls to exp(-0.3) at the typical distance between two series
LANDMARKS = 2048  # with more training series than this, the kernel is approximated
LONGEST = 512  # steps that the kernels read; longer series are averaged down


class SymTimeClassifier(ClassifierMixin, BaseEstimator):
    """Kernel ridge regression on SymTime's frozen features and on random convolutions, with no fine-tuning.

    `X` is a list of series, `(time,)` or `(time, channels)`, of any lengths, or an array with one series a row.
    The penalty and the probabilities' sharpness are chosen by leave-one-out on the training series.

    Args:
        model: `"symtime-base"`, `"symtime-small"`, a folder, a Hub id, or a loaded model.
        device: Where to run it; a GPU if there is one.
    """

    def __init__(
        self, model: str | os.PathLike[str] | SymTimePreTrainedModel = "symtime-base", device: Any = None
    ) -> None:
        self.model = model
        self.device = device

    def fit(self, X: Iterable[Any], y: Any) -> Self:
        series, labels = _as_cases(X), column_or_1d(y)
        if len(series) != len(labels):
            raise ValueError(f"There are {len(series)} series but {len(labels)} labels.")
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"All the series are of one class, {self.classes_[0]}; at least two are needed.")
        self.model_ = load_model(self.model, self.device) if isinstance(self.model, str | os.PathLike) else self.model
        self.channels_ = series[0].shape[1]
        self.length_ = min(LONGEST, int(np.median([len(x) for x in series])))
        self.kernels_ = RandomKernels(self._resampled(series))
        blocks = self._describe(series)
        self.centre_ = np.hstack([block.mean(0) for block in blocks])
        # Standardised, with a floor so that a nearly constant feature does not become loud noise.
        spreads = [(block.std(0) + 0.05 * block.std(0).mean() + 1e-6) * block.shape[1] ** 0.5 for block in blocks]
        self.weights_ = np.hstack([share**0.5 / spread for share, spread in zip(SHARES, spreads, strict=True)])
        features = self._standardised(blocks)
        gamma = NARROWNESS / (2 * features.var(0).sum() + 1e-6)
        self.nystroem_ = Nystroem(gamma=gamma, n_components=min(len(series), LANDMARKS), random_state=0)
        features = self.nystroem_.fit_transform(features)

        # With a scorer, RidgeCV keeps its leave-one-out predictions, which also serve to calibrate.
        penalties = np.logspace(-4, 0, 9)
        self.ridge_ = RidgeCV(penalties, scoring="neg_mean_squared_error", store_cv_results=True)
        self.ridge_.fit(features, np.eye(len(self.classes_))[codes])
        held_out = self.ridge_.cv_results_[..., np.argmin(np.abs(penalties - self.ridge_.alpha_))]
        # Smoothed targets keep the sharpness finite when the training series are all told apart.
        doubt = 1 / (len(codes) + 2)
        targets = np.eye(len(self.classes_))[codes] * (1 - doubt) + doubt / len(self.classes_)
        self.sharpness_ = minimize_scalar(
            lambda sharpness: -(targets * log_softmax(sharpness * held_out, 1)).sum(), bounds=(0.1, 50)
        ).x
        return self

    def predict_proba(self, X: Iterable[Any]) -> np.ndarray:
        """(series, classes), in the order of `classes_`."""
        check_is_fitted(self)
        series = _as_cases(X)
        if other := {x.shape[1] for x in series} - {self.channels_}:
            raise ValueError(f"A series has {other.pop()} channels, but fit saw {self.channels_}.")
        parts = (self._standardised(self._describe(series[i : i + 512])) for i in range(0, len(series), 512))
        scores = np.concatenate([self.ridge_.predict(self.nystroem_.transform(part)) for part in parts])
        return softmax(self.sharpness_ * scores, 1)

    def predict(self, X: Iterable[Any]) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def _resampled(self, series: list[np.ndarray]) -> np.ndarray:
        return map_channels(lambda rows: resample(rows, self.length_), series, torch.device("cpu"))

    def _describe(self, series: list[np.ndarray]) -> list[np.ndarray]:
        model = self.model_
        # The more channels, the coarser each one's outline, so that the network's work stays about the same.
        shortest = OUTLINE_PARTS * model.config.patch_length
        length = shortest * max(1, min(OUTLINE_LENGTH, 2 * OUTLINE_LENGTH // self.channels_) // shortest)
        blocks = [
            *self.kernels_(self._resampled(series)),
            map_channels(lambda rows: outline(model, rows, length), series, model.device),
            map_channels(size, series, model.device),
        ]
        return [block.reshape(len(series), -1) for block in blocks]

    def _standardised(self, blocks: list[np.ndarray]) -> np.ndarray:
        # One feature far outside its training range must not outvote the rest.
        return ((np.hstack(blocks, dtype=float) - self.centre_) * self.weights_).clip(-1, 1)


def _as_cases(X: Iterable[Any]) -> list[np.ndarray]:
    # A DataFrame iterates over its column names, but scikit-learn's users mean its rows.
    cases = [as_series(x, f"series {i}") for i, x in enumerate(X.to_numpy() if hasattr(X, "columns") else X)]  # type: ignore[attr-defined]
    if not cases:
        raise ValueError("There are no series.")
    return [x.reshape(len(x), -1) for x in cases]
