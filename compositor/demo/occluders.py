"""Occluders between the camera and the screen that cast no shadow: furniture and a passer-by."""

from dataclasses import dataclass

import cv2
import numpy as np

from compositor.demo.difficulties import Difficulties
from compositor.demo.lecturer import Lecturer
from compositor.imaging.geometry import Size
from compositor.numeric.arrays import ByteImage, Plane

# Rectangles, back to front: left, top, right and bottom as fractions of the frame, and an RGB color.
LAPTOP_RECTANGLES = [((0.25, 0.7, 0.37, 0.87), (45, 45, 50)), ((0.3, 0.77, 0.32, 0.8), (190, 190, 195))]
LECTERN_RECTANGLES = [((0.72, 0.66, 0.88, 1.0), (110, 75, 50)), ((0.74, 0.7, 0.86, 0.92), (250, 250, 250))]


def draw_fixtures(difficulties: Difficulties, frame_size: Size) -> tuple[ByteImage, Plane]:
    """Return the premultiplied RGB image and the coverage of the static occluders in `difficulties`.

    The coverage is uint8, from 0 to 255.
    """
    width, height = frame_size
    image = np.zeros((height, width, 3), np.uint8)
    coverage = np.zeros((height, width), np.uint8)
    rectangles = LAPTOP_RECTANGLES * difficulties.has_laptop + LECTERN_RECTANGLES * difficulties.has_lectern
    for box, color in rectangles:
        left, top, right, bottom = np.rint(np.array(box) * (width, height, width, height)).astype(int)
        image[top:bottom, left:right] = color
        coverage[top:bottom, left:right] = 255
    return image, coverage


@dataclass(frozen=True)
class PasserBy:
    """A person close to the camera and outside the projector's beam, who casts no shadow."""

    x: float  # Fraction of the frame's width.
    motion_blur_px: int = 21

    def draw(self, frame_size: Size) -> tuple[ByteImage, Plane]:
        """Return the premultiplied RGB image and the coverage, from 0 to 255, both motion-blurred."""
        person = Lecturer(self.x, top=0.05, height=2.4, arm=-1.2, shirt=(70, 75, 90))
        image, coverage = person.draw(frame_size)
        kernel_size = (self.motion_blur_px, 3)
        return cv2.blur(image, kernel_size), cv2.blur(coverage, kernel_size)
