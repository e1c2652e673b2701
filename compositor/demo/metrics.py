"""Accuracy metrics for a composite. Images are RGB, and all arrays are in frame space."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from compositor.demo.room_simulator import DEFOCUS_SIGMA_PX
from compositor.demo.truth import FrameTruth
from compositor.imaging.color import decode_gamma, encode_gamma
from compositor.imaging.filters import apply_gaussian_blur
from compositor.numeric.arrays import Array, ByteImage, Mask, Plane, Vector

# Differences are code values, in any channel, after a 3x3 box filter.
STATIC_DIFFERENCE = 10
MEASURABLE_DIFFERENCE = 20
VISIBLE_DIFFERENCE = 40
CONTENT_DIFFERENCE = 60  # Between the screen and the deck, at the pixels that tell their versions apart.
MAX_DEFECT_FRACTION = 0.001  # Of the screen's area; about one letter.
MIN_VERSION_FRACTION = 0.95  # Of the differing pixels, for a frame to have the screen's version.
EDGE_MARGIN_PX = 3  # Pixels this close to an outline are not scored.
MAX_CLEAR_COVERAGE = 0.05
MIN_OPAQUE_COVERAGE = 0.9

ImagePair = tuple[ByteImage, ByteImage]  # From two consecutive frames.


@dataclass(frozen=True)
class CompositeScores:
    """The accuracy of a composite. Fractions are from 0 to 1, and are NaN where no pixel applies."""

    foreground_kept: float  # Opaque foreground pixels closer to the input than to the page; worst frame.
    slide_shown: float  # Unoccluded pixels closer to the page than to the input; worst frame.
    shadow_removed: float  # Pixels in full shadow that are not visibly off the page.
    clean_screens: float  # Frames whose unoccluded area has at most MAX_DEFECT_FRACTION visibly off the page.
    flicker_count: int  # Frames in which over MAX_DEFECT_FRACTION changes visibly where the input is static.
    screen_pixels_kept: float  # Pixels where screen and deck differ that are closer to the screen's version.
    screen_version_kept: float  # Frames with at least MIN_VERSION_FRACTION of those pixels kept.


def score_frames(truths: Sequence[FrameTruth], output: Iterable[ByteImage]) -> CompositeScores:
    """Score each image of `output` against the same frame of `truths`."""
    # One item per frame. Except in `clean_frames`, it is a boolean vector over the pixels that apply.
    foreground_kept = []
    slide_shown = []
    shadow_removed = []
    screen_pixels_kept = []
    clean_frames = []
    flicker_count = 0
    previous = None
    for truth, image in zip(truths, output, strict=True):
        screen = erode_mask(truth.screen_mask, EDGE_MARGIN_PX)
        unoccluded = screen & erode_mask(truth.foreground < MAX_CLEAR_COVERAGE, EDGE_MARGIN_PX)
        lit = unoccluded & erode_mask(truth.shadow < MAX_CLEAR_COVERAGE, EDGE_MARGIN_PX)
        input_distance = measure_difference(image, truth.input_image)
        page_distance = measure_difference(image, truth.screen_image)
        contrast = measure_difference(truth.input_image, truth.screen_image)
        is_input = input_distance < page_distance
        is_defect = page_distance > VISIBLE_DIFFERENCE
        measurable = screen & ~truth.camera_region & (contrast > MEASURABLE_DIFFERENCE)

        foreground_kept.append(is_input[measurable & erode_mask(truth.foreground > MIN_OPAQUE_COVERAGE, 1)])
        slide_shown.append(~is_input[measurable & lit])
        shadowed = (
            measurable & unoccluded & (truth.shadow > MIN_OPAQUE_COVERAGE) & (contrast > VISIBLE_DIFFERENCE)
        )
        shadow_removed.append(~is_defect[shadowed])
        clean_frames.append(not exceeds_defect_limit(is_defect & lit & ~truth.camera_region, screen))

        differs = lit & (measure_difference(truth.screen_image, truth.deck_image) > CONTENT_DIFFERENCE)
        matches = _match_screen_version(image, truth)[differs] if differs.any() else np.empty(0, bool)
        screen_pixels_kept.append(matches)

        if previous:
            previous_truth, previous_image = previous
            # Dark clothes that move over their own shadow change a correct output, but not the input.
            same_coverage = erode_mask(
                np.abs(truth.foreground - previous_truth.foreground) < MAX_CLEAR_COVERAGE, 1
            )
            inputs = previous_truth.input_image, truth.input_image
            pages = previous_truth.screen_image, truth.screen_image
            flicker = find_flicker(inputs, pages, (previous_image, image)) & same_coverage
            flicker_count += exceeds_defect_limit(flicker, screen)
        previous = truth, image
    return CompositeScores(
        foreground_kept=min(_compute_frame_means(foreground_kept), default=math.nan),
        slide_shown=min(_compute_frame_means(slide_shown), default=math.nan),
        shadow_removed=compute_mean(np.concatenate(shadow_removed)),
        clean_screens=compute_mean(clean_frames),
        flicker_count=flicker_count,
        screen_pixels_kept=compute_mean(np.concatenate(screen_pixels_kept)),
        screen_version_kept=compute_mean(
            [mean >= MIN_VERSION_FRACTION for mean in _compute_frame_means(screen_pixels_kept)]
        ),
    )


def find_flicker(inputs: ImagePair, pages: ImagePair, outputs: ImagePair) -> Mask:
    """Return the mask where `outputs` differ visibly, while neither `inputs` nor the warped `pages` differ.

    A page that changes within a shadow changes a correct output, but not the input.
    """
    change = np.maximum(measure_difference(*inputs), measure_difference(*pages))
    is_static = erode_mask(change < STATIC_DIFFERENCE, EDGE_MARGIN_PX)
    return is_static & (measure_difference(*outputs) > VISIBLE_DIFFERENCE)


def exceeds_defect_limit(defect_mask: Mask, screen_mask: Mask) -> bool:
    """Return whether `defect_mask` covers over MAX_DEFECT_FRACTION of `screen_mask`."""
    return bool(np.count_nonzero(defect_mask & screen_mask) > MAX_DEFECT_FRACTION * screen_mask.sum())


def measure_difference(first: ByteImage, second: ByteImage) -> Plane:
    """Return each pixel's largest difference of any channel, after a 3x3 box filter."""
    red, green, blue = cv2.split(cv2.absdiff(cv2.blur(first, (3, 3)), cv2.blur(second, (3, 3))))
    return np.maximum(np.maximum(red, green), blue)


def erode_mask(mask: Mask, radius_px: int) -> Mask:
    """Erode `mask` with a square of side `2 * radius_px + 1`."""
    return cv2.erode(mask.astype(np.uint8), np.ones((2 * radius_px + 1,) * 2, np.uint8)) > 0


def compute_mean(values: Sequence[float] | Vector) -> float:
    """Return the mean of `values`, or NaN if there are none."""
    return float(np.mean(values)) if len(values) else math.nan


def _match_screen_version(image: ByteImage, truth: FrameTruth) -> Mask:
    """Return the pixels at which the output `image` shows the screen's content rather than the deck's.

    It must be closer to the screen's version, which may be sharp, as the camera recorded it, or
    color-corrected with the camera's blur. A pixel that is closer to the page's median color by more than
    MEASURABLE_DIFFERENCE counts as erased, and is False.
    """
    blurred_light = apply_gaussian_blur(decode_gamma(truth.screen_image), DEFOCUS_SIGMA_PX)
    versions = (truth.screen_image, truth.input_image, encode_gamma(blurred_light).astype(np.uint8))
    distances = [measure_difference(image, version) for version in versions]
    screen_distance = np.min(distances, 0).astype(np.int16)
    blank_page = np.full_like(image, np.median(truth.screen_image[truth.screen_mask], 0))
    is_erased = screen_distance - measure_difference(image, blank_page) > MEASURABLE_DIFFERENCE
    return ~is_erased & (screen_distance < measure_difference(image, truth.deck_image))


def _compute_frame_means(values_by_frame: Iterable[Array]) -> list[float]:
    """Return the mean of each frame's values, omitting frames that have none."""
    return [float(values.mean()) for values in values_by_frame if values.size]
