"""Job specs from a CSV manifest, as any spreadsheet saves it. docs/batch.md describes the columns."""

import os
import re
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cache
from pathlib import Path

from compositor.batch.discovery import create_job_spec, list_input_files, select_decks
from compositor.batch.job_spec import JobSpec
from compositor.batch.manifest_table import (
    COLUMN_BY_HEADING,
    Column,
    create_encoding_error,
    get_column,
    get_column_paths,
    normalize_heading,
    read_table,
)
from compositor.core.errors import InputError
from compositor.core.file_names import find_equivalent_path
from compositor.core.output_files import MP4_SUFFIXES
from compositor.core.text_files import has_undecoded_bytes

MIN_MISSPELLING_SIMILARITY = 0.75  # difflib's ratio between an unknown heading and a known one.


def read_manifest(manifest_path: Path, output_directory: Path) -> list[JobSpec]:
    """Return a job for each row of the manifest. Relative input paths are relative to its directory.

    Outputs are in `output_directory`. A row without a deck gets the one with its video's name, or else all
    decks under the manifest's directory as candidates.

    Raises:
        InputError: The manifest is unreadable, ambiguous or empty.
    """
    base_directory = manifest_path.parent
    header, *rows = read_table(manifest_path)
    columns = _parse_header(header.cells, manifest_path)
    list_decks = cache(lambda: select_decks(list(list_input_files(base_directory, output_directory))))
    jobs = []
    for line_number, cells in rows:
        location = f"line {line_number} of {manifest_path}"
        if any(cells[len(columns) :]):
            raise InputError(
                f"{location} has more cells than the header: put quotes around names with commas"
            )
        video_names = get_column_paths(cells, columns, Column.VIDEO)
        deck_names = get_column_paths(cells, columns, Column.DECK)
        output_names = get_column_paths(cells, columns, Column.OUTPUT)
        all_names = video_names + deck_names + output_names
        if not all_names or _is_repeated_header(cells, columns):
            continue
        if any(has_undecoded_bytes(str(name)) for name in all_names):
            raise create_encoding_error(manifest_path)
        if not video_names:
            raise InputError(f"{location} names no video: fill it in, or delete the row")
        _require_no_control_characters(all_names, location)

        video_paths = tuple(find_equivalent_path(base_directory / name) for name in video_names)
        _require_file_names(video_paths, location)
        output_name = output_names[0] if output_names else _mirror_video_path(video_paths[0], base_directory)
        output_path = _resolve_output_path(output_name, output_directory, location)
        if deck_paths := tuple(find_equivalent_path(base_directory / name) for name in deck_names):
            jobs.append(JobSpec(video_paths, deck_paths, output_path))
        else:
            jobs.append(create_job_spec(video_paths, output_path, list_decks()))
    if not jobs:
        raise InputError(f"{manifest_path} lists no recordings: add a row for each under the header")
    return jobs


def _parse_header(headings: Sequence[str], manifest_path: Path) -> list[Column | None]:
    """Return the column type of each heading, or None to ignore it. A misspelled one raises InputError."""
    columns = [get_column(heading) for heading in headings]
    for heading, column in zip(headings, columns, strict=True):
        if column is None and (
            similar_headings := get_close_matches(
                normalize_heading(heading), COLUMN_BY_HEADING, n=1, cutoff=MIN_MISSPELLING_SIMILARITY
            )
        ):
            raise InputError(
                f"{manifest_path} has an unknown column {heading!r}: rename it to {similar_headings[0]!r}, "
                "or to a clearly different name if it should be ignored"
            )
    if columns.count(Column.OUTPUT) > 1:
        raise InputError(f"{manifest_path} has more than one output column: keep one")
    return columns


def _is_repeated_header(cells: Sequence[str], columns: Sequence[Column | None]) -> bool:
    """Return whether the row `cells` repeats the header's `columns`, as in concatenated manifests."""
    return all(
        column in (None, get_column(cell)) for cell, column in zip(cells, columns, strict=False)
    ) and not any(columns[len(cells) :])


def _require_no_control_characters(paths: Sequence[Path], location: str) -> None:
    """Raise an InputError that names `location`, the manifest line, if a path has a control character."""
    for path in paths:
        if re.search(r"[\x00-\x1f]", str(path)):
            raise InputError(f"{location} has a control character in {str(path)!r}: type the name again")


def _require_file_names(video_paths: Sequence[Path], location: str) -> None:
    """Raise InputError for a path that has no suffix and does not exist, such as "Total" in a last row.

    `location` describes the manifest line, for the message.
    """
    for path in video_paths:
        if not path.suffix and not os.path.exists(path):
            raise InputError(
                f"{location} has {path.name!r} as a video: give the full file name, or delete the row"
            )


def _mirror_video_path(video_path: Path, base_directory: Path) -> Path:
    """Return the default output name: the video's path within `base_directory`, or else its file name."""
    is_same_drive = video_path.absolute().drive == base_directory.absolute().drive
    relative_path = Path(os.path.relpath(video_path, base_directory)) if is_same_drive else video_path
    is_outside = relative_path.is_absolute() or ".." in relative_path.parts
    return (Path(video_path.name) if is_outside else relative_path).with_suffix(".mp4")


def _resolve_output_path(name: Path, output_directory: Path, location: str) -> Path:
    """Return `name` within `output_directory`, with ".mp4" appended unless it has a supported suffix.

    Raise an InputError that names `location`, the manifest line, if `name` is empty, absolute or has "..".
    """
    if name.is_absolute() or ".." in name.parts or not name.name:
        raise InputError(
            f"{location} has the output {name}, which is outside {output_directory}: "
            "give a name within that directory"
        )
    return output_directory / (name if name.suffix.lower() in MP4_SUFFIXES else f"{name}.mp4")
