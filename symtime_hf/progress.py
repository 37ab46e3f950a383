"""Progress bars, which appear only inside a call that asked for them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

_SHOWN = ContextVar("shown", default=False)


@contextmanager
def showing_progress(shown: bool) -> Iterator[None]:
    """Also reaches the bars inside one long piece of work, such as the windows of a single series."""
    token = _SHOWN.set(shown)
    try:
        yield
    finally:
        _SHOWN.reset(token)


def progress_bar(total: int, unit: str) -> tqdm:
    """A bar that appears once work has run for two seconds."""
    return tqdm(total=total, unit=f" {unit}", delay=2, leave=False, disable=not _SHOWN.get())
