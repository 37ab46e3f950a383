"""Work cut into batches, done by one process or shared among those of a launcher."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from symtime_hf.checks import whole_number
from symtime_hf.progress import showing_progress


def is_launched() -> bool:
    """Whether this is one of several processes started by `accelerate launch` or `torchrun`."""
    return int(os.environ.get("WORLD_SIZE", 1)) > 1


def is_main_process() -> bool:
    """`PartialState` would join the processes to answer this, and so wait for those that never ask."""
    if (group := sys.modules.get("torch.distributed")) and group.is_available() and group.is_initialized():
        return group.get_rank() == 0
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

    def showing_progress(self) -> AbstractContextManager[None]:
        return showing_progress(is_main_process() and (sys.stderr.isatty() if self.progress is None else self.progress))

    def map[Item, Result](
        self,
        work: Callable[[list[Item]], Sequence[Result]],
        items: Sequence[Item],
        sizes: Sequence[int],
        device: Any = "cpu",
    ) -> list[Result]:
        """One result for each item, from calls of `work` on batches of items that cost about as many steps.

        The batches do not depend on the number of processes, so neither does the rounding in the results.
        """
        import torch

        from symtime_hf.models.batching import by_length, run_batches

        device = torch.device(device)
        batches = by_length(sizes, device, self.batch_size)
        if self.distributed:
            state = self.processes()
            batches = batches[state.process_index :: state.num_processes]
        done: list[tuple[int, Result]] = []
        with self.showing_progress():
            results = run_batches(lambda batch: work([items[index] for index in batch]), batches, device, "series")
            for batch, result in zip(batches, results, strict=True):
                done += zip(batch.tolist(), result, strict=True)
        if self.distributed:
            from accelerate.utils import gather_object

            done = gather_object(done)
        return [result for _, result in sorted(done, key=lambda pair: pair[0])]
