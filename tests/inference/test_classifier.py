"""The scikit-learn classifier."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from symtime_hf import SymTimeClassifier
from tests.problems import wave


def cases(rng, count):
    """Three channels of unequal lengths, with gaps; only the last tells the class."""
    labels, series = np.resize(["ramp", "wave", "flat"], count), []
    for label in labels:
        x = 0.3 * rng.normal(size=(rng.integers(40, 90), 3))
        x[:, 2] += {"ramp": np.linspace(-1, 1, len(x)), "wave": wave(len(x), 12), "flat": 0}[label]
        series.append(np.where(rng.random(x.shape) < 0.05, np.nan, x))
    return series, labels


def test_the_classifier_learns_and_gives_probabilities(pipe, rng):
    classifier = SymTimeClassifier(pipe.model).fit(*cases(rng, 45))
    series, labels = cases(rng, 30)
    probabilities = classifier.predict_proba(series)
    assert classifier.classes_.tolist() == ["flat", "ramp", "wave"]
    assert classifier.score(series, labels) >= 0.9
    np.testing.assert_allclose(probabilities.sum(1), 1)
    assert probabilities.max(1).mean() > 0.7
    np.testing.assert_allclose(classifier.predict_proba(series[:1]), probabilities[:1], atol=0.01)
    with pytest.raises(ValueError, match="1 channels, but fit saw 3"):
        classifier.predict([wave(50)])


def test_the_classifier_works_with_scikit_learn(rng):
    table = pd.DataFrame([wave(60, period) + 0.2 * rng.normal(size=60) for period in (8, 20) * 8])
    classifier = clone(SymTimeClassifier("symtime-small"))
    assert cross_val_score(classifier, table, [0, 1] * 8, cv=2).mean() == 1
    with pytest.raises(NotFittedError):
        classifier.predict(table)
    for labels, cause in (([0] * 16, "one class"), ([0, 1], "16 series but 2 labels")):
        with pytest.raises(ValueError, match=cause):
            classifier.fit(table, labels)


def test_the_classifier_passes_the_estimator_checks(tiny):
    results = check_estimator(SymTimeClassifier(tiny), on_fail=None, on_skip=None)
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}


def test_rows_must_keep_their_width_and_a_list_need_not(tiny, rng):
    rows = np.stack([wave(40, period) for period in (5, 13) * 4]) + 0.1 * rng.normal(size=(8, 40))
    classifier = SymTimeClassifier(tiny).fit(rows, [True, False] * 4)
    assert classifier.n_features_in_ == 40
    with pytest.raises(ValueError, match="expecting 40 features"):
        classifier.predict(rows[:, :30])
    for series in (list(rows[:, :30]), pd.Series(list(rows[:, :30])), rows[:, :30, None]):
        assert classifier.predict(series).tolist() == [True, False] * 4
    assert not hasattr(classifier.fit([*rows[1:], rows[0, :30]], [0, 1] * 4), "n_features_in_")


def test_arrays_with_time_last_are_read_so_only_when_it_is_said(tiny):
    cube = np.stack([[wave(40, period), wave(40, 9)] for period in (5, 13) * 4])
    with pytest.raises(ValueError, match="set `axes`"):
        SymTimeClassifier(tiny).fit(cube, [0, 1] * 4)
    told = SymTimeClassifier(tiny, axes="series,channels,time").fit(cube, [0, 1] * 4)
    plain = SymTimeClassifier(tiny).fit(cube.transpose(0, 2, 1), [0, 1] * 4)
    np.testing.assert_allclose(told.predict_proba(list(cube)), plain.predict_proba(cube.transpose(0, 2, 1)))
