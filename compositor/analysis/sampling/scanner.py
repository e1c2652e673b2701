"""The single pass over a recording that samples its frames and divides it into shots.

A sample is a range of frames that one image represents. A move is a period of camera motion, and a gap is a
run of frames that the keyframe scan skips. Times are seconds of video.
"""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice

from compositor.analysis.parameters import AnalysisParameters
from compositor.analysis.sampling.frame_sampler import FrameSampler, downsample_luma
from compositor.analysis.sampling.frame_table import FrameTable
from compositor.analysis.sampling.keyframe_scan import ScannedFrame, read_all_frames, read_frames_with_gaps
from compositor.analysis.sampling.sample_store import (
    FrameSample,
    ImageLocation,
    SampleStore,
    SampleTable,
    encode_sample_image,
)
from compositor.analysis.sampling.shot_detection import Shot, ShotDetector
from compositor.core.concurrency import prefetch
from compositor.core.progress import ProgressCallback, Stage
from compositor.media.decode.video_reader import VideoReader
from compositor.media.frame import Frame
from compositor.plan.issues import Issue, add_decode_error

logger = logging.getLogger(__name__)

type ShotTracker[Track] = Callable[[int, Iterator[Frame]], Iterable[Track]]
"""Returns the tracks of a moving shot, given the index of its first frame and all its frames."""


@dataclass(frozen=True)
class ScanResult[Track]:
    frame_table: FrameTable
    shots: list[Shot]
    sample_table: SampleTable  # In time order, and not yet assigned to shots.
    tracks: list[Track]  # Of the shots that have `is_tracked` set.


def scan_video[Track](
    video: VideoReader,
    store: SampleStore,
    parameters: AnalysisParameters,
    progress: ProgressCallback,
    *,
    on_frame: Callable[[Frame], None],
    track_shot: ShotTracker[Track] | None = None,
    use_keyframe_scan: bool = False,
    forced_decode_times: Sequence[float] = (),
) -> ScanResult[Track]:
    """Decode `video` once, and return its frame times, shots and samples, whose images go to `store`.

    Long camera moves are passed to `track_shot` during the scan, so that they are not decoded twice.
    `on_frame` receives the other decoded frames. With `use_keyframe_scan`, static shots are decoded only at
    keyframes, except around `forced_decode_times`, which are in seconds.
    """
    scanner = _Scanner(video, store, parameters, progress, on_frame)
    if use_keyframe_scan:
        source = read_frames_with_gaps(
            video, forced_decode_times, scanner.can_start_gap, scanner.can_end_gap, parameters.keyframe_scan
        )
    else:
        source = read_all_frames(video)
    tracks: list[Track] = []
    with closing(source):
        for scanned in source:
            scanner.add_frame(scanned)
            if track_shot and scanner.is_in_long_move(scanned.frame.time):
                tracks += scanner.track_current_move(source, track_shot)
    result = scanner.build_result(tracks)
    logger.info(
        "Scanned %d frames: %d samples, %d shots, %d of them moving",
        result.frame_table.frame_count,
        len(result.sample_table.samples),
        len(result.shots),
        sum(shot.is_moving for shot in result.shots),
    )
    return result


class _ScanState(Enum):
    SAMPLING = auto()
    TRACKING = auto()  # A track takes its own samples, so the scanner only looks for the end of the move.


class _Scanner:
    """Accumulates the result of a scan. Only one thread uses it at a time."""

    def __init__(
        self,
        video: VideoReader,
        store: SampleStore,
        parameters: AnalysisParameters,
        progress: ProgressCallback,
        on_frame: Callable[[Frame], None],
    ) -> None:
        self._video = video
        self._store = store
        self._parameters = parameters
        self._progress = progress
        self._on_frame = on_frame
        self._state = _ScanState.SAMPLING
        self._sampler = FrameSampler(parameters.sampling, self._store_sample)
        self._shot_detector = ShotDetector(parameters)
        self._start_times: list[float] = []
        self._end_time = 0.0
        self._decode_errors: list[Issue] = []
        self._skipped_frames: list[range] = []
        self._samples: list[FrameSample] = []
        self._image_locations: list[ImageLocation] = []

    def add_frame(self, scanned: ScannedFrame) -> None:
        """Record the time of the next frame, and pass it to the sampler and the shot detector."""
        frame, skipped_times = scanned
        self._start_times += [*skipped_times, frame.time]
        self._end_time = frame.end
        index = len(self._start_times) - 1
        if skipped_times:
            self._skipped_frames.append(range(index - len(skipped_times), index))
        add_decode_error(self._decode_errors, frame.time, frame.end, frame.decode_error)
        if self._state is _ScanState.SAMPLING:
            self._on_frame(frame)
        if self._state is _ScanState.SAMPLING or not self._shot_detector.has_recent_motion(frame.time):
            small_luma = downsample_luma(frame, self._parameters.sampling)
            self._shot_detector.add_frame(self._sampler.add_frame(index, frame.time, frame, small_luma))
        self._progress(Stage.SCANNING, self._video.get_progress_fraction(frame.time))

    def can_start_gap(self, frame: Frame) -> bool:
        """Return whether the frames after `frame` may be skipped: the camera is static, with no tracking."""
        return self._state is _ScanState.SAMPLING and self._shot_detector.is_camera_static(frame.time)

    def can_end_gap(self, keyframe: Frame) -> bool:
        """Return whether the camera has not moved by `keyframe`, so the frames before it may be skipped."""
        return self._shot_detector.matches_reference(downsample_luma(keyframe, self._parameters.sampling))

    def is_in_long_move(self, time: float) -> bool:
        """Return whether a move is in progress at `time`, and has exceeded `min_tracked_move_seconds`."""
        return self._shot_detector.get_move_duration(time) > self._parameters.shots.min_tracked_move_seconds

    def track_current_move[Track](
        self, source: Iterator[ScannedFrame], track_shot: ShotTracker[Track]
    ) -> list[Track]:
        """Return the tracks of the current move, scanning `source` on another thread until the move ends."""
        first_frame = self._shot_detector.build_shots(self._start_times, self._samples)[-1].frames.start
        self._state = _ScanState.TRACKING
        with closing(prefetch(self._read_move(first_frame, source), self._video.queue_depth)) as frames:
            tracks = list(track_shot(first_frame, frames))
        self._state = _ScanState.SAMPLING
        self._shot_detector.mark_tracked(range(first_frame, len(self._start_times)))
        return tracks

    def build_result[Track](self, tracks: list[Track]) -> ScanResult[Track]:
        """Complete the last sample, and return everything that was accumulated."""
        self._sampler.flush()
        return ScanResult(
            FrameTable([*self._start_times, self._end_time], self._decode_errors, self._skipped_frames),
            self._shot_detector.build_shots(self._start_times, self._samples),
            SampleTable(tuple(self._samples), tuple(self._image_locations), self._store),
            tracks,
        )

    def _read_move(self, first_frame: int, source: Iterator[ScannedFrame]) -> Generator[Frame]:
        """Yield the frames of a move: first those already scanned, decoded again, and then new ones."""
        with closing(self._video.read_frames(self._start_times[first_frame])) as frames:
            yield from islice(frames, len(self._start_times) - first_frame)
        for scanned in source:
            self.add_frame(scanned)
            yield scanned.frame
            if not self._shot_detector.get_move_duration(scanned.frame.time):
                break

    def _store_sample(self, sample: FrameSample, frame: Frame) -> None:
        """Store `sample` with the JPEG of `frame`, its last frame. Discard it while a move is tracked."""
        if self._state is _ScanState.SAMPLING:
            jpeg = encode_sample_image(frame, self._parameters.sampling.jpeg_quality)
            self._samples.append(sample)
            self._image_locations.append(self._store.add_image(jpeg))
