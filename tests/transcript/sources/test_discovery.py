"""Finding a recording's captions by their file names."""

import unicodedata

import pytest
from support.media_fixtures import generate_numbered_frames, write_recording
from support.synthetic_transcript import format_srt

from compositor import InputError
from compositor.media.decode.video_reader import VideoReader
from compositor.transcript.cues import Cue
from compositor.transcript.sources.discovery import (
    find_sidecar_captions,
    find_video_for_captions,
    load_video_captions,
)

CUES = [Cue(0, 1, "Le théorème")]


@pytest.fixture
def video(tmp_path):
    return VideoReader(write_recording(tmp_path / "talk.mp4", generate_numbered_frames(2), frame_rate=1))


@pytest.mark.parametrize(
    ("video_name", "captions_name"),
    [
        *(
            ("talk.mp4", f"talk{suffix}")
            for suffix in (".transcript.vtt", ".sbv", ".en.sdh.ass", ".wav.json")
        ),
        ("talk.mp4", "talk.transcript.json"),
        ("talk.mkv", "talk.mkv.en-GB.srt"),
        ("TALK [1].MP4", "talk [1].srt"),
        ("GMT20270110-090000_Recording_gallery_1920x1080.mp4", "GMT20270110-090000_Recording.transcript.vtt"),
        (unicodedata.normalize("NFD", "théorème.mp4"), "théorème.srt"),
        ("théorème.mp4", unicodedata.normalize("NFD", "théorème.srt")),
    ],
)
def test_find_sidecar_captions_pairs_file_with_its_video(tmp_path, video_name, captions_name):
    (tmp_path / video_name).touch()
    (tmp_path / captions_name).write_text('{"transcription": []}')
    assert find_sidecar_captions(tmp_path / video_name) == [tmp_path / captions_name]
    assert find_video_for_captions(tmp_path / captions_name) == tmp_path / video_name


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("talk.part2.srt", "text"),
        ("talk2.srt", "text"),
        ("talk.json", '{"camera": 1}'),
        ("talk.vtt", "\ufeffWEBVTT - chapters\n"),
        ("talk.transcript.json", '{"segments": [], "fingerprint": "of another recording"}'),
    ],
)
def test_find_sidecar_captions_ignores_other_files(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    assert find_sidecar_captions(tmp_path / "talk.mp4") == []


def test_load_video_captions_raises_only_when_no_sidecar_is_readable(video, tmp_path):
    (tmp_path / "talk.fr.srt").write_text(format_srt(CUES), encoding="cp1252")
    with pytest.raises(InputError, match="--captions-encoding"):
        load_video_captions(video, None, None)
    assert load_video_captions(video, None, "cp1252").cues == CUES

    (tmp_path / "talk.srt").write_text(format_srt(CUES), encoding="utf-8")
    captions = load_video_captions(video, None, None)
    assert captions.cues == CUES
    assert ["talk.fr.srt is not valid UTF-8" in note for note in captions.notes] == [True]
