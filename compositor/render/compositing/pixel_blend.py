"""The per-pixel blend equation, vectorized over a batch of cells. blend.glsl has the same equation.

The matte locates an outline to within a cell. Each pixel there gets its own alpha from its distance to the
clean plate, and the plate's contribution to it is exchanged for the page, which leaves no halo. Annotations
are taken from the frame and mapped to the page's colors.

The constants define the equation for both backends, and are compiled into the kernels.
"""

import numpy as np

from compositor.imaging.color import Pixel
from compositor.matting.trimap import OUTLINE_RAMP
from compositor.numeric.arrays import FloatImage, Indices, Matrix, Real, Vector
from compositor.numeric.jit import compile_kernel
from compositor.render.compositing.matte_channels import CHANNEL_COUNT, MatteChannel

# A pixel is fully foreground at this fraction of the nearby foreground's contrast.
OPAQUE_CONTRAST_FRACTION = 0.8
# Confidence in a difference rises between 1 and 2 sigmas of noise, plus these fractions of the contrast.
MIN_CONFIDENCE_CONTRAST_FRACTION = 0.1
FULL_CONFIDENCE_CONTRAST_FRACTION = 0.25
ANNOTATION_NOISE_CODES = 7.0  # Differences of about this size fade out, which keeps the page clean.

BATCH_CELLS = 64
# The rows of `blend_pixels`' input. The source and the page have three each: Y', Cb and Cr.
SOURCE_ROW = 0
PAGE_ROW = 3
COVERAGE_ROW = 6
INPUT_ROW_COUNT = 7
ALPHA_ROW = 3  # In its output, after Y', Cb and Cr.

# Python literals would promote the arithmetic to float64.
ZERO = np.float32(0)
EPSILON = np.float32(1e-3)
ONE = np.float32(1)
MAX_CODE = np.float32(255)


@compile_kernel
def gather_neighborhoods(
    matte_values: FloatImage, cells: Indices, origin_cell: tuple[int, int]
) -> FloatImage:
    """Return the 3x3 matte cells around each of the (n, 2) `cells`, with a replicated border.

    `cells`, and the `origin_cell` at which `matte_values` starts, are (row, column) in the region.
    The result is (3, 3, CHANNEL_COUNT * BATCH_CELLS), with the cell index varying fastest.
    """
    neighborhoods = np.zeros((3, 3, CHANNEL_COUNT * BATCH_CELLS), np.float32)
    row_count, column_count, _ = matte_values.shape
    for index in range(len(cells)):
        for dy in range(3):
            y = np.uint64(min(max(cells[index, 0] - origin_cell[0] + dy - 1, 0), row_count - 1))
            for dx in range(3):
                x = np.uint64(min(max(cells[index, 1] - origin_cell[1] + dx - 1, 0), column_count - 1))
                for channel in range(CHANNEL_COUNT):
                    neighborhoods[dy, dx, channel * BATCH_CELLS + index] = matte_values[y, x, channel]
    return neighborhoods


@compile_kernel
def blend_pixels(
    neighborhoods: FloatImage, cell_position: tuple[float, float], inputs: FloatImage, contrast_gain: Matrix
) -> FloatImage:
    """Blend one pixel in each cell of a batch.

    Args:
        neighborhoods: The result of `gather_neighborhoods`.
        cell_position: The pixel's (y, x) within each cell, from 0 to 1.
        inputs: (INPUT_ROW_COUNT, BATCH_CELLS) code values.
        contrast_gain: float32 (3, 3), from `MatteChannels`.

    Returns:
        (4, BATCH_CELLS) code values: Y', Cb, Cr, and the alpha with which the source is replaced.
    """
    matte = _interpolate_matte(neighborhoods, cell_position)
    pixels = inputs.ravel()
    result = np.empty(4 * BATCH_CELLS, np.float32)
    gain_rows = _get_row(contrast_gain, 0), _get_row(contrast_gain, 1), _get_row(contrast_gain, 2)

    def get_value(rows: Vector, row: int, index: int) -> Real:
        return rows[row * BATCH_CELLS + index]

    def get_color(rows: Vector, row: int, index: int) -> Pixel:
        return get_value(rows, row, index), get_value(rows, row + 1, index), get_value(rows, row + 2, index)

    # This loop has no branch, so the compiler vectorizes it across cells.
    for index in range(BATCH_CELLS):
        source = get_color(pixels, SOURCE_ROW, index)
        page = get_color(pixels, PAGE_ROW, index)
        coverage = get_value(pixels, COVERAGE_ROW, index)
        background = get_color(matte, MatteChannel.BACKGROUND_LUMA.value, index)
        page_color = get_color(matte, MatteChannel.PAGE_LUMA.value, index)
        residual = source[0] - background[0], source[1] - background[1], source[2] - background[2]
        distance = np.sqrt(_compute_dot(residual, residual))
        contrast = get_value(matte, MatteChannel.CONTRAST.value, index)
        sigma = get_value(matte, MatteChannel.SIGMA.value, index)
        outer = _apply_ramp(get_value(matte, MatteChannel.OUTER.value, index), OUTLINE_RAMP, 1 - OUTLINE_RAMP)
        inner = _apply_ramp(get_value(matte, MatteChannel.INNER.value, index), OUTLINE_RAMP, 1 - OUTLINE_RAMP)

        opaque_distance = np.float32(OPAQUE_CONTRAST_FRACTION) * contrast + EPSILON
        foreground_alpha = max(inner, _apply_ramp(distance, ZERO, opaque_distance))
        noise_distance = sigma + np.float32(MIN_CONFIDENCE_CONTRAST_FRACTION) * contrast
        certain_distance = sigma + sigma + np.float32(FULL_CONFIDENCE_CONTRAST_FRACTION) * contrast
        confidence = outer * max(inner, _apply_ramp(distance, noise_distance, certain_distance + EPSILON))
        annotation_weight = get_value(matte, MatteChannel.UNOCCLUDED.value, index) * _apply_ramp(
            distance, ANNOTATION_NOISE_CODES / 2, 1.5 * ANNOTATION_NOISE_CODES
        )
        for channel in range(3):
            annotation = page_color[channel] + annotation_weight * _compute_dot(gain_rows[channel], residual)
            annotated = get_value(matte, MatteChannel.ANNOTATED.value, index)
            screen = min(MAX_CODE, max(ZERO, interpolate_linear(page[channel], annotation, annotated)))
            exchanged = source[channel] + (ONE - foreground_alpha) * (screen - background[channel])
            blended = interpolate_linear(screen, exchanged, confidence)
            result[channel * BATCH_CELLS + index] = interpolate_linear(
                source[channel], blended, coverage / MAX_CODE
            )
        result[ALPHA_ROW * BATCH_CELLS + index] = (ONE - confidence * foreground_alpha) * coverage
    return result.reshape(4, BATCH_CELLS)


@compile_kernel
def interpolate_linear(start: Real, end: Real, weight: Real) -> Real:
    return start + weight * (end - start)


@compile_kernel
def round_to_code(value: Real) -> int:
    """Round `value` to the nearest integer, clipped to 0 to 255."""
    return int(min(MAX_CODE, max(ZERO, value + np.float32(0.5))))


@compile_kernel
def _interpolate_matte(neighborhoods: FloatImage, cell_position: tuple[float, float]) -> Vector:
    """Interpolate `neighborhoods`, a result of `gather_neighborhoods`, bilinearly at `cell_position`.

    That is (y, x) within the center cell, from 0 to 1. The result is (CHANNEL_COUNT * BATCH_CELLS,).
    """
    top = int(cell_position[0] + 0.5)
    left = int(cell_position[1] + 0.5)
    y_weight = np.float32(cell_position[0] + 0.5 - top)
    x_weight = np.float32(cell_position[1] + 0.5 - left)
    # Proving the indices non-negative lets Numba omit its check in the loop.
    top = max(top, 0)
    left = max(left, 0)
    values = np.empty(CHANNEL_COUNT * BATCH_CELLS, np.float32)
    for index in range(len(values)):
        upper = interpolate_linear(
            neighborhoods[top, left, index], neighborhoods[top, left + 1, index], x_weight
        )
        lower = interpolate_linear(
            neighborhoods[top + 1, left, index], neighborhoods[top + 1, left + 1, index], x_weight
        )
        values[index] = interpolate_linear(upper, lower, y_weight)
    return values


@compile_kernel
def _get_row(matrix: Matrix, row: int) -> Pixel:
    """Return the first three values of a row of `matrix`, as a tuple."""
    return matrix[row, 0], matrix[row, 1], matrix[row, 2]


@compile_kernel
def _compute_dot(first: Pixel, second: Pixel) -> Real:
    return first[0] * second[0] + first[1] * second[1] + first[2] * second[2]


@compile_kernel
def _apply_ramp(value: Real, low: Real, high: Real) -> Real:
    """Return 0 up to `low`, 1 from `high`, and a linear ramp in between."""
    return min(ONE, max(ZERO, (value - np.float32(low)) / np.float32(high - low)))
