"""`symtime publish`."""

import argparse
import shutil
from functools import partial
from pathlib import Path

from symtime_hf.cli import options

EXAMPLES = """examples:
  symtime publish my-account                                  both bundled checkpoints
  symtime publish my-account --model demand-model --private   becomes my-account/demand-model

Log in first, with `hf auth login` or HF_TOKEN."""


def register(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "publish",
        help="upload checkpoints to your account on the Hugging Face Hub",
        description="Upload checkpoints, each with its card, to the Hugging Face Hub.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("account", metavar="ACCOUNT", help="a user or an organisation")
    add("--model", nargs="+", metavar="NAME", help="folders or bundled names (default: symtime-base symtime-small)")
    add("--private", action="store_true", default=None, help="make new repositories private")


def run(args: argparse.Namespace) -> None:
    from symtime_hf.hub.cards import push
    from symtime_hf.hub.loading import load_model
    from symtime_hf.models.configuration import BUNDLED, locate

    if "/" in args.account:
        raise ValueError(f"give the account alone, not {args.account!r}; each repository is named after its model")
    for name in args.model or BUNDLED:
        model = load_model(name, "cpu", "float32")
        # A bundled folder goes as it is, with its symbol encoder. A user's may hold anything, so only its model goes.
        whole = locate(name) != name
        save = partial(shutil.copytree, locate(name), dirs_exist_ok=True) if whole else model.save_pretrained
        if commit := push(model, f"{args.account}/{Path(name).resolve().name}", save, private=args.private):
            options.note(f"published {name} as {commit.repo_url}")
