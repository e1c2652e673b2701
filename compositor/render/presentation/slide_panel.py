"""The page in a layout: rectified, with the screen's annotations and without its occluders."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from compositor.imaging.color import ColorSpace
from compositor.imaging.filters import sample_bilinear
from compositor.imaging.geometry import UNIT_SQUARE, Placement, Size
from compositor.imaging.morphology import dilate_image, keep_seeded_components
from compositor.matting.trimap import OUTLINE_RAMP
from compositor.media.frame import Frame, Planes
from compositor.numeric.arrays import Points
from compositor.render.compositing.layer import IDENTITY_COLOR_TRANSFORM, Backend, SlideLayer
from compositor.render.compositing.matte_channels import EMPTY_MATTE, MatteChannel, MatteChannels
from compositor.render.warping.page_texture import PageTexture
from compositor.render.warping.warp_region import WarpRegion


@dataclass(frozen=True)
class PanelParameters:
    """How occluders are told from screen content. Fractions are of the page width."""

    edge_fraction: float = 0.02  # A region that comes this near the page's edge is an occluder.
    merge_radius_fraction: float = 0.012  # Regions within twice this of an occluder are its limbs or shadow.


DEFAULT_PANEL_PARAMETERS = PanelParameters()


class SlidePanel:
    """Renders the page of a layout, and caches whatever is unchanged from the previous frame."""

    def __init__(
        self,
        color_space: ColorSpace,
        backend: Backend,
        parameters: PanelParameters = DEFAULT_PANEL_PARAMETERS,
    ) -> None:
        # The caches do not reference `self`, so that the textures are freed without garbage collection.
        self._backend = backend
        self._get_region = lru_cache(1)(partial(_build_panel_region, color_space))
        self._get_sampling_maps = lru_cache(1)(_build_sampling_maps)
        self._get_unannotated_page = lru_cache(1)(partial(_render_unannotated_page, backend))
        self._get_content_matte = lru_cache(1)(partial(_build_content_matte, parameters=parameters))

    def render_page(self, size: Size, texture: PageTexture, frame: Frame, layer: SlideLayer | None) -> Planes:
        """Return `texture` as 8-bit 4:2:0 planes of `size`, with the annotations that `layer` has in `frame`.

        `layer` is None if the screen is not visible. The result may be cached, so do not modify it.
        """
        region = self._get_region(size)
        matte = self._get_content_matte(layer.matte, layer.region, region) if layer else EMPTY_MATTE
        if layer is None or matte is EMPTY_MATTE:
            return self._get_unannotated_page(region, texture)
        luma_map, chroma_map = self._get_sampling_maps(layer.region, size)
        luma, cb, cr = frame.get_planes()
        planes = (
            sample_bilinear(luma, luma_map),
            sample_bilinear(cb, chroma_map),
            sample_bilinear(cr, chroma_map),
        )
        self._backend(planes, SlideLayer(region, texture, matte, IDENTITY_COLOR_TRANSFORM))
        return planes


def _build_panel_region(color_space: ColorSpace, size: Size) -> WarpRegion:
    """Return the region of a page that exactly fills a frame of `size`."""
    return WarpRegion(Placement(UNIT_SQUARE * size, size), color_space)


def _render_unannotated_page(backend: Backend, region: WarpRegion, texture: PageTexture) -> Planes:
    """Return `texture` composited, with no matte, into new planes of the frame size of `region`."""
    width, height = region.placement.frame_size
    luma, cb, cr = (np.zeros((height // factor, width // factor), np.uint8) for factor in (1, 2, 2))
    backend((luma, cb, cr), SlideLayer(region, texture, EMPTY_MATTE, IDENTITY_COLOR_TRANSFORM))
    return luma, cb, cr


def _build_sampling_maps(region: WarpRegion, size: Size) -> tuple[Points, Points]:
    """Return the luma and chroma `cv2.remap` maps that rectify the page in `region` to `size`.

    They are float32 (height, width, 2) positions in the source frame's planes. The second has half the size.
    """
    placement = region.placement
    frame_width, frame_height = placement.frame_size
    return (
        placement.build_sampling_map(size, (frame_width, frame_height)),
        placement.build_sampling_map((size[0] // 2, size[1] // 2), (frame_width // 2, frame_height // 2)),
    )


def _build_content_matte(
    matte: MatteChannels, source: WarpRegion, target: WarpRegion, parameters: PanelParameters
) -> MatteChannels:
    """Return `matte` of `source` on the cells of `target`, without its occluders.

    An occluder is a region that is connected to the page's edge. If nothing else remains, the result is
    `EMPTY_MATTE`.
    """
    matte = matte.resample(source, target)
    if matte is EMPTY_MATTE:
        return EMPTY_MATTE
    column_count = target.filled_cells.shape[1]
    edge_cells = round(parameters.edge_fraction * column_count) + 1
    edge_mask = np.ones(target.filled_cells.shape, bool)
    edge_mask[edge_cells:-edge_cells, edge_cells:-edge_cells] = False
    source_mask = (matte.get_channel(MatteChannel.OUTER) > OUTLINE_RAMP / 2) | (
        matte.get_channel(MatteChannel.ANNOTATED) > 0
    )
    # A removed shadow is not in `source_mask`, but still connects adjacent regions to its occluder.
    connected_mask = dilate_image(
        source_mask | (matte.get_channel(MatteChannel.UNOCCLUDED) < 0.5),
        round(parameters.merge_radius_fraction * column_count),
    )
    occluder_mask = keep_seeded_components(connected_mask, edge_mask[matte.box] & source_mask, 1)
    if not (source_mask & ~occluder_mask).any():
        return EMPTY_MATTE
    values = matte.values.copy()
    for channel in (MatteChannel.OUTER, MatteChannel.INNER, MatteChannel.ANNOTATED, MatteChannel.UNOCCLUDED):
        values[occluder_mask, channel] = 0
    return replace(matte, values=values)
