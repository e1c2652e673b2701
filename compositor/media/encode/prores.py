"""ProRes output of an overlay or a matte for an editor's timeline, with the recording's frame times."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import av
import cv2
import numpy as np

from compositor.imaging.color import NEUTRAL_CHROMA
from compositor.media.decode.keyframes import read_packet_index
from compositor.media.decode.video_reader import VideoReader
from compositor.media.encode.timing import OutputTiming
from compositor.media.encode.video_encoder import FF_QP2LAMBDA
from compositor.media.frame import Frame
from compositor.media.frame_converter import (
    LIMITED_BLACK_LEVEL,
    LIMITED_CHROMA_EXCURSION,
    LIMITED_LUMA_EXCURSION,
)
from compositor.media.metadata import SIGNATURE
from compositor.numeric.arrays import Indices, Plane

# A fixed quantizer is several times as fast as rate control, and spends no bits on empty areas.
QUANTIZER = 3
NEUTRAL_CHROMA_10_BIT = 512
ALPHA_LOOKUP_TABLE = np.round(np.arange(256) * 1023 / 255).astype(np.uint16)  # Alpha is full range.

ProResFrame = tuple[Frame, list[Plane]]
"""A source frame, for its timing, and planes of the frame's size: Y', Cb, Cr and alpha, or one matte."""


def write_prores(
    path: Path, source: VideoReader, layers: Iterator[ProResFrame], has_alpha: bool, timecode: str
) -> None:
    """Write `layers` to the QuickTime file `path`, with the size, color tags and frame times of `source`.

    With `has_alpha`, each has full-resolution 8-bit Y', Cb, Cr and straight alpha, and the file is ProRes
    4444. Otherwise each has one matte from 0 to 255, and the file is grayscale ProRes 422. The first frame is
    at time 0, and has the SMPTE timecode `timecode`.
    """
    if has_alpha:
        pixel_format = "yuva444p10le"
        lookup_tables = _build_lookup_tables(source.color_space.full_range)
    else:
        pixel_format = "yuv422p10le"
        lookup_tables = _build_lookup_tables(is_full_range=True)[:1]
    codec_options = {
        "profile": "4444" if has_alpha else "standard",
        "vendor": "apl0",
        "global_quality": str(QUANTIZER * FF_QP2LAMBDA),
    }
    first_layer = next(layers)
    timing = OutputTiming.from_frames(
        source, _list_frame_pts(source), start_pts=first_layer[0].pts, can_repeat_frames=True
    )
    color_tags = source.normalizer.color_tags.to_prores()
    with av.open(str(path.resolve()), "w", "mov") as output:
        stream = output.add_stream("prores_ks", rate=timing.frame_rate, options=codec_options)
        assert isinstance(stream, av.VideoStream)
        stream.metadata.update(timecode=timecode, handler_name=SIGNATURE)
        codec = stream.codec_context
        codec.width, codec.height = source.size
        codec.pix_fmt = pixel_format
        codec.time_base = timing.time_base
        codec.sample_aspect_ratio = source.normalizer.pixel_aspect_ratio
        color_tags.apply_to(codec)
        codec.thread_type = "SLICE"  # Each frame's packet then arrives at once, so its duration is known.
        for frame, planes in chain([first_layer], layers):
            av_frame = _convert_planes(planes, lookup_tables, source, pixel_format)
            color_tags.apply_to(av_frame)  # ProRes stores them in every frame.
            av_frame.time_base = timing.time_base
            for pts, duration_ticks in timing.list_intervals(frame.pts, frame.duration_ticks):
                av_frame.pts = pts
                for packet in stream.encode(av_frame):
                    packet.duration = duration_ticks
                    output.mux(packet)
        output.mux(stream.encode(None))


def _list_frame_pts(source: VideoReader) -> list[int]:
    """Return the ascending pts of the frames in `source.time_range`, or [] if its packets lack them."""
    packet_index = read_packet_index(source)
    start, end = source.time_range
    all_pts = packet_index.pts.tolist() if packet_index else []
    return [pts for pts in all_pts if start <= source.to_seconds(pts) < end]


def _convert_planes(
    planes: list[Plane], lookup_tables: list[Indices], source: VideoReader, pixel_format: str
) -> av.VideoFrame:
    """Return a 10-bit frame of the 8-bit `planes`. A plane without a lookup table is neutral chroma.

    `lookup_tables` has a uint16 (256,) table from 8 to 10 bits for each of the first planes of
    `pixel_format`.
    """
    av_frame = av.VideoFrame(*source.size, pixel_format)
    for index, av_plane in enumerate(av_frame.planes):
        padded_rows = np.frombuffer(av_plane, np.uint16).reshape(av_plane.height, -1)  # type: ignore[call-overload]
        if index < len(lookup_tables):
            padded_rows[:, : av_plane.width] = cv2.LUT(planes[index], lookup_tables[index])
        else:
            padded_rows[:, : av_plane.width] = NEUTRAL_CHROMA_10_BIT
    return av_frame


def _build_lookup_tables(is_full_range: bool) -> list[Indices]:
    """Return uint16 (256,) tables from 8 to 10 bits for Y', Cb, Cr and alpha.

    `is_full_range` describes the input. ProRes is always limited range.
    """
    codes = np.arange(256.0)
    luma = chroma = codes
    if is_full_range:
        luma = LIMITED_BLACK_LEVEL + codes * LIMITED_LUMA_EXCURSION / 255
        chroma = NEUTRAL_CHROMA + (codes - NEUTRAL_CHROMA) * LIMITED_CHROMA_EXCURSION / 255
    return [*(np.round(4 * table).astype(np.uint16) for table in (luma, chroma, chroma)), ALPHA_LOOKUP_TABLE]
