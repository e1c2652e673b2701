"""The screen finder of Gizonzac, Pitié and Kokaram (2007), sections 2.1 and 2.2.

Slide changes mark an initial area. The color of the template in that area marks the entire display, and four
Hough lines bound it. The default analyzer also uses the result, as one more proposal.
"""

from collections import deque
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np
from skimage.measure import label
from skimage.morphology import closing, dilation, erosion, footprint_rectangle
from skimage.transform import hough_line

from compositor.analysis.parameters.baseline import BaselineParameters
from compositor.imaging.geometry import Placement, Size, is_convex
from compositor.imaging.morphology import dilate_image
from compositor.media.frame import Frame
from compositor.numeric.arrays import ByteImage, Mask, Points

SIDE_NORMALS_DEGREES = (-90, 0, 90, 180)  # Outward, for the top, right, bottom and left.
MIN_LINE_OFFSET_PIXELS = 2  # From the area's centroid.
MIN_CORNER_DISTANCE_FRACTION = 1 / 20  # Of the image's width.


class _SlideChange(NamedTuple):
    change_mask: Mask
    image_after: ByteImage  # Y'CbCr.


class BaselineScreenFinder:
    """Collects slide changes from a stream of frames, and then locates the display area."""

    def __init__(self, frame_size: Size, parameters: BaselineParameters) -> None:
        self._frame_size = frame_size
        self._parameters = parameters
        width = parameters.working_width_pixels
        self._size = width, max(1, round(width * frame_size[1] / frame_size[0]))
        self._next_time = 0.0
        self._images: deque[ByteImage] = deque(maxlen=2)
        self._change_masks: deque[Mask] = deque(maxlen=3)
        self._slide_changes: list[_SlideChange] = []
        self._change_count = 0
        self._change_stride = 1

    def add_frame(self, frame: Frame) -> None:
        """Add `frame`, unless the last added frame is less than `frame_interval_seconds` old.

        The previous added frame is recorded as a slide change if enough of its pixels changed, excluding
        those near a change in the added frames before and after it.
        """
        parameters = self._parameters
        if frame.time < self._next_time:
            return
        self._next_time = frame.time + parameters.frame_interval_seconds
        self._images.append(frame.to_yuv444(self._size))
        difference = cv2.absdiff(self._images[0], self._images[-1])
        self._change_masks.append(cv2.transform(difference, np.ones((1, 3))) > parameters.change_threshold)
        if len(self._change_masks) < 3:
            return
        previous_mask, mask, next_mask = self._change_masks
        impulse_mask = mask & ~dilate_image(previous_mask | next_mask, parameters.lecturer_radius_pixels)
        if np.count_nonzero(impulse_mask) > parameters.min_changed_pixel_count:
            self._record_change(_SlideChange(impulse_mask, self._images[0]))

    def find_display_area(self) -> Placement | None:
        """Return the screen's corners, or None if no slide changed or no convex quadrilateral fits."""
        if not self._slide_changes:
            return None
        parameters = self._parameters
        element = footprint_rectangle((parameters.structuring_element_pixels,) * 2)
        change_masks = [change.change_mask for change in self._slide_changes]
        change_frequency = np.mean([dilation(mask, element) for mask in change_masks], 0)
        initial_area = erosion(change_frequency > parameters.min_transition_fraction, element)
        next_masks = [*change_masks[1:], change_masks[-1]]
        template_masks = []
        for (mask, image), next_mask in zip(self._slide_changes, next_masks, strict=True):
            template_pixels = image[initial_area & ~mask & ~next_mask]
            if len(template_pixels):
                color = np.median(template_pixels, 0)
                max_distance = parameters.template_tolerance_fraction * color[0]
                template_masks.append(np.abs(image - color).sum(-1) < max_distance)
        if not template_masks:
            return None
        regions = label(closing(np.mean(template_masks, 0) > parameters.min_transition_fraction, element))
        overlapping_labels = regions[initial_area & (regions > 0)]
        if not overlapping_labels.size:
            return None
        corners = _fit_hough_corners(regions == np.bincount(overlapping_labels).argmax(), parameters)
        if corners is None:
            return None
        return Placement(corners * np.divide(self._frame_size, self._size), self._frame_size)

    def _record_change(self, change: _SlideChange) -> None:
        """Store every n-th `change`. Above `max_transition_count`, drop every second one and double n."""
        if self._change_count % self._change_stride == 0:
            self._slide_changes.append(change)
        self._change_count += 1
        if len(self._slide_changes) > self._parameters.max_transition_count:
            self._slide_changes = self._slide_changes[::2]
            self._change_stride *= 2


def _fit_hough_corners(area: Mask, parameters: BaselineParameters) -> Points | None:
    """Return the (4, 2) intersections of the strongest line on each side of `area`, or None if degenerate.

    The corners are in pixels of `area`, clockwise from the top left.
    """
    contours = cv2.findContours(area.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    outline = cv2.drawContours(np.zeros(area.shape, np.uint8), contours, -1, (1,))
    centroid = np.argwhere(area).mean(0)[::-1]
    max_angle = parameters.max_side_angle_degrees
    step = parameters.angle_step_degrees
    lines = []
    for normal_degrees in SIDE_NORMALS_DEGREES:
        angles = np.radians(normal_degrees + np.arange(-max_angle, max_angle + step / 2, step))
        accumulator, _, distances = hough_line(outline, angles)
        normals = np.c_[np.cos(angles), np.sin(angles)]
        accumulator[distances[:, None] <= normals @ centroid + MIN_LINE_OFFSET_PIXELS] = 0
        distance_index, angle_index = np.unravel_index(accumulator.argmax(), accumulator.shape)
        lines.append(np.r_[normals[angle_index], -distances[distance_index] - 0.5])
    intersections = np.cross(np.roll(lines, 1, 0), lines)
    corners = intersections[:, :2] / intersections[:, 2:] + 0.5
    min_distance = MIN_CORNER_DISTANCE_FRACTION * area.shape[1]
    is_large = all(
        np.linalg.norm(first - second) > min_distance for first, second in combinations(corners, 2)
    )
    return corners if is_large and is_convex(corners) else None
