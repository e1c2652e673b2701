from fractions import Fraction

import av
import pytest
from support.media_fixtures import generate_numbered_frames, render_pass_through, write_recording

# A subpicture: its size, the offset of its commands, two rows of pixels, and commands to show and hide them.
DVD_SUBPICTURE = bytes.fromhex(
    "0026 0008 0001 0001 0000 0020 03 3210 04 fff0 05 00000f 000001 06 0004 0006 01 ff 002c 0020 02 ff"
)


def add_dvd_subtitles(output):
    """Return two packets without a duration, as in a VOB file."""
    stream = output.add_stream("dvdsub")
    stream.codec_context.time_base = Fraction(1, 1000)
    stream.metadata["language"] = "ces"
    packets = []
    for start_ms in (200, 1400):
        packet = av.Packet(DVD_SUBPICTURE)
        packet.stream = stream
        packet.time_base = Fraction(1, 1000)
        packet.pts = packet.dts = start_ms
        packets.append(packet)
    return packets


@pytest.fixture(scope="module")
def video_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("subtitles") / "talk.mkv"
    return write_recording(path, generate_numbered_frames(20), frame_rate=10, add_streams=add_dvd_subtitles)


@pytest.mark.parametrize(("start", "expected_times"), [(None, [0.2, 1.4]), (1, [0.4])])
def test_render_copies_dvd_subtitles(video_path, tmp_path, start, expected_times):
    assert render_pass_through(video_path, tmp_path / "out.mp4", start=start).summary.notes == ()
    with av.open(tmp_path / "out.mp4") as container:
        (stream,) = container.streams.subtitles
        assert (stream.codec_context.name, stream.language) == ("dvdsub", "ces")
        packets = [packet for packet in container.demux(stream) if packet.size]
        assert [float(packet.pts * packet.time_base) for packet in packets] == pytest.approx(expected_times)
        assert {bytes(packet) for packet in packets} == {DVD_SUBPICTURE}


def test_render_notes_omitted_dvd_subtitles_when_container_is_quicktime(video_path, tmp_path):
    (note,) = render_pass_through(video_path, tmp_path / "out.mov", end=0.3, encoder="prores").summary.notes
    assert "(dvdsub) is omitted" in note
