"""The simulator's default frame and screen, and a moving camera made by warping a fixed camera's frames."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from compositor.imaging.geometry import Placement, apply_homography
from compositor.numeric.arrays import Array, ByteImage, Matrix, Points

FRAME_SIZE = (640, 360)
FRAME_RATE = 10
SCREEN = Placement(np.array([(130, 30), (545, 48), (538, 288), (135, 300)], float), FRAME_SIZE)
MOTION_BLUR_SAMPLE_COUNT = 9
CameraPose = tuple[float, float, float, float]  # Shift along x and y in pixels, zoom, and roll in degrees.


@dataclass(frozen=True)
class MovingCamera:
    """A camera path. An instance can be passed as `postprocess` to `simulate_recording`."""

    get_pose: Callable[[float], CameraPose]  # From a fractional frame index.
    shutter: float = 0.0  # Exposure time as a fraction of the frame interval.

    def compute_homography(self, frame_index: float) -> Matrix:
        """Return the (3, 3) transform from the fixed camera's pixel indices to this camera's."""
        x, y, zoom, roll = self.get_pose(frame_index)
        matrix = cv2.getRotationMatrix2D((FRAME_SIZE[0] / 2, FRAME_SIZE[1] / 2), roll, zoom)
        return np.vstack([matrix + np.array([[0, 0, x], [0, 0, y]]), [0, 0, 1]])

    def compute_corners(self, frame_index: float, screen: Placement = SCREEN) -> Points:
        """Return the (4, 2) corners in pixels of the fixed camera's `screen`, as this camera sees them."""
        return apply_homography(self.compute_homography(frame_index), screen.corners - 0.5) + 0.5

    def warp_image(self, frame_index: float, image: Array) -> Array:
        """Return the fixed camera's `image` as this camera sees it, without motion blur."""
        homography = self.compute_homography(frame_index)
        return cv2.warpPerspective(image, homography, FRAME_SIZE, None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)

    def __call__(self, frame_index: int, image: ByteImage) -> ByteImage:
        """Return the fixed camera's `image` as this camera sees it, with motion blur."""
        if not self.shutter:
            return self.warp_image(frame_index, image)
        sample_indices = frame_index + np.linspace(-0.5, 0.5, MOTION_BLUR_SAMPLE_COUNT) * self.shutter
        samples = [self.warp_image(sample_index, image) for sample_index in sample_indices]
        return np.mean(samples, 0).round().astype(np.uint8)


def get_handheld_pose(frame_index: float, amplitude: float = 1.0) -> CameraPose:
    """Return the (x shift, y shift, zoom, roll) of a hand-held camera, in pixels, a ratio and degrees.

    `amplitude` multiplies the shifts, which are otherwise up to 15 pixels.
    """
    x = 12 * np.sin(frame_index / 4) + 3 * np.sin(frame_index * 0.9)
    return amplitude * x, amplitude * 7 * np.cos(frame_index / 3), 1.15, 0.8 * np.sin(frame_index / 5)
