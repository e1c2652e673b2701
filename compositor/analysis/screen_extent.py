"""Cropping of a slide to the part of its page that the screen shows.

A notes page or handout that draws no border around its slides is matched as a whole page, the rest of which
then lies on the wall. The projector does not light the page's white background there, which locates the
screen's edges without any knowledge of the page's layout. Where no edges are visible, a page that may have
speaker notes is kept only if the screen matches its content from end to end.

An extent or `Crop` is (left, top, right, bottom) in page coordinates, from 0 to 1.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing

import cv2
import numpy as np
from msgspec.structs import replace

from compositor.analysis.features.band_pass import compute_mean_product
from compositor.analysis.features.luma_pyramid import LumaPyramid
from compositor.analysis.parameters import DEFAULT_ANALYSIS_PARAMETERS
from compositor.analysis.parameters.shown_content import ScreenExtentParameters
from compositor.analysis.recognition.page_database import MATCHING_SIZE, PageDatabase
from compositor.analysis.recognition.page_matcher import match_page
from compositor.analysis.sampling.span_sampling import sample_span_frames
from compositor.deck.page_layout import HALF_PAGE_CROPS
from compositor.imaging.geometry import Placement, Size
from compositor.imaging.morphology import dilate_image, erode_image
from compositor.matting.sampling import DEFAULT_SAMPLING_PARAMETERS, read_first_sample
from compositor.media.decode.video_reader import VideoReader
from compositor.numeric.arrays import FloatImage, Mask, Plane
from compositor.plan.model import (
    CORNER_DECIMALS,
    FULL_PAGE,
    MIN_CROP_FRACTION,
    Crop,
    Position,
    Screen,
    Slide,
    Span,
)

CROP_DECIMALS = 4
SMALL_EXTENT_REASON = "too little of the page is within the lit screen"
UNCONFIRMED_PAGE_REASON = "the page may have notes, and only part of it is found on the screen"


def crop_to_screens(
    screens: Sequence[Screen],
    video: VideoReader,
    database: PageDatabase,
    parameters: ScreenExtentParameters = DEFAULT_ANALYSIS_PARAMETERS.screen_extent,
) -> list[Screen]:
    """Return `screens` with each slide and position reduced to the area that is on its screen.

    Slides with the same position have the same extent, so it is measured once for all of them. Where it is
    unknown and the page may have notes, the span loses its slide.
    """
    spans_by_position: dict[Position, list[Span]] = defaultdict(list)
    for span in (span for screen in screens for span in screen.spans):
        if span.visible_slide and span.position:
            spans_by_position[span.position].append(span)
    extents = {
        position: extent
        for position, spans in spans_by_position.items()
        if (extent := _measure_extent(spans, video, database, parameters)) != FULL_PAGE
    }
    return [_crop_screen(screen, extents, video.size) for screen in screens]


def find_lit_extent(
    screen_luma: FloatImage, page_luma: Plane, content_box: Crop, parameters: ScreenExtentParameters
) -> Crop:
    """Return the extent around `content_box` in which the page's white background is lit on the screen.

    `screen_luma` is rectified to the shape of `page_luma`, and is NaN where it is unknown. `content_box` is a
    region that is known to be on the screen.
    """
    is_background = erode_image(page_luma >= parameters.min_background_luma, parameters.blur_margin_pixels)
    background_luma = np.where(is_background, screen_luma, np.nan)
    height, width = page_luma.shape
    left, top, right, bottom = np.multiply(content_box, (width, height) * 2).astype(int).tolist()
    first_row, stop_row = _find_lit_range(background_luma[:, left : right + 1], (top, bottom), parameters)
    first_column, stop_column = _find_lit_range(
        background_luma[first_row:stop_row].T, (left, right), parameters
    )
    return first_column / width, first_row / height, stop_column / width, stop_row / height


def _find_lit_range(
    background_luma: FloatImage, content_rows: tuple[int, int], parameters: ScreenExtentParameters
) -> tuple[int, int]:
    """Return the start and stop rows at which the luma first drops, going outward from `content_rows`.

    `background_luma` is the screen's luma on the page's white background, and NaN elsewhere. `content_rows`
    are the top and bottom of the content. Without a drop, the range extends to the image's border.
    """
    rows = np.flatnonzero(np.isfinite(background_luma).mean(1) >= parameters.min_background_fraction)
    profile = (
        np.nanpercentile(background_luma[rows], parameters.lit_percentile, axis=1) if len(rows) else rows
    )
    radius = parameters.edge_pixels
    start, stop = 0, len(background_luma)
    for index in range(1, len(rows)):
        before, after = profile[max(0, index - radius) : index], profile[index : index + radius]
        if rows[index] <= content_rows[0] and before.max() < parameters.max_unlit_ratio * after.max():
            start = int(rows[index - 1]) + 1
        if rows[index] > content_rows[1] and after.max() < parameters.max_unlit_ratio * before.max():
            stop = int(rows[index])
            break
    return start, stop


def _measure_extent(
    spans: Sequence[Span], video: VideoReader, database: PageDatabase, parameters: ScreenExtentParameters
) -> Crop | None:
    """Return the part of their slides that `spans`, which have one position, show on the screen.

    Return None if that is unknown, and the slides may have notes. The result is `FULL_PAGE` if nothing needs
    cropping. Frames of `video` may be decoded.
    """
    decks = database.decks
    span = max(spans, key=lambda span: span.end - span.start)
    assert span.slide and span.position
    index = decks.get_index(span.slide)
    page_luma = database.lumas[index]
    is_portrait = decks.get_aspect_ratio(Slide(span.slide.deck, span.slide.page)) <= 1
    is_printout = is_portrait and span.slide.crop in (FULL_PAGE, *HALF_PAGE_CROPS)
    has_white_margins = page_luma[:, [0, -1]].min() >= parameters.min_background_luma
    if not (is_printout or has_white_margins):
        return FULL_PAGE
    may_have_notes = is_printout and (has_white_margins or decks.may_contain_notes(span.slide))
    extent = FULL_PAGE
    if frame := read_first_sample(video, span.start, span.end, DEFAULT_SAMPLING_PARAMETERS):
        pyramid = LumaPyramid.from_frame(frame)
        placement = span.position.get_placement(video.size, frame.time)
        extent = _measure_frame_extent(pyramid, placement, index, is_printout, database, parameters)
        if not may_have_notes or _has_lit_outline(pyramid, placement.get_subregion(*extent), parameters):
            return extent
    return None if may_have_notes and not _matches_all_content(spans, video, database, parameters) else extent


def _measure_frame_extent(
    pyramid: LumaPyramid,
    placement: Placement,
    page: int,
    is_printout: bool,
    database: PageDatabase,
    parameters: ScreenExtentParameters,
) -> Crop:
    """Return the lit part of `page` at `placement` in one frame, or `FULL_PAGE` if no edge is found.

    `is_printout` says that it is a portrait page, or half of one, which may have notes. Any one edge then
    suffices, and the frame's border counts as an edge.
    """
    # The cells that match another page, such as a duplicate or a build step, are no evidence for `page`.
    scores = match_page(pyramid, placement, database, extra_pages=(page,), use_shortlist=False)
    if not len(scores.inlier_points):
        return FULL_PAGE
    screen_luma, in_frame_mask = pyramid.rectify(placement, MATCHING_SIZE)
    # A slide continues outside the frame, whereas a printout may continue with the notes.
    screen_luma[~in_frame_mask] = 0 if is_printout else np.nan
    # Matching cells are counted by quartiles, since a few match by chance anywhere.
    content_box = tuple(np.percentile(scores.inlier_points, (25, 75), axis=0).ravel().tolist())
    extent = find_lit_extent(screen_luma, database.lumas[page], content_box, parameters)
    left, top, right, bottom = extent
    is_left, is_top, is_right, is_bottom = (
        inset > parameters.min_inset_fraction for inset in (left, top, 1 - right, 1 - bottom)
    )
    if is_printout:
        return extent if is_left or is_top or is_right or is_bottom else FULL_PAGE
    # On a page in the shape of a slide, an edge on one or two sides is usually an occluder's.
    is_small = max(right - left, bottom - top) < parameters.max_handout_slide_fraction
    return extent if is_small or (is_left and is_right and (is_top or is_bottom)) else FULL_PAGE


def _has_lit_outline(pyramid: LumaPyramid, placement: Placement, parameters: ScreenExtentParameters) -> bool:
    """Return whether the luma drops outward across every side of `placement` that is in the frame.

    The result is False if fewer than `min_outline_side_count` sides are in the frame.
    """
    radius = parameters.edge_pixels
    luma, in_frame_mask = pyramid.rectify(placement, MATCHING_SIZE, margin=2 * radius)
    is_edge_by_side = []
    for rotation_count in range(4):
        band, is_valid = (np.rot90(image, rotation_count)[: 4 * radius] for image in (luma, in_frame_mask))
        if (columns := is_valid.all(0)).mean() >= parameters.min_background_fraction:
            # The side is at the middle of `profile`. A screen's dark border may be thin.
            profile = np.percentile(band[:, columns], parameters.lit_percentile, axis=1)
            outside, inside = profile[:-radius].min(), profile[-radius:].max()
            is_edge_by_side.append(outside < parameters.max_unlit_ratio * inside)
    return len(is_edge_by_side) >= parameters.min_outline_side_count and all(is_edge_by_side)


def _matches_all_content(
    spans: Sequence[Span], video: VideoReader, database: PageDatabase, parameters: ScreenExtentParameters
) -> bool:
    """Return whether the box around the matching cells of `spans` contains the content of all their pages."""
    content_cells = np.zeros(database.cell_lumas.shape[1:], bool)
    for span in spans:
        assert span.slide and span.position
        placement = span.position.get_placement(video.size, span.start)
        blur_sigma = database.estimate_blur_sigma(placement, MATCHING_SIZE)
        detail = database.get_detail(database.decks.get_index(span.slide), blur_sigma)
        content_cells |= compute_mean_product(detail, detail) > database.parameters.min_content_energy
    matched_cells = np.zeros_like(content_cells)
    for span in spans:
        for cells in _sample_matching_cells(span, video, database, parameters):
            matched_cells |= dilate_image(cells, parameters.content_margin_cells)
        if matched_cells.any() and _spans_content(matched_cells, content_cells, parameters):
            return True
    return False


def _spans_content(matched_cells: Mask, content_cells: Mask, parameters: ScreenExtentParameters) -> bool:
    """Return whether the bounding box of `matched_cells` contains `content_cells`, both (rows, columns).

    A box that is too high for a handout's slide may omit small print, such as a page number that the camera
    blurs.
    """
    left, top, width, height = cv2.boundingRect(matched_cells.view(np.uint8))
    inside_fraction = content_cells[top : top + height, left : left + width].sum() / max(
        1, content_cells.sum()
    )
    exceeds_slide = height > parameters.max_handout_slide_fraction * len(matched_cells)
    return bool(inside_fraction >= 1 - (parameters.max_small_print_fraction if exceeds_slide else 0))


def _sample_matching_cells(
    span: Span, video: VideoReader, database: PageDatabase, parameters: ScreenExtentParameters
) -> Iterator[Mask]:
    """Yield the (rows, columns) mask of the cells that match the slide of `span`, for some of its frames."""
    assert span.slide and span.position
    page = database.decks.get_index(span.slide)
    with closing(sample_span_frames(video, span, parameters.samples_per_span)) as frames:
        for frame in frames:
            placement = span.position.get_placement(video.size, frame.time)
            scores = match_page(LumaPyramid.from_frame(frame), placement, database, extra_pages=(page,))
            if scores.page == page:
                cells = np.zeros(database.cell_lumas.shape[1:], bool)
                columns, rows = (scores.inlier_points * cells.shape[::-1]).astype(int).T
                cells[rows, columns] = True
                # An isolated cell may match by chance.
                neighborhood_counts = cv2.boxFilter(
                    cells.view(np.uint8), -1, (3, 3), normalize=False, borderType=cv2.BORDER_CONSTANT
                )
                yield cells & (neighborhood_counts > 1)


def _crop_screen(screen: Screen, extents: dict[Position, Crop | None], frame_size: Size) -> Screen:
    """Return `screen` with the slides and positions of its spans reduced to their `extents`.

    A position that is not in `extents` is unchanged, and a span whose extent is None loses its slide.
    """
    spans = []
    for index, span in enumerate(screen.spans):
        if span.state == "fade":
            # Without a position of its own, a fade is inserted only if the adjacent spans share theirs.
            if any(other and other.position in extents for other in screen.get_adjacent_spans(index)):
                span = replace(span, position=None)
        elif span.slide and span.position in extents:
            extent = extents[span.position]
            span = (
                _crop_span(span, extent, frame_size)
                if extent
                else _reject_span(span, UNCONFIRMED_PAGE_REASON)
            )
        spans.append(span)
    return Screen(tuple(spans))


def _reject_span(span: Span, reason: str) -> Span:
    """Return `span` without its slide. The confidence is 0, so that the summary lists `reason`."""
    return Span(span.start, span.end, "occluded", confidence=0.0, reason=reason)


def _crop_span(span: Span, extent: Crop, frame_size: Size) -> Span:
    """Return `span` reduced to `extent` of its slide, or without a slide if too little would remain."""
    assert span.slide and span.position
    slide, position = span.slide, span.position
    origin = np.tile(slide.crop[:2], 2)
    crop = (origin + (np.tile(slide.crop[2:], 2) - origin) * extent).round(CROP_DECIMALS)
    if (crop[2:] - crop[:2]).min() <= MIN_CROP_FRACTION:
        return _reject_span(span, SMALL_EXTENT_REASON)
    cropped = Position.from_placement(position.get_placement(frame_size, span.start).get_subregion(*extent))
    path = []
    for time, *_ in position.path:
        offsets = position.get_placement(frame_size, time).get_subregion(*extent).corners - cropped.corners
        path.append((time, *offsets.round(CORNER_DECIMALS).ravel().tolist()))
    return replace(
        span,
        slide=replace(slide, part=slide.part or 1, crop=tuple(crop.tolist())),
        position=replace(position, corners=cropped.corners, path=tuple(path)),
    )
