"""`symtime forecast`."""

import argparse
from pathlib import Path

from symtime_hf.cli import options

EXAMPLES = """
  symtime forecast passengers.csv --horizon 12 --plot forecast.png
  symtime forecast shops.parquet --horizon 28 --target sales --output forecast.xlsx
  symtime forecast shops.csv --horizon 28 --future planned-prices.csv
  symtime forecast air.csv --horizon 24 --na-value -200 --quantiles 0.05 0.5 0.95"""


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = options.add_verb(subparsers, "forecast", "forecast every series in a file, with a band", EXAMPLES, run)
    options.add_horizon(parser)
    parser.add_argument("--future", type=Path, metavar="FILE", help="inputs known over the horizon, such as prices")


def run(args: argparse.Namespace) -> None:
    from symtime_hf.data.covariates import future_frame

    options.check_outputs(args, args.future)
    future = future_frame(options.read_file(args, args.future)) if args.future else None
    panel = options.read_panel(args, known=[] if future is None else list(future))
    panel = panel.without_rows() if future is None else panel
    horizon = options.read_horizon(args, panel)
    pipe = options.load_pipeline(args)
    table = pipe.forecast(
        panel,
        horizon,
        quantiles=args.quantiles,
        future=future,
        nonnegative=args.nonnegative,
        plot=args.plot,
        **options.table_options(args),
    )
    options.deliver(args, table)
