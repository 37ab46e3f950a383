"""`symtime embed`."""

import argparse

from symtime_hf.cli import options

EXAMPLES = """
  symtime embed shops.csv --output features.parquet
  symtime embed Beef_TRAIN.ts --output features.npy --plot map.png"""


def register(subparsers: argparse._SubParsersAction) -> None:
    options.add_verb(subparsers, "embed", "turn each series into a vector of features", EXAMPLES, run)


def run(args: argparse.Namespace) -> None:
    options.check_outputs(args)
    panel = options.read_panel(args, cases=True, any_spacing=True)
    options.deliver(args, options.load_pipeline(args).embed(panel, plot=args.plot))
