"""The shaders against the CPU backend, and against patterns whose result is known."""

import gc
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.synthetic_lecture import (
    FRAME_SIZE,
    SCREEN,
    compute_pixel_distance,
    decode_rgb_frames,
    make_placement,
    open_random_access_renderer,
)

from compositor import Options, render_plan
from compositor.core.errors import InputError
from compositor.imaging.color import ColorSpace
from compositor.imaging.geometry import compute_cell_centers
from compositor.render.compositing import gl_backend
from compositor.render.compositing.cpu_backend import CpuBackend
from compositor.render.compositing.gl_backend import GlBackend, require_gl
from compositor.render.compositing.layer import IDENTITY_COLOR_TRANSFORM, SlideLayer
from compositor.render.compositing.matte_channels import (
    BACKGROUND_CHANNELS,
    CHANNEL_COUNT,
    EMPTY_MATTE,
    PAGE_COLOR_CHANNELS,
    MatteChannel,
    MatteChannels,
)
from compositor.render.warping.page_texture import PageTexture, get_texture_size
from compositor.render.warping.warp_region import WarpRegion

moderngl = pytest.importorskip("moderngl")

FULL_RANGE_COLOR_SPACE = ColorSpace(full_range=True)
DISTORTED_PLACEMENT = make_placement((-40, 20), (600, -10), (660, 340), (30, 370), lens=-0.06)
WARM_COLOR_TRANSFORM = np.array([[0.7, 0.05, 0, 20], [-0.03, 0.8, 0, 22], [0.04, 0, 0.8, 24]])


def make_gray_planes(luma):
    width, height = FRAME_SIZE
    return tuple(
        np.full((height // factor, width // factor), value, np.uint8)
        for factor, value in ((1, luma), (2, 128), (2, 128))
    )


def make_layer(page, placement=SCREEN, color_space=FULL_RANGE_COLOR_SPACE, motion_blur=(0, 0)):
    texture = PageTexture.from_rgb(cv2.resize(page, get_texture_size(placement)), color_space)
    region = WarpRegion(placement, color_space, np.array(motion_blur, float))
    return SlideLayer(region, texture, EMPTY_MATTE, IDENTITY_COLOR_TRANSFORM)


def composite_copy(backend, planes, layer):
    """Return a copy of `planes` with `layer` composited, as signed integers."""
    planes = tuple(plane.copy() for plane in planes)
    backend(planes, layer)
    return [plane.astype(int) for plane in planes]


def assert_backends_agree(planes, layer, max_difference):
    """`max_difference` allows for text edges: the CPU interpolates its map, and blurs over whole pixels."""
    gl_planes = composite_copy(GlBackend(), planes, layer)
    cpu_planes = composite_copy(CpuBackend(), planes, layer)
    assert np.abs(gl_planes[0] - planes[0]).max() > 30
    for gl_plane, cpu_plane in zip(gl_planes, cpu_planes, strict=True):
        assert np.abs(gl_plane - cpu_plane).max() <= max_difference
        assert np.abs(gl_plane - cpu_plane).mean() < 0.4


@pytest.fixture(scope="module")
def occluded_frame(lecture):
    """The planes and the layer of a frame with the lecturer in front of the screen."""
    with closing(open_random_access_renderer(lecture.result.plan)) as reader:
        frame, (layer,) = reader.read_frame(2.0)
    assert layer.matte.get_channel(MatteChannel.INNER).max() > 0.9
    return frame.get_planes(), layer


@pytest.mark.parametrize("color_transform", [IDENTITY_COLOR_TRANSFORM, WARM_COLOR_TRANSFORM])
def test_gl_backend_matches_cpu_when_page_is_occluded(occluded_frame, color_transform):
    planes, layer = occluded_frame
    assert_backends_agree(planes, replace(layer, color_transform=color_transform), max_difference=8)


@pytest.mark.parametrize("color_transform", [IDENTITY_COLOR_TRANSFORM, WARM_COLOR_TRANSFORM])
def test_gl_backend_matches_cpu_when_page_is_annotated(lecture, color_transform):
    planes = make_gray_planes(120)
    cv2.line(planes[0], (200, 100), (300, 160), 70, 3, cv2.LINE_AA)
    cv2.line(planes[2], (100, 50), (150, 80), 150, 2)
    values = np.zeros((40, 60, CHANNEL_COUNT), np.float32)
    values[3:-3, 3:-3, [MatteChannel.ANNOTATED, MatteChannel.UNOCCLUDED]] = 1
    values[..., BACKGROUND_CHANNELS] = 120, 128, 128
    values[..., PAGE_COLOR_CHANNELS] = 230, 126, 131
    contrast_gain = np.array([[1.8, 0.1, 0.2], [0, 1.5, 0.1], [-0.1, 0, 1.6]])
    matte = MatteChannels(values, (32, 30), contrast_gain)
    layer = replace(make_layer(lecture.pages[0]), matte=matte, color_transform=color_transform)
    assert composite_copy(GlBackend(), planes, layer)[0][130, 250] < 160
    assert_backends_agree(planes, layer, max_difference=8)


@pytest.mark.parametrize(
    "color_space", [FULL_RANGE_COLOR_SPACE, ColorSpace(0.299, 0.114, chroma_site=(0.5, 0.5))]
)
def test_gl_backend_matches_cpu_when_distorted_page_exceeds_frame(lecture, color_space):
    layer = make_layer(lecture.pages[4], DISTORTED_PLACEMENT, color_space)
    assert_backends_agree(make_gray_planes(60), layer, max_difference=16)


@pytest.mark.parametrize("motion_blur", [(9, 0), (-5, 14)])
def test_gl_backend_matches_cpu_when_page_has_motion_blur(lecture, motion_blur):
    layer = make_layer(lecture.pages[4], motion_blur=motion_blur)
    assert_backends_agree(make_gray_planes(60), layer, max_difference=30)


@pytest.mark.parametrize("axis", [0, 1])
def test_gl_backend_samples_page_coordinate_of_each_pixel(axis):
    ramp = np.repeat(255 * compute_cell_centers((1000, 1000))[..., [axis]], 3, -1).round().astype(np.uint8)
    page_points = DISTORTED_PLACEMENT.map_frame_to_page(compute_cell_centers(FRAME_SIZE[::-1]) * FRAME_SIZE)
    luma = composite_copy(GlBackend(), make_gray_planes(7), make_layer(ramp, DISTORTED_PLACEMENT))[0]
    center_distance = np.abs(page_points - 0.5).max(-1)
    assert np.abs(luma - 255 * page_points[..., axis])[center_distance < 0.5].max() < 1.5
    assert (luma[center_distance > 0.51] == 7).all()


def test_gl_backend_blurs_edge_into_ramp_of_motion_blur_length():
    page = np.zeros((400, 800, 3), np.uint8)
    page[:, 400:] = 255
    placement = make_placement((100, 50), (500, 50), (500, 250), (100, 250))
    luma = composite_copy(GlBackend(), make_gray_planes(0), make_layer(page, placement, motion_blur=(20, 0)))[
        0
    ]
    expected = 255 * np.clip((np.arange(280, 320) + 0.5 - 290) / 20, 0, 1)
    assert np.abs(luma[150, 280:320] - expected).max() < 3


def test_gl_backend_keeps_exact_source_pixels_when_foreground_is_opaque():
    random = np.random.default_rng(0)
    planes = tuple(random.integers(0, 256, plane.shape, np.uint8) for plane in make_gray_planes(0))
    values = np.zeros((30, 30, CHANNEL_COUNT), np.float32)
    values[..., [MatteChannel.OUTER, MatteChannel.INNER]] = 1
    matte = MatteChannels(values, (40, 40), np.eye(3))
    layer = replace(make_layer(np.full((8, 8, 3), 255, np.uint8)), matte=matte)
    left, top = layer.region.left + 80, layer.region.top + 80
    output_planes = composite_copy(GlBackend(), planes, layer)
    for output, source, factor in zip(output_planes, planes, (1, 2, 2), strict=True):
        box = np.s_[top // factor : (top + 60) // factor, left // factor : (left + 60) // factor]
        assert (output[box] == source[box]).all()
    assert output_planes[0][top - 2, left - 2] == 255


def test_render_plan_gives_same_frames_on_both_backends_when_chunked(lecture, tmp_path):
    for backend in ("cpu", "gl"):
        options = Options(backend=backend, chunk_seconds=1, crf=8)
        render_plan(lecture.result.plan, tmp_path / f"{backend}.mp4", start=1.5, end=3.5, options=options)
    pairs = zip(decode_rgb_frames(tmp_path / "cpu.mp4"), decode_rgb_frames(tmp_path / "gl.mp4"), strict=True)
    assert 0 < max(compute_pixel_distance(*pair).mean() for pair in pairs) < 1


def test_gl_backend_leaks_no_textures_when_instances_run_on_several_threads():
    placement = make_placement((100, 50), (180, 50), (180, 110), (100, 110))

    def render_gray_page(code):
        layer = make_layer(np.full((8, 8, 3), code, np.uint8), placement)
        return composite_copy(GlBackend(), make_gray_planes(0), layer)[0][80, 140]

    with ThreadPoolExecutor(3) as executor:
        assert list(executor.map(render_gray_page, range(200))) == list(range(200))
    gc.collect()
    render_gray_page(0)
    assert sum(isinstance(instance, moderngl.Texture) for instance in gc.get_objects()) <= 7


def test_require_gl_names_cause_and_remedy_when_driver_or_package_is_missing(monkeypatch):
    def raise_driver_error(*arguments, **keywords):
        raise Exception("eglInitialize failed")

    monkeypatch.setattr(gl_backend, "_open_device", gl_backend._open_device.__wrapped__)
    monkeypatch.setattr(moderngl, "create_context", raise_driver_error)
    with pytest.raises(InputError, match=r"eglInitialize failed.*--backend cpu"):
        require_gl()
    monkeypatch.setitem(sys.modules, "moderngl", None)
    with pytest.raises(InputError, match=r"extra .gl."):
        require_gl()


def test_gl_backend_matches_cpu_at_page_edge_when_frame_is_upscaled():
    layer = make_layer(np.full((8, 8, 3), 255, np.uint8))
    region = WarpRegion(SCREEN, FULL_RANGE_COLOR_SPACE, upscale_factor=3)
    assert_backends_agree(make_gray_planes(60), replace(layer, region=region), max_difference=8)
