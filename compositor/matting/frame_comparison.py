"""One frame against its background, within the box in which they differ."""

from dataclasses import dataclass

import cv2
import numpy as np

from compositor.imaging.filters import BoxSlices
from compositor.matting.residual import Exposure, Residual, compute_residual
from compositor.numeric.arrays import FloatImage, Mask
from compositor.numeric.robust import select_median


@dataclass(frozen=True)
class FrameComparison:
    """The images cover `box` of the grid. Colors are R'G'B' code values under the frame's exposure."""

    box: BoxSlices
    visible: Mask  # The cells that can be judged, away from fixtures.
    camera: FloatImage
    plate: FloatImage
    blank: FloatImage
    error: FloatImage  # The sigma of `plate`'s luma.
    from_plate: Residual
    from_blank: Residual
    occlusion: Residual  # The lesser of the two. What matches the blank screen is only missing content.
    exposure: Exposure

    def measure_separation(self, mask: Mask) -> FloatImage:
        """Return the z-score that the mean color of the darker half of `mask` would have in each cell."""
        colors = self.camera.reshape(-1, 3)[np.flatnonzero(mask)[::7]]
        color = colors[colors[:, 1] <= select_median(colors[:, 1])].mean(0)
        uniform = cv2.add(np.zeros_like(self.plate), color.astype(float))
        return compute_residual(uniform, self.plate, self.error, self.exposure).z_score
