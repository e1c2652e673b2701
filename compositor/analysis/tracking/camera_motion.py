"""Estimation of the frame-to-frame homography of a moving camera, from sparse optical flow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from compositor.analysis.features.luma_pyramid import LumaPyramid
from compositor.analysis.features.optical_flow import detect_corners, track_points
from compositor.analysis.parameters import AnalysisParameters
from compositor.analysis.parameters.tracking import CameraMotionParameters
from compositor.imaging.geometry import MAX_POLYGON_COORDINATE, Placement, Size, apply_homography
from compositor.numeric.arrays import Matrix, Plane, Points, Vector
from compositor.numeric.jit import compile_kernel

PIXEL_CENTER_SHIFT = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])  # From pixel indices to coordinates.
# The Geman-McClure estimator. A squared 2D error has a chi-squared distribution with 2 degrees of freedom.
CHI_SQUARED_MEDIAN = 1.4
CHI_SQUARED_95TH_PERCENTILE = 6


@dataclass(frozen=True)
class CameraMotion:
    """The motion from one frame to the next."""

    homography: Matrix  # (3, 3), in frame pixels.
    covariance: Matrix  # (8, 8), of the homography's entries, for coordinates in units of `scale_pixels`.
    scale_pixels: float

    def compute_point_covariance(self, points: Points) -> Matrix:
        """Return the (2n, 2n) covariance of (n, 2) `points` that the homography mapped, in frame pixels.

        The x and y of each point are interleaved, and the covariance is in squared pixels.
        """
        design = _build_design_matrix(points / self.scale_pixels, points / self.scale_pixels)
        return design @ self.covariance @ design.T * self.scale_pixels**2


class CameraMotionEstimator:
    """Tracks corners through consecutive frames, and fits a homography to them."""

    def __init__(self, frame_size: Size, parameters: AnalysisParameters) -> None:
        self._parameters = parameters.camera_motion
        self._flow_parameters = parameters.optical_flow
        width = min(self._parameters.working_width_pixels, frame_size[0])
        self._size = width, round(width * frame_size[1] / frame_size[0])
        self._working_to_frame = np.diag([*np.divide(frame_size, self._size), 1])
        self._previous_image: Plane | None = None
        # The corners where they were detected and where they are now, and the motion between the two.
        self._origins: Points = np.empty((0, 2), np.float32)
        self._points = self._origins
        self._accumulated_motion: Matrix = np.eye(3)
        self._last_motion: Matrix = np.eye(3)
        self._detected_count = 0
        self._detection_time = -math.inf
        self._overlay_map = np.zeros(self._size[::-1], np.float32)  # Near 1 around captions and logos.

    def estimate_motion(
        self, pyramid: LumaPyramid, time: float, screens: Sequence[Placement]
    ) -> CameraMotion | None:
        """Return the motion since the previous call's frame, or None for the first frame or if none fits.

        No motion fits after a cut, or with too few corners. `time` is in seconds. `screens` are the
        placements in the previous frame, near which corners are preferred.
        """
        parameters = self._parameters
        previous_image = self._previous_image
        image = cv2.resize(pyramid.luma, self._size, interpolation=cv2.INTER_AREA)
        self._previous_image = image
        if previous_image is None:
            return None
        if (
            time - self._detection_time > parameters.redetection_interval_seconds
            or len(self._points) < parameters.redetection_fraction * self._detected_count
        ):
            self._redetect_corners(previous_image, screens)
            self._detection_time = time
        fit = self._track_corners(previous_image, image)
        if fit is None:
            self._last_motion = np.eye(3)
            self._detection_time = -math.inf
            return None
        accumulated_motion, covariance = fit
        self._last_motion = accumulated_motion @ np.linalg.inv(self._accumulated_motion)
        self._accumulated_motion = accumulated_motion
        to_frame = self._working_to_frame @ PIXEL_CENTER_SHIFT
        homography = to_frame @ self._last_motion @ np.linalg.inv(to_frame)
        return CameraMotion(homography, covariance, self._size[0] * self._working_to_frame[0, 0])

    def _redetect_corners(self, image: Plane, screens: Sequence[Placement]) -> None:
        """Replace the tracked corners by those of `image`, preferring the screens and avoiding overlays.

        An overlay is a burned-in caption or logo, which does not move with the camera.
        """
        parameters = self._parameters
        margin = parameters.screen_margin_widths
        screen_mask = np.zeros_like(image)
        for screen in screens:
            outline = screen.get_subregion(-margin, -margin, 1 + margin, 1 + margin).corners
            polygon = outline / self._working_to_frame.diagonal()[:2]
            polygon = polygon.clip(-MAX_POLYGON_COORDINATE, MAX_POLYGON_COORDINATE)
            cv2.fillConvexPoly(screen_mask, polygon.astype(np.int32), (1,))
        corners = detect_corners(image, parameters.corner_spacing_fraction, self._flow_parameters)
        self._overlay_map *= parameters.overlay_decay
        is_in_scene = self._overlay_map[corners[:, 1].astype(int), corners[:, 0].astype(int)] < 0.5
        if is_in_scene.sum() >= parameters.min_non_overlay_corner_count:
            corners = corners[is_in_scene]
        is_on_screen = screen_mask[corners[:, 1].astype(int), corners[:, 0].astype(int)] > 0
        screen_corners = corners[is_on_screen][: parameters.screen_corner_count]
        room_count = parameters.screen_corner_count + parameters.room_corner_count - len(screen_corners)
        self._origins = np.vstack([screen_corners, corners[~is_on_screen][:room_count]])
        self._points = self._origins
        self._accumulated_motion = np.eye(3)
        self._detected_count = len(self._points)

    def _track_corners(self, previous_image: Plane, image: Plane) -> tuple[Matrix, Matrix] | None:
        """Advance the corners, and return the homography since their detection with its covariance.

        The (3, 3) homography is in pixels of `image`, and the (8, 8) covariance in image widths.

        Fitting over several frames makes a slow lecturer an outlier. Return None if no motion fits.
        """
        parameters = self._parameters
        min_corner_count = self._flow_parameters.min_corner_count
        if len(self._points) < min_corner_count:
            return None
        predicted = apply_homography(self._last_motion, self._points).astype(np.float32)
        for use_pyramid in (False, True):
            points, is_found = track_points(
                previous_image,
                image,
                self._points,
                self._flow_parameters,
                use_pyramid=use_pyramid,
                predicted_points=predicted,
            )
            is_predicted = np.abs(points - predicted).max(1) < parameters.max_prediction_error_pixels
            if np.mean(is_found & is_predicted) >= parameters.min_predicted_fraction:
                break
        origins = self._origins[is_found]
        points = points[is_found]
        if len(points) < min_corner_count:
            return None
        similarity, inlier_flags = cv2.estimateAffinePartial2D(
            origins, points, ransacReprojThreshold=parameters.ransac_threshold_pixels
        )
        min_inlier_count = max(min_corner_count, len(is_found) / parameters.max_corners_per_inlier)
        min_zoom, max_zoom = parameters.zoom_range
        if (
            similarity is None
            or inlier_flags.sum() < min_inlier_count
            or not min_zoom < np.hypot(*similarity[0, :2]) < max_zoom
        ):
            return None
        is_inlier = inlier_flags.ravel() > 0
        is_overlay = ~is_inlier & (np.abs(points - origins).max(1) < parameters.max_overlay_shift_pixels)
        radius = round(parameters.corner_spacing_fraction * self._size[0])
        for x, y in points[is_overlay].astype(int).tolist():
            cv2.circle(self._overlay_map, (x, y), radius, (1,), -1)
        self._origins = origins[is_inlier]
        self._points = points[is_inlier]
        initial = np.vstack([similarity, [0, 0, 1]])
        return _fit_homography(initial, self._origins, self._points, self._size[0], parameters)


def _fit_homography(
    initial: Matrix, origins: Points, points: Points, width: int, parameters: CameraMotionParameters
) -> tuple[Matrix, Matrix]:
    """Return the robust (3, 3) homography from `origins` to `points`, with a prior around `initial`.

    The second result is its (8, 8) covariance, for coordinates in units of the image's `width`. `initial` is
    (3, 3), and the points are (n, 2). They, `width` and the homography are in working pixels.

    `fit_robust` does not apply: x and y share one weight, and the prior needs weights in inverse variance.
    """
    normalization = np.array([[1, 1, 1 / width], [1, 1, 1 / width], [width, width, 1]])
    prior = (initial * normalization).ravel()[:8]
    design = _build_design_matrix(origins / width, points / width)
    targets = points.ravel() / np.float64(width)
    min_variance = (parameters.min_corner_sigma_pixels / width) ** 2
    pan_widths = np.linalg.norm(np.mean(points - origins, 0)) / width
    tight_sigma = parameters.prior_sigma_image_widths
    loose_sigma = tight_sigma + pan_widths / parameters.min_focal_length_image_widths**2
    sigmas = [tight_sigma] * parameters.tight_iteration_count + [
        loose_sigma
    ] * parameters.loose_iteration_count
    solution = prior
    for sigma in sigmas:
        prior_information = np.eye(8) / sigma**2
        information, right_side = _build_weighted_equations(design, targets, solution, min_variance)
        covariance = np.linalg.inv(information + prior_information)
        solution = covariance @ (right_side + prior_information @ prior)
    return np.append(solution, 1).reshape(3, 3) / normalization, covariance


@compile_kernel
def _build_weighted_equations(
    design: Matrix, targets: Vector, solution: Vector, min_variance: float
) -> tuple[Matrix, Vector]:
    """Return the (8, 8) and (8,) normal equations, with each point weighted by its error at `solution`.

    `design` is (2n, 8) and `targets` is (2n,), with x and y interleaved. The weights are Geman-McClure, and
    `min_variance`, in squared units of `targets`, is the lower bound of the estimated noise variance.
    """
    squared_errors = np.zeros(len(design) // 2)
    information = np.zeros((8, 8))
    right_side = np.zeros(8)
    for row in range(len(design)):
        residual = -targets[row]
        for column in range(8):
            residual += design[row, column] * solution[column]
        squared_errors[row // 2] += residual * residual
    variance = max(np.sort(squared_errors)[len(squared_errors) // 2] / CHI_SQUARED_MEDIAN, min_variance)
    for row in range(len(design)):
        weight = 1 / (1 + squared_errors[row // 2] / (CHI_SQUARED_95TH_PERCENTILE * variance)) ** 2 / variance
        for column in range(8):
            right_side[column] += weight * design[row, column] * targets[row]
            for other_column in range(8):
                information[column, other_column] += weight * design[row, column] * design[row, other_column]
    return information, right_side


@compile_kernel
def _build_design_matrix(origins: Points, points: Points) -> Matrix:
    """Return the (2n, 8) equations, linear in a homography's entries, that map `origins` to `points`."""
    design = np.zeros((2 * len(origins), 8))
    for row in range(len(design)):
        x = origins[row // 2, 0]
        y = origins[row // 2, 1]
        axis = row % 2
        design[row, 3 * axis] = x
        design[row, 3 * axis + 1] = y
        design[row, 3 * axis + 2] = 1
        design[row, 6] = -points[row // 2, axis] * x
        design[row, 7] = -points[row // 2, axis] * y
    return design
