"""The decision whether a screen shows a full page, or only a slide that lies within that page.

Both fit the slide's content equally well, so the rest of the page decides. It may be the speaker's notes, so
the full page is selected only if the rest is visible on the screen.
"""

import numpy as np

from compositor.analysis.features.band_pass import compute_mean_product
from compositor.analysis.features.luma_pyramid import LumaPyramid
from compositor.analysis.parameters.detection import CropParameters
from compositor.analysis.recognition.page_database import MATCHING_SIZE, PageDatabase
from compositor.analysis.recognition.page_matcher import PageMatchScores, match_page
from compositor.imaging.geometry import Placement, compute_cell_centers
from compositor.numeric.arrays import Mask, Points
from compositor.plan.model import Crop

POINTS_PER_SIDE = 40


def select_crop(
    pyramid: LumaPyramid,
    placement: Placement,
    scores: PageMatchScores,
    database: PageDatabase,
    parameters: CropParameters,
) -> tuple[Placement, int]:
    """Return the placement and page index of what the screen shows: a full page, or one slide within it.

    `scores` is the match at `placement`, which may be of either kind. The index is into
    `DeckCollection.slides`.
    """
    slides = database.decks.slides
    full_page, *cropped_pages = database.decks.list_slides_on_page(scores.page)
    if not cropped_pages:
        return placement, full_page
    if scores.page == full_page:
        cropped_page = max(
            cropped_pages, key=lambda page: _is_inside_crop(scores.inlier_points, slides[page].crop).sum()
        )
        full_placement = placement
    else:
        cropped_page = scores.page
        left, top, right, bottom = slides[cropped_page].crop
        origin = np.tile([left, top], 2)
        scale = np.tile([right - left, bottom - top], 2)
        full_placement = placement.get_subregion(*(np.array([0, 0, 1, 1]) - origin) / scale)
    crop = slides[cropped_page].crop
    if _is_full_page_shown(pyramid, full_placement, full_page, crop, database, parameters):
        return full_placement, full_page
    return full_placement.get_subregion(*crop), cropped_page


def _is_full_page_shown(
    pyramid: LumaPyramid,
    placement: Placement,
    page: int,
    crop: Crop,
    database: PageDatabase,
    parameters: CropParameters,
) -> bool:
    """Return whether the screen shows the content of `page` outside `crop`, or if it has none, its margin.

    `placement` is that of the full page. The margin is shown if it is lit along half of the outline of
    `crop`.
    """
    detail = database.get_detail(page, database.estimate_blur_sigma(placement, MATCHING_SIZE))
    has_content = compute_mean_product(detail, detail) > database.parameters.min_content_energy
    clearance = parameters.clearance_fraction
    is_outside = ~_is_inside_crop(compute_cell_centers(has_content.shape), crop, clearance)
    content_count = np.count_nonzero(has_content & is_outside)
    if content_count >= parameters.min_outer_content_cells:
        scores = match_page(pyramid, placement, database, extra_pages=(page,))
        inlier_count = np.count_nonzero(~_is_inside_crop(scores.inlier_points, crop, clearance))
        return scores.page == page and bool(inlier_count >= parameters.min_confirmed_fraction * content_count)

    screen, in_frame_mask = pyramid.rectify(placement, MATCHING_SIZE)
    offset = parameters.edge_offset_fraction
    inner_points = _sample_crop_outline(crop, -offset)
    outer_points = _sample_crop_outline(crop, offset)
    is_on_page = ((outer_points > offset / 2) & (outer_points < 1 - offset / 2)).all(1)
    inner_pixels, outer_pixels = (
        tuple((points[is_on_page] * MATCHING_SIZE).astype(int).T[::-1])
        for points in (inner_points, outer_points)
    )
    min_ratios = np.interp(
        database.lumas[page][inner_pixels],
        (0, 255),
        (parameters.min_margin_to_black_ratio, parameters.min_margin_to_white_ratio),
    )
    is_lit = (screen[outer_pixels] > min_ratios * screen[inner_pixels])[in_frame_mask[outer_pixels]]
    # A margin that is out of the frame is no evidence, and the page may have notes there.
    return bool(2 * is_lit.sum() >= max(len(is_lit), is_on_page.sum() / 2))


def _is_inside_crop(points: Points, crop: Crop, margin: float = 0.0) -> Mask:
    """Return which of the (..., 2) page `points` lie inside `crop`, enlarged by `margin` on each side."""
    is_inside = (points > np.subtract(crop[:2], margin)) & (points < np.add(crop[2:], margin))
    return is_inside[..., 0] & is_inside[..., 1]


def _sample_crop_outline(crop: Crop, offset: float) -> Points:
    """Return (n, 2) points along the four sides of `crop`, at `offset` outside it, or inside if negative.

    All are in page coordinates, from 0 to 1.
    """
    left, top, right, bottom = crop
    x = np.linspace(left, right, POINTS_PER_SIDE + 2)[1:-1]
    y = np.linspace(top, bottom, POINTS_PER_SIDE + 2)[1:-1]
    top_y, bottom_y, left_x, right_x = (
        np.full(POINTS_PER_SIDE, value)
        for value in (top - offset, bottom + offset, left - offset, right + offset)
    )
    return np.c_[np.r_[x, x, left_x, right_x], np.r_[top_y, bottom_y, y, y]]
