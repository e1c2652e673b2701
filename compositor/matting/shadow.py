"""Separation of cast shadows from the people who cast them.

A shadow is the body's silhouette, shifted. So a foreground cell whose shifted position is open screen casts
no shadow and is one, and a cell that casts such a shadow is body. That geometry is the prior log-odds of each
cell, and its color gives the likelihood ratio. Color decides where clothes differ from the shadow, and
geometry where they do not.
"""

from dataclasses import dataclass, field

import cv2
import numpy as np

from compositor.imaging.color import RGB_TO_OPPONENT
from compositor.imaging.filters import apply_gaussian_blur
from compositor.imaging.morphology import (
    ConnectedComponents,
    count_mask_pixels,
    dilate_image,
    erode_image,
    find_bounding_box,
    keep_seeded_components,
)
from compositor.matting.residual import Exposure
from compositor.matting.shadow_color import (
    ColorHistogram,
    ShadowColorParameters,
    ShadowColors,
    compare_shadow_colors,
)
from compositor.numeric.arrays import Array, FloatImage, Indices, Mask, Vector


@dataclass(frozen=True)
class ShadowParameters:
    """A `_fraction` is of the screen's width. Log-odds are those of shadow against body."""

    color: ShadowColorParameters = field(default_factory=ShadowColorParameters)
    min_ambient_codes: float = 24.0  # Below this a camera shows a shadow and a dark jacket alike.
    strip_count: int = 6
    histogram_decay: float = 0.93  # Per frame.

    max_offset_fraction: float = 0.13  # From a body to its shadow.
    min_offset_cells: float = 3.5  # A narrower band is the blur of any dark outline.
    offset_decay: float = 0.98  # Per frame.
    offset_memory_weight: float = 2.0  # Of the earlier frames' mean scores, against this frame's.
    offset_retention_weight: float = 6.0  # The same, against a frame that contradicts the chosen offset.
    offset_evidence_bias: float = -0.5  # With no shadow in view, every offset must score below zero.
    min_offset_score: float = 1.0  # The evidence, summed over the band.
    max_offset_evidence: float = 2.0
    max_penumbra_evidence: float = 0.0  # A body's blurred outline looks like a penumbra.

    band_log_odds: float = 2.0  # The cell casts no shadow, and something casts one on it.
    caster_log_odds: float = -2.0
    uncast_log_odds: float = -1.5  # Nothing could cast a shadow on the cell.
    outer_log_odds: float = -1.0  # Any other cell within the offset's length of the open screen,
    inner_log_odds: float = -4.0  # and beyond it.
    hysteresis_log_odds: float = 0.5
    seed_log_odds: float = 1.5
    min_seed_cells: int = 3
    max_core_light_fraction: float = 0.35  # Of the projector's light. The shadow of an arm is all penumbra.
    smoothing_sigma_cells: float = 1.0
    body_depth_fraction: float = 0.055  # What lies deeper in the silhouette is sampled as body color.

    min_umbra_density: float = 0.035  # That of a color about one tolerance from the umbra's.
    min_similar_density: float = 0.003  # The same for about two tolerances.
    max_similar_ratio: float = 0.2  # Of the area of the body's far side.
    min_completed_ratio: float = 0.5  # Of an umbra's area. With more of it labeled, all of it is shadow.
    remnant_radius_fraction: float = 0.008  # A thinner remnant is merged into its shadow.
    min_island_ratio: float = 0.8  # Of its area, that has a shadow's or a penumbra's color.


@dataclass(frozen=True)
class _GeometricPrior:
    """What the silhouette alone says about each foreground cell, for one offset."""

    log_odds: FloatImage
    certain_body: Mask
    far_side: Mask  # The part of `certain_body` on which nothing could cast a shadow.


class ShadowSegmenter:
    """Segments the frames of one grid in order, with running estimates of body color and shadow offset."""

    def __init__(self, width_cells: float, parameters: ShadowParameters) -> None:
        """Start with empty histograms and offset scores. `width_cells` is the width of the screen."""
        self._width_cells = width_cells
        self._parameters = parameters
        self._max_offset_cells = round(parameters.max_offset_fraction * width_cells)
        self._mean_scores = np.zeros((2 * self._max_offset_cells + 1,) * 2, np.float32)
        offsets = np.indices(self._mean_scores.shape) - self._max_offset_cells
        self._is_short_offset = np.hypot(*offsets) < parameters.min_offset_cells
        self._foreground_colors = ColorHistogram(1, parameters.color)
        self._body_colors = ColorHistogram(parameters.strip_count, parameters.color)

    def segment_frame(
        self,
        camera: FloatImage,
        plate: FloatImage,
        foreground: Mask,
        changed: Mask,
        visible: Mask,
        previous: Array,
        surround: Vector,
        exposure: Exposure,
    ) -> Mask:
        """Return the cells of `foreground`, and of its thin surroundings in `changed`, that are shadow.

        `camera` and `plate` are R'G'B' code values on the grid of the masks, and `plate` is already
        exposure-compensated: `exposure` supplies only the noise. `surround` is the (3,) color of the unlit
        screen outside the page. `changed` masks the cells that differ from `plate`, and `visible` those that
        can be judged. `previous` is int8: 1 where the last frame had shadow, and -1 where it had body. The
        call updates the running estimates.
        """
        parameters = self._parameters
        shadow = np.zeros_like(foreground)
        if RGB_TO_OPPONENT[0] @ surround < parameters.min_ambient_codes or not foreground.any():
            return shadow
        box = find_bounding_box(foreground, self._max_offset_cells)
        foreground, changed, visible = (mask[box].copy() for mask in (foreground, changed, visible))
        is_open = visible & ~foreground
        colors = compare_shadow_colors(
            camera[box], plate[box], foreground, changed, visible, surround, exposure, parameters.color
        )
        offset = self._estimate_offset(colors, foreground, is_open)
        if offset is None:
            return shadow
        geometry = self._compute_prior(foreground, is_open, visible, offset)
        log_odds = geometry.log_odds + self._body_colors.update_frame(
            colors, geometry.certain_body, foreground, parameters.histogram_decay
        )
        log_odds += np.float32(parameters.hysteresis_log_odds) * previous[box]
        labeled = self._threshold_log_odds(log_odds, colors, foreground)
        if labeled.any():
            labeled |= self._complete_umbras(labeled, colors, foreground, geometry.far_side)
            shadow[box] = self._absorb_remnants(labeled, colors, foreground, changed, is_open)
        return shadow

    def _estimate_offset(self, colors: ShadowColors, foreground: Mask, is_open: Mask) -> Indices | None:
        """Return the (x, y) shift in cells from the body to its shadow, or None if there is no shadow.

        The best shift is the one whose band of cells that cast no shadow has the most shadow-like colors.
        `is_open` masks the visible cells outside `foreground`. The call updates the foreground's histogram
        and the mean offset scores.
        """
        parameters = self._parameters
        # The whole foreground's histogram does not depend on an earlier offset, so no error persists.
        evidence = self._foreground_colors.update_frame(
            colors, foreground, foreground, parameters.histogram_decay
        )
        evidence += np.float32(parameters.offset_evidence_bias)
        limit = np.float32(parameters.max_offset_evidence)
        upper_limit = np.where(colors.has_umbra_luma, limit, np.float32(parameters.max_penumbra_evidence))
        evidence = np.minimum(np.maximum(evidence, -limit), upper_limit) * foreground

        margin = self._max_offset_cells
        rows, columns = find_bounding_box(foreground, 0)
        padded = cv2.copyMakeBorder(is_open.view(np.uint8), *(margin,) * 4, cv2.BORDER_CONSTANT)
        window = padded[rows.start : rows.stop + 2 * margin, columns.start : columns.stop + 2 * margin]
        scores = cv2.matchTemplate(window.astype(np.float32), evidence[rows, columns], cv2.TM_CCORR)
        scores[self._is_short_offset] = 0
        support = scores.clip(0)
        self._mean_scores += np.float32(1 - parameters.offset_decay) * (support - self._mean_scores)
        x, y = cv2.minMaxLoc(support + parameters.offset_memory_weight * self._mean_scores)[3]
        # A remembered offset lapses when this frame contradicts it, as when the shadow leaves the screen.
        total_score = scores[y, x] + parameters.offset_retention_weight * self._mean_scores[y, x]
        return np.subtract((x, y), margin) if total_score >= parameters.min_offset_score else None

    def _compute_prior(
        self, foreground: Mask, is_open: Mask, visible: Mask, offset: Indices
    ) -> _GeometricPrior:
        """Classify `foreground` by what lies `offset` before and after each cell: open screen, or not.

        `is_open` masks the visible cells outside `foreground`. `offset` is the (x, y) shift in cells from the
        body to its shadow.
        """
        parameters = self._parameters
        has_no_caster = _shift_mask(is_open, offset) & foreground
        casts_none = _shift_mask(is_open, -offset) & foreground
        band = casts_none & ~has_no_caster
        is_uncast = has_no_caster & ~casts_none
        is_caster = _shift_mask(band, -offset) & foreground
        depth = cv2.distanceTransform((~is_open).view(np.uint8), cv2.DIST_L2, 3)
        offset_length = float(np.hypot(*offset))
        casts_off_screen = ~_shift_mask(visible, -offset)

        prior = np.full(foreground.shape, parameters.outer_log_odds, np.float32)
        prior[depth > offset_length] = parameters.inner_log_odds
        # The band may lie at the screen's edge, where nothing shows whether a cell casts a shadow.
        prior[casts_off_screen & ~_shift_mask(is_open, 2 * offset)] = 0
        prior[is_caster] = parameters.caster_log_odds
        prior[is_uncast] = parameters.uncast_log_odds
        prior[is_caster & is_uncast] = parameters.caster_log_odds + parameters.uncast_log_odds
        # Where perspective enlarges a shadow, its border fits neither class, and color decides.
        prior[has_no_caster & casts_none] = parameters.outer_log_odds
        prior[band] = parameters.band_log_odds
        is_deep = depth > max(offset_length, parameters.body_depth_fraction * self._width_cells)
        certain_body = is_uncast | is_caster | (foreground & is_deep & ~casts_off_screen)
        return _GeometricPrior(prior, certain_body, is_uncast)

    def _threshold_log_odds(self, log_odds: FloatImage, colors: ShadowColors, foreground: Mask) -> Mask:
        """Return the regions with positive smoothed `log_odds` around a confident, dark core."""
        parameters = self._parameters
        total = apply_gaussian_blur(log_odds * foreground, parameters.smoothing_sigma_cells)
        support = apply_gaussian_blur(foreground.astype(np.float32), parameters.smoothing_sigma_cells)
        shadow = foreground & (total > 0)
        core = shadow & (colors.has_umbra_luma | (colors.light_fraction < parameters.max_core_light_fraction))
        return keep_seeded_components(
            shadow & dilate_image(core, parameters.color.penumbra_cells),
            core & (total > np.float32(parameters.seed_log_odds) * support),
            parameters.min_seed_cells,
        )

    def _complete_umbras(self, shadow: Mask, colors: ShadowColors, foreground: Mask, far_side: Mask) -> Mask:
        """Return the regions of `foreground` that have the umbra's color and lie largely within `shadow`.

        Perspective makes a shadow wider than any one offset. No region is returned if much of `far_side`, the
        body that faces away from the shadow, has a similar color, since the region may then be body.
        """
        parameters = self._parameters
        similar_count = count_mask_pixels(
            far_side & ~shadow & (colors.density > parameters.min_similar_density)
        )
        if similar_count > parameters.max_similar_ratio * count_mask_pixels(far_side):
            return np.zeros_like(shadow)
        umbra = foreground & ~far_side & (colors.density > parameters.min_umbra_density)
        regions = ConnectedComponents(umbra)
        min_area = parameters.min_completed_ratio * regions.sum_values(umbra)
        return regions.select_components(regions.sum_values(shadow) > min_area)

    def _absorb_remnants(
        self, shadow: Mask, colors: ShadowColors, foreground: Mask, changed: Mask, is_open: Mask
    ) -> Mask:
        """Return `shadow` plus the thin remnants of `foreground` beside it, and small shadow-colored regions.

        Those regions must be adjacent, and may include `changed` cells outside `foreground`. `is_open` masks
        the visible cells outside `foreground`.
        """
        parameters = self._parameters
        body = foreground & ~shadow
        near_shadow = dilate_image(shadow, 4)
        is_sliver = ~dilate_image(erode_image(body, 1), 1) & (colors.is_shaded | dilate_image(is_open, 1))
        body &= ~(is_sliver & near_shadow)
        radius = round(parameters.remnant_radius_fraction * self._width_cells)
        shadow = foreground & ~keep_seeded_components(
            body, erode_image(body, radius) | (body & ~near_shadow), 1
        )

        rest = (foreground | (changed & ~dilate_image(shadow, 2))) & ~shadow
        islands = ConnectedComponents(rest)
        area = islands.sum_values(rest)
        is_island = islands.sum_values(colors.is_shaded) > parameters.min_island_ratio * area
        is_island &= islands.sum_values(dilate_image(shadow, 3)) > 0
        is_island &= area < count_mask_pixels(shadow)
        return shadow | islands.select_components(is_island)


def _shift_mask(mask: Mask, offset: Indices) -> Mask:
    """Return `mask` moved by the (x, y) `offset`, padded with False."""
    matrix = np.array([[1, 0, offset[0]], [0, 1, offset[1]]], np.float32)
    return cv2.warpAffine(mask.view(np.uint8), matrix, mask.shape[::-1], flags=cv2.INTER_NEAREST).view(bool)
