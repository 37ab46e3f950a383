import pickle
import time

import mpmath
import numpy as np
import pytest
import sympy
from hypothesis import example, given, settings
from hypothesis import strategies as st

from symtime_hf.s2 import PAPER_OPERATORS, Formula, FormulaError, S2Generator, register_operator

X = np.random.default_rng(0).normal(size=(300, 3))
SYMBOLS = sympy.symbols("x_1:7")

texts = st.recursive(
    st.sampled_from(["x_1", "x_2", "x_3", "2", "3", "0", "0.25", "1.7", "-4.2", "1e-7", "pi"]),
    lambda inner: st.one_of(
        st.builds("{} {} {}".format, inner, st.sampled_from(["+", "-", "*", "/", "**"]), inner),
        st.builds("{}({})".format, st.sampled_from([*PAPER_OPERATORS, "", "-"]), inner),
    ),
    max_leaves=10,
)


@pytest.mark.parametrize("preset", ["paper", "world"])
def test_evaluator_agrees_with_sympy_on_random_formulas(preset):
    for pair in S2Generator(preset, length=300, seed=5).take(12):
        for formula, column in zip(pair.formulas, pair.y.T, strict=True):
            exact = sympy.lambdify(SYMBOLS[: pair.x.shape[1]], formula.to_sympy(), "mpmath")
            for t in (0, 16, 299):  # one step from each of the evaluator's blocks
                with mpmath.workdps(40):
                    assert float(exact(*map(mpmath.mpf, pair.x[t]))) == pytest.approx(column[t], rel=1e-7, abs=1e-7)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(texts)
@example("pow2(x_1)**x_2")
@example("(-2)**x_1 * (x_1**x_2)**x_3")
def test_both_text_forms_give_back_the_same_formula(text):
    formula = Formula.parse(text)
    for again in map(Formula.parse, (str(formula), formula.to_paper())):
        assert again == formula
        np.testing.assert_array_equal(again(X), formula(X))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x_1 - x_2 - x_3", lambda a, b, c: a - b - c),
        ("x_1/x_2*x_3 + 1", lambda a, b, c: a / b * c + 1),
        ("-x_1**2", lambda a, b, c: -(a**2)),
        ("-2**x_1", lambda a, b, c: -(2**a)),
        ("2**-x_1*x_2", lambda a, b, c: 2**-a * b),
        ("2^abs(x1)^3", lambda a, b, c: 2 ** abs(a) ** 3),
        ("y = 2 \N{MINUS SIGN} x \N{MULTIPLICATION SIGN} .5e1", lambda a, b, c: 2 - a * 5),
        ("ln(E + pow2(x_{2})) + atan(pi*pow3(x_3))", lambda a, b, c: np.log(np.e + b**2) + np.arctan(np.pi * c**3)),
        (
            "$y_{1}$ = (-0.795 add ((-0.675 mul ((0.999 add (-6.7 mul $x_{1}$)))**2) sub inv((58.2000 mul $x_{2}$))))",
            lambda a, b, c: -0.795 - 0.675 * (0.999 - 6.7 * a) ** 2 - 1 / (58.2 * b),
        ),
    ],
)
def test_text_means_what_it_means_in_mathematics(text, expected):
    formula = Formula.parse(text)
    np.testing.assert_allclose(formula(X), expected(*X.T), rtol=1e-12)
    np.testing.assert_allclose(Formula.from_sympy(formula.to_sympy())(X), expected(*X.T), rtol=1e-10)


def test_written_forms():
    formula = Formula.parse("0.5 * sin( x1 ) - (x2+1)^2")
    assert str(formula) == "0.5*sin(x_1) - (x_2 + 1)**2"
    assert formula.to_paper() == "((0.5 mul sin(x_1)) sub ((x_2 add 1))**2)"
    assert formula.to_latex() == r"- \left(x_{2} + 1\right)^{2} + 0.5 \sin{\left(x_{1} \right)}"
    assert {pickle.loads(pickle.dumps(formula))} == {formula}


@pytest.mark.parametrize(
    ("text", "position", "cause"),
    [
        ("", 0, "its end: expected a number"),
        ("sin(x_1", 7, r"its end: expected '\)'"),
        ("x_1 + * 2", 6, "character 7 .* expected a number"),
        ("2 x_1", 2, "expected an operator"),
        ("1,5*x_1", 1, "expected an operator"),
        ("x_1)", 3, "closes nothing"),
        ("sqr(x_1)", 0, "did you mean sqrt"),
        ("sin x_1", 4, r"expected '\('"),
        ("x_0", 0, "numbered from x_1"),
        ("1e999", 0, "too large"),
        ("__import__('os')", 0, "expected a number"),
        ("x_1.real", 3, "expected an operator"),
    ],
)
def test_a_mistake_is_named_with_its_place(text, position, cause):
    with pytest.raises(FormulaError, match=cause) as caught:
        Formula.parse(text)
    assert caught.value.position == position


@pytest.mark.parametrize("opening", ["(", "-", "sin(", "2**"])
@pytest.mark.parametrize(("times", "cause"), [(20_000, "nested more than 100"), (10**6, "limit is 100,000")])
def test_absurd_text_is_refused_quickly(opening, times, cause):
    start = time.process_time()
    with pytest.raises(FormulaError, match=cause):
        Formula.parse(opening * times + "x_1")
    assert time.process_time() - start < 0.5


def test_deep_and_long_formulas_within_the_limits_work():
    assert Formula.parse("sin(" * 100 + "x_1" + ")" * 100).to_latex().count("sin") == 100
    assert Formula.parse("+".join(["x_1"] * 5000))([1.0, 2.0]).tolist() == [5000, 10_000]
    assert Formula.parse("9**9**9**9").to_sympy() == sympy.oo


pieces = st.sampled_from([*"()+-*/^$=.,{}_ \n", "**", "x", "x_1", "y", "9", "1e", "e", "sin", "add", "pow", "pi"])


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.lists(pieces | st.characters(), max_size=12).map("".join))
def test_any_text_parses_or_raises_a_one_line_error(text):
    try:
        formula = Formula.parse(text)
    except FormulaError as error:
        assert len(str(error).splitlines()) == 1
        assert 0 <= error.position <= len(text)
    else:
        assert Formula.parse(str(formula)) == formula


def test_steps_outside_the_domain_are_not_finite_and_the_rest_are_kept():
    np.testing.assert_array_equal(Formula.parse("inv(sqrt(x))")([-1, 0, 4, np.nan]), [np.nan, np.inf, 0.5, np.nan])


def test_inputs_of_the_wrong_shape_are_refused():
    with pytest.raises(ValueError, match="reads x_4, but the inputs have 3"):
        Formula.parse("x_4")(X)
    with pytest.raises(ValueError, match="give \\(time,\\)"):
        Formula.parse("x_1")(X[None])


def test_a_registered_operator_works_everywhere_and_leaves_the_presets_alone():
    before = S2Generator().pair(1).formulas
    register_operator("tanh", np.tanh, sympy.tanh)
    formula = Formula.parse("2*tanh(x_1)")
    np.testing.assert_allclose(formula(X), 2 * np.tanh(X[:, 0]))
    assert formula.to_sympy() == 2 * sympy.tanh(SYMBOLS[0])
    pair = S2Generator(operators=["tanh"], num_outputs=12).pair(0)
    assert "tanh(" in str(pair.formulas)
    np.testing.assert_array_equal(np.transpose([f(pair.x) for f in pair.formulas]), pair.y)
    assert S2Generator().pair(1).formulas == before


@pytest.mark.parametrize("name", ["sin", "x_1", "add", "pi", "a b", ""])
def test_an_operator_cannot_take_a_reserved_or_unreadable_name(name):
    with pytest.raises(ValueError, match="name"):
        register_operator(name, np.tanh)
