"""The output's audio tracks: a stream copy where players support the codec, and otherwise a transcode.

Any channel may be a microphone, whatever its label. So channels keep their order, and none is labeled LFE,
which encoders low-pass and players omit from their downmix, unless the source's codec had done the same.
"""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import tee
from typing import NamedTuple

import av
import numpy as np
from av.container import OutputContainer

from compositor.media.decode.audio_and_subtitles import (
    AudioBlock,
    decode_audio_packets,
    filter_audio,
    resample_audio,
)
from compositor.media.decode.track_reader import TrackReader, assign_stream

COPYABLE_AUDIO_CODECS = ("aac", "mp3")  # Every MP4 player supports these, including browsers.
MIN_MP3_SAMPLE_RATE = 16_000
AAC_BIT_RATE_PER_CHANNEL = 96_000
TRANSCODE_SAMPLE_RATE = 48_000
# The standard AAC layouts without an LFE channel. Many players reject a nonstandard one.
LAYOUT_BY_CHANNEL_COUNT = {1: "mono", 2: "stereo", 3: "3.0", 4: "4.0", 5: "5.0"}
SURROUND_LAYOUTS = ("5.1", "7.1")
LFE_FILTERING_CODECS = ("aac", "ac3", "eac3")
MIX_LIMITER_ARGUMENTS = "limit=0.9:level=0:latency=1"  # No make-up gain, and no delay.
PRE_ROLL_SECONDS = 0.1  # Audio before an excerpt's start, which the decoder needs and the player skips.


class AudioTrack(NamedTuple):
    """An audio stream of the output, and its packets, which are read and encoded on demand."""

    stream: av.AudioStream
    packets: Iterator[av.Packet]
    channel_number: int | None = None  # Counted from 1, if the track is one channel of the source's.


def add_audio_tracks(
    output: OutputContainer, source_stream: av.AudioStream, reader: TrackReader, use_pcm: bool
) -> list[AudioTrack]:
    """Add the streams for `source_stream` to `output`. Their packets must be read in order of time.

    Audio that cannot be copied is transcoded to AAC, or to 24-bit PCM if `use_pcm`. The audio of a damaged
    recording is always transcoded, because players stop at a corrupt packet and lose sync at a gap.
    Channels that fit no AAC layout give a mono mix, for players, and then one track each, for editors.
    """
    codec = source_stream.codec_context
    packets = reader.read_packets(source_stream.index)
    if reader.start_seconds:
        packets = (
            packet for packet in packets if (packet.pts or 0) * float(packet.time_base) > -PRE_ROLL_SECONDS
        )
    if not reader.video.recording.is_single_stream:
        packets = _drop_overlapping_packets(packets)
    codec_name = codec.codec.canonical_name
    is_copyable = codec_name in COPYABLE_AUDIO_CODECS and (
        codec_name != "mp3" or codec.sample_rate >= MIN_MP3_SAMPLE_RATE
    )
    if is_copyable and not reader.is_damaged:
        stream = output.add_stream_from_template(source_stream)
        return [AudioTrack(stream, assign_stream(packets, stream))]

    channel_count = codec.channels or 2
    blocks = (
        _fit_channel_count(block, channel_count)
        for block in resample_audio(decode_audio_packets(packets), TRANSCODE_SAMPLE_RATE)
    )
    layout = LAYOUT_BY_CHANNEL_COUNT.get(channel_count)
    source_layout = codec.layout.name.partition("(")[0]
    if codec_name in LFE_FILTERING_CODECS and source_layout in SURROUND_LAYOUTS:
        layout = source_layout
    if use_pcm:
        layout = layout or f"{channel_count} channels"
        return [_add_encoded_track(output, "pcm_s24le", layout, _create_frames(blocks, layout))]
    if layout:
        return [_add_encoded_track(output, "aac", layout, _create_frames(blocks, layout))]
    return _add_mix_and_channel_tracks(output, blocks, channel_count)


def _add_mix_and_channel_tracks(
    output: OutputContainer, blocks: Iterator[AudioBlock], channel_count: int
) -> list[AudioTrack]:
    """Add a mono AAC track with the sum of all channels of `blocks`, and then one for each channel."""

    def create_sum_frames(blocks: Iterator[AudioBlock], channels: slice) -> Iterator[av.AudioFrame]:
        sums = (AudioBlock(start, samples[:, channels].sum(1)) for start, samples in blocks)
        return _create_frames(sums, "mono")

    mix_blocks, *blocks_by_channel = tee(blocks, 1 + channel_count)
    # An average would make one active microphone among many too quiet, and a plain sum could clip.
    mix_frames = filter_audio(create_sum_frames(mix_blocks, slice(None)), "alimiter", MIX_LIMITER_ARGUMENTS)
    tracks = [_add_encoded_track(output, "aac", "mono", mix_frames)]
    for index, channel_blocks in enumerate(blocks_by_channel):
        frames = create_sum_frames(channel_blocks, slice(index, index + 1))
        tracks.append(_add_encoded_track(output, "aac", "mono", frames)._replace(channel_number=index + 1))
    return tracks


def _add_encoded_track(
    output: OutputContainer, codec_name: str, layout: str, frames: Iterator[av.AudioFrame]
) -> AudioTrack:
    """Add a stream that encodes `frames`, which are at `TRANSCODE_SAMPLE_RATE`, to `output`.

    `codec_name` and the channel `layout` are FFmpeg's names. Nothing is encoded until the packets are read.
    """
    stream = output.add_stream(codec_name, rate=TRANSCODE_SAMPLE_RATE, layout=layout)
    assert isinstance(stream, av.AudioStream)
    stream.codec_context.bit_rate = AAC_BIT_RATE_PER_CHANNEL * stream.codec_context.channels
    return AudioTrack(stream, _encode_audio(frames, stream))


def _fit_channel_count(block: AudioBlock, channel_count: int) -> AudioBlock:
    """Return `block` with `channel_count` channels, for a broadcast whose channel count changes midway.

    Channels keep their index. Surplus ones, or a single one, are mixed into the first two.
    """
    sample_count, block_channel_count = block.samples.shape
    if block_channel_count == channel_count:
        return block
    kept_count = min(block_channel_count, channel_count) if block_channel_count > 1 else 0
    samples = np.zeros((sample_count, channel_count), np.float32)
    samples[:, :kept_count] = block.samples[:, :kept_count]
    samples[:, :2] += block.samples[:, kept_count:].sum(1, keepdims=True)
    gain = min(1, (channel_count / block_channel_count) ** 0.5)
    return AudioBlock(block.start_sample, gain * samples)


def _create_frames(blocks: Iterable[AudioBlock], layout: str) -> Iterator[av.AudioFrame]:
    """Yield `blocks`, which are at `TRANSCODE_SAMPLE_RATE`, as frames whose channels are labeled `layout`."""
    for start_sample, samples in blocks:
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout)
        frame.sample_rate = TRANSCODE_SAMPLE_RATE
        frame.time_base = Fraction(1, TRANSCODE_SAMPLE_RATE)
        frame.pts = start_sample
        yield frame


def _drop_overlapping_packets(packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
    """Drop each packet that overlaps the previous one by more than half of its duration.

    The audio of each source file is padded at both ends, which would delay that of the next file.
    """
    end_pts = None
    for packet in packets:
        pts = packet.pts or 0
        duration_ticks = packet.duration or 0
        if end_pts is None or pts >= end_pts - duration_ticks / 2:
            end_pts = pts + duration_ticks
            yield packet


def _encode_audio(frames: Iterator[av.AudioFrame], stream: av.AudioStream) -> Iterator[av.Packet]:
    """Yield the packets of `frames`, and then flush the encoder of `stream` unless there was no frame."""
    frame = None
    for frame in frames:
        yield from stream.encode(frame)
    if frame:
        yield from stream.encode(None)
