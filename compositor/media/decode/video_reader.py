"""Reading a recording as normalized frames with exact timestamps."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from fractions import Fraction
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import av
from av.container import InputContainer

from compositor.core.errors import InputError
from compositor.core.progress import ProgressCallback, Stage
from compositor.core.time_range import FULL_RANGE, TimeRange, format_time
from compositor.imaging.geometry import Size
from compositor.media.decode.container_pool import AUTO_THREAD_COUNT, ContainerPool
from compositor.media.decode.decoder import VideoDecoder
from compositor.media.decode.normalization import FrameNormalizer
from compositor.media.decode.packets import Timestamped, read_packets, repair_timestamps
from compositor.media.decode.parameters import DEFAULT_DECODE_PARAMETERS, DecodeParameters
from compositor.media.decode.recording import Recording, find_video_stream, to_fraction
from compositor.media.frame import Frame
from compositor.media.pixel_format import WORKING_FORMAT, PixelFormat
from compositor.plan.issues import Issue, IssueKind, add_decode_error

MIN_FRAME_SIDE_PIXELS = 32
MAX_FRAME_SIZE = (8192, 4320)  # In either orientation.
MAX_FRAME_PIXELS = MAX_FRAME_SIZE[0] * MAX_FRAME_SIZE[1]
FALLBACK_FRAME_RATE = Fraction(25)

QUEUE_BUDGET_PIXELS = 40_000_000  # 60 MB of 4:2:0 frames.
MIN_QUEUE_DEPTH = 4
MAX_QUEUE_DEPTH = 48

FrameGenerator = Generator[Frame]
DecodedFrames = Iterator[Timestamped[av.VideoFrame]]


class SeekResult(NamedTuple):
    """The frames from a seek position on. The caller closes `remaining_frames`."""

    first_frame: Frame | None
    remaining_frames: FrameGenerator
    is_at_start: bool  # Whether there is no earlier frame than `first_frame`.


def get_queue_depth(size: Size) -> int:
    """Return how many frames of `size` to buffer between two threads, so that a slow frame stalls neither."""
    return min(MAX_QUEUE_DEPTH, max(MIN_QUEUE_DEPTH, QUEUE_BUDGET_PIXELS // (size[0] * size[1])))


def seek_with_preroll(
    read_frames: Callable[[float], FrameGenerator], time: float, pre_roll_seconds: float, min_time: float
) -> SeekResult:
    """Start `read_frames` about `pre_roll_seconds` before `time`, and return its first frame and the rest.

    `read_frames` yields the frames that start at or after its argument. One frame of a screen recording can
    last for minutes, so the pre-roll grows until it includes the frame that is displayed at `time`, or
    reaches `min_time`. All times are in seconds.
    """
    while True:
        start = time - pre_roll_seconds
        frames = read_frames(start)
        first_frame = next(frames, None)
        is_at_start = start <= min_time
        if is_at_start or (first_frame and first_frame.time <= time):
            return SeekResult(first_frame, frames, is_at_start)
        frames.close()
        pre_roll_seconds = 4 * pre_roll_seconds + 0.1  # Exponential backoff, which also grows from 0.


class VideoReader:
    """The properties of a recording, and its frames within `time_range`. Time 0 is where playback starts.

    Attributes:
        path: The first source file.
        size: The (width, height) of the normalized frames.
        time_base: Seconds per tick of the video stream.
        frame_rate: The nominal rate. Actual frame durations may vary.
        frame_duration_ticks: The nominal frame duration.
        start_pts: The video stream's timestamp at time 0.
        origin_seconds: The container's time at time 0, by which the other tracks are shifted.
        has_timestamps: Whether the video packets have valid pts. AVI and raw streams do not.
        container_duration_seconds: The duration that the container states, or else that of its packets.
    """

    def __init__(
        self,
        paths: Path | Sequence[Path],
        time_range: TimeRange = FULL_RANGE,
        parameters: DecodeParameters = DEFAULT_DECODE_PARAMETERS,
    ) -> None:
        """Probe the recording that consists of `paths`.

        Raises:
            InputError: It is unreadable, has an unsupported resolution, or has no frame in `time_range`.
        """
        self.recording = Recording([paths] if isinstance(paths, Path) else paths)
        self.time_range = time_range
        self.parameters = parameters
        self.path = self.recording.source_files[0].path
        with self.recording.open() as container:
            self._probe_video_stream(container)
        self.size = self.normalizer.size
        self.color_space = self.normalizer.color_space
        is_seekable = self.has_timestamps and len(self.recording.source_files) == 1
        self.container_pool = ContainerPool(self.recording, self.stream_index, is_seekable)
        if time_range != FULL_RANGE:
            self._require_frame_in_range()

    @property
    def is_enhanced(self) -> bool:
        """Whether this program wrote the recording."""
        return self.recording.source_files[0].is_enhanced

    @property
    def queue_depth(self) -> int:
        """How many of these frames to buffer between two threads."""
        return get_queue_depth(self.size)

    @property
    def range_duration_seconds(self) -> float:
        """The duration of `time_range`, clipped to `container_duration_seconds`."""
        return min(self.time_range.end, self.container_duration_seconds) - self.time_range.start

    def get_progress_fraction(self, time: float) -> float:
        """Return the fraction of `time_range` that is before `time` seconds, at most 1."""
        return min(1.0, (time - self.time_range.start) / max(self.range_duration_seconds, 1e-3))

    def to_seconds(self, pts: int) -> float:
        """Convert ticks of the video's time base to seconds, rounded to the microsecond."""
        return round(float(pts * self.time_base), 6)

    def to_ticks(self, seconds: float) -> int:
        """Convert finite `seconds` to the nearest tick of the video's time base."""
        return round(seconds / self.time_base)

    def iter_seek_targets(self, time: float) -> Iterator[int]:
        """Yield the stream timestamps to try in turn when seeking to `time` seconds.

        The first is at `time`, and the others are exponentially earlier, but after time 0. Nothing is yielded
        if the stream has no timestamps to seek by.
        """
        backoff_seconds = 0.0
        while self._can_seek_by_time and time > backoff_seconds:
            yield self.start_pts + self.to_ticks(time - backoff_seconds)
            backoff_seconds = 2 * backoff_seconds + 1

    def read_frames(
        self,
        start: float = 0.0,
        thread_count: int = AUTO_THREAD_COUNT,
        pixel_format: PixelFormat = WORKING_FORMAT,
    ) -> FrameGenerator:
        """Yield the frames of `time_range` whose time is at least `start` seconds, in presentation order.

        Each frame lasts until the next. Each call has its own decoder with `thread_count` threads, which
        is released when the generator is exhausted or closed.
        """
        start = max(start, self.time_range.start)
        decode_start = start
        if self.normalizer.is_interlaced:
            decode_start -= self.parameters.deinterlace_pre_roll_seconds
        with self._open_decoder(decode_start, thread_count) as (decoded_frames, decoder):
            timed_frames = self._assign_timing(decoded_frames, decoder)
            needed_frames = (frame for frame in timed_frames if frame.time >= decode_start)
            for frame in self.normalizer.normalize_frames(needed_frames, pixel_format):
                if frame.time >= self.time_range.end:
                    return
                if frame.time >= start:
                    yield frame

    def find_decode_errors(self, progress: ProgressCallback) -> list[Issue]:
        """Decode the whole recording, and return the time ranges in which it is damaged or truncated."""
        issues: list[Issue] = []
        with self._open_decoder(0.0, AUTO_THREAD_COUNT) as (decoded_frames, decoder):
            for frame in self._assign_timing(decoded_frames, decoder):
                add_decode_error(issues, frame.time, frame.end, frame.decode_error)
                progress(Stage.RENDERING, self.get_progress_fraction(frame.end))
        return issues

    def _probe_video_stream(self, container: InputContainer) -> None:
        """Initialize the attributes that depend on the video stream and on its first frame."""
        stream = find_video_stream(container)
        assert stream  # Recording has checked this.
        _require_supported_size((stream.codec_context.width, stream.codec_context.height), self.path)
        self.stream_index = stream.index
        self.codec_name = stream.codec_context.codec.canonical_name
        self.time_base = to_fraction(stream.time_base)
        self.frame_rate = to_fraction(stream.guessed_rate or stream.average_rate or FALLBACK_FRAME_RATE)
        self.frame_duration_ticks = max(1, round(1 / (self.frame_rate * self.time_base)))

        decoder = VideoDecoder(container, stream, self.frame_duration_ticks, self.parameters)
        if (first := next(decoder.decode_frames(skip_to_keyframe=False), None)) is None:
            raise InputError(
                f"no frame of {self.path} can be decoded, so it is encrypted or damaged: export it again"
            )
        self.normalizer = FrameNormalizer(stream, first.item)
        is_avi = container.format.name == "avi"
        self._can_seek_by_time = decoder.has_timestamps
        self.has_timestamps = decoder.has_timestamps and not is_avi

        container_start_seconds = Fraction(max(container.start_time or 0, 0), av.time_base)
        self.start_pts = min(round(container_start_seconds / self.time_base), max(first.pts, 0))
        self.origin_seconds = self.start_pts * self.time_base
        if is_avi:  # Its frames are timed by dts, which is late by the decoder's delay.
            self.start_pts = first.pts - (stream.start_time or 0)
        self.container_duration_seconds = self._measure_duration(container)

    def _measure_duration(self, container: InputContainer) -> float:
        """Return the stated duration in seconds. Without one, as in a live WebM, scan the packets."""
        if container.duration:
            return container.duration / av.time_base
        timestamps = (
            packet.pts or 0
            for packet in read_packets(container)
            if packet and packet.stream_index == self.stream_index
        )
        return self.to_seconds(max(timestamps, default=0) + self.frame_duration_ticks - self.start_pts)

    def _require_frame_in_range(self) -> None:
        """Decode the first frame of `time_range`, and raise InputError if there is none."""
        with closing(self.read_frames()) as frames:
            if next(frames, None) is None:
                raise InputError(
                    f"{self.path} is {format_time(self.container_duration_seconds)} long, and has no frame "
                    f"in the range that starts at {format_time(self.time_range.start)}: "
                    "correct --start or --end"
                )

    @contextmanager
    def _open_decoder(self, start: float, thread_count: int) -> Iterator[tuple[DecodedFrames, VideoDecoder]]:
        """Provide the decoded frames from a keyframe at or before `start` seconds, and their decoder.

        In a container without an index, a seek may land after its target. It is then retried with an
        exponentially earlier target, and finally the file is decoded from its beginning.
        """
        for seek_pts in self.iter_seek_targets(start):
            with self.container_pool.acquire(thread_count, for_seeking=True) as (container, stream):
                decoder = VideoDecoder(container, stream, self.frame_duration_ticks, self.parameters)
                decoded_frames = decoder.decode_frames(skip_to_keyframe=True)
                try:
                    container.seek(seek_pts, stream=stream)
                    first = next(decoded_frames, None)
                except av.FFmpegError:
                    first = None
                if first and decoder.has_timestamps and self.to_seconds(first.pts - self.start_pts) <= start:
                    yield chain([first], decoded_frames), decoder
                    return
        with self.container_pool.acquire(thread_count) as (container, stream):
            decoder = VideoDecoder(container, stream, self.frame_duration_ticks, self.parameters)
            yield decoder.decode_frames(skip_to_keyframe=False), decoder

    def _assign_timing(self, decoded_frames: DecodedFrames, decoder: VideoDecoder) -> Iterator[Frame]:
        """Yield each decoded frame with its time, its duration and any decode error, not yet normalized."""
        max_jitter_ticks = self.parameters.max_timestamp_jitter_seconds / self.time_base
        ordered_frames = repair_timestamps(
            decoded_frames, max_jitter_ticks, self.parameters.max_stale_timestamp_count, self.path
        )
        duration_ticks = self.frame_duration_ticks
        for current, following in pairwise(chain(ordered_frames, [None])):
            assert current
            av_frame = current.item
            error = IssueKind.DAMAGED if av_frame.is_corrupt else None
            if following:
                duration_ticks = following.pts - current.pts
                if following.follows_loss:
                    error = IssueKind.DAMAGED
            else:
                # The last frame's stored duration may be that of a field, or a single tick. It then
                # gets the previous frame's duration.
                if 2 * (av_frame.duration or 0) > min(duration_ticks, self.frame_duration_ticks):
                    duration_ticks = av_frame.duration
                if decoder.is_truncated():
                    error = IssueKind.TRUNCATED
            pts = current.pts - self.start_pts
            end = self.to_seconds(pts + duration_ticks)
            yield Frame(av_frame, self.to_seconds(pts), end, pts, duration_ticks, error)


def _require_supported_size(size: Size, path: Path) -> None:
    """Raise InputError if `size` is outside the limits. A side of 0 is unknown until decoding, and passes."""
    width, height = size
    max_width, max_height = MAX_FRAME_SIZE
    if max(size) > max_width or width * height > MAX_FRAME_PIXELS or 0 < min(size) < MIN_FRAME_SIDE_PIXELS:
        raise InputError(
            f"the resolution of {path} is {width}x{height}, and the limits are {MIN_FRAME_SIDE_PIXELS} "
            f"pixels per side to {max_width}x{max_height}: rescale it"
        )
