import collections
import itertools
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
import sympy
from scipy import stats
from scipy.integrate import solve_ivp

from symtime_hf.s2 import PRESETS, Formula, S2Generator, draws, inputs, register_process


@pytest.mark.parametrize("length", [2, 17, 1000])
@pytest.mark.parametrize("preset", PRESETS)
def test_the_text_of_a_formula_gives_back_its_series_exactly(preset, length):
    for pair in S2Generator(preset, length).take(4 if preset == "dynamics" else 72):
        assert pair.x.shape == (length, len(pair.kinds))
        assert np.abs(pair.y).max() <= 1e4
        np.testing.assert_array_equal(np.transpose([Formula.parse(str(f))(pair.x) for f in pair.formulas]), pair.y)


@pytest.mark.parametrize("preset", ["paper", "world"])
def test_inputs_are_standardised_and_no_output_is_constant(preset):
    for pair in S2Generator(preset).take(72):
        np.testing.assert_allclose(pair.x.mean(axis=0), 0, atol=1e-6)
        np.testing.assert_allclose(pair.x.std(axis=0), 1, atol=1e-6)
        assert np.ptp(pair.y.astype(np.float32), axis=0).all()


@pytest.mark.parametrize("preset", PRESETS)
def test_a_pair_depends_on_the_seed_and_its_index_alone(preset):
    generator = S2Generator(preset, seed=3)
    third = list(generator.take(3))[-1]
    for same in (generator, pickle.loads(pickle.dumps(generator)), S2Generator(**generator.settings)):
        np.testing.assert_array_equal(same.pair(2).y, third.y)
    keys = [(0, 0), (0, 1), (1, 0), (0, 2**32), (2**32, 0), (2**63 - 1, 2**63 - 1)]
    assert len({S2Generator(preset, seed=seed).pair(index).x[0, 0] for seed, index in keys}) == len(keys)


def test_the_paper_stream_stays_as_published():
    assert str(S2Generator().pair(0).formulas[0]) == (
        "-9.6*(-0.479*sin(8.21*log(-1.39*x_1 + 31.4 + 0.702) - 0.438 - (0.89*x_1 - 0.53)) - 0.37)**2 + 9.43"
    )


@pytest.mark.parametrize("indices", [range(72), range(720, 792), range(0, 6 * 432, 6)])
def test_every_shape_comes_equally_often_also_for_a_worker_that_skips(indices):
    pairs = map(S2Generator(length=4).pair, indices)
    counts = collections.Counter((pair.x.shape[1], pair.y.shape[1]) for pair in pairs)
    assert counts == dict.fromkeys(itertools.product(range(1, 7), range(1, 13)), len(indices) // 72)


@pytest.mark.parametrize("preset", ["paper", "world"])
def test_rejection_spares_every_operator_and_constants_are_short(preset):
    text = " ".join(str(f) for pair in S2Generator(preset).take(500) for f in pair.formulas)
    counts = collections.Counter(re.findall(r"[a-z]{3,}|\*\*\d", text))
    assert len(counts) == 11
    assert min(counts.values()) > 0.6 * max(counts.values())
    assert max(len(number.replace(".", "").lstrip("0")) for number in re.findall(r"[\d.]+", text)) == 3


def test_only_the_world_preset_has_the_identity():
    def share(preset):
        return np.mean([len(str(f)) == 3 for pair in S2Generator(preset, 32).take(144) for f in pair.formulas])

    assert share("paper") == 0
    assert 0.1 < share("world") < 0.9


def test_random_numbers_are_those_of_sfc64_and_have_the_right_distribution():
    state, reference = draws.new_state(1, 2, 0), np.random.SFC64()
    reference.state = reference.state | {"state": {"state": state.copy()}}
    assert [draws.bits(state) for _ in range(5)] == reference.random_raw(5).tolist()
    assert stats.kstest(draws.normals(state, 20_001), "norm").pvalue > 0.01
    assert stats.kstest([draws.uniform(draws.new_state(0, i, 0)) for i in range(5000)], "uniform").pvalue > 0.01


def test_stationarity_is_that_of_the_characteristic_roots():
    rng = np.random.default_rng(0)
    for phi in (rng.uniform(-1, 1, order) for order in (1, 2, 3, 4) for _ in range(100)):
        assert inputs.is_stationary(phi) == (np.abs(np.roots([1, *-phi])).max() < 1)
    assert not inputs.is_stationary(np.array([-0.9, 0.9]))  # explosive, though the paper's rule admits it
    assert max(np.abs(inputs.arma(draws.new_state(0, i, 0), 2000)).max() for i in range(200)) < 1000


def test_dynamics_series_solve_their_equations():
    for length, index in itertools.product((40, 256), range(6)):
        pair = S2Generator("dynamics", length, seed=length).pair(index)
        symbols = sympy.symbols(f"x_1:{pair.x.shape[1] + 1}")
        slopes = sympy.lambdify([sympy.Symbol("t"), symbols], [f.to_sympy() for f in pair.formulas], "math")
        times = pair.time_step * np.arange(length)
        reference = solve_ivp(slopes, times[[0, -1]], pair.x[0], "DOP853", times, rtol=1e-9, atol=1e-9)
        np.testing.assert_allclose(pair.x, reference.y.T, atol=2e-4)


def test_own_formulas_run_on_a_registered_process():
    register_process("walk", lambda rng, length: rng.normal(size=length).cumsum())
    generator = S2Generator(formulas=["x_2", "sqrt(x_1 + 2)"], processes={"walk": 3, "arma": 1, "mixture": 0})
    pairs = list(generator.take(20))
    assert {kind for pair in pairs for kind in pair.kinds} == {"walk", "arma"}
    for pair in pairs:
        np.testing.assert_array_equal(pair.y.T, [pair.x[:, 1], np.sqrt(pair.x[:, 0] + 2)])


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda rng, length: np.ones(length), "only constant"),
        (lambda rng, length: np.full(length, np.nan), "NaN or infinity"),
        (lambda rng, length: np.arange(3), r"returned shape \(3,\)"),
    ],
)
def test_a_faulty_process_is_named(draw, cause):
    register_process("faulty", draw)
    with pytest.raises(ValueError, match=f"'faulty'.* {cause}"):
        S2Generator(processes="faulty").pair(0)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"preset": "real"}, "unknown preset 'real': choose from paper"),
        ({"length": 1}, "`length` must be from 2"),
        ({"length": 2.5}, "`length` must be a whole number"),
        ({"seed": -1}, "`seed` must be from 0"),
        ({"num_inputs": 7}, "`num_inputs` must be from 1 to 6"),
        ({"operators": ["erf"]}, "unknown operator 'erf'"),
        ({"processes": ["nothing"]}, "unknown process 'nothing'"),
        ({"processes": []}, "one above zero"),
        ({"formulas": "x_3", "num_inputs": 2}, "read x_3, but the inputs end at x_2"),
        ({"formulas": "log(x_1)"}, r"log\(x_1\) was undefined"),
        ({"preset": "dynamics", "num_outputs": 3}, "set num_inputs only"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        S2Generator(**settings).pair(0)


def test_generating_imports_no_heavy_library():
    code = "import sys, symtime_hf.s2 as s2; str(s2.S2Generator('world').pair(0).formulas[0]); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "datasets", "sympy", "statsmodels", "pyarrow"} & set(modules)


def test_world_series_seldom_leave_their_past_by_orders_of_magnitude():
    """In the real series that we have, about one step in 10,000 lies 100 past ranges away."""
    x = np.concatenate([pair.x.T for pair in S2Generator("world", 100, num_inputs=6, num_outputs=1).take(300)])
    past, later = x[:, :50], x[:, 80:]
    moving = np.ptp(past, axis=1) > 0
    far = np.abs(later - past.mean(1, keepdims=True))[moving] > 100 * np.ptp(past, axis=1)[moving, None]
    assert far.mean() < 0.001
