"""The interface between the entry point and the subcommands."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

from compositor.cli.console import Console

type ArgumentGroup = argparse._ArgumentGroup


@dataclass(frozen=True)
class CommandResult:
    """The text to print at the end unless `--quiet` is given, and the exit code of the process."""

    report: str
    exit_code: int = 0


@dataclass(frozen=True)
class Command:
    """A subcommand: its help texts, its arguments and its implementation."""

    name: str
    synopses: tuple[str, ...]  # The arguments of each usage line.
    description: str  # One line.
    # Receives the parser and its "common options" group, to which the shared flags are appended afterward.
    add_arguments: Callable[[argparse.ArgumentParser, ArgumentGroup], None]
    run: Callable[[argparse.Namespace, Console], CommandResult]
    # Returns a message if the arguments are inconsistent in a way that argparse cannot detect.
    find_usage_error: Callable[[argparse.Namespace], str | None] | None = None
    is_resumable: bool = False  # Whether running it again continues an interrupted run.
