"""Construction of one screen's `SlideLayer` for each frame, reusing whatever has not changed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from compositor.core.time_range import TIME_RESOLUTION_SECONDS
from compositor.imaging.filters import MIN_MOTION_BLUR_PIXELS, apply_motion_blur, sample_bilinear
from compositor.imaging.geometry import Placement, Size, is_placement_in_frame
from compositor.matting.background import Background, build_background, mix_backgrounds
from compositor.matting.estimator import Estimate, MatteEstimator, MatteParameters
from compositor.matting.measurement import FIXED_EDGE_ERROR, MOVING_EDGE_ERROR
from compositor.matting.plate import StoredPlate
from compositor.matting.source import PlateSource
from compositor.media.frame import Frame
from compositor.numeric.arrays import FloatImage, Vector
from compositor.plan.issues import IssueKind
from compositor.plan.model import Element, Position, Screen, Slide
from compositor.render.compositing.layer import IDENTITY_COLOR_TRANSFORM, SlideLayer
from compositor.render.compositing.matte_channels import EMPTY_MATTE, MatteChannels
from compositor.render.warping.matte_grid import FrameGrid, PageGrid, ScreenGrid
from compositor.render.warping.page_texture import PageTexture, get_texture_size, load_page_texture
from compositor.render.warping.warp_region import WarpRegion

LEAD_IN_SECONDS = 0.5
"""After this much video, a new builder's state has converged to that of one that has seen every frame."""


@dataclass(frozen=True)
class LayerParameters:
    """The thresholds of `LayerBuilder`."""

    # Of the page's detail. No lecturer occludes this much more from one frame to the next.
    unplanned_change_fraction: float = 0.15
    # The clean plate's error grows by this fraction for each cell of motion blur, up to this length.
    blur_error_fraction_per_cell: float = 0.25
    max_blur_error_cells: float = 2.0


DEFAULT_LAYER_PARAMETERS = LayerParameters()


@dataclass(frozen=True)
class LayerResult:
    """The layer of one screen in one frame, and what was found while building it."""

    layer: SlideLayer | None = None  # None if the source passes through.
    rejection: IssueKind | None = None  # Why the plan's page is not inserted.
    is_moving: bool = False  # Whether the plan has a moving camera here.
    has_unplanned_change: bool = False  # Whether the screen has just changed within a span.
    estimate: Estimate | None = None
    slide: Slide | None = None  # The inserted slide, or the first one of a fade.
    load_texture: Callable[[Size], PageTexture] | None = None  # Returns the layer's page at any size.


@dataclass(frozen=True)
class _ScreenContent:
    """What a screen shows at one time: a slide, its differences from the deck, and its clean plate."""

    slide: Slide
    elements: tuple[Element, ...]
    plate: StoredPlate


class _FrameState(NamedTuple):
    """One frame's matte, with the content and the region for which it was estimated."""

    content: _ScreenContent
    region: WarpRegion
    estimate: Estimate
    matte: MatteChannels


class LayerBuilder:
    """Builds the layers of one screen. Frames must be given in order, before anything is drawn on them."""

    def __init__(
        self,
        plates: PlateSource,
        screen_index: int,
        screen: Screen,
        exact_pages: bool = False,
        size_count: int = 1,
        parameters: LayerParameters = DEFAULT_LAYER_PARAMETERS,
    ) -> None:
        """Prepare to build the layers of `screen`, which is at `screen_index` in the plan.

        Args:
            exact_pages: Whether to insert the deck's pages without annotations and other differences.
            size_count: At how many sizes each page will be requested.
        """
        self.screen = screen
        self._plates = plates
        self._exact_pages = exact_pages
        self._parameters = parameters
        page_count = 2 if any(span.state == "fade" for span in screen.spans) else 1
        self._load_texture = lru_cache(page_count * size_count + exact_pages)(
            partial(load_page_texture, plates.decks, plates.video.color_space)
        )
        self._get_background = lru_cache(page_count)(self._build_background)
        self._get_measurement = lru_cache(page_count)(
            lambda span_index: plates.measure(screen_index, screen.spans[span_index])
        )
        self._static_position: Position | None = None
        self._grid: ScreenGrid | None = None
        self._estimator: MatteEstimator | None = None
        self._texture_size = 0, 0
        self._previous: _FrameState | None = None

    def build_layer(self, frame: Frame) -> LayerResult:
        """Estimate the matte of `frame`, and return the planned layer or the reason for rejecting it.

        `frame` is in `WORKING_FORMAT`, and is not modified. The result has neither a layer nor a rejection
        where the plan inserts no page. The estimator keeps state from this frame for the next.
        """
        span_index = self.screen.find_span_index(frame.time)
        if span_index is None:
            return LayerResult()
        span = self.screen.spans[span_index]
        result = LayerResult(is_moving=bool(span.position and span.position.path))
        if (layer_spec := self.screen.get_layer_spec(span_index)) is None:
            return result
        position, _, _ = layer_spec
        if (grid := self._update_grid(position, frame.time)) is None:
            return replace(result, rejection=IssueKind.OUT_OF_FRAME)

        is_fade = span.state == "fade"
        indices = (span_index - 1, span_index + 1) if is_fade else (span_index,)
        contents = [content for index in indices if (content := self._find_content(index, frame.time))]
        if len(contents) < len(indices):
            return replace(result, rejection=IssueKind.OTHER_CONTENT)
        background = self._get_background(contents[0], grid)
        load_texture: Callable[[Size], PageTexture] = partial(self._load_content_texture, contents[0])
        if is_fade:
            weights = span.get_fade_weights((frame.time + frame.end) / 2).astype(np.float32)
            weight_positions = grid.page_points * np.float32(weights.shape[::-1]) - np.float32(0.5)
            cell_weights = sample_bilinear(weights, weight_positions)
            background = mix_backgrounds(background, self._get_background(contents[1], grid), cell_weights)
            load_texture = partial(self._load_fade_texture, contents[0], contents[1], weights)
        background = _blur_background(background, grid.motion_blur_cells, self._parameters)

        previous = self._previous
        self._previous = self._estimate_matte(frame, contents[0], background, grid)
        _, region, estimate, matte = self._previous
        result = replace(result, estimate=estimate)
        if previous and previous.content == contents[0] and not is_fade:
            increase = estimate.changed_fraction - previous.estimate.changed_fraction
            result = replace(
                result, has_unplanned_change=increase > self._parameters.unplanned_change_fraction
            )
        if estimate.is_covered:
            return replace(result, rejection=IssueKind.COVERED)
        if estimate.has_other_content:
            return replace(result, rejection=IssueKind.OTHER_CONTENT)
        layer = SlideLayer(region, load_texture(self._texture_size), matte, IDENTITY_COLOR_TRANSFORM)
        return replace(result, layer=layer, slide=contents[0].slide, load_texture=load_texture)

    def load_slide_texture(self, slide: Slide, size: Size) -> PageTexture:
        """Return the texture of `slide` as it is in the deck, through this builder's cache."""
        return self._load_texture(slide, size)

    def _update_grid(self, position: Position, time: float) -> ScreenGrid | None:
        """Return the matte's grid for `position` at `time` seconds, or None if the page is out of the frame.

        The current grid is reused or moved if possible. A new grid also resets the matte estimator and sets
        the texture size.
        """
        if not position.path and position == self._static_position:
            return self._grid
        video = self._plates.video
        placement = position.get_placement(video.size, time)
        active_area = self._plates.shots.active_area
        # A page that lies within the frame's black borders would leave the grid without interior cells.
        left, top, right, bottom = active_area or (0, 0, *video.size)
        active_placement = Placement(placement.corners - (left, top), (right - left, bottom - top))
        if not is_placement_in_frame(active_placement):
            return None
        motion_blur = position.get_motion_blur(video.size, time)
        region = WarpRegion(placement, video.color_space, motion_blur, active_area=active_area)
        self._static_position = None if position.path else position
        if position.path and isinstance(self._grid, PageGrid) and self._grid.covers_placement(placement):
            self._grid.move_to(region)
        else:
            self._grid = PageGrid(region) if position.path else FrameGrid(region)
            self._estimator = MatteEstimator(
                self._grid, MatteParameters(keeps_annotations=not self._exact_pages)
            )
            self._texture_size = get_texture_size(placement)
        return self._grid

    def _find_content(self, span_index: int, time: float) -> _ScreenContent | None:
        """Return what the span at `span_index` shows at `time` seconds, which is clamped to the span.

        Return None if it has no slide or no clean plate. The span's plates are measured on first use.
        """
        span = self.screen.spans[span_index]
        measurement = self._get_measurement(span_index)
        if not (measurement.plates and span.slide):
            return None
        time = min(max(time, span.start), span.end - TIME_RESOLUTION_SECONDS)
        elements = measurement.elements if span.elements is None else span.elements
        active_elements = tuple(element for element in elements if element.is_active(time))
        return _ScreenContent(span.slide, active_elements, measurement.find_plate(time))

    def _build_background(self, content: _ScreenContent, grid: ScreenGrid) -> Background:
        """Return the expected unoccluded screen on `grid`, from the clean plate and the page of `content`.

        `content.elements` are applied to that page even with `exact_pages`, since the camera sees them.
        """
        differences = (content.elements, content.plate) if content.elements else ()
        page = self._load_texture(content.slide, self._texture_size, *differences).rgb
        edge_error = MOVING_EDGE_ERROR if isinstance(grid, PageGrid) else FIXED_EDGE_ERROR
        return build_background(
            content.plate.decode(), page, grid.page_points, 1 / grid.width_cells, edge_error
        )

    def _estimate_matte(
        self, frame: Frame, content: _ScreenContent, background: Background, grid: ScreenGrid
    ) -> _FrameState:
        """Estimate the matte of `frame` against `background` on `grid`, and pack it for the backends.

        This advances the estimator's state. An unchanged estimate reuses the previous frame's packed matte.
        """
        assert self._estimator
        planes = frame.get_planes()
        estimate = self._estimator.estimate(
            grid.sample_frame(planes), background, partial(grid.measure_surround, planes)
        )
        previous = self._previous
        if previous and previous.region is grid.region and previous.estimate is estimate:
            matte = previous.matte
        else:
            matte = MatteChannels.from_matte(estimate.matte, grid) if estimate.matte else EMPTY_MATTE
        return _FrameState(content, grid.region, estimate, matte)

    def _load_content_texture(self, content: _ScreenContent, size: Size) -> PageTexture:
        """Return the page's texture at `size`, with `content.elements` applied unless `exact_pages`."""
        if self._exact_pages or not content.elements:
            return self._load_texture(content.slide, size)
        return self._load_texture(content.slide, size, content.elements, content.plate)

    def _load_fade_texture(
        self, first: _ScreenContent, second: _ScreenContent, weights: FloatImage, size: Size
    ) -> PageTexture:
        """Return the crossfade of two pages, as a texture of `size`.

        `weights` is a low-resolution image over the page: the weight of `second`, from 0 to 1.
        """
        first_texture = self._load_content_texture(first, size)
        return first_texture.crossfade(self._load_content_texture(second, size), weights)


def _blur_background(background: Background, blur_cells: Vector, parameters: LayerParameters) -> Background:
    """Return `background` with its plate motion-blurred by `blur_cells`, an (x, y) vector in grid cells.

    Its error is blurred twice as far, and amplified. A negligible blur returns `background` itself.
    """
    length_cells = float(np.hypot(*blur_cells))
    if length_cells <= MIN_MOTION_BLUR_PIXELS:
        return background
    error_gain = (
        1 + min(length_cells, parameters.max_blur_error_cells) * parameters.blur_error_fraction_per_cell
    )
    error = apply_motion_blur(background.error, 2 * blur_cells) * np.float32(error_gain)
    return replace(background, plate=apply_motion_blur(background.plate, blur_cells), error=error)
