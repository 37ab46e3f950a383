"""`symtime detect`."""

import argparse
from pathlib import Path

from symtime_hf.cli import options

EXAMPLES = """
  symtime detect cpu.csv --plot anomalies.png
  symtime detect today.csv --reference last-month.csv --output scores.csv

A terminal shows the flagged rows; a pipe or --output gets every row."""


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = options.add_verb(subparsers, "detect", "score every row, and flag the unusual ones", EXAMPLES, run)
    parser.add_argument("--reference", type=Path, metavar="FILE", help="normal behaviour to compare with")


def run(args: argparse.Namespace) -> None:
    options.check_outputs(args, args.reference)
    panel = options.read_panel(args, any_spacing=True)
    reference = options.read_panel(args, args.reference, any_spacing=True) if args.reference else None
    table = options.load_pipeline(args).detect(panel, reference, plot=args.plot)
    flagged = table[table.select_dtypes(bool).iloc[:, -1]]
    options.deliver(args, table, on_terminal=flagged)
    options.note(f"{len(flagged):,} of {len(table):,} rows flagged")
