"""Local alignment of page elements with a clean plate, by normalized correlation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from compositor.imaging.filters import BoxSlices
from compositor.matting.elements import PageElement, pad_box, shift_box
from compositor.numeric.arrays import Array, FloatImage, Matrix

type Offset = tuple[int, int]
"""Rows and columns."""


@dataclass(frozen=True)
class SegmentParameters:
    """The overlapping segments of a word that are aligned separately."""

    width_ratio: float = 1.2  # Of the text's height.
    min_width_pixels: int = 10
    max_shift_ratio: float = 0.25  # Of the text's height.
    aligned_correlation: float = 0.92  # A segment that matches this well at its word's shift is not moved.
    min_energy_ratio: float = 0.4  # Of the mean. A segment with less cannot be the worst.


@dataclass(frozen=True)
class NeighborParameters:
    """Settings of `weigh_neighbors`."""

    radius_fraction: float = 0.15  # Of the page's width: the distance at which the weight is halved.
    row_distance_ratio: float = 1.5
    log_height_scale: float = 0.35  # The log ratio of heights at which the weight is halved.
    max_aspect_weight: float = 3.0
    other_kind_weight: float = 0.05  # Between a word and a drawing.
    same_group_weight: int = 2


class Match(NamedTuple):
    """The best alignment of one box."""

    correlation: float
    worst_correlation: float  # Of the worst segment.
    shift: Offset


@dataclass(frozen=True)
class DetailPair:
    """High-passed images of one size: what the page predicts, and what the plate has."""

    expected: FloatImage
    observed: FloatImage

    def match_box(self, box: BoxSlices, center: Offset, radius: Offset) -> Match:
        """Return the best match of `box` within `radius` of the shift `center`.

        If the image's edge clips that window to less than `box`, the search is around (0, 0) instead.
        """
        window = pad_box(shift_box(box, center), *radius, self.observed.shape)
        template = self.expected[box]
        area = self.observed[window]
        if area.shape[0] < template.shape[0] or area.shape[1] < template.shape[1]:
            return self.match_box(box, (0, 0), radius)
        _, best, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(area, template, cv2.TM_CCORR_NORMED))
        return Match(best, best, (window[0].start + y - box[0].start, window[1].start + x - box[1].start))

    def measure_balance(self, box: BoxSlices, shift: Offset) -> float:
        """Return the gain of the weaker of the upper and lower halves of `box`, over that of the other.

        A gain is the least-squares ratio of `observed`, at the (rows, columns) `shift`, to `expected`.
        The halves have equal expected energy.
        """
        template = self.expected[box]
        energies = np.cumsum((template * template).sum(1)) + 1e-6
        products = np.cumsum((template * self.observed[shift_box(box, shift)]).sum(1))
        row = min(int(np.searchsorted(energies, energies[-1] / 2)), len(energies) - 2)
        gains = (
            products[row] / energies[row],
            (products[-1] - products[row]) / (energies[-1] - energies[row] + 1e-6),
        )
        return float(min(gains) / max(*gains, 1e-3))

    def match_segments(
        self,
        box: BoxSlices,
        word_match: Match,
        text_height: int,
        stretch: float,
        parameters: SegmentParameters,
    ) -> Match:
        """Return `word_match` with the energy-weighted mean and the worst correlation of its segments.

        The segments overlap, and each may move by the fraction `stretch` of the word's length. The word's
        shift is kept. `text_height` is in pixels.
        """
        rows, columns = box
        length = columns.stop - columns.start
        width = max(parameters.min_width_pixels, round(parameters.width_ratio * text_height))
        if length < 1.4 * width:
            return word_match
        offsets = np.linspace(0, length - width, round(1.5 * length / width)).astype(int)
        template = self.expected[box]
        area = self.observed[shift_box(box, word_match.shift)]
        sums = np.zeros((3, length + 1))
        np.cumsum(
            [(template * template).sum(0), (area * area).sum(0), (template * area).sum(0)], 1, out=sums[:, 1:]
        )
        energies, observed_energies, products = sums[:, offsets + width] - sums[:, offsets] + 1e-4
        scores = products / np.sqrt(np.abs(energies * observed_energies))
        search_radius = (
            1,
            max(1, round(min(parameters.max_shift_ratio * text_height, stretch * length) + 0.5)),
        )
        for index in np.flatnonzero(scores < parameters.aligned_correlation).tolist():
            start = columns.start + int(offsets[index])
            scores[index] = self.match_box(
                (rows, slice(start, start + width)), word_match.shift, search_radius
            ).correlation
        worst = scores[energies > parameters.min_energy_ratio * energies.mean()].min()
        return Match(float(scores @ energies / energies.sum()), float(worst), word_match.shift)


def weigh_neighbors(
    elements: Sequence[PageElement], page_width: int, parameters: NeighborParameters
) -> Matrix:
    """Return (n, n) weights of each column's element as a neighbor of each row's: near, similar and wide."""
    properties = [
        (
            element.box[0].start,
            element.box[1].start,
            element.height,
            element.width,
            element.is_text,
            element.group,
        )
        for element in elements
    ]
    top, left, height, width, is_text, group = np.array(properties, np.float32).reshape(-1, 6).T
    x = left + width / 2
    y = parameters.row_distance_ratio * (top + height / 2)
    radius = parameters.radius_fraction * page_width
    distance = (np.square(x - x[:, None]) + np.square(y - y[:, None])) / radius**2
    size_difference = np.square(np.log(height / height[:, None]) / parameters.log_height_scale)
    weights = (
        np.minimum(width / height, parameters.max_aspect_weight) / (1 + distance) / (1 + size_difference)
    )
    kind_weights = np.where(is_text == is_text[:, None], 1, parameters.other_kind_weight)
    weights *= kind_weights * np.where(group == group[:, None], parameters.same_group_weight, 1)
    np.fill_diagonal(weights, 1e-6)
    return weights


def compute_weighted_medians(values: Array, weights: Matrix) -> Array:
    """Return the median of (n,) `values` under each row of (m, n) `weights`."""
    order = np.argsort(values, kind="stable")
    totals = np.cumsum(weights[:, order], 1)
    return values[order[np.argmax(totals >= totals[:, -1:] / 2, 1)]]
