"""Reference rasterization of a page in the frame, independent of the renderer."""

import cv2
import numpy as np

from compositor.imaging.geometry import Placement
from compositor.numeric.arrays import Array, Mask

SUPERSAMPLING = 1.5  # Page pixels per frame pixel before the bilinear warp.


class PageWarp:
    """The mapping from a page to the frame at one placement."""

    def __init__(self, placement: Placement) -> None:
        """Compute the page coordinates of the center of every frame pixel."""
        width, height = placement.frame_size
        pixels = np.dstack(np.meshgrid(np.arange(width), np.arange(height))) + 0.5
        self.page_points = placement.map_frame_to_page(pixels).astype(np.float32)  # (h, w, 2), from 0 to 1.
        self._source_size = np.maximum(1, np.rint(SUPERSAMPLING * np.array(placement.mean_size))).astype(int)
        self._source_points = (self.page_points * self._source_size - 0.5).astype(np.float32)

    def warp_image(self, image: Array) -> Array:
        """Return the uint8 page-space `image` in frame space, with zeros outside the page."""
        source = cv2.resize(image, self._source_size.tolist(), interpolation=cv2.INTER_AREA)
        return cv2.remap(source, self._source_points, None, cv2.INTER_LINEAR)

    def compute_mask(self) -> Mask:
        """Return the (h, w) mask of the pixels that the page covers."""
        return cv2.inRange(self.page_points, np.zeros(2), np.ones(2)) > 0
