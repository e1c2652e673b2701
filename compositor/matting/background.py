"""A clean plate resampled onto the grid on which frames are compared with it."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from compositor.imaging.color import RGB_TO_OPPONENT, compute_channel_max, compute_luma
from compositor.imaging.filters import apply_gaussian_blur, compute_local_range, sample_bilinear
from compositor.imaging.morphology import dilate_image
from compositor.matting.occlusion import ModelErrorParameters, estimate_model_error
from compositor.matting.photometry import CLIPPED_CODE, MIN_CHANNEL_CONTRAST_RATIO, compute_signal
from compositor.matting.plate import Plate
from compositor.matting.sampling import reduce_to_grid
from compositor.numeric.arrays import Array, ByteImage, FloatImage, Mask, Points, Vector
from compositor.numeric.robust import select_median

COLOR_LEVELS = 8  # Per channel, for grouping cells by their page color.


@dataclass(frozen=True)
class BackgroundParameters:
    """Settings of `build_background` and `mix_backgrounds`."""

    model_error: ModelErrorParameters = field(default_factory=ModelErrorParameters)
    antialias_sigma_cells: float = 0.27
    max_flat_codes: float = 6.0  # The local range of the cells from which the prediction is corrected.
    correction_sigma_cells: float = 2.5
    denoise_sigma_cells: float = 2.0
    detail_noise_ratio: float = 5.0  # Of the median fine detail. Less is removed as noise,
    min_page_detail_codes: float = 3.0  # unless the prediction has this local range.

    level_error_fraction: float = 0.005  # The sigma of a measured plate, as a fraction of its brightness.
    color_error_prior_cells: float = 20.0  # The weight of a color's assumed error against its measured one.
    slope_error_fraction: float = 0.15  # The sigma of a prediction, of the lighting's local range.
    hot_spot_fraction: float = 0.08  # Above the median brightness.
    hot_spot_error_fraction: float = 0.2  # Of the excess over that.
    predicted_edge_ratio: float = (
        2.3  # A predicted edge may lie a cell from the real one, and differ by more.
    )
    fade_error_fraction: float = 0.05  # Of the difference between the pages, throughout a fade,
    mid_fade_error_fraction: float = 0.1  # and in addition half way.

    min_detail_fraction: float = 0.15  # Of the screen's contrast.
    min_clipped_fraction: float = 0.003  # Of the plate's values.


DEFAULT_BACKGROUND_PARAMETERS = BackgroundParameters()


@dataclass(frozen=True, eq=False)
class Background:
    """What a frame is expected to show. Images are on one grid, and colors are R'G'B' code values."""

    plate: FloatImage  # (rows, columns, 3) as the camera sees the screen.
    error: FloatImage  # (rows, columns) sigma of `plate`'s luma.
    measured: FloatImage  # (rows, columns) 1 where `plate` is measured, and 0 where it is predicted.
    blank: FloatImage  # As `plate`, for a page that is all background.
    blank_error: FloatImage
    page: FloatImage  # (rows, columns, 3) the page as it is inserted.
    blank_page: Vector  # (3,) its background.
    anomaly: FloatImage  # (rows, columns) luma of `plate` minus the one that the page predicts.
    edges: FloatImage  # (rows, columns) range of `plate` within two cells, and more where it is predicted.
    is_clipped: bool
    detail: Mask  # The cells in which the plate has edges.
    fixtures: Mask
    near_fixtures: Mask  # Those and their blur.
    contrast_luma: float  # Camera code values from the page's black to its white.
    contrast_gain: tuple[float, ...]  # From the camera's red, green and blue to the page's.


def build_background(
    plate: Plate,
    page: ByteImage,
    points: Points,
    cell_fraction: float,
    edge_error: float,
    parameters: BackgroundParameters = DEFAULT_BACKGROUND_PARAMETERS,
) -> Background:
    """Resample `plate` at the float32 (rows, columns, 2) page coordinates `points`.

    `page` is the RGB page as it is inserted, `cell_fraction` a cell's width in page widths,
    and `edge_error` the sigma of a frame at an edge, as a fraction of the local range.
    """
    model = plate.model
    size = plate.measured.shape[1], plate.measured.shape[0]
    while page.shape[1] >= 4 * size[0]:
        page = cv2.resize(page, None, None, 0.5, 0.5)
    page = cv2.resize(page, (2 * size[0], 2 * size[1]))
    grid_prediction = model.predict_screen(compute_signal(page, size))
    predicted = _resample(grid_prediction, points)
    blank = _resample(model.predict_blank(size), points)

    filled = predicted + _resample(_compute_correction(plate, grid_prediction, parameters), points)
    weight = _resample(apply_gaussian_blur(plate.extend_measured().astype(np.float32), 0.6), points)
    sigma = parameters.antialias_sigma_cells * cell_fraction * plate.image.shape[1]
    image = cv2.blendLinear(
        _resample(apply_gaussian_blur(plate.image, sigma), points), filled, weight, 1 - weight
    )
    image = _denoise_plate(image, predicted, parameters)
    luma = compute_luma(image)
    edges = compute_channel_max(compute_local_range(image, 1))

    glare_error = _estimate_glare_error(blank, parameters)
    measured_error = parameters.level_error_fraction * luma + edge_error * edges + glare_error
    # A prediction is less certain where the lighting changes quickly, as beside a hot spot.
    slope = _resample(compute_local_range(compute_luma(model.gain_field * model.blank_color), 2), points)
    page_colors = _resample(page, points)
    is_reference = (weight > 0.99) & (edges < parameters.max_flat_codes) & (np.abs(points - 0.5) < 0.5).all(2)
    color_error_ratio = _measure_color_error(image, predicted, blank, page_colors, is_reference, parameters)
    model_error = estimate_model_error(predicted, blank, parameters.model_error, color_error_ratio)
    predicted_error = model_error + parameters.slope_error_fraction * slope + glare_error

    contrast_luma = float(RGB_TO_OPPONENT[0] @ model.contrast)
    contrast = np.maximum(model.contrast, MIN_CHANNEL_CONTRAST_RATIO * model.contrast.max())
    fixtures = _resample(plate.fixtures.astype(np.float32), points) > 0.5
    return Background(
        plate=image,
        error=weight * measured_error + (1 - weight) * predicted_error,
        measured=weight,
        blank=blank,
        blank_error=estimate_model_error(blank, blank, parameters.model_error),
        page=page_colors,
        blank_page=np.median(page[::4, ::4], (0, 1)).astype(np.float32),
        anomaly=luma - compute_luma(predicted),
        edges=dilate_image(edges, 1) * (1 + (parameters.predicted_edge_ratio - 1) * (1 - weight)),
        is_clipped=bool(np.mean(image[::4, ::4] > CLIPPED_CODE) > parameters.min_clipped_fraction),
        detail=edges > parameters.min_detail_fraction * contrast_luma,
        fixtures=fixtures,
        near_fixtures=dilate_image(fixtures, 1),
        contrast_luma=contrast_luma,
        contrast_gain=tuple((255 / contrast).tolist()),
    )


def _resample(image: Array, points: Points) -> FloatImage:
    """Return `image`, which covers the page, at the page coordinates `points`."""
    positions = points * np.float32(image.shape[1::-1]) - np.float32(0.5)
    return sample_bilinear(image, positions).astype(np.float32)


def _compute_correction(plate: Plate, predicted: FloatImage, parameters: BackgroundParameters) -> FloatImage:
    """Return the plate minus `predicted` at the grid size, from flat measured cells without additions.

    It is smoothed, and decays to 0 within unmeasured regions, so that filling those leaves no step.
    """
    is_flat = compute_local_range(compute_luma(predicted), 1) < parameters.max_flat_codes
    support = (plate.measured & is_flat & ~plate.additions).astype(np.float32)
    grid = reduce_to_grid(plate.image, (support.shape[1], support.shape[0]))
    sums = apply_gaussian_blur((grid - predicted) * support[..., None], parameters.correction_sigma_cells)
    weights = apply_gaussian_blur(support, parameters.correction_sigma_cells) + np.float32(0.05)
    return sums / weights[..., None]


def _measure_color_error(
    image: FloatImage,
    predicted: FloatImage,
    blank: FloatImage,
    page_colors: FloatImage,
    is_reference: Mask,
    parameters: BackgroundParameters,
) -> FloatImage:
    """Return the measured error of predicting each cell's page color, relative to the assumed one, up to 1.

    It is the RMS of `image - predicted` in the cells of `is_reference` that have the same page color. Where
    those show that a dark fill is well predicted, dark clothes can be told from its unmeasured part.
    """
    levels = (page_colors * np.float32(COLOR_LEVELS / 256)).astype(np.intp)
    bins = np.ravel_multi_index(tuple(np.moveaxis(levels, 2, 0)), (COLOR_LEVELS,) * 3)
    errors = compute_channel_max(cv2.absdiff(image, predicted))
    assumed = parameters.model_error.color_fraction * compute_channel_max(cv2.absdiff(predicted, blank)) + 1
    squared_sums, counts = (
        np.bincount(bins[is_reference], weights, COLOR_LEVELS**3) + parameters.color_error_prior_cells
        for weights in (np.square(errors / assumed)[is_reference], None)
    )
    return np.sqrt(squared_sums / counts).clip(max=1).astype(np.float32)[bins]


def _denoise_plate(image: FloatImage, predicted: FloatImage, parameters: BackgroundParameters) -> FloatImage:
    """Return `image` with its difference from `predicted` low-pass filtered.

    Cells are unchanged where the fine difference exceeds the noise, or `predicted` has detail.
    """
    difference = image - predicted
    fine = difference - apply_gaussian_blur(difference, parameters.denoise_sigma_cells)
    magnitude = compute_channel_max(np.abs(fine))
    is_detail = magnitude > parameters.detail_noise_ratio * select_median(magnitude) + 1
    is_detail |= compute_local_range(compute_luma(predicted), 2) > parameters.min_page_detail_codes
    detail_weight = apply_gaussian_blur(dilate_image(is_detail, 1).astype(np.float32), 0.8)
    return image - fine * (1 - detail_weight)[..., None]


def _estimate_glare_error(blank: FloatImage, parameters: BackgroundParameters) -> FloatImage:
    """Return the sigma of hot spots, which are reflections and change with whoever is near the screen."""
    luma = compute_luma(blank)
    glare = np.maximum(luma - select_median(luma) * np.float32(1 + parameters.hot_spot_fraction), 0)
    return parameters.hot_spot_error_fraction * glare


def mix_backgrounds(
    first: Background,
    second: Background,
    weight: FloatImage,
    parameters: BackgroundParameters = DEFAULT_BACKGROUND_PARAMETERS,
) -> Background:
    """Return the background of a fade. `weight` is the (rows, columns) fraction of `second`."""

    def mix_images(first_image: FloatImage, second_image: FloatImage) -> FloatImage:
        return cv2.blendLinear(first_image, second_image, 1 - weight, weight)

    # Neither the exact progress of a fade nor its tone curve is known, least of all half way.
    error_fraction = parameters.fade_error_fraction + parameters.mid_fade_error_fraction * 4 * weight * (
        1 - weight
    )
    fade_error = np.abs(compute_luma(first.plate - second.plate)) * error_fraction
    return replace(
        second if weight.mean() > 0.5 else first,
        plate=mix_images(first.plate, second.plate),
        error=mix_images(first.error, second.error) + fade_error,
        measured=np.minimum(first.measured, second.measured),
        blank=mix_images(first.blank, second.blank),
        page=mix_images(first.page, second.page),
        edges=np.maximum(first.edges, second.edges),
        detail=first.detail & second.detail,
    )
