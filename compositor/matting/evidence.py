"""Measurements of each page element against a clean plate."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from compositor.imaging.color import RGB_TO_OPPONENT, compute_luma, decode_gamma
from compositor.imaging.filters import BoxSlices, apply_gaussian_blur
from compositor.imaging.morphology import dilate_image, erode_image
from compositor.matting.alignment import (
    DetailPair,
    Match,
    NeighborParameters,
    Offset,
    SegmentParameters,
    compute_weighted_medians,
    weigh_neighbors,
)
from compositor.matting.elements import PageElement, pad_box, scale_box
from compositor.matting.photometry import CLIPPED_CODE, ScreenModel, encode_signal
from compositor.matting.sampling import PlateGeometry
from compositor.numeric.arrays import Array, ByteImage, FloatImage, Mask, Plane, Vector
from compositor.numeric.robust import select_median

LIGHT_WEIGHTS = np.array([[0.27, 0.58, 0.15]])  # From linear RGB to the light that a camera's luma follows.


@dataclass(frozen=True)
class EvidenceParameters:
    """Settings of `ElementComparer`. A `_pixels` is in the frame, and a `_fraction` of the page's width."""

    neighbors: NeighborParameters = field(default_factory=NeighborParameters)
    segments: SegmentParameters = field(default_factory=SegmentParameters)

    blur_choices_pixels: tuple[float, ...] = (0.5, 0.8, 1.15, 1.6, 2.3, 3.2)  # The camera's Gaussian sigma.
    default_blur_pixels: float = 1.15  # Where no element matches at any of those.
    blur_element_count: int = 6
    band_fine_sigma_pixels: float = 0.6
    band_coarse_sigma_pixels: float = 2.5
    max_flat_codes: float = 0.5  # The expected detail of the cells that give the noise.

    # How far another renderer, or a curved screen, moves a word.
    search_y_fraction: float = 0.008
    search_x_fraction: float = 0.016
    # The same, relative to its neighbors.
    near_y_pixels: float = 0.7
    near_x_fraction: float = 0.003
    # Of a word's length: how far its segments may move, after a weak match and otherwise.
    min_stretch_ratio: float = 0.02
    max_stretch_ratio: float = 0.07
    certain_correlation: float = 0.9  # Needs neither a wide search nor a test of the balance.
    convincing_correlation: float = 0.83
    weak_correlation_margin: float = 0.06  # Below the neighbors' correlation.

    periphery_fraction: float = 0.018
    min_visible_ratio: float = 0.5  # Of an element's height, and of its width.


@dataclass(frozen=True)
class Evidence:
    """The measurements of one element on one plate.

    Amplitudes are RMS code values of band-passed luma. A word's pattern is its variation along the line.
    """

    match: Match
    balance: float  # Well below 1 if only the upper or the lower half of a word is there.
    expected_amplitude: float
    expected_pattern: float
    observed_pattern: float
    noise_pattern: float
    color_error: Vector  # (3,) mean luma and chroma of the plate minus the prediction.
    content_color: Vector  # (3,) the same of the prediction minus the blank screen.
    page_content_rgb: Vector  # (3,) mean RGB of the page minus its background,
    screen_content_rgb: Vector  # and the same as the plate has it.
    glare: float  # The largest brightness over that of the surroundings.
    is_peripheral: bool  # Whether it lies where the projector's light falls off.
    is_clipped: bool
    page_contrast: int  # The range of the page's luma within its box.


@dataclass(frozen=True)
class PlateEvidence:
    """The measurements of all elements of a page on one plate."""

    elements: list[Evidence | None]  # None where an element is occluded, or out of the frame.
    noise_amplitude: float
    blur_pixels: float  # Plate pixels.


@dataclass(frozen=True)
class PlateView:
    """A plate that is still being measured. Only `image` is at the plate size, and the rest at the grid's."""

    image: ByteImage  # RGB.
    grid: FloatImage  # RGB.
    predicted: FloatImage  # The same, from the page.
    signal: FloatImage  # The page itself.
    measured: Mask
    model: ScreenModel
    geometry: PlateGeometry


@dataclass(frozen=True)
class _DetailPairs:
    """The expected and the observed detail of a plate."""

    luma: DetailPair  # Band-passed, at the plate size.
    text: DetailPair  # Its variation along the rows.
    color: DetailPair  # High-passed RGB, at the grid size.


@dataclass(frozen=True)
class _ColorMaps:
    """Images at the grid size, from which the `Evidence` fields of the same names are taken."""

    color_error: FloatImage
    content_color: FloatImage
    page_content_rgb: FloatImage
    screen_content_rgb: FloatImage
    glare: FloatImage


class ElementComparer:
    """Compares one RGB `page` at the plate size with each of its plates."""

    def __init__(
        self,
        page: ByteImage,
        elements: Sequence[PageElement],
        geometry: PlateGeometry,
        parameters: EvidenceParameters,
    ) -> None:
        """Precompute the page's linear luminance, each element's contrast and the band-pass sigmas."""
        self._elements = elements
        self._geometry = geometry
        self._parameters = parameters
        gray = cv2.cvtColor(page, cv2.COLOR_RGB2GRAY)
        self._contrasts = [int(np.ptp(gray[element.box])) for element in elements]
        self._light = self._replace_edge(cv2.transform(decode_gamma(page), LIGHT_WEIGHTS).reshape(gray.shape))
        self._pixel_ratio = geometry.scale / geometry.cell_pixels  # Plate pixels in a frame pixel.
        self._fine_sigma = max(0.7, parameters.band_fine_sigma_pixels * self._pixel_ratio)
        self._coarse_sigma = max(3.0, parameters.band_coarse_sigma_pixels * self._pixel_ratio)
        self._page_detail: tuple[float, FloatImage] | None = None  # With the blur that it was made for.

    def compare_plate(self, plate: PlateView) -> PlateEvidence:
        """Align each visible element with `plate`, and measure it there. The first plate sets the blur."""
        parameters = self._parameters
        scale = self._geometry.scale
        luma = self._replace_edge(cv2.cvtColor(plate.image, cv2.COLOR_RGB2GRAY))
        blur_sigma, pairs = self._extract_detail(plate, luma)
        colors = _compute_color_maps(plate)
        expected_at_centers = pairs.luma.expected[scale // 2 :: scale, scale // 2 :: scale]
        is_flat = plate.measured & ~dilate_image(np.abs(expected_at_centers) > parameters.max_flat_codes, 2)
        noise_amplitude = _measure_noise(pairs.luma.observed, is_flat, scale)
        noise_pattern = _measure_noise(pairs.text.observed, is_flat, scale)
        interior = erode_image(plate.measured, 1)

        def measure_element(index: int, box: BoxSlices, match: Match) -> Evidence:
            is_text = self._elements[index].is_text
            pair = pairs.text if is_text else pairs.luma
            cells = pad_box(scale_box(box, scale), 1, 1, interior.shape)
            may_be_cut = (
                is_text and match.correlation < parameters.certain_correlation and interior[cells].all()
            )
            return Evidence(
                match=match,
                balance=pair.measure_balance(box, match.shift) if may_be_cut else 1.0,
                expected_amplitude=_measure_rms(pairs.luma.expected[box]),
                expected_pattern=_measure_rms(pair.expected[box]),
                observed_pattern=_measure_rms(pair.observed[box]),
                noise_pattern=noise_pattern if is_text else noise_amplitude,
                color_error=_measure_mean_color(colors.color_error[cells]),
                content_color=_measure_mean_color(colors.content_color[cells]),
                page_content_rgb=_measure_mean_color(colors.page_content_rgb[cells]),
                screen_content_rgb=_measure_mean_color(colors.screen_content_rgb[cells]),
                glare=float(colors.glare[cells].max()),
                is_peripheral=_measure_edge_distance(box, luma.shape)
                < parameters.periphery_fraction * luma.shape[1],
                is_clipped=bool(2 * np.count_nonzero(luma[box] > CLIPPED_CODE) > luma[box].size),
                page_contrast=self._contrasts[index],
            )

        boxes = {
            index: pad_box(box, round(blur_sigma), round(blur_sigma), luma.shape)
            for index, element in enumerate(self._elements)
            if (box := _clip_to_measured(element.box, plate.measured, scale, parameters.min_visible_ratio))
        }
        matches = self._align_elements(
            [self._elements[index] for index in boxes], list(boxes.values()), pairs
        )
        results: list[Evidence | None] = [None] * len(self._elements)
        for (index, box), match in zip(boxes.items(), matches, strict=True):
            results[index] = measure_element(index, box, match)
        return PlateEvidence(results, noise_amplitude, blur_sigma)

    def _extract_detail(self, plate: PlateView, luma: Plane) -> tuple[float, _DetailPairs]:
        """Return the camera's blur in plate pixels, and the detail of the page and of `plate`.

        `luma` is that of `plate.image`. The first call fits the blur, and later calls reuse it.
        """
        observed = self._apply_band_pass(luma.astype(np.float32))
        if self._page_detail is None:
            blur_sigma = self._fit_blur(observed, plate.measured)
            self._page_detail = blur_sigma, self._predict_detail(self._light, blur_sigma)
        blur_sigma, page_detail = self._page_detail
        gain = compute_luma(plate.model.gain_field * plate.model.contrast) * plate.model.contrast_field
        expected = page_detail * cv2.resize(gain, luma.shape[::-1])
        # Any line of text resembles any other, except along the line.
        row_window = 2 * round(0.85 * self._coarse_sigma) + 1, 1
        return blur_sigma, _DetailPairs(
            luma=DetailPair(expected, observed),
            text=DetailPair(*(image - cv2.blur(image, row_window) for image in (expected, observed))),
            color=DetailPair(*(rgb - cv2.blur(rgb, (7, 7)) for rgb in (plate.predicted, plate.grid))),
        )

    def _align_elements(
        self, elements: Sequence[PageElement], boxes: Sequence[BoxSlices], pairs: _DetailPairs
    ) -> list[Match]:
        """Return the match of each of `elements`, whose visible pixels are `boxes`."""
        if not elements:
            return []
        parameters = self._parameters
        width = self._light.shape[1]
        search_radius = (
            max(2, round(parameters.search_y_fraction * width)),
            max(2, round(parameters.search_x_fraction * width)),
        )
        near_radius = (
            max(1, round(parameters.near_y_pixels * self._pixel_ratio)),
            max(2, round(parameters.near_x_fraction * width)),
        )
        matches = [
            self._search_element(element, box, pairs, near_radius, search_radius)
            for element, box in zip(elements, boxes, strict=True)
        ]
        # A wide search finds a chance match for any word, so a weak one must lie where its neighbors do.
        correlations = np.array([match.correlation for match in matches])
        weights = weigh_neighbors(elements, width, parameters.neighbors) * np.maximum(correlations, 0.1) ** 4
        row_shifts, column_shifts = (
            compute_weighted_medians(axis, weights).tolist()
            for axis in np.array([match.shift for match in matches]).T
        )
        weak_correlations = (
            compute_weighted_medians(correlations, weights) - parameters.weak_correlation_margin
        )
        for index, (element, box) in enumerate(zip(elements, boxes, strict=True)):
            min_correlation = min(parameters.convincing_correlation, weak_correlations[index])
            if element.is_text and matches[index].correlation < min_correlation:
                match = pairs.text.match_box(box, (row_shifts[index], column_shifts[index]), near_radius)
                matches[index] = pairs.text.match_segments(
                    box, match, element.height, parameters.min_stretch_ratio, parameters.segments
                )
        return matches

    def _search_element(
        self,
        element: PageElement,
        box: BoxSlices,
        pairs: _DetailPairs,
        near_radius: Offset,
        search_radius: Offset,
    ) -> Match:
        """Return the best match of one element, regardless of its neighbors.

        Both radii are in plate pixels. `search_radius` is used only after a weak match within `near_radius`.
        """
        parameters = self._parameters
        pair = pairs.text if element.is_text else pairs.luma
        match = pair.match_box(box, (0, 0), near_radius)
        if match.correlation <= parameters.certain_correlation:
            match = pair.match_box(box, (0, 0), search_radius)
        if element.is_text:
            return pair.match_segments(
                box, match, element.height, parameters.max_stretch_ratio, parameters.segments
            )
        if match.correlation >= parameters.convincing_correlation:
            return match
        # A projector's colors have other lumas than the page's, which the model predicts on the grid.
        scale = self._geometry.scale
        radius_cells = search_radius[0] // scale + 1, search_radius[1] // scale + 1
        coarse = pairs.color.match_box(scale_box(box, scale), (0, 0), radius_cells)
        return max(match, coarse._replace(shift=(coarse.shift[0] * scale, coarse.shift[1] * scale)))

    def _predict_detail(self, light: FloatImage, blur_sigma: float) -> FloatImage:
        """Return the band-passed signal of the page's linear luminance `light`.

        `blur_sigma` is the camera's blur in plate pixels. The unit is that of `encode_signal`.
        """
        return self._apply_band_pass(encode_signal(apply_gaussian_blur(light, blur_sigma)))

    def _apply_band_pass(self, image: FloatImage) -> FloatImage:
        side = 2 * round(1.5 * self._coarse_sigma) + 1
        low_pass = cv2.blur(image, (side, side), borderType=cv2.BORDER_REPLICATE)
        return apply_gaussian_blur(image, self._fine_sigma) - low_pass

    def _replace_edge(self, plane: Array) -> Array:
        """Return the plate-sized `plane` with its outer `edge_cells` replicated from inside.

        The screen's edge would otherwise count as detail of the page.
        """
        margin = self._geometry.scale * self._geometry.edge_cells
        return cv2.copyMakeBorder(
            plane[margin:-margin, margin:-margin], margin, margin, margin, margin, cv2.BORDER_REPLICATE
        )

    def _fit_blur(self, observed: FloatImage, measured: Mask) -> float:
        """Return the Gaussian sigma, in plate pixels, at which a few elements match the plate best.

        `observed` is the plate's band-passed luma, and `measured` is at the grid size.
        """
        parameters = self._parameters
        scale = self._geometry.scale
        visible = [element for element in self._elements if measured[scale_box(element.box, scale)].all()]
        candidates = [word for word in visible if word.is_text and word.width > word.height] or visible
        choices = parameters.blur_choices_pixels
        scores = np.zeros(len(choices))
        for element in candidates[:: 1 + len(candidates) // parameters.blur_element_count]:
            window = pad_box(element.box, 10, 10, observed.shape)
            light = self._light[window]
            inner = slice(4, light.shape[0] - 4), slice(4, light.shape[1] - 4)
            for index, choice in enumerate(choices):
                pair = DetailPair(self._predict_detail(light, choice * self._pixel_ratio), observed[window])
                scores[index] += max(pair.match_box(inner, (0, 0), (4, 4)).correlation, 0) ** 4
        blur_pixels = choices[int(scores.argmax())] if scores.any() else parameters.default_blur_pixels
        return blur_pixels * self._pixel_ratio


def _compute_color_maps(plate: PlateView) -> _ColorMaps:
    """Compare the colors of `plate` with the prediction and with the blank screen."""
    model = plate.model
    grid_size = plate.geometry.grid_size
    blank = model.predict_blank(grid_size)
    content = model.convert_to_page((plate.grid - blank) / cv2.resize(model.gain_field, grid_size))
    content_luma = compute_luma(content)[..., None]
    return _ColorMaps(
        color_error=cv2.transform(plate.grid - plate.predicted, RGB_TO_OPPONENT),
        content_color=cv2.transform(plate.predicted - blank, RGB_TO_OPPONENT),
        page_content_rgb=255 * (plate.signal - model.palette[0]),
        screen_content_rgb=content_luma + model.remove_tint(content - content_luma, content_luma),
        glare=_measure_glare(*map(compute_luma, (plate.grid, plate.predicted, blank, model.gain_field))),
    )


def _measure_mean_color(image: FloatImage) -> Vector:
    return np.array(cv2.mean(image)[:3])


def _measure_edge_distance(box: BoxSlices, shape: tuple[int, ...]) -> int:
    """Return the pixels from `box` to the nearest edge of an image of `shape`."""
    rows, columns = box
    return min(rows.start, columns.start, shape[0] - rows.stop, shape[1] - columns.stop)


def _measure_glare(
    plate: FloatImage, predicted: FloatImage, blank: FloatImage, gain_field: FloatImage
) -> FloatImage:
    """Return each cell's brightness ratio to its surroundings, which exceeds 1 in glare.

    All arguments are lumas: `gain_field` at its own size, and the others at the grid size. A hot spot that
    clips has 1 added.
    """
    gain = cv2.resize(gain_field / apply_gaussian_blur(gain_field, 5), plate.shape[::-1])
    excess = np.maximum(apply_gaussian_blur(plate / np.maximum(np.maximum(predicted, blank), 16), 2), 1)
    return gain * excess + ((blank > CLIPPED_CODE) & (gain > 1.02))


def _measure_noise(detail: FloatImage, is_flat: Mask, scale: int) -> float:
    """Return the noise amplitude of the plate-sized `detail`, from its median energy in `is_flat` cells.

    A cell is `scale` pixels square. With too few flat cells, the result is 1.
    """
    cells = detail.reshape(len(is_flat), scale, -1, scale).transpose(0, 2, 1, 3)[::3, ::3][is_flat[::3, ::3]]
    return max(0.1, (1.5 * select_median(np.square(cells).mean((1, 2)))) ** 0.5) if len(cells) > 8 else 1.0


def _measure_rms(image: FloatImage) -> float:
    return cv2.norm(image) / image.size**0.5


def _clip_to_measured(box: BoxSlices, measured: Mask, scale: int, min_ratio: float) -> BoxSlices | None:
    """Return `box` clipped to its `measured` rows, and to the longest run of columns measured in all those.

    Return None if at most `min_ratio` of its height remains, or of its width unless the run is longer than
    twice the height. `box` is in plate pixels, and a cell of `measured` is `scale` of them.
    """
    cells = scale_box(box, scale)
    if (visible := measured[cells]).all():
        return box
    rows = np.flatnonzero(visible.any(1))
    if len(rows) <= min_ratio * len(visible):
        return None
    ends = np.flatnonzero(np.diff(np.r_[False, visible[rows].all(0), False])).reshape(-1, 2)
    start, stop = max(ends.tolist(), key=lambda run: run[1] - run[0], default=(0, 0))
    if stop - start <= min(min_ratio * visible.shape[1], 2 * len(visible)):
        return None
    clipped_rows, clipped_columns = (
        slice(max(side.start, (cell.start + low) * scale), min(side.stop, (cell.start + high) * scale))
        for side, cell, (low, high) in zip(
            box, cells, ((int(rows[0]), int(rows[-1]) + 1), (start, stop)), strict=True
        )
    )
    return clipped_rows, clipped_columns
