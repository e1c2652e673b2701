"""Corner pin keyframes for Nuke and After Effects."""

import re
from fractions import Fraction

import numpy as np
import pytest
from support.media_fixtures import generate_numbered_frames, write_recording
from support.synthetic_lecture import generate_contents, make_deck

from compositor.core.input_files import compute_fingerprint
from compositor.jobs.export import export_plan
from compositor.plan.model import DeckFile, Plan, Position, Screen, Slide, Span, VideoFile

NTSC_RATE = Fraction(30000, 1001)
CORNERS = ((10, 5), (80, 8), (78, 50), (12, 55))


def get_frame_time(frame_index):
    """Return the time of a frame in seconds, rounded as in a plan."""
    return round(float(frame_index / NTSC_RATE), 6)


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    """Return a plan of one hour with a page in frames 1-19 and 31-60, which moves by (10, -5) in 31-41."""
    directory = tmp_path_factory.mktemp("corner_pins")
    video_path = write_recording(directory / "talk.mov", generate_numbered_frames(30), frame_rate=NTSC_RATE)
    deck_path = directory / "deck.pdf"
    make_deck(deck_path, generate_contents(2))
    camera_path = ((get_frame_time(31), *[0] * 8), (get_frame_time(41), *[10, -5] * 4))
    spans = (
        Span(get_frame_time(1), get_frame_time(20), "slide", Slide(1, 1), Position(CORNERS)),
        Span(
            get_frame_time(31), get_frame_time(61), "slide", Slide(1, 2), Position(CORNERS, path=camera_path)
        ),
    )
    return Plan(
        VideoFile(video_path, compute_fingerprint(video_path), (96, 64), get_frame_time(108_000)),
        (DeckFile(deck_path, compute_fingerprint(deck_path), 2),),
        (Screen(spans),),
        (),
    )


def test_nuke_corners_run_counterclockwise_from_bottom_left_with_y_up(plan, tmp_path):
    text = export_plan(plan, tmp_path / "pin.nk", "nuke").written.read_text()
    curves = [
        np.array(re.findall(r"x(\d+) (\S+)", keyframes), float).T
        for keyframes in re.findall(r"curve (.*?)}", text)
    ]

    def evaluate_curves(frame_index):
        return [np.interp(frame_index + 1, *curve) for curve in curves]

    assert evaluate_curves(10) == [12, 9, 78, 14, 80, 56, 10, 59, 1]
    assert evaluate_curves(35) == [16, 11, 82, 16, 84, 58, 14, 61, 1]
    opacities = [evaluate_curves(frame_index)[-1] for frame_index in (0, 1, 19, 20, 30, 31, 60, 61)]
    assert opacities == [0, 1, 1, 0, 0, 1, 1, 0]
    assert text.count("{") == text.count("}")
    assert len(text) < 3000


def test_after_effects_corners_run_row_by_row_with_y_down(plan, tmp_path):
    text = export_plan(plan, tmp_path / "pin.txt", "after-effects").written.read_text()
    _, header, *blocks, footer = text.split("\n\n")
    tables = [np.array([row.split() for row in block.splitlines()[2:]], float).T for block in blocks]
    values = [
        np.interp(35, frame_indices, column) for frame_indices, *columns in tables for column in columns
    ]
    assert values == [14, 3, 84, 6, 16, 53, 82, 48, 100]
    assert "\tUnits Per Second\t29.97\n\tSource Width\t96" in header
    assert footer.strip() == "End of Keyframe Data"


def test_nuke_frames_match_source_frames_when_rate_is_not_timeline_rate(plan, tmp_path):
    video_path = write_recording(
        tmp_path / "talk.mov", generate_numbered_frames(30), frame_rate=Fraction(25, 2)
    )
    video = VideoFile(video_path, compute_fingerprint(video_path), (96, 64), 120.0)
    screen = Screen((Span(80.0, 120.0, "slide", Slide(1, 1), Position(CORNERS)),))
    result = export_plan(Plan(video, plan.decks, (screen,), ()), tmp_path / "pin.nk", "nuke")
    assert "x1000 0.00 x1001 1.00" in result.written.read_text()
