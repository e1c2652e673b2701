"""The decision which of a PDF page's markup annotations the screen showed.

A viewer draws highlights, ink and text boxes, but they may have been added after the talk. Each is tested
separately, by regressing the screen on the page and on the difference that the annotation makes to it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from compositor.analysis.parameters import DEFAULT_ANALYSIS_PARAMETERS
from compositor.analysis.parameters.shown_content import AnnotationSelectionParameters
from compositor.analysis.sampling.span_sampling import sample_span_frames
from compositor.deck.collection import DeckCollection
from compositor.imaging.color import compute_channel_max
from compositor.imaging.filters import apply_gaussian_blur, resize_area
from compositor.imaging.morphology import dilate_image
from compositor.matting.sampling import PlateGeometry, rectify_frame
from compositor.media.decode.video_reader import VideoReader
from compositor.numeric.arrays import FloatImage, Mask
from compositor.plan.model import Screen, Slide, Span

OVERSAMPLING = 2


def select_annotations(
    screens: Sequence[Screen],
    video: VideoReader,
    decks: DeckCollection,
    parameters: AnnotationSelectionParameters = DEFAULT_ANALYSIS_PARAMETERS.annotation_selection,
) -> list[Screen]:
    """Return `screens` with `Slide.annotations` set wherever the screen differs from the default.

    By default only the annotations that conceal page content are drawn, as flat fills. A few frames of
    `video` are decoded for each slide whose page has annotations.
    """
    spans_by_slide: dict[Slide, list[Span]] = defaultdict(list)
    for span in (span for screen in screens for span in screen.spans):
        if span.visible_slide:
            spans_by_slide[span.visible_slide].append(span)
    selected_slides: dict[Slide | None, Slide] = {
        slide: _select_slide_annotations(slide, spans, video, decks, parameters)
        for slide, spans in spans_by_slide.items()
        if decks.list_annotations(slide)
    }
    return [
        Screen(
            tuple(replace(span, slide=selected_slides.get(span.slide, span.slide)) for span in screen.spans)
        )
        for screen in screens
    ]


def shows_alternative(
    screen: FloatImage,
    valid_mask: Mask,
    page: FloatImage,
    alternative: FloatImage,
    parameters: AnnotationSelectionParameters = DEFAULT_ANALYSIS_PARAMETERS.annotation_selection,
) -> bool:
    """Return whether the rectified `screen` shows `alternative`, a variant of `page`, instead of `page`.

    The images are (h, w, 3) RGB code values, and only the pixels of the (h, w) `valid_mask` count. The result
    is False if the two pages do not differ there.
    """
    sharp_page, soft_page = (apply_gaussian_blur(page, sigma) for sigma in parameters.blur_sigmas_pixels)
    sharp_alternative = apply_gaussian_blur(alternative, parameters.blur_sigmas_pixels[0])
    difference = sharp_alternative - sharp_page
    is_different = compute_channel_max(np.abs(difference)) > parameters.min_difference_codes
    if not (is_different & valid_mask).any():
        return False
    region = dilate_image(is_different, parameters.margin_pixels) & valid_mask
    targets = np.c_[_center_samples(screen, region), _center_samples(difference, region)]
    regressors = np.c_[_center_samples(sharp_page, region), _center_samples(soft_page, region)]
    observed, expected = (targets - regressors @ np.linalg.lstsq(regressors, targets)[0]).T
    correlation = observed @ expected / (np.linalg.norm(observed) * np.linalg.norm(expected) + 1e-6)
    # The contrast is that of the detail, because the lighting varies across the screen.
    screen_detail = (screen - apply_gaussian_blur(screen, parameters.blur_sigmas_pixels[1]))[valid_mask]
    page_detail = (sharp_page - apply_gaussian_blur(sharp_page, parameters.blur_sigmas_pixels[1]))[valid_mask]
    page_gain = np.vdot(screen_detail, page_detail) / (np.vdot(page_detail, page_detail) + 1e-6)
    gain = observed @ expected / (expected @ expected + 1e-6)
    return bool(
        correlation > parameters.min_partial_correlation and gain > parameters.min_gain_ratio * page_gain
    )


def _center_samples(image: FloatImage, region: Mask) -> FloatImage:
    """Return the values of `image` in `region` as one vector, minus the mean of each channel."""
    samples = image[region]
    return (samples - samples.mean(0)).ravel()


def _select_slide_annotations(
    slide: Slide,
    spans: Sequence[Span],
    video: VideoReader,
    decks: DeckCollection,
    parameters: AnnotationSelectionParameters,
) -> Slide:
    """Return `slide` with each annotation toggled from its default if any frame of `spans` shows that.

    One sampled frame suffices, because ink may be drawn during the talk, and matting hides it until then. An
    annotation that conceals page content stays a flat fill unless a frame shows its comment.
    """
    longest_spans = sorted(spans, key=lambda span: span.start - span.end)[: parameters.max_span_count]
    assert longest_spans[0].position
    placement = longest_spans[0].position.get_placement(video.size, longest_spans[0].start)
    geometry = PlateGeometry.from_placement(placement)
    width, height = size = geometry.grid_size[0] * 2, geometry.grid_size[1] * 2
    samples = [
        sample for span in longest_spans for sample in _sample_screen(span, video, geometry, parameters)
    ]

    def select_numbers(drawn: set[int], filled: Collection[int] = ()) -> Slide:
        """Return `slide` with the annotations numbered `drawn`, of which `filled` are flat fills."""
        return replace(slide, annotations=tuple(sorted(drawn)), filled_annotations=tuple(sorted(filled)))

    @lru_cache(2)
    def rasterize_variant(variant: Slide) -> FloatImage:
        image = decks.rasterize(variant, (OVERSAMPLING * width, OVERSAMPLING * height))
        return resize_area(image, size).astype(np.float32)

    def is_shown(variant: Slide, reference: Slide) -> bool:
        """Return whether any sampled frame shows `variant` instead of `reference`."""
        alternative, page = rasterize_variant(variant), rasterize_variant(reference)
        return any(shows_alternative(*sample, page, alternative, parameters) for sample in samples)

    default_numbers = set(decks.get_drawn_annotations(slide))
    drawn_numbers = default_numbers ^ {
        number
        for number in decks.list_annotations(slide)
        if is_shown(select_numbers(default_numbers ^ {number}), select_numbers(default_numbers))
    }
    filled_numbers = {
        number
        for number in drawn_numbers & default_numbers
        if not is_shown(select_numbers(drawn_numbers), select_numbers(drawn_numbers, {number}))
    }
    if drawn_numbers == filled_numbers == default_numbers:
        return slide
    return select_numbers(drawn_numbers, filled_numbers)


def _sample_screen(
    span: Span, video: VideoReader, geometry: PlateGeometry, parameters: AnnotationSelectionParameters
) -> Iterator[tuple[FloatImage, Mask]]:
    """Yield a few rectified RGB frames of `span`, each with the mask of its visible pixels.

    Both have twice the width and height of `geometry.grid_size`.
    """
    assert span.position
    with closing(sample_span_frames(video, span, parameters.samples_per_span)) as frames:
        for frame in frames:
            sample = rectify_frame(frame, video.color_space, span.position, geometry, None)
            valid_mask = sample.visible.repeat(2, 0).repeat(2, 1)
            yield resize_area(sample.image, valid_mask.shape[::-1]).astype(np.float32), valid_mask
