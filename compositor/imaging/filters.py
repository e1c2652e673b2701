"""Image filters and resampling that analysis and rendering share.

benchmarks/kernels.py compares the Numba kernel with its OpenCV equivalent.
"""

import cv2
import numpy as np

from compositor.imaging.strided_plane import StridedPlane
from compositor.numeric.arrays import Array, FloatImage, Mask, Plane, Points, Vector
from compositor.numeric.jit import compile_kernel

BoxSlices = tuple[slice, slice]
"""A rectangle within an image, as a slice of rows and a slice of columns."""

NO_MOTION_BLUR = np.zeros(2)
MIN_MOTION_BLUR_PIXELS = 0.7  # A shorter blur is indistinguishable from that of bilinear sampling.
MOTION_BLUR_SAMPLES_PER_RADIUS_PIXEL = 4
GAUSSIAN_RADIUS_SIGMAS = 2.5
MASK_WEIGHT_EPSILON = np.float32(1e-4)  # Prevents a division by zero where a window has no masked pixel.


def downsample_plane(plane: Plane, factor: int) -> FloatImage:
    """Return the mean of each complete `factor` x `factor` block of `plane`."""
    return _average_blocks(StridedPlane.from_plane(plane), factor)


def apply_box_filter(image: FloatImage, size: int) -> FloatImage:
    """Return the local means of a (rows, columns) `image` in a square of `size`, replicating the border."""
    return cv2.blur(image, (size, size), borderType=cv2.BORDER_REPLICATE)


def compute_masked_means(images: list[FloatImage], mask: Mask, size: int) -> list[FloatImage]:
    """Box-filter each (rows, columns) image over only the pixels of `mask`, giving 0 where there are none.

    `size` is the side of the square window, in pixels.
    """
    weights = mask.astype(np.float32)
    mean_weights = apply_box_filter(weights, size) + MASK_WEIGHT_EPSILON
    return [apply_box_filter(image * weights, size) / mean_weights for image in images]


def apply_gaussian_blur(image: Array, sigma: float) -> Array:
    """Blur `image` with a Gaussian of `sigma` pixels, replicating the border."""
    tap_count = 2 * round(GAUSSIAN_RADIUS_SIGMAS * sigma) + 1
    return cv2.GaussianBlur(image, (tap_count, tap_count), sigma, borderType=cv2.BORDER_REPLICATE)


def apply_motion_blur(image: Array, displacement: Vector) -> Array:
    """Blur `image` as if it moved linearly by `displacement` (x, y) pixels during the exposure."""
    if np.hypot(*displacement) < MIN_MOTION_BLUR_PIXELS:
        return image
    radii = np.ceil(np.abs(displacement) / 2).astype(int)
    sample_count = MOTION_BLUR_SAMPLES_PER_RADIUS_PIXEL * radii.max() + 1
    points = radii + np.linspace(-0.5, 0.5, sample_count)[:, None] * displacement
    # Each sample of the line is distributed bilinearly over its nearest pixels.
    x_weights, y_weights = (
        np.maximum(1 - np.abs(points[:, [axis]] - np.arange(2 * radii[axis] + 1)), 0) for axis in (0, 1)
    )
    return cv2.filter2D(image, -1, y_weights.T @ x_weights / len(points), borderType=cv2.BORDER_REPLICATE)


def compute_local_range(image: Array, radius: int) -> Array:
    """Return the maximum minus the minimum of `image` in a square of side `2 * radius + 1` at each pixel."""
    return cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((2 * radius + 1,) * 2, np.uint8))


def sample_bilinear(image: Array, positions: FloatImage, y_positions: FloatImage | None = None) -> Array:
    """Interpolate `image` at pixel coordinates, replicating the border.

    `positions` is (rows, columns, 2) with x and y, or (rows, columns) with only x if `y_positions` is given.
    Coordinates are float32, and an integer is the center of a pixel.
    """
    return cv2.remap(image, positions, y_positions, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def compute_in_bounds_mask(positions: Points, lower_bound: float, upper_bounds: tuple[float, float]) -> Mask:
    """Return where float32 (rows, columns, 2) `positions` lie within inclusive bounds.

    `lower_bound` applies to both coordinates, and `upper_bounds` is (x, y).
    """
    return cv2.inRange(positions, (lower_bound, lower_bound), upper_bounds) > 0


@compile_kernel
def _average_blocks(plane: StridedPlane, factor: int) -> FloatImage:
    """Return the mean of each complete `factor` x `factor` block. Rows are summed first, in uint16."""
    pixels = plane.values
    stride = plane.stride
    height = plane.height // factor
    width = plane.width // factor
    means = np.empty((height, width), np.float32)
    scale = np.float32(1 / (factor * factor))
    # A uint32 view of uint16 sums holds two adjacent sums per element, so they are added without a stride.
    packed_column_sums = np.empty(width * factor + 1, np.uint32)
    column_sums = packed_column_sums.view(np.uint16)
    pair_sums = np.empty(len(packed_column_sums), np.uint16)
    packed_pair_sums = pair_sums[: len(pair_sums) // 2 * 2].view(np.uint32)

    def add_halves(packed: np.uint32) -> np.int32:
        return np.int32((packed & 0xFFFF) + (packed >> 16))

    for y in range(height):
        offset = np.uint64(y * factor * stride)
        column_count = np.uint64(width * factor)
        for x in range(column_count):
            column_sums[x] = pixels[offset + x]
        for dy in range(1, factor):
            for x in range(column_count):
                column_sums[x] += pixels[offset + np.uint64(dy * stride) + x]
        # The common factors are special cases, which the compiler can vectorize.
        if factor == 2:
            for x in range(width):
                means[y, x] = np.float32(add_halves(packed_column_sums[x])) * scale
        elif factor == 4:
            for x in range(2 * width):
                pair_sums[x] = add_halves(packed_column_sums[x])
            for x in range(width):
                means[y, x] = np.float32(add_halves(packed_pair_sums[x])) * scale
        else:
            for x in range(width):
                means[y, x] = 0
            for dx in range(factor):
                for x in range(width):
                    means[y, x] += np.float32(column_sums[np.uint32(x * factor + dx)]) * scale
    return means


def resize_area(image: Array, size: tuple[int, int]) -> Array:
    """Return `image` at the (width, height) `size`, with each pixel the mean of the area that it covers."""
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)
