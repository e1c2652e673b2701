"""Screen proposals from brightness: quadrilaterals that contrast with their surround."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from compositor.analysis.features.luma_pyramid import LumaPyramid
from compositor.analysis.parameters.detection import BrightnessProposalParameters
from compositor.imaging.geometry import Placement, compute_corner_distance, is_convex, sort_corners_clockwise
from compositor.numeric.arrays import Array, Plane, Points
from compositor.numeric.robust import select_median

MEDIAN_FILTER_PIXELS = 3
PERCENTILE_STRIDE_PIXELS = 3
OPENING_KERNEL = np.ones((5, 5), np.uint8)
EDGE_DILATION_KERNEL = np.ones((2, 2), np.uint8)
OUTLINE_SIZE = (96, 72)  # The size at which an outline's contrast is measured.


def propose_bright_areas(pyramid: LumaPyramid, parameters: BrightnessProposalParameters) -> list[Placement]:
    """Return the areas that may be screens, the largest and most sharply outlined first."""
    width = parameters.working_width_pixels
    size = width, max(1, round(width * pyramid.luma.shape[0] / pyramid.luma.shape[1]))
    luma = cv2.medianBlur(cv2.resize(pyramid.luma, size, interpolation=cv2.INTER_AREA), MEDIAN_FILTER_PIXELS)
    scale = np.divide(pyramid.frame_size, size)
    min_area = parameters.min_area_fraction * luma.size
    candidates = [
        area
        for mask in _segment_luma(luma, parameters)
        for contour in cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        if (corners := _fit_quadrilateral(contour, min_area, parameters.min_fill_fraction)) is not None
        for area in _split_into_pages(Placement(corners * scale, pyramid.frame_size), parameters)
    ]
    candidates.sort(
        key=lambda area: -measure_outline_contrast(pyramid, area, parameters) * area.mean_size[0] ** 0.5
    )
    return select_distinct_areas(
        candidates, parameters.max_proposal_count, parameters.duplicate_distance_widths
    )


def select_distinct_areas(
    areas: Iterable[Placement], max_count: int, min_distance_widths: float
) -> list[Placement]:
    """Return up to `max_count` of `areas` in order, skipping each that is near one already selected.

    Near means a `compute_corner_distance` of at most `min_distance_widths`.
    """
    selected: list[Placement] = []
    for area in areas:
        if len(selected) < max_count and all(
            compute_corner_distance(other, area) > min_distance_widths for other in selected
        ):
            selected.append(area)
    return selected


def measure_outline_contrast(
    pyramid: LumaPyramid, area: Placement, parameters: BrightnessProposalParameters
) -> float:
    """Return the luma contrast across the outline of `area`, in code values, regardless of its sign.

    Each side's contrast is the absolute value of the median, along that side, of inside minus outside luma.
    The result is their power mean with exponent 1/2, so a weak side lowers it more than in an arithmetic
    mean. Only sides with more than `min_visible_side_fraction` in the frame count; with fewer than two, it is
    0.
    """
    screen, in_frame_mask = pyramid.rectify(area, OUTLINE_SIZE, margin=2)
    steps = []
    for image, mask in ((screen, in_frame_mask), (screen.T, in_frame_mask.T)):
        for direction in (1, -1):
            # Two rows outside the area and two inside it, without the corners.
            rows = image[::direction][:4, 4:-4]
            is_visible = mask[::direction][0, 4:-4]
            if np.count_nonzero(is_visible) > parameters.min_visible_side_fraction * len(is_visible):
                steps.append(abs(select_median((rows[2] + rows[3] - rows[0] - rows[1])[is_visible])) / 2)
    return float(np.mean(np.sqrt(steps)) ** 2) if len(steps) > 1 else 0.0


def _segment_luma(luma: Plane, parameters: BrightnessProposalParameters) -> Iterator[Plane]:
    """Yield uint8 masks of the pixels above each threshold, and then of the pixels that are on no edge."""
    subsampled = luma[::PERCENTILE_STRIDE_PIXELS, ::PERCENTILE_STRIDE_PIXELS]
    low, high = np.percentile(subsampled, parameters.threshold_percentiles)
    fractions = np.arange(1, parameters.threshold_count + 1) / (parameters.threshold_count + 1)
    for threshold in low + (high - low) * fractions**parameters.threshold_exponent:
        yield cv2.morphologyEx((luma > threshold).view(np.uint8), cv2.MORPH_OPEN, OPENING_KERNEL)
    for threshold in parameters.canny_thresholds:
        yield 255 - cv2.dilate(cv2.Canny(luma, threshold / 2, threshold), EDGE_DILATION_KERNEL)


def _fit_quadrilateral(contour: Array, min_area: float, min_fill_fraction: float) -> Points | None:
    """Return the (4, 2) corners around an OpenCV `contour`, or None if it is too small or another shape.

    `min_area` is in square pixels. The contour must cover `min_fill_fraction` of a convex quadrilateral.
    """
    area = cv2.contourArea(contour)
    if area < min_area or len(hull := cv2.convexHull(contour)) < 4:
        return None
    corners = cv2.approxPolyN(hull.astype(np.float32), 4).reshape(-1, 2)
    if len(corners) != 4 or area < min_fill_fraction * cv2.contourArea(corners):
        return None
    corners = sort_corners_clockwise(corners)
    corners = corners + 0.5 + 0.5 * np.sign(corners - corners.mean(0))  # Contours join pixel centers.
    return corners.astype(float) if is_convex(corners) else None


def _split_into_pages(area: Placement, parameters: BrightnessProposalParameters) -> list[Placement]:
    """Return `area` if it has the aspect ratio of one page, its two halves if of two pages, or else none."""
    width, height = area.mean_size
    if parameters.max_aspect_ratio < width / height < parameters.max_dual_aspect_ratio:
        return [area.get_subregion(0, 0, 0.5, 1), area.get_subregion(0.5, 0, 1, 1)]
    return [area] if parameters.min_aspect_ratio < width / height <= parameters.max_aspect_ratio else []
