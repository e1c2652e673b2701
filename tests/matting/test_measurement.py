"""Calibration and element states in the plan, and what reads them."""

import csv
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from msgspec.structs import replace
from support.synthetic_lecture import (
    FRAME_RATE,
    compute_pixel_distance,
    decode_rgb_frames,
    generate_contents,
    get_no_lecturer,
    hold_pages,
    make_build_steps,
    make_deck,
    simulate_recording,
)

import compositor
from compositor.cli.main import main
from compositor.deck.collection import DeckCollection
from compositor.demo.difficulties import Difficulties
from compositor.matting.parameters import MeasurementParameters
from compositor.matting.source import PlateSource, ShotTable
from compositor.matting.states import StateParameters
from compositor.media.decode.video_reader import VideoReader
from compositor.plan.issues import IssueKind
from compositor.plan.model import Comparison, Screen, Slide

THIRD_BULLET = np.s_[160:178, 175:365]  # In the frame.
REVEAL_FRAME = 13


@pytest.fixture(scope="module")
def revealed_talk(tmp_path_factory):
    """Return the result of a talk whose third bullet appears late, and whose deck has only the whole page."""
    directory = tmp_path_factory.mktemp("reveal")
    (content,) = generate_contents(1)
    steps = make_deck(directory / "steps.pdf", make_build_steps(content))
    make_deck(directory / "deck.pdf", [content])
    simulate_recording(
        directory / "talk.mp4", hold_pages((REVEAL_FRAME, steps[1]), (17, steps[2])), lecturer=get_no_lecturer
    )
    return compositor.enhance(directory / "talk.mp4", directory / "deck.pdf", directory / "out.mp4")


def render_with_span(plan, path, options=None, **changes):
    """Render `plan` to `path` with `changes` to its only span, and return the RGB frames."""
    (span,) = plan.screens[0].spans
    plan = replace(plan, screens=(Screen((replace(span, **changes),)),))
    compositor.render_plan(plan, path, options=options or compositor.Options())
    return decode_rgb_frames(path)


def test_enhance_stores_a_hidden_line_until_its_exact_frame(revealed_talk):
    (span,) = revealed_talk.plan.screens[0].spans
    line = [element for element in span.elements if element.box[1] < 0.7]
    assert len(line) >= 5
    assert {(element.state, element.start, element.end) for element in line} == {
        ("hidden", None, REVEAL_FRAME / FRAME_RATE)
    }


def test_plate_source_passes_its_parameters_to_the_measurement(revealed_talk):
    plan = revealed_talk.plan
    (span,) = plan.screens[0].spans
    inputs = VideoReader(plan.video.path), DeckCollection([plan.decks[0].path]), ShotTable.from_plan(plan)
    parameters = MeasurementParameters(states=StateParameters(min_build_codes=1e6))
    assert PlateSource(*inputs).measure(0, span).elements == span.elements != ()
    assert PlateSource(*inputs, parameters=parameters).measure(0, span).elements == ()


@pytest.mark.parametrize("comparison", [None, Comparison(Slide(1, 2))], ids=["missing", "of another page"])
def test_render_plan_measures_the_states_when_the_plan_lacks_them(revealed_talk, tmp_path, comparison):
    frames = render_with_span(revealed_talk.plan, tmp_path / "out.mp4", comparison=comparison)
    assert np.array_equal(frames, decode_rgb_frames(revealed_talk.written[0]))
    assert frames[REVEAL_FRAME - 1][THIRD_BULLET].min() > 220 > 100 > frames[REVEAL_FRAME][THIRD_BULLET].min()


def test_render_plan_shows_the_deck_when_an_element_is_deleted(revealed_talk, tmp_path):
    frames = render_with_span(revealed_talk.plan, tmp_path / "out.mp4", comparison=Comparison(Slide(1, 1)))
    assert frames[3][THIRD_BULLET].min() < 100


@pytest.mark.parametrize("layout", ["room", "slides-only"])
def test_exact_pages_shows_the_page_untouched(revealed_talk, tmp_path, layout):
    frames = render_with_span(
        revealed_talk.plan, tmp_path / "out.mp4", compositor.Options(exact_pages=True, layout=layout)
    )
    assert compute_pixel_distance(frames[3], frames[-1])[60:280, 150:500].max() < 30


def test_export_plan_hides_the_line_in_the_overlay_unless_pages_are_exact(revealed_talk, tmp_path):
    compositor.export_plan(revealed_talk.plan, tmp_path / "shown.mov", "overlay")
    compositor.export_plan(revealed_talk.plan, tmp_path / "exact.mov", "overlay", exact_pages=True)
    shown, exact = (
        decode_rgb_frames(tmp_path / name)[3][THIRD_BULLET] for name in ("shown.mov", "exact.mov")
    )
    assert shown.min() > 220 > 100 > exact.min()


@pytest.mark.parametrize(("transmittance", "is_kept"), [(0.8, False), (0.3, True)], ids=["stain", "ink"])
def test_enhance_removes_a_low_contrast_mark_that_every_page_has(tmp_path, transmittance, is_kept):
    pages = make_deck(tmp_path / "deck.pdf", generate_contents(4))
    stroke = cv2.line(np.zeros((360, 640), np.uint8), (200, 245), (240, 250), 1, 2) > 0

    def draw_stroke(index, image):
        return np.where(stroke[..., None], image * transmittance, image).astype(np.uint8)

    simulate_recording(
        tmp_path / "talk.mp4",
        hold_pages(*((8, page) for page in pages)),
        lecturer=get_no_lecturer,
        postprocess=draw_stroke,
    )
    compositor.enhance(tmp_path / "talk.mp4", tmp_path / "deck.pdf", tmp_path / "out.mp4")
    assert (decode_rgb_frames(tmp_path / "out.mp4")[4][stroke].mean() < 240) == is_kept


def test_analyze_calibrates_a_hot_spot_a_laptop_and_black_borders(tmp_path):
    pages = make_deck(tmp_path / "deck.pdf", generate_contents(4))
    difficulties = Difficulties(hot_spot_gain=1.0, has_laptop=True, border_px=44)
    recording = simulate_recording(
        tmp_path / "talk.mp4",
        hold_pages(*((8, page) for page in pages)),
        lecturer=get_no_lecturer,
        difficulties=difficulties,
    )
    plan = compositor.analyze(tmp_path / "talk.mp4", tmp_path / "deck.pdf").plan
    (calibration,) = plan.calibrations
    (fixture,) = calibration.fixtures
    center = (
        plan.screens[0]
        .spans[0]
        .position.get_placement(plan.video.size)
        .map_page_to_frame(np.mean(fixture.outline, 0))
    )
    assert recording.frames[0].fixture_coverage[round(center[1]), round(center[0])] == 1
    assert max(calibration.light_field) > 120
    assert plan.video.active_area[1] == 44
    assert [span.elements for span in plan.screens[0].spans] == [()] * 4


def test_enhance_reports_a_page_that_stays_mostly_covered(tmp_path):
    (page,) = make_deck(tmp_path / "deck.pdf", generate_contents(1))

    def cover_screen(index, image):
        return cv2.rectangle(image.copy(), (100, 170), (600, 360), (60, 20, 20), -1) if index >= 10 else image

    simulate_recording(
        tmp_path / "talk.mp4", hold_pages((50, page)), lecturer=get_no_lecturer, postprocess=cover_screen
    )
    summary = compositor.enhance(tmp_path / "talk.mp4", tmp_path / "deck.pdf", tmp_path / "out.mp4").summary
    assert [(issue.start, issue.end, issue.kind) for issue in summary.doubts] == [
        (1, 5, IssueKind.MOSTLY_CAMERA)
    ]
    assert summary.enhanced_share == 1


def test_track_and_summary_agree_with_the_render_when_the_plan_is_rejected(lecture, workspace):
    plan = json.loads(Path("plan.json").read_text())
    spans = plan["screens"][0]["spans"]
    index = next(index for index, span in enumerate(spans) if span["state"] == "occluded")
    spans[index - 1]["end"] = spans.pop(index)["end"]
    Path("plan.json").write_text(json.dumps(plan))
    summary = compositor.render_plan("plan.json", "out.mp4", track="track.csv").summary
    rows = list(csv.DictReader(Path("track.csv").read_text().splitlines()))
    differences = [
        compute_pixel_distance(*pair).mean()
        for pair in zip(decode_rgb_frames("out.mp4"), decode_rgb_frames("talk.mp4"), strict=True)
    ]
    is_enhanced = [difference > 10 for difference in differences]
    assert (
        [row["enhanced"] == "1" for row in rows] == [row["state"] == "slide" for row in rows] == is_enhanced
    )
    assert summary.enhanced_share == pytest.approx(np.mean(is_enhanced))


def test_command_writes_debug_views_and_logs_when_asked(workspace, capsys):
    arguments = [
        "--plan",
        "plan.json",
        "-o",
        "out.mp4",
        "--end",
        "1",
        "--debug-directory",
        "views",
        "--verbose",
    ]
    assert main(arguments) == 0
    names = {path.stem.rsplit("-", 1)[1] for path in Path("views").iterdir()}
    assert len(list(Path("views").glob("*-plate.png"))) == 1
    assert names == {"plate", "elements", "residual", "labels", "alpha"}
    assert cv2.imread(str(min(Path("views").glob("*-alpha.png")))).max() == 255
    assert "compositor.matting.measurement: 0.00 s to 2.50 s: page 1" in capsys.readouterr().err
    assert main(["--plan", "plan.json", "-o", "quiet.mp4", "--end", "1"]) == 0
    assert not capsys.readouterr().err
