"""`symtime forecast`."""

import argparse

from symtime_hf.cli import forecasting, options

EXAMPLES = """
  symtime forecast passengers.csv --horizon 12 --plot forecast.png
  symtime forecast shops.parquet --horizon 28 --target sales --output forecast.xlsx
  symtime forecast shops.csv --horizon 28 --future planned-prices.csv --holidays DE --components
  symtime forecast shops.csv --horizon 28 --totals region --report shops.html
  symtime forecast orders.csv --horizon 3 --freq W --aggregate sum --cumulative --quantiles 0.95
  symtime forecast air.csv --horizon 24 --na-value -200 --quantiles 0.05 0.5 0.95"""


def register(subparsers: argparse._SubParsersAction) -> None:
    summary = "forecast every series in a file, with a prediction interval"
    parser = options.add_verb(subparsers, "forecast", summary, EXAMPLES, run)
    forecasting.add_horizon(parser)
    forecasting.add_covariates(parser, future=True)
    add = forecasting.add_planning(parser).add_argument
    add("--components", action="store_true", help="split the mean into level, season and each covariate's effect")


def run(args: argparse.Namespace) -> None:
    panel, horizon, keywords = forecasting.read_job(args)
    pipe = options.load_pipeline(args)
    table = pipe.forecast(
        panel, horizon, quantiles=args.quantiles, components=args.components, plot=args.plot, **keywords
    )
    options.deliver(args, table)
