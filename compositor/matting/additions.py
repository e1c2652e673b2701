"""Detection of content that a clean plate has and its page lacks: ink, pointers and further text."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from compositor.imaging.color import RGB_TO_OPPONENT, compute_channel_max
from compositor.imaging.filters import compute_local_range
from compositor.imaging.morphology import close_gaps, dilate_image, erode_image, keep_seeded_components
from compositor.matting.elements import PageElement, pad_box, scale_box, shift_box
from compositor.matting.evidence import PlateEvidence, PlateView
from compositor.matting.residual import ExposureParameters, fit_exposure
from compositor.matting.states import State
from compositor.numeric.arrays import FloatImage, Indices, Mask
from compositor.numeric.robust import select_median

NEIGHBORHOOD = np.ones((3, 3), np.uint8)
OPPONENT_WEIGHTS = np.array([[1, 2, 2.0]])  # Of the squared luma and chroma differences.


@dataclass(frozen=True)
class AdditionParameters:
    """Settings of `detect_additions` and `find_falloff`."""

    exposure: ExposureParameters = field(default_factory=ExposureParameters)
    seed_contrast_fraction: float = 0.13  # Of the screen's contrast.
    seed_sigmas: float = 6.0
    min_seed_cells: int = 3
    extent_ratio: float = 0.4  # Of the seeds' threshold.
    max_stroke_cells: int = 11
    min_ridge_ratio: float = 0.7  # Of the unexplained difference.
    crossing_ratio: float = 0.6  # Of a stroke's median difference from the prediction.
    min_light_screen_signal: float = 0.8

    halo_fraction: float = 0.3  # Of the local range: a camera's sharpening and fringes overshoot this much.
    crosstalk_fraction: float = 0.3  # Of one channel's local range, in the range of a chroma channel.
    fringe_fraction: float = 0.3  # Of the observed local range of the luma, on the page's strokes.
    color_error_fraction: float = 0.7  # Of the detail of an image, whose colors are predicted only roughly.
    max_rule_cells: int = 3

    max_falloff_depth_fraction: float = 0.035  # Of the page's width.
    min_falloff_length_fraction: float = 0.08


@dataclass(frozen=True)
class _ColorBounds:
    """The luma and chroma that the page explains in each cell."""

    low: FloatImage
    high: FloatImage
    has_strokes: Mask  # Words and rules.


def detect_additions(
    plate: PlateView,
    elements: Sequence[PageElement],
    states: Indices,
    evidence: PlateEvidence,
    parameters: AdditionParameters,
) -> Mask:
    """Return the thin detail in `plate` that no shown element explains, at the grid size.

    `states` has the `State` of each of `elements`.
    """
    measured = plate.measured
    model = plate.model
    observed = cv2.transform(plate.grid, RGB_TO_OPPONENT)
    predicted = cv2.transform(plate.predicted, RGB_TO_OPPONENT)
    blank = cv2.transform(model.predict_blank(plate.geometry.grid_size), RGB_TO_OPPONENT)
    bounds = _compute_bounds(predicted, blank, elements, states, evidence, plate.geometry.scale, parameters)
    magnitude = _measure_excess(plate, observed, predicted, bounds, parameters)

    luma_noise = fit_exposure(plate.predicted, plate.grid, measured, None, parameters.exposure).luma_noise
    contrast = float(RGB_TO_OPPONENT[0] @ model.contrast)
    threshold = max(parameters.seed_contrast_fraction * contrast, parameters.seed_sigmas * luma_noise)
    # Glare is brighter than a light screen, where nothing that is projected can be.
    if model.palette[0].min() > parameters.min_light_screen_signal:
        magnitude *= ~dilate_image(erode_image(observed[..., 0] > blank[..., 0] + threshold / 3, 1), 4)
    seeds = (magnitude > threshold) & erode_image(measured, 2)
    if seeds.any():
        seeds &= (
            _measure_ridges(plate.grid, parameters.max_stroke_cells) > parameters.min_ridge_ratio * magnitude
        )
    candidates = dilate_image(magnitude > parameters.extent_ratio * threshold, 1)
    additions = keep_seeded_components(candidates, seeds, parameters.min_seed_cells)
    if not additions.any():
        return additions
    return _add_crossings(additions, seeds, _compute_color_norm(observed - predicted), measured, parameters)


def find_falloff(additions: Mask, parameters: AdditionParameters) -> Mask:
    """Return the `additions` that run along the page's edge, where the projector's light falls off."""
    depth = round(parameters.max_falloff_depth_fraction * additions.shape[1])
    length = round(parameters.min_falloff_length_fraction * additions.shape[1])
    edge_rows = np.ones(additions.shape, bool)
    edge_rows[depth:-depth] = False
    edge_columns = np.ones(additions.shape, bool)
    edge_columns[:, depth:-depth] = False
    joined = close_gaps(additions, 3).view(np.uint8)
    horizontal = cv2.morphologyEx(joined, cv2.MORPH_OPEN, np.ones((1, length), np.uint8)) > 0
    vertical = cv2.morphologyEx(joined, cv2.MORPH_OPEN, np.ones((length, 1), np.uint8)) > 0
    seeds = (horizontal & edge_rows) | (vertical & edge_columns)
    return keep_seeded_components(additions & (edge_rows | edge_columns), seeds, 1)


def _compute_bounds(
    predicted: FloatImage,
    blank: FloatImage,
    elements: Sequence[PageElement],
    states: Indices,
    evidence: PlateEvidence,
    scale: int,
    parameters: AdditionParameters,
) -> _ColorBounds:
    """Return the local range of `predicted`, widened for hidden and displaced elements and for strokes.

    `predicted` and `blank` are luma and two chromas at the grid size. `states` has each element's `State`,
    and `scale` is the plate pixels per cell.
    """
    shape = predicted.shape[:2]
    low = cv2.erode(predicted, NEIGHBORHOOD)
    high = cv2.dilate(predicted, NEIGHBORHOOD)
    has_strokes = np.zeros(shape, bool)
    for element, state, element_evidence in zip(elements, states.tolist(), evidence.elements, strict=True):
        cells = scale_box(element.box, scale)
        shift = element_evidence.match.shift if element_evidence else (0, 0)
        # The luma of a rule depends on the focus, as a word's does.
        is_stroke = element.is_text or min(element.width, element.height) < parameters.max_rule_cells * scale
        if state == State.HIDDEN:
            low[cells] = np.minimum(low[cells], blank[cells])
            high[cells] = np.maximum(high[cells], blank[cells])
        elif is_stroke or max(map(abs, shift)) > 1:
            shifted_cells = pad_box(scale_box(shift_box(element.box, shift), scale), 1, 1, shape)
            colors = predicted[pad_box(cells, 1, 1, shape)].reshape(-1, 3)
            lowest = colors.min(0)
            highest = colors.max(0)
            for box in (cells, shifted_cells):
                has_strokes[box] |= is_stroke
                low[box] = np.minimum(low[box], lowest)
                high[box] = np.maximum(high[box], highest)
    return _ColorBounds(low, high, has_strokes)


def _measure_excess(
    plate: PlateView,
    observed: FloatImage,
    predicted: FloatImage,
    bounds: _ColorBounds,
    parameters: AdditionParameters,
) -> FloatImage:
    """Return how far thin detail of `observed` lies beyond `bounds` and their halo, in code values.

    `observed` and `predicted` are luma and two chromas at the grid size.
    """
    crosstalk = parameters.crosstalk_fraction
    mixing = np.array([[1, 0, 0], [crosstalk, 1, crosstalk], [crosstalk, crosstalk, 1]])
    local_range = cv2.transform(bounds.high - bounds.low, mixing)
    luma_range = compute_local_range(np.ascontiguousarray(observed[..., 0]), 1)
    fringes = parameters.fringe_fraction * luma_range * bounds.has_strokes
    local_range = cv2.dilate(np.maximum(local_range, fringes[..., None]), NEIGHBORHOOD)

    # The model predicts an image's colors only roughly. Over a wide fill, the top-hat removes that error.
    backdrop = cv2.medianBlur(cv2.convertScaleAbs(plate.predicted), 2 * parameters.max_stroke_cells + 1)
    detail = cv2.absdiff(predicted, cv2.transform(backdrop.astype(np.float32), RGB_TO_OPPONENT))
    color_error = cv2.dilate(
        cv2.transform(detail, np.full((3, 3), parameters.color_error_fraction)), NEIGHBORHOOD
    )
    halo = parameters.halo_fraction * np.where(
        bounds.has_strokes[..., None], local_range, local_range + color_error
    )

    excess = np.maximum(np.maximum(bounds.low - observed, observed - bounds.high) - halo, 0)
    excess[bounds.has_strokes, 0] = 0  # A word's luma has been compared already.
    stroke = np.ones((parameters.max_stroke_cells,) * 2, np.uint8)
    return cv2.morphologyEx(_compute_color_norm(excess) * plate.measured, cv2.MORPH_TOPHAT, stroke)


def _compute_color_norm(difference: FloatImage) -> FloatImage:
    """Return each cell's weighted Euclidean norm of a luma and two-chroma `difference`."""
    return np.sqrt(cv2.transform(np.square(difference), OPPONENT_WEIGHTS))


def _measure_ridges(image: FloatImage, width_cells: int) -> FloatImage:
    """Return how far each cell of an RGB image stands out from both sides, in code values.

    A stroke within `width_cells` does, and the falloff of light and color toward the screen's edge does not.
    """
    margin = width_cells
    square = np.ones((width_cells, width_cells), np.uint8)
    padded = cv2.copyMakeBorder(
        cv2.convertScaleAbs(image), margin, margin, margin, margin, cv2.BORDER_REPLICATE
    )
    dark = cv2.morphologyEx(padded, cv2.MORPH_BLACKHAT, square)
    light = cv2.morphologyEx(padded, cv2.MORPH_TOPHAT, square)
    return compute_channel_max(np.maximum(dark, light)[margin:-margin, margin:-margin].astype(np.float32))


def _add_crossings(
    additions: Mask, seeds: Mask, difference: FloatImage, measured: Mask, parameters: AdditionParameters
) -> Mask:
    """Continue the strokes of `additions` where they cross the page's detail, whose tolerance hides them.

    `difference` is each cell's color distance from the prediction, and its median over `seeds` scales the
    threshold. The result is limited to `measured`.
    """
    crossings = difference > parameters.crossing_ratio * select_median(difference[seeds & additions])
    crossings = dilate_image(crossings & measured, 1) & dilate_image(additions, parameters.max_stroke_cells)
    return keep_seeded_components(additions | crossings, additions, 1) & measured
