"""The `reale` command."""

import sys
from collections.abc import Sequence
from typing import NoReturn

from reale.cli.parser import build_parser
from reale.program import exit_with, guarded


def run(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)

    def command() -> None:
        from reale.cli import commands

        getattr(commands, options.command)(options)

    return guarded(command)


def main() -> NoReturn:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    exit_with(run)
