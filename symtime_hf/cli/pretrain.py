"""`symtime pretrain`: train SymTime on synthetic pairs."""

import argparse
import sys

from symtime_hf.cli import options

EXAMPLES = """examples:
  symtime pretrain --recipe small --minutes 30 --output runs/small
  symtime pretrain --init symtime-base --patches 50e6 --output runs/more
  symtime pretrain --recipe paper --set distillation=0 --steps 1000 --output runs/no-distillation
  torchrun --standalone --nproc-per-node 2 -m symtime_hf pretrain --minutes 60 --output runs/base

Repeat a command that was interrupted, and it goes on from the last saved state. The weights go to OUTPUT/model."""


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "pretrain",
        help="pre-train a model on synthetic series and formulas",
        description="Pre-train SymTime until the first of --minutes, --patches and --steps is reached.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--output", required=True, metavar="DIR", help="a new folder, or one that holds a run to resume")
    add("--recipe", default="base", help="base (default), small, tiny, symbols or paper")
    add("--minutes", type=float, metavar="N", help="budget in minutes of training")
    add("--patches", type=float, metavar="N", help="budget in patches, over all processes")
    add("--steps", type=int, metavar="N", help="budget in optimizer steps")
    add("--init", metavar="MODEL", help="start from these weights, such as symtime-base, and not from random ones")
    add("--data", metavar="SOURCE", help="paper, world, dynamics, or a folder from symtime generate")
    options.add_settings(parser, "change a setting or loss")
    add("--save-minutes", type=float, default=5, metavar="N", help="time between saved states (default: 5)")
    add("--workers", type=int, default=0, metavar="N", help="extra processes that make batches; for GPUs (default: 0)")
    parser.set_defaults(run=run)

    parser = subparsers.add_parser(
        "pretrain-detection",
        help="train a checkpoint's detection head on synthetic faults",
        description="Train the detection head afresh, over the checkpoint's frozen encoder.",
    )
    add = parser.add_argument
    add("--init", required=True, metavar="MODEL", help="a bundled model, or one that symtime pretrain wrote")
    add("--output", required=True, metavar="DIR", help="a new folder for the checkpoint")
    add("--batches", type=int, default=450, metavar="N", help="of about 12,000 values and 6 MB each (default: 450)")
    add("--steps", type=int, default=1200, metavar="N", help="optimizer steps (default: 1200)")
    add("--seed", type=int, default=0, metavar="N")
    parser.set_defaults(run=run_detection)


def run(args: argparse.Namespace) -> None:
    from symtime_hf.training.pretrain import Budget, pretrain
    from symtime_hf.training.recipe import RECIPES

    if args.recipe not in RECIPES:
        raise ValueError(f"Unknown recipe {args.recipe!r}; choose from {', '.join(RECIPES)}.")
    recipe = RECIPES[args.recipe].updated(**dict(args.set) | ({"data": args.data} if args.data else {}))
    budget = Budget(args.minutes, args.patches, args.steps)
    progress = pretrain(recipe, args.output, budget, args.init, args.save_minutes, args.workers)
    print(f"{progress.patches:,} patches in {progress.steps:,} steps; see {args.output}/model", file=sys.stderr)


def run_detection(args: argparse.Namespace) -> None:
    from symtime_hf.progress import showing_progress
    from symtime_hf.training.pretrain_detection import pretrain_detection

    with showing_progress(sys.stderr.isatty()):
        pretrain_detection(args.init, args.output, args.batches, args.steps, args.seed)
    print(f"see {args.output}", file=sys.stderr)
