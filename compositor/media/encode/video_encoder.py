"""Encoding of frames into video segments that can be concatenated without re-encoding."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any, NamedTuple

import av
import av.filter
import cv2
from av.codec.context import Flags
from av.video.frame import PictureType

from compositor.core.errors import InputError
from compositor.imaging.geometry import Size
from compositor.media.color_tags import ColorTags
from compositor.media.decode.video_reader import MAX_FRAME_PIXELS, MAX_FRAME_SIZE, VideoReader
from compositor.media.frame import Frame, RegionOfInterest
from compositor.media.frame_converter import FrameConverter
from compositor.media.pixel_format import CHROMA_422, CHROMA_444, PixelFormat

CODEC_LIBRARY_VERSION = av.__version__
CV_CPU_AVX_512F = 13  # OpenCV's identifier of this CPU feature.
FF_QP2LAMBDA = 118  # FFmpeg's `global_quality` is the quantizer times this factor.
PRORES_BIT_DEPTH = 10
PRORES_PROFILE_BY_SUBSAMPLING = {CHROMA_422: "3", CHROMA_444: "4"}  # 422 HQ and 4444.
MAX_GOP_FRAMES = 250  # The default of x264.
ROI_QUANTIZER_OFFSET = -0.06  # A fraction of the quantizer's range: three steps finer.
# The offset applies to this many frames after the region changes. One of them is a reference frame, and
# later frames inherit its quality at no cost.
ROI_FRAME_COUNT = 4


@dataclass(frozen=True)
class EncoderSettings:
    """The encoder's configuration, apart from the timing, which is the source video's."""

    encoder: str  # An FFmpeg encoder name, or "prores".
    size: Size
    pixel_aspect_ratio: Fraction
    frame_format: PixelFormat  # Of the frames that are passed to `encode_frames`.
    color_tags: ColorTags  # Likewise.
    crf: float  # Hardware encoders use it as their constant quality level. ProRes ignores it.
    speed_preset: str  # For x264 and x265.
    thread_count: int

    @property
    def is_prores(self) -> bool:
        return self.encoder == "prores"

    @property
    def codec_name(self) -> str:
        """The encoder's name in FFmpeg."""
        return "prores_aw" if self.is_prores else self.encoder

    @property
    def encoded_format(self) -> PixelFormat:
        """The format of the encoded frames. ProRes is 10-bit, and at least 4:2:2."""
        if not self.is_prores:
            return self.frame_format
        return PixelFormat(PRORES_BIT_DEPTH, min(self.frame_format.subsampling, CHROMA_422))

    @property
    def encoded_tags(self) -> ColorTags:
        """The color tags of the encoded frames, which differ from `color_tags` only for ProRes."""
        return self.color_tags.to_prores() if self.is_prores else self.color_tags


class EncodedFrame(NamedTuple):
    """One video packet. Times are in the source's time base."""

    pts: int
    duration_ticks: int
    is_keyframe: bool
    data: bytes


class EncodedSegment(NamedTuple):
    """A run of frames that starts with a keyframe and refers to no frame outside itself."""

    extradata: bytes  # The codec's global header.
    frames: list[EncodedFrame]  # In decoding order.


def encode_frames(
    frames: Iterable[Frame], keyframe_times: Sequence[float], source: VideoReader, settings: EncoderSettings
) -> EncodedSegment:
    """Encode `frames` with a new encoder instance, and a finer quantizer in their regions of interest.

    The first frame at or after each of `keyframe_times`, in seconds, becomes a keyframe.
    """
    codec = open_encoder(source, settings)
    get_roi_filter = lru_cache(1)(partial(_build_roi_filter, source.time_base, settings))
    converter = FrameConverter(settings.color_tags.color_range)
    encoded_format = settings.encoded_format
    color_tags = settings.encoded_tags
    encoded_frames = list[EncodedFrame]()
    duration_by_pts = dict[int, int]()  # The encoder does not pass durations through.
    pending_times = sorted(keyframe_times)
    frames_since_keyframe = MAX_GOP_FRAMES
    age_by_region = dict[RegionOfInterest, int]()  # Frames since each region last changed.

    def encode_av_frame(av_frame: av.VideoFrame | None) -> list[EncodedFrame]:
        return [
            EncodedFrame(packet.pts or 0, duration_by_pts[packet.pts or 0], packet.is_keyframe, bytes(packet))
            for packet in codec.encode(av_frame)
        ]

    for frame in frames:
        later_times = [time for time in pending_times if time > frame.time]
        is_keyframe = later_times != pending_times or frames_since_keyframe >= MAX_GOP_FRAMES
        pending_times = later_times
        frames_since_keyframe = 1 if is_keyframe else frames_since_keyframe + 1
        age_by_region = {region: age_by_region.get(region, -1) + 1 for region in frame.regions_of_interest}
        duration_by_pts[frame.pts] = frame.duration_ticks
        converted_frame = converter.convert_frame(frame, encoded_format, color_tags.color_range)
        av_frame = _tag_frame(converted_frame, is_keyframe, source.time_base, color_tags)
        boxes = [region.box for region, age in age_by_region.items() if is_keyframe or age < ROI_FRAME_COUNT]
        if boxes:
            roi_filter = get_roi_filter(tuple(boxes))
            roi_filter.vpush(av_frame)
            av_frame = roi_filter.vpull()
        encoded_frames += encode_av_frame(av_frame)
    encoded_frames += encode_av_frame(None)
    return EncodedSegment(codec.extradata or b"", encoded_frames)


def open_encoder(source: VideoReader, settings: EncoderSettings) -> av.VideoCodecContext:
    """Return an open encoder, or raise InputError if the size is too large or the encoder is unavailable."""
    if math.prod(settings.size) > MAX_FRAME_PIXELS:
        width, height = settings.size
        max_width, max_height = MAX_FRAME_SIZE
        raise InputError(
            f"the output resolution {width}x{height} is over the limit of {max_width}x{max_height}: "
            "lower --height"
        )
    try:
        codec = av.CodecContext.create(settings.codec_name, "w")
        assert isinstance(codec, av.VideoCodecContext)
        configure_encoder(codec, source, settings)
        codec.open()
    except (av.FFmpegError, ValueError) as error:
        raise InputError(
            f"the encoder {settings.encoder} does not open on this machine: "
            "check its hardware and driver, or omit --encoder"
        ) from error
    return codec


def configure_encoder(codec: av.VideoCodecContext, source: VideoReader, settings: EncoderSettings) -> None:
    """Apply `settings` to the unopened `codec`.

    Encoders with equal settings produce equal extradata, so their segments can share one track.
    """
    codec_options = _build_codec_options(settings)
    if source.color_space.chroma_site[0]:
        codec_options["chroma_sample_location"] = "center"
    codec.options = codec_options
    codec.width, codec.height = settings.size
    codec.pix_fmt = "nv12" if settings.encoder.endswith("qsv") else settings.encoded_format.name
    codec.thread_type = "FRAME"
    codec.thread_count = settings.thread_count
    codec.time_base = source.time_base
    codec.framerate = source.frame_rate
    codec.sample_aspect_ratio = settings.pixel_aspect_ratio
    settings.encoded_tags.apply_to(codec)
    codec.flags |= Flags.global_header
    if settings.encoder == "libx265" or settings.encoder.startswith("hevc"):
        codec.codec_tag = "hvc1"  # The only HEVC tag that Apple's players accept.


def _build_codec_options(settings: EncoderSettings) -> dict[str, Any]:
    """Return the FFmpeg options that are specific to `settings.encoder`."""
    software_options = {"preset": settings.speed_preset, "crf": str(settings.crf), "forced-idr": "1"}
    if settings.encoder == "libx264":
        # x264's AVX-512 rate control reads uninitialized memory, so its output would be nondeterministic.
        has_avx512 = int(cv2.checkHardwareSupport(CV_CPU_AVX_512F))
        return software_options | {"x264-params": f"stitchable=1:cpu-independent={has_avx512}"}
    if settings.encoder == "libx265":
        return software_options | {"x265-params": "log-level=none:open-gop=0:info=0"}
    if settings.is_prores:
        return {"profile": PRORES_PROFILE_BY_SUBSAMPLING[settings.encoded_format.subsampling]}
    quantizer = str(round(settings.crf))
    videotoolbox_quality = 101 - 2 * min(50, round(settings.crf))  # From 1 to 100, and higher is better.
    options_by_driver = {
        "nvenc": {"rc": "vbr", "cq": quantizer, "b": "0", "forced-idr": "1"},
        "qsv": {"global_quality": quantizer, "forced_idr": "1"},
        "amf": {"rc": "cqp", "qp_i": quantizer, "qp_p": quantizer, "forced_idr": "1"},
        "videotoolbox": {"flags": "+qscale", "global_quality": str(FF_QP2LAMBDA * videotoolbox_quality)},
    }
    # Without B-frames, no driver exceeds the reordering delay that concatenation assumes.
    return {"bf": "0", "g": str(MAX_GOP_FRAMES)} | options_by_driver[settings.encoder.partition("_")[2]]


def _tag_frame(frame: Frame, is_keyframe: bool, time_base: Fraction, color_tags: ColorTags) -> av.VideoFrame:
    """Set the picture type, timing and color tags on `frame.av_frame` in place, and return it."""
    av_frame = frame.av_frame
    # The type is always set, because x264 would otherwise reuse the one from the source.
    av_frame.pict_type = PictureType.I if is_keyframe else PictureType.NONE
    av_frame.pts = frame.pts
    av_frame.duration = frame.duration_ticks
    av_frame.time_base = time_base
    color_tags.apply_to(av_frame)  # ProRes stores them in every frame.
    return av_frame


def _build_roi_filter(
    time_base: Fraction, settings: EncoderSettings, boxes: tuple[tuple[int, ...], ...]
) -> av.filter.Graph:
    """Build a filter graph that tags `boxes` of each frame with `ROI_QUANTIZER_OFFSET`, for the encoder.

    Each box is the left, top, width and height of a region of interest, in pixels.
    """
    width, height = settings.size
    color_tags = settings.encoded_tags
    graph = av.filter.Graph()
    graph.link_nodes(
        graph.add(
            "buffer",
            f"video_size={width}x{height}:pix_fmt={settings.encoded_format.name}:time_base={time_base}"
            f":colorspace={color_tags.matrix}:range={color_tags.color_range}",
        ),
        *(graph.add("addroi", ":".join(map(str, (*box, ROI_QUANTIZER_OFFSET)))) for box in boxes),
        graph.add("buffersink"),
    ).configure()
    return graph
