"""The mesh warp and its coverage against the exact per-pixel mapping."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from compositor.imaging.color import ColorSpace
from compositor.imaging.geometry import UNIT_SQUARE, Placement, compute_cell_centers
from compositor.render.warping.page_texture import PageTexture
from compositor.render.warping.warp_region import WarpRegion

FRAME_SIZE = (322, 242)
BASE_CORNERS = np.array([[30.0, 20], [300, 20], [300, 220], [30, 220]])


def make_region(corner_offsets, translation, lens):
    corners = BASE_CORNERS + np.reshape(corner_offsets, (4, 2)) + translation
    return WarpRegion(Placement(corners, FRAME_SIZE, lens), ColorSpace())


regions = st.builds(
    make_region,
    st.lists(st.floats(-10, 10), min_size=8, max_size=8),
    st.floats(-60, 60),
    st.floats(-0.03, 0.03),
)


def compute_exact_page_points(region):
    width, height = region.size
    frame_points = compute_cell_centers((height, width)) * (width, height) + (region.left, region.top)
    return region.placement.map_frame_to_page(frame_points)


@settings(max_examples=20)
@given(regions, st.integers(0, 99))
def test_warp_page_matches_exact_remap_when_flat_page_has_small_dots(region, seed):
    page = np.full((403, 541, 3), 230, np.uint8)
    for x, y in np.random.default_rng(seed).integers(0, (541, 403), (40, 2)).tolist():
        cv2.circle(page, (x, y), 1, (0, 0, 0), -1)
    texture = PageTexture.from_rgb(page, ColorSpace())
    positions = (compute_exact_page_points(region) * (541, 403) - 0.5).astype(np.float32)
    expected = cv2.remap(texture.luma, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    # A dot has a contrast of 150 code values, and its edges are one frame pixel wide.
    assert cv2.absdiff(region.warp_page(texture)[0], expected).max() < 0.2 * 150


@pytest.mark.parametrize("site_x", [0.0, 0.5])
def test_warp_page_samples_chroma_between_tagged_site_and_center(site_x):
    blue_ramp = np.zeros((64, 64, 3), np.uint8)
    blue_ramp[..., 2] = (np.arange(64) * 12 - 240).clip(0, 255)
    color_space = ColorSpace(chroma_site=(site_x, 0.5))
    region = WarpRegion(Placement(UNIT_SQUARE * 64, (64, 64)), color_space)
    _, cb, _ = region.warp_page(PageTexture.from_rgb(blue_ramp, color_space))
    cb_per_pixel = color_space.rgb_to_yuv[1] @ [0, 0, 12, 0]
    expected = cb_per_pixel * (2 * np.arange(32) - 20 + (site_x + 0.5) / 2) + 128
    assert abs((cb[16] - expected)[13:18].mean()) < 0.6


@settings(max_examples=20)
@given(regions)
def test_coverage_extends_past_page_edge_by_bleed(region):
    points = compute_exact_page_points(region)
    edge_distance = (np.minimum(points, 1 - points) * region.placement.mean_size).min(-1)
    expected = np.clip(edge_distance + region.bleed_pixels + 0.5, 0, 1)
    assert np.abs(region.coverage / 255 - expected).max() < 0.2


@settings(max_examples=20)
@given(regions)
def test_get_cell_page_points_matches_exact_mapping(region):
    grid_size = region.filled_cells.shape[::-1]
    expected = cv2.resize(compute_exact_page_points(region), grid_size, interpolation=cv2.INTER_AREA)
    assert np.abs(region.get_cell_page_points() - expected).max() * region.placement.mean_size[0] < 0.2
