"""Input processes that look like real data, for the `world` preset."""

from symtime_hf.s2.world import calendar, signals
from symtime_hf.s2.world.changes import Process, unsettle
from symtime_hf.s2.world.parts import measure

_SHORTEST = 32  # shorter series are the start of a draw of this length


def _measured(process: Process) -> Process:
    return lambda rng, length: measure(rng, unsettle(rng, process, max(length, _SHORTEST)))[:length]


_WEIGHTS: dict[Process, float] = {
    calendar.activity: 18,
    calendar.nature: 19,
    calendar.climate: 5,
    calendar.commerce: 12,
    calendar.routine: 7,
    calendar.economy: 12,
    calendar.stock: 4,
    calendar.demand: 7,
    calendar.intermittent: 6,
    calendar.epidemic: 3,
    signals.market: 6,
    signals.bursts: 6,
    signals.machine: 3,
    signals.oscillator: 4,
    signals.plain: 4,
    signals.gaussian: 4,
    signals.sarima: 3,
    signals.structural: 7,
}

PROCESSES: dict[str, tuple[float, Process]] = {
    process.__name__: (weight, _measured(process)) for process, weight in _WEIGHTS.items()
}
