"""Keyframe access when a seek fails or lands after its target."""

from contextlib import contextmanager
from types import SimpleNamespace

import av
import pytest
from support.media_fixtures import generate_numbered_frames, write_recording

from compositor.media.decode.keyframes import list_keyframe_times, read_keyframes
from compositor.media.decode.video_reader import VideoReader


def fail_seek(container, pts, stream):
    raise av.error.PermissionError(1, "Operation not permitted")


def seek_late(container, pts, stream):
    container.seek(pts + round(0.5 / stream.time_base), stream=stream)


@pytest.mark.parametrize("seek", [fail_seek, seek_late])
def test_keyframes_are_complete_when_seek_misses_in_reused_container(tmp_path, monkeypatch, seek):
    path = write_recording(
        tmp_path / "in.mp4", generate_numbered_frames(60), codec_options={"sc_threshold": "0"}
    )
    video = VideoReader(path)
    open_container = video.recording.open

    @contextmanager
    def open_faulty_container():
        with open_container() as container:
            yield SimpleNamespace(
                streams=container.streams,
                format=container.format,
                demux=container.demux,
                seek=lambda pts, stream: seek(container, pts, stream),
            )

    monkeypatch.setattr(video.recording, "open", open_faulty_container)
    with video.container_pool.keep_open():
        assert list_keyframe_times(video, 1.5, 3) == [1.6, 2.0]
        assert list_keyframe_times(video, 0.4, 1.3) == [0.4, 0.8, 1.2]
        assert [frame.time for frame in read_keyframes(video, lambda pts: True, 1.2, 1.7)] == [1.2, 1.6]
