"""What the commands that read a file share. Anything heavy is imported late, so that `--help` answers at once."""

import argparse
import gc
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from symtime_hf.data.panel import Panel, TableOptions
    from symtime_hf.inference.pipeline import SymTimePipeline

_TERMINAL_ROWS = 200


def add_verb(
    subparsers: argparse._SubParsersAction,
    name: str,
    summary: str,
    examples: str,
    run: Callable[[argparse.Namespace], None],
) -> argparse.ArgumentParser:
    """A command that takes a file to a table and a picture."""
    parser = subparsers.add_parser(
        name,
        help=summary,
        usage="%(prog)s FILE [options]",
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog=f"examples:{examples}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(run=run)
    add = parser.add_argument_group("results (a table on a terminal, CSV in a pipe)").add_argument
    add("--output", "-o", type=Path, metavar="FILE", help="write .csv, .tsv, .parquet, .xlsx, .jsonl, .json or .npy")
    add("--plot", type=Path, metavar="FILE", help="draw a picture as .png, .svg or .pdf")
    add_input(parser)
    add = add_model(parser).add_argument
    add("--batch-size", type=int, default=256, metavar="N", help="series in one call of the model (default: 256)")
    return parser


def add_model(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("model")
    add = group.add_argument
    add(
        "--model",
        default="symtime-base",
        metavar="NAME",
        help="symtime-base (default), symtime-small, a folder or a Hub id",
    )
    add("--device", metavar="NAME", help="cpu, cuda, cuda:1, ... (default: the GPU if there is one)")
    return group


def add_settings(parser: argparse.ArgumentParser, summary: str) -> None:
    """`--set NAME=VALUE`, repeatable. A value is JSON, or else text."""

    def setting(text: str) -> tuple[str, Any]:
        name, _, value = text.partition("=")
        try:
            return name, json.loads({"True": "true", "False": "false", "None": "null"}.get(value, value))
        except json.JSONDecodeError:
            return name, value

    parser.add_argument("--set", action="append", default=[], type=setting, metavar="NAME=VALUE", help=summary)


def add_input(parser: argparse.ArgumentParser) -> None:
    """The file, and the options that say how to read it."""
    parser.add_argument(
        "file", type=Path, metavar="FILE", help="CSV, TSV, Excel, Parquet, JSON Lines, .npy, .tsf or .ts"
    )
    add = parser.add_argument_group("reading the file (needed only when a message asks)").add_argument
    names: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "NAME"}
    add("--target", **names, help="the columns of values (default: every numeric one)")
    add("--time-column", **names, help="the column of times, or those of its parts; '' takes the rows in order")
    add("--id-column", **names, help="the columns that name the series; '' for one series")
    add("--freq", metavar="ALIAS", help="the spacing of the rows: 15min, h, D, B, W, MS, QS, YS, ...")
    add(
        "--aggregate",
        choices=("sum", "mean", "last", "count"),
        help="gather raw rows, such as transactions, into steps of --freq",
    )
    add("--absent", choices=("0", "missing"), help="what a step without a row means")
    add("--date-order", choices=("dmy", "mdy", "ymd"), help="for dates such as 01/02/2024")
    add("--date-format", metavar="FORMAT", help="for dates written in a rare way, such as %%Y_%%j")
    add("--timezone", metavar="ZONE", help="the zone of the times, such as Europe/Berlin")
    add(
        "--na-value",
        dest="na_values",
        action="append",
        metavar="VALUE",
        help="means missing, as -200 may; repeatable; 'none' if such a number is real",
    )
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, where 1,234 could be either")
    add("--encoding", default="utf-8", metavar="NAME", help="of a text file (default: utf-8)")
    add("--sheet", metavar="NAME", help="of a workbook that has several")
    add("--table", type=int, metavar="N", help="of a file that has several, one below the other")
    add("--axes", metavar="NAMES", help="of an .npy array, such as series,time or series,channels,time")


def read_file(args: argparse.Namespace, path: Path, cases: bool = False) -> "pd.DataFrame":
    from symtime_hf.data.files import read_table

    how = {name: getattr(args, name) for name in ("na_values", "decimal", "encoding", "sheet")}
    table, axes = args.table if path == args.file else None, args.axes if ".npy" in path.suffixes else None
    return read_table(path, table=table, axes=axes, cases=cases, **how)


def table_options(args: argparse.Namespace) -> "TableOptions":
    from symtime_hf.data.panel import TableOptions

    options: Any = {name: getattr(args, name) for name in TableOptions.__annotations__ if name != "axes"}
    return options


def read_panel(args: argparse.Namespace, path: Path | None = None, cases: bool = False, **how: Any) -> "Panel":
    """The command's file, or another read in the same way. `how` goes to `to_panel`."""
    from symtime_hf.data.panel import to_panel

    return to_panel(read_file(args, path or args.file, cases), **how, **table_options(args))


def read_horizon(args: argparse.Namespace, panel: "Panel") -> int | None:
    """The horizon, checked before the model takes its seconds to load. None leaves it to a fine-tuned model."""
    from symtime_hf.inference.forecast import Request

    horizon = panel.source.attrs.get("horizon") if args.horizon is None else args.horizon
    if horizon is not None or args.model in ("symtime-base", "symtime-small"):
        Request.checked(horizon, args.quantiles)
    return horizon


def check_outputs(args: argparse.Namespace, *inputs: Path | None) -> None:
    """Refuse, before any work, an output that could not be written or that would replace an input."""
    from symtime_hf.data.writing import table_format
    from symtime_hf.storage import check_destination

    for path in filter(None, (args.output, args.plot)):
        check_destination(path, filter(None, (args.file, *inputs)))
    if args.output:
        table_format(args.output)
    if args.plot:
        from symtime_hf.inference.plots import check_format

        check_format(args.plot)


def load_pipeline(args: argparse.Namespace) -> "SymTimePipeline":
    """The model, sharing its work if a launcher started several processes. Only the first of them draws."""
    import pyarrow

    from symtime_hf.inference.distributed import is_launched, is_main_process
    from symtime_hf.inference.pipeline import SymTimePipeline

    if not is_main_process():
        args.plot = None
    pyarrow.default_memory_pool().release_unused()  # what reading the file left behind
    # Having freed a block this large, glibc reuses smaller ones and stops asking the kernel for each; see mallopt(3).
    # That lasts as long as the process, so a command may do it and a library call may not.
    bytes(31 * 2**20)
    # A command compiles nothing, and Triton reports leaks at the exit if its objects are frozen, as they are below.
    sys.modules.setdefault("triton", None)  # type: ignore[arg-type]
    # Importing torch and transformers makes a million objects and no garbage; collecting meanwhile only takes time.
    gc.disable()
    try:
        from transformers.utils.logging import disable_progress_bar

        if not (sys.stderr.isatty() and "/" in args.model):  # only a download is long enough for a bar
            disable_progress_bar()
        return SymTimePipeline.from_pretrained(
            args.model, device=args.device, batch_size=args.batch_size, distributed=is_launched()
        )
    finally:
        gc.freeze()
        gc.enable()


def deliver(args: argparse.Namespace, table: "pd.DataFrame", on_terminal: "pd.DataFrame | None" = None) -> None:
    """Write the result to `--output`, or print it."""
    from symtime_hf.data.writing import write_csv, write_table
    from symtime_hf.inference.distributed import is_main_process

    if not is_main_process():
        return
    if args.output:
        write_table(table, args.output)
        note(f"wrote {len(table):,} rows to {args.output}")
    elif sys.stdout.isatty():
        _print_table(table if on_terminal is None else on_terminal)
    else:
        write_csv(table, sys.stdout.buffer)
        sys.stdout.flush()


def note(message: str) -> None:
    from symtime_hf.inference.distributed import is_main_process

    if is_main_process():
        print(f"symtime: {message}", file=sys.stderr)


def _print_table(table: "pd.DataFrame") -> None:
    import numpy as np

    from symtime_hf.data.writing import with_text_times

    if table.empty:
        return
    half = _TERMINAL_ROWS // 2
    shown = with_text_times(table if len(table) <= _TERMINAL_ROWS else table.take(np.r_[: half + 1, -half:0]))
    for name, column in shown.items():
        if column.dtype.kind == "f":
            size = column.abs().replace(0, np.nan).median()
            places = int(np.clip(4 - np.floor(np.log10(size)), 0, 12)) if np.isfinite(size) else 0
            shown[name] = column.map(f"{{:.{places}f}}".format, na_action="ignore")
    cells = shown.astype("string").fillna("")
    text = cells.to_string(index=False, max_rows=_TERMINAL_ROWS, max_cols=20)
    print("".join(char if char.isprintable() or char == "\n" else "?" for char in text))
    if len(table) > _TERMINAL_ROWS or table.shape[1] > 20:
        note(f"{len(table):,} rows and {table.shape[1]:,} columns in all; --output or a pipe gets every one")
