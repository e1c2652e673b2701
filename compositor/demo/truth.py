"""Ground truth for one frame of a simulated recording."""

from dataclasses import dataclass

import numpy as np

from compositor.imaging.geometry import Placement
from compositor.numeric.arrays import ByteImage, FloatImage, Mask


@dataclass(frozen=True)
class FrameTruth:
    """What a correct output has in one frame. All arrays are in frame space, and images are RGB."""

    page_number: int  # From 1.
    placement: Placement
    input_image: ByteImage  # The camera's frame before encoding.
    screen_image: ByteImage  # What the projector was given, sharp and in its own colors.
    deck_image: ByteImage  # The deck's page, which may differ from `screen_image`.
    screen_mask: Mask  # The page, without the recording's black border.
    border_mask: Mask
    camera_region: Mask  # Annotations and revised elements, for which the deck has no sharp version.
    foreground: FloatImage  # (h, w) coverage of people and static occluders, from 0 to 1.
    shadow: FloatImage  # (h, w) coverage of the visible shadow, from 0 to 1.

    def composite_ideal(self) -> ByteImage:
        """Return the RGB image of `screen_image` composited into `input_image` with the true masks."""
        alpha = np.where(self.screen_mask, self.foreground, 1)[..., None]
        return np.rint(alpha * self.input_image + (1 - alpha) * self.screen_image).astype(np.uint8)
