"""The CPU backend, which blends the warped page into a frame's Y'CbCr planes in place.

A cell is a square of `cell_pixels` pixels in a `WarpRegion`, with one matte value. Cells are classified
first, so that the blend equation runs only along outlines and on annotations. Kernel indices are unsigned so
that Numba omits its negative-index check.
"""

from enum import IntEnum
from functools import lru_cache

import cv2
import numpy as np

from compositor.imaging.filters import downsample_plane
from compositor.imaging.morphology import dilate_image, erode_image, find_mask_runs
from compositor.imaging.strided_plane import StridedPlane
from compositor.matting.trimap import OUTLINE_RAMP
from compositor.media.frame import Planes
from compositor.numeric.arrays import FloatImage, Indices, Mask, Matrix, Plane
from compositor.numeric.jit import compile_kernel
from compositor.render.compositing.layer import IDENTITY_COLOR_TRANSFORM, SlideLayer
from compositor.render.compositing.matte_channels import MatteChannel, MatteChannels
from compositor.render.compositing.pixel_blend import (
    ALPHA_ROW,
    BATCH_CELLS,
    COVERAGE_ROW,
    INPUT_ROW_COUNT,
    PAGE_ROW,
    SOURCE_ROW,
    blend_pixels,
    gather_neighborhoods,
    interpolate_linear,
    round_to_code,
)
from compositor.render.warping.page_texture import PageTexture
from compositor.render.warping.warp_region import WarpRegion


class CellKind(IntEnum):
    """How a cell is composited."""

    SOURCE = 0  # Left unchanged.
    PAGE_EDGE = 1  # Unoccluded, and blended by the page's coverage alone.
    PAGE = 2  # Copied from the page.
    MIXED = 3  # Blended through the matte.


class CpuBackend:
    """The `Backend` that runs Numba kernels. It caches the color-transformed and the warped page."""

    def __init__(self) -> None:
        self._transform_texture = lru_cache(2)(_transform_texture)
        self._warp_page = lru_cache(1)(WarpRegion.warp_page)

    def __call__(self, planes: Planes, layer: SlideLayer) -> None:
        """Composite `layer` onto `planes` in place."""
        page, matte = self._prepare_layer(layer)
        blend_page(planes, page, layer.region, matte)

    def composite_with_alpha(self, planes: Planes, layer: SlideLayer) -> Plane:
        """Composite `layer` onto `planes` in place, and return the page's alpha.

        It has the (height, width) of `layer.region`, and is from 0, for a source pixel, to 255, for a
        replaced one.
        """
        page, matte = self._prepare_layer(layer)
        return blend_page(planes, page, layer.region, matte, with_alpha=True)

    def _prepare_layer(self, layer: SlideLayer) -> tuple[Planes, MatteChannels]:
        """Return the warped page and the matte, both with the layer's color transform applied."""
        texture = layer.page_texture
        matte = layer.matte
        if layer.color_transform is not IDENTITY_COLOR_TRANSFORM:
            texture = self._transform_texture(texture, layer.color_transform.tobytes())
            matte = matte.apply_color_transform(layer.color_transform)
        return self._warp_page(layer.region, texture), matte


def _transform_texture(texture: PageTexture, transform_bytes: bytes) -> PageTexture:
    """Apply a float64 (3, 4) color transform, which is given as bytes so that it can be a cache key."""
    return texture.apply_color_transform(np.frombuffer(transform_bytes).reshape(3, 4))


def blend_page(
    planes: Planes, page: Planes, region: WarpRegion, matte: MatteChannels, with_alpha: bool = False
) -> Plane:
    """Blend `page`, which is warped into `region`, into a frame's `planes` in place.

    Returns:
        How much of each pixel of `region` was replaced, from 0 to 255, if `with_alpha`; else an empty array.
    """
    kinds = _classify_cells(region, matte)
    page_cells = kinds == CellKind.PAGE.value
    edge_cells = kinds == CellKind.PAGE_EDGE.value
    targets = tuple(map(StridedPlane.from_plane, region.crop_planes(planes)))
    for target, page_plane, subsampling in zip(targets, page, (1, 2, 2), strict=True):
        cell_pixels = region.cell_pixels // subsampling
        _copy_cells(page_plane, target, page_cells, cell_pixels)
        _blend_edge_cells(page_plane, target, edge_cells, cell_pixels, region.coverage)

    alpha = np.zeros(region.size[::-1] if with_alpha else (0, 0), np.uint8)
    if alpha.size:
        _copy_cells(
            region.coverage, StridedPlane.from_plane(alpha), page_cells | edge_cells, region.cell_pixels
        )
    mixed_indices = np.flatnonzero(kinds == CellKind.MIXED.value)
    if len(mixed_indices):
        _blend_mixed_cells(
            *targets,
            alpha,
            *page,
            region.coverage,
            np.column_stack(np.divmod(mixed_indices, kinds.shape[1])),
            region.cell_pixels,
            matte.values,
            matte.origin_cell,
            matte.contrast_gain.astype(np.float32),
        )
    return alpha


def find_composited_quads(layer: SlideLayer) -> Mask:
    """Return which 2x2 blocks of pixels in the region of `layer` a backend may modify.

    The mask has half the height and width of `layer.region`.
    """
    region = layer.region
    quad_mask = downsample_plane(region.coverage, 2) > 0
    quads_per_cell = region.cell_pixels // 2
    cell_mask = _classify_cells(region, layer.matte) != CellKind.SOURCE.value
    row_count, column_count = quad_mask.shape
    return (
        quad_mask & cell_mask.repeat(quads_per_cell, 0).repeat(quads_per_cell, 1)[:row_count, :column_count]
    )


def _classify_cells(region: WarpRegion, matte: MatteChannels) -> Plane:
    """Return the uint8 (rows, columns) `CellKind` of each cell of `region`.

    This includes the partial cells at the frame's edge, which copy their neighbors.
    """
    kinds = region.touched_cells.view(np.uint8) + region.filled_cells.view(np.uint8)
    ramp = np.float64(OUTLINE_RAMP)
    has_source = (matte.get_channel(MatteChannel.OUTER) > ramp) | (
        matte.get_channel(MatteChannel.ANNOTATED) > 0
    )
    is_opaque_source = matte.get_channel(MatteChannel.INNER) > 1 - ramp
    # Interpolation spreads each matte value into the adjacent cells.
    is_affected = dilate_image(has_source, 1) & region.touched_cells[matte.box]
    mixed_or_source = ~erode_image(is_opaque_source, 1) * np.uint8(CellKind.MIXED)
    np.copyto(kinds[matte.box], mixed_or_source, where=is_affected)
    extra_columns, extra_rows = (int(side % region.cell_pixels > 0) for side in region.size)
    return cv2.copyMakeBorder(kinds, 0, extra_rows, 0, extra_columns, cv2.BORDER_REPLICATE)


@compile_kernel
def _get_run_pixels(
    runs: Indices, run_index: int, cell_pixels: int, height: int, width: int
) -> tuple[range, range]:
    """Return the pixel rows and columns of a (row, start, stop) run of cells, clipped to the plane."""
    row, start, stop = runs[run_index, 0], runs[run_index, 1], runs[run_index, 2]
    rows = range(np.uint64(row * cell_pixels), np.uint64(min(height, (row + 1) * cell_pixels)))
    columns = range(np.uint64(start * cell_pixels), np.uint64(min(width, stop * cell_pixels)))
    return rows, columns


@compile_kernel
def _copy_cells(source: Plane, target: StridedPlane, cell_mask: Mask, cell_pixels: int) -> None:
    """Copy `source` to `target`, of the same size, within the cells of `cell_mask`.

    `cell_pixels` is a cell's side in these planes.
    """
    runs = find_mask_runs(cell_mask)
    pixels = target.values
    stride = np.uint64(target.stride)
    for run_index in range(len(runs)):
        rows, columns = _get_run_pixels(runs, run_index, cell_pixels, target.height, target.width)
        for y in rows:
            for x in columns:
                pixels[y * stride + x] = source[y, x]


@compile_kernel
def _blend_edge_cells(
    page: Plane, target: StridedPlane, cell_mask: Mask, cell_pixels: int, coverage: Plane
) -> None:
    """Blend one plane of the warped `page` into `target` in place, within the cells of `cell_mask`.

    The weight is `coverage`, which is luma-sized and from 0 to 255. `cell_pixels` is a cell's side in `page`.
    """
    runs = find_mask_runs(cell_mask)
    pixels = target.values
    stride = np.uint64(target.stride)
    chroma_shift = np.uint64(len(coverage) > len(page))  # A chroma sample averages four coverage values.
    for run_index in range(len(runs)):
        rows, columns = _get_run_pixels(runs, run_index, cell_pixels, target.height, target.width)
        for y in rows:
            for x in columns:
                top = y << chroma_shift
                left = x << chroma_shift
                bottom = top + chroma_shift
                right = left + chroma_shift
                upper_sum = np.int32(coverage[top, left]) + coverage[top, right]
                lower_sum = np.int32(coverage[bottom, left]) + coverage[bottom, right]
                weight = np.float32(upper_sum + lower_sum) * np.float32(1 / (4 * 255))
                offset = y * stride + x
                blended = interpolate_linear(np.float32(pixels[offset]), np.float32(page[y, x]), weight)
                pixels[offset] = round_to_code(blended)


@compile_kernel
def _blend_mixed_cells(
    luma: StridedPlane,
    cb: StridedPlane,
    cr: StridedPlane,
    alpha: Plane,
    page_luma: Plane,
    page_cb: Plane,
    page_cr: Plane,
    coverage: Plane,
    cells: Indices,
    cell_pixels: int,
    matte_values: FloatImage,
    origin_cell: tuple[int, int],
    contrast_gain: Matrix,
) -> None:
    """Blend the page into `luma`, `cb` and `cr` in place through the matte, within `cells`.

    All planes are cropped to the region. `cells` is (n, 2) rows and columns in it. The page's alpha is
    written to `alpha` unless that is empty. It and `coverage` are luma-sized, from 0 to 255. The last three
    arguments are the fields of `MatteChannels`.

    A quad is 2x2 pixels with one chroma sample. The same quad of every cell in a batch is blended at once.
    """
    luma_pixels, cb_pixels, cr_pixels = luma.values, cb.values, cr.values
    luma_stride, cb_stride, cr_stride = np.uint64(luma.stride), np.uint64(cb.stride), np.uint64(cr.stride)
    quads_per_side = cell_pixels // 2
    one = np.uint64(1)
    inputs = np.zeros((INPUT_ROW_COUNT, BATCH_CELLS), np.float32)
    quad_positions = np.empty((2, BATCH_CELLS), np.uint64)
    for batch_start in range(0, len(cells), BATCH_CELLS):
        batch = cells[batch_start : batch_start + BATCH_CELLS]
        neighborhoods = gather_neighborhoods(matte_values, batch, origin_cell)
        is_inside = np.empty(len(batch), np.bool_)
        for quad_index in range(quads_per_side * quads_per_side):
            quad_row = quad_index // quads_per_side
            quad_column = quad_index % quads_per_side
            for index in range(len(batch)):
                row = batch[index, 0] * quads_per_side + quad_row
                column = batch[index, 1] * quads_per_side + quad_column
                # A quad beyond the frame reads the first one, and is not written.
                is_inside[index] = row < cb.height and column < cb.width
                chroma_y, chroma_x = np.uint64(row * is_inside[index]), np.uint64(column * is_inside[index])
                quad_positions[0, index] = chroma_y
                quad_positions[1, index] = chroma_x
                inputs[SOURCE_ROW + 1, index] = cb_pixels[chroma_y * cb_stride + chroma_x]
                inputs[SOURCE_ROW + 2, index] = cr_pixels[chroma_y * cr_stride + chroma_x]
                inputs[PAGE_ROW + 1, index] = page_cb[chroma_y, chroma_x]
                inputs[PAGE_ROW + 2, index] = page_cr[chroma_y, chroma_x]

            chroma_sums = np.zeros((2, BATCH_CELLS), np.float32)
            for pixel_index in range(4):
                dy, dx = np.uint64(pixel_index // 2), np.uint64(pixel_index % 2)
                for index in range(len(batch)):
                    y, x = (quad_positions[0, index] << one) + dy, (quad_positions[1, index] << one) + dx
                    inputs[SOURCE_ROW, index] = luma_pixels[y * luma_stride + x]
                    inputs[PAGE_ROW, index] = page_luma[y, x]
                    inputs[COVERAGE_ROW, index] = coverage[y, x]
                position = (2 * quad_row + dy + 0.5) / cell_pixels, (2 * quad_column + dx + 0.5) / cell_pixels
                blended = blend_pixels(neighborhoods, position, inputs, contrast_gain)
                for index in range(len(batch)):
                    y, x = (quad_positions[0, index] << one) + dy, (quad_positions[1, index] << one) + dx
                    chroma_sums[0, index] += blended[1, index]
                    chroma_sums[1, index] += blended[2, index]
                    if is_inside[index]:
                        luma_pixels[y * luma_stride + x] = round_to_code(blended[0, index])
                        if alpha.size:
                            alpha[y, x] = round_to_code(blended[ALPHA_ROW, index])

            quarter = np.float32(0.25)
            for index in range(len(batch)):
                if is_inside[index]:
                    y, x = quad_positions[0, index], quad_positions[1, index]
                    cb_pixels[y * cb_stride + x] = round_to_code(quarter * chroma_sums[0, index])
                    cr_pixels[y * cr_stride + x] = round_to_code(quarter * chroma_sums[1, index])
