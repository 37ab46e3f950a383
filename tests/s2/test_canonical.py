import numpy as np
import pytest

from symtime_hf.s2 import Formula, S2Generator
from symtime_hf.s2.canonical import canonical

TYPED = [
    *("x", "-x", "3", "x/2 - x", "2/x", "(x + 1)/(x - 4)", "x**4", "x**5", "x**6", "x**-2", "x**0", "x**1", "x**0.5"),
    *("2**x", "abs(x)**x", "sin(2*pi*x + 100)", "tan(x - 50)*cos(x)*3 + 1", "0*x + sqrt(2)", "-(x*x + x) - 2"),
]


def test_the_function_is_the_same_in_the_new_units():
    rng = np.random.default_rng(0)
    drawn = [pair.formulas[0] for pair in S2Generator("world", 32, num_inputs=2, num_outputs=1).take(200)]
    for formula in [*map(Formula.parse, TYPED), *drawn]:
        (*inputs, output), new = rng.uniform([0.5, -1], [2, 1], (3, 2)).tolist(), rng.normal(size=(30, 2))
        old = new * [unit for unit, _ in inputs] + [origin for _, origin in inputs]
        rewritten = Formula.parse(str(canonical(formula, inputs, output)))
        np.testing.assert_allclose(rewritten(new) * output[0] + output[1], formula(old), 1e-6, 1e-9, err_msg=formula)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [("sin(x)", "1*sin(1*x_1 + 0) + 0"), ("3 - 2/(x + x)", "-2*inv(2*x_1 + 0) + 3"), ("x*2 - 1 + 4", "2*x_1 + 3")],
)
def test_the_form_is_the_samplers(typed, expected):
    assert str(canonical(Formula.parse(typed), [(1, 0)], (1, 0))) == expected
