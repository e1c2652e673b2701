"""Parsing of SRT, WebVTT and SBV, in which each caption is a timing line and then its text.

One parser reads all three, because they barely differ and files often have another one's suffix. pysubs2 does
not serve here: it has no SBV, takes a line with two clock times for a timing line, and returns WebVTT's
comments, identifiers and inline timestamps as text.
"""

import html
import math
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from compositor.transcript.sources.caption_blocks import CaptionBlock
from compositor.transcript.tokenizer import join_lines

TIMESTAMP_REGEX = r"(?:(\d{1,9}):)?(\d\d?):(\d\d?)(?:[,.:](\d{1,9}))?"  # Hours, minutes, seconds, fraction.
ARROW_REGEX = r"(?:-+\s*>|[\u2013\u2014]>|\u2192)"
TIMING_PATTERN = re.compile(rf"{TIMESTAMP_REGEX}\s*(?:{ARROW_REGEX}|,)\s*{TIMESTAMP_REGEX}(?![\d:,.])")
# Speech has clock times too, but without fractions of a second. The second alternative is SBV.
CERTAIN_TIMING_PATTERN = re.compile(
    rf"-?\d+:[\d:]+[,.]\d+\s*{ARROW_REGEX}|\d+:\d+:\d+\.\d+\s*,\s*\d+:\d+:\d+\.\d+$"
)
POSSIBLE_TIMING_PATTERN = re.compile(rf"-?\d+:[\d:]+\s*{ARROW_REGEX}|\S*\s*-->\s*\d+:\d")
TIMESTAMP_PREFIX_PATTERN = re.compile(r"-?\d+:\d+:")
LINE_BREAK_TAG_PATTERN = re.compile(r"<br\s*/?>", re.IGNORECASE)
MARKUP_PATTERN = re.compile(
    r"</?(?:[bcisuv]|font|lang|ruby|rt|span)\b(?:[.\s][^<>]*)?>|<[\d:.]+>|\{\\[^}]*\}", re.IGNORECASE
)
METADATA_BLOCK_PATTERN = re.compile(r"(NOTE|STYLE|REGION|WEBVTT)\b")
MILLISECOND_DIGIT_COUNT = 3


def parse_subrip(text: str) -> Iterator[CaptionBlock]:
    """Yield the captions of SRT, WebVTT or SBV `text`. A malformed timing line gives NaN times."""
    lines = [line.strip("\ufeff").strip() for line in text.splitlines()]
    match_by_line_index: dict[int, re.Match[str] | None] = {}
    for index, line in enumerate(lines):
        if _is_timing_line(lines, index, follows_timing=index - 1 in match_by_line_index):
            match_by_line_index[index] = TIMING_PATTERN.match(line)
    is_unpadded = _has_unpadded_milliseconds(filter(None, match_by_line_index.values()))
    for index, next_index in pairwise([*match_by_line_index, len(lines)]):
        start = end = math.nan
        if match := match_by_line_index[index]:
            start = _parse_timestamp(match.groups("0")[:4], is_unpadded)
            end = _parse_timestamp(match.groups("0")[4:], is_unpadded)
        payload = _extract_payload(lines[index + 1 : next_index], is_last=next_index == len(lines))
        yield start, end, list(filter(None, map(_remove_markup, payload)))


def _is_timing_line(lines: list[str], index: int, follows_timing: bool) -> bool:
    """Return whether `lines[index]` is meant as a timing line, though it may be malformed.

    A line that could also be speech counts only at the start of a block, or after the block's identifier.
    `follows_timing` says that the previous line is a timing line.
    """
    line = lines[index]
    if CERTAIN_TIMING_PATTERN.match(line):
        return True
    if follows_timing:
        return False
    second_previous, previous = (lines[index - offset] if index >= offset else "" for offset in (2, 1))
    if POSSIBLE_TIMING_PATTERN.match(line):
        return not previous or not second_previous or previous.isdigit()
    return bool(TIMESTAMP_PREFIX_PATTERN.match(line)) and previous.isdigit() and not second_previous


def _has_unpadded_milliseconds(timing_matches: Iterable[re.Match[str]]) -> bool:
    """Return whether the file writes 50 ms as ",50", so that its short fractions are not decimal ones.

    Such a file has fractions of three digits, and none with a leading zero.
    """
    fractions = [fraction for match in timing_matches for fraction in match.group(4, 8) if fraction]
    return any(len(fraction) == MILLISECOND_DIGIT_COUNT for fraction in fractions) and all(
        fraction == str(int(fraction)) and int(fraction) <= 1000 for fraction in fractions
    )


def _parse_timestamp(fields: tuple[str, ...], is_unpadded: bool) -> float:
    """Convert the text `fields` (hours, minutes, seconds, fraction) to seconds, rounded to milliseconds.

    With `is_unpadded`, the fraction is a count of milliseconds, so "50" is 0.05 s and not 0.5 s.
    """
    hours, minutes, seconds, fraction = fields
    fraction_seconds = int(fraction) / 10 ** (MILLISECOND_DIGIT_COUNT if is_unpadded else len(fraction))
    return round(int(hours) * 3600 + int(minutes) * 60 + int(seconds) + fraction_seconds, 3)


def _remove_markup(line: str) -> str:
    """Return `line` without formatting tags, with HTML entities decoded and whitespace collapsed."""
    return join_lines([html.unescape(MARKUP_PATTERN.sub("", LINE_BREAK_TAG_PATTERN.sub(" ", line)))])


def _extract_payload(lines: list[str], is_last: bool) -> list[str]:
    """Return the `lines` between two timing lines, without metadata blocks and the next cue's identifier.

    With `is_last`, `lines` run to the end of the file, so there is no identifier to remove.
    """
    text_indices = [index for index, line in enumerate(lines) if line]
    if text_indices and not is_last:
        last_index = text_indices[-1]
        follows_blank_line = last_index > 0 and not lines[last_index - 1]
        precedes_timing = last_index == len(lines) - 1
        is_number = lines[last_index].isdigit()
        if (follows_blank_line and precedes_timing) or (
            is_number and (follows_blank_line or precedes_timing)
        ):
            lines = lines[:last_index]
    metadata_indices = (
        index
        for index in text_indices[1:]
        if index < len(lines) and not lines[index - 1] and METADATA_BLOCK_PATTERN.match(lines[index])
    )
    return lines[: next(metadata_indices, len(lines))]
