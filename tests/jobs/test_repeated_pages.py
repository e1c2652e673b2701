"""Two source files whose plan shows the same page changes."""

from contextlib import nullcontext
from itertools import pairwise

import pytest
from support.media_fixtures import generate_numbered_frames, write_recording

from compositor import InputError
from compositor.jobs.repeated_pages import require_unrepeated_pages
from compositor.media.decode.recording import Recording
from compositor.plan.model import DeckFile, Plan, Position, Screen, Slide, Span, VideoFile

PART_SECONDS = 30
CAMERA_POSITION = Position(((10, 5), (80, 8), (78, 50), (12, 55)))
CAPTURE_POSITION = Position(((0, 0), (96, 0), (96, 64), (0, 64)))
CAMERA_PAGES = {0: 1, 8: 2, 15: 3, 26: 4}  # By start time in seconds.


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("parts") / "part.mp4"
    return Recording([write_recording(path, generate_numbered_frames(PART_SECONDS), frame_rate=1)] * 2)


def make_spans(page_by_time, position, offset_seconds):
    return [
        Span(offset_seconds + start, offset_seconds + end, "slide", Slide(1, page_by_time[start]), position)
        for start, end in pairwise([*page_by_time, PART_SECONDS])
    ]


@pytest.mark.parametrize(
    ("second_pages", "second_position", "is_refused"),
    [
        pytest.param({0: 1, 13.1: 2, 20: 3}, CAPTURE_POSITION, True, id="capture"),
        pytest.param({0: 4, 8: 5, 15: 6, 26: 7}, CAPTURE_POSITION, False, id="later pages"),
        pytest.param({0: 1, 5: 2, 8: 3, 12: 4}, CAPTURE_POSITION, False, id="recapitulation"),
        pytest.param(CAMERA_PAGES, CAMERA_POSITION, False, id="looping slide show"),
    ],
)
def test_require_unrepeated_pages_raises_only_for_second_view_of_same_changes(
    recording, second_pages, second_position, is_refused
):
    path = recording.source_files[0].path
    spans = make_spans(CAMERA_PAGES, CAMERA_POSITION, 0) + make_spans(
        second_pages, second_position, PART_SECONDS
    )
    plan = Plan(
        VideoFile(path, "", (96, 64), 2 * PART_SECONDS), (DeckFile(path, "", 7),), (Screen(tuple(spans)),), ()
    )

    with pytest.raises(InputError, match="the same 2 page changes") if is_refused else nullcontext():
        require_unrepeated_pages(plan, recording)


def test_require_unrepeated_pages_accepts_one_repeated_change_on_two_screens(recording):
    path = recording.source_files[0].path
    screens = tuple(
        Screen((*make_spans({0: 1, 20: 2}, position, 0), *make_spans({0: 1, 5: 2}, position, PART_SECONDS)))
        for position in (CAMERA_POSITION, Position(((82, 5), (94, 5), (94, 15), (82, 15))))
    )
    plan = Plan(VideoFile(path, "", (96, 64), 2 * PART_SECONDS), (DeckFile(path, "", 2),), screens, ())

    require_unrepeated_pages(plan, recording)
