"""Captions as a file or a track stores them, and their conversion to the cues of a transcript."""

import math
from dataclasses import dataclass
from itertools import groupby, pairwise
from statistics import median

from compositor.transcript.cues import Cue
from compositor.transcript.tokenizer import join_lines

MAX_CAPTION_SECONDS = 100 * 3600

CaptionBlock = tuple[float, float, list[str]]
"""A caption's start and end in seconds, and its lines of plain text. An unreadable time is NaN."""


@dataclass(frozen=True)
class RollingCaptionParameters:
    """The thresholds for detecting captions that scroll."""

    min_repeating_fraction: float = 0.3  # Of the blocks, which begin with the previous block's last lines.
    max_repeated_line_count: int = 4


DEFAULT_ROLLING_CAPTION_PARAMETERS = RollingCaptionParameters()


def has_valid_times(block: CaptionBlock) -> bool:
    """Return whether the times of `block` are readable, in range and in order."""
    start, end, _ = block
    return 0 <= start <= end < MAX_CAPTION_SECONDS


def interpolate_invalid_times(blocks: list[CaptionBlock]) -> list[CaptionBlock]:
    """Return `blocks`, in file order, with invalid times estimated from the adjacent blocks.

    A block with invalid times keeps its start if that lies between its neighbors, and lasts at most the
    median duration. At least one of `blocks` must have valid times.
    """
    median_seconds = median(end - start for start, end, _ in filter(has_valid_times, blocks))
    timed_blocks: list[CaptionBlock] = []
    for is_valid, group in groupby(blocks, has_valid_times):
        run = list(group)
        if is_valid:
            timed_blocks += run
            continue
        next_index = len(timed_blocks) + len(run)
        next_start = blocks[next_index][0] if next_index < len(blocks) else math.inf
        for start, _, lines in run:
            if timed_blocks:
                previous_start, gap_start, _ = timed_blocks[-1]
            else:
                previous_start, gap_start = 0.0, max(0.0, next_start - len(run) * median_seconds)
            if not previous_start <= start <= min(next_start, MAX_CAPTION_SECONDS):
                start = min(gap_start, next_start)
            timed_blocks.append((start, min(round(start + median_seconds, 3), next_start), lines))
    return timed_blocks


def merge_rolling_captions(
    blocks: list[CaptionBlock], parameters: RollingCaptionParameters = DEFAULT_ROLLING_CAPTION_PARAMETERS
) -> list[Cue]:
    """Convert `blocks` to sorted, non-empty cues, without the lines that scrolling captions repeat.

    Scrolling captions, such as YouTube's, show each line in several blocks. It was spoken during the first.
    """
    blocks = sorted(blocks, key=lambda block: block[0])
    repeated_counts = [
        _count_repeated_lines(previous_lines, lines, parameters.max_repeated_line_count)
        for previous_lines, lines in pairwise([[], *(lines for _, _, lines in blocks)])
    ]
    is_rolling = sum(map(bool, repeated_counts)) > parameters.min_repeating_fraction * len(blocks)
    cues = (
        Cue(start, end, join_lines(lines[repeated_count:] if is_rolling else lines))
        for (start, end, lines), repeated_count in zip(blocks, repeated_counts, strict=True)
    )
    return [cue for cue in cues if cue.text]


def _count_repeated_lines(previous_lines: list[str], lines: list[str], max_count: int) -> int:
    """Return the length of the longest prefix of `lines`, up to `max_count`, that ends `previous_lines`."""
    counts = range(1, min(len(lines), max_count) + 1)
    return max((count for count in counts if previous_lines[-count:] == lines[:count]), default=0)
