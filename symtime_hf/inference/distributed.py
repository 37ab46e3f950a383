"""Work cut into batches, done by one process or shared among those of a launcher."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

from tqdm import tqdm

from symtime_hf.checks import whole_number

Item = TypeVar("Item")
Result = TypeVar("Result")

_SHOWN = ContextVar("shown", default=False)


def progress_bar(total: int, unit: str) -> tqdm:
    """A bar that appears once work has run for two seconds, if a `Runner` is showing progress."""
    return tqdm(total=total, unit=f" {unit}", delay=2, leave=False, disable=not _SHOWN.get())


def is_launched() -> bool:
    """Whether this is one of several processes started by `accelerate launch` or `torchrun`."""
    return int(os.environ.get("WORLD_SIZE", 1)) > 1


def is_main_process() -> bool:
    return not is_launched() or int(os.environ.get("RANK", 0)) == 0


@dataclass(frozen=True)
class Runner:
    """How work is run.

    Attributes:
        batch_size: series in one call of the model.
        progress: show a bar on standard error once work has run for two seconds; None shows it on a terminal.
        distributed: share the batches among the launcher's processes, all of which must make the same call.
    """

    batch_size: int = 256
    progress: bool | None = None
    distributed: bool = False

    def __post_init__(self) -> None:
        whole_number("batch_size", self.batch_size)

    @staticmethod
    def processes() -> Any:
        """Accelerate's view of the launched processes, which are joined on the first call."""
        import torch
        from accelerate import PartialState

        return PartialState(cpu=not torch.cuda.is_available())

    @contextmanager
    def showing_progress(self) -> Iterator[None]:
        """Also reaches the bars inside one long piece of work, such as the windows of a single series."""
        token = _SHOWN.set(is_main_process() and (sys.stderr.isatty() if self.progress is None else self.progress))
        try:
            yield
        finally:
            _SHOWN.reset(token)

    def map(
        self, work: Callable[[list[Item]], Sequence[Result]], items: Sequence[Item], sizes: Sequence[int]
    ) -> list[Result]:
        """One result for each item, from calls of `work` on batches of items of similar size.

        The batches do not depend on the number of processes, so neither does the rounding in the results.
        """
        order = sorted(range(len(items)), key=sizes.__getitem__)
        batches = [order[start : start + self.batch_size] for start in range(0, len(order), self.batch_size)]
        if self.distributed:
            state = self.processes()
            batches = batches[state.process_index :: state.num_processes]
        done: list[tuple[int, Result]] = []
        with self.showing_progress(), progress_bar(sum(map(len, batches)), "series") as bar:
            for batch in batches:
                done += zip(batch, work([items[index] for index in batch]), strict=True)
                bar.update(len(batch))
        if self.distributed:
            from accelerate.utils import gather_object

            done = gather_object(done)
        return [result for _, result in sorted(done, key=lambda pair: pair[0])]

    def each(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """`map` for work that takes one item at a time."""
        return Runner(1, self.progress, self.distributed).map(lambda batch: [work(batch[0])], items, range(len(items)))
