"""Division of a page into the elements that get one state each: words, and tiles of drawings."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components

from compositor.imaging.color import compute_channel_max
from compositor.imaging.filters import BoxSlices, compute_local_range
from compositor.numeric.arrays import ByteImage, Indices, Mask
from compositor.plan.model import Crop

EDGE_CODES = 24  # A smaller step is a gradient, or grain.


@dataclass(frozen=True)
class ElementParameters:
    """Settings of `find_elements`. A `_fraction` is of the page's width."""

    edge_codes: int = EDGE_CODES
    fill_codes: int = 48  # From the page's background. A projector loses paler fills.
    word_gap_fraction: float = 0.006  # Letters of an image-only page are joined over a gap this wide.
    min_text_height_pixels: int = 5
    min_text_width_pixels: int = 4
    max_text_height_fraction: float = 0.07
    min_text_edge_density: float = 0.35  # Edge pixels per pixel of a word's box.
    min_line_overlap_ratio: float = 0.6  # Of the lower word's height: the rows common to words of one line.
    tile_fraction: float = 0.06
    min_tile_area_pixels: int = 12


DEFAULT_ELEMENT_PARAMETERS = ElementParameters()


@dataclass(frozen=True)
class PageElement:
    """A word, or a tile of a drawing."""

    box: BoxSlices  # Pixels of the page's image.
    is_text: bool
    group: int  # Its line of text, or its drawing.

    @property
    def height(self) -> int:
        return self.box[0].stop - self.box[0].start

    @property
    def width(self) -> int:
        return self.box[1].stop - self.box[1].start


def convert_to_box(crop: Crop, shape: tuple[int, ...], margin: int = 0) -> BoxSlices:
    """Return the pixels that `crop`, in page coordinates, covers in an image of `shape`.

    The box is padded by `margin` pixels and clipped to the image.
    """
    left, top, right, bottom = np.multiply(crop, shape[1::-1] * 2)
    rows = slice(int(top + 0.1), int(np.ceil(bottom - 0.1)))
    return pad_box((rows, slice(int(left + 0.1), int(np.ceil(right - 0.1)))), margin, margin, shape)


def convert_to_crop(box: BoxSlices, shape: tuple[int, ...]) -> Crop:
    """Return the page coordinates of `box`, in an image of `shape`."""
    rows, columns = box
    left, top, right, bottom = (
        np.divide((columns.start, rows.start, columns.stop, rows.stop), shape[1::-1] * 2).round(4).tolist()
    )
    return left, top, right, bottom


def pad_box(box: BoxSlices, row_margin: int, column_margin: int, shape: tuple[int, ...]) -> BoxSlices:
    """Return `box` with the margins added, clipped to an image of `shape` and never empty."""
    rows, columns = (
        slice(min(max(0, side.start - margin), limit - 1), max(1, min(limit, side.stop + margin)))
        for side, margin, limit in zip(box, (row_margin, column_margin), shape, strict=False)
    )
    return rows, columns


def shift_box(box: BoxSlices, shift: tuple[int, int]) -> BoxSlices:
    """Return `box` moved by `shift` rows and columns."""
    rows, columns = (
        slice(side.start + offset, side.stop + offset) for side, offset in zip(box, shift, strict=True)
    )
    return rows, columns


def scale_box(box: BoxSlices, divisor: int) -> BoxSlices:
    """Return the cells of `divisor` pixels that `box` touches."""
    rows, columns = (slice(side.start // divisor, -(-side.stop // divisor)) for side in box)
    return rows, columns


def find_component_boxes(mask: Mask) -> tuple[Indices, list[BoxSlices]]:
    """Return the int32 labels of a bool mask's components, counted from 1, and their boxes."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8))
    contours, hierarchy = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    boxes: list[BoxSlices] = [np.s_[:, :]] * (count - 1)
    for index, contour in enumerate(contours):
        if hierarchy[0, index, 3] < 0:  # Not a hole.
            left, top, width, height = cv2.boundingRect(contour)
            x, y = contour[0, 0]
            boxes[labels[y, x] - 1] = slice(top, top + height), slice(left, left + width)
    return labels, boxes


def find_elements(
    page: ByteImage, word_boxes: Sequence[Crop], parameters: ElementParameters = DEFAULT_ELEMENT_PARAMETERS
) -> list[PageElement]:
    """Return the elements of an RGB page. Words of `word_boxes` that draw nothing are omitted."""
    edges = compute_channel_max(compute_local_range(page, 1)) > parameters.edge_codes
    background = np.median(page[::8, ::8], (0, 1))
    drawings = edges | (compute_channel_max(cv2.absdiff(page, background)) > parameters.fill_codes)
    words = [box for crop in word_boxes if edges[box := convert_to_box(crop, page.shape, 1)].any()]
    for box in words:
        drawings[box] = False
    for box in _find_raster_words(page, edges, drawings, parameters):
        words.append(box)
        drawings[box] = False
    lines = _group_lines(words, parameters.min_line_overlap_ratio)
    elements = [PageElement(box, True, line) for box, line in zip(words, lines, strict=True)]
    return elements + _tile_drawings(drawings, len(lines), parameters)


def _find_raster_words(
    page: ByteImage, edges: Mask, drawings: Mask, parameters: ElementParameters
) -> list[BoxSlices]:
    """Return the boxes of text within `drawings`. Text in images has no word boxes, and may lie on a fill."""
    page_width = page.shape[1]
    gap = np.ones((1, 2 * max(1, round(parameters.word_gap_fraction * page_width / 2)) + 1), np.uint8)
    joined = cv2.morphologyEx((edges & drawings).view(np.uint8), cv2.MORPH_CLOSE, gap) > 0

    def is_word(box: BoxSlices) -> bool:
        height, width = edges[box].shape
        is_dense = (
            parameters.min_text_height_pixels <= height <= parameters.max_text_height_fraction * page_width
            and width >= parameters.min_text_width_pixels
            and float(edges[box].mean()) > parameters.min_text_edge_density
        )
        # A rule is the same along its length.
        return is_dense and not (
            width > 3 * height and np.ptp(page[box][:, height:-height], 1).max() < parameters.edge_codes
        )

    return list(filter(is_word, find_component_boxes(joined)[1]))


def _tile_drawings(drawings: Mask, group_offset: int, parameters: ElementParameters) -> list[PageElement]:
    """Return the tiles of each component of `drawings`. Their groups are numbered after `group_offset`."""
    labels, boxes = find_component_boxes(drawings)
    elements = []
    for label, (rows, columns) in enumerate(boxes, 1):
        for tile in _split_box(rows, columns, parameters.tile_fraction * drawings.shape[1]):
            left, top, width, height = cv2.boundingRect((labels[tile] == label).view(np.uint8))
            if width * height >= parameters.min_tile_area_pixels:
                box = slice(top, top + height), slice(left, left + width)
                box = shift_box(box, (tile[0].start, tile[1].start))
                elements.append(PageElement(box, False, group_offset + label))
    return elements


def _group_lines(words: Sequence[BoxSlices], min_overlap_ratio: float) -> list[int]:
    """Return the index of each word's line: a connected component of adjacent words.

    Adjacent words share more than `min_overlap_ratio` of the smaller height, and have a gap below the sum of
    their heights.
    """
    if not words:
        return []
    top, bottom, left, right = np.array(
        [(rows.start, rows.stop, columns.start, columns.stop) for rows, columns in words]
    ).T
    height = bottom - top
    overlap = np.minimum(bottom, bottom[:, None]) - np.maximum(top, top[:, None])
    gap = np.maximum(left, left[:, None]) - np.minimum(right, right[:, None])
    is_next = (overlap > min_overlap_ratio * np.minimum(height, height[:, None])) & (
        gap < height + height[:, None]
    )
    return connected_components(is_next, directed=False)[1].tolist()


def _split_box(rows: slice, columns: slice, side: float) -> list[BoxSlices]:
    """Return equal tiles, about `side` pixels square, that cover a box."""
    row_ends, column_ends = (
        np.linspace(axis.start, axis.stop, max(1, round((axis.stop - axis.start) / side)) + 1)
        .astype(int)
        .tolist()
        for axis in (rows, columns)
    )
    return [(slice(*row), slice(*column)) for row in pairwise(row_ends) for column in pairwise(column_ends)]
