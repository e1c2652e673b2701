"""The low-resolution grid on which a screen's matte is estimated.

With a static camera the cells are blocks of the frame. With a moving one they are fixed to the page, so that
the clean plate and the previous frame's masks stay aligned.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import cv2
import numpy as np

from compositor.imaging.color import transform_channel
from compositor.imaging.filters import (
    NO_MOTION_BLUR,
    BoxSlices,
    apply_gaussian_blur,
    compute_in_bounds_mask,
    downsample_plane,
    sample_bilinear,
)
from compositor.imaging.geometry import UNIT_SQUARE, Placement, compute_cell_centers, sample_page_outline
from compositor.imaging.morphology import erode_image
from compositor.media.frame import Planes
from compositor.numeric.arrays import FloatImage, Mask, Matrix, Plane, Points, Vector
from compositor.numeric.jit import compile_kernel
from compositor.render.warping.warp_region import MATTE_WIDTH_CELLS, WarpRegion

# OpenCV's fixed-point binomial kernels approximate a Gaussian up to these sigmas, in pixels.
MAX_3_TAP_SIGMA = 0.95
MAX_5_TAP_SIGMA = 1.4


@dataclass(frozen=True)
class GridParameters:
    """The geometry of a matte grid, and the measurement of the unlit screen around it."""

    # Within the larger of these from its edge, the projected image is blurred with its surround.
    edge_fraction: float = 0.004  # Of the page width.
    min_edge_pixels: float = 2.5

    surround_margin_fraction: float = 0.018  # Of the page size: how far outside it the surround is sampled.
    min_surround_sample_count: int = 40
    surround_quantile: float = 0.7  # Of the samples' luma: the level of the unlit screen.
    surround_tolerance_ratio: float = 0.1  # Of that level.
    min_surround_inlier_fraction: float = 0.4

    # These apply to a `PageGrid` only.
    min_cell_pixels: float = 2.0
    border_cells: int = 3  # Around the page.
    overscan_fraction: float = 0.1  # Of the page size, beyond the part that is in the frame.
    max_zoom_ratio: float = 1.2  # A larger change of scale needs a new grid.
    prefilter_sigma_cells: float = 0.3  # Bilinear sampling does the rest of the averaging over a cell.
    max_unfiltered_cell_pixels: float = 1.5


DEFAULT_GRID_PARAMETERS = GridParameters()


class ScreenGrid(ABC):
    """A grid of cells over one screen, which implements the matte estimator's `MatteGrid`."""

    region: WarpRegion  # Where the page is in the current frame.
    cell_pixels: float  # The side of a cell in frame pixels.
    width_cells: float  # Of the page.
    page_points: Points  # float32 (rows, columns, 2): the page coordinates of each cell's center.
    interior_mask: Mask  # The cells that are in the frame, and clear of the screen's edge.
    motion_blur_cells: Vector = NO_MOTION_BLUR

    def __init__(self, region: WarpRegion, parameters: GridParameters) -> None:
        self._parameters = parameters
        self._set_region(region)

    @abstractmethod
    def _sample_planes(self, planes: Planes) -> list[FloatImage]:
        """Return Y', Cb and Cr on the grid, from `planes` that are cropped to `region`."""

    @abstractmethod
    def map_to_region(self, box: BoxSlices) -> tuple[BoxSlices, Points | None]:
        """Return the cells of `region` that cover `box` of this grid, and where to sample `box` for each.

        The positions are float32 (rows, columns, 2): (x, y) in grid cells from the center of the first cell
        of `box`. They are None if the grid's cells are the region's, so that no resampling is needed.
        """

    def sample_frame(self, planes: Planes) -> FloatImage:
        """Resample a frame's 8-bit 4:2:0 `planes` to the grid, as (rows, columns, 3) R'G'B' from 0 to 255."""
        luma, cb, cr = self._sample_planes(self.region.crop_planes(planes))
        yuv_to_rgb = self.region.color_space.yuv_to_rgb.astype(np.float32)
        return _convert_to_rgb(luma.ravel(), cb.ravel(), cr.ravel(), yuv_to_rgb).reshape(*luma.shape, 3)

    def measure_surround(self, planes: Planes) -> Vector | None:
        """Return the R'G'B' of the unlit screen just outside the page, or None if too little is visible.

        The screen is the brightest large part of that outline, which may also cross walls, frames and people.
        """
        parameters = self._parameters
        if len(self._surround_points) < parameters.min_surround_sample_count:
            return None
        x, y = self._surround_points.T
        luma = planes[0][y, x]
        cb = planes[1][y >> 1, x >> 1]
        cr = planes[2][y >> 1, x >> 1]
        rank = int(parameters.surround_quantile * len(luma))
        level = float(np.partition(luma, rank)[rank])
        is_screen = np.abs(luma - level) < parameters.surround_tolerance_ratio * level
        if np.count_nonzero(is_screen) < parameters.min_surround_inlier_fraction * len(luma):
            return None
        mean_yuv = [samples[is_screen].mean() for samples in (luma, cb, cr)]
        return self.region.color_space.yuv_to_rgb @ [*mean_yuv, 1]

    def extend_to_edge(self, mask: Mask, box: BoxSlices) -> Mask:
        """Return `mask`, which covers `box`, as a mask of the full grid that extends to the page's edge.

        Each cell outside `interior_mask` takes the value of its nearest interior cell.
        """
        extended = np.zeros(self.interior_mask.shape, bool)
        extended[box] = mask
        flat = extended.ravel()
        flat[self._border_indices] = flat[self._nearest_interior_indices]
        return extended

    def _set_region(self, region: WarpRegion) -> None:
        """Store `region`, and the frame pixels just outside the page that `measure_surround` samples."""
        self.region = region
        placement = region.placement
        points = placement.map_page_to_frame(sample_page_outline(self._parameters.surround_margin_fraction))
        self._surround_points = points[((points > 0) & (points < placement.frame_size)).all(1)].astype(int)

    def _find_cells_inside_page(self) -> Mask:
        """Return the cells that lie wholly within the page, excluding the blurred band along its edge."""
        width, height = self.region.placement.mean_size
        x_distance, y_distance = cv2.split(np.minimum(self.page_points, 1 - self.page_points))
        edge_pixels = max(self._parameters.min_edge_pixels, self._parameters.edge_fraction * width)
        return np.minimum(x_distance * width, y_distance * height) > edge_pixels + self.cell_pixels / 2

    def _set_interior(self, interior_mask: Mask) -> None:
        """Store `interior_mask`, and find the nearest interior cell of every other cell."""
        self.interior_mask = interior_mask
        border_mask = ~interior_mask
        _, labels = cv2.distanceTransformWithLabels(
            border_mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5, labelType=cv2.DIST_LABEL_PIXEL
        )
        self._border_indices = np.flatnonzero(border_mask)
        self._nearest_interior_indices = np.flatnonzero(interior_mask)[labels[border_mask].astype(int) - 1]


class FrameGrid(ScreenGrid):
    """The grid for a static camera, whose cells are those of its `WarpRegion`."""

    def __init__(self, region: WarpRegion, parameters: GridParameters = DEFAULT_GRID_PARAMETERS) -> None:
        """Use the cells of `region`. The interior excludes the page's edge and the frame's black borders."""
        super().__init__(region, parameters)
        self.cell_pixels = region.cell_pixels
        self.page_points = region.get_cell_page_points()
        self.width_cells = region.placement.mean_size[0] / self.cell_pixels
        has_black_borders = region.active_area != (0, 0, *region.placement.frame_size)
        active_cells = erode_image(region.filled_cells, 1) if has_black_borders else region.filled_cells
        self._set_interior(self._find_cells_inside_page() & active_cells)

    def _sample_planes(self, planes: Planes) -> list[FloatImage]:
        """Return the (rows, columns) mean Y', Cb and Cr of each cell, from `planes` cropped to `region`."""
        luma, cb, cr = planes
        factor = self.region.cell_pixels
        return [
            downsample_plane(luma, factor),
            downsample_plane(cb, factor // 2),
            downsample_plane(cr, factor // 2),
        ]

    def map_to_region(self, box: BoxSlices) -> tuple[BoxSlices, Points | None]:
        """Return `box` and None, because this grid's cells are those of `region`."""
        return box, None


class PageGrid(ScreenGrid):
    """The grid for a moving camera, whose cells are fixed to the page. Call `move_to` for each frame."""

    def __init__(self, region: WarpRegion, parameters: GridParameters = DEFAULT_GRID_PARAMETERS) -> None:
        """Lay out cells over the page's visible part, plus overscan and a border, at `region`'s scale."""
        super().__init__(region, parameters)
        placement = region.placement
        self._initial_width_pixels = placement.mean_size[0]
        visible_width = min(self._initial_width_pixels, placement.frame_size[0])
        self.cell_pixels = max(parameters.min_cell_pixels, visible_width / MATTE_WIDTH_CELLS)
        self.width_cells = self._initial_width_pixels / self.cell_pixels

        # The pitch, the bounds and the origin are (x, y) in page coordinates.
        self._pitch = self.cell_pixels / np.array(placement.mean_size)
        overscan = np.array([[-parameters.overscan_fraction], [parameters.overscan_fraction]])
        self._bounds = (_find_visible_page_bounds(placement) + overscan).clip(0, 1)
        self._origin = self._bounds[0] - parameters.border_cells * self._pitch
        page_cell_counts = np.ceil(np.ptp(self._bounds, axis=0) / self._pitch).astype(int)
        column_count, row_count = page_cell_counts + 2 * parameters.border_cells
        self._size_cells = int(column_count), int(row_count)
        offsets = compute_cell_centers((row_count, column_count)) * self._size_cells * self._pitch
        self.page_points = (self._origin + offsets).astype(np.float32)

        self._inside_page_mask = self._find_cells_inside_page()
        self._chroma_offsets = np.full_like(self.page_points, np.negative(region.color_space.chroma_site) / 2)
        self.interior_mask = np.zeros((0, 0), bool)
        self.move_to(region)

    def covers_placement(self, placement: Placement) -> bool:
        """Return whether the grid spans the visible part of `placement`, at a similar scale."""
        lower, upper = _find_visible_page_bounds(placement)
        is_within_bounds = bool((lower >= self._bounds[0]).all() and (upper <= self._bounds[1]).all())
        zoom_ratio = placement.mean_size[0] / self._initial_width_pixels
        max_ratio = self._parameters.max_zoom_ratio
        return is_within_bounds and 1 / max_ratio < zoom_ratio < max_ratio

    def move_to(self, region: WarpRegion) -> None:
        """Update the frame positions of the cells for the page's new `region`."""
        self._set_region(region)
        placement = region.placement
        bottom_right = self._origin + self._size_cells * self._pitch
        grid_placement = placement.get_subregion(*self._origin, *bottom_right)
        frame_positions = grid_placement.build_sampling_map(self._size_cells, placement.frame_size)
        left, top, right, bottom = region.active_area
        active_mask = compute_in_bounds_mask(
            cv2.subtract(frame_positions, np.array([left, top], float)),
            0.0,
            (right - left - 1.0, bottom - top - 1.0),
        )
        interior_mask = self._inside_page_mask & active_mask
        if not np.array_equal(interior_mask, self.interior_mask):
            self._set_interior(interior_mask)
        self._region_positions = cv2.subtract(frame_positions, np.array([region.left, region.top], float))
        self.motion_blur_cells = region.motion_blur / placement.mean_size / self._pitch

    def _sample_planes(self, planes: Planes) -> list[FloatImage]:
        """Return the prefiltered Y', Cb and Cr at each cell's center, from `planes` cropped to `region`."""

        def sample_plane(plane: Plane, cell_pixels: float, positions: Points) -> FloatImage:
            if cell_pixels > self._parameters.max_unfiltered_cell_pixels:
                plane = _prefilter_plane(plane, self._parameters.prefilter_sigma_cells * cell_pixels)
            return sample_bilinear(plane, positions).astype(np.float32)

        luma, cb, cr = planes
        chroma_positions = cv2.scaleAdd(self._region_positions, 0.5, self._chroma_offsets)
        return [
            sample_plane(luma, self.cell_pixels, self._region_positions),
            sample_plane(cb, self.cell_pixels / 2, chroma_positions),
            sample_plane(cr, self.cell_pixels / 2, chroma_positions),
        ]

    def map_to_region(self, box: BoxSlices) -> tuple[BoxSlices, Points | None]:
        positions = self._region_positions[box]
        outline = np.concatenate([positions[0], positions[-1], positions[:, 0], positions[:, -1]])
        left, top, width, height = cv2.boundingRect(outline / self.region.cell_pixels)
        margin = self._parameters.border_cells
        region_box = np.s_[
            max(0, top - margin) : max(0, top + height + margin),
            max(0, left - margin) : max(0, left + width + margin),
        ]
        page_points = self.region.get_cell_page_points(region_box)
        if not page_points.size:
            return region_box, page_points
        rows, columns = box
        first_center = self._origin / self._pitch + (columns.start + 0.5, rows.start + 0.5)
        page_to_box = np.column_stack([np.diag(1 / self._pitch), -first_center])
        return region_box, cv2.transform(page_points, page_to_box)


def _prefilter_plane(plane: Plane, sigma_pixels: float) -> Plane:
    """Blur `plane`, with the nearest binomial kernel if `sigma_pixels` is small, which is faster."""
    if sigma_pixels >= MAX_5_TAP_SIGMA:
        return apply_gaussian_blur(plane, sigma_pixels)
    tap_count = 3 if sigma_pixels < MAX_3_TAP_SIGMA else 5
    return cv2.GaussianBlur(plane, (tap_count, tap_count), 0, borderType=cv2.BORDER_REPLICATE)


@compile_kernel
def _convert_to_rgb(luma: Vector, cb: Vector, cr: Vector, yuv_to_rgb: Matrix) -> Vector:
    """Convert flat float32 planes by the (3, 4) affine `yuv_to_rgb`, to flat interleaved R'G'B'.

    The result is float32, clipped to 0 to 255.
    """
    rgb = np.empty(3 * len(luma), np.float32)
    for index in range(len(luma)):
        yuv = luma[index], cb[index], cr[index]
        for channel in range(3):
            value = transform_channel(yuv_to_rgb, channel, yuv) + yuv_to_rgb[channel, 3]
            rgb[3 * index + channel] = min(max(value, np.float32(0)), np.float32(255))
    return rgb


def _find_visible_page_bounds(placement: Placement) -> Points:
    """Return [[left, top], [right, bottom]] of the page's part within the frame, in page coordinates."""
    frame_corners = (UNIT_SQUARE * placement.frame_size).astype(np.float32)
    _, intersection = cv2.intersectConvexConvex(placement.corners.astype(np.float32), frame_corners)
    points = placement.map_frame_to_page(intersection.reshape(-1, 2)).round(3).clip(0, 1)
    return np.array([points.min(0), points.max(0)])
