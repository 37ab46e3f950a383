import numpy as np
import pandas as pd
import pytest
import sympy

from symtime_hf import SymTimePipeline
from symtime_hf.s2 import Formula, S2Generator, register_operator

X = np.random.default_rng(0).normal(size=200)
SHAPES = ["2*x + 1", "-2*x + 1", "x**2", "1.5*sin(2*x)", "exp(x)", "arctan(2*x) - 2"]


@pytest.fixture(scope="module")
def pipe():
    return SymTimePipeline.from_pretrained("symtime-base", dtype="float32")


def test_the_true_formula_of_a_fresh_pair_mostly_wins(pipe):
    pairs = list(S2Generator("paper", 128, seed=4321, num_inputs=1, num_outputs=1).take(20))
    formulas = [pair.formulas[0] for pair in pairs]
    assert sum(pipe.match(pair.x, pair.y, formulas).argmax() == true for true, pair in enumerate(pairs)) >= 12


@pytest.mark.parametrize("true", range(len(SHAPES)))
def test_formulas_as_people_type_them_are_told_apart(pipe, true):
    assert pipe.match(X, Formula.parse(SHAPES[true])(X), SHAPES).argmax() == true


def test_the_units_of_x_the_order_of_rows_and_missing_rows_change_nothing(pipe):
    y, expected = np.sin(2 * X), pipe.match(X, np.sin(2 * X), ["sin(2*x)", "x**2"])
    np.testing.assert_allclose(pipe.match(X[::-1], y[::-1], ["sin(2*x)", "x**2"]), expected, atol=1e-5)
    np.testing.assert_allclose(pipe.match([*X, 1], pd.Series([*y, None]), ["sin(2*x)", "x**2"]), expected, atol=1e-5)
    scaled = pipe.match(1000 * X + 5000, y, ["sin(x/500 - 10)", "(x/1000 - 5)**2"])
    np.testing.assert_allclose(scaled, expected, atol=1e-5)


def test_outputs_far_outside_those_of_pretraining_are_matched(pipe):
    assert pipe.match(X, 1e9 + 1e5 * X**2, ["1e9 + 1e5*x", "1e9 + 1e5*x**2", "1e9 - 1e5*x**2"]).argmax() == 1


def test_text_formulas_and_sympy_score_alike_and_an_undefined_formula_comes_last(pipe):
    scores = pipe.match(X[:20], X[:20] ** 2, ["x_1**2", Formula.parse("x^2"), sympy.Symbol("x") ** 2, "log(x)", "1/0"])
    assert scores[0] == scores[1] == scores[2] > 0
    assert scores[3] == scores[4] == -np.inf


@pytest.mark.parametrize(
    ("x", "y", "formulas", "cause"),
    [
        (X, X[:50], ["x"], r"\(50,\) like y"),
        (X, np.c_[X, X], ["x"], "one output"),
        (X[:5], X[:5], ["x"], "at least 8"),
        (X, X, [], "no formulas"),
        (X, X, ["x", "sin(x"], "Formula 1"),
        (X, X, ["x_2"], "x_2"),
        (X, X, ["+".join("x" * 60)], "limit is 100"),
        (X, X, ["matched_halving(x)"], "knows only"),
    ],
)
def test_bad_input_is_named(pipe, x, y, formulas, cause):
    register_operator("matched_halving", lambda x: x / 2)
    with pytest.raises(ValueError, match=cause):
        pipe.match(x, y, formulas)


def test_a_model_saved_without_its_symbol_encoder_says_so(tmp_path):
    SymTimePipeline.from_pretrained("symtime-small").save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="no symbol encoder"):
        SymTimePipeline.from_pretrained(tmp_path).match(X, X, ["x"])
