"""Color tags, regions of interest and driver options of the video encoder."""

from dataclasses import replace

import av
import numpy as np
import pytest
from support.media_fixtures import generate_numbered_frames, write_recording

from compositor import Options
from compositor.jobs.chunks.encoder_settings import build_encoder_settings
from compositor.media.decode.video_reader import VideoReader
from compositor.media.encode.video_encoder import configure_encoder, encode_frames
from compositor.media.frame import RegionOfInterest, get_plane_views
from compositor.render.output_format import OutputFormat


@pytest.fixture(scope="module")
def noise_video(tmp_path_factory):
    image = np.random.default_rng(0).integers(60, 190, (64, 192, 1), np.uint8).repeat(3, 2)
    path = tmp_path_factory.mktemp("noise") / "in.mkv"
    return VideoReader(write_recording(path, [image], codec="ffv1"))


def decode_segment(segment, settings):
    """Return the only frame of `segment`."""
    decoder = av.CodecContext.create(av.Codec(settings.codec_name, "w").canonical_name, "r")
    decoder.width, decoder.height = settings.size
    (frame,) = decoder.decode(av.Packet(segment.extradata + segment.frames[0].data)) + decoder.decode(None)
    return frame


@pytest.mark.parametrize(
    ("size", "source_tags", "encoder", "expected_tags"),
    [
        pytest.param((1280, 64), {}, "libx264", (1, 1, 1), id="HD"),
        pytest.param((640, 480), {}, "libx264", (6, 6, 6), id="NTSC"),
        pytest.param((720, 576), {}, "libx264", (6, 5, 6), id="PAL"),
        pytest.param((96, 64), {"colorspace": 1}, "libx264", (1, 1, 1), id="matrix only"),
        pytest.param((96, 64), {"colorspace": 9}, "libx265", (9, 9, 1), id="BT.2020 matrix only"),
        pytest.param(
            (96, 64), {"color_primaries": 12, "color_trc": 13}, "libx264", (6, 12, 13), id="Display P3"
        ),
        pytest.param((352, 288), {"colorspace": 5}, "prores", (6, 5, 1), id="ProRes"),
    ],
)
def test_output_has_matrix_primaries_and_transfer(tmp_path, size, source_tags, encoder, expected_tags):
    input_path = write_recording(tmp_path / "in.mp4", generate_numbered_frames(1, size), **source_tags)

    video = VideoReader(input_path)
    settings = build_encoder_settings(OutputFormat(video, Options(encoder=encoder)), thread_count=1)

    frame = decode_segment(encode_frames(video.read_frames(), (), video, settings), settings)

    assert (frame.colorspace, frame.color_primaries, frame.color_trc) == expected_tags


def test_encode_frames_quantizes_every_region_of_interest_more_finely(noise_video):
    (frame,) = noise_video.read_frames()
    source_luma = frame.get_planes()[0].astype(float)
    regions = RegionOfInterest((0, 0, 64, 64), "left"), RegionOfInterest((128, 0, 64, 64), "right")
    settings = build_encoder_settings(OutputFormat(noise_video, Options()), thread_count=1)

    segment = encode_frames([replace(frame, regions_of_interest=regions)], (), noise_video, settings)

    decoded = decode_segment(segment, settings)
    left, middle, right = abs(get_plane_views(decoded)[0] - source_luma).reshape(64, 3, 64).mean((0, 2))
    assert max(left, right) < 0.85 * middle


@pytest.mark.parametrize("encoder", ["h264_amf", "hevc_amf"])
def test_configure_encoder_forces_idr_frames_for_amf(noise_video, encoder):
    codec = av.CodecContext.create("libx264", "w")  # Some builds lack AMF, and the context is never opened.
    settings = build_encoder_settings(OutputFormat(noise_video, Options(encoder=encoder)), thread_count=1)
    configure_encoder(codec, noise_video, settings)
    assert codec.options["forced_idr"] == "1"
