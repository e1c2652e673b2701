"""Conversion of decoded frames to upright, progressive SDR in one pixel format."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import chain, groupby

import av
import av.filter
import numpy as np

from compositor.imaging.color import ColorSpace
from compositor.imaging.geometry import Size
from compositor.media.color_tags import (
    BT709,
    BT2020,
    COLOR_RANGE_FULL,
    HDR_TRANSFERS,
    RED_BLUE_WEIGHTS_BY_MATRIX,
    SDR_BT709_TAGS,
    ColorTags,
)
from compositor.media.decode.recording import to_fraction
from compositor.media.decode.tone_mapping import HDR_BIT_DEPTH, tone_map_frame
from compositor.media.frame import Frame
from compositor.media.pixel_format import CHROMA_444, WORKING_FORMAT, PixelFormat

CENTERED_CHROMA_CODECS = ("mjpeg", "mpeg1video")

FilterSpec = tuple[str, str | None]
"""The name of an FFmpeg filter, and its arguments."""

# The keys are the signs of the 2x2 linear part of a display matrix, in row-major order.
FILTERS_BY_ORIENTATION: dict[tuple[int, ...], list[FilterSpec]] = {
    (-1, 0, 0, 1): [("hflip", None)],
    (1, 0, 0, -1): [("vflip", None), ("copy", None)],  # vflip alone only negates the row stride.
    (-1, 0, 0, -1): [("vflip", None), ("hflip", None)],
    (0, 1, -1, 0): [("transpose", "clock")],
    (0, -1, 1, 0): [("transpose", "cclock")],
    (0, 1, 1, 0): [("transpose", "cclock_flip")],
    (0, -1, -1, 0): [("transpose", "clock_flip")],
}


class FrameNormalizer:
    """Rotates, deinterlaces, tone-maps and converts frames. The stream's first frame determines how.

    Attributes:
        is_interlaced: Whether the source is interlaced.
        native_format: The pixel format that keeps the source's bit depth and chroma resolution.
        size: The displayed (width, height), rounded up to even numbers.
        pixel_aspect_ratio: A pixel's width divided by its height.
        color_tags: Those of the normalized frames, with which to tag the output.
        color_space: The conversion between the normalized Y'CbCr and R'G'B'.
    """

    def __init__(self, stream: av.VideoStream, first_frame: av.VideoFrame) -> None:
        """Derive the conversion from `first_frame`, the first decoded frame of `stream`."""
        self.is_interlaced = bool(first_frame.interlaced_frame)
        self._orientation_filters = _get_orientation_filters(first_frame)
        width, height = first_frame.width, first_frame.height
        self.pixel_aspect_ratio = to_fraction(stream.sample_aspect_ratio or Fraction(1))
        if any(name == "transpose" for name, _ in self._orientation_filters):
            width, height = height, width
            self.pixel_aspect_ratio = 1 / self.pixel_aspect_ratio
        self._display_size = (width, height)
        self.size: Size = (width + width % 2, height + height % 2)

        self._source_tags = ColorTags.from_frame(first_frame)
        self.color_tags = self._source_tags
        self.native_format = PixelFormat.from_video_format(first_frame.format)
        self._is_hdr = self._source_tags.transfer in HDR_TRANSFERS
        if self._is_hdr:
            self.color_tags = SDR_BT709_TAGS
        self.color_space = ColorSpace(
            *RED_BLUE_WEIGHTS_BY_MATRIX[self.color_tags.matrix],
            full_range=self.color_tags.color_range == COLOR_RANGE_FULL,
            chroma_site=(0.5 if stream.codec_context.name in CENTERED_CHROMA_CODECS else 0.0, 0.5),
            wide_gamut=self.color_tags.wide_gamut,
        )

    def normalize_frames(
        self, frames: Iterator[Frame], pixel_format: PixelFormat = WORKING_FORMAT
    ) -> Iterator[Frame]:
        """Yield each of the decoded `frames` upright, progressive and SDR, at `size` in `pixel_format`.

        The input's size and format may change midway. The timing is unchanged.
        """
        filtered_format = replace(pixel_format, bit_depth=HDR_BIT_DEPTH) if self._is_hdr else pixel_format
        for _, group in groupby(frames, _get_frame_format):
            converted_frames: Iterator[Frame] = group
            first_frame = next(converted_frames)
            converted_frames = chain([first_frame], converted_frames)
            if filters := self._build_filter_chain(first_frame.av_frame, filtered_format):
                converted_frames = _apply_filters(converted_frames, first_frame.av_frame, filters)
            for frame in converted_frames:
                av_frame = frame.av_frame
                if self._is_hdr:
                    is_wide_gamut = self._source_tags.primaries != BT709
                    av_frame = tone_map_frame(
                        av_frame, self._source_tags.transfer, is_wide_gamut, pixel_format
                    )
                yield replace(frame, av_frame=av_frame, pixel_format=pixel_format)

    def _build_filter_chain(self, template: av.VideoFrame, pixel_format: PixelFormat) -> list[FilterSpec]:
        """Return the filters that normalize frames like `template` to `pixel_format`, if they need any."""
        filters: list[FilterSpec] = []
        if self.is_interlaced:
            filters.append(("bwdif", "mode=send_frame:deint=interlaced"))
        filters += self._orientation_filters
        has_size = (template.width, template.height) == self.size
        has_range = self._source_tags.color_range == self.color_tags.color_range
        output_matrix = BT2020 if self._is_hdr else self.color_tags.matrix  # Tone mapping requires BT.2020.
        has_matrix = self._source_tags.matrix == output_matrix
        if (
            not filters
            and has_size
            and has_range
            and has_matrix
            and template.format.name == pixel_format.name
        ):
            return []

        # With "auto", the scaler would assume BT.601 for an untagged frame, and convert it from that.
        is_tagged = template.colorspace in RED_BLUE_WEIGHTS_BY_MATRIX or template.format.is_rgb
        input_matrix = "auto" if is_tagged else self._source_tags.matrix
        width, height = self._display_size
        matrices = f"in_color_matrix={input_matrix}:out_color_matrix={output_matrix}"
        filters.append(("scale", f"{width}:{height}:{matrices}:out_range={self.color_tags.color_range}"))
        if self._display_size != self.size:
            # An odd size is padded by repeating the last row or column. Scaling would shift the pixels.
            padded_width, padded_height = self.size
            filters += [
                ("format", replace(pixel_format, subsampling=CHROMA_444).name),
                ("pad", f"{padded_width}:{padded_height}"),
                ("fillborders", f"right={padded_width - width}:bottom={padded_height - height}"),
            ]
        return [*filters, ("format", pixel_format.name)]


def _get_frame_format(frame: Frame) -> tuple[int, int, str]:
    """Return the width, height and FFmpeg pixel format name of the decoded `frame`."""
    return frame.av_frame.width, frame.av_frame.height, frame.av_frame.format.name


def _get_orientation_filters(av_frame: av.VideoFrame) -> list[FilterSpec]:
    """Return the filters that apply the display matrix of `av_frame`, to the nearest right angle."""
    side_data = av_frame.side_data.get("DISPLAYMATRIX")  # type: ignore[call-overload]
    if side_data is None:
        return []
    linear_part = np.frombuffer(bytes(side_data), np.int32).reshape(3, 3)[:2, :2].ravel()
    signs = np.rint(linear_part / max(np.abs(linear_part).max(), 1)).astype(int).tolist()
    return FILTERS_BY_ORIENTATION.get(tuple(signs), [])


def _apply_filters(
    frames: Iterator[Frame], template: av.VideoFrame, filters: list[FilterSpec]
) -> Iterator[Frame]:
    """Yield `frames`, which have the format of `template`, after `filters`.

    The filters must return exactly one frame for each input frame, but may delay it.
    """
    source_arguments = (
        f"video_size={template.width}x{template.height}:pix_fmt={template.format.name}"
        ":time_base=1/25:pixel_aspect=1"  # Placeholders, because each Frame keeps its own timing.
        f":colorspace={int(template.colorspace)}:range={int(template.color_range)}"
    )
    graph = av.filter.Graph()
    graph.link_nodes(
        graph.add("buffer", source_arguments),
        *(graph.add(name, arguments) for name, arguments in filters),
        graph.add("buffersink"),
    ).configure()
    pending_frames = deque[Frame]()
    for frame in chain(frames, [None]):  # None flushes the graph.
        if frame:
            pending_frames.append(frame)
        graph.vpush(frame.av_frame if frame else None)
        with suppress(av.BlockingIOError, av.EOFError):
            while pending_frames:
                av_frame = graph.vpull()
                yield replace(pending_frames.popleft(), av_frame=av_frame)
