"""`symtime backtest`."""

import argparse

from symtime_hf.cli import options

EXAMPLES = """
  symtime backtest passengers.csv --horizon 12 --plot backtest.png
  symtime backtest demand.csv --horizon 48 --windows 20 --covariates temperature holiday

relative_mae below 1 beats seasonal naive; coverage should be near 0.8 for the default band."""


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = options.add_verb(subparsers, "backtest", "score past forecasts beside seasonal naive's", EXAMPLES, run)
    options.add_horizon(parser)
    add = parser.add_argument
    add("--windows", type=int, default=5, metavar="N", help="origins in each series (default: 5)")
    add("--stride", type=int, metavar="N", help="steps between origins (default: the horizon)")
    add("--season", type=int, metavar="N", help="steps in seasonal naive's season (default: from the dates)")
    add("--covariates", nargs="+", default=[], metavar="NAME", help="columns to treat as known ahead")
    add("--details", action="store_true", help="give every forecast step instead of the scores")


def run(args: argparse.Namespace) -> None:
    options.check_outputs(args)
    panel = options.read_panel(args, known=args.covariates)
    horizon = options.read_horizon(args, panel)
    pipe = options.load_pipeline(args)
    table = pipe.backtest(
        panel,
        horizon,
        windows=args.windows,
        stride=args.stride,
        season=args.season,
        quantiles=args.quantiles,
        covariates=args.covariates,
        nonnegative=args.nonnegative,
        details=args.details,
        plot=args.plot,
    )
    options.deliver(args, table)
