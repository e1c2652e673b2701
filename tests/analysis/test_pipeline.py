"""The analysis of simulated recordings from a static camera, from end to end."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.synthetic_lecture import (
    FRAME_RATE,
    FRAME_SIZE,
    SCREEN,
    MovingCamera,
    generate_contents,
    get_no_lecturer,
    get_pages_by_frame,
    hold_pages,
    make_build_steps,
    make_deck,
    make_dissolve,
    make_placement,
    measure_corner_error,
    simulate_recording,
)

from compositor import analyze, load_options
from compositor.analysis.parameters import AnalysisParameters
from compositor.analysis.parameters.detection import SearchBudgetParameters
from compositor.deck.generator import Theme
from compositor.demo.difficulties import Difficulties
from compositor.demo.lecturer import Lecturer
from compositor.demo.scenes import SCENES, record_scene
from compositor.imaging.geometry import UNIT_SQUARE, Placement
from compositor.media.encode.rgb_writer import write_rgb_video

SEQUENTIAL_PAGES = [1] * 8 + [2] * 8 + [3] * 8
SEQUENTIAL_STATES = [("slide", 1), ("slide", 2), ("slide", 3)]
BLACK_THEME = Theme(background=(0, 0, 0), text=(1, 1, 1), accent=(1, 0.8, 0.2))


@pytest.fixture
def deck_path(tmp_path):
    return tmp_path / "deck.pdf"


@pytest.fixture
def video_path(tmp_path):
    return tmp_path / "talk.mp4"


@pytest.fixture
def pages(deck_path):
    return make_deck(deck_path, generate_contents(3))


def show_sequentially(pages):
    """Return the frames of one screen that shows each of `pages` for 8 frames."""
    return hold_pages(*((8, page) for page in pages))


def get_states(plan):
    return [(span.state, span.slide and span.slide.page) for span in plan.screens[0].spans]


def displace_right_half(page):
    """Displace the right half of `page` by up to 8 px, as a screen that is not planar does."""
    y, x = np.indices(page.shape[:2], np.float32)
    offset = 8 * np.clip((x - 330) / 60, 0, 1)
    return cv2.remap(page, x + offset, y + offset, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


@pytest.mark.parametrize(
    "screen",
    [
        pytest.param(make_placement((300, 30), (720, 55), (715, 290), (304, 310)), id="clipped by the frame"),
        pytest.param(make_placement((30, 28), (440, 22), (445, 290), (22, 280), lens=-0.09), id="distorted"),
        pytest.param(make_placement((60, 40), (270, 48), (268, 175), (62, 182)), id="small"),
    ],
)
def test_analyze_finds_corners_within_one_pixel(deck_path, video_path, pages, screen):
    simulate_recording(video_path, show_sequentially(pages), [screen])
    plan = analyze(video_path, deck_path).plan
    assert get_pages_by_frame(plan, 24) == SEQUENTIAL_PAGES
    assert measure_corner_error(plan, screen) < 1


def test_analyze_finds_screen_when_template_is_black(deck_path, video_path):
    simulate_recording(video_path, show_sequentially(make_deck(deck_path, generate_contents(3), BLACK_THEME)))
    plan = analyze(video_path, deck_path).plan
    assert get_pages_by_frame(plan, 24) == SEQUENTIAL_PAGES
    assert measure_corner_error(plan, SCREEN) < 1


def test_analyze_labels_each_screen_when_two_screens_show_two_decks(tmp_path, deck_path, video_path):
    left_screen = make_placement((20, 40), (300, 48), (298, 222), (24, 228))
    right_screen = make_placement((345, 46), (620, 38), (616, 226), (347, 220))
    second_deck_path = tmp_path / "second.pdf"
    first_pages = make_deck(deck_path, generate_contents(2))
    second_pages = make_deck(second_deck_path, generate_contents(2, seed=5))
    frames = hold_pages(
        (8, first_pages[0], first_pages[0]), (8, first_pages[1], second_pages[1]), (8, second_pages[0], None)
    )
    simulate_recording(video_path, frames, [left_screen, right_screen], get_no_lecturer)
    plan = analyze(video_path, [deck_path, second_deck_path]).plan
    slides = [
        [span.visible_slide and (span.visible_slide.deck, span.visible_slide.page) for span in screen.spans]
        for screen in plan.screens
    ]
    assert slides == [[(1, 1), (1, 2), (2, 1)], [(1, 1), (2, 2), None]]
    assert measure_corner_error(plan, left_screen, 0) < 1
    assert measure_corner_error(plan, right_screen, 1) < 1


@pytest.mark.parametrize(
    ("box", "desktop_level"),
    [
        pytest.param((120, 0, 840, 600), 0, id="pillarboxed"),
        pytest.param((230, 120, 880, 530), 190, id="windowed"),
    ],
)
def test_analyze_finds_page_when_it_fills_part_of_screen(deck_path, video_path, pages, box, desktop_level):
    left, top, right, bottom = box

    def draw_on_desktop(page):
        image = np.full_like(page, desktop_level)
        size = right - left, bottom - top
        image[top:bottom, left:right] = cv2.resize(page, size, interpolation=cv2.INTER_AREA)
        return image

    simulate_recording(video_path, show_sequentially(map(draw_on_desktop, pages)), lecturer=get_no_lecturer)
    plan = analyze(video_path, deck_path).plan
    assert get_pages_by_frame(plan, 24) == SEQUENTIAL_PAGES
    assert measure_corner_error(plan, SCREEN.get_subregion(*np.divide(box, (960, 600, 960, 600)))) < 1


def test_analyze_finds_full_frame_when_video_is_screen_capture(deck_path, video_path, pages):
    images = [cv2.resize(page, FRAME_SIZE, interpolation=cv2.INTER_AREA) for page in pages]
    write_rgb_video(video_path, (image for (image,) in show_sequentially(images)), FRAME_SIZE, FRAME_RATE)
    plan = analyze(video_path, deck_path).plan
    assert get_pages_by_frame(plan, 24) == SEQUENTIAL_PAGES
    assert measure_corner_error(plan, Placement(UNIT_SQUARE * FRAME_SIZE, FRAME_SIZE)) < 1


def test_analyze_locates_fade_within_one_frame(deck_path, video_path):
    first, second = make_deck(deck_path, generate_contents(2))
    frames = [*hold_pages((20, first)), *make_dissolve(first, second, 7), *hold_pages((20, second))]
    simulate_recording(video_path, frames)
    labels = get_pages_by_frame(analyze(video_path, deck_path).plan, 47)
    assert labels[:19] == [1] * 19
    assert labels[21:26] == ["fade"] * 5
    assert labels[28:] == [2] * 19


def test_analyze_keeps_page_when_exposure_jumps(deck_path, video_path, pages):
    simulate_recording(
        video_path, show_sequentially(pages), exposure=lambda index: 0.35 if index % 8 < 4 else 1.1
    )
    assert get_pages_by_frame(analyze(video_path, deck_path).plan, 24) == SEQUENTIAL_PAGES


def test_analyze_keeps_build_step_when_lecturer_hides_it(deck_path, video_path):
    content = generate_contents(1)[0]
    steps = make_deck(
        deck_path, make_build_steps(type(content)(content.heading, (*content.bullets[:2], "Yes")))
    )

    def get_crossing_lecturer(index):
        return Lecturer(0.6 - 0.32 * min(1, index / 30), top=0.2)

    simulate_recording(video_path, hold_pages((10, steps[1]), (60, steps[2])), lecturer=get_crossing_lecturer)
    assert get_pages_by_frame(analyze(video_path, deck_path).plan, 70) == [2] * 10 + [3] * 60


@pytest.mark.parametrize("offset_pixels", [10, 25])
def test_analyze_reports_differs_when_text_is_shifted(deck_path, video_path, offset_pixels):
    first, second = make_deck(deck_path, generate_contents(2))
    shifted = second.copy()
    shifted[offset_pixels:] = second[:-offset_pixels]
    simulate_recording(video_path, hold_pages((8, first), (8, shifted)), lecturer=get_no_lecturer)
    assert get_states(analyze(video_path, deck_path).plan) == [("slide", 1), ("differs", 2)]


def test_analyze_rejects_page_when_heading_differs(tmp_path, deck_path, video_path):
    first, second = generate_contents(2)
    theme = Theme(accent=(0.65, 0.65, 0.65))
    first_page, _ = make_deck(deck_path, [first, second], theme)
    (near_duplicate,) = make_deck(
        tmp_path / "other.pdf", [replace(second, heading="Why would anyone bother")], theme
    )
    simulate_recording(video_path, hold_pages((8, first_page), (8, near_duplicate)), lecturer=get_no_lecturer)
    plan = analyze(video_path, deck_path).plan
    assert get_pages_by_frame(plan, 16) == [1] * 8 + [None] * 8
    assert "another heading" in plan.screens[0].spans[-1].reason


def test_analyze_inserts_pages_at_one_position_when_screen_is_not_planar(deck_path, video_path, pages):
    simulate_recording(
        video_path, show_sequentially(map(displace_right_half, pages)), lecturer=get_no_lecturer
    )
    plan = analyze(video_path, deck_path).plan
    assert get_states(plan) == SEQUENTIAL_STATES
    assert len({span.position for span in plan.screens[0].spans}) == 1


@pytest.mark.parametrize(
    ("blur_pixels", "exposure"), [(2.5, 0.6), (0.3, 2.5)], ids=["defocused", "overexposed"]
)
def test_analyze_inserts_pages_when_image_is_degraded(deck_path, video_path, pages, blur_pixels, exposure):
    simulate_recording(
        video_path,
        show_sequentially(pages),
        lecturer=get_no_lecturer,
        exposure=lambda index: exposure,
        postprocess=lambda index, image: cv2.GaussianBlur(image, (0, 0), blur_pixels),
    )
    assert get_states(analyze(video_path, deck_path).plan) == SEQUENTIAL_STATES


def test_analyze_keeps_one_span_when_tripod_vibrates(deck_path, video_path):
    camera = MovingCamera(lambda index: (0, 0.18 * np.sin(index) * (15 < index < 30), 1, 0))
    (page,) = make_deck(deck_path, generate_contents(1))
    simulate_recording(video_path, hold_pages((45, page)), lecturer=get_no_lecturer, postprocess=camera)
    (span,) = analyze(video_path, deck_path).plan.screens[0].spans
    assert span.state == "slide"
    assert not span.position.path


def test_analyze_finds_late_deck_when_search_budget_is_exhausted(
    tmp_path, deck_path, video_path, use_parameters
):
    use_parameters(AnalysisParameters(search_budget=SearchBudgetParameters(max_failure_count=1.0)))
    other_pages = make_deck(tmp_path / "other.pdf", generate_contents(3, seed=9))
    first, second = make_deck(deck_path, generate_contents(2))
    frames = [*show_sequentially(other_pages), *hold_pages((25, first), (25, second))]
    simulate_recording(video_path, frames, lecturer=get_no_lecturer)
    assert get_pages_by_frame(analyze(video_path, deck_path).plan, 74) == [None] * 24 + [1] * 25 + [2] * 25


def test_analyze_finds_pages_with_classic_preset_when_screen_is_unoccluded(deck_path, video_path):
    pages = make_deck(deck_path, generate_contents(5), Theme(text=(0, 0, 0), accent=(0, 0, 0.4)))
    simulate_recording(video_path, hold_pages(*((22, page) for page in pages)), lecturer=get_no_lecturer)
    plan = analyze(video_path, deck_path, options=load_options("classic")).plan
    assert get_pages_by_frame(plan, 110) == [number for number in range(1, 6) for _ in range(22)]
    assert measure_corner_error(plan, SCREEN) < 6


def test_analyze_finds_corners_of_black_page_when_text_is_displaced(deck_path, video_path):
    simulate_recording(
        video_path,
        show_sequentially(make_deck(deck_path, generate_contents(3), BLACK_THEME)),
        lecturer=get_no_lecturer,
        difficulties=Difficulties(text_displacement_px=1.5),
    )
    assert measure_corner_error(analyze(video_path, deck_path).plan, SCREEN) < 1


def test_analyze_identifies_pages_when_occluders_cover_half_of_screen(tmp_path):
    scene = replace(SCENES["all_difficulties"], passer_by=lambda index: None)
    recording = record_scene(scene, tmp_path, page_count=3, frames_per_page=8)
    assert get_pages_by_frame(analyze(recording.video_path, recording.deck_path).plan, 24) == SEQUENTIAL_PAGES
