"""`symtime sample`."""

import argparse

from symtime_hf.cli import forecasting, options

EXAMPLES = """
  symtime sample demand.csv --horizon 28 --paths 500 --output paths.parquet
  symtime sample demand.csv --horizon 28 --holidays US --plot paths.png"""


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = options.add_verb(subparsers, "sample", "draw possible futures of every series in a file", EXAMPLES, run)
    forecasting.add_horizon(parser, quantiles=False)
    parser.add_argument("--paths", type=int, default=100, metavar="N", help="futures of each series (default: 100)")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="the same one gives the same paths")
    forecasting.add_covariates(parser, future=True)


def run(args: argparse.Namespace) -> None:
    panel, horizon, keywords = forecasting.read_job(args)
    pipe = options.load_pipeline(args)
    options.deliver(args, pipe.sample(panel, horizon, paths=args.paths, seed=args.seed, plot=args.plot, **keywords))
