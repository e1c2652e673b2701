"""The `match` command: aligns the pages of a deck with the transcripts of talks."""

import argparse
from pathlib import Path

import compositor
from compositor.cli.command import ArgumentGroup, Command, CommandResult
from compositor.cli.console import Console, join_report_lines
from compositor.cli.job_arguments import DECK_HELP, add_captions_encoding_argument
from compositor.core.text import format_number_ranges


def add_arguments(parser: argparse.ArgumentParser, common_group: ArgumentGroup) -> None:
    """Add the arguments by topic, in the order of `--help`."""
    parser.add_argument("deck", type=Path, metavar="DECK", help=DECK_HELP)
    parser.add_argument(
        "sources",
        type=Path,
        nargs="+",
        metavar="SOURCE",
        help="a video, or captions as SRT, WebVTT, SBV, ASS, TTML or Whisper JSON",
    )
    common_group.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="a .csv, .json or .html file"
    )

    recognition_group = parser.add_argument_group("captions, transcription and OCR")
    add_captions_encoding_argument(recognition_group)
    recognition_group.add_argument(
        "--language", metavar="CODE", help="the language of the audio, such as de (default: detected)"
    )
    recognition_group.add_argument(
        "--model", metavar="NAME", help="the faster-whisper model, by name or directory (default: base)"
    )
    recognition_group.add_argument(
        "--ocr-language",
        metavar="NAMES",
        help="Tesseract languages, such as deu+eng (default: all installed)",
    )

    alignment_group = parser.add_argument_group("alignment")
    alignment_group.add_argument(
        "--method", choices=("default", "sequentialign"), default="default", help="the alignment algorithm"
    )
    alignment_group.add_argument(
        "--percentile",
        type=int,
        choices=(25, 33, 50),
        default=33,
        help="the filter threshold of sequentialign (default: %(default)s)",
    )


def run_command(arguments: argparse.Namespace, console: Console) -> CommandResult:
    """Call `match`, and report which pages have no snippet."""
    result = compositor.match(
        arguments.deck,
        arguments.sources,
        arguments.output,
        method=arguments.method,
        percentile=arguments.percentile,
        captions_encoding=arguments.captions_encoding,
        model=arguments.model,
        language=arguments.language,
        ocr_language=arguments.ocr_language,
        overwrite=arguments.overwrite,
        progress=console.report_progress,
    )
    page_numbers = {page.page for page in result.pages}
    matched_numbers = {page.page for page in result.pages if page.snippets}
    lines = [
        f"Wrote {', '.join(map(str, result.written))}",
        f"Pages with snippets: {len(matched_numbers)} of {len(page_numbers)}",
        f"Pages with none: {format_number_ranges(sorted(page_numbers - matched_numbers)) or 'none'}",
        *(f"Note: {note}" for note in result.notes),
    ]
    return CommandResult(join_report_lines(lines))


COMMAND = Command(
    name="match",
    synopses=("DECK SOURCE... -o FILE [options]",),
    description="Find each page of a deck in talks, using their transcripts.",
    add_arguments=add_arguments,
    run=run_command,
)
