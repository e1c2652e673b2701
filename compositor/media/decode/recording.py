"""Probing a recording's files, and opening them as one container if the camera split the recording."""

import io
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from compositor.core.errors import InputError
from compositor.core.input_files import VIDEO_SUFFIXES, require_file
from compositor.media.metadata import SIGNATURE, find_timecode
from compositor.plan.model import Chapter

MAX_SPLIT_GAP_SECONDS = 2.0  # Between consecutive files of one stream. A split can lose a whole GOP.
COMPARED_CODEC_FIELDS = ("name", "width", "height", "sample_rate", "channels")


def to_fraction(rational: Any) -> Fraction:
    """Convert a PyAV rational, whose type differs between PyAV's major versions, to a `Fraction`."""
    return Fraction(rational.numerator, rational.denominator)


def find_video_stream(container: InputContainer) -> av.VideoStream | None:
    """Return the first video stream that is not cover art, or None if there is none."""
    cover_art_flag = av.stream.Disposition.attached_pic
    return next(
        (stream for stream in container.streams.video if not stream.disposition & cover_art_flag), None
    )


@dataclass(frozen=True)
class SourceFile:
    """The properties of one file of a recording.

    Attributes:
        format_name: FFmpeg's name for the container format.
        start: The file's first timestamp, in seconds.
        end: The timestamp at which its video stream ends, in seconds.
        stream_settings: Codec, time base and dimensions of the video and audio streams, for comparison.
        chapters: Timed from `start`.
        is_enhanced: Whether this program wrote the file.
    """

    path: Path
    format_name: str
    start: float
    end: float
    stream_settings: tuple[object, ...]
    tags: dict[str, str]
    timecode: str | None
    chapters: tuple[Chapter, ...]
    is_enhanced: bool

    @classmethod
    def from_path(cls, path: Path) -> SourceFile:
        """Probe the file at `path`, and raise InputError if it has no usable video stream."""
        require_file(path)
        try:
            with _open_file(path) as container:
                return cls._from_container(path, container)
        except av.FFmpegError as error:
            remedy = (
                "it may be encrypted, damaged or cut off before its index, so copy or export it again"
                if path.suffix.lower() in VIDEO_SUFFIXES
                else "give the recording first, then its decks"
            )
            raise InputError(f"cannot read {path} as a video ({error.strerror}): {remedy}") from error

    @classmethod
    def _from_container(cls, path: Path, container: InputContainer) -> SourceFile:
        """Read the properties of `container`, the open file at `path`. This advances its read position."""
        stream = _require_video_stream(container, path)
        start = max(container.start_time or 0, 0) / av.time_base
        end = start + (container.duration or 0) / av.time_base
        if stream.duration:
            end = float(((stream.start_time or 0) + stream.duration) * to_fraction(stream.time_base))
        return cls(
            path=path,
            format_name=container.format.name,
            start=start,
            end=end,
            stream_settings=_get_stream_settings([stream, *container.streams.audio]),
            tags=dict(container.metadata),
            timecode=find_timecode(container.metadata, *(stream.metadata for stream in container.streams)),
            chapters=_read_chapters(container, start),
            is_enhanced=stream.metadata.get("handler_name") == SIGNATURE,
        )

    def continues_stream(self, previous: SourceFile) -> bool:
        """Return whether this file continues the transport stream of `previous`, as camcorders split it."""
        return (
            self.format_name == previous.format_name == "mpegts"
            and self.stream_settings == previous.stream_settings
            # Otherwise a short clip would seem to be continued by any clip that starts at the same time.
            and self.start > (previous.start + previous.end) / 2
            and abs(self.start - previous.end) < MAX_SPLIT_GAP_SECONDS
        )


class Recording:
    """One or more consecutive source files with the same stream settings.

    Attributes:
        is_single_stream: Whether the files form one continuous stream, and not clips to be concatenated.
    """

    def __init__(self, paths: Sequence[Path]) -> None:
        """Probe `paths`, and raise InputError if they are unreadable or cannot be joined."""
        if not paths:
            raise InputError("no video was given: name the recording")
        self.source_files = [SourceFile.from_path(path) for path in paths]
        first_file = self.source_files[0]
        for file in self.source_files[1:]:
            if file.stream_settings != first_file.stream_settings:
                raise InputError(
                    f"{file.path} differs from {first_file.path} in its tracks, codec or resolution: "
                    "give only the files of one recording, without any screen capture, followed by the decks"
                )
        self.is_single_stream = all(
            file.continues_stream(previous) for previous, file in pairwise(self.source_files)
        )
        if not self.is_single_stream:
            for file in self.source_files:
                _require_concatenable(file)

    @property
    def file_start_times(self) -> list[float]:
        """The time in the recording, in seconds, at which each source file starts."""
        return list(accumulate((file.end - file.start for file in self.source_files[:-1]), initial=0.0))

    @property
    def chapters(self) -> list[Chapter]:
        """The chapters of all source files, timed from the start of the recording."""
        return [
            Chapter(round(offset + chapter.start, 6), chapter.title)
            for file, offset in zip(self.source_files, self.file_start_times, strict=True)
            for chapter in file.chapters
        ]

    @contextmanager
    def open(self) -> Iterator[InputContainer]:
        """Provide a new container that spans all source files, positioned at the start."""
        with ExitStack() as exit_stack:
            try:
                container = exit_stack.enter_context(self._open_container(exit_stack))
            except (av.FFmpegError, OSError) as error:
                raise InputError(
                    f"cannot open {self.source_files[0].path} ({error.strerror}): "
                    "check that its drive is connected"
                ) from error
            yield container

    def _open_container(self, exit_stack: ExitStack) -> InputContainer:
        """Open the container. Any files that it reads through are closed by `exit_stack`."""
        if len(self.source_files) == 1:
            return _open_file(self.source_files[0].path)
        if self.is_single_stream:  # The split may be in the middle of a frame, so the bytes are joined.
            files = [
                exit_stack.enter_context(file.path.open("rb", buffering=0)) for file in self.source_files
            ]
            return av.open(_ConcatenatedFile(files), "r", "mpegts")
        options = {"safe": "0", "protocol_whitelist": "file"}
        return av.open(self._build_concat_script(), "r", "concat", container_options=options)

    def _build_concat_script(self) -> io.BytesIO:
        """Return the list of source files for FFmpeg's concat demuxer."""
        lines = ["ffconcat version 1.0"]
        for file in self.source_files:
            escaped_path = str(file.path.resolve()).replace("'", r"'\''")
            lines += [f"file 'file:{escaped_path}'", f"duration {file.end - file.start:.6f}"]
        return io.BytesIO("\n".join(lines).encode(errors="surrogateescape"))


class _ConcatenatedFile:
    """A seekable, read-only file object over the bytes of several files."""

    def __init__(self, files: Sequence[io.FileIO]) -> None:
        self._files = files
        self._end_offsets = list(accumulate(file.seek(0, io.SEEK_END) for file in files))
        self._position = 0

    def read(self, byte_count: int) -> bytes:
        """Read at most `byte_count` bytes, stopping at the end of the current file."""
        for file, end_offset in zip(self._files, self._end_offsets, strict=True):
            if self._position < end_offset:
                file.seek(self._position - end_offset, io.SEEK_END)
                data = file.read(byte_count)
                self._position += len(data)
                return data
        return b""

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._end_offsets[-1]}
        self._position = origins[whence] + offset
        return self._position

    def tell(self) -> int:
        return self._position


def _open_file(path: Path) -> InputContainer:
    # FFmpeg never parses an absolute path as a URL, even if the file name contains a colon.
    return av.open(str(path.resolve()))


def _require_video_stream(container: InputContainer, path: Path) -> av.VideoStream:
    """Return the video stream, or raise InputError if it is missing, in an unknown codec or encrypted."""
    if (stream := find_video_stream(container)) is None:
        content = "only audio" if container.streams.audio else "no video track"
        raise InputError(f"{path} contains {content}: give the camera's recording")
    if stream.codec_context is None:
        raise InputError(f"the video track of {path} has an unknown codec: export it as H.264")
    with suppress(av.FFmpegError):  # The decoder reports damage later.
        if next(container.demux(stream)).has_sidedata("encryption_info"):
            raise InputError(f"{path} is encrypted: give the camera's original file")
    return stream


def _require_concatenable(file: SourceFile) -> None:
    """Raise InputError if `file` cannot be listed in a concat script."""
    if file.end <= file.start:
        raise InputError(
            f"cannot join {file.path} to the other files, because its duration is unknown: "
            "join them in a video editor first"
        )
    if "\n" in str(file.path):
        raise InputError(
            f"cannot join {str(file.path)!r} to the other files, because its path has a line break: rename it"
        )


def _get_stream_settings(streams: Sequence[av.stream.Stream]) -> tuple[object, ...]:
    """Return the index, time base and `COMPARED_CODEC_FIELDS` of each of `streams` that has a codec."""
    return tuple(
        (stream.index, str(stream.time_base), *(getattr(codec, name, 0) for name in COMPARED_CODEC_FIELDS))
        for stream in streams
        if (codec := stream.codec_context)
    )


def _read_chapters(container: InputContainer, start_seconds: float) -> tuple[Chapter, ...]:
    """Return the chapters of `container`, timed from `start_seconds`, with single-line UTF-8 titles."""
    chapters = []
    for number, entry in enumerate(container.chapters(), 1):
        time = round(float(entry["start"] * to_fraction(entry["time_base"])) - start_seconds, 6)
        title = " ".join(entry["metadata"].get("title", "").encode(errors="replace").decode().split())
        chapters.append(Chapter(max(0.0, time), title or f"Chapter {number}"))
    return tuple(chapters)
