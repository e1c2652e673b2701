"""Blemishes: low-contrast marks that a screen has under every page, and that are no content."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from compositor.imaging.color import compute_luma
from compositor.imaging.filters import apply_gaussian_blur
from compositor.imaging.morphology import dilate_image, erode_image, keep_seeded_components
from compositor.matting.elements import convert_to_box, convert_to_crop, find_component_boxes
from compositor.matting.observation import Observation
from compositor.numeric.arrays import Mask
from compositor.numeric.robust import select_median
from compositor.plan.model import Calibration, Crop


@dataclass(frozen=True)
class BlemishParameters:
    """Settings of `detect_blemishes`. A `_contrast` is relative to the screen's brightness."""

    min_observation_count: int = 3
    high_pass_sigma_cells: float = 2.5
    min_contrast: float = 0.025
    min_noise_ratio: float = 8.0  # Of the median contrast.
    max_contrast: float = 0.3  # A stronger mark is projected.
    min_seed_cells: int = 3
    margin_cells: int = 6


def detect_blemishes(observations: Sequence[Observation], parameters: BlemishParameters) -> tuple[Crop, ...]:
    """Return the boxes of low-contrast detail that the screen has under every page."""
    if len(observations) < parameters.min_observation_count:
        return ()
    lumas = (compute_luma(observation.residual) for observation in observations)
    details = np.ma.masked_array(
        [luma - apply_gaussian_blur(luma, parameters.high_pass_sigma_cells) for luma in lumas],
        [~(item.is_flat & erode_image(item.visible & ~item.occluded, 4)) for item in observations],
    )
    is_known = details.count(0) >= parameters.min_observation_count
    contrast = np.abs(np.ma.median(details, 0).filled(0)) * is_known
    seeds = contrast > max(parameters.min_contrast, parameters.min_noise_ratio * select_median(contrast))
    regions = keep_seeded_components(dilate_image(seeds, 1), seeds, parameters.min_seed_cells)
    regions = dilate_image(regions, parameters.margin_cells)
    regions &= ~keep_seeded_components(regions, contrast > parameters.max_contrast, 1)
    return tuple(convert_to_crop(box, regions.shape) for box in find_component_boxes(regions)[1])


def remove_blemishes(calibration: Calibration | None, additions: Mask) -> Mask:
    """Return `additions` without the regions that lie wholly on the screen's blemishes."""
    outside = additions.copy()
    for box in calibration.blemishes if calibration else ():
        outside[convert_to_box(box, outside.shape)] = False
    return keep_seeded_components(additions, outside, 1)
