"""Segmentation of a residual into solid foreground: people, their shadows, and objects."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from compositor.imaging.filters import apply_box_filter, compute_local_range
from compositor.imaging.morphology import (
    ConnectedComponents,
    close_gaps,
    dilate_image,
    erode_image,
    keep_seeded_components,
)
from compositor.matting.residual import Residual
from compositor.numeric.arrays import FloatImage, Mask
from compositor.numeric.robust import select_median


@dataclass(frozen=True)
class ForegroundParameters:
    """Settings of `segment_foreground`. A `_radius_fraction` is of the screen's width."""

    seed_sigmas: float = 5.0
    extent_sigmas: float = 2.8
    low_contrast_extent_sigmas: float = 1.95
    min_extent_sigmas: float = 1.4
    low_contrast_sigmas: float = 14.0  # A body that stands out by less has regions that do not at all.
    hysteresis_ratio: float = 0.8  # Of the extent's threshold, for cells that were foreground a frame ago.
    background_ratio: float = 0.55  # Of the extent's threshold. A cell below it is certainly screen.
    stroke_height_ratio: float = 0.4  # Of the nearby residual: a blurred stroke has its drawn width there.
    min_core_ratio: float = 0.08  # Of the core's residual.
    edge_ratio: float = 0.22  # Of the nearby residual. Less is the blur outside an outline.
    core_radius_fraction: float = 0.008  # More than a pen stroke, less than a forearm.
    limb_radius_fraction: float = 0.05  # How far a thin limb, such as a finger, extends from the core.
    closing_radius_fraction: float = 0.016
    max_hole_radius_fraction: float = 0.06


@dataclass(frozen=True)
class BlurredBodyParameters:
    """Settings of `estimate_blurred_alpha`."""

    min_size_fraction: float = 0.12  # Of the screen's width: the side of a square of the body's area.
    max_blur_fraction: float = 0.15  # Of the screen's width.
    min_peak_codes: float = 50.0  # The peak of the mean residual, by depth within the outline.
    max_outline_ratio: float = 0.5  # Of the peak, just inside the outline.
    edge_quantile: float = 0.9  # Of the residual's local range within the body,
    max_step_ratio: float = 0.35  # which is at most this much of the peak.
    plateau_ratio: float = 0.85  # Of the peak, where the blur ends.
    opaque_ratio: float = 0.65  # Of the largest residual nearby: a face stands out less than hair.


DEFAULT_BLURRED_BODY_PARAMETERS = BlurredBodyParameters()


def segment_foreground(
    seed_residual: Residual,
    residual: Residual,
    visible: Mask,
    previous: Mask | None,
    width_cells: float,
    parameters: ForegroundParameters,
    get_separation: Callable[[Mask], FloatImage] | None = None,
    measured: FloatImage | float = 0.0,
) -> Mask:
    """Return the thick regions that differ from the background, with their holes filled.

    A region starts where `seed_residual` is large, and extends as far as `residual` is. `visible` masks the
    cells that can be judged, and `previous` is the last frame's result. `get_separation` gives the z-score
    that the mean color of a mask would have in each cell. `measured` is 1 where the background is measured,
    and 0 where it is predicted. `width_cells` is the width of the screen.
    """
    core_radius = max(2, round(parameters.core_radius_fraction * width_cells))
    core = _find_core(seed_residual, visible, core_radius, parameters)
    if not core.any():
        return core
    is_low_contrast = select_median(residual.z_score[core]) < parameters.low_contrast_sigmas
    threshold = parameters.low_contrast_extent_sigmas if is_low_contrast else parameters.extent_sigmas
    # A strong occluder shades the screen around it. What is always covered may be a low-contrast object.
    core_codes = select_median(seed_residual.magnitude[core])
    min_codes = np.float32(parameters.min_core_ratio * core_codes / 2) * (1 + measured)
    z_score = np.minimum(residual.z_score, residual.magnitude * np.float32(threshold) / (min_codes + 1e-3))
    if get_separation and not is_low_contrast:
        # In front of content with the body's color, the threshold lies half way between the two.
        z_score *= threshold / (get_separation(core) / 2).clip(parameters.min_extent_sigmas, threshold)
    score = apply_box_filter(cv2.threshold(z_score * visible, 2 * threshold, 0, cv2.THRESH_TRUNC)[1], 3)

    candidates = score > threshold
    if previous is not None:
        candidates |= previous & (score > parameters.hysteresis_ratio * threshold)
    candidates &= visible
    body = keep_seeded_components(candidates, core, 2)
    thick = erode_image(body | ~visible, core_radius + 1) & body
    limb_radius = round(parameters.limb_radius_fraction * width_cells)
    body = keep_seeded_components(body & dilate_image(thick | core, limb_radius), core, 2)

    is_background = erode_image(score < parameters.background_ratio * threshold, 1)
    gap_radius = max(2, round(parameters.closing_radius_fraction * width_cells * (1 + is_low_contrast)))
    body |= close_gaps(body, gap_radius) & (is_low_contrast | ~dilate_image(is_background, 1))
    body |= _find_holes(~body & visible, is_background, parameters.max_hole_radius_fraction * width_cells)
    if is_low_contrast:
        return body & visible
    return _trim_outline_blur(body, seed_residual.magnitude * visible, visible, parameters.edge_ratio)


def _find_core(residual: Residual, visible: Mask, radius: int, parameters: ForegroundParameters) -> Mask:
    """Return the cells around which `residual` is large throughout `radius` cells."""
    nearby_peak = dilate_image(residual.magnitude * visible, 2)
    is_near_peak = residual.magnitude > parameters.stroke_height_ratio * nearby_peak
    core = erode_image(((residual.z_score > parameters.seed_sigmas) & is_near_peak) | ~visible, radius)
    core &= erode_image(visible, 1)
    return core


def _find_holes(gaps: Mask, is_background: Mask, max_radius: float) -> Mask:
    """Return the components of `gaps` to fill: tiny ones, and small ones mostly outside `is_background`.

    A small one has less area than a circle of `max_radius` cells, and a tiny one less than 1/30 of that.
    """
    holes = ConnectedComponents(gaps, connect_diagonals=False)
    area = holes.sum_values(gaps)
    max_area = np.pi * max_radius**2
    return holes.select_components(
        (area < max_area / 30) | ((area < max_area) & (holes.sum_values(is_background) < area / 3))
    )


def _trim_outline_blur(body: Mask, magnitude: FloatImage, visible: Mask, edge_ratio: float) -> Mask:
    """Return `body` without outline cells whose residual `magnitude` is below `edge_ratio` of the local peak.

    At a high-contrast outline, the segmentation threshold includes the blur outside it.
    """
    is_blur = dilate_image(~body & visible, 2) & (magnitude < edge_ratio * dilate_image(magnitude, 2))
    return body & close_gaps(body & ~is_blur, 2) & visible


def estimate_blurred_alpha(
    body: Mask,
    magnitude: FloatImage,
    visible: Mask,
    detail: Mask,
    width_cells: float,
    parameters: BlurredBodyParameters = DEFAULT_BLURRED_BODY_PARAMETERS,
) -> FloatImage | None:
    """Return the opacity of a large `body` that is blurred, from its residual `magnitude`.

    A sharp body, whose residual is as large just inside its outline as further in, gives None. `detail` masks
    the plate's edges, which show through a blurred outline. `magnitude` is in code values, `width_cells` is
    the width of the screen, and the result is from 0 to 1. A small or low-contrast body also gives None.
    """
    if np.count_nonzero(body) < (parameters.min_size_fraction * width_cells) ** 2:
        return None
    body = body & visible
    depth = cv2.distanceTransform((body | ~visible).view(np.uint8), cv2.DIST_L2, 3)
    rings = np.minimum(depth[body], parameters.max_blur_fraction * width_cells).astype(np.intp)
    profile = np.bincount(rings, magnitude[body]) / np.maximum(np.bincount(rings), 10)
    if len(profile) < 6:
        return None
    peak = profile.max()
    if peak < parameters.min_peak_codes or profile[:4].max() > parameters.max_outline_ratio * peak:
        return None
    # Dark clothes within a paler outline, such as a bare arm's, give the same profile, but have sharp edges.
    steps = compute_local_range(magnitude, 1)[body & erode_image(visible & ~detail, 2)]
    if not len(steps) or np.quantile(steps, parameters.edge_quantile) > parameters.max_step_ratio * peak:
        return None
    blur_cells = np.float32(np.argmax(profile > parameters.plateau_ratio * peak))
    opaque = parameters.opaque_ratio * dilate_image(magnitude * body, int(blur_cells) // 2 + 2).clip(peak)
    return np.maximum(magnitude / opaque, 2 * depth / blur_cells - 1).clip(0, 1).astype(np.float32) * body
