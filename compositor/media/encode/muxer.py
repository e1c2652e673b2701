"""Muxing of the output file: a video track, the recording's other tracks, tags and chapters."""

import heapq
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer, OutputContainer
from av.stream import Discard
from av.subtitles.stream import SubtitleStream

from compositor.core.errors import InputError
from compositor.core.time_range import floor_to_milliseconds
from compositor.media.decode.track_reader import TrackReader, assign_stream
from compositor.media.decode.video_reader import VideoReader
from compositor.media.encode.audio_track import add_audio_tracks
from compositor.media.encode.subtitle_track import (
    MAX_TEXT_BYTES,
    MILLISECOND_TIME_BASE,
    add_subtitle_track,
    read_bitmap_packets,
)
from compositor.media.encode.video_track import VideoTrack, get_output_start_pts
from compositor.media.metadata import build_video_track_tags, filter_container_tags, filter_track_tags
from compositor.plan.model import Chapter

MOVIE_TIMESCALE = 90_000  # The default of 1000 would round each track's start time to a millisecond.
# Limits of the Nero chapter list (chpl). The QuickTime chapter track has neither.
MAX_NERO_CHAPTERS = 255
MAX_NERO_TITLE_BYTES = 255
DVD_SUBTITLE_CODEC = "dvdsub"  # The only bitmap subtitles that MP4 holds. QuickTime holds none.


@dataclass(frozen=True)
class MuxResult:
    frame_times: list[float]  # Of every video frame, ascending, in seconds from the recording's start.
    notes: list[str]  # One for each track that was omitted or split.


def mux_output(
    path: Path,
    source: VideoReader,
    video_track: VideoTrack,
    chapters: Sequence[Chapter],
    *,
    is_prores: bool,
    keep_metadata: bool,
    is_damaged: bool,
) -> MuxResult:
    """Write `video_track` to the MP4 file `path`, with `chapters` and the other tracks of `source`.

    `is_prores` selects a QuickTime container, and PCM for transcoded audio. `keep_metadata` keeps all tags
    and data tracks. `is_damaged` forces the audio to be transcoded.
    """
    start_pts = get_output_start_pts(source, video_track.pts_range)
    start_seconds = source.to_seconds(start_pts)
    end_seconds = source.to_seconds(video_track.pts_range.stop)
    duration_seconds = end_seconds - start_seconds if source.time_range.end <= end_seconds else math.inf
    reader = TrackReader(source, start_pts * source.time_base, duration_seconds, is_damaged)
    chapter_entries = _build_chapter_entries(chapters, start_seconds, end_seconds)
    container_options = _build_container_options(chapters, len(chapter_entries), keep_metadata)
    container_format = "mov" if is_prores else "mp4"
    frame_timestamps = []

    def read_video_packets(stream: av.VideoStream) -> Iterator[av.Packet]:
        for packet, source_pts in video_track.read_packets(stream):
            if source_pts >= 0:  # Earlier frames are decoded, but not displayed.
                frame_timestamps.append(source_pts)
            yield packet

    with (
        _translate_mux_errors(source),
        source.recording.open() as container,
        av.open(str(path.resolve()), "w", container_format, container_options=container_options) as output,
    ):
        tags = source.recording.source_files[0].tags
        output.metadata.update(filter_container_tags(tags, keep_metadata))
        video_stream = video_track.add_stream(output)
        # An excerpt does not start at the camera's timecode.
        timecode_tags = [] if start_pts else [tags, *(stream.metadata for stream in container.streams)]
        video_stream.metadata.update(
            build_video_track_tags(container.streams[source.stream_index].metadata, *timecode_tags)
        )
        other_tracks, notes = _add_other_tracks(output, container, reader, keep_metadata, is_prores)
        output.set_chapters(chapter_entries)
        output.start_encoding()
        for packet in heapq.merge(read_video_packets(video_stream), *other_tracks, key=_get_dts_seconds):
            output.mux(packet)
    return MuxResult([source.to_seconds(pts) for pts in sorted(frame_timestamps)], notes)


def _get_dts_seconds(packet: av.Packet) -> float:
    return (packet.dts or 0) * float(packet.time_base)


@contextmanager
def _translate_mux_errors(source: VideoReader) -> Iterator[None]:
    """Raise FFmpeg's errors as InputError, except for I/O errors, which the caller reports."""
    try:
        yield
    except av.FFmpegError as error:
        if isinstance(error, OSError):
            raise
        raise InputError(
            f"a track of {source.path} cannot be written to an MP4 ({error.strerror}): "
            "export the recording again"
        ) from error


def _add_other_tracks(
    output: OutputContainer,
    container: InputContainer,
    reader: TrackReader,
    keep_data_tracks: bool,
    use_pcm: bool,
) -> tuple[list[Iterator[av.Packet]], list[str]]:
    """Add the audio, subtitle and data streams of `container` to `output`.

    Return the packets of each added stream, and a note for each stream that is omitted or split.
    `use_pcm` selects PCM instead of AAC for audio that is transcoded.
    """
    tracks = []
    notes = []
    for source_stream in container.streams:
        if source_stream.index == reader.video.stream_index or _is_regenerated(source_stream):
            continue
        codec = source_stream.codec_context
        codec_name = codec.name if codec else source_stream.name or "unknown codec"
        label = f"{source_stream.type} track {source_stream.index} ({codec_name})"
        stream: av.stream.Stream
        if isinstance(source_stream, av.AudioStream) and codec and source_stream.codec_context.sample_rate:
            audio_tracks = add_audio_tracks(output, source_stream, reader, use_pcm)
            for audio_track in audio_tracks:
                _copy_track_properties(source_stream, audio_track.stream, audio_track.channel_number)
                tracks.append(audio_track.packets)
            if channel_count := audio_tracks[-1].channel_number:
                notes.append(
                    f"{label} has {channel_count} channels, for which AAC has no discrete layout: "
                    "the output has their mono mix, and then one track for each"
                )
            continue
        if isinstance(source_stream, SubtitleStream) and codec and codec.codec.text_sub:
            stream, packets = add_subtitle_track(output, source_stream, reader)
        elif codec_name == DVD_SUBTITLE_CODEC and output.format.name == "mp4":
            stream = output.add_stream_from_template(source_stream)
            packets = assign_stream(read_bitmap_packets(reader, source_stream.index), stream)
        elif source_stream.type == "data" and keep_data_tracks and source_stream.name == "bin_data":
            stream = output.add_stream_from_template(source_stream)
            packets = assign_stream(reader.read_packets(source_stream.index), stream)
        else:
            is_private = source_stream.type == "data" and not keep_data_tracks
            reason = "it may be telemetry" if is_private else "the output format does not support it"
            notes.append(f"{label} is omitted: {reason}")
            continue
        _copy_track_properties(source_stream, stream)
        tracks.append(packets)
    return tracks, notes


def _copy_track_properties(
    source_stream: av.stream.Stream, stream: av.stream.Stream, channel_number: int | None = None
) -> None:
    """Replace the tags and the disposition of `stream` by the allowed ones of `source_stream`.

    `channel_number`, from 1, means that `stream` holds only that channel. It is then appended to the title,
    and the disposition is not copied.
    """
    stream.metadata.clear()
    stream.metadata.update(filter_track_tags(source_stream.metadata))
    if channel_number:
        stream.metadata["title"] = f"{stream.metadata.get('title', 'Channel')} {channel_number}"
    else:
        stream.disposition = source_stream.disposition


def _is_regenerated(stream: av.stream.Stream) -> bool:
    """Return whether `stream` is a chapter or timecode track, which the muxer creates itself."""
    is_chapter_track = stream.discard == Discard.all
    is_timecode_track = stream.type == "data" and stream.name is None and "timecode" in stream.metadata
    return is_chapter_track or is_timecode_track


def _build_container_options(
    chapters: Sequence[Chapter], entry_count: int, keep_metadata: bool
) -> dict[str, str]:
    """Return the options of FFmpeg's MP4 and QuickTime muxer.

    `entry_count` is how many of `chapters` are written. The Nero chapter list is disabled if they exceed its
    limits. `keep_metadata` allows arbitrary tag names.
    """
    flags = "+faststart"
    if keep_metadata:
        flags += "+use_metadata_tags"
    has_long_title = any(len(chapter.title.encode()) > MAX_NERO_TITLE_BYTES for chapter in chapters)
    if entry_count > MAX_NERO_CHAPTERS or has_long_title:
        flags += "+disable_chpl"
    return {"movflags": flags, "movie_timescale": str(MOVIE_TIMESCALE)}


def _build_chapter_entries(
    chapters: Sequence[Chapter], start_seconds: float, end_seconds: float
) -> list[Any]:
    """Return PyAV's chapter records for the output from `start_seconds` to `end_seconds` of the recording.

    Of chapters that start in the same millisecond, or before the output does, the last one is kept.
    """
    duration_ms = floor_to_milliseconds(end_seconds - start_seconds)
    title_by_start_ms = {}
    for chapter in chapters:
        start_ms = max(0, floor_to_milliseconds(chapter.start - start_seconds))
        if start_ms < duration_ms:
            title_by_start_ms[start_ms] = chapter.title.encode()[:MAX_TEXT_BYTES].decode(errors="ignore")
    return [
        {
            "id": index,
            "start": start_ms,
            "end": end_ms,
            "time_base": MILLISECOND_TIME_BASE,
            "metadata": {"title": title_by_start_ms[start_ms]},
        }
        for index, (start_ms, end_ms) in enumerate(pairwise([*title_by_start_ms, duration_ms]))
    ]
