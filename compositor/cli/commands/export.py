"""The `export` command: converts a plan to a format for other software."""

import argparse
from pathlib import Path

import compositor
from compositor.cli.command import ArgumentGroup, Command, CommandResult
from compositor.cli.console import Console, join_report_lines
from compositor.cli.job_arguments import add_captions_encoding_argument
from compositor.export.formats import EXPORT_FORMATS


def add_arguments(parser: argparse.ArgumentParser, common_group: ArgumentGroup) -> None:
    """Add the arguments, grouped by the formats that accept them."""
    parser.add_argument("plan", type=Path, metavar="PLAN", help="the plan, such as out.plan.json")
    common_group.add_argument(
        "--to", required=True, choices=EXPORT_FORMATS, metavar="FORMAT", help="%(choices)s"
    )
    common_group.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="the file to write"
    )

    editing_group = parser.add_argument_group("timelines, corner pins, overlay and matte")
    editing_group.add_argument(
        "--timecode",
        metavar="HH:MM:SS:FF",
        help="the start timecode of a timeline, overlay or matte, with ;FF for drop-frame "
        "(default: the camera's)",
    )
    editing_group.add_argument(
        "--pin-screen", type=int, metavar="N", help="the screen that corner pins track (default: 1)"
    )
    editing_group.add_argument(
        "--exact-pages", action="store_true", help="use the deck's pages unmodified in the overlay or matte"
    )

    player_group = parser.add_argument_group("player")
    player_group.add_argument(
        "--captions", type=Path, metavar="FILE", help="the transcript (default: the recording's captions)"
    )
    add_captions_encoding_argument(player_group)
    player_group.add_argument(
        "--all-pages", action="store_true", help="include pages and content that were never shown"
    )
    player_group.add_argument(
        "--show-inferred",
        action="store_true",
        help="include pages inferred from the transcript, or in chapters and timelines, all their titles",
    )

    media_group = parser.add_argument_group("media files")
    media_group.add_argument(
        "--link",
        type=Path,
        metavar="VIDEO",
        help="link a timeline or the player to this video, such as the enhanced one",
    )
    media_group.add_argument(
        "--video",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="the recording, if it has moved; repeat for each file",
    )
    media_group.add_argument(
        "--deck",
        dest="decks",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="the deck, if it has moved; repeat for each deck",
    )


def run_command(arguments: argparse.Namespace, console: Console) -> CommandResult:
    """Call `export_plan`, and report the output file and the notes."""
    result = compositor.export_plan(
        arguments.plan,
        arguments.output,
        arguments.to,
        video=arguments.video,
        decks=arguments.decks,
        timecode=arguments.timecode,
        link=arguments.link,
        pin_screen=arguments.pin_screen,
        captions=arguments.captions,
        captions_encoding=arguments.captions_encoding,
        all_pages=arguments.all_pages,
        show_inferred=arguments.show_inferred,
        exact_pages=arguments.exact_pages,
        overwrite=arguments.overwrite,
        progress=console.report_progress,
    )
    lines = [f"Wrote {result.written}", *(f"Note: {note}" for note in result.notes)]
    return CommandResult(join_report_lines(lines))


COMMAND = Command(
    name="export",
    synopses=("PLAN --to FORMAT -o FILE [options]",),
    description="Export chapters, a timeline, corner pins, an overlay or a player.",
    add_arguments=add_arguments,
    run=run_command,
)
