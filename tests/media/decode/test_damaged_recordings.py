"""Recordings that are corrupt, truncated or encrypted."""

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
from compositor.plan.issues import REASON_BY_KIND, IssueKind


def write_eight_second_recording(path, audio_codec):
    """Write 200 numbered frames with audio. Any index is at the front, so that it survives truncation."""
    return write_recording(
        path,
        generate_numbered_frames(200),
        audio_tracks=[(audio_codec, "mono", "eng")],
        muxer_options={"movflags": "+faststart"} if path.suffix in (".mp4", ".mov") else None,
    )


@pytest.mark.parametrize(
    ("file_name", "audio_codec", "encoder"),
    [
        ("in.mp4", "aac", "libx264"),
        ("in.mkv", "aac", "libx264"),
        ("in.mts", "ac3", "libx264"),
        ("in.mov", "pcm_s16le", "libx264"),
        ("in.mp4", "aac", "copy"),
        ("in.mts", "aac", "copy"),
    ],
)
def test_render_keeps_sync_and_reports_issue_when_recording_is_corrupt(
    tmp_path, file_name, audio_codec, encoder
):
    input_path = write_eight_second_recording(tmp_path / file_name, audio_codec)
    data = bytearray(input_path.read_bytes())
    start_offset = len(data) * 40 // 100
    end_offset = len(data) * 55 // 100
    data[start_offset:end_offset] = bytes(end_offset - start_offset)
    input_path.write_bytes(data)
    output_path = tmp_path / "out.mp4"

    (issue,) = render_pass_through(input_path, output_path, encoder=encoder).summary.doubts

    times, numbers = zip(*read_frame_numbers(output_path), strict=True)
    assert numbers[:50] + numbers[-60:] == (*range(50), *range(140, 200))
    assert times[-25] - times[0] == pytest.approx(7)
    assert find_click_times(output_path)[-1] == pytest.approx(times[-25], abs=0.012)
    assert (issue.kind, issue.reason) == (IssueKind.DAMAGED, REASON_BY_KIND[IssueKind.DAMAGED])
    assert 2 < issue.start < issue.end < 5.6


@pytest.mark.parametrize(
    ("file_name", "audio_codec"), [("in.mp4", "aac"), ("in.mkv", "aac"), ("in.avi", "pcm_s16le")]
)
def test_render_keeps_available_frames_when_recording_is_truncated(tmp_path, file_name, audio_codec):
    input_path = write_eight_second_recording(tmp_path / file_name, audio_codec)
    input_path.write_bytes(input_path.read_bytes()[: input_path.stat().st_size * 6 // 10])
    output_path = tmp_path / "out.mp4"

    issue = render_pass_through(input_path, output_path).summary.doubts[-1]

    assert [number for _, number in read_frame_numbers(output_path)][:90] == list(range(90))
    assert (issue.kind, issue.reason) == (IssueKind.TRUNCATED, REASON_BY_KIND[IssueKind.TRUNCATED])


def test_video_reader_raises_when_mp4_index_is_missing(tmp_path):
    path = write_recording(tmp_path / "in.mp4", generate_numbered_frames(50))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="cut off before its index"):
        VideoReader(path)


def test_video_reader_raises_when_recording_is_encrypted(tmp_path):
    options = {"encryption_scheme": "cenc-aes-ctr", "encryption_key": "ab" * 16, "encryption_kid": "cd" * 16}
    path = write_recording(tmp_path / "in.mp4", generate_numbered_frames(50), muxer_options=options)
    with pytest.raises(InputError, match="is encrypted"):
        VideoReader(path)


def test_read_frames_raises_when_timestamps_restart(tmp_path):
    path = write_recording(tmp_path / "in.ts", generate_numbered_frames(150))
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(InputError, match="restart in the middle"):
        list(VideoReader(path).read_frames())
