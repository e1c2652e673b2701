"""One simulated lecture in the formats of different cameras, through analysis and rendering."""

import csv
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from support.media_fixtures import write_recording
from support.synthetic_lecture import (
    FRAME_RATE,
    compute_pixel_distance,
    decode_rgb_frames,
    generate_contents,
    hold_pages,
    make_deck,
    simulate_recording,
)

import compositor
from compositor.cli.main import main

EXPECTED_PAGES = [1] * 6 + [3] * 5 + [2] * 7
# By file name: the transform from the displayed to the stored image, and arguments of `write_recording`.
FORMATS = {
    "rotated.mov": (np.rot90, {"display_rotation": (270, False)}),
    "mirrored.mp4": (np.fliplr, {"display_rotation": (0, True)}),
    "variable_rate.mkv": (
        np.asarray,
        {"timestamps_ms": [5000 + 100 * index + 37 * (index % 3) for index in range(18)], "full_range": True},
    ),
    "browser.webm": (np.asarray, {"codec": "libvpx", "muxer_options": {"live": "1"}, "bit_rate": 2_000_000}),
    "interlaced.mts": (np.asarray, {"codec_options": {"x264-params": "tff=1"}}),
    "mjpeg.avi": (
        np.asarray,
        {"codec": "mjpeg", "pixel_format": "yuvj422p", "full_range": True, "bit_rate": 4_000_000},
    ),
    "anamorphic.mp4": (lambda image: cv2.resize(image, (480, 360)), {"sample_aspect_ratio": Fraction(4, 3)}),
    "odd_size.mkv": (lambda image: image[:-1, :-1], {"pixel_format": "yuv444p10le"}),
    "hlg.mov": (np.asarray, {"pixel_format": "yuv420p10le", "hdr_transfer": 18}),
    "pq.mp4": (np.asarray, {"pixel_format": "yuv420p10le", "hdr_transfer": 16}),
}


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    """A lecture that shows EXPECTED_PAGES, with its decoded frames and its enhanced output."""
    directory = tmp_path_factory.mktemp("talk")
    video_path = directory / "talk.mp4"
    deck_path = directory / "deck.pdf"
    output_path = directory / "out.mp4"
    pages = make_deck(deck_path, generate_contents(3))
    simulate_recording(video_path, hold_pages((6, pages[0]), (5, pages[2]), (7, pages[1])))
    compositor.enhance(video_path, deck_path, output_path)
    return SimpleNamespace(
        video_path=video_path,
        deck_path=deck_path,
        output_path=output_path,
        images=decode_rgb_frames(video_path),
    )


def read_track_pages(track_path):
    """Return the page number of each frame in a track CSV, or 0 where there is none."""
    return [int(row["page"] or 0) for row in csv.DictReader(track_path.read_text().splitlines())]


def decode_thumbnail(path, frame_index):
    return cv2.resize(decode_rgb_frames(path)[frame_index], (160, 90), interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize("file_name", FORMATS)
def test_enhance_gives_same_pages_and_image_in_each_format(talk, tmp_path, file_name):
    transform, encoding = FORMATS[file_name]
    images = [np.ascontiguousarray(transform(image)) for image in talk.images]
    video_path = write_recording(tmp_path / file_name, images, frame_rate=FRAME_RATE, **encoding)

    compositor.enhance(video_path, talk.deck_path, tmp_path / "out.mp4", track=tmp_path / "track.csv")

    assert read_track_pages(tmp_path / "track.csv") == EXPECTED_PAGES
    actual = decode_thumbnail(tmp_path / "out.mp4", 8)
    expected = decode_thumbnail(talk.output_path, 8)
    assert compute_pixel_distance(actual, expected).mean() < 3


def test_command_joins_source_files_and_rerenders_their_plan(talk, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_recording("a.MP4", talk.images[:9], frame_rate=FRAME_RATE)
    write_recording("b.MP4", talk.images[9:], frame_rate=FRAME_RATE)

    assert main(["a.MP4", "b.MP4", str(talk.deck_path), "-o", "out.mp4", "--track", "track.csv"]) == 0
    assert read_track_pages(Path("track.csv")) == EXPECTED_PAGES

    assert main(["--plan", "out.plan.json", "-o", "rerendered.mp4"]) == 0
    assert Path("rerendered.mp4").read_bytes() == Path("out.mp4").read_bytes()


def test_enhance_copies_chapters_of_recording(talk, tmp_path):
    def add_chapter(output):
        entry = {"id": 1, "start": 1, "end": 2, "time_base": Fraction(1), "metadata": {"title": "Questions"}}
        output.set_chapters([entry])
        return []

    video_path = write_recording(
        tmp_path / "in.mkv", talk.images, frame_rate=FRAME_RATE, add_streams=add_chapter
    )

    compositor.enhance(video_path, talk.deck_path, tmp_path / "out.mp4")

    with av.open(str(tmp_path / "out.mp4")) as container:
        assert [chapter["metadata"]["title"] for chapter in container.chapters()] == ["Start", "Questions"]


def test_enhance_limits_analysis_and_plan_to_time_range(talk, tmp_path):
    output_path = tmp_path / "out.mp4"
    plan_path = tmp_path / "out.plan.json"

    result = compositor.enhance(
        talk.video_path, talk.deck_path, output_path, start=0.4, end=1.3, track=tmp_path / "track.csv"
    )

    assert read_track_pages(tmp_path / "track.csv") == EXPECTED_PAGES[4:13]
    assert result.summary.enhanced_share == pytest.approx(1)
    compositor.render_plan(plan_path, tmp_path / "rerendered.mp4")
    assert (tmp_path / "rerendered.mp4").read_bytes() == output_path.read_bytes()
    with pytest.raises(compositor.InputError, match="covers only"):
        compositor.render_plan(plan_path, tmp_path / "longer.mp4", start=0)
