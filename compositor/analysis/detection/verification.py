"""Conversion of a proposed area to a matched page: coarse search, alignment, and acceptance or rejection.

A `page` is an index into `DeckCollection.slides`. A page is accepted if enough of it matches at a given
placement, and verified if that match alone also shows that a screen is there.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from compositor.analysis.detection.crop_selection import select_crop
from compositor.analysis.features.band_pass import normalize_contrast
from compositor.analysis.features.luma_pyramid import LumaPyramid
from compositor.analysis.parameters import DEFAULT_ANALYSIS_PARAMETERS, AnalysisParameters
from compositor.analysis.parameters.detection import VerificationParameters
from compositor.analysis.recognition.page_database import (
    MATCHING_SIZE,
    SEARCH_SIZE,
    SHORTLIST_SIZE,
    PageDatabase,
    compute_shortlist_descriptor,
)
from compositor.analysis.recognition.page_matcher import PageMatchScores, find_body_rows, match_page
from compositor.analysis.registration.direct_alignment import ALIGNMENT_SIZES, align_pages
from compositor.imaging.geometry import Placement, compute_corner_distance, is_convex
from compositor.numeric.arrays import Array, Mask, Matrix

# Page coordinates just outside the left, top, right and bottom sides.
SIDE_PROBE_POINTS = np.array([[-0.03, 0.5], [0.5, -0.03], [1.03, 0.5], [0.5, 1.03]])
COARSE_SIZES = ALIGNMENT_SIZES[:2]
MEDIUM_SIZES = ALIGNMENT_SIZES[1:3]


@dataclass(frozen=True, eq=False)
class ScreenMatch:
    """A placement, with the page scores of the screen there. Matches compare by identity."""

    placement: Placement
    scores: PageMatchScores


def propose_placements(
    pyramid: LumaPyramid,
    area: Placement,
    database: PageDatabase,
    parameters: VerificationParameters = DEFAULT_ANALYSIS_PARAMETERS.verification,
) -> list[tuple[Placement, int]]:
    """Return the (placement, page) pairs that correlate best, over offsets of the sides of `area`.

    At most `max_page_count` pages are returned, the best first. The placements are coarse and not verified.
    """
    width, height = SEARCH_SIZE
    margin = parameters.search_margin_pixels
    screen, in_frame_mask = pyramid.rectify(area, SEARCH_SIZE, margin)
    detail = normalize_contrast(screen) * in_frame_mask
    probes = area.map_page_to_frame(SIDE_PROBE_POINTS)
    is_clipped: Mask = np.any((probes < 0) | (probes > pyramid.frame_size), axis=1)
    if is_clipped.all():
        is_clipped[:] = False  # The full frame is tried only as it is, pillarboxed or letterboxed.
    base_offsets = (
        parameters.side_offsets,
        parameters.top_offsets,
        parameters.side_offsets,
        parameters.bottom_offsets,
    )
    left_offsets, top_offsets, right_offsets, bottom_offsets = (
        sorted({*offsets, *(parameters.clipped_offsets if is_side_clipped else ())})
        for offsets, is_side_clipped in zip(base_offsets, is_clipped, strict=True)
    )
    x_ranges = np.array([(-left, 1 + right) for left, right in product(left_offsets, right_offsets)])
    y_ranges = np.array([(-top, 1 + bottom) for top, bottom in product(top_offsets, bottom_offsets)])
    # The resampling is separable: first every range of rows, and then every range of columns.
    rows = _build_resampling_weights(y_ranges, height, margin).reshape(-1, len(detail)) @ detail
    column_weights = _build_resampling_weights(x_ranges, width, margin).transpose(0, 2, 1)
    descriptors = (rows @ column_weights).reshape(-1, width * height)
    boxes = [(left, top, right, bottom) for left, right in x_ranges for top, bottom in y_ranges]
    norms = np.sqrt(np.einsum("ij,ij->i", descriptors, descriptors)) + 1e-6
    correlations = database.search_descriptors @ descriptors.T / norms
    return [
        (area.get_subregion(*boxes[correlations[page].argmax()]), page)
        for page in np.argsort(-correlations.max(1))[: parameters.max_page_count].tolist()
        if correlations[page].max() > parameters.min_descriptor_correlation
    ]


def find_reflowed_page(
    pyramid: LumaPyramid, placement: Placement, database: PageDatabase, parameters: VerificationParameters
) -> ScreenMatch | None:
    """Return a verified match of a page whose body is shifted vertically, as by an added line.

    The match's placement is `placement` shifted by the same offset. Return None if no page is verified.
    """
    screen = pyramid.rectify(placement, MATCHING_SIZE)[0]
    descriptor = compute_shortlist_descriptor(screen).reshape(SHORTLIST_SIZE[::-1])
    descriptor[~find_body_rows(len(descriptor), database.parameters)] = 0
    descriptor /= np.linalg.norm(descriptor) + 1e-6
    shifts = np.arange(-parameters.max_reflow_pixels, parameters.max_reflow_pixels + 1)
    shifted_descriptors = np.array([np.roll(descriptor, -shift, 0).ravel() for shift in shifts])
    correlations = database.shortlist_descriptors @ shifted_descriptors.T
    correlations[:, np.abs(shifts) <= 1] = 0
    page, shift_index = np.unravel_index(correlations.argmax(), correlations.shape)
    if correlations[page, shift_index] < parameters.min_descriptor_correlation:
        return None
    steps = np.array([-parameters.reflow_step_pixels, 0, parameters.reflow_step_pixels])
    matches = []
    for offset in (shifts[shift_index] + steps) / SHORTLIST_SIZE[1]:
        shifted = placement.get_subregion(0, offset, 1, 1 + offset)
        scores = match_page(pyramid, shifted, database, extra_pages=(int(page),), body_only=True)
        if scores.is_verified:
            matches.append(ScreenMatch(shifted, scores))
    return max(matches, key=lambda match: match.scores.best_score, default=None)


def align_and_verify(
    pyramid: LumaPyramid,
    start: Placement,
    page: int,
    database: PageDatabase,
    parameters: AnalysisParameters = DEFAULT_ANALYSIS_PARAMETERS,
) -> ScreenMatch | None:
    """Return the best page and its refined placement, starting from `page` at `start`, or None if none fits.

    The result may be another page, or a slide within a page. It may also be rejected: its scores say whether
    it is accepted and verified.
    """
    match = _align_best_page(pyramid, start, page, database, parameters)
    if match is None:
        return None
    for _ in range(parameters.verification.max_restart_count):
        distance = compute_corner_distance(match.placement, start)
        if not match.scores.is_accepted or distance < parameters.registration.same_placement_distance_widths:
            break
        start = match.placement
        restarted = _align_best_page(pyramid, start, match.scores.page, database, parameters)
        if restarted and restarted.scores.best_score > match.scores.best_score:
            match = restarted
    start, page = select_crop(pyramid, match.placement, match.scores, database, parameters.crop)
    if page == match.scores.page:
        return match
    recropped = _align_best_page(pyramid, start, page, database, parameters)
    slides = database.decks.slides
    if recropped and bool(slides[page].part) == bool(slides[recropped.scores.page].part):
        return recropped
    return None


def is_plausible_screen(placement: Placement, parameters: VerificationParameters) -> bool:
    """Return whether `placement` is convex, and has a size and an aspect ratio that a screen can have."""
    width, height = placement.mean_size
    min_width, max_width = parameters.width_range_frame_widths
    min_aspect_ratio, max_aspect_ratio = parameters.aspect_ratio_range
    return (
        min_width < width / placement.frame_size[0] < max_width
        and min_aspect_ratio < width / height < max_aspect_ratio
        and is_convex(placement.corners)
    )


def _align_best_page(
    pyramid: LumaPyramid, start: Placement, page: int, database: PageDatabase, parameters: AnalysisParameters
) -> ScreenMatch | None:
    """Alternate between aligning `page` and replacing it by the best page there, for up to three rounds.

    Return None if the fit diverges, is implausible or has too few inliers. A result may not be accepted.
    """
    for sizes in (COARSE_SIZES, MEDIUM_SIZES, MEDIUM_SIZES):
        placement = align_pages([(pyramid, page)], start, database, sizes, parameters.registration)
        if placement is None or not is_plausible_screen(placement, parameters.verification):
            return None
        scores = match_page(pyramid, placement, database, extra_pages=(page,))
        if scores.inlier_ratio < parameters.verification.min_coarse_inlier_ratio:
            return None
        start = placement
        if scores.page == page and sizes == MEDIUM_SIZES:
            break
        page = scores.page
    return ScreenMatch(start, scores)


def _build_resampling_weights(ranges: Matrix, pixel_count: int, margin: int) -> Array:
    """Return the linear interpolation weights that resample each of n ranges of an axis to `pixel_count`.

    `ranges` is (n, 2) in page coordinates. The result is float32 (n, pixel_count, pixel_count + 2 * margin).
    """
    positions = margin + ranges[:, :1] * pixel_count + np.diff(ranges) * (np.arange(pixel_count) + 0.5) - 0.5
    distances = np.abs(positions[..., None] - np.arange(pixel_count + 2 * margin))
    return np.maximum(1 - distances, 0, dtype=np.float32)
