"""The input of a compositing backend: everything that is needed to put one page into one frame."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from compositor.imaging.filters import downsample_plane
from compositor.media.frame import Planes
from compositor.numeric.arrays import Mask, Matrix
from compositor.render.compositing.matte_channels import EMPTY_MATTE, MatteChannels
from compositor.render.warping.page_texture import PageTexture
from compositor.render.warping.warp_region import MIN_FULL_COVERAGE, WarpRegion

IDENTITY_COLOR_TRANSFORM = np.eye(3, 4)
"""Backends compare with this by identity, and skip the transform."""


@dataclass(frozen=True, eq=False)
class SlideLayer:
    """The warp, texture, matte and color transform of one screen in one frame.

    An unchanged `region` or `page_texture` stays the same object, so backends can cache by identity.
    """

    region: WarpRegion
    page_texture: PageTexture
    matte: MatteChannels
    color_transform: Matrix  # (3, 4) affine on Y'CbCr, for the page and its annotations.

    def find_opaque_blocks(self, grid_shape: tuple[int, ...], block_pixels: int) -> Mask:
        """Return the blocks of the frame that the page replaces completely, with no occluder nearby.

        The mask has `grid_shape`, with one value for each square of `block_pixels` luma pixels. Blocks that
        touch the matte's bounding box are False.
        """
        region = self.region
        opaque_blocks = _find_filled_blocks(region, grid_shape, block_pixels).copy()
        if self.matte is not EMPTY_MATTE:
            rows, columns = self.matte.box
            top = (region.top + region.cell_pixels * rows.start) // block_pixels
            bottom = (region.top + region.cell_pixels * rows.stop) // block_pixels
            left = (region.left + region.cell_pixels * columns.start) // block_pixels
            right = (region.left + region.cell_pixels * columns.stop) // block_pixels
            opaque_blocks[top : bottom + 1, left : right + 1] = False
        return opaque_blocks


Backend = Callable[[Planes, SlideLayer], None]
"""Composites a layer onto a frame's planes in place. Use one instance per screen, as each has caches."""


@lru_cache(2)
def _find_filled_blocks(region: WarpRegion, grid_shape: tuple[int, ...], block_pixels: int) -> Mask:
    """Return the mask, of `grid_shape`, of the frame's blocks that the page covers completely."""
    frame_coverage = np.zeros(np.multiply(grid_shape, block_pixels), np.uint8)
    width, height = region.size
    frame_coverage[region.top : region.top + height, region.left : region.left + width] = region.coverage
    return downsample_plane(frame_coverage, block_pixels) > MIN_FULL_COVERAGE
