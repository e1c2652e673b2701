"""A plan as an editing timeline in whole frames: the recording, with markers for chapters and issues."""

from contextlib import closing, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

from compositor.core.errors import InputError
from compositor.core.text import collapse_whitespace
from compositor.export.chapter_lists import get_chapter_ranges
from compositor.export.timeline.timecode import (
    MAX_FRAME_RATE,
    Timecode,
    get_timeline_rate,
    time_to_frame_index,
)
from compositor.imaging.geometry import Size
from compositor.media.decode.clip_metadata import ClipMetadata
from compositor.media.decode.video_reader import VideoReader
from compositor.plan.model import Plan
from compositor.plan.summary import Summary, summarize_plan


@dataclass(frozen=True)
class FrameCounter:
    """Converts between a recording's times, in seconds, and frame indices at a constant `frame_rate`."""

    frame_rate: Fraction
    first_frame_time: float  # The time of frame 0. It is positive if the audio starts before the video.
    source_frame_rate: Fraction  # The recording's nominal rate, without rounding.

    @classmethod
    def from_video(cls, video: VideoReader) -> FrameCounter:
        """Create a counter at the timeline rate of `video`, decoding its first frame for the timestamp."""
        with closing(video.read_frames()) as frames:
            return cls(get_timeline_rate(video.frame_rate), next(frames).time, video.frame_rate)

    def convert_to_source_rate(self) -> FrameCounter:
        """Return a counter whose indices are the recording's frames, also at a rate such as 12.5 fps."""
        # A variable-rate file may state its time base, such as 1000 Hz, as its rate.
        return replace(self, frame_rate=min(self.source_frame_rate, Fraction(MAX_FRAME_RATE)))

    def get_frame_index(self, time: float) -> int:
        """Return the index of the first frame at or after `time`."""
        return time_to_frame_index(time - self.first_frame_time, self.frame_rate)

    def get_frame_time(self, frame_index: int) -> float:
        """Return the time of `frame_index` in the recording, in seconds."""
        return self.first_frame_time + frame_index / self.frame_rate


@dataclass(frozen=True)
class SourceClip:
    """One media file, and the range of it that is on the timeline."""

    path: Path
    metadata: ClipMetadata
    start_timecode: Timecode  # Of the file's first frame.
    frame_count: int  # Of the entire file.
    source_range: range  # The frame indices in the file that are on the timeline.
    timeline_offset: int  # Frames from the start of the timeline to `source_range.start`.

    @property
    def name(self) -> str:
        return collapse_whitespace(self.path.name)

    @property
    def in_timecode(self) -> Timecode:
        """The source timecode of the clip's in point."""
        return self.start_timecode + self.source_range.start


@dataclass(frozen=True)
class TimelineMarker:
    """A chapter, or else an issue that needs review."""

    frame_index: int  # From the start of the timeline.
    frame_count: int
    name: str
    is_chapter: bool


@dataclass(frozen=True)
class EditTimeline:
    """A sequence of consecutive clips, with markers sorted by frame. Every timeline format reads it."""

    name: str
    frame_size: Size
    pixel_aspect: Fraction
    start_timecode: Timecode
    frame_count: int
    clips: tuple[SourceClip, ...]
    markers: tuple[TimelineMarker, ...]

    @classmethod
    def from_plan(
        cls, plan: Plan, video: VideoReader, linked_video: VideoReader | None, timecode: str | None
    ) -> EditTimeline:
        """Build the timeline of the analyzed range of `plan`, whose recording is `video`.

        The clips refer to `linked_video` instead if it is given. `timecode` overrides the start timecode.

        Raises:
            InputError: The analyzed range contains no frame, or `timecode` is invalid.
        """
        frame_counter = FrameCounter.from_video(video)
        summary = summarize_plan(plan, time_range=plan.video.analyzed_range)
        frames = range(
            frame_counter.get_frame_index(summary.start), frame_counter.get_frame_index(summary.end)
        )
        if not frames:
            raise InputError(
                f"the plan's range, {summary.start:g}-{summary.end:g} s, contains no frame of {video.path}: "
                "run analyze again"
            )
        clip_video = linked_video or video
        if linked_video and linked_video.is_enhanced:
            # A render contains only the analyzed range.
            file_boundaries = [frames.start, frames.stop]
        else:
            file_boundaries = _find_file_boundaries(clip_video, frame_counter, plan.video.duration)
        clips = _build_clips(clip_video, file_boundaries, frames, frame_counter.frame_rate)
        return cls(
            name=collapse_whitespace(video.path.stem),
            frame_size=clip_video.size,
            pixel_aspect=clip_video.normalizer.pixel_aspect_ratio,
            start_timecode=resolve_start_timecode(video, frames.start, timecode),
            frame_count=len(frames),
            clips=clips,
            markers=_build_markers(plan, summary, frame_counter, frames.start),
        )


def resolve_start_timecode(video: VideoReader, frame_index: int, requested_timecode: str | None) -> Timecode:
    """Parse `requested_timecode`. If it is None, return the timecode of `video` at `frame_index`.

    Frames count at the timeline rate, from 00:00:00:00 if `video` has no valid timecode. An invalid
    `requested_timecode` raises InputError.
    """
    frame_rate = get_timeline_rate(video.frame_rate)
    if requested_timecode is not None:
        return Timecode.parse(requested_timecode, frame_rate)
    return _parse_source_timecode(ClipMetadata.from_path(video.path), frame_rate) + frame_index


def _parse_source_timecode(metadata: ClipMetadata, frame_rate: Fraction) -> Timecode:
    """Return the timecode in a file's tags, or 00:00:00:00 if it is missing or invalid."""
    with suppress(InputError):
        return Timecode.parse(metadata.timecode or "", frame_rate)
    return Timecode(0, frame_rate)


def _find_file_boundaries(
    video: VideoReader, frame_counter: FrameCounter, duration_seconds: float
) -> list[int]:
    """Return the frame index at which each source file of `video` starts, and the end of the last file.

    `duration_seconds` is that of the entire recording.
    """
    times = (*video.recording.file_start_times, duration_seconds)
    return [frame_counter.get_frame_index(time) for time in times]


def _build_clips(
    video: VideoReader, file_boundaries: list[int], timeline_frames: range, frame_rate: Fraction
) -> tuple[SourceClip, ...]:
    """Return a clip for each source file of `video` that overlaps `timeline_frames`.

    `file_boundaries` and `timeline_frames` are frame indices of the entire recording.
    """
    clips = []
    for source_file, file_start, file_end in zip(
        video.recording.source_files, file_boundaries, file_boundaries[1:], strict=False
    ):
        overlap_start = max(file_start, timeline_frames.start)
        overlap_end = min(file_end, timeline_frames.stop)
        if overlap_end <= overlap_start:
            continue
        metadata = ClipMetadata.from_path(source_file.path)
        clips.append(
            SourceClip(
                path=source_file.path,
                metadata=metadata,
                start_timecode=_parse_source_timecode(metadata, frame_rate),
                frame_count=file_end - file_start,
                source_range=range(overlap_start - file_start, overlap_end - file_start),
                timeline_offset=overlap_start - timeline_frames.start,
            )
        )
    return tuple(clips)


def _build_markers(
    plan: Plan, summary: Summary, frame_counter: FrameCounter, first_frame_index: int
) -> tuple[TimelineMarker, ...]:
    """Return markers for the chapters of `plan` and the issues of `summary` that span at least one frame.

    `first_frame_index` is the frame of the recording at which the timeline starts.
    """

    def build_marker(start: float, end: float, name: str, is_chapter: bool) -> TimelineMarker:
        start_index = frame_counter.get_frame_index(start)
        frame_count = frame_counter.get_frame_index(end) - start_index
        return TimelineMarker(start_index - first_frame_index, frame_count, name, is_chapter)

    range_start = plan.video.analyzed_range.start
    markers = [
        build_marker(range_start + start, range_start + end, title, is_chapter=True)
        for start, end, title in get_chapter_ranges(plan)
    ]
    markers += [
        build_marker(issue.start, issue.end, collapse_whitespace(f"Check: {issue.reason}"), is_chapter=False)
        for issue in summary.doubts
    ]
    markers.sort(key=lambda marker: marker.frame_index)
    return tuple(marker for marker in markers if marker.frame_count)
