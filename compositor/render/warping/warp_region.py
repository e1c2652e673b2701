"""The bounding box and coverage of a placement in the frame, and the warp of a page into it."""

from functools import lru_cache

import numpy as np

from compositor.imaging.color import ColorSpace
from compositor.imaging.filters import NO_MOTION_BLUR, BoxSlices, apply_motion_blur, downsample_plane
from compositor.imaging.geometry import Placement, sample_page_outline
from compositor.media.frame import Planes, crop_planes
from compositor.numeric.arrays import Indices, Plane, Points, Vector
from compositor.plan.model import Rectangle
from compositor.render.warping import mesh
from compositor.render.warping.page_texture import PageTexture

MATTE_WIDTH_CELLS = 260  # The approximate width of a screen, at which a finger is two cells wide.
# The camera blurs the projected area outward, so the page extends past its corners by the larger of these.
BLEED_FRACTION = 0.0015  # Of the page width.
MIN_BLEED_PIXELS = 1.2
BOX_MARGIN_FRACTION = 0.01  # Of the page size, to hold the bleed.
MIN_FULL_COVERAGE = 254.99  # A block's mean coverage is above this only if every pixel has 255.


class WarpRegion:
    """The bounding box of a placement, aligned to square matte cells and clipped to the frame.

    Attributes:
        left, top, size: The box in frame pixels. At the frame's edge it may end in partial cells.
        cell_pixels: The side of a matte cell, which is even.
        coverage: uint8 (height, width): the page's coverage of each pixel, from 0 to 255.
        filled_cells: bool (rows, columns): the whole cells that the page covers completely.
        touched_cells: bool (rows, columns): the whole cells that the page covers at all.
    """

    def __init__(
        self,
        placement: Placement,
        color_space: ColorSpace,
        motion_blur: Vector = NO_MOTION_BLUR,
        upscale_factor: float = 1.0,
        active_area: Rectangle | None = None,
    ) -> None:
        """Compute the box, the mesh and the coverage.

        Args:
            motion_blur: The page's (x, y) displacement during the exposure, in pixels.
            upscale_factor: The scale of the frame relative to the source, which widens the bleed.
            active_area: The frame without its black borders. Coverage is 0 outside it.
        """
        self.placement = placement
        self.color_space = color_space
        self.motion_blur = motion_blur
        self.active_area = active_area or (0, 0, *placement.frame_size)
        page_width = placement.mean_size[0]
        visible_width = min(page_width, placement.frame_size[0])
        self.cell_pixels = 2 * max(1, round(visible_width / MATTE_WIDTH_CELLS / 2))
        self.min_bleed_pixels = MIN_BLEED_PIXELS * upscale_factor
        self.bleed_pixels = max(self.min_bleed_pixels, BLEED_FRACTION * page_width)

        top_left, bottom_right = _compute_bounding_box(placement, motion_blur, self.cell_pixels)
        self.left, self.top = top_left.tolist()
        self.size = tuple((bottom_right - top_left).tolist())
        column_count, row_count = (-(-side // mesh.TILE_PIXELS) + 1 for side in self.size)
        frame_vertices = _build_tile_lattice(row_count, column_count) + top_left
        self._vertices = placement.map_frame_to_page(frame_vertices).astype(np.float32)

        self.coverage = self._compute_coverage()
        cell_coverage = downsample_plane(self.coverage, self.cell_pixels)
        self.filled_cells = cell_coverage > MIN_FULL_COVERAGE
        self.touched_cells = cell_coverage > 0

    def warp_page(self, texture: PageTexture) -> Planes:
        """Return `texture` warped into the box and motion-blurred, as 4:2:0 planes of `size`."""
        # A chroma sample need not lie at the center of its four pixels.
        site_x, site_y = self.color_space.output_chroma_site
        chroma_site = (site_x + 0.5) / 2, (site_y + 0.5) / 2

        def warp_plane(index: int, subsampling: int, sample_site: tuple[float, float]) -> Plane:
            warped = mesh.warp_plane(
                texture.planes[index],
                texture.flat_blocks[index],
                self._vertices,
                (self.size[0] // subsampling, self.size[1] // subsampling),
                mesh.TILE_PIXELS // subsampling,
                sample_site,
            )
            return apply_motion_blur(warped, self.motion_blur / subsampling)

        return warp_plane(0, 1, (0.5, 0.5)), warp_plane(1, 2, chroma_site), warp_plane(2, 2, chroma_site)

    def get_cell_page_points(self, box: BoxSlices = np.s_[:, :]) -> Points:
        """Return the float32 (rows, columns, 2) page coordinates of the centers of the cells in `box`."""
        row_count, column_count = self.filled_cells.shape
        row_range = box[0].indices(row_count)[:2]
        column_range = box[1].indices(column_count)[:2]
        return mesh.interpolate_cell_centers(self._vertices, self.cell_pixels, row_range, column_range)

    def crop_planes(self, planes: Planes) -> Planes:
        """Return views of a frame's `planes` within the box."""
        return crop_planes(planes, self.left, self.top, *self.size)

    def resize_frame(self, frame_size: tuple[int, int]) -> WarpRegion:
        """Return the region of the same page after the frame has been resized to `frame_size`."""
        scale = np.divide(frame_size, self.placement.frame_size)
        placement = Placement(self.placement.corners * scale, frame_size, self.placement.lens)
        left, top, right, bottom = np.rint(np.tile(scale, 2) * self.active_area).astype(int).tolist()
        return WarpRegion(
            placement, self.color_space, self.motion_blur * scale, scale[0], (left, top, right, bottom)
        )

    def _compute_coverage(self) -> Plane:
        """Return the page's motion-blurred coverage of the box: 0 to 255, and 0 outside `active_area`."""
        coverage = apply_motion_blur(
            mesh.compute_coverage(self._vertices, self.size, self.placement.mean_size, self.bleed_pixels),
            self.motion_blur,
        )
        left, top, right, bottom = self.active_area
        coverage[: max(0, top - self.top)] = 0
        coverage[max(0, bottom - self.top) :] = 0
        coverage[:, : max(0, left - self.left)] = 0
        coverage[:, max(0, right - self.left) :] = 0
        return coverage


def _compute_bounding_box(
    placement: Placement, motion_blur: Vector, cell_pixels: int
) -> tuple[Indices, Indices]:
    """Return the top left and bottom right (x, y) of the box around the page, in frame pixels.

    The box includes the bleed and `motion_blur`. It is rounded out to cells, and clipped to the frame.
    """
    outline = placement.map_page_to_frame(sample_page_outline(BOX_MARGIN_FRACTION))
    blur_radius = abs(motion_blur) / 2
    top_left = (outline.min(0) - blur_radius) // cell_pixels * cell_pixels
    bottom_right = -(-(outline.max(0) + blur_radius) // cell_pixels) * cell_pixels
    frame_size = np.array(placement.frame_size)
    return top_left.clip(0, frame_size).astype(int), bottom_right.clip(0, frame_size).astype(int)


@lru_cache(16)
def _build_tile_lattice(row_count: int, column_count: int) -> Points:
    """Return the (row_count, column_count, 2) tile corners of the mesh, as (x, y) pixels from the first."""
    return np.dstack(np.meshgrid(np.arange(column_count), np.arange(row_count))) * float(mesh.TILE_PIXELS)
