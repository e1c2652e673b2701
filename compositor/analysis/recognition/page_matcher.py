"""Recognition of the page on one screen: shortlist the pages, score them, and verify the best one.

A `page` is an index into `DeckCollection.slides`. The screen is rectified to `MATCHING_SIZE` and divided into
(rows, columns) square cells. Detail is band-passed luma, and an inlier is a cell whose detail matches.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from compositor.analysis.features.band_pass import (
    CellMoments,
    apply_band_pass,
    compute_cell_means,
    compute_gradients,
    compute_mean_product,
    find_covered_cells,
)
from compositor.analysis.features.luma_pyramid import LumaPyramid
from compositor.analysis.parameters.recognition import RecognitionParameters
from compositor.analysis.recognition.displacement import find_displaced_cells
from compositor.analysis.recognition.heading_check import has_other_text
from compositor.analysis.recognition.likelihood import estimate_gain_field, find_correlated_cells, score_pages
from compositor.analysis.recognition.page_database import (
    MATCHING_SIZE,
    PageDatabase,
    compute_shortlist_descriptor,
)
from compositor.imaging.geometry import Placement, compute_cell_centers
from compositor.numeric.arrays import FloatImage, Mask, Matrix, Points

STRUCTURE_TENSOR_FLOOR = 0.1  # Keeps the cornerness of a flat cell at 0.


@dataclass(frozen=True)
class PageMatchScores:
    """The result of matching one screen in one frame against the pages."""

    log_likelihood_ratios: dict[int, float]  # Relative to a blank screen, for each page that was examined.
    page: int  # The most likely one, to which the other fields refer.
    inlier_ratio: float  # The weighted fraction of the comparable cells that match, from 0 to 1.
    inlier_count: float  # The weighted number of matching cells that have text or images.
    inlier_points: Points  # float32 (n, 2), the page coordinates of the matching cells.
    is_accepted: bool  # Whether the page is on the screen, given that a screen is at this placement.
    is_verified: bool  # Whether this match alone shows that a screen is at this placement.
    has_other_heading: bool = False  # The body matches, but the heading has other text.

    @property
    def best_score(self) -> float:
        """The log-likelihood ratio of `page` to a blank screen."""
        return self.log_likelihood_ratios[self.page]


class _ScreenFeatures(NamedTuple):
    """What the verification of every candidate page shares. Masks are (rows, columns)."""

    detail: FloatImage
    valid_cells: Mask
    occluded_cells: Mask
    noise_energy: float
    blur_sigma: float


class _CellComparison(NamedTuple):
    """The (rows, columns) comparison of the gradients of a page and of a screen."""

    cornerness: FloatImage  # From 0 for a straight edge to 1 for text.
    correlation: FloatImage
    is_sharp: Mask  # Whether the screen has detail along the line of text.


def match_page(
    pyramid: LumaPyramid,
    placement: Placement,
    database: PageDatabase,
    extra_pages: Iterable[int] = (),
    body_only: bool = False,
    use_shortlist: bool = True,
) -> PageMatchScores:
    """Return the most likely page on the screen at `placement`, with its scores. It may not be accepted.

    The candidates are those `extra_pages` that are valid indices and, with `use_shortlist`, a shortlist by
    descriptor. `body_only` excludes the heading and the footer, which stay in position when an edit moves the
    text.
    """
    parameters = database.parameters
    screen, in_frame_mask = pyramid.rectify(placement, MATCHING_SIZE)
    existing_pages = (page for page in extra_pages if 0 <= page < len(database))
    shortlist = _shortlist_pages(screen, database) if use_shortlist else ()
    pages = sorted({*shortlist, *existing_pages})
    valid_cells = find_covered_cells(in_frame_mask)
    if body_only:
        valid_cells &= find_body_rows(len(valid_cells), parameters)[:, None]
    blur_sigma = database.estimate_blur_sigma(placement, MATCHING_SIZE)

    border = parameters.border_pixels
    detail = apply_band_pass(_replace_border(screen, border, cv2.BORDER_REPLICATE))
    detail = _replace_border(detail, border, cv2.BORDER_CONSTANT)
    energy = compute_mean_product(detail, detail)
    noise_energy = parameters.min_noise_energy
    if valid_cells.any():
        noise_energy = max(
            noise_energy, float(np.percentile(energy[valid_cells], parameters.noise_percentile))
        )
    page_details = [
        _replace_border(database.get_detail(page, blur_sigma), border, cv2.BORDER_CONSTANT) for page in pages
    ]
    moments = [
        CellMoments(
            compute_mean_product(page_detail, page_detail), compute_mean_product(page_detail, detail), energy
        ).apply_mask(valid_cells)
        for page_detail in page_details
    ]
    page_lumas = database.cell_lumas[pages]
    scores, occluded_cells = score_pages(
        page_details, moments, page_lumas, compute_cell_means(screen), valid_cells, noise_energy, parameters
    )
    screen_features = _ScreenFeatures(detail, valid_cells, occluded_cells, noise_energy, blur_sigma)

    def verify_candidate(index: int) -> PageMatchScores:
        scores_by_page = dict(zip(pages, scores.tolist(), strict=True))
        return _verify_page(
            pages[index], page_details[index], moments[index], scores_by_page, screen_features, database
        )

    order = np.argsort(-scores, kind="stable").tolist()
    best = verify_candidate(order[0])
    if not best.has_other_heading:
        return best
    for rank, index in enumerate(order[1 : parameters.max_near_duplicate_count], 1):
        if scores[index] > best.best_score / 2:
            scores[order[:rank]] = scores[index] / 2  # The rejected pages must not outscore this one.
            candidate = verify_candidate(index)
            if candidate.is_accepted and not candidate.has_other_heading:
                return candidate
    return replace(
        best, inlier_ratio=parameters.near_duplicate_inlier_ratio, is_accepted=False, is_verified=False
    )


def find_body_rows(row_count: int, parameters: RecognitionParameters) -> Mask:
    """Return the (row_count,) mask of a page's rows that lie between its heading and its footer."""
    rows = np.arange(row_count)
    first_row = parameters.heading_height_fraction * row_count
    return (rows >= first_row) & (rows < (1 - parameters.footer_height_fraction) * row_count)


def _verify_page(
    page: int,
    page_detail: FloatImage,
    moments: CellMoments,
    scores_by_page: dict[int, float],
    screen: _ScreenFeatures,
    database: PageDatabase,
) -> PageMatchScores:
    """Return the scores of `page`, accepted and verified according to its weighted inlier and outlier cells.

    `scores_by_page` holds log-likelihood ratios, and is only copied to the result. Another heading sets
    `has_other_heading`, but does not clear `is_accepted`.
    """
    parameters = database.parameters
    cornerness, correlation, is_sharp = _compare_cells(page_detail, screen.detail, moments, parameters)
    is_inlier = find_correlated_cells(moments, screen.noise_energy, parameters) & (
        correlation > parameters.min_directional_correlation
    )
    cell_weights = database.compute_cell_weights(page)
    inlier_weight = (cell_weights * np.maximum(cornerness, parameters.edge_weight))[is_inlier].sum()
    is_outlier = screen.valid_cells & (correlation < parameters.max_outlier_correlation)
    outlier_weights = _compute_outlier_weights(moments, screen, cell_weights, parameters) * is_outlier
    # Defocus removes the detail of letters but not of text lines, which does not contradict the page.
    is_defocused = ~is_sharp & (moments.correlation > parameters.min_inlier_correlation)
    outlier_weights[is_defocused] *= parameters.missing_weight

    inlier_count = float(cornerness[is_inlier].sum()) / max(1.0, screen.blur_sigma) ** 2
    has_enough_inliers = inlier_count >= parameters.min_verified_inlier_cells
    inlier_ratio = _compute_inlier_ratio(inlier_weight, outlier_weights, parameters)
    # The offset search is expensive, so it runs only where it can change the decision.
    if (
        has_enough_inliers
        and parameters.min_inlier_ratio / 2 < inlier_ratio < parameters.conclusive_inlier_ratio
    ):
        outlier_weights[find_displaced_cells(page_detail, screen.detail, parameters)] = 0
        inlier_ratio = _compute_inlier_ratio(inlier_weight, outlier_weights, parameters)
    is_accepted = inlier_ratio >= parameters.min_inlier_ratio

    is_text = cornerness > parameters.edge_weight
    legible_count = np.count_nonzero(is_inlier & is_text & (correlation > parameters.min_legible_correlation))
    has_other_heading = False
    if is_accepted and legible_count >= parameters.min_legible_fraction * inlier_count:
        heading_outliers = (outlier_weights == 1) & is_text & is_sharp
        heading_outliers[round(parameters.heading_height_fraction * len(heading_outliers)) :] = False
        has_other_heading = has_other_text(page_detail, screen.detail, heading_outliers, parameters)
    return PageMatchScores(
        log_likelihood_ratios=scores_by_page,
        page=page,
        inlier_ratio=inlier_ratio,
        inlier_count=inlier_count,
        inlier_points=compute_cell_centers(is_inlier.shape)[is_inlier].astype(np.float32),
        is_accepted=is_accepted,
        is_verified=is_accepted and has_enough_inliers,
        has_other_heading=has_other_heading,
    )


def _compute_inlier_ratio(
    inlier_weight: float, outlier_weights: Matrix, parameters: RecognitionParameters
) -> float:
    """Return `inlier_weight`, a sum over cells, as a fraction of the weight of all inliers and outliers.

    `outlier_weights` is (rows, columns). Their sum is discounted above `ample_inlier_cells`.
    """
    # A large amount of matching text is no coincidence, however much else has been edited.
    discount = max(1.0, inlier_weight / parameters.ample_inlier_cells) ** 0.5
    total_weight = inlier_weight + outlier_weights.sum() / discount + parameters.prior_outlier_cells
    return float(inlier_weight / total_weight)


def _shortlist_pages(screen: FloatImage, database: PageDatabase) -> list[int]:
    """Return the pages whose descriptors best match the rectified `screen`, possibly with repeats."""
    parameters = database.parameters
    correlations = database.shortlist_descriptors @ compute_shortlist_descriptor(screen)
    order = np.argsort(-correlations)[: parameters.max_shortlist_count].tolist()
    cutoff = parameters.shortlist_score_ratio * correlations[order[0]]
    close_pages = [page for page in order if correlations[page] > cutoff > parameters.min_shortlist_cutoff]
    return order[: parameters.min_shortlist_count] + close_pages


def _replace_border(image: FloatImage, width: int, border_type: int) -> FloatImage:
    """Return a copy of `image` whose outer `width` pixels are filled by an OpenCV border mode."""
    return cv2.copyMakeBorder(image[width:-width, width:-width], width, width, width, width, border_type)


def _compare_cells(
    page_detail: FloatImage,
    screen_detail: FloatImage,
    moments: CellMoments,
    parameters: RecognitionParameters,
) -> _CellComparison:
    """Correlate the page with the screen in each cell, separately along x and y where the page has text.

    Any line of text correlates with any other, and with the edge of a blackboard. Only the same text also
    correlates along the line, so a cell of text must match in both directions.
    """
    page_x, page_y = compute_gradients(page_detail)
    screen_x, screen_y = compute_gradients(screen_detail)
    moments_x = CellMoments.from_images(page_x, screen_x)
    moments_y = CellMoments.from_images(page_y, screen_y)
    determinant = moments_x.page_energy * moments_y.page_energy - compute_mean_product(page_x, page_y) ** 2
    squared_trace = (moments_x.page_energy + moments_y.page_energy) ** 2 + STRUCTURE_TENSOR_FLOOR
    cornerness = np.clip(
        parameters.cornerness_gain * determinant / squared_trace - parameters.cornerness_offset, 0, 1
    )
    directional_correlation = np.minimum(moments_x.correlation, moments_y.correlation)
    gradient_noise = np.percentile(moments_x.screen_energy, parameters.gradient_noise_percentile)
    return _CellComparison(
        cornerness,
        np.where(cornerness > 0, directional_correlation, moments.correlation),
        moments_x.screen_energy > parameters.min_visible_noise_ratio * gradient_noise,
    )


def _compute_outlier_weights(
    moments: CellMoments, screen: _ScreenFeatures, cell_weights: Matrix, parameters: RecognitionParameters
) -> Matrix:
    """Return the (rows, columns) weight with which each cell counts against the page if it does not match.

    `cell_weights` is from `PageDatabase.compute_cell_weights`. It applies in full where both the page and the
    screen have detail. The weight is less if only one has detail or the cell is occluded, and 0 if neither
    has.
    """
    expected_energy = estimate_gain_field(moments, screen.noise_energy, parameters) ** 2 * moments.page_energy
    has_content = moments.page_energy > parameters.min_content_energy
    median_energy = float(np.median(expected_energy[has_content])) if has_content.any() else 0.0
    min_energy = max(
        parameters.min_visible_noise_ratio * screen.noise_energy,
        parameters.min_relative_energy * median_energy,
    )
    is_on_page = has_content & (expected_energy > min_energy)
    is_on_screen = moments.screen_energy > min_energy
    return np.select(
        [screen.occluded_cells, is_on_page & is_on_screen, is_on_page, is_on_screen],
        [
            parameters.occluded_weight * is_on_page,
            cell_weights,
            parameters.missing_weight * cell_weights,
            parameters.extra_weight,
        ],
    )
