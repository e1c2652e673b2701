"""One frame of each page of a shot, as calibration uses it."""

from dataclasses import dataclass

import numpy as np

from compositor.numeric.arrays import FloatImage, Mask


@dataclass(frozen=True)
class Observation:
    """Apart from `gain_field`, the arrays are at the grid size."""

    is_light: bool  # Whether the page's background is.
    gain_field: FloatImage  # Relative to its median, and NaN where the sample has too few inliers.
    occluded: Mask
    visible: Mask
    camera: FloatImage  # RGB.
    residual: FloatImage  # From `compute_relative_residual`.
    is_flat: Mask  # Where the page has no detail.


def compute_relative_residual(camera: FloatImage, predicted: FloatImage) -> FloatImage:
    """Return the ratio of two RGB images, minus 1."""
    return camera / np.maximum(predicted, 8) - 1
