"""Detection of builds: consecutive pages that are animation steps of one slide."""

from functools import cache, lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from compositor.deck.collection import DeckCollection
from compositor.deck.parameters import DEFAULT_BUILD_PARAMETERS, BuildParameters
from compositor.numeric.arrays import Mask

EDGE_CACHE_PAGE_COUNT = 16


class _EdgeMasks(NamedTuple):
    """A page's edges at two thresholds. `weak` includes `strong`."""

    strong: Mask
    weak: Mask


class BuildDetector:
    """Compares consecutive slides of `decks`, and caches the results."""

    def __init__(self, decks: DeckCollection, parameters: BuildParameters = DEFAULT_BUILD_PARAMETERS) -> None:
        self._decks = decks
        self._parameters = parameters
        self._get_edges = lru_cache(EDGE_CACHE_PAGE_COUNT)(self._find_edges)
        self._get_label = cache(decks.get_page_label)
        self._get_heading = cache(decks.find_heading)
        self._is_continued = cache(self._compare_with_next)

    def is_same_slide(self, first_index: int, second_index: int) -> bool:
        """Return whether the slides between the two indices, in either order, are steps of one build.

        A step has the heading of the previous slide, and either its page label or nearly all its edges.
        """
        start, stop = sorted((first_index, second_index))
        return all(self._is_continued(index) for index in range(start, stop))

    def _compare_with_next(self, index: int) -> bool:
        """Return whether the slide at `index + 1` is the next build step of the slide at `index`."""
        slide, next_slide = self._decks.slides[index : index + 2]
        if slide.deck != next_slide.deck or bool(slide.part) != bool(next_slide.part):
            return False
        heading = self._get_heading(index)
        if heading != self._get_heading(index + 1):
            return False
        # Beamer labels every step with its frame's number, which an unnumbered frame shares with a neighbor.
        if heading and self._get_label(index) and self._get_label(index) == self._get_label(index + 1):
            return True
        parameters = self._parameters
        edges = self._get_edges(index).strong
        retained_edges = edges & self._get_edges(index + 1).weak
        # The body is also tested alone, because the template's edges are retained on every page.
        body_rows = slice(parameters.header_height_pixels, len(edges) - parameters.footer_height_pixels)
        return bool(edges.any()) and all(
            retained_edges[rows].sum() >= parameters.min_retained_edge_fraction * edges[rows].sum()
            for rows in (slice(None), body_rows)
        )

    def _find_edges(self, index: int) -> _EdgeMasks:
        """Rasterize slide `index` at `raster_size`, and threshold its morphological luma gradient."""
        parameters = self._parameters
        luma = cv2.cvtColor(self._decks.rasterize(index, parameters.raster_size), cv2.COLOR_RGB2GRAY)
        gradient = cv2.morphologyEx(luma, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
        return _EdgeMasks(
            strong=gradient > parameters.strong_edge_gradient, weak=gradient > parameters.weak_edge_gradient
        )
