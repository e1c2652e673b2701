"""The output's subtitle tracks: text converted to MP4 timed text (mov_text), and copied DVD bitmaps."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise

import av
from av.container import OutputContainer
from av.subtitles.stream import SubtitleStream

from compositor.media.decode.audio_and_subtitles import TimedText, decode_subtitle_packets
from compositor.media.decode.track_reader import TrackReader

MILLISECOND_TIME_BASE = Fraction(1, 1000)
MAX_TEXT_BYTES = 60_000  # A timed-text sample stores its length in 16 bits.
# The mov_text encoder builds the track's header from this.
DEFAULT_ASS_HEADER = b"[Script Info]\nScriptType: v4.00+\n"


def add_subtitle_track(
    output: OutputContainer, source_stream: SubtitleStream, reader: TrackReader
) -> tuple[SubtitleStream, Iterator[av.Packet]]:
    """Add a mov_text stream for `source_stream` to `output`, and return it with the packets to mux."""
    stream = output.add_stream("mov_text")
    stream.time_base = MILLISECOND_TIME_BASE
    stream.codec_context.time_base = MILLISECOND_TIME_BASE
    stream.codec_context.subtitle_header = DEFAULT_ASS_HEADER
    return stream, _convert_packets(reader, source_stream.index, stream)


def read_bitmap_packets(reader: TrackReader, source_index: int) -> Iterator[av.Packet]:
    """Yield the packets of a DVD subtitle stream that start within the output, each lasting until its end.

    A bitmap stores its own display time, and the muxer ends each sample at the next one. It would cut off
    a last packet that has no duration, as in a VOB file.
    """
    remaining_seconds = reader.video.container_duration_seconds - reader.start_seconds
    end_seconds = min(reader.duration_seconds, remaining_seconds)
    for packet in reader.read_packets(source_index):
        if (pts := packet.pts or 0) >= 0:
            packet.duration = max(1, int(end_seconds / float(packet.time_base)) - pts)
            yield packet


def flatten_overlapping_cues(cues: list[TimedText]) -> Iterator[tuple[int, int, bytes]]:
    """Yield disjoint cues (start and end in milliseconds, and text) that display the same text as `cues`.

    A timed-text track displays one sample at a time, so overlapping cues become the lines of one sample.
    """
    pending_cues = sorted(cues, key=lambda cue: cue[0])[::-1]
    active_cues = []
    for start_ms, end_ms in pairwise(sorted({time_ms for cue in cues for time_ms in cue[:2]})):
        while pending_cues and pending_cues[-1][0] <= start_ms:
            active_cues.append(pending_cues.pop())
        active_cues = [cue for cue in active_cues if cue[1] > start_ms]
        if active_cues:
            yield start_ms, end_ms, b"\n".join(text for *_, text in active_cues)[:MAX_TEXT_BYTES]


def _convert_packets(reader: TrackReader, source_index: int, stream: SubtitleStream) -> Iterator[av.Packet]:
    """Yield the cues of the source stream at `source_index` as mov_text packets of `stream`.

    All cues are read first, and overlapping ones are flattened with `flatten_overlapping_cues`.
    """
    cues = list(decode_subtitle_packets(reader, source_index))
    for start_ms, end_ms, text in flatten_overlapping_cues(cues):
        packet = av.Packet(len(text).to_bytes(2) + text)
        packet.stream = stream
        packet.time_base = MILLISECOND_TIME_BASE
        packet.pts = start_ms
        packet.dts = start_ms
        packet.duration = end_ms - start_ms
        packet.is_keyframe = True
        yield packet
