"""The options that `forecast`, `sample` and `backtest` share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from symtime_hf.cli import options

if TYPE_CHECKING:
    from symtime_hf.data.panel import Panel


def add_horizon(parser: argparse.ArgumentParser, quantiles: bool = True) -> None:
    add = parser.add_argument
    add("--horizon", type=int, metavar="N", help="steps to forecast (default: a .tsf file's or a fine-tuned model's)")
    parser.set_defaults(quantiles=[0.1, 0.5, 0.9])
    if quantiles:
        add("--quantiles", type=float, nargs="+", metavar="Q", help="(default: 0.1 0.5 0.9)")
    add(
        "--nonnegative",
        action=argparse.BooleanOptionalAction,
        help="clip at 0 (default: if the series never went below)",
    )


def add_covariates(parser: argparse.ArgumentParser, future: bool) -> None:
    add = parser.add_argument_group("covariates").add_argument
    names: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "NAME"}
    if future:
        add("--future", type=Path, metavar="FILE", help="covariates known over the horizon, such as prices")
    else:
        add("--covariates", **names, help="columns to treat as known ahead")
    add("--past-covariates", **names, help="columns known only up to the origin, such as orders")
    add("--holidays", metavar="PLACE", help="use the public holidays of a country or subdivision: DE, ES-MD, ...")
    add(
        "--no-cross-learning",
        dest="cross_learning",
        action="store_false",
        help="let no series lend its effects and seasons to the others",
    )


def add_planning(parser: argparse.ArgumentParser) -> argparse._ArgumentGroup:
    group = parser.add_argument_group("planning")
    add = group.add_argument
    add("--cumulative", action="store_true", help="the running total, such as the demand over a lead time")
    add("--totals", nargs="*", metavar="NAME", help="also the whole, and a total for each value of these columns")
    add("--report", type=Path, metavar="FILE", help="write one .html page: forecasts, backtest and what to check")
    return group


def read_job(args: argparse.Namespace) -> "tuple[Panel, int | None, dict[str, Any]]":
    """The file, the horizon, and the keywords for the pipeline. All are checked before the model loads."""
    from symtime_hf.data.covariates import filled_columns, future_frame
    from symtime_hf.inference.report import check_report

    given = vars(args)
    shared = ("covariates", "past_covariates", "holidays", "cross_learning", "totals", "cumulative", "report")
    keywords = {name: given[name] for name in (*shared, "nonnegative") if name in given}
    options.check_outputs(args, given.get("future"))
    check_report(given.get("report"), filter(None, (args.file, given.get("future"))))
    if given.get("future"):
        keywords["future"] = future_frame(options.read_file(args, args.future))
    lists = [filled_columns(keywords["future"]) if "future" in keywords else None]
    lists += [keywords.get(name) for name in ("covariates", "past_covariates", "totals")]
    known = [name for names in lists if names is not None for name in names]
    panel = options.read_panel(args, known=known)
    horizon = options.read_horizon(args, panel)
    return (
        panel if known or "future" in keywords else panel.without_rows(),
        horizon,
        keywords | options.table_options(args),
    )
