"""Accuracy of a composite without ground truth, taking the plan's pages and corners as correct."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from plan_metrics import find_page_spans

from compositor.deck.collection import DeckCollection
from compositor.demo.metrics import (
    EDGE_MARGIN_PX,
    VISIBLE_DIFFERENCE,
    erode_mask,
    exceeds_defect_limit,
    find_flicker,
    measure_difference,
)
from compositor.demo.recording import read_frames
from compositor.demo.warp import PageWarp
from compositor.numeric.arrays import ByteImage, Mask
from compositor.plan.model import Plan, Position, Slide

MAX_OCCLUDED_FRACTION = 0.5  # Of the screen. A larger defect is taken for a page that was not inserted.
PAGE_SUPERSAMPLING = 3  # Rasterized page pixels per frame pixel.


@dataclass(frozen=True)
class RecordingScores:
    """The accuracy of a render over all of its frames."""

    screen_count: int  # Screens with a named page, summed over frames.
    clean_screens: float  # Fraction of those that `is_clean_screen` accepts, or NaN.
    flicker_count: int  # Frames in which any of those screens flickers.


def is_clean_screen(image: ByteImage, page_image: ByteImage, screen_mask: Mask) -> bool:
    """Return whether `image` shows `page_image` within `screen_mask`, apart from occluders.

    People and furniture reach in from outside the screen, so a defect that touches its edge is an occluder.
    Both images have the frame's size: `page_image` is the page warped to the screen.
    """
    defects = screen_mask & (measure_difference(image, page_image) > VISIBLE_DIFFERENCE)
    dilated = ~erode_mask(~defects, EDGE_MARGIN_PX)
    _, labels = cv2.connectedComponents(dilated.astype(np.uint8))
    interior = np.pad(screen_mask[1:-1, 1:-1], 1)  # The frame's edge may cut the screen off.
    occluders = np.isin(labels, np.unique(labels[dilated & ~interior])) & screen_mask
    if occluders.sum() > MAX_OCCLUDED_FRACTION * screen_mask.sum():
        return False
    return not exceeds_defect_limit(defects & ~occluders, screen_mask)


def score_recording(
    plan: Plan, video_path: Path, deck_paths: Sequence[Path], output_path: Path
) -> RecordingScores:
    """Score the render of `plan` at `output_path`, which must have the size and frames of `video_path`."""
    decks = DeckCollection(deck_paths)

    @lru_cache(maxsize=len(plan.screens))
    def rasterize_page(slide: Slide, position: Position) -> ByteImage:
        side_px = PAGE_SUPERSAMPLING * max(position.get_placement(plan.video.size).mean_size)
        return decks.rasterize(slide, decks.get_raster_size(slide, round(side_px)))

    @lru_cache(maxsize=len(plan.screens))
    def warp_page(slide: Slide, position: Position, time: float) -> tuple[ByteImage, Mask]:
        """Return the page warped into the frame at `time` in seconds, and its mask without the edge."""
        warp = PageWarp(position.get_placement(plan.video.size, time))
        screen_mask = erode_mask(warp.compute_mask(), EDGE_MARGIN_PX)
        return warp.warp_image(rasterize_page(slide, position)), screen_mask

    screen_count = 0
    clean_count = 0
    flicker_count = 0
    previous_input = None
    previous_output = None
    previous_screens = {}
    for (time, input_image), (_, output_image) in zip(
        read_frames(video_path), read_frames(output_path), strict=True
    ):
        screens = {
            index: warp_page(span.slide, span.position, time if span.position.path else 0.0)
            for index, span in find_page_spans(plan, time).items()
        }
        screen_count += len(screens)
        clean_count += sum(is_clean_screen(output_image, *screen) for screen in screens.values())
        if previous_input is not None:
            inputs = (previous_input, input_image)
            outputs = (previous_output, output_image)
            # A screen that has a page in only one of the two frames is compared too.
            screens_before = screens | previous_screens
            screens_after = previous_screens | screens
            flicker_count += any(
                exceeds_defect_limit(find_flicker(inputs, (screens_before[index][0], page), outputs), mask)
                for index, (page, mask) in screens_after.items()
            )
        previous_input = input_image
        previous_output = output_image
        previous_screens = screens
    return RecordingScores(
        screen_count, clean_count / screen_count if screen_count else math.nan, flicker_count
    )
