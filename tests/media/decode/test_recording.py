"""Recordings that consist of several files."""

import numpy as np
import pytest
from support.media_fixtures import (
    find_click_times,
    generate_numbered_frames,
    read_frame_numbers,
    render_pass_through,
    write_recording,
)

from compositor import InputError
from compositor.media.decode.video_reader import VideoReader

M2TS_PACKET_BYTES = 192


def split_transport_stream(path, first_fraction=0.45):
    """Split the file at a packet boundary, as a camcorder does, and return the two new paths."""
    data = path.read_bytes()
    split_offset = round(len(data) * first_fraction / M2TS_PACKET_BYTES) * M2TS_PACKET_BYTES
    paths = [path.with_name("00001.MTS"), path.with_name("00002.MTS")]
    paths[0].write_bytes(data[:split_offset])
    paths[1].write_bytes(data[split_offset:])
    return paths


def test_recording_renders_identically_when_stream_is_split_within_a_frame(tmp_path):
    unsplit_path = write_recording(
        tmp_path / "in.m2ts", generate_numbered_frames(100), audio_tracks=[("ac3", "stereo", "eng")]
    )
    render_pass_through(unsplit_path, tmp_path / "expected.mp4")

    result = render_pass_through(split_transport_stream(unsplit_path), tmp_path / "out.mp4")

    assert result.summary.doubts == ()
    assert (tmp_path / "out.mp4").read_bytes() == (tmp_path / "expected.mp4").read_bytes()


@pytest.mark.parametrize("suffix", [".mp4", ".mts"])
def test_recording_concatenates_clips_in_sync_when_each_starts_at_zero(tmp_path, suffix):
    images = list(generate_numbered_frames(150))
    clip_paths = [
        write_recording(
            tmp_path / f"it's #{start} | a: b{suffix}",
            images[start : start + 50],
            audio_tracks=[("aac", "mono", "eng")],
        )
        for start in (0, 50, 100)
    ]
    output_path = tmp_path / "out.mp4"

    assert render_pass_through(clip_paths, output_path).summary.doubts == ()

    times, numbers = zip(*read_frame_numbers(output_path), strict=True)
    assert numbers == tuple(range(150))
    assert np.diff(times) == pytest.approx(0.04, abs=0.025)
    mid_clip_click_times = [time for time in find_click_times(output_path) if round(time) % 2]
    assert mid_clip_click_times == pytest.approx(times[25::50], abs=0.003)


def test_recording_raises_when_files_differ_in_resolution(tmp_path):
    paths = [
        write_recording(tmp_path / f"{width}.mp4", generate_numbered_frames(3, (width, 64)))
        for width in (96, 128)
    ]
    with pytest.raises(InputError, match="only the files of one recording"):
        VideoReader(paths)
