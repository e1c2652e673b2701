"""Conversion of caption times from an editing timeline's timecode to seconds in the video."""

import re
from dataclasses import dataclass
from pathlib import Path

from compositor.core.errors import InputError
from compositor.core.time_range import format_time, parse_time
from compositor.media.decode.clip_metadata import ClipMetadata
from compositor.media.decode.video_reader import VideoReader
from compositor.transcript.cues import Cue
from compositor.transcript.sources.caption_parser import Captions

HOUR_SECONDS = 3600
TIMECODE_PATTERN = re.compile(r"(?P<time>\d\d:\d\d:\d\d)[:;.](?P<frames>\d+)")


@dataclass(frozen=True)
class TimeOriginParameters:
    """The thresholds for deciding that captions do not count from 0."""

    # Of the cues. If no more start after the video's end, the video is taken to be trimmed.
    max_overrun_fraction: float = 0.1
    # Without a video, the first cue must follow a whole hour this closely for that hour to be the origin.
    max_lead_seconds: float = 300.0


DEFAULT_TIME_ORIGIN_PARAMETERS = TimeOriginParameters()


def rebase_captions(
    captions: Captions,
    path: Path,
    video: VideoReader | None,
    parameters: TimeOriginParameters = DEFAULT_TIME_ORIGIN_PARAMETERS,
) -> Captions:
    """Return `captions`, which are those of the file `path`, with their times counted from the video's start.

    Editing programs export captions in the timeline's time, which starts at a whole hour, usually 01:00:00,
    or at the camera's timecode. `video` is None if it is unknown.

    Raises:
        InputError: Every cue is after the end of `video`, whichever origin is assumed.
    """
    first_start = captions.cues[0].start
    hour_origin = first_start // HOUR_SECONDS * HOUR_SECONDS
    if video:
        origin = _select_origin(captions.cues, hour_origin, video, parameters.max_overrun_fraction)
    else:
        origin = hour_origin if first_start - hour_origin <= parameters.max_lead_seconds else 0.0
    cues = [Cue(round(cue.start - origin, 3), round(cue.end - origin, 3), cue.text) for cue in captions.cues]
    notes = list(captions.notes)
    if origin:
        notes.append(
            f"{path} starts at {format_time(first_start)}, so its timeline is taken to start at the "
            f"timecode {format_time(origin)}, which was subtracted from its times"
        )
    if not video:
        if hour_origin and not origin:
            notes.append(f"{path} starts at {format_time(first_start)}: check that its times are the video's")
    elif late_count := _count_late_cues(cues, 0.0, video):
        video_end = f"the end of {video.path} at {format_time(video.container_duration_seconds)}"
        if late_count == len(cues):
            raise InputError(
                f"{path} starts at {format_time(first_start)}, after {video_end}: "
                "export the captions from a timeline that starts at 00:00:00"
            )
        notes.append(f"{late_count} of the {len(cues)} captions of {path} start after {video_end}")
    return Captions(cues, tuple(notes))


def _select_origin(
    cues: list[Cue], hour_origin: float, video: VideoReader, max_overrun_fraction: float
) -> float:
    """Return the caption time, in seconds, of the start of `video`: 0, its timecode or `hour_origin`.

    It is 0 if at most `max_overrun_fraction` of `cues` then start after the video's end, and otherwise the
    one with the fewest such cues. `hour_origin` is the last whole hour at or before the first cue, in
    seconds.
    """
    if _count_late_cues(cues, 0.0, video) <= max_overrun_fraction * len(cues):
        return 0.0
    origins = (0.0, _read_timecode_seconds(video), hour_origin)  # In order of preference on a tie.
    return min(
        (origin for origin in origins if origin <= cues[0].start),
        key=lambda origin: _count_late_cues(cues, origin, video),
    )


def _count_late_cues(cues: list[Cue], origin: float, video: VideoReader) -> int:
    """Return how many of `cues` start after the end of `video`, if it starts at `origin` seconds."""
    return sum(cue.start - origin >= video.container_duration_seconds for cue in cues)


def _read_timecode_seconds(video: VideoReader) -> float:
    """Return the timecode of the first frame of `video` as a clock time in seconds, or 0 if it has none."""
    match = TIMECODE_PATTERN.fullmatch(ClipMetadata.from_path(video.path).timecode or "")
    if not match:
        return 0.0
    return round(parse_time(match["time"]) + int(match["frames"]) / float(video.frame_rate), 3)
