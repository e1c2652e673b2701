import csv
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest
from support.synthetic_lecture import (
    FRAME_RATE,
    SCREEN,
    decode_rgb_frames,
    get_pages_by_frame,
    measure_corner_error,
)

import compositor
from compositor.core.input_files import compute_fingerprint
from compositor.core.progress import Stage
from compositor.imaging.geometry import UNIT_SQUARE, apply_homography
from compositor.plan.model import DeckFile, Slide, VideoFile


def read_packets(path, stream_type):
    """Return the time in seconds, the data and the keyframe flag of each packet of the first such stream."""
    with av.open(str(path)) as container:
        return [
            (float(packet.pts * packet.time_base), bytes(packet), packet.is_keyframe)
            for packet in container.demux(**{stream_type: 0})
            if packet.size
        ]


def read_frame_times(path):
    return sorted(time for time, _, _ in read_packets(path, "video"))


def test_enhance_identifies_page_of_every_frame(lecture):
    assert get_pages_by_frame(lecture.result.plan, len(lecture.page_numbers)) == lecture.page_numbers


def test_enhance_locates_corners_within_half_a_pixel(lecture):
    assert measure_corner_error(lecture.result.plan, SCREEN) < 0.5


def test_enhance_preserves_frame_times(lecture):
    assert read_frame_times(lecture.output_path) == read_frame_times(lecture.video_path)


def test_enhance_copies_audio_packets_unchanged(lecture):
    assert read_packets(lecture.output_path, "audio") == read_packets(lecture.video_path, "audio")


def test_enhance_chapters_merge_builds_skip_brief_pages_and_start_on_keyframes(lecture):
    with av.open(str(lecture.output_path)) as container:
        chapters = [
            (float(chapter["start"] * chapter["time_base"]), chapter["metadata"]["title"])
            for chapter in container.chapters()
        ]
    assert chapters == list(zip([0.0, 2.5, 6.9], lecture.headings, strict=True))
    keyframe_times = {
        time for time, _, is_keyframe in read_packets(lecture.output_path, "video") if is_keyframe
    }
    assert {time for time, _ in chapters} <= keyframe_times


def test_enhance_writes_mp4_index_before_media_data(lecture):
    data = lecture.output_path.read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")


def test_enhance_summary_reports_unshown_page_and_enhanced_fraction(lecture):
    summary = lecture.result.summary
    assert summary.never_seen == (Slide(1, 6),)
    assert summary.enhanced_share == pytest.approx(
        1 - lecture.page_numbers.count(None) / len(lecture.page_numbers)
    )


def test_enhance_track_has_one_row_per_frame(lecture):
    with lecture.output_path.with_name("t.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [int(row["page"]) if row["page"] else None for row in rows] == lecture.page_numbers
    assert [float(row["time"]) for row in rows] == [index / FRAME_RATE for index in range(len(rows))]
    homography = np.array([[float(rows[0][f"h{i}{j}"]) for j in range(3)] for i in range(3)])
    corners = [[float(rows[0][f"{axis}{index}"]) for axis in "xy"] for index in range(4)]
    assert np.allclose(apply_homography(homography, UNIT_SQUARE), corners, atol=0.01)


def test_render_plan_reproduces_video_when_directory_has_moved(lecture, workspace):
    result = compositor.render_plan("plan.json", "out.mp4")
    assert result.plan.video.path == workspace / "talk.mp4"
    assert np.array_equal(decode_rgb_frames("out.mp4"), decode_rgb_frames(lecture.output_path))


def test_analyze_is_deterministic_and_writes_nothing_when_no_output_is_given(lecture, workspace):
    initial_paths = set(workspace.iterdir())
    fraction_by_stage = {}
    result = compositor.analyze("talk.mp4", "deck.pdf", progress=fraction_by_stage.__setitem__)
    assert result.plan.screens == lecture.result.plan.screens
    assert set(workspace.iterdir()) == initial_paths
    assert fraction_by_stage[Stage.IDENTIFYING_PAGES] == 1


def test_enhance_raises_input_error_when_option_is_out_of_range(workspace):
    with pytest.raises(compositor.InputError, match="crf"):
        compositor.enhance("talk.mp4", "deck.pdf", "out.mp4", options=compositor.Options(crf=-3))


def test_package_lists_and_resolves_every_public_name():
    lazy_names = [name for names in compositor._NAMES_BY_MODULE.values() for name in names]
    assert sorted(compositor.__all__) == sorted(lazy_names)
    assert set(compositor.__all__) <= set(dir(compositor))
    assert [getattr(compositor, name).__name__ for name in lazy_names] == lazy_names


def test_list_chapters_example_prints_four_lines(workspace):
    example_path = Path(__file__).parents[1] / "examples" / "list_chapters.py"
    process = subprocess.run(
        [sys.executable, example_path, "talk.mp4", "deck.pdf"], capture_output=True, text=True, check=True
    )
    assert len(process.stdout.splitlines()) == 4


def test_render_plan_updates_plan_paths_when_inputs_have_moved(tmp_path, monkeypatch):
    video_path = tmp_path / "talk.mp4"
    deck_path = tmp_path / "deck.pdf"
    video_path.write_bytes(b"video")
    deck_path.write_bytes(b"deck")
    video = VideoFile(Path("old/talk.mp4"), compute_fingerprint(video_path), (96, 64), 1.0)
    deck = DeckFile(Path("old/deck.pdf"), compute_fingerprint(deck_path), 1)
    monkeypatch.setattr("compositor.api._run_render_job", lambda _job, plan, *_: plan)

    rendered_plan = compositor.render_plan(
        compositor.Plan(video, (deck,), (), ()), tmp_path / "out.mp4", video=video_path, decks=deck_path
    )

    assert (rendered_plan.video.path, rendered_plan.decks[0].path) == (video_path, deck_path)
