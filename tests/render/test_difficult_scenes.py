"""The matte on scenes that an ideal projector and camera would not produce, given the true plan."""

import numpy as np
import pytest
from support.synthetic_lecture import build_true_plan, decode_rgb_frames, write_ideal_composite

from compositor import render_plan
from compositor.demo.metrics import score_frames
from compositor.demo.scenes import DIFFICULT_SCENES, SCENES, record_scene

FRAME_COUNT = 24
SCENE_NAMES = ["plain", *DIFFICULT_SCENES]


@pytest.fixture(scope="module", params=SCENE_NAMES)
def recording(request, tmp_path_factory):
    return record_scene(SCENES[request.param], tmp_path_factory.mktemp(request.param), 1, FRAME_COUNT)


def assert_accurate(truths, output):
    scores = score_frames(truths, output)
    assert scores.foreground_kept > 0.98, scores
    assert scores.slide_shown > 0.99, scores
    assert scores.shadow_removed > 0.8, scores
    assert scores.clean_screens == 1, scores
    assert scores.flicker_count == 0, scores
    assert np.array(output)[:, truths[0].border_mask].max(initial=0) < 60


def test_render_plan_shows_a_clean_page_behind_the_foreground(recording, tmp_path):
    render_plan(build_true_plan(recording), tmp_path / "out.mp4")
    assert_accurate(recording.truths, decode_rgb_frames(tmp_path / "out.mp4"))


def test_assert_accurate_accepts_the_ideal_composite(recording, tmp_path):
    write_ideal_composite(tmp_path / "out.mp4", recording.truths)
    assert_accurate(recording.truths, decode_rgb_frames(tmp_path / "out.mp4"))
