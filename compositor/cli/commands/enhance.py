"""The main command: analyzes and renders one recording, or renders an existing plan."""

import argparse
from pathlib import Path

import compositor
from compositor.cli import job_arguments
from compositor.cli.command import ArgumentGroup, Command, CommandResult
from compositor.cli.console import Console
from compositor.cli.report import format_report


def add_arguments(parser: argparse.ArgumentParser, common_group: ArgumentGroup) -> None:
    """Add the arguments by topic, in the order of `--help`."""
    job_arguments.add_input_arguments(parser, is_required=False)
    common_group.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="OUT.mp4",
        help="the output video; its plan is saved next to it",
    )
    job_arguments.add_preset_argument(common_group)
    job_arguments.add_time_range_arguments(common_group)
    job_arguments.add_image_group(parser)
    job_arguments.add_encoding_group(parser)
    job_arguments.add_analysis_group(parser, has_recording_hints=True)
    plan_group = parser.add_argument_group("plan").add_mutually_exclusive_group()
    plan_group.add_argument(
        "--plan", type=Path, metavar="PLAN", help="render this plan, and skip the analysis"
    )
    plan_group.add_argument(
        "--save-plan", type=Path, metavar="PLAN", help="save the plan to this file instead"
    )
    job_arguments.add_performance_group(parser, has_rendering=True)
    job_arguments.add_diagnostics_group(parser)


def find_usage_error(arguments: argparse.Namespace) -> str | None:
    """Return a message if the inputs are missing, or if analysis flags are combined with `--plan`."""
    if not arguments.plan and not arguments.decks:
        return "a video and at least one deck are required, or --plan"
    if arguments.plan and (arguments.captions or arguments.screen):
        return "--captions and --screen apply to the analysis, which --plan skips"
    return None


def run_command(arguments: argparse.Namespace, console: Console) -> CommandResult:
    """Call `render_plan` if `--plan` was given, and `enhance` otherwise."""
    shared_keywords = {
        "options": job_arguments.resolve_options(
            arguments, arguments.output, arguments.track, arguments.save_plan
        ),
        "track": arguments.track,
        "start": arguments.start,
        "end": arguments.end,
        "overwrite": arguments.overwrite,
        "keep_chunks": arguments.keep_chunks,
        "scheduler": arguments.scheduler,
        "progress": console.report_progress,
    }
    video_paths, deck_paths = job_arguments.split_input_paths(arguments)
    if arguments.plan:
        result = compositor.render_plan(
            arguments.plan, arguments.output, video=video_paths, decks=deck_paths, **shared_keywords
        )
    else:
        result = compositor.enhance(
            video_paths,
            deck_paths,
            arguments.output,
            plan_file=arguments.save_plan,
            captions=arguments.captions,
            screen=arguments.screen,
            **shared_keywords,
        )
    job_arguments.write_requested_debug_views(arguments, result, console.report_progress)
    return CommandResult(format_report(result))


COMMAND = Command(
    name="enhance",
    synopses=("VIDEO DECK... -o OUT.mp4 [options]", "--plan PLAN -o OUT.mp4 [options]"),
    description="Put the sharp PDF slides back into a camera recording of a talk, and add chapters.",
    add_arguments=add_arguments,
    run=run_command,
    find_usage_error=find_usage_error,
    is_resumable=True,
)
