"""`symtime export`."""

import argparse
from pathlib import Path

from symtime_hf.cli import options

EXAMPLES = """examples:
  symtime export forecast --horizon 24 --output forecast.onnx
  symtime export forecast --model demand-model --length 512 --output demand.onnx
  symtime export forecast --horizon 14 --length 512 --covariates 2 --periods 7 365.2425 --output daily.onnx
  symtime export impute --length 256 --channels 3 --output impute.onnx
  symtime export embed --length 256 --output embed.onnx

The graph takes past_values, (batch, length) float64, with NaN for missing values and for padding on the left."""


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "export",
        help="write a model as ONNX",
        description="Write a model as ONNX, after checking it against torch under onnxruntime.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add(
        "task",
        nargs="?",
        default="forecast",
        choices=("forecast", "impute", "detect", "classify", "embed"),
        help="(default: forecast)",
    )
    add("--output", "-o", type=Path, required=True, metavar="FILE", help="the .onnx file to write")
    add("--model", default="symtime-base", metavar="NAME", help="symtime-base (default), a folder or a Hub id")
    add("--horizon", type=int, metavar="N", help="steps to forecast (default: a fine-tuned model's)")
    add("--length", type=int, metavar="N", help="steps in each input (default: the model's history)")
    add("--channels", type=int, metavar="N", help="give the input an axis of this many channels")
    add("--covariates", type=int, default=0, metavar="N", help="columns of an input known over the horizon too")
    add("--past-covariates", type=int, default=0, metavar="N", help="columns of an input known only up to the origin")
    add("--periods", type=float, nargs="+", default=(), metavar="STEPS", help="the calendar's seasons, such as 24 168")


def run(args: argparse.Namespace) -> None:
    from symtime_hf.storage import check_destination

    check_destination(args.output)
    from symtime_hf.hub.loading import load_model
    from symtime_hf.inference.export import export_onnx

    model = load_model(args.model, "cpu", "float32")
    context = {name: getattr(args, name) for name in ("covariates", "past_covariates", "periods")}
    gap = export_onnx(model, args.output, args.task, args.horizon, args.length, args.channels, **context)
    options.note(f"wrote {args.output}; on test series it differs from torch by {gap:.1g} of their spread at most")
