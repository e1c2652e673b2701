"""The layers, or the composited RGB, of a plan's frame at any time."""

from collections.abc import Generator, Sequence
from functools import partial
from typing import NamedTuple

import cv2

from compositor.imaging.color import ColorSpace
from compositor.matting.source import PlateSource
from compositor.media.decode.video_reader import VideoReader, seek_with_preroll
from compositor.media.frame import Frame
from compositor.numeric.arrays import ByteImage
from compositor.plan.model import Screen
from compositor.render.compositing.cpu_backend import CpuBackend
from compositor.render.compositing.layer import Backend, SlideLayer
from compositor.render.layer_builder import LEAD_IN_SECONDS, LayerBuilder

MAX_DECODE_AHEAD_SECONDS = 2 * LEAD_IN_SECONDS  # Further ahead, a seek and its lead-in are faster.


class LayeredFrame(NamedTuple):
    """A source frame and its layers. Composite onto a copy, because a reader may return it again."""

    frame: Frame
    layers: list[SlideLayer | None]  # For each screen, or None where the source passes through.


def iterate_layered_frames(
    video: VideoReader,
    plates: PlateSource,
    screens: Sequence[Screen],
    start: float,
    exact_pages: bool = False,
) -> Generator[LayeredFrame]:
    """Yield each frame of `video` with its layers, from the one displayed at `start` seconds on.

    If `start` is after the end, only the last frame is yielded. The mattes first warm up on the preceding
    `LEAD_IN_SECONDS`. `exact_pages` omits annotations and other differences from the deck.
    """
    builders = [LayerBuilder(plates, index, screen, exact_pages) for index, screen in enumerate(screens)]
    frame, frames, _ = seek_with_preroll(video.read_frames, start, LEAD_IN_SECONDS, video.time_range.start)
    try:
        while frame:
            next_frame = next(frames, None)
            is_requested = frame.end > start or next_frame is None
            if is_requested or frame.time >= start - LEAD_IN_SECONDS:
                layers = [builder.build_layer(frame).layer for builder in builders]
                if is_requested:
                    yield LayeredFrame(frame, layers)
            frame = next_frame
    finally:
        frames.close()


class LayeredFrameReader:
    """Reads layered frames in any order. Sequential reads are cheap; a jump costs a seek and a lead-in."""

    def __init__(
        self, video: VideoReader, plates: PlateSource, screens: Sequence[Screen], exact_pages: bool = False
    ) -> None:
        self._iterate_from = partial(iterate_layered_frames, video, plates, screens, exact_pages=exact_pages)
        self._iterator: Generator[LayeredFrame] | None = None
        self._current: LayeredFrame | None = None

    def read_frame(self, time: float) -> LayeredFrame:
        """Return the frame displayed at `time` seconds, or the nearest one."""
        if not (
            self._iterator
            and self._current
            and self._current.frame.time <= time < self._current.frame.end + MAX_DECODE_AHEAD_SECONDS
        ):
            self.close()
            self._iterator = self._iterate_from(time)
            self._current = next(self._iterator)
        while self._current.frame.end <= time and (next_frame := next(self._iterator, None)):
            self._current = next_frame
        return self._current

    def close(self) -> None:
        """Release the decoder. The next `read_frame` opens another."""
        if self._iterator:
            self._iterator.close()
        self._iterator = None
        self._current = None


def composite_to_rgb(
    frame: Frame,
    layers: Sequence[SlideLayer | None],
    color_space: ColorSpace,
    backends: Sequence[Backend] = (),
) -> ByteImage:
    """Return a copy of `frame` with `layers` composited, as (height, width, 3) sRGB.

    `backends` has one for each screen. Pass the same ones for consecutive frames to reuse their caches.
    """
    planes = frame.copy().get_planes()
    for layer, backend in zip(layers, backends or [CpuBackend() for _ in layers], strict=True):
        if layer:
            backend(planes, layer)
    luma, cb, cr = planes
    size = luma.shape[::-1]
    yuv = cv2.merge([luma, cv2.resize(cb, size), cv2.resize(cr, size)])
    return color_space.convert_to_srgb(cv2.transform(yuv, color_space.yuv_to_rgb))
