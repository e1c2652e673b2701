"""Screen proposals from a user's hint: one point inside the screen, or its four corners.

Figure 8 of Gizonzac, Pitié and Kokaram (2007) shows such a tool without describing it. The strongest straight
edges above, below and beside the point are combined into quadrilaterals, which are ranked by how much of
their outline is an edge. This finds dark pages too, and a lecturer hides only a part of one side.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from compositor.analysis.detection.brightness_proposals import propose_bright_areas, select_distinct_areas
from compositor.analysis.features.luma_pyramid import LumaPyramid
from compositor.analysis.parameters import DEFAULT_ANALYSIS_PARAMETERS, AnalysisParameters
from compositor.analysis.parameters.detection import HintProposalParameters
from compositor.core.errors import InputError
from compositor.imaging.filters import apply_gaussian_blur
from compositor.imaging.geometry import Placement, Point, is_convex, sort_corners_clockwise
from compositor.numeric.arrays import FloatImage, Indices, Matrix, Points, Vector

MIN_WORKING_HEIGHT_PIXELS = 8
MEDIAN_FILTER_PIXELS = 5
PEAK_NEIGHBORHOOD = np.ones((15, 5), np.uint8)  # (slopes, offsets)
# The horizontal and the vertical side that meet at each corner, as indices of (top, right, bottom, left).
CORNER_SIDES = ((0, 3), (0, 1), (2, 1), (2, 3))


class _SideLines(NamedTuple):
    """The candidate lines `v = offset + slope * u` for one side, where u runs along that side."""

    offsets: Vector
    slopes: Vector
    cumulative_edges: Matrix  # (lines, length + 1): the running sum of the gradient toward the hinted point.


def propose_from_hint(
    pyramid: LumaPyramid,
    points: Sequence[Point],
    parameters: AnalysisParameters = DEFAULT_ANALYSIS_PARAMETERS,
) -> list[Placement]:
    """Return the areas that may be the screen around one point, the best first, or the area of four corners.

    `points` are in frame pixels, and corners may be in any order.

    Raises:
        InputError: `points` are neither one point in the frame nor the corners of a convex quadrilateral.
    """
    hint = np.array(points, float).reshape(-1, 2)
    if len(hint) not in (1, 4) or not np.isfinite(hint).all():
        raise InputError(
            "the screen hint must be one point inside the screen or its four corners, as finite X,Y pairs, "
            f"got {_format_points(hint)}"
        )
    if len(hint) == 4:
        return [Placement(_order_corners(hint), pyramid.frame_size)]
    if (hint < 0).any() or (hint > pyramid.frame_size).any():
        width, height = pyramid.frame_size
        raise InputError(
            f"the screen hint {_format_points(hint)} is outside the frame of {width}x{height}: "
            "give a point on the screen"
        )
    bright_areas = [
        area
        for area in propose_bright_areas(pyramid, parameters.brightness_proposals)
        if (np.abs(area.map_frame_to_page(hint) - 0.5) < 0.5).all()
    ]
    outlines = _propose_outlines(pyramid, hint[0], parameters)
    return select_distinct_areas(
        [*outlines[:1], *bright_areas[:2], *outlines[1:]],
        parameters.hint_proposals.max_proposal_count,
        parameters.brightness_proposals.duplicate_distance_widths,
    )


def _format_points(points: Points) -> str:
    return " ".join(f"{x:g},{y:g}" for x, y in points) or "no points"


def _order_corners(corners: Points) -> Points:
    """Return `corners` clockwise. A clockwise order is kept, which allows for a rotated camera.

    Raise `InputError` if the (4, 2) `corners` form no convex quadrilateral.
    """
    ordered = corners if is_convex(corners) else sort_corners_clockwise(corners)
    if not is_convex(ordered):
        raise InputError(
            f"the screen hint's points {_format_points(corners)} do not outline a convex quadrilateral: "
            "give the screen's four corners"
        )
    return ordered


def _propose_outlines(
    pyramid: LumaPyramid, point: Vector, all_parameters: AnalysisParameters
) -> list[Placement]:
    """Return the quadrilaterals of straight edges around `point`, the best first.

    `point` is (x, y) in frame pixels.
    """
    parameters = all_parameters.hint_proposals
    limits = all_parameters.brightness_proposals
    working_width = parameters.working_width_pixels
    working_height = round(working_width * pyramid.luma.shape[0] / pyramid.luma.shape[1])
    size = working_width, max(MIN_WORKING_HEIGHT_PIXELS, working_height)
    scale = np.divide(pyramid.frame_size, size)
    # The median filter removes text, whose lines are edges too.
    luma = cv2.medianBlur(cv2.resize(pyramid.luma, size, interpolation=cv2.INTER_AREA), MEDIAN_FILTER_PIXELS)
    gradient_y, gradient_x = np.gradient(
        apply_gaussian_blur(luma.astype(np.float32), parameters.blur_sigma_pixels)
    )
    norm = np.hypot(gradient_y, gradient_x) + parameters.half_weight_gradient
    x, y = point / scale - 0.5
    top, bottom = (_find_side_lines(gradient_y / norm, x, y, direction, parameters) for direction in (-1, 1))
    left, right = (
        _find_side_lines((gradient_x / norm).T, y, x, direction, parameters) for direction in (-1, 1)
    )

    sides = top, right, bottom, left
    line_indices = np.indices([len(side.offsets) for side in sides]).reshape(4, -1)
    corners = np.stack(
        [
            _intersect_lines(
                sides[horizontal], line_indices[horizontal], sides[vertical], line_indices[vertical]
            )
            for horizontal, vertical in CORNER_SIDES
        ],
        1,
    )
    scores = np.ones(len(corners))  # The geometric mean over the sides, times the priors.
    for side_index, (side, indices) in enumerate(zip(sides, line_indices, strict=True)):
        ends = np.sort(corners[:, [side_index, (side_index + 1) % 4], side_index % 2], 1)
        scores *= _measure_edge_strength(side, indices, ends, parameters.dark_interior_weight) ** 0.25
    lengths = np.linalg.norm(corners - np.roll(corners, -1, 1), axis=2) + 1e-6
    widths = lengths[:, ::2].mean(1)
    heights = lengths[:, 1::2].mean(1)
    aspect_ratios = widths / heights
    area_fractions = widths * heights / luma.size
    aspect_z_scores = np.log(aspect_ratios / parameters.expected_aspect_ratio) / parameters.log_aspect_sigma
    scores *= area_fractions**parameters.area_exponent * np.exp(-0.5 * aspect_z_scores**2)
    scores *= (
        (area_fractions > limits.min_area_fraction)
        & (aspect_ratios > limits.min_aspect_ratio)
        & (aspect_ratios < limits.max_aspect_ratio)
    )
    return [
        Placement((corners[index] + 0.5) * scale, pyramid.frame_size)
        for index in np.argsort(-scores)[: parameters.max_candidate_count]
        if scores[index] > 0 and is_convex(corners[index])
    ]


def _find_side_lines(
    edges: FloatImage, column: float, row: float, direction: int, parameters: HintProposalParameters
) -> _SideLines:
    """Return the strongest near-horizontal lines in `edges`, followed by the image's border.

    `edges` is the normalized vertical gradient. The lines pass above (`direction` is -1) or below (1) the
    point at `column` and `row`.
    """
    row_count, column_count = edges.shape
    slopes = np.linspace(-parameters.max_slope, parameters.max_slope, parameters.slope_count)
    profiles = np.empty((len(slopes), row_count, column_count), np.float32)
    for profile, slope in zip(profiles, slopes, strict=True):
        shear = np.array([[1, 0, 0], [slope, 1, -slope * column]])
        profile[:] = cv2.warpAffine(
            edges, shear, (column_count, row_count), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
        )
    strength = np.zeros((len(slopes), row_count), np.float32)
    for radius in parameters.edge_radii_pixels:
        strength += np.abs(profiles[..., max(0, round(column) - radius) : round(column) + radius].mean(-1))
    strength[:, (np.arange(row_count) - row) * direction < 1] = 0
    peaks = np.argwhere((strength == cv2.dilate(strength, PEAK_NEIGHBORHOOD)) & (strength > 0))
    slope_indices, rows = peaks[np.argsort(-strength[tuple(peaks.T)])[: parameters.lines_per_side]].T
    inward_edges = np.vstack(
        [-direction * profiles[slope_indices, rows], np.full(column_count, parameters.frame_border_weight)]
    )
    return _SideLines(
        np.r_[rows - slopes[slope_indices] * column, -0.5 if direction < 0 else row_count - 0.5],
        np.r_[slopes[slope_indices], 0],
        np.pad(inward_edges.cumsum(1), ((0, 0), (1, 0))),
    )


def _intersect_lines(
    horizontal: _SideLines, horizontal_indices: Indices, vertical: _SideLines, vertical_indices: Indices
) -> Points:
    """Return the (n, 2) intersections, in working pixels, of the n pairs of lines that the indices select."""
    offset = horizontal.offsets[horizontal_indices]
    slope = horizontal.slopes[horizontal_indices]
    vertical_slope = vertical.slopes[vertical_indices]
    x = (vertical.offsets[vertical_indices] + vertical_slope * offset) / (1 - vertical_slope * slope)
    return np.c_[x, offset + slope * x]


def _measure_edge_strength(
    side: _SideLines, line_indices: Indices, ends: Matrix, dark_interior_weight: float
) -> Vector:
    """Return the mean edge strength, from 0 to 1, of n lines between their (n, 2) ascending `ends`.

    `ends` are working pixels along the side. The strength is the absolute mean of the normalized inward
    gradient, multiplied by `dark_interior_weight` if the interior is darker than the exterior.
    """
    sums = side.cumulative_edges
    start, stop = np.rint(ends + 0.5).astype(int).clip(0, sums.shape[1] - 1).T
    mean = (sums[line_indices, stop] - sums[line_indices, start]) / np.maximum(stop - start, 1)
    return np.maximum(mean, -dark_interior_weight * mean)
