"""`symtime impute`."""

import argparse

from symtime_hf.cli import options

EXAMPLES = """
  symtime impute readings.csv --output filled.csv --plot gaps.png
  symtime impute air.csv --na-value -200 --no-add-rows --output filled.xlsx"""


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = options.add_verb(subparsers, "impute", "fill the missing values in a file", EXAMPLES, run)
    parser.add_argument(
        "--quantiles", type=float, nargs="+", metavar="Q", help="add a column for each of these levels, such as 0.1 0.9"
    )
    parser.add_argument(
        "--add-rows",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="add rows for absent times (default: yes)",
    )


def run(args: argparse.Namespace) -> None:
    options.check_outputs(args)
    panel = options.read_panel(args)
    table = options.load_pipeline(args).impute(panel, quantiles=args.quantiles, add_rows=args.add_rows, plot=args.plot)
    options.deliver(args, table)
