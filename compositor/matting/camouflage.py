"""Continuation of a body into a fill of its own color, such as dark clothes in front of a black image.

The residual says nothing there, so the nearby cells outside the fill vote. An outline that runs along the
fill's edge gains a lobe within the fill, and one that only crosses the edge gains nothing.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from compositor.imaging.color import compute_channel_max
from compositor.imaging.filters import apply_gaussian_blur
from compositor.imaging.morphology import close_gaps, dilate_image, erode_image, keep_seeded_components
from compositor.matting.frame_comparison import FrameComparison
from compositor.numeric.arrays import Mask
from compositor.numeric.robust import select_median

SAMPLE_STEP_CELLS = 7


@dataclass(frozen=True)
class CamouflageParameters:
    """Settings of `find_camouflaged_body`. A `_fraction` is of the screen's width."""

    color_count: int = 3  # The body's colors are the means of this many groups, by brightness.
    tolerance_ratio: float = 0.15  # Of the body's median residual, in each channel.
    min_fill_radius_cells: int = 2  # Text is thinner.
    vote_sigma_fraction: float = 0.05
    fill_vote: float = 0.1  # Against the body, relative to the vote of a cell of open screen.
    closing_radius_fraction: float = 0.03  # Of the gaps between a lobe and the body.


def find_camouflaged_body(
    comparison: FrameComparison, body: Mask, width_cells: float, parameters: CamouflageParameters
) -> Mask:
    """Return the cells in which `body` probably continues unseen. Masks cover the box of `comparison`.

    Those cells lie in page content of the body's color. `width_cells` is the width of the screen.
    """
    visible = comparison.visible
    radius = parameters.min_fill_radius_cells
    fill = erode_image(_match_body_colors(comparison, body, parameters) & visible, radius)
    if not (fill & dilate_image(body, 2 * radius)).any():
        return np.zeros_like(body)
    fill = dilate_image(fill, radius + 1) & visible  # The extra cell is the blur of its edge.
    votes = np.where(fill, -parameters.fill_vote, np.where(body, 1, -1)) * visible
    support = apply_gaussian_blur(votes.astype(np.float32), parameters.vote_sigma_fraction * width_cells)
    lobes = keep_seeded_components(fill & (support > 0), dilate_image(body, 1), 1) & ~body
    closing_radius = round(parameters.closing_radius_fraction * width_cells)
    gaps = close_gaps(body | lobes, closing_radius) & dilate_image(lobes, 2 * closing_radius)
    return (lobes | gaps) & visible & ~body


def _match_body_colors(comparison: FrameComparison, body: Mask, parameters: CamouflageParameters) -> Mask:
    """Return the cells in which the page's content has one of the main colors of `body`."""
    matches = np.zeros_like(body)
    cells = np.flatnonzero(body)[::SAMPLE_STEP_CELLS]
    if len(cells) < parameters.color_count:
        return matches
    colors = comparison.camera.reshape(-1, 3)[cells]
    tolerance = parameters.tolerance_ratio * select_median(comparison.from_plate.magnitude.ravel()[cells])
    for group in np.array_split(colors[np.argsort(colors[:, 1])], parameters.color_count):
        color = group.mean(0, np.float64)
        matches |= cv2.inRange(comparison.plate, color - tolerance, color + tolerance) > 0
    if not matches.any():
        return matches
    # A blurred outline has the color of the blank screen.
    return matches & (compute_channel_max(cv2.absdiff(comparison.plate, comparison.blank)) > 2 * tolerance)
