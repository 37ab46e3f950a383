"""Writing without loss: a file or a set of files appears whole or not at all, and a folder has one writer."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from safetensors import SafetensorError

PREFIX = ".symtime-"  # of locks and unfinished work; hidden, so that `load_dataset` passes over them


def check_destination(path: Path, inputs: Iterable[str | os.PathLike[str]] = ()) -> None:
    """Refuse, before any work is done, a file that cannot be written or that is an input."""
    if path.exists():
        if any(Path(source).exists() and path.samefile(source) for source in inputs):
            raise ValueError(f"{path} is also an input, and would be overwritten; choose another name")
        if not path.is_file():
            raise ValueError(f"{path} is not a plain file; choose another name")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"there is no folder {path.parent} to write {path.name} in; create it first")
    _check_writable(path, path.resolve().parent)


def contents(folder: Path) -> list[Path]:
    """What a folder holds, other than a lock and unfinished work."""
    return [entry for entry in folder.iterdir() if not entry.name.startswith(PREFIX)]


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A scratch file that takes the place of `path` if the block ends without an error."""
    check_destination(path)
    final = path.resolve()
    with _scratch(final.parent, path) as folder:
        scratch = folder / path.name
        yield scratch
        _finish(scratch, final)
        scratch.replace(final)


@contextmanager
def atomic_files(folder: Path, outdated: Iterable[str] = ()) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` if the block ends without an error.

    They replace their namesakes and whatever matches a pattern in `outdated`; other files stay. All the old ones
    leave before a new one arrives, so that not even a kill leaves a mixture of the two.
    """
    with claim(folder), _scratch(folder, folder) as new, _scratch(folder, folder) as old:
        yield new
        arriving = {file: folder / file.relative_to(new) for file in sorted(new.rglob("*")) if file.is_file()}
        for file, final in arriving.items():
            final.parent.mkdir(parents=True, exist_ok=True)
            check_destination(final)
            _finish(file, final)
        matches = {file for pattern in outdated for file in folder.glob(pattern) if arriving}
        leaving = sorted(file for file in {*matches, *arriving.values()} if file.is_file())
        _check_writable(*leaving)
        with ExitStack() as undo:
            for source, target in [*((file, old / str(n)) for n, file in enumerate(leaving)), *arriving.items()]:
                source.replace(target)
                undo.callback(target.replace, source)
            undo.pop_all()


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Be the only process that writes to `folder`, or refuse. The block may claim it again.

    What a killed writer left unfinished is removed, and so is a folder that was made here and stays empty.
    """
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is not a folder; choose another name")
    is_new = not folder.exists()
    with ExitStack() as stack:
        with _naming(folder):
            folder.mkdir(parents=True, exist_ok=True)
        _check_writable(folder)
        try:
            if is_new:
                stack.callback(_remove_if_empty, folder)
            is_outermost = stack.enter_context(_locked(folder / f"{PREFIX}lock", timeout=0))
        except Timeout:
            raise OSError(f"another run is writing to {folder}; wait for it, or choose another folder") from None
        for leftover in folder.glob(f"{PREFIX}*/") if is_outermost else ():
            shutil.rmtree(leftover, ignore_errors=True)
        yield


@contextmanager
def take_turn(path: Path) -> Iterator[None]:
    """Wait for any other process that is reading the file `path` in order to write it anew."""
    final = path.resolve()
    with _locked(final.with_name(f"{PREFIX}{final.name}.lock"), timeout=-1):
        yield


@contextmanager
def _locked(path: Path, timeout: float) -> Iterator[bool]:
    """Gives whether this is the outermost hold. The system frees the lock of a process that is killed."""
    with FileLock(path.resolve(), timeout=timeout, is_singleton=True) as lock:
        is_outermost = lock.lock_counter == 1
        try:
            yield is_outermost
        finally:
            if is_outermost:
                with suppress(OSError):  # Windows keeps an open file, and filelock removes it there
                    path.unlink()


@contextmanager
def _scratch(parent: Path, destination: Path) -> Iterator[Path]:
    """On the destination's own file system, where a rename is atomic."""
    with _naming(destination), tempfile.TemporaryDirectory(prefix=PREFIX, dir=parent) as folder:
        yield Path(folder)


@contextmanager
def _naming(destination: Path) -> Iterator[None]:
    """The system's errors, such as a full disk, name no file or a scratch file."""
    try:
        yield
    except (OSError, SafetensorError) as error:
        is_worded = isinstance(error, OSError) and error.errno is None
        if is_worded or any(part.startswith(PREFIX) for part in destination.parts):  # an outer write will name it
            raise
        raise OSError(f"cannot write {destination} ({getattr(error, 'strerror', error)})") from error


def _finish(scratch: Path, final: Path) -> None:
    """Put the data on the disk before it gets its name, and keep the permissions of the file that it replaces."""
    with scratch.open("r+b") as file:
        os.fsync(file.fileno())
    if final.exists():
        shutil.copymode(final, scratch)


def _check_writable(*paths: Path) -> None:
    """A rename heeds no file's permissions, and `os.access` heeds none for root."""
    for path in paths:
        if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
            raise PermissionError(f"{path} is read-only; choose another name, or allow writing to it")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
