"""A deck that was edited after the talk, through the whole job."""

import re
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
import pymupdf
import pytest
from support.synthetic_lecture import SCREEN, decode_rgb_frames

from compositor import enhance
from compositor.deck.generator import PAGE_SIZE_POINTS
from compositor.demo.metrics import CompositeScores, score_frames
from compositor.demo.scenes import SimulatedScene, record_scene
from compositor.demo.slides import REVISIONS, project_revisions
from compositor.plan.issues import Issue

FRAMES_PER_PAGE = 12
MIN_SHARPNESS = 0.7  # A word with the camera's blur has under 0.5.


@dataclass(frozen=True)
class JobResult:
    scores: CompositeScores
    issues: tuple[Issue, ...]
    sharpness: float  # Of the least sharp word common to the screen and the deck, relative to the deck's.


def measure_word_sharpness(image, truth, page):
    """Yield the ratio of the Laplacian's RMS in `image` to the deck's, for each unrevised word of `page`."""
    output_edges = cv2.Laplacian(image[..., 1], cv2.CV_32F)
    deck_edges = cv2.Laplacian(truth.deck_image[..., 1], cv2.CV_32F)
    for word in page.get_text("words"):
        corners = SCREEN.map_page_to_frame(np.reshape(word[:4], (2, 2)) / PAGE_SIZE_POINTS)
        (left, top), (right, bottom) = np.rint(corners).astype(int)
        box = np.s_[top:bottom, left:right]
        if truth.camera_region[box].mean() < 0.5:
            yield output_edges[box].std() / deck_edges[box].std()


def remove_difference(revision):
    return replace(revision, deck_version=revision.screen_version)


def enhance_revision(revision, directory):
    """Enhance a talk with `revision` on page 1, and the screen's version in both on page 2."""
    project = partial(project_revisions, revisions=[revision, remove_difference(revision)])
    recording = record_scene(
        SimulatedScene(lecturer=lambda index: None, project=project), directory, 2, FRAMES_PER_PAGE
    )
    result = enhance(recording.video_path, recording.deck_path, directory / "out.mp4")
    output = decode_rgb_frames(directory / "out.mp4")
    with pymupdf.open(recording.deck_path) as document:
        sharpness = min(
            min(measure_word_sharpness(image, truth, document[truth.page_number - 1]))
            for image, truth in zip(output, recording.truths, strict=True)
        )
    return JobResult(score_frames(recording.truths, output), result.summary.doubts, sharpness)


def assert_deck_inserted(result):
    assert result.scores.clean_screens == 1, result
    assert result.scores.slide_shown > 0.99, result
    assert result.sharpness > MIN_SHARPNESS, result


@pytest.fixture(scope="module", params=["word", "digits", "color"])
def revised_result(request, tmp_path_factory):
    return enhance_revision(REVISIONS[request.param], tmp_path_factory.mktemp(request.param))


def test_enhance_keeps_the_screen_version_when_the_deck_is_revised(revised_result):
    assert revised_result.scores.screen_version_kept == 1, revised_result


def test_enhance_inserts_the_other_words_when_the_deck_is_revised(revised_result):
    assert_deck_inserted(revised_result)


def test_enhance_reports_only_the_changed_page_when_the_deck_is_revised(revised_result):
    reasons = " ".join(issue.reason for issue in revised_result.issues)
    assert set(re.findall(r"\bpage (\d+)", reasons)) == {"1"}, revised_result.issues


@pytest.mark.parametrize("name", ["digits", "color"])
def test_enhance_reports_no_issue_when_the_deck_is_unrevised(tmp_path, name):
    result = enhance_revision(remove_difference(REVISIONS[name]), tmp_path)
    assert result.issues == ()
    assert_deck_inserted(result)
