"""Creation, loss and termination of the screen tracks of a moving shot.

A track follows one screen from frame to frame. It is lost while that screen shows no page, and ends after a
timeout, at a cut, or when a new track replaces it.
"""

import logging
import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from compositor.analysis.detection.detector import ScreenDetector
from compositor.analysis.detection.verification import ScreenMatch
from compositor.analysis.features.luma_pyramid import LumaPyramid
from compositor.analysis.parameters import AnalysisParameters
from compositor.analysis.recognition.page_database import PageDatabase
from compositor.analysis.tracking.camera_motion import CameraMotionEstimator
from compositor.analysis.tracking.track import ScreenTrack, TrackedFrame, TrackResult
from compositor.imaging.geometry import Placement, Size, apply_homography, compute_overlap_fraction
from compositor.media.frame import Frame
from compositor.numeric.arrays import Matrix

logger = logging.getLogger(__name__)


def track_screens(
    first_frame_index: int,
    frames: Iterable[Frame],
    frame_size: Size,
    detector: ScreenDetector,
    database: PageDatabase,
    parameters: AnalysisParameters,
) -> Iterator[TrackResult]:
    """Detect and track the screens in the `frames` of a moving shot, and yield each track as it ends.

    `first_frame_index` is the index of the first of `frames` in the recording.
    """
    motion_estimator = CameraMotionEstimator(frame_size, parameters)
    tracker = ScreenTracker(detector, database, parameters)
    for index, frame in enumerate(frames, first_frame_index):
        pyramid = LumaPyramid.from_frame(frame)
        motion = motion_estimator.estimate_motion(pyramid, frame.time, tracker.placements)
        yield from tracker.add_frame(TrackedFrame(index, frame.time, pyramid, motion))
    yield from tracker.finish_tracks()


class ScreenTracker:
    """Advances the active tracks, and searches for new screens at intervals."""

    def __init__(
        self, detector: ScreenDetector, database: PageDatabase, parameters: AnalysisParameters
    ) -> None:
        self._detector = detector
        self._database = database
        self._parameters = parameters
        self._tracks: list[ScreenTrack] = []
        self._recent_frames: deque[TrackedFrame] = deque()  # Since the last cut, for backfilling a new track.
        self._search_time = -math.inf
        self._motion_since_search: Matrix = np.eye(3)

    @property
    def placements(self) -> list[Placement]:
        """The placement of each active track in the latest frame."""
        return [track.latest_match.placement for track in self._tracks]

    def add_frame(self, frame: TrackedFrame) -> Iterator[TrackResult]:
        """Process the next frame, and yield the tracks that end."""
        yield from self._advance_tracks(frame)
        if frame.motion is None:
            self._recent_frames.clear()
            self._detector.record_cut(frame.time)
        else:
            self._motion_since_search = frame.motion.homography @ self._motion_since_search
        self._recent_frames.append(frame)
        while frame.time - self._recent_frames[0].time > self._parameters.tracking.backfill_seconds:
            self._recent_frames.popleft()
        if frame.time - self._search_time >= self._get_search_interval(frame):
            yield from self._search_frame(frame)

    def finish_tracks(self) -> Iterator[TrackResult]:
        """Yield the result of each active track, which ends at the last frame."""
        for track in self._tracks:
            yield track.build_result()

    def _advance_tracks(self, frame: TrackedFrame) -> Iterator[TrackResult]:
        """Extend the tracks to `frame`, and yield those that have timed out or cannot be extended."""
        for track in list(self._tracks):
            lost_frame = track.lost_frame
            if lost_frame and frame.time - lost_frame.time > self._parameters.tracking.timeout_seconds:
                stop_frame_index = max(lost_frame.index + 1, self._recent_frames[0].index)
            elif track.add_frame(frame):
                continue
            else:
                stop_frame_index = None
            logger.debug("Track from frame %d ends at frame %d", track.first_frame_index, frame.index)
            self._tracks.remove(track)
            yield track.build_result(stop_frame_index)

    def _get_search_interval(self, frame: TrackedFrame) -> float:
        """Return the seconds that must have passed since the last search for one to run at `frame`."""
        if frame.motion is None:
            return self._parameters.tracking.cut_search_interval_seconds
        if self._tracks and not any(track.lost_frame for track in self._tracks):
            return self._parameters.detection.full_search_interval_seconds
        return self._parameters.tracking.search_interval_seconds

    def _search_frame(self, frame: TrackedFrame) -> Iterator[TrackResult]:
        """Start a track for each new screen in `frame`, and yield the lost tracks that they replace."""
        tracked_matches = [track.latest_match for track in self._tracks if not track.lost_frame]
        self._detector.apply_camera_motion(self._motion_since_search)
        self._search_time = frame.time
        self._motion_since_search = np.eye(3)
        result = self._detector.detect_screens(
            frame.pyramid, frame.time, tracked_matches, has_screen=bool(self._tracks)
        )
        for match in result.matches[len(tracked_matches) :]:
            start_index = self._recent_frames[0].index
            for track in list(self._tracks):
                if track.lost_frame and self._has_overlap(track, match):
                    self._tracks.remove(track)
                    start_index = max(start_index, track.lost_frame.index)
                    if start_index > track.first_frame_index:
                        yield track.build_result(start_index)
            frames = [recent for recent in self._recent_frames if recent.index >= start_index]
            yield from self._start_track(match, frames)

    def _has_overlap(self, track: ScreenTrack, match: ScreenMatch) -> bool:
        """Return whether `track` and `match` overlap by more than `max_overlap_fraction`."""
        overlap = compute_overlap_fraction(track.latest_match.placement.corners, match.placement.corners)
        return overlap > self._parameters.detection.max_overlap_fraction

    def _start_track(self, match: ScreenMatch, frames: list[TrackedFrame]) -> Iterator[TrackResult]:
        """Start a track at the first of `frames`, for a `match` in the last. Yield it if it ends early."""
        corners = match.placement.corners
        for frame in reversed(frames[1:]):
            assert frame.motion
            corners = apply_homography(np.linalg.inv(frame.motion.homography), corners)
        placement = replace(match.placement, corners=corners)
        logger.debug("Track starts at frame %d with page index %d", frames[0].index, match.scores.page)
        track = ScreenTrack(frames[0], placement, match.scores.page, self._database, self._parameters)
        if all(track.add_frame(frame) for frame in frames[1:]):
            self._tracks.append(track)
        else:
            yield track.build_result()
