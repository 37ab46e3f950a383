"""Helpers for tests of what is written."""

from contextlib import contextmanager

import pytest


def files_in(folder):
    """Everything below a folder, hidden or not: a file's bytes, or None for a folder."""
    return {str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


@contextmanager
def full_disk(size):
    """The system refuses to let any file of this process grow past `size` bytes."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
