"""The stream of series-symbol pairs."""

import itertools
import operator
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from symtime_hf.s2.draws import new_state
from symtime_hf.s2.formula import Formula
from symtime_hf.s2.inputs import PAPER_KINDS, draw_input, paper_inputs
from symtime_hf.s2.operators import CODES, PAPER_OPERATORS
from symtime_hf.s2.sampler import MAX_INPUTS, MAX_OUTPUTS, draw_outputs

PRESETS = ("paper", "world")
MAX_LENGTH = 2**24
MAX_KEY = 2**63 - 1  # of seeds and indices
WORLD_IDENTITY_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Pair:
    """Inputs `x` (time, M), outputs `y` (time, N), the N `formulas` that give y from x, and the M inputs' `kinds`."""

    x: np.ndarray
    y: np.ndarray
    formulas: tuple[Formula, ...]
    kinds: tuple[str, ...]


def whole_number(name: str, value: int, low: int, high: int = MAX_KEY) -> int:
    """`value` as an int, after checking that it lies from `low` to `high`."""
    try:
        value = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be a whole number, not {value!r}") from None
    if not low <= value <= high:
        raise ValueError(f"{name} must be from {low} to {'2**63 - 1' if high == MAX_KEY else high}, not {value}")
    return value


class S2Generator:
    """An endless, indexable stream of pairs. Pair `i` depends on the settings and on `i` alone."""

    def __init__(
        self,
        preset: str = "paper",
        length: int = 256,
        seed: int = 0,
        num_inputs: int | None = None,
        num_outputs: int | None = None,
    ) -> None:
        if preset not in PRESETS:
            raise ValueError(f"unknown preset {preset!r}: choose from {', '.join(PRESETS)}")
        self.preset = preset
        self.length = whole_number("length", length, 2, MAX_LENGTH)
        self.seed = whole_number("seed", seed, 0)
        self.num_inputs = None if num_inputs is None else whole_number("num_inputs", num_inputs, 1, MAX_INPUTS)
        self.num_outputs = None if num_outputs is None else whole_number("num_outputs", num_outputs, 1, MAX_OUTPUTS)
        self._unary = np.array([CODES[name] for name in PAPER_OPERATORS], np.int64)

    def pair(self, index: int) -> Pair:
        """Pair number `index`."""
        index = whole_number("index", index, 0)
        # Each run of 72 indices visits every shape once. The stride mixes small and large shapes within a
        # batch, and the shift from run to run keeps a worker that takes every k-th pair from missing any.
        shapes = MAX_INPUTS * MAX_OUTPUTS
        outputs, inputs = divmod((29 * index + index // shapes) % shapes, MAX_INPUTS)
        state = new_state(self.seed, index, PRESETS.index(self.preset))
        x, kinds = self._draw_inputs(state, self.num_inputs or inputs + 1)
        identity_share = WORLD_IDENTITY_SHARE if self.preset == "world" else 0.0
        y, codes, values, bounds = draw_outputs(state, x, self.num_outputs or outputs + 1, self._unary, identity_share)
        formulas = [Formula(codes[a:b], values[a:b]) for a, b in itertools.pairwise(bounds.tolist())]
        return Pair(x.T, y.T, tuple(formulas), kinds)

    def _draw_inputs(self, state: np.ndarray, count: int) -> tuple[np.ndarray, tuple[str, ...]]:
        if self.preset == "paper":
            x, choices = paper_inputs(state, count, self.length)
            return x, tuple([PAPER_KINDS[choice] for choice in choices.tolist()])
        from symtime_hf.s2.world import PROCESSES

        names, edges = list(PROCESSES), np.cumsum([weight for weight, _ in PROCESSES.values()])
        rng = np.random.default_rng(state.view(np.uint32))
        kinds = tuple(names[choice] for choice in edges.searchsorted(rng.random(count) * edges[-1], side="right"))
        x = np.empty((count, self.length))
        for kind, row in zip(kinds, x, strict=True):
            draw_input(kind, PROCESSES[kind][1], rng, row)
        return x, kinds

    def take(self, count: int) -> Iterator[Pair]:
        """The first `count` pairs, made one at a time."""
        return map(self.pair, range(whole_number("count", count, 0)))

    def __iter__(self) -> Iterator[Pair]:
        return map(self.pair, itertools.count())
