"""One screen in a moving shot, from its detection to its loss.

Rectified along its trajectory, the screen is as static as one recorded from a tripod, and is sampled and
matched in the same way.

A sample is a range of frames in which the rectified screen does not change.
"""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from compositor.analysis.detection.verification import ScreenMatch, is_plausible_screen
from compositor.analysis.features.luma_pyramid import LumaPyramid
from compositor.analysis.parameters import AnalysisParameters
from compositor.analysis.recognition.page_database import PageDatabase
from compositor.analysis.recognition.page_matcher import PageMatchScores, match_page
from compositor.analysis.registration.screen_pose import ScreenPose, Trajectory
from compositor.analysis.sampling.frame_sampler import FrameSampler, MeasuredFrame
from compositor.analysis.sampling.sample_store import FrameSample
from compositor.analysis.tracking.camera_motion import CameraMotion
from compositor.analysis.tracking.kalman import CornerKalmanFilter
from compositor.analysis.tracking.shutter import ShutterEstimator
from compositor.imaging.geometry import Placement

type _ScreenInFrame = tuple[LumaPyramid, Placement]


@dataclass(frozen=True)
class TrackedFrame:
    """One frame of a moving shot."""

    index: int
    time: float
    pyramid: LumaPyramid
    motion: CameraMotion | None  # From the previous frame, or None if none fits, as after a cut.


@dataclass(frozen=True)
class TrackResult:
    """A finished track."""

    pose: ScreenPose
    frames: range
    samples: list[FrameSample]
    scores: list[PageMatchScores]  # One for each sample.


class ScreenTrack:
    """Tracks the screen that shows `page` at `placement` in `first_frame`.

    Attributes:
        first_frame_index: The index of `first_frame`.
        lost_frame: The frame since which the screen has shown no page, or None while it shows one.
    """

    def __init__(
        self,
        first_frame: TrackedFrame,
        placement: Placement,
        page: int,
        database: PageDatabase,
        parameters: AnalysisParameters,
    ) -> None:
        """Start the Kalman filter at `placement`, and process `first_frame`, which matches and aligns it."""
        self.first_frame_index = first_frame.index
        self.lost_frame: MeasuredFrame[_ScreenInFrame] | None = None
        self._database = database
        self._parameters = parameters
        self._page = page
        self._last_frame = first_frame
        self._update_time = -math.inf
        self._filter = CornerKalmanFilter(placement, parameters)
        self._shutter_estimator = ShutterEstimator(database, parameters.shutter)
        self._samples: list[FrameSample] = []
        self._scores_by_frame: dict[int, PageMatchScores] = {}  # By the first frame of each sample.
        self._sampler: FrameSampler[_ScreenInFrame] = FrameSampler(
            parameters.sampling,
            on_complete=lambda sample, _: self._samples.append(sample),
            on_start=self._match_sample,
        )
        self._process_frame(first_frame, placement)

    @property
    def latest_match(self) -> ScreenMatch:
        """The current placement, with the scores of the latest sample."""
        return ScreenMatch(self._filter.placement, next(reversed(self._scores_by_frame.values())))

    def add_frame(self, frame: TrackedFrame) -> bool:
        """Extend the track to `frame`. Return False after a cut or if the placement becomes implausible.

        The caller must then end the track with `build_result`.
        """
        if frame.motion is None:
            return False
        previous_placement = self._filter.placement
        self._filter.predict(frame.motion)
        if not is_plausible_screen(self._filter.placement, self._parameters.verification):
            return False
        self._process_frame(frame, previous_placement)
        return True

    def build_result(self, stop_frame_index: int | None = None) -> TrackResult:
        """End the track before `stop_frame_index`, or after its last frame if None, and smooth it."""
        self._sampler.flush()
        if stop_frame_index is None:
            stop_frame_index = self._last_frame.index + 1
        frames = range(self.first_frame_index, stop_frame_index)
        corners, lens = self._filter.smooth_trajectory()
        exposure_seconds = self._shutter_estimator.estimate_exposure_seconds()
        trajectory = Trajectory(frames.start, corners[: len(frames)], exposure_seconds)
        first_placement = replace(self._filter.placement, corners=corners[0], lens=lens)
        samples = [
            replace(sample, last_frame=min(sample.last_frame, frames[-1]))
            for sample in self._samples
            if sample.first_frame in frames
        ]
        scores = [self._scores_by_frame[sample.first_frame] for sample in samples]
        return TrackResult(ScreenPose(first_placement, (), trajectory=trajectory), frames, samples, scores)

    def _process_frame(self, frame: TrackedFrame, previous_placement: Placement) -> None:
        """Sample the rectified screen, and align it with its page if an update is due.

        `previous_placement` is the screen in the frame before, for the measurement of motion blur.
        """
        parameters = self._parameters.tracking
        placement = self._filter.placement
        screen, in_frame_mask = frame.pyramid.rectify(placement, parameters.sampling_size_pixels)
        if not in_frame_mask.all():
            # A uniform fill keeps the moving border of the frame from counting as an abrupt change.
            screen = np.where(in_frame_mask, screen, np.float32(cv2.mean(screen)[0]))
        self._sampler.add_frame(frame.index, frame.time, (frame.pyramid, placement), screen)
        interval_seconds = frame.time - self._last_frame.time
        self._last_frame = frame
        if self.lost_frame is None and frame.time - self._update_time >= parameters.update_interval_seconds:
            self._update_time = frame.time
            observation = frame.pyramid, self._page
            self._shutter_estimator.add_frame(observation, previous_placement, placement, interval_seconds)
            self._filter.update(observation, self._database)

    def _match_sample(self, frame: MeasuredFrame[_ScreenInFrame]) -> None:
        """Match the first frame of a sample, store its scores, and update the page and `lost_frame`."""
        pyramid, placement = frame.payload
        scores = match_page(pyramid, placement, self._database, range(self._page - 1, self._page + 2))
        self._scores_by_frame[frame.index] = scores
        if scores.is_accepted:
            self._page = scores.page
            self.lost_frame = None
        elif self.lost_frame is None:
            self.lost_frame = frame
