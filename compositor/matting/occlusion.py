"""Detection of occluders in one sample, against the page alone."""

from dataclasses import dataclass, field
from functools import partial

import cv2
import numpy as np

from compositor.imaging.color import compute_channel_max, compute_luma
from compositor.imaging.filters import apply_gaussian_blur, compute_local_range
from compositor.imaging.morphology import (
    ConnectedComponents,
    count_mask_pixels,
    dilate_image,
    erode_image,
    keep_seeded_components,
)
from compositor.matting.foreground import ForegroundParameters, segment_foreground
from compositor.matting.photometry import PhotometryParameters, ScreenModel, fit_screen_model
from compositor.matting.residual import ExposureParameters, Residual, compute_residual, fit_exposure
from compositor.matting.sampling import Sample
from compositor.numeric.arrays import FloatImage, Mask, Matrix


@dataclass(frozen=True)
class ModelErrorParameters:
    """The terms of the sigma of a prediction from the page."""

    level_fraction: float = 0.012  # Of the brightness.
    color_fraction: float = 0.05  # Of the difference from the blank screen.
    edge_fraction: float = 0.2  # Of the local range.


@dataclass(frozen=True)
class OcclusionParameters:
    """Settings of `detect_occluders`."""

    photometry: PhotometryParameters = field(default_factory=PhotometryParameters)
    model_error: ModelErrorParameters = field(default_factory=ModelErrorParameters)
    exposure: ExposureParameters = field(default_factory=ExposureParameters)
    foreground: ForegroundParameters = field(default_factory=ForegroundParameters)

    min_detail_energy: float = 4.0  # Code values squared, on a screen with a contrast of 100.
    matching_correlation: float = 0.6
    min_matching_fraction: float = 0.05  # Of the page's detail. A build may start with its heading alone.
    min_detail_fraction: float = 0.005  # Of the cells. A page with less is blank.
    unoccluded_correlation: float = 0.85  # Nothing is in front where the page's detail matches this well.

    text_stroke_fraction: float = 0.018  # Of the screen's width. Thinner detail is left to the elements.
    max_text_radius_fraction: float = 0.025  # Blurred text that the page lacks forms regions this thick.
    min_outline_sharpness: float = 0.55  # The fraction of its residual that an occluder gains in two cells.
    opaque_contrast_fraction: float = 0.35  # A cell that is darker by this much is an occluder's,
    max_lighting_opaque_fraction: float = 0.2  # and so is a region with this fraction of such cells.
    min_drawing_codes: float = 12.0  # From the blank screen.
    min_drawing_overlap_fraction: float = 0.8  # Of a region that is content.
    transparent_correlation: float = 0.6  # Of a region through which the page's detail shows.
    camouflage_ratio: float = 0.45  # Of the occluder's difference from the screen's background.
    camouflage_radius_fraction: float = 0.22  # Of the screen's width: a head and shoulders.


@dataclass(frozen=True)
class Occlusion:
    """The screen's model for one sample, and what lies in front of the screen."""

    model: ScreenModel
    predicted: FloatImage  # RGB at the grid size: the model applied to the page.
    mask: Mask  # At the grid size.
    fixtures: Mask  # The part of `mask` that is calibrated as static.
    camouflaged: Mask  # Beside `mask`: where the page has the occluder's color, and could hide more of it.
    shows_page: bool


def detect_occluders(
    sample: Sample,
    signal: FloatImage,
    palette: Matrix,
    flat_field: FloatImage | None,
    parameters: OcclusionParameters,
    previous: Occlusion | None = None,
) -> Occlusion:
    """Fit the screen's model to `sample`, and segment its residual into occluders.

    `signal` and `palette` are the page's, from `compute_signal` and `find_palette`. `flat_field` is the
    calibrated initial gain field, and `previous` the result for an earlier sample of the same page.
    """
    photometry = parameters.photometry
    correlation, energy = correlate_detail(compute_luma(sample.grid), 100 * compute_luma(signal))
    detail = (energy > parameters.min_detail_energy) & erode_image(sample.visible, 3)
    matching = detail & (correlation > parameters.matching_correlation)
    fit = partial(fit_screen_model, signal, palette, sample.grid, dilate_image(matching, 4))
    if previous:
        model = fit(
            sample.visible & ~previous.mask & ~previous.camouflaged,
            photometry,
            photometry.update_schedule,
            initial_gain_field=previous.model.gain_field,
            initial_coefficients=previous.model.coefficients,
        )
    else:
        model = fit(sample.visible, photometry, photometry.full_schedule, initial_gain_field=flat_field)
    predicted = model.predict_screen(signal)
    mask, lighting = _segment_occluders(sample, predicted, model, parameters)
    if lighting.any() or (mask.any() and not previous):
        # The fit may have followed the low-contrast regions of an occluder, or stopped at a steep hot spot.
        model = fit(
            sample.visible & ~dilate_image(mask, 3) & ~_find_camouflage(sample, predicted, mask, parameters),
            photometry,
            photometry.refit_schedule,
            initial_gain_field=flat_field,
            initial_coefficients=model.coefficients,
            trusted=dilate_image(lighting, 4),
        )
        predicted = model.predict_screen(signal)
        mask, _ = _segment_occluders(sample, predicted, model, parameters)
    detail_count = count_mask_pixels(detail)
    if detail_count < parameters.min_detail_fraction * detail.size:  # A blank page needs a clear screen.
        shows_page = count_mask_pixels(mask) < count_mask_pixels(sample.visible) / 2
    else:
        shows_page = count_mask_pixels(matching) > parameters.min_matching_fraction * detail_count
    camouflaged = _find_camouflage(sample, predicted, mask, parameters)
    return Occlusion(model, predicted, mask, np.zeros_like(mask), camouflaged, shows_page)


def estimate_model_error(
    predicted: FloatImage,
    blank: FloatImage,
    parameters: ModelErrorParameters,
    color_error_ratio: FloatImage | float = 1.0,
) -> FloatImage:
    """Return the (rows, columns) sigma of an RGB prediction from the page, in code values.

    `color_error_ratio` scales the term for the difference from `blank`.
    """
    return (
        parameters.level_fraction * compute_channel_max(predicted)
        + parameters.color_fraction * color_error_ratio * compute_channel_max(cv2.absdiff(predicted, blank))
        + parameters.edge_fraction * compute_local_range(compute_luma(predicted), 1)
    )


def correlate_detail(camera: FloatImage, page: FloatImage) -> tuple[FloatImage, FloatImage]:
    """Return the local correlation of two lumas' detail, and the local energy of the page's.

    Both lumas are (rows, columns) code values. The results are per cell, over a 7x7 window: a correlation
    from -1 to 1, and a mean square of the high-passed `page`.
    """
    camera = camera - apply_gaussian_blur(camera, 1.5)
    page = page - apply_gaussian_blur(page, 1.5)
    camera_energy = cv2.blur(camera * camera, (7, 7))
    page_energy = cv2.blur(page * page, (7, 7))
    product = cv2.blur(camera * page, (7, 7))
    return product / np.sqrt((camera_energy + 0.5) * (page_energy + 0.5)), page_energy


def _find_camouflage(
    sample: Sample, predicted: FloatImage, mask: Mask, parameters: OcclusionParameters
) -> Mask:
    """Return the fills that touch the occluders in `mask`, and are nearer their color than the screen's.

    A fill is a solid region of `predicted`, the RGB screen that the page predicts at the grid size.
    """
    if not mask.any():
        return mask
    color = np.median(sample.grid[mask], 0)
    background = np.median(predicted[::4, ::4], (0, 1))
    max_codes = parameters.camouflage_ratio * np.abs(color - background).max()
    is_similar = compute_channel_max(cv2.absdiff(predicted, color)) < max_codes
    radius = round(parameters.camouflage_radius_fraction * mask.shape[1])
    fills = dilate_image(erode_image(is_similar, 2), 3) & dilate_image(mask, radius)
    return keep_seeded_components(fills, dilate_image(mask, 3), 1)


def _segment_occluders(
    sample: Sample, predicted: FloatImage, model: ScreenModel, parameters: OcclusionParameters
) -> tuple[Mask, Mask]:
    """Return the masks of the occluders, and of uneven lighting that `model` has not followed."""
    camera = sample.grid
    visible = sample.visible
    height, width = visible.shape
    blank = model.predict_blank((width, height))
    exposure = fit_exposure(predicted, camera, visible, None, parameters.exposure)

    # The screen may lack the page's text, have other text, or lack a whole drawing.
    operation = cv2.MORPH_CLOSE if model.palette[0].mean() > 0.5 else cv2.MORPH_OPEN
    stroke = np.ones((2 * max(2, round(parameters.text_stroke_fraction * width / 2)) + 1,) * 2, np.uint8)
    textless_camera = cv2.morphologyEx(camera, operation, stroke)
    textless_page = cv2.morphologyEx(predicted, operation, stroke)
    residuals = [
        compute_residual(
            image, expected, estimate_model_error(expected, blank, parameters.model_error), exposure
        )
        for image, expected in ((camera, predicted), (textless_camera, textless_page), (camera, blank))
    ]
    z_score = np.minimum.reduce([residual.z_score for residual in residuals])
    magnitude = np.minimum.reduce([residual.magnitude for residual in residuals])
    luma = compute_luma(camera)
    predicted_luma = compute_luma(predicted)
    correlation, page_energy = correlate_detail(luma, predicted_luma)
    z_score *= np.clip((parameters.unoccluded_correlation - correlation) / 0.2, 0.2, 1)
    residual = Residual(magnitude, z_score)
    mask = segment_foreground(residual, residual, visible, None, width, parameters.foreground)
    if not mask.any():
        return mask, mask

    is_opaque = luma < (1 - parameters.opaque_contrast_fraction) * predicted_luma
    is_brighter = compute_luma(textless_camera - textless_page) > 0
    lighting = _find_uneven_lighting(
        mask, visible, residuals[1].magnitude, is_opaque, is_brighter, parameters
    )
    drawings = dilate_image(
        compute_channel_max(cv2.absdiff(predicted, blank)) > parameters.min_drawing_codes, 1
    )
    return _remove_content(
        mask & ~lighting, visible, drawings, correlation, page_energy, parameters
    ), lighting


def _find_uneven_lighting(
    mask: Mask,
    visible: Mask,
    magnitude: FloatImage,
    is_opaque: Mask,
    is_brighter: Mask,
    parameters: OcclusionParameters,
) -> Mask:
    """Return the regions of `mask` whose residual `magnitude` has a soft outline, and that are not opaque.

    `is_opaque` masks the cells that are far darker than predicted, and `is_brighter` those that are brighter.
    """
    outline = mask & ~erode_image(mask | ~visible, 2)
    steps = dilate_image(compute_local_range(magnitude, 1), 1) * outline
    peaks = dilate_image(magnitude, 4) * outline
    lighting = np.zeros_like(mask)
    # A hot spot may touch an occluder, so brighter and darker regions are judged separately.
    for side in (mask & is_brighter, mask & ~is_brighter):
        regions = ConnectedComponents(side)
        is_soft = regions.sum_values(steps) < parameters.min_outline_sharpness * regions.sum_values(peaks)
        max_opaque_counts = parameters.max_lighting_opaque_fraction * regions.sum_values(side)
        lighting |= regions.select_components(is_soft & (regions.sum_values(is_opaque) < max_opaque_counts))
    return lighting


def _remove_content(
    mask: Mask,
    visible: Mask,
    drawings: Mask,
    correlation: FloatImage,
    page_energy: FloatImage,
    parameters: OcclusionParameters,
) -> Mask:
    """Return `mask` without the regions that are projected: altered `drawings`, and further text.

    `drawings` masks the cells where the prediction differs from the blank screen. `correlation` and
    `page_energy` are from `correlate_detail`.
    """
    regions = ConnectedComponents(mask)
    sum_values = regions.sum_values
    is_on_drawing = sum_values(drawings) > parameters.min_drawing_overlap_fraction * sum_values(mask)
    is_isolated = sum_values(dilate_image(~visible, 3)) == 0
    min_correlations = parameters.transparent_correlation * sum_values(page_energy)
    is_transparent = sum_values(correlation * page_energy) > min_correlations
    is_drawing = is_on_drawing & (is_isolated | is_transparent)
    text_radius = round(parameters.max_text_radius_fraction * mask.shape[1])
    is_text = is_isolated & (sum_values(erode_image(mask, text_radius)) == 0)
    return regions.select_components(~is_drawing & ~is_text)
