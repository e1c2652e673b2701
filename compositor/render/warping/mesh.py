"""Piecewise bilinear warp: the corners of square tiles are mapped exactly, and interpolated in between.

The tiles cover a `WarpRegion`. `vertices` is float32 (tile rows + 1, tile columns + 1, 2): the (x, y) page
coordinates of the tile corners, which are from 0 to 1 on the page. Sizes are (width, height).

Most tiles of a slide are uniform or far from its edge. These kernels skip them, which `cv2.remap` cannot, and
they need no per-pixel map. Indices are unsigned so that Numba omits its negative-index check.
"""

import numpy as np

from compositor.imaging.geometry import Point, Size
from compositor.numeric.arrays import Array, Plane, Points
from compositor.numeric.jit import compile_kernel

TILE_PIXELS = 16  # In the frame. The interpolation error is then about 0.1 pixel.
FLAT_BLOCK_PIXELS = 8  # In the page texture.
NOT_FLAT = -1
FIXED_POINT_ONE = 1 << 16

CornerValues = tuple[float, float, float, float]
"""One coordinate of a tile's corners: top left, top right, bottom left, bottom right."""


@compile_kernel
def find_flat_blocks(plane: Plane) -> Array:
    """Return one int16 for each square block of `FLAT_BLOCK_PIXELS` in the contiguous `plane`.

    It is the block's value if all its pixels are equal, and otherwise `NOT_FLAT`.
    """
    height, width = plane.shape
    flat_blocks = np.empty((-(-height // FLAT_BLOCK_PIXELS), -(-width // FLAT_BLOCK_PIXELS)), np.int16)
    column_differences = np.empty(width, np.uint8)
    for row in range(flat_blocks.shape[0]):
        first_line = plane[row * FLAT_BLOCK_PIXELS]
        column_differences[:] = 0
        for line in plane[row * FLAT_BLOCK_PIXELS + 1 : (row + 1) * FLAT_BLOCK_PIXELS]:
            for x in range(width):
                column_differences[x] |= line[x] ^ first_line[x]
        for column in range(flat_blocks.shape[1]):
            value = first_line[column * FLAT_BLOCK_PIXELS]
            difference = 0
            for x in range(column * FLAT_BLOCK_PIXELS, min(width, (column + 1) * FLAT_BLOCK_PIXELS)):
                difference |= column_differences[x] | (first_line[x] ^ value)
            flat_blocks[row, column] = NOT_FLAT if difference else np.int16(value)
    return flat_blocks


@compile_kernel
def warp_plane(
    plane: Plane, flat_blocks: Array, vertices: Points, size: Size, tile_pixels: int, sample_site: Point
) -> Plane:
    """Warp one plane of a page texture to `size`, with bilinear sampling and a replicated border.

    Args:
        flat_blocks: The result of `find_flat_blocks` for `plane`.
        tile_pixels: The side of a tile in output pixels, which is halved for chroma.
        sample_site: The (x, y) position that is sampled within each output pixel, from 0 to 1.
    """
    height, width = plane.shape
    source = plane.ravel()
    stride = np.uint64(width)
    one = np.uint64(1)
    output = np.empty(size[1] * size[0], np.uint8)
    max_x = (width - 1) * FIXED_POINT_ONE - 1
    max_y = (height - 1) * FIXED_POINT_ONE - 1
    for top in range(0, size[1], tile_pixels):
        for left in range(0, size[0], tile_pixels):
            xs, ys = _get_tile_corners(vertices, top // tile_pixels, left // tile_pixels, width, height)
            flat_value = _find_flat_value(flat_blocks, xs, ys)
            column_count = np.uint64(min(tile_pixels, size[0] - left))
            is_at_border = min(min(xs), min(ys), width - 1 - max(xs), height - 1 - max(ys)) < 1
            for y in range(top, min(top + tile_pixels, size[1])):
                line_start = np.uint64(y * size[0] + left)
                if flat_value != NOT_FLAT:
                    for index in range(line_start, line_start + column_count):
                        output[index] = flat_value
                    continue
                y_fraction = (y - top + sample_site[1]) / tile_pixels
                next_x, dx = _to_fixed_point(_interpolate_line(xs, y_fraction, sample_site[0], tile_pixels))
                next_y, dy = _to_fixed_point(_interpolate_line(ys, y_fraction, sample_site[0], tile_pixels))
                for index in range(line_start, line_start + column_count):
                    source_x, source_y = next_x, next_y
                    next_x += dx
                    next_y += dy
                    if is_at_border:
                        source_x = min(max(source_x, 0), max_x)
                        source_y = min(max(source_y, 0), max_y)
                    upper = np.uint64(source_y >> 16) * stride + np.uint64(source_x >> 16)
                    lower = upper + stride
                    # The two source lines are packed in the halves of an int64, and interpolated together.
                    left_pair = np.int64(source[upper]) | np.int64(source[lower]) << 32
                    right_pair = np.int64(source[upper + one]) | np.int64(source[lower + one]) << 32
                    pair = (left_pair << 8) + (right_pair - left_pair) * (source_x >> 8 & 255)
                    y_weight = source_y >> 8 & 255
                    output[index] = pair * ((256 - y_weight << 32) + y_weight) + (1 << 47) >> 48
    return output.reshape(size[1], size[0])


@compile_kernel
def compute_coverage(vertices: Points, size: Size, page_size: Point, bleed_pixels: float) -> Plane:
    """Return the page's antialiased coverage of each pixel of an image of `size`, from 0 to 255.

    `page_size` is in frame pixels, and the page is extended by `bleed_pixels` on each side.
    """
    coverage = np.full((size[1], size[0]), 255, np.uint8)
    for top in range(0, size[1], TILE_PIXELS):
        for left in range(0, size[0], TILE_PIXELS):
            xs, ys = _get_tile_corners(vertices, top // TILE_PIXELS, left // TILE_PIXELS, *page_size)
            min_distance = min(
                _get_edge_distance(min(xs), min(ys), page_size),
                _get_edge_distance(max(xs), max(ys), page_size),
            )
            if min_distance + bleed_pixels >= 1:
                continue
            for y in range(top, min(top + TILE_PIXELS, size[1])):
                y_fraction = (y - top + 0.5) / TILE_PIXELS
                start_x, dx = _interpolate_line(xs, y_fraction, 0.5, TILE_PIXELS)
                start_y, dy = _interpolate_line(ys, y_fraction, 0.5, TILE_PIXELS)
                for x in range(min(TILE_PIXELS, size[0] - left)):
                    distance = _get_edge_distance(start_x + x * dx, start_y + x * dy, page_size)
                    coverage[y, left + x] = int(min(max(distance + bleed_pixels, 0.0), 1.0) * 255 + 0.5)
    return coverage


@compile_kernel
def interpolate_cell_centers(
    vertices: Points, cell_pixels: int, row_range: tuple[int, int], column_range: tuple[int, int]
) -> Points:
    """Return the float32 (rows, columns, 2) page coordinates of the cell centers in two half-open ranges."""
    points = np.empty((row_range[1] - row_range[0], column_range[1] - column_range[0], 2), np.float32)
    tile_xs = (np.arange(*column_range) + 0.5) * cell_pixels / TILE_PIXELS
    left_indices = tile_xs.astype(np.uint32)
    x_weights = (tile_xs % 1).astype(np.float32)
    for y in range(len(points)):
        tile_y = (row_range[0] + y + 0.5) * cell_pixels / TILE_PIXELS
        top = int(tile_y)
        line = vertices[top] + np.float32(tile_y % 1) * (vertices[top + 1] - vertices[top])
        for x in range(len(left_indices)):
            left = left_indices[x]
            right = np.uint32(left + 1)
            for axis in range(2):
                points[y, x, axis] = line[left, axis] + x_weights[x] * (line[right, axis] - line[left, axis])
    return points


@compile_kernel
def _get_tile_corners(
    vertices: Points, row: int, column: int, width: float, height: float
) -> tuple[CornerValues, CornerValues]:
    """Return the four x and the four y of the corners of the tile at `row` and `column`.

    They are in the pixels of a `width` by `height` page, with the first pixel's center at 0.
    """

    def scale_axis(axis: int, length: float) -> CornerValues:
        return (
            vertices[row, column, axis] * length - 0.5,
            vertices[row, column + 1, axis] * length - 0.5,
            vertices[row + 1, column, axis] * length - 0.5,
            vertices[row + 1, column + 1, axis] * length - 0.5,
        )

    return scale_axis(0, width), scale_axis(1, height)


@compile_kernel
def _interpolate_line(
    corners: CornerValues, y_fraction: float, site_x: float, tile_pixels: int
) -> tuple[float, float]:
    """Interpolate `corners` along one pixel row of a tile. Return the first value, and the step per pixel.

    `y_fraction` is the row's position in the tile, and `site_x` the sample's in a pixel, both from 0 to 1.
    """
    left = corners[0] + y_fraction * (corners[2] - corners[0])
    step = (corners[1] + y_fraction * (corners[3] - corners[1]) - left) / tile_pixels
    return left + site_x * step, step


@compile_kernel
def _to_fixed_point(values: tuple[float, float]) -> tuple[int, int]:
    """Return both `values` with 16 fraction bits, truncated."""
    return int(values[0] * FIXED_POINT_ONE), int(values[1] * FIXED_POINT_ONE)


@compile_kernel
def _find_flat_value(flat_blocks: Array, xs: CornerValues, ys: CornerValues) -> int:
    """Return the value common to all texture pixels under a tile, or `NOT_FLAT` if its blocks differ.

    `flat_blocks` is from `find_flat_blocks`. `xs` and `ys` are the tile's corners in texture pixels.
    """
    row_count, column_count = flat_blocks.shape
    top = _get_block_index(min(ys), row_count)
    bottom = _get_block_index(max(ys) + 1, row_count)
    left = _get_block_index(min(xs), column_count)
    right = _get_block_index(max(xs) + 1, column_count)
    value = flat_blocks[top, left]
    for row in range(top, bottom + 1):
        for column in range(left, right + 1):
            if flat_blocks[row, column] != value:
                return NOT_FLAT
    return value


@compile_kernel
def _get_block_index(position: float, block_count: int) -> int:
    """Return the index of the block at `position`, in texture pixels, clamped to `block_count` blocks."""
    return int(min(max(position / FLAT_BLOCK_PIXELS, 0.0), block_count - 1.0))


@compile_kernel
def _get_edge_distance(x: float, y: float, page_size: Point) -> float:
    """Return how many pixels the pixel centered at (`x`, `y`) extends into a page of `page_size`.

    The page's first pixel is centered at (0, 0). Clipped to 0 to 1, the result is the pixel's coverage.
    """
    return min(x + 1, page_size[0] - x, y + 1, page_size[1] - y)
