"""The analysis and rendering of simulated recordings from a moving camera, from end to end."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from support.synthetic_lecture import (
    FRAME_RATE,
    FRAME_SIZE,
    MovingCamera,
    compute_pixel_distance,
    decode_rgb_frames,
    erode_mask,
    generate_contents,
    get_handheld_pose,
    get_no_lecturer,
    get_pages_by_frame,
    get_spans_by_frame,
    hold_pages,
    make_deck,
    make_dissolve,
    simulate_recording,
)

from compositor import analyze, enhance, load_plan
from compositor.demo.lecturer import Lecturer
from compositor.demo.recording import SimulatedRecording
from compositor.plan.model import Plan

SEQUENTIAL_PAGES = [1] * 12 + [2] * 12 + [3] * 12


@dataclass(frozen=True)
class TrackedRecording:
    """A simulated recording with its ground truth, and the plan that was found for it."""

    camera: MovingCamera
    page_images: list[np.ndarray]
    simulation: SimulatedRecording
    plan: Plan
    video_path: Path
    output_path: Path

    @property
    def spans(self):
        return get_spans_by_frame(self.plan, len(self.simulation.frames))

    @property
    def pages(self):
        return get_pages_by_frame(self.plan, len(self.simulation.frames))

    @property
    def corner_errors(self):
        """The (frames, 4, 2) errors in pixels, for the frames that have a position."""
        return np.array(
            [
                span.position.get_placement(FRAME_SIZE, index / FRAME_RATE).corners
                - self.camera.compute_corners(index)
                for index, span in enumerate(self.spans)
                if span.position
            ]
        )

    @property
    def max_error_pixels(self):
        return np.linalg.norm(self.corner_errors, axis=-1).mean(1).max()

    def warp_image(self, index, image):
        """Return a page-sized `image` as frame `index` would ideally show it on the screen."""
        return self.camera(index, self.simulation.room.warp_page(0, image))

    def get_screen_mask(self, index):
        return self.warp_image(index, np.full_like(self.page_images[0], 255))[..., 0] > 127

    def measure_page_distance(self, index, output_image, page_number):
        """Return the (h, w) distance of `output_image` from the ideal image of a page in frame `index`."""
        return compute_pixel_distance(output_image, self.warp_image(index, self.page_images[page_number - 1]))


@pytest.fixture
def page_images(tmp_path):
    return make_deck(tmp_path / "deck.pdf", generate_contents(3))


@pytest.fixture
def run_job(tmp_path, page_images):
    """Return a function that simulates a recording, and analyzes it or, with `render`, enhances it.

    The screen shows `frames`, or else the page numbers in `pages`.
    """

    def run(
        camera, pages=SEQUENTIAL_PAGES, *, frames=None, render=False, postprocess=None, **simulation_options
    ):
        video_path = tmp_path / "talk.mp4"
        output_path = tmp_path / "out.mp4"
        plan_path = tmp_path / "out.plan.json"
        frames = frames or [[number and page_images[number - 1]] for number in pages]
        simulation = simulate_recording(
            video_path, frames, postprocess=postprocess or camera, **simulation_options
        )
        if render:
            enhance(video_path, tmp_path / "deck.pdf", output_path)
        else:
            analyze(video_path, tmp_path / "deck.pdf", plan_path)
        return TrackedRecording(
            camera, page_images, simulation, load_plan(plan_path), video_path, output_path
        )

    return run


def test_tracker_follows_handheld_camera_when_screen_is_temporarily_blank(run_job):
    expected_pages = [1] * 12 + [2] * 12 + [None] * 15 + [3] * 12
    result = run_job(MovingCamera(get_handheld_pose), expected_pages)
    assert result.pages == expected_pages
    assert result.max_error_pixels < 1
    assert np.linalg.norm(np.diff(result.corner_errors, axis=0), axis=-1).mean() < 0.15
    assert {span.position.shutter for span in result.spans if span.position} == {0}


def test_enhance_inserts_sharp_page_behind_lecturer_when_camera_moves(run_job):
    camera = MovingCamera(get_handheld_pose)
    result = run_job(camera, render=True)
    input_images = decode_rgb_frames(result.video_path)
    output_images = decode_rgb_frames(result.output_path)
    for index, page_number in enumerate(SEQUENTIAL_PAGES):
        truth = result.simulation.frames[index]
        lecturer_alpha = camera(index, np.uint8(255 * truth.lecturer_coverage))
        shadow_alpha = camera(index, np.uint8(255 * truth.shadow_coverage))
        unoccluded_mask = erode_mask((lecturer_alpha < 10) & (shadow_alpha < 10), 4)
        page_mask = erode_mask(result.get_screen_mask(index), 3) & unoccluded_mask
        assert result.measure_page_distance(index, output_images[index], page_number)[page_mask].mean() < 4
        input_distance = compute_pixel_distance(output_images[index], input_images[index])
        assert input_distance[erode_mask(lecturer_alpha > 240, 2)].mean() < 4


def test_tracker_follows_pan_and_zoom_when_screen_leaves_frame_partly(run_job):
    def get_pose(index):
        fraction = np.clip((index - 6) / 24, 0, 1)
        return 170 * fraction, 0, 1 + 0.4 * fraction, 0

    result = run_job(MovingCamera(get_pose), render=True, lecturer=get_no_lecturer)
    assert result.pages == SEQUENTIAL_PAGES
    assert result.max_error_pixels < 1.5
    output_images = decode_rgb_frames(result.output_path)
    for index in (10, 20, 35):
        distance = result.measure_page_distance(index, output_images[index], SEQUENTIAL_PAGES[index])
        assert distance[erode_mask(result.get_screen_mask(index), 3)].mean() < 4


def test_analyze_keeps_static_positions_when_tripod_is_bumped(run_job):
    result = run_job(MovingCamera(lambda index: (0, 0, 1, 0) if index < 17 else (3, -2, 1, 0.3)))
    assert result.pages == SEQUENTIAL_PAGES
    assert result.max_error_pixels < 0.7
    assert not any(span.position.path for span in result.spans)


@pytest.mark.parametrize("shake_amplitude", [0, 1], ids=["tripod", "handheld"])
def test_analyze_finds_screen_in_first_frame_after_each_cut(run_job, shake_amplitude):
    def get_pose(index):
        x, y, zoom = [(0, 0, 1.1), (-700, -400, 6), (-70, 30, 1.35), (0, 0, 1.1)][int(index) // 9]
        shake_x, shake_y, _, _ = get_handheld_pose(index)
        return x + shake_amplitude * shake_x, y + shake_amplitude * shake_y, zoom, 0

    result = run_job(MovingCamera(get_pose))
    assert result.pages == [None if 9 <= index < 18 else page for index, page in enumerate(SEQUENTIAL_PAGES)]
    assert result.max_error_pixels < 1
    assert len(result.plan.screens) == 1


def test_tracker_ignores_lecturer_when_lecturer_is_close_to_camera(run_job):
    result = run_job(
        MovingCamera(get_handheld_pose), lecturer=lambda index: Lecturer(0.2 + 0.018 * index, top=0.02)
    )
    assert result.pages == SEQUENTIAL_PAGES
    assert result.max_error_pixels < 1


def test_tracker_follows_camera_when_caption_is_burnt_in(run_job):
    camera = MovingCamera(get_handheld_pose)
    caption = np.random.default_rng(0).integers(0, 2, (5, 60), np.uint8) * 255

    def add_caption(index, image):
        image = camera(index, image)
        image[325:345, 200:440] = caption.repeat(4, 0).repeat(4, 1)[..., None]
        return image

    result = run_job(camera, postprocess=add_caption)
    assert result.pages == SEQUENTIAL_PAGES
    assert result.max_error_pixels < 1


def test_analyze_gives_fade_a_path_when_camera_moves(run_job, page_images):
    first, second, _ = page_images
    frames = [*hold_pages((20, first)), *make_dissolve(first, second, 7), *hold_pages((20, second))]
    result = run_job(MovingCamera(get_handheld_pose), frames=frames)
    assert result.pages[:19] == [1] * 19
    assert result.pages[22:25] == ["fade"] * 3
    assert result.pages[28:] == [2] * 19
    assert result.spans[23].position.path


def test_enhance_blurs_page_when_camera_has_motion_blur(run_job):
    camera = MovingCamera(lambda index: get_handheld_pose(index, 2.5), shutter=0.6)
    result = run_job(camera, [1] * 36, render=True, lecturer=get_no_lecturer)
    assert result.pages == [1] * 36
    assert result.spans[0].position.shutter == pytest.approx(0.6 / FRAME_RATE, rel=0.3)
    output_images = decode_rgb_frames(result.output_path)
    for index in range(1, 35):
        distance = result.measure_page_distance(index, output_images[index], 1)
        assert distance[erode_mask(result.get_screen_mask(index), 8)].mean() < 4


def test_tracker_covers_every_frame_when_long_move_lies_between_static_shots(run_job):
    camera = MovingCamera(lambda index: get_handheld_pose(min(max(index, 20), 90)))
    expected_pages = [1] * 50 + [2] * 70 + [3] * 60
    result = run_job(camera, expected_pages, lecturer=get_no_lecturer)
    assert result.pages == expected_pages
    assert np.abs(result.corner_errors).max() < 1.5
