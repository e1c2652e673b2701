"""Estimation of the camera's exposure time, from the motion blur of the page."""

from typing import NamedTuple

import numpy as np

from compositor.analysis.features.band_pass import CellMoments, apply_band_pass
from compositor.analysis.parameters.tracking import ShutterParameters
from compositor.analysis.recognition.page_database import MATCHING_SIZE, PageDatabase
from compositor.analysis.registration.direct_alignment import PageObservation
from compositor.imaging.filters import apply_motion_blur
from compositor.imaging.geometry import Placement
from compositor.numeric.arrays import FloatImage, Vector


class _BlurMeasurement(NamedTuple):
    shift_pixels: float  # Since the previous frame, at the matching size.
    squared_exposure: float  # The square of a fraction of the frame interval. Noise can make it negative.
    interval_seconds: float


class ShutterEstimator:
    """Keeps blur measurements of the frames with the fastest motion."""

    def __init__(self, database: PageDatabase, parameters: ShutterParameters) -> None:
        self._database = database
        self._parameters = parameters
        self._measurements: list[_BlurMeasurement] = []  # The slowest first.

    def add_frame(
        self, observation: PageObservation, previous: Placement, current: Placement, interval_seconds: float
    ) -> None:
        """Measure the blur of a screen that moved from `previous` to `current`, if it is fast enough.

        `observation` is the frame of `current`, and `interval_seconds` is the time since that of `previous`.
        """
        parameters = self._parameters
        shift = current.get_displacement_from(previous) / current.mean_size * MATCHING_SIZE
        shift_pixels = float(np.hypot(*shift))
        if len(self._measurements) == parameters.max_measurement_count:
            min_shift_pixels = parameters.replacement_shift_ratio * self._measurements[0].shift_pixels
        else:
            min_shift_pixels = parameters.min_shift_pixels
        if shift_pixels < min_shift_pixels:
            return
        pyramid, page = observation
        screen_detail = apply_band_pass(pyramid.rectify(current, MATCHING_SIZE)[0])
        page_detail = self._database.get_detail(
            page, self._database.estimate_blur_sigma(current, MATCHING_SIZE)
        )
        # Defocus also blurs perpendicular to the motion, so that component is subtracted.
        parallel = self._fit_exposure(page_detail, screen_detail, shift)
        perpendicular = self._fit_exposure(page_detail, screen_detail, shift[::-1] * (1, -1))
        measurement = _BlurMeasurement(shift_pixels, parallel**2 - perpendicular**2, interval_seconds)
        self._measurements = sorted([*self._measurements, measurement])[-parameters.max_measurement_count :]

    def estimate_exposure_seconds(self) -> float:
        """Return the median exposure time of the faster half of the measurements, or 0 if negligible."""
        if not self._measurements:
            return 0.0
        _, squared_exposure, interval_seconds = np.median(
            self._measurements[len(self._measurements) // 2 :], 0
        )
        if squared_exposure > self._parameters.min_exposure_fraction**2:
            return float(min(1.0, squared_exposure**0.5) * interval_seconds)
        return 0.0

    def _fit_exposure(self, page_detail: FloatImage, screen_detail: FloatImage, shift: Vector) -> float:
        """Return the motion blur of `page_detail` that best fits `screen_detail`, as a fraction of `shift`.

        `shift` is the (x, y) motion in one frame interval, in pixels at `MATCHING_SIZE`.
        """
        parameters = self._parameters
        fractions = np.linspace(0, parameters.max_exposure_fraction, parameters.exposure_step_count)
        moments = [
            CellMoments.from_images(apply_motion_blur(page_detail, fraction * shift), screen_detail)
            for fraction in fractions
        ]
        correlations = np.array([step_moments.correlation for step_moments in moments])
        has_content = moments[0].page_energy > self._database.parameters.min_content_energy
        is_usable = has_content & (correlations.max(0) > parameters.min_cell_correlation)
        scores = correlations[:, is_usable].sum(1)
        best = int(scores.argmax())
        if 0 < best < len(fractions) - 1:
            # The vertex of the parabola through the three scores around the maximum.
            left, peak, right = scores[best - 1 : best + 2]
            return float(
                fractions[best] + fractions[1] * (right - left) / (4 * peak - 2 * left - 2 * right + 1e-9)
            )
        return float(fractions[best])
