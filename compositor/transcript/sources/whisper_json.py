"""The JSON transcripts of Whisper, whisper.cpp and Transformers' speech recognition pipeline."""

import json
import math

import msgspec

from compositor.core.time_range import parse_time
from compositor.transcript.cues import Cue
from compositor.transcript.sources.caption_blocks import CaptionBlock

SPOKEN_CHARACTERS_PER_SECOND = 15  # About 150 words per minute.


class TranscriptSegment(msgspec.Struct):
    """One segment of Whisper JSON, with times in seconds."""

    start: float
    end: float
    text: str


class SavedTranscript(msgspec.Struct):
    """A transcript that we generated, as Whisper JSON. The fields after `segments` are its cache key."""

    segments: list[TranscriptSegment]
    fingerprint: str  # Of the recording.
    model: str = ""
    language: str = ""

    @property
    def cues(self) -> list[Cue]:
        return [Cue(segment.start, segment.end, segment.text) for segment in self.segments]


class _WhisperSegment(msgspec.Struct):
    """A segment as Whisper writes it. Times are in seconds, or None if they are unknown."""

    start: float | None
    end: float | None
    text: str

    def get_times(self) -> tuple[float | None, float | None]:
        return self.start, self.end


class _WhisperCppSegment(msgspec.Struct):
    timestamps: dict[str, str]  # "from" and "to", as in SRT.
    text: str

    def get_times(self) -> tuple[float, float]:
        """Return the start and end in seconds. Raise ValueError if either is missing or malformed."""
        start, end = (parse_time(self.timestamps.get(key, "").replace(",", ".")) for key in ("from", "to"))
        return round(start, 3), round(end, 3)


class _TransformersChunk(msgspec.Struct):
    timestamp: tuple[float | None, float | None]  # The last chunk's end is often null.
    text: str

    def get_times(self) -> tuple[float | None, float | None]:
        """Return the start and end in seconds, or None for one that is unknown."""
        return self.timestamp


class _Document(msgspec.Struct):
    """Each program writes one of these lists."""

    segments: list[_WhisperSegment] = []
    transcription: list[_WhisperCppSegment] = []
    chunks: list[_TransformersChunk] = []


SEGMENT_LIST_KEYS = _Document.__struct_fields__


def parse_whisper_json(text: str) -> list[CaptionBlock]:
    """Return the segments of a transcript, or of a bare list of Whisper's segments.

    A null time becomes NaN, for interpolation from the adjacent segments. If there is only one segment, a
    null end is estimated from the length of its text.

    Raises:
        ValueError: `text` is not such a document.
    """
    # Whisper writes NaN among its scores, which the standard library accepts and msgspec does not.
    values = json.loads(text)
    document = msgspec.convert(
        {"segments": values} if isinstance(values, list) else values, _Document, strict=False
    )
    blocks = []
    segments = document.segments or document.transcription or document.chunks
    for segment in segments:
        start, end = (math.nan if time is None else time for time in segment.get_times())
        if len(segments) == 1 and math.isnan(end):
            end = round(start + len(segment.text.strip()) / SPOKEN_CHARACTERS_PER_SECOND, 3)
        blocks.append((start, end, [segment.text]))
    return blocks
