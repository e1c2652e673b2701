"""Detection of page content that is on the screen at a small local offset.

A screen that is not planar, or another renderer's font metrics, moves content by a few pixels from
where one placement predicts it.
"""

from itertools import product

import cv2
import numpy as np

from compositor.analysis.features.band_pass import CellMoments, compute_gradients, compute_mean_product
from compositor.analysis.parameters.recognition import RecognitionParameters
from compositor.numeric.arrays import FloatImage, Mask


def find_displaced_cells(
    page_detail: FloatImage, screen_detail: FloatImage, parameters: RecognitionParameters
) -> Mask:
    """Return the (rows, columns) mask of the cells that match the screen at some small offset.

    Both images are (h, w) band-passed luma in page space. A window of cells must correlate along x and along
    y at one offset of up to `max_displacement_pixels`, which may be zero.
    """
    height, width = page_detail.shape
    radius = parameters.max_displacement_pixels

    def average_window(cells: FloatImage) -> FloatImage:
        return cv2.blur(cells, (parameters.displacement_window_cells, parameters.displacement_window_cells))

    page_gradients = compute_gradients(page_detail)
    screen_gradients = compute_gradients(screen_detail)
    norms = [
        np.sqrt(average_window(moments.page_energy) * average_window(moments.screen_energy) + 1e-12)
        for moments in map(CellMoments.from_images, page_gradients, screen_gradients, strict=True)
    ]
    padded_gradients = [np.pad(gradient, radius) for gradient in screen_gradients]
    is_displaced = np.zeros(norms[0].shape, bool)
    for y, x in product(range(2 * radius + 1), repeat=2):
        correlation_x, correlation_y = (
            average_window(compute_mean_product(expected, actual[y : y + height, x : x + width].copy()))
            / norm
            for expected, actual, norm in zip(page_gradients, padded_gradients, norms, strict=True)
        )
        is_displaced |= np.minimum(correlation_x, correlation_y) > parameters.min_inlier_correlation
    return is_displaced
