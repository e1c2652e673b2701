"""Job specs from the recordings and decks in a directory tree."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from compositor.batch.job_spec import JobSpec
from compositor.core.errors import InputError
from compositor.core.file_names import find_equivalent_path, normalize_file_name
from compositor.core.input_files import contains_images, is_video_path
from compositor.deck.libreoffice import PRESENTATION_SUFFIXES
from compositor.media.decode.recording import SourceFile

DECK_SUFFIXES = (".pdf", *PRESENTATION_SUFFIXES)  # In order of preference among decks with the same stem.
# Hidden files, Microsoft Office's lock files, and system directories.
IGNORED_NAME_PREFIXES = (".", "~$", "$RECYCLE.BIN", "System Volume Information", "lost+found")


def discover_jobs(source_directory: Path, output_directory: Path) -> list[JobSpec]:
    """Return a job for each recording under `source_directory`, mirroring its path in `output_directory`.

    Raises:
        InputError: There is no recording, or a directory is unreadable.
    """
    paths = list(list_input_files(source_directory, output_directory))
    deck_paths = select_decks(paths)
    jobs = []
    for video_paths in _group_recordings(list(filter(is_video_path, paths))):
        relative_path = video_paths[0].relative_to(source_directory).with_suffix(".mp4")
        jobs.append(create_job_spec(video_paths, output_directory / relative_path, deck_paths))
    if not jobs:
        raise InputError(f"the directory {source_directory} contains no recordings: check the path")
    return jobs


def list_input_files(source_directory: Path, output_directory: Path) -> Iterator[Path]:
    """Yield the files under `source_directory` recursively, sorted by name within each directory.

    `output_directory` and names with one of `IGNORED_NAME_PREFIXES` are skipped. An unreadable directory
    raises InputError.
    """

    def raise_input_error(error: OSError) -> None:
        raise InputError(f"cannot list {error.filename} ({error.strerror}): change its permissions")

    for root, directory_names, file_names in os.walk(source_directory, onerror=raise_input_error):
        directory_names[:] = sorted(
            name
            for name in directory_names
            if not name.startswith(IGNORED_NAME_PREFIXES)
            and Path(root, name).resolve() != output_directory.resolve()
        )
        for name in sorted(file_names):
            if not name.startswith(IGNORED_NAME_PREFIXES):
                yield Path(root, name)


def select_decks(paths: Sequence[Path]) -> list[Path]:
    """Return the sorted PDF and presentation files among `paths`.

    Of those that differ only in suffix, the first in the order of `DECK_SUFFIXES` is kept.
    """
    deck_by_stem: dict[str, Path] = {}
    for suffix in DECK_SUFFIXES:
        for path in paths:
            if path.suffix.lower() == suffix:
                deck_by_stem.setdefault(_get_stem_key(path), path)
    return sorted(deck_by_stem.values())


def create_job_spec(video_paths: tuple[Path, ...], output_path: Path, deck_paths: Sequence[Path]) -> JobSpec:
    """Create a job with the deck or image directory that has the recording's directory and stem.

    If there is none, all `deck_paths` become candidates, those in the recording's directory first.
    """
    video_path = video_paths[0]
    for deck_path in deck_paths:
        if _get_stem_key(deck_path) == _get_stem_key(video_path):
            return JobSpec(video_paths, (deck_path,), output_path)
    image_directory = find_equivalent_path(video_path.with_suffix(""))
    if contains_images(image_directory):
        return JobSpec(video_paths, (image_directory,), output_path)
    directory_key = _get_path_key(video_path.parent)
    sibling_decks = tuple(path for path in deck_paths if _get_path_key(path.parent) == directory_key)
    other_decks = tuple(path for path in deck_paths if _get_path_key(path.parent) != directory_key)
    candidate_groups = tuple(group for group in (sibling_decks, other_decks) if group)
    return JobSpec(video_paths, (), output_path, candidate_groups)


def _get_stem_key(path: Path) -> str:
    """Return the normalized `path` without its suffix. The key includes the directory."""
    return _get_path_key(path.with_suffix(""))


def _get_path_key(path: Path) -> str:
    """Return the absolute `path` as a key that ignores case, Unicode normalization and kind of space."""
    return normalize_file_name(os.path.normpath(path.absolute()))


def _group_recordings(video_paths: Sequence[Path]) -> list[tuple[Path, ...]]:
    """Return the files of each recording among the sorted `video_paths`, which are opened to probe them.

    The numbered files of a split transport stream form one recording. This program's outputs are omitted.
    """
    recordings: list[tuple[Path, ...]] = []
    previous = None
    for path in video_paths:
        try:
            current = SourceFile.from_path(path)
        except InputError:  # It still becomes a job, which reports the error.
            current = None
        if (
            current
            and previous
            and _is_next_number(previous.path, path)
            and current.continues_stream(previous)
        ):
            recordings[-1] += (path,)
        elif not (current and current.is_enhanced):
            recordings.append((path,))
        previous = current
    return recordings


def _is_next_number(previous_path: Path, path: Path) -> bool:
    """Return whether `path` follows `previous_path` in one directory, as 00002.MTS follows 00001.MTS."""
    return (
        previous_path.parent == path.parent
        and previous_path.stem.isdecimal()
        and path.stem.isdecimal()
        and int(path.stem) == int(previous_path.stem) + 1
    )
