"""The overlay and the matte: a straight-alpha layer that reproduces the render over the recording."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from compositor.core.concurrency import prefetch
from compositor.core.progress import ProgressCallback, Stage
from compositor.imaging.color import NEUTRAL_CHROMA
from compositor.matting.source import PlateSource
from compositor.media.decode.video_reader import VideoReader
from compositor.media.encode.prores import ProResFrame, write_prores
from compositor.media.frame import Frame, Planes
from compositor.numeric.arrays import Plane
from compositor.plan.model import Screen
from compositor.render.compositing.cpu_backend import CpuBackend
from compositor.render.compositing.layer import SlideLayer
from compositor.render.random_access import iterate_layered_frames

# Black and white, in 8-bit code values.
FULL_LUMA_RANGE = (0, 255)
LIMITED_LUMA_RANGE = (16, 235)
PREFETCH_FRAMES = 2


def write_overlay(
    path: Path,
    video: VideoReader,
    plates: PlateSource,
    screens: Sequence[Screen],
    is_matte: bool,
    timecode: str,
    exact_pages: bool,
    progress: ProgressCallback,
) -> int:
    """Write the overlay for the time range of `video` as ProRes 4444, or only its alpha if `is_matte`.

    `timecode` is that of the first frame. With `exact_pages`, the deck's pages are used unmodified, and not
    as the screen showed them. Return the number of frames in which rendering rejected a planned page.
    """
    backends = [CpuBackend() for _ in screens]
    luma_range = FULL_LUMA_RANGE if video.color_space.full_range else LIMITED_LUMA_RANGE
    rejected_frame_count = 0

    def render_frames() -> Iterator[ProResFrame]:
        nonlocal rejected_frame_count
        layered_frames = iterate_layered_frames(video, plates, screens, video.time_range.start, exact_pages)
        with closing(layered_frames):
            for frame, layers in layered_frames:
                progress(Stage.EXPORTING, video.get_progress_fraction(frame.end))
                planned_count = sum(_has_planned_layer(screen, frame.time) for screen in screens)
                if planned_count > sum(map(bool, layers)):
                    rejected_frame_count += 1
                *color_planes, alpha = _render_overlay_planes(frame, layers, backends, luma_range)
                yield frame, [alpha] if is_matte else [*color_planes, alpha]

    with closing(prefetch(render_frames(), PREFETCH_FRAMES)) as overlay_frames:
        write_prores(path, video, overlay_frames, not is_matte, timecode)
    return rejected_frame_count


def _has_planned_layer(screen: Screen, time: float) -> bool:
    """Return whether the plan inserts a page on `screen` at `time` seconds."""
    span_index = screen.find_span_index(time)
    return span_index is not None and screen.get_layer_spec(span_index) is not None


def _render_overlay_planes(
    frame: Frame,
    layers: Sequence[SlideLayer | None],
    backends: Sequence[CpuBackend],
    luma_range: tuple[int, int],
) -> list[Plane]:
    """Return the Y', Cb, Cr and alpha planes of the overlay for `frame`, all at the frame's resolution.

    `layers` and `backends` have one entry per screen. Transparent pixels are black. `luma_range` is the 8-bit
    code values of black and white.
    """
    composited_planes = frame.copy().get_planes()
    overlay_planes = [
        np.full(composited_planes[0].shape, value, np.uint8)
        for value in (luma_range[0], NEUTRAL_CHROMA, NEUTRAL_CHROMA, 0)
    ]
    overlay_alpha = overlay_planes[-1]
    for layer, backend in zip(layers, backends, strict=True):
        if not layer:
            continue
        region = layer.region
        width, height = region.size
        box = np.s_[region.top : region.top + height, region.left : region.left + width]
        layer_alpha = backend.composite_with_alpha(composited_planes, layer)
        # Where the boxes of two screens overlap, the later one is solved for both layers.
        region_planes = _solve_straight_alpha(
            region.crop_planes(frame.get_planes()),
            region.crop_planes(composited_planes),
            np.maximum(layer_alpha, overlay_alpha[box]),
            luma_range,
        )
        region_alpha = region_planes[-1]
        for overlay_plane, region_plane in zip(overlay_planes, region_planes, strict=True):
            cv2.copyTo(region_plane, region_alpha, overlay_plane[box])
    return overlay_planes


def _solve_straight_alpha(
    source_planes: Planes, composited_planes: Planes, min_alpha: Plane, luma_range: tuple[int, int]
) -> list[Plane]:
    """Return 4:4:4 Y', Cb, Cr and alpha planes that give `composited_planes` over `source_planes` (4:2:0).

    On semi-transparent pixels the solved color is not the page's, because compositing also removes the light
    of the recorded screen. Alpha is `min_alpha`, raised where the solved luma would be outside `luma_range`,
    to which editing software clips. All planes are uint8, and alpha is from 0 to 255. `min_alpha` has the
    shape of the luma plane.
    """
    black_level, white_level = luma_range
    color_planes = _upsample_chroma(composited_planes)
    alpha = min_alpha.copy()
    edge_indices = np.divmod(np.flatnonzero((alpha > 0) & (alpha < 255)), alpha.shape[1])
    source_colors = np.array([plane[edge_indices] for plane in _upsample_chroma(source_planes)], np.float32)
    composited_colors = np.array([plane[edge_indices] for plane in color_planes], np.float32)
    color_change = composited_colors - source_colors
    source_luma = source_colors[0]
    luma_change = color_change[0]
    headroom = np.maximum(np.where(luma_change > 0, white_level - source_luma, source_luma - black_level), 1)
    required_alpha = np.ceil(255 * np.abs(luma_change) / headroom).clip(0, 255)
    alpha[edge_indices] = np.maximum(alpha[edge_indices], required_alpha)
    straight_colors = source_colors + color_change * 255 / alpha[edge_indices]
    for plane, values in zip(color_planes, straight_colors, strict=True):
        plane[edge_indices] = values.round().clip(0, 255)
    return [*color_planes, alpha]


def _upsample_chroma(planes: Planes) -> list[Plane]:
    """Return a 4:4:4 copy of the 4:2:0 `planes`."""
    luma, *chroma_planes = planes
    return [
        luma.copy(),
        *(cv2.resize(plane, luma.shape[::-1], interpolation=cv2.INTER_CUBIC) for plane in chroma_planes),
    ]
