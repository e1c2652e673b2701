"""Pages that differ only in color, such as build steps that each highlight another word.

Recognition compares luma, with a free gain in each cell, so it cannot tell such pages apart. Here they are
compared by contrast: the detail of each RGB channel relative to its local mean, which cancels the tint.

A `page` is an index into `DeckCollection.slides`. Contrast images have `CONTRAST_SIZE`, and are divided into
(rows, columns) square cells.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from compositor.analysis.features.band_pass import compute_cell_means, compute_mean_product
from compositor.analysis.parameters.timeline import ColorVariantParameters
from compositor.analysis.recognition.page_database import MATCHING_SIZE, MIN_BLUR_SIGMA_PIXELS, PageDatabase
from compositor.imaging.color import RGB_TO_OPPONENT, ColorSpace, decode_gamma, encode_with_ambient_light
from compositor.imaging.filters import apply_gaussian_blur, resize_area, sample_bilinear
from compositor.imaging.geometry import Placement
from compositor.media.frame import Frame
from compositor.numeric.arrays import Array, FloatImage, Matrix, Vector

# These define the representation. Chroma is subsampled and compressed, so the band is lower than for luma.
CONTRAST_SIZE = (160, 120)
FINE_SIGMA_PIXELS = 1.0
COARSE_SIGMA_PIXELS = 4.0
MEAN_OFFSET = 10  # Code values. Bounds the contrast of a black region.
SCREEN_OVERSAMPLING = 2
ENERGY_FLOOR = 1e-9


class ColorVariants(NamedTuple):
    """A page, followed by the pages that differ from it and from each other only in color."""

    pages: list[int]
    contrasts: Array  # float32 (pages, h, w, 3), in luma and two color differences.


class ChromaComparison(NamedTuple):
    """The (variants,) sums over one screen's unoccluded cells.

    Their unit is the energy of the smallest difference between the first variant and another.
    """

    covariances: Vector  # Of the variant's chroma and the screen's.
    energies: Vector  # Of the variant's chroma.
    visible_fractions: Vector  # Of the variant's difference from the first, for which it is 0.


def find_color_variants(
    page: int, database: PageDatabase, parameters: ColorVariantParameters
) -> ColorVariants:
    """Return `page`, followed by the pages that differ from it only in color.

    Of several pages with the same colors, the nearest in the deck is listed. `contrasts` may be empty if
    there is no other variant.
    """
    correlations = database.shortlist_descriptors @ database.shortlist_descriptors[page]
    similar_pages = np.flatnonzero(correlations > database.parameters.shortlist_score_ratio).tolist()
    candidates = [
        other
        for other in sorted(similar_pages, key=lambda other: abs(other - page))
        if other != page
        and _count_distinct_cells(page, other, database) <= parameters.max_distinct_cell_count
    ]
    if not candidates:
        return ColorVariants([page], np.empty(0))
    contrast_by_page: dict[int, FloatImage] = {}
    for candidate in (page, *candidates):
        light = resize_area(decode_gamma(database.decks.rasterize(candidate, MATCHING_SIZE)), CONTRAST_SIZE)
        contrast = _compute_contrast(encode_with_ambient_light(light))
        if all(
            _compute_chroma_energy(contrast - other).max() > parameters.min_chroma_difference**2
            for other in contrast_by_page.values()
        ):
            contrast_by_page[candidate] = contrast
    return ColorVariants(list(contrast_by_page), np.array(list(contrast_by_page.values())))


def measure_screen_contrast(frame: Frame, placement: Placement, color_space: ColorSpace) -> FloatImage:
    """Return the (h, w, 3) contrast of the screen at `placement`, in luma and two color differences."""
    size = SCREEN_OVERSAMPLING * CONTRAST_SIZE[0], SCREEN_OVERSAMPLING * CONTRAST_SIZE[1]
    scale = min(1.0, size[0] / placement.mean_size[0])
    image_size = round(scale * placement.frame_size[0]), round(scale * placement.frame_size[1])
    yuv = sample_bilinear(frame.to_yuv444(image_size), placement.build_sampling_map(size, image_size))
    rgb = cv2.transform(resize_area(yuv, CONTRAST_SIZE), color_space.yuv_to_rgb)
    return _compute_contrast(rgb.astype(np.float32))


class VariantScorer:
    """Compares screens with one page's `ColorVariants`, of which there must be at least two."""

    def __init__(self, variants: ColorVariants, parameters: ColorVariantParameters) -> None:
        self._parameters = parameters
        contrasts = variants.contrasts
        self._luma = contrasts[..., 0].mean(0)
        self._chromas = np.ascontiguousarray(np.moveaxis(contrasts[..., 1:], -1, 1))  # (variants, 2, h, w)
        # The other attributes are means in each cell.
        self._luma_energy = compute_mean_product(self._luma, self._luma)
        self._chroma_energies = np.array([_compute_chroma_energy(contrast) for contrast in contrasts])
        self._luma_covariances = np.array([self._multiply_by_luma(chroma) for chroma in self._chromas])
        self._difference_energies = np.array(
            [_compute_chroma_energy(contrast - contrasts[0]) for contrast in contrasts[1:]]
        )

    def compare_screen(self, screen_contrast: FloatImage) -> ChromaComparison:
        """Compare the (h, w, 3) result of `measure_screen_contrast` with each variant.

        The result is all zeros if no cell's luma correlates with the page.
        """
        parameters = self._parameters
        screen_luma, *screen_chroma = cv2.split(screen_contrast)
        covariance = compute_mean_product(self._luma, screen_luma)
        screen_energy = compute_mean_product(screen_luma, screen_luma)
        is_correlated = covariance > parameters.min_correlation * np.sqrt(self._luma_energy * screen_energy)
        if not is_correlated.any():
            return ChromaComparison(*np.zeros((3, len(self._chromas))))
        gain = covariance[is_correlated].sum() / self._luma_energy[is_correlated].sum()
        # An occluder's outline has a luma contrast that the page does not explain.
        luma_residual = screen_energy / gain**2 - 2 * covariance / gain + self._luma_energy
        content_energy = self._luma_energy + self._chroma_energies.max(0)
        is_visible = luma_residual < (1 - parameters.min_correlation**2) * content_energy

        def sum_visible(cells: Array) -> Array:
            return cells[..., is_visible].sum(-1)

        # The projector's white has another hue than the ambient light, which gives all content a chroma in
        # proportion to its luma. That component is projected out.
        luma_covariances = sum_visible(self._luma_covariances)
        tints = luma_covariances / (sum_visible(self._luma_energy) + ENERGY_FLOOR)
        products = np.array(
            [sum(map(compute_mean_product, chroma, screen_chroma, strict=True)) for chroma in self._chromas]
        )
        covariances = (
            sum_visible(products) - tints @ sum_visible(self._multiply_by_luma(screen_chroma))
        ) / gain
        energies = sum_visible(self._chroma_energies) - (tints * luma_covariances).sum(1)
        differences = self._difference_energies.sum((1, 2))
        visible_fractions = np.r_[0, sum_visible(self._difference_energies) / differences]
        return ChromaComparison(
            covariances / differences.min(), energies / differences.min(), visible_fractions
        )

    def _multiply_by_luma(self, channels: Iterable[FloatImage]) -> Array:
        """Return the (channels, rows, columns) mean product of each of `channels` with the page's luma."""
        return np.array([compute_mean_product(self._luma, channel) for channel in channels])


def compute_variant_costs(
    comparisons: Sequence[ChromaComparison], parameters: ColorVariantParameters
) -> Matrix:
    """Return the (frames, variants) cost of each variant, from 0 for a frame's best one to at most 1.

    `comparisons` has one element for each frame. A cost is the energy of the chroma residual, plus a small
    prior for the first variant. One saturation is fitted to all frames, so that a frame without color does
    not match a colored variant at saturation 0.
    """
    covariances, energies, visible_fractions = np.moveaxis(np.array(comparisons), 1, 0)
    saturations = np.maximum(covariances, 0) / (energies + ENERGY_FLOOR)
    explained_energies = saturations * covariances
    best = np.arange(len(comparisons)), explained_energies.argmax(1)
    mean_saturation = np.average(saturations[best], weights=explained_energies[best] + ENERGY_FLOOR)
    saturation = np.clip(mean_saturation, *parameters.saturation_range)
    costs = saturation * (saturation * energies - 2 * covariances) + parameters.prior_cost * visible_fractions
    return np.minimum(costs - costs.min(1, keepdims=True), 1)


def _count_distinct_cells(page: int, other_page: int, database: PageDatabase) -> int:
    """Return the number of cells in which the band-passed lumas of the two pages differ."""
    parameters = database.parameters
    first, second = (database.get_detail(index, MIN_BLUR_SIGMA_PIXELS) for index in (page, other_page))
    energy = compute_mean_product(first, first) + compute_mean_product(second, second)
    distance = energy - 2 * compute_mean_product(first, second)
    is_distinct = distance > parameters.max_shared_content_distance * energy
    return int(np.count_nonzero(is_distinct & (energy > parameters.min_content_energy)))


def _compute_contrast(rgb: FloatImage) -> FloatImage:
    """Return the relative detail of (h, w, 3) R'G'B' code values, in luma and two color differences."""
    mean = apply_gaussian_blur(rgb, COARSE_SIGMA_PIXELS)
    detail = apply_gaussian_blur(rgb, FINE_SIGMA_PIXELS) - mean
    return cv2.transform(detail / (mean + MEAN_OFFSET), RGB_TO_OPPONENT)


def _compute_chroma_energy(contrast: FloatImage) -> FloatImage:
    """Return the (rows, columns) mean square of the two color differences in each cell."""
    return compute_cell_means(contrast[..., 1] ** 2 + contrast[..., 2] ** 2)
