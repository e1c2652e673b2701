"""The master and the archive keep the source's range, bit depth and chroma outside the page."""

from types import SimpleNamespace

import av
import numpy as np
import pytest
from support.media_fixtures import render_pass_through, write_recording

from compositor.imaging.color import ColorSpace
from compositor.imaging.geometry import UNIT_SQUARE, Placement
from compositor.media.color_tags import COLOR_RANGE_LIMITED
from compositor.media.frame import Frame, get_plane_views
from compositor.media.frame_converter import FrameConverter
from compositor.media.pixel_format import CHROMA_422, WORKING_FORMAT, PixelFormat
from compositor.render.compositing.cpu_backend import CpuBackend
from compositor.render.compositing.layer import IDENTITY_COLOR_TRANSFORM, SlideLayer
from compositor.render.compositing.matte_channels import CHANNEL_COUNT, MatteChannel, MatteChannels
from compositor.render.precision import add_filter_difference, copy_layers
from compositor.render.presentation.layouts import LayoutCanvas
from compositor.render.warping.page_texture import PageTexture
from compositor.render.warping.warp_region import WarpRegion

WIDTH, HEIGHT = 256, 144
FORMAT_422 = PixelFormat(10, CHROMA_422)


def make_pattern(format_name):
    """Return a 10-bit frame with a luma step of 1 every 16 columns, and Cb that alternates between rows."""
    av_frame = av.VideoFrame(WIDTH, HEIGHT, format_name)
    luma, cb, cr = get_plane_views(av_frame, np.uint16)
    luma[:] = 400 + np.arange(WIDTH) // 16
    cb[:] = 480 + 64 * (np.arange(len(cb)) % 2)[:, None]
    cr[:] = 501
    return av_frame


def write_pattern(path, format_name, **codec_fields):
    with av.open(str(path), "w") as output:
        stream = output.add_stream(
            "ffv1", rate=25, width=WIDTH, height=HEIGHT, pix_fmt=format_name, **codec_fields
        )
        output.mux(stream.encode(make_pattern(format_name)) + stream.encode(None))
    return path


def decode_planes(path):
    """Return the first frame's format name, and its planes in 10-bit code values."""
    with av.open(str(path)) as container:
        frame = next(container.decode(video=0))
    scale = 2 ** (10 - frame.format.components[0].bits)
    return frame.format.name, [scale * plane.astype(float) for plane in get_plane_views(frame, np.uint16)]


@pytest.mark.parametrize(
    ("encoder", "source_format", "expected_prefix"),
    [
        ("prores", "yuv422p10le", "yuv422p10"),
        ("prores", "yuv444p10le", "yuv444p"),
        ("libx265", "yuv422p10le", "yuv422p10"),
        ("libx265", "yuv420p10le", "yuv420p10"),
    ],
)
def test_output_keeps_bit_depth_and_chroma_of_source(tmp_path, encoder, source_format, expected_prefix):
    input_path = write_pattern(tmp_path / "in.mkv", source_format)

    render_pass_through(input_path, tmp_path / "out.mov", encoder=encoder, crf=1, denoise=False)

    format_name, planes = decode_planes(tmp_path / "out.mov")
    expected_planes = get_plane_views(make_pattern(source_format), np.uint16)
    luma_error, cb_error, _ = (
        abs(plane - expected).mean() for plane, expected in zip(planes, expected_planes, strict=True)
    )
    assert format_name.startswith(expected_prefix)
    assert luma_error < 0.5  # Rounding to 8 bits gives 1.
    assert cb_error < 4  # Halving the chroma rows gives 32.


@pytest.mark.parametrize(
    ("options", "codec_fields"),
    [
        pytest.param({"height": 288}, {}, id="resized"),
        pytest.param({"layout": "side-by-side"}, {}, id="layout"),
        pytest.param({"lift": True}, {}, id="brightened"),
        pytest.param({}, {"color_trc": 18, "colorspace": 9}, id="HLG"),
    ],
)
def test_master_keeps_ten_bit_steps_when_whole_frame_is_processed(tmp_path, options, codec_fields):
    input_path = write_pattern(tmp_path / "in.mkv", "yuv422p10le", **codec_fields)

    render_pass_through(input_path, tmp_path / "out.mov", encoder="prores", **options)

    _, (luma, _, _) = decode_planes(tmp_path / "out.mov")
    step_levels = luma.mean(0).reshape(16, -1).mean(1).round()
    assert len(set(step_levels)) >= 12  # 8 bits give at most 6.


@pytest.mark.parametrize(
    ("codec", "pixel_format"), [("libx264", "yuv420p"), ("mjpeg", "yuvj422p"), ("ffv1", "yuv422p10le")]
)
def test_master_converts_full_range_to_limited(tmp_path, codec, pixel_format):
    grays = np.array([0, 10, 128, 245, 255])
    image = np.tile(grays.repeat(32).astype(np.uint8)[:, None], (32, 1, 3))
    input_path = write_recording(
        tmp_path / "in.mkv", [image], codec=codec, pixel_format=pixel_format, full_range=True
    )

    render_pass_through(input_path, tmp_path / "out.mov", encoder="prores")

    _, (luma, cb, _) = decode_planes(tmp_path / "out.mov")
    assert luma[16, 16::32] == pytest.approx(64 + grays * 876 / 255, abs=1.5)
    assert cb == pytest.approx(512, abs=4)


def test_layout_aligns_422_chroma_with_luma_in_speaker_crop():
    frame = Frame(make_pattern(FORMAT_422.name), 0, 1, pixel_format=FORMAT_422)
    luma, cb, _ = frame.get_planes()
    luma[:] = 4 * np.arange(WIDTH)
    cb[:] = luma[:, ::2]
    video = SimpleNamespace(normalizer=SimpleNamespace(pixel_aspect_ratio=1), color_space=ColorSpace())
    canvas = LayoutCanvas("side-by-side", (WIDTH, HEIGHT), video, framing=None)
    area = canvas.get_page_area(4 / 3)

    luma, cb, _ = canvas.compose_page(frame, area.crop_frame(frame), area).get_planes()

    assert cb[HEIGHT // 2, 96:124] == pytest.approx(luma[HEIGHT // 2, 192:248:2], abs=4)


def test_copy_layers_replaces_page_and_keeps_room_and_lecturer():
    converter = FrameConverter(COLOR_RANGE_LIMITED)
    frame = Frame(make_pattern(FORMAT_422.name), 0, 1, pixel_format=FORMAT_422)
    source_planes = [plane.copy() for plane in frame.get_planes()]
    region = WarpRegion(Placement(UNIT_SQUARE * (128, 96) + (64, 16), (WIDTH, HEIGHT)), ColorSpace())
    values = np.zeros((20, 20, CHANNEL_COUNT), np.float32)
    values[2:-2, 2:-2, [MatteChannel.OUTER, MatteChannel.INNER]] = 1
    texture = PageTexture.from_rgb(np.full((192, 256, 3), 255, np.uint8), ColorSpace())
    layer = SlideLayer(region, texture, MatteChannels(values, (5, 5), np.eye(3)), IDENTITY_COLOR_TRANSFORM)
    working_frame = converter.convert_frame(frame, WORKING_FORMAT)
    CpuBackend()(working_frame.get_writable_planes(), layer)

    copy_layers(frame, working_frame, [layer], converter)

    luma, cb, _ = frame.get_planes()
    assert (luma[64:104, 128:184] == 940).all()
    assert (cb[64:104, 64:92] == 512).all()
    for top, bottom, left, right in [(0, 14, 0, WIDTH), (0, HEIGHT, 0, 62), (34, 54, 82, 102)]:
        assert np.array_equal(luma[top:bottom, left:right], source_planes[0][top:bottom, left:right])
        chroma_box = np.s_[top:bottom, left // 2 : right // 2]
        assert np.array_equal(cb[chroma_box], source_planes[1][chroma_box])


def test_add_filter_difference_keeps_low_bits():
    converter = FrameConverter(COLOR_RANGE_LIMITED)
    frame = Frame(make_pattern(FORMAT_422.name), 0, 1, pixel_format=FORMAT_422)
    expected_luma = frame.get_planes()[0] - 12
    filtered_frame = converter.convert_frame(frame, WORKING_FORMAT)
    filtered_frame.get_writable_planes()[0][:] -= 3

    add_filter_difference(frame, filtered_frame, converter)

    assert np.array_equal(frame.get_planes()[0], expected_luma)
