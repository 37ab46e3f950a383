"""`symtime generate`: write S² pairs as a Hugging Face dataset."""

import argparse
import os
import sys

EXAMPLES = """examples:
  symtime generate --pairs 100000 --output s2-paper
  symtime generate --pairs 100000 --holdout-pairs 1000 --preset world --length 1024 --output s2-world
  symtime generate --pairs 1000 --formula "2*sin(x_1) + x_2**2" --output mine
  symtime generate --pairs 100000 --output s2-paper --push-to-hub your-name/s2-paper

Repeat a command that was interrupted, and it writes only the shards that are missing."""


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "generate",
        help="write synthetic series and their formulas as a dataset",
        description="Write S² pairs as Parquet shards, with a card, in a folder that datasets.load_dataset opens.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--pairs", type=int, required=True, metavar="N", help="rows in the train split, about 11 kB each at length 256")
    add("--output", required=True, metavar="DIR", help="a new or empty folder, or one to resume")
    add("--preset", default="paper", help="paper (default), world or dynamics")
    add("--length", type=int, default=256, metavar="N", help="time steps in each series (default: 256)")
    add("--seed", type=int, default=0, metavar="N", help="selects the stream of pairs (default: 0)")
    add("--num-inputs", type=int, metavar="M", help="inputs in every pair (default: all of 1 to 6 in turn)")
    add("--num-outputs", type=int, metavar="N", help="outputs in every pair (default: all of 1 to 12 in turn)")
    add("--formula", action="append", metavar="TEXT", help="your own formula in place of random ones; may be repeated")
    add("--holdout-pairs", type=int, default=0, metavar="N", help="rows in each of validation and test (default: 0)")
    add("--pairs-per-shard", type=int, metavar="N", help="rows in each file (default: about 90 MB of them)")
    add("--workers", type=int, metavar="N", help="processes; the files do not depend on it (default: one a core)")
    add("--push-to-hub", metavar="ID", help="publish the finished folder as this Hub dataset")
    add("--private", action="store_true", default=None, help="keep the Hub dataset private; a public one is refused")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from symtime_hf.s2 import S2Generator, push_folder, write_folder

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    write_folder(
        S2Generator(args.preset, args.length, args.seed, args.num_inputs, args.num_outputs, formulas=args.formula),
        args.output,
        args.pairs,
        holdout_pairs=args.holdout_pairs,
        pairs_per_shard=args.pairs_per_shard,
        workers=cores if args.workers is None else args.workers,
    )
    print(f"The dataset is in {args.output}", file=sys.stderr)
    if args.push_to_hub:
        print(push_folder(args.output, args.push_to_hub, private=args.private))
