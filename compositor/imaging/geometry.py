"""The mapping between page and frame coordinates: a homography with radial lens distortion.

Frame coordinates are pixels of the upright frame, x right and y down, with (0, 0) at the outer corner
of the first pixel. Page coordinates run from (0, 0) at the top left to (1, 1) at the bottom right.
Corners are listed top left, top right, bottom right, bottom left. Sizes are (width, height).
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import cv2
import numpy as np

from compositor.numeric.arrays import Matrix, Points, Real, Vector
from compositor.numeric.jit import compile_kernel

Size = tuple[int, int]
Point = tuple[float, float]

UNIT_SQUARE = np.array([[0.0, 0.0], [1.0, 0.0], [1.0, 1.0], [0.0, 1.0]])
NEXT_CORNER_INDICES = np.array([1, 2, 3, 0])
UNDISTORT_ITERATION_COUNT = 12  # Each iteration gains about one digit for mild distortion.
MIN_UNDISTORT_GAIN = 0.5  # Bounds the iteration far outside the frame, where the model has no inverse.
OUTLINE_POINTS_PER_SIDE = 100
MAX_POLYGON_COORDINATE = 1e4  # Keeps OpenCV's fixed-point drawing from overflowing.
MIN_VISIBLE_PIXELS = 32
MIN_VISIBLE_WIDTH_FRACTION = 0.05


@dataclass(frozen=True, eq=False)
class Placement:
    """The position of a page in the frame: a homography followed by radial distortion.

    The distortion moves a point at offset d from the frame's center to d * (1 + lens * r**2), where r is |d|
    divided by half the frame's diagonal.
    """

    corners: Points  # (4, 2) in frame pixels, as observed, that is, after distortion.
    frame_size: Size
    lens: float = 0.0  # The distortion coefficient k1.

    @cached_property
    def homography(self) -> Matrix:
        """The (3, 3) homography from page coordinates to undistorted frame coordinates."""
        return compute_quad_homography(self._undistort(self.corners))

    @property
    def side_lengths(self) -> list[float]:
        """The lengths of the top, right, bottom and left sides, in frame pixels."""
        corners = self.corners.tolist()
        return [math.dist(corners[index], corners[(index + 1) % 4]) for index in range(4)]

    @cached_property
    def mean_size(self) -> Point:
        """The width and height in frame pixels, each averaged over two opposite sides."""
        top, right, bottom, left = self.side_lengths
        return (top + bottom) / 2, (left + right) / 2

    def map_page_to_frame(self, points: Points) -> Points:
        """Map (..., 2) `points` from page coordinates to frame pixels."""
        undistorted = apply_homography(self.homography, points)
        if not self.lens:
            return undistorted
        offsets = undistorted - self._frame_center
        squared_radii = np.einsum("...i,...i", offsets, offsets)
        return undistorted + offsets * (self._pixel_k1 * squared_radii)[..., None]

    def map_frame_to_page(self, points: Points) -> Points:
        """Map (..., 2) `points` from frame pixels to page coordinates."""
        return apply_homography(np.linalg.inv(self.homography), self._undistort(points))

    def get_subregion(self, left: float, top: float, right: float, bottom: float) -> Placement:
        """Return the placement of a rectangle in page coordinates, which may extend beyond the page."""
        corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
        return Placement(self.map_page_to_frame(corners), self.frame_size, self.lens)

    def get_displacement_from(self, previous: Placement) -> Vector:
        """Return the page's (x, y) motion since `previous` in pixels, at the center of its visible region."""
        center = self.corners.clip(0, self.frame_size).mean(0, keepdims=True)
        return (center - previous.map_page_to_frame(self.map_frame_to_page(center)))[0]

    def build_sampling_map(self, size: Size, image_size: Size, margin: int = 0) -> Points:
        """Return the `cv2.remap` map that rectifies the page from a frame resized to `image_size`.

        The rectified page has `size` pixels and a `margin` of pixels on every side, so the map is float32
        (height + 2 * margin, width + 2 * margin, 2).
        """
        width, height = size
        frame_width, frame_height = self.frame_size
        pixel_to_page = np.array(
            [[1 / width, 0, (0.5 - margin) / width], [0, 1 / height, (0.5 - margin) / height], [0, 0, 1]]
        )
        frame_to_offset = np.array([[1, 0, -frame_width / 2], [0, 1, -frame_height / 2], [0, 0, 1]])
        pixel_to_offset = (frame_to_offset @ self.homography @ pixel_to_page).astype(np.float32)
        shape = height + 2 * margin, width + 2 * margin
        scale = image_size[0] / frame_width, image_size[1] / frame_height
        image_center = image_size[0] / 2 - 0.5, image_size[1] / 2 - 0.5
        return _project_pixel_grid(pixel_to_offset, self._pixel_k1, scale, image_center, shape)

    @property
    def _frame_center(self) -> Point:
        return self.frame_size[0] / 2, self.frame_size[1] / 2

    @property
    def _pixel_k1(self) -> float:
        """The distortion coefficient for radii in pixels."""
        return self.lens / math.hypot(*self._frame_center) ** 2

    def _undistort(self, points: Points) -> Points:
        """Return (..., 2) `points`, in frame pixels, with the lens distortion removed."""
        if not self.lens:
            return points
        flat_points = np.asarray(points, float).reshape(-1, 2)
        return _undistort_points(flat_points, self._frame_center, self._pixel_k1).reshape(points.shape)


def compute_quad_homography(corners: Points) -> Matrix:
    """Return the (3, 3) homography that maps the unit square to (4, 2) `corners`."""
    return cv2.getPerspectiveTransform(UNIT_SQUARE.astype(np.float32), corners.astype(np.float32))


def apply_homography(homography: Matrix, points: Points) -> Points:
    """Map (..., 2) `points` by a (3, 3) `homography`. The result is float64."""
    flat_points = np.asarray(points, np.float64).reshape(-1, 1, 2)
    return cv2.perspectiveTransform(flat_points, homography).reshape(points.shape)


def is_convex(corners: Points) -> bool:
    """Return whether all (..., 4, 2) quadrilaterals are convex and clockwise, as an unmirrored page is."""
    sides = corners.take(NEXT_CORNER_INDICES, -2) - corners
    next_sides = sides.take(NEXT_CORNER_INDICES, -2)
    return bool((sides[..., 0] * next_sides[..., 1] - sides[..., 1] * next_sides[..., 0] > 0).all())


def is_placement_in_frame(placement: Placement) -> bool:
    """Return whether enough of the page is within the frame to be rendered.

    The shorter side of the visible region's minimum-area rectangle must exceed both `MIN_VISIBLE_PIXELS` and
    `MIN_VISIBLE_WIDTH_FRACTION` of the page's width.
    """
    frame_corners = (UNIT_SQUARE * placement.frame_size).astype(np.float32)
    area, intersection = cv2.intersectConvexConvex(placement.corners.astype(np.float32), frame_corners)
    min_side_pixels = max(MIN_VISIBLE_PIXELS, MIN_VISIBLE_WIDTH_FRACTION * placement.mean_size[0])
    return area > 0 and min(cv2.minAreaRect(intersection)[1]) > min_side_pixels


def sort_corners_clockwise(corners: Points) -> Points:
    """Return (4, 2) `corners` in clockwise order, starting at the top left."""
    offsets = corners - corners.mean(0)
    order = np.arctan2(offsets[:, 1], offsets[:, 0]).argsort()
    return np.roll(corners[order], -int(offsets[order].sum(1).argmin()), 0)


def compute_overlap_fraction(first: Points, second: Points) -> float:
    """Return the intersection area of two convex (4, 2) quadrilaterals, divided by the smaller one's area."""
    first = first.astype(np.float32)
    second = second.astype(np.float32)
    smaller_area = min(cv2.contourArea(first), cv2.contourArea(second))
    return cv2.intersectConvexConvex(first, second)[0] / max(smaller_area, 1e-9)


def compute_corner_distance(first: Placement, second: Placement) -> float:
    """Return the maximum distance between corresponding corners, as a fraction of the width of `first`."""
    return float(np.linalg.norm(first.corners - second.corners, axis=1).max()) / first.mean_size[0]


def compute_cell_centers(shape: tuple[int, ...], margin: int = 0) -> Points:
    """Return the (rows, columns, 2) page coordinates of the cell centers of a grid of `shape`.

    `shape` includes `margin` cells beyond the page on every side.
    """
    y, x = ((np.arange(count) + 0.5 - margin) / (count - 2 * margin) for count in shape)
    centers = np.empty((len(y), len(x), 2))
    centers[..., 0] = x
    centers[..., 1] = y[:, None]
    return centers


@cache
def sample_page_outline(margin: float) -> Points:
    """Return (n, 2) points on the sides of the page extended by `margin`, all in page coordinates.

    The array is cached, so callers must not modify it.
    """
    ramp = np.linspace(-margin, 1 + margin, OUTLINE_POINTS_PER_SIDE)
    low = np.full(OUTLINE_POINTS_PER_SIDE, -margin)
    high = np.full(OUTLINE_POINTS_PER_SIDE, 1 + margin)
    return np.c_[np.r_[ramp, ramp, low, high], np.r_[low, high, ramp, ramp]]


@compile_kernel
def _compute_radial_gain(dx: Real, dy: Real, k1: Real) -> Real:
    """Return the factor by which distortion scales the offset (`dx`, `dy`) from the frame's center.

    The offset is in pixels, and `k1` is per squared pixel, as `Placement._pixel_k1` is.
    """
    return np.float32(1) + k1 * (dx * dx + dy * dy)


@compile_kernel
def _undistort_points(points: Points, center: Point, k1: float) -> Points:
    """Return (n, 2) `points`, in pixels, without the distortion of `k1` per squared pixel around `center`.

    The inverse has no closed form, so this is a fixed-point iteration.
    """
    undistorted = np.empty(points.shape)
    radial_terms = np.empty(len(points))
    gains = np.ones(len(points))
    for index in range(len(points)):
        radial_terms[index] = k1 * ((points[index, 0] - center[0]) ** 2 + (points[index, 1] - center[1]) ** 2)
    for _ in range(UNDISTORT_ITERATION_COUNT):
        for index in range(len(points)):
            gains[index] = max(1 + radial_terms[index] / (gains[index] * gains[index]), MIN_UNDISTORT_GAIN)
    for index in range(len(points)):
        for axis in range(2):
            undistorted[index, axis] = center[axis] + (points[index, axis] - center[axis]) / gains[index]
    return undistorted


@compile_kernel
def _project_pixel_grid(
    homography: Matrix, k1: float, scale: Point, center: Point, shape: tuple[int, int]
) -> Points:
    """Return float32 (rows, columns, 2) image positions for a pixel grid of `shape`.

    The float32 `homography` maps a pixel to an offset from the frame's center. That offset is distorted by
    `k1`, multiplied by `scale` and added to `center`.
    """
    positions = np.empty((shape[0], 2 * shape[1]), np.float32)
    for row in range(shape[0]):
        x_start, y_start, w_start = homography[:, 1] * np.float32(row) + homography[:, 2]
        x_step, y_step, w_step = homography[:, 0]
        for column in range(shape[1]):
            step_count = np.float32(np.int32(column))
            inverse_w = np.float32(1) / (w_start + step_count * w_step)
            dx = (x_start + step_count * x_step) * inverse_w
            dy = (y_start + step_count * y_step) * inverse_w
            gain = _compute_radial_gain(dx, dy, np.float32(k1))
            positions[row, 2 * column] = np.float32(center[0]) + dx * gain * np.float32(scale[0])
            positions[row, 2 * column + 1] = np.float32(center[1]) + dy * gain * np.float32(scale[1])
    return positions.reshape(shape[0], shape[1], 2)
