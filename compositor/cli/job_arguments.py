"""The arguments that the main command, `analyze` and `batch` share, and their conversion for the API.

A flag named after a field of `Options` defaults to None, so that it overrides the preset only if given.
"""

import argparse
from pathlib import Path
from typing import get_args

import compositor
from compositor.cli.command import ArgumentGroup
from compositor.cli.console import PROGRAM_NAME
from compositor.core.errors import OutputError
from compositor.core.input_files import is_video_path
from compositor.core.progress import ProgressCallback
from compositor.core.time_range import parse_time
from compositor.options import (
    DEFAULT_OPTIONS,
    Encoder,
    EncoderSpeed,
    Layout,
    Options,
    list_builtin_presets,
    load_options,
)

DECK_HELP = "the slides: a PDF, PPTX or ODP file, or a directory of images"


def add_input_arguments(parser: argparse.ArgumentParser, is_required: bool) -> None:
    """Add the positional VIDEO and DECK arguments, which `split_input_paths` interprets."""
    parser.add_argument(
        "video",
        type=Path,
        nargs=None if is_required else "?",
        metavar="VIDEO",
        help="the recording; if the camera split it, its files in order",
    )
    parser.add_argument("decks", type=Path, nargs="+" if is_required else "*", metavar="DECK", help=DECK_HELP)


def add_preset_argument(group: ArgumentGroup) -> None:
    group.add_argument(
        "--preset",
        default="default",
        metavar="NAME",
        help=f"a name from '{PROGRAM_NAME} presets', or a TOML file",
    )


def add_time_range_arguments(group: ArgumentGroup) -> None:
    group.add_argument(
        "--start", type=_parse_time_argument, metavar="TIME", help="the in point, as seconds or [H:]M:S"
    )
    group.add_argument("--end", type=_parse_time_argument, metavar="TIME", help="the out point")


def add_captions_encoding_argument(group: ArgumentGroup) -> None:
    group.add_argument(
        "--captions-encoding",
        metavar="NAME",
        help="the encoding of caption files, such as windows-1252 (default: UTF-8)",
    )


def add_image_group(parser: argparse.ArgumentParser) -> None:
    """Add the flags that change how the output looks."""
    group = parser.add_argument_group("layout and image")
    group.add_argument("--layout", choices=get_args(Layout), metavar="NAME", help="%(choices)s")
    group.add_argument(
        "--height",
        type=int,
        metavar="LINES",
        help="the output resolution, such as 1080 (default: the source's)",
    )
    group.add_argument(
        "--denoise",
        action=argparse.BooleanOptionalAction,
        help="denoise the static parts of the room (default: on)",
    )
    group.add_argument(
        "--exact-pages",
        action="store_true",
        default=None,
        help="show the deck's pages unmodified, even where the screen differs",
    )
    group.add_argument(
        "--show-inferred",
        action="store_true",
        default=None,
        help="use all pages inferred from the transcript in layouts and chapter titles",
    )


def add_encoding_group(parser: argparse.ArgumentParser) -> None:
    """Add the flags for the codec and the container."""
    group = parser.add_argument_group("encoding")
    group.add_argument("--encoder", choices=get_args(Encoder), metavar="NAME", help="%(choices)s")
    group.add_argument(
        "--crf",
        type=float,
        metavar="N",
        help=f"quality, 1 to 51; lower is better (default: {DEFAULT_OPTIONS.crf:g})",
    )
    group.add_argument(
        "--encoder-speed",
        choices=get_args(EncoderSpeed),
        metavar="NAME",
        help=f"the x264 or x265 preset (default: {DEFAULT_OPTIONS.encoder_speed})",
    )
    group.add_argument(
        "--keep-metadata",
        action="store_true",
        default=None,
        help="keep location and device tags, and telemetry tracks",
    )


def add_analysis_group(parser: argparse.ArgumentParser, has_recording_hints: bool) -> None:
    """Add the analysis flags, with `--screen` and `--captions` only if `has_recording_hints`."""
    group = parser.add_argument_group("analysis")
    if has_recording_hints:
        group.add_argument(
            "--screen",
            type=_parse_screen_points,
            metavar="X,Y",
            help="a pixel inside the screen, or its corners as X,Y,X,Y,X,Y,X,Y",
        )
        group.add_argument(
            "--captions",
            type=Path,
            metavar="FILE",
            help="a transcript, for chapters while the screen is out of shot",
        )
    add_captions_encoding_argument(group)
    group.add_argument(
        "--allow-no-match", action="store_true", default=None, help="continue even if no page is found"
    )
    group.add_argument(
        "--skim",
        action=argparse.BooleanOptionalAction,
        help="when rendering, analyze static shots from their keyframes first (default: on)",
    )


def add_performance_group(parser: argparse.ArgumentParser, has_rendering: bool) -> None:
    """Add `--scheduler`, and if `has_rendering`, the flags for chunked rendering."""
    group = parser.add_argument_group("performance")
    if has_rendering:
        group.add_argument(
            "--keep-chunks",
            action="store_true",
            help="keep the rendered chunks, so that a corrected plan renders quickly",
        )
        group.add_argument(
            "--chunk-seconds",
            type=float,
            metavar="N",
            help=f"the duration of a chunk, 1 to 120 (default: {DEFAULT_OPTIONS.chunk_seconds:g})",
        )
        group.add_argument(
            "--lanes",
            type=int,
            metavar="N",
            help="chunks rendered in parallel (default: from the core count)",
        )
        group.add_argument(
            "--backend", choices=("cpu", "gl"), help="composite on the CPU or with OpenGL (default: cpu)"
        )
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on the workers of this Dask scheduler")


def add_diagnostics_group(parser: argparse.ArgumentParser) -> None:
    """Add the flags for the per-frame track and the debug views."""
    group = parser.add_argument_group("diagnostics")
    group.add_argument("--track", type=Path, metavar="FRAMES.csv", help="write each frame's page and corners")
    group.add_argument(
        "--debug-directory",
        type=Path,
        metavar="DIR",
        help="write the clean plates, element states and mattes as images",
    )


def split_input_paths(arguments: argparse.Namespace) -> tuple[list[Path], list[Path]]:
    """Return the video paths and the deck paths among the positional arguments.

    Leading DECK arguments that have a video suffix are further files of the recording.
    """
    video_paths = [arguments.video] if arguments.video else []
    deck_paths = list(arguments.decks)
    while deck_paths and is_video_path(deck_paths[0]):
        video_paths.append(deck_paths.pop(0))
    return video_paths, deck_paths


def resolve_options(arguments: argparse.Namespace, *output_paths: Path | None) -> Options:
    """Load the preset, and override it with the flags that were given.

    Raises:
        OutputError: One of `output_paths` is the preset file.
        InputError: The preset cannot be read, or a value is invalid.
    """
    is_preset_file = arguments.preset not in list_builtin_presets()
    if is_preset_file and any(
        path and path.resolve() == Path(arguments.preset).resolve() for path in output_paths
    ):
        raise OutputError(
            f"{arguments.preset} is also an input (--preset): choose another name for the output"
        )
    overrides = {
        name: value
        for name in Options.__struct_fields__
        if (value := getattr(arguments, name, None)) is not None
    }
    return load_options(arguments.preset, **overrides)


def write_requested_debug_views(
    arguments: argparse.Namespace, result: compositor.Result, progress: ProgressCallback
) -> None:
    """Write the debug views of the time range of `result`, if `--debug-directory` was given."""
    if arguments.debug_directory:
        compositor.write_debug_views(
            result.plan,
            arguments.debug_directory,
            start=result.summary.start,
            end=result.summary.end,
            overwrite=arguments.overwrite,
            progress=progress,
        )


def _parse_time_argument(text: str) -> float:
    """Convert "83.5" or "[H:]M:S" to seconds, or raise `ArgumentTypeError`."""
    try:
        return parse_time(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"expected seconds or [H:]M:S, got {text!r}") from error


def _parse_screen_points(text: str) -> list[tuple[float, float]]:
    """Parse one (x, y) point or four corners, in frame pixels, from numbers between commas or spaces."""
    message = f"expected X,Y of one point or of four corners, got {text!r}"
    try:
        coordinates = [float(token) for token in text.replace(",", " ").split()]
    except ValueError as error:
        raise argparse.ArgumentTypeError(message) from error
    if len(coordinates) not in (2, 8):
        raise argparse.ArgumentTypeError(message)
    return list(zip(coordinates[::2], coordinates[1::2], strict=True))
