"""Rendering of simulated recordings from plans with the true pages and corners."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import pytest
from support.synthetic_lecture import (
    FRAME_RATE,
    FRAME_SIZE,
    SCREEN,
    compute_pixel_distance,
    decode_rgb_frames,
    erode_mask,
    generate_contents,
    get_no_lecturer,
    get_walking_lecturer,
    hold_pages,
    make_build_steps,
    make_deck,
    make_dissolve,
    simulate_recording,
)

from compositor import render_plan
from compositor.core.input_files import compute_fingerprint
from compositor.deck.generator import LIGHT_THEME, Theme
from compositor.demo.lecturer import Lecturer
from compositor.demo.recording import SimulatedRecording
from compositor.plan.model import DeckFile, Plan, Position, Screen, Slide, Span, VideoFile
from compositor.plan.summary import Summary

PAGE_NUMBER_TOP_PIXELS = 260


@dataclass(frozen=True)
class RenderedRecording:
    simulation: SimulatedRecording
    pages: list[np.ndarray]  # The deck's rasters.
    source_frames: list[np.ndarray]
    output_frames: list[np.ndarray]
    summary: Summary

    @property
    def screen_mask(self):
        return self.warp_page(np.full_like(self.pages[0], 255))[..., 0] > 127

    def warp_page(self, page):
        """Return the ideal composite of `page` on the screen."""
        return self.simulation.room.warp_page(0, page)


class MatteScores(NamedTuple):
    """Fractions of pixels, for each frame."""

    lecturer_kept: np.ndarray
    slide_shown: np.ndarray
    shadow_removed: np.ndarray


def make_slide_span(start_frame, end_frame, page_number):
    start, end = start_frame / FRAME_RATE, end_frame / FRAME_RATE
    return Span(start, end, "slide", Slide(1, page_number), Position.from_placement(SCREEN))


def simulate_and_render(directory, project_pages, spans=None, contents=None, theme=LIGHT_THEME, **simulation):
    """Simulate a recording of `project_pages(*pages)`, and render it with `spans` or as page 1."""
    video_path = directory / "talk.mp4"
    deck_path = directory / "deck.pdf"
    output_path = directory / "out.mp4"
    pages = make_deck(deck_path, contents or generate_contents(2), theme)
    pages_by_frame = project_pages(*pages)
    recording = simulate_recording(video_path, pages_by_frame, **simulation)
    plan = Plan(
        VideoFile(video_path, compute_fingerprint(video_path), FRAME_SIZE, len(pages_by_frame) / FRAME_RATE),
        (DeckFile(deck_path, compute_fingerprint(deck_path), len(pages)),),
        (Screen(tuple(spans or [make_slide_span(0, len(pages_by_frame), 1)])),),
        (),
    )
    summary = render_plan(plan, output_path).summary
    return RenderedRecording(
        recording, pages, decode_rgb_frames(video_path), decode_rgb_frames(output_path), summary
    )


def hold_first_page(first_page, _):
    return hold_pages((15, first_page))


def score_matte(rendered):
    """Classify each output pixel as source or page by its nearer color, and compare with the true masks."""
    ideal = rendered.warp_page(rendered.pages[0])
    screen_mask = rendered.screen_mask
    is_page_background = compute_pixel_distance(ideal, np.median(ideal[screen_mask], 0)) < 8
    background_mask = erode_mask(is_page_background, 2) & erode_mask(screen_mask, 3)
    scores = []
    frames = zip(rendered.source_frames, rendered.output_frames, rendered.simulation.frames, strict=True)
    for source, output, truth in frames:
        is_source = compute_pixel_distance(output, source) < compute_pixel_distance(output, ideal)
        unoccluded_mask = background_mask & erode_mask(truth.lecturer_coverage < 0.05, 3)
        body_mask = erode_mask(truth.lecturer_coverage > 0.9, 1) & screen_mask
        body_mask &= compute_pixel_distance(source, ideal) > 20
        scores.append(
            [
                is_source[body_mask].mean(),
                1 - is_source[unoccluded_mask & (truth.shadow_coverage < 0.05)].mean(),
                1 - is_source[unoccluded_mask & (truth.shadow_coverage > 0.5)].mean(),
            ]
        )
    return MatteScores(*np.array(scores).T)


def assert_lecturer_and_page_separated(scores):
    assert scores.lecturer_kept.min() > 0.98
    assert scores.slide_shown.min() > 0.99


@pytest.fixture(scope="module")
def walking_scores(tmp_path_factory):
    return score_matte(simulate_and_render(tmp_path_factory.mktemp("walking"), hold_first_page))


def test_render_keeps_lecturer_in_front_of_page_when_walking(walking_scores):
    assert_lecturer_and_page_separated(walking_scores)


def test_render_removes_shadow_from_page(walking_scores):
    assert walking_scores.shadow_removed.mean() > 0.85


@pytest.mark.parametrize(
    "simulation",
    [
        pytest.param({"lecturer": lambda index: Lecturer(0.55)}, id="static lecturer"),
        pytest.param({"lecturer": lambda index: Lecturer(0.55, shirt=(205, 205, 200))}, id="light clothes"),
        pytest.param(
            {"lecturer": lambda index: Lecturer(0.55, shirt=(127, 118, 104))}, id="shadow-colored clothes"
        ),
        pytest.param({"theme": Theme((0.05, 0.1, 0.3), (1, 1, 1), (1, 0.8, 0.2))}, id="dark slides"),
        pytest.param({"exposure": lambda index: 0.5 + 0.09 * index}, id="exposure rising until it clips"),
    ],
)
def test_render_keeps_lecturer_in_front_of_page(tmp_path, simulation):
    rendered = simulate_and_render(tmp_path, hold_first_page, **simulation)
    assert_lecturer_and_page_separated(score_matte(rendered))


def test_render_has_stable_outline_when_lecturer_is_static(tmp_path):
    rendered = simulate_and_render(tmp_path, hold_first_page, lecturer=lambda index: get_walking_lecturer(0))
    flicker_mask = np.ptp(np.array(rendered.output_frames[2:])[..., 1], axis=0) > 50
    assert flicker_mask.sum() < 0.01 * rendered.simulation.frames[0].lecturer_coverage.sum()


def test_render_inserts_deck_colors_up_to_screen_edge_and_preserves_room(tmp_path):
    rendered = simulate_and_render(tmp_path, lambda page, _: hold_pages((3, page)), lecturer=get_no_lecturer)
    output = rendered.output_frames[1]
    screen_mask = rendered.screen_mask
    interior_mask = erode_mask(screen_mask, 2)
    assert compute_pixel_distance(output, rendered.warp_page(rendered.pages[0]))[interior_mask].mean() < 2.5
    assert output[screen_mask & ~interior_mask].min() > 225
    assert compute_pixel_distance(output, rendered.source_frames[1])[erode_mask(~screen_mask, 4)].mean() < 2


def test_render_rejects_planned_page_when_screen_shows_other_content(tmp_path):
    def project_other_content(page, _):
        noise = np.random.default_rng(0).integers(0, 256, (20, 32, 3), np.uint8)
        photograph = cv2.resize(noise, page.shape[1::-1])
        return hold_pages((4, page), (4, photograph), (4, np.zeros_like(page)), (4, page))

    rendered = simulate_and_render(tmp_path, project_other_content, lecturer=get_no_lecturer)
    screen_mask = rendered.screen_mask
    is_modified = [
        compute_pixel_distance(output, source)[screen_mask].mean() > 10
        for output, source in zip(rendered.output_frames, rendered.source_frames, strict=True)
    ]
    assert is_modified == [True] * 4 + [False] * 8 + [True] * 4
    assert [(issue.start, issue.end) for issue in rendered.summary.doubts] == [(0.4, 1.2)]


def test_render_passes_source_through_when_span_is_occluded(lecture):
    frame_index = lecture.page_numbers.index(None) + 3
    output = decode_rgb_frames(lecture.output_path)[frame_index]
    source = decode_rgb_frames(lecture.video_path)[frame_index]
    assert compute_pixel_distance(output, source).mean() < 2


def test_render_hides_line_until_screen_reveals_it(tmp_path):
    steps = make_build_steps(generate_contents(1)[0])
    rendered = simulate_and_render(
        tmp_path,
        lambda complete, partial: hold_pages((3, partial), (3, complete)),
        contents=[steps[2], steps[1]],
        lecturer=get_no_lecturer,
    )
    line_mask = compute_pixel_distance(*map(rendered.warp_page, rendered.pages)) > 100
    # The page number differs too, by less than the camera resolves.
    line_mask[PAGE_NUMBER_TOP_PIXELS:] = False
    assert rendered.output_frames[1][line_mask].min() > 225
    assert rendered.output_frames[4][line_mask].mean() < 140


def test_render_keeps_pen_stroke_on_page(tmp_path):
    def draw_stroke(page):
        return cv2.line(page.copy(), (200, 480), (700, 430), (220, 0, 0), 7, cv2.LINE_AA)

    rendered = simulate_and_render(
        tmp_path, lambda page, _: hold_pages((3, draw_stroke(page))), lecturer=get_no_lecturer
    )
    page = rendered.pages[0]
    stroke_mask = (
        compute_pixel_distance(rendered.warp_page(draw_stroke(page)), rendered.warp_page(page)) > 150
    )
    red, green, _ = rendered.output_frames[1][stroke_mask].mean(0)
    assert red - green > 60


def test_render_crossfades_deck_pages_when_span_is_fade(tmp_path):
    def project_dissolve(first, second):
        return [*hold_pages((3, first)), *make_dissolve(first, second, 4), *hold_pages((3, second))]

    spans = [
        make_slide_span(0, 3, 1),
        Span(3 / FRAME_RATE, 7 / FRAME_RATE, "fade"),
        make_slide_span(7, 10, 2),
    ]
    rendered = simulate_and_render(tmp_path, project_dissolve, spans, lecturer=get_no_lecturer)
    first, second = map(rendered.warp_page, rendered.pages)
    expected = cv2.addWeighted(first, 0.5, second, 0.5, 0)
    error = compute_pixel_distance(rendered.output_frames[5], expected)
    assert error[erode_mask(rendered.screen_mask, 2)].mean() < 4
