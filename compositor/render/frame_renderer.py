"""The per-frame pipeline: build the layers, denoise, composite, grade and lay out."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from compositor.matting.source import PlateSource
from compositor.media.frame import Frame, RegionOfInterest
from compositor.media.frame_converter import FrameConverter
from compositor.media.pixel_format import WORKING_FORMAT
from compositor.options import Options
from compositor.plan.issues import Issue, IssueKind, add_decode_error
from compositor.plan.model import Screen, Slide
from compositor.render.compositing.cpu_backend import CpuBackend
from compositor.render.compositing.layer import Backend, SlideLayer
from compositor.render.denoise import BLOCK_PIXELS, TemporalDenoiser, get_block_grid_shape
from compositor.render.layer_builder import LayerBuilder, LayerResult
from compositor.render.output_format import OutputFormat
from compositor.render.precision import add_filter_difference, copy_layers
from compositor.render.presentation.grade import ColorGrade
from compositor.render.presentation.layouts import LayoutCanvas
from compositor.render.presentation.scene_statistics import SceneStatistics
from compositor.render.presentation.slide_panel import SlidePanel
from compositor.render.warping.page_texture import SUPERSAMPLING
from compositor.render.warping.warp_region import WarpRegion

MAX_CAMERA_FRACTION = 0.35
"""A frame is reported for review if more than this fraction of a screen is occluded or annotated."""


@dataclass(frozen=True)
class RenderDiagnostics:
    """What a `FrameRenderer` found in one frame, or in a range of frames."""

    # Rejected or mostly occluded pages, and decode errors.
    issues: list[Issue] = field(default_factory=list)
    # The times, in seconds, at which a screen changed within a span.
    unplanned_change_times: list[float] = field(default_factory=list)


class FrameRenderer:
    """Renders consecutive frames: first those of the lead-in with `warm_up`, then with `render_frame`."""

    def __init__(
        self,
        screens: Sequence[Screen],
        output_format: OutputFormat,
        plates: PlateSource,
        scene: SceneStatistics,
    ) -> None:
        """Create a layer builder and a backend for each screen, and the denoiser, grade and layout canvas."""
        video = output_format.source
        options = output_format.options
        self._screens = screens
        self._output_size = output_format.size
        self._decks = plates.decks
        self._options = options
        # The matte needs each page at the source's scale, and a layout or another resolution at a second one.
        size_count = 2 if options.changes_full_frame else 1
        self._builders = [
            LayerBuilder(plates, index, screen, options.exact_pages, size_count)
            for index, screen in enumerate(screens)
        ]
        self._backends = [_create_backend(options) for _ in screens]
        self._denoiser = TemporalDenoiser(black_level=video.color_space.rgb_to_yuv[0, 3])
        self._grade = ColorGrade(scene, options, video.color_space, output_format.pixel_format)
        self._converter = FrameConverter(video.normalizer.color_tags.color_range)
        self._color_transforms = [self._grade.compute_page_transform(index) for index in range(len(screens))]
        self._get_resized_region = lru_cache(len(screens) or 1)(WarpRegion.resize_frame)
        self._canvas = LayoutCanvas(options.layout, self._output_size, video, scene.framing)
        self._panel = SlidePanel(video.color_space, self._backends[0] if screens else CpuBackend())

    def warm_up(self, frame: Frame) -> None:
        """Update the mattes and the denoiser from a lead-in `frame`, which is not modified."""
        working_frame = self._converter.convert_frame(frame, WORKING_FORMAT)
        results = [builder.build_layer(working_frame) for builder in self._builders]
        self._denoise_frame(working_frame, results, write=False)

    def render_frame(self, frame: Frame) -> tuple[Frame, RenderDiagnostics]:
        """Return the output and the diagnostics for `frame`, whose pixels may be modified in place.

        Both frames have the output's pixel format. Pages are composited in `WORKING_FORMAT`.
        """
        working_frame = self._converter.convert_frame(frame, WORKING_FORMAT)
        results = [builder.build_layer(working_frame) for builder in self._builders]
        diagnostics = _collect_diagnostics(frame, results)
        self._denoise_frame(working_frame, results, write=True)
        if working_frame is not frame and self._denoiser.is_active:
            add_filter_difference(frame, working_frame, self._converter)
        if self._options.layout == "room":
            return self._composite_screens(frame, working_frame, results), diagnostics
        return self._compose_layout(frame, working_frame, results), diagnostics

    def _denoise_frame(self, frame: Frame, results: list[LayerResult], write: bool) -> None:
        """Update the denoiser where no page will hide `frame`, and denoise it in place if `write` is true.

        If any screen has a moving camera, the denoiser is reset instead.
        """
        if not self._options.denoise:
            return
        if any(result.is_moving for result in results):
            self._denoiser.reset()
            return
        hidden_blocks = np.zeros(get_block_grid_shape(frame.get_planes()[0]), bool)
        for result in results:
            if result.layer and self._options.layout == "room":
                hidden_blocks |= result.layer.find_opaque_blocks(hidden_blocks.shape, BLOCK_PIXELS)
        write &= self._denoiser.is_active
        planes = frame.get_writable_planes() if write else frame.get_planes()
        self._denoiser.process_frame(planes, hidden_blocks, write)

    def _composite_screens(self, frame: Frame, working_frame: Frame, results: list[LayerResult]) -> Frame:
        """Return the room layout: `frame` at the output size, with each page composited into its screen.

        `working_frame` is `frame` in `WORKING_FORMAT`, and may be the same object. Both may be modified in
        place. `results` has one item for each screen. The result is brightened if `options.lift` is set.
        """
        is_resized = self._output_size != (frame.av_frame.width, frame.av_frame.height)
        if is_resized:
            frame = frame.resize(self._output_size)
            working_frame = self._converter.convert_frame(frame, WORKING_FORMAT)
        layers = []
        regions = []
        for result, backend, transform in zip(results, self._backends, self._color_transforms, strict=True):
            if result.layer is None:
                continue
            layer = self._resize_layer(result) if is_resized else result.layer
            backend(working_frame.get_writable_planes(), replace(layer, color_transform=transform))
            layers.append(layer)
            regions.append(
                RegionOfInterest((layer.region.left, layer.region.top, *layer.region.size), result.slide)
            )
        if layers and working_frame is not frame:
            copy_layers(frame, working_frame, layers, self._converter)
        if self._denoiser.is_active:  # The encoder allocates the bits saved by denoising to the pages.
            frame = replace(frame, regions_of_interest=tuple(regions))
        return self._brighten_frame(frame)

    def _resize_layer(self, result: LayerResult) -> SlideLayer:
        """Return the layer of `result` for the output size, with its page rasterized at that scale."""
        layer = result.layer
        assert layer and result.load_texture
        region = self._get_resized_region(layer.region, self._output_size)
        scale = np.divide(self._output_size, layer.region.placement.frame_size)
        width, height = scale * layer.page_texture.luma.shape[::-1]
        texture = result.load_texture((round(width), round(height)))
        return SlideLayer(region, texture, layer.matte.resample(layer.region, region), layer.color_transform)

    def _compose_layout(self, frame: Frame, working_frame: Frame, results: list[LayerResult]) -> Frame:
        """Return a new frame in a layout other than "room", with the page of the first screen that has one.

        Without any page, it shows all of `frame`. `working_frame` is `frame` in `WORKING_FORMAT`, from which
        annotations are taken. `results` has one item for each screen. `frame` may be brightened in place.
        """
        for screen, builder, result in zip(self._screens, self._builders, results, strict=True):
            if slide := result.slide or self._find_inferred_slide(screen, frame.time):
                area = self._canvas.get_page_area(self._decks.get_aspect_ratio(slide))
                texture_size = SUPERSAMPLING * area.width, SUPERSAMPLING * area.height
                if result.load_texture:
                    texture = result.load_texture(texture_size)
                else:
                    texture = builder.load_slide_texture(slide, texture_size)
                page = self._panel.render_page(
                    (area.width, area.height), texture, working_frame, result.layer
                )
                page = self._converter.convert_planes(page, frame.pixel_format)
                return self._canvas.compose_page(self._brighten_frame(frame), page, area)
        return self._canvas.compose_camera(self._brighten_frame(frame))

    def _brighten_frame(self, frame: Frame) -> Frame:
        """Apply the grade's gamma curve to `frame` in place if `options.lift` is set, and return it."""
        if self._options.lift:
            self._grade.brighten_frame(frame.get_writable_planes())
        return frame

    def _find_inferred_slide(self, screen: Screen, time: float) -> Slide | None:
        """Return the slide that the transcript suggests for `screen` at `time` seconds, for a layout.

        Return None if there is none to show under `options.show_inferred`, or if it may contain speaker
        notes.
        """
        if (span_index := screen.find_span_index(time)) is None:
            return None
        slide = screen.spans[span_index].get_inferred_slide(self._options.show_inferred)
        return None if slide is None or self._decks.may_contain_notes(slide) else slide


def _collect_diagnostics(frame: Frame, results: list[LayerResult]) -> RenderDiagnostics:
    """Return the decode error of `frame`, its rejected or mostly occluded pages, and its screen changes."""
    issues: list[Issue] = []
    add_decode_error(issues, frame.time, frame.end, frame.decode_error)
    for screen_number, result in enumerate(results, 1):
        if result.rejection:
            issues.append(Issue.from_kind(screen_number, frame.time, frame.end, result.rejection))
        elif result.estimate and result.estimate.camera_fraction > MAX_CAMERA_FRACTION:
            issues.append(Issue.from_kind(screen_number, frame.time, frame.end, IssueKind.MOSTLY_CAMERA))
    return RenderDiagnostics(issues, [frame.time for result in results if result.has_unplanned_change])


def _create_backend(options: Options) -> Backend:
    """Return the backend that `options.backend` names. The OpenGL module is imported only if it is used."""
    if options.backend == "cpu":
        return CpuBackend()
    from compositor.render.compositing.gl_backend import GlBackend

    return GlBackend()
