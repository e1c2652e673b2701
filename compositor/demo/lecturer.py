"""A synthetic lecturer, drawn from thick anti-aliased polylines."""

from dataclasses import dataclass

import cv2
import numpy as np

from compositor.imaging.geometry import Size
from compositor.numeric.arrays import ByteImage, Plane

ByteColor = tuple[int, int, int]  # RGB code values.
SKIN_COLOR = (200, 140, 110)
HAIR_COLOR = (70, 45, 35)
MOUTH_COLOR = (150, 80, 70)
TROUSER_COLOR = (50, 55, 75)
SLEEVE_GAIN = 0.85  # Relative to the shirt's color.
SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Lecturer:
    """The position, pose and clothes of a person in one frame."""

    x: float  # Of the body's center line, as a fraction of the frame's width.
    top: float = 0.4  # Of the head, as a fraction of the frame's height.
    height: float = 0.75  # Of the body, as a fraction of the frame's height.
    arm: float = 0.6  # Radians by which the pointing arm is raised above the horizontal.
    shirt: ByteColor = (165, 60, 55)
    stripe_contrast: float = 0.0  # Fraction by which the shirt's stripes are darker, from 0 to 1.

    def draw(self, frame_size: Size) -> tuple[ByteImage, Plane]:
        """Return the premultiplied (h, w, 3) RGB image and the (h, w) coverage, from 0 to 255."""
        frame_width, frame_height = frame_size
        image = np.zeros((frame_height, frame_width, 3), np.uint8)
        coverage = np.zeros((frame_height, frame_width), np.uint8)
        height_px = self.height * frame_height
        origin_px = np.array([self.x * frame_width, self.top * frame_height])

        def draw_polyline(color: ByteColor, width: float, *points: tuple[float, float]) -> None:
            """Draw in units of the body's height, with the origin at the top of the head."""
            vertices = np.rint((origin_px + height_px * np.array(points)) * 2**SUBPIXEL_BITS).astype(np.int32)
            width_px = max(1, round(width * height_px))
            cv2.polylines(image, [vertices], False, color, width_px, cv2.LINE_AA, SUBPIXEL_BITS)
            cv2.polylines(coverage, [vertices], False, (255,), width_px, cv2.LINE_AA, SUBPIXEL_BITS)

        sleeve_color = _scale_color(self.shirt, SLEEVE_GAIN)
        elbow = (-0.2, 0.29 - 0.06 * self.arm)
        wrist = (elbow[0] - 0.14 * np.cos(self.arm), elbow[1] - 0.14 * np.sin(self.arm))
        fingertip = (elbow[0] - 0.19 * np.cos(self.arm), elbow[1] - 0.19 * np.sin(self.arm))
        torso = [(-0.05, 0.21), (-0.045, 0.47), (0.045, 0.47), (0.05, 0.21), (-0.05, 0.21)]
        for side in (-1, 1):
            draw_polyline(TROUSER_COLOR, 0.095, (0.045 * side, 0.52), (0.06 * side, 1.0))
        draw_polyline(SKIN_COLOR, 0.045, (0, 0.1), (0, 0.18))  # Neck.
        draw_polyline(SKIN_COLOR, 0.042, (0.14, 0.44), (0.135, 0.52))  # Resting hand.
        draw_polyline(SKIN_COLOR, 0.04, wrist, fingertip)
        draw_polyline(sleeve_color, 0.06, (0.08, 0.205), (0.13, 0.33), (0.14, 0.45))
        draw_polyline(sleeve_color, 0.06, (-0.08, 0.205), elbow, wrist)
        draw_polyline(self.shirt, 0.1, *torso)
        if self.stripe_contrast:
            stripe_color = _scale_color(self.shirt, 1 - self.stripe_contrast)
            for y in np.linspace(0.2, 0.48, 10):
                draw_polyline(stripe_color, 0.01, (-0.08, y), (0.08, y))
        draw_polyline(sleeve_color, 0.006, (0, 0.17), (0, 0.51))  # Button line.
        draw_polyline(HAIR_COLOR, 0.112, (0.004, 0.055), (0.004, 0.065))
        draw_polyline(SKIN_COLOR, 0.094, (-0.004, 0.078), (-0.004, 0.098))  # Face.
        for eye_x in (-0.026, 0.012):
            draw_polyline(HAIR_COLOR, 0.01, (eye_x, 0.078), (eye_x, 0.08))
        draw_polyline(MOUTH_COLOR, 0.006, (-0.022, 0.113), (-0.006, 0.118), (0.01, 0.113))
        return image, coverage


def _scale_color(color: ByteColor, gain: float) -> ByteColor:
    red, green, blue = (round(gain * channel) for channel in color)
    return red, green, blue
