"""Keyframe-only decoding while the camera is static. The skipped frames between two keyframes are a gap.

A page change within a gap is located later, by `gap_resampling`. A page that appears and disappears
within one gap is detected by the packet sizes, or else by rendering, which decodes every frame. A job that
does not render must therefore not use this scan.
"""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from compositor.analysis.parameters.sampling import KeyframeScanParameters
from compositor.core.concurrency import prefetch
from compositor.media.decode.keyframes import PacketIndex, read_keyframes, read_packet_index
from compositor.media.decode.video_reader import VideoReader
from compositor.media.frame import Frame

MIN_KEYFRAME_COUNT = 3  # For a median keyframe interval.


class ScannedFrame(NamedTuple):
    frame: Frame
    skipped_times: Sequence[float] = ()  # Of the frames in the gap before it, in seconds.


def read_all_frames(video: VideoReader) -> Generator[ScannedFrame]:
    """Yield every frame of `video`, decoded on another thread."""
    with closing(prefetch(video.read_frames())) as frames:
        yield from map(ScannedFrame, frames)


def read_frames_with_gaps(
    video: VideoReader,
    forced_decode_times: Sequence[float],
    can_start_gap: Callable[[Frame], bool],
    can_end_gap: Callable[[Frame], bool],
    parameters: KeyframeScanParameters,
) -> Generator[ScannedFrame]:
    """Yield the frames of `video`, skipping from one keyframe to a later one where both predicates allow it.

    `can_start_gap` receives the keyframe that was just yielded, and `can_end_gap` the later one. No gap
    contains one of `forced_decode_times`, which are in seconds. Nothing is skipped in a recording that is
    short or has no packet index.
    """
    is_short = video.range_duration_seconds < parameters.min_duration_seconds
    if is_short or (packets := read_packet_index(video)) is None:
        yield from read_all_frames(video)
        return
    gap_ends = _find_skippable_gaps(video, packets, forced_decode_times, parameters)
    # Each iterator is None while its decoder is closed.
    with ExitStack() as frame_decoder, ExitStack() as keyframe_decoder:
        frames: Iterator[Frame] | None = frame_decoder.enter_context(closing(prefetch(video.read_frames())))
        keyframes: Iterator[Frame] | None = None
        current: Frame | None = None
        keyframe: Frame | None = None
        while True:
            if current and (end_pts := gap_ends.get(current.pts)) is not None and can_start_gap(current):
                if keyframes is None:
                    remaining_pts = {pts for pts in gap_ends.values() if pts >= end_pts}
                    decoded = prefetch(read_keyframes(video, remaining_pts.__contains__, current.time))
                    keyframes = keyframe_decoder.enter_context(closing(decoded))
                    keyframe = None
                if keyframe is None or keyframe.pts < end_pts:
                    keyframe = next((frame for frame in keyframes if frame.pts >= end_pts), None)
                if keyframe and keyframe.pts == end_pts and can_end_gap(keyframe):
                    frame_decoder.close()
                    frames = None
                    skipped_times = _list_times_between(video, packets, current.pts, end_pts)
                    current = keyframe
                    yield ScannedFrame(keyframe, skipped_times)
                    continue
                keyframe_decoder.close()
                keyframes = None
            if frames is None:
                assert current
                resumed = frame_decoder.enter_context(closing(prefetch(video.read_frames(current.time))))
                frames = (frame for frame in resumed if frame.pts > (current.pts if current else 0))
            if (current := next(frames, None)) is None:
                return
            yield ScannedFrame(current)


def _list_times_between(
    video: VideoReader, packets: PacketIndex, start_pts: int, end_pts: int
) -> list[float]:
    """Return the times in seconds of the frames strictly between two timestamps."""
    start = np.searchsorted(packets.pts, start_pts, "right")
    stop = np.searchsorted(packets.pts, end_pts)
    return [video.to_seconds(pts) for pts in packets.pts[start:stop].tolist()]


def _find_skippable_gaps(
    video: VideoReader,
    packets: PacketIndex,
    forced_decode_times: Sequence[float],
    parameters: KeyframeScanParameters,
) -> dict[int, int]:
    """Return the pts of the keyframe that ends each skippable gap, by that of the keyframe that starts it.

    A gap is skippable unless it is too long, has an unusually large packet, or contains one of
    `forced_decode_times`, which are in seconds.
    """
    pts = packets.pts
    keyframe_indices = np.flatnonzero(packets.is_keyframe)
    if len(keyframe_indices) < MIN_KEYFRAME_COUNT:
        return {}
    median_interval = np.median(np.diff(keyframe_indices))
    boundaries = [keyframe_indices[0]]
    for previous, index in pairwise(keyframe_indices):
        # An early keyframe marks a scene change that the camera's encoder detected.
        is_early = index - previous < median_interval - 1
        if is_early or video.to_seconds(int(pts[index] - pts[boundaries[-1]])) >= parameters.min_gap_seconds:
            boundaries.append(index)
    max_sizes = np.maximum.reduceat(np.where(packets.is_keyframe, 0, packets.size_bytes), boundaries)[:-1]
    times = pts[boundaries] * float(video.time_base)
    is_forced = np.diff(np.searchsorted(np.sort(forced_decode_times), times)) > 0

    def has_size_spike(gap_index: int) -> bool:
        radius = parameters.neighbor_gap_count
        median_size = np.median(max_sizes[max(0, gap_index - radius) : gap_index + radius + 1])
        return max_sizes[gap_index] > parameters.max_packet_size_ratio * median_size

    return {
        int(pts[start]): int(pts[stop])
        for gap_index, (start, stop) in enumerate(pairwise(boundaries))
        if times[gap_index + 1] - times[gap_index] <= parameters.max_gap_seconds
        and not has_size_spike(gap_index)
        and not is_forced[gap_index]
    }
