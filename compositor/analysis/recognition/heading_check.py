"""Rejection of a near-duplicate slide, which has a page's body under another heading.

Build steps and annotations only add content to a page or remove it, and an edit may move its heading. Other
text at the heading's position makes it another slide.

Detail is (h, w) band-passed luma at `MATCHING_SIZE`, of the page or of the rectified screen.
"""

from itertools import pairwise

import cv2
import numpy as np

from compositor.analysis.features.band_pass import CELL_PIXELS, compute_gradients
from compositor.analysis.parameters.recognition import RecognitionParameters
from compositor.imaging.morphology import find_bounding_box
from compositor.numeric.arrays import FloatImage, Mask


def has_other_text(
    page_detail: FloatImage, screen_detail: FloatImage, outlier_cells: Mask, parameters: RecognitionParameters
) -> bool:
    """Return whether the page's text in `outlier_cells` is absent from the screen at every nearby offset.

    `outlier_cells` (rows, columns) are the heading cells that do not match. The result is False if they are
    too few, or if the words have the same lengths and positions, which a codec keeps when it smears the
    letters. Otherwise the weighted median correlation of horizontal segments decides.
    """
    if np.count_nonzero(outlier_cells) < parameters.min_heading_outlier_cells:
        return False
    radius = parameters.heading_search_radius_pixels
    rows, columns = find_bounding_box(outlier_cells, 0)
    top = rows.start * CELL_PIXELS
    bottom = rows.stop * CELL_PIXELS
    box = np.s_[top:bottom, columns.start * CELL_PIXELS : columns.stop * CELL_PIXELS]
    page_words, screen_words = (
        _compute_word_gradient(detail, parameters.word_blur_pixels)[box]
        for detail in (page_detail, screen_detail)
    )
    word_correlation = cv2.matchTemplate(screen_words, page_words, cv2.TM_CCORR_NORMED).item()
    if word_correlation > parameters.min_word_correlation:
        return False
    page_gradient = compute_gradients(page_detail)[0]
    screen_gradient = np.pad(compute_gradients(screen_detail)[0], radius)
    segment_count = max(1, round((columns.stop - columns.start) / parameters.heading_segment_cells))
    edges = np.linspace(columns.start * CELL_PIXELS, columns.stop * CELL_PIXELS, segment_count + 1).astype(
        int
    )
    correlations = [
        cv2.matchTemplate(
            screen_gradient[top : bottom + 2 * radius, left : right + 2 * radius],
            page_gradient[top:bottom, left:right],
            cv2.TM_CCORR_NORMED,
        ).max()
        for left, right in pairwise(edges)
    ]
    outlier_counts = np.add.reduceat(outlier_cells[:, : columns.stop].sum(0), edges[:-1] // CELL_PIXELS)
    return bool(np.median(np.repeat(correlations, outlier_counts)) < parameters.min_heading_correlation)


def _compute_word_gradient(detail: FloatImage, sigma_pixels: float) -> FloatImage:
    """Return the horizontal gradient of `detail` after a horizontal blur that merges a word's letters."""
    return compute_gradients(cv2.GaussianBlur(detail, (0, 0), sigma_pixels, sigmaY=1))[0]
