"""Detection of slides on pages that also contain margins, other slides (handouts) or speaker's notes.

The crops are only candidates. They are indexed together with the full pages, and the analysis of the video
decides which of them the screen shows.

A box is (left, top, right, bottom), as fractions of the page's width and height.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import pymupdf

from compositor.deck.loader import Deck
from compositor.deck.mupdf_lock import lock_mupdf
from compositor.deck.parameters import PageLayoutParameters
from compositor.deck.rasterizer import build_display_list, rasterize_page
from compositor.imaging.geometry import Size
from compositor.numeric.arrays import Mask, Matrix, Plane, Vector
from compositor.plan.model import FULL_PAGE, Crop

PAPER_ASPECT_RATIOS = (2**0.5, 11 / 8.5, 14 / 8.5, 17 / 11)  # ISO 216, Letter, Legal and Tabloid.
SLIDE_ASPECT_RATIOS = (5 / 4, 4 / 3, 14 / 9, 16 / 10, 16 / 9)
BEAMER_THUMBNAIL_DIVISOR = 4  # The thumbnail has a quarter of the slide's width and height.
MAX_RECTANGLE_SEGMENT_COUNT = 4
HORIZONTAL_HALVES = ((0, 0, 0.5, 1), (0.5, 0, 1, 1))
VERTICAL_HALVES = ((0, 0, 1, 0.5), (0, 0.5, 1, 1))
HALF_PAGE_CROPS = (*HORIZONTAL_HALVES, *VERTICAL_HALVES)


@dataclass(frozen=True)
class PageLayout:
    """Where a page has its slides."""

    crops: tuple[Crop, ...] = ()  # In reading order.
    # Whether it may have speaker's notes that only a screen can tell from a slide.
    is_ambiguous: bool = False
    has_slide: bool = True  # False if it only continues the notes of the previous page.


@lock_mupdf()
def find_page_layouts(deck: Deck, parameters: PageLayoutParameters) -> dict[int, PageLayout]:
    """Return the layout of each page by its number. Pages of equal size are assumed to share one."""
    page_numbers_by_size: dict[Size, list[int]] = defaultdict(list)
    for page_number in range(1, deck.page_count + 1):
        rectangle = deck.load_page(page_number).rect
        page_numbers_by_size[round(rectangle.width), round(rectangle.height)].append(page_number)

    layouts: dict[int, PageLayout] = {}
    for (width, height), page_numbers in page_numbers_by_size.items():
        stride = math.ceil(len(page_numbers) / parameters.sampled_page_count)
        sampled_pages = list(map(deck.load_page, page_numbers[::stride]))
        crops = _find_crops(sampled_pages, width / max(height, 1), parameters)
        # A portrait page is no slide, unless it is an exception in its deck, such as a scanned document.
        is_unmarked = not crops and width <= height and 2 * len(page_numbers) > deck.page_count
        half_count = sum(crop in HALF_PAGE_CROPS for crop in crops)
        layouts |= dict.fromkeys(page_numbers, PageLayout(tuple(crops), is_unmarked or half_count == 2))
        if len(crops) == 1 and not half_count and _is_notes_slide(crops[0], parameters):
            for page_number in page_numbers:
                boxes = _find_candidate_boxes(deck.load_page(page_number), parameters)
                if not _contains_box(boxes, crops[0], parameters.box_tolerance_fraction):
                    layouts[page_number] = PageLayout(is_ambiguous=True, has_slide=False)
    return layouts


def _find_crops(
    pages: Sequence[pymupdf.Page], aspect_ratio: float, parameters: PageLayoutParameters
) -> list[Crop]:
    """Return the slide crops that `pages` have in common, or an empty list if none is found.

    `aspect_ratio` is the pages' width over their height.
    """

    def is_listed(ratio: float, listed_ratios: Sequence[float]) -> bool:
        return any(abs(ratio / other - 1) < parameters.aspect_tolerance_fraction for other in listed_ratios)

    if _is_slide_aspect_ratio(aspect_ratio / 2, parameters):
        return _select_slide_halves(pages, HORIZONTAL_HALVES, parameters)
    if is_listed(aspect_ratio * 2, SLIDE_ASPECT_RATIOS):
        halves = _select_slide_halves(pages, VERTICAL_HALVES, parameters)
        crops = _find_slide_boxes(pages, parameters) if len(halves) == 2 else []
        # A box that spans the page's width is the background of one half.
        return crops if crops and all(left > parameters.min_margin_fraction for left, *_ in crops) else halves
    if aspect_ratio <= 1 or is_listed(aspect_ratio, PAPER_ASPECT_RATIOS):
        return _find_slide_boxes(pages, parameters)
    # A page in the shape of a slide usually is one, and its boxes are its content.
    if not all(_has_notes_margins(page, parameters) for page in pages):
        return []
    crops = _find_slide_boxes(pages, parameters)
    return crops if len(crops) == 1 and _is_notes_slide(crops[0], parameters) else []


def _find_slide_boxes(pages: Sequence[pymupdf.Page], parameters: PageLayoutParameters) -> list[Crop]:
    """Return the slide-shaped boxes that recur on `pages`, in reading order."""
    return _select_slide_boxes([_find_candidate_boxes(page, parameters) for page in pages], parameters)


def _has_notes_margins(page: pymupdf.Page, parameters: PageLayoutParameters) -> bool:
    """Return whether `page` is blank on both sides of where a notes page has its slide."""
    band = (0, parameters.max_header_fraction, 1, 0.5)
    luma = _rasterize_luma(page, parameters.thumbnail_size, band)
    margin_pixels = round(parameters.min_landscape_notes_margin_fraction * luma.shape[1])
    return bool(
        np.c_[luma[:, :margin_pixels], luma[:, -margin_pixels:]].min() >= parameters.min_background_luma
    )


def _is_notes_slide(box: Crop | Vector, parameters: PageLayoutParameters) -> bool:
    """Return whether `box` is where a notes page has its slide: centered, near the top, above the notes."""
    left, top, right, bottom = box
    return bool(
        right - left > parameters.min_notes_slide_width_fraction
        and abs((left + right) / 2 - 0.5) < parameters.max_notes_slide_offset_fraction
        and top < parameters.max_notes_slide_top_fraction
        and bottom < parameters.max_notes_slide_bottom_fraction
    )


def _contains_box(boxes: Matrix, box: Crop | Vector, tolerance: float) -> bool:
    """Return whether one of the (n, 4) `boxes` equals `box` to within `tolerance` on every edge."""
    return bool((np.abs(boxes - box).max(1) < tolerance).any())


def _is_slide_aspect_ratio(ratio: float | Vector, parameters: PageLayoutParameters) -> bool | Mask:
    return (parameters.min_slide_aspect_ratio < ratio) & (ratio < parameters.max_slide_aspect_ratio)


def _rasterize_luma(page: pymupdf.Page, size: Size, crop: Crop = FULL_PAGE) -> Plane:
    return cv2.cvtColor(rasterize_page(build_display_list(page), size, crop), cv2.COLOR_RGB2GRAY)


def _select_slide_halves(
    pages: Sequence[pymupdf.Page], halves: tuple[Crop, Crop], parameters: PageLayoutParameters
) -> list[Crop]:
    """Return the half of the double `pages` that is the slide, or both `halves` if that is unknown.

    Beamer puts a thumbnail of the slide in the top right corner of the notes.
    """
    correlations = []
    for page in pages:
        first, second = (_rasterize_luma(page, parameters.half_page_raster_size, half) for half in halves)
        correlations.append(
            [_correlate_thumbnail(first, second, parameters), _correlate_thumbnail(second, first, parameters)]
        )
    correlation_by_half = np.max(correlations, 0)
    if correlation_by_half.max() > parameters.min_thumbnail_correlation:
        return [halves[int(correlation_by_half.argmax())]]
    return list(halves)


def _correlate_thumbnail(slide_luma: Plane, notes_luma: Plane, parameters: PageLayoutParameters) -> float:
    """Return the normalized cross-correlation of `slide_luma` with the top right corner of `notes_luma`.

    Both are reduced to `thumbnail_size`. The result is from -1 to 1, and 0 if either is blank.
    """
    height, width = notes_luma.shape
    corner_luma = notes_luma[: height // BEAMER_THUMBNAIL_DIVISOR, -width // BEAMER_THUMBNAIL_DIVISOR :]
    interior = slice(parameters.thumbnail_border_pixels, -parameters.thumbnail_border_pixels or None)
    expected, observed = (
        cv2.resize(luma, parameters.thumbnail_size, interpolation=cv2.INTER_AREA)[interior, interior]
        for luma in (slide_luma, corner_luma)
    )
    if min(expected.std(), observed.std()) <= parameters.min_thumbnail_sigma:
        return 0.0
    return cv2.matchTemplate(expected, observed, cv2.TM_CCOEFF_NORMED).item()


def _find_candidate_boxes(page: pymupdf.Page, parameters: PageLayoutParameters) -> Matrix:
    """Return the (n, 4) slide-shaped boxes among the fills, strokes, clip paths and images of `page`."""
    path_rectangles = [
        path.get("scissor") or path["rect"]
        for path in page.get_cdrawings(extended=True)
        if len(path.get("items", ())) <= MAX_RECTANGLE_SEGMENT_COUNT
    ]
    image_rectangles = [image["bbox"] for image in page.get_image_info()]
    rotated_rectangles = [
        tuple(pymupdf.Rect(rectangle) * page.rotation_matrix)
        for rectangle in path_rectangles + image_rectangles
    ]
    page_size = (page.rect.width, page.rect.height)
    boxes = np.array(rotated_rectangles).reshape(-1, 4) / np.tile(page_size, 2)
    if not path_rectangles:  # A scanned page has no vector graphics.
        boxes = np.vstack([boxes, _find_printed_regions(page, parameters)])
    boxes = boxes.clip(0, 1)

    widths, heights = (boxes[:, 2:] - boxes[:, :2]).T
    has_margin = np.maximum(boxes[:, :2], 1 - boxes[:, 2:]).max(1) > parameters.min_margin_fraction
    aspect_ratios = widths * page_size[0] / (heights * page_size[1] + 1e-6)
    is_slide_shaped = _is_slide_aspect_ratio(aspect_ratios, parameters)
    is_wide_enough = widths > parameters.min_slide_width_fraction
    return np.unique(boxes[has_margin & is_slide_shaped & is_wide_enough].round(4), axis=0)


def _find_printed_regions(page: pymupdf.Page, parameters: PageLayoutParameters) -> Matrix:
    """Return the (n, 4) boxes of the connected components that are darker than the page background."""
    side_pixels = parameters.scan_raster_side_pixels
    printed_mask = _rasterize_luma(page, (side_pixels, side_pixels)) < parameters.min_background_luma
    statistics = cv2.connectedComponentsWithStats(printed_mask.view(np.uint8))[2][1:]
    origins = statistics[:, :2]
    sizes = statistics[:, 2:4]
    return np.c_[origins, origins + sizes] / side_pixels


def _select_slide_boxes(boxes_by_page: list[Matrix], parameters: PageLayoutParameters) -> list[Crop]:
    """Return the boxes that are slides, in reading order, from the (n, 4) candidates of each page.

    The slides are a group of disjoint, equally sized boxes that recur on most pages.
    """
    tolerance = parameters.box_tolerance_fraction

    def count_pages_with(box: Vector) -> int:
        return sum(_contains_box(boxes, box, tolerance) for boxes in boxes_by_page)

    min_page_count = parameters.min_page_fraction * len(boxes_by_page)
    recurring_boxes = [box for box in np.vstack(boxes_by_page) if count_pages_with(box) >= min_page_count]
    recurring_boxes.sort(key=lambda box: -_compute_area(box))
    groups = [_group_equal_boxes(reference, recurring_boxes, tolerance) for reference in recurring_boxes]

    # A printer driver clips to its printable area, which is larger than the slides but is not a slide. So
    # the group with the most boxes is preferred to the one with the largest area.
    group_areas = [sum(map(_compute_area, group)) for group in groups]
    large_groups = [
        group
        for group, area in zip(groups, group_areas, strict=True)
        if area > max(group_areas) * parameters.min_relative_group_area
    ]
    slide_boxes = max(large_groups, key=len, default=[])
    # The frame around the notes, or the printable area, may be larger than the slide above the notes.
    if len(slide_boxes) == 1:
        slide_boxes = next(
            ([box] for box in recurring_boxes if _is_notes_slide(box, parameters)), slide_boxes
        )
    # The top edge is rounded, so that the boxes of one row are ordered by their left edges.
    return [tuple(box.tolist()) for box in sorted(slide_boxes, key=lambda box: (round(box[1], 2), box[0]))]


def _group_equal_boxes(reference: Vector, boxes: list[Vector], tolerance: float) -> list[Vector]:
    """Greedily select disjoint `boxes` of the size of `reference`, in the given order.

    `tolerance` is a fraction of the page's size, and applies to each edge.
    """
    group: list[Vector] = []
    for box in boxes:
        size_difference = np.abs(box[2:] - box[:2] - reference[2:] + reference[:2]).max()
        if size_difference < 2 * tolerance and all(_are_disjoint(box, other, tolerance) for other in group):
            group.append(box)
    return group


def _compute_area(box: Vector) -> float:
    return float(np.prod(box[2:] - box[:2]))


def _are_disjoint(first_box: Vector, second_box: Vector, tolerance: float) -> bool:
    """Return whether the boxes overlap by less than `tolerance`, a fraction of the page, on either axis."""
    overlap_size = np.minimum(first_box[2:], second_box[2:]) - np.maximum(first_box[:2], second_box[:2])
    return bool((overlap_size < tolerance).any())
