"""The review page in Chromium, operated with the keyboard and the mouse."""

import base64
import re
import signal
import subprocess
import sys
from contextlib import closing

import cv2
import numpy as np
import pytest
from msgspec.structs import replace
from support.browser import open_browser_page
from support.synthetic_lecture import (
    FRAME_SIZE,
    SCREEN,
    compute_pixel_distance,
    decode_rgb_frames,
    erode_mask,
    get_pages_by_frame,
    measure_corner_error,
    open_random_access_renderer,
)

from compositor.media.decode.video_reader import VideoReader
from compositor.plan.model import Chapter, Position, Screen, Slide
from compositor.plan.storage import load_plan, serialize_plan
from compositor.render.compositing.cpu_backend import CpuBackend

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)

TITLE_WITH_MARKUP = "<img src=x onerror=alert(1)> & <b>"
LECTURE_DURATION_SECONDS = 9.5
LECTURE_FRAME_COUNT = 95
# The layout of timeline_painter.js, in CSS pixels.
TIMELINE_GUTTER_WIDTH = 84
TIMELINE_RIGHT_MARGIN = 14
TIMELINE_FIRST_SCREEN_Y = 60


@pytest.fixture(scope="module")
def page():
    with open_browser_page() as page:
        page.on("dialog", lambda dialog: dialog.accept())
        yield page


def open_review(page, url):
    page.goto(url)
    wait_for_frame(page)


def wait_for_frame(page):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def map_frame_to_viewport(page, point):
    """Return the mouse position of `point`, which is in frame pixels."""
    box = page.locator("#stage").bounding_box()
    return (np.divide(point, FRAME_SIZE) * (box["width"], box["height"]) + (box["x"], box["y"])).tolist()


def map_time_to_viewport(page, time):
    """Return the mouse position of `time` seconds in the timeline's first screen row."""
    box = page.locator("#timeline").bounding_box()
    track_width = box["width"] - TIMELINE_GUTTER_WIDTH - TIMELINE_RIGHT_MARGIN
    x = TIMELINE_GUTTER_WIDTH + time / LECTURE_DURATION_SECONDS * track_width
    return box["x"] + x, box["y"] + TIMELINE_FIRST_SCREEN_Y


def read_canvas(page):
    """Return the displayed frame as uint8 (height, width, 3) RGB."""
    data_url = page.locator("#frame-canvas").evaluate("canvas => canvas.toDataURL()")
    png = base64.b64decode(data_url.split(",")[1])
    return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR_RGB)


def add_plan_errors(plan):
    """Return `plan` with a wrong page in its first span, and two displaced corners in every span."""
    corners = Position.from_placement(SCREEN).corners + np.array([(24, 16), (0, 0), (-12, 1), (0, 0)])
    position = Position(tuple(map(tuple, corners.tolist())))
    spans = [replace(span, position=position) if span.position else span for span in plan.screens[0].spans]
    spans[0] = replace(spans[0], slide=Slide(1, 6), confidence=0.6)
    return replace(plan, screens=(Screen(tuple(spans)),))


def assert_output_matches_lecture(output_path, lecture):
    """Assert that sample frames show the true page on the screen, and the camera's pixels on the lecturer."""
    output_frames = decode_rgb_frames(output_path)
    room = lecture.recording.room
    screen_mask = erode_mask(room.warp_page(0, np.full_like(lecture.pages[0], 255))[..., 0] > 127, 3)
    for frame_index in (0, 12, 24, 25, 50, 80):
        output_frame = output_frames[frame_index]
        source = lecture.recording.frames[frame_index]
        expected_screen = room.warp_page(0, lecture.pages[lecture.page_numbers[frame_index] - 1])
        unoccluded_mask = screen_mask & erode_mask(source.lecturer_coverage + source.shadow_coverage == 0, 8)
        lecturer_mask = erode_mask(source.lecturer_coverage > 0.99, 3)
        assert np.mean(compute_pixel_distance(output_frame, expected_screen)[unoccluded_mask] < 40) > 0.985
        assert compute_pixel_distance(output_frame, source.image)[lecturer_mask].mean() < 6


def test_review_renders_correct_video_when_page_and_corners_are_corrected(lecture, workspace, page):
    plan_path = workspace / "plan.json"
    output_path = workspace / "talk-enhanced.mp4"
    plan_path.write_bytes(serialize_plan(add_plan_errors(load_plan(plan_path)), workspace))
    output_path.write_text("an earlier render")
    command = [sys.executable, "-m", "compositor", "review", "plan.json", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            open_review(page, re.search(r"http\S+", process.stdout.readline())[0])
            press_keys(page, "n")
            expect(page.locator("#span-badge")).to_have_text("To check")
            expect(page.locator("#banner")).to_contain_text("stays as filmed")
            press_keys(page, "1")
            expect(page.locator("#span-title")).to_contain_text(lecture.headings[0])

            page.get_by_role("button", name="Corners", exact=True).click()
            expect(page.locator("#corner-panel")).to_be_visible()
            page.locator(".handle").first.hover()
            page.mouse.down()
            page.mouse.move(*map_frame_to_viewport(page, SCREEN.corners[0]), steps=3)
            expect(page.locator("#magnifier")).to_be_visible()
            page.mouse.up()
            press_keys(page, "3", "Shift+ArrowRight", "ArrowRight", "ArrowRight", "ArrowUp", "Shift+Enter")
            expect(page.locator("#corner-panel")).to_be_hidden()

            press_keys(page, "Control+Enter")
            page.locator("#render-dialog").get_by_role("button", name="Render").click()
            expect(page.locator("#overwrite-dialog")).to_contain_text("already exists")
            assert output_path.read_text() == "an earlier render"
            page.get_by_role("button", name="Replace").click()
            expect(page.locator("#job-progress")).to_be_visible()
            press_keys(page, "End", "r", "x", "Enter")  # Editing continues during the render.
            expect(page.locator("#save-status")).to_have_text("Not saved")
            expect(page.locator("#job-message")).to_contain_text("Wrote talk-enhanced.mp4")
        finally:
            process.send_signal(signal.SIGINT)
        stdout = process.stdout.read()
    assert process.returncode == 0
    assert "plan.unsaved-1.json" in stdout
    assert load_plan(workspace / "plan.unsaved-1.json").chapters[-1].confirmed

    plan = load_plan(plan_path)
    assert get_pages_by_frame(plan, LECTURE_FRAME_COUNT) == lecture.page_numbers
    assert measure_corner_error(plan, SCREEN) < 1
    assert [chapter.title for chapter in plan.chapters] == lecture.headings
    assert_output_matches_lecture(output_path, lecture)


def test_preview_matches_cpu_backend(lecture, start_server, page):
    open_review(page, start_server().url)
    press_keys(page, "Shift+ArrowRight", "Shift+ArrowRight")
    expect(page.locator("#playhead-time")).to_have_text("0:02.000")
    wait_for_frame(page)
    with closing(open_random_access_renderer(lecture.result.plan)) as renderer:
        source_frame, (layer,) = renderer.read_frame(2.0)
    enhanced_frame = source_frame.copy()
    CpuBackend()(enhanced_frame.get_writable_planes(), layer)
    yuv_to_rgb = VideoReader(lecture.video_path).color_space.yuv_to_rgb
    source_rgb = cv2.transform(source_frame.to_yuv444(FRAME_SIZE), yuv_to_rgb)
    enhanced_rgb = cv2.transform(enhanced_frame.to_yuv444(FRAME_SIZE), yuv_to_rgb)
    wipe_x = FRAME_SIZE[0] // 2
    expected_wipe = np.hstack([source_rgb[:, :wipe_x], enhanced_rgb[:, wipe_x:]])
    assert compute_pixel_distance(read_canvas(page), expected_wipe).mean() < 1
    page.mouse.click(*map_frame_to_viewport(page, (2, 100)))
    assert compute_pixel_distance(read_canvas(page), enhanced_rgb).mean() < 1

    press_keys(page, "m")
    expect(page.get_by_role("button", name="Matte")).to_have_attribute("aria-pressed", "true")
    tinted_mask = compute_pixel_distance(read_canvas(page), enhanced_rgb) > 25
    lecturer_coverage = lecture.recording.frames[20].lecturer_coverage
    screen_rows = np.s_[:280]  # Below the screen, the lecturer has no matte.
    assert tinted_mask[screen_rows][erode_mask(lecturer_coverage > 0.99, 3)[screen_rows]].mean() > 0.95
    assert tinted_mask[lecturer_coverage == 0].mean() < 0.02
    press_keys(page, "m")


def test_review_saves_boundary_and_chapter_edits_and_escapes_titles(lecture, start_server, page):
    first_chapter = Chapter(0, TITLE_WITH_MARKUP, confirmed=True)
    server = start_server(chapters=(first_chapter, *lecture.result.plan.chapters[1:]))
    open_review(page, server.url)
    expect(page.locator("#chapters .truncated").first).to_have_text(TITLE_WITH_MARKUP)
    assert page.locator("#chapters img, #chapters b").count() == 0
    press_keys(page, "ArrowDown", "ArrowRight", "ArrowRight", "[", "ArrowRight", "ArrowRight", "]")
    press_keys(page, "End", "ArrowLeft", "s", "f", "Home", "f", "Control+z")
    expect(page.get_by_role("button", name="Redo")).to_be_enabled()
    page.mouse.move(*map_time_to_viewport(page, 4.5))
    page.mouse.down()
    page.mouse.move(*map_time_to_viewport(page, 4.85), steps=3)
    page.mouse.up()
    expect(page.locator("#span-times")).to_contain_text("0:04.800 to")
    page.locator("#pages button", has_text=re.compile("^3 ")).click()
    page.locator("#chapters .truncated").nth(1).dblclick()
    page.keyboard.type("Fast & first\n")
    press_keys(page, "End", "j", "Control+s")
    expect(page.locator("#chapters .merged")).to_be_visible()
    expect(page.locator("#save-status")).to_have_text("Saved")
    plan = load_plan(server.document.path)
    expected_pages = [1] * 27 + [2] * 3 + [3] * 25 + lecture.page_numbers[55:93] + [None] * 2
    assert get_pages_by_frame(plan, LECTURE_FRAME_COUNT) == expected_pages
    assert [(chapter.start, chapter.title) for chapter in plan.chapters] == [
        (0, TITLE_WITH_MARKUP),
        (2.7, "Fast & first"),
    ]


def test_review_finds_screen_and_pages_from_one_click_when_plan_has_no_screen(lecture, start_server, page):
    server = start_server(screens=(), chapters=(Chapter(0, "Start"),))
    open_review(page, server.url)
    expect(page.locator("#banner")).to_contain_text("No screen was found")
    page.mouse.click(*map_frame_to_viewport(page, (250, 220)))
    expect(page.locator("#toast")).to_have_text("Page 1 fits here")
    page.get_by_role("button", name="Find the pages").click()
    expect(page.locator("#chapters .truncated")).to_have_text(lecture.headings)
    assert get_pages_by_frame(server.document.plan, LECTURE_FRAME_COUNT) == lecture.page_numbers


def test_review_navigates_and_discards_corner_edit_without_changing_plan(start_server, page):
    server = start_server()
    open_review(page, server.url)
    playhead_time = page.locator("#playhead-time")
    press_keys(page, "ArrowDown", "Shift+ArrowRight", "Shift+ArrowLeft", "ArrowRight")
    expect(playhead_time).to_have_text("0:02.600")
    press_keys(page, "ArrowUp")
    expect(playhead_time).to_have_text("0:02.500")

    # Zoom in and pan, which moves the times in the timeline, and then fit it again.
    press_keys(page, "+", "+", "-")
    page.mouse.move(*map_time_to_viewport(page, 8.05))
    page.mouse.wheel(100, 0)
    page.mouse.wheel(0, -100)
    press_keys(page, "0", "t", "a")
    expect(page.get_by_role("button", name="After")).to_have_attribute("aria-pressed", "true")
    page.mouse.click(*map_time_to_viewport(page, 8.05))
    expect(playhead_time).to_have_text("0:08.000")

    press_keys(page, "c", "0", "Alt+ArrowLeft", "g")
    expect(page.locator("#toast")).to_have_text("Snapped to page 5")
    press_keys(page, "Escape")
    expect(page.locator("#corner-panel")).to_be_hidden()

    page.get_by_role("button", name="Add a screen").click()
    expect(page.locator("#span-screen")).to_have_text("Screen 2")
    expect(page.locator("#banner")).to_have_text("Click inside the screen.")
    press_keys(page, "Escape", "t", "/")
    expect(page.locator("#page-filter")).to_be_focused()
    page.keyboard.type("6")
    expect(page.locator("#pages button").first).to_contain_text(re.compile("^6 "))
    press_keys(page, "Escape", "?")
    expect(page.locator("#help-dialog")).to_contain_text("Next span to check")
    assert not server.document.undo_stack
