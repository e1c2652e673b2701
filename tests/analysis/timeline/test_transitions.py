import cv2
import numpy as np
import pytest
from support.synthetic_lecture import (
    FRAME_RATE,
    SCREEN,
    generate_contents,
    hold_pages,
    make_build_steps,
    make_deck,
    make_dissolve,
    simulate_recording,
)

from compositor.analysis.features.band_pass import compute_cell_means
from compositor.analysis.parameters import AnalysisParameters
from compositor.analysis.parameters.timeline import TransitionParameters
from compositor.analysis.recognition.page_database import MATCHING_SIZE
from compositor.analysis.registration.screen_pose import ScreenPose
from compositor.analysis.sampling.frame_table import FrameTable
from compositor.analysis.timeline.transitions import fit_ramp, locate_transition
from compositor.demo.lecturer import Lecturer
from compositor.media.decode.video_reader import VideoReader


@pytest.mark.parametrize(
    ("progress", "expected"),
    [
        pytest.param([0, 0.02, 0.05, 0.97, 1], (3, 3), id="cut"),
        pytest.param([0, 0, 0.25, 0.5, 0.75, 1, 1], (2, 5), id="fade"),
    ],
)
def test_fit_ramp_returns_bounds_of_rise(progress, expected):
    assert fit_ramp(np.array(progress), TransitionParameters().min_cut_step_fraction) == expected


def test_locate_transition_ends_with_fade_when_lecturer_enters_in_last_frames(tmp_path):
    video_path = tmp_path / "talk.mp4"
    old_page, new_page = make_deck(tmp_path / "deck.pdf", make_build_steps(generate_contents(1)[0])[1:])
    simulate_recording(
        video_path,
        [*hold_pages((10, old_page)), *make_dissolve(old_page, new_page, 7), *hold_pages((15, new_page))],
        lecturer=lambda index: Lecturer(0.42, top=0.2, stripe_contrast=0.7) if index >= 30 else None,
    )
    old_luma, new_luma = (
        cv2.resize(page[..., 1], MATCHING_SIZE, interpolation=cv2.INTER_AREA).astype(np.float32)
        for page in (old_page, new_page)
    )
    transition = locate_transition(
        VideoReader(video_path),
        FrameTable([index / FRAME_RATE for index in range(33)], [], []),
        ScreenPose(SCREEN, ()),
        range(32),
        compute_cell_means(np.abs(new_luma - old_luma)) > 3,
        new_luma - old_luma,
        AnalysisParameters(),
    )
    assert abs(transition.start - 10) <= 1
    assert abs(transition.end - 17) <= 1
