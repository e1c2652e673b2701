"""Frame order, timing and A/V sync in each container format."""

import av
import numpy as np
import pytest
from support.media_fixtures import (
    decode_timed_frames,
    find_click_times,
    generate_numbered_frames,
    read_frame_number,
    read_frame_numbers,
    render_pass_through,
    write_recording,
)

from compositor import InputError
from compositor.core.concurrency import prefetch
from compositor.media.decode.video_reader import VideoReader

# File name, video codec and audio codec.
CONTAINER_FORMATS = [
    ("in.mp4", "libx264", "aac"),
    ("in.mov", "libx264", "pcm_s16le"),
    ("in.mkv", "libx264", "flac"),
    ("in.webm", "libvpx", "libopus"),
    ("in.mts", "libx264", "ac3"),
    ("in.ts", "mpeg2video", "mp2"),
    ("in.avi", "libx264", "pcm_s16le"),
    ("in.avi", "mpeg4", "pcm_s16le"),
]


@pytest.fixture
def output_path(tmp_path):
    return tmp_path / "out.mp4"


@pytest.mark.parametrize(("file_name", "codec", "audio_codec"), CONTAINER_FORMATS)
def test_render_keeps_every_frame_in_sync_with_audio(tmp_path, output_path, file_name, codec, audio_codec):
    input_path = write_recording(
        tmp_path / file_name,
        generate_numbered_frames(70),
        codec=codec,
        audio_tracks=[(audio_codec, "mono", "eng")],
    )

    summary = render_pass_through(input_path, output_path).summary

    times, numbers = zip(*read_frame_numbers(output_path), strict=True)
    assert numbers == tuple(range(70))
    assert np.diff(times) == pytest.approx(0.04, abs=1e-6)
    assert find_click_times(output_path)[-2:] == pytest.approx([times[25], times[50]], abs=0.012)
    assert summary.doubts == summary.notes == ()


@pytest.mark.parametrize(
    ("file_name", "codec"),
    [*((file_name, codec) for file_name, codec, _ in CONTAINER_FORMATS), ("in.h264", "libx264")],
)
def test_read_frames_starts_at_requested_frame(tmp_path, file_name, codec):
    video = VideoReader(write_recording(tmp_path / file_name, generate_numbered_frames(50), codec=codec))
    for number in range(0, 50, 7):
        frame = next(video.read_frames(number / 25))
        assert (frame.time, read_frame_number(frame.get_planes()[0])) == (number / 25, number)


def test_render_keeps_timestamps_across_chunks_when_frame_rate_is_variable(tmp_path, output_path):
    timestamps_ms = [0, 33, 70, 200, 217, 900, 990, 1000, 1900, 1910, 4500, 4510, 4800]
    images = generate_numbered_frames(len(timestamps_ms))

    render_pass_through(
        write_recording(tmp_path / "in.mp4", images, timestamps_ms=timestamps_ms), output_path
    )

    expected = [(time_ms / 1000, number) for number, time_ms in enumerate(timestamps_ms)]
    assert read_frame_numbers(output_path) == expected


@pytest.mark.parametrize(
    ("video_start_ms", "audio_start_seconds", "origin_seconds"),
    [(600, 0.0, 0), (0, 0.5, 0), (10_000, 10.0, 10)],
)
def test_render_keeps_sync_when_streams_start_late(
    tmp_path, output_path, video_start_ms, audio_start_seconds, origin_seconds
):
    timestamps_ms = range(video_start_ms, video_start_ms + 2400, 40)
    input_path = write_recording(
        tmp_path / "in.mkv",
        generate_numbered_frames(60),
        timestamps_ms=timestamps_ms,
        audio_tracks=[("flac", "mono", "eng")],
        audio_start_seconds=audio_start_seconds,
    )

    render_pass_through(input_path, output_path)

    expected_times = [time_ms / 1000 - origin_seconds for time_ms in timestamps_ms]
    assert [time for time, _ in read_frame_numbers(output_path)] == pytest.approx(expected_times)
    assert find_click_times(output_path)[-2:] == pytest.approx([1, 2], abs=0.003)


def test_render_omits_frames_that_edit_list_trims(tmp_path, output_path):
    input_path = write_recording(
        tmp_path / "in.mp4",
        generate_numbered_frames(50),
        timestamps_ms=range(-200, 1800, 40),
        audio_tracks=[("aac", "mono", "eng")],
        audio_start_seconds=-0.2,
    )

    render_pass_through(input_path, output_path)

    assert read_frame_numbers(output_path) == read_frame_numbers(input_path)
    assert read_frame_numbers(output_path)[0] == (0, 5)
    assert find_click_times(output_path) == pytest.approx([0, 1], abs=0.003)


def test_render_keeps_all_frames_when_container_has_no_duration(tmp_path, output_path):
    input_path = write_recording(
        tmp_path / "in.webm", generate_numbered_frames(60), codec="libvpx", muxer_options={"live": "1"}
    )
    with av.open(str(input_path)) as container:
        assert container.duration is None

    assert render_pass_through(input_path, output_path).summary.end == pytest.approx(2.4)
    assert [number for _, number in read_frame_numbers(output_path)] == list(range(60))


def test_render_keeps_4k_resolution(tmp_path, output_path):
    images = generate_numbered_frames(2, (3840, 2160))
    input_path = write_recording(tmp_path / "in.mp4", images, codec_options={"preset": "ultrafast"})

    render_pass_through(input_path, output_path)

    assert [image.shape for _, image in decode_timed_frames(output_path)] == [(2160, 3840, 3)] * 2


@pytest.mark.parametrize("size", [(8200, 64), (96, 16)])
def test_video_reader_raises_when_resolution_is_outside_limits(tmp_path, size):
    path = write_recording(tmp_path / "in.mp4", generate_numbered_frames(1, size))
    with pytest.raises(InputError, match="the limits are"):
        VideoReader(path)


def test_prefetch_raises_error_of_decoding_thread_in_caller():
    def generate_until_error():
        yield 1
        raise OSError("disk")

    items = prefetch(generate_until_error())
    assert next(items) == 1
    with pytest.raises(OSError, match="disk"):
        next(items)
