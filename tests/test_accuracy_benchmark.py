"""The accuracy metrics on outputs with known defects, and the benchmark's command line."""

import math
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.synthetic_lecture import FRAME_RATE, build_true_plan, decode_rgb_frames, write_ideal_composite

from compositor.demo.metrics import score_frames
from compositor.demo.scenes import SCENES, record_scene
from compositor.imaging.geometry import Placement

BENCHMARK_DIRECTORY = Path(__file__).resolve().parents[1] / "benchmarks"


@pytest.fixture(autouse=True)
def add_benchmarks_to_path(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARK_DIRECTORY)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return record_scene(SCENES["plain"], tmp_path_factory.mktemp("plain"), 2, 2)


def parse_table(text):
    """Return the rows of a Markdown table as dictionaries by column name."""
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_score_frames_rejects_a_copy_of_the_input(recording):
    scores = score_frames(recording.truths, [truth.input_image for truth in recording.truths])
    assert scores.slide_shown == scores.shadow_removed == scores.clean_screens == 0
    assert math.isnan(scores.screen_version_kept)


def test_score_frames_rejects_a_page_without_a_matte(recording):
    scores = score_frames(recording.truths, [truth.deck_image for truth in recording.truths])
    assert scores.foreground_kept == 0


def test_score_frames_counts_flicker_when_one_frame_lacks_the_page(recording):
    output = [truth.composite_ideal() for truth in recording.truths]
    output[1] = recording.truths[1].input_image
    assert score_frames(recording.truths, output).flicker_count == 2


@pytest.mark.parametrize("name", ["all_difficulties", "still_person", "handheld"])
def test_score_frames_accepts_the_ideal_composite(tmp_path, name):
    truths = record_scene(SCENES[name], tmp_path, 3, 4).truths
    write_ideal_composite(tmp_path / "out.mp4", truths)
    scores = score_frames(truths, decode_rgb_frames(tmp_path / "out.mp4"))
    assert min(scores.foreground_kept, scores.slide_shown, scores.shadow_removed) > 0.99, scores
    assert (scores.clean_screens, scores.flicker_count) == (1, 0), scores


@pytest.mark.parametrize("name", ["ink_and_pointer", "missing_build", "revised_deck"])
def test_score_frames_accepts_only_the_screen_version_when_the_deck_differs(tmp_path, name):
    recording = record_scene(SCENES[name], tmp_path, 3, 2)
    truths = recording.truths
    write_ideal_composite(tmp_path / "out.mp4", truths)
    for path in (tmp_path / "out.mp4", recording.video_path):
        assert score_frames(truths, decode_rgb_frames(path)).screen_version_kept == 1
    assert score_frames(truths, decode_rgb_frames(tmp_path / "out.mp4")).clean_screens == 1
    from_deck = [replace(truth, screen_image=truth.deck_image).composite_ideal() for truth in truths]
    scores = score_frames(truths, from_deck)
    assert scores.screen_pixels_kept == scores.screen_version_kept == 0


def test_score_frames_rejects_an_erased_element_when_the_deck_is_revised(tmp_path):
    truths = record_scene(SCENES["revised_deck"], tmp_path, 3, 1).truths
    output = [np.where(truth.camera_region[..., None], 255, truth.composite_ideal()) for truth in truths]
    assert score_frames(truths, output).screen_version_kept == 0


def test_score_plan_measures_wrong_pages_and_corner_error(recording):
    truths = [
        replace(
            truth, placement=Placement(truth.placement.corners + np.array([3, 4]), truth.placement.frame_size)
        )
        for truth in recording.truths
    ]
    truths[0] = replace(truths[0], page_number=2)
    scores = import_module("plan_metrics").score_plan(build_true_plan(recording), truths, FRAME_RATE)
    assert (scores.page_right, scores.wrong_page, scores.corner_error_px) == pytest.approx((0.75, 0.25, 5))


def test_is_clean_screen_ignores_a_person_and_rejects_a_defect(recording):
    is_clean_screen = import_module("unlabeled_metrics").is_clean_screen
    truth = recording.truths[0]
    image = truth.composite_ideal()
    assert is_clean_screen(image, truth.deck_image, truth.screen_mask)
    assert not is_clean_screen(truth.input_image, truth.deck_image, truth.screen_mask)
    cv2.circle(image, (220, 240), 8, (120, 200, 140), cv2.FILLED)
    assert not is_clean_screen(image, truth.deck_image, truth.screen_mask)


def test_main_prints_a_row_for_a_scene_and_for_its_recording(tmp_path, capsys):
    main = import_module("accuracy").main
    main(["--scenes", "plain", "--seed", "1", "--output-directory", str(tmp_path)])
    (row,) = parse_table(capsys.readouterr().out)
    assert (row["scene"], row["page right"], row["wrong page"]) == ("plain", "100.0%", "0.0%")
    assert row["ink kept"] == "-"
    main(["--recording", str(tmp_path / "plain" / "talk.mp4"), str(tmp_path / "plain" / "deck.pdf")])
    (row,) = parse_table(capsys.readouterr().out)
    assert row["screens scored"] == "60"
    assert float(row["clean screens"].removesuffix("%")) > 90


@pytest.mark.parametrize(
    "command_line", [["--recording", "talk.mp4"], ["--scenes", "unknown"], ["--seed", "-1"]]
)
def test_main_exits_with_a_usage_error_when_an_argument_is_invalid(command_line):
    with pytest.raises(SystemExit, match="2"):
        import_module("accuracy").main(command_line)
