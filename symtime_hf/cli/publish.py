"""`symtime publish`."""

import argparse
import shutil
from functools import partial
from importlib.metadata import distribution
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
    add("--private", action="store_true", default=None, help="keep them private; a public repository is refused")


def run(args: argparse.Namespace) -> None:
    from symtime_hf.hub.cards import bundled_card
    from symtime_hf.hub.loading import load_model
    from symtime_hf.hub.pushing import push
    from symtime_hf.hub.saving import RECORD
    from symtime_hf.models.configuration import BUNDLED, locate

    if "/" in args.account:
        raise ValueError(f"give the account alone, not {args.account!r}; each repository is named after its model")
    names: dict[str, str] = {}
    for name in args.model or BUNDLED:
        repo_id = f"{args.account}/{Path(name).resolve().name}"
        if names.setdefault(repo_id, name) != name:
            raise ValueError(f"{names[repo_id]} and {name} would both become {repo_id}; rename one of the folders")
    for repo_id, name in names.items():
        model, folder, is_bundled = load_model(name, "cpu", "float32"), Path(locate(name)), locate(name) != name
        # A pre-training run's weights go as they are, with the symbol encoder and the record that `--init` needs.
        save = partial(_copy_run, folder, is_bundled) if (folder / RECORD).is_file() else model.save_pretrained
        card = bundled_card(folder) if is_bundled else None
        if commit := push(model, repo_id, save, card=card, private=args.private):
            options.note(f"published {name} as {commit.repo_url}")


def _copy_run(source: Path, with_licence: bool, target: str) -> None:
    """Only the checkpoint's own files: a user's folder may hold anything."""
    from symtime_hf.hub.saving import RECORD, WEIGHT_FILES

    for pattern in (*WEIGHT_FILES, RECORD, "config.json", "tokenizer.json", "tokenizer_config.json"):
        for file in source.glob(pattern):
            shutil.copyfile(file, Path(target, file.name))
    if with_licence:
        Path(target, "LICENSE").write_text(distribution("symtime-hf").read_text("licenses/LICENSE") or "", "utf-8")
