"""Whole jobs on screens that show more or less than the deck."""

from dataclasses import dataclass

import cv2
import numpy as np
import pymupdf
import pytest
from support.synthetic_lecture import (
    compute_pixel_distance,
    decode_rgb_frames,
    erode_mask,
    generate_contents,
    get_no_lecturer,
    make_build_steps,
    make_deck,
    simulate_recording,
)

from compositor import enhance
from compositor.deck.collection import DeckCollection
from compositor.deck.generator import SlideContent
from compositor.imaging.filters import apply_gaussian_blur
from compositor.imaging.morphology import dilate_image

SLIDE_CONTENTS = tuple(generate_contents(4)[:2])
PHOTOGRAPH = cv2.resize(
    np.random.default_rng(1).integers(0, 256, (12, 60, 3), np.uint8),
    (1500, 230),
    interpolation=cv2.INTER_CUBIC,
)
WINDOW_BOX = np.s_[330:560, 300:700]
POINTER_POLYGON = np.array([(0, 0), (0, 24), (6, 19), (10, 28), (14, 26), (10, 17), (17, 17)])
PAGE_NUMBER_TOP_PIXELS = 260


@dataclass(frozen=True)
class EnhancedRecording:
    """RGB images of the frame's size."""

    source_frames: list[np.ndarray]
    output_frames: list[np.ndarray]
    ideal_frames: list[np.ndarray]  # What was projected in each frame, warped without degradation.
    ideal_pages: list[np.ndarray]  # Each page, likewise.
    screen_mask: np.ndarray  # Without the screen's edge.


def simulate_and_enhance(
    directory, project_pages, contents=SLIDE_CONTENTS, deck_page_count=None, **simulation
):
    """Enhance a recording of `project_pages(*pages)`, with a deck of the first `deck_page_count` pages."""
    video_path = directory / "talk.mp4"
    deck_path = directory / "deck.pdf"
    output_path = directory / "out.mp4"
    pages = make_deck(deck_path, contents)
    if deck_page_count:
        make_deck(deck_path, contents[:deck_page_count])
    projected_images = project_pages(*pages)
    pages_by_frame = [[image] for image in projected_images]
    room = simulate_recording(video_path, pages_by_frame, lecturer=get_no_lecturer, **simulation).room
    enhance(video_path, deck_path, output_path)
    return EnhancedRecording(
        source_frames=decode_rgb_frames(video_path),
        output_frames=decode_rgb_frames(output_path),
        ideal_frames=[room.warp_page(0, image) for image in projected_images],
        ideal_pages=[room.warp_page(0, page) for page in pages],
        screen_mask=erode_mask(room.warp_page(0, np.full_like(pages[0], 255))[..., 0] > 127, 3),
    )


def draw_pen_stroke(page, frame_index):
    t = np.linspace(0, 0.4 + frame_index / 20, 60)
    points = np.int32(np.c_[120 + 600 * t, 400 + 60 * np.sin(14 * t)])
    return cv2.polylines(page.copy(), [points], False, (220, 20, 20), 5, cv2.LINE_AA)


def draw_laser_dot(page, frame_index):
    center = 200 + 45 * frame_index, 300 + 9 * frame_index
    return cv2.circle(page.copy(), center, 7, (255, 30, 30), -1, cv2.LINE_AA)


def draw_filled_pointer(page, frame_index):
    polygon = np.add(POINTER_POLYGON, (200 + 45 * frame_index, 400))
    return cv2.fillPoly(page.copy(), [polygon], (0, 0, 0), cv2.LINE_AA)


def draw_outlined_pointer(page, frame_index):
    polygon = np.add(POINTER_POLYGON, (200 + 45 * frame_index, 400))
    return cv2.polylines(page.copy(), [polygon], True, (0, 0, 0), 1, cv2.LINE_AA)


@pytest.mark.parametrize(
    "draw_annotation", [draw_pen_stroke, draw_laser_dot, draw_filled_pointer, draw_outlined_pointer]
)
def test_enhance_keeps_annotation_without_halo(tmp_path, draw_annotation):
    recording = simulate_and_enhance(
        tmp_path, lambda page, _: [draw_annotation(page, index) for index in range(10)]
    )
    page = recording.ideal_pages[0]
    for output, ideal in zip(recording.output_frames, recording.ideal_frames, strict=True):
        true_contrast = compute_pixel_distance(ideal, page)
        output_contrast = compute_pixel_distance(output, page)
        annotation_mask = true_contrast > 0.6 * true_contrast.max()
        assert output_contrast[annotation_mask].mean() > 0.2 * true_contrast[annotation_mask].mean()
        halo_mask = dilate_image(annotation_mask, 10) & ~dilate_image(true_contrast > 5, 4)
        assert output_contrast[halo_mask & erode_mask(page.min(-1) > 250, 4)].mean() < 4
        assert output_contrast[recording.screen_mask & ~dilate_image(annotation_mask, 16)].mean() < 3


def draw_terminal(frame_index):
    background = np.full((230, 400, 3), 30, np.uint8)
    return cv2.putText(background, "$ make"[: 2 + frame_index], (20, 60), 0, 1.4, (255,) * 3, 3)


@pytest.mark.parametrize(
    "draw_window",
    [
        pytest.param(lambda index: PHOTOGRAPH[:, 30 * index : 30 * index + 400], id="embedded video"),
        pytest.param(lambda index: PHOTOGRAPH[:, :400], id="image missing from the deck"),
        pytest.param(draw_terminal, id="terminal window"),
    ],
)
def test_enhance_keeps_source_pixels_only_within_other_content(tmp_path, draw_window):
    def insert_window(page, frame_index):
        image = page.copy()
        image[WINDOW_BOX] = draw_window(frame_index)
        return image

    recording = simulate_and_enhance(
        tmp_path, lambda page, _: [insert_window(page, index) for index in range(10)]
    )
    page = recording.ideal_pages[0]
    window_mask = np.max([compute_pixel_distance(ideal, page) for ideal in recording.ideal_frames], 0) > 10
    inside_mask = erode_mask(dilate_image(window_mask, 3), 6)
    outside_mask = recording.screen_mask & ~dilate_image(window_mask, 5)
    for output, source in zip(recording.output_frames, recording.source_frames, strict=True):
        assert np.mean(compute_pixel_distance(output, source)[inside_mask] < 12) > 0.99
        assert compute_pixel_distance(output, page)[outside_mask].mean() < 3


def draw_lectern_and_heads(frame):
    image = frame.copy()
    cv2.rectangle(image, (150, 235), (225, 360), (70, 48, 30), -1)
    cv2.rectangle(image, (165, 208), (210, 235), (150, 150, 155), -1)
    for x in (330, 420, 480):
        cv2.ellipse(image, (x, 295), (20, 27), 0, 0, 360, (35, 28, 25), -1, cv2.LINE_AA)
    return image


def draw_captions(frame):
    image = frame.copy()
    for color, thickness in ((0, 0, 0), 4), ((255, 255, 255), 2):
        cv2.putText(image, "and that is why it halts", (190, 275), 0, 0.8, color, thickness, cv2.LINE_AA)
    return image


def draw_logo_and_inset(frame):
    image = frame.copy()
    cv2.circle(image, (500, 80), 16, (240, 140, 0), -1, cv2.LINE_AA)
    image[220:340, 440:620] = PHOTOGRAPH[:120, :180]
    return image


@pytest.mark.parametrize("draw_overlay", [draw_lectern_and_heads, draw_captions, draw_logo_and_inset])
def test_enhance_keeps_static_occluders_and_burned_in_graphics(tmp_path, draw_overlay):
    recording = simulate_and_enhance(
        tmp_path,
        lambda first, second: [first] * 5 + [second] * 5,
        postprocess=lambda index, frame: draw_overlay(frame),
    )
    on_black, on_white = (draw_overlay(np.full_like(recording.ideal_pages[0], code)) for code in (0, 255))
    overlay_mask = compute_pixel_distance(on_black, on_white) < 3
    unoccluded_mask = recording.screen_mask & ~dilate_image(overlay_mask, 12)
    frames = zip(recording.output_frames, recording.source_frames, recording.ideal_frames, strict=True)
    for output, source, ideal in frames:
        assert (
            np.mean(compute_pixel_distance(output, source)[overlay_mask & recording.screen_mask] < 25) > 0.95
        )
        assert compute_pixel_distance(output, ideal)[unoccluded_mask].mean() < 3


@pytest.mark.parametrize("answer", ["Yes", "42", "Because every edge is visited once"])
def test_enhance_hides_answer_until_screen_reveals_it(tmp_path, answer):
    content = SLIDE_CONTENTS[0]
    unanswered, answered = make_build_steps(SlideContent(content.heading, (*content.bullets, answer)))[-2:]
    recording = simulate_and_enhance(
        tmp_path,
        lambda complete, partial: [partial] * 6 + [complete] * 6,
        contents=(answered, unanswered),
        deck_page_count=1,
    )
    answer_mask = compute_pixel_distance(*recording.ideal_pages) > 100
    answer_mask[PAGE_NUMBER_TOP_PIXELS:] = False
    assert [output[answer_mask].mean() < 170 for output in recording.output_frames] == [False] * 6 + [
        True
    ] * 6
    assert min(output[answer_mask].min() for output in recording.output_frames[:6]) > 215


def add_glare(frame):
    y, x = np.ogrid[:360, :640]
    glare = 190 * np.exp(-(((x - 260) / 60) ** 2) - ((y - 135) / 40) ** 2)
    return np.uint8(np.minimum(frame + glare[..., None], 255))


def add_defocus(frame):
    return cv2.GaussianBlur(frame, (0, 0), 1.8)


@pytest.mark.parametrize("degrade_frame", [add_glare, add_defocus])
def test_enhance_restores_text_when_only_the_camera_lost_it(tmp_path, degrade_frame):
    recording = simulate_and_enhance(
        tmp_path, lambda page, _: [page] * 6, postprocess=lambda index, frame: degrade_frame(frame)
    )
    expected = apply_gaussian_blur(recording.ideal_pages[0], 1.5)
    interior_mask = erode_mask(recording.screen_mask, 3)
    for output in recording.output_frames:
        assert compute_pixel_distance(apply_gaussian_blur(output, 1.5), expected)[interior_mask].max() < 30


def mix_transition(kind, previous_page, next_page, progress):
    """Return the transition of `kind` at `progress` from 0 to 1."""
    y, x = np.mgrid[0:1:600j, 0:1:960j]
    weights_by_kind = {
        "dissolve": np.full_like(x, progress),
        "wipe right": x < progress,
        "soft wipe up": (progress - 0.7 * (1 - y)) / 0.3,
    }
    weights = np.float32(np.clip(weights_by_kind[kind], 0, 1))
    return cv2.blendLinear(previous_page, next_page, 1 - weights, weights)


@pytest.mark.parametrize(
    ("kind", "frame_count"),
    [("dissolve", 4), ("dissolve", 9), ("wipe right", 4), ("wipe right", 9), ("soft wipe up", 9)],
)
def test_enhance_reproduces_transition(tmp_path, kind, frame_count):
    def project_transition(first, second):
        fractions = [(index + 1) / (frame_count + 1) for index in range(frame_count)]
        transition = [mix_transition(kind, first, second, fraction) for fraction in fractions]
        return [first] * 20 + transition + [second] * 20

    recording = simulate_and_enhance(tmp_path, project_transition)
    change_mask = compute_pixel_distance(*recording.ideal_pages) > 60
    for output, ideal in zip(recording.output_frames, recording.ideal_frames, strict=True):
        error = compute_pixel_distance(output, ideal)
        assert error[recording.screen_mask].mean() < 4
        assert error[change_mask].mean() < 30


def test_enhance_hides_deck_annotation_touching_text_when_screen_lacks_it(tmp_path):
    video_path = tmp_path / "talk.mp4"
    deck_path = tmp_path / "deck.pdf"
    projected_page = make_deck(deck_path, SLIDE_CONTENTS)[0]
    with pymupdf.open(deck_path) as document:
        document[0].draw_line((100, 174), (135, 174), color=(1, 0, 0), width=3)
        document.saveIncr()
    room = simulate_recording(video_path, [[projected_page]] * 8, lecturer=get_no_lecturer).room
    enhance(video_path, deck_path, tmp_path / "out.mp4")
    expected = room.warp_page(0, projected_page)
    annotated = room.warp_page(0, DeckCollection([deck_path]).rasterize(0, (960, 600)))
    stroke_mask = compute_pixel_distance(expected, annotated) > 60
    assert stroke_mask.sum() > 20
    assert (
        compute_pixel_distance(decode_rgb_frames(tmp_path / "out.mp4")[4], expected)[stroke_mask].mean() < 25
    )
