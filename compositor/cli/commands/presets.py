"""The `presets` command: lists the built-in presets."""

import argparse

from compositor.cli.command import ArgumentGroup, Command, CommandResult
from compositor.cli.console import Console
from compositor.options import list_builtin_presets


def add_arguments(parser: argparse.ArgumentParser, common_group: ArgumentGroup) -> None:
    """Add nothing: the command has only the shared flags."""


def run_command(arguments: argparse.Namespace, console: Console) -> CommandResult:
    """Report each preset's name, with the comment on the first line of its file as the description."""
    lines = []
    for name, preset_file in sorted(list_builtin_presets().items()):
        first_line = preset_file.read_text(encoding="utf-8").splitlines()[0]
        lines.append(f"{name:<20}{first_line.lstrip('# ')}")
    return CommandResult("\n".join(lines))


COMMAND = Command(
    name="presets",
    synopses=("[options]",),
    description="List the built-in presets.",
    add_arguments=add_arguments,
    run=run_command,
)
