"""The CPU blend against cases whose result is known."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from compositor.imaging.color import ColorSpace
from compositor.imaging.geometry import Placement
from compositor.render.compositing.cpu_backend import blend_page
from compositor.render.compositing.matte_channels import (
    CHANNEL_COUNT,
    EMPTY_MATTE,
    MatteChannel,
    MatteChannels,
)
from compositor.render.warping.warp_region import WarpRegion

SOURCE_SEED = 0
PAGE_SEED = 1


def make_clipped_region(width, height):
    """Return a region that extends past the right and the bottom of a frame of that size."""
    corners = np.array([[9.3, 7], [width + 9, 15], [width + 5, 99], [4, 90]])
    return WarpRegion(Placement(corners, (width, height)), ColorSpace())


# These sizes leave partial cells of 2, 4 and 6 pixels at the frame's edge.
clipped_regions = st.builds(
    make_clipped_region, st.sampled_from([402, 1000, 1002, 1500, 1502, 1504]), st.sampled_from([60, 62, 64])
)


def make_random_planes(size, seed):
    random = np.random.default_rng(seed)
    width, height = size
    return tuple(
        random.integers(0, 256, (height // factor, width // factor), np.uint8) for factor in (1, 2, 2)
    )


def make_uniform_matte(region, value_by_channel):
    values = np.zeros((*region.filled_cells.shape, CHANNEL_COUNT), np.float32)
    values[..., list(value_by_channel)] = list(value_by_channel.values())
    return MatteChannels(values, (0, 0), np.eye(3))


def blend_random_planes(region, matte):
    """Return Y', Cb, Cr and alpha after blending a random page into a random frame."""
    planes = make_random_planes(region.placement.frame_size, SOURCE_SEED)
    alpha = blend_page(planes, make_random_planes(region.size, PAGE_SEED), region, matte, with_alpha=True)
    return *planes, alpha


@settings(max_examples=12)
@given(clipped_regions)
def test_blend_page_matches_plain_copy_when_matte_is_negligible(region):
    blended = blend_random_planes(region, make_uniform_matte(region, {MatteChannel.ANNOTATED: 1e-6}))
    for actual, expected in zip(blended, blend_random_planes(region, EMPTY_MATTE), strict=True):
        assert np.abs(actual.astype(int) - expected).max() <= 1


@settings(max_examples=12)
@given(clipped_regions)
def test_blend_page_keeps_source_when_foreground_is_opaque(region):
    matte = make_uniform_matte(region, {MatteChannel.OUTER: 1, MatteChannel.INNER: 1})
    *planes, alpha = blend_random_planes(region, matte)
    expected_planes = make_random_planes(region.placement.frame_size, SOURCE_SEED)
    assert all(map(np.array_equal, planes, expected_planes, strict=True))
    assert alpha.shape == region.size[::-1]
    assert not alpha.any()
