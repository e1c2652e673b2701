"""The matte as the backends read it: packed channels on a region's cells, interpolated at each pixel."""

from dataclasses import dataclass, replace
from enum import IntEnum

import cv2
import numpy as np

from compositor.imaging.filters import BoxSlices, compute_in_bounds_mask
from compositor.imaging.morphology import find_bounding_box
from compositor.matting.photometry import SATURATION
from compositor.matting.trimap import Matte
from compositor.numeric.arrays import FloatImage, Matrix, Points
from compositor.numeric.jit import compile_kernel
from compositor.render.warping.matte_grid import ScreenGrid
from compositor.render.warping.warp_region import WarpRegion


class MatteChannel(IntEnum):
    """Indices into the last axis of `MatteChannels.values`. `Matte` describes each channel.

    `sample_matte` in blend.glsl unpacks them in this order.
    """

    OUTER = 0
    INNER = 1
    CONTRAST = 2
    SIGMA = 3
    ANNOTATED = 4
    UNOCCLUDED = 5
    BACKGROUND_LUMA = 6
    BACKGROUND_CB = 7
    BACKGROUND_CR = 8
    PAGE_LUMA = 9
    PAGE_CB = 10
    PAGE_CR = 11


CHANNEL_COUNT = len(MatteChannel)
BACKGROUND_CHANNELS = slice(MatteChannel.BACKGROUND_LUMA, MatteChannel.BACKGROUND_CR + 1)
PAGE_COLOR_CHANNELS = slice(MatteChannel.PAGE_LUMA, MatteChannel.PAGE_CR + 1)


@dataclass(frozen=True, eq=False)
class MatteChannels:
    """A matte on a box of a `WarpRegion`'s cells. Outside the box, the page is unoccluded."""

    values: FloatImage  # (rows, columns, CHANNEL_COUNT).
    origin_cell: tuple[int, int]  # The row and the column of the box's first cell.
    contrast_gain: Matrix  # (3, 3) on Y'CbCr: from an annotation's contrast in the camera to the page's.

    @classmethod
    def from_matte(cls, matte: Matte, grid: ScreenGrid) -> MatteChannels:
        """Pack `matte`, convert its colors to Y'CbCr, and resample it from `grid` to `grid.region`."""
        (rows, columns), positions = grid.map_to_region(matte.box)
        if positions is not None and min(positions.shape) < 2:
            return EMPTY_MATTE
        color_space = grid.region.color_space
        values = cv2.merge(
            [
                matte.outer,
                matte.inner,
                matte.contrast,
                matte.sigma,
                matte.annotated,
                matte.unoccluded,
                cv2.transform(matte.background, color_space.rgb_to_yuv),
                cv2.transform(color_space.convert_from_srgb(matte.page_color), color_space.rgb_to_yuv),
            ]
        )
        if positions is not None:
            values = _sample_channels(values, positions)
        contrast_gain = (color_space.rgb_to_yuv[:, :3] * matte.contrast_gain) @ color_space.yuv_to_rgb[:, :3]
        # Restore the saturation, unless the unequal gains of a tinted screen already amplify chroma noise.
        contrast_gain[1:] *= max(1, min(matte.contrast_gain) / max(matte.contrast_gain) / SATURATION)
        return cls(values, (rows.start, columns.start), contrast_gain)

    @property
    def box(self) -> BoxSlices:
        """The cells of the region that `values` covers."""
        top, left = self.origin_cell
        row_count, column_count = self.values.shape[:2]
        return slice(top, top + row_count), slice(left, left + column_count)

    def get_channel(self, channel: MatteChannel) -> FloatImage:
        """Return a (rows, columns) view of `channel`."""
        return self.values[..., channel]

    def apply_color_transform(self, color_transform: Matrix) -> MatteChannels:
        """Return the matte for a page whose Y'CbCr is mapped by the (3, 4) affine `color_transform`."""
        values = self.values.copy()
        page_color = np.ascontiguousarray(values[..., PAGE_COLOR_CHANNELS])
        values[..., PAGE_COLOR_CHANNELS] = cv2.transform(page_color, color_transform)
        return replace(self, values=values, contrast_gain=color_transform[:, :3] @ self.contrast_gain)

    def resample(self, source: WarpRegion, target: WarpRegion) -> MatteChannels:
        """Return this matte, which is on the cells of `source`, resampled to the cells of `target`.

        `target` is another placement of the same page. Return `EMPTY_MATTE` if none of its cells is in `box`.
        """
        if self is EMPTY_MATTE:
            return self
        frame_points = source.placement.map_page_to_frame(target.get_cell_page_points())
        source_cells = (frame_points - (source.left, source.top)) / source.cell_pixels - 0.5
        positions = (source_cells - self.origin_cell[::-1]).astype(np.float32)
        row_count, column_count = self.values.shape[:2]
        in_box_mask = compute_in_bounds_mask(positions, -0.5, (column_count - 0.5, row_count - 0.5))
        if not in_box_mask.any():
            return EMPTY_MATTE
        rows, columns = find_bounding_box(in_box_mask, 1)
        values = _sample_channels(self.values, positions[rows, columns].copy())
        return MatteChannels(values, (rows.start, columns.start), self.contrast_gain)


EMPTY_MATTE = MatteChannels(np.zeros((2, 2, CHANNEL_COUNT), np.float32), (0, 0), np.eye(3))
"""The matte of a screen with no occluder and no annotation. Compare with it by identity."""


@compile_kernel
def _sample_channels(values: FloatImage, positions: Points) -> FloatImage:
    """Sample all channels of `values` bilinearly at float32 (rows, columns, 2) `positions`.

    Positions are (x, y) in cells of `values`, and the border is replicated. `cv2.remap` takes four times as
    long on this many channels.
    """
    row_count, column_count, _ = values.shape
    flat_values = values.ravel()
    flat_positions = positions.ravel()
    result = np.empty(positions.size // 2 * CHANNEL_COUNT, np.float32)
    one = np.float32(1)
    # Indices are unsigned so that Numba omits its negative-index check.
    column_stride = np.uint64(CHANNEL_COUNT)
    row_stride = np.uint64(column_count * CHANNEL_COUNT)
    for index in range(positions.size // 2):
        x = min(max(flat_positions[2 * index], np.float32(0)), np.float32(column_count - 1.001))
        y = min(max(flat_positions[2 * index + 1], np.float32(0)), np.float32(row_count - 1.001))
        dx = x - np.float32(int(x))
        dy = y - np.float32(int(y))
        cell_offset = (int(y) * column_count + int(x)) * CHANNEL_COUNT
        weights = (one - dx) * (one - dy), dx * (one - dy), (one - dx) * dy, dx * dy
        # The compiler vectorizes this loop only if its count is not a constant.
        for channel in range(np.uint64(values.shape[2])):
            top = np.uint64(cell_offset) + channel
            bottom = top + row_stride
            upper = weights[0] * flat_values[top] + weights[1] * flat_values[top + column_stride]
            lower = weights[2] * flat_values[bottom] + weights[3] * flat_values[bottom + column_stride]
            result[np.uint64(index * CHANNEL_COUNT) + channel] = upper + lower
    return result.reshape(*positions.shape[:2], CHANNEL_COUNT)
