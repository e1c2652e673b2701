"""Thumbnails and descriptors of all pages of the decks, for comparison with a screen.

A `page` is an index into `DeckCollection.slides`, and sizes are (width, height). Detail is band-passed luma.
"""

from functools import lru_cache

import cv2
import numpy as np

from compositor.analysis.features.band_pass import (
    CELL_PIXELS,
    apply_band_pass,
    compute_cell_means,
    compute_gradients,
    normalize_contrast,
    to_unit_vector,
)
from compositor.analysis.parameters import DEFAULT_ANALYSIS_PARAMETERS
from compositor.analysis.parameters.recognition import RecognitionParameters
from compositor.core.progress import ProgressCallback, Stage
from compositor.deck.collection import DeckCollection
from compositor.imaging.color import decode_gamma, encode_with_ambient_light
from compositor.imaging.filters import apply_gaussian_blur, resize_area
from compositor.imaging.geometry import Placement, Size
from compositor.numeric.arrays import FloatImage, Matrix, Plane, Vector

# The (width, height) at which pages are compared with screens.
SEARCH_SIZE = (64, 48)  # Tolerates a coarse placement.
SHORTLIST_SIZE = (128, 96)
MATCHING_SIZE = (320, 240)

SHORTLIST_BORDER_PIXELS = 2  # Excluded from the descriptor, since it may lie outside the screen.
BLUR_STEPS_PER_PIXEL = 4
MIN_BLUR_SIGMA_PIXELS = 0.5
THUMBNAIL_OVERSAMPLING = 2
# MuPDF snaps glyphs and images to whole pixels, so exact positions need a large raster.
ALIGNMENT_OVERSAMPLING = 4
DETAIL_CACHE_SIZE = 128
ALIGNMENT_CACHE_SIZE = 16


class PageDatabase:
    """Holds small images of every page, and caches larger ones of recently requested pages.

    Attributes:
        lumas: uint8 (pages, h, w) at `MATCHING_SIZE`.
        cell_lumas: float32 (pages, rows, columns), the mean of each cell of `lumas`.
        search_descriptors: float32 (pages, n), unit vectors at `SEARCH_SIZE`.
        shortlist_descriptors: float32 (pages, n), from `compute_shortlist_descriptor`.
    """

    def __init__(
        self,
        decks: DeckCollection,
        progress: ProgressCallback,
        parameters: RecognitionParameters = DEFAULT_ANALYSIS_PARAMETERS.recognition,
    ) -> None:
        """Rasterize every page of `decks`, and compute its descriptors and each deck's median template."""
        self.decks = decks
        self.parameters = parameters
        self.get_detail = lru_cache(DETAIL_CACHE_SIZE)(self._compute_detail)
        self.get_alignment_template = lru_cache(ALIGNMENT_CACHE_SIZE)(self._compute_alignment_template)
        self._get_large_luma = lru_cache(ALIGNMENT_CACHE_SIZE)(self._rasterize_large_luma)
        self.lumas = np.empty((len(decks), *MATCHING_SIZE[::-1]), np.uint8)
        self.search_descriptors = np.empty((len(decks), np.prod(SEARCH_SIZE)), np.float32)
        self.shortlist_descriptors = np.empty((len(decks), np.prod(SHORTLIST_SIZE)), np.float32)
        for page in range(len(decks)):
            luma = resize_area(
                self.rasterize_luma(page, MATCHING_SIZE, THUMBNAIL_OVERSAMPLING), MATCHING_SIZE
            )
            self.lumas[page] = luma
            self.shortlist_descriptors[page] = compute_shortlist_descriptor(luma.astype(np.float32))
            self.search_descriptors[page] = _compute_search_descriptor(luma)
            progress(Stage.READING_DECKS, (page + 1) / len(decks))
        self.cell_lumas = np.array([compute_cell_means(luma) for luma in self.lumas])
        # Each deck has one template for its full pages and one for the slides within its pages.
        group_keys = np.array([2 * slide.deck + bool(slide.part) for slide in decks.slides])
        _, group_starts, self._template_indices = np.unique(
            group_keys, return_index=True, return_inverse=True
        )
        self._deck_templates = [
            np.median(group[:: 1 + len(group) // parameters.template_page_count], 0).astype(np.uint8)
            for group in np.split(self.lumas, group_starts[1:])
        ]

    def __len__(self) -> int:
        return len(self.decks)

    def rasterize_luma(self, page: int, size: Size, oversampling: int = 1) -> Plane:
        """Return the luma of `page` at `size` times `oversampling`."""
        rgb = self.decks.rasterize(page, (size[0] * oversampling, size[1] * oversampling))
        return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)

    def compute_cell_weights(self, page: int) -> Matrix:
        """Return a (rows, columns) weight for the cells of `page`: 1, or less where it equals the template.

        The template is the median of the deck's pages, so it holds what most of them share.
        """
        template = self._deck_templates[self._template_indices[page]]
        difference = compute_cell_means(cv2.absdiff(self.lumas[page], template))
        is_specific = difference > self.parameters.max_template_difference
        return np.where(is_specific, 1.0, self.parameters.template_weight)

    def estimate_blur_sigma(self, placement: Placement, size: Size) -> float:
        """Return the camera's blur in pixels of a screen rectified to `size`, quantized for a cache key.

        It is `camera_blur_frame_pixels` scaled by the size of `placement`; no image is measured.
        """
        scale = float(np.mean(np.divide(size, placement.mean_size)))
        step_count = round(BLUR_STEPS_PER_PIXEL * self.parameters.camera_blur_frame_pixels * scale)
        return max(MIN_BLUR_SIGMA_PIXELS, step_count / BLUR_STEPS_PER_PIXEL)

    def _compute_detail(self, page: int, blur_sigma: float) -> FloatImage:
        """Return the detail of `page` at `MATCHING_SIZE`, as a camera with that blur would record it.

        `blur_sigma` is in pixels at that size. The detail is in code values, with ambient light added.
        """
        light = apply_gaussian_blur(decode_gamma(self.lumas[page]), blur_sigma)
        return apply_band_pass(encode_with_ambient_light(light))

    def _compute_alignment_template(
        self, page: int, size: Size, blur_sigma: float
    ) -> tuple[FloatImage, FloatImage, FloatImage]:
        """Return the detail of `page` in linear light, and its x and y gradients.

        The page has `size`, plus `CELL_PIXELS` of black on each side. `blur_sigma` is in pixels at that size.
        """
        if size[0] < MATCHING_SIZE[0]:
            # No black level: at this scale the screen's border would be mistaken for that faint outline.
            light = resize_area(decode_gamma(self.lumas[page]), size)
        else:
            black_level = np.float32(self.parameters.projector_black_fraction)
            light = resize_area(decode_gamma(self._get_large_luma(page)), size) + black_level
        detail = apply_band_pass(apply_gaussian_blur(np.pad(light, CELL_PIXELS), blur_sigma))
        return detail, *compute_gradients(detail)

    def _rasterize_large_luma(self, page: int) -> Plane:
        return self.rasterize_luma(page, MATCHING_SIZE, ALIGNMENT_OVERSAMPLING)


def compute_shortlist_descriptor(luma: FloatImage) -> Vector:
    """Return the unit vector by which `luma`, at `MATCHING_SIZE`, is correlated with all pages at once."""
    border = SHORTLIST_BORDER_PIXELS
    interior = resize_area(luma, SHORTLIST_SIZE)[border:-border, border:-border]
    return to_unit_vector(np.pad(normalize_contrast(interior), border))


def _compute_search_descriptor(luma: Plane) -> Vector:
    """Return a page's unit vector at `SEARCH_SIZE`, which includes its edge against an unlit surround."""
    padded = np.pad(resize_area(luma, SEARCH_SIZE), CELL_PIXELS).astype(np.float32)
    return to_unit_vector(normalize_contrast(padded)[CELL_PIXELS:-CELL_PIXELS, CELL_PIXELS:-CELL_PIXELS])
