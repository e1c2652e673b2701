"""Chapter lists as WebVTT, FFmpeg metadata and YouTube description text."""

import html
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from compositor.core.errors import InputError
from compositor.core.text import collapse_whitespace
from compositor.core.time_range import floor_to_milliseconds
from compositor.plan.model import Plan
from compositor.transcript.sources.discovery import CHAPTER_LIST_HEADER

# YouTube ignores the entire list if it has fewer chapters, or a shorter one.
YOUTUBE_MIN_CHAPTER_COUNT = 3
YOUTUBE_MIN_CHAPTER_SECONDS = 10
YOUTUBE_MAX_DESCRIPTION_BYTES = 5000  # In UTF-8. YouTube rejects a longer description.
# A YouTube description may not contain angle brackets, so single guillemets replace them.
YOUTUBE_REPLACEMENTS = str.maketrans("<>", "\u2039\u203a")


class ChapterRange(NamedTuple):
    """A chapter of the rendered video. Times are seconds from the start of the plan's analyzed range."""

    start: float
    end: float
    title: str

    @property
    def duration_seconds(self) -> float:
        return self.end - self.start


def get_chapter_ranges(plan: Plan) -> list[ChapterRange]:
    """Return the chapters that overlap the analyzed range of `plan`, clipped to it, with one-line titles."""
    range_start, range_end = plan.video.bounded_range
    chapter_ends = [*(chapter.start for chapter in plan.chapters[1:]), range_end]
    return [
        ChapterRange(
            start=max(chapter.start, range_start) - range_start,
            end=min(chapter_end, range_end) - range_start,
            title=collapse_whitespace(chapter.title) or "Untitled",
        )
        for chapter, chapter_end in zip(plan.chapters, chapter_ends, strict=False)
        if chapter_end > range_start and chapter.start < range_end
    ]


def format_vtt_chapters(chapters: Sequence[ChapterRange]) -> str:
    """Return a WebVTT file with one numbered cue per chapter."""
    cues = []
    for number, (start, end, title) in enumerate(chapters, 1):
        timing = f"{_format_vtt_timestamp(start)} --> {_format_vtt_timestamp(end)}"
        cues.append(f"\n{number}\n{timing}\n{html.escape(title, quote=False)}\n")
    return f"{CHAPTER_LIST_HEADER}\n" + "".join(cues)


def format_ffmetadata_chapters(chapters: Sequence[ChapterRange]) -> str:
    """Return an FFmpeg metadata file with one `[CHAPTER]` section per chapter."""
    lines = [";FFMETADATA1"]
    for start, end, title in chapters:
        escaped_title = re.sub(r"[=;#\\]", r"\\\g<0>", title)
        if title.endswith("\\"):
            # FFmpeg 5 joins the next line to one that ends in a backslash, even an escaped one.
            escaped_title += " "
        lines += [
            "",
            "[CHAPTER]",
            "TIMEBASE=1/1000",
            f"START={floor_to_milliseconds(start)}",
            f"END={floor_to_milliseconds(end)}",
            f"title={escaped_title}",
        ]
    return "\n".join(lines) + "\n"


def format_youtube_chapters(chapters: Sequence[ChapterRange]) -> str:
    """Return the chapter list for a YouTube description, one line per chapter.

    Chapters that are too short are merged with a neighbor. The longest of a merged group gives the title.
    The minimum duration is raised until the list has at most `YOUTUBE_MAX_DESCRIPTION_BYTES`.

    Raises:
        InputError: Fewer than `YOUTUBE_MIN_CHAPTER_COUNT` chapters remain after merging.
    """
    min_seconds = YOUTUBE_MIN_CHAPTER_SECONDS
    while len(groups := _group_chapters(chapters, min_seconds)) >= YOUTUBE_MIN_CHAPTER_COUNT:
        text = "".join(map(_format_youtube_line, groups))
        if len(text.encode()) <= YOUTUBE_MAX_DESCRIPTION_BYTES:
            return text
        min_seconds += 1
    if min_seconds > YOUTUBE_MIN_CHAPTER_SECONDS:
        raise InputError(
            f"the chapter titles exceed the {YOUTUBE_MAX_DESCRIPTION_BYTES} bytes of a YouTube description: "
            "shorten them in the plan, or export with --to vtt"
        )
    raise InputError(
        f"YouTube needs {YOUTUBE_MIN_CHAPTER_COUNT} chapters of {YOUTUBE_MIN_CHAPTER_SECONDS} s or more, "
        f"and the plan has {len(groups)}: add chapters to the plan, or export with --to vtt"
    )


def _group_chapters(chapters: Sequence[ChapterRange], min_seconds: int) -> list[list[ChapterRange]]:
    """Return `chapters` in consecutive groups, each of which lasts at least `min_seconds`."""
    groups: list[list[ChapterRange]] = []
    for index, chapter in enumerate(chapters):
        if not groups or _can_start_group(chapters[index:], groups[-1][0].start, min_seconds):
            groups.append([])
        groups[-1].append(chapter)
    return groups


def _can_start_group(
    remaining_chapters: Sequence[ChapterRange], previous_group_start: float, min_seconds: int
) -> bool:
    """Return whether `remaining_chapters[0]` can start a YouTube chapter.

    It must be `min_seconds` away from `previous_group_start` and from the end of the video, and
    must not absorb a later chapter that is long enough by itself. YouTube's timestamps are whole seconds.
    """
    start = int(remaining_chapters[0].start)
    min_start = int(previous_group_start) + min_seconds
    max_start = remaining_chapters[-1].end - min_seconds
    absorbed_chapters = takewhile(
        lambda chapter: int(chapter.start) - start < min_seconds, remaining_chapters[1:]
    )
    return min_start <= start <= max_start and all(
        chapter.duration_seconds < min_seconds for chapter in absorbed_chapters
    )


def _format_youtube_line(group: Sequence[ChapterRange]) -> str:
    """Return the start of `group` and the title of its longest chapter, as one line."""
    title = max(group, key=lambda chapter: chapter.duration_seconds).title
    return f"{_format_youtube_timestamp(group[0].start)} {title.translate(YOUTUBE_REPLACEMENTS)}\n"


def _format_vtt_timestamp(time: float) -> str:
    """Format `time`, in seconds, as HH:MM:SS.mmm."""
    seconds, milliseconds = divmod(floor_to_milliseconds(time), 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{milliseconds:03}"


def _format_youtube_timestamp(time: float) -> str:
    """Format `time`, in seconds, as M:SS, or as H:MM:SS from the first hour on."""
    total_minutes, seconds = divmod(int(time), 60)
    hours, minutes = divmod(total_minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"
