"""One self-contained HTML page to pass on: forecasts, backtest, drivers, and the series that need a look."""

import os
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from symtime_hf.inference.backtest import Backtest, TooShortError, run_backtest
from symtime_hf.inference.distributed import is_main_process
from symtime_hf.inference.outlook import Job, Outlook
from symtime_hf.storage import atomic, check_destination


def check_report(path: str | os.PathLike[str] | None, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work, a page that could not be written."""
    if path is not None:
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"`report` is a web page; end {Path(path).name} in .html")
        check_destination(Path(path), inputs)


def write_report(
    path: str | os.PathLike[str], job: Job, outlook: Outlook | None = None, backtest: Backtest | None = None
) -> None:
    """Write the page, after running whichever of the forecast and the backtest is not given."""
    from symtime_hf.inference.report.page import render

    if backtest is None:
        with suppress(TooShortError), warnings.catch_warnings(action="ignore"):  # the page names the short series
            backtest = run_backtest(job)
    if outlook is None:
        # Where the future of a covariate is not given, the latest forecast that can be made ends with the data.
        back = job.request.horizon * job.inputs.lacks_future()
        origins = [origin for origin in job.inputs.latest(back) if job.inputs.has_past(origin)]
        outlook = job.run(origins, components=True)
    if is_main_process() or not job.runner.distributed:
        page = render(outlook, backtest, job.model.base_name)
        with atomic(Path(path)) as scratch:
            scratch.write_text(page, encoding="utf-8", errors="replace")
