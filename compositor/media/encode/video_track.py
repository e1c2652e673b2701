"""The output's video track: concatenated segments, or a stream copy of the source."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, dropwhile
from typing import NamedTuple, Protocol

import av
from av.bitstream import BitStreamFilterContext
from av.container import InputContainer, OutputContainer

from compositor.core.errors import OutputError
from compositor.media.decode.packets import read_packets
from compositor.media.decode.video_reader import VideoReader
from compositor.media.encode.timing import OutputTiming
from compositor.media.encode.video_encoder import EncodedSegment, EncoderSettings, configure_encoder

ENCODER_REORDER_FRAMES = 2  # The longest reordering delay of the encoders that this package configures.
MAX_REORDER_FRAMES = 16  # The longest that H.264 and HEVC allow.
COPYABLE_VIDEO_CODECS = ("h264", "hevc", "av1", "vp9", "mpeg4")
# These replace the source container's tag. Apple's players accept no other one for HEVC.
MP4_TAG_BY_CODEC = {"h264": "avc1", "hevc": "hvc1"}
# AVCHD writes the location, the time and the camera model into an SEI message of every frame.
AVCHD_METADATA_MARKER = b"MDPM"
# The NAL unit types of SEI. In any other codec, these numbers denote coded image data.
SEI_UNIT_TYPES_BY_CODEC = {"h264": "6", "hevc": "39|40"}


class VideoPacket(NamedTuple):
    packet: av.Packet  # On the output's timeline.
    source_pts: int  # The frame's time in the recording, in the source's time base.


class VideoTrack(Protocol):
    """A source of encoded video for the muxer."""

    @property
    def pts_range(self) -> range:
        """From the first frame's pts to the end of the last frame, in the source's time base."""

    def add_stream(self, output: OutputContainer) -> av.VideoStream:
        """Add a video stream with this track's codec parameters and time base to `output`."""

    def read_packets(self, stream: av.VideoStream) -> Iterator[VideoPacket]:
        """Yield the packets in decoding order, assigned to the `stream` that `add_stream` returned."""


def get_output_start_pts(source: VideoReader, pts_range: range) -> int:
    """Return the source pts that becomes time 0 of an output whose frames span `pts_range`.

    That is the first frame's pts if `source.time_range` starts after 0, and otherwise 0.
    """
    return pts_range.start if source.time_range.start else 0


@dataclass(frozen=True)
class ConcatenatedTrack:
    """The `VideoTrack` of segments that were all encoded from `source` with `settings`."""

    segments: Iterable[EncodedSegment]  # In presentation order. It is iterated once.
    pts_range: range
    source: VideoReader
    settings: EncoderSettings
    timing: OutputTiming

    def add_stream(self, output: OutputContainer) -> av.VideoStream:
        """Add a video stream to `output`, configured like the segments' encoder to get their header."""
        stream = output.add_stream(self.settings.codec_name, rate=self.timing.frame_rate)
        assert isinstance(stream, av.VideoStream)
        configure_encoder(stream.codec_context, self.source, self.settings)
        stream.time_base = self.timing.time_base
        return stream

    def read_packets(self, stream: av.VideoStream) -> Iterator[VideoPacket]:
        """Yield the packets of all segments in decoding order, retimed by `timing` and assigned to `stream`.

        Each gets a new dts, because a segment's own would overlap the previous segment's. Raise `OutputError`
        if a segment's codec header differs from that of `stream`.
        """
        reorder_frames = 0 if self.settings.is_prores else ENCODER_REORDER_FRAMES
        dts_heap: list[int] = []  # The pts values that have not been used as a dts yet.
        for segment in self.segments:
            if segment.extradata != (stream.codec_context.extradata or b""):
                raise OutputError(
                    f"a chunk was encoded by another build of {self.settings.codec_name}: "
                    "install the same version of av on every machine"
                )
            for frame in segment.frames:
                intervals = self.timing.list_intervals(frame.pts, frame.duration_ticks)
                for repetition, (pts, duration_ticks) in enumerate(intervals):
                    if not dts_heap:
                        dts_heap = [pts - duration_ticks * delay for delay in range(reorder_frames, 0, -1)]
                    packet = av.Packet(frame.data)
                    packet.stream = stream
                    packet.time_base = self.timing.time_base
                    packet.pts = pts
                    packet.dts = heapq.heappushpop(dts_heap, pts)
                    packet.duration = duration_ticks
                    packet.is_keyframe = frame.is_keyframe
                    yield VideoPacket(packet, frame.pts + repetition * frame.duration_ticks // len(intervals))


@dataclass(frozen=True)
class StreamCopyTrack:
    """The `VideoTrack` of the source's packets, from its first keyframe on, without re-encoding."""

    source: VideoReader
    keep_metadata: bool  # Whether AVCHD camera metadata stays in the bitstream.
    is_damaged: bool  # If so, the packets that do not decode are omitted, because players stop at them.

    @property
    def pts_range(self) -> range:
        """From 0 to the container's duration, in the source's time base."""
        return range(self.source.to_ticks(self.source.container_duration_seconds))

    def add_stream(self, output: OutputContainer) -> av.VideoStream:
        """Add a video stream with the source's codec parameters, and without its tags, to `output`."""
        with self.source.recording.open() as container:
            source_stream = container.streams[self.source.stream_index]
            stream = output.add_stream_from_template(source_stream, opaque=True)
            if self._sei_filter_description:
                # The filter writes Annex B, so the muxer needs its codec parameters instead of the source's.
                BitStreamFilterContext(self._sei_filter_description, source_stream, stream)
        assert isinstance(stream, av.VideoStream)
        stream.metadata.clear()
        stream.time_base = self.source.time_base
        if codec_tag := MP4_TAG_BY_CODEC.get(self.source.codec_name):
            stream.codec_context.codec_tag = codec_tag
        return stream

    def read_packets(self, stream: av.VideoStream) -> Iterator[VideoPacket]:
        """Yield the source's packets, assigned to `stream`, with the strictly increasing dts that MP4 needs.

        Timestamps are shifted by `source.start_pts`. AVCHD camera metadata is removed unless `keep_metadata`.
        """
        with self.source.recording.open() as container:
            packets = self._read_source_packets(container)
            if self._sei_filter_description:
                source_stream = container.streams[self.source.stream_index]
                sei_filter = BitStreamFilterContext(self._sei_filter_description, source_stream)
                packets = chain.from_iterable(map(sei_filter.filter, packets))
            output_dts = None
            for packet in packets:
                pts = (packet.pts or 0) - self.source.start_pts
                if packet.dts is None:  # The first frames of a Matroska file have none.
                    dts = pts - MAX_REORDER_FRAMES * self.source.frame_duration_ticks
                else:
                    dts = packet.dts - self.source.start_pts
                output_dts = dts if output_dts is None else max(dts, output_dts + 1)
                packet.pts = max(pts, output_dts)
                packet.dts = output_dts
                packet.time_base = self.source.time_base
                packet.stream = stream
                yield VideoPacket(packet, pts)

    @cached_property
    def _sei_filter_description(self) -> str | None:
        """The bitstream filter that removes the camera metadata, or None if there is none to remove."""
        unit_types = SEI_UNIT_TYPES_BY_CODEC.get(self.source.codec_name)
        if self.keep_metadata or not unit_types:
            return None
        with self.source.recording.open() as container:
            first_packet = next(self._read_source_packets(container), None)
        has_metadata = first_packet is not None and AVCHD_METADATA_MARKER in bytes(first_packet)
        return f"filter_units=remove_types={unit_types}" if has_metadata else None

    def _read_source_packets(self, container: InputContainer) -> Iterator[av.Packet]:
        """Return the video packets that have a pts, from the first keyframe on.

        If `is_damaged`, each is decoded, and omitted if that fails.
        """
        packets = (
            packet
            for packet in read_packets(container)
            if packet and packet.stream_index == self.source.stream_index and packet.pts is not None
        )
        from_keyframe = dropwhile(lambda packet: not packet.is_keyframe, packets)
        return filter(_is_decodable, from_keyframe) if self.is_damaged else from_keyframe


def _is_decodable(packet: av.Packet) -> bool:
    """Decode `packet`, and return whether that succeeded. Call this for each packet of a stream, in order."""
    try:
        packet.decode()
    except av.FFmpegError:
        return False
    return True


def get_stream_copy_obstacle(source: VideoReader) -> str:
    """Return why the video of `source` cannot be copied into an MP4, or "" if it can."""
    if source.time_range.start or source.time_range.end < source.container_duration_seconds:
        return "the range from --start to --end would not start and end on keyframes"
    if source.codec_name not in COPYABLE_VIDEO_CODECS:
        return f"MP4 players do not support {source.codec_name}"
    return "" if source.has_timestamps else "its frames have no timestamps"
