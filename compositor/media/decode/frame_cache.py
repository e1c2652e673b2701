"""Random access to a recording's frames, for stepping back and forth in the review editor."""

from collections import deque
from dataclasses import dataclass
from pathlib import Path

from compositor.core.time_range import TIME_RESOLUTION_SECONDS, TimeRange
from compositor.media.decode.container_pool import AUTO_THREAD_COUNT
from compositor.media.decode.video_reader import FrameGenerator, VideoReader, seek_with_preroll
from compositor.media.frame import Frame
from compositor.media.pixel_format import WORKING_FORMAT, PixelFormat


@dataclass(frozen=True)
class FrameCacheParameters:
    """The size of the frame cache, and when it seeks."""

    max_pixel_count: int = 100_000_000  # 150 MB, or two seconds of 1080p.
    max_frame_count: int = 150
    # Decoding this far ahead costs no more than seeking to the preceding keyframe.
    max_decode_ahead_seconds: float = 3.0
    # Decoded before a seek target in addition to the pre-roll, so that a few steps back need no seek.
    step_back_seconds: float = 0.25


DEFAULT_FRAME_CACHE_PARAMETERS = FrameCacheParameters()


class CachedVideoReader(VideoReader):
    """A reader that caches the most recent frames, so that a repeated or nearby frame needs no seek.

    It has a single decoder, so it is not thread-safe. Its frames are shared, and must be copied before
    they are modified. Each seek also caches the `pre_roll_seconds` before its target.
    """

    def __init__(
        self,
        paths: tuple[Path, ...],
        time_range: TimeRange,
        pre_roll_seconds: float = 0.0,
        cache_parameters: FrameCacheParameters = DEFAULT_FRAME_CACHE_PARAMETERS,
    ) -> None:
        self._pre_roll_seconds = pre_roll_seconds
        self._cache_parameters = cache_parameters
        self._cached_frames: deque[Frame] = deque()  # Consecutive frames.
        self._next_frames: FrameGenerator | None = None  # Continues after the last cached frame.
        self._is_start_cached = False  # Whether the cache begins with the first frame of `time_range`.
        super().__init__(paths, time_range)  # This may call `read_frames`, so it comes last.

    def read_frames(
        self,
        start: float = 0.0,
        thread_count: int = AUTO_THREAD_COUNT,
        pixel_format: PixelFormat = WORKING_FORMAT,
    ) -> FrameGenerator:
        """Yield the frames from `start` seconds on, through the cache. `thread_count` is ignored."""
        assert pixel_format == WORKING_FORMAT, "the cache holds only frames in the working format"
        frame = self._fetch_frame(start)
        while frame:
            if frame.time >= start:
                yield frame
            following = self._fetch_frame(frame.end)
            frame = following if following and following.time > frame.time else None

    def get_frame(self, time: float, offset_frames: int = 0) -> Frame:
        """Return the frame `offset_frames` after the one displayed at `time` seconds.

        A negative offset steps back. The result is clamped to `time_range`.
        """
        frame = self._fetch_frame(time)
        for _ in range(abs(offset_frames)):
            assert frame
            frame = self._fetch_frame(
                frame.end if offset_frames > 0 else frame.time - TIME_RESOLUTION_SECONDS
            )
        assert frame
        return frame

    def close(self) -> None:
        """Release the decoder and the cached frames. The next read seeks again."""
        if self._next_frames:
            self._next_frames.close()
        self._cached_frames.clear()

    def _fetch_frame(self, time: float) -> Frame | None:
        """Return the frame displayed at `time` seconds or else the nearest, or None if there are none.

        This seeks or decodes ahead as needed, and evicts the oldest frames from the cache.
        """
        if self._needs_seek(time):
            self._seek(time)
        frames = self._cached_frames
        parameters = self._cache_parameters
        capacity = min(
            parameters.max_frame_count, parameters.max_pixel_count // (self.size[0] * self.size[1])
        )
        while self._next_frames and frames and frames[-1].end <= time:
            if (next_frame := next(self._next_frames, None)) is None:
                break
            frames.append(next_frame)
            if len(frames) > capacity:
                frames.popleft()
                self._is_start_cached = False
        return next(
            (frame for frame in reversed(frames) if frame.time <= time), frames[0] if frames else None
        )

    def _needs_seek(self, time: float) -> bool:
        """Return whether the cache is empty, or `time` in seconds is before it or too far after it."""
        frames = self._cached_frames
        if not frames:
            return True
        is_behind = time < frames[0].time and not self._is_start_cached
        return is_behind or time >= frames[-1].end + self._cache_parameters.max_decode_ahead_seconds

    def _seek(self, time: float) -> None:
        """Clear the cache, and restart decoding at the pre-roll plus `step_back_seconds` before `time`."""
        self.close()
        pre_roll_seconds = self._pre_roll_seconds + self._cache_parameters.step_back_seconds
        result = seek_with_preroll(super().read_frames, time, pre_roll_seconds, self.time_range.start)
        self._next_frames = result.remaining_frames
        self._is_start_cached = result.is_at_start
        if result.first_frame:
            self._cached_frames.append(result.first_frame)
