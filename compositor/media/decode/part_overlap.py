"""Detection of files that were given as consecutive parts of one recording, but cover the same time."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np

from compositor.core.errors import InputError
from compositor.media.decode.recording import SourceFile
from compositor.media.decode.signatures import (
    DEFAULT_SIGNATURE_PARAMETERS,
    AudioSignature,
    VideoSignature,
    read_thumbnail,
)
from compositor.media.decode.video_reader import VideoReader
from compositor.numeric.arrays import Vector

logger = logging.getLogger(__name__)

TIMECODE_FIELD_SECONDS = (3600, 60, 1)


@dataclass(frozen=True)
class OverlapParameters:
    """The thresholds for evidence of an overlap from timecodes and creation times."""

    # Creation times are whole seconds, and a camera opens the next file before it closes the previous one.
    max_clock_overlap_seconds: float = 2.0
    # Thumbnails that correlate less than this show different views.
    min_same_view_correlation: float = 0.7


DEFAULT_OVERLAP_PARAMETERS = OverlapParameters()


class _ComparedFile:
    """One source file of a split recording, whose reader and signatures are created when first needed."""

    def __init__(self, file: SourceFile) -> None:
        self.file = file
        self.duration_seconds = file.end - file.start

    @cached_property
    def video(self) -> VideoReader:
        """A reader of this file alone."""
        return VideoReader(self.file.path)

    @cached_property
    def audio_signature(self) -> AudioSignature:
        """The signature of the file's audio. The first access decodes all audio tracks."""
        return AudioSignature.from_video(self.video, DEFAULT_SIGNATURE_PARAMETERS)

    @cached_property
    def video_signature(self) -> VideoSignature:
        """The signature of the file's video. The first access decodes every frame."""
        return VideoSignature.from_video(self.video, DEFAULT_SIGNATURE_PARAMETERS)


def require_consecutive_parts(
    paths: Sequence[Path], parameters: OverlapParameters = DEFAULT_OVERLAP_PARAMETERS
) -> None:
    """Raise InputError if two of `paths` overlap in time or content, so that joining them would repeat it."""
    if len(paths) < 2:
        return
    files = [SourceFile.from_path(path) for path in paths]
    if all(file.continues_stream(previous) for previous, file in pairwise(files)):
        return
    for first, second in combinations(map(_ComparedFile, files), 2):
        if cause := _describe_overlap(first, second, parameters):
            raise InputError(format_overlap_error(first.file.path, second.file.path, cause))
        logger.debug("%s and %s do not overlap", first.file.path, second.file.path)


def format_overlap_error(first_path: Path, second_path: Path, cause: str) -> str:
    """Return the error message for two overlapping source files. `cause` is a clause with the evidence."""
    return (
        f"{first_path} and {second_path} overlap ({cause}), so they are not consecutive parts of one "
        "recording: give only the camera's file, or trim the overlap in a video editor"
    )


def _describe_overlap(first: _ComparedFile, second: _ComparedFile, parameters: OverlapParameters) -> str:
    """Return a clause for an error message that says how two files overlap, or "" if they do not."""
    if first.file.path.samefile(second.file.path):
        return "they are the same file"
    if seconds := first.audio_signature.measure_overlap_seconds(second.audio_signature):
        return f"{seconds:.0f} s of their audio is the same"
    if seconds := _measure_timecode_overlap(first, second, parameters):
        return f"their timecodes have {seconds:.0f} s in common"
    # Exported files are dated by their export, so creation times alone prove nothing. But one camera cannot
    # show two views at once.
    seconds = _measure_creation_time_overlap(first, second, parameters)
    if seconds and not _is_same_view(first, second, parameters):
        return f"by their creation times, two sources recorded the same {seconds:.0f} s"
    # Decoding the video is slow, and distinctive audio has already ruled an overlap out.
    has_conclusive_audio = first.audio_signature.is_distinctive and second.audio_signature.is_distinctive
    if not has_conclusive_audio and (
        seconds := first.video_signature.measure_overlap_seconds(second.video_signature)
    ):
        return f"{seconds:.0f} s of their video is the same"
    return ""


def _measure_timecode_overlap(
    first: _ComparedFile, second: _ComparedFile, parameters: OverlapParameters
) -> float:
    """Return the seconds by which the files' timecode ranges overlap.

    Return 0 if that is at most `max_clock_overlap_seconds`, or if a start timecode is missing. Equal start
    timecodes are a default or a copy, and also give 0.
    """
    first_start = _parse_timecode_seconds(first.file.timecode, first.video)
    second_start = _parse_timecode_seconds(second.file.timecode, second.video)
    if first_start is None or second_start is None or first_start == second_start:
        return 0.0
    seconds = _measure_shared_seconds(first, second, second_start - first_start)
    return seconds if seconds > parameters.max_clock_overlap_seconds else 0.0


def _measure_creation_time_overlap(
    first: _ComparedFile, second: _ComparedFile, parameters: OverlapParameters
) -> float:
    """Return the seconds by which the files overlap according to their `creation_time` tags.

    A tag may mark the start or the end of its file, so the smaller of the two overlaps is used. Return 0 if
    that is at most `max_clock_overlap_seconds`, or if a tag is missing.
    """
    first_time = _parse_creation_seconds(first.file)
    second_time = _parse_creation_seconds(second.file)
    if first_time is None or second_time is None:
        return 0.0
    start_offset = second_time - first_time
    offsets = start_offset, start_offset + first.duration_seconds - second.duration_seconds
    seconds = min(_measure_shared_seconds(first, second, offset) for offset in offsets)
    return seconds if seconds > parameters.max_clock_overlap_seconds else 0.0


def _measure_shared_seconds(first: _ComparedFile, second: _ComparedFile, offset_seconds: float) -> float:
    """Return the overlap in seconds if `second` starts `offset_seconds` after `first`. A gap is negative."""
    return min(first.duration_seconds, offset_seconds + second.duration_seconds) - max(0, offset_seconds)


def _parse_timecode_seconds(timecode: str | None, video: VideoReader) -> float | None:
    """Return the seconds from 00:00:00:00 to the SMPTE `timecode`, or None if it is missing or malformed.

    `video` gives the frame rate. A semicolon marks a drop-frame timecode.
    """
    try:
        *clock_fields, frame_field = map(int, (timecode or "").replace(";", ":").split(":"))
        label_seconds = float(np.dot(clock_fields, TIMECODE_FIELD_SECONDS))
    except ValueError:
        return None
    assert timecode
    # Drop-frame labels keep real time. Other labels count whole frames per second.
    labels_per_second = video.frame_rate if ";" in timecode else round(video.frame_rate)
    return float((label_seconds * labels_per_second + frame_field) / video.frame_rate)


def _parse_creation_seconds(file: SourceFile) -> float | None:
    """Return the creation time of `file` as a POSIX timestamp, or None if it is missing or malformed.

    A time without a UTC offset is read as UTC.
    """
    try:
        creation_time = datetime.fromisoformat(file.tags["creation_time"])
        return creation_time.replace(tzinfo=creation_time.tzinfo or UTC).timestamp()
    except KeyError, ValueError:
        return None


def _is_same_view(first: _ComparedFile, second: _ComparedFile, parameters: OverlapParameters) -> bool:
    """Return whether the last frame of `first` resembles the first frame of `second`."""

    def center_values(values: Vector) -> Vector:
        return values - values.mean()

    last = center_values(read_thumbnail(first.video, first.duration_seconds))
    following = center_values(read_thumbnail(second.video, 0.0))
    scale = (last @ last + following @ following) / 2
    return bool(last @ following >= parameters.min_same_view_correlation * scale)
