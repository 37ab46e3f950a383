"""The `symtime` command. Each module here that has `register(subparsers)` adds commands to it."""

import argparse
import importlib
import os
import pkgutil
import re
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from symtime_hf import __version__

_FIRST = ("forecast", "backtest", "sample", "impute", "detect", "classify", "embed")
_EXAMPLES = """examples:
  symtime forecast sales.csv --horizon 12 --plot forecast.png
  symtime backtest sales.csv --horizon 12
  symtime forecast --help"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"symtime: error: {message}; see {self.prog} --help\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Bad input gives one line on standard error, and status 2."""
    parser = _Parser(
        prog="symtime",
        description="Zero-shot forecasting, imputation, anomaly detection and classification of time series.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"symtime {__version__}")
    subparsers = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)
    names = [module.name for module in pkgutil.iter_modules(__path__)]
    for name in dict.fromkeys([*_FIRST, *names]):
        if register := getattr(importlib.import_module(f"{__name__}.{name}"), "register", None):
            register(subparsers)
    args = parser.parse_args(argv)
    flags = {a.dest: a.option_strings[0] for a in subparsers.choices[args.command]._actions if a.option_strings}

    def report(kind: str, message: object) -> None:
        """One line, in which a keyword in backticks is the option of the same name."""
        text = re.sub(r"`(\w+)`", lambda match: flags.get(match[1], match[0]), " ".join(str(message).split()))
        print(f"symtime: {kind}: {text}", file=sys.stderr)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: report("warning", message)
            args.run(args)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    except (ValueError, TypeError, OSError) as error:
        report("error", error)
        return 2
    return 0
