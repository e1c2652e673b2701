"""Reading a recording without decoding every frame: packet index, keyframes and periodic samples."""

import math
from array import array
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from itertools import chain, takewhile
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer

from compositor.media.decode.decoder import VideoDecoder
from compositor.media.decode.packets import read_packets
from compositor.media.decode.video_reader import VideoReader
from compositor.media.frame import Frame
from compositor.numeric.arrays import Indices, Mask

MAX_TIME_SECONDS = 1e9  # Replaces an infinite time, which has no integer pts.


class PacketIndex(NamedTuple):
    """Arrays of shape (n,) that describe the packet of each frame, in presentation order."""

    pts: Indices  # The same values as `Frame.pts`.
    is_keyframe: Mask
    size_bytes: Indices


def read_packet_index(video: VideoReader) -> PacketIndex | None:
    """Index the video packets up to the end of `video.time_range`, without decoding them.

    Return None unless each frame has exactly one intact packet with a plausible timestamp.
    """
    if not _has_packet_per_frame(video):
        return None
    max_delay_seconds = video.parameters.max_reorder_delay_seconds
    stop_pts = video.start_pts + _to_finite_ticks(video, video.time_range.end + max_delay_seconds)
    values = array("q")
    with video.recording.open() as container:
        for packet in read_packets(container):
            if packet is None:
                return None
            if packet.stream_index != video.stream_index:
                continue
            if packet.pts is None or packet.is_corrupt:
                return None
            if packet.is_discard:  # An edit list trims it.
                continue
            if packet.pts > stop_pts:
                break
            values.extend((packet.pts - video.start_pts, packet.is_keyframe, packet.size))
    rows = np.array(values).reshape(-1, 3)
    stored_pts = rows[:, 0]
    is_order_plausible = (np.diff(stored_pts) > -video.to_ticks(max_delay_seconds)).all()
    pts, keyframe_flags, size_bytes = rows[stored_pts.argsort()].T
    is_pts_unique = np.diff(pts).all()
    return PacketIndex(pts, keyframe_flags > 0, size_bytes) if is_order_plausible and is_pts_unique else None


def list_keyframe_times(video: VideoReader, start: float, end: float) -> list[float]:
    """Return the keyframe times in [`start`, `end`) seconds, from the packets, without decoding them.

    The list is empty if `video` is interlaced or has no timestamps.
    """
    if not _has_packet_per_frame(video):
        return []
    with _open_keyframe_packets(video, start) as (_, _, packets):
        times = (
            video.to_seconds(packet.pts - video.start_pts) for packet in packets if packet.pts is not None
        )
        return [time for time in takewhile(lambda time: time < end, times) if time >= start]


def read_keyframes(
    video: VideoReader, is_selected: Callable[[int], bool], start: float = 0.0, end: float = math.inf
) -> Generator[Frame]:
    """Yield the selected keyframes in [`start`, `end`) seconds and within `video.time_range`.

    `is_selected` is called in order with each keyframe's `Frame.pts`, before it is decoded. The frames
    have the nominal frame duration.
    """
    first_pts = _to_finite_ticks(video, max(start, video.time_range.start))
    stop_pts = _to_finite_ticks(video, min(end, video.time_range.end))
    duration_ticks = video.frame_duration_ticks

    def should_decode(stream_pts: int) -> bool:
        pts = stream_pts - video.start_pts
        return pts >= first_pts and is_selected(pts)

    with _open_keyframe_packets(video, video.to_seconds(first_pts)) as (container, stream, packets):
        decoder = VideoDecoder(container, stream, duration_ticks, video.parameters)
        yield from video.normalizer.normalize_frames(
            Frame(
                entry.item, video.to_seconds(pts), video.to_seconds(pts + duration_ticks), pts, duration_ticks
            )
            for entry in decoder.decode_keyframes(packets, should_decode, video.start_pts + stop_pts)
            if (pts := entry.pts - video.start_pts) >= first_pts
        )


def read_periodic_frames(video: VideoReader, period_seconds: float) -> Iterator[Frame]:
    """Return frames of `video.time_range` that are at least `period_seconds` apart, in order.

    If keyframes are frequent, only they are decoded, so the actual interval may be several periods.
    """
    next_pts = 0

    def is_due(pts: int) -> bool:
        nonlocal next_pts
        if pts < next_pts:
            return False
        next_pts = pts + video.to_ticks(period_seconds)
        return True

    packet_index = read_packet_index(video)
    keyframe_pts = packet_index.pts[packet_index.is_keyframe] if packet_index else np.empty(0)
    max_interval_seconds = video.parameters.max_keyframe_interval_periods * period_seconds
    if len(keyframe_pts) > 1 and np.median(np.diff(keyframe_pts)) <= video.to_ticks(max_interval_seconds):
        return read_keyframes(video, is_due)
    return (frame for frame in video.read_frames() if is_due(frame.pts))


@contextmanager
def _open_keyframe_packets(
    video: VideoReader, start: float
) -> Iterator[tuple[InputContainer, av.VideoStream, Iterator[av.Packet]]]:
    """Provide the keyframe packets from one at or before `start` seconds, with their container and stream.

    A seek that fails leaves a reused container at an arbitrary position, and one without an index may land
    after its target. It is then retried earlier, and finally the file is read from its beginning.
    """
    for seek_pts in video.iter_seek_targets(start) if video.has_timestamps else ():
        with video.container_pool.acquire(for_seeking=True) as (container, stream):
            try:
                container.seek(seek_pts, stream=stream)
            except av.FFmpegError:
                continue
            packets = _read_keyframe_packets(container, stream)
            first = next(packets, None)
            if first and first.pts is not None and video.to_seconds(first.pts - video.start_pts) <= start:
                yield container, stream, chain([first], packets)
                return
    with video.container_pool.acquire() as (container, stream):
        yield container, stream, _read_keyframe_packets(container, stream)


def _read_keyframe_packets(container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
    """Return the keyframe packets of `stream` from the container's position on, skipping read errors."""
    return (
        packet
        for packet in read_packets(container)
        if packet and packet.stream_index == stream.index and packet.is_keyframe
    )


def _has_packet_per_frame(video: VideoReader) -> bool:
    """Return whether each packet is one frame with a valid pts. An interlaced packet may be one field."""
    return video.has_timestamps and not video.normalizer.is_interlaced


def _to_finite_ticks(video: VideoReader, seconds: float) -> int:
    """Convert `seconds`, which may be infinite, to ticks of `video`, limited to `MAX_TIME_SECONDS`."""
    return video.to_ticks(min(seconds, MAX_TIME_SECONDS))
