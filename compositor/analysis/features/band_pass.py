"""Band-pass filtering, which removes lighting from an image, and per-cell statistics of the result.

A band-passed image is called detail, and its mean square in a cell is called energy.

A cell is a square of `CELL_PIXELS`, so an (h, w) image has (rows, columns) cells.
"""

from typing import NamedTuple, Self

import cv2
import numpy as np

from compositor.imaging.filters import apply_gaussian_blur
from compositor.numeric.arrays import Array, FloatImage, Mask, Vector
from compositor.numeric.jit import compile_kernel

# These define the representation in which all thresholds on energy and correlation are expressed.
CELL_PIXELS = 10  # Lighting is assumed to be uniform within a cell, and an occluder affects only its cells.
FINE_SIGMA_PIXELS = 0.8
COARSE_SIGMA_PIXELS = 2.6
INDEPENDENT_PIXELS_PER_CELL = 8.0  # After the filter.
CONTRAST_WINDOW_PIXELS = (9, 9)
CONTRAST_ENERGY_FLOOR = np.float32(0.4)  # Keeps flat areas flat.
FULL_COVERAGE = 0.99  # The mean of a mask over a cell that it covers entirely, allowing for rounding.


def apply_band_pass(image: FloatImage) -> FloatImage:
    """Return the difference of Gaussians of an (h, w) image."""
    return apply_gaussian_blur(image, FINE_SIGMA_PIXELS) - apply_gaussian_blur(image, COARSE_SIGMA_PIXELS)


def compute_gradients(image: FloatImage) -> tuple[FloatImage, FloatImage]:
    """Return the central differences along x and along y."""
    gradient_x = cv2.Sobel(image, cv2.CV_32F, 1, 0, ksize=1, scale=0.5)
    gradient_y = cv2.Sobel(image, cv2.CV_32F, 0, 1, ksize=1, scale=0.5)
    return gradient_x, gradient_y


def normalize_contrast(image: FloatImage) -> FloatImage:
    """Return the detail of `image` divided by its local RMS, so that all text has the same weight."""
    detail = apply_band_pass(image)
    energy = cv2.blur(detail * detail, CONTRAST_WINDOW_PIXELS)
    return detail / np.sqrt(np.maximum(energy, 0) + CONTRAST_ENERGY_FLOOR)


def to_unit_vector(image: FloatImage) -> Vector:
    """Flatten `image` and scale it to length 1, so that a dot product is a correlation."""
    vector = image.ravel()
    return vector / np.float32(np.sqrt(vector @ vector) + 1e-6)


def compute_cell_means(image: Array) -> FloatImage:
    """Return the (rows, columns) mean of each cell of an (h, w) image."""
    size = image.shape[1] // CELL_PIXELS, image.shape[0] // CELL_PIXELS
    return cv2.resize(image.astype(np.float32, copy=False), size, interpolation=cv2.INTER_AREA)


def find_covered_cells(mask: Mask) -> Mask:
    """Return the (rows, columns) cells in which every pixel of an (h, w) mask is set."""
    return compute_cell_means(mask) > FULL_COVERAGE


class CellMoments(NamedTuple):
    """The second moments of a page's detail and a screen's detail in each cell, as (rows, columns)."""

    page_energy: FloatImage
    covariance: FloatImage
    screen_energy: FloatImage

    @classmethod
    def from_images(cls, page_detail: FloatImage, screen_detail: FloatImage) -> Self:
        return cls(
            compute_mean_product(page_detail, page_detail),
            compute_mean_product(page_detail, screen_detail),
            compute_mean_product(screen_detail, screen_detail),
        )

    def apply_mask(self, mask: Mask) -> CellMoments:
        """Return a copy that is zero outside `mask`."""
        return CellMoments(self.page_energy * mask, self.covariance * mask, self.screen_energy * mask)

    @property
    def correlation(self) -> FloatImage:
        """The normalized correlation of page and screen in each cell, from -1 to 1."""
        return self.covariance / np.sqrt(self.page_energy * self.screen_energy + 1e-12)


@compile_kernel
def compute_mean_product(first: FloatImage, second: FloatImage) -> FloatImage:
    """Return the (rows, columns) mean of `first * second` in each cell of two (h, w) images."""
    row_count = first.shape[0] // CELL_PIXELS
    column_count = first.shape[1] // CELL_PIXELS
    cell_sums = np.zeros((row_count, column_count), np.float32)
    column_sums = np.empty(column_count * CELL_PIXELS, np.float32)
    for row in range(row_count):
        column_sums[:] = 0
        for y in range(row * CELL_PIXELS, (row + 1) * CELL_PIXELS):
            for x in range(column_count * CELL_PIXELS):
                column_sums[x] += first[y, x] * second[y, x]
        for x in range(column_count * CELL_PIXELS):
            cell_sums[row, x // CELL_PIXELS] += column_sums[x]
    return cell_sums / np.float32(CELL_PIXELS * CELL_PIXELS)
