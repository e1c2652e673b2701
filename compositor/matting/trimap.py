"""The matte of one frame: a soft trimap from its labels, and the references from which alpha is computed."""

from dataclasses import dataclass, field
from typing import Protocol

import cv2
import numpy as np

from compositor.imaging.filters import BoxSlices, apply_box_filter, apply_gaussian_blur, compute_masked_means
from compositor.imaging.morphology import dilate_image, erode_image, find_bounding_box
from compositor.matting.background import Background
from compositor.matting.foreground import BlurredBodyParameters, estimate_blurred_alpha
from compositor.matting.frame_comparison import FrameComparison
from compositor.numeric.arrays import FloatImage, Mask

OUTLINE_RAMP = 0.3
"""The blend ramps the smoothed masks from this value to 1 minus it, which gives a round, soft outline."""


@dataclass(frozen=True)
class TrimapParameters:
    """Settings of `build_matte`."""

    blurred_body: BlurredBodyParameters = field(default_factory=BlurredBodyParameters)
    # An outline with less contrast than the sum of these is too noisy to refine pixel by pixel.
    low_contrast_codes: float = 8.0
    low_contrast_sigmas: float = 14.0
    max_contrast_ratio: float = 1.3  # Of the mean residual just inside the outline.
    outline_sigma_cells: float = 0.9
    blank_preference_codes: float = 0.5  # The blank screen is the reference unless the plate is this nearer.


class MatteGrid(Protocol):
    """The cells on which the frames of one screen are compared with its plate."""

    width_cells: float  # Of the screen.
    interior_mask: Mask  # The cells that can be judged.

    def extend_to_edge(self, mask: Mask, box: BoxSlices) -> Mask:
        """Return `mask`, which covers `box`, on the whole grid and continued beyond `interior_mask`."""
        ...


@dataclass(frozen=True)
class Labels:
    """What each cell shows, apart from the page."""

    body: Mask
    shadow: Mask
    annotations: Mask


@dataclass(frozen=True)
class Matte:
    """Images of `box` of the grid. Outside it there is only page."""

    box: BoxSlices
    outer: FloatImage  # 1 wherever something may be in front.
    inner: FloatImage  # 1 wherever something is.
    background: FloatImage  # (rows, columns, 3) R'G'B' of the screen behind it.
    contrast: FloatImage  # How far the nearby foreground is from that, in code values.
    sigma: FloatImage  # Of `background`.
    annotated: FloatImage  # 1 where the screen differs from the plate, and is taken from the frame.
    page_color: FloatImage  # (rows, columns, 3) R'G'B' of the page that corresponds to `background`.
    unoccluded: FloatImage  # 1 where that content is in view.
    contrast_gain: tuple[float, ...]  # From the camera's red, green and blue to the page's.


def build_matte(
    comparison: FrameComparison,
    background: Background,
    labels: Labels,
    grid: MatteGrid,
    parameters: TrimapParameters,
) -> Matte:
    """Return the matte for `labels`, which cover the box of `comparison`."""
    box = comparison.box
    fixtures = background.fixtures[box]
    if labels.annotations.any():
        annotated = apply_box_filter(labels.annotations.astype(np.float32), 3)
        plate, page_color = _select_references(comparison, background, labels.annotations, parameters)
    else:
        annotated = np.zeros(labels.body.shape, np.float32)
        plate = comparison.plate
        page_color = background.page[box]

    contrast, is_low_contrast = _measure_contrast(
        comparison, labels.body, grid.interior_mask[box], parameters
    )
    # A low-contrast outline is segmented too small, and a strong one includes its blur.
    body = labels.body | (dilate_image(labels.body & ~fixtures, 1) & is_low_contrast)
    outer = grid.extend_to_edge(body, box)[box]
    inner = erode_image(outer, 1) | (outer & is_low_contrast) | erode_image(fixtures, 2)
    inner_alpha = apply_gaussian_blur(inner.astype(np.float32), parameters.outline_sigma_cells)

    visible = comparison.visible
    moving = body & ~background.near_fixtures[box]
    alpha = estimate_blurred_alpha(
        moving,
        comparison.from_blank.magnitude,
        visible,
        background.detail[box],
        grid.width_cells,
        parameters.blurred_body,
    )
    if alpha is not None:
        # The blend takes `inner` through a ramp, and would estimate alpha from too short a range.
        is_blurred = dilate_image(moving, 2) & visible
        np.copyto(inner_alpha, OUTLINE_RAMP + (1 - 2 * OUTLINE_RAMP) * alpha + (alpha == 1), where=is_blurred)
        contrast[is_blurred] = contrast.max()
        inner_alpha[~visible] = np.maximum(inner_alpha, dilate_image(alpha, 3) * outer)[~visible]
    return Matte(
        box=box,
        outer=apply_gaussian_blur(outer.astype(np.float32), parameters.outline_sigma_cells),
        inner=inner_alpha,
        background=plate,
        contrast=contrast,
        sigma=comparison.error + np.float32(comparison.exposure.noise),
        annotated=annotated,
        page_color=page_color,
        unoccluded=(~dilate_image(body | labels.shadow, 1)).astype(np.float32),
        contrast_gain=background.contrast_gain,
    )


def _select_references(
    comparison: FrameComparison, background: Background, annotations: Mask, parameters: TrimapParameters
) -> tuple[FloatImage, FloatImage]:
    """Return the plate and the page within the box, blank where the plate's content has gone.

    Both are RGB, and only cells at `annotations` are blanked. The plate is exposure-compensated.
    """
    plate = comparison.plate.copy()
    page_color = background.page[comparison.box].copy()
    near = find_bounding_box(annotations, 4)
    excess = comparison.from_blank.magnitude[near] - comparison.from_plate.magnitude[near]
    is_blank = apply_box_filter(excess, 5) < parameters.blank_preference_codes
    weight = apply_box_filter((dilate_image(annotations[near], 1) & is_blank).astype(np.float32), 3)
    plate[near] = cv2.blendLinear(plate[near], comparison.blank[near], 1 - weight, weight)
    page_color[near] += weight[..., None] * (background.blank_page - page_color[near])
    return plate, page_color


def _measure_contrast(
    comparison: FrameComparison, body: Mask, interior: Mask, parameters: TrimapParameters
) -> tuple[FloatImage, Mask]:
    """Return the residual of the nearby foreground in code values, and where that is too low to refine.

    The outline is compared with the body just inside it, or where that is thin with its largest residual.
    """
    core = erode_image(body, 2)
    (core_codes,) = compute_masked_means([comparison.occlusion.magnitude], core, 9)
    has_core = dilate_image(core, 4)
    contrast = dilate_image(comparison.from_plate.magnitude * interior, 2)
    min_codes = parameters.low_contrast_sigmas * comparison.exposure.noise + parameters.low_contrast_codes
    is_low_contrast = np.where(has_core, core_codes, contrast) < min_codes
    np.minimum(contrast, parameters.max_contrast_ratio * core_codes, out=contrast, where=has_core)
    return contrast, is_low_contrast
