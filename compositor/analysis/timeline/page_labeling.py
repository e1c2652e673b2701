"""Viterbi decoding of the sequence of pages that one screen shows, from the scores of its samples.

A sample is a range of frames that one image represents, and a `page` is an index into
`DeckCollection.slides`.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from compositor.analysis.parameters import AnalysisParameters
from compositor.analysis.parameters.timeline import LabelingParameters
from compositor.analysis.recognition.page_matcher import PageMatchScores
from compositor.analysis.registration.screen_pose import ScreenPose
from compositor.numeric.hmm import decode_viterbi

logger = logging.getLogger(__name__)

NO_PAGE_REASON = "no page of the decks is on the screen"


@dataclass(frozen=True)
class ScreenObservation:
    """The input of the decoder for one screen in one sample."""

    pose: ScreenPose
    scores: PageMatchScores
    abrupt_cell_count: int = 0  # The cells of the screen that changed abruptly at the sample's first frame.
    follows_gap: bool = False  # If so, an abrupt change may have been skipped.
    is_corroborated: bool = False  # Whether another screen with the same signal shows `scores.page`.


@dataclass(frozen=True)
class PageLabel:
    """What one screen shows in one sample."""

    page: int | None  # None if it shows no page, for which `reason` is the plan's explanation.
    pose: ScreenPose
    confidence: float
    reason: str = ""
    abrupt_cell_count: int = 0


def decode_page_sequence(
    observations: Sequence[ScreenObservation], page_count: int, parameters: AnalysisParameters
) -> list[PageLabel]:
    """Return the most likely label for each of one screen's `observations`, which are in time order."""
    labeling = parameters.labeling
    page_costs = np.full((len(observations), page_count), np.inf, np.float32)
    for costs, observation in zip(page_costs, observations, strict=True):
        scores = observation.scores
        for page, score in scores.log_likelihood_ratios.items():
            saturation = labeling.score_saturation
            deficit = saturation * np.log1p((scores.best_score - score) / saturation)
            costs[page] = deficit + labeling.cost_per_page_index * page
        costs -= labeling.cost_per_page_index * scores.page
    inlier_ratios = np.array([observation.scores.inlier_ratio for observation in observations])
    thresholds = np.where(
        [observation.is_corroborated for observation in observations],
        labeling.corroborated_inlier_ratio,
        parameters.recognition.min_inlier_ratio,
    )
    occlusion_costs = labeling.occlusion_cost_slope * (inlier_ratios - thresholds)
    change_costs = np.where(
        [bool(observation.abrupt_cell_count) or observation.follows_gap for observation in observations],
        0.0,
        labeling.gradual_change_cost,
    )
    states = decode_viterbi(page_costs, occlusion_costs, labeling.transition_costs, change_costs).tolist()
    return [
        _build_label(state if state < page_count else None, observation, parameters)
        for state, observation in zip(
            _relabel_reveals(states, observations, labeling), observations, strict=True
        )
    ]


def _relabel_reveals(
    states: Sequence[int], observations: Sequence[ScreenObservation], parameters: LabelingParameters
) -> list[int]:
    """Return `states`, with a page replaced by the next one where it was only that page partly revealed.

    If an abrupt change also raises the old page's score, the old page was never complete on the screen. The
    new page then extends back as far as it fits equally well. A state is a page index, or the page count for
    no page.
    """
    relabeled = list(states)
    scores = [observation.scores.log_likelihood_ratios for observation in observations]
    for index in range(1, len(relabeled)):
        old_page, new_page = relabeled[index - 1 : index + 1]
        score_before = scores[index - 1].get(old_page, 0.0)
        score_after = scores[index].get(old_page, 0.0)
        is_abrupt_change = old_page != new_page and observations[index].abrupt_cell_count
        if is_abrupt_change and score_after > parameters.min_reveal_score_ratio * score_before > 0:
            for earlier in reversed(range(index)):
                if (
                    relabeled[earlier] != old_page
                    or scores[earlier].get(new_page, -np.inf)
                    < parameters.min_equal_score_ratio * scores[earlier][old_page]
                ):
                    break
                relabeled[earlier] = new_page
    return relabeled


def _build_label(
    page: int | None, observation: ScreenObservation, parameters: AnalysisParameters
) -> PageLabel:
    """Return the label for the decoded `page`, with its confidence, or with the reason why there is none."""
    scores = observation.scores
    if page is None:
        confidence = 1 - scores.inlier_ratio
        reason = _describe_rejection(scores, parameters.recognition.min_inlier_ratio)
        logger.debug(
            "Page index %d rejected at inlier ratio %.2f: %s", scores.page, scores.inlier_ratio, reason
        )
    else:
        confidence = scores.inlier_ratio
        reason = ""
    return PageLabel(page, observation.pose, confidence, reason, observation.abrupt_cell_count)


def _describe_rejection(scores: PageMatchScores, min_inlier_ratio: float) -> str:
    """Return the plan's `reason` for a sample with no page. `min_inlier_ratio` is the one for acceptance."""
    if scores.has_other_heading:
        return "the screen has a page's body under another heading"
    if scores.is_accepted:
        return "a page matches too briefly to be confirmed"
    if scores.inlier_ratio > min_inlier_ratio / 2:
        return "only part of the screen matches a page"
    return NO_PAGE_REASON
