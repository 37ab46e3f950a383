"""The kinds of evidence. Each is a size that grows as the window which ends at a step gets more unusual."""

from dataclasses import dataclass

LONGEST_PERIOD, LONGEST_RUN = 1440, 256
PERIOD = 0  # as a width: the series' own period


@dataclass(frozen=True)
class View:
    """
    Args:
        width: The steps that one value speaks for.
        stride: It is measured once in this many steps.
        floor: A difference that is too small to matter.
        in_units: Whether it is in the channel's units, so that rounding in the channel raises the floor.
    """

    width: int
    stride: int = 1
    floor: float = 0.01
    in_units: bool = True


@dataclass(frozen=True)
class Search:
    """A search of the reference for windows like a series' own.

    Args:
        bins: A window is averaged down to this many values.
        most: The windows kept of a reference, so that time grows in proportion to length.
        nearest: The forms in which windows are compared, for the distance from the nearest,
        typical: and those of them that also give the distance from the reference's typical part.
    """

    width: int
    bins: int
    stride: int
    most: int
    nearest: tuple[str, ...]
    typical: tuple[str, ...] = ()


FORMS = ("raw", "centred", "standardised")
SEARCHES = (
    Search(1, 1, 1, 512, ("raw",), ("raw",)),
    Search(4, 4, 1, 1024, ("raw",), ("raw",)),
    Search(16, 16, 2, 2048, ("raw", "centred"), ("raw",)),
    Search(48, 24, 6, 4096, FORMS, ("raw", "standardised")),
    Search(128, 32, 16, 4096, FORMS, ("centred",)),
    Search(256, 32, 32, 4096, FORMS),
    Search(PERIOD, 16, 8, 2048, ("raw", "standardised")),
)
MISS_SPANS, ROUGHNESS_SPANS, RELATION_SPAN, SURPRISE_SPANS = (1, 8, 48), (16, 64), 8, (1, 48)
_RUN = View(1, floor=2.0, in_units=False)
_IS_NEAREST = [flag for s in SEARCHES for flag in [True] * len(s.nearest) + [False] * len(s.typical)]

# What the past alone can tell, in the order of `Reference.evidence`.
CAUSAL_VIEWS = (
    *(View(s.width, s.stride) for s in SEARCHES for _ in (*s.nearest, *s.typical)),
    *(View(span, floor=0.001) for span in MISS_SPANS),
    *(View(span, floor=0.001) for span in ROUGHNESS_SPANS),
    *(View(span, floor=0.05, in_units=False) for span in ROUGHNESS_SPANS),  # smoothness
    *[View(RELATION_SPAN)] * 2,  # of levels, and of swings
    *[_RUN] * 2,  # of one value, and of missing ones
)
NEAREST = [place for place, is_nearest in enumerate(_IS_NEAREST) if is_nearest]
ONE_STEP_MISS = len(_IS_NEAREST)
UNSEEN_BY_WINDOWS = [len(CAUSAL_VIEWS) - back for back in (4, 3, 1)]  # the relations, and missing values
# Then those of `Reference.hindsight`, and the network's: its forecasts' misses, and its states.
VIEWS = (
    *CAUSAL_VIEWS,
    View(1, floor=0.001),
    *[_RUN] * 2,
    *(View(span, floor=0.05, in_units=False) for span in SURPRISE_SPANS),
    View(32, 16, in_units=False),
)
