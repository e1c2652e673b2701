"""Thin differences between a frame and its plate: fresh ink, pointers, and content that has come or gone."""

from dataclasses import dataclass

import numpy as np

from compositor.imaging.morphology import count_mask_pixels, dilate_image, erode_image, keep_seeded_components
from compositor.matting.background import Background
from compositor.matting.frame_comparison import FrameComparison
from compositor.numeric.arrays import Mask


@dataclass(frozen=True)
class AnnotationParameters:
    """Settings of `find_annotations`."""

    seed_sigmas: float = 6.0
    contrast_fraction: float = 0.11  # Of the screen's contrast.
    edge_fraction: float = 0.3  # Of the local range: vibration and a codec move edges.
    extent_ratio: float = 0.5  # Of the seeds' threshold.
    min_seed_cells: int = 2


def find_annotations(
    comparison: FrameComparison, unoccluded: Mask, background: Background, parameters: AnnotationParameters
) -> Mask:
    """Return the `unoccluded` cells that differ from the plate, with a margin. Masks cover the box."""
    residual = comparison.from_plate
    min_codes = np.float32(parameters.edge_fraction) * background.edges[comparison.box]
    min_codes += parameters.contrast_fraction * background.contrast_luma
    score = np.minimum(
        residual.z_score * np.float32(1 / parameters.seed_sigmas), residual.magnitude / min_codes
    )
    seeds = (score > 1) & erode_image(unoccluded, 1)
    if count_mask_pixels(seeds) < parameters.min_seed_cells:
        return np.zeros_like(seeds)
    candidates = dilate_image((score > parameters.extent_ratio) & unoccluded, 1)
    return dilate_image(keep_seeded_components(candidates, seeds, parameters.min_seed_cells), 1)


def find_hands(annotations: Mask, visible: Mask, radius_cells: int) -> Mask:
    """Return the regions of `annotations` that overlap `~visible` and lie within `radius_cells` of it.

    The cells outside `visible` are fixtures and the screen's edge.
    """
    near_edge = dilate_image(~visible, radius_cells)
    touching = keep_seeded_components(annotations & near_edge, ~visible, 1)
    return touching & ~keep_seeded_components(annotations, annotations & ~near_edge, 1)
