"""The stream of series-symbol pairs."""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from symtime_hf.checks import choice, whole_number
from symtime_hf.s2.draws import new_state
from symtime_hf.s2.dynamics import draw_system
from symtime_hf.s2.formula import Formula
from symtime_hf.s2.inputs import PAPER_KINDS, draw_input, known_processes, paper_inputs
from symtime_hf.s2.operators import CODES, PAPER_OPERATORS
from symtime_hf.s2.sampler import MAX_INPUTS, MAX_OUTPUTS, PAPER_MAGNITUDES, WORLD_MAGNITUDES, draw_outputs

PRESETS = ("paper", "world", "dynamics")
MAX_LENGTH = 2**22
WORLD_IDENTITY_SHARE = 0.25
INPUT_DRAWS = 200  # before the user's own formulas are given up on


@dataclass(frozen=True, eq=False)
class Pair:
    """Series and the formulas that relate them.

    Attributes:
        x: The inputs, (time, M).
        y: The outputs, (time, N); column j is `formulas[j](x)`.
        formulas: N expressions over x_1 to x_M.
        kinds: The process that each input came from.
        time_step: In the `dynamics` preset, where y is dx/dt, the time from one row to the next.
    """

    x: np.ndarray
    y: np.ndarray
    formulas: tuple[Formula, ...]
    kinds: tuple[str, ...]
    time_step: float | None = None


def _listed(items: Any) -> list[Any]:
    return [items] if isinstance(items, str | Formula) else list(items)


class S2Generator:
    """An endless, indexable stream of pairs. Pair `i` depends on the settings and on `i` alone.

    Args:
        preset: `paper` (mixture and ARMA inputs), `world` (inputs that look like real data, and the identity
            among the formulas) or `dynamics` (differential equations and their solutions).
        length: Time steps in each series.
        seed: Selects the stream.
        num_inputs: M, from 1 to 6. By default the pairs run through all values.
        num_outputs: N, from 1 to 12, likewise.
        formulas: Formulas of your own, used in every pair in place of random ones.
        operators: The unary operators of random formulas; by default the paper's eleven.
        processes: Kinds of input in place of the preset's: names, or a mapping from name to weight.
    """

    def __init__(
        self,
        preset: str = "paper",
        length: int = 256,
        seed: int = 0,
        num_inputs: int | None = None,
        num_outputs: int | None = None,
        *,
        formulas: Iterable[str | Formula] | None = None,
        operators: Iterable[str] = PAPER_OPERATORS,
        processes: Iterable[str] | Mapping[str, float] | None = None,
    ) -> None:
        self.preset = choice("preset", preset, PRESETS)
        self.length = whole_number("length", length, 2, MAX_LENGTH)
        self.seed = whole_number("seed", seed, 0)
        self.num_inputs = None if num_inputs is None else whole_number("num_inputs", num_inputs, 1, MAX_INPUTS)
        self.num_outputs = None if num_outputs is None else whole_number("num_outputs", num_outputs, 1, MAX_OUTPUTS)
        self.operators = [choice("operator", name, CODES) for name in _listed(operators)]
        self._unary = np.array([CODES[name] for name in self.operators], np.int64)
        self.formulas: tuple[Formula, ...] = ()
        self.processes: dict[str, float] | None = None

        if preset == "dynamics":
            if formulas is not None or processes is not None or num_outputs not in (None, num_inputs):
                raise ValueError("the dynamics preset takes no formulas, processes or num_outputs: set num_inputs only")
        elif processes is not None:
            self.processes = self._use_processes(processes)
        elif preset == "world":
            from symtime_hf.s2.world import PROCESSES

            self._use_processes({kind: weight for kind, (weight, _) in PROCESSES.items()})
        if formulas is not None:
            self._use_formulas(formulas)

    def _use_processes(self, processes: Iterable[str] | Mapping[str, float]) -> dict[str, float]:
        given = processes if isinstance(processes, Mapping) else dict.fromkeys(_listed(processes), 1.0)
        weights, known = {kind: float(weight) for kind, weight in given.items()}, known_processes()
        self._draws = [(choice("process", kind, known), known[kind]) for kind in weights]
        if not (0 < sum(weights.values()) < math.inf and min(weights.values()) >= 0):
            raise ValueError(f"processes needs weights that are not negative, and one above zero, not {weights}")
        self._edges = np.cumsum(list(weights.values()))
        return weights

    def _use_formulas(self, formulas: Iterable[str | Formula]) -> None:
        self.formulas = tuple(f if isinstance(f, Formula) else Formula.parse(f) for f in _listed(formulas))
        count = whole_number("len(formulas)", len(self.formulas), 1, MAX_OUTPUTS)
        if self.num_outputs not in (None, count):
            raise ValueError(f"num_outputs is {self.num_outputs}, but {count} formula(s) were given: leave it out")
        needed, available = max(1, *(f.num_inputs for f in self.formulas)), self.num_inputs or MAX_INPUTS
        if needed > available:
            raise ValueError(f"the formulas read x_{needed}, but the inputs end at x_{available}")
        self.num_inputs, self.num_outputs = self.num_inputs or needed, count

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that make this generator again, as plain JSON values."""
        plain = ("preset", "length", "seed", "num_inputs", "num_outputs", "operators", "processes")
        return {name: getattr(self, name) for name in plain} | {"formulas": [str(f) for f in self.formulas] or None}

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(S2Generator, **self.settings), ()

    def __iter__(self) -> Iterator[Pair]:
        return map(self.pair, itertools.count())

    def take(self, count: int) -> Iterator[Pair]:
        """The first `count` pairs, made one at a time."""
        return map(self.pair, range(whole_number("count", count, 0)))

    def pair(self, index: int) -> Pair:
        """Pair number `index`, from 0 to 2**63 - 1."""
        index = whole_number("index", index, 0)
        # Each run of 72 indices visits every shape once. The stride mixes small and large shapes within a
        # batch, and the shift from run to run keeps a worker that takes every k-th pair from missing any.
        shapes = MAX_INPUTS * MAX_OUTPUTS
        row, column = divmod((29 * index + index // shapes) % shapes, MAX_INPUTS)
        num_inputs, num_outputs = self.num_inputs or column + 1, self.num_outputs or row + 1
        state = new_state(self.seed, index, PRESETS.index(self.preset))

        if self.preset == "dynamics":
            x, y, system, time_step = draw_system(state, num_inputs, self.length, self._unary)
            return Pair(x.T, y.T, system, ("ode",) * num_inputs, time_step)
        inputs = self._inputs(state, num_inputs)
        if self.formulas:
            return self._apply_formulas(inputs)
        x, kinds = next(inputs)
        world = self.preset == "world"
        magnitudes, identity_share = (WORLD_MAGNITUDES, WORLD_IDENTITY_SHARE) if world else (PAPER_MAGNITUDES, 0.0)
        y, formulas = draw_outputs(state, x, num_outputs, self._unary, magnitudes, identity_share)
        return Pair(x.T, y.T, formulas, kinds)

    def _inputs(self, state: np.ndarray, count: int) -> Iterator[tuple[np.ndarray, tuple[str, ...]]]:
        """Fresh draws of standardised inputs (count, time), with their kinds."""
        while self.preset == "paper" and self.processes is None:
            x, picks = paper_inputs(state, count, self.length)
            yield x, tuple([PAPER_KINDS[pick] for pick in picks.tolist()])
        rng = np.random.default_rng(state.view(np.uint32))
        while True:
            picks = self._edges.searchsorted(rng.random(count) * self._edges[-1], side="right")
            x, drawn = np.empty((count, self.length)), [self._draws[pick] for pick in picks]
            for (kind, draw), row in zip(drawn, x, strict=True):
                draw_input(kind, draw, rng, row)
            yield x, tuple(kind for kind, _ in drawn)

    def _apply_formulas(self, inputs: Iterator[tuple[np.ndarray, tuple[str, ...]]]) -> Pair:
        for x, kinds in itertools.islice(inputs, INPUT_DRAWS):
            y = np.array([f(x.T) for f in self.formulas])
            inside = (np.abs(y) <= np.finfo(np.float32).max).all(axis=1)
            if inside.all():
                return Pair(x.T, y.T, self.formulas, kinds)
        raise ValueError(
            f"{self.formulas[inside.argmin()]} was undefined or overflowed on {INPUT_DRAWS} draws of its inputs, "
            "which have mean 0 and variance 1: keep it inside its domain, as in log(abs(x_1) + 1)"
        )
