"""Detection of two source files that show the same page changes from different views.

A camera file and its silent screen capture share no audio and no pixels, so only the plan reveals them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise, product
from typing import NamedTuple

from compositor.core.errors import InputError
from compositor.media.decode.part_overlap import format_overlap_error
from compositor.media.decode.recording import Recording
from compositor.plan.model import Plan, Position, Slide


@dataclass(frozen=True)
class RepetitionParameters:
    """The thresholds above which two files count as views of the same page changes."""

    min_change_count: int = 2  # That match, so that at least one interval is compared.
    max_timing_error_seconds: float = 0.5
    min_matching_fraction: float = 0.6  # Of the changes during the overlap. A camera may miss some.


DEFAULT_REPETITION_PARAMETERS = RepetitionParameters()


class _PageChange(NamedTuple):
    time: float  # In seconds from the start of its file.
    slides: tuple[Slide | None, Slide | None]  # Before and after.
    position: Position | None  # Of the page after the change.


class _FileChanges(NamedTuple):
    """The page changes within one source file, and that file's duration."""

    changes: Sequence[_PageChange]
    duration_seconds: float


def require_unrepeated_pages(
    plan: Plan, recording: Recording, parameters: RepetitionParameters = DEFAULT_REPETITION_PARAMETERS
) -> None:
    """Raise InputError if two files of `recording` show the same page changes at the same intervals."""
    changes_by_file = [
        (file.path, _list_page_changes(plan, start, file.end - file.start))
        for file, start in zip(recording.source_files, recording.file_start_times, strict=True)
    ]
    for (first_path, first), (second_path, second) in combinations(changes_by_file, 2):
        if change_count := _count_repeated_changes(first, second, parameters):
            cause = f"both show the same {change_count} page changes at the same intervals"
            raise InputError(format_overlap_error(first_path, second_path, cause))


def _list_page_changes(plan: Plan, start: float, duration_seconds: float) -> _FileChanges:
    """Return the page changes of all screens within the file that starts at `start` seconds."""
    changes = []
    for screen in plan.screens:
        spans = (span for span in screen.spans if span.visible_slide)
        changes += [
            _PageChange(following.start - start, (previous.slide, following.slide), following.position)
            for previous, following in pairwise(spans)
            if previous.slide != following.slide and start < previous.end
            if following.start < start + duration_seconds
        ]
    return _FileChanges(changes, duration_seconds)


def _count_repeated_changes(
    first: _FileChanges, second: _FileChanges, parameters: RepetitionParameters
) -> int:
    """Return how many page changes two files share at the best time offset, or 0 if too few.

    Two changes match if they are between the same slides, at different positions in the frame. A slide show
    that loops also repeats its changes, but at one position.
    """
    # Each candidate is a time in the first file, and its offset from the matching time in the second.
    candidates = [
        (change.time, change.time - other.time)
        for change, other in product(first.changes, second.changes)
        if change.slides == other.slides and change.position != other.position
    ]
    repeated_count = 0
    tolerance_seconds = parameters.max_timing_error_seconds
    for _, offset in candidates:
        match_times = [
            time for time, other_offset in candidates if abs(other_offset - offset) <= tolerance_seconds
        ]
        if max(match_times) - min(match_times) <= tolerance_seconds:
            continue  # One change, even if several screens show it, has no interval to compare.
        match_count = len(match_times)
        overlap_count = min(
            sum(0 < change.time - offset < second.duration_seconds for change in first.changes),
            sum(0 < change.time + offset < first.duration_seconds for change in second.changes),
        )
        if match_count >= max(parameters.min_change_count, parameters.min_matching_fraction * overlap_count):
            repeated_count = max(repeated_count, match_count)
    return repeated_count
