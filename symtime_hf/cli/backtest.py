"""`symtime backtest`."""

import argparse

from symtime_hf.cli import forecasting, options

EXAMPLES = """
  symtime backtest passengers.csv --horizon 12 --plot backtest.png
  symtime backtest demand.csv --horizon 48 --windows 20 --covariates temperature holiday
  symtime backtest shops.csv --horizon 28 --holidays DE --report shops.html

relative_mae below 1 beats seasonal naive; coverage should be near 0.8 for the default interval."""


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = options.add_verb(subparsers, "backtest", "score past forecasts beside seasonal naive's", EXAMPLES, run)
    forecasting.add_horizon(parser)
    add = parser.add_argument
    add("--windows", type=int, default=5, metavar="N", help="origins in each series (default: 5)")
    add("--stride", type=int, metavar="N", help="steps between origins (default: the horizon)")
    add("--season", type=int, metavar="N", help="steps in seasonal naive's season (default: from the dates)")
    add("--details", action="store_true", help="give every forecast step instead of the scores")
    forecasting.add_covariates(parser, future=False)
    forecasting.add_planning(parser)


def run(args: argparse.Namespace) -> None:
    panel, horizon, keywords = forecasting.read_job(args)
    keywords |= {name: getattr(args, name) for name in ("windows", "stride", "season", "quantiles", "details")}
    pipe = options.load_pipeline(args)
    options.deliver(args, pipe.backtest(panel, horizon, plot=args.plot, **keywords))
