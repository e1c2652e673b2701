"""The `batch` command: enhances the recordings of a directory or a manifest."""

import argparse
import sys
from pathlib import Path

import compositor
from compositor.cli import job_arguments
from compositor.cli.command import ArgumentGroup, Command, CommandResult
from compositor.cli.console import Console, format_error
from compositor.core.text import escape_unprintable


def add_arguments(parser: argparse.ArgumentParser, common_group: ArgumentGroup) -> None:
    """Add the arguments by topic, in the order of `--help`."""
    parser.add_argument(
        "source", type=Path, metavar="SOURCE", help="a directory of recordings and decks, or a CSV manifest"
    )
    common_group.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="OUT_DIR",
        help="the output directory, created if missing",
    )
    job_arguments.add_preset_argument(common_group)
    common_group.add_argument("--dry-run", action="store_true", help="list the jobs, and write nothing")
    job_arguments.add_image_group(parser)
    job_arguments.add_encoding_group(parser)
    job_arguments.add_analysis_group(parser, has_recording_hints=False)
    job_arguments.add_performance_group(parser, has_rendering=True)


def run_command(arguments: argparse.Namespace, console: Console) -> CommandResult:
    """Call `run_batch`, printing each job's outcome as it finishes. The exit code is 1 if any job failed."""
    from compositor.batch.report import format_table

    def print_outcome(outcome: compositor.Outcome) -> None:
        if outcome.status == "failed":
            console.print_above_bar(format_error(f"{outcome.video[0]}: {outcome.message}"), sys.stderr)
        elif outcome.status == "done" and not arguments.quiet:
            console.print_above_bar(escape_unprintable(f"Wrote {outcome.output}"), sys.stdout)

    result = compositor.run_batch(
        arguments.source,
        arguments.output,
        options=job_arguments.resolve_options(arguments, arguments.output),
        dry_run=arguments.dry_run,
        overwrite=arguments.overwrite,
        keep_chunks=arguments.keep_chunks,
        scheduler=arguments.scheduler,
        on_job=print_outcome,
        progress=console.report_progress,
    )
    lines = [
        format_table(result.jobs, is_detailed=False),
        *(escape_unprintable(f"Wrote {path}") for path in result.written),
    ]
    return CommandResult("\n".join(lines), exit_code=1 if result.failed else 0)


COMMAND = Command(
    name="batch",
    synopses=("SOURCE -o OUT_DIR [options]",),
    description="Enhance many recordings, and list what needs review.",
    add_arguments=add_arguments,
    run=run_command,
    is_resumable=True,
)
