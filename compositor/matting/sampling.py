"""Choice and decoding of the frames from which a span is measured, and their rectification."""

import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby, pairwise

import cv2
import numpy as np

from compositor.imaging.color import ColorSpace
from compositor.imaging.filters import compute_in_bounds_mask, sample_bilinear
from compositor.imaging.geometry import Placement, Size
from compositor.media.decode.keyframes import list_keyframe_times, read_keyframes
from compositor.media.decode.video_reader import VideoReader
from compositor.media.frame import Frame
from compositor.numeric.arrays import ByteImage, FloatImage, Mask
from compositor.plan.model import Position, Rectangle

SEEK_SECONDS = 3.0  # With unknown keyframes, a longer gap is crossed by seeking.


@dataclass(frozen=True)
class SamplingParameters:
    """The resolution at which a span is measured, and the times of its samples."""

    grid_width_cells: int = 260
    min_cell_pixels: float = 2.0
    edge_fraction: float = 0.004  # Of the width: within this, the screen's edge mixes with its surround.
    min_edge_pixels: float = 2.5
    end_margin_seconds: float = 0.15  # A projector takes a frame or two to change its image.
    settling_seconds: float = 1.0  # A camera and its codec take this long to resolve a new page.
    sample_count: int = 10
    min_period_seconds: float = 0.4
    max_period_seconds: float = 10.0
    min_gap_seconds: float = 2.5  # A shorter gap between keyframes is not worth decoding.


DEFAULT_SAMPLING_PARAMETERS = SamplingParameters()


@dataclass(frozen=True)
class PlateGeometry:
    """The page-space resolutions of one span: a coarse grid, and a plate of `scale` pixels a cell."""

    grid_size: Size
    scale: int
    cell_pixels: float  # Frame pixels.
    edge_cells: int  # The depth of the band along the screen's edge that is not judged.

    @classmethod
    def from_placement(
        cls, placement: Placement, parameters: SamplingParameters = DEFAULT_SAMPLING_PARAMETERS
    ) -> PlateGeometry:
        """Choose the resolutions from the size of the screen in the frame."""
        width, height = placement.mean_size
        cell_pixels = max(parameters.min_cell_pixels, max(width, height) / parameters.grid_width_cells)
        grid_size = max(16, round(width / cell_pixels)), max(16, round(height / cell_pixels))
        edge_cells = max(parameters.min_edge_pixels / cell_pixels, parameters.edge_fraction * grid_size[0])
        return cls(grid_size, 4 if cell_pixels > 3 else 3, cell_pixels, math.ceil(edge_cells))

    @property
    def plate_size(self) -> Size:
        return self.grid_size[0] * self.scale, self.grid_size[1] * self.scale


@dataclass(frozen=True)
class Sample:
    """One frame's screen in page space."""

    time: float
    image: ByteImage  # RGB at the plate size.
    grid: FloatImage  # RGB at the grid size.
    visible: Mask  # At the grid size: within the frame's active area, and clear of the screen's edge.
    motion_cells: float  # The length of the motion blur.


def rectify_frame(
    frame: Frame,
    color_space: ColorSpace,
    position: Position,
    geometry: PlateGeometry,
    active_area: Rectangle | None,
) -> Sample:
    """Resample the screen at `position` into page space.

    `active_area` is the frame without its black borders, in pixels, or None for the whole frame.
    """
    frame_size = frame.av_frame.width, frame.av_frame.height
    placement = position.get_placement(frame_size, frame.time)
    image = _warp_to_rgb(frame, color_space, placement, geometry)
    visible = _find_visible_cells(placement, frame_size, geometry, active_area)
    motion_cells = float(np.hypot(*position.get_motion_blur(frame_size, frame.time))) / geometry.cell_pixels
    return Sample(frame.time, image, reduce_to_grid(image, geometry.grid_size), visible, motion_cells)


def _warp_to_rgb(
    frame: Frame, color_space: ColorSpace, placement: Placement, geometry: PlateGeometry
) -> ByteImage:
    """Return the screen as RGB at the plate size."""
    luma, *chroma = frame.get_planes()
    width, height = geometry.plate_size
    if (reduction := geometry.cell_pixels / geometry.scale) > 1.4:
        luma = cv2.resize(luma, None, None, 1 / reduction, 1 / reduction, cv2.INTER_AREA)
    positions = placement.build_sampling_map((width, height), luma.shape[::-1])
    method = cv2.INTER_CUBIC if reduction < 0.8 else cv2.INTER_LINEAR
    planes = [cv2.remap(luma, positions, None, method, borderMode=cv2.BORDER_REPLICATE)]
    positions = placement.build_sampling_map((width // 2, height // 2), chroma[0].shape[::-1])
    positions = cv2.add(positions, (np.array([0.5, 0.5]) - color_space.chroma_site) / 2)
    planes += (cv2.resize(sample_bilinear(plane, positions), (width, height)) for plane in chroma)
    return cv2.transform(cv2.merge(planes), color_space.yuv_to_rgb)


def _find_visible_cells(
    placement: Placement, frame_size: Size, geometry: PlateGeometry, active_area: Rectangle | None
) -> Mask:
    """Return the cells that lie within the frame's active area, and clear of the screen's edge."""
    left, top, right, bottom = active_area or (0, 0, *frame_size)
    centers = cv2.subtract(
        placement.build_sampling_map(geometry.grid_size, frame_size), np.array([left, top], float)
    )
    inset = geometry.cell_pixels / 2 + (active_area is not None)
    visible = compute_in_bounds_mask(
        centers, inset - 0.5, (right - left - inset - 0.5, bottom - top - inset - 0.5)
    )
    margin = geometry.edge_cells
    for band in (np.s_[:margin], np.s_[-margin:], np.s_[:, :margin], np.s_[:, -margin:]):
        visible[band] = False
    return visible


def reduce_to_grid(image: ByteImage, grid_size: Size) -> FloatImage:
    """Return the float32 cell means of a uint8 image."""
    return cv2.resize(image, grid_size, interpolation=cv2.INTER_AREA).astype(np.float32)


def sample_frames(
    video: VideoReader,
    start: float,
    end: float,
    period: float,
    max_gap: float,
    parameters: SamplingParameters,
) -> Generator[Frame]:
    """Decode frames from `start` to `end`, about `period` and at most `max_gap` seconds apart.

    Keyframes are preferred, since each costs a single decode.
    """
    margin = min(parameters.end_margin_seconds, (end - start) / 3)
    first = start + min(parameters.settling_seconds, (end - start) / 8)
    last = end - margin
    keyframe_times = list_keyframe_times(video, start, end)
    selected: list[float] = []
    for time in keyframe_times:
        if time <= last and (not selected or time - selected[-1] >= period):
            selected.append(time)
    times = set(selected)
    for before, after in pairwise([first, *selected, last]):
        if after - before > max_gap or not selected:
            count = max(2, math.ceil((after - before) / max(period, max_gap / 2)))
            times.update(np.linspace(before, after, count + 1).tolist())
    for is_keyframe, group in groupby(sorted(times), selected.__contains__):
        run = list(group)
        if is_keyframe:
            timestamps = set(map(video.to_ticks, run))
            yield from read_keyframes(video, timestamps.__contains__, run[0], run[-1] + margin / 2)
        else:
            yield from _decode_times(video, run, keyframe_times, start)


def read_first_sample(
    video: VideoReader, start: float, end: float, parameters: SamplingParameters
) -> Frame | None:
    """Decode one frame from `start` to `end` seconds, a keyframe if there is one."""
    with closing(sample_frames(video, start, end, np.inf, np.inf, parameters)) as frames:
        return next(frames, None)


def _decode_times(
    video: VideoReader, times: list[float], keyframe_times: Sequence[float], start: float
) -> Iterator[Frame]:
    """Decode the frame on display at each of the sorted `times`, once each and never before `start`.

    The decoder seeks where one of `keyframe_times` lies between two of `times`.
    """
    while times:
        with closing(video.read_frames(max(start, times[0] - 1.5 / float(video.frame_rate)))) as frames:
            for frame in frames:
                if frame.end <= times[0]:
                    continue
                times = [time for time in times if time >= frame.end]
                yield frame
                if not times or any(frame.time + 0.5 < time < times[0] - 0.1 for time in keyframe_times):
                    break
                if not video.has_timestamps and times[0] - frame.time > SEEK_SECONDS:
                    break
            else:
                return
