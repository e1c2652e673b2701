"""Fixtures: static occluders, such as a laptop, that are in front of every page of a shot."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from compositor.imaging.color import compute_channel_max
from compositor.imaging.filters import apply_gaussian_blur
from compositor.imaging.morphology import dilate_image, erode_image, keep_seeded_components
from compositor.matting.observation import Observation, compute_relative_residual
from compositor.numeric.arrays import FloatImage, Mask
from compositor.numeric.robust import select_median
from compositor.plan.model import Calibration, Fixture

SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class FixtureParameters:
    """Settings of the functions of this module. A `_contrast` is relative to the screen's brightness."""

    min_observation_count: int = 3
    min_presence_fraction: float = 0.8  # Of the observations.
    max_deviation_fraction: float = 0.2  # Of a fixture's brightness, between observations.
    min_border_contrast: float = 0.04
    min_border_noise_ratio: float = 4.0  # Of the median contrast.
    min_cable_contrast: float = 0.1
    cable_quantile: float = 0.2  # Of a cell's contrasts in all observations.
    smoothing_sigma_cells: float = 1.2
    outline_tolerance_cells: float = 0.7
    max_transparent_fraction: float = 0.1  # Of a fixture's area.
    min_color_ratio: float = 0.25  # Of its calibrated difference from the screen. With less, it has moved.


def detect_fixtures(
    observations: Sequence[Observation], parameters: FixtureParameters
) -> tuple[Fixture, ...]:
    """Return the outline and the color of each occluder that stays the same through `observations`."""
    if len(observations) < parameters.min_observation_count:
        return ()
    cameras = np.array([observation.camera for observation in observations])
    color = np.median(cameras, 0)
    deviation = compute_channel_max(np.median(np.abs(cameras - color), 0))
    presence = np.mean([observation.occluded for observation in observations], 0)
    is_static = deviation < parameters.max_deviation_fraction * (compute_channel_max(color) + 10)
    mask = (presence >= parameters.min_presence_fraction) & is_static
    mask = keep_seeded_components(dilate_image(erode_image(mask, 1), 1), erode_image(mask, 2), 1)
    mask = _add_borders_and_cables(mask, observations, parameters)
    fixtures = []
    for contour in cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
        polygon = cv2.approxPolyDP(contour, parameters.outline_tolerance_cells, True)
        if len(polygon) < 3:
            continue
        inside = cv2.fillPoly(np.zeros(mask.shape, np.uint8), [polygon], (1,)) > 0
        # A lecturer may be there on most pages, but not in the same pose.
        if any(_shows_screen(inside, observation.residual, parameters) for observation in observations):
            continue
        points = ((polygon[:, 0] + 0.5) / mask.shape[::-1]).round(4).tolist()
        red, green, blue = color[inside].mean(0).round().astype(int).tolist()
        fixtures.append(Fixture(tuple((x, y) for x, y in points), (red, green, blue)))
    return tuple(fixtures)


def find_present_fixtures(
    calibration: Calibration | None, camera: FloatImage, predicted: FloatImage, parameters: FixtureParameters
) -> Mask:
    """Return the cells of the fixtures that have not moved away, from RGB images at the grid size."""
    mask = np.zeros(camera.shape[:2], bool)
    for fixture in calibration.fixtures if calibration else ():
        points = np.multiply(fixture.outline, mask.shape[::-1]) - 0.5
        outline = np.rint(points * (1 << SUBPIXEL_BITS)).astype(np.int32)
        cells = cv2.fillPoly(np.zeros(mask.shape, np.uint8), [outline], (1,), shift=SUBPIXEL_BITS) > 0
        if not cells.any():
            continue
        screen_color = predicted[cells].mean(0)
        min_distance = parameters.min_color_ratio * np.linalg.norm(fixture.color - screen_color)
        differs = np.linalg.norm(camera[cells].mean(0) - screen_color) > min_distance
        if differs and not _shows_screen(cells, compute_relative_residual(camera, predicted), parameters):
            mask |= cells
    return mask


def _add_borders_and_cables(
    mask: Mask, observations: Sequence[Observation], parameters: FixtureParameters
) -> Mask:
    """Return `mask` smoothed, and extended by attached cells that differ from the screen across pages.

    Those are borders of nearly the screen's color, and thin cables.
    """
    residuals = np.array([observation.residual for observation in observations])
    if np.mean([observation.is_light for observation in observations]) > 0.5:
        residuals = np.minimum(residuals, 0)  # What is brighter than a light screen is a hot spot.
    contrasts = np.abs(residuals)
    contrast = compute_channel_max(np.median(contrasts, 0))
    threshold = max(
        parameters.min_border_contrast, parameters.min_border_noise_ratio * select_median(contrast)
    )
    mask = mask | (dilate_image(mask, 2) & (contrast > threshold))
    mask = apply_gaussian_blur(mask.astype(np.float32), parameters.smoothing_sigma_cells) > 0.5
    is_opaque = np.quantile(contrasts, parameters.cable_quantile, 0).max(-1) > parameters.min_cable_contrast
    cables = keep_seeded_components(is_opaque & observations[0].visible, mask, 1) & ~dilate_image(mask, 1)
    return mask | dilate_image(cables, 1)


def _shows_screen(region: Mask, residual: FloatImage, parameters: FixtureParameters) -> bool:
    """Return whether more than `max_transparent_fraction` of the interior of `region` matches the screen.

    `residual` is from `compute_relative_residual`.
    """
    errors = np.abs(residual[erode_image(region, 3)]).max(-1)
    screen_count = np.count_nonzero(errors < parameters.min_border_contrast)
    return bool(screen_count > parameters.max_transparent_fraction * len(errors))
