"""The `demo` command: generates a synthetic lecture and enhances it."""

import argparse
from pathlib import Path

import compositor
from compositor.cli.command import ArgumentGroup, Command, CommandResult
from compositor.cli.console import Console
from compositor.cli.report import format_report


def add_arguments(parser: argparse.ArgumentParser, common_group: ArgumentGroup) -> None:
    common_group.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("demo"),
        metavar="OUT_DIR",
        help="the output directory (default: %(default)s)",
    )


def run_command(arguments: argparse.Namespace, console: Console) -> CommandResult:
    """Call `run_demo`, and report its summary."""
    result = compositor.run_demo(
        arguments.output, overwrite=arguments.overwrite, progress=console.report_progress
    )
    return CommandResult(format_report(result))


COMMAND = Command(
    name="demo",
    synopses=("[options]",),
    description="Generate a short lecture, enhance it, and save a before/after image.",
    add_arguments=add_arguments,
    run=run_command,
)
