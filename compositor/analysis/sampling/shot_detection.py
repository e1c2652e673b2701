"""Division of a recording into static and moving shots, at cuts and at the ends of camera moves.

Times are seconds of video, and pixels are those of `small_luma`, the downsampled luma. A check tracks corner
features from the reference frame, which is replaced when the view changes. A move is a run of checks that
found motion, with no pause as long as the move timeout.
"""

import logging
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, Self

import cv2
import numpy as np

from compositor.analysis.features.band_pass import normalize_contrast
from compositor.analysis.features.optical_flow import detect_corners, track_points
from compositor.analysis.parameters import AnalysisParameters
from compositor.analysis.parameters.sampling import ShotParameters
from compositor.analysis.sampling.frame_sampler import MeasuredFrame
from compositor.analysis.sampling.sample_store import FrameSample
from compositor.core.time_range import TIMESTAMP_TOLERANCE_SECONDS
from compositor.imaging.geometry import apply_homography
from compositor.numeric.arrays import Array, FloatImage, Matrix, Plane, Points

logger = logging.getLogger(__name__)

# The scaling of images to uint8, which optical flow requires.
NORMALIZED_MEAN_LUMA = 100
MEAN_LUMA_OFFSET = 10  # Bounds the gain of a dark image.
NORMALIZED_DETAIL_GAIN = 40
# Frame labels. Those of static shots count from 0.
MOVING_LABEL = -1
TRACKED_LABEL = -2


@dataclass(frozen=True)
class Shot:
    """A range of frames in which the camera is static, or in which it moves."""

    frames: range
    is_moving: bool = False
    is_tracked: bool = False  # Whether its screens were tracked during the scan.


class _FlowImages(NamedTuple):
    """Two forms of one frame for optical flow."""

    detail: Plane  # Contrast-normalized, and so invariant to exposure.
    luma: Plane  # Keeps the low frequencies, which large motion needs.

    @classmethod
    def from_luma(cls, small_luma: FloatImage) -> Self:
        """Convert `small_luma` to uint8 detail centered on 128, and to uint8 luma with a normalized mean."""
        luma_gain = NORMALIZED_MEAN_LUMA / (cv2.mean(small_luma)[0] + MEAN_LUMA_OFFSET)
        return cls(
            cv2.convertScaleAbs(normalize_contrast(small_luma), alpha=NORMALIZED_DETAIL_GAIN, beta=128),
            cv2.convertScaleAbs(small_luma, alpha=luma_gain),
        )


@dataclass(frozen=True)
class _ReferenceComparison:
    """The result of comparing one frame with the reference frame."""

    images: _FlowImages
    is_static: bool
    is_reference_stale: bool
    motion: Matrix | None = None  # The (3, 3) similarity from the reference, if one was found.


class ShotDetector:
    """Checks that the corners of a reference frame stay in position, which also detects a slow drift."""

    def __init__(self, parameters: AnalysisParameters) -> None:
        self._parameters = parameters.shots
        self._flow_parameters = parameters.optical_flow
        self._abrupt_change_ratio = parameters.sampling.abrupt_change_ratio
        # Displacements that are closer in time than this belong to one move.
        self._move_timeout_seconds = (
            parameters.shots.min_pause_seconds + 2 * parameters.shots.move_margin_seconds
        )
        self._reference: _FlowImages | None = None
        self._reference_corners: Points = np.empty((0, 2), np.float32)
        self._changes: list[tuple[float, int]] = []  # (mean change, frame index) since the last check.
        self._next_check_time = 0.0
        self._was_static = True
        self._cut_frames: list[int] = []
        self._move_times: list[float] = []
        self._move_start_time = 0.0
        self._tracked_ranges: list[range] = []
        # The times and the accumulated motion of displacements that have stayed within a vibration's range.
        self._pending_times: list[float] = []
        self._pending_motion: Matrix = np.eye(3)
        self._cached_comparison: tuple[FloatImage, _ReferenceComparison] | None = (
            None  # From `matches_reference`.
        )

    def add_frame(self, frame: MeasuredFrame) -> None:
        """Compare `frame` with the reference if a check is due, and record a cut or a displacement."""
        self._changes.append((float(frame.cell_change.mean()), frame.index))
        if frame.time < self._next_check_time:
            return
        comparison = self._get_comparison(frame.small_luma)
        is_static = comparison.is_static or (
            self._is_within_vibration(comparison) and not self.get_move_duration(frame.time)
        )
        if not comparison.is_static:
            *other_changes, (max_change, frame_index) = sorted(self._changes)
            is_abrupt = max_change > self._abrupt_change_ratio * max(other_changes, default=(0.0,))[0]
            if self._was_static and not is_static and is_abrupt:
                logger.debug("Cut at frame %d", frame_index)
                self._cut_frames.append(frame_index)
                self._clear_pending_motion()
            else:
                self._record_motion(frame.time, comparison.motion)
        if comparison.is_reference_stale:
            self._reference = comparison.images
            corners = detect_corners(
                comparison.images.luma, self._parameters.corner_spacing_fraction, self._flow_parameters
            )
            self._reference_corners = corners[: self._parameters.max_corner_count]
        self._next_check_time = (
            frame.time + self._parameters.check_interval_seconds - TIMESTAMP_TOLERANCE_SECONDS
        )
        self._was_static = is_static
        self._changes = []

    def mark_tracked(self, frames: range) -> None:
        """Record that `frames` are a moving shot whose screens have been tracked."""
        self._tracked_ranges.append(frames)

    def has_recent_motion(self, time: float) -> bool:
        """Return whether the last check found motion, within `tracked_check_interval_seconds` of `time`."""
        last_check_time = self._next_check_time - self._parameters.check_interval_seconds
        expiry_time = last_check_time + self._parameters.tracked_check_interval_seconds
        return not self._was_static and time < expiry_time

    def is_camera_static(self, time: float) -> bool:
        """Return whether the last check found no motion, and no move is in progress at `time`."""
        return self._was_static and not self.get_move_duration(time)

    def matches_reference(self, small_luma: FloatImage) -> bool:
        """Return whether the camera has not moved between the reference and a frame that is not added yet.

        The comparison is cached for the `add_frame` call with the same `small_luma`.
        """
        comparison = self._get_comparison(small_luma)
        self._cached_comparison = small_luma, comparison
        return self._is_within_vibration(comparison)

    def get_move_duration(self, time: float) -> float:
        """Return the seconds from the last move's start to its latest displacement, or 0 if it has ended.

        A move has ended if `time` is at least the move timeout after that displacement.
        """
        if not self._move_times or time - self._move_times[-1] >= self._move_timeout_seconds:
            return 0.0
        return self._move_times[-1] - self._move_start_time

    def build_shots(self, times: Sequence[float], samples: Sequence[FrameSample]) -> list[Shot]:
        """Partition the frames, which start at `times`, into shots.

        A static shot contains a sample, and has one at each end where it meets a moving shot.
        """
        margin_seconds = self._parameters.move_margin_seconds
        is_moving = np.zeros(len(times), bool)
        for time, next_time in zip(self._move_times, [*self._move_times[1:], np.inf], strict=False):
            end_time = next_time if next_time - time < self._move_timeout_seconds else time + margin_seconds
            is_moving[bisect_left(times, time - margin_seconds) : bisect_right(times, end_time)] = True
        is_tracked = np.zeros_like(is_moving)
        for frames in self._tracked_ranges:
            is_tracked[frames.start : frames.stop] = True
        is_moving |= is_tracked
        is_sampled = np.zeros_like(is_moving)
        for sample in samples:
            is_sampled[sample.first_frame : sample.last_frame + 1] = True
        for frames in _find_runs(is_moving):
            if not is_moving[frames[0]]:
                sampled_frames = np.flatnonzero(is_sampled[frames.start : frames.stop]) + frames.start
                is_moving[frames.start : frames.stop] = True
                if len(sampled_frames):
                    is_moving[sampled_frames[0] : sampled_frames[-1] + 1] = False
        is_cut = np.zeros_like(is_moving)
        is_cut[self._cut_frames] = True
        static_labels = np.cumsum(is_cut & is_sampled)
        labels = np.select([is_tracked, is_moving], [TRACKED_LABEL, MOVING_LABEL], static_labels)
        return [
            Shot(frames, bool(is_moving[frames[0]]), bool(is_tracked[frames[0]]))
            for frames in _find_runs(labels)
        ]

    def _record_motion(self, time: float, motion: Matrix | None) -> None:
        """Record a displacement at `time`, which is pending until the total exceeds `max_vibration_pixels`.

        The recent pending displacements then become part of a move. `motion` is the (3, 3) similarity from
        the reference frame. None means that none was found, which always counts as a move.
        """
        parameters = self._parameters
        self._pending_times.append(time)
        if motion is not None and not self.get_move_duration(time):
            self._pending_motion = motion @ self._pending_motion
            shift_pixels = _measure_shift(self._pending_motion, self._reference_corners)
            logger.debug("Camera is %.2f px from its origin at %.2f s", shift_pixels, time)
            if shift_pixels < parameters.max_vibration_pixels:
                return
        for move_time in self._pending_times:
            if time - move_time < parameters.min_pause_seconds:
                if not self.get_move_duration(move_time):
                    self._move_start_time = move_time - parameters.check_interval_seconds
                self._move_times.append(move_time)
        self._clear_pending_motion()

    def _clear_pending_motion(self) -> None:
        self._pending_times = []
        self._pending_motion = np.eye(3)

    def _is_within_vibration(self, comparison: _ReferenceComparison) -> bool:
        """Return whether `comparison` is static, or its motion plus the pending one is a mere vibration.

        The limit is `max_vibration_pixels`. The result is False if the camera moved and no similarity fits.
        """
        if comparison.is_static or comparison.motion is None:
            return comparison.is_static
        shift_pixels = _measure_shift(comparison.motion @ self._pending_motion, self._reference_corners)
        return shift_pixels < self._parameters.max_vibration_pixels

    def _get_comparison(self, small_luma: FloatImage) -> _ReferenceComparison:
        """Return the cached comparison if it is of `small_luma`, or else compute it. Clear the cache."""
        cached = self._cached_comparison
        self._cached_comparison = None
        if cached and np.array_equal(cached[0], small_luma):
            return cached[1]
        return self._compare_with_reference(_FlowImages.from_luma(small_luma))

    def _compare_with_reference(self, images: _FlowImages) -> _ReferenceComparison:
        """Track the reference's corners into `images`, and decide whether the camera has moved."""
        parameters = self._parameters
        min_corner_count = self._flow_parameters.min_corner_count
        corners = self._reference_corners
        if self._reference is None or len(corners) < min_corner_count:
            return _ReferenceComparison(images, is_static=True, is_reference_stale=True)
        fine_points, is_found_fine = track_points(
            self._reference.detail, images.detail, corners, self._flow_parameters, use_pyramid=False
        )
        shifts_pixels = np.linalg.norm(fine_points - corners, axis=1)[is_found_fine]
        majority_count = parameters.static_corner_fraction * len(corners)
        if np.count_nonzero(shifts_pixels < parameters.max_static_shift_pixels) >= majority_count:
            return _ReferenceComparison(images, is_static=True, is_reference_stale=False)
        # A new slide or a lecturer also displaces most corners, and a logo does not move with the camera.
        coarse_points, is_found = track_points(
            self._reference.luma, images.luma, corners, self._flow_parameters, use_pyramid=True
        )
        is_large = np.linalg.norm(coarse_points - corners, axis=1) > parameters.min_pyramid_shift_pixels
        points = np.where(is_large[:, None], coarse_points, fine_points)
        motion, has_moved = _fit_camera_motion(
            corners[is_found], points[is_found], _compute_hull_area(corners), min_corner_count, parameters
        )
        static_count = int(np.count_nonzero(shifts_pixels < parameters.max_vibration_pixels))
        is_static = not has_moved and static_count >= parameters.min_static_corner_count
        # Keeping the reference lets a slow drift accumulate until it exceeds the noise.
        is_reference_stale = not is_static or static_count < majority_count
        return _ReferenceComparison(images, is_static, is_reference_stale, motion)


def _fit_camera_motion(
    origins: Points, points: Points, total_hull_area: float, min_inlier_count: int, parameters: ShotParameters
) -> tuple[Matrix | None, bool]:
    """Return the (3, 3) similarity from `origins` to `points`, and whether it exceeds the noise.

    The similarity is None unless its inliers span enough of `total_hull_area`, in square pixels.
    """
    if len(origins) < min_inlier_count:
        return None, False
    motion, inlier_flags = cv2.estimateAffinePartial2D(
        origins, points, ransacReprojThreshold=parameters.ransac_threshold_pixels
    )
    is_inlier = inlier_flags.ravel() > 0
    inliers = origins[is_inlier]
    if (
        motion is None
        or len(inliers) < min_inlier_count
        or _compute_hull_area(inliers) < parameters.min_motion_area_fraction * total_hull_area
    ):
        return None, False
    motion = np.vstack([motion, [0, 0, 1]])
    residuals_pixels = np.linalg.norm(apply_homography(motion, inliers) - points[is_inlier], axis=1)
    noise_pixels = max(parameters.max_static_shift_pixels, float(np.median(residuals_pixels)))
    return motion, _measure_shift(motion, inliers) > noise_pixels


def _measure_shift(motion: Matrix, points: Points) -> float:
    """Return the median distance in pixels by which the (3, 3) `motion` moves (n, 2) `points`."""
    return float(np.median(np.linalg.norm(apply_homography(motion, points) - points, axis=1)))


def _compute_hull_area(points: Points) -> float:
    return cv2.contourArea(cv2.convexHull(points))


def _find_runs(values: Array) -> list[range]:
    """Return the index range of each run of equal values."""
    runs = []
    start = 0
    for _, run in groupby(values.tolist()):
        stop = start + len(list(run))
        runs.append(range(start, stop))
        start = stop
    return runs
