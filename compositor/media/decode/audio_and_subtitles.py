"""Decoding of audio and text subtitles, for transcripts and for the output's tracks."""

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain, groupby
from typing import NamedTuple

import av
import av.filter
from av.subtitles.stream import SubtitleStream
from av.subtitles.subtitle import AssSubtitle

from compositor.core.errors import InputError
from compositor.media.decode.track_reader import TrackReader
from compositor.media.decode.video_reader import VideoReader
from compositor.numeric.arrays import Array, Vector

SPEECH_SAMPLE_RATE = 16_000  # Whisper's input rate.
MAX_AUDIO_DRIFT_SECONDS = 0.03  # A larger deviation from the timestamps is padded with silence or trimmed.

TimedText = tuple[int, int, bytes]
"""A subtitle cue: its start and end in milliseconds, and its UTF-8 text."""


class AudioBlock(NamedTuple):
    """Consecutive audio samples of all channels."""

    start_sample: int  # The timestamp, in samples.
    samples: Array  # float32 (samples, channels). Full scale is 1.


def read_speech_samples(video: VideoReader) -> Iterator[Vector]:
    """Yield the main audio track from time 0, in blocks of float32 mono samples at `SPEECH_SAMPLE_RATE`.

    Raises:
        InputError: The recording has no audio track that can be decoded.
    """
    with video.recording.open() as container:
        stream = container.streams.best("audio")
        if not isinstance(stream, av.AudioStream) or not stream.codec_context:
            raise InputError(f"{video.path} has neither captions nor audio: give a caption file")
        stream_index = stream.index
    yield from read_mono_samples(video, stream_index, SPEECH_SAMPLE_RATE)


def list_audio_stream_indices(video: VideoReader) -> list[int]:
    """Return the indices of the audio streams that have a decoder."""
    with video.recording.open() as container:
        return [stream.index for stream in container.streams.audio if stream.codec_context]


def read_mono_samples(video: VideoReader, stream_index: int, sample_rate: int) -> Iterator[Vector]:
    """Yield a mix of all channels of an audio stream from time 0, in blocks of float32 samples.

    FFmpeg's downmix is not used: it drops the channel that is labeled LFE, which may be a microphone.
    """
    audio_frames = decode_audio_packets(_create_full_range_reader(video).read_packets(stream_index))
    for _, samples in resample_audio(audio_frames, sample_rate, start_sample=0):
        yield samples.sum(1) / math.sqrt(samples.shape[1])


def decode_audio_packets(packets: Iterator[av.Packet]) -> Iterator[av.AudioFrame]:
    """Decode `packets`, and skip the corrupt ones. `resample_audio` fills their gaps with silence."""
    for packet in packets:
        with suppress(av.FFmpegError):
            yield from packet.decode()


def resample_audio(
    audio_frames: Iterator[av.AudioFrame], sample_rate: int, start_sample: int | None = None
) -> Iterator[AudioBlock]:
    """Convert `audio_frames` to `sample_rate`, in sync with their timestamps. No channel is mixed or moved.

    The input format and the channel count may change midway. If `start_sample` is given, the audio is padded
    or trimmed so that it starts at that timestamp, in samples at `sample_rate`.
    """
    for _, group in groupby(
        audio_frames, lambda frame: (frame.format.name, frame.layout.name, frame.sample_rate)
    ):
        arguments = f"{sample_rate}:osf=flt:async=1:min_hard_comp={MAX_AUDIO_DRIFT_SECONDS}"
        if start_sample is not None:
            arguments += f":first_pts={start_sample}"
        for frame in filter_audio(group, "aresample", arguments):
            yield AudioBlock(frame.pts or 0, frame.to_ndarray().reshape(frame.samples, -1))
            start_sample = (frame.pts or 0) + frame.samples


def filter_audio(audio_frames: Iterator[av.AudioFrame], name: str, arguments: str) -> Iterator[av.AudioFrame]:
    """Yield `audio_frames`, which all have one format, after the FFmpeg filter `name`.

    `arguments` is the filter's option string. The output's time base is one sample.
    """
    if (first_frame := next(audio_frames, None)) is None:
        return
    graph = av.filter.Graph()
    graph.link_nodes(
        graph.add_abuffer(
            sample_rate=first_frame.sample_rate,
            format=first_frame.format,
            layout=first_frame.layout.name,
            time_base=first_frame.time_base,
        ),
        graph.add(name, arguments),
        graph.add("abuffersink"),
    ).configure()
    for audio_frame in chain([first_frame], audio_frames, [None]):  # None flushes the graph.
        graph.push(audio_frame)
        with suppress(av.BlockingIOError, av.EOFError):
            while isinstance(filtered_frame := graph.pull(), av.AudioFrame):
                filtered_frame.time_base = Fraction(1, filtered_frame.sample_rate)
                yield filtered_frame


def read_subtitle_tracks(video: VideoReader) -> list[list[tuple[float, float, list[str]]]]:
    """Return the cues of each text subtitle track, as (start seconds, end seconds, lines)."""
    with video.recording.open() as container:
        stream_indices = [
            stream.index
            for stream in container.streams
            if isinstance(stream, SubtitleStream)
            and stream.codec_context
            and stream.codec_context.codec.text_sub
        ]
    reader = _create_full_range_reader(video)
    return [
        [
            (start_ms / 1000, end_ms / 1000, text.decode(errors="replace").splitlines())
            for start_ms, end_ms, text in decode_subtitle_packets(reader, stream_index)
        ]
        for stream_index in stream_indices
    ]


def decode_subtitle_packets(reader: TrackReader, stream_index: int) -> Iterator[TimedText]:
    """Yield the (start, end, UTF-8 text) cues of a text subtitle stream, clipped to the range of `reader`.

    The times are in milliseconds from `reader.start_seconds`.
    """
    for packet in reader.read_packets(stream_index, monotonic=False):
        ms_per_tick = 1000 * float(packet.time_base)
        pts = packet.pts or 0
        end_ms = min((pts + (packet.duration or 0)) * ms_per_tick, 1000 * reader.duration_seconds)
        with suppress(av.FFmpegError):
            for subtitle in packet.decode():
                if isinstance(subtitle, AssSubtitle) and subtitle.dialogue and end_ms > 0:
                    yield max(0, round(pts * ms_per_tick)), round(end_ms), subtitle.dialogue


def _create_full_range_reader(video: VideoReader) -> TrackReader:
    """Return a reader of the whole recording, regardless of `video.time_range`."""
    return TrackReader(video, start_seconds=Fraction(0), duration_seconds=math.inf, is_damaged=False)
