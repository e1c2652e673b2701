"""A Kalman filter and a backward smoother for a screen's corners and lens distortion.

Optical flow is smooth but drifts, and alignment with the page is unbiased but jitters. Their combination does
neither, and the flow alone is used in the frames that have no page to align with.
"""

from typing import NamedTuple

import cv2
import numpy as np

from compositor.analysis.parameters import AnalysisParameters
from compositor.analysis.parameters.tracking import KalmanParameters
from compositor.analysis.recognition.page_database import PageDatabase
from compositor.analysis.registration.direct_alignment import (
    ALIGNMENT_SIZES,
    CORNER_VALUE_COUNT,
    LENS_INDEX,
    STATE_SIZE,
    AlignmentProblem,
    NormalEquations,
    PageObservation,
    compute_cell_jacobian,
    fit_undistorted_placement,
    to_state_vector,
)
from compositor.analysis.tracking.camera_motion import CameraMotion
from compositor.imaging.geometry import Placement, apply_homography
from compositor.numeric.arrays import Matrix, Points, Vector

HIGH_PASS_ORDER = 3  # Each pass attenuates the low frequencies further.
JITTER_WINDOW_RATIO = 3  # Of the time scale on which the jitter's energy is measured, to that of the jitter.


class _Update(NamedTuple):
    """The record of one measurement update, which the smoother needs."""

    frame_offset: int  # From the filter's first frame.
    correction: Vector  # (9,), the change of the state.
    prior_covariance: Matrix
    posterior_covariance: Matrix


class CornerKalmanFilter:
    """Filters a state of 9 values: the x and y of four corners in frame pixels, and the lens distortion.

    `placement` is the estimate for the latest frame.
    """

    def __init__(self, start: Placement, parameters: AnalysisParameters) -> None:
        self.placement = start
        self._parameters = parameters.kalman
        self._registration_parameters = parameters.registration
        corner_sigma = self._parameters.initial_corner_sigma_widths * start.mean_size[0]
        sigmas = np.r_[np.full(CORNER_VALUE_COUNT, corner_sigma), self._parameters.initial_lens_sigma]
        self._covariance = np.diag(sigmas**2)
        self._states = [to_state_vector(start)]
        self._updates: list[_Update] = []

    def predict(self, motion: CameraMotion) -> None:
        """Advance by one frame: map the corners by `motion`, and add its covariance and the process noise."""
        parameters = self._parameters
        previous = self.placement
        corners = apply_homography(motion.homography, previous.corners)
        max_displacement = np.abs(corners - previous.corners).max()
        process_sigma = (
            parameters.min_process_sigma_pixels + parameters.process_sigma_per_pixel * max_displacement
        )
        process_covariance = process_sigma**2 * np.eye(CORNER_VALUE_COUNT)
        self._covariance[:CORNER_VALUE_COUNT, :CORNER_VALUE_COUNT] += (
            motion.compute_point_covariance(corners) + process_covariance
        )
        self.placement = Placement(corners, previous.frame_size, previous.lens)
        self._states.append(to_state_vector(self.placement))

    def update(self, observation: PageObservation, database: PageDatabase) -> None:
        """Correct the latest frame by aligning it with its page. An alignment that diverges is ignored.

        `observation` is that frame with the index of its page.
        """
        parameters = self._parameters
        prior = self._states[-1]
        prior_information = np.linalg.inv(self._covariance)

        def compute_covariance(equations: NormalEquations) -> Matrix:
            return np.linalg.inv(parameters.measurement_weight * equations.information + prior_information)

        def solve_step(equations: NormalEquations, state: Vector) -> Vector:
            gradient = parameters.measurement_weight * equations.gradient + prior_information @ (
                prior - state
            )
            return compute_covariance(equations) @ gradient

        def has_converged(step: Vector) -> bool:
            return np.abs(step[:CORNER_VALUE_COUNT]).max() < parameters.convergence_pixels

        is_large = self.placement.mean_size[0] > parameters.min_fine_width_pixels
        size = ALIGNMENT_SIZES[-1] if is_large else ALIGNMENT_SIZES[-2]
        jacobian = compute_cell_jacobian(self.placement, size)
        problem = AlignmentProblem([observation], size, jacobian, database, self._registration_parameters)
        result = problem.run_gauss_newton(
            self.placement, parameters.max_iteration_count, solve_step, has_converged
        )
        if result is None:
            return
        self.placement, equations = result
        state = to_state_vector(self.placement)
        covariance = compute_covariance(equations)
        self._updates.append(
            _Update(len(self._states) - 1, state - prior, self._covariance, covariance.copy())
        )
        self._covariance = covariance
        self._states[-1] = state

    def smooth_trajectory(self) -> tuple[Points, float]:
        """Return the (frames, 4, 2) corners and the lens distortion, given all updates."""
        states = np.array(self._states)
        updates = list(self._updates)
        if fit_undistorted_placement(self.placement, self._registration_parameters):
            # The finding that the lens has no distortion is one more measurement.
            lens_variance = self._covariance[LENS_INDEX, LENS_INDEX]
            correction = -self._covariance[LENS_INDEX] / lens_variance * self.placement.lens
            states[-1] += correction
            updates.append(_Update(len(states) - 1, correction, self._covariance, self._covariance))
        # Between two updates, interpolate the difference between the smoothed and the filtered state.
        start_error = np.zeros(STATE_SIZE)
        for index, update in reversed(list(enumerate(updates))):
            end_error = start_error + update.correction
            if index:
                previous = updates[index - 1]
                start = previous.frame_offset
                start_error = previous.posterior_covariance @ np.linalg.solve(
                    update.prior_covariance, end_error
                )
            else:
                start = 0
                start_error = end_error
            fractions = np.linspace(0, 1, update.frame_offset - start, endpoint=False)[:, None]
            states[start : update.frame_offset] += start_error + (end_error - start_error) * fractions
        corners = _remove_jitter(states[:, :CORNER_VALUE_COUNT], self._parameters)
        return corners.reshape(-1, 4, 2), float(states[-1, LENS_INDEX])


def _remove_jitter(corners: Matrix, parameters: KalmanParameters) -> Matrix:
    """Return (frames, 8) `corners` without the jitter that a codec's block motion adds to optical flow.

    `corners` are in frame pixels. Along each principal component of the acceleration, high frequencies are
    removed up to a local RMS of `jitter_rms_pixels`, so the stronger tremor of a hand is kept.
    """
    if len(corners) < parameters.min_jitter_frame_count:
        return corners
    accelerations = np.diff(corners, 2, axis=0)
    components = np.linalg.eigh(accelerations.T @ accelerations)[1]
    signals = corners @ components
    for sigma_frames in parameters.jitter_sigmas_frames:
        high_pass = signals
        for _ in range(HIGH_PASS_ORDER):
            high_pass = high_pass - _blur_over_time(high_pass, sigma_frames)
        energy = _blur_over_time(high_pass**2, JITTER_WINDOW_RATIO * sigma_frames)
        signals = signals - high_pass * np.minimum(1, parameters.jitter_rms_pixels**2 / (energy + 1e-12))
    return signals @ components.T


def _blur_over_time(signals: Matrix, sigma_frames: float) -> Matrix:
    """Apply a Gaussian filter to each column of (frames, n) `signals`."""
    kernel = cv2.getGaussianKernel(2 * round(3 * sigma_frames) + 1, sigma_frames)
    return cv2.sepFilter2D(signals, -1, np.ones(1), kernel)
