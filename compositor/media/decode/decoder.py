"""Error-tolerant video decoding, which reports where data was lost."""

from collections.abc import Callable, Iterator

import av
from av.container import InputContainer

from compositor.media.decode.packets import Timestamped, read_packets
from compositor.media.decode.parameters import DecodeParameters
from compositor.media.decode.recording import to_fraction


class VideoDecoder:
    """One decoding pass over `stream`, from the container's current position.

    Timestamps are the stream's own, in its time base. They are not shifted to start at 0.

    Attributes:
        has_timestamps: False if the first decoded frame had no timestamp, as in a raw H.264 stream. Frames
            without one are spaced by `frame_duration_ticks`.
    """

    def __init__(
        self,
        container: InputContainer,
        stream: av.VideoStream,
        frame_duration_ticks: int,
        parameters: DecodeParameters,
    ) -> None:
        self._container = container
        self._stream = stream
        self._frame_duration_ticks = frame_duration_ticks
        self._parameters = parameters
        # AVI stores no pts, and those that FFmpeg generates are out of order with B-frames, so dts is used.
        self._is_avi = container.format.name == "avi"
        self._has_unreported_loss = False
        self._end_seconds_by_stream: dict[int, float] = {}
        self.has_timestamps = True

    def decode_frames(self, skip_to_keyframe: bool) -> Iterator[Timestamped[av.VideoFrame]]:
        """Yield every frame that decodes, in presentation order, and mark those that follow lost data.

        `skip_to_keyframe` discards the packets before the first keyframe, as is needed after a seek.
        """
        self._stream.codec_context.skip_frame = "DEFAULT"
        pts = -self._frame_duration_ticks
        for av_frame in self._demux_and_decode(skip_to_keyframe):
            stored_pts = av_frame.dts if self._is_avi or av_frame.pts is None else av_frame.pts
            self.has_timestamps &= stored_pts is not None or pts >= 0
            pts = pts + self._frame_duration_ticks if stored_pts is None else stored_pts
            yield Timestamped(av_frame, pts, self._has_unreported_loss)
            self._has_unreported_loss = False

    def decode_keyframes(
        self, keyframe_packets: Iterator[av.Packet], is_selected: Callable[[int], bool], stop_pts: int
    ) -> Iterator[Timestamped[av.VideoFrame]]:
        """Decode those of `keyframe_packets` before `stop_pts` for which `is_selected(pts)` is true.

        Both timestamps are the stream's own. `is_selected` is called before the keyframe is decoded.
        """
        self._stream.codec_context.skip_frame = "NONKEY"
        for packet in keyframe_packets:
            packet.pts = packet.dts if self._is_avi or packet.pts is None else packet.pts
            if packet.pts is None:
                continue
            if packet.pts >= stop_pts:
                break
            if is_selected(packet.pts):
                yield from (
                    Timestamped(av_frame, av_frame.pts or 0) for av_frame in self._decode_packet(packet)
                )
        yield from (Timestamped(av_frame, av_frame.pts or 0) for av_frame in self._decode_packet(None))

    def is_truncated(self) -> bool:
        """Return whether the file ends in damage or before its stated duration. Call it after decoding."""
        stated_seconds = (self._container.duration or 0) / av.time_base
        if self._is_avi:
            stated_seconds = float(self._stream.frames * to_fraction(self._stream.time_base))
        end_seconds = max(self._end_seconds_by_stream.values(), default=0)
        ends_early = end_seconds < stated_seconds - self._parameters.max_duration_shortfall_seconds
        return self._has_unreported_loss or (self.has_timestamps and ends_early)

    def _demux_and_decode(self, skip_to_keyframe: bool) -> Iterator[av.VideoFrame]:
        """Yield the decoded frames, recording each stream's end time and any data loss.

        With `skip_to_keyframe`, the video packets before the first keyframe are discarded.
        """
        for packet in read_packets(self._container):
            if packet is None:
                self._has_unreported_loss = True
                continue
            self._track_stream_end(packet)
            if packet.stream_index == self._stream.index and (packet.is_keyframe or not skip_to_keyframe):
                skip_to_keyframe = False
                self._has_unreported_loss |= packet.is_corrupt
                yield from self._decode_packet(packet)
        yield from self._decode_packet(None)

    def _decode_packet(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        """Decode `packet`, or flush the decoder if it is None. An error is recorded as a loss."""
        try:
            return self._stream.codec_context.decode(packet)
        except av.FFmpegError:
            self._has_unreported_loss = True
            return []

    def _track_stream_end(self, packet: av.Packet) -> None:
        """Advance the end time of the stream of `packet`, and record a gap in an audio stream as a loss."""
        if packet.pts is None or not packet.stream:
            return
        seconds_per_tick = float(packet.time_base)
        start = packet.pts * seconds_per_tick
        end = start + (packet.duration or 0) * seconds_per_tick
        previous_end = self._end_seconds_by_stream.get(packet.stream_index, start)
        if packet.stream.type == "audio" and start > previous_end + self._parameters.max_audio_gap_seconds:
            self._has_unreported_loss = True
        self._end_seconds_by_stream[packet.stream_index] = max(previous_end, end)
