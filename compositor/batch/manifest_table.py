"""The table of a CSV manifest: its encoding, its delimiter, and which row is its header.

A manifest lists a batch's jobs, one per row. It may have title rows above its header.
"""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from compositor.core.errors import InputError
from compositor.core.file_names import find_equivalent_path
from compositor.core.input_files import is_video_path, require_file
from compositor.core.text_files import decode_text, has_undecoded_bytes


class Column(Enum):
    """The type of a manifest column: which of a job's paths it holds."""

    VIDEO = auto()
    DECK = auto()
    OUTPUT = auto()


class Row(NamedTuple):
    line_number: int  # From 1. For a row of several lines, the last.
    cells: list[str]


COLUMN_BY_HEADING = {
    "video": Column.VIDEO,
    "recording": Column.VIDEO,
    "deck": Column.DECK,
    "slide": Column.DECK,
    "pdf": Column.DECK,
    "output": Column.OUTPUT,
}
DELIMITERS = ",;\t|"
DELIMITER_LINE_PATTERN = re.compile(r'\s*"?sep ?=([^\w\n"])', re.IGNORECASE)
MAX_MANIFEST_MEGABYTES = 10
END_MARKER = "\uffff"  # A noncharacter. It is appended as a last row, which an unclosed quote absorbs.


@dataclass(frozen=True)
class _Table:
    """A manifest as one delimiter splits it."""

    rows: list[Row]  # From the header on.
    video_row_count: int  # Of the rows that have a video's suffix or an existing file in a video column.
    has_unclosed_quote: bool

    def get_rank(self) -> tuple[int, ...]:
        """Return a sort key that is highest for the table that was split at the correct delimiter.

        It compares, in order: whether any row names a video, the header's count of column types, the count of
        video rows, the header's line number, and its cell count. A wrong delimiter can mistake a title for
        the header, which is on an earlier line, or a note, which precedes fewer videos.
        """
        line_number, headings = self.rows[0]
        type_count = _count_column_types(headings)
        return self.video_row_count > 0, type_count, self.video_row_count, line_number, len(headings)


def read_table(path: Path) -> list[Row]:
    """Return the rows of the manifest at `path` from its header on, without titles and a `sep=` line.

    Raises:
        InputError: The file is unreadable, too large, not CSV, or without a header.
    """
    text = _read_text(path)
    declared_match = DELIMITER_LINE_PATTERN.match(text)
    # A `sep=` line only breaks a tie, because it survives a change of the delimiter in a text editor.
    delimiters = dict.fromkeys((declared_match[1] if declared_match else "") + DELIMITERS)
    tables = [table for delimiter in delimiters if (table := _split_table(text, delimiter, path))]
    if not tables:
        if has_undecoded_bytes(text):
            raise create_encoding_error(path)
        raise InputError(f"{path} has no header with a column 'video': start it with the line video,deck")
    table = max(tables, key=_Table.get_rank)
    if table.has_unclosed_quote:
        raise InputError(f"{path} is not a CSV file, because a quote is never closed: correct it")
    return table.rows


def create_encoding_error(path: Path) -> InputError:
    """Return the error for a manifest at `path` whose header or paths are not valid Unicode text."""
    return InputError(f'{path} is not a CSV file in UTF-8: save it as "CSV UTF-8", or give a directory')


def normalize_heading(heading: str) -> str:
    """Reduce `heading` to its singular keyword: "Video file 2" and "VIDEOS" both become "video"."""
    letters = unicodedata.normalize("NFKD", heading.casefold())
    words = re.sub(r"[_\d]", " ", "".join(letter for letter in letters if not unicodedata.combining(letter)))
    return re.sub(r"(file|path|name|part)?s?\b|[\W\d]", "", words)


@lru_cache(1024)
def get_column(heading: str) -> Column | None:
    """Return the type of the column that `heading` names, or None if it is unknown."""
    return COLUMN_BY_HEADING.get(normalize_heading(heading))


def get_column_paths(cells: Sequence[str], columns: Sequence[Column | None], column: Column) -> list[Path]:
    """Return the paths, one per line, in those `cells` of a row whose type in `columns` is `column`.

    Backslashes become slashes, and the quotes that Windows Explorer's "Copy as path" adds are removed.
    """
    return [
        Path(name)
        for cell, cell_column in zip(cells, columns, strict=False)
        if cell_column == column
        for line in cell.splitlines()
        if (name := line.strip().strip('"').replace("\\", "/"))
    ]


def _read_text(path: Path) -> str:
    """Return the text of the manifest at `path`, without the byte order marks of concatenated files."""
    require_file(path)
    if path.stat().st_size > MAX_MANIFEST_MEGABYTES * 10**6:
        raise InputError(
            f"{path} is over the limit of {MAX_MANIFEST_MEGABYTES} MB for a manifest: "
            "give a directory or a CSV file"
        )
    try:
        return decode_text(path.read_bytes()).replace("\ufeff", "")
    except UnicodeError as error:
        raise create_encoding_error(path) from error


def _split_table(text: str, delimiter: str, path: Path) -> _Table | None:
    """Split the `text` of the manifest at `path`, or return None if no row is a header with `delimiter`."""
    reader = csv.reader(io.StringIO(f"{text}\n{END_MARKER}"), delimiter=delimiter, skipinitialspace=True)
    try:
        *rows, last_row = (Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file ({error}): save it as one") from error
    header_index = _find_header_index(rows, path.parent)
    if header_index is None:
        return None
    header, *body = rows = rows[header_index:]
    video_row_count = sum(
        any(
            is_video_path(video_path) or os.path.isfile(path.parent / video_path)
            for video_path in _list_video_paths(row.cells, header.cells)
        )
        for row in body
    )
    return _Table(rows, video_row_count, has_unclosed_quote=last_row.cells != [END_MARKER])


def _find_header_index(rows: Sequence[Row], directory: Path) -> int | None:
    """Return the index of the header among the `rows` of a manifest in `directory`, if there is one.

    A title such as "Videos" looks like a header too. So the header is the row with the most types of
    columns that precedes the first job, and on a tie the last one that is not a repetition. Under a row that
    could be a title, a job must name an existing file, which a line such as "Example: talk.mp4" does not.
    """
    header_index = None
    headings: list[str] = []
    for index, (_, cells) in enumerate(rows):
        if any(
            (is_video_path(path) and _count_column_types(headings) > 1)
            or os.path.isfile(find_equivalent_path(directory / path))
            for path in _list_video_paths(cells, headings)
        ):
            break
        if (
            Column.VIDEO in map(get_column, cells)
            and cells != headings
            and _count_column_types(cells) >= _count_column_types(headings)
            and not any(is_video_path(Path(cell)) for cell in cells)
        ):
            header_index, headings = index, cells
    return header_index


def _list_video_paths(cells: Sequence[str], headings: Sequence[str]) -> list[Path]:
    """Return the paths in those `cells` of a row whose entry in `headings` names a video column."""
    return get_column_paths(cells, list(map(get_column, headings)), Column.VIDEO)


def _count_column_types(headings: Sequence[str]) -> int:
    """Return how many different `Column` types `headings` name."""
    return len(set(map(get_column, headings)) - {None})
