"""`symtime finetune`."""

import argparse
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from symtime_hf.cli import options

if TYPE_CHECKING:
    from symtime_hf.inference.pipeline import SymTimePipeline

EXAMPLES = """examples:
  symtime finetune forecast demand.csv --horizon 48 --output demand-model
  symtime finetune classify Beef_TRAIN.ts --minutes 2 --output beef-model
  symtime finetune detect normal-running.csv --output pump-model
  symtime forecast demand.csv --model demand-model

The end of each series, or some series of each class, is held out to choose the weights."""

# A task goes by the command that uses its result, or by the name of its model class.
NOUNS = {"forecasting": "forecast", "classification": "classify", "imputation": "impute", "anomaly-detection": "detect"}
_PASSED_ON = (
    *("label_column", "minutes", "steps", "validation", "learning_rate", "batch_size", "seed"),
    *("head", "loss", "context_length", "num_hidden_layers", "patch_stride", "freeze_encoder"),
    *("covariates", "past_covariates", "holidays"),
)


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "finetune",
        help="tune a model on a file, within a time budget",
        usage="%(prog)s TASK FILE --output DIR [options]",
        description="Tune a model on a file. If that does not help, the starting weights are kept.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    tasks = list(NOUNS.values())
    add("task", type=lambda name: NOUNS.get(name, name), choices=tasks, metavar="TASK", help=", ".join(tasks))
    add("--output", "-o", type=Path, required=True, metavar="DIR", help="a new folder for the model and its card")
    add("--horizon", type=int, metavar="N", help="steps to forecast (default: a .tsf file's)")
    add("--label-column", metavar="NAME", help="of classes (default: label or class), or of known anomalies")
    add("--minutes", type=float, default=5.0, metavar="N", help="the time budget (default: 5)")
    options.add_input(parser)
    add = parser.add_argument_group("covariates of a forecast").add_argument
    add("--covariates", nargs="+", action="extend", metavar="NAME", help="columns that are known ahead")
    add("--past-covariates", nargs="+", action="extend", metavar="NAME", help="columns known only up to the origin")
    add("--holidays", metavar="PLACE", help="the public holidays of a country or subdivision: DE, ES-MD, ...")
    add = parser.add_argument_group("training").add_argument
    add("--model", default="symtime-base", metavar="NAME", help="to start from (default: symtime-base)")
    add("--device", metavar="NAME", help="cpu or cuda (default: the GPU if there is one)")
    add("--steps", type=int, metavar="N", help="a budget of optimizer steps")
    add("--validation", type=float, metavar="SHARE", help="held out (default: 0.15)")
    add("--learning-rate", type=float, metavar="RATE", help="(default: one that suits the head)")
    add("--batch-size", type=int, default=16, metavar="N", help="examples in a step (default: 16)")
    add("--seed", type=int, metavar="N", help="(default: 0)")
    add("--head", choices=("quantile", "decomposition"), help="the pre-trained one (default), or the paper's")
    add("--loss", choices=("quantile", "mse", "mae", "smape"), help="(default: quantile, and mse for the paper's head)")
    add("--context-length", type=int, metavar="N", help="steps that the model reads")
    add("--num-hidden-layers", type=int, metavar="N", help="use only the first N layers")
    add("--patch-stride", type=int, metavar="N", help="below 16, patches overlap; for classes and the paper's head")
    add("--freeze-encoder", action="store_true", default=None, help="train the head alone")


def run(args: argparse.Namespace) -> None:
    from symtime_hf.inference.distributed import is_main_process
    from symtime_hf.storage import claim, contents

    if not args.output.parent.is_dir():
        raise FileNotFoundError(f"there is no folder {args.output.parent} to make {args.output.name} in; create it")
    if not is_main_process():
        _tune(args)
        return
    with claim(args.output):
        if contents(args.output):
            raise ValueError(f"{args.output} exists, and would be overwritten; choose another `output`")
        _tune(args).save_pretrained(args.output)
    options.note(f"wrote the model to {args.output}; use it with: symtime {args.task} FILE --model {args.output}")


def _tune(args: argparse.Namespace) -> "SymTimePipeline":
    from symtime_hf.inference.pairing import label_names

    classes = args.task == "classify"
    exclude = label_names(args.label_column) if classes or args.label_column else []
    known = [*(args.covariates or ()), *(args.past_covariates or ())]
    panel = options.read_panel(
        args, cases=classes, exclude=exclude, known=known, any_spacing=classes or args.task == "detect"
    )
    args.quantiles, args.plot = [0.5], None
    horizon = options.read_horizon(args, panel) if args.task == "forecast" else args.horizon
    settings = {name: getattr(args, name) for name in _PASSED_ON}
    pipe = options.load_pipeline(args)
    needed = 4 * pipe.model.num_parameters()
    if shutil.disk_usage(args.output if args.output.exists() else args.output.parent).free < needed:
        raise OSError(f"the model needs {needed / 1e6:,.0f} MB, and the disk of {args.output} has less; make room")
    return pipe.finetune(panel, horizon, task=args.task, dataset=args.file.name, **settings)
