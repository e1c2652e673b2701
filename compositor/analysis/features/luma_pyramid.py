"""A frame's luma at several resolutions, from which screens are rectified."""

from typing import Self

import cv2
import numpy as np

from compositor.imaging.filters import compute_in_bounds_mask, sample_bilinear
from compositor.imaging.geometry import Placement, Size
from compositor.media.frame import Frame
from compositor.numeric.arrays import FloatImage, Mask, Plane

MAX_SIDE_PIXELS = 1280  # Enough to locate a corner to within one pixel at 1080p.
MAX_LEVEL_UPSAMPLING = 1.2  # The smallest level that needs at most this enlargement is sampled.


class LumaPyramid:
    """The luma of one frame, with levels of half the size that are computed on demand.

    `luma` may be smaller than `frame_size`, the (width, height) to which placements refer.
    """

    def __init__(self, luma: Plane, frame_size: Size) -> None:
        self.luma = luma
        self.frame_size = frame_size
        self._levels = [luma]

    @classmethod
    def from_frame(cls, frame: Frame) -> Self:
        """Copy the luma of `frame`, scaled down to at most `MAX_SIDE_PIXELS`."""
        luma = frame.get_planes()[0]
        height, width = luma.shape
        scale = min(1.0, MAX_SIDE_PIXELS / max(width, height))
        size = round(width * scale), round(height * scale)
        interpolation = cv2.INTER_LINEAR if scale > 0.5 else cv2.INTER_AREA
        return cls(cv2.resize(luma, size, interpolation=interpolation), (width, height))

    def rectify(self, placement: Placement, size: Size, margin: int = 0) -> tuple[FloatImage, Mask]:
        """Warp the screen at `placement` to a rectangle of `size`, with `margin` more pixels on each side.

        Return its luma in code values, and the mask of the pixels that lie inside the frame.
        """
        reduction = min(np.divide(placement.mean_size, size)) * self.luma.shape[1] / self.frame_size[0]
        level = int(np.log2(max(1.0, MAX_LEVEL_UPSAMPLING * reduction)))
        while len(self._levels) <= level:
            self._levels.append(cv2.resize(self._levels[-1], None, None, 0.5, 0.5, cv2.INTER_AREA))
        image = self._levels[level]
        height, width = image.shape
        positions = placement.build_sampling_map(size, (width, height), margin)
        screen = sample_bilinear(image, positions).astype(np.float32)
        return screen, compute_in_bounds_mask(positions, -0.5, (width - 0.5, height - 0.5))
