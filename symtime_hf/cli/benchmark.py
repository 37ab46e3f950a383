"""`symtime benchmark`: a row of the paper, measured."""

import argparse
import sys
from pathlib import Path

from symtime_hf.cli import options

EXAMPLES = """examples:
  symtime benchmark long-term --data-dir data --dataset ETTh2 --context 96 --horizon 96
  symtime benchmark long-term --data-dir data --context 2048 --zero-shot --output long-term.csv
  symtime benchmark imputation --data-dir data --dataset ETTh1 --set steps=2000

Repeat a command that has --output, and it goes on where it stopped. docs/paper-results.md gives DIR's layout."""
_OWNERS = {"contexts": "long-term", "horizons": "long-term", "mask_ratios": "imputation"}
_ON_RECORD = ["task", "longest_horizon", "tuning", "seed", "model", "weights", "version"]  # too wide for a terminal


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "benchmark",
        help="run one of the paper's five benchmarks",
        description="Fine-tune and score a model as in the paper, and print its figures beside the paper's.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("task", choices=("long-term", "short-term", "classification", "imputation", "anomaly"))
    add("--data-dir", type=Path, required=True, metavar="DIR", help="the folder of the public data sets")
    add("--dataset", dest="datasets", nargs="+", default=[], metavar="NAME", help="(default: all that DIR holds)")
    add("--context", dest="contexts", type=int, nargs="+", metavar="N", help="for long-term (default: 96)")
    add("--horizon", dest="horizons", type=int, nargs="+", metavar="N", help="for long-term (default: 96 192 336 720)")
    add(
        "--mask-ratio",
        dest="mask_ratios",
        type=float,
        nargs="+",
        metavar="R",
        help="for imputation (default: 4 ratios)",
    )
    add("--zero-shot", action="store_true", help="score the model with no fine-tuning")
    options.add_settings(parser, "change the fine-tuning: steps, minutes, learning_rate, head, loss, ...")
    add("--seed", type=int, default=0, metavar="N", help="of the fine-tuning and of imputation's masks (default: 0)")
    add("--output", "-o", type=Path, metavar="FILE", help="a .csv file that gains each row, and lets a sweep resume")
    options.add_model(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    cases = {name: list(dict.fromkeys(getattr(args, name))) for name in _OWNERS if getattr(args, name)}
    for name in cases:
        if _OWNERS[name] != args.task:
            raise ValueError(f"`{name}` is for {_OWNERS[name]}, not for {args.task}; leave it out")

    import pandas as pd

    from symtime_hf.data.writing import write_csv
    from symtime_hf.evaluation.benchmarks import Options, sweep
    from symtime_hf.hub.conversion import quietly

    chosen = Options(args.zero_shot, seed=args.seed, settings=dict(args.set), **cases)
    rows = sweep(
        args.task, args.data_dir, args.datasets, chosen, model=args.model, device=args.device, output=args.output
    )
    with quietly():
        for number, row in enumerate(rows):
            if sys.stdout.isatty():
                _print_row(row, header=number == 0)
            else:
                write_csv(pd.DataFrame([row]), sys.stdout.buffer, header=number == 0)
                sys.stdout.flush()


def _print_row(row: dict[str, object], header: bool) -> None:
    """Rows come minutes apart, so the widths of the columns are fixed."""
    cells = {name: "-" if value is None else str(value) for name, value in row.items() if name not in _ON_RECORD}
    widths = [20 if name == "dataset" else max(len(name), 7) for name in cells]
    if header:
        print(*map(str.rjust, cells, widths))
    print(*map(str.rjust, cells.values(), widths), flush=True)
