"""Reading of caption files, whose format is recognized by their content."""

import re
from dataclasses import dataclass
from pathlib import Path

from compositor.core.errors import InputError
from compositor.core.input_files import require_file
from compositor.core.text_files import decode_text, has_undecoded_bytes, require_text_encoding
from compositor.transcript.cues import Cue
from compositor.transcript.sources.caption_blocks import (
    CaptionBlock,
    has_valid_times,
    interpolate_invalid_times,
    merge_rolling_captions,
)
from compositor.transcript.sources.subrip_parser import parse_subrip
from compositor.transcript.sources.whisper_json import parse_whisper_json
from compositor.transcript.tokenizer import join_lines

MAX_CAPTION_FILE_BYTES = 50 * 2**20
MAX_QUOTED_CHARACTERS = 60  # Of a caption in a message.
FORMAT_NAMES = "SRT, WebVTT, SBV, ASS, TTML or Whisper JSON"

JSON_START_PATTERN = re.compile(r'\{\s*["}]|\[\s*[{\]]')
SUBSTATION_SECTION_PATTERN = re.compile(r"^\[(Script Info|Events)\] *$", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Captions:
    """Sorted cues, and a note for the summary about each thing that was repaired or left out."""

    cues: list[Cue]
    notes: tuple[str, ...] = ()


def read_captions(path: Path, encoding: str | None = None) -> Captions:
    """Read a caption file. `encoding` is that of a file without a byte order mark, by default UTF-8.

    Raises:
        InputError: The file is missing, too large, in another encoding, malformed or without any cue.
    """
    require_text_encoding(encoding)
    require_file(path)
    if path.stat().st_size > MAX_CAPTION_FILE_BYTES:
        raise InputError(
            f"{path} is over the limit of {MAX_CAPTION_FILE_BYTES >> 20} MB for captions: check the file"
        )
    try:
        blocks = _parse_blocks(decode_text(path.read_bytes(), encoding).lstrip("\ufeff \t\n"), path)
    except UnicodeError as error:
        raise _create_encoding_error(path, encoding) from error
    if any(has_undecoded_bytes(line) for _, _, lines in blocks for line in lines):
        raise _create_encoding_error(path, encoding)
    if not any(join_lines(lines) for _, _, lines in blocks):
        raise InputError(f"{path} contains no timed text: give captions as {FORMAT_NAMES}")
    invalid_blocks = [block for block in blocks if not has_valid_times(block)]
    if not invalid_blocks:
        return Captions(merge_rolling_captions(blocks))
    first_text = join_lines(invalid_blocks[0][2])[:MAX_QUOTED_CHARACTERS]
    cause = (
        f"{path} has invalid times in {len(invalid_blocks)} of {len(blocks)} captions, "
        f"first in {first_text!r}"
    )
    if 2 * len(invalid_blocks) > len(blocks):
        raise InputError(f"{cause}: correct them, or export the captions again")
    note = f"{cause}: their times were estimated from the adjacent captions"
    return Captions(merge_rolling_captions(interpolate_invalid_times(blocks)), (note,))


def _create_encoding_error(path: Path, encoding: str | None) -> InputError:
    return InputError(
        f"{path} is not valid {encoding or 'UTF-8'} text, so its encoding is not certain: "
        "save it as UTF-8, or name the encoding, as in --captions-encoding windows-1252"
    )


def _parse_blocks(text: str, path: Path) -> list[CaptionBlock]:
    """Parse `text` in the format that its content shows. `path` is for error messages."""
    if JSON_START_PATTERN.match(text):
        try:
            return parse_whisper_json(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not Whisper JSON ({error}): export it as SRT or WebVTT") from error
    if SUBSTATION_SECTION_PATTERN.search(text):
        return _parse_with_pysubs2(text, "ssa" if "[v4 styles]" in text.lower() else "ass", path)
    if text.startswith("<"):
        if has_undecoded_bytes(text):
            raise UnicodeError("XML allows no invalid byte, even in a comment")
        return _parse_with_pysubs2(text, "ttml", path)
    return list(parse_subrip(text))


def _parse_with_pysubs2(text: str, format_name: str, path: Path) -> list[CaptionBlock]:
    """Parse `text` in pysubs2's format `format_name`, without its comments, drawings and override tags."""
    import pysubs2  # Few jobs need it, and it is slow to import.

    try:
        events = pysubs2.SSAFile.from_string(text, format_name).get_text_events()
    except (ValueError, LookupError, SyntaxError, NotImplementedError, RecursionError) as error:
        raise InputError(
            f"cannot read {path} as {format_name.upper()} ({error}): export it as SRT or WebVTT"
        ) from error
    return [(event.start / 1000, event.end / 1000, event.plaintext.splitlines()) for event in events]
