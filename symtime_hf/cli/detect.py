"""`symtime detect`."""

import argparse
from pathlib import Path

from symtime_hf.cli import options

EXAMPLES = """
  symtime detect cpu.csv --plot anomalies.png
  symtime detect today.csv --reference last-month.csv --output scores.csv
  symtime detect today.csv --reference last-month.csv --incidents --sensitivity 2

A terminal shows the flagged rows; a pipe or --output gets every row."""


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = options.add_verb(subparsers, "detect", "score every row, and flag the unusual ones", EXAMPLES, run)
    parser.add_argument("--reference", type=Path, metavar="FILE", help="normal behaviour to compare with")
    parser.add_argument("--incidents", action="store_true", help="give a row for each incident, not for each step")
    parser.add_argument("--sensitivity", type=float, default=1.0, metavar="X", help="above 1 flags more (default: 1)")


def run(args: argparse.Namespace) -> None:
    options.check_outputs(args, args.reference)
    reference = options.read_panel(args, args.reference, any_spacing=True) if args.reference else None
    panel = options.read_panel(args, expected=reference.named_channels if reference else (), any_spacing=True)
    pipe = options.load_pipeline(args)
    if args.incidents:
        table = pipe.incidents(panel, reference, sensitivity=args.sensitivity, plot=args.plot)
        options.deliver(args, table)
        return options.note(f"{len(table):,} incident{'s' * (len(table) != 1)}")
    table = pipe.detect(panel, reference, sensitivity=args.sensitivity, plot=args.plot)
    flagged = table[table.select_dtypes(bool).iloc[:, -1]]
    options.deliver(args, table, on_terminal=flagged)
    options.note(f"{len(flagged):,} of {len(table):,} rows flagged")
