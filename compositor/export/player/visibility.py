"""Redacts a page to what the audience saw, using its element states and clean plates.

A clean plate is the camera's view of the screen with nothing in front, in page space. An element is the box
of a word or drawing, with a state that says whether the screen showed it.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from compositor.deck.shown_text import ShownText
from compositor.deck.text import TextLine
from compositor.imaging.color import compute_channel_max
from compositor.imaging.filters import compute_local_range
from compositor.imaging.morphology import erode_image
from compositor.matting.accumulation import OCCLUSION_MARGIN_FRACTION
from compositor.matting.elements import EDGE_CODES, convert_to_box, convert_to_crop, find_elements
from compositor.matting.plate import Plate
from compositor.matting.restoration import apply_elements
from compositor.matting.sampling import PlateGeometry, rectify_frame
from compositor.matting.source import PlateSource
from compositor.numeric.arrays import Array, ByteImage, Mask
from compositor.plan.model import FULL_PAGE, Element, ElementState, Span

PLACEHOLDER_GRAY = 128


@dataclass(frozen=True)
class VisibilityParameters:
    """Thresholds that decide which content of a page counts as visible."""

    mask_width_pixels: int = 480
    # Only the longest appearances are measured. A presenter rarely occludes one region in all of them.
    max_appearance_count: int = 4
    # A later plate becomes the reference if it shows at least this fraction of the reference's content.
    min_reference_content_ratio: float = 0.98
    # A hidden or changed element is restored if this fraction of its box was visible at some time.
    min_visible_fraction: float = 0.5
    # An element is redacted if more than this fraction of its box was occluded in every plate.
    max_occluded_fraction: float = 0.3


class Appearance(NamedTuple):
    """A span in which a screen shows the page."""

    screen_index: int
    span: Span


@dataclass(frozen=True)
class VisiblePage:
    """A page image that may be published."""

    image: ByteImage  # (height, width, 3) RGB.
    elements: tuple[Element, ...] | None = None  # The states that were applied, or None without a screen.
    is_incomplete: bool = False  # Whether the page has content that was never visible.

    @classmethod
    def from_appearances(
        cls,
        page_image: ByteImage,
        appearances: Sequence[Appearance],
        plates: PlateSource,
        parameters: VisibilityParameters,
    ) -> VisiblePage:
        """Redact the RGB `page_image` to what its `appearances`, at least one, showed.

        An element is visible if any plate shows it unoccluded and as the page has it. Without a plate,
        as when the screen showed another version of the page, the image is the rectified camera frame.
        """
        content_mask = _find_content_mask(page_image, parameters)
        # Spans in the state "slide" come first, and then the longest.
        ranked_appearances = sorted(
            appearances,
            key=lambda appearance: (
                appearance.span.state != "slide",
                appearance.span.start - appearance.span.end,
            ),
        )
        primary_span = ranked_appearances[0].span
        measurement = _measure_visibility(
            ranked_appearances[: parameters.max_appearance_count], plates, content_mask, parameters
        )
        if measurement is None or primary_span.slide is None:
            camera_image = _rectify_span(plates, primary_span, page_image.shape)
            return cls(camera_image, (Element("changed", FULL_PAGE),), is_incomplete=True)

        visible_mask = measurement.ever_visible_mask
        elements = [
            element
            for element in measurement.reference_elements
            if element.state in ("added", "shown")
            or visible_mask[convert_to_box(element.box, visible_mask.shape)].mean()
            < parameters.min_visible_fraction
        ]
        occluded_mask = measurement.always_occluded_mask
        if (occluded_mask & content_mask).any():
            small_image = _resize_to_width(page_image, parameters.mask_width_pixels)
            elements += (
                Element("hidden", convert_to_crop(page_element.box, small_image.shape))
                for page_element in find_elements(
                    small_image, plates.decks.find_word_boxes(primary_span.slide)
                )
                if occluded_mask[page_element.box].mean() > parameters.max_occluded_fraction
            )
        redacted_image = apply_elements(page_image, elements, measurement.reference_plate)
        is_incomplete = bool((_find_hidden_mask(elements, content_mask.shape) & content_mask).any())
        return cls(redacted_image, tuple(elements), is_incomplete)

    def select_shown_text(self, lines: Sequence[TextLine]) -> ShownText:
        """Return the words of the page's `lines` that `image` shows."""
        if self.elements is None:
            return ShownText(lines, is_compared=False)
        return ShownText.from_states(lines, [self.elements])


@dataclass(frozen=True)
class _VisibilityMeasurement:
    """The union of a page's visible masks, the intersection of its occluded masks, and its reference plate.

    The reference plate shows about the most content. `reference_elements` are those active at its start.
    """

    ever_visible_mask: Mask
    always_occluded_mask: Mask
    reference_plate: Plate
    reference_elements: list[Element]


def _measure_visibility(
    appearances: Sequence[Appearance],
    plates: PlateSource,
    content_mask: Mask,
    parameters: VisibilityParameters,
) -> _VisibilityMeasurement | None:
    """Return which pixels any plate of `appearances` shows, and which ones every plate has occluded.

    A pixel is visible if it is neither occluded nor in a hidden or changed element. The masks have the shape
    of `content_mask`. In order of time, a plate replaces the reference if its visible pixel count within
    `content_mask` is at least `min_reference_content_ratio` of the reference's. Return None without a plate.
    """
    ever_visible_mask = np.zeros_like(content_mask)
    always_occluded_mask = np.ones_like(content_mask)
    reference: tuple[Plate, list[Element]] | None = None
    reference_pixel_count = 0
    for plate, elements in _iterate_plates(appearances, plates):
        occluded_mask = _find_occluded_mask(plate, content_mask.shape)
        visible_mask = ~occluded_mask & ~_find_hidden_mask(elements, content_mask.shape)
        ever_visible_mask |= visible_mask
        always_occluded_mask &= occluded_mask
        visible_pixel_count = int(np.count_nonzero(visible_mask & content_mask))
        if visible_pixel_count >= parameters.min_reference_content_ratio * reference_pixel_count:
            reference = plate, elements
            reference_pixel_count = visible_pixel_count
    if reference is None:
        return None
    return _VisibilityMeasurement(ever_visible_mask, always_occluded_mask, *reference)


def _iterate_plates(
    appearances: Sequence[Appearance], plates: PlateSource
) -> Iterator[tuple[Plate, list[Element]]]:
    """Yield the clean plates of `appearances` in order of time, each with the elements active at its start.

    Element states in the plan take precedence over measured ones.
    """
    for screen_index, span in sorted(appearances, key=lambda appearance: appearance.span.start):
        if span.state != "slide":
            continue
        measurement = plates.measure(screen_index, span)
        span_elements = measurement.elements if span.elements is None else span.elements
        for stored_plate in measurement.plates:
            active_elements = [element for element in span_elements if element.is_active(stored_plate.start)]
            yield stored_plate.decode(), active_elements


def _find_content_mask(page_image: ByteImage, parameters: VisibilityParameters) -> Mask:
    """Return where `page_image` has edges, at a width of `mask_width_pixels`."""
    edge_mask = compute_channel_max(compute_local_range(page_image, 1)) > EDGE_CODES
    return _resize_to_width(edge_mask.astype(np.float32), parameters.mask_width_pixels) > 0


def _find_occluded_mask(plate: Plate, shape: tuple[int, ...]) -> Mask:
    """Return a page-space mask of `shape` (height, width): where `plate` is occluded or out of the frame.

    It is the unmeasured area of `plate`, eroded by `OCCLUSION_MARGIN_FRACTION` of the plate's width.
    """
    margin_pixels = round(OCCLUSION_MARGIN_FRACTION * plate.measured.shape[1])
    return cv2.resize(erode_image(~plate.measured, margin_pixels).view(np.uint8), shape[1::-1]) > 0


def _find_hidden_mask(elements: Sequence[Element], shape: tuple[int, ...]) -> Mask:
    """Return a page-space mask of `shape`: the hidden and changed `elements`, minus the shown ones."""
    hidden_mask = _rasterize_boxes(elements, ("hidden", "changed"), shape)
    return hidden_mask & ~_rasterize_boxes(elements, ("shown",), shape)


def _rasterize_boxes(
    elements: Sequence[Element], states: tuple[ElementState, ...], shape: tuple[int, ...]
) -> Mask:
    """Return a page-space mask of `shape` (height, width) of the `elements` that are in one of `states`."""
    mask = np.zeros(shape, bool)
    for element in elements:
        if element.state in states:
            mask[convert_to_box(element.box, shape)] = True
    return mask


def _resize_to_width(image: Array, width: int) -> Array:
    """Resize `image` by area averaging, keeping its aspect ratio."""
    height = max(1, round(width * image.shape[0] / image.shape[1]))
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


def _rectify_span(plates: PlateSource, span: Span, shape: tuple[int, ...]) -> ByteImage:
    """Return the screen at the midpoint of `span` as an RGB image of `shape`, or gray if it has no frame."""
    video = plates.video
    time = (span.start + span.end) / 2
    with closing(video.read_frames(time)) as frames:
        if not (span.position and (frame := next(frames, None)) and frame.time < span.end):
            return np.full(shape, PLACEHOLDER_GRAY, np.uint8)
    geometry = PlateGeometry.from_placement(span.position.get_placement(video.size, time))
    image = rectify_frame(frame, video.color_space, span.position, geometry, None).image
    return cv2.resize(image, shape[1::-1], interpolation=cv2.INTER_CUBIC)
