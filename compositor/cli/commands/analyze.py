"""The `analyze` command: writes the plan of a recording without rendering it."""

import argparse
from pathlib import Path

import compositor
from compositor.cli import job_arguments
from compositor.cli.command import ArgumentGroup, Command, CommandResult
from compositor.cli.console import Console
from compositor.cli.report import format_report


def add_arguments(parser: argparse.ArgumentParser, common_group: ArgumentGroup) -> None:
    """Add the arguments by topic, in the order of `--help`."""
    job_arguments.add_input_arguments(parser, is_required=True)
    common_group.add_argument(
        "-o", "--output", type=Path, required=True, metavar="PLAN.json", help="the plan to write"
    )
    job_arguments.add_preset_argument(common_group)
    job_arguments.add_time_range_arguments(common_group)
    job_arguments.add_analysis_group(parser, has_recording_hints=True)
    job_arguments.add_performance_group(parser, has_rendering=False)
    job_arguments.add_diagnostics_group(parser)


def run_command(arguments: argparse.Namespace, console: Console) -> CommandResult:
    """Call `analyze`, and report its summary."""
    options = job_arguments.resolve_options(arguments, arguments.output, arguments.track)
    video_paths, deck_paths = job_arguments.split_input_paths(arguments)
    result = compositor.analyze(
        video_paths,
        deck_paths,
        arguments.output,
        captions=arguments.captions,
        screen=arguments.screen,
        track=arguments.track,
        start=arguments.start,
        end=arguments.end,
        options=options,
        overwrite=arguments.overwrite,
        scheduler=arguments.scheduler,
        progress=console.report_progress,
    )
    job_arguments.write_requested_debug_views(arguments, result, console.report_progress)
    return CommandResult(format_report(result))


COMMAND = Command(
    name="analyze",
    synopses=("VIDEO DECK... -o PLAN.json [options]",),
    description="Find the screens and pages, and write the plan without rendering.",
    add_arguments=add_arguments,
    run=run_command,
)
