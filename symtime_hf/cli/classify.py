"""`symtime classify`."""

import argparse
from pathlib import Path

from symtime_hf.cli import options

EXAMPLES = """
  symtime classify Beef_TEST.ts --train Beef_TRAIN.ts --plot confusion.png
  symtime classify new-runs.csv --train past-runs.csv --label-column fault
  symtime classify new-runs.csv --model my-fine-tuned-folder"""


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = options.add_verb(subparsers, "classify", "give each series a class", EXAMPLES, run)
    add = parser.add_argument
    add("--train", type=Path, metavar="FILE", help="labelled series to learn from; a fine-tuned model needs none")
    add("--label-column", metavar="NAME", help="the column of classes (default: label or class)")


def run(args: argparse.Namespace) -> None:
    from symtime_hf.inference.pairing import label_names

    options.check_outputs(args, args.train)
    panel, train = (
        path and options.read_panel(args, path, cases=True, exclude=label_names(args.label_column), any_spacing=True)
        for path in (args.file, args.train)
    )
    table = options.load_pipeline(args).classify(panel, train, label_column=args.label_column, plot=args.plot)
    options.deliver(args, table)
    if "label" in table:
        right = table["label"].astype(str) == table["predicted"].astype(str)
        options.note(f"accuracy {right.mean():.1%} ({right.sum():,} of {len(right):,})")
