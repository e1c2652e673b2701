"""Reading the packets of one audio, subtitle or data track, retimed to the output's timeline."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import av
from av.stream import Discard

from compositor.media.decode.packets import Timestamped, read_packets, repair_timestamps
from compositor.media.decode.recording import to_fraction
from compositor.media.decode.video_reader import VideoReader


@dataclass(frozen=True)
class TrackReader:
    """Reads tracks of the recording of `video` for the time range that the output covers.

    Attributes:
        start_seconds: The time in the recording that becomes time 0.
        duration_seconds: Infinite if the range extends to the end of the recording.
        is_damaged: Whether decoding the video found damage, in which case the audio is not safe to copy.
    """

    video: VideoReader
    start_seconds: Fraction
    duration_seconds: float
    is_damaged: bool

    def read_packets(self, stream_index: int, monotonic: bool = True) -> Iterator[av.Packet]:
        """Yield the intact packets of a stream, from the start of the file to the end of the range.

        Packets before `start_seconds` have negative timestamps. `monotonic` repairs the timestamps so that
        they strictly increase, which is wrong for subtitles, whose cues may start together.
        """
        with self.video.recording.open() as container:
            for stream in container.streams:
                stream.discard = Discard.default if stream.index == stream_index else Discard.all
            time_base = to_fraction(container.streams[stream_index].time_base)
            offset_ticks = round((self.video.origin_seconds + self.start_seconds) / time_base)
            entries: Iterator[Timestamped[av.Packet]] = (
                Timestamped(packet, pts - offset_ticks)
                for packet in read_packets(container)
                if packet is not None and packet.stream_index == stream_index and not packet.is_corrupt
                if (pts := packet.dts if packet.pts is None else packet.pts) is not None
            )
            if monotonic:
                parameters = self.video.parameters
                max_jitter_ticks = parameters.max_timestamp_jitter_seconds / time_base
                entries = repair_timestamps(
                    entries, max_jitter_ticks, parameters.max_stale_timestamp_count, self.video.path
                )
            for entry in entries:
                if entry.pts * time_base >= self.duration_seconds:
                    return
                entry.item.pts = entry.item.dts = entry.pts
                yield entry.item


def assign_stream(packets: Iterator[av.Packet], track: av.stream.Stream) -> Iterator[av.Packet]:
    """Yield `packets` assigned to the output stream `track`, for muxing without re-encoding."""
    for packet in packets:
        packet.stream = track
        yield packet
