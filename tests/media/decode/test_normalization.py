"""Color conversion, tone mapping, rotation and deinterlacing, checked in a rendered output."""

from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest
from support.media_fixtures import (
    ORANGE,
    decode_timed_frames,
    generate_numbered_frames,
    render_pass_through,
    write_recording,
)

from compositor.media.color_tags import BT709, BT2020, COLOR_RANGE_LIMITED, TRANSFER_HLG, ColorTags
from compositor.media.decode import normalization
from compositor.media.decode.video_reader import VideoReader
from compositor.media.frame import Frame, get_plane_views

DEFAULT_SIZE = (96, 64)


@pytest.fixture
def output_path(tmp_path):
    return tmp_path / "out.mp4"


def decode_first_image(path):
    _, image = decode_timed_frames(path)[0]
    return image


@pytest.mark.parametrize(
    ("size", "encoding"),
    [
        pytest.param(DEFAULT_SIZE, {"colorspace": 6}, id="BT.601"),
        pytest.param(DEFAULT_SIZE, {"colorspace": 1, "matrix": "ITU709"}, id="BT.709"),
        pytest.param(
            DEFAULT_SIZE, {"colorspace": 1, "matrix": "ITU709", "full_range": True}, id="full range"
        ),
        pytest.param(DEFAULT_SIZE, {"pixel_format": "yuv420p10le"}, id="10-bit"),
        pytest.param((1280, 544), {"pixel_format": "yuv422p10le", "matrix": "ITU709"}, id="untagged HD"),
        pytest.param((95, 63), {"pixel_format": "yuv444p"}, id="odd size"),
        pytest.param(
            DEFAULT_SIZE, {"codec": "mjpeg", "pixel_format": "yuvj422p", "full_range": True}, id="MJPEG"
        ),
        pytest.param(DEFAULT_SIZE, {"codec": "png", "pixel_format": "rgb24"}, id="RGB"),
    ],
)
def test_normalizer_preserves_color(tmp_path, output_path, size, encoding):
    input_path = write_recording(tmp_path / "in.mov", generate_numbered_frames(3, size), **encoding)

    render_pass_through(input_path, output_path)

    image = decode_first_image(output_path)
    width, height = size
    assert image.shape == (height + height % 2, width + width % 2, 3)
    assert np.abs(image[16, 24] - np.array(ORANGE)).max() <= 4


@pytest.mark.parametrize("transfer", [16, 18], ids=["PQ", "HLG"])
def test_tone_mapping_preserves_midtones_and_separates_highlights(tmp_path, output_path, transfer):
    # Three midtones, then diffuse white and two brighter grays.
    bar_colors = np.array([[60] * 3, [128] * 3, [180, 90, 40], [255] * 3, [330] * 3, [420] * 3])
    image = np.repeat(bar_colors, 16, 0)[None].repeat(64, 0)
    input_path = write_recording(
        tmp_path / "in.mov", [image] * 3, pixel_format="yuv420p10le", hdr_transfer=transfer
    )

    render_pass_through(input_path, output_path)

    output_colors = decode_first_image(output_path)[32, 8::16].astype(int)
    assert np.abs(output_colors[:3] - bar_colors[:3]).max() <= 6
    assert 220 < output_colors[3, 1] < output_colors[4, 1] < output_colors[5, 1] < 255
    with av.open(str(output_path)) as container:
        frame = next(container.decode(video=0))
    assert (frame.color_trc, frame.color_primaries, frame.colorspace) == (1, 1, 1)


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_normalizer_applies_display_matrix(tmp_path, output_path, degrees, is_mirrored):
    (image,) = generate_numbered_frames(1)
    input_path = write_recording(tmp_path / "in.mp4", [image] * 3, display_rotation=(degrees, is_mirrored))

    render_pass_through(input_path, output_path)

    expected = np.rot90(image, degrees // 90)[:, :: -1 if is_mirrored else 1]
    assert np.abs(decode_first_image(output_path).astype(int) - expected).mean() < 6


@pytest.mark.parametrize(("degrees", "expected_ratio"), [(0, Fraction(4, 3)), (90, Fraction(3, 4))])
def test_normalizer_preserves_pixel_aspect_ratio(tmp_path, output_path, degrees, expected_ratio):
    input_path = write_recording(
        tmp_path / "in.mp4",
        generate_numbered_frames(3),
        display_rotation=(degrees, False),
        sample_aspect_ratio=Fraction(4, 3),
    )

    render_pass_through(input_path, output_path)

    assert VideoReader(output_path).normalizer.pixel_aspect_ratio == expected_ratio


def test_normalizer_removes_combing_and_keeps_frame_count_when_interlaced(tmp_path, output_path):
    def draw_field_row(field_index):
        """Return one row of a vertical bar that moves 2 pixels per field."""
        return np.where(abs(np.arange(192) - 20 - 2 * field_index) < 12, 220, 20)

    def measure_combing(path):
        return [np.abs(np.diff(image.astype(int), axis=0)).mean() for _, image in decode_timed_frames(path)]

    images = [
        np.tile([draw_field_row(2 * index), draw_field_row(2 * index + 1)], (32, 1))[..., None].repeat(3, 2)
        for index in range(38)
    ]
    input_path = write_recording(
        tmp_path / "in.mts", np.uint8(images), codec_options={"x264-params": "tff=1", "crf": "10"}
    )

    render_pass_through(input_path, output_path)

    output_combing = measure_combing(output_path)
    assert len(output_combing) == 38
    assert max(output_combing[1:-1]) < min(measure_combing(input_path)) / 4


@pytest.mark.parametrize("is_interlaced", [False, True])  # Deinterlacing requires a filter graph.
@pytest.mark.parametrize(
    ("matrix", "source_codes"),
    [
        pytest.param(BT2020, (560, 295, 678), id="BT.2020"),
        pytest.param(2, (560, 295, 678), id="untagged"),
        pytest.param(BT709, (541, 302, 680), id="BT.709"),
    ],
)
def test_normalizer_passes_bt2020_to_tone_mapping(monkeypatch, matrix, source_codes, is_interlaced):
    """Each of `source_codes` is R'G'B' (0.84, 0.5, 0.11)."""
    monkeypatch.setattr(normalization, "tone_map_frame", lambda hdr_frame, *_: hdr_frame)
    av_frame = av.VideoFrame(*DEFAULT_SIZE, "yuv420p10le")
    ColorTags(matrix, BT2020, TRANSFER_HLG, COLOR_RANGE_LIMITED).apply_to(av_frame)
    av_frame.pts = 0
    for plane, code in zip(get_plane_views(av_frame, np.uint16), source_codes, strict=True):
        plane[:] = code
    stream = SimpleNamespace(sample_aspect_ratio=None, codec_context=SimpleNamespace(name="hevc"))
    normalizer = normalization.FrameNormalizer(stream, av_frame)
    normalizer.is_interlaced = is_interlaced

    (frame,) = normalizer.normalize_frames(iter([Frame(av_frame, 0.0, 0.04)]))

    codes = [plane.mean() for plane in get_plane_views(frame.av_frame, np.uint16)]
    np.testing.assert_allclose(codes, (560, 295, 678), atol=2)
