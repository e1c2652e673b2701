"""Accuracy of a plan's pages and corners against ground truth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from compositor.demo.metrics import compute_mean
from compositor.demo.truth import FrameTruth
from compositor.plan.model import Plan, Span


@dataclass(frozen=True)
class PlanScores:
    """The accuracy of a plan over all frames of a recording."""

    page_right: float  # Fraction of frames for which the plan names the page on the screen.
    wrong_page: float  # Fraction of frames for which it names any other page.
    corner_error_px: float  # Mean distance of the corners; 95th percentile over frames, or NaN.


def find_page_spans(plan: Plan, time: float) -> dict[int, Span]:
    """Return, by screen index, the spans that name a visible page at `time` in seconds."""
    return {
        screen_index: screen.spans[span_index]
        for screen_index, screen in enumerate(plan.screens)
        if (span_index := screen.find_span_index(time)) is not None and screen.spans[span_index].visible_slide
    }


def score_plan(plan: Plan, truths: Sequence[FrameTruth], frame_rate: float) -> PlanScores:
    """Score `plan` against the `truths` of a recording with one screen and one deck.

    `truths` has one element for each frame, at a constant `frame_rate` from time 0.
    """
    has_correct_page = []
    has_wrong_page = []
    errors_px = []
    for index, truth in enumerate(truths):
        time = round(index / frame_rate, 6)
        spans = find_page_spans(plan, time).values()
        has_correct_page.append(any(span.slide.page == truth.page_number for span in spans))
        has_wrong_page.append(any(span.slide.page != truth.page_number for span in spans))
        for span in spans:
            corners = span.position.get_placement(plan.video.size, time).corners
            errors_px.append(np.linalg.norm(corners - truth.placement.corners, axis=1).mean())
    corner_error_px = float(np.percentile(errors_px, 95)) if errors_px else math.nan
    return PlanScores(compute_mean(has_correct_page), compute_mean(has_wrong_page), corner_error_px)
