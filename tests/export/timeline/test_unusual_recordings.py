"""Timelines of recordings whose frame rate or pixel aspect ratio an editor's format cannot state."""

from fractions import Fraction
from xml.etree import ElementTree

import pytest
from support.media_fixtures import generate_numbered_frames, write_recording
from support.synthetic_lecture import generate_contents, make_deck

from compositor.core.errors import InputError
from compositor.core.input_files import compute_fingerprint
from compositor.jobs.export import export_plan
from compositor.plan.model import Chapter, DeckFile, Plan, VideoFile

CHAPTER_SECONDS = (0, 1.31, 3599.52)


def make_plan(directory, **recording_settings):
    """Return a plan of one hour, whose video has only the first frames."""
    video_path = write_recording(directory / "talk.mp4", generate_numbered_frames(6), **recording_settings)
    deck_path = directory / "deck.pdf"
    make_deck(deck_path, generate_contents(1))
    return Plan(
        VideoFile(video_path, compute_fingerprint(video_path), (96, 64), 3605),
        (DeckFile(deck_path, compute_fingerprint(deck_path), 1),),
        (),
        tuple(Chapter(start, "Title") for start in CHAPTER_SECONDS),
    )


def test_premiere_export_fails_with_remedy_when_pixel_aspect_ratio_has_no_name(tmp_path):
    plan = make_plan(tmp_path, sample_aspect_ratio=Fraction(2))
    with pytest.raises(InputError, match=r"ratio of 2:1, .* use --to fcpxml"):
        export_plan(plan, tmp_path / "out.xml", "premiere")
    assert not (tmp_path / "out.xml").exists()
    document = ElementTree.parse(export_plan(plan, tmp_path / "out.fcpxml", "fcpxml").written)
    assert document.find(".//format").get("paspH") == "2"


@pytest.mark.parametrize(
    "settings", [{"frame_rate": Fraction(25, 2)}, {"timestamps_ms": [0, 37, 81, 160, 197, 420]}]
)
def test_markers_do_not_drift_when_frame_rate_is_rounded(tmp_path, settings):
    path = export_plan(make_plan(tmp_path, **settings), tmp_path / "out.fcpxml", "fcpxml").written
    document = ElementTree.parse(path)
    frame_seconds = Fraction(document.find(".//format").get("frameDuration")[:-1])
    for marker, expected_seconds in zip(document.iter("chapter-marker"), CHAPTER_SECONDS, strict=True):
        assert -1e-6 < Fraction(marker.get("start")[:-1]) - expected_seconds < frame_seconds
