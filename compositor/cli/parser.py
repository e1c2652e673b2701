"""The table of subcommands, and the argument parser with the flags that all of them accept."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from compositor.cli.command import Command
from compositor.cli.commands import analyze, batch, demo, enhance, export, match, presets, review
from compositor.cli.console import PROGRAM_NAME, print_line

DEFAULT_COMMAND = enhance.COMMAND
"""Runs if the first argument is not the name of a subcommand."""

SUBCOMMANDS = {
    command.name: command
    for command in (
        analyze.COMMAND,
        review.COMMAND,
        export.COMMAND,
        batch.COMMAND,
        match.COMMAND,
        presets.COMMAND,
        demo.COMMAND,
    )
}

EXIT_USAGE_ERROR = 2


def parse_arguments(argv: Sequence[str]) -> tuple[Command, argparse.Namespace]:
    """Return the command that `argv` selects, and its arguments.

    Raises:
        SystemExit: After printing the help or a usage error.
    """
    if argv and argv[0] in SUBCOMMANDS:
        command = SUBCOMMANDS[argv[0]]
        command_argv = argv[1:]
    else:
        command = DEFAULT_COMMAND
        command_argv = argv
    parser = _build_parser(command)
    arguments = parser.parse_intermixed_args(command_argv)
    if command.find_usage_error and (message := command.find_usage_error(arguments)):
        parser.error(message)
    return command, arguments


class _ArgumentParser(argparse.ArgumentParser):
    """Reports a usage error in one line, and tolerates a closed pipe."""

    def error(self, message: str) -> NoReturn:
        print_line(f"{PROGRAM_NAME}: {message}: see '{self.prog} --help'", sys.stderr)
        self.exit(EXIT_USAGE_ERROR)

    def print_help(self, file: Any = None) -> None:
        print_line(self.format_help().rstrip("\n"), file or sys.stdout)


def _build_parser(command: Command) -> argparse.ArgumentParser:
    """Build the parser of `command`. Its help lists the common options before the command's other groups."""
    is_default = command is DEFAULT_COMMAND
    usage_lines = [f"%(prog)s {synopsis}" for synopsis in command.synopses]
    parser = _ArgumentParser(
        prog=PROGRAM_NAME if is_default else f"{PROGRAM_NAME} {command.name}",
        usage=("\n" + " " * len("usage: ")).join(usage_lines),
        description=command.description,
        epilog=_format_subcommand_list() if is_default else None,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        add_help=False,
    )
    common_group = parser.add_argument_group("common options")
    command.add_arguments(parser, common_group)
    common_group.add_argument("--overwrite", action="store_true", help="replace existing output files")
    common_group.add_argument("-q", "--quiet", action="store_true", help="hide the progress and the summary")
    common_group.add_argument(
        "-v", "--verbose", action="count", default=0, help="log each stage's results; -vv logs each decision"
    )
    common_group.add_argument("-h", "--help", action="help", help="show this help and exit")
    return parser


def _format_subcommand_list() -> str:
    lines = [f"other commands (see '{PROGRAM_NAME} COMMAND --help'):"]
    lines += (f"  {name:<9}{command.description}" for name, command in SUBCOMMANDS.items())
    return "\n".join(lines)
