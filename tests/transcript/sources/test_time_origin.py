"""Captions in the time of an editing timeline."""

from pathlib import Path

import av
import pytest

from compositor import InputError
from compositor.media.decode.video_reader import VideoReader
from compositor.transcript.cues import Cue
from compositor.transcript.sources.caption_parser import Captions
from compositor.transcript.sources.time_origin import rebase_captions


def open_video(directory, duration_minutes, timecode=None):
    """Write a video of `duration_minutes` with one frame a minute, and return its reader."""
    path = directory / "talk.mov"
    with av.open(str(path), "w") as container:
        if timecode:
            container.metadata["timecode"] = timecode
        stream = container.add_stream("mjpeg", rate=25, width=32, height=32, pix_fmt="yuvj420p")
        for minute in range(duration_minutes + 1):
            frame = av.VideoFrame(32, 32, "yuvj420p")
            frame.pts = minute * 60 * 25
            container.mux(stream.encode(frame))
    return VideoReader(path)


def build_cues(start_seconds, duration_minutes):
    return [
        Cue(start_seconds + 60 * index, start_seconds + 60 * index + 5, "a")
        for index in range(duration_minutes)
    ]


def rebase_cues(cues, video):
    return rebase_captions(Captions(cues), Path("talk.srt"), video)


@pytest.mark.parametrize(
    ("duration_minutes", "timecode", "origin_seconds"),
    [
        (10, None, 3600),
        (10, None, 36_000),
        (150, None, 3600),
        (10, "14:23:10:00", 51_790),
        (10, "00:02:00:00", 3600),
    ],
)
def test_rebase_captions_subtracts_timeline_start(tmp_path, duration_minutes, timecode, origin_seconds):
    video = open_video(tmp_path, duration_minutes, timecode)
    captions = rebase_cues(build_cues(origin_seconds + 2, duration_minutes), video)
    assert captions.cues == build_cues(2, duration_minutes)
    assert ["was subtracted" in note for note in captions.notes] == [True]


def test_rebase_captions_keeps_times_when_speech_starts_after_one_hour(tmp_path):
    cues = build_cues(3602, 30)
    assert rebase_cues(cues, open_video(tmp_path, 90)) == Captions(cues)


def test_rebase_captions_keeps_times_and_notes_overrun_when_video_is_trimmed(tmp_path):
    cues = build_cues(30, 20)
    captions = rebase_cues(cues, open_video(tmp_path, 5))
    assert captions.cues == cues
    assert ["15 of the 20 captions of talk.srt start after" in note for note in captions.notes] == [True]


def test_rebase_captions_raises_when_no_origin_fits_video(tmp_path):
    with pytest.raises(InputError, match=r"talk\.srt starts at 1:30:00.0, after the end of .*talk\.mov"):
        rebase_cues(build_cues(5400, 5), open_video(tmp_path, 5))


@pytest.mark.parametrize(
    ("start_seconds", "expected_start", "note_count"), [(3602, 2, 1), (5400, 5400, 1), (100, 100, 0)]
)
def test_rebase_captions_subtracts_only_adjacent_hour_when_video_is_unknown(
    start_seconds, expected_start, note_count
):
    captions = rebase_cues(build_cues(start_seconds, 5), None)
    assert captions.cues == build_cues(expected_start, 5)
    assert len(captions.notes) == note_count
