"""Morphology and connected components of (rows, columns) masks.

The structuring element of `radius` is the disk of offsets with dx**2 + dy**2 <= radius * (radius + 1).
The matte calls these functions many times per frame on small images, where OpenCV's per-call setup dominates.
benchmarks/kernels.py compares the Numba kernels with their OpenCV equivalents.
"""

import cv2
import numpy as np

from compositor.imaging.filters import BoxSlices
from compositor.numeric.arrays import Array, Indices, Mask, Vector
from compositor.numeric.jit import compile_kernel

# The columns of a table of labeled runs.
_ROW = 0
_START = 1
_STOP = 2
_LABEL = 3


def dilate_image(image: Array, radius: int) -> Array:
    """Return the maximum of a bool or float32 `image` over a disk of `radius` pixels."""
    kernel = _dilate_mask if image.dtype == bool else _dilate_values
    return kernel(np.ascontiguousarray(image), radius)


def erode_image(mask: Mask, radius: int) -> Mask:
    """Return the pixels whose disk of `radius` is within `mask`. The image border does not erode."""
    return ~dilate_image(~mask, radius)


def close_gaps(mask: Mask, radius: int) -> Mask:
    """Return the morphological closing of `mask`, which fills the gaps too small for a disk of `radius`."""
    return erode_image(dilate_image(mask, radius), radius)


def count_mask_pixels(mask: Mask) -> int:
    return int(np.count_nonzero(mask))


def find_bounding_box(mask: Mask, margin: int) -> BoxSlices:
    """Return the (row, column) slices around `mask`, extended by `margin` pixels and clipped to the image."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    rows = slice(max(0, top - margin), min(mask.shape[0], top + height + margin))
    columns = slice(max(0, left - margin), min(mask.shape[1], left + width + margin))
    return rows, columns


class ConnectedComponents:
    """The `count` connected components of a mask, run-length encoded and numbered in raster order.

    Connectivity is 8 if `connect_diagonals`, otherwise 4.
    """

    def __init__(self, mask: Mask, connect_diagonals: bool = True) -> None:
        self._shape = mask.shape
        self._runs, self.count = _label_runs(np.ascontiguousarray(mask), int(connect_diagonals))

    def sum_values(self, values: Array) -> Vector:
        """Return the float64 (count,) sums of the bool or float32 image `values` over each component."""
        return _sum_runs(self._runs, self.count, np.ascontiguousarray(values))

    def select_components(self, is_selected: Mask) -> Mask:
        """Return the mask of the components for which `is_selected` (count,) is true."""
        return _rasterize_runs(self._runs, is_selected, self._shape)


def keep_seeded_components(mask: Mask, seeds: Mask, min_seed_count: int) -> Mask:
    """Return the 8-connected components of `mask` with at least `min_seed_count` pixels of `seeds`."""
    components = ConnectedComponents(mask)
    return components.select_components(components.sum_values(seeds) >= min_seed_count)


@compile_kernel
def find_mask_runs(mask: Mask) -> Indices:
    """Run-length encode a contiguous `mask` as uint32 (runs, 3): row, start column and stop column."""
    height, width = mask.shape
    one = np.uint64(1)
    runs = np.empty((height * (width + 1) // 2, 3), np.uint32)
    edge_columns = np.empty(width + 8, np.uint32)
    is_edge = np.zeros(-(-width // 8) * 8, np.uint8)
    edge_words = is_edge.view(np.uint64)  # One comparison skips 8 pixels without an edge.
    run_count = 0
    for y in range(height):
        is_edge[0] = mask[y, 0]
        edge_count = 0
        for x in range(np.uint64(width - 1)):
            is_edge[x + one] = mask[y, x] != mask[y, x + one]
        for word in range(len(edge_words)):
            if edge_words[word]:
                for x in range(np.uint64(8 * word), np.uint64(8 * word + 8)):
                    edge_columns[edge_count] = x
                    edge_count += is_edge[x]
        edge_columns[edge_count] = width
        for edge in range(0, edge_count, 2):
            runs[run_count, _ROW] = y
            runs[run_count, _START] = edge_columns[edge]
            runs[run_count, _STOP] = edge_columns[edge + 1]
            run_count += 1
    return runs[:run_count]


@compile_kernel
def _dilate_mask(mask: Mask, radius: int) -> Mask:
    return _dilate_values(mask.view(np.uint8), radius).view(np.bool_)


@compile_kernel
def _dilate_values(image: Array, radius: int) -> Array:
    """Dilate a contiguous `image` by a disk, which is decomposed into columns from the outermost inward.

    Each iteration extends the vertical maxima to the height of the disk's column at `dx`, and merges them
    with the previous result dilated horizontally by one pixel. The image is processed as one flat array, and
    the first and last pixel of each row are corrected afterward.
    """
    pixels = image.ravel()
    height, width = image.shape
    size = image.size
    dy = 0
    vertical_max = pixels.copy()
    result = np.empty_like(pixels)
    previous = np.empty_like(pixels)
    one = np.uint64(1)
    for dx in range(radius, -1, -1):
        while dx**2 + (dy + 1) ** 2 <= radius * (radius + 1):
            dy += 1
            shift = np.uint64(min(size, dy * width))
            stop = np.uint64(size) - shift
            for index in range(min(shift, stop)):
                vertical_max[index] = max(vertical_max[index], pixels[index + shift])
            for index in range(shift, stop):
                vertical_max[index] = max(vertical_max[index], pixels[index - shift], pixels[index + shift])
            for index in range(max(shift, stop), np.uint64(size)):
                vertical_max[index] = max(vertical_max[index], pixels[index - shift])
        result, previous = previous, result
        if dx == radius or width == 1:
            for index in range(size):
                result[index] = vertical_max[index]
            continue
        for index in range(one, np.uint64(max(1, size - 1))):
            result[index] = max(vertical_max[index], previous[index - one], previous[index + one])
        for y in range(height):
            first = np.uint64(y * width)
            last = np.uint64(y * width + width - 1)
            result[first] = max(vertical_max[first], previous[first + one])
            result[last] = max(vertical_max[last], previous[last - one])
    return result.reshape(image.shape)


@compile_kernel
def _label_runs(mask: Mask, tolerance: int) -> tuple[Indices, int]:
    """Return the uint32 (runs, 4) labeled runs of a contiguous `mask`, and the number of components.

    Runs in adjacent rows are connected if they overlap when extended by `tolerance` pixels, which is 0 or 1.
    Until the last loop, the label column holds the parent index of a union-find forest.
    """
    unlabeled_runs = find_mask_runs(mask)
    runs = np.empty((len(unlabeled_runs), 4), np.uint32)
    first_above = 0  # The first run that can touch the current one from the row above.
    for run in range(len(runs)):
        y = unlabeled_runs[run, _ROW]
        start = unlabeled_runs[run, _START]
        stop = unlabeled_runs[run, _STOP]
        runs[run, _ROW] = y
        runs[run, _START] = start
        runs[run, _STOP] = stop
        runs[run, _LABEL] = run
        while runs[first_above, _ROW] + 1 < y or (
            runs[first_above, _ROW] < y and runs[first_above, _STOP] + tolerance <= start
        ):
            first_above += 1
        for neighbor in range(first_above, run):
            if runs[neighbor, _ROW] == y or runs[neighbor, _START] >= stop + tolerance:
                break
            root = _find_root(runs, run)
            neighbor_root = _find_root(runs, neighbor)
            runs[max(root, neighbor_root), _LABEL] = min(root, neighbor_root)
    component_count = 0
    for run in range(len(runs)):  # A parent precedes its children, so it already has its final label.
        is_root = runs[run, _LABEL] == run
        runs[run, _LABEL] = component_count if is_root else runs[runs[run, _LABEL], _LABEL]
        component_count += is_root
    return runs, component_count


@compile_kernel
def _find_root(runs: Indices, run: int) -> int:
    """Return the union-find root of `run`, halving the path to it in place."""
    while runs[run, _LABEL] != run:
        runs[run, _LABEL] = runs[runs[run, _LABEL], _LABEL]
        run = runs[run, _LABEL]
    return run


@compile_kernel
def _sum_runs(runs: Indices, component_count: int, values: Array) -> Vector:
    """Return the (component_count,) sums of the image `values`, for the `runs` of `_label_runs`."""
    sums = np.zeros(component_count)
    for run in range(len(runs)):
        run_sum = np.float32(0)
        y = runs[run, _ROW]
        for x in range(runs[run, _START], runs[run, _STOP]):
            run_sum += np.float32(values[y, x])
        sums[runs[run, _LABEL]] += run_sum
    return sums


@compile_kernel
def _rasterize_runs(runs: Indices, is_selected: Mask, shape: tuple[int, int]) -> Mask:
    """Return a mask of `shape` with the runs for whose label `is_selected` is true."""
    mask = np.zeros(shape, np.bool_)
    for run in range(len(runs)):
        if is_selected[runs[run, _LABEL]]:
            y = runs[run, _ROW]
            for x in range(runs[run, _START], runs[run, _STOP]):
                mask[y, x] = True
    return mask
