"""Stream copies of recordings that carry camera metadata in their video packets."""

import av
import pytest
from support.media_fixtures import (
    generate_numbered_frames,
    read_frame_numbers,
    render_pass_through,
    write_recording,
)

CAMERA_METADATA = bytes(range(1, 17)) + b"MDPM latitude"
USER_DATA_SEI = bytes([5, len(CAMERA_METADATA)]) + CAMERA_METADATA + b"\x80"
UNIT_BY_CODEC = {
    "libx264": b"\x06" + USER_DATA_SEI,
    "libx265": b"\x4e\x01" + USER_DATA_SEI,
    "mpeg4": b"\0\0\x01\xb2" + CAMERA_METADATA,
}


@pytest.mark.parametrize(
    ("file_name", "codec", "is_removable"),
    [
        ("in.m2ts", "libx264", True),
        ("in.mp4", "libx264", True),
        ("in.mp4", "libx265", True),
        ("in.mp4", "mpeg4", False),
    ],
)
def test_stream_copy_removes_only_sei_with_camera_metadata(tmp_path, file_name, codec, is_removable):
    options = {"x265-params": "log-level=none"} if codec == "libx265" else {}
    plain_path = write_recording(
        tmp_path / "plain.mp4", generate_numbered_frames(12), codec=codec, codec_options=options
    )
    unit = UNIT_BY_CODEC[codec]
    prefix = len(unit).to_bytes(4) + unit if is_removable else unit
    with av.open(str(plain_path)) as container, av.open(str(tmp_path / file_name), "w") as output:
        stream = output.add_stream_from_template(container.streams.video[0])
        for packet in filter(lambda packet: packet.size, container.demux()):
            tagged_packet = av.Packet(prefix + bytes(packet))
            for name in ("pts", "dts", "duration", "time_base", "is_keyframe"):
                setattr(tagged_packet, name, getattr(packet, name))
            tagged_packet.stream = stream
            output.mux(tagged_packet)
    output_path = tmp_path / "out.mp4"

    render_pass_through(tmp_path / file_name, output_path, encoder="copy")

    assert [number for _, number in read_frame_numbers(output_path)] == list(range(12))
    with av.open(str(output_path)) as container:
        has_start_code = bytes(next(container.demux(video=0))).startswith(b"\0\0\0\x01")
    assert not has_start_code  # FFmpeg's H.264 decoder accepts Annex B in an MP4, but others do not.
    assert (b"latitude" not in output_path.read_bytes()) == is_removable
