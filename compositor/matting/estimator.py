"""The per-frame matte of one screen, against its clean plate.

Besides its pixels and the plate, a frame depends on the masks of the frame before. While no cell changes,
the previous estimate is returned as it is.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from compositor.imaging.color import compute_luma
from compositor.imaging.filters import BoxSlices
from compositor.imaging.morphology import (
    ConnectedComponents,
    count_mask_pixels,
    dilate_image,
    erode_image,
    find_bounding_box,
    keep_seeded_components,
)
from compositor.matting.annotations import AnnotationParameters, find_annotations, find_hands
from compositor.matting.background import Background
from compositor.matting.camouflage import CamouflageParameters, find_camouflaged_body
from compositor.matting.foreground import ForegroundParameters, segment_foreground
from compositor.matting.frame_comparison import FrameComparison
from compositor.matting.occlusion import correlate_detail
from compositor.matting.residual import Exposure, ExposureParameters, Residual, compute_residual, fit_exposure
from compositor.matting.shadow import ShadowParameters, ShadowSegmenter
from compositor.matting.trimap import Labels, Matte, MatteGrid, TrimapParameters, build_matte
from compositor.numeric.arrays import FloatImage, Mask, Vector

type SurroundGetter = Callable[[], Vector | None]
"""Returns the RGB of the unlit screen, if that is in view."""


@dataclass(frozen=True)
class MatteParameters:
    """Settings of every stage of `MatteEstimator`."""

    exposure: ExposureParameters = field(default_factory=ExposureParameters)
    foreground: ForegroundParameters = field(default_factory=ForegroundParameters)
    shadow: ShadowParameters = field(default_factory=ShadowParameters)
    camouflage: CamouflageParameters = field(default_factory=CamouflageParameters)
    annotations: AnnotationParameters = field(default_factory=AnnotationParameters)
    trimap: TrimapParameters = field(default_factory=TrimapParameters)
    keeps_annotations: bool = True

    hold_sigmas: float = 4.0  # A frame that is within this of the last estimated one keeps its matte.
    min_clear_fraction: float = (
        0.7  # With less of the screen unoccluded, the exposure is fitted on all of it.
    )
    exposure_error_ratio: float = 0.15  # The exposure model's sigma, relative to the change that it fits.
    changed_sigmas: float = 3.0
    min_seed_cells: int = 2
    margin_fraction: float = 0.04  # Of the screen's width: how far a mask may grow beyond its seeds.
    gap_sigmas: float = 2.0  # A region of the foreground with a smaller residual is open screen.
    min_ghost_ratio: float = 0.6  # Of a region's squared residual, that the loss of an anomaly explains.

    max_unchecked_gain: float = 0.2  # After a larger change of exposure, the plate's detail is verified.
    matching_correlation: float = 0.6
    min_unchanged_fraction: float = 0.05  # Of the plate's detail. With less, the page is not on the screen.
    max_covered_fraction: float = 0.9


@dataclass(frozen=True)
class Estimate:
    """The result for one frame. `labels` and `residual` cover the whole grid."""

    matte: Matte | None  # None if the whole page is in view.
    labels: Labels
    residual: Residual
    changed_fraction: float  # Of the plate's detail, apart from what was occluded a frame ago.
    camera_fraction: float = 0.0  # Of the screen, that is taken from the frame.
    is_covered: bool = False  # Whether almost none of the screen is in view.
    has_other_content: bool = False  # Whether it is in view, and almost none of the page is on it.


class _EstimatedFrame(NamedTuple):
    """The last frame that was estimated rather than held."""

    estimate: Estimate
    background: Background
    camera: FloatImage
    hold_codes: float  # A later frame that differs by less has the same estimate.


class MatteEstimator:
    """Estimates the matte of each frame of one grid, in order."""

    def __init__(self, grid: MatteGrid, parameters: MatteParameters) -> None:
        self._grid = grid
        self._parameters = parameters
        self._shadow_segmenter = ShadowSegmenter(grid.width_cells, parameters.shadow)
        empty = np.zeros_like(grid.interior_mask)
        self._empty_labels = Labels(empty, empty, empty)
        self._previous: _EstimatedFrame | None = None

    def estimate(self, camera: FloatImage, background: Background, get_surround: SurroundGetter) -> Estimate:
        """Return the matte and labels of `camera`, the frame on the grid as RGB code values.

        The previous `Estimate` object is returned if `background` is the same object and no cell has changed.
        """
        parameters = self._parameters
        visible = self._grid.interior_mask & ~background.near_fixtures
        previous = self._previous
        if previous and previous.background is background and _is_unchanged(camera, previous, visible):
            return previous.estimate
        previous_labels = previous.estimate.labels if previous else self._empty_labels

        clear = visible & ~(previous_labels.body | previous_labels.shadow)
        is_mostly_clear = count_mask_pixels(clear) > parameters.min_clear_fraction * count_mask_pixels(
            visible
        )
        usable = clear if is_mostly_clear else visible
        exposure = fit_exposure(background.plate, camera, usable, background.detail, parameters.exposure)
        plate = exposure.apply(background.plate, camera if background.is_clipped else None)
        exposure_error = parameters.exposure_error_ratio * exposure.gain_change * background.contrast_luma
        error = background.error + np.float32(exposure_error)
        residual = compute_residual(camera, plate, error, exposure)

        detail = background.detail & visible
        changed = (residual.z_score > parameters.changed_sigmas) & detail & clear
        changed_fraction = count_mask_pixels(changed) / max(1, count_mask_pixels(detail))
        if self._has_other_content(camera, background, exposure, detail):
            return Estimate(None, self._empty_labels, residual, changed_fraction, has_other_content=True)
        estimate = Estimate(None, self._empty_labels, residual, changed_fraction)
        if box := self._find_changed_box(residual, background, visible, previous_labels.body):
            comparison = _compare_box(box, visible, camera, plate, error, residual, background, exposure)
            estimate = self._segment_frame(estimate, comparison, background, previous_labels, get_surround)
        self._previous = _EstimatedFrame(
            estimate, background, camera, parameters.hold_sigmas * (exposure.noise + 1)
        )
        return estimate

    def _has_other_content(
        self, camera: FloatImage, background: Background, exposure: Exposure, detail: Mask
    ) -> bool:
        """Return whether no exposure of the plate explains `camera`.

        `exposure` is fitted from `background.plate` to `camera`. `detail` masks the plate's visible edges.
        """
        parameters = self._parameters
        if not exposure.is_matched:
            return True
        if exposure.gain_change <= parameters.max_unchecked_gain:
            return False
        # A blank screen can be fitted as a dark exposure, but lacks the plate's detail.
        correlation = correlate_detail(compute_luma(camera), compute_luma(background.plate))[0]
        matching_count = count_mask_pixels(detail & (correlation > parameters.matching_correlation))
        return matching_count < parameters.min_unchanged_fraction * count_mask_pixels(detail)

    def _find_changed_box(
        self, residual: Residual, background: Background, visible: Mask, previous_body: Mask
    ) -> BoxSlices | None:
        """Return the box that holds all that may be in front or annotated, or None if nothing is."""
        parameters = self._parameters
        seeds = (residual.z_score > parameters.foreground.seed_sigmas) & visible
        seeds = keep_seeded_components(seeds, seeds, parameters.min_seed_cells)
        seeds = seeds | background.fixtures | previous_body
        if not seeds.any():
            return None
        # A low-contrast object that is always in front extends further than the margin.
        seeds |= (
            (residual.z_score > parameters.foreground.extent_sigmas) & (background.measured < 0.5) & visible
        )
        return find_bounding_box(seeds, round(parameters.margin_fraction * self._grid.width_cells) + 2)

    def _segment_frame(
        self,
        unsegmented: Estimate,
        comparison: FrameComparison,
        background: Background,
        previous: Labels,
        get_surround: SurroundGetter,
    ) -> Estimate:
        """Return `unsegmented` with the labels and the matte of the box of `comparison`.

        `previous` has the last frame's labels, on the whole grid.
        """
        parameters = self._parameters
        box = comparison.box
        foreground, ghosts = self._find_foreground(comparison, background, previous)
        shadow = self._find_shadow(comparison, foreground, previous, get_surround)
        box_labels = self._label_cells(comparison, background, foreground, shadow, ghosts)
        body = box_labels.body
        annotations = box_labels.annotations
        matte = None
        if body.any() or annotations.any():
            matte = build_matte(comparison, background, box_labels, self._grid, parameters.trimap)
        labels = _expand_labels(box_labels, box, previous.body.shape)
        interior_count = max(1, count_mask_pixels(self._grid.interior_mask))
        return Estimate(
            matte=matte,
            labels=labels,
            residual=unsegmented.residual,
            changed_fraction=unsegmented.changed_fraction,
            camera_fraction=count_mask_pixels(body | annotations) / interior_count,
            is_covered=bool(count_mask_pixels(foreground) > parameters.max_covered_fraction * interior_count),
            has_other_content=self._is_detail_replaced(labels, background),
        )

    def _find_foreground(
        self, comparison: FrameComparison, background: Background, previous: Labels
    ) -> tuple[Mask, Mask]:
        """Return the masks, within the box, of the occluders with their shadows, and of the ghosts.

        A ghost is a region that differs only because the plate contains an object that has since left.
        """
        box = comparison.box
        foreground = segment_foreground(
            comparison.occlusion,
            comparison.from_plate,
            comparison.visible,
            previous.body[box] | previous.shadow[box],
            self._grid.width_cells,
            self._parameters.foreground,
            comparison.measure_separation,
            background.measured[box],
        )
        if not foreground.any():
            return foreground, np.zeros_like(foreground)
        difference = compute_luma(comparison.camera - comparison.plate)
        ghosts = _find_ghosts(
            foreground, difference, background.anomaly[box], self._parameters.min_ghost_ratio
        )
        return foreground & ~ghosts, ghosts

    def _find_shadow(
        self, comparison: FrameComparison, foreground: Mask, previous: Labels, get_surround: SurroundGetter
    ) -> Mask:
        """Return the mask of cast shadows within the box, which is empty if `get_surround` returns None.

        `foreground` covers the box, and `previous`, the last frame's labels, the whole grid.
        """
        if not foreground.any() or (surround := get_surround()) is None:
            return np.zeros_like(foreground)
        box = comparison.box
        z_score = comparison.from_plate.z_score
        # A gap between a body and its shadow has been filled as a hole.
        gaps = foreground & erode_image(z_score < self._parameters.gap_sigmas, 1)
        shadow = self._shadow_segmenter.segment_frame(
            comparison.camera,
            comparison.plate,
            foreground & ~gaps,
            comparison.visible & (z_score > self._parameters.changed_sigmas),
            comparison.visible,
            previous.shadow[box].view(np.int8) - previous.body[box],
            surround,
            comparison.exposure,
        )
        return shadow | keep_seeded_components(gaps, dilate_image(shadow, 1), 1)

    def _label_cells(
        self,
        comparison: FrameComparison,
        background: Background,
        foreground: Mask,
        shadow: Mask,
        ghosts: Mask,
    ) -> Labels:
        """Return the labels within the box, with the annotations, hands and fixtures added.

        The masks are from `_find_foreground` and `_find_shadow`. Annotations are not sought in `ghosts`.
        """
        parameters = self._parameters
        box = comparison.box
        visible = comparison.visible
        body = foreground & ~shadow
        body |= (
            find_camouflaged_body(comparison, body, self._grid.width_cells, parameters.camouflage) & ~shadow
        )
        unoccluded = visible & ~dilate_image(body | shadow | ghosts, 2)
        annotations = find_annotations(comparison, unoccluded, background, parameters.annotations)
        if annotations.any():
            limb_radius = round(parameters.foreground.limb_radius_fraction * self._grid.width_cells)
            hands = find_hands(annotations, visible, limb_radius)
            body |= hands & visible & (comparison.occlusion.z_score > parameters.changed_sigmas)
            annotations &= ~hands & parameters.keeps_annotations
        body |= background.fixtures[box] | (background.near_fixtures[box] & dilate_image(body, 2))
        return Labels(body, shadow, annotations)

    def _is_detail_replaced(self, labels: Labels, background: Background) -> bool:
        """Return whether almost none of the plate's detail remains, and most of it is annotated."""
        detail = background.detail & self._grid.interior_mask
        detail_count = count_mask_pixels(detail)
        unchanged_count = count_mask_pixels(detail & ~(labels.body | labels.shadow | labels.annotations))
        return bool(
            unchanged_count < self._parameters.min_unchanged_fraction * detail_count
            and count_mask_pixels(detail & labels.annotations) > detail_count / 2
        )


def _is_unchanged(camera: FloatImage, previous: _EstimatedFrame, visible: Mask) -> bool:
    """Return whether every `visible` cell is within `previous.hold_codes` of `previous.camera`.

    Every eighth row is tested first, for speed.
    """
    return all(
        cv2.norm(camera[::step], previous.camera[::step], cv2.NORM_INF, visible[::step].view(np.uint8))
        < previous.hold_codes
        for step in (8, 1)
    )


def _compare_box(
    box: BoxSlices,
    visible: Mask,
    camera: FloatImage,
    plate: FloatImage,
    error: FloatImage,
    residual: Residual,
    background: Background,
    exposure: Exposure,
) -> FrameComparison:
    """Crop images of the whole grid to `box`, and compare the frame with the blank screen there.

    `plate` has `exposure` applied, `error` is the sigma of its luma, and `residual` compares it with
    `camera`. `exposure` is applied here only to `background.blank`.
    """
    camera = camera[box].copy()
    blank = exposure.apply(background.blank, box=box)
    from_plate = residual.crop(box)
    from_blank = compute_residual(camera, blank, background.blank_error[box], exposure)
    occlusion = Residual(
        np.minimum(from_plate.magnitude, from_blank.magnitude),
        np.minimum(from_plate.z_score, from_blank.z_score),
    )
    return FrameComparison(
        box,
        visible[box].copy(),
        camera,
        plate[box],
        blank,
        error[box],
        from_plate,
        from_blank,
        occlusion,
        exposure,
    )


def _expand_labels(labels: Labels, box: BoxSlices, shape: tuple[int, ...]) -> Labels:
    """Return `labels`, which cover `box`, on a grid of `shape`."""
    expanded = Labels(np.zeros(shape, bool), np.zeros(shape, bool), np.zeros(shape, bool))
    expanded.body[box] = labels.body
    expanded.shadow[box] = labels.shadow
    expanded.annotations[box] = labels.annotations
    return expanded


def _find_ghosts(foreground: Mask, difference: FloatImage, anomaly: FloatImage, min_ratio: float) -> Mask:
    """Return the regions in which the frame has lost something that the plate has and the page lacks.

    `difference` is the frame's luma minus the plate's, and `anomaly` the plate's minus the predicted one.
    A region qualifies if its regression slope of `-anomaly` on `difference` exceeds `min_ratio`.
    """
    regions = ConnectedComponents(foreground)
    return regions.select_components(
        regions.sum_values(difference * anomaly) < -min_ratio * regions.sum_values(difference * difference)
    )
